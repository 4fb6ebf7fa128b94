//! From a name or a `[[link]]` to the path that a change is made at.
//!
//! A write takes fewer spellings for a name than a read does. `notes.md` is only ever the page at the root, so that
//! deleting it twice does not delete another folder's.

use common::text::quoted;
use common::{Code, Error, Result};
use percent_encoding::percent_decode_str;

use super::Session;
use super::history::Record;
use crate::locate::{Form, Place, ambiguous, reference};
use crate::path::{self, comparable};
use crate::wiki::View;

pub(crate) struct Named {
    /// To use in place of what was typed. Nothing need be there.
    pub path: String,
    /// With its `#`.
    pub anchor: Option<String>,
    /// Whether a page was found by a name, where the caller may not have known that there is one.
    pub is_by_name: bool,
}

impl Session<'_> {
    /// For an operation that takes only a page.
    pub fn page_named(&self, typed: &str) -> Result<Named> {
        let place = self.wiki.place(Some(typed), &[])?;
        let as_typed = Named { path: typed.to_owned(), anchor: place.anchor.clone(), is_by_name: false };
        if place.members[0].id != 0 || (place.form != Form::Link && self.is_page_path(&place.path)) {
            return Ok(as_typed);
        }
        if place.form != Form::Path
            && let Some(page) = self.view()?.page_named(&place.path)?
        {
            return Ok(Named { path: reference(&page), is_by_name: true, ..as_typed });
        }
        if place.form == Form::Link {
            return Ok(Named { path: reference(&self.link_target(&place.path)?), ..as_typed });
        }
        let mut hashes = typed.match_indices('#').map(|(at, _)| typed.split_at(at));
        if let Some((page, anchor)) = hashes.find(|(page, _)| path::is_page(page)) {
            let anchor = Some(percent_decode_str(anchor).decode_utf8_lossy().into_owned());
            return Ok(Named { path: page.to_owned(), anchor, is_by_name: false });
        }
        self.check_no_loose_anchor(&place.path)?;
        Ok(as_typed)
    }

    /// For an operation that also takes a folder or another file, whose path wins over a page's name.
    pub fn path_named(&self, typed: &str) -> Result<String> {
        let place = self.wiki.place(Some(typed), &[])?;
        Ok(if self.is_path_of_something(&place) { typed.to_owned() } else { self.page_named(typed)?.path })
    }

    /// [`Session::path_named`] for deleting, where a link to a part of a page must not take all of it.
    pub fn whole_page_named(&self, typed: &str) -> Result<String> {
        if self.is_path_of_something(&self.wiki.place(Some(typed), &[])?) {
            return Ok(typed.to_owned());
        }
        let named = self.page_named(typed)?;
        if named.anchor.is_some() {
            return Err(Error::argument(format!(
                "{} is a part of {}. To delete the page, leave out the anchor; to remove the part, use `edit`.",
                quoted(typed),
                quoted(&self.path(&named.path)?)
            )));
        }
        Ok(named.path)
    }

    /// The `to` of a move of the page or file `from`. A `[[Name]]` without a folder renames it where it is,
    /// and so does a bare name, if `from` was given by its name.
    pub fn target_named(&self, from: &str, is_page: bool, is_by_name: bool, typed: &str) -> Result<String> {
        let place = self.wiki.place(Some(typed), &[])?;
        let is_new_name =
            is_by_name && !typed.contains('/') && !path::is_page(typed) && !self.is_path_of_something(&place);
        if (place.form != Form::Link && !is_new_name) || place.members[0].id != 0 {
            return Ok(typed.to_owned());
        }
        if place.anchor.is_some() {
            return Err(Error::argument(format!("{} has an anchor, which `to` cannot have.", quoted(typed))));
        }
        let folder = if place.path.contains('/') { "" } else { path::parent(from) };
        let extension = if is_page && !path::is_page(&place.path) {
            path::extension(from).filter(|_| path::is_page(from)).unwrap_or("md")
        } else {
            ""
        };
        let dot = if extension.is_empty() { "" } else { "." };
        Ok(reference(&format!("{}{dot}{extension}", path::join(folder, &place.path))))
    }

    /// The pages in folders that a caller may have meant by `path`, if that is a bare name and nothing is there.
    pub fn namesakes(&self, path: &str) -> Result<Vec<String>> {
        if path.contains('/') || path::index_rank(path).is_some() {
            return Ok(Vec::new());
        }
        Ok(self.view()?.pages_named(path::without_extension(path)))
    }

    /// For the history, where a name that no page has may be that of a page which one of `records` deleted or renamed.
    pub fn past_named<'r>(&self, typed: &str, records: impl Iterator<Item = &'r Record>) -> Result<String> {
        let present = self.ever_named(typed, [].into_iter())?;
        if present == typed { self.ever_named(typed, records) } else { Ok(present) }
    }

    /// [`Session::past_named`] for what cannot be undone, where a page does not win over a deleted namesake.
    pub fn ever_named<'r>(&self, typed: &str, records: impl Iterator<Item = &'r Record>) -> Result<String> {
        let place = self.wiki.place(Some(typed), &[])?;
        let is_name =
            place.form == Form::Link || (place.form == Form::PathOrName && !self.is_page_path(&place.path));
        if !is_name || place.members[0].id != 0 || self.is_path_of_something(&place) {
            return Ok(typed.to_owned());
        }
        let key = |path: &str| comparable(&format!("/{}", path::without_extension(path)));
        let wanted = key(&place.path);
        let has_name = |path: &str| key(path).ends_with(&wanted);
        let mut candidates = self.view()?.pages_named(&place.path);
        for record in records {
            // A page that only changed its folder is among those above.
            let renamed =
                record.renames.iter().filter(|rename| !has_name(&rename.to)).map(|rename| &rename.from);
            let left = record.removals.iter().map(|removal| &removal.path).chain(renamed);
            candidates.extend(left.filter(|path| has_name(path) && !self.disk.exists(path)).cloned());
        }
        candidates.sort();
        candidates.dedup();
        match &candidates[..] {
            [] => Ok(typed.to_owned()),
            [only] => Ok(reference(only)),
            _ => Err(ambiguous(&place.path, candidates)),
        }
    }

    fn view(&self) -> Result<View<'_>> {
        Ok(View { member: self.member(), snapshot: self.snapshot()? })
    }

    fn is_page_path(&self, path: &str) -> bool {
        path::is_page(path) || self.disk.exists(&self.disk.spelled(&format!("{path}.md")))
    }

    fn is_path_of_something(&self, place: &Place<'_>) -> bool {
        place.form != Form::Link && self.disk.exists(&self.disk.spelled(&place.path))
    }

    /// The path that a link stands for if it leads to no page: an attachment's, or that of a page yet to be made.
    fn link_target(&self, target: &str) -> Result<String> {
        if path::is_page(target) {
            return Ok(target.to_owned());
        }
        if path::extension(target).is_some() {
            let files = self.member().other_files()?;
            match &files.named(target)[..] {
                [] => {}
                [only] => return Ok((*only).to_owned()),
                several => {
                    return Err(ambiguous(target, several.iter().map(|file| (*file).to_owned()).collect()));
                }
            }
        }
        Ok(format!("{target}.md"))
    }

    /// `Plan#Goals` may be a section, or a new page as `C# basics` is. Only the caller knows which.
    fn check_no_loose_anchor(&self, path: &str) -> Result<()> {
        let Some((name, _)) = path.split_once('#') else { return Ok(()) };
        if self.view()?.pages_named(name).is_empty() {
            return Ok(());
        }
        let message = format!(
            "For a section of the page {}, write `[[{path}]]`. For a new page with `#` in its name, add `.md`.",
            quoted(name)
        );
        Err(Error::new(Code::AMBIGUOUS, message))
    }
}
