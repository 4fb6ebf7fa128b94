//! Office, EPUB and PDF.

use std::io::Write;

use serde_json::{Value, json};

use super::{read, start};
use crate::support::{Client, files_below, mini_a, test_data};
use crate::wiki::archives::zip;

fn relations(targets: &[(&str, &str)]) -> String {
    let relation = |(at, (kind, target)): (usize, &(&str, &str))| {
        let mode = if target.contains(':') { "External" } else { "Internal" };
        format!(
            r#"<Relationship Id="r{at}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="{target}" TargetMode="{mode}"/>"#
        )
    };
    format!("<Relationships>{}</Relationships>", targets.iter().enumerate().map(relation).collect::<String>())
}

/// A PDF whose pages have these content streams.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|at| format!("{} 0 R ", 4 + 2 * at)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    for content in pages {
        objects.push(format!("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources << /Font << /F 3 0 R >> >> /Contents {} 0 R >>", objects.len() + 2));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), String::new());
    for (at, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", at + 1);
    }
    let size = objects.len() + 1;
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

pub const HELLO: &str = "BT /F 12 Tf 50 700 Td (Hello there) Tj ET";

#[test]
fn word_keeps_its_structure() {
    let (folder, mut client) = start([("../unused", "")]);
    let item = |text| {
        format!(r#"<p><pPr><numPr><ilvl val="0"/><numId val="1"/></numPr></pPr><r><t>{text}</t></r></p>"#)
    };
    let body = format!(
        r#"<document xmlns:r="x/relationships"><body><p><pPr><pStyle val="Titre2"/></pPr><r><t>Plan</t></r></p>
        <p><r><rPr><b/></rPr><t>Bo</t></r><r><rPr><b/></rPr><t>ld </t></r><del><r><t>gone</t></r></del><ins><hyperlink r:id="r0"><r><t>site</t></r></hyperlink></ins><r><footnoteReference id="2"/></r></p>
        {}{}<tbl><tr><tc><p><r><t>a</t></r></p></tc><tc><p><r><t>b|c</t></r></p></tc></tr></tbl></body></document>"#,
        item("one"),
        item("two")
    );
    zip(
        &folder,
        "a.docx",
        &[
            ("_rels/.rels", &relations(&[("officeDocument", "/word/document.xml")])),
            ("word/document.xml", &body),
            (
                "word/_rels/document.xml.rels",
                &relations(&[
                    ("hyperlink", "https://example.org/"),
                    ("styles", "s.xml"),
                    ("numbering", "n.xml"),
                    ("footnotes", "f.xml"),
                ]),
            ),
            ("word/s.xml", r#"<styles><style styleId="Titre2"><name val="heading 2"/></style></styles>"#),
            (
                "word/n.xml",
                r#"<n><abstractNum abstractNumId="0"><lvl><start val="1"/><numFmt val="decimal"/><lvlText val="%1."/></lvl></abstractNum><num numId="1"><abstractNumId val="0"/></num></n>"#,
            ),
            ("word/f.xml", r#"<f><footnote id="2"><p><r><t>Note</t></r></p></footnote></f>"#),
        ],
    );
    let expected = "## Plan\n\n**Bold** [site](https://example.org/)[^1]\n\n1. one\n2. two\n\n| a | b\\|c |\n| --- | --- |\n\n[^1]: Note\n";
    assert_eq!(read(&mut client, "a.docx"), expected);
}

#[test]
fn a_sheet_with_a_far_cell_stays_small_and_shows_dates() {
    let (folder, mut client) = start([("../unused", "")]);
    let cells = r#"<row r="1"><c r="A1" s="1"><v>45666</v></c><c r="B1"><v>0.30000000000000004</v></c></row><row r="1048576"><c r="XFD1048576" t="b"><v>1</v></c></row>"#;
    zip(
        &folder,
        "a.xlsx",
        &[
            ("_rels/.rels", &relations(&[("officeDocument", "xl/workbook.xml")])),
            (
                "xl/workbook.xml",
                r#"<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><sheets><sheet name="S" sheetId="1" r:id="r0"/></sheets></workbook>"#,
            ),
            ("xl/_rels/workbook.xml.rels", &relations(&[("worksheet", "worksheets/s.xml")])),
            (
                "xl/styles.xml",
                r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#,
            ),
            ("xl/worksheets/s.xml", &format!("<worksheet><sheetData>{cells}</sheetData></worksheet>")),
        ],
    );
    assert_eq!(
        read(&mut client, "a.xlsx"),
        "## S\n\n| 2025-01-09 | 0.3 |  |\n| --- | --- | --- |\n|  |  | TRUE |\n"
    );
}

#[test]
fn a_pdf_says_which_pages_have_no_text() {
    let (_folder, mut client) = start([("a.pdf", pdf(&[HELLO, ""])), ("scan.pdf", pdf(&[""]))]);
    let result = client.call("read-file", json!({"path": "a.pdf"}));
    assert_eq!(
        (&result["content"], &result["converted"]),
        (&json!("<!-- Page 1 -->\n\nHello there\n\n<!-- Page 2 -->\n\n(blank page)\n"), &json!(true))
    );
    assert!(result["warnings"][0].as_str().unwrap().ends_with("blank: 2."));
    assert!(client.failure("unreadable", "read-file", json!({"path": "scan.pdf"})).contains("has no text"));
}

#[test]
fn a_truncated_encrypted_or_inflating_document_is_a_clear_error() {
    let whole = pdf(&[HELLO]);
    let locked = String::from_utf8(whole.clone()).unwrap().replace(
        "/Root",
        &format!(
            "/Encrypt << /Filter /Standard /V 1 /R 2 /P -1 /O ({0}) /U ({0}) >> /ID [(a) (a)] /Root",
            "x".repeat(32)
        ),
    );
    let stream: Vec<_> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let compound = [b"\xd0\xcf\x11\xe0".to_vec(), vec![0; 508], stream].concat();
    let (folder, mut client) = start([
        ("cut.pdf", whole[..200].to_vec()),
        ("locked.pdf", locked.into()),
        ("locked.docx", compound),
        ("empty.pptx", Vec::new()),
    ]);
    let main = relations(&[("officeDocument", "word/d.xml")]);
    zip(
        &folder,
        "deep.docx",
        &[
            ("_rels/.rels", &main),
            ("word/d.xml", &format!("{}{}", "<p>".repeat(500_000), "</p>".repeat(500_000))),
        ],
    );
    let mut bomb = ::zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text, times) in [("_rels/.rels", main.clone(), 1), ("word/d.xml", " ".repeat(1 << 20), 4)] {
        bomb.start_file(name, ::zip::write::SimpleFileOptions::default()).unwrap();
        (0..times).for_each(|_| bomb.write_all(text.as_bytes()).unwrap());
    }
    let bomb = bomb.finish().unwrap().into_inner();
    folder.write("cut.docx", &bomb[..bomb.len() / 2]);
    // The size that the directory declares for the last part: far more than it has, and far less.
    let at = bomb.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap() + 24;
    for (name, size) in [("vast.docx", 1_u32 << 31), ("lying.docx", 100)] {
        folder.write(name, [&bomb[..at], &size.to_le_bytes(), &bomb[at + 4..]].concat());
    }
    for (path, words) in [
        ("cut.pdf", "damaged"),
        ("cut.docx", "damaged"),
        ("empty.pptx", "is empty"),
        ("locked.pdf", "encrypted"),
        ("locked.docx", "encrypted"),
        ("vast.docx", "zip bomb"),
        ("lying.docx", "cannot be unpacked"),
        ("deep.docx", "damaged"),
    ] {
        let error = client.attempt("read-file", json!({"path": path})).unwrap_err();
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
    folder.write("a.pdf", whole);
    assert!(read(&mut client, "a.pdf").contains("Hello"));
}

#[test]
#[ignore = "needs the test data"]
fn the_expected_text_of_real_documents_is_found() {
    let root = test_data("formats/office");
    let mut client = Client::connect(&mut mini_a(&["files", &format!("root={}", root.display())]));
    let files = files_below(&root);
    let expected: Value = serde_json::from_slice(&files[std::path::Path::new("expected.json")]).unwrap();
    for (name, strings) in expected.as_object().unwrap() {
        let encoding = name.ends_with(".csv").then_some("shift_jis");
        let replies = client.all_replies("read-file", json!({"path": name, "encoding": encoding}));
        let text: String = replies.iter().map(|reply| reply["content"].as_str().unwrap()).collect();
        for wanted in crate::support::each(&strings["must_include"], "")
            .into_iter()
            .filter(|wanted| !wanted.starts_with("data:image"))
        {
            // A picture is named by its file, where the other converter names it by its shape.
            assert!(text.contains(wanted.trim_end_matches("Picture4.jpg)")), "{name}: {wanted}");
        }
        assert!(!text.contains("base64"));
    }
    assert!(
        client.failure("unreadable", "read-file", json!({"path": "test_mskanji.csv"})).contains("encoding=")
    );
    for (path, bytes) in
        files.iter().filter(|(path, _)| path.extension().is_some_and(|own| own != "json" && own != "csv"))
    {
        let name = path.to_str().unwrap();
        assert_eq!(
            client
                .attempt("read-file", json!({"path": name}))
                .is_err_and(|error| error.to_string().contains("has no text")),
            name.contains("scan"),
            "{name}"
        );
        start([(name, &bytes[..bytes.len() / 3])]).1.failure(
            "unreadable",
            "read-file",
            json!({"path": name}),
        );
    }
}
