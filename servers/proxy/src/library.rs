//! What a program that embeds the hub needs, to put its tools before a model.

use common::connect::{Connection, Definition};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use common::checkup::Finding;
use common::coerce::{self, Input};
use common::schema::{self, Schema};
use common::text::prefix_chars;
use common::{Call, Code, Error, Members, Result};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::dispatch::{self, DispatchArgs};
use crate::flat::names::{MAX_NAME, assign, portable};
use crate::guard::Aliases;
use crate::hub::{Found, Hub, is_error};
use crate::results::{Limit, ReadArgs, texts};
use crate::search;
use crate::upstream::Upstream;

/// From a server's start. A first `npx` has a download to do.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_QUERY_CHARS: usize = 2000;

static ARGUMENTS: LazyLock<Schema> = LazyLock::new(schema::input::<DispatchArgs>);

/// A server that was not waited for has only its name.
#[derive(Default)]
pub struct Settled {
    /// What the connection is called. That is its id, unless it is unnamed and its server has a name.
    pub id: String,
    pub tools: Vec<Found>,
    pub instructions: Option<String>,
    pub problem: Option<Error>,
}

impl Hub {
    /// Every server, once those that are `waited_for` are up or have failed.
    pub async fn settle(&self, waited_for: impl Fn(&str) -> bool, call: &Call) -> Result<Vec<Settled>> {
        let awaited: Vec<_> = self.upstreams.iter().filter(|upstream| waited_for(upstream.id())).collect();
        awaited.iter().for_each(|upstream| upstream.wake(true));
        let waits: Vec<_> = awaited.iter().map(|upstream| upstream.settled(PATIENCE)).collect();
        tokio::select! {
            _ = join_all(waits) => {}
            cancelled = call.cancelled() => return Err(cancelled),
        }
        let mut all = Vec::new();
        for upstream in &self.upstreams {
            let mut settled = Settled { id: upstream.name().to_owned(), ..Settled::default() };
            if waited_for(upstream.id()) {
                settled.tools = Hub::tools(std::slice::from_ref(upstream));
                settled.instructions =
                    upstream.state().identity.and_then(|identity| identity.instructions.clone());
                settled.problem =
                    (upstream.ready().is_none() && settled.tools.is_empty()).then(|| upstream.unavailable());
            }
            all.push(settled);
        }
        Ok(all)
    }

    pub async fn examine(&self, call: &Call) -> Result<Vec<Finding>> {
        let finding = |Settled { id, tools, problem, .. }| {
            let outcome = problem.map_or_else(|| Ok(format!("Tools: {}.", tools.len())), Err);
            Finding::of(format!("connection {id}"), outcome, "`mini-a mcptest` shows what a server sends.")
        };
        Ok(self.settle(|_| true, call).await?.into_iter().map(finding).collect())
    }

    /// A name for each that every provider takes.
    pub fn names(tools: &[Found], reserved: &[&str]) -> Vec<String> {
        let offered: Vec<_> =
            tools.iter().map(|found| (found.upstream.name(), found.tool.name.as_str())).collect();
        assign(&offered, reserved, MAX_NAME, portable)
    }

    pub fn best(tools: &[Found], query: &str, count: usize) -> Vec<Found> {
        search::rank(tools, prefix_chars(query, MAX_QUERY_CHARS))
            .into_iter()
            .take(count)
            .map(|hit| hit.found)
            .collect()
    }

    /// The description and the schema of `proxy-dispatch`.
    pub fn dispatch_listing() -> (&'static str, Value) {
        (dispatch::DESCRIPTION, schema::listed(&ARGUMENTS).into())
    }

    /// The schema of its action `readresult` alone.
    pub fn reader_schema() -> Value {
        schema::listed(&schema::input::<ReadArgs>()).into()
    }

    /// Under their proper names, and of their proper types.
    pub fn dispatch_arguments(given: Members) -> Result<Members> {
        let mut arguments = coerce::object(given, &ARGUMENTS, Input::Arguments)?;
        for argument in arguments.values_mut() {
            common::json::unmark_literals(argument);
        }
        Ok(arguments)
    }

    /// The result of `proxy-dispatch` as a client would get it, and the handle if it stands for one that is kept.
    pub async fn dispatched(
        self: &Arc<Self>,
        arguments: Members,
        call: &Call,
    ) -> Result<(Members, Option<String>)> {
        let args = serde_json::from_value(arguments.into())
            .map_err(|error| Error::argument(format!("Bad arguments: {error}.")))?;
        let mut reply = self.dispatch(args, call).await?;
        // The embedding program says how to read it, since it may have tools of its own for that.
        let mut result = dispatch::passed(&mut reply, "It is in the `resultFile`.").unwrap_or_default();
        if result.get("content").and_then(Value::as_array).is_none_or(Vec::is_empty) {
            result.insert(
                "content".into(),
                json!([{"type": "text", "text": common::json::to_text(&json!(reply))}]),
            );
        }
        Ok((result, reply.handle()))
    }

    /// Keeps `text` as a result of the caller's, and gives its handle and a preview.
    pub async fn set_aside(&self, text: &str, call: &Call) -> Result<Value> {
        let mut result =
            Members::from_iter([("content".to_owned(), json!([{"type": "text", "text": text}]))]);
        Ok(json!(self.results.spill(&mut result, Limit::Nothing, call).await?))
    }

    /// The whole text of a kept result.
    pub async fn kept(&self, handle: &str, call: &Call) -> Result<String> {
        let stored = self.results.get(handle, call)?;
        common::blocking(move || stored.source()).await
    }

    /// Keeps `text` again, under the handle that it had in an earlier process.
    pub async fn restore(&self, handle: &str, text: &str, call: &Call) -> Result<()> {
        let made = self.set_aside(text, call).await?;
        self.results.rename(made["resultFile"].as_str().unwrap_or_default(), handle);
        Ok(())
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.upstreams.iter().map(|upstream| upstream.id())
    }

    /// What each connection is called, once the servers of unnamed ones have had a moment to say.
    pub async fn connection_names(&self) -> Vec<String> {
        self.await_names().await;
        self.upstreams.iter().map(|upstream| upstream.name().to_owned()).collect()
    }

    pub fn aliases(&self, connection: &str) -> Aliases<'_> {
        self.upstream(connection).map(|upstream| upstream.aliases()).unwrap_or_default()
    }

    pub fn has_fingerprint(&self, fingerprint: &str) -> bool {
        self.upstreams.iter().any(|upstream| upstream.aliases().fingerprint == Some(fingerprint))
    }

    fn upstream(&self, connection: &str) -> Result<&Arc<Upstream>> {
        self.chosen(Some(connection))?.first().ok_or_else(|| Error::internal("no connection"))
    }

    /// Restarts the server with that id, if there is one. The others run on.
    pub fn redefine(&self, definition: Definition) {
        let found = self.upstreams.iter().find(|upstream| upstream.id() == definition.id);
        found.into_iter().for_each(|upstream| upstream.redefine(definition.clone()));
    }

    /// Makes the results that `owner` has kept the caller's. Whether there were any.
    pub fn hand_over(&self, owner: &str, call: &Call) -> bool {
        self.results.hand_over(owner, call)
    }

    /// Started if need be. What goes by it passes no guard.
    pub async fn connection(&self, connection: &str, call: &Call) -> Result<Arc<Connection>> {
        self.upstream(connection)?.connection(call).await
    }

    /// It passes no guard.
    pub async fn request(
        &self,
        connection: &str,
        method: &str,
        params: Members,
        call: &Call,
    ) -> Result<Members> {
        self.upstream(connection)?.request(method, params.into(), call).await
    }

    /// The embedding program's own call of one of our servers. It is not a model's, and so passes no guard.
    pub async fn ask(&self, connection: &str, tool: &str, arguments: Value, call: &Call) -> Result<Value> {
        let params =
            Members::from_iter([("name".to_owned(), tool.into()), ("arguments".to_owned(), arguments)]);
        let result = self.request(connection, "tools/call", params, call).await?;
        let value: Value =
            serde_json::from_str(texts(&result).next().unwrap_or_default()).unwrap_or_default();
        match is_error(&result) {
            true => Err(Error::new(Code::UPSTREAM, value["message"].as_str().unwrap_or("The tool failed."))),
            false => Ok(value),
        }
    }
}
