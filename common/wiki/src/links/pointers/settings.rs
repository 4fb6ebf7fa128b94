//! Obsidian's settings, and the data of its plugins.

use std::sync::LazyLock;

use regex::Regex;

use super::excerpt::{Excerpt, Quoting};
use super::{Format, Kind, Origin, Pointer, pages, scalars, search};
use crate::markup::pattern;
use crate::path;

pub(crate) const FOLDER: &str = ".obsidian";

const KNOWN: [&str; 10] = [
    "app.json",
    "bookmarks.json",
    "canvas.json",
    "daily-notes.json",
    "graph.json",
    "note-composer.json",
    "starred.json",
    "templates.json",
    "workspaces.json",
    "zk-prefixer.json",
];

/// The open tabs, which Obsidian writes anew all the time, and files that hold no path.
const PASSED_OVER: [&str; 7] = [
    "appearance.json",
    "community-plugins.json",
    "core-plugins.json",
    "hotkeys.json",
    "types.json",
    "workspace-mobile.json",
    "workspace.json",
];

/// The folder that a date format opens with, as `[Daily]/YYYY` and `[Daily/Week ]ww` do.
static LITERAL_FOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A\[([^\[\]]+)(?:\]/|/[^\[\]/]*\])"));

pub(super) fn format(file: &str) -> Option<Format> {
    let name = path::file_name(file);
    let is_below =
        |depth| path::ancestors(file).nth(depth).is_some_and(|folder| path::file_name(folder) == FOLDER);
    if is_below(1) && KNOWN.contains(&name) {
        return Some(Format::Settings);
    }
    let is_other = is_below(1) && name.ends_with(".json") && !PASSED_OVER.contains(&name);
    (is_other || (name == "data.json" && is_below(3))).then_some(Format::PluginData)
}

/// `name` is that of the file.
pub(super) fn read(name: &str, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    const OPEN_FILE: &str = "file:";
    let is_json = scalars::json(source, false, &mut |keys, value| {
        let text = &*value.text;
        let kind = match (name, keys.last().map_or("", String::as_str)) {
            // With `./`, attachments go beside each note.
            ("app.json", "attachmentFolderPath") if text.starts_with("./") => return,
            (_, "attachmentFolderPath" | "newFileFolderPath") => Kind::Location { must_exist: false },
            // Between slashes is a regular expression.
            ("app.json", "userIgnoreFilters") if !text.starts_with('/') => Kind::Path,
            ("app.json", "openBehavior") if text.starts_with(OPEN_FILE) => {
                return found.push(value.pointer(OPEN_FILE.len()..text.len(), Kind::Note));
            }
            ("bookmarks.json" | "starred.json", "path") | ("workspaces.json", "file") => {
                Kind::Location { must_exist: false }
            }
            (_, "query" | "search") => return search::read(value, found),
            (_, "format") => return read_date_format(source, value, found),
            (_, "folder") => Kind::Location { must_exist: true },
            (_, "template") => Kind::Note,
            _ => return,
        };
        found.push(value.as_pointer(kind));
    });
    if !is_json {
        scalars::mentions(source, Origin::Vault, found);
    }
}

/// A note's name is a date in `format`, which may open with folders below the `folder` of the same `settings`.
fn read_date_format(settings: &Excerpt<'_>, format: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    if !LITERAL_FOLDER.is_match(&format.text) {
        return;
    }
    let mut above = String::from("..");
    scalars::json(settings, false, &mut |keys, value| {
        if matches!(keys, [key] if key == "folder") {
            above = path::join("..", &value.text);
        }
    });
    let mut start = 0;
    while let Some(literal) = LITERAL_FOLDER.captures(&format.text[start..]) {
        let folder = &literal[1];
        found.push(format.pointer(start + 1..start + 1 + folder.len(), Kind::Below(above.clone())));
        above = path::join(&above, folder);
        start += literal[0].len();
    }
}

/// Only its plugin knows what a value means, and may save it again from memory.
pub(super) fn read_plugin_data(source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    static PATH_KEY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:folder|path|template|dir|directory|directories|file|location|cluded?|^value)s?$")
    });
    let is_json = scalars::json(source, true, &mut |keys, string| {
        if string.text.contains("[[") {
            pages::wikilinks(&string.part(0..string.text.len(), Quoting::Unknown), found);
        } else if let Some(folder) = LITERAL_FOLDER.captures(&string.text).and_then(|found| found.get(1)) {
            found.push(string.pointer(folder.range(), Kind::Mention(Origin::Vault)));
        } else if scalars::looks_like_path(&string.text)
            || keys.last().is_some_and(|key| PATH_KEY.is_match(key))
        {
            found.push(string.as_pointer(Kind::Mention(Origin::Vault)));
        }
    });
    if !is_json {
        scalars::mentions(source, Origin::Vault, found);
    }
}
