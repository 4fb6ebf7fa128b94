//! What becomes of one page: it is replaced if nobody has edited it, and merged if somebody has.

use std::collections::HashMap;

use common::editable::Editable;
use common::text::quoted;
use common::{Code, Error, Result, decode};
use extract::Format;
use serde_json::Value;
use wiki::authoring::{EarlierVersion, seal, with_keys_in_place};
use wiki::page::{MAX_PAGE_BYTES, Page, revision};
use wiki::provenance::{BASE, CONFLICT};

use super::convert::convert;
use super::examine::{Content, Draft};
use super::holdings::Held;
use super::merge::base::{Base, StoredBase};
use super::merge::{self, OnConflict, Version, remake};
use super::options::Mode;
use super::render::{Links, Rendered, with_base};
use super::run::Run;
use super::stamp::{GONE, RENEWED, STALE, noted};

/// The converter that began to write comments and speaker notes as HTML comments.
const FIRST_TO_HIDE_REMARKS: u64 = 2;

/// By the path of an edited page that stores no base: its text before the first edit.
pub type Unedited = HashMap<String, EarlierVersion>;

pub struct Update {
    /// `None` if the page is as it should be.
    pub text: Option<String>,
    pub conflict: Option<String>,
}

impl Run<'_> {
    pub fn update(
        &self,
        draft: &Draft,
        held: Option<&Held>,
        links: &Links,
        unedited: &Unedited,
    ) -> Result<Update> {
        self.call.check()?;
        // A dry run does not know what the model would write.
        let can_merge = !(self.args.dry_run && draft.asks_the_model());
        let mut conflict = None;
        let text = match held {
            Some(held) if matches!(draft.content, Content::Page) => {
                with_base(&Page::parse("", self.text_of(held)?.as_bytes()), &draft.page, &links.targets)?
            }
            Some(held) if !held.is_intact && can_merge => {
                let merged;
                (merged, conflict) = self.merged(draft, held, links, unedited)?;
                merged
            }
            _ => with_base(&self.render(draft, links, held)?.page, &draft.page, &links.targets)?,
        };
        if text.len() as u64 > MAX_PAGE_BYTES {
            return Err(Error::new(
                Code::TOO_LARGE,
                format!("{} would be too large for a page.", quoted(&draft.page)),
            ));
        }
        let is_same =
            held.is_some_and(|held| held.digest == seal::of(&decode::normalized(text.as_bytes()).text));
        Ok(Update { text: Some(text).filter(|_| !is_same), conflict })
    }

    /// The page's file, with its own line ends and byte order mark.
    pub fn text_of(&self, held: &Held) -> Result<String> {
        let refusal = |why: &str| Error::new(Code::CONFLICT, format!("{} {why}.", quoted(&held.known.page)));
        let bytes = self
            .editor
            .bytes_of(&held.known.page, self.call)?
            .filter(|bytes| revision(bytes) == held.revision);
        String::from_utf8(bytes.ok_or_else(|| refusal("has changed meanwhile"))?).or_else(|other| {
            let page = decode::normalized(other.as_bytes());
            if page.is_malformed { Err(refusal("cannot be merged. Save it as UTF-8")) } else { Ok(page.text) }
        })
    }

    /// The edited page with its file's changes, and what is in conflict.
    fn merged(
        &self,
        draft: &Draft,
        held: &Held,
        links: &Links,
        unedited: &Unedited,
    ) -> Result<(String, Option<String>)> {
        let mut file = Editable::new(self.text_of(held)?.into_bytes());
        let page = Page::parse("", file.bytes());
        let Rendered { page: rendered, defaults, marks } = self.render(draft, links, Some(held))?;
        let rendered = Page::parse("", with_base(&rendered, &draft.page, &links.targets)?.as_bytes());
        let [edited, source] = [&page, &rendered].map(|side| Version::of(side, &draft.page, &links.targets));

        let base = match page.front_matter.text(BASE).as_deref().and_then(StoredBase::parse) {
            Some(StoredBase { disputed: Some(disputed), .. }) if held.conflict.is_some() => Some(disputed),
            Some(stored) => Some(stored.settled),
            // The hash is already that of the file with which the page is in conflict.
            None if held.conflict.is_some() && !held.is_gone => None,
            None => self.rebuilt_base(draft, held, &edited, links, unedited),
        };
        let on_conflict = if self.args.takes_source(&draft.file.id, &draft.page) {
            OnConflict::TakeSource
        } else if held.is_of(&draft.hash) && held.conflict.is_none() {
            // Where only links or the model's wording differ, nothing in the page is stale.
            if held.is_outdated(draft.file.format) { OnConflict::Remake } else { OnConflict::KeepPage }
        } else {
            OnConflict::Report
        };
        let base = base.unwrap_or_else(|| edited.unknown_base(&source));
        let shows_remarks = draft.file.format == Format::Document && held.converter < FIRST_TO_HIDE_REMARKS;
        let hidden = if shows_remarks { remake::hidden_remarks(&base, &edited, &source) } else { Vec::new() };
        let edited = edited.with_texts(&hidden);
        let merged = merge::merge(&base, &edited, &source, &defaults, on_conflict);
        let conflict =
            (!merged.conflicts.is_empty()).then(|| merge::notice(&merged.conflicts, &draft.file.id));

        let line_end = if page.text[..page.body_start].ends_with('\n') { "" } else { "\n" };
        file.rewrite(page.body_start..page.text.len(), &format!("{line_end}{}", merged.body))?;
        let renewed = |key: &'static str| (key, rendered.front_matter.get(key).cloned().unwrap_or_default());
        let mut keys: Vec<_> = merged.keys.iter().map(|(key, value)| (key.as_str(), value.clone())).collect();
        // No edit that was made before the source withheld the file can have meant to publish it.
        if held.marks != noted(&marks) {
            keys.extend(marks);
        }
        // The seal is that of the conversion, and so holds again once the page has no edit left.
        keys.extend(RENEWED.map(renewed));
        keys.extend(Some(renewed("timestamp")).filter(|(_, value)| !value.is_null()));
        keys.extend([
            (BASE, merged.base.encoded().into()),
            (CONFLICT, conflict.clone().into()),
            (GONE, Value::Null),
            (STALE, Value::Null),
        ]);
        let text = String::from_utf8(file.into_bytes()).map_err(Error::internal)?;
        Ok((with_keys_in_place(&text, &keys)?, conflict))
    }

    /// For a page that stores none: from the history, or by converting the very file that it was made from.
    fn rebuilt_base(
        &self,
        draft: &Draft,
        held: &Held,
        edited: &Version<'_>,
        links: &Links,
        unedited: &Unedited,
    ) -> Option<Base> {
        if let Some(EarlierVersion { path, text }) = unedited.get(&draft.page) {
            return Some(Version::of(&Page::parse("", text.as_bytes()), path, &links.targets).base());
        }
        // What another converter or a model wrote cannot be made again, and would pass for the person's edits.
        let mode = held.mode.filter(|mode| *mode != Mode::Distill && !held.is_outdated(draft.file.format))?;
        let bytes = self.source.version(
            draft.file,
            &held.hash,
            held.commit.as_deref(),
            self.args.max_bytes(draft.file.format),
            self.call,
        )?;
        let content = Content::Converted(Box::new(convert(draft.file, bytes, self.source, self.call).ok()?));
        let origin =
            Draft { file: draft.file, hash: held.hash.clone(), mode, content, page: draft.page.clone() };
        let origin = self.render(&origin, links, Some(held)).ok()?.page;
        Some(edited.rebuilt_base(&Version::of(&origin, &draft.page, &links.targets)))
    }

    /// Looks through the history for the texts that the seals of edited pages were made for.
    pub fn unedited<'h>(&self, held: impl Iterator<Item = &'h Held>) -> Result<Unedited> {
        let lacking = held.filter(|held| !held.is_intact && !held.has_base);
        let seals: HashMap<_, _> =
            lacking.filter_map(|held| Some((held.known.page.as_str(), held.seal.as_deref()?))).collect();
        let pages: Vec<_> = seals.keys().copied().collect();
        self.editor.earlier_versions(
            &pages,
            |page, text| seals.get(page) == Some(&seal::of(text).as_str()),
            self.call,
        )
    }
}
