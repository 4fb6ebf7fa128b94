//! Finding attachments, by the rules that find pages.

use foldhash::HashMap;

use super::{normalised, spelled_out};
use crate::page::{Link, LinkKind};
use crate::path::{self, comparable};

/// Where the path in a link to an attachment may start.
#[derive(Clone, Copy)]
pub(crate) enum Base {
    /// The page's folder, or the root after a `/`.
    Folder,
    /// The page's own address on a site, where it is a folder.
    Address,
    /// The root, which a site has at `/docs/`.
    Docs,
    /// A folder that a site serves as its root.
    Served(&'static str),
}

impl Base {
    pub const ALL: [Base; 5] =
        [Base::Folder, Base::Address, Base::Docs, Base::Served("static"), Base::Served("public")];

    pub fn target(self, from: &str, place: &str) -> Option<String> {
        match (self, place.starts_with('/')) {
            (Base::Folder, _) => spelled_out(from, place),
            (Base::Address, false) => normalised(path::route(from), place),
            (Base::Docs, true) => normalised("", place.split_once("/docs/")?.1),
            (Base::Served(top), true) => normalised(top, place),
            _ => None,
        }
    }
}

/// Files that are no pages, and folders.
pub(crate) struct Files {
    pub paths: Vec<String>,
    by_path: HashMap<String, usize>,
    /// The shortest path comes first.
    by_name: HashMap<String, Vec<usize>>,
}

impl Files {
    pub fn of(paths: Vec<String>) -> Files {
        let (mut by_path, mut by_name) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for (at, path) in paths.iter().enumerate() {
            by_path.insert(comparable(path), at);
            by_name.entry(comparable(path::file_name(path))).or_default().push(at);
        }
        by_name.values_mut().for_each(|alike| alike.sort_by_key(|&at| (paths[at].len(), &paths[at])));
        Files { paths, by_path, by_name }
    }

    /// The file that `link` leads to from the page at `from`.
    pub fn find(&self, from: &str, link: &Link, is_obsidian: bool) -> Option<usize> {
        let at = |base: &str, place: &str| self.by_path.get(&comparable(&normalised(base, place)?)).copied();
        let by_name = |place: &str| {
            at("", place).or_else(|| at(path::parent(from), place)).or_else(|| self.ending_in(place))
        };
        let place = link.place();
        match link.kind {
            LinkKind::Wiki if place.starts_with('.') => at(path::parent(from), place),
            LinkKind::Wiki => by_name(place),
            LinkKind::Markdown => match &*link.decoded_place() {
                // Sites serve a folder such as `static/` at their root.
                place if place.starts_with('/') => at("", place)
                    .or_else(|| at("", place.split_once("/docs/")?.1))
                    .or_else(|| self.ending_in(place)),
                place => at(path::parent(from), place)
                    .or_else(|| at(path::route(from), place))
                    .or_else(|| is_obsidian.then(|| by_name(place))?),
            },
        }
    }

    pub fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(&comparable(name)).map_or(&[], Vec::as_slice)
    }

    fn ending_in(&self, place: &str) -> Option<usize> {
        let ending = comparable(&format!("/{}", place.trim_matches('/')));
        self.named(path::file_name(&ending))
            .iter()
            .copied()
            .find(|&at| comparable(&self.paths[at]).ends_with(&ending))
    }
}
