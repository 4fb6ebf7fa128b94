//! Saves the graph again after this server's own changes, without holding them up.

use std::sync::Arc;
use std::time::Instant;

use common::Call;
use parking_lot::{Condvar, Mutex};

use crate::Editor;

#[derive(Default)]
pub struct Autosave {
    /// Of the last change that is not saved.
    changed_at: Mutex<Option<Instant>>,
    changed: Condvar,
    /// So that an exit waits for a save that has begun.
    saving: Mutex<()>,
}

impl Autosave {
    pub fn note_change(&self) {
        *self.changed_at.lock() = Some(Instant::now());
        self.changed.notify_all();
    }
}

impl Editor {
    pub(crate) fn start_autosave(self: &Arc<Self>) {
        let Some(quiet) = self.building.quiet_time().filter(|_| self.wiki.has_graph() && self.is_writable())
        else {
            return;
        };
        let editor = self.clone();
        std::thread::spawn(move || {
            loop {
                let mut changed_at = editor.autosave.changed_at.lock();
                match *changed_at {
                    None => editor.autosave.changed.wait(&mut changed_at),
                    Some(at) if at.elapsed() < quiet => {
                        _ = editor.autosave.changed.wait_until(&mut changed_at, at + quiet)
                    }
                    Some(_) => {
                        drop(changed_at);
                        editor.save_graph_if_due();
                    }
                }
            }
        });
    }

    pub fn save_graph_if_due(&self) {
        let _saving = self.autosave.saving.lock();
        let is_due = self.autosave.changed_at.lock().take().is_some() && self.building.quiet_time().is_some();
        if is_due && let Err(error) = self.save_graph_again(&Call::default()) {
            tracing::warn!("the graph is not saved. {error}");
        }
    }
}
