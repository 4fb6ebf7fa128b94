//! EPUB: what the book says of itself, and its chapters in reading order.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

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
    // Read as HTML, an XHTML `<title/>` never ends and takes the chapter with it.
    static EMPTY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<(?:title|script|style|a)(?:\s[^<>]*)?/>").expect("a valid pattern"));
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
    let mut text: String = facts.map(|(label, value)| format!("**{label}:** {value}\n")).collect();
    let items: HashMap<_, _> = descendants(book.root(), "item")
        .filter_map(|item| Some((attribute(item, "id")?, attribute(item, "href")?)))
        .collect();
    for chapter in descendants(book.root(), "itemref").filter_map(|item| items.get(attribute(item, "idref")?))
    {
        let part = beside(path, chapter);
        if locked.contains(&part) {
            return Err(Failure::Encrypted);
        }
        text += &format!("\n{}\n", html::whole(&EMPTY.replace_all(&package.text(&part)?, ""), None)?);
    }
    Ok(Converted {
        text,
        title: values("title").first().map(|title| title.to_string()),
        warnings: Vec::new(),
    })
}
