//! `orchestration=auto` and `modelstrategy=auto`: fitting the effort to the goal.

use common::Result;

use super::{CostOptions, Lock, Orchestration, Strategy, decisions};
use crate::goal::Goal;
use crate::job::Job;
use crate::models::Role;

/// The starts of English words. A goal in another language is graded by its shape alone, or by a model.
const ACTIONS: &str = "analy build compar creat debug deploy design fix implement integrat investigat migrat optimi refactor \
    research review test updat writ";
const SEQUELS: [&str; 6] = ["then", "after", "afterwards", "finally", "each", "every"];
const RISKS: &str = "billing credential delet deploy drop migrat overwrit payment production remov secur";
const CHECKS: &str = "check ensur test validat verif";
const GRADE: &str =
    "Does this goal take several dependent steps and careful reasoning? Reply with yes or no alone.";

#[derive(Clone, Copy)]
pub struct Choice {
    pub strategy: Strategy,
    pub has_gate: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Complexity {
    Low,
    Medium,
    High,
}

impl CostOptions {
    /// A subtask is never supervised itself.
    pub fn as_given(&self, leads: bool) -> Choice {
        let applies = |own: &Strategy| *own != Strategy::Auto && (leads || *own != Strategy::Supervised);
        Choice {
            strategy: self.modelstrategy.filter(applies).unwrap_or_default(),
            has_gate: self.evidencegate == Some(true),
        }
    }
}

fn count(words: &[String], starts: &str) -> usize {
    starts.split_whitespace().filter(|start| words.iter().any(|word| word.starts_with(start))).count()
}

fn words(goal: &str) -> Vec<String> {
    goal.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn complexity(goal: &str) -> Complexity {
    let words = words(goal);
    let items = goal
        .lines()
        .filter(|line| line.trim_start().starts_with(|c: char| c == '-' || c.is_ascii_digit()))
        .count();
    let sequels = words.iter().filter(|word| SEQUELS.contains(&word.as_str())).count();
    match count(&words, ACTIONS) + sequels.min(2) + items.min(3) + (goal.len() / 300).min(3) {
        0 => Complexity::Low,
        1 | 2 => Complexity::Medium,
        _ => Complexity::High,
    }
}

async fn graded(job: &Job<'_>, goal: &str) -> Result<Complexity> {
    let (guess, wish) = (complexity(goal), job.agent.options.cost.llmcomplexity);
    if guess != Complexity::Medium || wish == Some(false) {
        return Ok(guess);
    }
    let mut is_hard = decisions::whether(job, goal, GRADE).await?;
    if is_hard.is_none() && wish == Some(true) {
        let reply =
            job.optional("Grading the goal", job.consult(Role::LowCost, GRADE, goal.to_owned()).await)?;
        is_hard = reply.map(|(reply, _)| reply.trim().to_lowercase().starts_with("yes"));
    }
    Ok(is_hard.map_or(guess, |is_hard| if is_hard { Complexity::High } else { Complexity::Low }))
}

/// What the options leave open is settled here, once.
pub async fn choose(job: &Job<'_>, goal: &mut Goal) -> Result<()> {
    let (options, mut choice) = (&job.agent.options.cost, job.choice());
    let (is_auto, picks_models) =
        (options.orchestration == Orchestration::Auto, options.modelstrategy == Some(Strategy::Auto));
    if goal.is_chat || !(is_auto || picks_models) {
        return Ok(());
    }
    let (grade, words) = (graded(job, &goal.text).await?, words(&goal.text));
    let (is_hard, is_risky) = (grade == Complexity::High, count(&words, RISKS) > 0);
    if job.agent.models.has(Role::LowCost) && (picks_models || options.modelstrategy.is_none()) {
        let can_be_supervised =
            picks_models && options.modellock == Lock::Auto && job.agent.options.suits_a_contract(goal);
        let needs_contract = job.agent.options.contract.is_given() || (is_hard && count(&words, CHECKS) > 0);
        choice.strategy = match grade {
            _ if can_be_supervised && needs_contract => Strategy::Supervised,
            _ if is_hard || is_risky => Strategy::Advisor,
            Complexity::Low if picks_models => Strategy::Delegate,
            _ => Strategy::Default,
        };
    }
    if is_auto {
        choice.has_gate = options.evidencegate.unwrap_or(is_risky);
        if is_hard && choice.strategy != Strategy::Supervised && job.team().is_none() {
            goal.planning.suggest();
        }
    }
    // In a chat, most goals are simple, and nothing changes for them.
    let is_as_usual = choice.strategy == Strategy::Default && !choice.has_gate && !goal.planning.is_on();
    if grade != Complexity::Low || !is_as_usual {
        job.notice(format!(
            "The goal's complexity is {}{}: modelstrategy={} useplanning={} evidencegate={}.",
            format!("{grade:?}").to_lowercase(),
            if is_risky { ", with risks" } else { "" },
            common::json::plain(&serde_json::json!(choice.strategy)),
            goal.planning.is_on(),
            choice.has_gate
        ));
    }
    let _ = job.chosen.set(choice);
    Ok(())
}
