//! Public wikis, from the folder that `MINI_A_TEST_DATA` names.

use serde_json::{Value, json};

use crate::support::{Client, Folder, each};

fn serve(archive: &str) -> (Folder, Client) {
    let folder = Folder::unpacked(archive);
    let mut client = folder.serve(&[]);
    // An unoptimised build indexes slowly.
    client.patience = std::time::Duration::from_secs(300);
    (folder, client)
}

fn all_pages(client: &mut Client) -> Vec<Value> {
    let replies = client.all_replies("list", json!({"withMeta": true, "limit": 1000}));
    replies.iter().flat_map(|reply| reply["pages"].as_array().unwrap().clone()).collect()
}

#[test]
#[ignore = "needs the test data"]
fn every_mdn_page_is_served_and_found_by_its_name() {
    let (_folder, mut client) = serve("mdn.tar.xz");
    let context = client.call("context", json!({}));
    assert_eq!((&context["pages"], &context["retrieval"]["entries"]), (&json!(11_330), &json!(11_330)));
    let pages = all_pages(&mut client);
    let is_species = |page: &&Value| page["path"].as_str().unwrap().contains("@@species");
    assert!(pages.iter().any(|page| is_species(&page)));
    for page in pages.iter().step_by(25).chain(pages.iter().filter(is_species)) {
        let hit = client.call("search", json!({"query": page["title"], "limit": 1}))["results"][0].take();
        assert_eq!(hit["title"], page["title"]);
        client.call("read", json!({"path": page["path"]}));
    }
    let fetch = client.call("backlinks", json!({"path": "mdn/web/api/fetch_api/index.md"}));
    assert!(fetch["count"].as_u64().unwrap() > 10, "{fetch}");
}

#[test]
#[ignore = "needs the test data"]
fn every_rfc_has_an_outline_and_passages_that_read_back() {
    let (_folder, mut client) = serve("rust-rfcs.tar.xz");
    let pages = all_pages(&mut client);
    let mut read_back = 0;
    for page in &pages {
        let opened = client.call("open", json!({"path": page["path"]}));
        let is_stub = opened["size"].as_u64().unwrap() < 500;
        assert!(is_stub || !each(&opened["headings"], "id").is_empty(), "{page}");
        let found = client.call("retrieve", json!({"query": "motivation drawbacks", "path": page["path"]}));
        if let Some(best) = found["passages"].get(0) {
            let lines =
                json!({"path": best["path"], "startLine": best["lineStart"], "endLine": best["lineEnd"]});
            assert_eq!(client.call("read", lines)["body"], best["text"]);
            read_back += 1;
        }
    }
    assert!(pages.len() >= 648 && read_back > 600, "{read_back}");
}
