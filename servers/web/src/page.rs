//! Fetching a page in the best form that its site offers.

use std::borrow::Cow;

use common::{Call, Result};
use extract::pointers;
use reqwest::StatusCode;
use url::Url;

use crate::fetch::{Fetcher, Purpose, Request, Response};
use crate::get::{Style, is_binary};

const ACCEPT_HTML: &str = "text/html,application/xhtml+xml,text/markdown;q=0.9,*/*;q=0.8";
const ACCEPT_MARKDOWN: &str = "text/markdown,text/html;q=0.9,application/xhtml+xml;q=0.9,*/*;q=0.8";

pub async fn fetch(fetcher: &Fetcher, url: Url, style: Style, call: &Call) -> Result<Response> {
    let get = |url, accept, purpose| fetcher.fetch(Request::get(url, accept), purpose, call);
    let mut response = match style {
        Style::Html => return get(url, ACCEPT_HTML, Purpose::Source).await,
        Style::Full | Style::Map => return get(url, ACCEPT_HTML, Purpose::Page).await,
        Style::Text => get(url, ACCEPT_HTML, Purpose::Page).await?,
        Style::Basic => match get(url.clone(), ACCEPT_MARKDOWN, Purpose::Page).await? {
            refusal if refusal.status == StatusCode::NOT_ACCEPTABLE => {
                get(url, ACCEPT_HTML, Purpose::Page).await?
            }
            response => response,
        },
    };
    let Some(start) = start_of_page(&response) else { return Ok(response) };
    let markdown = pointers::markdown(&start, &response.url).filter(|_| style == Style::Basic);
    let comments = pointers::comments(&start, &response.url);
    // The page is at hand, so it serves if a guard or the site refuses either of these.
    if let Some(url) = markdown
        && let Ok(markdown) = get(url, ACCEPT_MARKDOWN, Purpose::Source).await
        && is_markdown(&markdown)
        && !is_notice(&markdown, &start)
    {
        return Ok(markdown);
    }
    if let Some(url) = comments
        && let Ok(comments) = get(url, "application/json", Purpose::Source).await
        && comments.status.is_success()
    {
        response.body.extend(pointers::embedded_comments(&String::from_utf8_lossy(&comments.body)).bytes());
    }
    Ok(response)
}

/// Where the response leads, if it is a page that only redirects.
pub fn redirect(response: &Response) -> Option<Url> {
    pointers::redirect(&start_of_page(response)?, &response.url)
}

/// Enough of an HTML page to tell where it points. Addresses are ASCII in nearly every charset.
fn start_of_page(response: &Response) -> Option<Cow<'_, str>> {
    let start = &response.body[..response.body.len().min(pointers::MAX_SCANNED_BYTES)];
    let media_type = response.media_type();
    let is_html =
        media_type.contains("html") || media_type.is_empty() && start.trim_ascii_start().starts_with(b"<");
    (response.status.is_success() && is_html).then(|| String::from_utf8_lossy(start))
}

/// Many sites answer any address with their front page.
fn is_markdown(response: &Response) -> bool {
    let start = String::from_utf8_lossy(&response.body[..response.body.len().min(200)]).trim().to_lowercase();
    let media_type = response.media_type();
    response.status.is_success()
        && (media_type.contains("markdown")
            || matches!(&*media_type, "text/plain" | "application/octet-stream" | ""))
        && !start.is_empty()
        && !is_binary(&start)
        && !["<!doctype", "<html"].iter().any(|tag| start.starts_with(tag))
}

/// Some sites answer a missing file with a success and a line such as "Not found". So little Markdown is the
/// page only if it starts as a page does, and the HTML says as little.
fn is_notice(markdown: &Response, page: &str) -> bool {
    let text = markdown.body.trim_ascii();
    let starts_as_page = text.starts_with(b"#") || text.starts_with(b"---");
    text.len() <= pointers::MAX_STUB_BYTES && !(starts_as_page && pointers::is_stub(page))
}
