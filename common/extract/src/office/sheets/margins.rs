//! The headers and footers of a sheet's printed pages, written in codes such as `&LAcme&RPage &P`.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::{Captures, Regex};

use crate::model::{Block, Inline};

/// The codes for odd, even and first pages.
#[derive(Default)]
pub struct Margins {
    pub headers: Vec<String>,
    pub footers: Vec<String>,
}

impl Margins {
    pub fn headers(&self, sheet: &str) -> Option<Block> {
        paragraph("Header: ", &self.headers, sheet)
    }

    pub fn footers(&self, sheet: &str) -> Option<Block> {
        paragraph("Footer: ", &self.footers, sheet)
    }
}

fn paragraph(label: &str, codes: &[String], sheet: &str) -> Option<Block> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"&(?:"[^"]*"?|\[\w+\]|\d+|K[[:xdigit:]+-]{6}|.)"#).expect("a valid pattern")
    });
    const BREAK: &str = "\0";
    let mut parts = IndexSet::new();
    let mut has_picture = false;
    for code in codes {
        let text = CODE.replace_all(code, |code: &Captures| {
            has_picture |= &code[0] == "&G";
            match &code[0] {
                "&L" | "&C" | "&R" => BREAK,
                "&&" => "&",
                "&A" | "&[TAB]" => sheet,
                // Gnumeric writes the long forms.
                "&P" | "&N" | "&[PAGE]" | "&[PAGES]" => "#",
                "&D" => "[date]",
                "&T" => "[time]",
                "&F" => "[file]",
                "&Z" => "[path]",
                _ => "",
            }
        });
        // A part that holds fields alone, such as the sheet's name or a page's number, says nothing.
        let typed = CODE.replace_all(code, |code: &Captures| match &code[0] {
            "&L" | "&C" | "&R" => BREAK,
            _ => "",
        });
        let written = text.split(BREAK).zip(typed.split(BREAK));
        let written = written.filter(|(_, typed)| typed.contains(char::is_alphanumeric));
        parts.extend(written.map(|(text, _)| common::text::one_line(text)));
    }
    if parts.is_empty() && !has_picture {
        return None;
    }
    let mut line = vec![Inline::plain(format!("{label}{} ", Vec::from_iter(parts).join(" · ")))];
    line.extend(has_picture.then(|| Inline::picture(None, None)));
    Some(Block::Paragraph(line))
}
