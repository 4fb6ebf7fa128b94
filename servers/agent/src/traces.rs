//! OpenTelemetry spans for runs, requests to models and calls of tools. They hold names and counts, and no content.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use common::Headers;
use model::Usage;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

const PARENT: &str = "traceparent";

static EXPORT: LazyLock<Option<(SdkTracerProvider, SdkTracer)>> = LazyLock::new(|| {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let endpoint =
        variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT"))?;
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return None;
    }
    if variable("OTEL_EXPORTER_OTLP_PROTOCOL").is_some_and(|protocol| protocol != "http/protobuf") {
        tracing::warn!("Traces are sent as http/protobuf, whatever OTEL_EXPORTER_OTLP_PROTOCOL says.");
    }
    let timeout =
        variable("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT").or_else(|| variable("OTEL_EXPORTER_OTLP_TIMEOUT"));
    let timeout = timeout
        .and_then(|millis| millis.parse().ok())
        .map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Duration::from_millis);
    let Some(exporter) = exporter(&endpoint, timeout) else {
        tracing::warn!("No traces are sent: check the OTEL_EXPORTER_OTLP_* variables.");
        return None;
    };
    let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "mini-a".to_owned());
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name(name).build())
        .with_batch_exporter(exporter)
        .build();
    let tracer = provider.tracer("mini-a");
    Some((provider, tracer))
});

fn exporter(endpoint: &str, timeout: Duration) -> Option<SpanExporter> {
    let builder = reqwest::blocking::ClientBuilder::from(common::http::builder_for(&endpoint.parse().ok()?));
    // A blocking client cannot be built on a thread of the runtime.
    let client = std::thread::spawn(move || builder.timeout(timeout).build()).join().ok()?.ok()?;
    SpanExporter::builder().with_http().with_http_client(client).build().ok()
}

/// Sends the spans that are still held.
pub async fn flush() {
    if let Some((provider, _)) = &*EXPORT
        && !matches!(tokio::task::spawn_blocking(|| provider.force_flush()).await, Ok(Ok(())))
    {
        tracing::warn!("Some traces could not be sent.");
    }
}

/// The header that makes another process's spans children of `context`.
pub fn header(context: &Context) -> Vec<(String, String)> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(context, &mut headers);
    headers.into_iter().filter(|(name, _)| name == PARENT).collect()
}

pub struct Span(Context);

impl Span {
    /// The names follow OpenTelemetry's conventions for generative AI.
    fn start(
        parent: &Context,
        kind: SpanKind,
        operation: &'static str,
        name: &str,
        facts: &[(&'static str, &str)],
    ) -> Span {
        let Some((_, tracer)) = &*EXPORT else { return Span(Context::new()) };
        let facts =
            facts.iter().map(|(key, value)| KeyValue::new(*key, common::text::clip(value, 200).into_owned()));
        let span = tracer
            .span_builder(format!("{operation} {}", common::text::clip(name, 200)))
            .with_kind(kind)
            .with_attributes(facts.chain([KeyValue::new("gen_ai.operation.name", operation)]))
            .start_with_context(tracer, parent);
        Span(parent.with_span(span))
    }

    pub fn of_agent(parent: &Context, name: &str, headers: &Headers) -> Span {
        let given = headers.get(PARENT).filter(|_| !parent.has_active_span());
        let remote = given.map(|value| {
            TraceContextPropagator::new().extract(&HashMap::from([(PARENT.to_owned(), value.to_owned())]))
        });
        Span::start(
            remote.as_ref().unwrap_or(parent),
            SpanKind::Internal,
            "invoke_agent",
            name,
            &[("gen_ai.agent.name", name)],
        )
    }

    /// `name` is `provider/model`.
    pub fn of_model(parent: &Context, name: &str) -> Span {
        let (provider, model) = name.split_once('/').unwrap_or(("mcp", name));
        Span::start(
            parent,
            SpanKind::Client,
            "chat",
            model,
            &[("gen_ai.provider.name", provider), ("gen_ai.request.model", model)],
        )
    }

    pub fn of_tool(parent: &Context, name: &str, id: &str) -> Span {
        Span::start(
            parent,
            SpanKind::Internal,
            "execute_tool",
            name,
            &[("gen_ai.tool.name", name), ("gen_ai.tool.call.id", id)],
        )
    }

    pub fn context(&self) -> Context {
        self.0.clone()
    }

    /// With the tokens used, or the error's code.
    pub fn end(self, outcome: Result<Option<Usage>, &'static str>) {
        let span = self.0.span();
        match outcome {
            Ok(None) => {}
            Ok(Some(usage)) => span.set_attributes([
                KeyValue::new("gen_ai.usage.input_tokens", usage.input_tokens as i64),
                KeyValue::new("gen_ai.usage.output_tokens", usage.output_tokens as i64),
            ]),
            Err(code) => {
                span.set_attribute(KeyValue::new("error.type", code));
                span.set_status(Status::error(code));
            }
        }
        span.end();
    }
}
