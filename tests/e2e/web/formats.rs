//! Files that are no web pages.

use serde_json::json;

use super::{Reply, Site, content, serve};
use crate::files::formats::{NOTEBOOK, NOTEBOOK_AS_MARKDOWN, RST};

#[test]
fn notebooks_and_markup_are_converted_whatever_type_a_host_of_raw_files_gives_them() {
    let site = Site::of([
        ("/a.ipynb", Reply::of("text/plain; charset=utf-8", NOTEBOOK)),
        ("/b.ipynb", Reply::of("application/json", NOTEBOOK)),
        ("/a.rst", Reply::of("text/plain", RST)),
        ("/a.html", Reply::of("text/plain", "<p>Source</p>")),
    ]);
    let mut client = serve(&[]);
    for path in ["/a.ipynb", "/b.ipynb"] {
        let page = client.call("get-url", json!({"url": site.url(path)}));
        assert_eq!(page["content"], NOTEBOOK_AS_MARKDOWN);
        assert!(page["warnings"].to_string().contains("cell 3"), "{page}");
    }
    assert_eq!(content(&mut client, &site.url("/a.ipynb"), "html"), NOTEBOOK);
    assert_eq!(content(&mut client, &site.url("/a.rst"), "basic"), "# Backups\n\nRun `make`.\n");
    assert_eq!(content(&mut client, &site.url("/a.html"), "basic"), "<p>Source</p>");
}
