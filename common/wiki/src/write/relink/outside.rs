//! The configuration of a site that lies above the wiki's root, as `mkdocs.yml` does beside `docs`.
//!
//! Such a file is only read, and no reply shows its text.

use std::path::Path;

use common::confined::Root;
use common::decode;

use super::mentions::{SITE_FOLDERS, known_part};
use super::{Leftovers, Relinker};
use crate::links::normalised;
use crate::links::pointers::{self, Format, Kind, Pointer};
use crate::page::MAX_PAGE_BYTES;
use crate::path;
use crate::write::disk::Disk;

/// Astro keeps its pages furthest from its configuration, in `src/content/docs`.
const MAX_LEVELS: usize = 3;

impl Relinker<'_> {
    /// Adds the places above the root that the move breaks. The search ends at the top of a repository.
    pub(super) fn look_outside(&self, leftovers: &mut Leftovers) {
        let Disk::Folder(root) = self.session.disk else { return };
        let mut wiki = String::new();
        for (level, inner) in root.path().ancestors().take(MAX_LEVELS).enumerate() {
            let (Some(folder), Some(name)) = (inner.parent(), inner.file_name()) else { return };
            if inner.join(".git").exists() {
                return;
            }
            wiki = path::join(&name.to_string_lossy(), &wiki);
            for name in site_files(folder) {
                let file = "../".repeat(level + 1) + &name;
                let Ok(bytes) = Root::open(folder).and_then(|folder| folder.read(&name, MAX_PAGE_BYTES))
                else {
                    leftovers.unread.push(file);
                    continue;
                };
                let text = decode::normalized(&bytes).text;
                let found = pointers::in_file(&name, &text);
                let broken = found.iter().filter(|pointer| self.is_broken_outside(pointer, &wiki));
                let mut lines = pointers::lines(&text, broken);
                lines.dedup();
                leftovers.broken.extend(lines.into_iter().map(|line| (file.clone(), line)));
            }
        }
    }

    /// `wiki` is the path of the root from the folder of the pointer's file.
    fn is_broken_outside(&self, pointer: &Pointer, wiki: &str) -> bool {
        let Some(place) = known_part(&pointer.text) else { return false };
        let starts: Vec<&str> = match &pointer.kind {
            Kind::Below(folder) => vec![folder.as_str()],
            // A site may give the folder of its pages any name.
            _ => SITE_FOLDERS.into_iter().chain((!wiki.contains('/')).then_some(wiki)).collect(),
        };
        let breaks = |start: &str| {
            let target = normalised("", &path::join(start, place))?;
            self.breaks_address("", target.strip_prefix(wiki)?.strip_prefix('/')?)
        };
        starts.into_iter().find_map(breaks).unwrap_or(false)
    }
}

/// Sorted.
fn site_files(folder: &Path) -> Vec<String> {
    let is_of_site = |name: &String| {
        matches!(Format::of(name), Some(Format::MkDocs | Format::SiteConfiguration | Format::SiteNavigation))
    };
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_of_site).collect();
    names.sort();
    names
}
