//! `memory_runtime`: the notes of `USER.md` and `MEMORY.md`.

use common::credentials;
use common::text::{clip, quoted};
use common::{Call, Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::write::Fate;
use super::{Caller, needed, refuse_unused, with_words};
use crate::gist::gist;
use crate::memory::Memory;
use crate::record::{ARCHIVE, Entry, Part, Tier, now};
use crate::store::{Db, Facet};
use crate::view::View;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeArgs {
    #[schemars(extend("x-aliases" = ["action"]))]
    op: Op,
    target: Target,
    /// The whole note
    #[schemars(extend("x-private" = true, "x-aliases" = ["content", "value"]))]
    text: Option<String>,
    /// A part of the note to replace or remove
    #[schemars(extend("x-private" = true, "x-aliases" = ["old_text"]))]
    old_text: Option<String>,
    #[serde(flatten)]
    caller: Caller,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Op {
    Add,
    Replace,
    Remove,
    Read,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Target {
    User,
    Memory,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notes {
    file: &'static str,
    bytes: usize,
    limit_bytes: usize,
    /// Of the note that was added, replaced or removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Fate>,
    /// The ids of notes that moved to the space `archive` to make room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    archived: Vec<String>,
    /// The file, for `read`.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

/// Its lines are indented, so that none can pass for a heading or another note.
pub fn bullet(text: &str) -> String {
    format!("- {}\n", text.replace("\r\n", "\n").replace(['\r', '\n'], "\n  "))
}

/// A note may be given as `read` shows it.
fn unbulleted(text: String) -> String {
    let text = text.trim();
    text.strip_prefix("- ")
        .filter(|rest| !rest.contains("\n- "))
        .map_or(text.to_owned(), |rest| rest.replace("\n  ", "\n"))
}

pub fn text(notes: &[Entry]) -> String {
    notes.iter().map(|note| bullet(&note.value)).collect()
}

fn in_order(mut notes: Vec<Entry>) -> Vec<Entry> {
    notes.sort_by_key(|note| note.created_at);
    notes
}

pub fn notes(view: &View, tier: Tier) -> Result<Vec<Entry>> {
    view.with(Facet::Tier(tier)).map(in_order)
}

/// The place of the one note that is `part`, has that id, or holds it.
fn place(notes: &[Entry], part: &str) -> Result<usize> {
    let holding: Vec<_> = (0..notes.len()).filter(|at| notes[*at].value.contains(part)).collect();
    match (notes.iter().position(|note| note.value == part || note.id == part), &holding[..]) {
        (Some(at), _) | (_, &[at]) => Ok(at),
        (_, []) => Err(Error::new(Code::NOT_FOUND, "No note holds `oldText`. `op=read` shows them.")),
        _ => {
            let starts: Vec<_> =
                holding.iter().take(5).map(|at| quoted(&clip(&notes[*at].value, 80))).collect();
            Err(Error::new(
                Code::AMBIGUOUS,
                format!("Several notes hold `oldText`: {}. Give more of one.", starts.join(", ")),
            ))
        }
    }
}

impl Memory {
    pub fn runtime(&self, args: RuntimeArgs, call: &Call) -> Result<Notes> {
        let (tier, part) = match args.target {
            Target::User => (Tier::User, Part::Profile),
            Target::Memory => (Tier::Memory, Part::Global),
        };
        let (file, limit_bytes, op) =
            (tier.file().unwrap_or_default(), self.options.runtimememory.of(tier), args.op);
        // For `remove`, either argument names the note.
        let (new, old) = if op == Op::Remove && args.old_text.is_none() {
            (None, args.text)
        } else {
            (args.text, args.old_text)
        };
        let (writes, picks) = (matches!(op, Op::Add | Op::Replace), matches!(op, Op::Replace | Op::Remove));
        refuse_unused([("text", new.is_some() && !writes), ("oldText", old.is_some() && !picks)])?;
        if op == Op::Read {
            let text = self.read(&args.caller.session, |view| Ok(text(&notes(view, tier)?)))?;
            return Ok(Notes { bytes: text.len(), text: Some(text), file, limit_bytes, ..Notes::default() });
        }
        credentials::refuse(&new)?;
        let new = writes.then(|| with_words("text", new.map(unbulleted))).transpose()?;
        let old = picks.then(|| needed("oldText", old).map(unbulleted)).transpose()?;
        if new.as_ref().is_some_and(|new| bullet(new).len() > limit_bytes) {
            let message = format!(
                "The note alone is over the {limit_bytes} bytes of {file}. Use `memory_write` or `memory_document`."
            );
            return Err(Error::new(Code::TOO_LARGE, message));
        }
        self.store(part)?.write(call, |db| {
            let mut notes = in_order(db.entries(Facet::Tier(tier))?);
            let old = old.as_deref().map(|part| place(&notes, part)).transpose()?;
            let (id, status) = match new.clone() {
                Some(new) => put(db, &mut notes, tier, old, new).map(|(id, fate)| (id, Some(fate)))?,
                None => {
                    let gone = notes.remove(needed("oldText", old)?).id;
                    db.erase(std::slice::from_ref(&gone))?;
                    db.wipes.set(true);
                    (gone, None)
                }
            };
            let archived = if writes { make_room(db, &mut notes, limit_bytes, &id)? } else { Vec::new() };
            Ok(Notes {
                bytes: text(&notes).len(),
                id: Some(id),
                text: None,
                file,
                limit_bytes,
                status,
                archived,
            })
        })
    }
}

fn put(
    db: &Db,
    notes: &mut Vec<Entry>,
    tier: Tier,
    replaced: Option<usize>,
    new: String,
) -> Result<(String, Fate)> {
    let said = gist(&new);
    let (at, fate) = match (replaced, notes.iter().position(|note| gist(&note.value) == said)) {
        (Some(at), _) => {
            db.put(notes[at].supersede(new, now())?)?;
            (at, Fate::Superseded)
        }
        (None, Some(at)) => (at, Fate::Duplicate),
        (None, None) => {
            notes.push(Entry { confirm_count: 0, ..Entry::new(tier, new)? });
            (notes.len() - 1, Fate::Stored)
        }
    };
    notes[at].confirm();
    db.put(notes[at].clone())?;
    Ok((notes[at].id.clone(), fate))
}

/// Archives the notes that were confirmed longest ago, until the rest fit.
pub fn make_room(db: &Db, notes: &mut Vec<Entry>, limit_bytes: usize, spared: &str) -> Result<Vec<String>> {
    let (mut archived, mut bytes) = (Vec::new(), text(notes).len());
    while bytes > limit_bytes
        && let Some(at) =
            (0..notes.len()).filter(|at| notes[*at].id != spared).min_by_key(|at| notes[*at].confirmed_at)
    {
        let note = notes.remove(at);
        bytes -= bullet(&note.value).len();
        archived.push(note.id.clone());
        let archived_from = note.tier.file().map(str::to_owned);
        db.put(Entry { tier: Tier::Durable, space: Some(ARCHIVE.into()), archived_from, ..note })?;
    }
    Ok(archived)
}
