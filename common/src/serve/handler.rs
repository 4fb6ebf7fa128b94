//! MCP requests, answered from a [`Service`].

use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ContentBlock, GetPromptRequestParams, GetPromptResponse, GetPromptResult, Implementation,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse,
    ReadResourceResult, ResourceContents, ResourceTemplate, ResourcesCapability, ServerCapabilities,
    ServerConfig, SubscriptionFilter, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, interval_at};

use super::asking::Asking;
use super::gate::Caller;
use super::prompts::PromptPage;
use super::relay::{REJECTION, Relayed};
use super::relaying::announce;
use super::resources::{ResourcePage, Resources};
use super::service::Service;
use super::tool::{Effect, Reader, Spec, blocking};
use super::wire::Arguments;
use crate::connect::Listing;
use crate::text::quoted;
use crate::{Call, Code, Error, Result, Trust, schema};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// The id of the session that a request came in, as an extension of the request.
#[derive(Clone)]
pub struct Owner(pub Arc<str>);

pub type Context = RequestContext<RoleServer>;
pub type Answer<T> = std::result::Result<T, ErrorData>;

#[derive(Clone)]
pub struct Handler(pub Arc<Service>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let Service { about, options, naming, .. } = &*self.0;
        let mut capabilities = match self.0.tasks {
            Some(_) => ServerCapabilities::builder().enable_tools().enable_tasks().build(),
            None => ServerCapabilities::builder().enable_tools().build(),
        };
        capabilities.resources = self.0.resources().map(|_| ResourcesCapability::default());
        capabilities.prompts = self.0.prompts().map(|_| Default::default());
        if self.0.listed_relay().is_some() {
            let changing = json!({"listChanged": true});
            let all =
                json!({"tools": changing, "prompts": changing, "resources": changing, "completions": {}});
            capabilities = serde_json::from_value(all).unwrap_or(capabilities);
        }
        let mut identity = Implementation::new(
            naming.name.clone().unwrap_or_else(|| format!("mini-a-{}", about.name)),
            env!("CARGO_PKG_VERSION"),
        );
        identity.title = naming.title.clone().or(options.label.clone());
        // The advice names tools in backticks.
        let instructions = self.0.tools.iter().fold(about.instructions.to_owned(), |text, tool| {
            let name = &tool.spec.name;
            text.replace(&format!("`{}`", &name[options.toolprefix.len()..]), &format!("`{name}`"))
        });
        let mut config = ServerConfig::new(capabilities).with_server_info(identity);
        config.instructions = (!self.0.tools.is_empty()).then_some(instructions);
        config
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.0.listed_relay().is_some() && !self.0.options.stateless {
            self.watch(context.peer);
        }
    }

    fn accepted_subscription_filter(&self, asked: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = self.0.listed_relay().map(|_| asked.clone())?;
        accepted.resource_subscriptions = None;
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        // A kind of change that was not asked for is refused, which is no reason to stop.
        let tell = async |notice| {
            context.sink().send(notice).await.is_ok() || !context.request_context().ct.is_cancelled()
        };
        tokio::select! {
            () = announce(&self.0, tell) => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListToolsResult> {
        if cursor(page).is_some() {
            return Err(ErrorData::invalid_params("The tool list has one page. Pass no cursor.", None));
        }
        let (relayed, _) = self.relayed_list(Listing::Tools, None, &context).await?;
        let own = self.0.tools.iter().map(|tool| self.listing(&tool.spec));
        Ok(ListToolsResult::with_all_items(own.chain(relayed).collect()))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        let of_http = || context.extensions.get::<Parts>()?.extensions.get::<Arguments>();
        request.arguments = context.extensions.get::<Arguments>().or_else(of_http).and_then(Arguments::take);
        let service = &self.0;
        if service.relay().is_some() || service.has_lasting_calls {
            return self.relay_call(request, context).await;
        }
        let tool = service.tool(&request.name).map_err(protocol_error)?;
        let arguments = request.arguments.unwrap_or_default();
        let asking = Arc::new(Asking::new(&context, request.input_responses, service.options.stateless));
        let run =
            |call: Call| service.call(tool, arguments, call.with_client(asking.clone()), Reader::Client);
        let outcome = self.attended(&context, run).await;
        if let Some(questions) = asking.open_questions() {
            return Ok(questions.into());
        }
        Ok(match outcome {
            Ok(output) => {
                let mut result =
                    CallToolResult::success(vec![ContentBlock::text(service.encode(&output.value))]);
                let is_structured = !service.options.toon && output.image.is_none();
                result.content.extend(
                    output.image.map(|image| {
                        ContentBlock::image(BASE64_STANDARD.encode(image.bytes), image.mime_type)
                    }),
                );
                result.structured_content = is_structured.then_some(output.value);
                result
            }
            Err(error) => failure(&error),
        }
        .into())
    }

    async fn get_task(&self, request: model::GetTaskParams, _: Context) -> Answer<model::GetTaskResult> {
        self.tasks()?.get_task(&request.task_id).map(model::GetTaskResult::new)
    }

    async fn update_task(&self, request: model::UpdateTaskParams, _: Context) -> Answer<()> {
        self.tasks()?.update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(&self, request: model::CancelTaskParams, _: Context) -> Answer<()> {
        self.tasks()?.cancel_task(&request.task_id)
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListResourcesResult> {
        let cursor = cursor(page);
        if self.0.relay().is_some() {
            let (listed, next) = self.relayed_list(Listing::Resources, cursor, &context).await?;
            let mut result = ListResourcesResult::with_all_items(listed);
            result.next_cursor = next;
            return Ok(result);
        }
        let page = self
            .with_resources("resources/list", None, &context, move |resources, call| {
                resources
                    .map_or(Ok(ResourcePage::default()), |resources| resources.list(cursor.as_deref(), call))
            })
            .await?;
        let listed = page.resources.into_iter().map(|resource| {
            model::Resource::new(resource.uri, resource.name)
                .with_title(resource.title)
                .with_mime_type(resource.mime_type)
        });
        let mut result = ListResourcesResult::with_all_items(listed.collect());
        result.next_cursor = page.next_cursor;
        Ok(result)
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListResourceTemplatesResult> {
        let (relayed, _) = self.relayed_list(Listing::Templates, None, &context).await?;
        let templates =
            self.0.resources().map(Resources::template).map(|(uri, name)| ResourceTemplate::new(uri, name));
        Ok(ListResourceTemplatesResult::with_all_items(templates.into_iter().chain(relayed).collect()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        if self.0.relay().is_some() {
            let reply =
                self.relay_request::<ReadResourceResult>(Relayed::ReadResource, request, &context).await?;
            return Ok(reply.map_or_else(Into::into, Into::into));
        }
        let uri = request.uri.clone();
        let found = self
            .with_resources("resources/read", Some(&request.uri), &context, move |resources, call| {
                resources
                    .ok_or_else(|| Error::new(Code::NOT_FOUND, "This server has no resources."))?
                    .read(&uri, call)
            })
            .await?;
        let contents = ResourceContents::text(found.text, request.uri).with_mime_type(found.mime_type);
        Ok(ReadResourceResult::new(vec![contents]).into())
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Answer<GetPromptResponse> {
        if self.0.listed_relay().is_none() {
            return self.own_prompt(request, &context).await.map(Into::into);
        }
        let reply = self.relay_request::<GetPromptResult>(Relayed::GetPrompt, request, &context).await?;
        Ok(reply.map_or_else(Into::into, Into::into))
    }

    async fn complete(&self, request: CompleteRequestParams, context: Context) -> Answer<CompleteResult> {
        if self.0.listed_relay().is_none() {
            return Ok(CompleteResult::default());
        }
        Ok(self.relay_request(Relayed::Complete, request, &context).await?.unwrap_or_default())
    }

    // Some clients send these two whatever the capabilities say, and show a refusal to their user.

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListPromptsResult> {
        let (relayed, _) = self.relayed_list(Listing::Prompts, None, &context).await?;
        let (service, cursor) = (self.0.clone(), cursor(page));
        let list = |call: Call| {
            blocking(move || {
                service.prompts().map_or(Ok(PromptPage::default()), |own| own.list(cursor.as_deref(), &call))
            })
        };
        let page = self.attended(&context, list).await.map_err(protocol_error)?;
        let own = page.prompts.into_iter().map(|prompt| {
            let argument =
                |(name, about): &(&str, &str)| model::PromptArgument::new(*name).with_description(*about);
            model::Prompt::new(
                prompt.name,
                Some(prompt.description),
                Some(prompt.arguments.iter().map(argument).collect()),
            )
        });
        let mut result = ListPromptsResult::with_all_items(own.chain(relayed).collect());
        result.next_cursor = page.next_cursor;
        Ok(result)
    }

    /// Logs go to stderr and none to the client, so every level is honoured.
    #[expect(deprecated)]
    async fn set_level(&self, _: model::SetLevelRequestParams, _: Context) -> Answer<()> {
        Ok(())
    }
}

impl Handler {
    fn listing(&self, spec: &Spec) -> model::Tool {
        let mut annotations =
            ToolAnnotations::new().read_only(spec.effect == Effect::Reads).open_world(spec.open_world);
        // The protocol gives this hint a meaning only for tools that write.
        annotations.destructive_hint =
            (spec.effect != Effect::Reads).then_some(spec.effect == Effect::Destroys);
        let mut tool =
            model::Tool::new(spec.name.clone(), spec.description.clone(), schema::listed(&spec.input));
        // The official clients reject a result without structured content if they know a schema for it.
        let has_schema = self.0.options.outputschemas && !spec.may_give_media;
        tool.output_schema = has_schema.then(|| Arc::new(schema::listed(&(spec.output)())));
        tool.with_annotations(annotations)
    }

    async fn own_prompt(
        &self,
        request: GetPromptRequestParams,
        context: &Context,
    ) -> Answer<GetPromptResult> {
        let (service, name) = (self.0.clone(), request.name);
        let text = |(key, value): (String, Value)| {
            let text = crate::json::literal(&value).or(value.as_str());
            Some((key, text.filter(|text| !text.is_empty())?.to_owned()))
        };
        let arguments = request.arguments.into_iter().flatten().filter_map(text).collect();
        let run = |call: Call| {
            self.0.observed(
                "prompts/get",
                call.clone(),
                blocking(move || {
                    service
                        .prompts()
                        .ok_or_else(|| Error::argument(format!("There is no prompt {}.", quoted(&name))))?
                        .get(&name, &arguments, &call)
                        .map_err(|error| {
                            if error.code == Code::NOT_FOUND { Error::argument(error.message) } else { error }
                        })
                }),
            )
        };
        let text = self.attended(context, run).await.map_err(protocol_error)?;
        Ok(GetPromptResult::new(vec![model::PromptMessage::new_text(model::Role::User, text)]))
    }

    async fn with_resources<T: Send + 'static>(
        &self,
        method: &str,
        uri: Option<&str>,
        context: &Context,
        work: impl FnOnce(Option<&dyn Resources>, &Call) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let service = self.0.clone();
        let arguments = uri.map(|uri| ("uri".to_owned(), uri.into())).into_iter().collect();
        let run = |call: Call| {
            self.0.audit_arguments(&call, &arguments);
            self.0.observed(method, call.clone(), blocking(move || work(service.resources(), &call)))
        };
        self.attended(context, run).await.map_err(protocol_error)
    }

    /// Runs `work`, passing cancellation in and, if the client asked for it, progress out.
    async fn attended<F: Future>(&self, context: &Context, work: impl FnOnce(Call) -> F) -> F::Output {
        let cancel = context.ct.child_token();
        // Work on another thread must also stop when this future is dropped.
        let _cancel_on_drop = cancel.clone().drop_guard();
        let call = new_call(context).cancelled_by(cancel);
        let mut work = std::pin::pin!(work(call.clone()));
        let Some(token) = context.meta.get_progress_token() else { return work.await };
        let mut ticks = interval_at(Instant::now() + PROGRESS_INTERVAL, PROGRESS_INTERVAL);
        let mut progress = 0.0;
        loop {
            tokio::select! {
                biased;
                output = &mut work => return output,
                _ = ticks.tick() => {
                    progress += 1.0;
                    let mut notice = ProgressNotificationParam::new(token.clone(), progress);
                    notice.message = call.status().filter(|_| self.0.about.trust != Trust::Public);
                    // A client that has gone shows up as a cancellation.
                    let _ = context.peer.notify_progress(notice).await;
                }
            }
        }
    }
}

pub fn new_call(context: &Context) -> Call {
    let request = context.extensions.get::<Parts>();
    let caller = request.and_then(|request| request.extensions.get::<Caller>());
    let headers = request.iter().flat_map(|request| &request.headers);
    let extensions = context.client_capabilities().and_then(|declared| declared.extensions);
    let call = Call::new(context.ct.clone(), caller.map(|caller| caller.0.clone()))
        .with_headers(crate::Headers::of(headers.map(|(name, value)| (name.as_str(), value.as_bytes()))))
        .with_app_host(extensions.is_some_and(|extensions| extensions.contains_key(APPS_EXTENSION)));
    match context.extensions.get::<Owner>() {
        Some(Owner(session)) => call.owned_by(session),
        None => call,
    }
}

/// Text only: some clients check `structuredContent` against the output schema even on a failure.
pub fn failure(error: &Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())])
}

fn cursor(page: Option<PaginatedRequestParams>) -> Option<String> {
    page?.cursor.filter(|cursor| !cursor.is_empty())
}

pub fn protocol_error(error: Error) -> ErrorData {
    if let Some(rejection) = error.detail(REJECTION).and_then(|json| ErrorData::deserialize(json).ok()) {
        return rejection;
    }
    let data = Some(error.to_json());
    match error.code {
        Code::NOT_FOUND => ErrorData::resource_not_found(error.message, data),
        Code::INTERNAL | Code::UNAVAILABLE | Code::BUSY | Code::CANCELLED => {
            ErrorData::internal_error(error.message, data)
        }
        _ => ErrorData::invalid_params(error.message, data),
    }
}
