//! `deepresearch` and `outerloop`: the goal is worked again, from a fresh context, until its answer passes a review.

mod outer;

use std::path::{Path, PathBuf};

use common::durable::Access;
use common::options::{UserPath, yes};
use common::text::clip;
use common::{Error, Result};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::outer::{Outer, OuterOptions};
use crate::custom::files;
use crate::goal::{Ending, Goal, attempt};
use crate::history::History;
use crate::job::Job;
use crate::review::{self, Case, RECORD_BYTES, Review};
use crate::tools::{Board, Offer};

const USUAL_CRITERIA: &str = "The goal is met in full, and the record bears that out.";
const CARRIED_BYTES: usize = 20_000;
const MAX_LEARNINGS: usize = 30;

#[derive(Deserialize, JsonSchema)]
pub struct ResearchOptions {
    /// Have the answer reviewed, and work the goal again until it passes.
    #[serde(default)]
    deepresearch: bool,
    /// What it is reviewed by: a text, or a file. Giving it turns `deepresearch` on.
    #[schemars(extend("x-aliases" = ["valgoal"]))]
    validationgoal: Option<String>,
    /// The most attempts.
    #[schemars(range(min = 1, max = 1000), extend("default" = 3))]
    maxcycles: Option<u64>,
    /// `PASS` for the reviewer's verdict, or the least score, as in `score>=0.8`.
    #[schemars(extend("default" = "PASS"))]
    validationthreshold: Option<String>,
    /// Tell each attempt what was wrong with the earlier ones.
    #[serde(default = "yes")]
    persistlearnings: bool,
}

pub struct Cycles {
    criteria: String,
    least: Option<f64>,
    most: u64,
    learns: bool,
    outer: Option<Mutex<Outer>>,
    /// `outfileall`.
    pub report: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Cycle {
    answer: String,
    #[serde(flatten)]
    review: Review,
    /// Calls that may have changed something.
    changes: u64,
}

impl ResearchOptions {
    pub fn warn_if_idle(&self, has_cycles: bool) {
        if !has_cycles
            && (self.maxcycles.is_some() || self.validationthreshold.is_some() || !self.persistlearnings)
        {
            tracing::warn!(
                "`maxcycles`, `validationthreshold` and `persistlearnings` have no effect without `deepresearch`."
            );
        }
    }
}

impl Cycles {
    pub fn of_research(options: &ResearchOptions) -> Result<Option<Cycles>> {
        Cycles::new(options)
            .map(|cycles| Some(cycles).filter(|_| options.deepresearch || options.validationgoal.is_some()))
    }

    pub fn of_outer_loop(options: &ResearchOptions, mut outer: Outer) -> Result<Cycles> {
        if options.maxcycles.is_some() {
            return Err(Error::option(
                "With `outerloop`, give `outerloopmaxcycles` in place of `maxcycles`.",
            ));
        }
        let given = Cycles::new(options)?;
        let criteria = outer.settle(options.validationgoal.is_some().then(|| given.criteria.clone()))?;
        Ok(Cycles {
            most: outer.max_cycles(),
            criteria: criteria.unwrap_or(given.criteria.clone()),
            outer: Some(outer.into()),
            ..given
        })
    }

    fn new(options: &ResearchOptions) -> Result<Cycles> {
        let least = options
            .validationthreshold
            .as_ref()
            .map(|rule| rule.to_lowercase().replace(' ', ""))
            .filter(|rule| rule != "pass")
            .map(|rule| {
                let score = rule
                    .trim_start_matches("score")
                    .trim_start_matches(">=")
                    .parse()
                    .ok()
                    .filter(|score| (0.0..=1.0).contains(score));
                score.ok_or_else(|| {
                    Error::option("`validationthreshold` is PASS, or a score from 0 to 1, as in score>=0.8.")
                })
            });
        let criteria = options.validationgoal.as_deref().unwrap_or(USUAL_CRITERIA);
        let file = UserPath::from(criteria.to_owned());
        let is_path = !criteria.contains(char::is_whitespace)
            && !criteria.starts_with('@')
            && (criteria.contains('/') || files::has_ending(&file, &["md", "txt"]));
        let criteria = if is_path || file.is_file() { files::text(&file)? } else { files::inline(criteria)? };
        Ok(Cycles {
            criteria,
            least: least.transpose()?,
            most: options.maxcycles.unwrap_or(3),
            learns: options.persistlearnings,
            outer: None,
            report: None,
        })
    }

    fn briefing(&self, done: &[Cycle], instructions: Option<&str>) -> Vec<String> {
        let mut notes = vec![format!("Your answer will be reviewed by these criteria: {}", self.criteria)];
        notes.extend(instructions.map(|text| format!("Standing instructions:\n{text}")));
        if let Some(last) = done.last().filter(|_| self.learns) {
            let issues: indexmap::IndexSet<_> =
                done.iter().rev().flat_map(|cycle| &cycle.review.issues).collect();
            let listed: String =
                issues.into_iter().take(MAX_LEARNINGS).map(|issue| format!("\n- {issue}")).collect();
            notes.push(format!(
                "The last attempt did not pass. What it changed stays changed. Its answer:\n{}",
                clip(&last.answer, CARRIED_BYTES)
            ));
            notes.push(format!("What reviews have found, the latest first:{listed}"));
        }
        notes
    }

    /// `history` gets the last attempt.
    pub async fn repeat(
        &self,
        job: &Job<'_>,
        goal: &Goal,
        offer: &Offer,
        notes: &[String],
        board: &Board,
        history: &mut History,
    ) -> Result<Ending> {
        let (start, mut best) = (history.clone(), None::<(f64, Ending)>);
        let mut done = self.outer.as_ref().map(|outer| outer.lock().earlier()).unwrap_or_default();
        let shortfall = loop {
            let stop = self.outer.as_ref().and_then(|outer| outer.lock().stop(&done));
            match (done.last(), stop) {
                (Some(last), _) if last.review.passed => break None,
                (_, Some(why)) => break Some(why),
                _ if done.len() as u64 >= self.most => {
                    break Some(format!("No answer passed the review in {} cycles.", done.len()));
                }
                _ => job.notice(format!("Cycle {} of at most {}.", done.len() + 1, self.most)),
            }
            let instructions =
                self.outer.as_ref().map(|outer| outer.lock().instructions()).transpose()?.flatten();
            let (changes, notes) =
                (job.used().changes, [notes, &self.briefing(&done, instructions.as_deref())].concat());
            history.clone_from(&start);
            board.begin_attempt();
            let (ending, saved) = attempt(job, goal, offer.clone(), notes, board, history).await?;
            saved?;
            if board.is_handing_over() || goal.planning.stops_at_plan() {
                return Ok(ending);
            }
            let asked = [goal.text.clone()].into_iter().chain(instructions).collect::<Vec<_>>().join("\n\n");
            let case = Case {
                goal: &asked,
                criteria: &self.criteria,
                answer: &ending.printed,
                record: history.transcript(RECORD_BYTES),
            };
            let review = match &ending.reason {
                Some(reason) if !ending.has_answer() => Review::failed(reason),
                _ => match job.optional("The review", review::judge(job, case, self.least).await)? {
                    Some(review) => review,
                    None => {
                        return Ok(Ending { reason: Some("It could not be reviewed.".to_owned()), ..ending });
                    }
                },
            };
            let verdict = if review.passed { "It passes" } else { "It does not pass" };
            job.notice(
                format!("{verdict}, with a score of {:.2}. {}", review.score, review.issues.join(" "))
                    .trim_end(),
            );
            done.push(Cycle {
                answer: ending.printed.clone(),
                changes: job.used().changes - changes,
                review: review.clone(),
            });
            self.outer.iter().try_for_each(|outer| outer.lock().save(&done))?;
            self.report.iter().try_for_each(|path| write_report(path, &goal.text, &done))?;
            // In an outer loop, only the last answer tells how things now are.
            if review.passed
                || self.outer.is_some()
                || best.as_ref().is_none_or(|(score, _)| review.score >= *score)
            {
                best = Some((review.score, ending));
            }
        };
        let kept = || Ending::of_text(done.last().map(|last| last.answer.clone()).unwrap_or_default(), None);
        let ending = best.map_or_else(kept, |(_, ending)| ending);
        Ok(Ending { reason: shortfall.or(ending.reason), ..ending })
    }
}

fn write_report(path: &Path, goal: &str, done: &[Cycle]) -> Result<()> {
    files::write(path, &format!("{:#}\n", json!({"goal": goal, "cycles": done})), Access::Usual)
}
