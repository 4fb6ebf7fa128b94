//! The models by their roles, and the client's own where there is none.

use std::sync::Arc;
use std::time::Duration;

use common::checkup::{Finding, Verdict};
use common::options::Secret;
use common::{Call, Code, Error, Result};
use model::{Definition, Finish, Limits, Listener, Model, Reply, Request, Turn, Usage, tokens};
use serde::Serialize;
use serde_json::{Value, json};

use crate::options::ModelOptions;

/// Sampling has no default.
const SAMPLED_TOKENS: u32 = 4096;
/// A local service may have to load the model first.
const CHECKUP_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Main,
    LowCost,
    Validator,
    Reflector,
    Decider,
}

pub struct Models([Option<Model>; 5]);

impl Models {
    pub fn new(options: &ModelOptions, limits: &Arc<Limits>) -> Result<Models> {
        let parsed = |text: &Option<Secret>, option| {
            text.as_ref().map(|text| Definition::parse(text.expose(), option)).transpose()
        };
        let mut main = parsed(&options.model, "model")?;
        if main.is_none()
            && let Some((definition, variable)) = Definition::from_keys()?
        {
            tracing::info!("Using {}, since {variable} is set. `model` chooses another.", definition.name());
            main = Some(definition);
        }
        let all = [
            main,
            parsed(&options.modellc, "modellc")?,
            parsed(&options.modelval, "modelval")?,
            parsed(&options.memoryreflectmodel, "memoryreflectmodel")?,
            parsed(&options.modeldec, "modeldec")?,
        ];
        all.iter()
            .flatten()
            .flat_map(|definition| &definition.notices)
            .for_each(|notice| tracing::warn!("{notice}"));
        Ok(Models(all.map(|definition| definition.map(|definition| Model::new(definition, limits.clone())))))
    }

    pub fn has(&self, role: Role) -> bool {
        self.0[role as usize].is_some()
    }

    /// The role whose model stands in for `wanted`.
    pub fn standing_in(&self, wanted: Role) -> Role {
        match wanted {
            _ if self.has(wanted) => wanted,
            Role::Reflector => self.standing_in(Role::LowCost),
            _ => Role::Main,
        }
    }

    pub fn get(&self, role: Role) -> Option<&Model> {
        self.0[role as usize].as_ref()
    }

    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flatten().flat_map(|model| &model.definition.secrets)
    }

    /// Fails unless there is a main model, or one to borrow.
    pub fn check(&self, call: &Call) -> Result<()> {
        if self.has(Role::Main) || call.can_sample() {
            return Ok(());
        }
        Err(Error::option(format!("No model is set. {}", Definition::how_to_set())))
    }

    /// Asks each model for one word.
    pub async fn examine(&self, call: &Call) -> Vec<Finding> {
        let mut findings = Vec::new();
        if !self.has(Role::Main) {
            let text = format!(
                "None is set, so the agent needs a client that lends its own. {}",
                Definition::how_to_set()
            );
            findings.push(Finding::new("model", Verdict::Doubtful, text));
        }
        let turns = [Turn::User("Reply with the word ok.".to_owned())];
        let request = Request { system: "Be brief.", turns: &turns, ..Request::default() };
        for (model, option) in
            self.0.iter().zip(["model", "modellc", "modelval", "memoryreflectmodel", "modeldec"])
        {
            let Some(model) = model else { continue };
            let reply = tokio::time::timeout(CHECKUP_PATIENCE, model.ask(&request, &|_| (), call)).await;
            let silent = || Error::new(Code::UNAVAILABLE, format!("No answer came in {CHECKUP_PATIENCE:?}."));
            let answered = reply
                .unwrap_or_else(|_| Err(silent()))
                .map(|_| format!("{} answers.", model.definition.name()));
            findings.push(Finding::of(option, answered, &format!("Check `{option}`.")));
        }
        findings
    }
}

/// With no `model`, it asks the client's.
pub async fn ask(
    model: Option<&Model>,
    request: &Request<'_>,
    listener: Listener<'_>,
    call: &Call,
) -> Result<Reply> {
    match model {
        Some(model) => model.ask(request, listener, call).await,
        None => sample(request, call).await,
    }
}

/// Tool calls are text here, since few clients take tools in sampling.
async fn sample(request: &Request<'_>, call: &Call) -> Result<Reply> {
    let message = |turn: &Turn| {
        let (role, text) = match turn {
            Turn::User(text) => ("user", text),
            Turn::Shown(_) => ("user", &crate::history::UNSEEN.to_owned()),
            Turn::Model(step) => ("assistant", &step.text),
        };
        json!({"role": role, "content": {"type": "text", "text": text}})
    };
    let params = json!({
        "systemPrompt": request.system,
        "messages": Value::from_iter(request.turns.iter().map(message)),
        "maxTokens": request.max_tokens.unwrap_or(SAMPLED_TOKENS),
    });
    let answer = tokio::select! {
        answer = call.sample(params) => answer?.unwrap_or_default(),
        cancelled = call.cancelled() => return Err(cancelled),
    };
    let blocks = answer["content"].as_array().map_or(std::slice::from_ref(&answer["content"]), Vec::as_slice);
    let text: String = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
    if text.trim().is_empty() {
        return Err(Error::new(Code::UNAVAILABLE, "The client's model gave no text."));
    }
    let usage = Usage {
        input_tokens: tokens::of_request(request),
        cached_tokens: 0,
        output_tokens: tokens::of_text(&text),
    };
    let finish = if answer["stopReason"] == "maxTokens" { Finish::Length } else { Finish::Done };
    Ok(Reply { text, usage, finish, ..Reply::default() })
}
