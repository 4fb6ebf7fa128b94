//! Markdown reduced to what the parser knows that a reader of the rendered page sees.
//!
//! [`elements`] first takes out comments and what other languages have put in. [`prose`] then keeps the text and code
//! of what is left, and [`links`] decides what stays of each link. Line ends stay, so lines keep their numbers.

mod captions;
mod elements;
mod entries;
mod fences;
mod links;
mod page_names;
mod prose;
#[cfg(test)]
mod tests;
mod visibility;

use std::ops::Range;

use super::reach::Reach;
use crate::page::LinkKind;

/// What redacting needs to know of the page and its wiki.
pub(super) struct Context<'a> {
    /// Where a link's target leads.
    pub reach: &'a dyn Fn(&str, LinkKind) -> Reach,
    /// Whether a component or shortcode that is not known by its name shows its content.
    pub shows: &'a dyn Fn(&str) -> bool,
    pub is_mdx: bool,
    /// The page stands for its folder, so its lists are taken to be lists of pages.
    pub is_index: bool,
}

impl Context<'_> {
    fn names_withheld_page(&self, text: &str) -> bool {
        (self.reach)(text, LinkKind::Wiki) == Reach::Withheld
    }
}

/// A span, and what stands in for it.
struct Cut {
    span: Range<usize>,
    stand_in: String,
}

impl Cut {
    fn out(span: Range<usize>) -> Cut {
        Cut::to(span, "")
    }

    fn to(span: Range<usize>, stand_in: impl Into<String>) -> Cut {
        Cut { span, stand_in: stand_in.into() }
    }
}

pub(super) fn redacted(markdown: &str, context: &Context<'_>) -> String {
    let markdown = applied(markdown, elements::cuts(markdown, context));
    let text = applied(&markdown, prose::cuts(&markdown, context));
    page_names::cut(text, context)
}

/// The text that a reader sees, for a wiki that withholds nothing.
pub fn visible_text(markdown: &str) -> String {
    redacted(
        markdown,
        &Context { reach: &|_, _| Reach::Served, shows: &|_| true, is_mdx: false, is_index: false },
    )
}

/// A cut within another has no stand-in.
fn applied(source: &str, mut cuts: Vec<Cut>) -> String {
    cuts.sort_by_key(|cut| (cut.span.start, std::cmp::Reverse(cut.span.end)));
    let (mut text, mut done) = (String::with_capacity(source.len()), 0);
    for Cut { span, stand_in } in cuts {
        if span.start >= done {
            text += &source[done..span.start];
            text.extend(stand_in.split('\n'));
        }
        let end = span.end.max(done);
        text.extend(source[span.start.max(done)..end].matches('\n'));
        done = end;
    }
    text + &source[done..]
}
