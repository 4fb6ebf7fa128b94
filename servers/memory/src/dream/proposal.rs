//! What a model may propose for a memory, and the checks that it must pass.

use std::collections::{BTreeMap, BTreeSet};

use common::text::{one_line, quoted};
use common::{Error, Result, credentials};
use serde::{Deserialize, Serialize};

use super::wording::{Wording, share};
use crate::gist::gist;
use crate::record::{Entry, Link, Record, Revision, Tier, derived_id, now};
use crate::store::Db;

const MAX_MERGED: usize = 8;
const MAX_INSIGHTS: usize = 5;
const MAX_VALUE_BYTES: usize = 4000;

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
        let said: Vec<_> = entries.iter().map(|entry| Wording::of(&entry.value)).collect();
        let keys: BTreeSet<_> = entries.iter().filter_map(|entry| entry.key.as_ref()).collect();
        if self.losses() > 0 && keys.len() > 1 {
            return Some("joins memories that have different keys");
        }
        let (Proposal::Merge { value, .. } | Proposal::Insight { value, .. }) = self else {
            let lasts = |entry: &Entry| entry.tier == Tier::Durable && entry.expires_at.is_none();
            return match (entries[0], entries[1]) {
                (keep, drop) if keep.at < drop.at => Some("keeps the older of the two"),
                (keep, drop) if lasts(drop) && !lasts(keep) => {
                    Some("drops a lasting memory for a passing note")
                }
                _ => (!said[1].is_like(&said[0])).then_some("drops a memory on another subject"),
            };
        };
        let new = Wording::of(value);
        let all: BTreeSet<_> = said.iter().flat_map(|own| &own.words).cloned().collect();
        let grounds = said.iter().filter(|own| !own.words.is_disjoint(&new.words)).count();
        match self {
            _ if new.words.is_empty() || value.len() > MAX_VALUE_BYTES => {
                Some("has a text that is empty or too long")
            }
            _ if credentials::holds_credential(value) => Some("holds a credential"),
            _ if !new.particulars.is_subset(&all) => Some("has a name or a number that no memory has"),
            Proposal::Insight { .. } => {
                (share(&new.words, &all) < 0.5 || grounds < 2).then_some("does not follow from its memories")
            }
            _ if said.iter().any(|own| !own.particulars.is_subset(&new.words)) => {
                Some("loses a name or a number")
            }
            _ if said.iter().any(|own| own.is_negated != new.is_negated) => Some("adds or loses a negation"),
            _ if said.iter().any(|own| !own.is_like(&said[0]) && !said[0].is_like(own)) => {
                Some("joins memories on different subjects")
            }
            _ if said.iter().any(|own| share(&own.words, &new.words) < 0.66)
                || !new.words.is_subset(&all) =>
            {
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
