//! A check as it is written: flat with a `type`, or in the original's form with a `method` and a `source`.

use common::Members;
use common::confined::RelativePath;
use serde::Deserialize;
use serde_json::Value;

use super::checks::{Check, Source, Test};
use crate::artifact::Format;
use crate::assertion::Assertion;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nested {
    id: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    criterion: Option<String>,
    method: Method,
    source: Option<NestedSource>,
    assertion: Option<Assertion>,
    schema: Option<Value>,
    rubric: Option<String>,
    #[serde(default)]
    artifacts: Vec<NestedSource>,
    #[serde(default)]
    required_evidence: Vec<String>,
    mandatory: Option<bool>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Method {
    Assertion,
    Schema,
    Artifact,
    ToolResult,
    Semantic,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NestedSource {
    input: Option<String>,
    path: Option<String>,
    #[serde(default)]
    answer: bool,
    tool: Option<String>,
    params: Option<Members>,
    #[serde(default)]
    format: Format,
}

impl TryFrom<NestedSource> for Source {
    type Error = String;

    fn try_from(written: NestedSource) -> Result<Source, String> {
        match (written.input, written.path, written.answer, written.tool, written.params) {
            (Some(name), None, false, None, None) => Ok(Source::Input(name, written.format)),
            (None, Some(path), false, None, None) => Ok(Source::File(path, written.format)),
            (None, None, true, None, None) => Ok(Source::Answer),
            (None, None, false, Some(name), params) => {
                Ok(Source::Tool { name, params: Some(params.unwrap_or_default()) })
            }
            _ => Err(
                "A check's `source` has one of `input`, `path`, `answer: true`, and `tool` with its `params`"
                    .to_owned(),
            ),
        }
    }
}

impl TryFrom<Members> for Check {
    type Error = String;

    fn try_from(written: Members) -> Result<Check, String> {
        let check = if written.contains_key("method") { nested(written) } else { flat(written) }?;
        match &check.test {
            Test::Assert(Source::Answer, assertion) if assertion.is_empty() => {
                Err("A check of the answer asserts nothing".to_owned())
            }
            Test::Assert(_, assertion) => assertion.check(),
            Test::Judge(_) => Ok(()),
        }?;
        Ok(check)
    }
}

impl From<Check> for Members {
    fn from(check: Check) -> Members {
        check.written
    }
}

fn flat(written: Members) -> Result<Check, String> {
    let mut rest = written.clone();
    rest.retain(|key, _| !["id", "description", "criterion"].contains(&key.as_str()));
    let mut take = |key| match rest.shift_remove(key) {
        Some(Value::String(text)) => Ok(text),
        _ => Err(format!("A check needs `{key}` as a text")),
    };
    let mut test = match take("type")?.as_str() {
        "assertion" | "schema" => Test::Assert(Source::Answer, Box::default()),
        "artifact" => {
            let path = RelativePath::parse(&take("path")?).map_err(|error| error.message)?;
            Test::Assert(Source::File(path.as_str().to_owned(), Format::Text), Box::default())
        }
        "tool-result" => Test::Assert(Source::Tool { name: take("tool")?, params: None }, Box::default()),
        "semantic" => Test::Judge(take("criteria")?),
        _ => {
            return Err("A check's `type` is assertion, schema, artifact, tool-result or semantic".to_owned());
        }
    };
    let mut given =
        Assertion::deserialize(Value::from(rest)).map_err(|error| format!("In a check: {error}"))?;
    match &mut test {
        Test::Judge(_) if !given.is_empty() => return Err("A semantic check has only `criteria`".to_owned()),
        Test::Judge(_) => {}
        Test::Assert(source, assertion) => {
            // In this form a path starts inside a tool's result.
            if let (Source::Tool { .. }, Some(path)) = (source, &mut given.path) {
                *path = format!("result.{}", path.trim_start_matches(['$', '.']));
            }
            **assertion = given;
        }
    }
    let text = |key| written.get(key).and_then(Value::as_str).map(str::to_owned);
    Ok(Check {
        id: text("id"),
        criterion: text("criterion"),
        test,
        is_mandatory: true,
        required_evidence: Vec::new(),
        artifacts: Vec::new(),
        written,
    })
}

fn nested(written: Members) -> Result<Check, String> {
    let check =
        Nested::deserialize(Value::from(written.clone())).map_err(|error| format!("In a check: {error}"))?;
    let source = check.source.map(Source::try_from).transpose()?;
    let test =
        match (check.method, source, check.assertion, check.schema, check.rubric) {
            (Method::Semantic, None, None, None, Some(rubric)) if !rubric.trim().is_empty() => {
                Test::Judge(rubric)
            }
            (Method::Semantic, ..) => {
                return Err(
                    "A semantic check has a `rubric`, and no `source`, `assertion` or `schema`".to_owned()
                );
            }
            (Method::Schema, Some(source), None, Some(schema), None) => {
                Test::Assert(source, Box::new(Assertion::of_schema(schema)))
            }
            (Method::Schema, ..) => {
                return Err("A schema check has a `source` and a `schema`, and no other test".to_owned());
            }
            (_, Some(source), Some(assertion), None, None) if !assertion.is_empty() => {
                if assertion.steps().next().is_some_and(|start| !["result", "answer"].contains(&start)) {
                    return Err("In a check, `assertion.path` starts with `result` or `answer`".to_owned());
                }
                Test::Assert(source, Box::new(assertion))
            }
            _ => return Err(
                "This check needs a `source` and an `assertion` that asserts something, and no other test"
                    .to_owned(),
            ),
        };
    let artifacts: Vec<_> = check.artifacts.into_iter().map(Source::try_from).collect::<Result<_, _>>()?;
    let is_file = |source: &Source| matches!(source, Source::File(..) | Source::Input(..));
    let is_of_a_tool = matches!(test, Test::Assert(Source::Tool { .. }, _));
    if !artifacts.iter().all(|source| is_of_a_tool && is_file(source)) {
        return Err(
            "`artifacts` are the files that a tool's result is about, each an `input` or a `path`".to_owned()
        );
    }
    Ok(Check {
        id: check.id,
        criterion: check.criterion,
        test,
        is_mandatory: check.mandatory != Some(false),
        required_evidence: check.required_evidence,
        artifacts,
        written,
    })
}
