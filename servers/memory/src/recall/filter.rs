//! Which passages a search may return. It applies before anything is ranked or counted.

use std::ops::Range;

use common::Result;
use jiff::Timestamp;

use crate::record::{Part, Scope, Section, Tier};
use crate::store::Facet;
use crate::view::{Source, View};

#[derive(Default)]
pub struct Filter {
    /// With none, the spaces that are switched on.
    pub space: Option<String>,
    pub kind: Option<String>,
    pub section: Option<Section>,
    pub tags: Vec<String>,
    pub scope: Option<Scope>,
    /// With none, all.
    pub tiers: Vec<Tier>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
    /// Takes what is in spaces that are switched off, and what has expired.
    pub takes_hidden: bool,
    /// Only the first of those.
    pub takes_all_spaces: bool,
}

/// By `seq`.
pub struct Mask(Vec<bool>);

impl Mask {
    pub fn admits(&self, seq: u32) -> bool {
        self.0.get(seq as usize) == Some(&true)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn drop_all(&mut self, seqs: Vec<u32>) {
        seqs.into_iter()
            .for_each(|seq| self.0.get_mut(seq as usize).into_iter().for_each(|flag| *flag = false));
    }

    fn keep_only(&mut self, seqs: Vec<u32>) {
        let mut kept = vec![false; self.0.len()];
        seqs.into_iter().filter(|seq| self.admits(*seq)).for_each(|seq| kept[seq as usize] = true);
        self.0 = kept;
    }
}

impl Filter {
    /// In microseconds.
    pub fn period(&self) -> Range<i64> {
        self.since.map_or(i64::MIN, Timestamp::as_microsecond)
            ..self.before.map_or(i64::MAX, Timestamp::as_microsecond)
    }

    /// One for each source.
    pub fn masks(&self, view: &View) -> Result<Vec<Mask>> {
        let mut off = view.declared_spaces()?;
        off.retain(|space| {
            !space.active && self.space.is_none() && !self.takes_hidden && !self.takes_all_spaces
        });
        let off: Vec<_> = off.iter().map(|space| Facet::Space(&space.name)).collect();
        view.sources.iter().map(|source| self.mask(source, view.session, &off)).collect()
    }

    fn mask(&self, source: &Source, session: &str, off: &[Facet]) -> Result<Mask> {
        let db = source.db;
        let seqs = |facet: Facet| {
            Ok::<_, common::Error>(
                db.postings(&facet.term())?.into_iter().map(|posting| posting.seq).collect::<Vec<_>>(),
            )
        };
        let last: Option<u32> = db.value("SELECT max(seq) FROM passages", [])?;
        let mut mask = Mask(vec![true; last.unwrap_or(0) as usize + 1]);
        let (mut of_others, own) = (seqs(Facet::Part(Part::Session))?, seqs(Facet::Session(session))?);
        of_others.retain(|seq| own.binary_search(seq).is_err());
        mask.drop_all(of_others);

        let mut unwanted = off.to_vec();
        let is_foreign = |part: &Part| !source.store.parts.contains(part);
        unwanted.extend(
            [Part::Global, Part::Session, Part::Profile].into_iter().filter(is_foreign).map(Facet::Part),
        );
        unwanted.extend((self.scope == Some(Scope::Global)).then_some(Facet::Part(Part::Session)));
        unwanted.extend(
            Tier::ALL
                .into_iter()
                .filter(|tier| !self.tiers.is_empty() && !self.tiers.contains(tier))
                .map(Facet::Tier),
        );
        for facet in unwanted {
            mask.drop_all(seqs(facet)?);
        }
        let wanted = [
            self.space.as_deref().map(Facet::Space),
            self.kind.as_deref().map(Facet::Kind),
            self.section.map(Facet::Section),
            (self.scope == Some(Scope::Session)).then_some(Facet::Session(session)),
        ];
        for facet in wanted.into_iter().flatten().chain(self.tags.iter().map(|tag| Facet::Tag(tag))) {
            mask.keep_only(seqs(facet)?);
        }
        if self.since.is_some() || self.before.is_some() {
            let Range { start, end } = self.period();
            mask.keep_only(db.rows(
                "SELECT seq FROM passages WHERE at >= ? AND at < ?",
                [start, end],
                |row| row.get(0),
            )?);
        }
        if !self.takes_hidden {
            let now = Timestamp::now().as_microsecond();
            mask.drop_all(db.rows("SELECT seq FROM passages WHERE expires <= ?", [now], |row| row.get(0))?);
        }
        Ok(mask)
    }

    /// The source and id of the `count` latest entries.
    pub fn latest(&self, view: &View, count: usize) -> Result<Vec<(usize, String)>> {
        let mut all = Vec::new();
        for (place, (source, mut mask)) in view.sources.iter().zip(self.masks(view)?).enumerate() {
            mask.drop_all(
                source
                    .db
                    .postings(&Facet::Continued.term())?
                    .into_iter()
                    .map(|posting| posting.seq)
                    .collect(),
            );
            let (Range { start, end }, mut found) = (self.period(), 0);
            let sql = "SELECT at, seq FROM passages WHERE at >= ? AND at < ? ORDER BY at DESC, seq DESC";
            source.db.scan(sql, [start, end], |row| {
                let (at, seq) = <(i64, u32)>::try_from(row)?;
                if mask.admits(seq) {
                    all.push((at, seq, place));
                    found += 1;
                }
                Ok(found < count)
            })?;
        }
        all.sort_unstable_by(|a, b| b.cmp(a));
        all.into_iter()
            .take(count)
            .map(|(_, seq, place)| Ok((place, view.sources[place].db.id_at(seq)?)))
            .collect()
    }
}
