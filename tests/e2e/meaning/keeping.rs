use std::path::PathBuf;

use serde_json::json;

use super::service::Service;
use super::{PAGES, embedded, wait_for_vectors, warnings};
use crate::support::{Folder, eventually, files_below, project};

fn vector_files(folder: &Folder, below: &str) -> Vec<PathBuf> {
    let root = folder.path(below);
    let names =
        files_below(&root).into_keys().filter(|path| path.extension().is_some_and(|own| own == "vectors"));
    names.map(|path| root.join(path)).collect()
}

#[test]
fn a_restart_an_edit_or_a_move_embeds_only_what_changed_and_writes_nothing_into_the_wiki() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    let before = files_below(&folder.path(""));
    drop(embedded(&folder, &[&service.option()]));
    assert_eq!((service.take_texts("\n").len(), files_below(&folder.path(""))), (4, before));

    let mut client = embedded(&folder, &[&service.option()]);
    folder.write("garage.md", PAGES[0].1.replace("automobile", "kennel"));
    folder.rename("money.md", "cash.md");
    std::fs::remove_file(folder.path("pets.md")).unwrap();
    eventually("the edit is found", || client.find("hound") == ["garage.md"]);
    assert!(client.find("vehicle").is_empty() && client.find("refund") == ["cash.md"]);
    assert_eq!(service.take_texts("\n"), ["Garage: Parking\nLeave the kennel outside."]);
}

#[test]
fn fault_27_another_model_gets_vectors_of_its_own() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    let (same, other) = (service.option(), service.option().replace("topics", "other"));
    // Another name; then under the old name the same width, and another.
    for (option, seed, width) in [(&same, 0, 256), (&other, 1, 256), (&same, 2, 256), (&same, 2, 300)] {
        (service.state().seed, service.state().width) = (seed, width);
        let mut client = embedded(&folder, &[option, "wikiindexdir=index"]);
        assert_eq!((service.take_texts("\n").len(), client.find("hound")), (4, vec!["pets.md".to_owned()]));
    }
    assert_eq!(vector_files(&folder, "../index").len(), 2);
}

#[test]
fn fault_27_a_model_that_changes_while_the_server_runs_is_noticed() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    let mut client = embedded(&folder, &[&service.option()]);
    service.state().width = 300;
    let found = client.call("search", json!({"query": "puppy"}));
    assert!(warnings(&found).contains("has changed") && found["results"][0]["path"] == "pets.md", "{found}");
    eventually("it is rebuilt", || client.find("hound") == ["pets.md"]);

    service.state().seed = 1;
    folder.write("new.md", "A tyre.\n");
    eventually("it is rebuilt again", || client.find("vehicle").len() == 2);
    assert_eq!(client.find("hound"), ["pets.md"]);
}

#[test]
fn a_damaged_or_unwritable_cache_costs_only_time() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    drop(embedded(&folder, &[&service.option()]));
    let file = vector_files(&folder, "../home").remove(0);
    let mut bytes = std::fs::read(&file).unwrap();
    let record = 16 + 256;
    let (flipped, cut) = (bytes.len() - 2 * record + 20, bytes.len() - 5);
    bytes[flipped] ^= 1;
    for (content, lost) in [(&bytes[..cut], 2), (&b"junk"[..], 4)] {
        std::fs::write(&file, content).unwrap();
        for due in [lost, 0] {
            service.take_texts("");
            let mut client = embedded(&folder, &[&service.option()]);
            assert_eq!((service.take_texts("\n").len(), client.find("hound").len()), (due, 1));
        }
    }
    folder.write("../blocked/vectors-1", "");
    let mut client = embedded(&folder, &[&service.option(), "wikiindexdir=blocked"]);
    assert!(client.find("hound") == ["pets.md"] && client.log().contains("vectors cannot be kept"));
}

#[test]
fn vectors_of_texts_that_are_gone_are_dropped_once_they_are_many() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    (0..1100).for_each(|n| folder.write(&format!("many/p{n}.md"), "Text.\n"));
    let mut client = embedded(&folder, &[&service.option()]);
    // In one step: a file that is rewritten midway through a removal rightly keeps the last few.
    std::fs::rename(folder.path("many"), folder.path("../gone")).unwrap();
    let file = vector_files(&folder, "../home").remove(0);
    eventually("the file shrinks", || {
        wait_for_vectors(&mut client);
        file.metadata().unwrap().len() == 20 + 4 * 256 + 4 * (16 + 256)
    });
    assert_eq!(client.find("hound"), ["pets.md"]);
}

#[test]
fn the_first_format_of_vectors_is_read() {
    let (service, folder) = (Service::start(), Folder::with(PAGES));
    drop(embedded(&folder, &[&service.option()]));
    let file = vector_files(&folder, "../home").remove(0);
    std::fs::copy(project().join("tests/samples/vectors-v1.vectors"), file).unwrap();
    service.take_texts("");
    assert_eq!(embedded(&folder, &[&service.option()]).find("hound"), ["pets.md"]);
    assert_eq!(service.take_texts("\n"), [""; 0]);
}
