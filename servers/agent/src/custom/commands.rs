//! `exec="/name words"`: a goal from a template.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use common::options::UserPath;
use common::placeholders::filled;
use common::text::{nearest, quoted};
use common::{Error, Result};
use regex::{Captures, Regex};

use super::{Custom, files};

static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\\@|(^|[\s(])@(?:"([^"\n]+)"|(\S*[^\s.,;:!?)]))"#).expect("a valid pattern")
});

/// `text` with what `include` makes of each `@file`, given its name as typed. A word after `@` that names no file
/// stays as it is.
pub fn with_mentions(text: &str, mut include: impl FnMut(&str, &Path) -> Result<String>) -> Result<String> {
    let mut fault = None;
    let included = MENTION.replace_all(text, |found: &Captures| {
        let Some(name) = found.get(2).or(found.get(3)).map(|name| name.as_str()) else {
            return "@".to_owned();
        };
        match UserPath::from(name.to_owned()) {
            path if path.is_file() => {
                found[1].to_owned()
                    + &include(name, &path).map_err(|error| fault = Some(error)).unwrap_or_default()
            }
            _ => found[0].to_owned(),
        }
    });
    fault.map_or(Ok(included.into_owned()), Err)
}

/// The words after `@` that look like paths, and name no file.
pub fn missing_files(text: &str) -> Vec<String> {
    let names = MENTION
        .captures_iter(text)
        .filter_map(|found| Some(found.get(2).or(found.get(3))?.as_str().to_owned()));
    let is_missing = |name: &String| match UserPath::from(name.clone()) {
        path if path.exists() => !path.is_file(),
        _ => name.contains(['.', '/']),
    };
    names.filter(is_missing).collect()
}

fn with_files(text: &str) -> Result<String> {
    with_mentions(text, |name, path| {
        Ok(format!("<file path=\"{name}\">\n{}\n</file>", files::text(path)?.trim_end()))
    })
}

impl Custom {
    /// The user's commands, each with its file.
    fn commands(&self) -> Result<Vec<(String, PathBuf)>> {
        let paths =
            self.command_folders.iter().map(|folder| files::listing(folder)).collect::<Result<Vec<_>>>()?;
        let named = |path: PathBuf| Some((path.file_stem()?.to_str()?.to_owned(), path));
        Ok(paths
            .concat()
            .into_iter()
            .filter(|path| files::has_ending(path, &["md"]))
            .filter_map(named)
            .collect())
    }

    /// What `/name` can be, each with its description.
    pub fn templates(&self) -> Vec<(String, String)> {
        let described = |(name, path): (String, PathBuf)| {
            let text = files::text(&path).unwrap_or_default();
            let (fields, template) = files::front_matter(&text).unwrap_or_default();
            let own = fields.get("description").and_then(|own| own.as_str());
            (name, own.or(template.trim().lines().next()).unwrap_or_default().to_owned())
        };
        let skills = self.skills.all().iter().map(|skill| (skill.name.clone(), skill.description.clone()));
        self.commands().unwrap_or_default().into_iter().map(described).chain(skills).collect()
    }

    /// The goal that `/name arguments` stands for, with its `@file`s still as they are.
    pub fn filled(&self, name: &str, arguments: &str) -> Result<Option<String>> {
        if let Some((_, path)) = self.commands()?.into_iter().find(|(own, _)| own.eq_ignore_ascii_case(name))
        {
            let text = files::text(&path)?;
            let (_, template) = files::front_matter(&text)
                .map_err(|why| Error::option(format!("In {}: {why}.", files::shown(&path))))?;
            return Ok(Some(filled(template, arguments.trim())));
        }
        let skill = self.skills.all().iter().find(|skill| skill.name.eq_ignore_ascii_case(name));
        Ok(skill.map(|skill| filled(&skill.body, arguments.trim())))
    }

    pub fn expanded(&self, line: &str) -> Result<String> {
        let line = line.trim().trim_start_matches(['/', '$']);
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if let Some(text) = self.filled(name, arguments)? {
            return with_files(&text);
        }
        let known = self.templates();
        let advice = match &nearest(name, known.iter().map(|(name, _)| name.as_str()), 5)[..] {
            [] => "`mini-a --command` prints an example.".to_owned(),
            near => format!("The nearest: {}.", near.join(", ")),
        };
        Err(Error::option(format!("`exec`: there is no command or skill {}. {advice}", quoted(name))))
    }
}
