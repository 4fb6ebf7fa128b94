//! Where vectors are kept and searched. A vector is found by the hash of its text.

mod file;
mod local;
mod matrix;
mod qdrant;

use std::io;
use std::path::{Path, PathBuf};

use common::Result;

pub use self::local::Local;
pub use self::matrix::Quantised;
pub use self::qdrant::Qdrant;
use crate::space::Question;

pub type Key = u64;
pub type KeySet = foldhash::HashSet<Key>;
pub type Admits<'a> = &'a dyn Fn(Key) -> bool;

/// Never 0, which marks what is no passage.
pub fn key_of(text: &str) -> Key {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes()).max(1)
}

/// Whose vectors they are, and where they may lie.
#[derive(Clone)]
pub struct Home {
    /// Tells them from others in Qdrant.
    pub owner: String,
    /// With none, they are only in memory.
    pub folder: Option<PathBuf>,
    pub is_writable: bool,
    /// Whether the vector of a text that is gone must go at once, and not when many have gathered.
    pub erases: bool,
}

impl Home {
    /// The folder for `name` below `base`. Its format's version is in the path, so other versions are never touched.
    pub fn folder_in(base: &Path, name: &str) -> PathBuf {
        base.join(format!("vectors-{}", file::VERSION)).join(format!("{:016x}", key_of(name)))
    }

    pub fn has_files(&self) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.is_dir())
    }

    /// Overwrites every other vector, of any model.
    pub fn erase_all_but(&self, live: &KeySet) -> io::Result<()> {
        self.folder
            .as_deref()
            .filter(|_| self.has_files())
            .map_or(Ok(()), |folder| file::erase_all_but(folder, live))
    }
}

/// One thread changes it, and any may search it. Results are cosines.
pub trait VectorStore: Send + Sync {
    /// As far as this process knows.
    fn missing(&self, keys: &[Key]) -> Vec<Key>;

    /// Finds out whether another process has made these.
    fn look_for(&self, keys: &[Key]) -> Result<()>;

    fn add(&self, vectors: &[(Key, Vec<f32>)]) -> Result<()>;

    /// It may drop any others.
    fn keep(&self, live: &KeySet) -> Result<()>;

    /// The best first.
    fn nearest(&self, question: &Question, count: usize, admits: Admits<'_>) -> Result<Vec<(Key, f32)>>;

    /// Of those that it has.
    fn cosines(&self, question: &Question, keys: &[Key]) -> Result<Vec<(Key, f32)>>;
}
