//! `agent=`: options in the front matter of a Markdown file, whose text is the goal.

use std::path::{Path, PathBuf};

use common::coerce::{self, Input};
use common::options::UserPath;
use common::text::quoted;
use common::{Error, Members, Result, home, schema};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Layer;
use crate::custom::files;

const ENDINGS: [&str; 5] = ["", ".agent.md", ".md", ".yaml", ".yml"];
/// In an agent file these name what lies beside it. Paths that a run writes or works in are the user's.
const OWN_PATHS: [&str; 8] = [
    "policyfile",
    "mcpconfig",
    "extraskills",
    "extracommands",
    "extrahooks",
    "plugins",
    "pluginsroot",
    "pluginsroots",
];

#[derive(Deserialize, JsonSchema)]
struct Written {
    name: Option<String>,
    description: Option<String>,
    model: Option<Value>,
    youare: Option<Value>,
    knowledge: Option<Value>,
    rules: Option<Value>,
    constraints: Option<Value>,
    capabilities: Option<Vec<Capability>>,
    tools: Option<Value>,
    #[serde(default, rename = "mini-a")]
    options: Members,
}

#[derive(Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Capability {
    UseShell,
    ReadWrite,
    UseUtils,
    UseTools,
    UseToolsLc,
}

/// `given` is a path, a name in `agents/`, or the text itself.
pub fn read(given: &str) -> Result<Layer> {
    let (text, folder, place) = match given.contains('\n') || given.starts_with("---") {
        // A shell passes `\n` in double quotes on as two characters.
        true if !given.contains('\n') => (given.replace("\\n", "\n"), PathBuf::new(), "`agent`".to_owned()),
        true => (given.to_owned(), PathBuf::new(), "`agent`".to_owned()),
        false => {
            let named = ENDINGS.map(|ending| home::folder().join("agents").join(format!("{given}{ending}")));
            let path = [UserPath::from(given.to_owned()).to_path_buf()]
                .into_iter()
                .chain(named)
                .find(|path| path.is_file());
            let path = path.ok_or_else(|| {
                Error::option(format!(
                    "`agent`: {} is no file, here or in {}.",
                    quoted(given),
                    home::folder().join("agents").display()
                ))
            })?;
            common::protected::in_use::register(&path);
            let mut text = files::text(&path)?;
            // In a YAML file, `---` marks the start of the document, and needs no end.
            if files::has_ending(&path, &["yaml", "yml"])
                && text.trim_start().starts_with("---")
                && files::front_matter(&text).is_err()
            {
                text += "\n---\n";
            }
            (text, path.parent().unwrap_or(&path).to_owned(), files::shown(&path))
        }
    };
    layer(&text, &folder).map_err(|problem| Error::option(format!("In {place}: {problem}")))
}

fn layer(text: &str, folder: &Path) -> Result<Layer, String> {
    let (fields, body) = match files::front_matter(text)? {
        (fields, body) if body.len() < text.len() => (fields, body),
        _ => match files::yaml(text) {
            Ok(Value::Object(fields)) => (fields, ""),
            Ok(_) => {
                return Err(
                    "It has neither front matter nor YAML. `mini-a --agent` prints an example.".to_owned()
                );
            }
            Err(problem) => return Err(problem),
        },
    };
    let fitted = coerce::object(fields, &schema::input::<Written>(), Input::Options(&|_, _| Ok(false)));
    let written = Written::deserialize(Value::from(fitted.map_err(|error| error.message)?))
        .map_err(|error| error.to_string())?;

    let mut layer = Layer::default();
    let texts = |value: Option<Value>| -> Vec<String> {
        let items = match value {
            Some(Value::Array(items)) => items,
            other => Vec::from_iter(other),
        };
        items.iter().map(|item| beside(&common::json::plain(item), folder)).collect()
    };
    let rules = [texts(written.rules), texts(written.constraints)].concat();
    let joined = |value| {
        texts(value)
            .iter()
            .map(|text| files::inline(text))
            .collect::<Result<Vec<_>>>()
            .map(|parts| parts.join("\n"))
    };
    let (youare, knowledge) = (joined(written.youare), joined(written.knowledge));
    let own = [
        ("agentname", written.name.into()),
        ("agentdescription", written.description.into()),
        ("model", written.model.into()),
        ("mcp", written.tools.into()),
        ("youare", youare.map_err(|error| error.message)?.into()),
        ("knowledge", knowledge.map_err(|error| error.message)?.into()),
        ("rules", Some(rules).filter(|rules| !rules.is_empty()).into()),
        ("goal", Value::from(body.trim())),
    ];
    own.iter()
        .filter(|(_, value)| !value.is_null() && value != "")
        .for_each(|(key, value)| layer.set(key, value));
    for capability in written.capabilities.iter().flatten() {
        layer.set(serde_json::json!(capability).as_str().unwrap_or_default(), &true.into());
    }
    let mut overrides = Layer::default();
    for (key, mut value) in written.options {
        if OWN_PATHS.contains(&key.to_lowercase().as_str()) {
            let within = |path: &str| {
                folder.join(&*UserPath::from(path.trim().to_owned())).to_string_lossy().into_owned()
            };
            let paths: Vec<_> =
                texts(Some(value)).iter().flat_map(|paths| paths.split(',').map(within)).collect();
            value = paths.join(",").into();
        }
        if let Some(text) =
            value.as_str().filter(|_| ["rules", "youare", "knowledge"].contains(&key.to_lowercase().as_str()))
        {
            value = beside(text, folder).into();
        }
        overrides.set(&key, &value);
    }
    layer.cover_with(overrides).map_err(|error| error.message)?;
    Ok(layer)
}

/// `text`, or `@` and a full path if it names a file in `folder`.
fn beside(text: &str, folder: &Path) -> String {
    let path = folder.join(&*UserPath::from(text.strip_prefix('@').unwrap_or(text).to_owned()));
    if path.is_file() { format!("@{}", path.display()) } else { text.to_owned() }
}
