//! Checking arguments against someone else's schema, and repairing those that could not be right as they are.

use serde_json::{Map, Value};

use crate::coerce::Allowance;
use crate::text::{nearest, quoted};
use crate::{Error, Result, json, slon};

const WRAPPERS: [&str; 4] = ["arguments", "params", "input", "args"];
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "object", "array", "null"];
const MAX_DEPTH: usize = 16;

/// What `schema` refers to within `root`, and the one real choice of a union with null.
pub fn resolved<'s>(mut schema: &'s Value, root: &'s Value) -> &'s Value {
    for _ in 0..MAX_DEPTH {
        let referred = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
        let only = || match choices(schema).filter(|choice| choice["type"] != "null").collect::<Vec<_>>()[..]
        {
            [only] if schema.get("type").is_none() => Some(only),
            _ => None,
        };
        match referred.or_else(only) {
            Some(inner) => schema = inner,
            None => break,
        }
    }
    schema
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

/// The type of JSON Schema that `name` stands for. Python's `str` counts, so that digits in a text stay text.
fn known_type(name: &str) -> Option<&'static str> {
    let name = if name == "str" { "string" } else { name };
    TYPES.into_iter().find(|known| known.eq_ignore_ascii_case(name))
}

/// The types that `schema` admits. None means any, and a type that does not exist rules nothing out.
pub fn types<'s>(schema: &'s Value, root: &'s Value) -> Vec<&'s str> {
    let own = |schema: &'s Value| -> Vec<&'s str> {
        let names = match &schema["type"] {
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            name => Vec::from_iter(name.as_str()),
        };
        names.into_iter().map(known_type).collect::<Option<_>>().unwrap_or_default()
    };
    let schema = if schema.get("$ref").is_some() { resolved(schema, root) } else { schema };
    if schema.get("type").is_some() {
        return own(schema);
    }
    let each: Vec<_> = choices(schema).map(|choice| own(resolved(choice, root))).collect();
    if each.iter().any(Vec::is_empty) { Vec::new() } else { each.concat() }
}

pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn declared(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}

fn is_closed(schema: &Value) -> bool {
    schema["additionalProperties"] == false && schema.get("patternProperties").is_none()
}

fn is_declared(schema: &Value, name: &str) -> bool {
    schema["properties"].get(name).is_some()
}

/// Refuses a missing argument, and an unknown one where the schema rules those out.
pub fn check(arguments: &Map<String, Value>, schema: &Value) -> Result<()> {
    let schema = resolved(schema, schema);
    let missing: Vec<_> =
        required(schema).filter(|name| !arguments.contains_key(*name)).map(quoted).take(20).collect();
    let mut problems = Vec::from_iter(
        (!missing.is_empty()).then(|| format!("Required and missing: {}.", missing.join(", "))),
    );
    if let Some(unknown) = arguments.keys().find(|name| is_closed(schema) && !is_declared(schema, name)) {
        let near = nearest(unknown, declared(schema), 1)
            .pop()
            .map(|near| format!(" The nearest valid one is {}.", quoted(near)));
        problems.push(format!("Unknown argument {}.{}", quoted(unknown), near.unwrap_or_default()));
    }
    if problems.is_empty() { Ok(()) } else { Err(Error::argument(problems.join(" "))) }
}

/// Says what it changed. What the schema admits is never touched, and no default is filled in.
pub fn repair(arguments: &mut Map<String, Value>, root: &Value) -> Vec<String> {
    let (schema, mut repairs) = (resolved(root, root), Vec::new());
    let allowance = Allowance::default();
    if let Some((wrapper, inner)) = unwrapped(arguments, schema, &allowance) {
        repairs.push(format!("took the arguments out of `{wrapper}`"));
        *arguments = inner;
    }
    let unknown: Vec<_> =
        arguments.keys().filter(|name| !is_declared(schema, name)).take(50).cloned().collect();
    for name in unknown {
        if let Some(meant) = meant(&name, arguments, schema)
            && let Some(value) = arguments.shift_remove(&name)
        {
            repairs.push(format!("renamed {} to {}", quoted(&name), quoted(meant)));
            arguments.insert(meant.to_owned(), value);
        }
    }
    arguments.retain(|name, value| {
        let member = &schema["properties"][name];
        let types = types(member, root);
        let is_filler = match value {
            Value::Null => !types.contains(&"null") && member["nullable"] != true,
            _ => *value == "" && !types.contains(&"string"),
        };
        if is_filler && !types.is_empty() && required(schema).all(|needed| needed != name) {
            repairs.push(format!("dropped the empty {}", quoted(name)));
            return false;
        }
        let is_misplaced = !types.is_empty() && !types.contains(&"string") && json::literal(value).is_none();
        if let Some(typed) = value
            .as_str()
            .filter(|text| is_misplaced && allowance.admits(text))
            .and_then(|text| read_as(text, &types))
        {
            repairs.push(format!("read {} as {}", quoted(name), type_of(&typed)));
            *value = typed;
        }
        true
    });
    repairs
}

fn unwrapped(
    arguments: &Map<String, Value>,
    schema: &Value,
    allowance: &Allowance,
) -> Option<(&'static str, Map<String, Value>)> {
    let wrapper =
        WRAPPERS.into_iter().find(|name| arguments.contains_key(*name) && !is_declared(schema, name))?;
    let inner = match &arguments[wrapper] {
        _ if arguments.len() > 1 => return None,
        Value::String(text) if allowance.admits(text) => json::parse_exactly(text).ok()?,
        value => value.clone(),
    };
    let Value::Object(inner) = inner else { return None };
    let fits = inner.keys().any(|name| is_declared(schema, name)) || (inner.is_empty() && is_closed(schema));
    fits.then_some((wrapper, inner))
}

/// The one absent argument that `name` is a slip for.
fn meant<'s>(name: &str, given: &Map<String, Value>, schema: &'s Value) -> Option<&'s str> {
    let plain = |name: &str| {
        name.chars().take(100).filter(|c| !"_- ".contains(*c)).collect::<String>().to_lowercase()
    };
    let takes_others = schema.get("additionalProperties").is_some_and(|others| *others != false);
    let is_slip = |other: &&str| {
        let (typed, valid) = (plain(name), plain(other));
        let is_needed = is_closed(schema) || required(schema).any(|needed| needed == *other);
        match strsim::osa_distance(&typed, &valid) {
            0 => is_needed || !takes_others,
            // `mode` is no slip for `code`, nor `line2` for `line1`.
            1 => {
                is_needed
                    && valid.len() >= 4
                    && typed.chars().next() == valid.chars().next()
                    && !typed.ends_with(|c: char| c.is_ascii_digit())
            }
            _ => false,
        }
    };
    match declared(schema).filter(|other| !given.contains_key(*other)).filter(is_slip).collect::<Vec<_>>()[..]
    {
        [only] => Some(only),
        _ => None,
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if !number.is_f64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// `text`, as JSON or SLON, if that gives one of `types`.
pub fn read_as(text: &str, types: &[&str]) -> Option<Value> {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let value = if is_json { json::parse_exactly(text).ok()? } else { slon::parse(text).ok()? };
    let kind = type_of(&value);
    (types.contains(&kind) || (kind == "integer" && types.contains(&"number"))).then_some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn repaired(given: Value) -> Value {
        let schema = json!({"type": "object", "required": ["query"], "$defs": {"Filter": {"type": "object"}}, "properties": {
            "query": {"type": "string"},
            "maxHits": {"type": "integer", "default": 5},
            "tags": {"anyOf": [{"type": "array"}, {"type": "null"}]},
            "filter": {"$ref": "#/$defs/Filter"},
            "either": {"type": ["string", "number"]},
            "any": {},
        }});
        let mut arguments = given.as_object().unwrap().clone();
        assert_eq!(repair(&mut arguments, &schema).is_empty(), json!(arguments) == given);
        arguments.into()
    }

    #[test]
    fn what_is_valid_stays() {
        let valid = json!({"query": "{\"a\": 1}", "tags": null, "either": "007", "any": "[1]", "maxHit": 1, "input": {"query": 1}});
        assert_eq!(repaired(valid.clone()), valid);
    }

    #[test]
    fn slips_wrappers_and_quoted_values_are_mended() {
        let right = json!({"query": "q", "maxHits": 3, "tags": ["a"], "filter": {"k": 1}});
        assert_eq!(
            repaired(json!({"qeury": "q", "max_hits": "3", "tags": "[\"a\"]", "filter": "{\"k\":1}"})),
            right
        );
        assert_eq!(repaired(json!({"params": right})), right);
        assert_eq!(repaired(json!({"arguments": right.to_string()})), right);
        assert_eq!(repaired(json!({"query": "", "maxHits": null, "filter": ""})), json!({"query": ""}));
        assert_eq!(repaired(json!({"query": "q", "maxHits": "2.5"}))["maxHits"], "2.5");
    }

    #[test]
    fn unknown_arguments_are_refused_only_by_a_closed_schema() {
        let mut schema = json!({"properties": {"path": {}}, "required": ["path"]});
        let given = json!({"path": 1, "other": 2});
        assert!(check(given.as_object().unwrap(), &schema).is_ok());
        assert!(check(&Map::new(), &schema).unwrap_err().message.contains("`path`"));
        schema["additionalProperties"] = false.into();
        assert!(check(given.as_object().unwrap(), &schema).unwrap_err().message.contains("`other`"));
    }
}
