//! `maintain op=move`.

mod attachments;

use std::io;

use common::editable::Editable;
use common::paging::Budget;
use common::text::quoted;
use common::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{MaintainArgs, MaintainResult, Moved, Planned};
use crate::index::Snapshot;
use crate::links::encoded;
use crate::markup::escaped;
use crate::page::{Link, LinkKind, Page, Role};
use crate::path::{self, comparable};
use crate::publish::Exposure;
use crate::write::history::{Kept, Record};
use crate::write::relink::{self, Leftovers, Moves, Reversed};
use crate::write::{Change, ChangeKind, Original, Rename, Session, Write, properties};

const UNREPAIRED_BYTES: usize = 3000;
/// Files that one warning names.
const NAMED_FILES: usize = 5;

/// Places that still name an old path: code, queries and settings that only a person can change for certain.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Unrepaired {
    /// All of them, shown or not.
    pub unrepaired_count: usize,
    pub unrepaired: Vec<FileLine>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileLine {
    pub file: String,
    pub line: usize,
}

pub(super) fn plan(args: &MaintainArgs, session: &Session<'_>) -> Planned {
    let typed_to = args.to.as_deref().ok_or_else(|| Error::argument("`op=move` needs `to`."))?;
    let typed = &session.path_named(args.required_path()?)?;
    let folder = session.disk.spelled(&session.path(typed)?);
    if folder.is_empty() {
        return Err(Error::argument("The root cannot be moved."));
    }
    let is_folder = session.disk.is_folder(&folder);
    let is_attachment = !is_folder && !path::is_page(&folder) && session.disk.exists(&folder);
    if args.with_attachments && (is_folder || is_attachment) {
        return Err(Error::argument(
            "`withAttachments` is for a page. A folder takes along all that is in it.",
        ));
    }
    let named_to = match is_folder {
        true => typed_to.to_owned(),
        false => session.target_named(&folder, !is_attachment, typed != args.required_path()?, typed_to)?,
    };
    let typed_to = named_to.as_str();
    let (from, to) = if is_folder {
        session.disk.check_servable(&folder, true)?;
        if args.revision.is_some() {
            return Err(Error::argument("A folder has no `revision`."));
        }
        let to = session.path(typed_to)?;
        if path::is_page(&to) && !path::is_page(&folder) {
            return Err(Error::argument(format!(
                "{} is a folder, so `to` cannot be a page.",
                quoted(&folder)
            )));
        }
        (folder, to)
    } else if is_attachment {
        let to = attachment_target(&folder, typed_to, args, session)?;
        (folder, to)
    } else {
        if Link::new(typed, LinkKind::Wiki).is_some_and(|link| link.role == Role::Attachment) {
            let message = format!(
                "There is no file {}. Give its whole path, or its name as `[[name]]`.",
                quoted(typed)
            );
            return Err(Error::new(Code::NOT_FOUND, message));
        }
        let (from, original) = session.existing(typed)?;
        Session::check_revision(&from, &original, args.revision.as_deref())?;
        let to = session.path(typed_to)?;
        let is_into = !path::is_page(&to) && (typed_to.ends_with('/') || session.disk.is_folder(&to));
        let to =
            if is_into { path::join(&to, path::file_name(&from)) } else { session.page_path(typed_to)? };
        (from, to)
    };
    if typed_to != "/" {
        Session::check_relative(typed_to)?;
    }
    let to = spelled_target(&from, to, session);
    if path::is_within(&to, &from) {
        return Err(Error::argument(format!("{} cannot be moved onto or into itself.", quoted(&from))));
    }
    let (mut renames, merged) = match is_folder {
        true => session.disk.folder_renames(&from, &to)?,
        false => session
            .disk
            .check_servable(&to, false)
            .map(|()| (vec![Rename { from: from.clone(), to: to.clone() }], Vec::new()))?,
    };

    let snapshot = session.snapshot()?;
    let attachments = match args.with_attachments {
        true => attachments::of(&renames[0], session, &snapshot)?,
        false => attachments::Attachments::default(),
    };
    check_attachment_targets(&attachments.renames, session)?;
    renames.extend(attachments.renames.iter().cloned());

    let mut change = Change::new(ChangeKind::Move, format!("{from} → {to}"), &to);
    for rename in &renames {
        make_room(rename, &from, args.overwrite, session, &mut change)?;
    }
    let moves = Moves::new(&renames, &merged);
    check_symbolic_links(&snapshot, |path| moves.apply(path) != path, is_folder)?;
    check_symbolic_links(
        &snapshot,
        |path| change.removals.iter().any(|removal| removal.path == path),
        false,
    )?;
    let pages = match is_folder {
        true => snapshot.below(&from).iter().map(|page| &*page.path).collect(),
        false => Vec::from_iter((!is_attachment).then_some(&*from)),
    };
    for page in pages.iter().filter(|_| args.leave_redirect) {
        change.writes.extend(redirect(page, &moves.apply(page), session)?);
    }
    let redirect_created = !change.writes.is_empty();
    change.renames = renames;
    let released = check_exposure(&change, session, &snapshot)?;

    let earlier = earlier_opposite(&from, &to, session)?;
    let reversed = earlier.as_ref().map(|(kept, record)| Reversed { kept, record, is_undo: false });
    let leftovers = relink::plan(&mut change, &moves, reversed, session, &snapshot)?;
    let mut result = MaintainResult { warnings: unread(&snapshot), ..MaintainResult::default() };
    result.warnings.extend(released);
    if !attachments.shared.is_empty() {
        let shared = named(&attachments.shared);
        result
            .warnings
            .push(format!("These attachments stay, since other pages or files use them too: {shared}."));
    }
    let attachments_moved = result.listed(attachments.renames.iter().map(|rename| &rename.to));
    result.moved =
        Some(Moved { pages_moved: pages.len(), from: from.clone(), to, redirect_created, attachments_moved });
    let result = result.with_changed(&change).with_leftovers(leftovers);
    Ok((change, result))
}

impl MaintainResult {
    /// The text of a place is never shown, since its file may be hidden.
    pub(super) fn with_leftovers(mut self, leftovers: Leftovers) -> MaintainResult {
        if !leftovers.unread.is_empty() {
            let unread = named(&leftovers.unread);
            self.warnings
                .push(format!("These files cannot be read, and may still name an old path: {unread}."));
        }
        if !leftovers.broken.is_empty() {
            self.warnings.push(
                "The places in `unrepaired` seem to name an old path, and cannot be repaired for certain. Change them by hand."
                    .to_owned(),
            );
            let unrepaired_count = leftovers.broken.len();
            let places = leftovers.broken.into_iter().map(|(file, line)| FileLine { file, line });
            self.unrepaired =
                Some(Unrepaired { unrepaired_count, unrepaired: Budget::of(UNREPAIRED_BYTES).fill(places) });
        }
        self
    }
}

/// Refuses a change that would part pages from what withholds them. The warning names those that ask for it.
pub(super) fn check_exposure(
    change: &Change,
    session: &Session<'_>,
    snapshot: &Snapshot,
) -> Result<Option<String>> {
    let Exposure { unasked, released } = Exposure::of(change, session, snapshot)?;
    if !unasked.is_empty() {
        let message = format!(
            "This would make public what a folder or the site's configuration withholds: {}. First set `private: true` on \
            each of these pages. To publish one instead, override the key that it inherits, or else set `draft: false`.",
            named(&unasked)
        );
        return Err(Error::new(Code::CONFLICT, message));
    }
    let warning = || {
        format!(
            "These pages have `draft: false`, and their place no longer withholds them: {}.",
            named(&released)
        )
    };
    Ok((!released.is_empty()).then(warning))
}

fn named(files: &[String]) -> String {
    let names: Vec<_> = files.iter().take(NAMED_FILES).map(|file| quoted(file)).collect();
    match files.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// Where the attachment `from` goes. It keeps its extension, so that no move makes a page or a program of it.
fn attachment_target(
    from: &str,
    typed_to: &str,
    args: &MaintainArgs,
    session: &Session<'_>,
) -> Result<String> {
    session.disk.check_servable(from, false)?;
    if !is_plain_file(from, session) {
        let message =
            format!("{} is a symbolic link, or cannot be read. A person must move it.", quoted(from));
        return Err(Error::new(Code::FORBIDDEN, message));
    }
    if args.revision.is_some() || args.leave_redirect {
        return Err(Error::argument("`revision` and `leaveRedirect` are only for pages. Leave them out."));
    }
    let to = session.path(typed_to)?;
    if typed_to.ends_with('/') || session.disk.is_folder(&session.disk.spelled(&to)) {
        return Ok(path::join(&to, path::file_name(from)));
    }
    match (path::extension(from), path::extension(&to)) {
        (Some(extension), None) => Ok(format!("{to}.{extension}")),
        (old, new) if old.map(comparable) == new.map(comparable) => Ok(to),
        _ => Err(Error::argument(format!(
            "A move keeps a file's kind, so `to` needs the extension of {}.",
            quoted(from)
        ))),
    }
}

/// A symbolic link may lead elsewhere from another folder.
fn is_plain_file(file: &str, session: &Session<'_>) -> bool {
    session.member().source.is_remote()
        || session.disk.read(file, 0).err().is_none_or(|error| error.kind() == io::ErrorKind::FileTooLarge)
}

fn check_attachment_targets(renames: &[Rename], session: &Session<'_>) -> Result<()> {
    let mut taken = foldhash::HashSet::default();
    for Rename { to, .. } in renames {
        session.disk.check_servable(to, false)?;
        if !taken.insert(comparable(to)) {
            let message =
                format!("Two attachments would both become {}. Rename one of them first.", quoted(to));
            return Err(Error::new(Code::CONFLICT, message));
        }
    }
    Ok(())
}

/// `to` in the spelling of the folders that exist, unless the move is to change a spelling.
fn spelled_target(from: &str, to: String, session: &Session<'_>) -> String {
    if comparable(from) == comparable(&to) {
        return path::join(path::parent(from), path::file_name(&to));
    }
    session.disk.spelled(&to)
}

fn make_room(
    rename: &Rename,
    source: &str,
    overwrite: bool,
    session: &Session<'_>,
    change: &mut Change,
) -> Result<()> {
    let Rename { from, to } = rename;
    Session::check_unprotected(from).and(Session::check_unprotected(to))?;
    if path::is_within(to, source) {
        return Err(Error::argument(format!(
            "{} would land in the folder that it leaves. Move it in two steps.",
            quoted(from)
        )));
    }
    if !session.disk.exists(to) || session.disk.is_respelling(from, to) {
        return Ok(());
    }
    let page = session.read(to)?.filter(|_| !session.disk.is_folder(from));
    let advice = match page {
        Some(page) if overwrite => {
            change.removals.push(Original { path: to.clone(), ..page });
            return Ok(());
        }
        Some(_) => "Choose another name, or set `overwrite`",
        None => "Only a page can be overwritten, and only by a page",
    };
    Err(Error::new(Code::CONFLICT, format!("{} is there already. {advice}.", quoted(to))))
}

/// A symbolic link is no text that could be repaired, so it and its page can only go together.
pub(super) fn check_symbolic_links(
    snapshot: &Snapshot,
    goes: impl Fn(&str) -> bool,
    may_go_together: bool,
) -> Result<()> {
    let mut links = snapshot.pages.iter().filter_map(|page| Some((&page.path, page.link_target.as_ref()?)));
    match links.find(|(link, target)| {
        (goes(link) || goes(target)) && !(may_go_together && goes(link) && goes(target))
    }) {
        Some((link, target)) => Err(Error::new(
            Code::FORBIDDEN,
            format!(
                "{} is a symbolic link to {}. A person must change it first.",
                quoted(link),
                quoted(target)
            ),
        )),
        None => Ok(()),
    }
}

fn redirect(from: &str, to: &str, session: &Session<'_>) -> Result<Option<Write>> {
    let Some(original) = session.read(from)?.filter(|original| original.path == from) else {
        return Ok(None);
    };
    if comparable(from) == comparable(to) {
        return Err(Error::argument(
            "Some disks cannot hold two names that differ only in letter case. Leave `leaveRedirect` out.",
        ));
    }
    let page = Page::parse(from, &original.bytes);
    let place = encoded(&path::relative(path::parent(from), to));
    let gap =
        if page.text[..page.body_start].ends_with('\n') || page.body_start == 0 { "\n" } else { "\n\n" };
    let body = format!("{gap}> Superseded: this page is now [{}]({place}).\n", escaped(&page.title));
    let mut file = Editable::new(original.bytes);
    file.rewrite(page.body_start..page.text.len(), &body)?;
    if page.body_start == 0 {
        properties::fill(&mut file, [("title", page.title)])?;
    }
    // These name the page, and go with it.
    let names = ["aliases", "alias", "id", "permalink", "slug"].map(|key| (key, &Value::Null));
    properties::set(&mut file, names.into_iter().chain([("superseded_by", &to.into())]))?;
    Ok(Some(Write { like: Some(original.path), ..Write::new(from, file.into_bytes()) }))
}

/// The last move, if it went the other way.
fn earlier_opposite(from: &str, to: &str, session: &Session<'_>) -> Result<Option<(Kept, Record)>> {
    const LOOKED_AT: usize = 200;
    let title = format!("{to} → {from}");
    let is_opposite = |(_, record): &(Kept, Record)| record.op == ChangeKind::Move && record.title == title;
    Ok(session.history(LOOKED_AT)?.into_iter().find(is_opposite))
}

pub(super) fn unread(snapshot: &Snapshot) -> Vec<String> {
    let unread = snapshot.skipped.keys().filter(|path| path::is_page(path)).count();
    let warning =
        || format!("{unread} pages are skipped, so their links were not looked at. `context` names them.");
    (unread > 0).then(warning).into_iter().collect()
}
