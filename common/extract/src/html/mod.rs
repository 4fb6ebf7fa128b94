//! Web pages: their main content, or all of them.

mod tables;
mod tidy;

use std::panic::catch_unwind;

use common::text::one_line;
use dom_query::Document;
use htmd::HtmlToMarkdown;
use htmd::options::Options;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Converted, Failure, Outcome, damaged};

const UNSEEN: &str = "head, script, style, svg, iframe, object, canvas, select, button";

const BLOCKS: &str = "h1, h2, h3, h4, h5, h6, p, ul, ol, li, dl, pre, table, blockquote";
const MIN_ARTICLE_BYTES: usize = 200;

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
    let redirect = redirect(&page, base.as_ref());
    tidy::prepare(&page);
    let text = match view {
        View::Outline => outline(&page, base.as_ref()),
        View::Whole => markdown(&page, base.as_ref())?,
        View::Main | View::MainText => {
            let main = main_content(&page, url).map(|main| Document::from(main.as_str()));
            let shown = main.as_ref().unwrap_or(&page);
            match view {
                View::Main => markdown(shown, base.as_ref())?,
                _ => plain(shown),
            }
        }
    };
    if text.trim().is_empty() {
        let why =
            redirect.map_or("scripts may build it in a browser".into(), |to| format!("it redirects to {to}"));
        return Err(Failure::NoText(why));
    }
    Ok(Converted { text, title, warnings: Vec::new() })
}

fn redirect(page: &Document, base: Option<&Url>) -> Option<Url> {
    let content = page.select_single("meta[http-equiv=refresh i]").attr("content")?;
    Url::options().base_url(base).parse(content.split_once('=')?.1.trim_matches([' ', '\'', '"'])).ok()
}

pub fn whole(html: &str, base: Option<&Url>) -> Outcome<String> {
    let page = Document::from(html);
    tidy::prepare(&page);
    markdown(&page, base)
}

/// As HTML. `None` if the page has no article.
fn main_content(page: &Document, url: Option<&str>) -> Option<String> {
    let options = rs_trafilatura::Options {
        url: url.map(str::to_owned),
        include_links: true,
        include_formatting: true,
        ..Default::default()
    };
    let html = page.html().to_string();
    let found = catch_unwind(|| rs_trafilatura::extract_with_options(&html, &options)).ok()?.ok()?;
    let size = squeezed(&found.content_text).len();
    if size < MIN_ARTICLE_BYTES {
        page.select(UNSEEN).remove();
        // So little tells nothing of what is boilerplate, and the rest may be all that there is.
        return page
            .try_select("main, article")
            .filter(|only| only.length() == 1 && squeezed(&only.text()).len() >= size.max(1))
            .map(|only| only.html().to_string());
    }
    Some(found.content_html.unwrap_or_else(|| markup_of(page, &found.content_text)))
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// For a kind of page whose content is found as bare text: the page's blocks that make up that text.
fn markup_of(page: &Document, text: &str) -> String {
    let (wanted, mut html, mut covered) = (squeezed(text), String::new(), 0);
    for block in page.select(BLOCKS).nodes() {
        let own = squeezed(&block.text());
        if !own.is_empty() && wanted.contains(&own) {
            covered += own.len();
            html += &block.html();
            // So that the blocks within it do not come again.
            block.descendants().iter().rev().for_each(|inner| inner.remove_from_parent());
        }
    }
    if covered * 10 >= wanted.len() * 9 {
        return html;
    }
    text.lines().map(|line| format!("<p>{}</p>", tidy::escaped(line))).collect()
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
    page.select("[title]").remove_attr("title");
    for image in page.select("img[alt]").nodes() {
        image.set_attr("alt", &one_line(&image.attr("alt").unwrap_or_default()));
    }
    // A link around whole blocks cannot be written in Markdown.
    for link in page.select("a:has(p, div, h1, h2, h3, h4, h5, h6, li)").nodes() {
        link.set_text(one_line(&link.formatted_text()));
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
