//! What a model may propose for a memory, and the checks that it must pass.

use std::collections::{BTreeMap, BTreeSet};

use common::text::{one_line, quoted};
use common::{Error, Result, credentials};
use serde::{Deserialize, Serialize};

use crate::gist::gist;
use crate::record::{Entry, Link, Record, Revision, Tier, derived_id, now};
use crate::store::Db;

const MAX_MERGED: usize = 8;
const MAX_INSIGHTS: usize = 5;
const MAX_VALUE_BYTES: usize = 4000;
const MIN_WORD_BYTES: usize = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase", deny_unknown_fields)]
pub enum Proposal {
    /// The first keeps its id. The others become its history.
    Merge {
        ids: Vec<String>,
        value: String,
    },
    /// `drop` becomes the history of `keep`.
    Resolve {
        keep: String,
        drop: String,
    },
    Insight {
        ids: Vec<String>,
        value: String,
    },
}

#[derive(Deserialize)]
pub struct Reply {
    pub proposals: Vec<Proposal>,
}

/// Numbers, and the starts of longer words.
fn words(text: &str) -> BTreeSet<String> {
    let lower = text.to_lowercase();
    let all = lower.split(|c: char| !c.is_alphanumeric()).flat_map(|word| match word {
        _ if word.contains(char::is_numeric) => vec![word.to_owned()],
        // These scripts put no spaces between words.
        _ if word.chars().any(|c| c >= '\u{e00}') => word.chars().map(String::from).collect(),
        _ if word.len() >= MIN_WORD_BYTES => vec![word.chars().take(5).collect()],
        _ => Vec::new(),
    });
    all.collect()
}

/// The part of `words` that `others` has too.
fn share(words: &BTreeSet<String>, others: &BTreeSet<String>) -> f64 {
    words.intersection(others).count() as f64 / words.len().max(1) as f64
}

impl Proposal {
    pub fn ids(&self) -> Vec<&String> {
        match self {
            Proposal::Merge { ids, .. } | Proposal::Insight { ids, .. } => ids.iter().collect(),
            Proposal::Resolve { keep, drop } => vec![keep, drop],
        }
    }

    /// How many memories it takes away.
    fn losses(&self) -> usize {
        if let Proposal::Insight { .. } = self { 0 } else { self.ids().len() - 1 }
    }

    fn objection(&self, entries: &[&Entry]) -> Option<&'static str> {
        let said: Vec<_> = entries.iter().map(|entry| words(&entry.value)).collect();
        let all: BTreeSet<_> = said.iter().flatten().cloned().collect();
        let (Proposal::Merge { value, .. } | Proposal::Insight { value, .. }) = self else {
            return match entries[0].at < entries[1].at {
                true => Some("keeps the older of the two"),
                false => (share(&said[1], &said[0]) < 0.25).then_some("drops a memory on another subject"),
            };
        };
        let new = words(value);
        let is_number = |word: &&String| word.contains(char::is_numeric);
        match self {
            _ if new.is_empty() || value.len() > MAX_VALUE_BYTES => {
                Some("has a text that is empty or too long")
            }
            _ if credentials::holds_credential(value) => Some("holds a credential"),
            _ if new.iter().filter(is_number).any(|number| !all.contains(number)) => {
                Some("has a number that no memory has")
            }
            Proposal::Insight { .. } => {
                (share(&new, &all) < 0.25).then_some("does not follow from its memories")
            }
            _ if all.iter().filter(is_number).any(|number| !new.contains(number)) => Some("loses a number"),
            _ if said.iter().any(|own| share(own, &new) < 0.5) || share(&new, &all) < 0.6 => {
                Some("does not say what its memories say")
            }
            _ => None,
        }
    }

    pub fn diff(&self, known: &BTreeMap<&str, &Entry>) -> String {
        let line =
            |mark: char, id: &String| format!("{mark}[{id}] {}\n", one_line(&known[id.as_str()].value));
        match self {
            Proposal::Merge { ids, value } => {
                ids.iter().map(|id| line('-', id)).collect::<String>()
                    + &format!("+[{}] {}\n", ids[0], one_line(value))
            }
            Proposal::Resolve { keep, drop } => line(' ', keep) + &line('-', drop),
            Proposal::Insight { value, .. } => format!("+[insight] {}\n", one_line(value)),
        }
    }

    /// `entries` are those of [`Proposal::ids`].
    pub fn make(&self, db: &Db, mut entries: Vec<Entry>) -> Result<()> {
        if let Proposal::Insight { value, .. } = self {
            let (session, space) = (entries[0].session.clone(), entries[0].space.clone());
            // The same insight is found once, however often it is dreamt.
            let id = derived_id(&["insight", session.as_deref().unwrap_or_default(), &gist(value)]);
            if db.entry(&id)?.is_none() {
                db.put(Entry {
                    id: id.clone(),
                    session,
                    space,
                    tags: vec!["insight".into()],
                    ..Entry::new(Tier::Durable, value.trim().into())?
                })?;
                entries
                    .iter()
                    .try_for_each(|entry| db.put(Record::Link(Link::new(&id, &entry.id, "derived_from"))))?;
            }
            return Ok(());
        }
        let mut heir = entries.remove(0);
        for gone in entries {
            db.hand_over(&gone.id, &heir.id)?;
            db.remove(&gone.id)?;
            let id = derived_id(&["merged", &gone.id]);
            db.put(Record::Revision(Revision {
                id,
                of: heir.id.clone(),
                value: gone.value,
                at: gone.at,
                superseded_at: now(),
            }))?;
            heir.tags
                .extend(gone.tags.into_iter().filter(|tag| !heir.tags.contains(tag)).collect::<Vec<_>>());
            heir.tier = if gone.tier == Tier::Durable { Tier::Durable } else { heir.tier };
            heir.expires_at = heir.expires_at.zip(gone.expires_at).map(|(own, other)| own.max(other));
            (heir.key, heir.kind) = (heir.key.or(gone.key), heir.kind.or(gone.kind));
            (heir.at, heir.confirmed_at) = (heir.at.max(gone.at), heir.confirmed_at.max(gone.confirmed_at));
        }
        if let Proposal::Merge { value, .. } = self
            && value.trim() != heir.value
        {
            db.put(heir.supersede(value.trim().to_owned(), heir.at)?)?;
        }
        db.put(heir)
    }
}

impl Reply {
    /// All of it, or why not. `shown` are the memories that the model was asked about.
    pub fn checked(self, shown: &[Entry]) -> Result<Vec<Proposal>> {
        let refuse = |why: &str| Err(Error::argument(format!("A proposal {why}.")));
        let mut changed = BTreeSet::new();
        for proposal in &self.proposals {
            let ids = proposal.ids();
            let found: Vec<_> =
                ids.iter().filter_map(|id| shown.iter().find(|entry| entry.id == **id)).collect();
            if let Some(id) = ids.iter().find(|id| found.iter().all(|entry| entry.id != ***id)) {
                return refuse(&format!("names {}, which it was not shown", quoted(id)));
            }
            if !(2..=MAX_MERGED).contains(&ids.iter().collect::<BTreeSet<_>>().len()) {
                return refuse(&format!("does not name 2 to {MAX_MERGED} memories"));
            }
            if found.iter().any(|entry| entry.space != found[0].space) {
                return refuse("joins memories of different spaces");
            }
            if proposal.losses() > 0 && !ids.iter().all(|id| changed.insert(*id)) {
                return refuse("changes a memory that is changed already");
            }
            if let Some(why) = proposal.objection(&found) {
                return refuse(why);
            }
        }
        let (losses, insights) = (
            self.proposals.iter().map(Proposal::losses),
            self.proposals.iter().filter(|own| own.losses() == 0),
        );
        if losses.sum::<usize>() > (shown.len() / 2).max(2) || insights.count() > MAX_INSIGHTS {
            return Err(Error::argument(format!(
                "It takes away over half of the memories, or has over {MAX_INSIGHTS} insights."
            )));
        }
        let mut all = self.proposals;
        // An insight's links then follow its memories into a merge.
        all.sort_by_key(|proposal| proposal.losses() > 0);
        Ok(all)
    }
}
