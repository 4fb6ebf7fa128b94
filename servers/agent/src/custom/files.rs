//! The operator's files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use common::confined::read_file;
use common::decode::with_plain_line_ends;
use common::durable::{self, Access};
use common::options::UserPath;
use common::{Code, Error, Members, Result, slon};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_BYTES: u64 = 4 << 20;

pub fn shown(path: &Path) -> String {
    format!("`{}`", path.display())
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::option(format!("{} cannot be read: {why}.", shown(path)))
}

pub fn text_within(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_file(path, limit).map_err(|error| unreadable(path, error))?;
    common::decode::strict(&bytes).ok_or_else(|| unreadable(path, "it is not UTF-8"))
}

/// With its lines ending in `\n`.
pub fn text(path: &Path) -> Result<String> {
    Ok(with_plain_line_ends(text_within(path, MAX_BYTES)?).into_owned())
}

/// For a file that is written back.
pub fn exact_text(path: &Path) -> Result<String> {
    let bytes = read_file(path, MAX_BYTES).map_err(|error| unreadable(path, error))?;
    String::from_utf8(bytes).map_err(|_| unreadable(path, "it is not UTF-8"))
}

/// The text of the file that `@PATH` names, or else `given` itself.
pub fn inline(given: &str) -> Result<String> {
    match given.strip_prefix('@').map(|path| UserPath::from(path.to_owned())) {
        Some(path) if path.exists() || !given.contains(char::is_whitespace) => text(&path),
        _ => Ok(given.to_owned()),
    }
}

/// A message has the place of a fault and not its line, which may hold a key.
pub fn yaml(text: &str) -> Result<Value, String> {
    serde_saphyr::from_str(text).map_err(|error| {
        let place = error.location().map(|place| format!(" in line {}", place.line())).unwrap_or_default();
        format!("It is not valid YAML{place}. Quote a text that holds `: ` or starts with a sign")
    })
}

/// The fields between a first line of `---` and the next of `---` or `...`, and the rest.
pub fn front_matter(text: &str) -> Result<(Members, &str), String> {
    let mut lines = text.trim_start().split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
        return Ok((Members::new(), text));
    };
    let rest = &text.trim_start()[first.len()..];
    let length: usize =
        lines.take_while(|line| !matches!(line.trim_end(), "---" | "...")).map(str::len).sum();
    if length == rest.len() {
        return Err("Its front matter has no end. Close it with a line of `---`".to_owned());
    }
    let body = rest[length..].split_once('\n').map_or("", |(_, body)| body);
    match yaml(&format!("\n{}", &rest[..length]))? {
        Value::Object(fields) => Ok((fields, body)),
        Value::Null => Ok((Members::new(), body)),
        _ => Err("Its front matter is no map".to_owned()),
    }
}

/// From JSON, YAML or SLON.
pub fn structured<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = text(path)?;
    // Only reading straight into `T` notices a key that is there twice.
    if let Err(error) = serde_json::from_str::<T>(&text)
        && error.is_data()
        && text.trim_start().starts_with('{')
    {
        return Err(Error::option(format!("In {}: {error}.", shown(path))));
    }
    let value = match text.trim_start().chars().next() {
        Some('(') => slon::parse(text.trim()).map_err(|error| error.to_string()),
        Some('{') if let Ok(value) = common::json::parse_leniently(&text) => Ok(value),
        _ => yaml(&text),
    };
    value
        .and_then(|value| T::deserialize(value).map_err(|error| error.to_string()))
        .map_err(|why| Error::option(format!("In {}: {why}.", shown(path))))
}

/// What is in a folder, by name. A folder that is missing has nothing.
pub fn listing(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        outcome => outcome.map_err(|error| unreadable(folder, error))?,
    };
    let is_shown = |entry: &std::fs::DirEntry| {
        entry.file_name().to_str().is_some_and(|name| !name.starts_with('.') && !name.ends_with(".disabled"))
    };
    let mut paths: Vec<_> = entries.flatten().filter(is_shown).map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

/// `path` itself, or of a folder the files with one of `endings`.
pub fn file_or_folder(path: &Path, endings: &[&str]) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    Ok(listing(path)?.into_iter().filter(|own| has_ending(own, endings)).collect())
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// Before a run, so that its work is not lost to a mistyped path.
pub fn check_writable(path: &Path) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let made = if path.is_dir() {
        Err(std::io::Error::other("it is a folder"))
    } else {
        std::fs::create_dir_all(folder)
    };
    made.map_err(|error| Error::option(format!("{} cannot be written: {error}.", shown(path))))
}

pub fn write(path: &Path, text: &str, access: Access) -> Result<()> {
    durable::replace(path, text.as_bytes(), access).map_err(|error| {
        Error::new(Code::UNAVAILABLE, format!("{} cannot be written: {error}.", shown(path)))
    })
}

/// Each is an option and its file.
pub fn check_apart<'p>(files: impl Iterator<Item = (&'static str, &'p Path)>) -> Result<()> {
    let mut seen = HashMap::new();
    for (key, path) in files {
        let in_folder =
            || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
        if let Some(other) =
            path.canonicalize().ok().or_else(in_folder).and_then(|real| seen.insert(real, key))
        {
            return Err(Error::option(format!(
                "`{other}` and `{key}` are the same file, so one would replace the other."
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::front_matter;

    #[test]
    fn front_matter_ends_at_either_fence() {
        for text in ["---\nname: a\n---\n# Body\n", "---\nname: a\n...\n# Body\n"] {
            let (fields, body) = front_matter(text).unwrap();
            assert_eq!(fields["name"], "a");
            assert_eq!(body, "# Body\n");
        }
        assert_eq!(front_matter("---\nname: a\n---").unwrap().1, "");
    }

    #[test]
    fn front_matter_without_an_end_is_refused() {
        assert!(front_matter("---\nname: a\n# Only\n## Headings\n").unwrap_err().contains("no end"));
    }
}
