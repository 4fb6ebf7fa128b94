//! Reading the XML of a package's parts.

use std::str::FromStr;

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Failure, Outcome, damaged};

pub fn parse(xml: &str) -> Outcome<Document<'_>> {
    // Older EPUBs name a DTD. None is ever fetched, and the parser bounds entities.
    Document::parse_with_options(xml, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() })
        .map_err(|_| broken_xml())
}

pub fn broken_xml() -> Failure {
    damaged("the XML in a part of it is broken, or nested too deeply")
}

// Namespaces are passed over, since the strict and the transitional formats differ in little else.

pub fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == wanted).map(|attribute| attribute.value())
}

pub fn children<'a, 'x>(node: Node<'a, 'x>, wanted: &'a str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| name(*child) == wanted)
}

pub fn descendants<'a, 'x>(node: Node<'a, 'x>, wanted: &'a str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.descendants().filter(move |child| name(*child) == wanted)
}

/// The node at the end of a path of children.
pub fn find<'a, 'x>(node: Node<'a, 'x>, path: &[&'a str]) -> Option<Node<'a, 'x>> {
    path.iter().try_fold(node, |node, step| children(node, step).next())
}

/// The `val` of that node.
pub fn value<'a>(node: Node<'a, '_>, path: &[&'a str]) -> Option<&'a str> {
    attribute(find(node, path)?, "val")
}

/// An attribute that is a number.
pub fn number<T: FromStr>(node: Node<'_, '_>, wanted: &str) -> Option<T> {
    attribute(node, wanted)?.trim().parse().ok()
}

/// An attribute that is true or false.
pub fn flag(node: Node<'_, '_>, wanted: &str) -> Option<bool> {
    attribute(node, wanted).map(is_true)
}

/// In any of Office's spellings, and in .NET's.
pub fn is_true(value: &str) -> bool {
    !["0", "false", "off", "f", ""].iter().any(|no| value.trim().eq_ignore_ascii_case(no))
}

/// The branch of an `mc:AlternateContent` to read: the first choice whose extensions are known, or the fallback.
pub fn alternative<'a, 'x>(content: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    const KNOWN: [&str; 10] = [
        "/wordprocessingShape",
        "/wordprocessingGroup",
        "/wordprocessingCanvas",
        "/wordprocessingDrawing",
        "/wordml",
        "/drawing/2010/main",
        "/powerpoint/2010/main",
        "/chart",
        "/chartex",
        ":vml",
    ];
    let is_known = |choice: &Node<'_, '_>| {
        attribute(*choice, "Requires").unwrap_or_default().split_whitespace().all(|prefix| {
            let namespace = choice.lookup_namespace_uri(Some(prefix)).unwrap_or_default();
            KNOWN.iter().any(|known| namespace.ends_with(known))
        })
    };
    // Without a fallback, an unknown choice is better looked into than dropped.
    let fallback = children(content, "Fallback").find(|fallback| fallback.first_element_child().is_some());
    children(content, "Choice").find(is_known).or(fallback).or_else(|| children(content, "Choice").next())
}

/// The elements in `parent`, with each `mc:AlternateContent` replaced by what its [`alternative`] holds.
pub fn elements<'a, 'x>(parent: Node<'a, 'x>) -> Vec<Node<'a, 'x>> {
    let mut found = Vec::new();
    for child in parent.children().filter(Node::is_element) {
        match name(child) {
            "AlternateContent" => found.extend(alternative(child).map(elements).unwrap_or_default()),
            _ => found.push(child),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_off_in_every_spelling() {
        let document = parse(r#"<a zero="0" word="False" switch="off" on="True"/>"#).expect("valid XML");
        let flags = ["zero", "word", "switch", "on"].map(|name| flag(document.root_element(), name));
        assert_eq!(flags, [false, false, false, true].map(Some));
    }

    #[test]
    fn one_branch_of_alternate_content_is_read() {
        let chosen = |requires: &str, fallback: &str| {
            let source = format!(
                r#"<p xmlns:known="http://schemas.microsoft.com/office/drawing/2010/main" xmlns:new="urn:new"><first/>
                <AlternateContent><Choice Requires="{requires}"><choice/></Choice>{fallback}</AlternateContent></p>"#
            );
            let document = parse(&source).expect("valid XML");
            elements(document.root_element()).into_iter().map(name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(chosen("known", "<Fallback><old/></Fallback>"), "first choice");
        assert_eq!(chosen("known new", "<Fallback><old/></Fallback>"), "first old");
        assert_eq!(chosen("new", "<Fallback/>"), "first choice");
    }
}
