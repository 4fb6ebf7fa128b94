//! All the servers, and the one way in which any tool is found and called.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use common::connect::{Change, Definition, arguments, is_reserved};
use common::paging::json_size;
use common::text::{nearest, quoted};
use common::{Call, Code, Error, Members, Result};
use futures_util::future::join_all;
use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::catalog::{Filter, Patterns, Tool};
use crate::guard::{Guard, Onward, READ_RESOURCE, Subject};
use crate::naming::Registry;
use crate::options::HubOptions;
use crate::results::Results;
use crate::upstream::{Phase, Upstream};

/// How long after its start a server is waited for when no other will do.
const LONG_WAIT: Duration = Duration::from_secs(15);
/// The same where there is no later chance.
const ONLY_WAIT: Duration = Duration::from_secs(400);
/// The same for a call that another server can take, only to learn whether its name is ambiguous.
const CALL_WAIT: Duration = Duration::from_secs(1);
const REFRESH_PATIENCE: Duration = Duration::from_secs(2);
/// An unknown name has the tools listed again, but at most this often.
const RELIST_AGE: Duration = Duration::from_secs(1);
const MAX_SCHEMA_IN_ERROR: usize = 4000;
const MAX_NAMED: usize = 5;

pub struct Hub {
    pub(crate) upstreams: Vec<Arc<Upstream>>,
    pub(crate) results: Arc<Results>,
    pub(crate) changes: broadcast::Sender<Change>,
    pub(crate) access: Arc<Access>,
    pub(crate) threshold: Option<usize>,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) allow: Vec<String>,
    pub(crate) deny: Vec<String>,
    pub(crate) is_lazy: bool,
    pub(crate) keeps_literals: bool,
    filter: Filter,
    registry: Arc<Registry>,
    checks: bool,
    repairs: bool,
    cache_ttl: Duration,
    wait: Duration,
    pub(crate) is_long_lived: bool,
    stop: CancellationToken,
    tasks: Mutex<Vec<JoinHandle<()>>>,
}

/// A tool, and whose it is.
#[derive(Clone)]
pub struct Found {
    pub upstream: Arc<Upstream>,
    pub tool: Arc<Tool>,
}

impl Found {
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            connection: self.upstream.id(),
            aliases: self.upstream.aliases(),
            server: self.tool.server,
            name: &self.tool.name,
            listed: &self.tool.listed,
        }
    }
}

impl PartialEq for Found {
    fn eq(&self, other: &Found) -> bool {
        Arc::ptr_eq(&self.tool, &other.tool)
    }
}

pub struct Called {
    /// As the protocol has it.
    pub result: Members,
    pub arguments: Members,
    pub repairs: Vec<String>,
    pub is_cached: bool,
}

impl Called {
    pub fn of(result: Members) -> Called {
        Called { result, arguments: Members::new(), repairs: Vec::new(), is_cached: false }
    }
}

impl Hub {
    /// Returns at once. It needs a runtime.
    pub fn start(
        definitions: Vec<Definition>,
        options: &HubOptions,
        is_long_lived: bool,
        guard: Option<Arc<dyn Guard>>,
    ) -> Result<Arc<Hub>> {
        let allow =
            options.mcpproxyallow.as_ref().map(|allow| Patterns::new("mcpproxyallow", allow)).transpose()?;
        let (deny, changes) =
            (Patterns::new("mcpproxydeny", &options.mcpproxydeny)?, broadcast::Sender::new(64));
        let filter = Filter { allow, deny, guard };
        let registry = Arc::default();
        let upstreams = upstreams(definitions, 0, &filter, &registry, options.keeps_literals, &changes);
        for rule in options.mcpproxyallow.iter().flatten().chain(&options.mcpproxydeny) {
            let Some((connection, _)) = rule.split_once('/').filter(|(start, _)| !start.contains(':')) else {
                continue;
            };
            if rule.eq_ignore_ascii_case(READ_RESOURCE) && options.mcpproxydeny.contains(rule) {
                continue;
            }
            let names = common::connect::tool_globs("", [&connection.to_owned()]).unwrap_or_default();
            if !upstreams.iter().flat_map(|upstream| upstream.ids()).any(|name| names.is_match(name)) {
                tracing::warn!(
                    "The rule {} names no connection's id. The name that a server gives itself can deny, but to allow by it, give the connection that `name`.",
                    quoted(rule)
                );
            }
        }
        let real = |path: &common::options::UserPath| {
            path.canonicalize().map_err(|_| {
                Error::option(format!("In `fileallow`, {} does not exist.", quoted(&path.to_string_lossy())))
            })
        };
        let readable = options.fileallow.iter().map(real).collect::<Result<_>>()?;
        let (stop, is_lazy) = (CancellationToken::new(), options.mcplazy || !is_long_lived);
        let tasks = keep(&upstreams, is_lazy, &stop);
        Ok(Arc::new(Hub {
            results: Results::new(options).into(),
            access: Arc::default(),
            threshold: options.mcpproxythreshold,
            allow: options.mcpproxyallow.clone().unwrap_or_default(),
            deny: options.mcpproxydeny.clone(),
            is_lazy: options.mcplazy,
            keeps_literals: options.keeps_literals,
            checks: options.toolargcheck,
            repairs: options.toolargrepair,
            cache_ttl: Duration::from_millis(options.toolcachettl),
            wait: if is_long_lived { Duration::from_millis(options.mcpproxywait) } else { ONLY_WAIT },
            tasks: Mutex::new(tasks),
            upstreams,
            changes,
            readable,
            filter,
            registry,
            is_long_lived,
            stop,
        }))
    }

    /// These servers and `more`, which belong to the new hub alone and end with it.
    pub fn joined(&self, more: Vec<Definition>) -> Arc<Hub> {
        let registry = Registry::within(self.registry.clone());
        let added = upstreams(
            more,
            self.upstreams.len(),
            &self.filter,
            &registry,
            self.keeps_literals,
            &self.changes,
        );
        let stop = self.stop.child_token();
        Arc::new(Hub {
            tasks: Mutex::new(keep(&added, true, &stop)),
            upstreams: self.upstreams.iter().cloned().chain(added).collect(),
            results: self.results.clone(),
            changes: self.changes.clone(),
            readable: self.readable.clone(),
            allow: self.allow.clone(),
            deny: self.deny.clone(),
            filter: self.filter.clone(),
            registry,
            access: Arc::default(),
            stop,
            ..*self
        })
    }

    /// Ends all servers at once, and waits for them.
    pub async fn close(&self) {
        self.stop.cancel();
        let tasks = std::mem::take(&mut *self.tasks.lock());
        join_all(tasks).await;
    }

    /// [`Hub::chosen`], after waiting for the servers that have yet to say what they are called if `name` is no id.
    pub(crate) async fn resolve(&self, name: Option<&str>) -> Result<&[Arc<Upstream>]> {
        if name.is_some_and(|name| self.with_id(name).is_none()) {
            let unnamed = || self.upstreams.iter().filter(|upstream| upstream.is_unnamed());
            if self.chosen(name).is_err() {
                for upstream in unnamed() {
                    upstream.wake(false);
                }
            }
            let mut starting: FuturesUnordered<_> =
                unnamed().map(|upstream| upstream.settled(LONG_WAIT)).collect();
            while self.chosen(name).is_err() && starting.next().await.is_some() {}
            // Another may claim the same name.
            self.await_names().await;
        }
        self.chosen(name)
    }

    /// Gives the servers of unnamed connections that are starting as long as a listing would to say what they are called.
    pub(crate) async fn await_names(&self) {
        let unnamed = self.upstreams.iter().filter(|upstream| upstream.is_unnamed());
        let waits: Vec<_> = unnamed.map(|upstream| upstream.settled(self.wait)).collect();
        join_all(waits).await;
    }

    fn with_id(&self, name: &str) -> Option<&Arc<Upstream>> {
        let by = |kind: usize| {
            self.upstreams.iter().find(|upstream| upstream.ids()[kind].eq_ignore_ascii_case(name))
        };
        (0..3).find_map(by)
    }

    /// The connection that has `name` as an id, or as the name that its server alone gives itself. With no name, all.
    pub(crate) fn chosen(&self, name: Option<&str>) -> Result<&[Arc<Upstream>]> {
        let Some(name) = name else { return Ok(&self.upstreams) };
        let all = || self.upstreams.iter();
        let own_name = |upstream: &&Arc<Upstream>| {
            !is_reserved(name) && upstream.state().identity.is_some_and(|identity| identity.name() == name)
        };
        self.with_id(name)
            .or_else(|| all().find(|upstream| upstream.name().eq_ignore_ascii_case(name)))
            .or_else(|| all().find(own_name).filter(|_| all().filter(own_name).count() == 1))
            .map(std::slice::from_ref)
            .ok_or_else(|| {
                let near = nearest(name, all().map(|upstream| upstream.name()), 20).join(", ");
                Error::new(
                    Code::NOT_FOUND,
                    format!("There is no connection {}. There are: {near}.", quoted(name)),
                )
            })
    }

    /// Starts those that are idle, and gives them all a fair time to list their tools.
    pub(crate) async fn gather(&self, upstreams: &[Arc<Upstream>], refresh: bool) {
        upstreams.iter().for_each(|upstream| upstream.wake(refresh));
        let mut starting: FuturesUnordered<_> =
            upstreams.iter().map(|upstream| upstream.settled(LONG_WAIT)).collect();
        while upstreams.iter().all(|upstream| upstream.ready().is_none()) && starting.next().await.is_some() {
        }
        join_all(upstreams.iter().map(|upstream| upstream.settled(self.wait))).await;
        if refresh {
            let call = Call::default();
            join_all(upstreams.iter().map(|upstream| timeout(REFRESH_PATIENCE, upstream.connection(&call))))
                .await;
        }
        relist(upstreams, if refresh { Duration::ZERO } else { Duration::MAX }).await;
    }

    /// Every tool that may be used, as far as it is known now.
    pub(crate) fn tools(upstreams: &[Arc<Upstream>]) -> Vec<Found> {
        let of = |upstream: &Arc<Upstream>| {
            let found = |tool: &Arc<Tool>| Found { upstream: upstream.clone(), tool: tool.clone() };
            upstream.catalog().allowed().map(found).collect::<Vec<_>>()
        };
        upstreams.iter().flat_map(of).collect()
    }

    /// `name` may also be `connection/tool` or `connection__tool`.
    pub async fn find(&self, connection: Option<&str>, name: &str, call: &Call) -> Result<Found> {
        let mut upstreams = self.resolve(connection).await?;
        // A name that says whose it is starts no other server.
        if let Some(meant) = upstreams.iter().find(|upstream| unqualified(upstream, name).is_some())
            && matches!(meant.state().phase, Phase::Idle)
            && matching(upstreams, name).is_empty()
        {
            let _ = meant.connection(call).await;
        }
        if let [only] = upstreams
            && only.ready().is_none()
        {
            only.connection(call).await?;
        }
        if let [only] = &matching(upstreams, name)[..]
            && only.tool.name != name
        {
            upstreams = self.chosen(Some(only.upstream.id()))?;
        }
        upstreams.iter().for_each(|upstream| upstream.wake(false));
        let look = || matching(upstreams, name);
        let search = async {
            let patience = if self.is_long_lived { self.wait.min(CALL_WAIT) } else { self.wait };
            if upstreams.iter().any(|upstream| upstream.ready().is_none()) {
                join_all(upstreams.iter().map(|upstream| upstream.settled(patience))).await;
            }
            let mut starting: FuturesUnordered<_> =
                upstreams.iter().map(|upstream| upstream.settled(LONG_WAIT)).collect();
            let mut found = look();
            while found.is_empty() && starting.next().await.is_some() {
                found = look();
            }
            if found.is_empty() {
                relist(upstreams, RELIST_AGE).await;
                found = look();
            }
            found
        };
        let found = tokio::select! {
            found = search => found,
            cancelled = call.cancelled() => return Err(cancelled),
        };
        let allowed: Vec<_> = found.iter().filter(|found| found.tool.is_allowed).collect();
        match allowed[..] {
            [only] => Ok(only.clone()),
            [] if found.is_empty() => Err(unknown(upstreams, name)),
            [] if found.iter().any(|found| found.tool.is_for_apps) => Err(Error::new(
                Code::FORBIDDEN,
                format!(
                    "The tool {} is for its server's own app to call, and not for a model.",
                    quoted(name)
                ),
            )),
            [] => Err(Error::new(
                Code::FORBIDDEN,
                format!(
                    "The operator does not allow the tool {}: it is denied by a filter or the policy.",
                    quoted(name)
                ),
            )),
            _ => {
                let shown = |found: &&Found| format!("{} ({})", found.upstream.name(), found.upstream.alias);
                let choices = allowed.iter().map(shown).collect::<Vec<_>>().join(", ");
                let message = format!(
                    "Several connections have {}: {choices}. Name one as `connection`, or call `CONNECTION__{name}`.",
                    quoted(name)
                );
                Err(Error::new(Code::AMBIGUOUS, message)
                    .with("choices", Value::from_iter(allowed.iter().map(|found| found.upstream.name()))))
            }
        }
    }

    pub async fn call(
        &self,
        found: &Found,
        mut given: Members,
        meta: Members,
        call: &Call,
    ) -> Result<Called> {
        let repairs =
            if self.repairs { arguments::repair(&mut given, found.tool.schema()) } else { Vec::new() };
        let onward: Onward = Box::new(|given| Box::pin(self.send(found, given, meta, call)));
        let called = match &self.filter.guard {
            Some(guard) => guard.around(found.subject(), given, call, onward).await,
            None => onward(given).await,
        };
        Ok(Called { repairs, ..called? })
    }

    pub(crate) fn has_guard(&self) -> bool {
        self.filter.guard.is_some()
    }

    /// Whether the guard offers a request that is no tool's call and only reads, such as `resources/read`.
    pub(crate) fn offers(&self, upstream: &Upstream, method: &str) -> bool {
        self.filter.guard.as_ref().is_none_or(|guard| guard.offers(reading(upstream, method)))
    }

    /// Passes such a request through the guard.
    pub(crate) async fn guarded<'a>(
        &'a self,
        upstream: &'a Upstream,
        method: &'a str,
        params: Members,
        call: &'a Call,
        onward: Onward<'a>,
    ) -> Result<Called> {
        match &self.filter.guard {
            Some(guard) => guard.around(reading(upstream, method), params, call, onward).await,
            None => onward(params).await,
        }
    }

    async fn send(&self, found: &Found, given: Members, meta: Members, call: &Call) -> Result<Called> {
        let Found { upstream, tool } = found;
        call.audit("connection", upstream.id());
        call.audit("upstreamTool", tool.name.as_str());
        // This program's servers check arguments themselves, and take some names that they do not list.
        let is_own = upstream.state().identity.is_some_and(|identity| identity.is_own());
        if self.checks && !is_own {
            arguments::check(&given, tool.schema()).map_err(|error| match json_size(tool.schema()) {
                ..MAX_SCHEMA_IN_ERROR => error.with("inputSchema", tool.schema().clone()),
                _ => error,
            })?;
        }
        let only_reads = tool.hints("readOnlyHint");
        let is_cacheable = only_reads && tool.hints("idempotentHint") && !is_own && !self.cache_ttl.is_zero();
        let mut params = Members::from_iter([
            ("name".into(), tool.name.as_str().into()),
            ("arguments".into(), given.into()),
        ]);
        let sent_meta: Members = meta.into_iter().filter(|(key, _)| key != "progressToken").collect();
        params.extend((!sent_meta.is_empty()).then(|| ("_meta".to_owned(), sent_meta.into())));
        let slot = match is_cacheable.then(|| format!("{} {}", call.owner(), Value::from(params.clone()))) {
            Some(key) => match upstream.cache.get(&key, self.cache_ttl) {
                Ok(result) => {
                    return Ok(Called {
                        arguments: arguments_of(params),
                        is_cached: true,
                        ..Called::of(result)
                    });
                }
                Err(era) => Some((key, era)),
            },
            None => None,
        };
        // Before, since this may be cancelled, and after, since a read may have run meanwhile.
        let forget = || (!only_reads).then(|| upstream.cache.clear());
        forget();
        let params = Arc::new(params);
        let outcome = upstream.request("tools/call", params.clone(), call).await;
        forget();
        let result = outcome?;
        if result.get("content").is_some_and(|content| !content.is_array() && !content.is_null()) {
            let message =
                format!("{}: The `content` of the server's result is no list.", quoted(upstream.name()));
            return Err(Error::new(Code::UPSTREAM, message).with("connection", upstream.name()));
        }
        if let Some((key, era)) = slot.filter(|_| !is_error(&result) && !call.has_asked()) {
            upstream.cache.put(key, &result, era);
        }
        Ok(Called { arguments: arguments_of(Arc::unwrap_or_clone(params)), ..Called::of(result) })
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// A request that only reads, as a guard sees it.
fn reading<'s>(upstream: &'s Upstream, method: &'s str) -> Subject<'s> {
    static READ_ONLY: LazyLock<Value> = LazyLock::new(|| json!({"annotations": {"readOnlyHint": true}}));
    Subject {
        connection: upstream.id(),
        aliases: upstream.aliases(),
        server: upstream.built_in_server(&upstream.state().identity.unwrap_or_default()),
        name: method,
        listed: &READ_ONLY,
    }
}

/// Their aliases count on from `earlier`.
fn upstreams(
    definitions: Vec<Definition>,
    earlier: usize,
    filter: &Filter,
    registry: &Arc<Registry>,
    keeps_literals: bool,
    changes: &broadcast::Sender<Change>,
) -> Vec<Arc<Upstream>> {
    let upstream = |(at, definition)| {
        Upstream::new(
            format!("c{at}"),
            definition,
            filter.clone(),
            registry.clone(),
            keeps_literals,
            changes.clone(),
        )
        .into()
    };
    (earlier + 1..).zip(definitions).map(upstream).collect()
}

fn keep(upstreams: &[Arc<Upstream>], is_lazy: bool, stop: &CancellationToken) -> Vec<JoinHandle<()>> {
    let tasks =
        upstreams.iter().map(|upstream| tokio::spawn(upstream.clone().keep(is_lazy, stop.clone()))).collect();
    upstreams.iter().filter(|_| !is_lazy).for_each(|upstream| upstream.wake(false));
    tasks
}

fn arguments_of(mut params: Members) -> Members {
    params.get_mut("arguments").and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default()
}

pub fn is_error(result: &Members) -> bool {
    result.get("isError") == Some(&Value::Bool(true))
}

/// A slow server's listing goes on behind the caller's back.
async fn relist(upstreams: &[Arc<Upstream>], age: Duration) {
    let refresh = |upstream: &Arc<Upstream>| {
        let upstream = upstream.clone();
        tokio::spawn(async move { upstream.refresh(age).await })
    };
    let willing = upstreams.iter().filter(|upstream| !upstream.is_slow_to_list(REFRESH_PATIENCE / 2));
    let _ = timeout(REFRESH_PATIENCE, join_all(willing.map(refresh))).await;
}

fn matching(upstreams: &[Arc<Upstream>], name: &str) -> Vec<Found> {
    let of = |upstream: &Arc<Upstream>, name| {
        Some(Found { tool: upstream.catalog().named(name)?.clone(), upstream: upstream.clone() })
    };
    let plain: Vec<_> = upstreams.iter().filter_map(|upstream| of(upstream, name)).collect();
    if !plain.is_empty() {
        return plain;
    }
    upstreams.iter().filter_map(|upstream| of(upstream, unqualified(upstream, name)?)).collect()
}

fn unqualified<'n>(upstream: &Upstream, name: &'n str) -> Option<&'n str> {
    let after = |rest: &'n str| rest.strip_prefix("__").or(rest.strip_prefix('/'));
    upstream.ids().into_iter().chain([upstream.name()]).find_map(|start| after(name.strip_prefix(start)?))
}

fn unknown(upstreams: &[Arc<Upstream>], name: &str) -> Error {
    let absent: Vec<_> = upstreams.iter().filter(|upstream| upstream.ready().is_none()).collect();
    if let Some(meant) = absent.iter().find(|upstream| unqualified(upstream, name).is_some()) {
        return meant.unavailable();
    }
    let tools = Hub::tools(upstreams);
    let near = nearest(name, tools.iter().map(|found| found.tool.name.as_str()), 3);
    let near = if near.is_empty() {
        String::new()
    } else {
        format!(" The nearest: {}.", near.into_iter().map(quoted).collect::<Vec<_>>().join(", "))
    };
    if absent.is_empty() {
        return Error::new(Code::NOT_FOUND, format!("There is no tool {}.{near}", quoted(name)));
    }
    let reasons: Vec<_> =
        absent.iter().take(MAX_NAMED).map(|upstream| upstream.unavailable().message).collect();
    Error::new(
        Code::UNAVAILABLE,
        format!("No connection that is up has {}.{near} {}", quoted(name), reasons.join(" ")),
    )
}
