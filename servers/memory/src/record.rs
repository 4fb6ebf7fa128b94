//! What a store holds. The JSON of these types is the stored format, in every backend and in packs.

use common::{Members, Result, is_default, random};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub const VERSION: u32 = 1;
pub const DEFAULT_SPACE: &str = "default";
pub const ARCHIVE: &str = "archive";
const ID_DIGITS: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "lowercase")]
pub enum Record {
    Entry(Box<Entry>),
    Revision(Revision),
    Link(Link),
    Space(Space),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub tier: Tier,
    pub value: String,
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    /// A [`Kind`], or one of the original's own.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub section: Option<Section>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// `None` is the default space.
    #[serde(skip_serializing_if = "is_default")]
    pub space: Option<String>,
    /// `None` is the global scope.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// When the thing happened, or else when its value was written.
    pub at: Timestamp,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub confirmed_at: Timestamp,
    pub confirm_count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub expires_at: Option<Timestamp>,
    /// The first runs that wrote this value.
    #[serde(skip_serializing_if = "is_default")]
    pub runs: Vec<String>,
    /// `USER.md`, `MEMORY.md`, or a document's space.
    #[serde(skip_serializing_if = "is_default")]
    pub archived_from: Option<String>,
    /// The original's fields that mean nothing here, kept as they came.
    #[serde(skip_serializing_if = "is_default")]
    pub original: Members,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    #[default]
    Durable,
    Working,
    User,
    Memory,
    Document,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Preference,
    Environment,
    Procedure,
    Pitfall,
    Reference,
}

// In the order from last evicted to first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    Decisions,
    Evidence,
    Risks,
    Facts,
    Summaries,
    Hypotheses,
    OpenQuestions,
    Artifacts,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Global,
    Session,
}

/// The parts of a memory that can each live in a store of their own.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Global,
    Session,
    /// `USER.md`, and what has overflowed from it.
    Profile,
}

/// An earlier value of an entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub id: String,
    pub of: String,
    pub value: String,
    pub at: Timestamp,
    pub superseded_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub id: String,
    pub from: String,
    pub to: String,
    pub r#type: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub id: String,
    pub name: String,
    pub description: String,
    pub active: bool,
}

impl Record {
    pub fn id(&self) -> &str {
        match self {
            Record::Entry(entry) => &entry.id,
            Record::Revision(Revision { id, .. })
            | Record::Link(Link { id, .. })
            | Record::Space(Space { id, .. }) => id,
        }
    }

    pub fn into_entry(self) -> Option<Entry> {
        if let Record::Entry(entry) = self { Some(*entry) } else { None }
    }

    /// Entries come first, as they were written, which is how they are each other's neighbours.
    pub fn sort(records: &mut [Record]) {
        let time = |record: &Record| {
            if let Record::Entry(entry) = record { entry.created_at } else { Timestamp::MAX }
        };
        records.sort_by(|a, b| (time(a), a.id()).cmp(&(time(b), b.id())));
    }
}

impl From<Entry> for Record {
    fn from(entry: Entry) -> Record {
        Record::Entry(Box::new(entry))
    }
}

impl Entry {
    pub fn new(tier: Tier, value: String) -> Result<Entry> {
        let now = now();
        Ok(Entry {
            id: new_id()?,
            at: now,
            created_at: now,
            updated_at: now,
            confirmed_at: now,
            confirm_count: 1,
            tier,
            value,
            ..Entry::default()
        })
    }

    pub fn space(&self) -> &str {
        self.space.as_deref().unwrap_or(DEFAULT_SPACE)
    }

    pub fn scope(&self) -> Scope {
        if self.session.is_some() { Scope::Session } else { Scope::Global }
    }

    pub fn part(&self) -> Part {
        match self.scope() {
            Scope::Session => Part::Session,
            _ if self.tier == Tier::User || self.archived_from.as_deref() == Tier::User.file() => {
                Part::Profile
            }
            _ => Part::Global,
        }
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| end <= Timestamp::now())
    }

    /// `days` is 0 where nothing goes stale with time.
    pub fn is_stale(&self, days: u32) -> bool {
        let is_marked = self.original.get("stale").is_some_and(|stale| *stale == true)
            || self.original.get("status").is_some_and(|status| status == "superseded");
        let can_age =
            days > 0 && self.session.is_none() && matches!(self.tier, Tier::Durable | Tier::Working);
        is_marked || (can_age && self.confirmed_at < days_from_now(-f64::from(days)))
    }

    pub fn confirm(&mut self) {
        (self.confirmed_at, self.confirm_count) = (now(), self.confirm_count.saturating_add(1));
        self.original.shift_remove("stale");
        if self.original.get("status").is_some_and(|status| status == "superseded") {
            self.original.retain(|key, _| key != "status" && key != "supersededBy");
        }
    }

    /// Gives the record of the earlier value.
    pub fn supersede(&mut self, value: String, at: Timestamp) -> Result<Record> {
        self.updated_at = now();
        self.runs.clear();
        Ok(Record::Revision(Revision {
            id: new_id()?,
            of: self.id.clone(),
            value: std::mem::replace(&mut self.value, value),
            at: std::mem::replace(&mut self.at, at),
            superseded_at: self.updated_at,
        }))
    }
}

impl Tier {
    pub const ALL: [Tier; 5] = [Tier::Durable, Tier::Working, Tier::User, Tier::Memory, Tier::Document];

    pub fn file(self) -> Option<&'static str> {
        match self {
            Tier::User => Some("USER.md"),
            Tier::Memory => Some("MEMORY.md"),
            _ => None,
        }
    }
}

impl Section {
    pub const ALL: [Section; 8] = {
        use Section::*;
        [Decisions, Evidence, Risks, Facts, Summaries, Hypotheses, OpenQuestions, Artifacts]
    };
}

impl Link {
    pub fn new(from: &str, to: &str, kind: &str) -> Link {
        Link {
            id: derived_id(&["link", from, to, kind]),
            from: from.into(),
            to: to.into(),
            r#type: kind.into(),
        }
    }
}

impl Space {
    pub fn new(name: &str) -> Space {
        Space {
            id: derived_id(&["space", name]),
            name: name.into(),
            description: String::new(),
            active: true,
        }
    }
}

/// How a variant is spelled in JSON.
pub fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

fn new_id() -> Result<String> {
    Ok(random::handle()?[..ID_DIGITS].to_owned())
}

/// For a record that is the same wherever it is made.
pub fn derived_id(parts: &[&str]) -> String {
    format!("{:016x}", xxh3_64(parts.join("\0").as_bytes()))
}

/// In microseconds, as the index has it.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}

pub fn days_from_now(days: f64) -> Timestamp {
    let limit = if days < 0.0 { Timestamp::MIN } else { Timestamp::MAX };
    let span = SignedDuration::from_millis((days * 86_400_000.0) as i64);
    now().checked_add(span).unwrap_or(limit)
}
