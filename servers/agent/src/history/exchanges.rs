//! The history as a person had it: a goal, the work on it, and how that ended.

use common::{Code, Error, Result};
use model::{Image, Step, ToolCall, ToolResult, Turn, tokens};

use super::summary::summarise;
use super::{CONTEXT, History, transcript};
use crate::job::Job;
use crate::models::Role;

const STOPPED: &str = "[The user stopped this turn.]";
const FAILED: &str = "[This turn failed.] ";
pub(super) const INTERRUPTED: &str = "[The program ended during this turn.]";
const TRANSCRIPT_BYTES: usize = 100_000;

#[derive(Default)]
pub struct Exchange {
    pub goal: String,
    pub images: Vec<Image>,
    pub calls: Vec<(ToolCall, ToolResult)>,
    /// Of one that was stopped, as far as it had come.
    pub answer: String,
    pub fate: Fate,
}

#[derive(Default, PartialEq)]
pub enum Fate {
    Answered,
    #[default]
    Stopped,
    Failed(String),
}

/// The places of the goals. Another program's turns have no mark, so there each of the user's is one.
fn goals(turns: &[Turn]) -> Vec<usize> {
    let mut is_marked = false;
    let is_goal = |turn: &Turn| {
        let Turn::User(text) = turn else { return false };
        is_marked |= text.contains(CONTEXT);
        text.contains(CONTEXT) || !is_marked
    };
    turns.iter().map(is_goal).enumerate().filter_map(|(at, is_goal)| is_goal.then_some(at)).collect()
}

impl Exchange {
    /// For a conversation that was had elsewhere.
    pub fn into_turns(self) -> [Turn; 2] {
        let text = match self.fate {
            Fate::Answered => self.answer,
            Fate::Stopped => STOPPED.to_owned(),
            Fate::Failed(why) => format!("{FAILED}{why}"),
        };
        [Turn::User(self.goal), Turn::Model(Step { text, ..Step::default() })]
    }

    pub fn all(mut turns: Vec<Turn>) -> Vec<Exchange> {
        let mut all: Vec<_> =
            goals(&turns).into_iter().rev().map(|at| Exchange::of(turns.split_off(at))).collect();
        all.reverse();
        all
    }

    fn of(turns: Vec<Turn>) -> Exchange {
        let mut exchange = Exchange::default();
        for (at, turn) in turns.into_iter().enumerate() {
            match turn {
                Turn::User(text) if at == 0 => {
                    exchange.goal = text.rsplit_once(CONTEXT).map_or(&*text, |(goal, _)| goal).to_owned()
                }
                // What was said before a note to the model was no answer.
                Turn::User(_) => (exchange.answer, exchange.fate) = Default::default(),
                Turn::Shown(images) => exchange.images = images,
                Turn::Model(step) if !step.calls.is_empty() => exchange.calls.extend(step.calls),
                Turn::Model(Step { ref text, .. }) if let Some(part) = text.strip_suffix(INTERRUPTED) => {
                    exchange.answer = part.trim_end().to_owned();
                    exchange.fate = Fate::Failed(INTERRUPTED.trim_matches(['[', ']']).to_owned());
                }
                Turn::Model(Step { text, .. }) => {
                    (exchange.answer, exchange.fate) =
                        match (text.strip_suffix(STOPPED), text.strip_prefix(FAILED)) {
                            (Some(part), _) => (part.trim_end().to_owned(), Fate::Stopped),
                            (_, Some(why)) => (String::new(), Fate::Failed(why.to_owned())),
                            _ => (text, Fate::Answered),
                        }
                }
            }
        }
        exchange
    }
}

impl History {
    /// They follow the next goal.
    pub fn show(&mut self, images: Vec<Image>) {
        self.carried = Vec::from_iter((!images.is_empty()).then_some(Turn::Shown(images)));
    }

    /// Whether there are turns to save.
    pub fn has_news(&self) -> bool {
        self.journal.as_ref().is_some_and(|new| !new.is_empty())
    }

    /// Records a goal that was stopped before the loop had begun, such as while its plan was made.
    pub fn keep_goal(&mut self, goal: &str) {
        if !self.has_news() {
            self.begin(goal, &[]);
        }
    }

    /// Ends a goal that got no answer, or the model would take it up again beside the next one.
    pub fn break_off(&mut self, said: &str, error: &Error) {
        let text = match error.code {
            Code::CANCELLED => format!("{said}\n\n{STOPPED}").trim_start().to_owned(),
            _ => format!("{FAILED}{}", error.message),
        };
        if self.has_news() {
            self.step(Step { text, ..Step::default() });
        }
    }

    /// Has a model summarise all but the last `kept` exchanges. `None` if there are no others.
    pub async fn condense(&mut self, job: &Job<'_>, role: Role, kept: usize) -> Result<Option<String>> {
        let starts = goals(&self.turns);
        if starts.len() <= kept {
            return Ok(None);
        }
        let cut = starts.get(starts.len() - kept).copied().unwrap_or(self.turns.len());
        let bytes = job.agent.options.context.budget().map_or(TRANSCRIPT_BYTES, |tokens| 2 * tokens as usize);
        let summary = summarise(job, role, "", self.summary.as_deref(), &self.turns[..cut], bytes).await?;
        self.goal.0.clear();
        self.fold_away(cut, summary.clone());
        Ok(Some(summary))
    }

    /// Estimated tokens, by what they are for.
    pub fn sizes(&self) -> [(&'static str, u64); 4] {
        let (mut user, mut model, mut results) = (0, 0, 0);
        for turn in &self.turns {
            let whole = tokens::of_turn(turn);
            let Turn::Model(step) = turn else {
                user += whole;
                continue;
            };
            let own: u64 = step.calls.iter().map(|(_, result)| tokens::of_text(&result.text)).sum();
            (model, results) = (model + whole - own, results + own);
        }
        let summary = self.summary.as_deref().map_or(0, tokens::of_text);
        [("Summary", summary), ("Your messages", user), ("The model's", model), ("Tool results", results)]
    }

    /// All that is kept, in about `bytes`.
    pub fn digest(&self, bytes: usize) -> String {
        transcript(&self.turns, bytes)
    }
}
