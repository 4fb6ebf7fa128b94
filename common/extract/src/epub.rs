//! EPUB: what the book says of itself, and its chapters in reading order.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::{Block, Document, Inline, Remarks, Style};
use crate::package::{Package, beside};
use crate::xml::{attribute, descendants, parse};
use crate::{Converted, Failure, Outcome, damaged, html};

const FACTS: [(&str, &str); 6] = [
    ("title", "Title"),
    ("creator", "Authors"),
    ("language", "Language"),
    ("publisher", "Publisher"),
    ("date", "Date"),
    ("description", "Description"),
];

pub fn convert(package: &mut Package<'_>) -> Outcome<Converted> {
    let container = package.text("META-INF/container.xml")?;
    let container = parse(&container)?;
    let path = descendants(container.root(), "rootfile")
        .find_map(|file| attribute(file, "full-path"))
        .ok_or_else(|| damaged("it names no package file"))?;
    let source = package.text(path)?;
    let book = parse(&source)?;
    // Books without DRM have this file too, for their fonts.
    let locks = package.text("META-INF/encryption.xml").unwrap_or_else(|_| "<none/>".to_owned());
    let locks = parse(&locks)?;
    let locked: Vec<_> = descendants(locks.root(), "CipherReference")
        .filter_map(|part| Some(beside("", attribute(part, "URI")?)))
        .collect();

    let values =
        |tag| descendants(book.root(), tag).filter_map(|node| node.text()).map(str::trim).collect::<Vec<_>>();
    let facts = FACTS
        .into_iter()
        .map(|(tag, label)| (label, values(tag).join(", ")))
        .filter(|(_, value)| !value.is_empty());
    let title = values("title").first().map(|title| title.to_string());
    let mut document = Document { title, ..Document::default() };
    let bold = Style { bold: true, ..Style::default() };
    let fact = |(label, value)| {
        [Inline::Text { text: format!("{label}:"), style: bold }, Inline::plain(format!(" {value}\n"))]
    };
    document.blocks.push(Block::Paragraph(facts.flat_map(fact).collect()));
    let items: HashMap<_, _> =
        descendants(book.root(), "item").filter_map(|item| Some((attribute(item, "id")?, item))).collect();
    for item in descendants(book.root(), "itemref").filter_map(|item| items.get(attribute(item, "idref")?)) {
        let name = attribute(*item, "href").unwrap_or_default();
        let part = beside(path, name);
        if locked.contains(&part) {
            return Err(Failure::Encrypted);
        }
        if attribute(*item, "media-type").is_some_and(|kind| kind.starts_with("image/")) {
            document.blocks.push(Block::Paragraph(vec![Inline::picture(None, Some(name))]));
        } else {
            document.blocks.extend(html::whole(&as_html(&package.text(&part)?), &mut document.warnings));
        }
    }
    document.into_markdown(Remarks::Shown)
}

/// A chapter is XHTML, but is read as HTML, since many are not well-formed.
fn as_html(xhtml: &str) -> String {
    // HTML takes such a section for a comment.
    static CDATA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<!\[CDATA\[(.*?)\]\]>").expect("a valid pattern"));
    let escaped = |found: &Captures| found[1].replace('&', "&amp;").replace('<', "&lt;");
    with_end_tags(&CDATA.replace_all(xhtml, escaped)).into_owned()
}

/// Read as HTML, an XHTML `<title/>` or `<b/>` never ends and takes the chapter with it.
fn with_end_tags(xhtml: &str) -> Cow<'_, str> {
    static EMPTY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<([A-Za-z][A-Za-z0-9:-]*)([ \t\r\n][^<>]*)?/>").expect("a valid pattern")
    });
    EMPTY.replace_all(xhtml, |found: &Captures| match &found[1] {
        // HTML reads `</br>` as one more break.
        "br" => found[0].to_owned(),
        name => format!("<{name}{}></{name}>", found.get(2).map_or("", |attributes| attributes.as_str())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chapter_keeps_what_only_xml_allows() {
        let chapter = as_html("<title/><pre><![CDATA[if a < b && c: <br/>]]></pre>");
        let listing = Block::Code { language: String::new(), text: "if a < b && c: <br/>".to_owned() };
        assert_eq!(html::whole(&chapter, &mut crate::model::Warnings::default()), [listing]);
    }
}
