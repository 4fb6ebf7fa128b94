//! Issues, pull requests, questions and forum threads: each post under its author's name.

mod data;
mod markup;

use common::text::one_line;
pub use data::GITLAB_NOTES;
use dom_query::Document;
use url::Url;

use super::content::{Declared, Genre};
use super::dom::{absolute, attribute, find, selector};
use super::{blocks, read};
use crate::model::{Block, Inline, Warnings};

#[derive(Default)]
struct Thread {
    title: Vec<Inline>,
    /// Such as `Closed`.
    state: String,
    posts: Vec<Post>,
    /// Whether the site has posts that the page lacks.
    is_partial: bool,
}

#[derive(Default)]
struct Post {
    author: String,
    date: String,
    score: String,
    is_accepted: bool,
    /// The author of the post that this one answers, where threads branch.
    parent: String,
    body: Vec<Block>,
}

/// `None` if the page is no discussion, or is marked up in no known way.
pub fn read(
    page: &Document,
    base: Option<&Url>,
    declared: &Declared,
    warnings: &mut Warnings,
) -> Option<Vec<Block>> {
    let shown = markup::read(page, base, declared.genre, warnings);
    let mut thread = match (shown, data::github(page, base, warnings)) {
        (Some(shown), Some(data)) if shown.posts.len() > data.posts.len() => shown,
        (shown, data) => data.or(shown).or_else(|| {
            (declared.genre == Genre::Forum).then(|| data::linked(page, &declared.things, base, warnings))?
        })?,
    };
    data::add_gitlab_notes(&mut thread, page, base, warnings);
    let mut blocks = vec![Block::Heading { level: 1, text: thread.title }];
    if !thread.state.is_empty() {
        blocks.push(Block::paragraph(format!("State: {}", thread.state)));
    }
    blocks.extend(thread.posts.into_iter().flat_map(Post::into_blocks));
    let next = find(&page.root(), selector!("link[rel=next], a[rel=next], a.morelink"));
    match next.and_then(|next| absolute(&attribute(&next, "href"), base)) {
        Some(target) => {
            let link = Inline::Link { target, text: vec![Inline::plain("next page")] };
            blocks.push(Block::Paragraph(vec![
                Inline::Unread("later posts".into()),
                Inline::plain(" "),
                link,
            ]));
        }
        None if thread.is_partial => blocks.push(Block::unread("posts that a browser loads later")),
        None => {}
    }
    Some(blocks)
}

impl Post {
    fn into_blocks(mut self) -> Vec<Block> {
        let labelled = |label: &str, value: &str| {
            if value.is_empty() { String::new() } else { format!("{label} {value}") }
        };
        let facts = [
            self.date,
            labelled("score", self.score.trim_end_matches(char::is_alphabetic).trim()),
            if self.is_accepted { "accepted answer".to_owned() } else { String::new() },
            labelled("in reply to", &self.parent),
        ];
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        let author = if self.author.is_empty() { "Unknown author" } else { &self.author };
        let heading =
            if facts.is_empty() { author.to_owned() } else { format!("{author} ({})", facts.join(", ")) };
        // No heading within a post may pass for the start of another.
        for block in &mut self.body {
            if let Block::Heading { level, .. } = block {
                *level += 2;
            }
        }
        self.body.insert(0, Block::heading(2, one_line(&heading)));
        self.body
    }
}

/// The text of a property in JSON, which sites fill with HTML or with plain lines.
pub fn text_or_markup(text: &str, base: Option<&Url>, warnings: &mut Warnings) -> Vec<Block> {
    if text.contains("</") || text.contains("<br") {
        return blocks::of(&read::page(&Document::from(text), base), warnings);
    }
    let decoded = Document::from(text.replace('<', "&lt;")).text();
    decoded.split("\n\n").map(Block::paragraph).collect()
}
