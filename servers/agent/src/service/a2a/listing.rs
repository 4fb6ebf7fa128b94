//! `ListTasks`.

use a2a::State;
use common::text::quoted;
use common::{Error, Members, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::shape::{self, shown};
use crate::service::Service;
use crate::shared::Task;
use crate::tools::typed;

const USUAL_PAGE: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listing {
    context_id: Option<String>,
    status: Option<String>,
    #[schemars(range(min = 1, max = 100))]
    page_size: Option<usize>,
    page_token: Option<String>,
    status_timestamp_after: Option<String>,
    #[serde(default)]
    include_artifacts: bool,
    history_length: Option<usize>,
}

impl Listing {
    /// A2A has unknown members ignored, and ProtoJSON lets a known one be written in snake case.
    fn read(params: Members) -> Result<Listing> {
        let schema = schemars::schema_for!(Listing);
        let names =
            || schema.get("properties").and_then(Value::as_object).into_iter().flat_map(|all| all.keys());
        let known = |(key, value): (String, Value)| {
            let key = key.replace('_', "");
            Some((names().find(|name| name.eq_ignore_ascii_case(&key))?.clone(), value))
        };
        typed(params.into_iter().filter_map(known).collect())
    }

    fn state(&self) -> Result<Option<State>> {
        let Some(name) = &self.status else { return Ok(None) };
        let unknown = || {
            Error::argument(format!(
                "`status` is a state such as TASK_STATE_WORKING, and not {}.",
                quoted(name)
            ))
        };
        Ok(Some(State::named(name).ok_or_else(unknown)?).filter(|state| *state != State::Unspecified))
    }

    fn updated_since(&self) -> Result<Option<jiff::Timestamp>> {
        let time = self.status_timestamp_after.as_deref().map(str::parse).transpose();
        time.map_err(|_| Error::argument("`statusTimestampAfter` is a time such as 2026-01-31T12:00:00Z."))
    }

    /// The [`rank`] of the last task on the page before. It holds when that task changes or expires.
    fn cursor(&self) -> Result<Option<(u64, &str)>> {
        let Some(token) = &self.page_token else { return Ok(None) };
        let rank = token.split_once('.').and_then(|(time, id)| Some((time.parse().ok()?, id)));
        rank.map(Some).ok_or_else(|| Error::argument("`pageToken` is no `nextPageToken` of a listing."))
    }
}

fn rank(task: &Task) -> (u64, &str) {
    (task.active, &task.id)
}

/// The task that was updated last comes first.
pub async fn list(service: &Service, caller: &str, params: Members) -> Result<Value> {
    let asked = Listing::read(params)?;
    let state = asked.state()?;
    let since = asked.updated_since()?;
    let cursor = asked.cursor()?;
    let mut tasks = service.tasks.list(caller, asked.context_id.as_deref(), usize::MAX).await?;
    tasks.retain(|task| {
        since.is_none_or(|time| task.active as i64 >= time.as_millisecond())
            && state.is_none_or(|state| state == shape::state(task))
    });
    tasks.sort_unstable_by(|a, b| rank(b).cmp(&rank(a)));
    let rest = &tasks[cursor.map_or(0, |cursor| tasks.partition_point(|task| rank(task) >= cursor))..];
    let size = asked.page_size.unwrap_or(USUAL_PAGE);
    let page = &rest[..size.min(rest.len())];
    let token =
        page.last().filter(|_| page.len() < rest.len()).map(|last| format!("{}.{}", last.active, last.id));
    let listed = |task: &Task| {
        let mut task = shown(task).with_history(asked.history_length);
        if !asked.include_artifacts {
            task.artifacts.clear();
        }
        task
    };
    Ok(json!({
        "tasks": page.iter().map(listed).collect::<Vec<_>>(),
        "nextPageToken": token.unwrap_or_default(),
        "pageSize": size,
        "totalSize": tasks.len(),
    }))
}
