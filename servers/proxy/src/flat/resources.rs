//! Resources of several servers. A URI stays as it is, unless another server has listed it first.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use common::connect::Listing;
use common::text::quoted;
use common::{Call, Code, Error, Members, Result};
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{Flat, LIST_PATIENCE, Offered};
use crate::access::{self, text};
use crate::upstream::Upstream;

const MAX_REMEMBERED: usize = 500_000;

/// Which server, by its place, first listed each URI, by its hash.
#[derive(Default)]
pub struct Owners(Mutex<HashMap<u64, usize>>);

impl Owners {
    /// Whether `uri` is that server's.
    fn claim(&self, uri: &str, at: usize) -> bool {
        let mut owners = self.0.lock();
        if owners.len() >= MAX_REMEMBERED {
            owners.clear();
        }
        *owners.entry(xxh3_64(uri.as_bytes())).or_insert(at) == at
    }
}

/// What is put before a URI to say whose it is.
fn mark(upstream: &Upstream) -> String {
    format!("proxy://{}/", upstream.alias)
}

pub(super) fn marked_apart(mut templates: Vec<Offered>) -> Vec<Offered> {
    let mut seen = HashSet::new();
    for template in templates.iter_mut().filter(|template| !seen.insert(template.shown.clone())) {
        template.shown.insert_str(0, &mark(&template.upstream));
    }
    templates
}

impl Flat {
    /// A page from each server that has more. The cursor holds theirs.
    pub(super) async fn resources(
        &self,
        cursor: Option<String>,
        call: &Call,
    ) -> Result<(Vec<Value>, Option<String>)> {
        let upstreams = &self.hub.upstreams;
        self.hub.gather(upstreams, false).await;
        let cursors: BTreeMap<usize, Option<String>> = match cursor {
            None => (0..upstreams.len()).map(|at| (at, None)).collect(),
            Some(cursor) => serde_json::from_str(&cursor)
                .map_err(|_| Error::argument("This is no cursor of this server's."))?,
        };
        let page = async |at: usize, cursor| {
            let page = tokio::time::timeout(
                LIST_PATIENCE,
                upstreams.get(at)?.ready()?.page(Listing::Resources, cursor, call),
            )
            .await;
            Some((at, page.ok()?.ok()?))
        };
        let pages: Vec<_> = cursors.into_iter().map(|(at, cursor)| page(at, cursor)).collect();
        let (mut all, mut next) = (Vec::new(), BTreeMap::new());
        for (at, (items, cursor)) in join_all(pages).await.into_iter().flatten() {
            next.extend(cursor.map(|cursor| (at, cursor)));
            let is_offered = |item: &Value| {
                Listing::Resources.name(item).is_some()
                    && upstreams[at].admits(access::verdict(&upstreams[at], Listing::Resources, item))
            };
            for mut item in items.into_iter().filter(is_offered) {
                if !self.owners.claim(text(&item["uri"]), at) {
                    item["uri"] = format!("{}{}", mark(&upstreams[at]), text(&item["uri"])).into();
                }
                all.push(item);
            }
        }
        Ok((all, (!next.is_empty()).then(|| json!(next).to_string())))
    }

    pub(super) async fn read_resource(&self, mut params: Members, call: &Call) -> Result<Members> {
        let upstreams = &self.hub.upstreams;
        let uri = params.get("uri").map(text).unwrap_or_default().to_owned();
        if let Some((upstream, own)) =
            upstreams.iter().find_map(|upstream| Some((upstream, uri.strip_prefix(&mark(upstream))?)))
        {
            params.insert("uri".into(), own.into());
            let mut result = self.hub.access.read(upstream, &params, call).await?;
            let contents = result.get_mut("contents").and_then(Value::as_array_mut).into_iter().flatten();
            contents
                .filter(|content| content["uri"] == own)
                .for_each(|content| content["uri"] = uri.as_str().into());
            return Ok(result);
        }
        let owner = self.owners.0.lock().get(&xxh3_64(uri.as_bytes())).copied();
        if let Some(at) = owner {
            return self.hub.access.read(&upstreams[at], &params, call).await;
        }
        // It is from a template, or else from a tool's result.
        let fitting = || {
            let fits = |template: &Offered| {
                template.shown.split('{').next().is_some_and(|start| uri.starts_with(start))
            };
            self.offered(Listing::Templates).into_iter().find(fits).map(|template| template.upstream)
        };
        if fitting().is_none() {
            self.relist(Listing::Templates, call).await;
        }
        let (likely, mut first) = (fitting(), None);
        if let Some(upstream) = &likely {
            match self.hub.access.read(upstream, &params, call).await {
                Ok(result) => return Ok(result),
                Err(error) => first = Some(error),
            }
        }
        let may_have_it = |upstream: &&Arc<Upstream>| {
            upstream.ready().is_some_and(|own| own.identity.offers(Listing::Resources))
                && likely.as_ref().is_none_or(|asked| !Arc::ptr_eq(asked, upstream))
        };
        let mut answers: FuturesUnordered<_> = upstreams
            .iter()
            .filter(may_have_it)
            .map(|upstream| self.hub.access.read(upstream, &params, call))
            .collect();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(result) => return Ok(result),
                Err(error) => first = first.or(Some(error)),
            }
        }
        Err(first.unwrap_or_else(|| {
            Error::new(Code::NOT_FOUND, format!("No connection that is up has {}.", quoted(&uri)))
        }))
    }
}
