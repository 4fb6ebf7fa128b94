//! `exec="/name words"`: a goal from a template.

use std::sync::LazyLock;

use common::options::UserPath;
use common::placeholders::filled;
use common::text::{nearest, quoted};
use common::{Error, Result};
use regex::{Captures, Regex};

use super::{Custom, files};

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\@|(^|\s)@(\S*[^\s.,;:!?)])").expect("a valid pattern"));

/// A word after `@` that names no file stays as it is.
fn with_files(text: &str) -> Result<String> {
    let mut fault = None;
    let included = INCLUDE.replace_all(text, |found: &Captures| {
        match found.get(2).map(|path| UserPath::from(path.as_str().to_owned())) {
            None => "@".to_owned(),
            Some(path) if !path.is_file() => found[0].to_owned(),
            Some(path) => {
                let text = files::text(&path).map_err(|error| fault = Some(error)).unwrap_or_default();
                format!("{}<file path=\"{}\">\n{}\n</file>", &found[1], &found[2], text.trim_end())
            }
        }
    });
    fault.map_or(Ok(included.into_owned()), Err)
}

impl Custom {
    pub fn expanded(&self, line: &str) -> Result<String> {
        let line = line.trim().trim_start_matches(['/', '$']);
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mut known = Vec::new();
        for path in self
            .command_folders
            .iter()
            .map(|folder| files::listing(folder))
            .collect::<Result<Vec<_>>>()?
            .concat()
        {
            let Some(own) =
                path.file_stem().and_then(|stem| stem.to_str()).filter(|_| files::has_ending(&path, &["md"]))
            else {
                continue;
            };
            if own.eq_ignore_ascii_case(name) {
                let text = files::text(&path)?;
                let (_, template) = files::front_matter(&text)
                    .map_err(|why| Error::option(format!("In {}: {why}.", files::shown(&path))))?;
                return with_files(&filled(template, arguments.trim()));
            }
            known.push(own.to_owned());
        }
        if let Some(skill) = self.skills.all().iter().find(|skill| skill.name.eq_ignore_ascii_case(name)) {
            return with_files(&filled(&skill.body, arguments.trim()));
        }
        let names = known.iter().chain(self.skills.all().iter().map(|skill| &skill.name)).map(String::as_str);
        let advice = match &nearest(name, names, 5)[..] {
            [] => "`mini-a --command` prints an example.".to_owned(),
            near => format!("The nearest: {}.", near.join(", ")),
        };
        Err(Error::option(format!("`exec`: there is no command or skill {}. {advice}", quoted(name))))
    }
}
