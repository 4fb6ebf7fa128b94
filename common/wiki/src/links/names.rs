//! Finding a snapshot's pages by the names that people write, in any case or Unicode form.

use std::sync::OnceLock;

use foldhash::HashMap;

use crate::index::Record;
use crate::path::{self, comparable};

/// The pages that links can lead to: those of a snapshot, or those that there will be after a move.
pub trait Atlas: Sync {
    fn path(&self, at: usize) -> &str;

    fn position(&self, path: &str) -> Option<usize>;

    /// Lookups by loose spellings.
    fn names(&self) -> &Names;
}

/// Values are places in an [`Atlas`].
#[derive(Default)]
pub struct Names {
    /// By path without extension.
    paths: HashMap<String, usize>,
    /// By folder: the page that stands for it.
    indexes: HashMap<String, usize>,
    /// By file name without extension; the shortest path comes first.
    files: HashMap<String, Vec<usize>>,
    /// The same by folder and file name, built when first needed.
    endings: OnceLock<HashMap<String, Vec<usize>>>,
    aliases: HashMap<String, Vec<usize>>,
    slugs: HashMap<String, usize>,
}

impl Names {
    pub fn of<'p>(pages: impl Iterator<Item = (&'p str, &'p Record)>) -> Names {
        let pages: Vec<_> = pages.collect();
        let mut names = Names::default();
        for (at, &(page_path, page)) in pages.iter().enumerate() {
            let key = comparable(path::without_extension(page_path));
            if let Some(rank) = path::index_rank(page_path) {
                let index = names.indexes.entry(path::parent(&key).to_owned()).or_insert(at);
                if Some(rank) < path::index_rank(pages[*index].0) {
                    *index = at;
                }
            }
            names.files.entry(path::file_name(&key).to_owned()).or_default().push(at);
            let unnumbered = path::unnumbered_route(page_path);
            if unnumbered != path::route(page_path) {
                names.slugs.entry(comparable(&unnumbered)).or_insert(at);
            }
            names.paths.entry(key).or_insert(at);
            for alias in &page.aliases {
                names.aliases.entry(comparable(alias.trim_matches('/'))).or_default().push(at);
            }
            if let Some(slug) = &page.slug {
                names.slugs.entry(comparable(&path::slug_address(page_path, slug))).or_insert(at);
            }
        }
        for same_name in names.files.values_mut() {
            // Obsidian measures a path as JavaScript does.
            same_name.sort_by_cached_key(|&at| pages[at].0.encode_utf16().count());
        }
        names
    }

    /// The page at `path`, with or without its extension, or the index page of that folder.
    pub fn page(&self, atlas: &impl Atlas, path: &str) -> Option<usize> {
        atlas.position(path).or_else(|| atlas.position(&format!("{path}.md"))).or_else(|| {
            let key = comparable(path);
            let loosely = || self.paths.get(&key).or_else(|| self.indexes.get(&key));
            path::strip_extension(&key).and_then(|stem| self.paths.get(stem)).or_else(loosely).copied()
        })
    }

    /// The page at `path`, with or without its extension.
    pub fn at_path(&self, atlas: &impl Atlas, path: &str) -> Option<usize> {
        atlas
            .position(path)
            .or_else(|| atlas.position(&format!("{path}.md")))
            .or_else(|| self.paths.get(&comparable(path::without_extension(path))).copied())
    }

    /// The pages whose paths end in `name`, whatever their extension. The shortest path comes first.
    pub fn ending_in<'a>(&'a self, atlas: &'a impl Atlas, name: &str) -> impl Iterator<Item = usize> {
        let key = comparable(path::without_extension(name));
        let has_folder = key.contains('/');
        let alike = if has_folder { self.endings(atlas).get(last_two(&key)) } else { self.files.get(&key) };
        let ending = format!("/{key}");
        alike.into_iter().flatten().copied().filter(move |&at| {
            !has_folder
                || format!("/{}", comparable(path::without_extension(atlas.path(at)))).ends_with(&ending)
        })
    }

    /// A page whose path ends in `name`: from the root, else from the folder of `from`, else the shortest.
    pub fn by_file_name(&self, atlas: &impl Atlas, name: &str, from: &str) -> Option<usize> {
        self.at_path(atlas, name)
            .or_else(|| self.at_path(atlas, &path::join(path::parent(from), name)))
            .or_else(|| self.ending_in(atlas, name).next())
    }

    /// As Obsidian finds a note. Unlike [`Names::by_file_name`], it prefers a page at any depth below the folder
    /// of `from`, and takes a name without an extension to end in `.md`.
    pub fn by_note_name(&self, atlas: &impl Atlas, name: &str, from: &str) -> Option<usize> {
        let wanted = path::extension(name).filter(|_| path::is_page(name)).unwrap_or("md");
        let has_extension = |at: &usize| {
            path::extension(atlas.path(*at)).is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
        };
        let folder = path::parent(from);
        let notes = || self.ending_in(atlas, name).filter(has_extension);
        self.at_path(atlas, name)
            .filter(has_extension)
            .or_else(|| self.at_path(atlas, &path::join(folder, name)).filter(has_extension))
            // Obsidian compares only the start of the path, so `Work 2025/` counts as below `Work`.
            .or_else(|| notes().find(|&at| atlas.path(at).starts_with(folder)))
            .or_else(|| notes().next())
    }

    fn endings(&self, atlas: &impl Atlas) -> &HashMap<String, Vec<usize>> {
        self.endings.get_or_init(|| {
            let mut endings = HashMap::<_, Vec<_>>::default();
            for &at in self.files.values().flatten() {
                endings
                    .entry(comparable(last_two(path::without_extension(atlas.path(at)))))
                    .or_default()
                    .push(at);
            }
            endings
        })
    }

    /// The pages with this file name, whatever their extension.
    pub fn named(&self, name: &str) -> &[usize] {
        self.files.get(&comparable(path::without_extension(name))).map_or(&[], Vec::as_slice)
    }

    pub fn by_alias(&self, alias: &str) -> Option<usize> {
        self.with_alias(alias).first().copied()
    }

    pub fn with_alias(&self, alias: &str) -> &[usize] {
        self.aliases.get(&comparable(alias)).map_or(&[], Vec::as_slice)
    }

    pub fn by_slug(&self, slug: &str) -> Option<usize> {
        self.slugs.get(&comparable(slug)).copied()
    }
}

/// An atlas of pages that no snapshot holds as such: those that are not served, or that there would be.
pub(crate) struct PageList<'p> {
    /// Sorted.
    paths: Vec<&'p str>,
    names: Names,
}

impl<'p> PageList<'p> {
    /// A page without a record is known by its path alone.
    pub fn of<'r>(pages: impl Iterator<Item = (&'p str, Option<&'r Record>)>) -> PageList<'p> {
        let mut pages: Vec<_> = pages.collect();
        pages.sort_by_key(|(path, _)| *path);
        pages.dedup_by_key(|(path, _)| *path);
        let blank = Record::default();
        let names = Names::of(pages.iter().map(|&(path, record)| (path, record.unwrap_or(&blank))));
        PageList { paths: pages.into_iter().map(|(path, _)| path).collect(), names }
    }
}

impl Atlas for PageList<'_> {
    fn path(&self, at: usize) -> &str {
        self.paths[at]
    }

    fn position(&self, path: &str) -> Option<usize> {
        self.paths.binary_search_by(|listed| (**listed).cmp(path)).ok()
    }

    fn names(&self) -> &Names {
        &self.names
    }
}

fn last_two(path: &str) -> &str {
    path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
}
