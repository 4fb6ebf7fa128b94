use std::fs;

use serde_json::json;

use crate::support::{Client, Folder, eventually, files_below, project};

const KEPT: [&str; 2] = ["wikiindexdir=index", "loglevel=debug"];

fn pages() -> Folder {
    Folder::with((0..30).map(|n| (format!("p{n}.md"), format!("common word{n}"))))
}

/// Starts a server, and gives it with the number of pages that it had to read.
fn start(folder: &Folder, options: &[&str]) -> (Client, usize) {
    let mut client = folder.serve(&[&KEPT, options].concat());
    client.call("context", json!({}));
    let read = client.log().split_once(" read=").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    (client, read)
}

#[test]
fn only_changed_pages_are_read_again() {
    let folder = pages();
    assert_eq!(start(&folder, &[]).1, 30);
    assert_eq!(start(&folder, &[]).1, 0);
    folder.write("p1.md", "common changed");
    folder.write("new.md", "common");
    fs::remove_file(folder.path("p2.md")).unwrap();
    let (mut client, read) = start(&folder, &[]);
    assert_eq!((read, client.find("changed word1 word2")), (2, vec!["p1.md".to_owned()]));
    assert_eq!(start(&folder, &[]).1, 0);
}

#[test]
fn other_wikis_and_languages_share_the_folder_without_mixing() {
    let folder = pages();
    folder.write("../other/p1.md", "different");
    start(&folder, &[]);
    assert_eq!(start(&folder, &["wikilexical=(language: french)"]).1, 30);
    assert_eq!(start(&folder, &["wikiroot=other"]).0.find("different common"), ["p1.md"]);
    assert_eq!(start(&folder, &[]).1, 0);
}

#[test]
fn a_damaged_index_is_rebuilt_and_a_newer_one_is_left_alone() {
    let folder = pages();
    folder.write("../index/v999-0000000000000000/1.segment", "from a later version");
    let damages: [fn(&mut Vec<u8>); 3] = [|bytes| bytes[100] ^= 1, |bytes| bytes.truncate(500), Vec::clear];
    for damage in damages {
        start(&folder, &[]);
        for (path, mut bytes) in files_below(&folder.path("../index"))
            .into_iter()
            .filter(|(path, _)| !path.starts_with("v999-0000000000000000"))
        {
            damage(&mut bytes);
            fs::write(folder.path("../index").join(path), bytes).unwrap();
        }
        let (mut client, read) = start(&folder, &[]);
        assert_eq!((read, client.find("word7")), (30, vec!["p7.md".to_owned()]));
    }
    assert_eq!(
        fs::read(folder.path("../index/v999-0000000000000000/1.segment")).unwrap(),
        b"from a later version"
    );
}

#[test]
fn an_index_folder_that_cannot_be_written_costs_a_warning() {
    let folder = pages();
    folder.write("../file", "");
    let mut client = folder.serve(&["wikiindexdir=file/index"]);
    assert_eq!(client.find("word7"), ["p7.md"]);
    assert!(client.call("context", json!({}))["warnings"][0].as_str().unwrap().contains("wikiindexdir"));
}

#[test]
fn fault_14_processes_share_an_index_and_survive_each_others_death() {
    let folder = pages();
    let mut clients: Vec<_> = (0..4).map(|_| folder.serve(&KEPT)).collect();
    for round in 0..12 {
        folder.write(&format!("p{round}.md"), format!("common round{round}"));
        // Dropping a client kills its server, whatever that is writing.
        clients[round % 4] = folder.serve(&KEPT);
        for client in &mut clients {
            eventually("every process sees the change", || {
                client.find(&format!("round{round}")) == [format!("p{round}.md")]
            });
            assert_eq!(client.call("context", json!({}))["pages"], 30);
        }
    }
    clients.clear();
    fs::remove_dir_all(folder.path("../index")).unwrap();
    assert_eq!(start(&folder, &[]).0.find("round11"), ["p11.md"]);
}

/// The sample's pages come from an archive, whose stamps are the same on every machine.
#[test]
fn a_stored_sample_opens_or_is_built_again() {
    // Version 1 has other links and tags than today's parse finds, so its pages must be read again.
    for (sample, is_current) in [("wiki-index-v1.segment", false), ("wiki-index-v2.segment", true)] {
        let folder = Folder::with([("a.md", "")]);
        super::archives::zip(
            &folder,
            "../sample.zip",
            &[("guide.md", "# Guide\n\nA stored passage. [[other]]\n"), ("other.md", "全文検索")],
        );
        start(&folder, &["wikiroot=sample.zip"]);
        let (segment, _) = files_below(&folder.path("../index")).pop_first().unwrap();
        fs::copy(project().join("tests/samples").join(sample), folder.path("../index").join(segment))
            .unwrap();

        let (mut client, read) = start(&folder, &["wikiroot=sample.zip"]);
        assert_eq!(read == 0, is_current, "{sample}: if the format has changed, raise its version");
        assert_eq!(client.find("\"stored passages\""), ["guide.md"]);
        assert_eq!(client.find("検索"), ["other.md"]);
        assert_eq!(client.call("backlinks", json!({"path": "other.md"}))["count"], 1);
    }
}
