//! Turning pages into a segment, on one thread.

use std::io;
use std::ops::Range;
use std::path::Path;

use common::text::prefix_bytes;
use foldhash::HashMap;
use tantivy::directory::{Directory, OwnedBytes, RamDirectory};
use tantivy::{DocId, Index, IndexSettings, SingleSegmentIndexWriter, TantivyDocument};

use super::fields::{self, Field, NameMatch, STORED_PASSAGES, STORED_TEXT, Terms};
use super::segment::{LINKS_FILE, POINTING_FILE, RECORDS_FILE, Record};
use super::{Settings, pack};
use crate::analysis::{Analyzer, Kind, fold, split};
use crate::links::pointers;
use crate::page::{Link, Page, Passage, Role};
use crate::path;
use crate::store::Entry;

/// Small blocks make one page quick to fetch.
const STORE_BLOCK_BYTES: usize = 4096;
/// Only sizes tantivy's first table of terms.
const ARENA_BYTES: usize = 4 << 20;
const MAX_META_BYTES: usize = 200;
/// Front matter that has a field of its own, or no words.
const NOT_EXTRA: [&str; 7] =
    ["title", "description", "tags", "tag", "aliases", "alias", crate::provenance::BASE];

/// A page's document, with [`Record::lengths`] and [`Record::passages`].
type Analysed = (TantivyDocument, [u32; Field::SCORED.len()], Vec<(u32, u32)>);

pub struct SegmentWriter {
    settings: Settings,
    directory: RamDirectory,
    index: SingleSegmentIndexWriter,
    vocabulary: Vocabulary,
    records: Vec<Record>,
    links: Vec<Vec<Link>>,
    pointing: Vec<DocId>,
    pub text_bytes: u64,
}

impl SegmentWriter {
    pub fn new(settings: Settings) -> tantivy::Result<SegmentWriter> {
        let directory = RamDirectory::create();
        let storage = IndexSettings {
            docstore_blocksize: STORE_BLOCK_BYTES,
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        };
        let builder =
            Index::builder().schema(fields::schema()).tokenizers(fields::tokenizers()).settings(storage);
        Ok(SegmentWriter {
            settings,
            index: builder.single_segment_index_writer(directory.clone(), ARENA_BYTES)?,
            directory,
            vocabulary: Vocabulary {
                analyzer: settings.analyzer,
                stems: HashMap::default(),
                unlisted: Terms::default(),
            },
            records: Vec::new(),
            links: Vec::new(),
            pointing: Vec::new(),
            text_bytes: 0,
        })
    }

    pub fn add(&mut self, entry: &Entry, page: Page) -> tantivy::Result<()> {
        let meta =
            |key| page.front_matter.text(key).map(|text| prefix_bytes(&text, MAX_META_BYTES).to_owned());
        let (aliases, description) = (page.front_matter.aliases(), page.description());
        let (document, lengths, marks) = match self.settings.is_catalogue {
            true => Default::default(),
            false => self.analysed(entry, &page, &aliases)?,
        };
        self.index.add_document(document)?;

        if !pointers::in_page(&page).is_empty() {
            self.pointing.push(self.records.len() as DocId);
        }
        self.text_bytes += entry.size;
        self.records.push(Record {
            path: entry.path.clone(),
            stamp: entry.stamp,
            size: entry.size,
            link_target: entry.location.clone(),
            kind: meta("type").unwrap_or_default(),
            updated: prefix_bytes(&page.front_matter.updated().unwrap_or_default(), MAX_META_BYTES)
                .to_owned(),
            slug: page.front_matter.slug(),
            is_redirect: page.is_redirect(),
            title: page.title,
            tags: page.tags,
            warning: page.warning,
            description,
            aliases,
            lengths,
            passages: marks,
        });
        let links = page.references.into_iter().map(|reference| reference.link);
        self.links.push(links.filter(|link| link.role != Role::Anchor).collect());
        Ok(())
    }

    fn analysed(&mut self, entry: &Entry, page: &Page, aliases: &[String]) -> io::Result<Analysed> {
        let known_as = if self.settings.indexes_paths { entry.path.as_str() } else { "" };
        let route = path::route(known_as);
        let passages = page.passages(self.settings.passage_bytes);

        let words = &mut self.vocabulary;
        let (body, marks) = words.of_body(page, &passages);
        let headings =
            page.headings.iter().map(|heading| &heading.title).filter(|title| **title != page.title);
        let full_description = page.front_matter.text("description");
        let labels =
            page.tags.iter().chain(&full_description).map(String::as_str).chain([path::file_name(route)]);
        let scored = [
            words.of_values([&page.title].into_iter().chain(aliases)),
            words.of_values(labels),
            words.of_values(headings),
            words.of_values(
                page.front_matter
                    .values_except(&NOT_EXTRA)
                    .iter()
                    .map(String::as_str)
                    .chain([path::parent(route)]),
            ),
            body,
        ];
        let mut lengths = scored.each_ref().map(|terms| terms.position);
        // Aliases are other titles, not a longer one.
        lengths[Field::Title as usize] = words.of_values([&page.title]).position;

        let mut document = TantivyDocument::new();
        let unscored = [names(known_as, &page.title, aliases), std::mem::take(&mut words.unlisted)];
        for (field, terms) in Field::ALL.iter().zip(scored.iter().chain(&unscored)) {
            document.add_text(field.id(), &terms.encoded);
        }
        document.add_text(STORED_TEXT, &page.text);
        document.add_bytes(STORED_PASSAGES, &encoded(&passages)?);
        Ok((document, lengths, marks))
    }

    /// The packed segment.
    pub fn finish(self) -> tantivy::Result<Vec<u8>> {
        let index = self.index.finalize()?;
        let mut files = vec![
            (RECORDS_FILE.to_owned(), OwnedBytes::new(encoded(&self.records)?)),
            (LINKS_FILE.to_owned(), OwnedBytes::new(encoded(&self.links)?)),
            (POINTING_FILE.to_owned(), OwnedBytes::new(encoded(&self.pointing)?)),
        ];
        for name in
            index.load_metas()?.list_segment_files().iter().map(AsRef::as_ref).chain([Path::new("meta.json")])
        {
            if self.directory.exists(name)? {
                files.push((name.display().to_string(), self.directory.open_read(name)?.read_bytes()?));
            }
        }
        Ok(pack::pack(&files)?)
    }
}

fn encoded(value: &impl serde::Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(io::Error::other)
}

fn names(page_path: &str, title: &str, aliases: &[String]) -> Terms {
    let route = path::route(page_path);
    let file = path::file_name(route);
    // `0042-retry-policy` is also known as `retry policy`.
    // And `array/map` as `Array.map`.
    let with_folder = path::join(path::file_name(path::parent(route)), file);
    let files = [file, path::unnumbered(file), &with_folder, route, path::without_extension(page_path)];
    let first_word = title.split(' ').next().unwrap_or_default().trim_end_matches([':', ',']);
    let is_symbol = first_word != title && first_word.starts_with(|c: char| c.is_ascii_punctuation());
    let titles = aliases.iter().map(String::as_str).chain([title]);

    let mut terms = Terms::default();
    files
        .into_iter()
        .map(|name| NameMatch::File.term(name))
        .chain([NameMatch::Symbol.term(first_word).filter(|_| is_symbol)])
        .chain(titles.flat_map(|name| [NameMatch::Words.term(name), NameMatch::Exact.term(name)]))
        .flatten()
        .for_each(|term| terms.push(&term, true));
    terms
}

/// Analyses text, folding and stemming each distinct word only once.
struct Vocabulary {
    analyzer: Analyzer,
    stems: HashMap<Box<str>, Box<str>>,
    /// Spellings that this segment has not indexed yet.
    unlisted: Terms,
}

impl Vocabulary {
    fn append(&mut self, text: &str, terms: &mut Terms) {
        split(text, |kind, span| {
            let piece = &text[span];
            if !matches!(kind, Kind::Word | Kind::Part) {
                return terms.push(&fold(piece), kind.advances());
            }
            if let Some(stem) = self.stems.get(piece) {
                return terms.push(stem, kind.advances());
            }
            let spelling = fold(piece);
            let stem = self.analyzer.stem(&spelling);
            terms.push(&stem, kind.advances());
            if spelling.chars().all(char::is_alphabetic) {
                self.unlisted.push(&spelling, true);
            }
            self.stems.insert(piece.into(), stem.into());
        });
    }

    fn of_values(&mut self, values: impl IntoIterator<Item = impl AsRef<str>>) -> Terms {
        let mut terms = Terms::default();
        for value in values {
            if terms.position > 0 {
                terms.gap();
            }
            self.append(value.as_ref(), &mut terms);
        }
        terms
    }

    /// The body's terms, and [`Record::passages`].
    fn of_body(&mut self, page: &Page, passages: &[Passage]) -> (Terms, Vec<(u32, u32)>) {
        let mut terms = Terms::default();
        let mut append_seen = |span: Range<usize>, terms: &mut Terms| {
            let mut from = span.start;
            let unseen = &page.unseen[page.unseen.partition_point(|unseen| unseen.end <= span.start)..];
            for unseen in unseen.iter().take_while(|unseen| unseen.start < span.end) {
                self.append(&page.text[from..unseen.start.max(from)], terms);
                from = unseen.end.clamp(from, span.end);
            }
            self.append(&page.text[from..span.end], terms);
            terms.position
        };
        let marks = passages.iter().map(|passage| {
            let marks = (terms.position, append_seen(passage.span.start..passage.content_start, &mut terms));
            append_seen(passage.content_start..passage.span.end, &mut terms);
            marks
        });
        let marks = marks.collect();
        (terms, marks)
    }
}
