//! `listresources` and `readresource`.

use std::sync::Arc;
use std::time::Duration;

use common::connect::Listing;
use common::paging::Budget;
use common::text::{clip, quoted};
use common::{Call, Code, Error, Members, Relayed, Result};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::DispatchArgs;
use super::calling::CallReply;
use crate::access::{self, text};
use crate::guard::Onward;
use crate::results::Limit;
use crate::upstream::Upstream;
use crate::{Called, Hub};

/// A slower server is left out of a list, and named in it.
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// Bounds the work of one reply where the filters hide nearly everything.
const MAX_PAGES_A_REPLY: usize = 500;
const MAX_TEXT_BYTES: usize = 300;
/// A URI cannot be cut, so an item with a longer one is skipped. It bounds a server's cursor too.
const MAX_URI_BYTES: usize = 8000;

#[derive(Default, Serialize, JsonSchema)]
pub struct ListedResources {
    resources: Vec<Resource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    templates: Vec<Resource>,
    /// The connections that are not up, or have failed to list theirs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unavailable: Vec<String>,
    /// Items whose URI is too long to show.
    #[serde(skip_serializing_if = "common::is_default")]
    skipped: usize,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Resource {
    connection: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri_template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
}

impl Resource {
    fn of(upstream: &Upstream, listing: Listing, item: &Value) -> Resource {
        let short = |key: &str| {
            item[key]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(|text| clip(text, MAX_TEXT_BYTES).into_owned())
        };
        let address = |wanted| (listing == wanted).then(|| text(&item[listing.name_key()]).to_owned());
        Resource {
            connection: upstream.name().to_owned(),
            uri: address(Listing::Resources),
            uri_template: address(Listing::Templates),
            name: short("name"),
            title: short("title"),
            description: short("description"),
            mime_type: short("mimeType"),
        }
    }
}

/// Where a listing goes on. The templates of all connections come first, since they are few.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// Counts the connections' lists of templates, and then their lists of resources.
    list: usize,
    /// The server's own cursor.
    page: Option<String>,
    item: usize,
}

impl Hub {
    /// Also gives the cursor of the rest, if there is more.
    pub(super) async fn list_resources(
        &self,
        args: &DispatchArgs,
        call: &Call,
    ) -> Result<(ListedResources, Option<String>)> {
        let upstreams = self.resolve(args.connection.as_deref()).await?;
        self.gather(upstreams, args.refresh).await;
        let mut at: Position = match &args.cursor {
            Some(cursor) => serde_json::from_str(cursor).map_err(|_| {
                Error::argument("This is no `cursor` of `listresources`. Pass `next` as it is.")
            })?,
            None => Position::default(),
        };
        let limit = args.read.limit.filter(|limit| *limit > 0);
        let mut budget = Budget::raised_if(limit.is_some());
        let mut listed = ListedResources::default();
        for _ in 0..MAX_PAGES_A_REPLY {
            if at.list >= 2 * upstreams.len() {
                break;
            }
            let upstream = &upstreams[at.list % upstreams.len()];
            let listing = if at.list < upstreams.len() { Listing::Templates } else { Listing::Resources };
            let (items, next) = match self.resource_page(upstream, listing, at.page.clone(), call).await {
                Ok(page) => page,
                Err(error) if args.connection.is_some() || error.code == Code::CANCELLED => {
                    return Err(error);
                }
                Err(error) => {
                    let name = upstream.name().to_owned();
                    if error.code != Code::FORBIDDEN && !listed.unavailable.contains(&name) {
                        listed.unavailable.push(name);
                    }
                    Default::default()
                }
            };
            for item in items.iter().skip(at.item) {
                if text(&item[listing.name_key()]).len() > MAX_URI_BYTES {
                    listed.skipped += 1;
                } else {
                    let resource = Resource::of(upstream, listing, item);
                    let is_full = limit == Some(listed.resources.len() + listed.templates.len());
                    if is_full || !budget.admit(&resource) {
                        return Ok((listed, Some(json!(at).to_string())));
                    }
                    match listing {
                        Listing::Templates => listed.templates.push(resource),
                        _ => listed.resources.push(resource),
                    }
                }
                at.item += 1;
            }
            at = match next.filter(|next| at.page.as_ref() != Some(next)) {
                Some(page) => Position { list: at.list, page: Some(page), item: 0 },
                None => Position { list: at.list + 1, ..Position::default() },
            };
        }
        Ok((listed, (at.list < 2 * upstreams.len()).then(|| json!(at).to_string())))
    }

    /// What the guard and the filters leave of one page, and the cursor of the next.
    async fn resource_page(
        &self,
        upstream: &Upstream,
        listing: Listing,
        cursor: Option<String>,
        call: &Call,
    ) -> Result<(Vec<Value>, Option<String>)> {
        let connection = upstream.ready().ok_or_else(|| upstream.unavailable())?;
        if !connection.identity.offers(listing) {
            return Ok(Default::default());
        }
        // A list shows what there is to read, so whoever may not read gets none.
        if access::closes_resources(upstream) || !self.offers(upstream, Relayed::ReadResource.method()) {
            return Err(access::forbidden("resources"));
        }
        let fetch = async {
            let late = |_| {
                Error::new(Code::TIMEOUT, format!("{} does not list its resources.", quoted(upstream.name())))
            };
            let page = tokio::time::timeout(LIST_TIMEOUT, connection.page(listing, cursor, call)).await;
            let (items, next) = page.map_err(late)?.map_err(|failure| failure.error)?;
            let members = [(listing.key().to_owned(), items.into()), ("nextCursor".to_owned(), next.into())];
            Ok(Called::of(Members::from_iter(members)))
        };
        let onward: Onward = Box::new(|_| Box::pin(fetch));
        let mut page = self.guarded(upstream, listing.method(), Members::new(), call, onward).await?.result;
        let next = page.get("nextCursor").and_then(Value::as_str).map(str::to_owned);
        if next.as_ref().is_some_and(|next| next.len() > MAX_URI_BYTES) {
            let message = format!("{} has a cursor of over {MAX_URI_BYTES} bytes.", quoted(upstream.name()));
            return Err(Error::new(Code::UPSTREAM, message));
        }
        let mut items =
            page.get_mut(listing.key()).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        items.retain(|item| {
            listing.name(item).is_some_and(|address| !access::denies_equivalent_tool(upstream, address))
                && upstream.admits(access::verdict(upstream, listing, item))
        });
        Ok((items, next))
    }

    pub(super) async fn read_resource(&self, args: DispatchArgs, call: &Call) -> Result<CallReply> {
        let uri = args.uri.as_deref().ok_or_else(|| Error::argument("`readresource` needs `uri`."))?;
        let limit = match (self.limit_for(&args)?, self.threshold) {
            // A model may ask for less than the embedding program allows in its context, and not for more.
            (Limit::Bytes(asked), Some(allowed @ 1..)) if self.has_guard() => {
                Limit::Bytes(asked.min(allowed))
            }
            (limit, _) => limit,
        };
        let upstream = match self.resolve(args.connection.as_deref()).await? {
            [only] => only.clone(),
            all => self.owner_of(uri, all, call).await?,
        };
        upstream.connection(call).await?;
        call.audit("connection", upstream.id());
        if access::closes_resources(&upstream) || access::denies_equivalent_tool(&upstream, uri) {
            return Err(access::forbidden(uri));
        }
        let params = Members::from_iter([("uri".to_owned(), uri.into())]);
        let read = async {
            let result = self.access.read(&upstream, &params, call).await?;
            Ok(Called::of(as_tool_result(result, uri)))
        };
        let onward: Onward = Box::new(|_| Box::pin(read));
        let called =
            self.guarded(&upstream, Relayed::ReadResource.method(), params.clone(), call, onward).await?;
        self.reply_with(&upstream, called.result, limit, call).await
    }

    /// The one connection that has `uri`, or else the one that has others of its scheme. Nothing is read to find it,
    /// so no server learns of a URI that was meant for another.
    async fn owner_of(&self, uri: &str, upstreams: &[Arc<Upstream>], call: &Call) -> Result<Arc<Upstream>> {
        self.gather(upstreams, false).await;
        let fits: Vec<_> = upstreams.iter().map(|upstream| fit_of(upstream, uri, call)).collect();
        let fits = join_all(fits).await;
        let best = fits.iter().flatten().max();
        let owners: Vec<_> = upstreams
            .iter()
            .zip(&fits)
            .filter(|(_, fit)| fit.is_some() && fit.as_ref() == best)
            .map(|(upstream, _)| upstream)
            .collect();
        match owners[..] {
            [] => {
                let message = format!(
                    "No connection that is up lists {} or its scheme. Name the one that has it as `connection`.",
                    quoted(uri)
                );
                Err(Error::new(Code::NOT_FOUND, message))
            }
            [only] => Ok(only.clone()),
            _ => {
                let names: Vec<_> = owners.iter().map(|upstream| upstream.name()).collect();
                let message = format!(
                    "Several connections may have {}: {}. Name one as `connection`.",
                    quoted(uri),
                    names.join(", ")
                );
                Err(Error::new(Code::AMBIGUOUS, message).with("choices", names))
            }
        }
    }
}

/// What a server has of what a URI asks for, the least first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Scheme,
    Uri,
}

/// By the first page of each list. `None` for a server that has nothing like `uri`.
async fn fit_of(upstream: &Upstream, uri: &str, call: &Call) -> Option<Fit> {
    let connection = upstream.ready().filter(|connection| connection.identity.offers(Listing::Resources))?;
    let mut fit = None;
    for listing in [Listing::Templates, Listing::Resources] {
        let page = tokio::time::timeout(LIST_TIMEOUT, connection.page(listing, None, call)).await;
        let Ok(Ok((items, _))) = page else { continue };
        for address in items.iter().filter_map(|item| listing.name(item)) {
            if address == uri || (listing == Listing::Templates && access::fits(address, uri)) {
                return Some(Fit::Uri);
            }
            if address.split(':').next() == uri.split(':').next() {
                fit = Some(Fit::Scheme);
            }
        }
    }
    fit
}

/// The contents of a resource as the blocks that most clients show a model.
fn as_tool_result(mut read: Members, uri: &str) -> Members {
    let contents =
        read.get_mut("contents").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    let block = |content: Value| {
        let kind = text(&content["mimeType"]).split('/').next().unwrap_or_default();
        match (content["text"].as_str(), content["blob"].as_str()) {
            (Some(body), _) if content["uri"] == uri => json!({"type": "text", "text": body}),
            (Some(body), _) => json!({"type": "text", "text": format!("{}\n{body}", text(&content["uri"]))}),
            (_, Some(blob)) if ["image", "audio"].contains(&kind) => {
                json!({"type": kind, "data": blob, "mimeType": content["mimeType"]})
            }
            _ => json!({"type": "resource", "resource": content}),
        }
    };
    Members::from_iter([("content".to_owned(), contents.into_iter().map(block).collect())])
}
