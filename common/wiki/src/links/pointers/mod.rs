//! Pointers: the places besides a page's own links that name a page, a file or a folder.
//!
//! Each kind of file has a reader here. A reader only finds the places. Markdown in them goes through [`Page`], and
//! a link among them is resolved like any other.

mod base;
mod canvas;
mod code;
mod excerpt;
mod expression;
mod filter;
mod includes;
mod pages;
mod scalars;
mod search;
mod settings;
mod site;

use std::ops::Range;

use common::decode;
use common::editable::Splice;
use common::paging::Budget;
use excerpt::{Excerpt, Quoting};
pub(crate) use filter::Filter;
pub(crate) use settings::FOLDER as SETTINGS_FOLDER;
pub(crate) use site::HIDDEN as HIDDEN_SITE_FILES;

use super::{Atlas, normalised, spelled_out};
use crate::page::{Link, LinkKind, MAX_PAGE_BYTES, Page};
use crate::path;
use crate::store::Store;
use crate::wiki::View;

/// For the list of [`holders_in_vault`], which shares a reply with a page's backlinks.
const HOLDERS_BYTES: usize = 1000;

#[derive(Debug)]
pub(crate) struct Pointer {
    pub kind: Kind,
    /// Without the escapes of the strings that it lies in. For a link, the part before its anchor.
    pub text: String,
    /// Of `text`, as the file has it.
    pub span: Range<usize>,
    /// Of the strings that it lies in, the innermost first.
    quotings: Vec<Quoting>,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Link {
        link: Link,
        is_enclosed: bool,
    },
    /// Of a file or a folder, from the vault's root.
    Path,
    /// The path of a note, which may lack `.md`.
    Note,
    /// What a Dataview query reads: a folder, or else a note or a view's script.
    Source,
    /// The path of a place that things are put in or opened from, whatever else it holds.
    Location {
        must_exist: bool,
    },
    /// A path from this folder beside the file, which it cannot leave.
    Below(String),
    /// A path from the file's own folder. A script may lack its extension.
    Relative,
    /// The text that names or paths are compared with.
    Filter(Filter),
    /// The file in one of Obsidian's URIs, percent-encoded. The URI may mean another vault, so it is never changed.
    Uri,
    /// A text that may be a path. Only a person can tell, so it is never changed.
    Mention(Origin),
}

/// Where the path in a mention may start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Vault,
    /// The root, the page's folder, or a folder that a site serves.
    Page,
    /// As a browser reads it: the file's folder or, after `/`, a folder that a site serves.
    Address,
    /// The folder of a site's configuration, or the one that holds its pages.
    Site,
}

/// Of a file that is no page, and may hold pointers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Canvas,
    Base,
    /// Of Obsidian or its core plugins, with keys that are known.
    Settings,
    /// Any other JSON below `.obsidian`.
    PluginData,
    MkDocs,
    SiteConfiguration,
    SiteNavigation,
    /// A script, a style sheet or an HTML file.
    Asset,
}

impl Format {
    pub fn of(file: &str) -> Option<Format> {
        match path::extension(file) {
            Some(extension) if extension.eq_ignore_ascii_case("canvas") => Some(Format::Canvas),
            Some(extension) if extension.eq_ignore_ascii_case("base") => Some(Format::Base),
            _ if path::is_page(file) => None,
            _ => settings::format(file)
                .or_else(|| site::format(file))
                .or_else(|| site::is_asset(file).then_some(Format::Asset)),
        }
    }
}

/// Whether a move may write this file, which is no page.
pub(crate) fn is_repairable(file: &str) -> bool {
    match Format::of(file) {
        Some(Format::Canvas | Format::Base | Format::MkDocs) => !path::is_hidden(file),
        Some(Format::Settings) => !path::is_hidden(path::parent(path::parent(file))),
        _ => false,
    }
}

/// The pointers in the decoded `text` of a file or a page, in its order.
pub(crate) fn in_file(file: &str, text: &str) -> Vec<Pointer> {
    let whole = Excerpt::whole(text);
    let mut found = Vec::new();
    match Format::of(file) {
        Some(Format::Canvas) => canvas::read(&whole, &mut found),
        Some(Format::Base) => base::read(&whole, &mut found),
        Some(Format::Settings) => settings::read(path::file_name(file), &whole, &mut found),
        Some(Format::PluginData) => settings::read_plugin_data(&whole, &mut found),
        Some(Format::Asset) => includes::read_asset(&whole, &mut found),
        Some(format) => site::read(file, format, &whole, &mut found),
        None if path::is_page(file) => return in_page(&Page::parse(file, text.as_bytes())),
        None => {}
    }
    in_order(found)
}

/// The pointers of a page, which leave out its references.
pub(crate) fn in_page(page: &Page) -> Vec<Pointer> {
    let mut found = Vec::new();
    pages::read(page, &Excerpt::whole(&page.text), &mut found);
    in_order(found)
}

/// Where two readers claim the same text, the one that came first is right.
fn in_order(mut found: Vec<Pointer>) -> Vec<Pointer> {
    found.sort_by_key(|pointer| pointer.span.start);
    found.dedup_by(|later, earlier| later.span.start < earlier.span.end);
    found
}

impl Pointer {
    /// What puts `text` in its place. `None` where the syntax around it is not known for certain.
    pub fn splice(&self, text: &str) -> Option<Splice> {
        let escaped =
            self.quotings.iter().try_fold(text.to_owned(), |text, quoting| quoting.escape(&text))?;
        Some(Splice::new(self.span.clone(), escaped))
    }

    /// The page that it leads to from the file at `from`.
    fn page(&self, atlas: &impl Atlas, from: &str, is_obsidian: bool) -> Option<usize> {
        let at = |path: Option<String>| atlas.names().at_path(atlas, &path?);
        let settings = path::ancestors(from).find(|folder| path::file_name(folder) == SETTINGS_FOLDER);
        let in_vault = || at(normalised(settings.map_or("", path::parent), &self.text));
        let by_name = || super::find(atlas, from, &self.text, LinkKind::Wiki, is_obsidian);
        match &self.kind {
            Kind::Link { link, .. } => super::find(atlas, from, link.place(), link.kind, is_obsidian),
            Kind::Note => in_vault().or_else(by_name),
            Kind::Source | Kind::Mention(Origin::Vault) => in_vault(),
            // These may name a folder, which a page of the same name is not.
            _ if !path::is_page(&self.text) => None,
            Kind::Path | Kind::Location { .. } => in_vault(),
            Kind::Below(folder) => at(normalised(path::parent(from), &path::join(folder, &self.text))),
            Kind::Relative => at(spelled_out(from, &self.text)),
            _ => None,
        }
    }
}

/// A pointer that leads to a page.
pub(crate) struct Inbound {
    pub file: String,
    pub line: usize,
    pub target: String,
    /// The page's place in the atlas.
    pub page: usize,
}

/// The pointers in canvases and bases to the pages that `is_target` picks. Files that cannot be read are passed over.
pub(crate) fn inbound(
    store: &dyn Store,
    atlas: &impl Atlas,
    is_target: impl Fn(usize) -> bool,
) -> std::io::Result<Vec<Inbound>> {
    let mut files = store.attachments()?.unwrap_or_default();
    files.retain(|file| matches!(Format::of(file), Some(Format::Canvas | Format::Base)));
    files.sort();
    let is_obsidian = store.is_obsidian_vault();
    let mut found = Vec::new();
    for file in files {
        let Ok(bytes) = store.read_file(&file, MAX_PAGE_BYTES) else { continue };
        found.extend(inbound_from(&file, &decode::normalized(&bytes).text, atlas, is_obsidian, &is_target));
    }
    Ok(found)
}

/// The pointers in the `text` of `file` to the pages that `is_target` picks.
pub(crate) fn inbound_from(
    file: &str,
    text: &str,
    atlas: &impl Atlas,
    is_obsidian: bool,
    is_target: impl Fn(usize) -> bool,
) -> Vec<Inbound> {
    let pointers = in_file(file, text);
    let lines = lines(text, pointers.iter());
    let inbound = pointers.into_iter().zip(lines).filter_map(|(pointer, line)| {
        let page = pointer.page(atlas, file, is_obsidian).filter(|&page| is_target(page))?;
        // No reply shows the text of a hidden file.
        let target = if path::is_hidden(file) { atlas.path(page).to_owned() } else { pointer.text };
        Some(Inbound { file: file.to_owned(), line, target, page })
    });
    inbound.collect()
}

/// The canvases and bases that point at the page `at`. Finding them takes a listing, so only a vault on this machine is searched.
pub(crate) fn holders_in_vault(view: &View<'_>, at: usize, warnings: &mut Vec<String>) -> Vec<String> {
    let member = view.member;
    if member.source.is_remote() || !member.store().is_obsidian_vault() {
        return Vec::new();
    }
    let mut found = inbound(member.store(), &*view.snapshot, |target| target == at).unwrap_or_else(|error| {
        warnings.push(format!("Canvases and bases cannot be listed: {error}."));
        Vec::new()
    });
    found.dedup_by(|later, earlier| later.file == earlier.file);
    let shown = Budget::of(HOLDERS_BYTES).fill(found.iter().map(|found| member.address(&found.file)));
    if shown.len() < found.len() {
        warnings.push(format!("{} more canvases and bases point at it.", found.len() - shown.len()));
    }
    shown
}

/// The line of each of `pointers`, which are in the order of `text`.
pub(crate) fn lines<'p>(text: &str, pointers: impl Iterator<Item = &'p Pointer>) -> Vec<usize> {
    let mut line = 1;
    let mut counted = 0;
    let mut lines = Vec::new();
    for pointer in pointers {
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..pointer.span.start]).count();
        counted = pointer.span.start;
        lines.push(line);
    }
    lines
}
