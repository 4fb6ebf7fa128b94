//! What a model may propose for a wiki. There is no way to delete a page, and little room to shorten one.

use std::collections::{BTreeMap, BTreeSet};

use common::text::quoted;
use common::{Call, Error, Result, credentials, decode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wiki::Editor;
use wiki::authoring::{self, Rewrite, seal};
use wiki::page::{Page, revision};
use wiki::path::comparable;
use wiki::tools::maintain::{MaintainArgs, Op};

const MAX_OF_A_REPLY: usize = 40;
const MAX_TEXT_BYTES: usize = 1000;
const MAX_TAGS: usize = 12;
/// What a short page may lose, up to a quarter of it. A longer one may lose a tenth.
const SPARE_BYTES: usize = 120;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Proposal {
    Replace { path: String, old_text: String, new_text: String },
    Describe { path: String, description: String },
    Tag { path: String, tags: Vec<String> },
    Move { path: String, to: String },
}

#[derive(Deserialize)]
pub struct Reply {
    pub proposals: Vec<Proposal>,
}

/// The proposals that have passed, and what they make of the pages.
#[derive(Default, Clone)]
pub struct Accepted {
    pub proposals: Vec<Proposal>,
    /// By path: the page's revision, its text, and its text to be.
    pages: BTreeMap<String, (String, String, String)>,
    pub moves: Vec<(String, String)>,
}

fn refusal(page: &str, why: &str) -> Error {
    Error::argument(format!("{} {why}.", quoted(page)))
}

pub fn moving(from: &str, to: &str, dry_run: bool) -> MaintainArgs {
    MaintainArgs {
        path: Some(from.to_owned()),
        to: Some(to.to_owned()),
        dry_run,
        ..MaintainArgs::of(Op::Move)
    }
}

impl Accepted {
    /// These and all of `reply`, or why not. `shown` are the pages that the model was asked about.
    pub fn with(
        &self,
        reply: Reply,
        shown: &BTreeSet<&str>,
        may_move: bool,
        editor: &Editor,
        call: &Call,
    ) -> Result<Accepted> {
        if reply.proposals.len() > MAX_OF_A_REPLY {
            return Err(Error::argument(format!("It has over {MAX_OF_A_REPLY} proposals.")));
        }
        let mut next = self.clone();
        for proposal in reply.proposals {
            let (Proposal::Replace { path, .. }
            | Proposal::Describe { path, .. }
            | Proposal::Tag { path, .. }
            | Proposal::Move { path, .. }) = &proposal;
            authoring::check_path(path)?;
            if !shown.contains(path.as_str()) {
                return Err(refusal(path, "is none of the pages that it was asked about"));
            }
            match &proposal {
                Proposal::Move { .. } if !may_move => {
                    return Err(refusal(path, "may be moved only by `reorg`"));
                }
                Proposal::Move { to, .. } => next.add_move(path, to, editor, call)?,
                edit => next.add_edit(path, edit, editor, call)?,
            }
            next.proposals.push(proposal);
        }
        Ok(next)
    }

    fn add_move(&mut self, from: &str, to: &str, editor: &Editor, call: &Call) -> Result<()> {
        authoring::check_path(to)?;
        if self.moves.iter().any(|(moved, taken)| moved == from || comparable(taken) == comparable(to)) {
            return Err(refusal(from, "is moved twice, or to where another page goes"));
        }
        editor.maintain(moving(from, to, true), call)?;
        self.moves.push((from.to_owned(), to.to_owned()));
        Ok(())
    }

    fn add_edit(&mut self, path: &str, edit: &Proposal, editor: &Editor, call: &Call) -> Result<()> {
        let bytes = editor.bytes_of(path, call)?.ok_or_else(|| refusal(path, "is gone"))?;
        let raw = String::from_utf8(bytes).map_err(|_| refusal(path, "is not UTF-8"))?;
        if seal::is_intact(&decode::normalized(raw.as_bytes()).text) {
            return Err(refusal(path, "is as its source has it, and is mended there"));
        }
        let (_, old, new) =
            self.pages.entry(path.to_owned()).or_insert_with(|| (revision(raw.as_bytes()), raw.clone(), raw));
        let (key, value, words) = match edit {
            Proposal::Describe { description, .. } => {
                ("description", Value::from(description.as_str()), vec![description])
            }
            Proposal::Tag { tags, .. }
                if tags.len() <= MAX_TAGS && !tags.iter().any(|tag| comparable(tag) == "index") =>
            {
                let mut all = Page::parse(path, new.as_bytes()).front_matter.tags();
                all.extend(tags.iter().filter(|tag| !all.contains(tag)).cloned().collect::<Vec<_>>());
                ("tags", all.into(), tags.iter().collect())
            }
            Proposal::Replace { old_text, new_text, .. } => ("", Value::Null, vec![old_text, new_text]),
            _ => return Err(refusal(path, "gets too many tags, or one that is reserved")),
        };
        if words.iter().any(|text| text.len() > MAX_TEXT_BYTES || text.trim().is_empty()) {
            return Err(refusal(path, "gets a text that is empty or too long"));
        }
        credentials::refuse(words.last().copied())?;
        *new = match edit {
            Proposal::Replace { old_text, new_text, .. } => {
                authoring::with_replacement(new, old_text, new_text)?
            }
            _ => authoring::with_keys_in_place(new, &[(key, value)])?,
        };
        let lost = common::diff::changed_spans(old, new)
            .into_iter()
            .map(|(gone, _)| gone)
            .filter(|_| key.is_empty());
        let words_of = |text: &str| {
            text.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect::<BTreeSet<_>>()
        };
        let kept = words_of(new);
        let lost: usize = lost
            .flat_map(|gone| words_of(&old[gone]))
            .filter(|word| !kept.contains(word))
            .map(|word| word.len() + 1)
            .sum();
        let [before, after] = [&*old, &*new]
            .map(|text| Page::parse(path, text.as_bytes()))
            .map(|page| page.text.len() - page.body_start);
        if lost.max(before.saturating_sub(after)) > SPARE_BYTES.min(before / 4).max(before / 10) {
            return Err(refusal(path, "would lose too much of its text"));
        }
        Ok(())
    }

    pub fn rewrites(&self) -> Vec<Rewrite> {
        let rewrite = |(path, (before, _, text)): (&String, &(String, String, String))| Rewrite {
            path: path.clone(),
            before: Some(before.clone()),
            text: Some(text.clone()),
        };
        self.pages.iter().map(rewrite).collect()
    }

    /// The edits, and then each move with the links that it repairs.
    pub fn diff(&self, editor: &Editor, call: &Call) -> Result<String> {
        let unified = |(path, (_, old, new)): (&String, &(String, String, String))| {
            common::diff::unified(
                Some((path, &decode::normalized(old.as_bytes()).text)),
                Some((path, &decode::normalized(new.as_bytes()).text)),
            )
        };
        let mut diff: String = self.pages.iter().map(unified).collect();
        for (from, to) in &self.moves {
            diff += &super::dry_diff(editor, moving(from, to, true), call)?;
        }
        Ok(diff)
    }
}
