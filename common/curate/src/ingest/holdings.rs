//! What the wiki holds of a source, and where new pages go. Each page says so itself, so there is no ledger to lose.

use std::collections::{BTreeMap, HashMap};

use common::text::quoted;
use common::{Call, Result, decode};
use extract::Format;
use serde::Deserialize;
use wiki::Editor;
use wiki::authoring::{Known, is_control_page, seal};
use wiki::page::{FrontMatter, Page, revision};
use wiki::path::{self, comparable};
use wiki::provenance::{BASE, CONFLICT};

use super::merge::base;
use super::options::{Layout, Mode};
use super::source::{File, Source, stem};
use super::stamp::{CONVERTER, GONE, MARKS, STALE, converter_version};
use crate::pages::{sha1, slug};

/// A page that an ingestion wrote.
pub struct Held {
    pub known: Known,
    pub revision: String,
    /// The seal that it has.
    pub seal: Option<String>,
    /// The seal that its text would get now.
    pub digest: String,
    /// Whether the two agree, so that no person has edited it.
    pub is_intact: bool,
    /// Of its file.
    pub hash: String,
    pub commit: Option<String>,
    pub mode: Option<Mode>,
    /// 0 if it does not say.
    pub converter: u64,
    pub filter: Option<String>,
    pub marks: Option<String>,
    pub created: Option<String>,
    pub updated: Option<String>,
    pub has_base: bool,
    pub is_of_newer_version: bool,
    /// The notice of a conflict that a person has to settle.
    pub conflict: Option<String>,
    /// The page is marked as older than its file.
    pub is_stale: bool,
    /// The page has `source_conflict`, for either reason.
    pub has_notice: bool,
    /// Pruning left it for its edits.
    pub is_gone: bool,
}

impl Held {
    fn new(page: &str, bytes: &[u8], text: &str, fields: &FrontMatter) -> Held {
        let (seal, digest, base) = (fields.text(seal::KEY), seal::of(text), fields.text(BASE));
        let is_commit =
            |name: &String| [40, 64].contains(&name.len()) && name.chars().all(|c| c.is_ascii_hexdigit());
        let is_stale = fields.text(STALE).is_some();
        Held {
            known: Known::new(page.to_owned(), fields),
            revision: revision(bytes),
            is_intact: seal.as_ref() == Some(&digest),
            seal,
            digest,
            hash: fields.text("source_hash").unwrap_or_default(),
            commit: fields.text("source_ref").filter(is_commit),
            mode: fields.get("source_mode").and_then(|mode| Mode::deserialize(mode).ok()),
            converter: fields.text(CONVERTER).and_then(|version| version.parse().ok()).unwrap_or(0),
            filter: fields.text("source_filter"),
            marks: fields.text(MARKS),
            created: fields.text("created"),
            updated: fields.text("updated"),
            has_base: base.is_some(),
            is_of_newer_version: base.as_deref().is_some_and(base::is_of_newer_version),
            conflict: fields.text(CONFLICT).filter(|_| !is_stale),
            is_stale,
            has_notice: fields.text(CONFLICT).is_some(),
            is_gone: fields.text(GONE).is_some(),
        }
    }

    /// Whether a file of this format now gives another text than the page was made of.
    pub fn is_outdated(&self, format: Format) -> bool {
        // A page that names no converter is of the first.
        self.converter.max(1) < converter_version(format)
    }

    /// Whether it was last brought in step with the file that has this hash.
    pub fn is_of(&self, hash: &str) -> bool {
        self.hash == hash && !self.is_gone
    }
}

enum Occupant {
    /// Of this source.
    Ours,
    GeneratedIndex,
    /// With its `source_id`, and its `source_hash`.
    Other(Option<String>, Option<String>),
}

#[derive(Default)]
pub struct Holdings {
    /// By the file's id.
    pub pages: BTreeMap<String, Held>,
    /// By the comparable path, within the section.
    occupants: HashMap<String, Occupant>,
}

pub enum Placed {
    At(String),
    /// The original has ingested these very bytes.
    Current(String),
    Taken(String),
}

impl Holdings {
    pub fn of(editor: &Editor, source_id: &str, section: &str, call: &Call) -> Result<Holdings> {
        let within = comparable(section);
        let found = editor.scan(call, |page, bytes| {
            let (text, is_in_section) =
                (decode::normalized(bytes).text, path::is_within(&comparable(page), &within));
            if !is_in_section && !text.contains("source_section") {
                return None;
            }
            let fields = FrontMatter::read(&text).map(|(fields, _)| fields).unwrap_or_default();
            let is_ours = fields.text("source_id").as_deref() == Some(source_id)
                && fields.text("source_section").as_deref() == Some(section)
                && fields.get("superseded_by").is_none_or(|_| !Page::parse(page, bytes).is_redirect());
            let held = fields
                .text("source")
                .filter(|_| is_ours)
                .map(|file| (file, Held::new(page, bytes, &text, &fields)));
            let occupant = match held {
                Some(_) => Occupant::Ours,
                None if page.ends_with("index.md")
                    && is_control_page(page, &Page::parse(page, bytes).tags) =>
                {
                    Occupant::GeneratedIndex
                }
                None => Occupant::Other(fields.text("source_id"), fields.text("source_hash")),
            };
            Some((comparable(page), occupant, held))
        })?;
        let mut holdings = Holdings::default();
        for (page, occupant, held) in found {
            holdings.occupants.insert(page, occupant);
            // Of a page and a person's edited copy, the page goes on.
            if let Some((file, held)) = held
                && holdings.pages.get(&file).is_none_or(|first| !first.is_intact && held.is_intact)
            {
                holdings.pages.insert(file, held);
            }
        }
        Ok(holdings)
    }

    /// A file that was renamed only in its letter case keeps its page.
    pub fn follow_changes_of_case(&mut self, files: &[File], source: &Source) {
        let new = files.iter().filter(|file| !self.pages.contains_key(&file.id));
        let mut new: HashMap<_, _> = new.map(|file| (comparable(&file.id), &file.id)).collect();
        let old = self.pages.keys().filter(|_| !new.is_empty()).cloned().collect::<Vec<_>>();
        for old in old.iter().filter(|old| source.lacks(old)) {
            if let Some(id) = new.remove(&comparable(old))
                && let Some(held) = self.pages.remove(old)
            {
                self.pages.insert(id.clone(), Held { hash: String::new(), ..held });
            }
        }
    }

    /// Reserves a path for a file that has no page. `rivals` counts the files of each plain name.
    pub fn place(&mut self, file: &File, hash: &str, names: &Names) -> Placed {
        let plain = names.plain(file);
        let extension = slug(path::extension(&file.name).unwrap_or_default());
        let is_shared = names.rivals[&plain] > 1 && file.format != Format::Markdown;
        // A README would stand for the whole section, which would then get no list of its pages.
        let hides_the_rest = |page: &String| {
            names.layout == Layout::Flat
                && path::index_rank(page).is_some()
                && !self.occupants.contains_key(&comparable(page))
        };
        let first = Some(format!("{plain}.md")).filter(|page| !is_shared && !hides_the_rest(page));
        let endings =
            [extension, sha1(&file.id)[..8].to_owned()].into_iter().skip(usize::from(is_code(file)));
        let later = endings.map(|ending| format!("{plain}-{ending}.md"));
        for page in first.into_iter().chain(later) {
            let taken = |by: &str| Placed::Taken(format!("{} is there already, and {by}", quoted(&page)));
            match self.occupants.get(&comparable(&page)) {
                None => {
                    self.occupants.insert(comparable(&page), Occupant::Ours);
                    return Placed::At(page);
                }
                Some(Occupant::Ours | Occupant::GeneratedIndex) => {}
                Some(Occupant::Other(None, Some(own))) if own == hash => return Placed::Current(page),
                Some(Occupant::Other(Some(id), _)) => {
                    return taken(&format!(
                        "is from the source {}. If this is that source, give that as its source id.",
                        quoted(id)
                    ));
                }
                Some(Occupant::Other(..)) => {
                    return taken("nothing shows that it is unedited. Move or delete it.");
                }
            }
        }
        Placed::Taken("Every name for its page is taken.".to_owned())
    }
}

/// The names of new pages. They depend on all files, and not on which have pages yet, so a run that resumes picks the same.
pub struct Names<'a> {
    section: &'a str,
    layout: Layout,
    rivals: HashMap<String, usize>,
}

impl<'a> Names<'a> {
    pub fn of(files: &[File], section: &'a str, layout: Layout) -> Names<'a> {
        let mut names = Names { section, layout, rivals: HashMap::new() };
        files.iter().for_each(|file| *names.rivals.entry(names.plain(file)).or_default() += 1);
        names
    }

    fn plain(&self, file: &File) -> String {
        // Code keeps its extension, so that `api.py` takes no name from `api.md`, and `index.js` is no folder's index.
        let name = if is_code(file) { &file.name } else { stem(&file.name) };
        let name = match self.layout {
            Layout::Flat => slug(name),
            Layout::Source => name.split('/').map(slug).collect::<Vec<_>>().join("/"),
        };
        path::join(self.section, &name)
    }
}

fn is_code(file: &File) -> bool {
    matches!(file.format, Format::Code(_))
}
