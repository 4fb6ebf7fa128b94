//! Formulas between `$` or `$$`.
//!
//! The Markdown parser's own rule would also take `[$in](a), [$or](b)` for a formula, and lose both links.

use std::ops::Range;

use crate::markup::{ends_line, starts_line};

/// Collects the dollar signs of a page's prose, and pairs them.
#[derive(Default)]
pub struct Dollars(Vec<Sign>);

struct Sign {
    span: Range<usize>,
    /// Where the block or link that holds the sign starts. An inline formula does not leave that.
    holder: usize,
}

impl Dollars {
    /// Notes the signs in `prose`, a span of `body`.
    pub fn note(&mut self, body: &str, prose: Range<usize>, holder: usize) {
        for at in memchr::memchr_iter(b'$', &body.as_bytes()[prose.clone()]).map(|at| prose.start + at) {
            match self.0.last_mut() {
                _ if body[..at].ends_with('\\') => {}
                Some(last) if last.span == (at.saturating_sub(1)..at) => last.span.end += 1,
                _ => self.0.push(Sign { span: at..at + 1, holder }),
            }
        }
    }

    pub fn formulas(&self, body: &str) -> Vec<Range<usize>> {
        let mut formulas = Vec::new();
        let mut signs = self.0.iter();
        while let Some(opening) = signs.next() {
            let mut ahead = signs.clone();
            let closing = match opening.span.len() {
                1 => ahead.next().filter(|closing| encloses_inline(body, opening, closing)),
                _ => ahead
                    .find(|sign| sign.span.len() == 2)
                    .filter(|closing| encloses_block(body, opening, closing)),
            };
            if let Some(closing) = closing {
                formulas.push(opening.span.start..closing.span.end);
                signs = ahead;
            }
        }
        formulas
    }
}

/// Only a formula whose opening has a line to itself may hold a blank line.
fn encloses_block(body: &str, opening: &Sign, closing: &Sign) -> bool {
    let has_blank_line = || body[opening.span.end..closing.span.start].contains("\n\n");
    closing.holder == opening.holder
        || (starts_line(body, opening.span.start) && (ends_line(body, opening.span.end) || !has_blank_line()))
}

/// Prices and variables have dollars too, but there a sign follows a number or a space, or starts a word.
fn encloses_inline(body: &str, opening: &Sign, closing: &Sign) -> bool {
    let formula = &body[opening.span.end..closing.span.start];
    closing.holder == opening.holder
        && closing.span.len() == 1
        && !body[..opening.span.start].ends_with(|c: char| c.is_ascii_digit())
        && formula.trim().len() == formula.len()
        && !body[closing.span.end..].starts_with(|c: char| c.is_ascii_alphanumeric() || "{(_".contains(c))
}
