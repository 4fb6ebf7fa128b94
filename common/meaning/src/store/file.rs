//! One model's vectors in a file that processes share. It is a cache, so what is damaged is made again.
//!
//! | Part | Holds, in little-endian order |
//! |---|---|
//! | Header | `MINIAVEC`, the width (4 bytes), a number that each rewrite changes (8), the anchor (4 a dimension) |
//! | Record | The key (8), the scale (4), a byte a dimension, and a checksum (4) |

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use common::durable;
use xxhash_rust::xxh3::xxh3_64;

use super::{Key, KeySet, Quantised};
use crate::space::{MAX_WIDTH, Space};

pub const VERSION: u32 = 1;
const MAGIC: [u8; 8] = *b"MINIAVEC";
const EXTENSION: &str = "vectors";

pub struct VectorFile {
    path: PathBuf,
    space: Arc<Space>,
    /// The edition that was read, and how many of its records.
    read: (u64, u64),
}

struct Opened {
    file: File,
    edition: u64,
    anchor: Vec<f32>,
    /// Without one that is cut off.
    records: u64,
}

impl VectorFile {
    pub fn new(folder: &Path, space: Arc<Space>) -> VectorFile {
        VectorFile { path: folder.join(format!("{}.{EXTENSION}", space.name)), space, read: (0, 0) }
    }

    fn open(&self, writes: bool) -> io::Result<Option<Opened>> {
        Ok(Opened::at(&self.path, writes)?.filter(|opened| self.space.has_anchor(&opened.anchor)))
    }

    /// Gives what was added since the last time.
    pub fn read_on(&mut self, mut take: impl FnMut(Key, &Quantised)) -> io::Result<()> {
        let Some(opened) = self.open(false)? else { return Ok(()) };
        let first = if self.read.0 == opened.edition { self.read.1 } else { 0 };
        opened.each(first, |_, record| {
            decoded(record).iter().for_each(|(key, vector)| take(*key, vector));
            Ok(())
        })?;
        self.read = (opened.edition, opened.records);
        Ok(())
    }

    pub fn records(&self) -> usize {
        self.read.1 as usize
    }

    pub fn append(&self, vectors: &[(Key, Quantised)]) -> io::Result<()> {
        let _turn = lock(&self.path)?;
        if self.open(true)?.is_none() {
            self.rewrite(None, &KeySet::default())?;
        }
        let mut opened = self.open(true)?.ok_or(ErrorKind::NotFound)?;
        opened.file.seek(SeekFrom::Start(opened.offset(opened.records)))?;
        opened
            .file
            .write_all(&vectors.iter().flat_map(|(key, vector)| encoded(*key, vector)).collect::<Vec<_>>())
    }

    pub fn compact(&self, live: &KeySet) -> io::Result<()> {
        let _turn = lock(&self.path)?;
        self.rewrite(self.open(false)?, live)
    }

    fn rewrite(&self, old: Option<Opened>, live: &KeySet) -> io::Result<()> {
        // A fixed name, so that what a crash leaves is overwritten, and erased like the rest.
        let draft = self.path.with_extension(format!("new.{EXTENSION}"));
        let mut output = BufWriter::new(File::create(&draft)?);
        output.write_all(&MAGIC)?;
        output.write_all(&(self.space.width() as u32).to_le_bytes())?;
        output.write_all(&getrandom::u64().map_err(io::Error::other)?.to_le_bytes())?;
        self.space.anchor.iter().try_for_each(|value| output.write_all(&value.to_le_bytes()))?;
        let mut due = live.clone();
        let mut copy = |_, record: &[u8]| match decoded(record) {
            Some((key, _)) if due.remove(&key) => output.write_all(record),
            _ => Ok(()),
        };
        old.map_or(Ok(()), |old| old.each(0, &mut copy))?;
        output.flush()?;
        std::fs::rename(draft, &self.path)
    }
}

pub fn erase_all_but(folder: &Path, live: &KeySet) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != EXTENSION) {
            continue;
        }
        let _turn = lock(&path)?;
        let Some(mut opened) = Opened::at(&path, true)? else { continue };
        let mut doomed = Vec::new();
        opened.each(0, |number, record| {
            let key = record.first_chunk().map_or(0, |key| Key::from_le_bytes(*key));
            doomed.extend((key != 0 && !live.contains(&key)).then_some(number));
            Ok(())
        })?;
        let zeros = vec![0; opened.record_bytes()];
        for number in &doomed {
            opened.file.seek(SeekFrom::Start(opened.offset(*number)))?;
            opened.file.write_all(&zeros)?;
        }
        if !doomed.is_empty() {
            opened.file.sync_data()?;
        }
    }
    Ok(())
}

/// Much of a text can be told from its vector, so new folders are the user's alone.
fn lock(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), durable::private_folder)?;
    let turn = durable::lock_file_of(path)?;
    turn.lock().map(|()| turn)
}

impl Opened {
    /// `None` if there is no such file, or its header is damaged.
    fn at(path: &Path, writes: bool) -> io::Result<Option<Opened>> {
        let open = || {
            let mut file = File::options().read(true).write(writes).open(path)?;
            let (magic, width) = (bytes(&mut file)?, u32::from_le_bytes(bytes(&mut file)?) as usize);
            if magic != MAGIC || width > MAX_WIDTH {
                return Ok(None);
            }
            let (edition, mut anchor) = (u64::from_le_bytes(bytes(&mut file)?), vec![0; 4 * width]);
            file.read_exact(&mut anchor)?;
            let anchor = anchor.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            let opened = Opened { file, edition, anchor, records: 0 };
            let body = opened.file.metadata()?.len().saturating_sub(opened.offset(0));
            Ok(Some(Opened { records: body / opened.record_bytes() as u64, ..opened }))
        };
        open().or_else(|error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::UnexpectedEof => Ok(None),
            _ => Err(error),
        })
    }

    fn record_bytes(&self) -> usize {
        16 + self.anchor.len()
    }

    fn offset(&self, record: u64) -> u64 {
        20 + 4 * self.anchor.len() as u64 + record * self.record_bytes() as u64
    }

    fn each(&self, first: u64, mut take: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let (mut input, mut record) =
            (BufReader::with_capacity(1 << 16, &self.file), vec![0; self.record_bytes()]);
        input.seek(SeekFrom::Start(self.offset(first)))?;
        (first..self.records)
            .try_for_each(|number| input.read_exact(&mut record).and_then(|()| take(number, &record)))
    }
}

fn bytes<const N: usize>(input: &mut File) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn encoded(key: Key, vector: &Quantised) -> Vec<u8> {
    let mut record = [&key.to_le_bytes()[..], &vector.scale.to_le_bytes()].concat();
    record.extend(vector.codes.iter().map(|code| *code as u8));
    record.extend((xxh3_64(&record) as u32).to_le_bytes());
    record
}

fn decoded(record: &[u8]) -> Option<(Key, Quantised)> {
    let (body, _) =
        record.split_last_chunk().filter(|(body, sum)| xxh3_64(body) as u32 == u32::from_le_bytes(**sum))?;
    let (key, rest) = body.split_first_chunk()?;
    let (scale, codes) = rest.split_first_chunk()?;
    let codes = codes.iter().map(|code| *code as i8).collect();
    Some((Key::from_le_bytes(*key), Quantised { scale: f32::from_le_bytes(*scale), codes }))
}
