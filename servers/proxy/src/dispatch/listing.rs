//! `list`, `search` and `status`.

use std::time::{SystemTime, UNIX_EPOCH};

use common::paging::{self, Budget, check_offset, json_size};
use common::text::clip;
use common::{Error, Members, Result, blocking};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{DispatchArgs, Format};
use crate::Hub;
use crate::catalog::Tool;
use crate::search::{self, Hit};
use crate::upstream::{Phase, State, Upstream};

const DEFAULT_HITS: usize = 5;
const SHORT_TEXT: usize = 300;
const LONG_TEXT: usize = 4000;
/// A larger schema comes without its descriptions, or not at all.
const MAX_SCHEMA_BYTES: usize = 48_000;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedTool {
    pub name: String,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Members>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Members>,
}

impl ListedTool {
    pub fn of(tool: &Tool, has_schema: bool, has_annotations: bool) -> ListedTool {
        let member =
            |key: &str, is_wanted: bool| is_wanted.then(|| tool.listed[key].as_object().cloned()).flatten();
        let input_schema = member("inputSchema", has_schema).map(|mut schema| {
            if json_size(&schema) > MAX_SCHEMA_BYTES {
                schema = outline(tool.schema());
            }
            schema
        });
        ListedTool {
            name: tool.name.clone(),
            description: clip(tool.description(), if has_schema { LONG_TEXT } else { SHORT_TEXT }).into(),
            annotations: member("annotations", has_annotations).filter(|hints| json_size(hints) < LONG_TEXT),
            input_schema,
        }
    }
}

/// The names and types of the arguments.
fn outline(schema: &Value) -> Members {
    let members = schema["properties"].as_object().into_iter().flatten();
    let typed = members.map(|(name, member)| {
        (name.clone(), serde_json::json!({"type": member["type"].as_str().unwrap_or("object")}))
    });
    let kept: Members = Budget::of(MAX_SCHEMA_BYTES).fill(typed).into_iter().collect();
    let note = "Only an outline: the whole schema is too large to show.";
    let outline = [
        ("type", "object".into()),
        ("description", note.into()),
        ("properties", kept.into()),
        ("required", Value::from_iter(common::connect::arguments::required(schema))),
    ];
    outline.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    id: String,
    alias: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    server_info: Option<ServerInfo>,
}

#[derive(Serialize, JsonSchema)]
struct ServerInfo {
    name: String,
    version: String,
}

impl Named {
    pub fn of(upstream: &Upstream) -> Named {
        let server_info = upstream.state().identity.map(|identity| {
            let text = |key| {
                clip(identity.server_info.get(key).and_then(Value::as_str).unwrap_or_default(), 100).into()
            };
            ServerInfo { name: text("name"), version: text("version") }
        });
        Named { id: upstream.name().to_owned(), alias: upstream.alias.clone(), server_info }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Health {
    Idle,
    Starting,
    Ready,
    Down,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Condition {
    #[serde(flatten)]
    named: Named,
    state: Health,
    tool_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error: Option<String>,
    #[serde(skip_serializing_if = "common::is_default")]
    restarts: u32,
}

impl Condition {
    fn of(upstream: &Upstream, state: &State) -> Condition {
        Condition {
            named: Named::of(upstream),
            state: match state.phase {
                Phase::Idle => Health::Idle,
                Phase::Starting => Health::Starting,
                Phase::Ready(_) => Health::Ready,
                Phase::Down => Health::Down,
            },
            tool_count: state.catalog.allowed().count(),
            last_error: state.problem().or_else(|| state.last_error.clone()),
            restarts: state.starts.saturating_sub(1),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListedConnection {
    #[serde(flatten)]
    condition: Condition,
    /// Milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_refreshed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    descriptor: Option<Members>,
    /// The server's advice to a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<ListedTool>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    total_connections: usize,
    connections: Vec<ListedConnection>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Match {
    #[serde(rename_all = "camelCase")]
    Detail { connection: Named, tool: ListedTool, matched_fields: Vec<&'static str> },
    #[serde(rename_all = "camelCase")]
    Compact {
        alias: String,
        #[serde(flatten)]
        tool: ListedTool,
        matched_fields: Vec<&'static str>,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Searched {
    query: String,
    total_matches: usize,
    results: Vec<Match>,
    /// The connections that are not up. `status` says why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unavailable: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    total_connections: usize,
    total_tools: usize,
    catalog_hash: String,
    /// Milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_updated: Option<u64>,
    tool_filter: ToolFilter,
    connections: Vec<Condition>,
}

#[derive(Serialize, JsonSchema)]
struct ToolFilter {
    allow: Vec<String>,
    deny: Vec<String>,
}

fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

impl DispatchArgs {
    fn is_compact(&self) -> bool {
        self.format == Some(Format::Compact)
    }

    fn shown(&self, tool: &Tool, has_schema: bool) -> ListedTool {
        ListedTool::of(
            tool,
            self.include_input_schema.unwrap_or(has_schema),
            self.include_annotations.unwrap_or(!self.is_compact()),
        )
    }
}

impl Hub {
    /// `offset` counts tools, and a connection that shows none as one.
    pub(super) async fn list(&self, args: &DispatchArgs) -> Result<(Listed, Option<usize>)> {
        let upstreams = self.resolve(args.connection.as_deref()).await?;
        self.gather(upstreams, args.refresh).await;
        let states: Vec<_> = upstreams.iter().map(|upstream| upstream.state()).collect();
        let has_tools = args.include_tools != Some(false);
        let mut rows = Vec::new();
        for (at, state) in states.iter().enumerate() {
            let tools: Vec<_> =
                state.catalog.allowed().filter(|_| has_tools).map(|tool| (at, Some(tool))).collect();
            rows.extend(if tools.is_empty() { vec![(at, None)] } else { tools });
        }
        let (mut offset, limit) = (args.read.offset.unwrap_or(0), args.read.limit.filter(|limit| *limit > 0));
        check_offset(offset, rows.len())?;
        let (mut budget, mut connections, mut current) =
            (Budget::raised_if(limit.is_some()), Vec::new(), None);
        for &(at, tool) in rows[offset..].iter().take(limit.unwrap_or(usize::MAX)) {
            let (upstream, state, is_detailed) = (&upstreams[at], &states[at], !args.is_compact());
            let opening = (current != Some(at)).then(|| ListedConnection {
                condition: Condition::of(upstream, state),
                last_refreshed: state.refreshed.map(millis).filter(|_| is_detailed),
                descriptor: upstream.definition.descriptor().as_object().cloned().filter(|_| is_detailed),
                instructions: state.identity.iter().filter(|_| is_detailed).find_map(|identity| {
                    Some(
                        clip(
                            identity.instructions.as_ref()?,
                            if upstreams.len() == 1 { LONG_TEXT } else { SHORT_TEXT },
                        )
                        .into(),
                    )
                }),
                tools: has_tools.then(Vec::new),
            });
            let tool = tool.map(|tool| args.shown(tool, false));
            if !budget.admit(&(&opening, &tool)) {
                break;
            }
            (current, offset) = (Some(at), offset + 1);
            connections.extend(opening);
            connections
                .last_mut()
                .and_then(|last| last.tools.as_mut())
                .into_iter()
                .zip(tool)
                .for_each(|(tools, tool)| tools.push(tool));
        }
        Ok((
            Listed { total_connections: upstreams.len(), connections },
            (offset < rows.len()).then_some(offset),
        ))
    }

    pub(crate) async fn ranked(
        &self,
        connection: Option<&str>,
        query: &str,
        refresh: bool,
    ) -> Result<Vec<Hit>> {
        let upstreams = self.resolve(connection).await?;
        self.gather(upstreams, refresh).await;
        let (tools, query) = (Hub::tools(upstreams), query.to_owned());
        blocking(move || Ok(search::rank(&tools, &query))).await
    }

    pub(super) async fn search(&self, args: &DispatchArgs) -> Result<(Searched, Option<usize>)> {
        let query = args
            .query
            .clone()
            .or(args.tool.clone())
            .ok_or_else(|| Error::argument("`search` needs `query`."))?;
        let hits = self.ranked(args.connection.as_deref(), &query, args.refresh).await?;
        let limit = args.read.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_HITS);
        let shape = |Hit { found, fields }: &Hit| {
            let (tool, matched_fields) = (args.shown(&found.tool, true), fields.clone());
            match args.is_compact() {
                true => Match::Compact { alias: found.upstream.alias.clone(), tool, matched_fields },
                false => Match::Detail { connection: Named::of(&found.upstream), tool, matched_fields },
            }
        };
        let page = paging::slice(
            &hits,
            args.read.offset.unwrap_or(0),
            limit,
            Budget::raised_if(limit > DEFAULT_HITS),
            shape,
        )?;
        let absent =
            self.chosen(args.connection.as_deref())?.iter().filter(|upstream| upstream.ready().is_none());
        let unavailable = absent.map(|upstream| upstream.name().to_owned()).collect();
        Ok((Searched { query, total_matches: hits.len(), results: page.items, unavailable }, page.next))
    }

    /// It starts nothing, unless asked to refresh.
    pub(super) async fn status(&self, args: &DispatchArgs) -> Result<Status> {
        let upstreams = self.resolve(args.connection.as_deref()).await?;
        if args.refresh || !self.is_lazy {
            self.gather(upstreams, args.refresh).await;
        }
        let states: Vec<_> = upstreams.iter().map(|upstream| upstream.state()).collect();
        let hashes: Vec<_> = states.iter().flat_map(|state| state.catalog.hash.to_le_bytes()).collect();
        let mut connections: Vec<_> =
            upstreams.iter().zip(&states).map(|(upstream, state)| Condition::of(upstream, state)).collect();
        let room = paging::DEFAULT_REPLY_BYTES / 2 / upstreams.len().max(1);
        connections
            .iter_mut()
            .filter_map(|own| own.last_error.as_mut())
            .for_each(|error| *error = clip(error, room).into());
        Ok(Status {
            total_connections: upstreams.len(),
            total_tools: connections.iter().map(|own| own.tool_count).sum(),
            catalog_hash: format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&hashes)),
            last_updated: states.iter().filter_map(|state| state.refreshed).max().map(millis),
            tool_filter: ToolFilter { allow: self.allow.clone(), deny: self.deny.clone() },
            connections,
        })
    }
}
