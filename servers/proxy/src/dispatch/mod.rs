//! `proxy-dispatch`.

mod calling;
mod listing;
mod resources;

use std::sync::Arc;

use common::coerce::{self, Input};
use common::paging::{MAX_REPLY_BYTES, json_size};
use common::text::clip;
use common::{Call, Error, Members, Result, Tool, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::calling::passed;
pub use self::listing::ListedTool;
use crate::results::{ReadArgs, Reading};
use crate::{Hub, ProxyServer};

pub const DISPATCH: &str = "proxy-dispatch";
pub const DESCRIPTION: &str = "Use the tools of other servers. `search` finds tools for a task, with their schemas; `call` \
    runs one; `list` and `status` show what there is. `listresources` and `readresource` reach their documents. A large result comes as a `resultFile`: explore it with `readresult`.";

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    List,
    Search,
    Call,
    Readresult,
    Status,
    Listresources,
    Readresource,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Compact,
    Detail,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DispatchArgs {
    action: Action,
    /// Id or alias. Needed if two have the tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    connection: Option<String>,
    /// search: what to do, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1000))]
    query: Option<String>,
    /// call: the tool's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    /// call: all of the tool's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Members>,
    /// call: a resultFile or allowed file that holds them.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    meta: Option<Members>,
    #[serde(default, skip_serializing_if = "common::is_default")]
    result_to_file: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_size_threshold: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include_tools: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include_input_schema: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include_annotations: Option<bool>,
    #[serde(default, skip_serializing)]
    refresh: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Format>,
    #[serde(flatten)]
    read: ReadArgs,
}

#[derive(Serialize, JsonSchema)]
pub struct Reply {
    action: Action,
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(skip_serializing_if = "common::is_default")]
    truncated: bool,
    /// The arguments that give the next part.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Members>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Outcome {
    List(listing::Listed),
    Search(listing::Searched),
    Status(listing::Status),
    Call(Box<calling::CallReply>),
    Read(Box<Reading>),
    Resources(resources::ListedResources),
}

impl Reply {
    /// That of a result that is kept.
    pub fn handle(&self) -> Option<String> {
        let Outcome::Call(called) = &self.outcome else { return None };
        called.spilled.as_ref().map(|spilled| spilled.result_file.clone())
    }
}

pub fn tool() -> Tool<ProxyServer> {
    Tool::<ProxyServer>::destroys::<Reply>(DISPATCH, DESCRIPTION)
        .open_world()
        .fails_if(|reply| matches!(&reply.outcome, Outcome::Call(called) if called.error.is_some()))
        .passing_on(calling::passed_to_a_client)
        .running(|server, args, call| async move { server.hub.dispatch(args, &call).await.map_err(bounded) })
}

impl Hub {
    pub async fn dispatch(self: &Arc<Self>, mut args: DispatchArgs, call: &Call) -> Result<Reply> {
        let (action, mut next) = (args.action, None);
        let mut go_on_at = |args: &DispatchArgs, offset: Option<usize>| {
            next = offset.map(|offset| DispatchArgs {
                read: ReadArgs { offset: Some(offset), ..args.read.clone() },
                ..args.clone()
            });
        };
        let outcome = match action {
            Action::List => {
                let (listed, offset) = self.list(&args).await?;
                go_on_at(&args, offset);
                Outcome::List(listed)
            }
            Action::Search => {
                let (searched, offset) = self.search(&args).await?;
                go_on_at(&args, offset);
                Outcome::Search(searched)
            }
            Action::Status => Outcome::Status(self.status(&args).await?),
            Action::Call => Outcome::Call(Box::new(self.call_tool(args, call).await?)),
            Action::Listresources => {
                let (listed, cursor) = self.list_resources(&args, call).await?;
                next = cursor.map(|cursor| DispatchArgs { cursor: Some(cursor), ..args });
                Outcome::Resources(listed)
            }
            Action::Readresource => Outcome::Call(Box::new(Box::pin(self.read_resource(args, call)).await?)),
            Action::Readresult => {
                let (reading, rest) = self.results.read(read_args(&mut args)?, call).await?;
                next = rest.map(|read| DispatchArgs { read, ..args });
                Outcome::Read(Box::new(reading))
            }
        };
        let next = next.map(members).transpose()?;
        Ok(Reply { action, outcome, truncated: next.is_some(), next })
    }
}

/// A server's protocol error comes with its data, which may be of any size.
fn bounded(error: Error) -> Error {
    if json_size(&error.to_json()) <= MAX_REPLY_BYTES / 2 {
        return error;
    }
    Error::new(error.code, format!("{} Its details are too large to show.", clip(&error.message, 2000)))
}

fn members(value: impl Serialize) -> Result<Members> {
    serde_json::to_value(value).and_then(serde_json::from_value).map_err(Error::internal)
}

/// Those of `readresult` may also sit inside `arguments`.
fn read_args(args: &mut DispatchArgs) -> Result<ReadArgs> {
    let Some(inside) = args.arguments.take() else { return Ok(args.read.clone()) };
    let mut all = coerce::object(inside, &schema::input::<ReadArgs>(), Input::Arguments)?;
    all.extend(members(&args.read)?);
    serde_json::from_value(all.into()).map_err(|error| Error::argument(format!("Bad arguments: {error}.")))
}
