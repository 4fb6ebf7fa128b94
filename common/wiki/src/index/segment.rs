//! Some pages, indexed once and never changed.

use std::io;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tantivy::directory::OwnedBytes;
use tantivy::schema::Value;
use tantivy::store::StoreReader;
use tantivy::{DocId, Index, InvertedIndexReader, SegmentReader, TantivyDocument};

use super::Indexed;
use super::fields::{Field, STORED_PASSAGES, STORED_TEXT};
use super::pack::Packed;
use super::pieces::Pieces;
use super::texts::Texts;
use crate::page::{Link, Passage};

pub(super) const RECORDS_FILE: &str = "records";
pub(super) const LINKS_FILE: &str = "links";
pub(super) const POINTING_FILE: &str = "pointing";
/// Decompressed blocks to keep, which is enough for a scan on several cores.
const CACHED_BLOCKS: usize = 8;

/// What is known of a page without reading it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub path: String,
    pub stamp: u64,
    pub size: u64,
    /// If it is a symbolic link: the page that it leads to, and changes with.
    pub link_target: Option<String>,
    pub title: String,
    pub description: String,
    /// The front matter's `type`.
    pub kind: String,
    pub updated: String,
    pub tags: Vec<String>,
    pub aliases: Vec<String>,
    /// The address that a site generator is told to give it.
    pub slug: Option<String>,
    pub is_redirect: bool,
    pub warning: Option<String>,
    /// Positions in each of [`Field::SCORED`].
    pub lengths: [u32; Field::SCORED.len()],
    /// For each passage, the body's position before its first word, and that of the last word of its headings.
    pub passages: Vec<(u32, u32)>,
}

pub struct Stored {
    pub text: String,
    pub passages: Vec<Passage>,
}

pub struct Segment {
    /// Its file in the index folder, if it is kept there.
    pub(super) file_name: Option<String>,
    /// By tantivy's document number.
    pub records: Vec<Record>,
    /// `Record::lengths` again, side by side, since scoring reads them for every match.
    pub lengths: Vec<[f32; Field::SCORED.len()]>,
    fields: Vec<Arc<InvertedIndexReader>>,
    store: StoreReader,
    links: OwnedBytes,
    /// The documents that have [pointers](crate::links::pointers), sorted. `None` if the segment does not say.
    pub(super) pointing: Option<Vec<DocId>>,
    pub(super) packed: OwnedBytes,
    /// For a catalogue, which stores no text.
    pub(super) texts: Option<Texts>,
    /// Set once its pages are to be embedded.
    pub pieces: OnceLock<Pieces>,
}

impl Segment {
    pub fn open(bytes: &OwnedBytes, file_name: Option<String>) -> tantivy::Result<Segment> {
        let packed = Packed::open(bytes)?;
        let records: Vec<Record> =
            postcard::from_bytes(packed.file(RECORDS_FILE)?).map_err(io::Error::other)?;
        let links = packed.file(LINKS_FILE)?.clone();
        let pointing = packed.file(POINTING_FILE).ok().and_then(|bytes| postcard::from_bytes(bytes).ok());
        let segments = Index::open(packed)?.searchable_segments()?;
        let reader =
            SegmentReader::open(segments.first().ok_or_else(|| io::Error::other("an empty segment"))?)?;
        Ok(Segment {
            file_name,
            lengths: records.iter().map(|record| record.lengths.map(|length| length as f32)).collect(),
            records,
            fields: Field::ALL
                .iter()
                .map(|field| reader.inverted_index(field.id()))
                .collect::<Result<_, _>>()?,
            store: reader.get_store_reader(CACHED_BLOCKS)?,
            links,
            pointing,
            packed: bytes.clone(),
            texts: None,
            pieces: OnceLock::new(),
        })
    }

    pub fn pages(self: &Arc<Self>) -> impl Iterator<Item = Indexed> + use<> {
        let segment = self.clone();
        (0..self.records.len() as DocId).map(move |doc| Indexed { segment: segment.clone(), doc })
    }

    pub fn field(&self, field: Field) -> &InvertedIndexReader {
        &self.fields[field as usize]
    }

    /// The page as it was when it was indexed.
    pub fn stored(&self, doc: DocId) -> io::Result<Stored> {
        if let Some(texts) = &self.texts {
            return texts.of(&self.records, doc as usize);
        }
        let document: TantivyDocument = self.store.get(doc).map_err(io::Error::other)?;
        let text = document.get_first(STORED_TEXT).and_then(|value| value.as_str()).unwrap_or_default();
        let passages =
            document.get_first(STORED_PASSAGES).and_then(|value| value.as_bytes()).unwrap_or_default();
        Ok(Stored {
            text: text.to_owned(),
            passages: postcard::from_bytes(passages).map_err(io::Error::other)?,
        })
    }

    /// Each page's links. They are decoded on demand, since most runs never ask.
    pub fn links(&self) -> io::Result<Vec<Vec<Link>>> {
        postcard::from_bytes(&self.links).map_err(io::Error::other)
    }
}
