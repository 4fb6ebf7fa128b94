//! `maintain op=history`.

use std::collections::BTreeSet;

use common::paging::{self, Budget};
use common::text::clip;
use common::{Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::Serialize;

use super::{MaintainArgs, MaintainResult, Planned};
use crate::path::{self, comparable};
use crate::write::history::{Kept, Record};
use crate::write::{Change, ChangeKind, Session};

const ENTRIES: usize = 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct History {
    /// Newest first.
    pub changes: Vec<Entry>,
    /// With `id`: the pages and folders that the change touched.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Entry {
    pub id: u64,
    pub time: String,
    pub op: ChangeKind,
    pub title: String,
    pub path: String,
    /// How many paths it touched.
    pub files: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub undone: bool,
    /// `erase` has removed text that an undo may need.
    #[serde(skip_serializing_if = "is_default")]
    pub erased: bool,
}

pub(super) struct Past {
    pub kept: Kept,
    pub record: Record,
    pub is_undone: bool,
}

impl Past {
    /// Newest first.
    pub fn all(session: &Session<'_>) -> Result<Vec<Past>> {
        let (mut all, mut undone) = (Vec::new(), BTreeSet::new());
        for (kept, record) in session.history(usize::MAX)? {
            let is_undone =
                undone.contains(&kept.id) || record.continues.is_some_and(|first| undone.contains(&first));
            undone.extend(record.undoes.filter(|_| !is_undone));
            all.push(Past { kept, record, is_undone });
        }
        Ok(all)
    }

    /// Those that `id` or `path` select.
    pub fn selected(args: &MaintainArgs, session: &Session<'_>) -> Result<Vec<Past>> {
        let mut all = Past::all(session)?;
        if let Some(id) = args.id {
            all.retain(|past| past.kept.id == id);
            if all.is_empty() {
                return Err(Error::new(
                    Code::NOT_FOUND,
                    format!("The history has no change {id}. `op=history` lists those that are kept."),
                ));
            }
        }
        if let Some(typed) = &args.path {
            let typed = &session.past_named(typed, all.iter().map(|past| &past.record))?;
            // Going back in time, a page also has the paths that it was moved from.
            let mut names = vec![comparable(&session.path(typed)?)];
            all.retain(|past| {
                let concerns = |own: &str| {
                    let own = comparable(own);
                    names.iter().any(|name| {
                        path::is_within(&own, name)
                            || path::is_within(name, &own)
                            || path::without_extension(&own) == name
                    })
                };
                let is_concerned = past.paths().into_iter().any(concerns);
                for rename in &past.record.renames {
                    let to = comparable(&rename.to);
                    let moved = names.iter().find(|name| path::is_within(name, &to));
                    let earlier = moved.map(|name| comparable(&rename.from) + &name[to.len()..]);
                    names.extend(earlier.filter(|earlier| !names.contains(earlier)));
                }
                is_concerned
            });
        }
        Ok(all)
    }

    fn paths(&self) -> BTreeSet<&str> {
        self.record.paths().filter(|path| !crate::write::is_log(path)).collect()
    }

    pub fn entry(&self) -> Entry {
        let Record { time, op, title, path, .. } = &self.record;
        Entry {
            id: self.kept.id,
            time: time.clone(),
            op: *op,
            title: clip(title, 400).into_owned(),
            path: path.clone(),
            files: self.paths().len(),
            undone: self.is_undone,
            erased: self.record.is_erased(),
        }
    }
}

pub(super) fn list(args: &MaintainArgs, session: &Session<'_>) -> Planned {
    let selected = Past::selected(args, session)?;
    let (history, next) = match selected.first().filter(|_| args.id.is_some()) {
        Some(past) => {
            let paths: Vec<_> = past.paths().into_iter().collect();
            let part =
                paging::slice(&paths, args.offset, usize::MAX, Budget::default(), |path| path.to_string())?;
            (History { changes: vec![past.entry()], paths: part.items }, part.next)
        }
        None => {
            let part = paging::slice(&selected, args.offset, ENTRIES, Budget::default(), Past::entry)?;
            (History { changes: part.items, paths: Vec::new() }, part.next)
        }
    };
    let result = MaintainResult {
        history: Some(history),
        truncated: next.is_some(),
        next: next.map(|offset| MaintainArgs::history(args.id, args.path.clone(), offset)),
        ..MaintainResult::default()
    };
    Ok((Change::new(ChangeKind::Write, "", ""), result))
}
