//! `mode=`: named sets of options.

use common::text::quoted;
use common::{Error, Members, Result, connect, home, launch};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::Layer;
use crate::custom::files;

const BUILT_IN: &str = include_str!("modes.yaml");
const MAX_DEPTH: usize = 16;

#[derive(Deserialize)]
struct File {
    /// It may be empty, but not missing.
    #[serde(deserialize_with = "Option::deserialize")]
    modes: Option<IndexMap<String, Mode>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mode {
    #[serde(rename = "description")]
    _description: Option<String>,
    include: Option<Names>,
    params: Option<Members>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    Joined(String),
    Listed(Vec<String>),
}

fn known() -> Result<IndexMap<String, Mode>> {
    let own = [home::folder().with_file_name(".openaf-mini-a_modes.yaml"), home::folder().join("modes.yaml")];
    let mut all: Vec<File> = vec![serde_saphyr::from_str(BUILT_IN).map_err(Error::internal)?];
    for path in own.iter().filter(|path| path.exists()) {
        all.extend(files::structured::<Option<File>>(path)?);
    }
    Ok(all
        .into_iter()
        .flat_map(|file| file.modes)
        .flatten()
        .map(|(name, mode)| (name.to_lowercase(), mode))
        .collect())
}

pub fn combined(names: &str, notices: &mut Vec<String>) -> Result<Layer> {
    let (known, mut layer) = (known()?, Layer::default());
    apply(names, &known, &mut layer, &mut Vec::new())?;
    if let Some(listed) = layer.get("mcp") {
        let mut entries = connect::entries(listed)?;
        let lacking: Vec<_> = entries.iter().filter_map(lacking_server).map(|name| quoted(&name)).collect();
        entries.retain(|entry| lacking_server(entry).is_none());
        notices.extend((!lacking.is_empty()).then(|| {
            format!("The mode goes without {}: this program has no such server.", lacking.join(", "))
        }));
        layer.set("mcp", &entries.into());
    }
    Ok(layer)
}

fn apply(
    names: &str,
    known: &IndexMap<String, Mode>,
    layer: &mut Layer,
    within: &mut Vec<String>,
) -> Result<()> {
    for name in names.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()) {
        let Some(mode) = known.get(&name) else {
            let all = known.keys().cloned().collect::<Vec<_>>().join(", ");
            return Err(Error::option(format!("There is no `mode` {}. There are: {all}.", quoted(&name))));
        };
        if within.contains(&name) || within.len() >= MAX_DEPTH {
            return Err(Error::option(format!(
                "The `mode` {} includes itself, or lies over {MAX_DEPTH} deep.",
                quoted(&name)
            )));
        }
        within.push(name);
        match &mode.include {
            Some(Names::Joined(names)) => apply(names, known, layer, within)?,
            Some(Names::Listed(names)) => apply(&names.join(","), known, layer, within)?,
            None => {}
        }
        within.pop();
        let mut own = Layer::default();
        mode.params.iter().flatten().for_each(|(key, value)| own.set(key, value));
        layer.cover_with(own)?;
    }
    Ok(())
}

/// The original's server that an entry of `mcp=` starts, if this program has none like it.
fn lacking_server(entry: &Value) -> Option<String> {
    let line = entry["cmd"].as_str().and_then(|line| line.strip_prefix("ojob "));
    let job =
        line.or(entry["options"]["job"].as_str()).or(entry.as_str().filter(|name| !name.contains("://")))?;
    let name = connect::job_name(job.split_whitespace().next()?);
    launch::server_named(name).is_none().then(|| name.trim_start_matches("mcp-").to_owned())
}
