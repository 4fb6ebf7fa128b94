//! `memory_document`.

use common::credentials;
use common::paging::{self, Budget};
use common::text::{one_line, quoted};
use common::{Call, Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::search::{GetArgs, Whole};
use super::write::Fate;
use super::{Caller, More, refuse_unused, stored_space, tags, with_words};
use crate::memory::Memory;
use crate::record::{ARCHIVE, DEFAULT_SPACE, Entry, Part, Tier, days_from_now, now};
use crate::store::{Db, Facet};

pub const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DocumentArgs {
    #[schemars(extend("x-aliases" = ["action"]))]
    op: Op,
    /// Or its id
    #[schemars(length(max = 200), extend("x-aliases" = ["id"]))]
    title: Option<String>,
    #[schemars(extend("x-private" = true, "x-aliases" = ["content", "value"]))]
    text: Option<String>,
    #[schemars(extend("x-private" = true))]
    tags: Option<Vec<String>>,
    space: Option<String>,
    offset: Option<usize>,
    #[serde(flatten)]
    caller: Caller,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Op {
    Write,
    Append,
    Read,
    List,
    Archive,
    Restore,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    title: String,
    bytes: usize,
    updated_at: String,
    space: String,
    archived: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Documents {
    /// For `list`, all. Otherwise, the one that was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    documents: Option<Vec<Listed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Fate>,
    /// For `read`.
    #[serde(skip_serializing_if = "Option::is_none")]
    document: Option<Whole>,
    /// The ids of others that have gone cold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    archived: Vec<String>,
    #[serde(flatten)]
    more: More,
}

fn listed(document: &Entry) -> Listed {
    Listed {
        id: document.id.clone(),
        title: document.title.clone().unwrap_or_default(),
        bytes: document.value.len(),
        updated_at: document.updated_at.to_string(),
        space: document.space().to_owned(),
        archived: document.archived_from.is_some(),
    }
}

/// A title is one document, whatever its space.
fn find(db: &Db, name: &str) -> Result<Option<Entry>> {
    let by_id = db.entry(name)?.filter(|entry| entry.tier == Tier::Document);
    Ok(if by_id.is_some() { by_id } else { db.entries(Facet::Title(name))?.pop() })
}

fn missing(title: &str) -> Error {
    Error::new(Code::NOT_FOUND, format!("There is no document {}. `op=list` shows them.", quoted(title)))
}

/// Its space, archived or not.
fn home(document: &Entry) -> &str {
    document.archived_from.as_deref().unwrap_or(document.space())
}

fn archive(document: &mut Entry) {
    if document.archived_from.is_none() {
        document.archived_from = Some(document.space().to_owned());
        document.space = Some(ARCHIVE.into());
    }
}

fn restore(document: &mut Entry) {
    if let Some(space) = document.archived_from.take() {
        document.space = (space != DEFAULT_SPACE).then_some(space);
    }
    document.confirm();
}

impl Memory {
    pub fn document(&self, args: DocumentArgs, call: &Call) -> Result<Documents> {
        let (op, store, space) = (args.op, self.store(Part::Global)?, stored_space(&args.space)?);
        let (writes, typed_tags) =
            (matches!(op, Op::Write | Op::Append), args.tags.clone().unwrap_or_default());
        refuse_unused([
            ("text", args.text.is_some() && !writes),
            ("tags", !typed_tags.is_empty() && !writes),
            ("space", args.space.is_some() && !writes && op != Op::List),
            ("offset", args.offset.is_some_and(|offset| offset > 0) && !matches!(op, Op::Read | Op::List)),
            ("title", args.title.is_some() && op == Op::List),
        ])?;
        if op == Op::List {
            let mut all = store.read(|db| db.entries(Facet::Tier(Tier::Document)))?;
            all.retain(|document| args.space.is_none() || document.space == space);
            all.sort_by_key(|document| {
                (document.archived_from.is_some(), std::cmp::Reverse(document.updated_at))
            });
            let page = paging::slice(&all, args.offset.unwrap_or(0), usize::MAX, Budget::default(), listed)?;
            return Ok(Documents {
                documents: Some(page.items),
                more: More::at(page.next, &args),
                ..Documents::default()
            });
        }
        let title = one_line(&with_words("title", args.title.clone())?);
        if op == Op::Read {
            let id = store.read(|db| find(db, &title))?.ok_or_else(|| missing(&title))?.id;
            let mut whole = self.get(GetArgs {
                id: Some(id),
                offset: args.offset,
                caller: args.caller.clone(),
                ..GetArgs::default()
            })?;
            let offset =
                whole.next.take().and_then(|next| next.get("offset")?.as_u64()).map(|offset| offset as usize);
            return Ok(Documents {
                more: More::at(offset, &args),
                document: Some(whole),
                ..Documents::default()
            });
        }
        credentials::refuse(args.text.iter().chain([&title]).chain(&typed_tags))?;
        let (text, tags) = (writes.then(|| with_words("text", args.text)).transpose()?, tags(typed_tags)?);
        store.write(call, |db| {
            let (mut document, status) = match (find(db, &title)?, text.clone()) {
                (None, Some(text)) => {
                    (Entry { title: Some(title.clone()), ..Entry::new(Tier::Document, text)? }, Fate::Stored)
                }
                (None, None) => return Err(missing(&title)),
                (Some(old), _) if old.id != title && args.space.is_some() && home(&old) != space.as_deref().unwrap_or(DEFAULT_SPACE) => {
                    let message = format!("The space {} has a document of that title. Choose another, or give its id, {}, to move it.", quoted(home(&old)), old.id);
                    return Err(Error::new(Code::CONFLICT, message));
                }
                (Some(mut old), Some(text)) if op == Op::Append => {
                    let gap = 2 - old.value.chars().rev().take(2).take_while(|c| *c == '\n').count();
                    old.value.extend([&"\n\n"[..gap], &text]);
                    (Entry { at: now(), updated_at: now(), ..old }, Fate::Updated)
                }
                (Some(old), Some(text)) if text == old.value => (old, Fate::Duplicate),
                (Some(mut old), Some(text)) => {
                    db.put(old.supersede(text, now())?)?;
                    (old, Fate::Superseded)
                }
                (Some(old), None) => (old, Fate::Updated),
            };
            if document.value.len() > MAX_DOCUMENT_BYTES {
                return Err(Error::new(
                    Code::TOO_LARGE,
                    format!("A document has at most {MAX_DOCUMENT_BYTES} bytes. Start another."),
                ));
            }
            if op == Op::Archive {
                archive(&mut document)
            } else {
                restore(&mut document)
            }
            document.space = if args.space.is_some() { space.clone() } else { document.space };
            document.tags = if tags.is_empty() { document.tags } else { tags.clone() };
            db.put(document.clone())?;
            let (documents, archived) = (Some(vec![listed(&document)]), self.archive_cold(db)?);
            Ok(Documents { documents, status: Some(status), archived, ..Documents::default() })
        })
    }

    pub fn archive_cold(&self, db: &Db) -> Result<Vec<String>> {
        let (days, mut archived) = (self.options.documentcolddays, Vec::new());
        let (cold, gone) = (days_from_now(-f64::from(days)), db.heads(Facet::Space(ARCHIVE))?);
        for seq in db
            .heads(Facet::Tier(Tier::Document))?
            .into_iter()
            .filter(|seq| days > 0 && gone.binary_search(seq).is_err())
        {
            // The time in the index spares reading the warm ones.
            if db.value::<i64>("SELECT at FROM passages WHERE seq = ?", [seq])? < cold.as_microsecond()
                && let Some(mut document) =
                    db.entry(&db.id_at(seq)?)?.filter(|document| document.confirmed_at < cold)
            {
                archive(&mut document);
                archived.push(document.id.clone());
                db.put(document)?;
            }
        }
        Ok(archived)
    }
}
