//! Files that carry a memory: this program's packs, the reference server's graph, and the original's channel.

mod graph;
pub mod merge;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use common::confined::read_limited;
use common::credentials::holds_credential;
use common::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::channel::Layout;
use crate::record::{Record, VERSION};

const FORMAT: &str = "mini-a-memory-pack";
const MANIFEST: &str = "manifest.json";
const RECORDS: &str = "records.jsonl";
const MAX_PACK_BYTES: u64 = 2 << 30;
const MAX_TEXT_BYTES: u64 = 256 << 20;
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: String,
    version: u32,
    records: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Pack,
    Graph,
    Channel,
}

pub struct Contents {
    pub format: Format,
    pub records: Vec<Record>,
    /// Texts that were left out because they seem to hold credentials.
    pub refused: usize,
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::new(Code::UNREADABLE, format!("The file cannot be imported, so nothing was changed: {why}."))
}

/// The same records always give the same bytes.
pub fn write(file: &File, records: &[Record]) -> io::Result<()> {
    let (mut zip, options) = (ZipWriter::new(file), SimpleFileOptions::default().unix_permissions(0o600));
    zip.start_file(MANIFEST, options)?;
    serde_json::to_writer_pretty(
        &mut zip,
        &Manifest { format: FORMAT.into(), version: VERSION, records: records.len() },
    )?;
    zip.start_file(RECORDS, options)?;
    let mut lines = BufWriter::new(&mut zip);
    for record in records {
        serde_json::to_writer(&mut lines, record)?;
        lines.write_all(b"\n")?;
    }
    lines.into_inner()?;
    zip.finish()?.sync_all()
}

pub fn read(mut file: File) -> Result<Contents> {
    let mut start = [0; 2];
    let is_zip = file.read_exact(&mut start).is_ok() && start == *b"PK";
    file.rewind().map_err(unreadable)?;
    if is_zip {
        return Ok(Contents { format: Format::Pack, records: unpacked(file)?, refused: 0 });
    }
    let bytes = read_limited(&file, file.metadata().map_err(unreadable)?.len(), MAX_TEXT_BYTES)
        .map_err(unreadable)?;
    match Layout::read(&bytes, "in this file") {
        Ok((layout, mut records)) if layout.has_sections() => {
            let is_secret = |record: &mut Record| match record {
                Record::Entry(entry) => holds_credential(&entry.value),
                Record::Revision(revision) => holds_credential(&revision.value),
                _ => false,
            };
            let refused = records.extract_if(.., is_secret).count();
            Record::sort(&mut records);
            Ok(Contents { format: Format::Channel, records, refused })
        }
        Err(error) if bytes.windows(11).any(|part| part == br#"\"section\""#) => Err(error),
        _ => graph::read(&common::decode::strict(&bytes).ok_or_else(|| unreadable("it is not UTF-8"))?)
            .map_err(unreadable),
    }
}

fn unpacked(file: File) -> Result<Vec<Record>> {
    let mut zip = ZipArchive::new(file).map_err(unreadable)?;
    let manifest = zip
        .by_name(MANIFEST)
        .ok()
        .and_then(|part| serde_json::from_reader::<_, Manifest>(part.take(MAX_LINE_BYTES)).ok());
    let manifest = manifest
        .filter(|manifest| manifest.format == FORMAT)
        .ok_or_else(|| unreadable("it is no pack of mini-a's"))?;
    if manifest.version > VERSION {
        return Err(unreadable(format!("it has the newer format {}", manifest.version)));
    }
    let mut lines = BufReader::new(zip.by_name(RECORDS).map_err(unreadable)?.take(MAX_PACK_BYTES));
    let (mut records, mut line) = (Vec::<Record>::new(), String::new());
    while lines.by_ref().take(MAX_LINE_BYTES).read_line(&mut line).map_err(unreadable)? > 0 {
        let record = serde_json::from_str(&line).ok().filter(|record: &Record| !record.id().is_empty());
        records.push(
            record.ok_or_else(|| {
                unreadable(format!("line {} of `{RECORDS}` is no record", records.len() + 1))
            })?,
        );
        line.clear();
    }
    if records.len() != manifest.records {
        return Err(unreadable(format!("it has {} of its {} records", records.len(), manifest.records)));
    }
    Ok(records)
}
