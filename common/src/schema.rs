//! JSON Schemas that every client accepts.
//!
//! Clients reject references, unions, type lists and unknown formats, and one bad schema can cost them all of
//! a server's tools. So schemas are inlined, and each property gets one plain type.
//!
//! A field adds to its schema with `#[schemars(extend(...))]`. These keys guide parsing and are never listed
//! to a client:
//!
//! | Key | Meaning |
//! |---|---|
//! | `x-aliases` | Other names that are accepted for it |
//! | `x-keep-empty` | An empty text is a value, not an absence |
//! | `x-shorthand` | A bare text in place of this object is the value of that member |
//! | `x-unlisted` | It is accepted for older clients' sake, and not offered |
//! | `x-nullable` | In a result, it keeps its list of types: it may be `null`, or any JSON |
//! | `x-once` | This text is a list, so the option may not be given twice |
//! | `x-private` | This argument stays out of the audit log |
//! | `x-env` | A variable of the original that also sets this option |
//! | `x-path` | This text is a path, which `mini-a setup` makes absolute |
//! | `x-in-root` | A relative path here may start at the server's root |
//! | `x-brief` | Help and the reference do not list its members |

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use crate::text::one_line;

pub type Schema = Map<String, Value>;

/// The schema of options or arguments.
pub fn input<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

/// The schema of a result. An `Option` in it must be skipped when it is `None`.
pub fn output<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// `schema` as a client is shown it.
pub fn listed(schema: &Schema) -> Schema {
    let mut listed = schema.clone();
    visit(&mut listed, &|schema| {
        if let Some(Value::Object(members)) = schema.get_mut("properties") {
            members.retain(|_, member| member.get("x-unlisted").is_none());
        }
        // These go without saying, and a model pays for every byte of a tool list.
        schema.retain(|key, value| match key.as_str() {
            "default" => !matches!(value, Value::Bool(false)) && *value != 0,
            "minimum" => *value != 0,
            "description" => *value != "",
            key => !key.starts_with("x-"),
        });
    });
    listed
}

/// For `schema_with`, on a result's member that may be any JSON value.
pub fn any_json(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["string", "object", "array", "number", "boolean", "null"], "x-nullable": true})
}

/// The named members of an object's schema, in the order of their declaration.
pub fn properties(schema: &Schema) -> impl Iterator<Item = (&str, &Schema)> {
    let members = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    members.filter_map(|(name, member)| Some((name.as_str(), member.as_object()?)))
}

/// The strings of a list such as `required` or `enum`.
pub fn strings<'a>(schema: &'a Schema, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    schema.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// The text under `key`, or nothing.
pub fn text<'a>(schema: &'a Schema, key: &str) -> &'a str {
    schema.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut root = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(root.ensure_object());
    schema.shift_remove("description");
    schema.entry("properties").or_insert_with(|| Map::new().into());
    visit(&mut schema, &make_portable);
    schema
}

fn visit(schema: &mut Schema, change: &impl Fn(&mut Schema)) {
    change(schema);
    for (key, value) in schema.iter_mut() {
        match (key.as_str(), value) {
            ("items" | "additionalProperties", Value::Object(item)) => visit(item, change),
            ("anyOf", Value::Array(choices)) => {
                choices.iter_mut().filter_map(Value::as_object_mut).for_each(|choice| visit(choice, change));
            }
            ("properties", Value::Object(members)) => {
                members
                    .values_mut()
                    .filter_map(Value::as_object_mut)
                    .for_each(|member| visit(member, change));
            }
            _ => {}
        }
    }
}

fn make_portable(schema: &mut Schema) {
    if let Some(Value::Array(mut choices)) = schema.shift_remove("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        match choices.as_mut_slice() {
            [Value::Object(only)] => {
                for (key, value) in std::mem::take(only) {
                    schema.entry(key).or_insert(value);
                }
            }
            _ => drop(schema.insert("anyOf".into(), choices.into())),
        }
    }
    // schemars writes a member that takes any value as `true`.
    let members = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    members.filter(|(_, member)| **member == true).for_each(|(_, member)| *member = Map::new().into());
    fold_documented_enum(schema);
    if !schema.contains_key("x-nullable")
        && let Some(Value::Array(types)) = schema.get("type")
        && let Some(plain) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".into(), plain);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = one_line(description);
    }
    schema.retain(|key, value| match key.as_str() {
        "title" | "format" => false,
        "default" => !(value.is_null() || *value == "" || value.as_array().is_some_and(Vec::is_empty)),
        "additionalProperties" => *value != true,
        _ => true,
    });
}

/// schemars writes an enum whose variants have doc comments as a union of constants.
fn fold_documented_enum(schema: &mut Schema) {
    let Some(Value::Array(variants)) = schema.get("oneOf") else { return };
    let mut values = Vec::new();
    let mut description = text(schema, "description").to_owned();
    for variant in variants.iter().filter_map(Value::as_object) {
        match variant.get("const").and_then(Value::as_str) {
            Some(value) => {
                values.push(value);
                description += &format!(" {value}: {}", text(variant, "description"));
            }
            None if variant.contains_key("enum") => values.extend(strings(variant, "enum")),
            None => return,
        }
    }
    let values = Value::from(values);
    schema.shift_remove("oneOf");
    schema.extend([
        ("type".into(), "string".into()),
        ("enum".into(), values),
        ("description".into(), description.into()),
    ]);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    enum Mode {
        /// Soon.
        Fast,
        Slow,
    }

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Arguments {
        /// How.
        mode: Option<Mode>,
        #[schemars(extend("x-aliases" = ["n"]))]
        title: Option<u32>,
        data: Map<String, Value>,
    }

    #[test]
    fn unions_formats_and_private_keys_are_not_listed() {
        let expected = json!({
            "type": "object",
            "properties": {
                "mode": {"type": "string", "enum": ["Slow", "Fast"], "description": "How. Fast: Soon."},
                "title": {"type": "integer"},
                "data": {"type": "object"},
            },
            "required": ["data"],
        });
        assert_eq!(Value::from(listed(&input::<Arguments>())), expected);
    }
}
