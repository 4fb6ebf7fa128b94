//! What a run keeps beside its history: its state, its plan, and what its own tools leave for the loop.

use common::{Error, Members, Result};
use model::ToolCall;
use parking_lot::Mutex;
use serde_json::Value;

use super::Offer;
use crate::goal::Ending;
use crate::history::{Archive, History};
use crate::job::Job;
use crate::plan::{Planner, StepUpdate};
use crate::team::{ASKS_BACK, Ledger};

pub struct Board {
    state: Mutex<Members>,
    planner: Mutex<Option<Planner>>,
    pub ledger: Ledger,
    archive: Mutex<Option<Archive>>,
    /// The answer, where a tool has given it.
    conclusion: Mutex<Option<String>>,
    handover: Mutex<Vec<ToolCall>>,
}

impl Board {
    pub fn new(state: Members, goal: &str) -> Board {
        Board {
            state: Mutex::new(state),
            planner: Mutex::default(),
            ledger: Ledger::new(goal),
            archive: Mutex::default(),
            conclusion: Mutex::default(),
            handover: Mutex::default(),
        }
    }

    /// The state, and the calls for the caller to make.
    pub fn into_parts(self) -> (Members, Vec<ToolCall>) {
        (self.state.into_inner(), self.handover.into_inner())
    }

    /// Forgets what only held for the last attempt at the goal, whose history the next one does not have.
    pub fn begin_attempt(&self) {
        self.ledger.begin_attempt();
        self.state.lock().shift_remove(ASKS_BACK);
    }

    pub fn lend_archive(&self, archive: Option<Archive>) {
        *self.archive.lock() = archive;
    }

    pub fn archive(&self) -> Option<Archive> {
        self.archive.lock().clone()
    }

    pub fn conclude(&self, answer: String) {
        *self.conclusion.lock() = Some(answer);
    }

    pub fn hand_over(&self, call: ToolCall) {
        self.handover.lock().push(call);
    }

    pub fn is_handing_over(&self) -> bool {
        !self.handover.lock().is_empty()
    }

    /// What the run ends with, if this step has ended it.
    pub fn conclusion(&self) -> Option<String> {
        self.conclusion.lock().take().or_else(|| self.is_handing_over().then(String::new))
    }

    pub fn set_planner(&self, planner: Option<Planner>) {
        *self.planner.lock() = planner;
    }

    pub fn briefing(&self) -> Option<String> {
        let state = self.state.lock();
        (!state.is_empty()).then(|| format!("The state: {}", Value::from(state.clone())))
    }

    pub fn merge_state(&self, changes: Members) {
        let reached = changes.get("plan").and_then(|plan| plan["currentStep"].as_u64());
        if let Some((planner, step)) = self.planner.lock().as_mut().zip(reached) {
            planner.advance_to(step as usize);
        }
        let mut state = self.state.lock();
        for (key, value) in changes {
            if value.is_null() {
                state.shift_remove(&key)
            } else {
                state.insert(key, value)
            };
        }
    }

    pub fn update_plan(&self, update: StepUpdate) -> Result<String> {
        self.planner.lock().as_mut().ok_or_else(|| Error::argument("There is no plan."))?.update(update)
    }

    /// News for the model.
    pub async fn after_step(
        &self,
        job: &Job<'_>,
        history: &History,
        offer: &Offer,
        has_progressed: bool,
    ) -> Result<Option<String>> {
        let Some(mut planner) = self.planner.lock().take() else { return Ok(None) };
        let news = planner.after_step(job, history, offer, has_progressed).await;
        self.set_planner(Some(planner));
        news
    }

    /// A reminder, if the model answers before the plan is through.
    pub fn open_steps(&self) -> Option<String> {
        self.planner.lock().as_mut()?.reminder()
    }

    pub fn plan_shortfall(&self) -> Option<String> {
        self.planner.lock().as_ref()?.shortfall()
    }

    pub fn close_plan(&self, ending: Option<&Ending>) -> Result<()> {
        let Some(mut planner) = self.planner.lock().take() else { return Ok(()) };
        let saved = planner.close(ending);
        self.state.lock().insert("plan".into(), planner.as_data());
        saved
    }
}
