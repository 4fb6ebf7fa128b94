//! Packages that tests build in memory.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

pub fn zip(parts: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(name.as_ref(), SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A `.rels` part of these types and targets, with the ids `r0`, `r1` and so on.
pub fn relations(targets: &[(&str, &str)]) -> String {
    let relation = |(at, (kind, target)): (usize, &(&str, &str))| {
        let mode = if target.contains(':') { "External" } else { "Internal" };
        format!(
            r#"<Relationship Id="r{at}" Type="{RELATIONSHIPS}/{kind}" Target="{target}" TargetMode="{mode}"/>"#
        )
    };
    format!("<Relationships>{}</Relationships>", targets.iter().enumerate().map(relation).collect::<String>())
}
