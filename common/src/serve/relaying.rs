//! MCP requests to a server that has a [`Relay`].

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, InputRequiredResult,
    InputResponses, ServerNotification,
};
use rmcp::{ErrorData, Peer, RoleServer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::asking::Asking;
use super::conduit::{Reply, Work};
use super::handler::{Answer, Context, Handler, failure, new_call, protocol_error};
use super::relay::{Members, REJECTION, Relay, Relayed};
use super::service::Service;
use super::tool::Reader;
use crate::connect::{Change, Listing};
use crate::{Call, Code, Error, Result};

/// How often a watcher of changes looks whether its client is still there.
const PRESENCE: Duration = Duration::from_secs(60);

impl Service {
    /// The relay, if it lists what other servers offer.
    pub(super) fn listed_relay(&self) -> Option<&dyn Relay> {
        self.relay().filter(|relay| relay.is_listed())
    }

    async fn relayed(&self, method: Relayed, params: Members, call: Call) -> Result<Members> {
        let relay = self
            .listed_relay()
            .ok_or_else(|| Error::new(Code::NOT_FOUND, "This server has no such thing."))?;
        self.audit_arguments(&call, &params);
        self.observed(method.method(), call.clone(), relay.request(method, params, &call)).await
    }

    async fn relayed_call(
        &self,
        mut request: CallToolRequestParams,
        meta: Value,
        call: Call,
    ) -> Result<Members> {
        let arguments = request.arguments.take().unwrap_or_default();
        if let Some(tool) = self.tools.iter().find(|tool| tool.spec.name == request.name) {
            return self
                .call(tool, arguments, call, Reader::Client)
                .await
                .map(|output| self.passed_on(output));
        }
        let name = request.name.strip_prefix(&self.options.toolprefix).unwrap_or(&request.name);
        let params = [("name", name.into()), ("arguments", arguments.into()), ("_meta", meta)];
        self.relayed(
            Relayed::CallTool,
            params.map(|(key, value)| (key.to_owned(), value)).into_iter().collect(),
            call,
        )
        .await
    }
}

impl Handler {
    /// An item that this protocol library cannot read is left out, and the others stay.
    pub(super) async fn relayed_list<T: DeserializeOwned>(
        &self,
        listing: Listing,
        cursor: Option<String>,
        context: &Context,
    ) -> Answer<(Vec<T>, Option<String>)> {
        let Some(relay) = self.0.listed_relay() else { return Ok(Default::default()) };
        let (mut items, next) =
            relay.list(listing, cursor, &new_call(context)).await.map_err(protocol_error)?;
        let options = &self.0.options;
        for tool in items.iter_mut().filter(|_| listing == Listing::Tools) {
            let name = format!("{}{}", options.toolprefix, tool["name"].as_str().unwrap_or_default());

            tool["name"] = name.into();
            if let Some(label) = &options.label {
                tool["description"] =
                    format!("[{label}] {}", tool["description"].as_str().unwrap_or_default()).into();
            }
        }
        Ok((items.iter_mut().filter_map(typed).collect(), next))
    }

    pub(super) async fn relay_call(
        &self,
        mut request: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        let is_own = match self.0.tool(&request.name) {
            Err(unknown) if self.0.listed_relay().is_none() => return Err(protocol_error(unknown)),
            found => found.is_ok(),
        };
        let (service, meta) = (self.0.clone(), json!(context.meta));
        let resumed = request.request_state.take().map(|state| (state, request.input_responses.take()));
        let start = |call| async move { service.relayed_call(request, meta, call).await }.boxed();
        let asking = Asking::new(&context, None, self.0.options.stateless);
        if let Some(tasks) = self.0.tasks.as_ref().filter(|_| asking.takes_tasks() && resumed.is_none()) {
            return Ok(super::tasks::begin(tasks, Work::new(new_call(&context), &asking, start)));
        }
        Ok(match self.attend(resumed, &context, start).await {
            Reply::Question(question) => question.into(),
            Reply::Done(Ok(result)) => tool_result(result).into(),
            Reply::Done(Err(error)) if !is_own && error.detail(REJECTION).is_some() => {
                return Err(protocol_error(error));
            }
            Reply::Done(Err(error)) => failure(&error).into(),
        })
    }

    /// For any request but a tool's call.
    pub(super) async fn relay_request<T: DeserializeOwned>(
        &self,
        method: Relayed,
        request: impl Serialize,
        context: &Context,
    ) -> Answer<std::result::Result<T, InputRequiredResult>> {
        let mut params = json!(request).as_object_mut().map(std::mem::take).unwrap_or_default();
        let answers =
            params.remove("inputResponses").and_then(|answers| serde_json::from_value(answers).ok());
        let resumed =
            params.remove("requestState").and_then(|state| Some((state.as_str()?.to_owned(), answers)));
        let service = self.0.clone();
        let start = |call| async move { service.relayed(method, params, call).await }.boxed();
        match self.attend(resumed, context, start).await {
            Reply::Question(question) => Ok(Err(question)),
            Reply::Done(outcome) => typed(&mut outcome.map_err(protocol_error)?.into())
                .map(Ok)
                .ok_or_else(|| ErrorData::internal_error("The server's result is malformed.", None)),
        }
    }

    async fn attend(
        &self,
        resumed: Option<(String, Option<InputResponses>)>,
        context: &Context,
        start: impl FnOnce(Call) -> futures_util::future::BoxFuture<'static, Result<Members>>,
    ) -> Reply {
        let asking = Asking::new(context, None, self.0.options.stateless);
        let work = match resumed {
            Some((state, answers)) => self.0.waiting.resume(&state, answers),
            None => Ok(Work::new(new_call(context), &asking, start)),
        };
        match work {
            Ok(work) => self.0.waiting.attend(work, context, &asking).await,
            Err(error) => Reply::Done(Err(error)),
        }
    }

    /// Tells a client that has shaken hands of each change.
    pub(super) fn watch(&self, peer: Peer<RoleServer>) {
        let service = Arc::clone(&self.0);
        tokio::spawn(async move {
            let tell = async |notice| peer.send_notification(notice).await.is_ok();
            let gone = async {
                while !peer.is_transport_closed() {
                    tokio::time::sleep(PRESENCE).await;
                }
            };
            tokio::select! {
                () = announce(&service, tell) => {}
                () = gone => {}
            }
        });
    }
}

/// Runs until `tell` fails.
pub(super) async fn announce<F: Future<Output = bool>>(
    service: &Service,
    tell: impl Fn(ServerNotification) -> F,
) {
    let Some(mut changes) = service.listed_relay().map(Relay::changes) else { return };
    loop {
        let changed = match changes.recv().await {
            Ok(change) => vec![change],
            Err(RecvError::Lagged(_)) => vec![Change::Tools, Change::Prompts, Change::Resources],
            Err(RecvError::Closed) => return,
        };
        for change in changed {
            let notice = match change {
                Change::Tools => ServerNotification::ToolListChangedNotification(Default::default()),
                Change::Prompts => ServerNotification::PromptListChangedNotification(Default::default()),
                Change::Resources => ServerNotification::ResourceListChangedNotification(Default::default()),
            };
            if !tell(notice).await {
                return;
            }
        }
    }
}

/// `value` as a type of rmcp's. The protocol's own numbers must be real ones there, and all others keep their digits.
fn typed<T: DeserializeOwned>(value: &mut Value) -> Option<T> {
    round_protocol_numbers(value);
    T::deserialize(&*value).ok()
}

fn round_protocol_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                round_protocol_numbers(item);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                match key.as_str() {
                    "priority" | "size" | "total" => crate::json::round_literals(member),
                    "_meta" | "inputSchema" | "outputSchema" => {}
                    _ => round_protocol_numbers(member),
                }
            }
        }
        _ => {}
    }
}

/// A block of a kind that the protocol lacks becomes text, so that the rest still arrives.
pub(super) fn tool_result(mut result: Members) -> CallToolResult {
    let block = |mut block: Value| typed(&mut block).unwrap_or_else(|| ContentBlock::text(block.to_string()));
    let blocks = result.get_mut("content").and_then(Value::as_array_mut).map(std::mem::take);
    let mut typed = CallToolResult::success(blocks.into_iter().flatten().map(block).collect());
    typed.structured_content = result.remove("structuredContent").filter(|value| !value.is_null());
    typed.is_error = result.get("isError").and_then(Value::as_bool);
    typed.meta = result.remove("_meta").and_then(|meta| serde_json::from_value(meta).ok());
    typed
}
