//! The members of a channel's file. What is not understood, or not changed, is written back as it was read.

use std::collections::{HashMap, HashSet};

use common::{Error, Members, Result, json, slon};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{markdown, original};
use crate::record::{self, Entry, Record, Section, Tier, VERSION, derived_id, name_of};
use crate::store::db::{Changes, damaged, newer};

const META: &str = "_meta";
/// Holds what the original has no place for. It passes over this section.
const OWN: &str = "_mini-a";
const ORIGINALS_VERSION: u64 = 2;

pub struct Layout {
    members: Members,
    /// The member of each namespace and section.
    names: HashMap<(String, String), String>,
    /// The member of each entry that is kept as Markdown.
    pages: HashMap<String, String>,
    index_page: Option<String>,
}

/// A member's name is its key, as JSON or SLON.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    ns: String,
    section: String,
    path: String,
}

impl Key {
    fn of(name: &str) -> Key {
        let parsed = slon::parse(name).ok().and_then(|key| serde_json::from_value(key).ok());
        parsed.unwrap_or_else(|| Key { path: name.to_owned(), ..Key::default() })
    }
}

impl Layout {
    pub fn read(bytes: &[u8], store: &str) -> Result<(Layout, Vec<Record>)> {
        let text = common::decode::strict(bytes).ok_or_else(|| damaged(store, "it is not UTF-8"))?;
        let parsed = if text.trim().is_empty() { Ok(json!({})) } else { json::parse_leniently(&text) };
        let Value::Object(members) =
            parsed.map_err(|error| damaged(store, format!("it is not JSON: {error}")))?
        else {
            return Err(damaged(store, "it is not a JSON object"));
        };
        let mut keys: Vec<_> = members.keys().map(|name| (Key::of(name), name.clone())).collect();
        if !keys.is_empty()
            && keys.iter().all(|(key, _)| key.section.is_empty() && !key.path.ends_with(".md"))
        {
            return Err(damaged(store, "it is another program's JSON"));
        }
        // Of two entries with one id, the global one keeps it.
        keys.sort_by_key(|(key, _)| !key.ns.is_empty());
        let names =
            keys.iter().map(|(key, name)| ((key.ns.clone(), key.section.clone()), name.clone())).collect();
        let mut layout = Layout { members, names, pages: HashMap::new(), index_page: None };
        let (mut records, mut ids) = (Vec::new(), HashSet::new());
        for (key, name) in keys {
            let began = layout.names.get(&(key.ns.clone(), META.into())).map(|meta| &layout.members[meta]);
            let began = began.map(|meta| original::time(&meta["createdAt"]).unwrap_or(Timestamp::UNIX_EPOCH));
            let member = &mut layout.members[&name];
            let version = |key: &str, known: u64| match member[key].as_f64() {
                Some(version) if version > known as f64 => Err(newer(store, version)),
                _ => Ok(()),
            };
            match (key.section.as_str(), Section::deserialize(json!(key.section)), began) {
                (META, ..) => version("schemaVersion", ORIGINALS_VERSION)?,
                (OWN, ..) => {
                    version("version", VERSION.into())?;
                    records.extend(
                        Vec::<Record>::deserialize(&member["records"])
                            .map_err(|_| damaged(store, "a record is malformed"))?,
                    );
                }
                (_, Ok(section), Some(began)) => {
                    let items = member
                        .as_array_mut()
                        .ok_or_else(|| damaged(store, format!("`{}` is no list", key.section)))?;
                    for item in items {
                        let Some(mut entry) = original::entry(item, &key.ns, section, began) else {
                            continue;
                        };
                        while entry.id.is_empty() || !ids.insert(entry.id.clone()) {
                            entry.id = derived_id(&[&key.ns, &key.section, &entry.id, &entry.value]);
                        }
                        if !item.is_object() {
                            *item = json!({"value": entry.value});
                        }
                        item["id"] = entry.id.as_str().into();
                        records.push(entry.into());
                    }
                }
                (_, Ok(_), None) => tracing::warn!(
                    "In {store}, the namespace `{}` has no `{META}`, so its `{}` are not loaded.",
                    key.ns,
                    key.section
                ),
                _ if key.path == markdown::INDEX => layout.index_page = Some(name),
                _ if key.path.ends_with(".md") => match markdown::entry(&key.path, member) {
                    Some(mut entry) => {
                        while entry.id.is_empty() || !ids.insert(entry.id.clone()) {
                            entry.id = derived_id(&[&key.path, &entry.id]);
                        }
                        layout.pages.insert(entry.id.clone(), name);
                        records.push(entry.into());
                    }
                    None => tracing::warn!(
                        "In {store}, `{}` has malformed front matter, and is skipped.",
                        key.path
                    ),
                },
                _ => {}
            }
        }
        Ok((layout, records))
    }

    /// Whether it is a channel's file at all.
    pub fn has_sections(&self) -> bool {
        self.names.keys().any(|(_, section)| !section.is_empty()) || !self.pages.is_empty()
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(&self.members).map_err(Error::internal)
    }

    fn member(&mut self, ns: &str, section: &str, empty: Value) -> &mut Value {
        let name = self
            .names
            .entry((ns.into(), section.into()))
            .or_insert_with(|| json!({"ns": ns, "section": section}).to_string());
        self.members.entry(name.as_str()).or_insert(empty)
    }

    fn list(&mut self, ns: &str, section: &str) -> Option<&mut Vec<Value>> {
        match section {
            OWN => self.member(ns, OWN, json!({"version": VERSION, "records": []}))["records"].as_array_mut(),
            _ => self.member(ns, section, json!([])).as_array_mut(),
        }
    }

    /// False if a namespace has begun, which may bring entries to light that were there before.
    pub fn apply(&mut self, changes: &Changes, as_markdown: bool) -> Result<bool> {
        let mut placed: HashMap<(String, String), indexmap::IndexMap<&str, Value>> = HashMap::new();
        for (id, record) in changes {
            let page = self.pages.remove(id);
            let (place, item) = match record {
                Some(Record::Entry(entry)) if matches!(entry.tier, Tier::Durable | Tier::Working) => {
                    if entry.session.is_none() && (as_markdown || page.is_some()) {
                        self.put_page(entry, page)?;
                        continue;
                    }
                    let section = name_of(entry.section.unwrap_or(Section::Facts));
                    ((entry.session.clone().unwrap_or_default(), section), original::item(entry).into())
                }
                other => ((String::new(), OWN.to_owned()), json!(other)),
            };
            page.iter().for_each(|name| drop(self.members.shift_remove(name)));
            if record.is_some() {
                placed.entry(place).or_default().insert(id, item);
            }
        }
        let is_list = |section: &str| section == OWN || Section::deserialize(json!(section)).is_ok();
        let mut places: Vec<_> =
            self.names.keys().filter(|(_, section)| is_list(section)).chain(placed.keys()).cloned().collect();
        places.sort();
        places.dedup();
        let mut touched = std::collections::BTreeSet::new();
        for place in places {
            let mut items = placed.remove(&place).unwrap_or_default();
            let mut has_changed = !items.is_empty();
            let Some(list) = self.list(&place.0, &place.1) else {
                if has_changed {
                    return Err(damaged("of this channel", format!("`{}` is no list", place.1)));
                }
                continue;
            };
            list.retain_mut(|item| {
                let Some(id) = item["id"].as_str().filter(|id| changes.contains_key(*id)) else {
                    return true;
                };
                has_changed = true;
                items.shift_remove(id).map(|changed| *item = changed).is_some()
            });
            list.extend(items.into_values());
            touched.extend((has_changed && place.1 != OWN).then_some(place.0));
        }
        if as_markdown || self.index_page.is_some() {
            let mut pages: Vec<_> =
                self.pages.values().map(|name| (Key::of(name).path, &self.members[name])).collect();
            pages.sort_by(|a, b| a.0.cmp(&b.0));
            let (index, name) =
                (markdown::index(&pages), self.index_page.get_or_insert_with(|| page_name(markdown::INDEX)));
            self.members.insert(name.clone(), index);
        }
        let mut is_as_known = true;
        for ns in touched {
            is_as_known &= self.touch(&ns);
        }
        Ok(is_as_known)
    }

    fn put_page(&mut self, entry: &Entry, name: Option<String>) -> Result<()> {
        let name = name.unwrap_or_else(|| page_name(&markdown::path(entry)));
        self.members.insert(name.clone(), markdown::page(&Key::of(&name).path, entry)?);
        self.pages.insert(entry.id.clone(), name);
        Ok(())
    }

    /// Counts a revision, as the original does. False if the namespace is new.
    fn touch(&mut self, ns: &str) -> bool {
        let (now, is_known) = (record::now(), self.names.contains_key(&(ns.into(), META.into())));
        if let Value::Object(meta) =
            self.member(ns, META, json!({"schemaVersion": ORIGINALS_VERSION, "createdAt": now}))
        {
            let revision = meta.get("revision").and_then(Value::as_u64).unwrap_or(0).saturating_add(1);
            meta.extend([("revision".to_owned(), revision.into()), ("updatedAt".to_owned(), json!(now))]);
        }
        Section::ALL.into_iter().for_each(|section| _ = self.list(ns, &name_of(section)));
        is_known
    }
}

fn page_name(path: &str) -> String {
    json!({"path": path}).to_string()
}
