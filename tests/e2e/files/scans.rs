//! The pages of a PDF as images.

use base64::Engine;
use serde_json::json;

use super::documents::{HELLO, pdf};
use super::start;

/// A picture of one grey pixel that fills the page.
pub const SCAN: &str = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q";

#[test]
fn a_scan_says_which_page_to_pass_and_that_gives_its_image() {
    let (_folder, mut client) =
        start([("mixed.pdf", pdf(&[HELLO, SCAN])), ("scan.pdf", pdf(&[SCAN])), ("a.txt", b"text".to_vec())]);
    let mixed = client.call("read-file", json!({"path": "mixed.pdf"}));
    assert!(mixed["content"].as_str().unwrap().ends_with("<!-- Page 2 -->\n\n[not read: scanned page]\n"));
    assert_eq!(mixed["warnings"][1], "Pass `page=2` to see that page as an image.");
    assert!(client.failure("unreadable", "read-file", json!({"path": "scan.pdf"})).contains("`page=1`"));

    let arguments = json!({"path": "mixed.pdf", "page": 2});
    let reply = client.request("tools/call", json!({"name": "read-file", "arguments": arguments}));
    let content = &reply["result"]["content"];
    assert!(content[0]["text"].as_str().unwrap().contains(r#""pagesTotal":2"#), "{}", content[0]);
    let bytes = base64::prelude::BASE64_STANDARD.decode(content[1]["data"].as_str().unwrap()).unwrap();
    let page = image::load_from_memory(&bytes).unwrap().into_luma8();
    assert!(page.width() > 1200 && page.get_pixel(600, 600).0 == [0x80]);

    let past_end = client.failure("invalid-argument", "read-file", json!({"path": "mixed.pdf", "page": 3}));
    assert!(past_end.contains("pages 1 to 2"), "{past_end}");
    assert!(
        client
            .failure("invalid-argument", "read-file", json!({"path": "a.txt", "page": 2}))
            .contains("no PDF")
    );
    assert_eq!(
        client.call("read-file", json!({"path": "a.txt", "page": 1})),
        client.call("read-file", json!({"path": "a.txt"}))
    );
}
