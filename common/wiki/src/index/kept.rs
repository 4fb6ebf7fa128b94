//! The index folder, `wikiindexdir`.
//!
//! It holds immutable segment files and nothing else: no manifest, and so no lock. A file appears by rename,
//! and each process decides for itself which pages in it are current. The worst that a race, a crash or a
//! damaged file can cost is that some pages are read again.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use tantivy::directory::{Directory, MmapDirectory};
use xxhash_rust::xxh3::xxh3_64;

use super::pack::{self, FORMAT_VERSION};
use super::{Record, Segment, Settings};

const EXTENSION: &str = ".segment";
const UNFINISHED: &str = "unfinished-";
/// After this long, an unfinished file's writer is taken to be dead.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub struct Kept {
    folder: PathBuf,
}

impl Kept {
    /// Each wiki, way of analysing and format version has a folder of its own, and leaves the others alone.
    pub fn new(index_dir: &Path, identity: &str, settings: Settings) -> Kept {
        let key = format!(
            "{identity}\n{}\n{}\n{}",
            settings.analyzer.language(),
            settings.passage_bytes,
            tantivy::version_string()
        );
        Kept { folder: index_dir.join(format!("v{FORMAT_VERSION}-{:016x}", xxh3_64(key.as_bytes()))) }
    }

    /// The sound segments, newest first.
    pub fn load(&self) -> Vec<Segment> {
        let mut names = Vec::new();
        for file in self.folder.read_dir().into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            if name.ends_with(EXTENSION) {
                names.push(name);
            } else if name.starts_with(UNFINISHED) && age() > Some(ABANDONED_AFTER) {
                self.remove(&name);
            }
        }
        names.sort_by(|a, b| b.cmp(a));
        let load = |name: &String| {
            let segment = self.open(name, pack::is_intact);
            if let Err(error) = &segment
                && self.folder.join(name).exists()
            {
                tracing::warn!("the index file {name} is unusable ({error}); its pages are read again");
                self.remove(name);
            }
            segment.ok()
        };
        names.par_iter().filter_map(load).collect()
    }

    /// Writes a packed segment and opens it from there. It needs no sync: the checksum shows a torn file.
    pub fn save(&self, packed: &[u8]) -> tantivy::Result<Segment> {
        // The index holds the pages' text, so only its owner may look inside.
        common::durable::private_folder(&self.folder)?;

        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.folder)?;
        file.write_all(packed)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let name =
            format!("{now:020}-{:016x}{EXTENSION}", xxh3_64(file.path().as_os_str().as_encoded_bytes()));
        file.persist(self.folder.join(&name)).map_err(io::Error::from)?;
        // Another process may already have removed it as a duplicate of its own.
        self.open(&name, |_| true)
            .or_else(|_| Segment::open(&tantivy::directory::OwnedBytes::new(packed.to_vec()), None))
    }

    /// A process that has the file open keeps its content, and one that may not delete it leaves it.
    pub fn remove(&self, name: &str) {
        let _ = std::fs::remove_file(self.folder.join(name));
    }

    pub fn remove_with(&self, pages: &BTreeSet<String>) -> io::Result<()> {
        let is_meant = |record: &Record| {
            pages.contains(&record.path)
                || record.link_target.as_ref().is_some_and(|path| pages.contains(path))
        };
        // Collected first, since Windows deletes no file that is mapped.
        let holders = self.load().into_iter().filter(|segment| segment.records.iter().any(is_meant));
        let names: Vec<_> = holders.filter_map(|segment| segment.file_name.clone()).collect();
        for name in names {
            match std::fs::remove_file(self.folder.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn open(&self, name: &str, is_intact: fn(&[u8]) -> bool) -> tantivy::Result<Segment> {
        let bytes = MmapDirectory::open(&self.folder)?.open_read(Path::new(name))?.read_bytes()?;
        if !is_intact(&bytes) {
            return Err(io::Error::other("its checksum is wrong").into());
        }
        Segment::open(&bytes, Some(name.to_owned()))
    }
}
