//! Prometheus metrics. Labels hold only names that the server chose, never a client's text.

use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    calls: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    running: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.00025, 4.0, 10));
        let (calls, seconds, running) =
            (Family::default(), Family::new_with_constructor(histogram), Gauge::default());
        let mut registry = Registry::with_prefix("mini_a");
        registry.register("tool_calls", "Finished calls, by tool and by outcome", calls.clone());
        registry.register("tool_call_seconds", "How long calls took", seconds.clone());
        registry.register("tool_calls_running", "Calls that have not finished", running.clone());
        Metrics { registry, calls, seconds, running }
    }

    pub fn record(&self, tool: &str, outcome: &str, elapsed: Duration) {
        let mut labels = vec![("tool", tool.to_owned())];
        self.seconds.get_or_create(&labels).observe(elapsed.as_secs_f64());
        labels.push(("outcome", outcome.to_owned()));
        self.calls.get_or_create(&labels).inc();
    }

    pub fn render(&self, calls_running: usize) -> String {
        self.running.set(calls_running as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
