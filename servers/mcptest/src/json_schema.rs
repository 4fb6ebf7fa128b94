//! Whether a tool's schemas are valid JSON Schema, and whether values fit them. No `$ref` is ever fetched.

use common::connect::portability::{Finding, Severity};
use common::text::clip;
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::conformance::{describe, pointer};

const MAX_ERRORS: usize = 50;
const MAX_MESSAGE_BYTES: usize = 300;
/// The dialects that version 2 of TypeScript's SDK compiles.
const DIALECTS: [&str; 4] = ["draft/2020-12", "draft/2019-09", "draft-07", "draft-06"];

/// Keywords whose value maps names to schemas, and keywords whose value is a schema or a list of them.
const SCHEMA_MAPS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const SCHEMA_HOLDERS: [&str; 15] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];

/// A JSON Pointer, and what is wrong there.
pub type Flaw = (String, String);

pub struct Subschema<'s> {
    pub path: String,
    pub schema: &'s Value,
    /// Only `properties` leads to it from the root.
    pub is_property: bool,
}

/// `root` and each schema in it.
pub fn subschemas(root: &Value) -> Vec<Subschema<'_>> {
    let mut all = vec![Subschema { path: String::new(), schema: root, is_property: false }];
    let mut next = 0;
    while let Some(parent) = all.get(next) {
        let mut children = Vec::new();
        for (keyword, value) in parent.schema.as_object().into_iter().flatten() {
            let path = pointer(&parent.path, keyword);
            let is_property = keyword == "properties" && (next == 0 || parent.is_property);
            let child = |path, schema| Subschema { path, schema, is_property };
            match value {
                Value::Object(named) if SCHEMA_MAPS.contains(&keyword.as_str()) => {
                    children.extend(named.iter().map(|(name, schema)| child(pointer(&path, name), schema)));
                }
                _ if !SCHEMA_HOLDERS.contains(&keyword.as_str()) => {}
                Value::Array(listed) => {
                    children.extend(
                        listed.iter().enumerate().map(|(at, schema)| child(format!("{path}/{at}"), schema)),
                    );
                }
                schema => children.push(child(path, schema)),
            }
        }
        all.extend(children);
        next += 1;
    }
    all
}

/// As `atob` reads it: white space is passed over, and the padding is optional.
pub fn is_base64(text: &str) -> bool {
    let digits: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let unpadded = digits.strip_suffix(b"==").or(digits.strip_suffix(b"="));
    let digits = unpadded.filter(|_| digits.len().is_multiple_of(4)).unwrap_or(&digits);
    digits.len() % 4 != 1 && digits.iter().all(|digit| digit.is_ascii_alphanumeric() || b"+/".contains(digit))
}

fn is_uuid(text: &str) -> bool {
    let groups = || text.strip_prefix("urn:uuid:").unwrap_or(text).split('-');
    groups().map(str::len).eq([8, 4, 4, 4, 12])
        && groups().flat_map(str::bytes).all(|digit| digit.is_ascii_hexdigit())
}

/// TypeScript's SDK asserts `format`, and knows some of OpenAPI's in every draft.
fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    let options = jsonschema::options().offline().should_validate_formats(true);
    options.with_format("uuid", is_uuid).with_format("byte", is_base64).build(schema)
}

fn message(error: &ValidationError) -> String {
    clip(&error.masked_with(describe(error.instance())).to_string(), MAX_MESSAGE_BYTES).into()
}

/// Where `value` breaks `schema`. A schema that is not valid has [`flaws`], and no mismatches.
pub fn mismatches(schema: &Value, value: &Value) -> Vec<Flaw> {
    let Ok(validator) = compile(schema) else { return Vec::new() };
    let errors = validator.iter_errors(value).take(MAX_ERRORS);
    errors.map(|error| (error.instance_path().to_string(), message(&error))).collect()
}

/// Where `schema` is not valid JSON Schema.
fn flaws(schema: &Value) -> Vec<Flaw> {
    let flaw = |error: &ValidationError| {
        let path = error.instance_path().to_string();
        let reason = match (path.rsplit('/').next(), error.instance().as_ref()) {
            (Some("type"), name @ Value::String(_)) => format!(
                "{} is no type. The types are string, number, integer, boolean, object, array and null",
                describe(name)
            ),
            (Some("required"), Value::Bool(_)) => {
                "`required` is a list of names, which stands beside `properties` and not in a property"
                    .to_owned()
            }
            _ => message(error),
        };
        (path, format!("It is not valid JSON Schema: {}.", reason.trim_end_matches('.')))
    };
    let mut found = Vec::new();
    if let Ok(meta) = jsonschema::meta::validator_for(schema) {
        found.extend(meta.iter_errors(schema).take(MAX_ERRORS).map(|error| flaw(&error)));
        found.dedup_by(|a, b| a.0 == b.0);
    }
    // Only compiling finds a `$ref` that leads nowhere, or a `pattern` that is no regular expression.
    if found.is_empty() {
        found.extend(compile(schema).err().as_ref().map(flaw));
    }
    found
}

/// [`flaws`], and what else keeps TypeScript's SDK from compiling an output schema.
pub fn output_flaws(schema: &Value) -> Vec<Flaw> {
    let is_known = |uri: &str| {
        let uri = uri.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('#');
        DIALECTS.iter().any(|dialect| uri == format!("json-schema.org/{dialect}/schema"))
    };
    if schema["$schema"].as_str().is_some_and(|uri| !is_known(uri)) {
        let message = "TypeScript's SDK knows only the drafts 2020-12, 2019-09, 07 and 06.";
        return vec![("/$schema".to_owned(), message.to_owned())];
    }
    let mut found = flaws(schema);
    for Subschema { path, schema, .. } in subschemas(schema) {
        if schema.get("id").is_some() {
            found.push((
                pointer(&path, "id"),
                "TypeScript's SDK refuses this keyword. Write `$id`.".to_owned(),
            ));
        }
        if schema.get("nullable").is_some() && schema.get("type").is_none() {
            found
                .push((pointer(&path, "nullable"), "TypeScript's SDK refuses it without `type`.".to_owned()));
        }
    }
    found
}

/// Each `default` that its own schema refuses. One of the wrong type is an error, unless it is null.
fn bad_defaults(root: &Value) -> Vec<(Severity, Flaw)> {
    use ValidationErrorKind::{AnyOf, Enum, OneOfNotValid, Type};
    let judge = |Subschema { path, schema, .. }: Subschema| {
        let default = schema.get("default")?;
        let mut standalone = schema.clone();
        let shared: &[&str] = if schema.to_string().contains("\"$ref\"") {
            &["$schema", "$defs", "definitions"]
        } else {
            &["$schema"]
        };
        for (keyword, value) in shared.iter().filter_map(|keyword| Some((*keyword, root.get(*keyword)?))) {
            standalone[keyword] = value.clone();
        }
        // A misplaced `required` is reported by itself, and must not hide a second mistake.
        standalone.as_object_mut()?.retain(|keyword, value| keyword != "required" || value.is_array());
        let validator =
            jsonschema::options().offline().should_validate_formats(false).build(&standalone).ok()?;
        let error = validator.validate(default).err()?;
        let is_wrong_type =
            matches!(error.kind(), Type { .. } | Enum { .. } | AnyOf { .. } | OneOfNotValid { .. });
        let severity = if is_wrong_type && !default.is_null() { Severity::Error } else { Severity::Warning };
        Some((
            severity,
            (pointer(&path, "default"), format!("The default breaks its own schema: {}.", message(&error))),
        ))
    };
    subschemas(root).into_iter().filter_map(judge).collect()
}

/// What is invalid in a tool's input schema. Its output schema is judged as a part of the reply that lists it.
pub fn findings(tool: &Value) -> Vec<Finding> {
    let Some(schema) = tool.get("inputSchema").filter(|schema| schema.is_object()) else { return Vec::new() };
    let finding = |severity, rule, (path, message): Flaw| Finding {
        severity,
        rule,
        tool: crate::show::text(&tool["name"]).to_owned(),
        path: format!("/inputSchema{path}"),
        message: message.into(),
    };
    let invalid = flaws(schema).into_iter().map(|flaw| finding(Severity::Error, "invalid-schema", flaw));
    let defaults =
        bad_defaults(schema).into_iter().map(|(severity, flaw)| finding(severity, "default", flaw));
    invalid.chain(defaults).collect()
}

/// For someone about to call `tool`, a sentence on each place where its input schema is not valid.
pub fn warnings(tool: &Value) -> Vec<String> {
    let schema = tool.get("inputSchema").filter(|schema| schema.is_object());
    let warning =
        |(path, message): Flaw| format!("The server has a fault at `/inputSchema{path}`. {message}");
    schema.map(flaws).unwrap_or_default().into_iter().map(warning).collect()
}
