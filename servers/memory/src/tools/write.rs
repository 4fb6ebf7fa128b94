//! `memory_write`.

use common::credentials;
use common::text::quoted;
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, refuse_unused, stored_space, tags, time, with_words};
use crate::gist::gist;
use crate::memory::Memory;
use crate::options::Scopes;
use crate::record::{Entry, Kind, Scope, Section, Tier, days_from_now, name_of, now};
use crate::store::{Db, Facet};
use crate::view::not_found;

pub const MAX_VALUE_BYTES: usize = 64 << 10;
/// Two show that a value is confirmed.
const MAX_RUNS: usize = 2;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WriteArgs {
    #[schemars(extend("x-private" = true, "x-aliases" = ["text", "content"]))]
    value: Option<String>,
    /// None for a decision or a fact
    kind: Option<Kind>,
    section: Option<Section>,
    /// The same key supersedes its earlier value
    #[schemars(length(max = 500), extend("x-private" = true))]
    key: Option<String>,
    #[schemars(extend("x-private" = true))]
    tags: Option<Vec<String>>,
    #[schemars(range(min = 0))]
    ttl_days: Option<f64>,
    scope: Option<Scope>,
    space: Option<String>,
    /// When it happened, ISO 8601
    at: Option<String>,
    /// To change only the given fields of a memory
    id: Option<String>,
    #[schemars(length(max = 500))]
    run: Option<String>,
    #[serde(flatten)]
    caller: Caller,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Stored,
    Duplicate,
    Superseded,
    Updated,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Written {
    pub id: String,
    pub status: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub tier: Tier,
    pub scope: Scope,
    /// For a duplicate, the start of the text that was there and stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    /// A second run has confirmed it, so it has left its session.
    #[serde(skip_serializing_if = "is_default")]
    pub promoted: bool,
    /// The ids of working entries that made room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evicted: Vec<String>,
}

impl Written {
    pub fn new(entry: &Entry, status: Fate, evicted: Vec<String>) -> Written {
        Written {
            id: entry.id.clone(),
            key: entry.key.clone(),
            tier: entry.tier,
            scope: entry.scope(),
            kept: (status == Fate::Duplicate).then(|| common::text::clip(&entry.value, 300).into()),
            expires_at: entry.expires_at.map(|end| end.to_string()),
            promoted: false,
            status,
            evicted,
        }
    }
}

fn checked_value(given: Option<String>) -> Result<String> {
    let value = with_words("value", given)?;
    if value.len() > MAX_VALUE_BYTES {
        return Err(Error::new(
            Code::TOO_LARGE,
            format!("`value` has at most {MAX_VALUE_BYTES} bytes. Use `memory_document`."),
        ));
    }
    Ok(value)
}

impl Memory {
    pub fn write(&self, mut args: WriteArgs, call: &Call) -> Result<Written> {
        credentials::refuse(args.value.iter().chain(&args.key).chain(args.tags.iter().flatten()))?;
        args.key = args.key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Some(id) = args.id.take() {
            return self.update(&id, args, call);
        }
        let in_session =
            args.scope.map_or(self.options.scopes() == Scopes::Session, |scope| scope == Scope::Session);
        let is_working =
            args.kind.is_none() && (args.section.is_some() || args.scope == Some(Scope::Session));
        let (at, fresh) = (time("at", &args.at)?, Entry::new(Tier::Durable, checked_value(args.value)?)?);
        let mut entry = Entry {
            tier: if is_working { Tier::Working } else { Tier::Durable },
            key: args.key,
            kind: args.kind.map(name_of),
            section: args.section.or(is_working.then_some(Section::Facts)),
            tags: tags(args.tags.unwrap_or_default())?,
            space: stored_space(&args.space)?,
            session: in_session.then(|| self.session(&args.caller.session).to_owned()),
            runs: args.run.into_iter().filter(|_| in_session).collect(),
            at: at.unwrap_or(fresh.at),
            ..fresh
        };
        entry.expires_at = args.ttl_days.map_or_else(|| self.default_expiry(&entry), expiry);
        let (written, twins) = self.store(entry.part())?.write(call, |db| {
            let (entry, fate) = self.settle(db, entry.clone(), at.is_some())?;
            let evicted = self.displace(db, &entry, fate)?;
            Ok((Written::new(&entry, fate, evicted), self.confirmed_twins(db, &entry)?))
        })?;
        Ok(match self.promote(&twins, false, call)? {
            Some(global) => Written { evicted: [written.evicted, global.evicted].concat(), ..global },
            None => written,
        })
    }

    /// Stores `new`, or merges it into the entry that has its key or says the same. One that `is_dated` is another
    /// event than the same words at another time.
    pub fn settle(&self, db: &Db, new: Entry, is_dated: bool) -> Result<(Entry, Fate)> {
        let said = gist(&new.value);
        let is_same = |old: &Entry| gist(&old.value) == said && (!is_dated || old.at == new.at);
        let session = new.session.as_deref();
        let mut rivals = match &new.key {
            Some(key) => db.entries_in(session, Facet::Key(key))?,
            None if self.options.memorydedup => db.entries_in(session, Facet::Says(&new.value))?,
            None => Vec::new(),
        };
        rivals.retain(|old| {
            let is_beside = old.session == new.session
                && old.space == new.space
                && old.key == new.key
                && old.part() == new.part();
            is_beside
                && matches!(old.tier, Tier::Durable | Tier::Working)
                && (new.key.is_some() || (is_same(old) && !old.has_expired()))
        });
        // A file of the original's may have a key in several sections.
        let Some(mut entry) =
            rivals.into_iter().max_by_key(|old| (old.section == new.section, old.updated_at))
        else {
            db.put(new.clone())?;
            return Ok((new, Fate::Stored));
        };
        let is_durable = entry.tier == Tier::Durable && !entry.has_expired();
        let is_downgrade = is_durable && new.tier == Tier::Working;
        let would_end =
            is_downgrade || (is_durable && entry.expires_at.is_none() && new.expires_at.is_some());
        // With a key, even another spelling is a correction.
        let is_duplicate = is_same(&entry)
            && (new.key.is_none() || would_end || entry.value == new.value)
            && !entry.has_expired();
        if would_end && !is_duplicate {
            let message = format!(
                "That key has a durable value, which would be lost with this one when it expires or is evicted. Use another key, or change it on purpose by its id, {}.",
                entry.id
            );
            return Err(Error::new(Code::CONFLICT, message));
        }
        if is_duplicate {
            entry.tags = tags(entry.tags.iter().chain(&new.tags).cloned()).unwrap_or(entry.tags);
            entry.expires_at = entry.expires_at.zip(new.expires_at).map(|(old, new)| old.max(new));
        } else {
            let runs = if gist(&entry.value) == said { entry.runs.clone() } else { Vec::new() };
            db.put(entry.supersede(new.value, new.at)?)?;
            entry.runs = runs;
            entry.tags = if new.tags.is_empty() { entry.tags } else { new.tags };
            entry.expires_at = new.expires_at;
        }
        let is_room = entry.runs.len() < MAX_RUNS;
        let runs: Vec<_> = new.runs.into_iter().filter(|run| is_room && !entry.runs.contains(run)).collect();
        entry.runs.extend(runs);
        entry.tier = if is_downgrade { entry.tier } else { new.tier };
        (entry.kind, entry.section) = (new.kind.or(entry.kind), new.section.or(entry.section));
        entry.confirm();
        db.put(entry.clone())?;
        Ok((entry, if is_duplicate { Fate::Duplicate } else { Fate::Superseded }))
    }

    fn update(&self, id: &str, args: WriteArgs, call: &Call) -> Result<Written> {
        let known =
            self.read(&args.caller.session, |view| view.any(id)?.ok_or_else(|| not_found("id", id)))?;
        refuse_unused([("scope", args.scope.is_some_and(|scope| scope != known.scope()))])?;
        if let Some(file) = known.tier.file() {
            return Err(Error::argument(format!("It is a note of {file}. Use `memory_runtime`.")));
        }
        let (at, space) = (time("at", &args.at)?, stored_space(&args.space)?);
        let value = args.value.map(|value| checked_value(Some(value))).transpose()?;
        // Some models send an empty list for whatever they do not mean to change.
        let tags = args.tags.map(tags).transpose()?.filter(|tags| !tags.is_empty() || value.is_none());
        self.store(known.part())?.write(call, |db| {
            let mut entry = db.entry(id)?.ok_or_else(|| not_found("id", id))?;
            if let Some(value) = value.clone().filter(|value| *value != entry.value) {
                db.put(entry.supersede(value, entry.at)?)?;
            }
            entry.space = if args.space.is_some() { space.clone() } else { entry.space };
            entry.key = args.key.clone().or(entry.key);
            if let Some(key) = entry.key.as_deref().filter(|_| args.key.is_some() || args.space.is_some())
                && db
                    .entries_in(entry.session.as_deref(), Facet::Key(key))?
                    .iter()
                    .any(|other| other.id != id && other.space == entry.space)
            {
                return Err(Error::new(
                    Code::CONFLICT,
                    format!("Another memory has the key {}.", quoted(key)),
                ));
            }
            if args.kind.is_some() && entry.tier == Tier::Working {
                (entry.tier, entry.expires_at) = (Tier::Durable, None);
            }
            (entry.kind, entry.section) =
                (args.kind.map(name_of).or(entry.kind), args.section.or(entry.section));
            (entry.tags, entry.at) = (tags.clone().unwrap_or(entry.tags), at.unwrap_or(entry.at));
            (entry.expires_at, entry.updated_at) = (args.ttl_days.map_or(entry.expires_at, expiry), now());
            entry.confirm();
            db.put(entry.clone())?;
            Ok(Written::new(&entry, Fate::Updated, Vec::new()))
        })
    }
}

/// 0 is no end.
fn expiry(days: f64) -> Option<jiff::Timestamp> {
    (days > 0.0).then(|| days_from_now(days))
}
