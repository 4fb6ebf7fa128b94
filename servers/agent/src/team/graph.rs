//! `create_plan`: checking a graph of tasks, and running each as soon as those that it depends on are done.

use std::collections::HashSet;
use std::sync::Arc;

use common::text::{clip, prefix_chars, quoted};
use common::{Code, Error, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Ledger, Team};
use crate::crew::{Assignment, Progress};
use crate::events::Event;
use crate::job::Job;
use crate::seat::{Part, Post};
use crate::shared::Stage;

const MAX_TASKS: usize = 100;
/// Of the results that one task is given.
const MAX_INPUT_BYTES: usize = 100_000;
const MAX_REQUEST_BYTES: usize = 8000;

#[derive(Deserialize, JsonSchema)]
pub struct PlanArgs {
    tasks: Vec<Planned>,
}

#[derive(Deserialize, JsonSchema)]
struct Planned {
    /// A short name. By default, its number
    #[schemars(length(max = 50))]
    id: Option<String>,
    /// What to do, with all that the worker needs to know
    #[schemars(extend("x-aliases" = ["description", "goal"]))]
    task: String,
    worker: Option<String>,
    /// Ids of tasks, of this plan or an earlier one
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["dependencies", "dependsOn"]))]
    depends_on: Vec<String>,
}

#[derive(Default)]
pub struct Book {
    pub cycles: u64,
    faults: u64,
    /// The tasks of all plans. Of two with one id, the later counts.
    pub done: Vec<Finished>,
    planned: usize,
    /// How many of the planned tasks belong to earlier attempts at the goal, which the coordinator no longer sees.
    before_attempt: usize,
    /// By name.
    pub artifacts: IndexMap<String, String>,
}

impl Book {
    /// Gives a new attempt at the goal its own budget of plans, and its own ids. Artifacts stay.
    pub fn begin_attempt(&mut self) {
        self.cycles = 0;
        self.faults = 0;
        self.before_attempt = self.planned;
    }

    /// The id of a task that was given none.
    fn default_id(&self, number: usize) -> String {
        (number - self.before_attempt).to_string()
    }

    /// This attempt's latest task with that id.
    fn finished(&self, id: &str) -> Option<&Finished> {
        self.done.iter().rfind(|done| done.id == id && done.number > self.before_attempt)
    }
}

#[derive(Clone)]
pub struct Finished {
    pub id: String,
    pub number: usize,
    pub task: String,
    pub worker: String,
    pub progress: Progress,
}

struct Node {
    id: String,
    number: usize,
    task: String,
    post: Arc<Post>,
    needs: Vec<String>,
}

impl Node {
    fn finished(self, progress: Progress) -> Finished {
        Finished {
            id: self.id,
            number: self.number,
            task: self.task,
            worker: self.post.name.clone(),
            progress,
        }
    }
}

impl Team {
    fn checked(&self, book: &Book, PlanArgs { tasks }: PlanArgs) -> Result<Vec<Node>> {
        if !(1..=MAX_TASKS).contains(&tasks.len()) {
            return Err(Error::argument(format!("A plan has 1 to {MAX_TASKS} tasks.")));
        }
        let node = |(number, planned): (usize, Planned)| {
            let post = match (&planned.worker, &self.workers[..]) {
                (_, []) => Some(&self.general),
                (None, [only]) => Some(only),
                (wanted, all) => all.iter().find(|post| {
                    wanted.as_ref().is_some_and(|wanted| post.name.eq_ignore_ascii_case(wanted))
                }),
            };
            let names = || self.workers.iter().map(|post| post.name.as_str()).collect::<Vec<_>>().join(", ");
            let post = post
                .ok_or_else(|| Error::argument(format!("Each task needs a `worker`, one of: {}.", names())))?
                .clone();
            Ok(Node {
                id: planned.id.unwrap_or_else(|| book.default_id(number)),
                number,
                task: planned.task,
                post,
                needs: planned.depends_on,
            })
        };
        let nodes = (book.planned + 1..).zip(tasks).map(node).collect::<Result<Vec<_>>>()?;
        let mut open = HashSet::new();
        if let Some(twice) = nodes.iter().find(|node| !open.insert(&node.id)) {
            return Err(Error::argument(format!("Two tasks have the id {}.", quoted(&twice.id))));
        }
        let is_known = |id: &&String| open.contains(id) || book.finished(id).is_some();
        if let Some(unknown) = nodes.iter().flat_map(|node| &node.needs).find(|id| !is_known(id)) {
            return Err(Error::argument(format!(
                "A task depends on {}, and no task has that id.",
                quoted(unknown)
            )));
        }
        while let Some(ready) = nodes
            .iter()
            .find(|node| open.contains(&node.id) && node.needs.iter().all(|id| !open.contains(id)))
        {
            open.remove(&ready.id);
        }
        match open.into_iter().min() {
            Some(id) => {
                Err(Error::argument(format!("The task {} waits for a circle of dependencies.", quoted(id))))
            }
            None => Ok(nodes),
        }
    }

    fn admitted(&self, job: &Job, ledger: &Ledger, args: Result<PlanArgs>) -> Result<Vec<Node>> {
        let mut book = ledger.book.lock();
        if book.cycles >= self.max_cycles {
            return Err(Error::new(
                Code::FORBIDDEN,
                "No more plans are allowed. Answer from the results that you have.",
            ));
        }
        let nodes = match args.and_then(|args| self.checked(&book, args)) {
            Ok(nodes) => nodes,
            Err(error) if book.faults < self.max_retries => {
                book.faults += 1;
                return Err(error);
            }
            Err(_) => {
                job.notice("The coordinator gave no usable plan, so the request is one task.");
                let number = book.planned + 1;
                vec![Node {
                    id: book.default_id(number),
                    number,
                    task: ledger.goal.clone(),
                    post: self.general.clone(),
                    needs: Vec::new(),
                }]
            }
        };
        (book.cycles, book.faults, book.planned) = (book.cycles + 1, 0, book.planned + nodes.len());
        Ok(nodes)
    }

    pub(super) async fn run_plan(
        &self,
        job: &Job<'_>,
        ledger: &Ledger,
        args: Result<PlanArgs>,
    ) -> Result<String> {
        let mut waiting = self.admitted(job, ledger, args)?;
        let lines: Vec<_> = waiting
            .iter()
            .map(|node| format!("{} ({}): {}", node.id, node.post.name, clip(&node.task, 200)))
            .collect();
        job.tell(Event::Plan { text: &lines.join("\n") });
        job.end_phase();
        if let Some(narrator) = job.narrator() {
            narrator.plan_created(job, &ledger.goal, waiting.iter().map(|node| node.task.as_str()));
        }
        let mut open: HashSet<_> = waiting.iter().map(|node| node.id.clone()).collect();
        let (mut running, mut reports) = (FuturesUnordered::new(), Vec::new());
        loop {
            for node in waiting.extract_if(.., |node| node.needs.iter().all(|id| !open.contains(id))) {
                let started =
                    assigned(job, ledger, &node).and_then(|assignment| job.crew.start(job, assignment));
                running.push(async move {
                    node.finished(match started {
                        Ok(subtask) => subtask.ended().await,
                        Err(error) => Progress {
                            status: Stage::Failed,
                            error: Some(error.message),
                            ..Progress::default()
                        },
                    })
                });
            }
            let Some(mut done) = running.next().await else { break };
            open.remove(&done.id);
            if let Some(narrator) = job.narrator() {
                narrator.task_completed(job, done.number, &done.task, &done.worker, &done.progress);
            }
            let mut book = ledger.book.lock();
            reports.push((done.number, self.report(&mut done, &mut book)));
            book.done.push(done);
        }
        job.call.check()?;
        if let Some(narrator) = job.narrator() {
            narrator.plan_executed(job);
        }
        reports.sort();
        let left = self.max_cycles.saturating_sub(ledger.book.lock().cycles);
        let next = if left == 0 {
            "Answer now.".to_owned()
        } else {
            format!("Answer, or plan again: {left} more are allowed.")
        };
        Ok(reports.into_iter().map(|(_, report)| report).chain([next]).collect::<Vec<_>>().join("\n\n"))
    }

    /// For the coordinator. What is long becomes an artifact.
    fn report(&self, done: &mut Finished, book: &mut Book) -> String {
        let (keeping, trail) = (&self.keeping, std::mem::take(&mut done.progress.trail));
        let mut lines =
            vec![format!("## Task {} ({}): {}", done.id, done.worker, done.progress.status.name())];
        lines.extend(done.progress.error.clone());
        match &done.progress.answer {
            Some(answer) if answer.chars().count() > keeping.result_chars => {
                let name = format!("task-{}.md", done.number);
                lines.push(format!(
                    "{}\n(The whole result is the artifact {name}.)",
                    prefix_chars(answer, keeping.summary_chars)
                ));
                book.artifacts.insert(name, answer.clone());
            }
            answer => lines.extend(answer.clone()),
        }
        for (at, trace) in trail.into_iter().enumerate() {
            if keeping.shows_reasoning && !trace.thought.is_empty() {
                lines.push(format!("Why it called {}: {}", trace.tool, clip(&trace.thought, 300)));
            }
            if let Some(output) = trace.output {
                let name = format!("task-{}-call-{}.txt", done.number, at + 1);
                lines.push(format!("(What {} gave is the artifact {name}.)", trace.tool));
                book.artifacts.insert(name, output);
            }
        }
        lines.join("\n")
    }
}

/// Fails if a task that it depends on has.
fn assigned(job: &Job, ledger: &Ledger, node: &Node) -> Result<Assignment> {
    let mut notes =
        vec![format!("Your task is one part of this request: {}", clip(&ledger.goal, MAX_REQUEST_BYTES))];
    for id in &node.needs {
        let book = ledger.book.lock();
        let answer = book.finished(id).and_then(|done| done.progress.answer.as_ref());
        let answer = answer.ok_or_else(|| {
            Error::argument(format!("It did not run, since the task {} has no result.", quoted(id)))
        })?;
        notes.push(format!(
            "The result of the task {id}:\n{}",
            clip(answer, MAX_INPUT_BYTES / node.needs.len())
        ));
    }
    Ok(Assignment {
        notes,
        deadline: job.team().and_then(|team| team.time_limit),
        ..Assignment::new(job, node.task.clone(), Part::Worker(node.number), node.post.clone())
    })
}
