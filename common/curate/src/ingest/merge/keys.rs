//! The three-way merge of front matter, key by key, and item by item in a list.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::base::{Hash, UNKNOWN, hash};
use super::{Conflict, OnConflict};

#[derive(Clone)]
pub struct Key {
    pub name: String,
    pub value: Value,
    /// Of the value, or of each item of a list.
    pub hashes: Vec<Hash>,
}

/// By [`name_hash`].
pub type Keys = BTreeMap<Hash, Key>;

#[derive(Default)]
pub struct MergedKeys {
    /// What to set in the page. Null removes a key.
    pub changes: Vec<(String, Value)>,
    /// The source's keys, but the old base's where there is a conflict.
    pub disputed_base: BTreeMap<Hash, Vec<Hash>>,
    pub conflicts: Vec<Conflict>,
}

pub fn name_hash(name: &str) -> Hash {
    hash(&name.to_ascii_lowercase())
}

impl Key {
    /// `compared` is `value` with its links in the form in which they are compared.
    pub fn new(name: &str, value: &Value, compared: &Value) -> Key {
        let hashes = match compared {
            Value::Array(items) => items.iter().map(|item| hash(&format!("- {item}"))).collect(),
            value => vec![hash(&value.to_string())],
        };
        Key { name: name.to_owned(), value: value.clone(), hashes }
    }
}

/// The base to go by when the real one is lost. A key that only one side has counts as added by it.
pub fn unknown_base(page: &Keys, source: &Keys) -> BTreeMap<Hash, Vec<Hash>> {
    page.keys().filter(|name| source.contains_key(name)).map(|name| (*name, vec![UNKNOWN])).collect()
}

/// `defaults` are the keys that the ingestion filled in for the source. A person's value wins over those.
pub fn merge(
    base: &BTreeMap<Hash, Vec<Hash>>,
    page: &Keys,
    source: &Keys,
    defaults: &[&str],
    on_conflict: OnConflict,
) -> MergedKeys {
    let mut merged = MergedKeys::default();
    for name in page.keys().chain(source.keys()).collect::<BTreeSet<_>>() {
        let (old, in_page, in_source) = (base.get(name), page.get(name), source.get(name));
        let Some(key) = in_page.or(in_source) else { continue };
        let [page_hashes, source_hashes] = [in_page, in_source].map(|key| key.map(|key| &key.hashes));
        let source_value = || in_source.map_or(Value::Null, |key| key.value.clone());
        let mut next_base = source_hashes;
        if page_hashes == source_hashes || source_hashes == old {
            // The page has all that the source changed.
        } else if page_hashes == old {
            merged.changes.push((key.name.clone(), source_value()));
        } else if let Some(items) =
            in_page.zip(in_source).and_then(|(page, source)| merged_list(old, page, source))
        {
            merged.changes.push((key.name.clone(), items));
        } else if !defaults.iter().any(|default| name_hash(default) == *name) {
            match on_conflict {
                OnConflict::KeepPage | OnConflict::Remake => {}
                OnConflict::TakeSource => merged.changes.push((key.name.clone(), source_value())),
                OnConflict::Report => {
                    let [page, source] = [in_page, in_source]
                        .map(|key| key.map(|key| common::json::plain(&key.value)).unwrap_or_default());
                    merged.conflicts.push(Conflict { key: Some(key.name.clone()), page, source });
                    next_base = old;
                }
            }
        }
        merged.disputed_base.extend(next_base.map(|hashes| (*name, hashes.clone())));
    }
    merged
}

/// The page's items without those that the source dropped, and then those that it added.
fn merged_list(old: Option<&Vec<Hash>>, page: &Key, source: &Key) -> Option<Value> {
    let old: BTreeSet<_> = old.into_iter().flatten().collect();
    let [in_page, in_source] = [page, source].map(|key| key.hashes.iter().collect::<BTreeSet<_>>());
    let kept = page.value.as_array()?.iter().zip(&page.hashes);
    let kept = kept.filter(|(_, hash)| in_source.contains(hash) || !old.contains(hash));
    let added = source.value.as_array()?.iter().zip(&source.hashes);
    let added = added.filter(|(_, hash)| !in_page.contains(hash) && !old.contains(hash));
    // Where both have replaced an item, they have changed one thing in two ways.
    let is_replaced_twice = old.iter().any(|hash| !in_page.contains(hash) && !in_source.contains(hash))
        && in_page.iter().any(|hash| !old.contains(hash) && !in_source.contains(hash))
        && added.clone().next().is_some();
    (!is_replaced_twice && !old.contains(&UNKNOWN))
        .then(|| kept.chain(added).map(|(item, _)| item.clone()).collect())
}
