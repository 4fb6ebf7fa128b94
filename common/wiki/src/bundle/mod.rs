//! `mini-a-wiki-index.zip`: an index that one process publishes and many serve.
//!
//! | In the archive | What |
//! |---|---|
//! | `manifest.json` | The format's version, the analysis, every page, and each segment's checksum |
//! | `segments/<n>` | A packed segment, which also holds the text of its pages |
//! | `.mini-a-wiki-graph/graph.json` | The concepts, if there are any |
//!
//! The manifest alone lists the pages, so a version that cannot open the segments can still index them.

mod supply;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, Write};
use std::sync::Arc;

use common::confined::read_limited;
use serde::{Deserialize, Serialize};
pub use supply::{Demands, Place, Supply};
use tantivy::directory::OwnedBytes;
use xxhash_rust::xxh3::xxh3_64;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::analysis::Analyzer;
use crate::index::{self, Indexed, Segment, Settings, Snapshot};
use crate::store::{Entry, MAX_PAGES, is_page_path};
use crate::{dates, graph};

pub const FILE_NAME: &str = "mini-a-wiki-index.zip";
const FORMAT: u32 = 2;
const MANIFEST: &str = "manifest.json";
const LUCENE: &str = ".mini-a-wiki-lucene/";

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Of the archive, and of its content.
    pub bytes: u64,
    pub files: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    format: u32,
    generation: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prefix: Option<String>,
    language: String,
    passage_chars: usize,
    is_obsidian_vault: bool,
    segment_format: String,
    /// The XXH3 of each.
    segments: Vec<String>,
    pages: Vec<Listed>,
    skipped: BTreeMap<String, String>,
    /// Hashes of the names of the private pages that are left out. Version 1 left out none.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    left_out: BTreeSet<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    path: String,
    stamp: u64,
    size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    link_target: Option<String>,
}

pub struct Bundle {
    pub generation: String,
    /// Of its pages, if it was published to their bucket.
    pub prefix: Option<String>,
    pub analyzer: Analyzer,
    pub passage_bytes: usize,
    pub is_obsidian_vault: bool,
    /// Both are sorted by path. There are no pages if the segments are of another format.
    pub entries: Vec<Entry>,
    pub pages: Vec<Indexed>,
    pub skipped: BTreeMap<String, String>,
    /// Hashes of the names of the private pages that it leaves out.
    pub left_out: BTreeSet<u64>,
    /// With its hash.
    pub graph: Option<(u64, Vec<u8>)>,
}

/// The archive and its generation. `segments` hold the pages of `snapshot` and no others.
pub fn pack(
    snapshot: &Snapshot,
    segments: &[OwnedBytes],
    left_out: BTreeSet<u64>,
    is_obsidian_vault: bool,
    prefix: Option<String>,
    graph: Option<&[u8]>,
) -> io::Result<(Vec<u8>, String)> {
    let checksums: Vec<_> = segments.iter().map(|bytes| checksum(bytes)).collect();
    let listed = |page: &Indexed| Listed {
        path: page.path.clone(),
        stamp: page.stamp,
        size: page.size,
        link_target: page.link_target.clone(),
    };
    let manifest = Manifest {
        format: FORMAT,
        prefix,
        generation: format!(
            "{}-{}",
            dates::stamp(jiff::Timestamp::now()),
            &checksum(checksums.concat().as_bytes())[..8]
        ),
        language: snapshot.settings.analyzer.language().to_owned(),
        passage_chars: snapshot.settings.passage_bytes,
        is_obsidian_vault,
        segment_format: index::segment_format(),
        segments: checksums,
        pages: snapshot.pages.iter().map(listed).collect(),
        skipped: snapshot.skipped.clone(),
        left_out,
    };
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(MANIFEST, SimpleFileOptions::default())?;
    zip.write_all(&serde_json::to_vec(&manifest)?)?;
    for (number, bytes) in segments.iter().enumerate() {
        // A segment is compressed already.
        zip.start_file(
            segment_name(number),
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        zip.write_all(bytes)?;
    }
    if let Some(bytes) = graph {
        zip.start_file(graph::FILE, SimpleFileOptions::default())?;
        zip.write_all(bytes)?;
    }
    Ok((zip.finish()?.into_inner(), manifest.generation))
}

/// [`Bundle::prefix`], without opening the rest.
pub fn prefix_of(archive: &[u8], limit: u64) -> Option<String> {
    #[derive(Deserialize)]
    struct Owned {
        prefix: String,
    }
    let manifest =
        read_limited(ZipArchive::new(Cursor::new(archive)).ok()?.by_name(MANIFEST).ok()?, 0, limit).ok()?;
    serde_json::from_slice(&manifest).ok().map(|Owned { prefix }| prefix)
}

impl Bundle {
    /// An error is the rest of a sentence about the bundle.
    pub fn open(archive: &[u8], limits: Limits) -> Result<Bundle, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let mut zip = ZipArchive::new(Cursor::new(archive)).map_err(corrupt)?;
        if zip.len() > limits.files {
            return Err(format!("has over {} files, which is `maxArtifactFiles`", limits.files));
        }
        if zip.index_for_name(MANIFEST).is_none()
            && zip.file_names().flatten().any(|name| name.contains(LUCENE))
        {
            return Err(
                "is a Lucene index of the original mini-a; publish a new one with `reindex`".to_owned()
            );
        }
        let (mut room, has_graph) = (limits.bytes, zip.index_for_name(graph::FILE).is_some());
        let mut read = |name: &str| {
            let file = zip.by_name(name).map_err(|error| corrupt(format!("{name}: {error}")))?;
            let size = file.size();
            room = room.checked_sub(size).ok_or_else(|| limits.exceeded())?;
            read_limited(file, size, size).map_err(corrupt)
        };
        let manifest = read(MANIFEST)?;
        if serde_json::from_slice::<Versioned>(&manifest).map_err(corrupt)?.format > FORMAT {
            return Err("was published by a newer version of mini-a".to_owned());
        }
        let manifest: Manifest = serde_json::from_slice(&manifest).map_err(corrupt)?;
        let mut pages = Vec::new();
        let can_open = manifest.segment_format == index::segment_format();
        for (number, expected) in manifest.segments.iter().enumerate().filter(|_| can_open) {
            let bytes = read(&segment_name(number))?;
            if checksum(&bytes) != *expected {
                return Err(corrupt("a checksum is wrong"));
            }
            pages.extend(Arc::new(Segment::open(&OwnedBytes::new(bytes), None).map_err(corrupt)?).pages());
        }
        pages.sort_by(|a, b| a.path.cmp(&b.path));
        let graph = has_graph.then(|| read(graph::FILE)).transpose()?.map(|bytes| (xxh3_64(&bytes), bytes));

        let entry = |page: Listed| Entry {
            path: page.path,
            stamp: page.stamp,
            size: page.size,
            location: page.link_target,
        };
        let entries: Vec<_> = manifest.pages.into_iter().map(entry).collect();
        let is_sound = entries.len() <= MAX_PAGES
            && entries.is_sorted_by(|a, b| a.path < b.path)
            && entries.iter().all(|entry| is_page_path(&entry.path))
            && (!can_open || pages.iter().map(|page| &page.path).eq(entries.iter().map(|entry| &entry.path)));
        if !is_sound {
            return Err(corrupt("its list of pages is wrong"));
        }
        Ok(Bundle {
            analyzer: Analyzer::for_language(&manifest.language)
                .ok_or("is in a language that this version lacks")?,
            generation: common::text::clip(&manifest.generation, 100).into_owned(),
            prefix: manifest.prefix,
            passage_bytes: manifest.passage_chars,
            is_obsidian_vault: manifest.is_obsidian_vault,
            entries,
            pages,
            skipped: manifest.skipped,
            left_out: manifest.left_out,
            graph,
        })
    }

    pub fn position(&self, page: &str) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.path.as_str().cmp(page)).ok()
    }

    pub fn adopted_by(&self, own: Settings) -> Settings {
        Settings { analyzer: self.analyzer, passage_bytes: self.passage_bytes, ..own }
    }
}

impl Limits {
    fn exceeded(self) -> String {
        format!("is larger than {} bytes, which is `maxArtifactBytes`", self.bytes)
    }
}

fn corrupt(cause: impl std::fmt::Display) -> String {
    format!("is corrupt ({})", common::text::clip(&cause.to_string(), 200))
}

fn segment_name(number: usize) -> String {
    format!("segments/{number}")
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}
