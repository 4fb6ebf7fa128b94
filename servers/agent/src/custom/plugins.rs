//! Agent Plugins: a folder with `plugin.json`, and `skills/` or `mcp.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use common::connect::{self, Definition};
use common::text::is_plain;
use common::{Error, Members, Result, home};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CustomOptions, existing, files};

const MANIFEST: &str = "plugin.json";

pub struct Plugin {
    pub root: PathBuf,
    pub servers: Vec<Definition>,
}

#[derive(Deserialize)]
struct Manifest {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Servers {
    mcp_servers: BTreeMap<String, Members>,
}

/// A fault in one that was named is an error. One that was only found is left out.
pub fn discover(options: &CustomOptions) -> Result<Vec<Plugin>> {
    let mut plugins =
        existing("plugins", &options.plugins)?.iter().map(|root| read(root)).collect::<Result<Vec<_>>>()?;
    let usual = options.pluginsroot.is_none().then(|| home::folder().join("plugins"));
    for folder in usual
        .into_iter()
        .chain(existing("pluginsroot", &options.pluginsroot)?)
        .chain(existing("pluginsroots", &options.pluginsroots)?)
    {
        for root in files::listing(&folder)?
            .iter()
            .filter_map(|root| root.canonicalize().ok())
            .filter(|root| root.join(MANIFEST).is_file())
        {
            if plugins.iter().all(|known| known.root != root) {
                plugins
                    .extend(read(&root).inspect_err(|error| tracing::warn!("A plugin is left out. {error}")));
            }
        }
    }
    Ok(plugins)
}

fn read(root: &Path) -> Result<Plugin> {
    common::protected::in_use::register(root);
    let Manifest { name } = files::structured(&root.join(MANIFEST))?;
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !is_plain(&name, "-._") {
        return Err(Error::option(format!(
            "In {}, the name must be of letters, digits, `-` and `.`.",
            files::shown(&root.join(MANIFEST))
        )));
    }
    let (list, mut servers) = (root.join("mcp.json"), Vec::new());
    let listed =
        if list.is_file() { files::structured::<Servers>(&list)?.mcp_servers } else { BTreeMap::new() };
    for (server, written) in listed {
        let mut entry = Value::from(written);
        entry["id"] = format!("{name}-{server}").into();
        if entry["command"].is_string() {
            localise(&mut entry, root, &home::folder().join("plugin-data").join(&name))?;
        }
        match connect::parse(&entry.to_string()) {
            Ok(definitions) => servers.extend(definitions),
            Err(error) => tracing::warn!("The server `{server}` of the plugin `{name}` is left out. {error}"),
        }
    }
    Ok(Plugin { root: root.to_owned(), servers })
}

/// Fills in the two variables, and starts the server in its plugin's folder.
fn localise(entry: &mut Value, root: &Path, data: &Path) -> Result<()> {
    let made = std::fs::create_dir_all(data).and_then(|()| data.canonicalize());
    let data =
        made.map_err(|error| Error::option(format!("{} cannot be made: {error}.", files::shown(data))))?;
    let variables = [("PLUGIN_ROOT", root.to_string_lossy()), ("PLUGIN_DATA", data.to_string_lossy())];
    let mut pending = vec![&mut *entry];
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => {
                variables.iter().for_each(|(name, path)| *text = text.replace(&format!("${{{name}}}"), path))
            }
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.values_mut()),
            _ => {}
        }
    }
    if let Some(program) = entry["command"].as_str().and_then(|command| command.strip_prefix("./")) {
        entry["command"] = root.join(program).to_string_lossy().into();
    }
    entry["cwd"] = root.join(entry["cwd"].as_str().unwrap_or(".")).to_string_lossy().into();
    let mut env = entry["env"].as_object().cloned().unwrap_or_default();
    env.extend(variables.map(|(name, path)| (name.to_owned(), json!(path))));
    entry["env"] = env.into();
    Ok(())
}
