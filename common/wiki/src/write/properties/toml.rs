//! One key of TOML front matter.

use serde_json::Value;
use toml_edit::{Datetime, DocumentMut, Item, Table};

/// `source` with `key` set or removed. `None` for what TOML cannot say, such as null.
pub fn with(source: &str, key: &str, value: Option<&Value>) -> Option<String> {
    let mut document: DocumentMut = source.parse().ok()?;
    let Some(value) = value else {
        // The comments above a key belong to it here, and must stay.
        let above = document
            .key(key)
            .and_then(|key| key.leaf_decor().prefix()?.as_str())
            .unwrap_or_default()
            .to_owned();
        document.remove(key);
        let rest = document.to_string();
        let shared = source.bytes().zip(rest.bytes()).take_while(|(old, new)| old == new).count();
        let line = rest[..rest.floor_char_boundary(shared)].rfind('\n').map_or(0, |end| end + 1);
        return Some(format!("{}{above}{}", &rest[..line], &rest[line..]));
    };
    set(document.as_table_mut(), key, value)?;
    Some(document.to_string())
}

fn set(table: &mut Table, key: &str, value: &Value) -> Option<()> {
    if let Some((inner, members)) = table.get_mut(key).and_then(Item::as_table_mut).zip(value.as_object()) {
        inner.retain(|key, _| members.contains_key(key));
        return members.iter().try_for_each(|(key, value)| set(inner, key, value));
    }
    let old = table.get(key).and_then(Item::as_value);
    let date = value.as_str().and_then(|text| text.parse::<Datetime>().ok());
    let mut new = match date.filter(|_| old.is_none_or(toml_edit::Value::is_datetime)) {
        Some(date) => date.into(),
        None => converted(value)?,
    };
    if let Some(old) = old {
        if old.as_str().is_some_and(|old| Some(old) == value.as_str()) {
            return Some(());
        }
        *new.decor_mut() = old.decor().clone();
    }
    table[key] = Item::Value(new);
    Some(())
}

fn converted(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(converted).collect::<Option<_>>()?,
        Value::Object(members) => {
            members.iter().map(|(key, value)| Some((key, converted(value)?))).collect::<Option<_>>()?
        }
    })
}
