//! Keeps one supervisor started, since loading this program takes longer than most commands.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::sync::Arc;

use common::child;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::sandbox::Sandbox;
use crate::supervisor::{self, Orders, PASSED};

pub struct Standby {
    sandbox: Sandbox,
    environment: BTreeMap<OsString, OsString>,
    waiting: Mutex<Option<Child>>,
}

impl Standby {
    pub fn new(sandbox: Sandbox, environment: BTreeMap<OsString, OsString>) -> Arc<Standby> {
        Arc::new(Standby { sandbox, environment, waiting: Mutex::default() })
    }

    /// A supervisor that has been given `orders`.
    pub async fn order(self: &Arc<Self>, orders: &Orders) -> io::Result<Child> {
        let is_alive = |child: &mut Child| matches!(child.try_wait(), Ok(None));
        let waiting = self.waiting.lock().take().take_if(is_alive);
        let mut child = waiting.map_or_else(|| self.start(), Ok)?;
        child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&orders.framed()?).await?;
        let standby = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut waiting = standby.waiting.lock();
            *waiting = waiting.take().or_else(|| standby.start().ok());
        });
        Ok(child)
    }

    fn start(&self) -> io::Result<Child> {
        let mut command = Command::from(child::helper(supervisor::HELPER.name)?);
        for (name, value) in &self.environment {
            command.env(OsString::from_iter([PASSED.as_ref(), &**name]), value);
        }
        command.arg(serde_json::to_string(&self.sandbox)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    }
}
