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
    aliases: HashMap<String, usize>,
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
                names.aliases.entry(comparable(alias.trim_matches('/'))).or_insert(at);
            }
            if let Some(slug) = &page.slug {
                names.slugs.entry(comparable(&path::slug_address(page_path, slug))).or_insert(at);
            }
        }
        for same_name in names.files.values_mut() {
            same_name.sort_by_key(|&at| pages[at].0.len());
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

    /// As Obsidian finds a note: any path that ends in `name`, from the root or the folder of `from` if it can.
    pub fn by_file_name(&self, atlas: &impl Atlas, name: &str, from: &str) -> Option<usize> {
        let key = comparable(path::without_extension(name));
        let beside = path::join(&comparable(path::parent(from)), &key);
        let ending = format!("/{key}");
        let ends_alike =
            |at: &&usize| comparable(path::without_extension(atlas.path(**at))).ends_with(&ending);
        let candidates =
            || if key.contains('/') { self.endings(atlas).get(last_two(&key)) } else { self.files.get(&key) };
        let anywhere = || candidates()?.iter().find(ends_alike);
        self.paths.get(&key).or_else(|| self.paths.get(&beside)).or_else(anywhere).copied()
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
        self.aliases.get(&comparable(alias)).copied()
    }

    pub fn by_slug(&self, slug: &str) -> Option<usize> {
        self.slugs.get(&comparable(slug)).copied()
    }
}

fn last_two(path: &str) -> &str {
    path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
}
