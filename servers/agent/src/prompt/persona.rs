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

/// Whether the link at `path` may be followed. A cloned repository could otherwise have any file sent to the model.
fn is_safe_link(path: &Path) -> bool {
    let (Ok(target), Some(folder)) = (path.canonicalize(), path.parent()) else { return false };
    let project = folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(folder);
    // People share one file of instructions among projects.
    let is_shared = target
        .file_name()
        .is_some_and(|name| ["AGENTS.md", "CLAUDE.md"].iter().any(|known| name.eq_ignore_ascii_case(known)));
    // An ignored file beside the clone's may hold anything, but is seldom prose.
    let is_prose =
        files::has_ending(&target, &["md", "mdc", "txt"]) || target.to_string_lossy().ends_with("rules");
    let is_within = project.canonicalize().is_ok_and(|project| target.starts_with(project));
    let is_safe = (is_shared || (is_within && is_prose))
        && Protected::new(&ProtectOptions::default(), project).check_read(&target).is_ok();
    if is_safe && !is_within {
        tracing::info!(
            "{} links to {}, which is added to the rules.",
            files::shown(path),
            files::shown(&target)
        );
    }
    is_safe
}

fn project_rules() -> Result<Vec<String>> {
    let mut rules = Vec::new();
    for path in instruction_files(&std::env::current_dir().unwrap_or_default()) {
        if path.is_symlink() && !is_safe_link(&path) {
            let link = files::shown(&path);
            tracing::warn!(
                "{link} is not read, since it links to no Markdown or text file of its project. `rules=@FILE` adds any file."
            );
            continue;
        }
        match files::text(&path) {
            Ok(text) => rules.push(format!("Follow these instructions from {}:\n{text}", path.display())),
            // Another program's file must not keep this one from starting.
            Err(error) if path.ends_with("CLAUDE.md") => tracing::warn!("{error} It is left out."),
            Err(error) => return Err(error),
        }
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
