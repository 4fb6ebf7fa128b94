//! `check=true`: how a server will fare with real clients. It calls no tool.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use common::Result;
use common::connect::portability::{self, BYTES_A_TOKEN, Finding, Severity, sent_bytes};
use common::console::style::{self, Ink};
use common::text::clip;
use serde::Serialize;
use serde_json::Value;

use crate::conformance::Rejection;
use crate::session::{Session, Source};
use crate::{capabilities, json_schema, show};

const MAX_NOISE_LINES: usize = 20;
const MAX_PLACES: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// There is no error, no rejected message and no noise.
    pub ok: bool,
    start_ms: f64,
    list_ms: f64,
    tools: usize,
    /// Of names, descriptions and input schemas, which a model is sent in every request.
    schema_bytes: usize,
    /// An estimate.
    schema_tokens: usize,
    largest: Vec<Cost>,
    stdout_noise: Vec<String>,
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Rejection>,
}

#[derive(Serialize)]
struct Cost {
    tool: String,
    tokens: usize,
}

/// `earlier` are rejections on this connection that were already taken.
pub async fn run(session: &Session, earlier: &[Rejection]) -> Result<Report> {
    let began = Instant::now();
    let pages = session.tool_pages().await?;
    let list_time = began.elapsed();
    let (tools, mut findings) = portability::check(&pages, |name| session.definition.hides(name));
    findings.extend(tools.iter().flat_map(json_schema::findings));
    findings.extend(capabilities::findings(session, pages.iter().any(|page| !page.is_empty())).await?);
    let rejected = [earlier, &session.rejections().await].concat();
    let cost = |tool: &Value| Cost {
        tool: show::text(&tool["name"]).to_owned(),
        tokens: sent_bytes(tool) / BYTES_A_TOKEN,
    };
    let mut largest: Vec<_> = tools.iter().map(cost).collect();
    largest.sort_by_key(|cost| std::cmp::Reverse(cost.tokens));
    largest.truncate(3);
    let noise = session.record.of(&[Source::Noise]);
    let (schema_bytes, ms) =
        (tools.iter().map(sent_bytes).sum(), |time: Duration| time.as_micros() as f64 / 1000.0);
    Ok(Report {
        ok: noise.is_empty()
            && rejected.is_empty()
            && findings.iter().all(|finding| finding.severity != Severity::Error),
        start_ms: ms(session.start_time),
        list_ms: ms(list_time),
        tools: tools.len(),
        schema_tokens: schema_bytes / BYTES_A_TOKEN,
        stdout_noise: noise
            .into_iter()
            .take(MAX_NOISE_LINES)
            .map(|line| clip(&line.text, 200).into())
            .collect(),
        schema_bytes,
        largest,
        findings,
        rejected,
    })
}

impl Report {
    pub fn painted(&self) -> String {
        let time = |ms: f64| style::time(Duration::from_secs_f64(ms / 1000.0));
        let largest: Vec<_> =
            self.largest.iter().map(|cost| format!("{} {}", cost.tool, cost.tokens)).collect();
        let mut lines = vec![
            format!(
                "{}  {} to connect, {} to list the tools",
                Ink::Bold.on("Start "),
                time(self.start_ms),
                time(self.list_ms)
            ),
            format!(
                "{}  {} in {}, about {} tokens {}",
                Ink::Bold.on("Cost  "),
                style::count(self.tools, "tool"),
                style::size(self.schema_bytes),
                self.schema_tokens,
                Ink::Dim.on(format!("(most: {})", largest.join(", ")))
            ),
        ];
        if !self.stdout_noise.is_empty() {
            lines.push(format!(
                "{}   stdout has lines that are not protocol. Log to stderr.",
                Ink::Red.on("error")
            ));
            lines.extend(
                self.stdout_noise
                    .iter()
                    .take(MAX_PLACES)
                    .map(|line| Ink::Dim.on(format!("          {line}"))),
            );
        }
        lines.extend(self.rejected.iter().map(show::rejection));
        let mut by_rule = BTreeMap::<(Severity, &str), Vec<_>>::new();
        self.findings.iter().for_each(|finding| {
            by_rule.entry((finding.severity, finding.message.as_ref())).or_default().push(finding)
        });
        for ((severity, message), all) in by_rule {
            lines.push(format!(
                "{} {}",
                if severity == Severity::Error { Ink::Red.on("error  ") } else { Ink::Yellow.on("warning") },
                Ink::Plain.on(message)
            ));
            lines.extend(
                all.iter()
                    .take(MAX_PLACES)
                    .map(|finding| Ink::Dim.on(format!("          {} {}", finding.tool, finding.path))),
            );
            lines.extend(
                (all.len() > MAX_PLACES)
                    .then(|| Ink::Dim.on(format!("          and {} more", all.len() - MAX_PLACES))),
            );
        }
        lines.push(if self.ok {
            Ink::Green.on("✓ No errors")
        } else {
            Ink::Red.on("✗ Some clients will fail with this server")
        });
        lines.join("\n")
    }
}
