//! Fitting loosely typed input to a schema: options from a command line, and arguments from a model.
//!
//! Messages name the key and never repeat its value, which may be a secret.

use std::cell::Cell;

use serde_json::{Map, Value};

use crate::json::{self, MAX_REQUEST_VALUES};
use crate::schema::{self, Schema};
use crate::slon;
use crate::text::{is_near, nearest, quoted};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// Options, in which `a,b` is a list. The function hears of each undeclared key, by its full name, and
    /// says whether to pass over it.
    Options(&'a dyn Fn(&str, &Value) -> Fitted<bool>),
    /// A tool's arguments, in which a bare string is a list of one.
    Arguments,
}

/// `given` with declared names and types, and without absent values.
pub fn object(given: Map<String, Value>, schema: &Schema, input: Input) -> Result<Map<String, Value>> {
    members(given, schema, input, &Allowance::default(), "").map_err(match input {
        Input::Options(_) => Error::option,
        Input::Arguments => Error::argument,
    })
}

/// The declared member that `key` names, in any case or by an alias.
pub fn declared<'a>(schema: &'a Schema, key: &str) -> Option<(&'a str, &'a Schema)> {
    schema::properties(schema).find(|(name, member)| {
        schema::strings(member, "x-aliases").chain([*name]).any(|name| name.eq_ignore_ascii_case(key))
    })
}

pub type Fitted<T> = std::result::Result<T, String>;

/// The values that have been read out of texts. They escaped the count of the request that the texts came in.
#[derive(Default)]
pub struct Allowance(Cell<usize>);

impl Allowance {
    /// Counts the values that `text` can hold as JSON, SLON or a list, and says whether they are within the limit.
    pub fn admits(&self, text: &str) -> bool {
        let marks =
            text.bytes().filter(|byte| matches!(byte, b'[' | b'(' | b'{' | b',' | b'|' | b':')).count();
        let hidden = if json::count_values(text.as_bytes()) == usize::MAX { usize::MAX } else { marks };
        self.0.set(self.0.get().saturating_add(hidden));
        self.0.get() <= MAX_REQUEST_VALUES
    }
}

fn members(
    given: Map<String, Value>,
    schema: &Schema,
    input: Input,
    allowance: &Allowance,
    parent: &str,
) -> Fitted<Map<String, Value>> {
    let noun = if matches!(input, Input::Options(_)) { "option" } else { "argument" };
    let mut fitted = Map::new();
    for (key, value) in given {
        let empty = value.is_null() || value == "";
        let Some((name, member)) = declared(schema, &key) else {
            let full_name = format!("{parent}{key}");
            let is_excused = match input {
                Input::Options(excuses) => excuses(&full_name, &value)?,
                Input::Arguments => empty,
            };
            if is_excused {
                continue;
            }
            let key_name = quoted(&full_name);
            let names = || {
                schema::properties(schema)
                    .filter(|(_, own)| !own.contains_key("x-unlisted"))
                    .map(|(name, _)| name)
            };
            return Err(match nearest(&key, names(), 1).first() {
                Some(near) if noun == "argument" && !is_near(&key, near) => {
                    format!(
                        "Unknown {noun} {key_name}. The valid ones: {}.",
                        names().collect::<Vec<_>>().join(", ")
                    )
                }
                Some(near) => {
                    format!("Unknown {noun} {key_name}. The nearest valid one is `{parent}{near}`.")
                }
                None => format!("Unknown {noun} {key_name}: there are none to give."),
            });
        };
        if !empty || (value.is_string() && member.contains_key("x-keep-empty")) {
            fitted.insert(name.to_owned(), fit(value, member, input, allowance, &format!("{parent}{name}"))?);
        }
    }
    match schema::strings(schema, "required").find(|name| !fitted.contains_key(*name)) {
        Some(missing) => Err(format!("The {noun} `{parent}{missing}` is required, and cannot be empty.")),
        None => Ok(fitted),
    }
}

fn fit(value: Value, schema: &Schema, input: Input, allowance: &Allowance, name: &str) -> Fitted<Value> {
    let must_be = |what: &str| format!("`{name}` must be {what}.");
    let count = |text: &str| match allowance.admits(text) {
        true => Ok(()),
        false => {
            Err(format!("`{name}` holds too many values. There are at most {MAX_REQUEST_VALUES} in all."))
        }
    };
    let structured = |text: &str| {
        count(text)?;
        match input {
            Input::Arguments if let Ok(value) = json::parse_keeping_digits(text) => Ok(value),
            _ => slon::parse(text).map_err(|error| format!("`{name}` is not SLON or JSON: {error}.")),
        }
    };
    let kind = schema::text(schema, "type");
    let value = match json::literal(&value) {
        Some(_) if kind == "object" => return Err(must_be("a map, such as (key: value)")),
        Some(digits) if ["string", "integer", "number"].contains(&kind) => digits.into(),
        _ => value,
    };
    match (kind, value) {
        ("string", Value::String(text)) => choose(text, schema, name),
        ("string", scalar @ (Value::Number(_) | Value::Bool(_))) => choose(scalar.to_string(), schema, name),
        ("string", _) => Err(must_be("a text")),
        ("boolean", value) => boolean(&value).map(Value::Bool).ok_or_else(|| must_be("true or false")),
        ("integer", value) => {
            in_range(integer(&value).ok_or_else(|| must_be("a whole number"))?.into(), schema, name)
        }
        ("number", value) => {
            in_range(number(&value).ok_or_else(|| must_be("a number"))?.into(), schema, name)
        }
        ("array", value) => {
            let anything = Schema::new();
            let item = schema.get("items").and_then(Value::as_object).unwrap_or(&anything);
            let value = match value {
                Value::String(text) if text.trim_start().starts_with('[') => structured(&text)?,
                Value::String(text)
                    if item.contains_key("enum")
                        || (matches!(input, Input::Options(_)) && schema::text(item, "type") != "object") =>
                {
                    count(&text)?;
                    // The commas of a glob's `{a,b}` stay.
                    let mut depth = 0;
                    let separates = |c| {
                        depth += i32::from(c == '{') - i32::from(c == '}');
                        c == ',' && depth <= 0
                    };
                    text.split(separates).map(str::trim).collect()
                }
                value => value,
            };
            let items = if let Value::Array(items) = value { items } else { vec![value] };
            let present = items.into_iter().enumerate().filter(|(_, item)| !item.is_null() && *item != "");
            present.map(|(at, value)| fit(value, item, input, allowance, &format!("{name}[{at}]"))).collect()
        }
        ("object", Value::String(text))
            if schema.contains_key("x-shorthand")
                && (matches!(input, Input::Arguments) || !text.trim_start().starts_with(['(', '{'])) =>
        {
            let given = Map::from_iter([(schema::text(schema, "x-shorthand").to_owned(), text.into())]);
            fit(given.into(), schema, input, allowance, name)
        }
        ("object", value) => match if let Value::String(text) = &value { structured(text)? } else { value } {
            Value::Object(given) if schema.contains_key("properties") => {
                members(given, schema, input, allowance, &format!("{name}.")).map(Value::Object)
            }
            free_form @ Value::Object(_) => Ok(free_form),
            _ => Err(must_be("a map, such as (key: value)")),
        },
        (_, value) => Ok(value),
    }
}

fn choose(text: String, schema: &Schema, name: &str) -> Fitted<Value> {
    if let Some(limit) = schema.get("maxLength").and_then(Value::as_u64)
        && text.chars().count() as u64 > limit
    {
        return Err(format!("`{name}` has at most {limit} characters."));
    }
    if !schema.contains_key("enum") {
        return Ok(text.into());
    }
    let choices: Vec<_> = schema::strings(schema, "enum").collect();
    match choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim())) {
        Some(choice) => Ok((*choice).into()),
        None => Err(format!("`{name}` must be one of: {}.", choices.join(", "))),
    }
}

pub fn boolean(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::String(text) => match text.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        },
        _ => integer(value).filter(|number| matches!(number, 0 | 1)).map(|number| number == 1),
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}

fn integer(value: &Value) -> Option<i64> {
    let exact = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
    exact.or_else(|| number(value).filter(|number| number.fract() == 0.0).map(|number| number as i64))
}

fn in_range(value: Value, schema: &Schema, name: &str) -> Fitted<Value> {
    match (schema.get("minimum"), schema.get("maximum")) {
        (Some(least), _) if value.as_f64() < least.as_f64() => {
            Err(format!("`{name}` must be at least {least}."))
        }
        (_, Some(most)) if value.as_f64() > most.as_f64() => Err(format!("`{name}` must be at most {most}.")),
        _ => Ok(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fitted(given: Value, input: Input) -> std::result::Result<Value, String> {
        let schema = json!({"required": ["query"], "properties": {
            "query": {"type": "string", "maxLength": 10},
            "limit": {"type": "integer", "minimum": 1, "maximum": 9, "x-aliases": ["max"]},
            "regex": {"type": "boolean"},
            "wiki": {"type": "array", "items": {"type": "string"}},
            "data": {"type": "object"},
            "newText": {"type": "string", "x-keep-empty": true},
            "mode": {"type": "string", "enum": ["fast", "slow"]},
            "mounts": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}},
        }});
        object(given.as_object().unwrap().clone(), schema.as_object().unwrap(), input)
            .map(Value::Object)
            .map_err(|error| error.message)
    }

    #[test]
    fn fault_1_text_takes_the_declared_type_and_strings_stay_exact() {
        let given =
            json!({"query": "007", "limit": "5", "regex": "true", "wiki": "[\"a\"]", "data": "{\"k\":null}"});
        let expected = json!({"query": "007", "limit": 5, "regex": true, "wiki": ["a"], "data": {"k": null}});
        assert_eq!(fitted(given, Input::Arguments), Ok(expected));
        assert_eq!(
            fitted(json!({"query": "{\"a\": 1}"}), Input::Arguments),
            Ok(json!({"query": "{\"a\": 1}"}))
        );
    }

    #[test]
    fn fault_2_null_and_empty_are_absent_unless_empty_is_a_value() {
        let given = json!({"query": "x", "limit": null, "mode": "", "newText": "", "other": null});
        assert_eq!(fitted(given, Input::Arguments), Ok(json!({"query": "x", "newText": ""})));
        assert!(
            fitted(json!({"query": null}), Input::Arguments).unwrap_err().contains("`query` is required")
        );
    }

    #[test]
    fn commas_split_a_list_only_in_options() {
        let given =
            json!({"QUERY": 42, "wiki": "a, {b,c}", "MAX": 2.0, "mode": "FAST", "mounts": "(Name: 7)"});
        let expected = json!({"query": "42", "wiki": ["a", "{b,c}"], "limit": 2, "mode": "fast", "mounts": [{"name": "7"}]});
        assert_eq!(fitted(given.clone(), Input::Options(&|_, _| Ok(false))), Ok(expected));
        assert_eq!(fitted(given, Input::Arguments).unwrap()["wiki"], json!(["a, {b,c}"]));
    }

    #[test]
    fn a_number_keeps_its_digits_as_a_text_and_in_a_free_map() {
        let given = r#"{"query": 1.50, "limit": 5.00, "data": "{\"id\": 1180591620717411303425}"}"#;
        let fitted = fitted(json::parse_keeping_digits(given).unwrap(), Input::Arguments).unwrap();
        assert_eq!(
            json::to_text(&fitted),
            r#"{"query":"1.50","limit":5,"data":{"id":1180591620717411303425}}"#
        );
    }

    #[test]
    fn values_inside_texts_count_together() {
        let list = format!("[{}]", vec!["0"; MAX_REQUEST_VALUES * 2 / 3].join(","));
        assert!(fitted(json!({"query": "x", "wiki": list}), Input::Arguments).is_ok());
        let both = json!({"query": "x", "wiki": list, "data": format!("(list: {list})")});
        assert!(fitted(both, Input::Arguments).unwrap_err().contains("too many values"));
    }

    #[test]
    fn bad_input_is_named() {
        for (key, value, message) in [
            ("limt", json!(1), "Unknown argument `limt`. The nearest valid one is `limit`."),
            ("limit", json!("1.5"), "`limit` must be a whole number."),
            ("limit", json!(0), "`limit` must be at least 1."),
            ("limit", json!(1e30), "`limit` must be at most 9."),
            ("mode", json!("x"), "`mode` must be one of: fast, slow."),
            ("query", json!("12345678901"), "`query` has at most 10 characters."),
            (
                "mounts",
                json!("[(nme: a)]"),
                "Unknown argument `mounts[0].nme`. The nearest valid one is `mounts[0].name`.",
            ),
        ] {
            let mut given = json!({"query": "x"});
            given[key] = value;
            assert_eq!(fitted(given, Input::Arguments), Err(message.to_owned()));
        }
    }
}
