//! Each engine's answer.

use common::text::{clip, one_line, prefix_bytes};
use common::{Code, Error, Result};
use dom_query::{Document, Selection};
use serde::Deserialize;
use url::Url;

use super::{BLOCKED, Engine, Hit};

/// Many times a page of results. It bounds the time to parse one.
const MAX_PAGE_BYTES: usize = 256 << 10;
const CHALLENGE_MARKS: [&str; 5] = ["anomaly", "captcha", "challenge", "are you a robot", "unusual traffic"];

#[derive(Deserialize)]
struct Listed {
    url: String,
    title: Option<String>,
    #[serde(alias = "content")]
    description: Option<String>,
}

#[derive(Deserialize)]
struct SearXng {
    results: Vec<Listed>,
    /// Each engine's name, and why.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct Brave {
    r#type: Option<String>,
    /// Left out when there are no results.
    web: Option<BraveWeb>,
}

#[derive(Deserialize)]
struct BraveWeb {
    results: Vec<Listed>,
}

/// The hits, and warnings.
pub fn read(engine: Engine, text: &str) -> Result<(Vec<Hit>, Vec<String>)> {
    match engine {
        Engine::DuckDuckGo => Ok((duckduckgo(text).ok_or_else(|| not_results(text))?, Vec::new())),
        Engine::SearXng => {
            let reply: SearXng = serde_json::from_str(text).map_err(|_| not_results(text))?;
            let failed: Vec<_> = reply.unresponsive_engines.iter().map(|engine| engine.join(": ")).collect();
            let warning = (!failed.is_empty()).then(|| {
                format!(
                    "Some of SearXNG's engines were blocked or failed ({}).",
                    clip(&failed.join("; "), 400)
                )
            });
            if let Some(warning) = warning.as_ref().filter(|_| reply.results.is_empty()) {
                return Err(Error::new(BLOCKED, format!("{warning} The others found nothing.")));
            }
            Ok((
                reply.results.into_iter().map(|listed| listed.hit(str::to_owned)).collect(),
                warning.into_iter().collect(),
            ))
        }
        Engine::Brave => {
            let reply = serde_json::from_str(text)
                .ok()
                .filter(|reply: &Brave| reply.web.is_some() || reply.r#type.as_deref() == Some("search"));
            let listed = reply.ok_or_else(|| not_results(text))?.web.into_iter().flat_map(|web| web.results);
            // It marks the words of the query with HTML.
            Ok((
                listed
                    .map(|listed| {
                        listed.hit(|html| Document::fragment(prefix_bytes(html, 4000)).text().to_string())
                    })
                    .collect(),
                Vec::new(),
            ))
        }
    }
}

impl Listed {
    fn hit(self, as_text: impl Fn(&str) -> String) -> Hit {
        let short = |text: Option<String>, bytes| {
            clip(&one_line(&as_text(&text.unwrap_or_default())), bytes).into_owned()
        };
        Hit { title: short(self.title, 200), url: self.url, description: short(self.description, 500) }
    }
}

fn duckduckgo(html: &str) -> Option<Vec<Hit>> {
    let page = Document::from(prefix_bytes(html, MAX_PAGE_BYTES));
    let hit = |result: Selection<'_>| {
        let link = result.select_single("a.result__a");
        let url = Url::parse("https://duckduckgo.com/").ok()?.join(&link.attr("href")?).ok()?;
        // A link may go through its own site, with the real address in `uddg`.
        let url = url
            .query_pairs()
            .find(|(key, _)| key == "uddg")
            .map_or(url.to_string(), |(_, real)| real.into_owned());
        let description = Some(result.select_single(".result__snippet").text().to_string());
        Some(Listed { url, title: Some(link.text().to_string()), description }.hit(str::to_owned))
    };
    let hits: Vec<_> = page.select(".result:not(.result--ad)").iter().filter_map(hit).collect();
    (!hits.is_empty() || page.select(".no-results, .result--no-result").exists()).then_some(hits)
}

fn not_results(text: &str) -> Error {
    let text = prefix_bytes(text, MAX_PAGE_BYTES).to_lowercase();
    if CHALLENGE_MARKS.iter().any(|mark| text.contains(mark)) {
        return Error::new(
            BLOCKED,
            "The search was blocked: the engine asks for proof of a person. Wait, or use another engine.",
        );
    }
    Error::new(
        Code::UNAVAILABLE,
        "The engine's answer is no list of results: the search was blocked, or its page has changed. Use another engine.",
    )
}
