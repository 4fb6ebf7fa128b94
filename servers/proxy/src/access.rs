//! Which prompts, templates and resources `mcpproxyallow` and `mcpproxydeny` leave.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::connect::Listing;
use common::text::quoted;
use common::{Call, Code, Error, Members, Relayed, Result};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::catalog::Verdict;
use crate::guard::{READ_RESOURCE, equivalent_tool};
use crate::upstream::Upstream;

/// How long a server's names for its resources are trusted, at the least.
const MIN_AGE: Duration = Duration::from_secs(2);
/// They are trusted this many times as long as it took to list them, so that a long list does not slow every read.
const AGE_PER_LISTING_TIME: u32 = 20;
const MAX_PAGES: usize = 10_000;

/// A member that should be a text, or else an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// What the filters say of an item of a list, by its name and by its URI or template.
pub fn verdict(upstream: &Upstream, listing: Listing, item: &Value) -> Verdict {
    let by_name = upstream.verdict_on_label(text(&item["name"]));
    match listing {
        Listing::Resources | Listing::Templates => {
            by_name.max(on_uri(upstream, text(&item[listing.name_key()])))
        }
        Listing::Tools | Listing::Prompts => by_name,
    }
}

/// Whether the rules on tools keep `proxy-dispatch` from all resources of a connection.
pub fn closes_resources(upstream: &Upstream) -> bool {
    upstream.definition.hides(READ_RESOURCE) || upstream.verdict_on(READ_RESOURCE) == Verdict::Denied
}

/// Whether a rule denies the tool that gives the same content as `uri`.
pub fn denies_equivalent_tool(upstream: &Upstream, uri: &str) -> bool {
    let server = upstream.built_in_server(&upstream.state().identity.unwrap_or_default());
    let Some(equivalent) = equivalent_tool(server, READ_RESOURCE, uri) else { return false };
    let catalog = upstream.catalog();
    // The server may list it behind a `toolprefix`.
    let listed =
        catalog.tools.iter().map(|tool| tool.name.as_str()).filter(|name| name.ends_with(equivalent));
    listed
        .chain([equivalent])
        .any(|name| upstream.definition.blacklists(name) || upstream.verdict_on(name) == Verdict::Denied)
}

/// A rule denies any spelling of a URI, and allows only what the URI comes to.
fn on_uri(upstream: &Upstream, uri: &str) -> Verdict {
    // Our wiki gives the web UI the same page under another scheme.
    if let Some(page) = uri.strip_prefix("wiki-view:") {
        return on_uri(upstream, &format!("wiki:{page}"));
    }
    let spellings =
        [uri, &normalised(uri), &without_query(uri)].map(|spelling| upstream.verdict_on(spelling));
    match spellings {
        _ if spellings.contains(&Verdict::Denied) => Verdict::Denied,
        [_, meant, _] => meant,
    }
}

/// Without escapes and without `.` and `..` segments, as a server is likely to read it.
fn normalised(uri: &str) -> String {
    let decoded = |uri: &str| percent_decode_str(uri).decode_utf8_lossy().into_owned();
    let plain = decoded(uri);
    Url::parse(&plain).map_or(plain, |url| decoded(url.as_str()))
}

fn without_query(uri: &str) -> String {
    normalised(uri.split(['?', '#']).next().unwrap_or_default()).trim_end_matches('/').to_owned()
}

/// The resources and templates of one server that a rule names. A read gives only a URI, so names must be looked up.
struct Named {
    trusted_until: Instant,
    resources: HashMap<String, Verdict>,
    templates: Vec<(String, Verdict)>,
}

/// By each server's alias.
#[derive(Default)]
pub struct Access(Mutex<HashMap<String, Arc<Named>>>);

impl Access {
    /// The result of `resources/read` with `params`, as far as the filters allow it.
    pub async fn read(&self, upstream: &Upstream, params: &Members, call: &Call) -> Result<Members> {
        // A rule may use the name that the server gives itself, which is known only once it is up.
        upstream.connection(call).await?;
        self.check_read(upstream, params.get("uri").map(text).unwrap_or_default(), call).await?;
        let mut result =
            upstream.request(Relayed::ReadResource.method(), params.clone().into(), call).await?;
        // A read of a folder may bring the resources in it.
        if let Some(Value::Array(contents)) = result.get_mut("contents").filter(|_| upstream.is_filtered()) {
            let mut allowed = Vec::new();
            for content in std::mem::take(contents) {
                if self.verdict_on_read(upstream, text(&content["uri"]), call).await? != Verdict::Denied {
                    allowed.push(content);
                }
            }
            *contents = allowed;
        }
        Ok(result)
    }

    async fn check_read(&self, upstream: &Upstream, uri: &str, call: &Call) -> Result<()> {
        let verdict = self.verdict_on_read(upstream, uri, call).await?;
        let is_closed = upstream.verdict_on(READ_RESOURCE) == Verdict::Denied;
        if upstream.admits(verdict) && !is_closed { Ok(()) } else { Err(forbidden(uri)) }
    }

    async fn verdict_on_read(&self, upstream: &Upstream, uri: &str, call: &Call) -> Result<Verdict> {
        let mut verdict = on_uri(upstream, uri);
        if upstream.is_filtered() && verdict != Verdict::Denied {
            let named = self.named(upstream, call).await?;
            let meant = normalised(uri);
            let by_template = named.templates.iter().filter(|(template, _)| fits(template, &meant));
            let by_name =
                by_template.map(|(_, verdict)| verdict).chain(named.resources.get(&without_query(uri)));
            verdict = by_name.copied().fold(verdict, Verdict::max);
        }
        Ok(verdict)
    }

    async fn named(&self, upstream: &Upstream, call: &Call) -> Result<Arc<Named>> {
        let known = self.0.lock().get(&upstream.alias).cloned();
        if let Some(named) = known.filter(|named| named.trusted_until > Instant::now()) {
            return Ok(named);
        }
        let since = Instant::now();
        let resources = ruled_on(upstream, Listing::Resources, call).await?;
        let named = Arc::new(Named {
            resources: resources.into_iter().map(|(uri, verdict)| (without_query(&uri), verdict)).collect(),
            templates: ruled_on(upstream, Listing::Templates, call).await?,
            trusted_until: Instant::now() + MIN_AGE.max(since.elapsed() * AGE_PER_LISTING_TIME),
        });
        self.0.lock().insert(upstream.alias.clone(), named.clone());
        Ok(named)
    }
}

/// The URI or template of each item whose verdict does not follow from a URI alone.
async fn ruled_on(upstream: &Upstream, listing: Listing, call: &Call) -> Result<Vec<(String, Verdict)>> {
    let connection = upstream.connection(call).await?;
    let mut found = Vec::new();
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        let (items, next) =
            connection.page(listing, cursor.clone(), call).await.map_err(|failure| failure.error)?;
        for item in items {
            let verdict = match listing {
                Listing::Resources => upstream.verdict_on_label(text(&item["name"])),
                _ => verdict(upstream, listing, &item),
            };
            if verdict != Verdict::Unnamed {
                found.push((text(&item[listing.name_key()]).to_owned(), verdict));
            }
        }
        if next.is_none() || next == cursor {
            return Ok(found);
        }
        cursor = next;
    }
    let message = format!(
        "{} lists over {MAX_PAGES} pages, so the filters cannot be applied.",
        quoted(upstream.name())
    );
    Err(Error::new(Code::TOO_LARGE, message))
}

/// Whether `uri` has the fixed parts of `template`, in their order.
pub fn fits(template: &str, uri: &str) -> bool {
    let mut parts = template.split('{').map(|part| part.split_once('}').map_or(part, |(_, fixed)| fixed));
    let rest = uri.strip_prefix(parts.next().unwrap_or_default());
    rest.and_then(|rest| parts.try_fold(rest, |rest, fixed| Some(rest.split_once(fixed)?.1))).is_some()
}

pub fn forbidden(name: &str) -> Error {
    Error::new(
        Code::FORBIDDEN,
        format!("The operator does not allow {}: it is denied by a filter.", quoted(name)),
    )
}
