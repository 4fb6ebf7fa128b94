//! Web pages: their main content, or all of them.
//!
//! `read` turns the markup into a tree of what a reader sees, `content` cuts that down to the main content, and
//! `blocks` makes the shared model of it. So the main content cannot lose what reading has understood.

mod blocks;
mod content;
mod discussion;
mod dom;
mod outline;
mod plain;
pub mod pointers;
mod read;
mod tables;
#[cfg(test)]
mod tests;
mod tree;

use common::text::one_line;
use dom_query::{Document, NodeRef};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::{self, Block, Remarks, Warnings};
use crate::{Converted, Failure, Outcome};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum View {
    /// As Markdown, without menus and footers.
    Main,
    /// The same as plain text.
    MainText,
    Whole,
    /// The headings and links of the whole page.
    Outline,
}

pub fn convert(html: &str, url: Option<&str>, view: View) -> Outcome<Converted> {
    let url = url.and_then(|url| Url::parse(url).ok());
    if let Some(target) = pointers::redirect_of_stub(html, url.as_ref()) {
        return Err(Failure::NoText(format!("it redirects to {target}")));
    }
    let page = Document::from(html);
    let title = page.select_single("title:not(svg title)").text();
    let title = Some(one_line(&title)).filter(|title| !title.is_empty());
    let declared = page.select_single("base[href]").attr("href");
    let base = declared.and_then(|href| Url::options().base_url(url.as_ref()).parse(&href).ok()).or(url);
    let mut warnings = Warnings::default();
    let converted = match view {
        View::Outline => Converted { title, ..outline::write(&page, base.as_ref()).into() },
        View::Whole => {
            let blocks = blocks::of(&read::page(&page, base.as_ref()), &mut warnings);
            model::Document { title, blocks, warnings }.into_markdown(Remarks::Shown)?
        }
        View::Main | View::MainText => {
            let blocks = main_content(&page, base.as_ref(), &mut warnings);
            let text = (view == View::MainText).then(|| plain::write(&blocks));
            let markdown = model::Document { title, blocks, warnings }.into_markdown(Remarks::Shown)?;
            Converted { text: text.unwrap_or(markdown.text), ..markdown }
        }
    };
    if converted.text.trim().is_empty() {
        return Err(Failure::NoText("scripts may build it in a browser".into()));
    }
    Ok(converted)
}

/// All that a page or a piece of one shows.
pub fn whole(html: &str, warnings: &mut Warnings) -> Vec<Block> {
    blocks::of(&read::page(&Document::from(html), None), warnings)
}

pub fn is_hidden(node: &NodeRef<'_>) -> bool {
    read::is_hidden(&dom::Element::of(*node))
}

fn main_content(page: &Document, base: Option<&Url>, warnings: &mut Warnings) -> Vec<Block> {
    let declared = content::Declared::by(page);
    if let Some(blocks) = discussion::read(page, base, &declared, warnings) {
        return blocks;
    }
    let whole = read::page(page, base);
    if let Some(blocks) = declared.missing_article(&whole, warnings) {
        return blocks;
    }
    let main = content::select(whole, &declared, base);
    if main.size.text == 0 {
        return blocks::of(&read::page(page, base), warnings);
    }
    blocks::of(&main, warnings)
}
