//! Joining a file's records to those of a store.

use std::collections::HashMap;

use common::{Call, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::Format;
use crate::record::{Entry, Link, Record, Revision, Space, Tier};
use crate::store::{Db, Facet};

const MAX_CONFLICTS: usize = 100;

/// What an import does with the file's entries.
#[derive(Default, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Merge {
    pub added: usize,
    pub unchanged: usize,
    /// With `overwrite`. The value that was there stays as history.
    pub replaced: usize,
    /// The store has another entry with that id, key or title, which stays.
    pub conflicts: usize,
    /// The first 100 of them, by their ids in the store.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflict_ids: Vec<String>,
    /// Notes that no longer fit in their file, and moved to the space `archive`.
    #[serde(skip_serializing_if = "common::is_default")]
    pub archived: usize,
    /// They seem to hold credentials, or are in a scope that `memoryscope` rules out.
    pub skipped: usize,
}

/// The entry in the store that `new` would stand in the place of.
fn rival(db: &Db, new: &Entry) -> Result<Option<Entry>> {
    if let Some(same) = db.entry(&new.id)? {
        return Ok(Some(same));
    }
    let is_beside = |old: &Entry| old.space == new.space && old.session == new.session;
    let is_undated = |entry: &Entry| entry.at == entry.created_at;
    let is_copy = |old: &Entry| {
        (old.tier, &old.key, &old.value, old.expires_at) == (new.tier, &None, &new.value, new.expires_at)
            && (old.at == new.at || (is_undated(old) && is_undated(new)))
    };
    Ok(match (&new.title, &new.key) {
        (Some(title), _) => db.entries(Facet::Title(title))?.pop(),
        (_, Some(key)) => db.entries_in(new.session.as_deref(), Facet::Key(key))?.into_iter().find(is_beside),
        _ => db
            .entries_in(new.session.as_deref(), Facet::Says(&new.value))?
            .into_iter()
            .find(|old| is_beside(old) && is_copy(old)),
    })
}

/// Whether `old` would be gone sooner with `new` in its place.
fn would_end(old: &Entry, new: &Entry) -> bool {
    !old.has_expired() && (new.has_expired() || (new.tier == Tier::Working && old.tier != Tier::Working))
}

pub fn merged(
    db: &Db,
    records: &[&Record],
    format: Format,
    overwrites: bool,
    mut merge: Merge,
    call: &Call,
) -> Result<Merge> {
    // All is looked up before anything is put, so that the file's entries are not each other's rivals.
    let (mut planned, mut heirs) = (Vec::new(), HashMap::new());
    for record in records {
        call.check()?;
        let Record::Entry(new) = record else { continue };
        let Some(mut old) = rival(db, new)? else {
            merge.added += 1;
            planned.push((*record).clone());
            continue;
        };
        let renamed = Entry { id: old.id.clone(), ..(**new).clone() };
        let is_copy = old.id != new.id && new.key.is_none() && new.title.is_none();
        heirs.insert(new.id.as_str(), Some(old.id.clone()));
        if old == renamed || is_copy || (format == Format::Graph && old.value == new.value) {
            merge.unchanged += 1;
        } else if (overwrites || (old.has_expired() && !new.has_expired())) && !would_end(&old, new) {
            merge.replaced += 1;
            if old.value != new.value {
                planned.push(old.supersede(String::new(), old.at)?);
            }
            planned.push(renamed.into());
        } else {
            // Another memory's history and links are not this one's.
            heirs.insert(new.id.as_str(), (old.id == new.id).then(|| old.id.clone()));
            merge.conflicts += 1;
            merge.conflict_ids.extend((merge.conflicts <= MAX_CONFLICTS).then_some(old.id));
        }
    }
    let heir = |id: &str| heirs.get(id).cloned().unwrap_or_else(|| Some(id.to_owned()));
    for record in records {
        let new = match (*record).clone() {
            Record::Entry(_) => None,
            Record::Revision(revision) => {
                heir(&revision.of).map(|of| Record::Revision(Revision { of, ..revision }))
            }
            Record::Link(link) => heir(&link.from)
                .zip(heir(&link.to))
                .filter(|(from, to)| from != to)
                .map(|(from, to)| Record::Link(Link::new(&from, &to, &link.r#type))),
            Record::Space(space) => {
                // An import never hides what the store has.
                let is_in_use = !db.heads(Facet::Space(&space.name))?.is_empty();
                let is_off =
                    matches!(db.record(&space.id)?, Some(Record::Space(Space { active: false, .. })));
                Some(Record::Space(Space { active: space.active || (is_in_use && !is_off), ..space }))
            }
        };
        let Some(new) = new else { continue };
        if db.record(new.id())?.is_none_or(|old| overwrites && matches!(old, Record::Space(_))) {
            planned.push(new);
        }
    }
    planned.into_iter().try_for_each(|record| call.check().and_then(|()| db.put(record)))?;
    Ok(merge)
}
