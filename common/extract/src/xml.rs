//! Reading the XML of a package's parts.

use std::str::FromStr;

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Outcome, damaged};

pub fn parse(xml: &str) -> Outcome<Document<'_>> {
    // Older EPUBs name a DTD. None is ever fetched, and the parser bounds entities.
    Document::parse_with_options(xml, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() })
        .map_err(damaged)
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

/// An attribute that is true or false, in any of Office's spellings.
pub fn flag(node: Node<'_, '_>, wanted: &str) -> Option<bool> {
    attribute(node, wanted).map(|value| !matches!(value.trim(), "0" | "false" | "off" | "f"))
}
