//! Web pages: their main content, or all of them.

use std::panic::catch_unwind;

use common::text::one_line;
use dom_query::Document;
use htmd::HtmlToMarkdown;
use htmd::options::Options;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Converted, Failure, Outcome, damaged};

const UNSEEN: &str = "head, script, style, svg, iframe, object, canvas, select, button";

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
    let page = Document::from(html);
    let title = Some(one_line(&page.select_single("title").text())).filter(|title| !title.is_empty());
    let base = url.and_then(|url| Url::parse(url).ok());
    let declared = page.select_single("base[href]").attr("href");
    let base = declared.and_then(|href| Url::options().base_url(base.as_ref()).parse(&href).ok()).or(base);
    let text = match view {
        View::Outline => outline(&page, base.as_ref()),
        View::Whole => markdown(&page, base.as_ref())?,
        View::Main | View::MainText => {
            let main = main_content(html, url).map(|main| Document::from(main.as_str()));
            let shown = main.as_ref().unwrap_or(&page);
            match view {
                View::Main => markdown(shown, base.as_ref())?,
                _ => plain(shown),
            }
        }
    };
    if text.trim().is_empty() {
        return Err(Failure::NoText("scripts may build it in a browser".into()));
    }
    Ok(Converted { text, title, warnings: Vec::new() })
}

pub fn whole(html: &str, base: Option<&Url>) -> Outcome<String> {
    markdown(&Document::from(html), base)
}

fn main_content(html: &str, url: Option<&str>) -> Option<String> {
    let options = rs_trafilatura::Options {
        url: url.map(str::to_owned),
        include_links: true,
        include_formatting: true,
        ..Default::default()
    };
    let found = catch_unwind(|| rs_trafilatura::extract_with_options(html, &options)).ok()?.ok()?;
    found.content_html
}

fn plain(page: &Document) -> String {
    page.select(UNSEEN).remove();
    page.formatted_text().to_string()
}

fn markdown(page: &Document, base: Option<&Url>) -> Outcome<String> {
    page.select(UNSEEN).remove();
    for (selector, name) in [("a[href]", "href"), ("img[src]", "src")] {
        for node in page.select(selector).nodes() {
            match absolute(&node.attr(name).unwrap_or_default(), base) {
                Some(address) => node.set_attr(name, &address),
                None => node.remove_attr(name),
            }
        }
    }
    let options = Options { ul_bullet_spacing: 1, ol_number_spacing: 1, ..Options::default() };
    HtmlToMarkdown::builder()
        .options(options)
        .scripting_enabled(false)
        .build()
        .convert(&*page.html())
        .map_err(damaged)
}

/// `None` for scripts and embedded data, which are of no use to a reader.
fn absolute(address: &str, base: Option<&Url>) -> Option<String> {
    match Url::options().base_url(base).parse(address) {
        Ok(url) => (!matches!(url.scheme(), "javascript" | "data")).then(|| url.into()),
        Err(_) => Some(address.to_owned()),
    }
}

fn outline(page: &Document, base: Option<&Url>) -> String {
    let mut seen = std::collections::HashSet::new();
    let found = page.select("h1, h2, h3, h4, h5, h6, a[href]");
    let lines = found.nodes().iter().filter_map(|node| {
        let words = one_line(&node.text());
        match node.node_name()?.strip_prefix('h') {
            Some(level) => Some(format!("{} {words}\n", "#".repeat(level.parse().ok()?))),
            None => absolute(&node.attr("href")?, base)
                .filter(|url| seen.insert(url.clone()))
                .map(|url| format!("* [{words}]({url})\n")),
        }
    });
    lines.collect()
}
