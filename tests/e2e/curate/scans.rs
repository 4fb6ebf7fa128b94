//! PDFs whose pages a model has to read.

use super::{ingest, option_for, source};
use crate::files::documents::{HELLO, pdf};
use crate::files::scans::SCAN;
use crate::support::each;
use crate::support::model::{Model, Say, text};

#[test]
fn a_model_reads_the_pages_without_text_once() {
    let folder = source([("a.pdf", pdf(&[HELLO, SCAN])), ("b.pdf", pdf(&[SCAN]))]);
    let model = Model::saying([text("Signed by Ada"), text("Total 88.00")]);
    let options = ["ingestconcurrency=1", &option_for(&model)];
    let report = ingest(&folder, &options);
    assert_eq!(report["model_calls"], 2, "{report}");
    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("A model has read") && !warnings.contains("scans"), "{warnings}");
    let pages = [folder.read("src/a.md"), folder.read("src/b.md")].concat();
    assert!(
        ["Hello there", "Signed by Ada", "Total 88.00"].iter().all(|text| pages.contains(text)),
        "{pages}"
    );
    assert!(
        !pages.contains("not read") && model.sent()[0].body.to_string().contains("data:image/png;base64,")
    );
    ingest(&folder, &options);
    ingest(&folder, &[]);
    assert_eq!(model.sent().len(), 2);
    assert!(folder.read("src/a.md").contains("Signed by Ada"));
}

#[test]
fn without_a_model_that_sees_the_text_that_there_is_gets_a_page() {
    let refusal =
        || Say::Status(400, "", r#"{"error": {"message": "image_url is not supported by this model"}}"#);
    let blind = Model::saying([refusal(), refusal()]);
    for options in [&[][..], &[&*option_for(&blind)]] {
        let folder = source([("a.pdf", pdf(&[HELLO, SCAN, SCAN])), ("b.pdf", pdf(&[SCAN]))]);
        let report = ingest(&folder, options);
        assert_eq!(each(&report["failed"], "source"), ["b.pdf"], "{report}");
        let page = folder.read("src/a.md");
        assert!(page.contains("Hello there") && page.contains("[not read: scanned page]"), "{page}");
    }
    assert_eq!(blind.sent().len(), 2, "no further page is tried");
}
