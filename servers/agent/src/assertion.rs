//! What must hold of a value, in a contract or an evaluation.

use common::json::plain;
use common::text::clip;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Assertion {
    /// For the message of a failure.
    #[serde(skip_serializing)]
    name: Option<String>,
    /// Such as `answer.items.0.name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "given")]
    pub equals: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contains: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_contains: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none", alias = "regex")]
    matches: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Value>,
}

/// Null is a value too.
fn given<'d, D: serde::Deserializer<'d>>(reader: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(reader).map(Some)
}

/// A text that is JSON counts as what it says.
fn as_data(value: &Value) -> Value {
    value
        .as_str()
        .and_then(|text| serde_json::from_str(crate::reply::json::unfenced(text.trim())).ok())
        .unwrap_or_else(|| value.clone())
}

fn is_same(found: &Value, wanted: &Value) -> bool {
    match (wanted, as_data(found)) {
        (Value::String(text), _) => plain(found).trim() == text.trim(),
        // YAML reads a bare `no` as false.
        (Value::Bool(wanted), found) => common::coerce::boolean(&found) == Some(*wanted),
        (Value::Number(number), found) => found.as_f64() == number.as_f64(),
        (_, found) => found == *wanted,
    }
}

/// Each item of a list counts by itself.
fn parts(all: &Value) -> &[Value] {
    all.as_array().map_or(std::slice::from_ref(all), Vec::as_slice)
}

fn holds(found: &Value, part: &Value) -> bool {
    match found {
        Value::Array(items) => items.iter().any(|item| is_same(item, part)),
        _ => plain(found).contains(&plain(part)),
    }
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.trim_start_matches('$').split(['.', '[', ']']).filter(|key| !key.is_empty())
}

impl Assertion {
    pub fn of_equal(value: Value) -> Assertion {
        Assertion { equals: Some(value), ..Assertion::default() }
    }

    pub fn of_schema(schema: Value) -> Assertion {
        Assertion { schema: Some(schema), ..Assertion::default() }
    }

    /// The keys and indexes of its path.
    pub fn steps(&self) -> impl Iterator<Item = &str> {
        steps(self.path.as_deref().unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        serde_json::json!(Assertion { path: None, ..self.clone() }) == serde_json::json!({})
    }

    /// Before any work is done for it.
    pub fn check(&self) -> Result<(), String> {
        self.matches
            .iter()
            .try_for_each(|pattern| Regex::new(pattern).map(drop))
            .map_err(|_| "`matches` is no valid regex")?;
        self.schema
            .iter()
            .try_for_each(|schema| jsonschema::validator_for(schema).map(drop))
            .map_err(|error| format!("`schema` is not valid: {error}"))
    }

    /// What is wrong with the value at its path in `whole`, or else at `usual`.
    pub fn fault(&self, whole: &Value, usual: &str) -> Option<String> {
        let path = self.path.as_deref().unwrap_or(usual).trim_start_matches('$');
        let step = |value: Value, key: &str| match as_data(&value) {
            Value::Array(items) if key == "length" => Some(items.len().into()),
            data if key == "length" && !data.is_object() => Some(value.as_str()?.chars().count().into()),
            Value::Array(items) => items.into_iter().nth(key.parse().ok()?),
            value => value.get(key).cloned(),
        };
        let subject = if path.is_empty() { "It".to_owned() } else { format!("`{path}`") };
        let named = self.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default() + &subject;
        let Some(found) = steps(path).try_fold(whole.clone(), step) else {
            return Some(format!("{named} is missing."));
        };
        let (number, text) = (as_data(&found).as_f64(), plain(&found));
        let misfit = |schema| match jsonschema::validator_for(schema) {
            Ok(validator) => validator
                .validate(&as_data(&found))
                .err()
                .map(|error| clip(&error.to_string(), 300).into_owned()),
            Err(error) => Some(error.to_string()),
        };
        let faults = [
            self.equals
                .as_ref()
                .filter(|wanted| !is_same(&found, wanted))
                .map(|wanted| format!("be {wanted}")),
            self.contains
                .as_ref()
                .and_then(|all| parts(all).iter().find(|part| !holds(&found, part)))
                .map(|part| format!("contain {part}")),
            self.not_contains
                .as_ref()
                .and_then(|all| parts(all).iter().find(|part| holds(&found, part)))
                .map(|part| format!("not contain {part}")),
            self.matches
                .as_ref()
                .filter(|own| !Regex::new(own).is_ok_and(|own| own.is_match(&text)))
                .map(|own| format!("match /{own}/")),
            self.min
                .filter(|min| number.is_none_or(|number| number < *min))
                .map(|min| format!("be at least {min}")),
            self.max
                .filter(|max| number.is_none_or(|number| number > *max))
                .map(|max| format!("be at most {max}")),
            self.schema.as_ref().and_then(misfit).map(|why| format!("fit its schema ({why})")),
        ];
        let faults: Vec<_> = faults.into_iter().flatten().collect();
        (!faults.is_empty()).then(|| format!("{named} must {}.", faults.join(", and ")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_holds_and_fails() {
        let whole = json!({"answer": "{\"items\": [{\"n\": 2.0}], \"none\": null}", "tools": ["glob"]});
        for (holding, failing) in [
            (
                json!({"path": "answer.items[0].n", "equals": 2}),
                json!({"path": "answer.items.0.n", "equals": 3}),
            ),
            (json!({"path": "answer.none", "equals": null}), json!({"path": "answer.items", "equals": null})),
            (json!({"path": "tools", "contains": "glob"}), json!({"path": "tools", "contains": "glo"})),
            (
                json!({"path": "answer.items.length", "equals": 1}),
                json!({"path": "tools.0.length", "max": 3}),
            ),
            (json!({"notContains": "x"}), json!({"notContains": ["x", "items"]})),
            (json!({"matches": "^\\{"}), json!({"matches": "^items"})),
            (
                json!({"path": "answer.items.0.n", "min": 2, "max": 2}),
                json!({"path": "answer.items", "max": 2}),
            ),
            (json!({"schema": {"required": ["items"]}}), json!({"schema": {"required": ["other"]}})),
            (json!({"path": "tools.0", "notContains": "x"}), json!({"path": "tools.1", "notContains": "x"})),
        ] {
            let fault = |written: &Value| Assertion::deserialize(written).unwrap().fault(&whole, "answer");
            assert_eq!(fault(&holding), None, "{holding}");
            assert!(fault(&failing).is_some(), "{failing}");
        }
    }
}
