//! The pictures and other attachments that go along with a page.

use std::collections::BTreeSet;

use common::Result;
use common::decode;
use percent_encoding::percent_decode_str;
use rayon::prelude::*;

use crate::index::{LOG_PAGE, Snapshot};
use crate::links::Files;
use crate::links::pointers::{self, Format, Kind, Pointer};
use crate::page::{Link, Page, Role};
use crate::path::{self, comparable};
use crate::write::relink::sources;
use crate::write::{Rename, Session};

#[derive(Default)]
pub(super) struct Attachments {
    pub renames: Vec<Rename>,
    /// Other pages or files use these too, so they stay.
    pub shared: Vec<String>,
}

/// A link in a property or a comment has a role of its own, so its target is looked at too.
fn is_media(link: &Link) -> bool {
    let is_attachment = |link: &Link| link.role == Role::Attachment;
    is_attachment(link) || Link::new(&link.target, link.kind).is_some_and(|plain| is_attachment(&plain))
}

/// For the move of a `page`. What lies below the page's folder keeps its place below it, and the rest goes beside it.
pub(super) fn of(page: &Rename, session: &Session<'_>, snapshot: &Snapshot) -> Result<Attachments> {
    let old_folder = path::parent(&page.from);
    let new_folder = path::parent(&page.to);
    let Some(original) = session.read(&page.from)?.filter(|_| old_folder != new_folder) else {
        return Ok(Attachments::default());
    };
    let files = Files::of(sources::attachments(session)?);
    let is_obsidian = session.member().store().is_obsidian_vault();
    let target = |from: &str, link: &Link| {
        path::extension(link.place()).and_then(|_| files.find(from, link, is_obsidian))
    };
    let references = Page::parse(&page.from, &original.bytes).references;
    let links = references.iter().map(|reference| &reference.link);
    // A canvas or a base is a document in its own right, and so is source code that a page links to.
    let mut used: Vec<_> = links
        .filter(|link| is_media(link))
        .filter_map(|link| target(&page.from, link))
        .filter(|&at| {
            Format::of(&files.paths[at]).is_none() && super::is_plain_file(&files.paths[at], session)
        })
        .collect();
    used.sort_by_key(|&at| &files.paths[at]);
    used.dedup();
    if used.is_empty() {
        return Ok(Attachments::default());
    }

    // A path that only its program can resolve counts for every file of its name.
    let targets = |from: &str, found: Vec<Pointer>| -> Vec<usize> {
        let of_pointer = |pointer: &Pointer| match &pointer.kind {
            Kind::Link { link, .. } => Vec::from_iter(target(from, link)),
            _ => {
                files.named(path::file_name(&percent_decode_str(&pointer.text).decode_utf8_lossy())).to_vec()
            }
        };
        found.iter().flat_map(of_pointer).collect()
    };
    let others = snapshot.pages.par_iter().zip(snapshot.links()?);
    let others = others.filter(|(other, _)| other.path != page.from && other.path != LOG_PAGE);
    let of_pages = others.map(|(other, links)| {
        let mut found: Vec<_> = links.iter().filter_map(|link| target(&other.path, link)).collect();
        if other.may_have_pointers() {
            found.extend(targets(&other.path, pointers::in_file(&other.path, &other.stored()?.text)));
        }
        Ok(found)
    });
    let of_pages = of_pages.collect::<Result<Vec<_>>>()?;
    let holders = sources::list(session, &files.paths, used.iter().map(|&at| files.paths[at].as_str()));
    let (of_files, _) = sources::examine_each(session, holders, |file| {
        Ok(targets(&file.path, pointers::in_file(&file.path, &decode::normalized(&file.bytes).text)))
    })?;
    let used_elsewhere: BTreeSet<_> = of_pages.into_iter().chain(of_files).flatten().collect();

    let mut attachments = Attachments::default();
    for at in used {
        let from = files.paths[at].clone();
        let below = match path::is_within(&from, old_folder) {
            true => from[old_folder.len()..].trim_start_matches('/'),
            false => path::file_name(&from),
        };
        let to = session.disk.spelled(&path::join(new_folder, below));
        if used_elsewhere.contains(&at) {
            attachments.shared.push(from);
        } else if comparable(&to) != comparable(&from) {
            attachments.renames.push(Rename { from, to });
        }
    }
    Ok(attachments)
}
