//! Keeping a request within the context: repeats go first, then old turns become a summary, then results shrink.

use std::collections::HashSet;

use common::console::style::count;
use common::options::number;
use common::text::clip;
use common::{Error, Result};
use model::{OVERFLOW, Request, Turn, Usage, tokens};
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::History;
use super::archive::VmOptions;
use super::summary::{summarise, summary_bytes};
use crate::job::Job;
use crate::models::Role;

/// Shares of the budget.
const DEDUPE_AT: f64 = 0.6;
const SUMMARISE_AT: f64 = 0.8;
const KEPT: f64 = 0.3;
const TRANSCRIPT: f64 = 0.6;
/// Of a request that a provider found too long.
const AFTER_OVERFLOW: f64 = 0.7;
const BYTES_A_TOKEN: f64 = 3.5;
/// Shorter texts are not worth replacing.
const SMALL_BYTES: usize = 1000;
const GUARDED_INLINE_BYTES: usize = 4096;
const USUAL_INLINE_BYTES: usize = 100_000;

#[derive(Deserialize, JsonSchema)]
pub struct ContextOptions {
    /// Tokens that a request may have. History is compacted from 60% of that. With 0, the model's window is
    /// used where it is known, and else history is compacted when the provider refuses it.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["maxcontent"]))]
    maxcontext: u64,
    /// Without `maxcontext`, assume `contextguardbudget`, and keep large results out of the context.
    #[serde(default)]
    contextguard: bool,
    /// The tokens that `contextguard` assumes.
    #[serde(default = "number::<32000>")]
    #[schemars(range(min = 1))]
    contextguardbudget: u64,
    /// A result of more bytes is kept in a file that the model can read in parts. By default 4,096 with
    /// `contextguard`, else `mcpproxythreshold`, else 100,000 or a quarter of `maxcontext`.
    #[schemars(range(min = 256))]
    toolresultmaxinline: Option<usize>,
    /// Have a model shorten a long goal first.
    #[serde(default)]
    pub compressgoal: bool,
    /// A goal of more tokens is long.
    #[serde(default = "number::<250>")]
    pub compressgoaltokens: u64,
    /// So is one of more characters.
    #[serde(default = "number::<1000>")]
    pub compressgoalchars: u64,
    #[serde(flatten)]
    pub vm: VmOptions,
}

impl ContextOptions {
    pub fn budget(&self) -> Option<u64> {
        Some(self.maxcontext)
            .filter(|tokens| *tokens > 0)
            .or(self.contextguard.then_some(self.contextguardbudget))
    }

    pub fn inline_bytes(&self, threshold: usize) -> usize {
        let usual = self
            .budget()
            .map_or(USUAL_INLINE_BYTES, |tokens| (tokens as usize).clamp(SMALL_BYTES, USUAL_INLINE_BYTES));
        let chosen = self.toolresultmaxinline.or(self.contextguard.then_some(GUARDED_INLINE_BYTES));
        chosen.into_iter().chain((threshold > 0).then_some(threshold)).min().unwrap_or(usual)
    }
}

pub struct Room {
    /// The operator's.
    budget: Option<u64>,
    /// What a refusal has shown.
    learnt: Option<u64>,
    /// The provider's count, over the estimate.
    scale: f64,
    last_size: u64,
    refusal: Option<Error>,
}

impl Room {
    pub fn new(budget: Option<u64>) -> Room {
        Room { budget, learnt: None, scale: 1.0, last_size: 0, refusal: None }
    }

    pub fn last_size(&self) -> u64 {
        self.last_size
    }

    pub fn learn(&mut self, request: &Request, usage: Usage) {
        self.scale = (usage.input_tokens as f64 / tokens::of_request(request).max(1) as f64).clamp(1.0, 3.0);
    }

    pub fn overflowed(&mut self, error: Error) {
        self.learnt = Some((self.last_size as f64 * AFTER_OVERFLOW) as u64);
        self.refusal = Some(error);
    }

    fn size(&self, history: &History, frame: u64) -> u64 {
        let turns: u64 = history.opening().iter().chain(&history.turns).map(tokens::of_turn).sum();
        ((frame + turns) as f64 * self.scale) as u64
    }

    /// Makes `history` fit beside `frame`. True if that has put a result into a file.
    ///
    /// Only the provider can tell that a request is past the model's `window`, so one that seems to be is still sent.
    pub async fn fit(
        &mut self,
        job: &Job<'_>,
        history: &mut History,
        frame: &Request<'_>,
        window: Option<u64>,
    ) -> Result<bool> {
        let has_tools = !frame.tools.is_empty();
        let frame = tokens::of_request(frame);
        let (before, mut has_spilled) = (self.size(history, frame), false);
        self.last_size = before;
        let Some(budget) = self.budget.or(window).into_iter().chain(self.learnt).min() else {
            return Ok(false);
        };
        let is_over =
            |history: &History, share: f64| self.size(history, frame) as f64 > budget as f64 * share;
        if is_over(history, DEDUPE_AT) {
            dedupe(history);
        }
        // The latest results are cut last, unless the provider has just refused them.
        if self.refusal.is_some() && is_over(history, SUMMARISE_AT) {
            has_spilled |= shrink(job, history, |history| is_over(history, SUMMARISE_AT)).await?;
        }
        let mut unsummarised = None;
        if is_over(history, SUMMARISE_AT) {
            unsummarised = fold(job, history, budget as f64 / self.scale).await.err();
            job.call.check()?;
        }
        has_spilled |= shrink(job, history, |history| is_over(history, 1.0)).await?;
        match unsummarised {
            Some(error) if is_over(history, 1.0) => {
                let message = format!("The history is too long, and could not be summarised. {error}");
                return Err(Error::new(error.code, message));
            }
            Some(error) => job.notice(format!("Summarising the history failed, so it is kept. {error}")),
            None => {}
        }
        while is_over(history, 1.0)
            && let dropped @ 1.. = history.drop_oldest_images()
        {
            job.notice(format!(
                "To fit the context, the model is no longer shown {}.",
                count(dropped, "image")
            ));
        }

        self.last_size = self.size(history, frame);
        if self.last_size < before {
            job.metrics.lock().compactions += 1;
            job.notice(format!(
                "The history is compacted, from about {before} tokens to {}.",
                self.last_size
            ));
        }
        let advice = if has_tools {
            "Shorten the goal, its piped input, the rules or the knowledge, or offer fewer tools with `mcpproxy=true`"
        } else {
            "Shorten the goal, its piped input, the rules or the knowledge"
        };
        match (self.refusal.take(), self.budget) {
            (Some(error), _) if self.last_size >= before => Err(Error::new(
                OVERFLOW,
                format!(
                    "{error} The prompt has about {before} tokens. Nothing is left to compact. {advice}, or use a larger model."
                ),
            )),
            (_, Some(budget)) if self.last_size > budget => Err(Error::new(
                OVERFLOW,
                format!(
                    "The prompt has about {} tokens, and the context {budget}. {advice}, or raise `maxcontext`.",
                    self.last_size
                ),
            )),
            _ => Ok(has_spilled),
        }
    }
}

/// Of results that are the same, the last one stays.
fn dedupe(history: &mut History) {
    let mut seen = HashSet::new();
    for (_, result) in history.steps_mut().rev().flat_map(|step| step.calls.iter_mut().rev()) {
        if result.text.len() > SMALL_BYTES && !seen.insert(xxh3_64(result.text.as_bytes())) {
            result.text = "(The same as a later result.)".to_owned();
        }
    }
}

/// Replaces all but the latest turns with a summary. If no model gives one, `history` stays as it is.
async fn fold(job: &Job<'_>, history: &mut History, budget: f64) -> Result<()> {
    let (mut cut, mut kept) = (history.turns.len(), 0);
    let last_step = history
        .turns
        .iter()
        .rposition(|turn| matches!(turn, Turn::Model(_)))
        .filter(|at| history.folded + at > history.goal.1);
    let must_keep = last_step.unwrap_or(history.goal.1.saturating_sub(history.folded));
    while cut > 0 {
        kept += tokens::of_turn(&history.turns[cut - 1]);
        if cut <= must_keep && kept as f64 > budget * KEPT {
            break;
        }
        cut -= 1;
    }
    let is_goal = |at: usize| history.folded + at == history.goal.1;
    let old: Vec<_> = history.turns[..cut]
        .iter()
        .enumerate()
        .filter(|(at, _)| !is_goal(*at))
        .map(|(_, turn)| turn.clone())
        .collect();
    let part_bytes = (budget * TRANSCRIPT * BYTES_A_TOKEN) as usize;
    if (old.iter().map(tokens::of_turn).sum::<u64>() as f64 * BYTES_A_TOKEN)
        < summary_bytes(part_bytes) as f64
    {
        return Ok(());
    }
    let by = |role| summarise(job, role, &history.goal.0, history.summary.as_deref(), &old, part_bytes);
    let mut summary = None;
    if job.agent.models.has(Role::LowCost) {
        summary = job.optional("Summarising with the low-cost model", by(Role::LowCost).await)?;
    }
    let summary = match summary {
        Some(summary) => summary,
        None => by(Role::Main).await?,
    };
    history.fold_away(cut, summary);
    Ok(())
}

/// Moves results into files, the largest first, while the history `is_over`.
async fn shrink(job: &Job<'_>, history: &mut History, is_over: impl Fn(&History) -> bool) -> Result<bool> {
    let mut has_spilled = false;
    while is_over(history) {
        let results = history.steps_mut().flat_map(|step| &mut step.calls).map(|(_, result)| result);
        let Some(largest) =
            results.filter(|result| result.text.len() > SMALL_BYTES).max_by_key(|result| result.text.len())
        else {
            break;
        };
        let notice = crate::tools::set_aside(job, &largest.text).await?;
        largest.text = clip(&notice, SMALL_BYTES - 4).into();
        has_spilled = true;
    }
    Ok(has_spilled)
}
