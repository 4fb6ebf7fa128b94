//! `head.json`, and the lease on it that keeps writers apart.
//!
//! Its holder rewrites it every few seconds. One that stays the same for longer is taken over, so no two clocks
//! have to agree.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use common::{Call, Code, Error, Result, home};
use parking_lot::{Mutex, MutexGuard};
use remote::{Content, Expected, Outcome, Remote, Write};
use serde::{Deserialize, Serialize};

use super::{delete_folder, unavailable};
use crate::write::NOT_MADE;
use crate::write::backup::Backup;
use crate::write::history::{Kept, newer_format};
use crate::write::ids::Ids;

const FORMAT: u32 = 1;
const HEAD: &str = "head.json";
const PROBE: &str = "probe";
const MAX_HEAD_BYTES: u64 = 16 << 20;
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Until then, a holder knows that nobody has taken over.
const SAFE_FOR: Duration = Duration::from_secs(4);
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(40);
/// Waiting writers only poll, so a busy one leaves them a gap now and then.
const LONGEST_STREAK: Duration = Duration::from_secs(1);
const GAP: Duration = Duration::from_millis(100);

#[derive(Default, Clone, Serialize, Deserialize)]
pub(super) struct Head {
    format: u32,
    /// An ETag only changes with the content.
    nonce: String,
    holder: Option<Holder>,
    pending: Option<Pending>,
    /// Newest first.
    pub changes: Vec<Kept>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Holder {
    process: String,
    /// Where it stages its change.
    folder: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pending {
    pub change: Kept,
    /// Of its steps.
    pub parts: usize,
}

/// A wiki on another machine, as this process writes it.
pub(crate) struct Shelf {
    pub pages: Remote,
    pub(super) history: Remote,
    /// Whether it can hold files that are no text.
    pub holds_files: bool,
    pub(super) backup: Backup,
    pub(super) ids: Ids,
    process: String,
    /// Calls of this process queue here, and not at the head.
    queue: Mutex<Queue>,
}

struct Queue {
    has_probed: bool,
    streak_began: Instant,
    last_turn_ended: Instant,
}

pub(super) struct Lease<'s> {
    shelf: &'s Shelf,
    held: Arc<Mutex<Held>>,
    queue: MutexGuard<'s, Queue>,
    _stop_renewing: mpsc::Sender<()>,
}

struct Held {
    history: Remote,
    holder: Holder,
    head: Head,
    version: String,
    renewed_at: Instant,
    /// It was given up or taken over.
    is_over: bool,
    /// The last request failed, so the head may or may not be as we wrote it.
    is_in_doubt: bool,
    has_staged: bool,
    /// The lease ended because the history was deleted, so no other writer knows of the pending change.
    is_orphaned: bool,
}

impl Shelf {
    pub fn new(pages: Remote, history: Remote, holds_files: bool, identity: &str) -> Shelf {
        let queue =
            Queue { has_probed: false, streak_began: Instant::now(), last_turn_ended: Instant::now() };
        let backup = Backup::of(&home::folder(), identity);
        let ids = Ids::of(None, &home::folder(), identity);
        Shelf { pages, history, holds_files, backup, ids, process: nonce(), queue: Mutex::new(queue) }
    }

    pub fn has_unfinished_change(&self) -> Result<bool> {
        let head = read(&self.history).map_err(|error| failed(&error))?;
        Ok(head.is_some_and(|(head, _)| head.pending.is_some()) || self.backup.exists())
    }

    /// Some servers accept conditions and ignore them, which would lose edits without a sign.
    fn probe(&self) -> io::Result<()> {
        let put = |expected| {
            self.history.write(Write { key: PROBE, expected, content: Content::Bytes(nonce().as_bytes()) })
        };
        let outdated = done(put(Expected::Anything)?)?.unwrap_or_default();
        done(put(Expected::Anything)?)?;
        match done(put(Expected::Nothing)?)?.or(done(put(Expected::Version(&outdated))?)?) {
            Some(_) => Err(io::Error::other("its server ignores the conditions that keep two writers apart")),
            None => Ok(()),
        }
    }
}

impl<'s> Lease<'s> {
    pub fn take(shelf: &'s Shelf, may_create: bool, call: &Call) -> Result<Option<Lease<'s>>> {
        let since = Instant::now();
        let keep_waiting = || {
            call.report("Waiting for another writer");
            let busy = || {
                Error::new(
                    Code::BUSY,
                    format!(
                        "Other writers have kept the wiki for {} s. Try again later.",
                        PATIENCE.as_secs()
                    ),
                )
            };
            if since.elapsed() > PATIENCE { Err(busy()) } else { call.check() }
        };
        let mut queue = loop {
            match shelf.queue.try_lock_for(POLL) {
                Some(queue) => break queue,
                None => keep_waiting()?,
            }
        };
        if queue.streak_began.elapsed() > LONGEST_STREAK || queue.last_turn_ended.elapsed() > GAP {
            std::thread::sleep(GAP.saturating_sub(queue.last_turn_ended.elapsed()));
            queue.streak_began = Instant::now();
        }
        let (history, mut unchanged) = (&shelf.history, (String::new(), Instant::now()));
        loop {
            let found = read(history).map_err(|error| failed(&error))?;
            if found.is_none() && !may_create && !shelf.backup.exists() {
                return Ok(None);
            }
            if !queue.has_probed {
                shelf.probe().map_err(|error| failed(&error))?;
                queue.has_probed = true;
            }
            let (old, version) = found.unwrap_or_default();
            if unchanged.0 != version {
                unchanged = (version.clone(), Instant::now());
            }
            let is_gone =
                |holder: &Holder| holder.process == shelf.process || unchanged.1.elapsed() > ABANDONED_AFTER;
            if old.holder.as_ref().is_none_or(is_gone) {
                let holder = Holder { process: shelf.process.clone(), folder: nonce() };
                let mut head = Head { format: FORMAT, holder: Some(holder.clone()), ..old.clone() };
                let renewed_at = Instant::now();
                if let Some(version) = write(history, &mut head, &version).map_err(|error| failed(&error))? {
                    let history = history.clone();
                    let held = Held {
                        history,
                        holder,
                        head,
                        version,
                        renewed_at,
                        is_over: false,
                        is_in_doubt: false,
                        has_staged: false,
                        is_orphaned: false,
                    };
                    let lease = Lease::renewed(shelf, held, queue);
                    let abandoned = old.holder.iter().filter(|holder| !old.names(&holder.folder));
                    abandoned.for_each(|holder| delete_folder(&shelf.history, &holder.folder));
                    return Ok(Some(lease));
                }
            }
            keep_waiting()?;
            std::thread::sleep(
                POLL.mul_f64(0.5 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX)),
            );
        }
    }

    fn renewed(shelf: &'s Shelf, held: Held, queue: MutexGuard<'s, Queue>) -> Lease<'s> {
        let (held, (stop, stopped)) = (Arc::new(Mutex::new(held)), mpsc::channel());
        let renewing = held.clone();
        std::thread::spawn(move || {
            while stopped.recv_timeout(RENEW_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
                // The holder learns of a failure from its own next request.
                let _ = renewing.lock().change(|_| {});
            }
        });
        Lease { shelf, held, queue, _stop_renewing: stop }
    }

    pub fn pending(&self) -> Option<Pending> {
        self.held.lock().head.pending.clone()
    }

    /// The id of the newest change in the history, or 0.
    pub fn newest_id(&self) -> u64 {
        self.held.lock().head.changes.first().map_or(0, |newest| newest.id)
    }

    pub fn next_change(&self, bytes: u64) -> Kept {
        let id = self.shelf.ids.next(self.newest_id());
        let mut held = self.held.lock();
        held.has_staged = true;
        Kept { id, bytes, name: held.holder.folder.clone() }
    }

    /// False if another writer has taken over, or the history has been deleted.
    pub fn commit(&self, pending: &Pending) -> io::Result<bool> {
        self.held.lock().change(|head| head.pending = Some(pending.clone()))
    }

    pub fn withdraw(&self) -> io::Result<()> {
        self.held.lock().insist(|head| head.pending = None)
    }

    /// Fails unless nobody can take over the pending change for some seconds more.
    pub fn check(&self) -> io::Result<()> {
        let mut held = self.held.lock();
        if held.is_over || held.renewed_at.elapsed() > SAFE_FOR { held.insist(|_| {}) } else { Ok(()) }
    }

    /// Adds the pending change to the history. If `prune` gives the changes that it dropped, the lease ends too.
    pub fn finish(&self, prune: impl FnOnce(&mut Vec<Kept>) -> Option<Vec<Kept>>) -> io::Result<Vec<Kept>> {
        let mut dropped = None;
        self.held.lock().insist(|head| {
            head.changes.splice(..0, head.pending.take().map(|pending| pending.change));
            dropped = prune(&mut head.changes);
            head.holder.take_if(|_| dropped.is_some());
        })?;
        Ok(dropped.unwrap_or_default())
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut held = self.held.lock();
        // Another request to a server that has just failed would only delay the error.
        let is_failing = held.is_in_doubt || held.history.is_failing() || self.shelf.pages.is_failing();
        if !is_failing && held.change(|head| head.holder = None).is_ok() {
            let folder = &held.holder.folder;
            if held.has_staged && !held.head.names(folder) {
                delete_folder(&held.history, folder);
            }
        }
        (held.is_over, self.queue.last_turn_ended) = (true, Instant::now());
    }
}

impl Held {
    /// False if the lease is over.
    fn change(&mut self, change: impl FnOnce(&mut Head)) -> io::Result<bool> {
        if self.is_in_doubt && !self.is_over {
            match read(&self.history)?.filter(|(head, _)| head.holder.as_ref() == Some(&self.holder)) {
                Some(found) => (self.head, self.version) = found,
                None => self.lose()?,
            }
        }
        if self.is_over {
            return Ok(false);
        }
        let (mut head, since) = (self.head.clone(), Instant::now());
        change(&mut head);
        self.is_in_doubt = true;
        let Some(version) = write(&self.history, &mut head, &self.version)? else {
            // A write whose answer was lost may have been made before the head was taken over.
            self.lose()?;
            return if head.pending.is_some() && !self.is_orphaned { Err(taken_over()) } else { Ok(false) };
        };
        (self.is_over, self.is_in_doubt) = (head.holder.is_none(), false);
        (self.head, self.version, self.renewed_at) = (head, version, since);
        Ok(true)
    }

    /// Ends a lease whose head is no longer ours.
    fn lose(&mut self) -> io::Result<()> {
        self.is_over = true;
        // No writer deletes the head, or takes over so soon. One that does take over keeps the change.
        let is_new =
            |head: &Head| self.renewed_at.elapsed() < ABANDONED_AFTER && !head.names(&self.holder.folder);
        self.is_orphaned = read(&self.history)?.is_none_or(|(head, _)| is_new(&head));
        Ok(())
    }

    /// An orphaned change goes on without the head, since each of its steps is conditional.
    fn insist(&mut self, change: impl FnOnce(&mut Head)) -> io::Result<()> {
        if self.change(change)? || self.is_orphaned { Ok(()) } else { Err(taken_over()) }
    }
}

impl Head {
    fn names(&self, folder: &str) -> bool {
        self.pending
            .iter()
            .map(|pending| &pending.change)
            .chain(&self.changes)
            .any(|kept| kept.name == folder)
    }
}

/// With its version.
pub(super) fn read(history: &Remote) -> io::Result<Option<(Head, String)>> {
    let Some(found) = history.get(HEAD, MAX_HEAD_BYTES)? else { return Ok(None) };
    let damaged = |error| io::Error::other(format!("{} is damaged ({error})", history.location(HEAD)));
    let stored: serde_json::Value = serde_json::from_slice(&found.bytes).map_err(damaged)?;
    if stored["format"].as_u64() > Some(FORMAT.into()) {
        return Err(io::Error::other(newer_format()));
    }
    Ok(Some((serde_json::from_value(stored).map_err(damaged)?, found.version)))
}

/// Gives the new version, unless the head no longer has `version`, which is empty for none.
fn write(history: &Remote, head: &mut Head, version: &str) -> io::Result<Option<String>> {
    head.nonce = nonce();
    let expected = if version.is_empty() { Expected::Nothing } else { Expected::Version(version) };
    done(history.write(Write { key: HEAD, expected, content: Content::Bytes(&serde_json::to_vec(head)?) })?)
}

fn done(outcome: Outcome) -> io::Result<Option<String>> {
    match outcome {
        Outcome::Done(version) => Ok(Some(version)),
        Outcome::Overtaken => Ok(None),
        Outcome::Refused(why) => Err(io::Error::other(why)),
    }
}

fn taken_over() -> io::Error {
    io::Error::other("this writer stalled, and another has taken over")
}

fn failed(error: &io::Error) -> Error {
    crate::store::own_error(error).unwrap_or_else(|| unavailable(error, NOT_MADE))
}

fn nonce() -> String {
    let random = getrandom::u64().unwrap_or_else(|_| std::process::id().into());
    format!("{:x}-{random:016x}", jiff::Timestamp::now().as_microsecond())
}
