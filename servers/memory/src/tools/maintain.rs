//! `memory_maintain`.

use std::collections::BTreeMap;

use common::{Call, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, runtime};
use crate::memory::Memory;
use crate::recall::Filter;
use crate::record::{Part, Record, Section, Tier, days_from_now, name_of, now};
use crate::store::{Db, Facet, Store};
use crate::view::View;

const MAX_IDS: usize = 200;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MaintainArgs {
    #[schemars(extend("x-aliases" = ["action"]))]
    pub op: Option<Op>,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Status,
    Compact,
    Sweep,
    Promote,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Maintained {
    #[serde(flatten)]
    pub status: Option<Status>,
    /// By what befell them: `evicted`, `archived`, `expired`, `idle`, `stale` or `promoted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "is_default")]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub what: &'static str,
    pub count: usize,
    /// The first 200.
    ids: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    stores: Vec<String>,
    session: String,
    /// The global entries, and this session's.
    entries: usize,
    tiers: BTreeMap<String, usize>,
    /// Working entries by section, in the global scope and in this session.
    working: BTreeMap<&'static str, BTreeMap<String, usize>>,
    files: Vec<File>,
    /// How many sessions have entries.
    sessions: usize,
    expired: usize,
    /// With the option `embedding`.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding: Option<meaning::Coverage>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct File {
    file: &'static str,
    bytes: usize,
    limit_bytes: usize,
}

type Befallen = Vec<(&'static str, Vec<String>)>;

impl Memory {
    pub fn maintain(&self, args: MaintainArgs, call: &Call) -> Result<Maintained> {
        let MaintainArgs { op, dry_run, caller } = args;
        let mut befallen = Vec::new();
        match op.unwrap_or(Op::Status) {
            Op::Status => {
                let embedding = self.current_coverage(call)?;
                let status = Status { embedding, ..self.read(&caller.session, |view| self.status(view))? };
                return Ok(Maintained { status: Some(status), changes: None, dry_run: false });
            }
            Op::Promote => befallen.push(("promoted", self.promote_sections(&caller, dry_run, call)?)),
            op => {
                for store in &self.stores {
                    befallen.extend(store.try_out(dry_run, call, |db| {
                        db.wipes.set(true);
                        if op == Op::Sweep { self.sweep(store, db) } else { self.compact_all(store, db) }
                    })?);
                }
            }
        }
        let mut by_fate = indexmap::IndexMap::<_, Vec<_>>::new();
        befallen.into_iter().for_each(|(what, ids)| by_fate.entry(what).or_default().extend(ids));
        let change = |(what, ids): (_, Vec<_>)| Change {
            what,
            count: ids.len(),
            ids: ids.into_iter().take(MAX_IDS).collect(),
        };
        Ok(Maintained {
            status: None,
            changes: Some(by_fate.into_iter().filter(|(_, ids)| !ids.is_empty()).map(change).collect()),
            dry_run,
        })
    }

    pub fn sessions(view: &View) -> Result<Vec<String>> {
        let source = view.sources.iter().find(|source| source.store.parts.contains(&Part::Session));
        source.map_or(Ok(Vec::new()), |source| source.db.values_of(Facet::Session("")))
    }

    fn status(&self, view: &View) -> Result<Status> {
        let (mut tiers, mut working, mut files) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let masks = Filter { takes_hidden: true, ..Filter::default() }.masks(view)?;
        let count = |facet| {
            let mut each = view.sources.iter().zip(&masks);
            each.try_fold(0, |sum, (source, mask)| {
                Result::<_>::Ok(
                    sum + source.db.heads(facet)?.into_iter().filter(|seq| mask.admits(*seq)).count(),
                )
            })
        };
        for tier in Tier::ALL {
            tiers.insert(name_of(tier), count(Facet::Tier(tier))?);
            if let Some(file) = tier.file() {
                files.push(File {
                    bytes: runtime::text(&runtime::notes(view, tier)?).len(),
                    limit_bytes: self.options.runtimememory.of(tier),
                    file,
                });
            }
        }
        for (scope, session) in [("global", None), ("session", Some(view.session))] {
            let sections: &mut BTreeMap<_, _> = working.entry(scope).or_default();
            for section in Section::ALL {
                sections.extend(
                    Some(count(Facet::Pool(session, section))?)
                        .filter(|count| *count > 0)
                        .map(|count| (name_of(section), count)),
                );
            }
        }
        let mut overdue = 0;
        for source in view.sources {
            overdue += expired(source.store, source.db)?.len();
        }
        Ok(Status {
            stores: self.stores.iter().map(|store| store.name.replace('`', "")).collect(),
            session: view.session.to_owned(),
            entries: tiers.values().sum(),
            sessions: Memory::sessions(view)?.len(),
            expired: overdue,
            embedding: None,
            tiers,
            working,
            files,
        })
    }

    fn compact_all(&self, store: &Store, db: &Db) -> Result<Befallen> {
        let mut befallen = Vec::new();
        if store.parts.contains(&Part::Global) {
            befallen.push(("evicted", self.compact(db, None)?));
        }
        for session in
            db.values_of(Facet::Session(""))?.iter().filter(|_| store.parts.contains(&Part::Session))
        {
            befallen.push(("evicted", self.compact(db, Some(session))?));
        }
        for (tier, _) in [(Tier::User, Part::Profile), (Tier::Memory, Part::Global)]
            .into_iter()
            .filter(|(_, part)| store.parts.contains(part))
        {
            let (mut notes, limit) = (db.entries(Facet::Tier(tier))?, self.options.runtimememory.of(tier));
            befallen.push(("archived", runtime::make_room(db, &mut notes, limit, "")?));
        }
        Ok(befallen)
    }

    fn sweep(&self, store: &Store, db: &Db) -> Result<Befallen> {
        let (overdue, days, mut idle) = (expired(store, db)?, self.options.memorysessionmaxdays, Vec::new());
        db.erase(&overdue)?;
        for session in db
            .values_of(Facet::Session(""))?
            .iter()
            .filter(|_| days > 0 && store.parts.contains(&Part::Session))
        {
            let (entries, cutoff) = (db.entries(Facet::Session(session))?, days_from_now(-f64::from(days)));
            if entries.iter().all(|entry| entry.confirmed_at < cutoff) {
                idle.extend(
                    entries.into_iter().filter(|entry| entry.tier == Tier::Working).map(|entry| entry.id),
                );
            }
        }
        db.erase(&idle)?;
        let mut befallen = vec![("expired", overdue), ("idle", idle)];
        if store.parts.contains(&Part::Global) {
            let (days, mut stale) = (self.options.stale_days(), Vec::new());
            for seq in if days > 0 { db.heads(Facet::Part(Part::Global))? } else { Vec::new() } {
                stale.extend(
                    db.entry(&db.id_at(seq)?)?.filter(|entry| entry.is_stale(days)).map(|entry| entry.id),
                );
            }
            befallen.extend([("stale", stale), ("archived", self.archive_cold(db)?)]);
        }
        // Another program may have deleted an entry from a channel. With one store, its history can be nobody else's.
        if self.stores.len() == 1 && store.parts.len() == 3 {
            for id in db.values_of(Facet::HistoryOf(""))? {
                if !matches!(db.record(&id)?, Some(Record::Entry(_))) {
                    db.erase(&[id])?;
                }
            }
        }
        Ok(befallen)
    }

    /// What a model has written on purpose needs two runs instead.
    fn promote_sections(&self, caller: &Caller, is_dry: bool, call: &Call) -> Result<Vec<String>> {
        self.store(Part::Global)?;
        if self.options.promoted().is_empty() {
            return Err(Error::argument("The server's `memorypromote` names no section."));
        }
        let mut ids = Vec::new();
        for section in self.options.promoted() {
            for entry in
                self.read(&caller.session, |view| view.with(Facet::Pool(Some(view.session), *section)))?
            {
                ids.extend(self.promote(&[entry], is_dry, call)?.map(|written| written.id));
            }
        }
        Ok(ids)
    }
}

fn expired(store: &Store, db: &Db) -> Result<Vec<String>> {
    let sql = "SELECT id FROM passages WHERE expires <= ? AND start = 0";
    let mut own = Vec::new();
    for id in db.rows(sql, [now().as_microsecond()], |row| row.get::<_, String>(0))? {
        own.extend(db.entry(&id)?.filter(|entry| store.parts.contains(&entry.part())).map(|_| id));
    }
    Ok(own)
}

impl Status {
    /// For a person.
    pub fn summary(&self) -> String {
        let counts = |counts: &BTreeMap<String, usize>| {
            let some: Vec<_> = counts
                .iter()
                .filter(|(_, count)| **count > 0)
                .map(|(name, count)| format!("{count} {name}"))
                .collect();
            if some.is_empty() { "none".to_owned() } else { some.join(", ") }
        };
        let mut lines = vec![("Store", self.stores.join(", ")), ("Entries", counts(&self.tiers))];
        lines.extend(
            self.files
                .iter()
                .map(|file| (file.file, format!("{} of {} bytes", file.bytes, file.limit_bytes))),
        );
        lines.extend(
            self.working
                .iter()
                .map(|(scope, sections)| ("Working", format!("{scope}: {}", counts(sections)))),
        );
        lines.push(("Session", format!("{}; {} with entries", self.session, self.sessions)));
        lines.into_iter().map(|(name, text)| format!("{name:10} {text}")).collect::<Vec<_>>().join("\n")
    }
}
