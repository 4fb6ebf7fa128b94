//! Working memory: its lifetimes, its caps, and how an entry of a session becomes global.

use common::{Call, Code, Result};

use crate::gist::gist;
use crate::memory::Memory;
use crate::record::{Entry, Part, Section, Tier, days_from_now};
use crate::store::{Db, Facet};
use crate::tools::write::{Fate, Written};

impl Memory {
    pub fn default_expiry(&self, entry: &Entry) -> Option<jiff::Timestamp> {
        let is_index = entry.tags.iter().any(|tag| tag.eq_ignore_ascii_case("index"));
        let days =
            if is_index { self.options.memoryindexttldays } else { self.options.memoryartifactttldays };
        (entry.tier == Tier::Working && entry.section == Some(Section::Artifacts) && days > 0.0)
            .then(|| days_from_now(days))
    }

    /// Evicts from the working memory of a session, or from the global one, until it is within its caps.
    pub fn compact(&self, db: &Db, session: Option<&str>) -> Result<Vec<String>> {
        let ids: Vec<_> = self.excess(db, session, None)?;
        db.erase(&ids)?;
        Ok(ids)
    }

    /// A new working entry evicts one other at most, however far over its caps a store has come.
    pub fn displace(&self, db: &Db, written: &Entry, fate: Fate) -> Result<Vec<String>> {
        if written.tier != Tier::Working || fate != Fate::Stored {
            return Ok(Vec::new());
        }
        let mut ids = self.excess(db, written.session.as_deref(), Some(written))?;
        ids.truncate(1);
        db.erase(&ids)?;
        Ok(ids)
    }

    /// The first to go comes first. For a `newcomer`, only its own section and the total count.
    fn excess(&self, db: &Db, session: Option<&str>, newcomer: Option<&Entry>) -> Result<Vec<String>> {
        let (per_section, in_all) = (self.options.memorymaxpersection, self.options.memorymaxentries);
        let mut counts = Vec::new();
        for section in Section::ALL {
            counts.push(db.heads(Facet::Pool(session, section))?.len());
        }
        let (mut total, mut candidates): (usize, _) = (counts.iter().sum(), Vec::new());
        for section in Section::ALL
            .into_iter()
            .filter(|section| total > in_all || counts[*section as usize] > per_section)
        {
            candidates
                .extend(db.entries(Facet::Pool(session, section))?.into_iter().map(|entry| (section, entry)));
        }
        let days = self.options.stale_days();
        candidates.retain(|(_, entry)| newcomer.is_none_or(|new| new.id != entry.id));
        candidates.sort_by_cached_key(|(section, entry)| {
            (!entry.has_expired(), !entry.is_stale(days), std::cmp::Reverse(*section), entry.confirmed_at)
        });
        let mut evicted: Vec<_> = candidates
            .extract_if(.., |(section, _)| {
                let is_over = counts[*section as usize] > per_section
                    && newcomer.is_none_or(|new| new.section == Some(*section));
                counts[*section as usize] -= usize::from(is_over);
                is_over
            })
            .collect();
        total -= evicted.len();
        evicted.extend(candidates.into_iter().take(total.saturating_sub(in_all)));
        Ok(evicted.into_iter().map(|(_, entry)| entry.id).collect())
    }

    /// `entry` and the others of any session with its key and value, if two runs have written them.
    pub fn confirmed_twins(&self, db: &Db, entry: &Entry) -> Result<Vec<Entry>> {
        let can_promote =
            entry.session.is_some() && !entry.runs.is_empty() && self.store(Part::Global).is_ok();
        let Some(key) = entry.key.as_deref().filter(|_| can_promote) else { return Ok(Vec::new()) };
        let mut twins = db.entries_with(Facet::Says(&entry.value), Facet::Key(key))?;
        let said = gist(&entry.value);
        twins.retain(|twin| {
            twin.session.is_some()
                && twin.space == entry.space
                && !twin.has_expired()
                && gist(&twin.value) == said
        });
        twins.sort_by_key(|twin| twin.id != entry.id);
        let is_confirmed = twins.iter().flat_map(|twin| &twin.runs).any(|run| *run != entry.runs[0]);
        Ok(if is_confirmed { twins } else { Vec::new() })
    }

    /// Makes the first of `twins` global, and then takes them all out of their sessions. A crash in between leaves
    /// a copy. What may not replace a durable value stays in its session.
    pub fn promote(&self, twins: &[Entry], is_dry: bool, call: &Call) -> Result<Option<Written>> {
        let Some(first) = twins.first() else { return Ok(None) };
        let sessions = self.store(Part::Session)?;
        let global = Entry { session: None, runs: Vec::new(), ..first.clone() };
        let written = self.store(Part::Global)?.try_out(is_dry, call, |db| {
            let (entry, fate) = self.settle(db, global.clone(), false)?;
            Ok(Written::new(&entry, fate, self.displace(db, &entry, fate)?))
        });
        let written = match written {
            Err(error) if error.code == Code::CONFLICT => return Ok(None),
            outcome if is_dry => return outcome.map(Some),
            outcome => outcome?,
        };
        sessions.write(&Call::default(), |db| {
            for twin in twins {
                if db.entry(&twin.id)?.is_some_and(|now| now.session.is_some() && now.value == twin.value) {
                    db.hand_over(&twin.id, &written.id)?;
                    db.remove(&twin.id)?;
                }
            }
            Ok(())
        })?;
        Ok(Some(Written { promoted: true, ..written }))
    }
}
