//! Vectors in memory, at one byte a dimension.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use simsimd::{BinarySimilarity, SpatialSimilarity};

use super::{Admits, Key};

/// A scan of more takes over 10 ms, so it goes by sketches first.
const MAX_SCANNED_BYTES: usize = 64 << 20;
/// The rows that are measured exactly, for each that is wanted and at least.
const SHORTLIST_FACTOR: usize = 40;
const MIN_SHORTLIST: usize = 4000;

pub struct Quantised {
    pub scale: f32,
    pub codes: Vec<i8>,
}

impl Quantised {
    pub fn of(vector: &[f32]) -> Quantised {
        let scale = vector.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / 127.0;
        Quantised { codes: vector.iter().map(|value| (value / scale).round() as i8).collect(), scale }
    }
}

pub struct Matrix {
    width: usize,
    max_scanned_bytes: usize,
    keys: Vec<Key>,
    scales: Vec<f32>,
    codes: Vec<i8>,
    rows: foldhash::HashMap<Key, usize>,
    sketches: Option<Sketches>,
}

/// A bit a dimension: whether it is above the mean. Vectors that are close differ in few.
struct Sketches {
    mean: Vec<f32>,
    bits: Vec<u8>,
}

/// Ordered so that a heap has the worst on top.
#[derive(PartialEq)]
struct Hit(Key, f32);

impl Eq for Hit {}

impl Ord for Hit {
    fn cmp(&self, other: &Hit) -> Ordering {
        other.1.total_cmp(&self.1).then(self.0.cmp(&other.0))
    }
}

impl PartialOrd for Hit {
    fn partial_cmp(&self, other: &Hit) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Matrix {
    pub fn new(width: usize) -> Matrix {
        Matrix {
            width,
            max_scanned_bytes: MAX_SCANNED_BYTES,
            keys: Vec::new(),
            scales: Vec::new(),
            codes: Vec::new(),
            rows: Default::default(),
            sketches: None,
        }
    }

    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    pub fn has(&self, key: Key) -> bool {
        self.rows.contains_key(&key)
    }

    fn row(&self, row: usize) -> &[i8] {
        &self.codes[row * self.width..][..self.width]
    }

    pub fn insert(&mut self, key: Key, Quantised { scale, codes }: &Quantised) {
        if self.has(key) {
            return;
        }
        self.rows.insert(key, self.keys.len());
        self.keys.push(key);
        self.scales.push(*scale);
        self.codes.extend(codes);
        match &mut self.sketches {
            Some(Sketches { mean, bits }) => bits.extend(sketch(mean, *scale, codes)),
            None if self.codes.len() > self.max_scanned_bytes => self.sketches = Some(self.sketched()),
            None => {}
        }
    }

    /// The last row takes its place.
    pub fn remove(&mut self, key: Key) {
        let Some(row) = self.rows.remove(&key) else { return };
        self.keys.swap_remove(row);
        self.scales.swap_remove(row);
        swap_remove_row(&mut self.codes, row, self.width);
        self.sketches
            .iter_mut()
            .for_each(|sketches| swap_remove_row(&mut sketches.bits, row, self.width.div_ceil(8)));
        self.rows.extend(self.keys.get(row).map(|moved| (*moved, row)));
    }

    fn sketched(&self) -> Sketches {
        let (mut mean, rows) =
            (vec![0.0; self.width], || self.scales.iter().zip(self.codes.chunks_exact(self.width)));
        for (scale, codes) in rows() {
            let share = scale / self.keys.len() as f32;
            mean.iter_mut().zip(codes).for_each(|(mean, code)| *mean += share * f32::from(*code));
        }
        Sketches { bits: rows().flat_map(|(scale, codes)| sketch(&mean, *scale, codes)).collect(), mean }
    }

    fn cosine_at(&self, query: &Quantised, row: usize) -> f32 {
        i8::dot(&query.codes, self.row(row)).unwrap_or_default() as f32 * query.scale * self.scales[row]
    }

    pub fn cosine(&self, query: &Quantised, key: Key) -> Option<f32> {
        Some(self.cosine_at(query, *self.rows.get(&key)?))
    }

    /// `admits` is asked only about rows that are good enough.
    pub fn nearest(&self, query: &Quantised, count: usize, admits: Admits<'_>) -> Vec<(Key, f32)> {
        let mut best = BinaryHeap::<Hit>::new();
        let mut offer = |row: usize| {
            let hit = Hit(self.keys[row], self.cosine_at(query, row));
            if (best.len() < count || best.peek().is_some_and(|worst| hit < *worst)) && admits(hit.0) {
                best.push(hit);
                if best.len() > count {
                    best.pop();
                }
            }
        };
        match &self.sketches {
            None => (0..self.keys.len()).for_each(offer),
            Some(sketches) => {
                let shortlist = MIN_SHORTLIST.max(SHORTLIST_FACTOR * count).max(self.keys.len() / 100);
                let admitted = sketches
                    .by_distance(query)
                    .into_iter()
                    .flatten()
                    .filter(|row| admits(self.keys[*row as usize]));
                admitted.take(shortlist).for_each(|row| offer(row as usize));
            }
        }
        best.into_sorted_vec().into_iter().map(|Hit(key, cosine)| (key, cosine)).collect()
    }
}

impl Sketches {
    /// The rows at each distance.
    fn by_distance(&self, query: &Quantised) -> Vec<Vec<u32>> {
        let own: Vec<_> = sketch(&self.mean, query.scale, &query.codes).collect();
        let mut rings = vec![Vec::new(); 8 * own.len() + 1];
        for (bits, row) in self.bits.chunks_exact(own.len()).zip(0..) {
            rings[u8::hamming(&own, bits).unwrap_or_default() as usize].push(row);
        }
        rings
    }
}

fn sketch<'v>(mean: &'v [f32], scale: f32, codes: &'v [i8]) -> impl Iterator<Item = u8> + 'v {
    codes.chunks(8).zip(mean.chunks(8)).map(move |(codes, mean)| {
        codes
            .iter()
            .zip(mean)
            .fold(0, |byte, (code, mean)| byte << 1 | u8::from(f32::from(*code) * scale > *mean))
    })
}

fn swap_remove_row<T: Copy>(all: &mut Vec<T>, row: usize, width: usize) {
    let last = all.len() - width;
    all.copy_within(last.., row * width);
    all.truncate(last);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::normalise;

    const WIDTH: usize = 100;

    /// Around one of 200 topics, and all leaning one way, as real ones do.
    fn vector(number: u64) -> Vec<f32> {
        let noise = |seed: u64, at: usize| {
            (xxhash_rust::xxh3::xxh3_64_with_seed(&at.to_le_bytes(), seed) % 2001) as f32 / 1000.0 - 1.0
        };
        let mut vector: Vec<_> = (0..WIDTH)
            .map(|at| 2.0 * noise(0, at) + noise(1 + number % 200, at) + noise(1000 + number, at))
            .collect();
        normalise(&mut vector);
        vector
    }

    fn filled(rows: u64, max_scanned_bytes: usize) -> Matrix {
        let mut matrix = Matrix { max_scanned_bytes, ..Matrix::new(WIDTH) };
        (0..rows).for_each(|key| matrix.insert(key, &Quantised::of(&vector(key))));
        (0..rows).step_by(7).for_each(|key| matrix.remove(key));
        matrix
    }

    #[test]
    fn a_scan_gives_the_true_cosines_of_what_is_left() {
        let (matrix, query) = (filled(500, usize::MAX), vector(8));
        let found = matrix.nearest(&Quantised::of(&query), 1000, &|_| true);
        assert_eq!((found[0].0, found.len()), (8, 500 - 72));
        assert!(found.is_sorted_by(|a, b| a.1 >= b.1));
        for (key, cosine) in found {
            let exact: f32 = vector(key).iter().zip(&query).map(|(a, b)| a * b).sum();
            assert!(key % 7 != 0 && (cosine - exact).abs() < 0.005, "{key}: {cosine} against {exact}");
        }
    }

    #[test]
    fn sketches_find_what_a_scan_finds_whatever_the_filter() {
        let (exact, sketched) = (filled(60_000, usize::MAX), filled(60_000, 1000 * WIDTH));
        assert!(exact.sketches.is_none() && sketched.sketches.is_some());
        for step in [1, 3, 9000] {
            let (admits, mut shared, mut all) = (|key: Key| key % step == 1 % step, 0, 0);
            for query in (70_000..70_020).map(|number| Quantised::of(&vector(number))) {
                let (due, found) =
                    (exact.nearest(&query, 10, &admits), sketched.nearest(&query, 10, &admits));
                shared += due.iter().filter(|hit| found.contains(hit)).count();
                all += due.len();
            }
            assert!(all > 0 && shared * 100 >= all * 98, "{shared} of {all} with a step of {step}");
        }
    }
}
