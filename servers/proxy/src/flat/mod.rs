//! `mcpproxymode=flat`: the servers' tools, resources and prompts as the proxy's own.

pub mod names;
mod resources;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use common::connect::{Change, Listing};
use common::text::quoted;
use common::{
    Asked, Call, Code, Error, Members, PORTABLE_NAME_BYTES, REJECTION, Relay, Relayed, Result, media,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use self::names::MAX_NAME;
use self::resources::Owners;
use crate::access::{self, text};
use crate::hub::{Called, Found, Hub};
use crate::results::Limit;
use crate::upstream::Upstream;

/// A slower server is left out of a list, and the others are not held up.
const LIST_PATIENCE: Duration = Duration::from_secs(3);
const MIN_ROOM: usize = 16;

type Names = Arc<indexmap::IndexMap<String, Found>>;

pub struct Flat {
    hub: Arc<Hub>,
    is_listed: bool,
    /// For a name, after `toolprefix`.
    room: usize,
    spell: fn(&str) -> String,
    lists_output_schemas: bool,
    /// With the hashes of the catalogs that they were made from.
    names: Mutex<(Vec<u64>, Names)>,
    owners: Owners,
    /// The last list of each kind from each server, so that names outlast a server that hangs.
    lists: Mutex<HashMap<(&'static str, usize), Vec<Value>>>,
}

/// What a server lists besides tools, under the name that the client knows.
struct Offered {
    upstream: Arc<Upstream>,
    shown: String,
    item: Value,
    is_allowed: bool,
}

impl Flat {
    /// The tools' names follow `toolprefix`, and leave room for the client's own prefix.
    pub fn for_client(hub: Arc<Hub>, is_listed: bool, toolprefix: &str, outputschemas: bool) -> Flat {
        Flat {
            is_listed,
            room: PORTABLE_NAME_BYTES.saturating_sub(toolprefix.len()).max(MIN_ROOM),
            spell: if toolprefix.is_empty() { names::portable } else { names::plain },
            // A spilled result does not fit its tool's schema.
            lists_output_schemas: outputschemas && hub.threshold.unwrap_or(0) == 0,
            ..Flat::for_scripts(hub)
        }
    }

    pub fn for_scripts(hub: Arc<Hub>) -> Flat {
        Flat {
            hub,
            is_listed: false,
            room: MAX_NAME,
            spell: names::plain,
            lists_output_schemas: false,
            names: Mutex::default(),
            owners: Owners::default(),
            lists: Mutex::default(),
        }
    }

    pub fn names(&self) -> Names {
        let hashes: Vec<_> = self.hub.upstreams.iter().map(|upstream| upstream.catalog().hash).collect();
        let mut known = self.names.lock();
        if known.0 != hashes {
            let tools = Hub::tools(&self.hub.upstreams);
            let offered: Vec<_> =
                tools.iter().map(|found| (found.upstream.name(), found.tool.name.as_str())).collect();
            let names = names::assign(&offered, &[crate::DISPATCH], self.room, self.spell);
            *known = (hashes, Arc::new(names.into_iter().zip(tools).collect()));
        }
        known.1.clone()
    }

    /// The tools that only an app may call, for a client that hosts apps and so keeps them from its model.
    fn app_tools(&self, call: &Call) -> Vec<(String, Found)> {
        let mut tools = Vec::new();
        for upstream in self.hub.upstreams.iter().filter(|_| call.hosts_apps()) {
            let catalog = upstream.catalog();
            let for_apps = catalog.tools.iter().filter(|tool| tool.is_for_apps);
            tools.extend(for_apps.map(|tool| Found { upstream: upstream.clone(), tool: tool.clone() }));
        }
        if tools.is_empty() {
            return Vec::new();
        }
        let taken = self.names();
        let taken: Vec<_> = taken.keys().map(String::as_str).chain([crate::DISPATCH]).collect();
        let offered: Vec<_> =
            tools.iter().map(|found| (found.upstream.name(), found.tool.name.as_str())).collect();
        names::assign(&offered, &taken, self.room, self.spell).into_iter().zip(tools).collect()
    }

    /// By the name that it is listed under, or any that `proxy-dispatch` takes.
    pub async fn find(&self, name: &str, call: &Call) -> Result<Found> {
        if let Some(renamed) = self.names().get(name).filter(|found| found.tool.name != name) {
            return Ok(renamed.clone());
        }
        match self.hub.find(None, name, call).await {
            Err(error) if error.code != Code::CANCELLED => {
                let for_apps = || self.app_tools(call).into_iter().find(|(shown, _)| shown == name);
                self.names().get(name).cloned().or_else(|| Some(for_apps()?.1)).ok_or(error)
            }
            outcome => outcome,
        }
    }

    async fn tools(&self, call: &Call) -> Vec<Value> {
        self.hub.gather(&self.hub.upstreams, false).await;
        let listed = |(name, found): (&String, &Found)| {
            let mut tool = found.tool.listed.clone();
            tool["name"] = name.as_str().into();
            if let Value::Object(tool) = &mut tool {
                // The proxy runs no tasks.
                tool.retain(|key, _| {
                    key != "execution" && (key != "outputSchema" || self.lists_output_schemas)
                });
            }
            tool
        };
        let for_apps = self.app_tools(call);
        self.names().iter().chain(for_apps.iter().map(|(name, found)| (name, found))).map(listed).collect()
    }

    async fn call_tool(&self, mut params: Members, call: &Call) -> Result<Members> {
        let mut object =
            |key| params.get_mut(key).and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default();
        let (arguments, meta) = (object("arguments"), object("_meta"));
        let found =
            self.find(params.get("name").map(text).unwrap_or_default(), call).await.map_err(|error| {
                match error.code {
                    // As any server answers an unknown name.
                    Code::NOT_FOUND => {
                        error.clone().with(REJECTION, json!({"code": -32602, "message": error.message}))
                    }
                    _ => error,
                }
            })?;
        let Called { mut result, repairs, .. } = self.hub.call(&found, arguments, meta, call).await?;
        if !repairs.is_empty()
            && let Value::Object(meta) = result.entry("_meta").or_insert_with(|| json!({}))
        {
            meta.insert("mini-a/repairs".into(), repairs.into());
        }
        let listed = &found.tool.listed;
        // A client that knows a schema rejects a result without structure, and an app draws its page from that.
        let needs_structure = (self.lists_output_schemas && listed["outputSchema"].is_object())
            || (call.hosts_apps() && listed["_meta"]["ui"].is_object());
        if !needs_structure {
            media::keep_blocks_only(&mut result);
        }
        if let Some(bytes @ 1..) = self.hub.threshold
            && let Some(spilled) = self.hub.results.spill(&mut result, Limit::Bytes(bytes), call).await?
        {
            let mut note = json!(spilled);
            note["hint"] = "Explore it with proxy-dispatch, action readresult.".into();
            if let Value::Array(blocks) = result.entry("content").or_insert_with(|| json!([])) {
                blocks.insert(0, json!({"type": "text", "text": note.to_string()}));
            }
            if !media::has_media(&result) {
                result.insert("structuredContent".into(), note);
            }
        }
        Ok(result)
    }

    /// Asks for a short list again, of each server that answers in time.
    async fn relist(&self, listing: Listing, call: &Call) {
        self.hub.gather(&self.hub.upstreams, false).await;
        let list = async |at: usize| {
            let connection = self.hub.upstreams[at].ready()?;
            let items =
                tokio::time::timeout(LIST_PATIENCE, connection.list(listing, call)).await.ok()?.ok()?;
            self.lists.lock().insert((listing.key(), at), items)
        };
        let lists: Vec<_> = (0..self.hub.upstreams.len()).map(list).collect();
        join_all(lists).await;
    }

    /// As it was last listed, with what the filters deny.
    fn offered(&self, listing: Listing) -> Vec<Offered> {
        let (lists, mut all) = (self.lists.lock(), Vec::new());
        for (at, upstream) in self.hub.upstreams.iter().enumerate() {
            all.extend(lists.get(&(listing.key(), at)).into_iter().flatten().map(|item| Offered {
                upstream: upstream.clone(),
                shown: text(&item[listing.name_key()]).to_owned(),
                item: item.clone(),
                is_allowed: upstream.admits(access::verdict(upstream, listing, item)),
            }));
        }
        // What is denied comes last, so that it takes no name from what is allowed.
        let (allowed, denied) = all.into_iter().partition(|offered| offered.is_allowed);
        let mut all = if listing == Listing::Prompts {
            Flat::named_apart(allowed)
        } else {
            resources::marked_apart(allowed)
        };
        all.extend(denied);
        all
    }

    fn named_apart(mut prompts: Vec<Offered>) -> Vec<Offered> {
        let offered: Vec<_> =
            prompts.iter().map(|prompt| (prompt.upstream.name(), prompt.shown.as_str())).collect();
        let names = names::assign(&offered, &[], MAX_NAME, names::plain);
        prompts.iter_mut().zip(names).for_each(|(prompt, name)| prompt.shown = name);
        prompts
    }

    /// Sends the request to whoever offers what `pointer` names in it, under their own name for that.
    async fn redirect(
        &self,
        method: Relayed,
        params: Members,
        listing: Listing,
        pointer: &str,
        call: &Call,
    ) -> Result<Members> {
        let mut params = Value::from(params);
        let name =
            params.pointer_mut(pointer).ok_or_else(|| Error::argument("The request names nothing."))?;
        if !self.offered(listing).iter().any(|offered| *name == *offered.shown) {
            self.relist(listing, call).await;
        }
        let offered = self.offered(listing);
        let Offered { upstream, item, is_allowed, .. } =
            offered.iter().find(|offered| *name == *offered.shown).ok_or_else(|| {
                Error::argument(format!("No connection that is up has {}.", quoted(text(name))))
            })?;
        if !is_allowed {
            return Err(access::forbidden(text(name)));
        }
        *name = item[listing.name_key()].clone();
        if method == Relayed::Complete
            && upstream.state().identity.is_none_or(|own| own.capabilities.get("completions").is_none())
        {
            return Ok(Members::from_iter([("completion".to_owned(), json!({"values": []}))]));
        }
        upstream
            .request(
                method.method(),
                params.as_object_mut().map(std::mem::take).unwrap_or_default().into(),
                call,
            )
            .await
    }
}

impl Relay for Flat {
    fn is_listed(&self) -> bool {
        self.is_listed
    }

    fn list<'a>(
        &'a self,
        listing: Listing,
        cursor: Option<String>,
        call: &'a Call,
    ) -> Asked<'a, (Vec<Value>, Option<String>)> {
        Box::pin(async move {
            match listing {
                Listing::Tools => return Ok((self.tools(call).await, None)),
                Listing::Resources => return self.resources(cursor, call).await,
                Listing::Prompts | Listing::Templates => self.relist(listing, call).await,
            }
            let renamed = |Offered { shown, mut item, .. }| {
                item[listing.name_key()] = Value::String(shown);
                item
            };
            Ok((
                self.offered(listing).into_iter().filter(|offered| offered.is_allowed).map(renamed).collect(),
                None,
            ))
        })
    }

    fn request<'a>(&'a self, method: Relayed, params: Members, call: &'a Call) -> Asked<'a, Members> {
        Box::pin(async move {
            match method {
                Relayed::CallTool => self.call_tool(params, call).await,
                Relayed::ReadResource => self.read_resource(params, call).await,
                Relayed::GetPrompt => self.redirect(method, params, Listing::Prompts, "/name", call).await,
                Relayed::Complete if params.get("ref").is_some_and(|it| it["type"] == "ref/prompt") => {
                    self.redirect(method, params, Listing::Prompts, "/ref/name", call).await
                }
                Relayed::Complete => {
                    self.redirect(method, params, Listing::Templates, "/ref/uri", call).await
                }
            }
        })
    }

    fn changes(&self) -> broadcast::Receiver<Change> {
        self.hub.changes.subscribe()
    }
}
