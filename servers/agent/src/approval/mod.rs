//! Calls that wait for a person. Anything but a clear yes, in time, is a no.

mod signing;
mod waiting;
mod webhook;

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use common::options::Secret;
use common::text::{clip, quoted};
use common::{Call, Code, Error, Members, Result, random};
use model::ToolSpec;
use proxy_server::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::signing::SigningOptions;
pub use self::signing::{Purpose, SECRET_VARIABLE, Signer};
pub use self::waiting::{Waiting, Waits, WorkTimer};
use self::webhook::Webhook;
pub use self::webhook::WebhookHeaders;
use crate::job::Job;
use crate::record::Record;
use crate::seat::{Part, Seat};
use crate::shared::{CancelReason, Desk, Kind};
use crate::tools::{Globs, Target, names};

const OWN_TOOL: &str = "request_approval";
const ATTENDED_SECONDS: u64 = 60;
const WEBHOOK_SECONDS: u64 = 300;
/// A person cannot be expected to read more in a dialogue.
const MAX_SHOWN_BYTES: usize = 64 << 10;
const MAX_REASON_BYTES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
pub struct ApprovalOptions {
    /// Globs of the tools whose every call waits for an approval. Naming one of the shell's tools that run a command guards them all.
    requireapproval: Option<Vec<String>>,
    /// A webhook that decides. Without one, the caller is asked: on its stream, at the terminal, or by elicitation.
    approvalurl: Option<Secret>,
    /// Seconds after which an undecided call is denied. By default 60, or 300 with `approvalurl`.
    #[schemars(range(min = 1, max = 86_400))]
    approvaltimeout: Option<u64>,
    #[serde(flatten)]
    pub signing: SigningOptions,
    #[serde(skip)]
    #[schemars(skip)]
    pub headers: WebhookHeaders,
}

impl ApprovalOptions {
    /// Whether any call will wait for a decision.
    pub fn guards_calls(&self) -> bool {
        self.requireapproval.is_some()
    }
}

pub struct Approvals {
    pub guarded: Option<Globs>,
    webhook: Option<Webhook>,
    /// With a secret, what signs requests and checks decisions.
    pub signer: Option<Signer>,
    patience: Duration,
    record: Arc<Record>,
    checked: Once,
}

/// What is to be approved.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub tool_name: String,
    pub arguments: Members,
    pub origin: Cause,
    /// What the model has said of the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_intent: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    ConfigGate {
        matched_pattern: String,
    },
    AgentRequested {
        reason: String,
        #[serde(default)]
        agent_name: String,
    },
}

/// A request that waits for `POST /v1/approvals/{decision_id}`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pending {
    pub decision_id: String,
    #[serde(flatten)]
    pub request: Request,
    scope: Value,
    expires_at: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub approved: bool,
    pub reason: Option<String>,
    #[serde(default, rename = "arguments", skip_serializing, deserialize_with = "refuse_arguments")]
    _arguments: (),
}

impl Decision {
    pub fn new(approved: bool, reason: Option<String>) -> Decision {
        Decision { approved, reason, _arguments: () }
    }
}

/// Whoever sends them would think that the call runs with those.
fn refuse_arguments<'d, D: serde::Deserializer<'d>>(_: D) -> Result<(), D::Error> {
    Err(serde::de::Error::custom("a decision cannot change the `arguments`"))
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outcome {
    Approved,
    Denied { reason: Option<String> },
    TimedOut { waited_ms: u64 },
    Cancelled { reason: CancelReason },
    Errored { message: String },
}

impl From<Decision> for Outcome {
    fn from(Decision { approved, reason, .. }: Decision) -> Outcome {
        let reason = reason.map(|reason| clip(&reason, MAX_REASON_BYTES).into_owned());
        if approved { Outcome::Approved } else { Outcome::Denied { reason } }
    }
}

impl Outcome {
    /// For the model.
    pub fn into_result(self) -> Result<()> {
        let (code, why) = match self {
            Outcome::Approved => return Ok(()),
            Outcome::Denied { reason: None } => (Code::FORBIDDEN, "A person has denied it".to_owned()),
            Outcome::Denied { reason: Some(reason) } => {
                (Code::FORBIDDEN, format!("A person has denied it: {reason}"))
            }
            Outcome::TimedOut { .. } => (Code::TIMEOUT, "Nobody approved it in time".to_owned()),
            Outcome::Cancelled { .. } => (Code::CANCELLED, "It was cancelled".to_owned()),
            Outcome::Errored { message } => (Code::FORBIDDEN, format!("No approval could be had: {message}")),
        };
        Err(Error::new(
            code,
            format!("The call did not run. {}. Do not try to do it another way.", why.trim_end_matches('.')),
        ))
    }
}

impl Approvals {
    pub fn new(options: &ApprovalOptions, record: Arc<Record>) -> Result<Approvals> {
        let signer = Signer::new(&options.signing)?;
        let webhook = options
            .approvalurl
            .as_ref()
            .map(|url| Webhook::new(url.expose(), options.headers.clone(), signer.clone()))
            .transpose()?;
        let usual = if webhook.is_some() { WEBHOOK_SECONDS } else { ATTENDED_SECONDS };
        Ok(Approvals {
            guarded: options
                .requireapproval
                .as_ref()
                .map(|globs| Globs::new("requireapproval", globs))
                .transpose()?,
            patience: Duration::from_secs(options.approvaltimeout.unwrap_or(usual)),
            checked: Once::new(),
            webhook,
            signer,
            record,
        })
    }

    pub fn is_on(&self) -> bool {
        self.guarded.is_some()
    }

    /// A glob with a slip in it would guard nothing. `names` are those of all tools.
    pub fn warn_of_idle_globs(&self, names: impl FnOnce() -> Vec<String>) {
        let Some(globs) = &self.guarded else { return };
        self.checked.call_once(|| {
            globs.unmatched(&names()).into_iter().for_each(|glob| {
                tracing::warn!("No tool matches {}, which is to need an approval.", quoted(glob))
            })
        });
    }

    pub fn patience(&self) -> Option<Duration> {
        self.is_on().then_some(self.patience)
    }

    /// The names of the caller's headers that the webhook is sent.
    pub fn forwarded_headers(&self) -> impl Iterator<Item = &String> {
        self.webhook.iter().flat_map(|webhook| &webhook.headers.forwarded).map(|(_, taken)| taken)
    }

    fn intent(&self, seat: Option<&Seat>) -> Option<String> {
        let said = seat?.intent.lock();
        (!said.is_empty()).then(|| clip(&self.record.without_keys(&said), MAX_REASON_BYTES).into_owned())
    }

    /// Returns once this call may run.
    pub async fn clear(
        &self,
        tool: Subject<'_>,
        target: &Target,
        arguments: &Members,
        seat: Option<&Seat>,
        call: &Call,
    ) -> Result<()> {
        let of_parent = seat.and_then(|seat| seat.rights.asks_parent.as_ref());
        if (self.guarded.is_none() && of_parent.is_none()) || (names::is_own(tool) && tool.name == OWN_TOOL) {
            return Ok(());
        }
        target.check_visible()?;
        let agents = self.guarded.as_ref().and_then(|globs| globs.matching(&target.names));
        let parents = of_parent.and_then(|globs| globs.matching(&target.names));
        let request = |pattern: &str| Request {
            tool_name: tool.name.to_owned(),
            arguments: arguments.clone(),
            origin: Cause::ConfigGate { matched_pattern: pattern.to_owned() },
            tool_call_intent: self.intent(seat),
        };
        if let Some(pattern) = parents {
            self.ask_by(None, Duration::MAX, request(pattern), seat, call).await.into_result()?;
        }
        // Without a webhook, the parent is whom this would ask too.
        match agents.filter(|_| parents.is_none() || self.webhook.is_some()) {
            Some(pattern) => self.ask(request(pattern), seat, call).await.into_result(),
            None => Ok(()),
        }
    }

    pub async fn ask(&self, request: Request, seat: Option<&Seat>, call: &Call) -> Outcome {
        self.ask_by(self.webhook.as_ref(), self.patience, request, seat, call).await
    }

    async fn ask_by(
        &self,
        webhook: Option<&Webhook>,
        patience: Duration,
        request: Request,
        seat: Option<&Seat>,
        call: &Call,
    ) -> Outcome {
        let (_waiting, started) = (Waiting::in_seat(seat), Instant::now());
        let (desk, patience) =
            (seat.and_then(|seat| seat.origin.desk.as_ref()), patience.min(Duration::from_secs(86_400)));
        let Ok(decision_id) = new_decision_id() else {
            return Outcome::Errored { message: "It got no id".to_owned() };
        };
        let expires_at = crate::shared::iso(crate::now() + patience.as_millis() as u64);
        let pending = Pending { decision_id, request, scope: scope(seat), expires_at };
        let Pending { decision_id, request, scope, .. } = &pending;
        let mut news = json!({"decision_id": decision_id, "tool_name": request.tool_name, "origin": request.origin, "scope": scope});
        desk.iter().for_each(|desk| desk.announce(Kind::ApprovalRequested, &request.tool_name, news.clone()));
        let decided = match (webhook, desk) {
            (None, Some(desk)) => desk.park(&pending, patience, call).await,
            (Some(webhook), _) => {
                let request_id = seat.map_or(decision_id, |seat| &seat.origin.id);
                in_time(patience, call, webhook.ask(&pending, request_id, call.headers())).await
            }
            (None, None) => in_time(patience, call, elicited(request, patience, call)).await,
        };
        let waited_ms = started.elapsed().as_millis() as u64;
        let outcome = match decided {
            Ok(decision) => decision.into(),
            Err(error) if error.code == Code::TIMEOUT => Outcome::TimedOut { waited_ms },
            Err(error) if error.code == Code::CANCELLED => {
                Outcome::Cancelled { reason: desk.map_or(CancelReason::SenderDropped, Desk::cancel_reason) }
            }
            Err(error) => Outcome::Errored { message: error.message },
        };
        news["outcome"] = json!(outcome);
        news["duration_ms"] = waited_ms.into();
        self.record.approval(call.owner(), &news);
        desk.iter().for_each(|desk| desk.announce(Kind::ApprovalCompleted, &request.tool_name, news.clone()));
        outcome
    }
}

/// A UUID of version 7, as AURA's receivers expect. A signature covers it in this spelling.
fn new_decision_id() -> Result<String> {
    let time = format!("{:012x}", crate::now());
    let random = random::handle()?;
    Ok(format!("{}-{}-7{}-8{}-{}", &time[..8], &time[8..12], &random[..3], &random[3..6], &random[6..18]))
}

/// AURA's members, and besides them the `agent` and the `caller`.
fn scope(seat: Option<&Seat>) -> Value {
    let Some(seat) = seat else { return json!({"kind": "single"}) };
    let origin = &seat.origin;
    let mut scope = match seat.part {
        Part::Worker(task) => {
            json!({"kind": "worker", "run_id": origin.id, "task_id": task, "worker": seat.post.name})
        }
        _ if seat.coordinates() => json!({"kind": "coordinator", "run_id": origin.id}),
        _ => json!({"kind": "single"}),
    };
    if let Some(session) = origin.session_id.as_ref().or(origin.session.as_ref()) {
        scope["session_id"] = session.as_str().into();
    }
    scope["agent"] = origin.agent.as_str().into();
    scope["caller"] = json!(origin.desk.as_ref().map(|desk| &desk.labels));
    scope
}

async fn in_time(
    patience: Duration,
    call: &Call,
    asked: impl Future<Output = Result<Decision>>,
) -> Result<Decision> {
    tokio::select! {
        biased;
        cancelled = call.cancelled() => Err(cancelled),
        () = tokio::time::sleep(patience) => Err(Error::new(Code::TIMEOUT, "")),
        decision = asked => decision,
    }
}

/// `json` with the characters that are invisible, or that reorder what is shown, written as escapes.
fn with_visible_characters(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{ad}'
            | '\u{61c}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{feff}'
            | '\u{e0000}'..='\u{e007f}' => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    shown += &format!("\\u{unit:04x}");
                }
            }
            _ => shown.push(c),
        }
    }
    shown
}

async fn elicited(request: &Request, patience: Duration, call: &Call) -> Result<Decision> {
    let question = match &request.origin {
        Cause::AgentRequested { reason, .. } => {
            let action = request.arguments.get("action_description").and_then(Value::as_str);
            let context = request.arguments.get("context").map(common::json::to_text);
            let lines: Vec<_> =
                [action, Some(reason.as_str()), context.as_deref()].into_iter().flatten().collect();
            format!("The agent asks for your approval: {}", with_visible_characters(&lines.join("\n")))
        }
        Cause::ConfigGate { .. } => {
            format!(
                "Allow this call? {} {}",
                request.tool_name,
                with_visible_characters(&common::json::to_text(&json!(request.arguments)))
            )
        }
    };
    if question.len() > MAX_SHOWN_BYTES {
        return Err(Error::new(
            Code::TOO_LARGE,
            format!("A person is shown at most {MAX_SHOWN_BYTES} bytes."),
        ));
    }
    let approved = call
        .confirm(&format!("{question}\nWithout an answer in {} s, it is denied.", patience.as_secs()))
        .await?
        .ok_or_else(|| Error::new(Code::UNAVAILABLE, "There is nobody to ask."))?;
    Ok(Decision::new(approved, None))
}

#[derive(Deserialize, JsonSchema)]
pub struct AskArgs {
    /// What you mean to do
    #[schemars(length(max = 4000))]
    action_description: String,
    /// Why a person should decide
    #[schemars(length(max = 4000))]
    risk_rationale: String,
    /// Details for that person
    context: Option<Members>,
}

pub fn spec() -> ToolSpec {
    crate::tools::spec::<AskArgs>(
        OWN_TOOL,
        "Ask a person before a risky step. Tools that need an approval ask by themselves.",
    )
}

pub async fn tool(
    job: &Job<'_>,
    AskArgs { action_description, risk_rationale, context }: AskArgs,
) -> Result<String> {
    let approvals = job.agent.toolbox.approvals();
    let mut arguments = Members::new();
    arguments.insert("action_description".to_owned(), action_description.into());
    arguments.insert("risk_rationale".to_owned(), risk_rationale.as_str().into());
    if let Some(context) = context {
        arguments.insert("context".to_owned(), context.into());
    }
    let request = Request {
        tool_name: OWN_TOOL.to_owned(),
        arguments,
        origin: Cause::AgentRequested { reason: risk_rationale, agent_name: job.agent.card.name.clone() },
        tool_call_intent: approvals.intent(Some(&job.seat)),
    };
    approvals.ask(request, Some(&job.seat), &job.call).await.into_result()?;
    Ok("A person has approved it.".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approval_that_was_stored_without_an_agents_name_opens() {
        let stored = json!({
            "decision_id": "0199d0c0-1111-7222-8333-444455556666",
            "tool_name": "request_approval",
            "arguments": {},
            "origin": {"kind": "agent_requested", "reason": "It is live"},
            "scope": {"kind": "single", "session_id": null, "agent": "a", "caller": {}},
            "expires_at": "2026-01-01T00:00:00.000Z",
        });
        let pending = Pending::deserialize(stored).unwrap();
        assert!(
            matches!(pending.request.origin, Cause::AgentRequested { reason, .. } if reason == "It is live")
        );
    }
}
