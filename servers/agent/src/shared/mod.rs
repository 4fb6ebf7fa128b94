//! What replicas share: tasks, their events, and parked approvals. Each key holds its caller, so nobody finds another's.

mod desk;
mod news;
mod running;
mod store;
mod tasks;

use serde::{Deserialize, Serialize};

pub use self::desk::{CancelReason, Desk, Line};
pub use self::news::{Feed, Kind, News};
pub use self::running::Submission;
pub use self::store::{Store, StoreOptions};
pub use self::tasks::{Follower, Task, Tasks};

/// Of a task, here or on a worker, and of a subtask.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    #[default]
    Queued,
    Running,
    Completed,
    Failed,
    Cancelled,
    Timeout,
    /// A worker was lost, and may or may not have done it.
    Unknown,
}

impl Stage {
    pub fn is_over(self) -> bool {
        !matches!(self, Stage::Queued | Stage::Running)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub fn iso(millisecond: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(millisecond as i64).unwrap_or_default())
}
