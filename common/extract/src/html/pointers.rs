//! Where a page points whoever fetches it: to its new place, to its Markdown, or to its comments.
//!
//! A server asks this outside the helper, so the page is only scanned, in linear time, and never parsed whole.

use std::sync::LazyLock;

use common::text::{one_line, prefix_bytes};
use dom_query::Document;
use regex::Regex;
use url::Url;

use super::discussion::GITLAB_NOTES;

/// A head with more than this before its links is mostly styles.
pub const MAX_SCANNED_BYTES: usize = 512 << 10;
const MAX_TAGS: usize = 20;
const MAX_TAG_BYTES: usize = 8 << 10;
/// A page that says more is no stub.
pub const MAX_STUB_BYTES: usize = 400;
/// A page that waits, says more than this and does not speak of moving is there to be read first.
const MAX_NOTICE_BYTES: usize = 100;
/// A longer wait ends a session, and is no redirect.
const MAX_WAIT_SECONDS: f32 = 30.0;

/// The start of a page, in the pieces that tell where it points.
#[derive(Default)]
struct Scan<'a> {
    /// The tags that may point somewhere, each with whether it is within `noscript`.
    tags: Vec<(&'a str, bool)>,
    scripts: Vec<&'a str>,
    /// The start of the text, and of the title.
    text: String,
    title: &'a str,
}

impl<'a> Scan<'a> {
    fn of(html: &'a str) -> Scan<'a> {
        let mut scan = Scan::default();
        let html = prefix_bytes(html, MAX_SCANNED_BYTES);
        let lower = html.to_ascii_lowercase();
        let after =
            |at: usize, end: &str| lower[at..].find(end).map_or(html.len(), |found| at + found + end.len());
        let mut at = 0;
        let mut in_noscript = false;
        while at < html.len() && scan.text.len() <= MAX_STUB_BYTES {
            let start = lower[at..].find('<').map_or(html.len(), |found| at + found);
            if !in_noscript && !html[at..start].trim().is_empty() {
                scan.text += &one_line(prefix_bytes(html[at..start].trim(), 4 * MAX_STUB_BYTES));
            }
            at = after(start, if lower[start..].starts_with("<!--") { "-->" } else { ">" });
            let tag = &lower[start..at];
            let name =
                tag.trim_start_matches('<').split([' ', '\t', '\r', '\n', '>']).next().unwrap_or_default();
            match name {
                "noscript" | "/noscript" => in_noscript = name == "noscript",
                "script" | "style" | "title" | "template" => {
                    let end = after(at, &format!("</{name}"));
                    match name {
                        "script" => scan.scripts.push(&html[at..end]),
                        "title" => scan.title = &html[at..end],
                        _ => {}
                    }
                    at = after(end, ">");
                }
                "meta" | "link" | "base" | "body" if may_point(tag) && scan.tags.len() < MAX_TAGS => {
                    scan.tags.push((&html[start..at], in_noscript));
                }
                _ => {}
            }
        }
        if at >= MAX_SCANNED_BYTES - 4 {
            // The text may follow.
            scan.text += &" ".repeat(MAX_STUB_BYTES + 1);
        }
        scan
    }

    /// The attribute of the first tag that `selector` matches, and whether that is within `noscript`.
    fn find(&self, selector: &str, attribute: &str) -> Option<(String, bool)> {
        self.tags.iter().find_map(|(tag, in_noscript)| {
            Some((Document::from(*tag).select_single(selector).attr(attribute)?.to_string(), *in_noscript))
        })
    }

    fn resolve(&self, address: &str, url: &Url) -> Option<Url> {
        let base = self.find("base[href]", "href").and_then(|(base, _)| url.join(&base).ok());
        base.as_ref().unwrap_or(url).join(address).ok()
    }

    fn is_stub(&self) -> bool {
        self.text.len() <= MAX_STUB_BYTES
    }

    fn target(&self) -> Option<String> {
        let said = format!("{} {}", prefix_bytes(self.title, 200), self.text).to_lowercase();
        let said = said.replace("removed", "");
        let says_so = self.is_stub() && ["redirect", "moved"].iter().any(|word| said.contains(word));
        let refresh =
            self.find("meta[http-equiv=refresh i]", "content").and_then(|(content, in_noscript)| {
                let (wait, target) = refresh(&content)?;
                let leaves = wait == 0.0
                    || wait <= MAX_WAIT_SECONDS && (says_so || self.text.len() <= MAX_NOTICE_BYTES);
                (leaves && (!in_noscript || says_so)).then(|| target.to_owned())
            });
        if refresh.is_some() || !self.is_stub() {
            return refresh;
        }
        // An application's script moves on only under some condition.
        let is_bare = |script: &str| {
            script.len() < 300
                && !["if", "function", "=>"]
                    .iter()
                    .any(|word| script.split(['"', '\'']).step_by(2).any(|code| code.contains(word)))
        };
        let scripts = self.scripts.iter().filter(|script| says_so || self.text.is_empty() && is_bare(script));
        let scripted = scripts.copied().find_map(scripted);
        let is_announced = says_so && said.contains("redirecting");
        scripted.or_else(|| Some(self.find("link[rel=canonical i]", "href").filter(|_| is_announced)?.0))
    }
}

fn may_point(tag: &str) -> bool {
    let words = ["<base", "refresh", "markdown", "canonical", "data-page"];
    tag.len() <= MAX_TAG_BYTES && words.iter().any(|word| tag.contains(word))
}

/// The wait and the address of `5; url='/new'`.
fn refresh(content: &str) -> Option<(f32, &str)> {
    let (wait, rest) = content.trim().split_once([';', ',', ' '])?;
    let rest = rest.trim_start_matches([';', ',', ' ']);
    let named = rest.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("url"));
    let address = named.map_or(rest, |(_, address)| address).trim().trim_matches(['\'', '"']);
    Some((wait.parse().ok()?, address)).filter(|_| !address.is_empty())
}

fn scripted(script: &str) -> Option<String> {
    static MOVE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"location(?:\.href)?(?: *= *|\.(?:replace|assign)\( *)["']([^"'\n]+)["'] *(\+ *[A-Za-z_(.]+)?"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    let found = MOVE.captures(Some(script).filter(|script| script.contains("location"))?)?;
    // Stubs add the query and the fragment. With anything else added, the address is not known.
    let is_whole = found
        .get(2)
        .is_none_or(|more| ["search", "hash", "anchor"].iter().any(|word| more.as_str().contains(word)));
    is_whole.then(|| found[1].replace("\\/", "/"))
}

fn is_same_page(a: &Url, b: &Url) -> bool {
    a[..url::Position::AfterQuery] == b[..url::Position::AfterQuery]
}

/// Where a page that only redirects leads: by `<meta http-equiv=refresh>`, or as the stubs of site generators do.
pub fn redirect(html: &str, url: &Url) -> Option<Url> {
    let scan = Scan::of(html);
    let target = scan.resolve(&scan.target()?, url)?;
    // A page that opens an application or reloads itself is to be read as it is.
    (matches!(target.scheme(), "http" | "https") && !is_same_page(&target, url)).then_some(target)
}

/// For the message about a page that has nothing else to say.
pub(super) fn redirect_of_stub(html: &str, url: Option<&Url>) -> Option<String> {
    let scan = Scan::of(html);
    match url {
        _ if !scan.is_stub() => None,
        Some(url) => redirect(html, url).map(String::from),
        None => scan.target(),
    }
}

pub fn is_stub(html: &str) -> bool {
    Scan::of(html).is_stub()
}

/// The page's own Markdown, if it names one.
pub fn markdown(html: &str, url: &Url) -> Option<Url> {
    let scan = Scan::of(html);
    let links = "link[rel~=alternate i]:is([type^='text/markdown' i], [type^='text/x-markdown' i])";
    let source = scan.resolve(&scan.find(links, "href")?.0, url)?;
    // Some sites name their table of contents on every page.
    let name = source.path().rsplit('/').next().unwrap_or_default();
    let is_for_site = name.starts_with("llms")
        || source.path() == "/index.md" && !url.path().starts_with("/index") && url.path() != "/";
    (!is_for_site).then_some(source)
}

/// Where GitLab's scripts get the comments of an issue or a merge request.
pub fn comments(html: &str, url: &Url) -> Option<Url> {
    let (project, rest) = url.path().split_once("/-/")?;
    let (kind, number) = rest.trim_end_matches('/').split_once('/')?;
    let kind = match kind {
        "issues" | "work_items" => "issues",
        "merge_requests" => kind,
        _ => return None,
    };
    let number: u64 = number.parse().ok()?;
    Scan::of(html).find("body[data-page^='projects:']", "data-page")?;
    let mut comments = url.clone();
    comments.set_path(&format!("{project}/-/{kind}/{number}/discussions.json"));
    comments.set_query(None);
    Some(comments)
}

/// What the address from [`comments`] gave, as markup to add at the page's end for the converter to find.
pub fn embedded_comments(json: &str) -> String {
    let json = json.replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{GITLAB_NOTES}\">{json}</script>")
}
