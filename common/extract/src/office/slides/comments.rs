//! Reviewers' comments: those of ECMA-376, and the threads that replaced them in 2018.

use std::collections::HashMap;

use roxmltree::Node;

use super::shapes::{Role, Shape};
use crate::Outcome;
use crate::model::{Block, Inline, flatten};
use crate::office::drawing::text_body;
use crate::package::{Package, Relations};
use crate::xml::{attribute, children, descendants, find, name, parse};

/// Names by id.
pub struct Authors(HashMap<String, String>);

/// A comment and its replies.
pub struct Thread {
    /// The id of the shape that it is about.
    shape: Option<String>,
    comments: Vec<Inline>,
}

impl Authors {
    pub fn read(package: &mut Package<'_>, relations: &Relations) -> Outcome<Authors> {
        let mut names = HashMap::new();
        for kind in ["commentAuthors", "authors"] {
            let source = package.related(relations, kind)?;
            let entry =
                |author| Some((attribute(author, "id")?.to_owned(), attribute(author, "name")?.to_owned()));
            names.extend(parse(&source)?.root_element().children().filter_map(entry));
        }
        Ok(Authors(names))
    }
}

/// The comments on the slide that has `slide_relations`.
pub fn read(
    package: &mut Package<'_>,
    slide_relations: &Relations,
    authors: &Authors,
) -> Outcome<Vec<Thread>> {
    let mut threads = Vec::new();
    for part in slide_relations.of_type("comments") {
        if !package.has(part) {
            continue;
        }
        let relations = package.relations(part)?;
        let source = package.text(part)?;
        for first in children(parse(&source)?.root_element(), "cm") {
            let nodes = [first].into_iter().chain(descendants(first, "reply"));
            threads.push(Thread {
                shape: descendants(first, "spMk").find_map(|mark| attribute(mark, "id")).map(str::to_owned),
                comments: nodes.map(|node| comment(node, &relations, authors)).collect(),
            });
        }
    }
    Ok(threads)
}

fn comment(node: Node<'_, '_>, relations: &Relations, authors: &Authors) -> Inline {
    let mut text = match find(node, &["txBody"]) {
        Some(body) => flatten(text_body(body, relations)),
        None => vec![Inline::plain(find(node, &["text"]).and_then(|text| text.text()).unwrap_or_default())],
    };
    if name(node) == "reply" || descendants(node, "parentCm").next().is_some() {
        text.insert(0, Inline::plain("(reply) "));
    } else if matches!(attribute(node, "status"), Some("resolved" | "closed")) {
        text.insert(0, Inline::plain("(resolved) "));
    }
    let author = attribute(node, "authorId").and_then(|id| authors.0.get(id));
    Inline::Comment { author: author.cloned().unwrap_or_default(), blocks: vec![Block::Paragraph(text)] }
}

/// Puts each thread at the end of its shape, and gives the others. A title takes none, so that it stays a title.
pub fn attach(threads: Vec<Thread>, shapes: &mut [Shape]) -> Vec<Inline> {
    let content = shapes.iter().enumerate().filter(|(_, shape)| shape.role == Role::Content);
    let places: HashMap<_, _> = content.map(|(at, shape)| (shape.id.clone(), at)).collect();
    let mut loose = Vec::new();
    for thread in threads {
        match thread.shape.and_then(|id| places.get(&id)) {
            Some(at) => append(&mut shapes[*at].blocks, thread.comments),
            None => loose.extend(thread.comments),
        }
    }
    loose
}

fn append(blocks: &mut Vec<Block>, comments: Vec<Inline>) {
    match blocks.last_mut() {
        Some(Block::Paragraph(text)) => text.extend(comments),
        Some(Block::Item { blocks, .. }) => append(blocks, comments),
        _ => blocks.push(Block::Paragraph(comments)),
    }
}
