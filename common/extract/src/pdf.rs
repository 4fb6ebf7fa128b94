//! PDF: the text of each page, in the order that it is drawn. Tables come out as lines.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use unicode_normalization::UnicodeNormalization;

use crate::{Converted, Failure, Outcome, damaged};

const PAGES_NAMED: usize = 20;

pub fn convert(bytes: &[u8]) -> Outcome<Converted> {
    let is_encrypted = || bytes.windows(8).any(|window| window == b"/Encrypt");
    let document = Document::load_mem(bytes)
        .map_err(|error| if is_encrypted() { Failure::Encrypted } else { damaged(error) })?;
    // Loading has already tried the empty password.
    if document.is_encrypted() {
        return Err(Failure::Encrypted);
    }
    let pages: Vec<_> = document.get_pages().into_keys().collect();
    let (mut text, mut blank, mut failed) = (String::new(), Vec::new(), Vec::new());
    for &number in &pages {
        let mut page = String::new();
        // The library panics on fonts that it does not know, which should cost one page only.
        let drawn = catch_unwind(AssertUnwindSafe(|| {
            output_doc_page(&document, &mut PlainTextOutput::new(&mut page), number)
        }));
        if !matches!(drawn, Ok(Ok(()))) {
            failed.push(number);
        } else if page.trim().is_empty() {
            blank.push(number);
        }
        if !page.trim().is_empty() {
            text += &format!("<!-- Page {number} -->\n\n{}\n\n", tidy(&page));
        }
    }
    if text.is_empty() {
        return Err(match failed.is_empty() && !pages.is_empty() {
            true => Failure::NoText("it is probably a scanned PDF, which needs OCR".into()),
            false if is_encrypted() => Failure::Encrypted,
            false => damaged("none of its pages can be read"),
        });
    }
    let warning = |(pages, what): (Vec<u32>, &str)| {
        let named: Vec<_> = pages.iter().take(PAGES_NAMED).map(u32::to_string).collect();
        (!pages.is_empty()).then(|| format!("{} page(s) {what}: {}.", pages.len(), named.join(", ")))
    };
    let warnings = [(blank, "have no text, and may be scanned"), (failed, "could not be read in full")];
    Ok(Converted { text, title: None, warnings: warnings.into_iter().filter_map(warning).collect() })
}

/// Without runs of spaces and blank lines, and with ligatures as their letters.
fn tidy(page: &str) -> String {
    let mut text = String::new();
    for line in page.trim().lines().map(common::text::one_line) {
        if line.is_empty() && text.ends_with("\n\n") {
            continue;
        }
        // A rule would make a heading of the line above it.
        if !line.is_empty() && line.chars().all(|c| c == '=' || c == '-') {
            text.push('\\');
        }
        for c in line.chars().filter(|c| !c.is_control()) {
            if ('\u{fb00}'..='\u{fb06}').contains(&c) { text.extend(c.nfkc()) } else { text.push(c) }
        }
        text.push('\n');
    }
    text.trim_end().to_owned()
}
