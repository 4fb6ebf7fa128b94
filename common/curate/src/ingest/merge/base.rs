//! The base of a merge, as the key `source_base` stores it: a hash for each key and each line, and none of the text.
//!
//! The value is `v1:KEYS:LINES`. A hash is 30 bits, written as five characters of URL-safe Base64. `KEYS` has a group
//! for each key, with `.` between groups: the hash of its name, then that of its value or of each item of its list.
//! `LINES` has a hash for each line that is not blank, whose lowest bit says that a blank line comes before it.
//! The second lowest bit is flipped if the line ends in a hard break.
//! After a conflict, `:KEYS:LINES` follows once more, for the base that counts until the conflict is settled.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

const VERSION: u32 = 1;
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const HASH_CHARS: usize = 5;
/// Some 40,000 lines. Front matter has at most 256 KiB.
const MAX_BYTES: usize = 200_000;

/// Of 30 bits, of which the lowest is 0.
pub type Hash = u32;

/// Stands for a text that is not known, and so equals neither side's.
pub const UNKNOWN: Hash = 0;

/// The bit that is flipped in the stored hash of a line that ends in two spaces.
pub const HARD_BREAK: Hash = 2;

pub fn hash(text: &str) -> Hash {
    ((xxh3_64(text.as_bytes()) >> 35) as u32).max(1) << 1
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LineHash {
    pub text: Hash,
    pub follows_blank: bool,
}

impl LineHash {
    pub const UNKNOWN: LineHash = LineHash { text: UNKNOWN, follows_blank: false };
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Base {
    /// By the hash of the key's name.
    pub keys: BTreeMap<Hash, Vec<Hash>>,
    pub lines: Vec<LineHash>,
}

#[derive(Debug, PartialEq)]
pub struct StoredBase {
    /// The source as it was last merged.
    pub settled: Base,
    /// In the places of a conflict, this one still has what came before it.
    pub disputed: Option<Base>,
}

pub fn is_of_newer_version(stored: &str) -> bool {
    let version = stored.split(':').next().and_then(|version| version.strip_prefix('v')?.parse::<u32>().ok());
    version.is_some_and(|version| version > VERSION)
}

impl StoredBase {
    /// `None` if it is damaged.
    pub fn parse(stored: &str) -> Option<StoredBase> {
        let parts: Vec<_> = stored.strip_prefix(&format!("v{VERSION}:"))?.split(':').collect();
        match parts[..] {
            [keys, lines] => Some(StoredBase { settled: Base::parse(keys, lines)?, disputed: None }),
            [keys, lines, disputed_keys, disputed_lines] => Some(StoredBase {
                settled: Base::parse(keys, lines)?,
                disputed: Some(Base::parse(disputed_keys, disputed_lines)?),
            }),
            _ => None,
        }
    }

    /// `None` if it is too long to store.
    pub fn encoded(&self) -> Option<String> {
        let mut stored = format!("v{VERSION}");
        for base in [&self.settled].into_iter().chain(&self.disputed) {
            let groups: Vec<_> = base
                .keys
                .iter()
                .map(|(key, items)| encoded([*key].into_iter().chain(items.iter().copied())))
                .collect();
            let lines = encoded(base.lines.iter().map(|line| line.text | u32::from(line.follows_blank)));
            stored.extend([":", &groups.join("."), ":", &lines]);
        }
        (stored.len() <= MAX_BYTES).then_some(stored)
    }
}

impl Base {
    fn parse(keys: &str, lines: &str) -> Option<Base> {
        let group = |group: &str| {
            let hashes = decoded(group)?;
            let (key, items) = hashes.split_first()?;
            Some((*key, items.to_vec()))
        };
        let line = |bits: u32| LineHash { text: bits & !1, follows_blank: bits & 1 == 1 };
        Some(Base {
            keys: keys.split_terminator('.').map(group).collect::<Option<_>>()?,
            lines: decoded(lines)?.into_iter().map(line).collect(),
        })
    }
}

fn encoded(hashes: impl Iterator<Item = u32>) -> String {
    let digits = |hash: u32| {
        (0..HASH_CHARS).rev().map(move |place| char::from(DIGITS[(hash >> (6 * place)) as usize & 63]))
    };
    hashes.flat_map(digits).collect()
}

fn decoded(text: &str) -> Option<Vec<u32>> {
    let (hashes, rest) = text.as_bytes().as_chunks::<HASH_CHARS>();
    let number = |digits: &[u8; HASH_CHARS]| {
        digits.iter().try_fold(0, |number, digit| {
            Some((number << 6) | DIGITS.iter().position(|known| known == digit)? as u32)
        })
    };
    hashes.iter().map(number).collect::<Option<_>>().filter(|_| rest.is_empty())
}
