//! What the operator has the agent be and know.

use std::path::{Path, PathBuf};

use common::protected::{ProtectOptions, Protected};
use common::{Result, slon};

use crate::custom::files;
use crate::options::PromptOptions;

/// The items of a JSON or SLON list of texts, or else the text itself.
pub fn listed(text: &str) -> Vec<String> {
    let list = text.trim_start().starts_with('[').then(|| slon::parse(text).ok()).flatten();
    list.and_then(|list| serde_json::from_value(list).ok()).unwrap_or_else(|| vec![text.to_owned()])
}

pub struct Persona {
    pub(super) agent: Option<String>,
    pub(super) chat: Option<String>,
    rules: Vec<String>,
    knowledge: Option<String>,
}

/// The nearest `AGENTS.md` from `folder` upwards, and then the nearest `CLAUDE.md` of the folders below that one.
fn instruction_files(folder: &Path) -> Vec<PathBuf> {
    let mut claude = None;
    for ancestor in folder.ancestors() {
        let agents = ancestor.join("AGENTS.md");
        if agents.is_file() {
            return [agents].into_iter().chain(claude).collect();
        }
        claude = claude.or_else(|| Some(ancestor.join("CLAUDE.md")).filter(|path| path.is_file()));
    }
    Vec::from_iter(claude)
}

fn project_rules() -> Result<Vec<String>> {
    let here = std::env::current_dir().unwrap_or_default();
    let mut rules = Vec::new();
    for path in instruction_files(&here) {
        // A cloned repository could otherwise have a key sent to the model, by a link of that name.
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        if path.is_symlink() && Protected::new(&ProtectOptions::default(), &here).check_read(&real).is_err() {
            tracing::warn!("{} is a link to a file of credentials, so it is not read.", files::shown(&path));
            continue;
        }
        rules.push(format!("Follow these instructions from {}:\n{}", path.display(), files::text(&path)?));
    }
    Ok(rules)
}

impl Persona {
    pub fn read(options: &PromptOptions) -> Result<Persona> {
        let inline = |text: &Option<String>| text.as_deref().map(files::inline).transpose();
        let rules = options.rules.iter().flat_map(|rules| listed(rules)).map(|rule| files::inline(&rule));
        let mut rules: Vec<_> = rules.collect::<Result<_>>()?;
        if !options.noagentsmd {
            rules.extend(project_rules()?);
        }
        let knowledge = match options.knowledge.clone().map(common::options::UserPath::from) {
            Some(path) if path.is_file() => Some(files::text(&path)?),
            _ => inline(&options.knowledge)?,
        };
        Ok(Persona { agent: inline(&options.youare)?, chat: inline(&options.chatyouare)?, rules, knowledge })
    }

    /// The rules and the knowledge, as sections of a prompt.
    pub fn grounds(&self) -> Vec<String> {
        let item = |rule: &String| {
            if rule.contains('\n') || rule.starts_with("- ") {
                rule.trim().to_owned()
            } else {
                format!("- {}", rule.trim())
            }
        };
        let rules = (!self.rules.is_empty())
            .then(|| format!("# Rules\n{}", self.rules.iter().map(item).collect::<Vec<_>>().join("\n")));
        rules
            .into_iter()
            .chain(self.knowledge.iter().map(|text| format!("# Knowledge\n{}", text.trim())))
            .collect()
    }
}
