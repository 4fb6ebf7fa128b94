//! A tool's schema as providers take it. One that they refuse fails the whole request.

use serde_json::{Value, json};

use super::items;

pub fn accepted(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    // The root must be a plain object. The tool still checks which members go together.
    let branches = ["anyOf", "oneOf", "allOf"].map(|key| root.shift_remove(key).unwrap_or_default());
    root.retain(|key, _| !["$schema", "$id", "not", "enum", "const"].contains(&key.as_str()));
    root.insert("type".into(), "object".into());
    if let Value::Object(members) = root.entry("properties").or_insert_with(|| json!({})) {
        let offered = branches.iter().flat_map(items).filter_map(|branch| branch["properties"].as_object());
        for (name, member) in offered.flatten() {
            members.entry(name).or_insert_with(|| member.clone());
        }
    }
    let mut root = root.into();
    give_items(&mut root);
    root
}

fn give_items(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            if members.get("type").is_some_and(|kind| kind == "array") {
                members.entry("items").or_insert_with(|| json!({}));
            }
            let is_data = |key: &str| ["default", "const", "enum", "examples"].contains(&key);
            for (key, inner) in members.iter_mut().filter(|(key, _)| !is_data(key)) {
                match inner {
                    Value::Object(named) if key == "properties" => named.values_mut().for_each(give_items),
                    inner => give_items(inner),
                }
            }
        }
        Value::Array(all) => all.iter_mut().for_each(give_items),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_at_the_root_becomes_its_members() {
        let schema = json!({"$schema": "x", "oneOf": [{"properties": {"a": {"type": "array"}}}, {"properties": {"b": {}}}]});
        let expected =
            json!({"type": "object", "properties": {"a": {"type": "array", "items": {}}, "b": {}}});
        assert_eq!(accepted(&schema), expected);
    }
}
