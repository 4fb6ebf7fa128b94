//! Long answers that came as a message. An agent has no task to give them again by, so they are kept here.

use std::collections::VecDeque;
use std::sync::Arc;

use common::{Call, Code, Error, Result, random};
use parking_lot::Mutex;

const ID_PREFIX: &str = "kept-answer-";
const MAX_ANSWERS: usize = 100;
/// The latest answer stays, whatever its size.
const MAX_BYTES: usize = 64 << 20;

pub struct Answer {
    pub id: String,
    pub context_id: String,
    pub output: String,
    owner: String,
}

/// The oldest first.
#[derive(Default)]
pub struct Kept(Mutex<VecDeque<Arc<Answer>>>);

pub fn is_made_up(task_id: &str) -> bool {
    task_id.starts_with(ID_PREFIX)
}

impl Kept {
    /// Gives the id that stands for a task's.
    pub fn add(&self, context_id: String, output: String, call: &Call) -> Result<String> {
        let id = format!("{ID_PREFIX}{}", random::handle()?);
        let mut all = self.0.lock();
        all.push_back(Arc::new(Answer {
            id: id.clone(),
            context_id,
            output,
            owner: call.owner().to_owned(),
        }));
        let bytes = |all: &VecDeque<Arc<Answer>>| all.iter().map(|answer| answer.output.len()).sum::<usize>();
        while all.len() > MAX_ANSWERS || (all.len() > 1 && bytes(&all) > MAX_BYTES) {
            all.pop_front();
        }
        Ok(id)
    }

    pub fn get(&self, id: &str, call: &Call) -> Result<Arc<Answer>> {
        let found =
            self.0.lock().iter().find(|answer| answer.id == id && answer.owner == call.owner()).cloned();
        found.ok_or_else(|| {
            Error::new(Code::NOT_FOUND, "That answer is no longer kept, and the agent has no task for it.")
        })
    }
}
