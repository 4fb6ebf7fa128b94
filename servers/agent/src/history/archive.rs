//! `historyvm`: every turn is kept exactly, and the model is sent references to the old ones.

use std::sync::Arc;

use common::text::{clip, one_line};
use common::{Error, Result};
use model::{Turn, tokens};
use parking_lot::{RwLock, RwLockReadGuard};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{History, outline};

/// The latest turns stay as they are.
const RECENT: usize = 8;
/// Turns are replaced so many at a time, since each change loses the provider's cache.
pub const BATCH: usize = 8;
const LARGE_BYTES: usize = 1000;
const PREVIEW_BYTES: usize = 160;

#[derive(Deserialize, JsonSchema)]
pub struct VmOptions {
    /// Replace old, large messages with references, which the model can read back exactly.
    #[serde(default)]
    historyvm: bool,
    /// Its one policy.
    #[serde(default, rename = "historyvmmode")]
    _mode: Mode,
    /// Only count what that would save, as `archivedTokens`.
    #[serde(default)]
    historyvmshadow: bool,
    /// With `historyvm`, replace all old turns with an outline, so that the prompt stops growing.
    #[serde(default)]
    contextvirtualization: bool,
    /// Only count what that would save.
    #[serde(default)]
    contextvirtualizationshadow: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// the user's messages and the latest turns are never replaced.
    #[default]
    Safe,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    References,
    Outline,
}

impl VmOptions {
    pub fn check(&self) -> Result<()> {
        match self {
            VmOptions { contextvirtualization: true, historyvm: false, .. } => {
                Err(Error::option("`contextvirtualization` needs `historyvm=true`."))
            }
            VmOptions { contextvirtualizationshadow: true, contextvirtualization: false, .. } => {
                Err(Error::option("`contextvirtualizationshadow` needs `contextvirtualization=true`."))
            }
            _ => Ok(()),
        }
    }

    /// What the model is sent.
    pub(crate) fn applied(&self) -> Option<Depth> {
        let outlines = self.contextvirtualization && !self.contextvirtualizationshadow;
        self.historyvm.then_some(if outlines { Depth::Outline } else { Depth::References })
    }

    /// What is counted.
    fn counted(&self) -> Option<Depth> {
        let depth = if self.contextvirtualization { Depth::Outline } else { Depth::References };
        (self.historyvm || self.historyvmshadow).then_some(depth)
    }
}

/// All turns of a conversation. A turn's number is its place.
#[derive(Clone, Default)]
pub struct Archive(Arc<RwLock<Vec<Turn>>>);

impl Archive {
    pub(super) fn add(&self, turn: Turn) {
        self.0.write().push(turn);
    }

    pub(super) fn turns(&self) -> RwLockReadGuard<'_, Vec<Turn>> {
        self.0.read()
    }
}

#[derive(Clone)]
pub(super) struct Vm {
    pub archive: Archive,
    applied: Option<Depth>,
    counted: Depth,
    /// The turns before this one are replaced.
    reached: usize,
    /// Their tokens as they were, and as references.
    whole: u64,
    referred: u64,
    saved: u64,
}

/// `turn` with references in place of its large texts.
fn referred(number: usize, turn: &Turn) -> Turn {
    let Turn::Model(step) = turn else { return turn.clone() };
    let (mut step, reference) = (step.clone(), |id: String, text: &str| {
        let preview = one_line(&clip(text, PREVIEW_BYTES));
        format!("[HISTORY_VM_REFERENCE id={id} bytes={}] {preview}", text.len())
    });
    // A signed reply must go back as it came.
    if step.text.len() > LARGE_BYTES && step.opaque.is_none() {
        step.text = reference(format!("t{number}"), &step.text);
    }
    for (at, (_, result)) in
        step.calls.iter_mut().enumerate().filter(|(_, (_, own))| own.text.len() > LARGE_BYTES)
    {
        result.text = reference(format!("t{number}.{}", at + 1), &result.text);
    }
    Turn::Model(step)
}

impl History {
    pub fn open_archive(&mut self, options: &VmOptions) {
        let shelved = std::mem::take(&mut self.shelved);
        if let Some(counted) = options.counted().filter(|_| self.vm.is_none()) {
            let archive = Archive(Arc::new(RwLock::new([shelved, self.turns.clone()].concat())));
            self.vm = Some(Vm {
                archive,
                applied: options.applied(),
                counted,
                reached: 0,
                whole: 0,
                referred: 0,
                saved: 0,
            });
        }
    }

    /// The turns in the archive, how many of them are references by now, and the tokens that this saves.
    pub fn vm_figures(&self) -> Option<(usize, usize, u64)> {
        self.vm.as_ref().map(|vm| (vm.archive.turns().len(), vm.reached, vm.saved))
    }

    pub fn archive(&self) -> Option<Archive> {
        self.vm.as_ref().map(|vm| vm.archive.clone())
    }

    /// Replaces the turns that have grown old, and gives the tokens that all such have saved.
    pub fn page_out(&mut self) -> u64 {
        let Some(vm) = &mut self.vm else { return 0 };
        let archive = vm.archive.clone();
        let all = archive.turns();
        let old = all.len().saturating_sub(RECENT) / BATCH * BATCH;
        if old <= vm.reached {
            return vm.saved;
        }
        for number in vm.reached..old {
            let brief = referred(number, &all[number]);
            vm.whole += tokens::of_turn(&all[number]);
            vm.referred += tokens::of_turn(&brief);
            if let Some(at) = number.checked_sub(self.folded).filter(|_| vm.applied.is_some()) {
                self.turns[at] = brief;
            }
        }
        vm.reached = old;
        let outline = (vm.counted == Depth::Outline).then(|| outline::of(&all[..old], self.goal.1));
        vm.saved = vm.whole.saturating_sub(outline.as_deref().map_or(vm.referred, tokens::of_text));
        if vm.applied == Some(Depth::Outline) && old > self.folded {
            self.turns.drain(..old - self.folded);
            (self.summary, self.folded) = (outline, old);
        }
        vm.saved
    }
}
