//! An entry in the original's fields. What it has no field for goes under `meta`, which it keeps.

use common::{Members, is_default};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::record::{Entry, Kind, Section, Tier};

const OWN: &str = "mini-a";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Own {
    tier: Tier,
    /// It is listed under `facts` only because it has to be somewhere.
    #[serde(default, skip_serializing_if = "is_default")]
    no_section: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    space: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    runs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    archived_from: Option<String>,
}

pub fn time(value: &Value) -> Option<Timestamp> {
    wiki::dates::parse(&common::json::plain(value)).ok()
}

/// A field that cannot be read stays among the others.
fn take<T>(fields: &mut Members, key: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
    let value = read(fields.get(key)?)?;
    fields.shift_remove(key);
    Some(value)
}

fn typed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn text(value: &Value) -> Option<String> {
    let text = common::json::plain(value);
    (!value.is_null() && !text.is_empty()).then_some(text)
}

/// `None` if it has no text. Its id may be empty.
pub fn entry(item: &Value, ns: &str, section: Section, began: Timestamp) -> Option<Entry> {
    let mut fields =
        item.as_object().cloned().unwrap_or_else(|| Members::from_iter([("value".into(), item.clone())]));
    let value = ["value", "text", "summary"].into_iter().find_map(|key| take(&mut fields, key, text))?;
    fields.shift_remove("value");
    let own =
        fields.get_mut("meta").and_then(Value::as_object_mut).and_then(|meta| take(meta, OWN, typed::<Own>));
    fields.retain(|key, value| key != "meta" || *value != json!({}));
    let [created, updated, confirmed, observed, expires_at] =
        ["createdAt", "updatedAt", "confirmedAt", "observedAt", "expiresAt"]
            .map(|key| take(&mut fields, key, time));
    let created_at = created.or(updated).or(confirmed).or(observed).unwrap_or(began);
    let kind = take(&mut fields, "kind", text);
    let own = own.unwrap_or_else(|| Own {
        tier: if typed::<Kind>(&json!(kind)).is_some() { Tier::Durable } else { Tier::Working },
        no_section: false,
        space: None,
        runs: Vec::new(),
        archived_from: None,
    });
    Some(Entry {
        id: take(&mut fields, "id", text).unwrap_or_default(),
        key: take(&mut fields, "key", text),
        tags: take(&mut fields, "tags", typed).unwrap_or_default(),
        confirm_count: take(&mut fields, "confirmCount", typed).unwrap_or(1),
        section: (!own.no_section).then_some(section),
        session: (!ns.is_empty()).then(|| ns.to_owned()),
        at: observed.unwrap_or(created_at),
        updated_at: updated.unwrap_or(created_at),
        confirmed_at: confirmed.or(updated).unwrap_or(created_at),
        tier: own.tier,
        space: own.space,
        runs: own.runs,
        archived_from: own.archived_from,
        title: None,
        original: fields,
        value,
        kind,
        created_at,
        expires_at,
    })
}

pub fn item(entry: &Entry) -> Members {
    let own = Own {
        tier: entry.tier,
        no_section: entry.section.is_none(),
        space: entry.space.clone(),
        runs: entry.runs.clone(),
        archived_from: entry.archived_from.clone(),
    };
    let known = json!({
        "id": entry.id, "value": entry.value, "key": entry.key, "kind": entry.kind,
        "tags": (!entry.tags.is_empty()).then_some(&entry.tags),
        "createdAt": entry.created_at, "updatedAt": entry.updated_at, "confirmedAt": entry.confirmed_at,
        "observedAt": entry.at, "expiresAt": entry.expires_at, "confirmCount": entry.confirm_count,
    });
    let mut fields = known.as_object().cloned().unwrap_or_default();
    fields.retain(|_, value| !value.is_null());
    for (key, value) in &entry.original {
        fields.entry(key).or_insert_with(|| value.clone());
    }
    match fields.entry("meta").or_insert_with(|| json!({})) {
        Value::Object(meta) => drop(meta.insert(OWN.into(), json!(own))),
        other => *other = json!({OWN: own, "value": other.take()}),
    }
    fields
}
