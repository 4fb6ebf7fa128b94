//! Vectors in memory, with a file behind them.

use std::io;
use std::sync::{Arc, Once};

use common::Result;
use parking_lot::{Mutex, RwLock};

use super::file::VectorFile;
use super::matrix::Matrix;
use super::{Admits, Home, Key, KeySet, Quantised, VectorStore};
use crate::space::{Question, Space};

/// Texts come back, as with an undo or another branch, so this many vectors stay beyond half the live ones.
const SPARE_VECTORS: usize = 1000;

pub struct Local {
    home: Home,
    matrix: RwLock<Matrix>,
    file: Option<Mutex<VectorFile>>,
    warned: Once,
}

impl Local {
    pub fn open(home: Home, space: Arc<Space>) -> Local {
        let local = Local {
            matrix: RwLock::new(Matrix::new(space.width())),
            file: home.folder.as_deref().map(|folder| Mutex::new(VectorFile::new(folder, space))),
            warned: Once::new(),
            home,
        };
        local.read_on();
        local
    }

    fn read_on(&self) {
        self.with_file(|file| file.read_on(|key, vector| self.matrix.write().insert(key, vector)));
    }

    /// Without the file, only the next start is slower.
    fn with_file(&self, work: impl FnOnce(&mut VectorFile) -> io::Result<()>) {
        if let Some((Err(error), folder)) =
            self.file.as_ref().map(|file| work(&mut file.lock())).zip(self.home.folder.as_ref())
        {
            self.warned
                .call_once(|| tracing::warn!("vectors cannot be kept in {}: {error}", folder.display()));
        }
    }
}

impl VectorStore for Local {
    fn missing(&self, keys: &[Key]) -> Vec<Key> {
        let matrix = self.matrix.read();
        keys.iter().copied().filter(|key| !matrix.has(*key)).collect()
    }

    fn look_for(&self, _: &[Key]) -> Result<()> {
        self.read_on();
        Ok(())
    }

    fn add(&self, vectors: &[(Key, Vec<f32>)]) -> Result<()> {
        let vectors: Vec<_> = vectors.iter().map(|(key, vector)| (*key, Quantised::of(vector))).collect();
        vectors.iter().for_each(|(key, vector)| self.matrix.write().insert(*key, vector));
        if self.home.is_writable {
            self.with_file(|file| file.append(&vectors));
        }
        Ok(())
    }

    fn keep(&self, live: &KeySet) -> Result<()> {
        let dead: Vec<_> =
            self.matrix.read().keys().iter().copied().filter(|key| !live.contains(key)).collect();
        let is_many = |spare: usize| spare > SPARE_VECTORS + live.len() / 2;
        if self.home.erases || is_many(dead.len()) {
            dead.iter().for_each(|key| self.matrix.write().remove(*key));
        }
        self.with_file(|file| match self.home.is_writable {
            true if is_many(file.records().saturating_sub(live.len())) => {
                file.compact(live).and_then(|()| file.read_on(|_, _| {}))
            }
            true if self.home.erases && !dead.is_empty() => self.home.erase_all_but(live),
            _ => Ok(()),
        });
        Ok(())
    }

    fn nearest(&self, question: &Question, count: usize, admits: Admits<'_>) -> Result<Vec<(Key, f32)>> {
        Ok(self.matrix.read().nearest(&question.quantised, count, admits))
    }

    fn cosines(&self, question: &Question, keys: &[Key]) -> Result<Vec<(Key, f32)>> {
        let matrix = self.matrix.read();
        Ok(keys.iter().filter_map(|key| Some((*key, matrix.cosine(&question.quantised, *key)?))).collect())
    }
}
