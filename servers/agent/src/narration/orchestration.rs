//! `aura.orchestrator.*`: a coordinator's plans, their tasks, and what it makes of the results.

use std::collections::HashMap;
use std::time::Instant;

use common::text::clip;

use super::wire::{AuraEvent, Timings};
use super::{Narrator, task_of};
use crate::crew::Progress;
use crate::job::Job;
use crate::shared::Stage;

const MAX_GAP_BYTES: usize = 200;

pub struct Orchestration {
    /// When the planning or the execution that is under way began.
    since: Instant,
    plans: u64,
    /// The latest plan, until the coordinator has said what follows it.
    iteration: Option<Iteration>,
    /// When each running task began, by its number.
    tasks: HashMap<usize, Instant>,
    has_asked_back: bool,
}

#[derive(Default)]
struct Iteration {
    timings: Timings,
    /// The tasks that have no result.
    gaps: Vec<String>,
}

impl Orchestration {
    pub fn new() -> Orchestration {
        Orchestration {
            since: Instant::now(),
            plans: 0,
            iteration: None,
            tasks: HashMap::new(),
            has_asked_back: false,
        }
    }

    pub fn count_call(&mut self, ms: u64) {
        if let Some(iteration) = &mut self.iteration {
            iteration.timings.tool_ms += ms;
        }
    }

    /// Ends the planning or the execution, and returns its milliseconds.
    fn lap(&mut self) -> u64 {
        std::mem::replace(&mut self.since, Instant::now()).elapsed().as_millis() as u64
    }
}

impl Narrator {
    /// What the coordinator has said beside its call, which may be nothing.
    fn rationale(&self, job: &Job) -> String {
        self.redacted(&job.seat.intent.lock())
    }

    /// Returns false if no plan was waiting for the coordinator's verdict.
    fn complete_iteration(&self, job: &Job, state: &mut Orchestration, will_replan: bool) -> bool {
        let Some(Iteration { timings, gaps }) = state.iteration.take() else { return false };
        let event = AuraEvent::IterationComplete { iteration: state.plans, will_replan, gaps, timings };
        self.send(Some(&job.seat), event);
        true
    }

    pub fn plan_created<'t>(&self, job: &Job, goal: &str, tasks: impl Iterator<Item = &'t str>) {
        let mut state = self.orchestration.lock();
        let is_replan = self.complete_iteration(job, &mut state, true);
        state.plans += 1;
        if is_replan {
            let trigger = "post_execute_create_plan";
            self.send(Some(&job.seat), AuraEvent::ReplanStarted { iteration: state.plans, trigger });
        }
        let timings = Timings { planning_ms: state.lap(), ..Timings::default() };
        state.iteration = Some(Iteration { timings, gaps: Vec::new() });
        let tasks: Vec<_> = tasks.map(|task| self.redacted(task)).collect();
        let event = AuraEvent::PlanCreated {
            goal: self.redacted(goal),
            routing_mode: if tasks.len() == 1 { "routed" } else { "orchestrated" },
            routing_rationale: self.rationale(job),
            tasks,
        };
        self.send(Some(&job.seat), event);
    }

    /// Tells nothing of an agent that is no worker, or of a second attempt at a task.
    pub(super) fn task_started(&self, job: &Job, description: &str) {
        let Some(task_id) = task_of(&job.seat) else { return };
        let mut state = self.orchestration.lock();
        if state.tasks.contains_key(&task_id) {
            return;
        }
        state.tasks.insert(task_id, Instant::now());
        let event = AuraEvent::TaskStarted {
            task_id,
            description: self.redacted(description),
            worker_id: job.seat.agent_id(),
            orchestrator_id: &job.seat.origin.id,
        };
        self.send(Some(&job.seat), event);
    }

    /// A task that never began, since one before it has failed, is only among the iteration's gaps.
    pub fn task_completed(
        &self,
        job: &Job,
        task_id: usize,
        task: &str,
        worker_id: &str,
        progress: &Progress,
    ) {
        let mut state = self.orchestration.lock();
        let success = progress.status == Stage::Completed;
        let duration_ms = state.tasks.remove(&task_id).map(|started| started.elapsed().as_millis() as u64);
        if let Some(iteration) = &mut state.iteration {
            iteration.timings.task_compute_ms += duration_ms.unwrap_or(0);
            if !success {
                iteration.gaps.push(clip(&self.redacted(task), MAX_GAP_BYTES).into_owned());
            }
        }
        let Some(duration_ms) = duration_ms else { return };
        let error = progress.error.as_ref().filter(|_| self.options.providererrors);
        let result = progress.answer.as_ref().or(error).and_then(|text| self.shown_result(text));
        let orchestrator_id = &job.seat.origin.id;
        let event =
            AuraEvent::TaskCompleted { task_id, worker_id, orchestrator_id, success, duration_ms, result };
        self.send(Some(&job.seat), event);
    }

    /// All tasks of the plan have ended, and the coordinator gets their results.
    pub fn plan_executed(&self, job: &Job) {
        let mut state = self.orchestration.lock();
        let execution_ms = state.lap();
        if let Some(iteration) = &mut state.iteration {
            iteration.timings.execution_ms = execution_ms;
        }
        self.send(Some(&job.seat), AuraEvent::Synthesizing { iteration: state.plans });
    }

    pub fn clarification_needed(&self, job: &Job, question: &str, options: &[String]) {
        self.orchestration.lock().has_asked_back = true;
        let options: Vec<_> = options.iter().map(|option| self.redacted(option)).collect();
        let event = AuraEvent::ClarificationNeeded {
            question: self.redacted(question),
            options: Some(options).filter(|options| !options.is_empty()),
            routing_rationale: self.rationale(job),
        };
        self.send(Some(&job.seat), event);
    }

    pub(super) fn coordinator_answered(&self, job: &Job, response: &str) {
        let mut state = self.orchestration.lock();
        self.complete_iteration(job, &mut state, false);
        if state.plans == 0 && !state.has_asked_back {
            let routing_rationale = self.rationale(job);
            self.send(Some(&job.seat), AuraEvent::DirectAnswer { response, routing_rationale });
        }
    }
}
