//! Which images a request leaves out after a provider has refused it.
//!
//! The history keeps every image. A refusal that speaks of images starts a search for the fewest images without which the request is
//! taken, and only those are left out, until the next goal.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use common::console::style::count;
use common::{Error, Result};
use indexmap::IndexSet;
use model::{Image, Turn};
use xxhash_rust::xxh3::xxh3_64;

use super::{History, UNSEEN};
use crate::job::Job;

const UNSEEN_IN_RESULT: &str = "\n(An image came with it, which you cannot be shown.)";
/// How many of the newest images are each tried as the one that the provider cannot read.
const MAX_SINGLED_OUT: usize = 10;

/// Digests of images.
type ImageSet = HashSet<u64>;

#[derive(Default, Clone)]
pub struct ImageFilter {
    /// The images that the next request leaves out.
    omitted: ImageSet,
    /// The images that have been part of a request that was answered.
    accepted: ImageSet,
    /// What the last successful search found, which is the first guess of the next.
    last_found: ImageSet,
    search: Option<Search>,
}

#[derive(Clone)]
struct Search {
    /// The first refusal, which is the run's error if no trial is taken.
    refusal: Error,
    omitted_before: ImageSet,
    /// The sets of images that have yet to be left out, in turn.
    trials: VecDeque<ImageSet>,
}

fn digest(image: &Image) -> u64 {
    xxh3_64(image.data.as_bytes())
}

fn images_of(turn: &Turn) -> Vec<&Image> {
    match turn {
        Turn::User(_) => Vec::new(),
        Turn::Shown(images) => images.iter().collect(),
        Turn::Model(step) => step.calls.iter().flat_map(|(_, result)| &result.images).collect(),
    }
}

/// Takes the images that `is_omitted` out of `turn`. Returns a note to follow the turn, if it cannot hold one itself.
fn strip(turn: &mut Turn, is_omitted: impl Fn(&Image) -> bool) -> Option<Turn> {
    match turn {
        Turn::Shown(images) if images.iter().all(&is_omitted) => *turn = Turn::User(UNSEEN.to_owned()),
        Turn::Shown(images) if images.iter().any(&is_omitted) => {
            images.retain(|image| !is_omitted(image));
            return Some(Turn::User(UNSEEN.to_owned()));
        }
        Turn::Model(step) => {
            for (_, result) in
                step.calls.iter_mut().filter(|(_, result)| result.images.iter().any(&is_omitted))
            {
                result.images.retain(|image| !is_omitted(image));
                result.text += UNSEEN_IN_RESULT;
            }
        }
        _ => {}
    }
    None
}

impl ImageFilter {
    /// Gives every image another chance.
    pub(super) fn reset(&mut self) {
        self.omitted.clear();
        self.search = None;
    }

    /// `turns` without the images that are left out.
    pub fn apply<'t>(&self, turns: Cow<'t, [Turn]>) -> Cow<'t, [Turn]> {
        if self.omitted.is_empty() {
            return turns;
        }
        let mut filtered = Vec::new();
        for mut turn in turns.into_owned() {
            let note = strip(&mut turn, |image| self.omitted.contains(&digest(image)));
            filtered.push(turn);
            filtered.extend(note);
        }
        Cow::Owned(filtered)
    }

    /// The sets to leave out, the likeliest first. `sent` are the images of the refused request, the oldest first.
    fn trials(&self, sent: &IndexSet<u64>, refusal: &Error) -> VecDeque<ImageSet> {
        let new: Vec<u64> = sent.iter().copied().filter(|image| !self.accepted.contains(image)).collect();
        if !model::blames_images(refusal) {
            // A refusal that names no image costs none. It gets one more try, as a gateway's may pass by itself.
            return VecDeque::from_iter((!new.is_empty()).then(ImageSet::new));
        }
        let mut guesses =
            vec![sent.iter().copied().filter(|image| self.last_found.contains(image)).collect()];
        guesses.extend(new.iter().rev().take(MAX_SINGLED_OUT).map(|image| ImageSet::from([*image])));
        guesses.push(new.into_iter().collect());
        guesses.push(sent.iter().copied().collect());
        let mut trials = VecDeque::new();
        for guess in guesses {
            if !guess.is_empty() && !trials.contains(&guess) {
                trials.push_back(guess);
            }
        }
        trials
    }
}

impl History {
    /// The digests of the images that the next request has.
    fn sent_images(&self) -> IndexSet<u64> {
        let all = self.turns.iter().flat_map(images_of).map(digest);
        all.filter(|image| !self.images.omitted.contains(image)).collect()
    }

    /// Prepares the next try after a provider has refused a request. Fails if no image can be the cause.
    pub fn note_rejected(&mut self, job: &Job, refusal: Error) -> Result<()> {
        let mut search = self.images.search.take().unwrap_or_else(|| Search {
            trials: self.images.trials(&self.sent_images(), &refusal),
            omitted_before: self.images.omitted.clone(),
            refusal,
        });
        let Some(trial) = search.trials.pop_front() else {
            self.images.omitted = search.omitted_before;
            return Err(search.refusal);
        };
        if !trial.is_empty() {
            let images = count(trial.len(), "image");
            job.notice(format!("{} Trying again without {images}, for this goal only.", search.refusal));
        }
        self.images.omitted = &search.omitted_before | &trial;
        self.images.search = Some(search);
        Ok(())
    }

    /// Notes that a request was answered, which ends a search.
    pub fn note_accepted(&mut self, job: &Job) {
        // A durable run may have been given the reply from its journal, which proves nothing about the images.
        if job.seat.origin.journal.is_none() {
            let sent = self.sent_images();
            self.images.accepted.extend(sent);
        }
        if self.images.search.take().is_some() && !self.images.omitted.is_empty() {
            self.images.last_found = self.images.omitted.clone();
        }
    }

    /// Takes the images out of the oldest turn that has any, to make room. Returns how many that were.
    pub(super) fn drop_oldest_images(&mut self) -> usize {
        let Some(turn) = self.turns.iter_mut().find(|turn| !images_of(turn).is_empty()) else { return 0 };
        let dropped = images_of(turn).len();
        strip(turn, |_| true);
        dropped
    }
}
