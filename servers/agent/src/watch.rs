//! Whether a run is getting anywhere.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use common::text::quoted;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::job::Job;
use crate::options::StepOptions;
use crate::tools::Done;

/// What a repeated call counts for. One that waits and then brings news is following a job.
const SAME_RESULT: u32 = 20;
const NEW_RESULT: u32 = 10;
const AFTER_WAITING: u32 = 1;
const WAITING: Duration = Duration::from_secs(1);

/// How many equal calls earn a warning, and how many end the run.
#[derive(Clone, Copy)]
pub struct Repeats {
    pub nudge: u32,
    pub block: u32,
}

impl Default for Repeats {
    fn default() -> Repeats {
        Repeats { nudge: 2, block: 5 }
    }
}

/// `turn_depth`.
#[derive(Clone, Copy)]
pub struct Turns {
    pub depth: u64,
    /// With so many left, the model is told to wrap up.
    pub warned: u64,
}

pub struct Watch<'a> {
    options: &'a StepOptions,
    turns: Option<Turns>,
    bounds: Repeats,
    /// The fewest steps that anything allows, and what that is.
    cap: Option<(u64, &'static str)>,
    steps: u64,
    idle: u64,
    failed: u64,
    /// The last result of each call, by their hashes.
    seen: HashMap<u64, u64>,
    /// Since a new call last worked.
    repeats: HashMap<u64, u32>,
    stuck_on: Option<String>,
}

pub struct Standing {
    pub has_progressed: bool,
    pub is_repeating: bool,
    /// It has just been idle for `earlystopthreshold` steps, or for that many more.
    pub is_stalled: bool,
    /// Steps in a row whose calls all failed.
    pub failed: u64,
}

impl Standing {
    pub fn nudge(&self) -> Option<&'static str> {
        match self {
            Standing { is_repeating: true, .. } => {
                Some("You have made that very call before. Use its result, try something else, or answer.")
            }
            Standing { is_stalled: true, .. } => {
                Some("Your last steps achieved nothing. Take another approach, or answer with what you have.")
            }
            _ => None,
        }
    }
}

impl<'a> Watch<'a> {
    pub fn new(job: &Job<'a>, of_contract: Option<u64>) -> Watch<'a> {
        let (options, post) = (&job.agent.options.steps, &job.seat.post);
        let caps = [
            (Some(options.maxtotalsteps).filter(|steps| *steps > 0), "`maxtotalsteps`"),
            (post.turns.map(|turns| turns.depth), "`turn_depth`"),
            (job.seat.max_steps, "the caller's `maxsteps`"),
            (of_contract, "supervised work"),
        ];
        Watch {
            cap: caps.into_iter().filter_map(|(steps, name)| Some((steps?, name))).min(),
            turns: post.turns,
            bounds: post.repeats,
            options,
            steps: 0,
            idle: 0,
            failed: 0,
            seen: HashMap::new(),
            repeats: HashMap::new(),
            stuck_on: None,
        }
    }

    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn note(&mut self, done: &[Done]) -> Standing {
        let (mut has_progressed, mut is_repeating, mut in_step) = (false, false, HashSet::new());
        let [warned, enough] = [self.bounds.nudge, self.bounds.block].map(|calls| (calls - 1) * SAME_RESULT);
        for done in done {
            let mut arguments = Value::from(done.call.arguments.clone());
            arguments.sort_all_objects();
            let (call, result) = (
                xxh3_64(format!("{} {arguments}", done.call.name).as_bytes()),
                xxh3_64(done.result.text.as_bytes()),
            );
            let weight = match self.seen.insert(call, result) {
                _ if !in_step.insert(call) => continue,
                None => 0,
                Some(earlier) if earlier == result => SAME_RESULT,
                Some(_) if done.elapsed >= WAITING => AFTER_WAITING,
                Some(_) => NEW_RESULT,
            };
            if weight == 0 && !done.result.is_error {
                self.repeats.clear();
            }
            let count = self.repeats.entry(call).or_default();
            *count += weight;
            has_progressed |= !done.result.is_error
                && *count < SAME_RESULT.max(if weight == AFTER_WAITING { enough } else { 0 });
            is_repeating |= weight > AFTER_WAITING && *count >= warned;
            if *count >= enough {
                self.stuck_on = Some(done.call.name.clone());
            }
        }
        self.steps += 1;
        self.idle = if has_progressed { 0 } else { self.idle + 1 };
        self.failed = if done.iter().any(|done| !done.result.is_error) {
            0
        } else {
            self.failed + u64::from(!done.is_empty())
        };
        let is_stalled = self.idle > 0 && self.idle.is_multiple_of(self.options.earlystopthreshold);
        Standing {
            has_progressed,
            is_repeating: is_repeating && !has_progressed,
            is_stalled,
            failed: self.failed,
        }
    }

    pub fn warning(&self) -> Option<String> {
        let (turns, (cap, _)) = self.turns.zip(self.cap)?;
        match cap.saturating_sub(self.steps) {
            left if left == 0 || left > turns.warned => None,
            1 => Some("This is your last turn with tools. Wrap up, and give your result.".to_owned()),
            left => Some(format!("You have {left} turns with tools left. Begin to wrap up.")),
        }
    }

    /// Why the run must end, if it must.
    pub fn limit(&self) -> Option<String> {
        let maxsteps = self.options.maxsteps;
        match &self.stuck_on {
            Some(tool) => Some(format!("The model kept repeating the same call of {}.", quoted(tool))),
            None if self.idle >= maxsteps => {
                Some(format!("{maxsteps} steps in a row achieved nothing (`maxsteps`)."))
            }
            None => {
                let (steps, name) = self.cap.filter(|(steps, _)| self.steps >= *steps)?;
                Some(format!("The limit of {steps} steps is reached ({name})."))
            }
        }
    }
}
