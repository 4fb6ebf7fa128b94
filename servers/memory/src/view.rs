//! The stores as one session sees them.

use std::collections::BTreeMap;

use common::text::{nearest, quoted};
use common::{Code, Error, Result};

use crate::record::{ARCHIVE, DEFAULT_SPACE, Entry, Link, Part, Record, Revision, Scope, Space};
use crate::store::{Db, Facet, Store};

#[derive(Clone, Copy)]
pub struct Source<'v> {
    pub db: &'v Db<'v>,
    pub store: &'v Store,
}

pub struct View<'v> {
    pub sources: &'v [Source<'v>],
    pub session: &'v str,
}

impl Source<'_> {
    pub fn holds(&self, entry: &Entry) -> bool {
        self.store.parts.contains(&entry.part())
    }

    /// The links from and to an entry.
    pub fn links(&self, id: &str) -> Result<Vec<Link>> {
        let link = |record| if let Record::Link(link) = record { Some(link) } else { None };
        Ok(self.db.records(Facet::LinksOf(id))?.into_iter().filter_map(link).collect())
    }
}

pub fn not_found(what: &str, name: &str) -> Error {
    Error::new(
        Code::NOT_FOUND,
        format!("No memory has the {what} {}. `memory_search` gives ids and keys.", quoted(name)),
    )
}

impl View<'_> {
    fn reaches(&self, source: &Source, entry: &Entry) -> bool {
        source.holds(entry) && entry.session.as_deref().is_none_or(|own| own == self.session)
    }

    /// Expired ones too.
    pub fn all_with(&self, facet: Facet) -> Result<Vec<Entry>> {
        let mut all = Vec::new();
        for source in self.sources {
            all.extend(source.db.entries(facet)?.into_iter().filter(|entry| self.reaches(source, entry)));
        }
        Ok(all)
    }

    pub fn with(&self, facet: Facet) -> Result<Vec<Entry>> {
        Ok(self.all_with(facet)?.into_iter().filter(|entry| !entry.has_expired()).collect())
    }

    /// The entries with this key, or else the document with this title. Expired ones too.
    pub fn all_called(&self, name: &str) -> Result<Vec<Entry>> {
        let keyed = self.all_with(Facet::Key(name))?;
        if keyed.is_empty() { self.all_with(Facet::Title(name)) } else { Ok(keyed) }
    }

    /// Even if it has expired.
    pub fn any(&self, id: &str) -> Result<Option<Entry>> {
        for source in self.sources {
            if let Some(entry) = source.db.entry(id)?.filter(|entry| self.reaches(source, entry)) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// The entry with this id, or else with this key. The session's own comes before a global one.
    pub fn named(&self, name: &str, space: Option<&str>) -> Result<Entry> {
        if let Some(entry) = self.any(name)?.filter(|entry| !entry.has_expired()) {
            return Ok(entry);
        }
        let living = self.all_called(name)?.into_iter().filter(|entry| !entry.has_expired());
        let mut keyed = in_one_space(living.collect(), space)?;
        keyed.sort_by_key(|entry| (entry.scope() == Scope::Session, entry.updated_at));
        keyed.pop().ok_or_else(|| not_found("id or key", name))
    }

    pub fn links(&self, id: &str) -> Result<Vec<Link>> {
        let mut all = indexmap::IndexMap::new();
        for source in self.sources {
            all.extend(source.links(id)?.into_iter().map(|link| (link.id.clone(), link)));
        }
        Ok(all.into_values().collect())
    }

    /// The latest first.
    pub fn history(&self, id: &str) -> Result<Vec<Revision>> {
        let mut all = Vec::new();
        for source in self.sources {
            let revision =
                |record| if let Record::Revision(revision) = record { Some(revision) } else { None };
            all.extend(source.db.records(Facet::HistoryOf(id))?.into_iter().filter_map(revision));
        }
        all.sort_by(|a, b| (b.superseded_at, &b.id).cmp(&(a.superseded_at, &a.id)));
        all.dedup();
        Ok(all)
    }

    /// Those that were described or switched.
    pub fn declared_spaces(&self) -> Result<Vec<Space>> {
        let Some(source) = self.sources.iter().find(|source| source.store.parts.contains(&Part::Global))
        else {
            return Ok(Vec::new());
        };
        let space = |record| if let Record::Space(space) = record { Some(space) } else { None };
        Ok(source.db.records(Facet::Spaces)?.into_iter().filter_map(space).collect())
    }

    /// A space also exists by being written to.
    pub fn spaces(&self) -> Result<Vec<Space>> {
        let mut names = vec![DEFAULT_SPACE.to_owned(), ARCHIVE.to_owned()];
        for source in self.sources {
            names.extend(source.db.values_of(Facet::Space(""))?);
        }
        let all = names.iter().map(|name| Space::new(name)).chain(self.declared_spaces()?);
        Ok(all.map(|space| (space.name.clone(), space)).collect::<BTreeMap<_, _>>().into_values().collect())
    }

    pub fn space(&self, name: &str) -> Result<Space> {
        let all = self.spaces()?;
        all.iter().find(|space| space.name == name).cloned().ok_or_else(|| {
            let near = nearest(name, all.iter().map(|space| space.name.as_str()), 10).join(", ");
            Error::new(Code::NOT_FOUND, format!("There is no space {}. The nearest: {near}.", quoted(name)))
        })
    }
}

/// Entries that share a key, as far as they are in `space`. With none, they must all be in the same one.
pub fn in_one_space(mut entries: Vec<Entry>, space: Option<&str>) -> Result<Vec<Entry>> {
    entries.retain(|entry| space.is_none_or(|space| entry.space() == space));
    let spaces: std::collections::BTreeSet<_> = entries.iter().map(Entry::space).collect();
    if spaces.len() > 1 {
        let choices: Vec<_> =
            entries.iter().take(10).map(|entry| format!("{} in {}", entry.id, entry.space())).collect();
        return Err(Error::new(
            Code::AMBIGUOUS,
            format!("Several spaces have that key. Give an id: {}.", choices.join(", ")),
        ));
    }
    Ok(entries)
}
