//! Jupyter notebooks, of nbformat 4 and of the older formats that have worksheets.

mod outputs;
mod terminal;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use self::outputs::Output;
use crate::markup::markdown::closed;
use crate::model::{Block, Document, Remarks, Warnings};
use crate::{Converted, Failure, Outcome, damaged};

const NEWEST_FORMAT: u64 = 4;
/// IPython's commands that hand a whole cell to another language.
const MAGICS: [(&str, &str); 12] = [
    ("bash", "bash"),
    ("sh", "bash"),
    ("html", "html"),
    ("javascript", "javascript"),
    ("js", "javascript"),
    ("latex", "latex"),
    ("markdown", "markdown"),
    ("perl", "perl"),
    ("R", "r"),
    ("ruby", "ruby"),
    ("sql", "sql"),
    ("bigquery", "sql"),
];

#[derive(Deserialize)]
struct Notebook {
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    cells: Vec<Cell>,
    #[serde(default)]
    worksheets: Vec<Worksheet>,
}

#[derive(Deserialize)]
struct Worksheet {
    #[serde(default)]
    cells: Vec<Cell>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cell {
    cell_type: String,
    metadata: Value,
    source: Value,
    /// The source of a code cell before nbformat 4, which also has `language`, and the `level` of a heading cell.
    input: Value,
    language: Option<String>,
    level: Option<usize>,
    outputs: Option<Vec<Output>>,
}

pub fn convert(text: &str) -> Outcome<Converted> {
    let json = parse(text)?;
    match json["nbformat"].as_u64() {
        Some(..=NEWEST_FORMAT) => {}
        Some(newer) => {
            return Err(Failure::Unsupported(format!("is a notebook of nbformat {newer}, which is too new")));
        }
        None if json["cells"].is_array() => {}
        None => return Err(Failure::Unsupported("is JSON, and no notebook".into())),
    }
    let Notebook { metadata, cells, worksheets } = serde_json::from_value(json).map_err(damaged)?;
    let language = ["/language_info/name", "/kernelspec/language", "/language"]
        .iter()
        .find_map(|place| metadata.pointer(place)?.as_str())
        .or_else(|| metadata.pointer("/kernelspec/name")?.as_str()?.starts_with("python").then_some("python"))
        .unwrap_or_default()
        .to_lowercase();
    let mut document =
        Document { title: metadata["title"].as_str().map(str::to_owned), ..Document::default() };
    let cells = cells.into_iter().chain(worksheets.into_iter().flat_map(|worksheet| worksheet.cells));
    for (number, cell) in (1..).zip(cells) {
        document.blocks.extend(cell.into_blocks(number, &language, &mut document.warnings));
    }
    document.into_markdown(Remarks::Shown)
}

/// Python writes numbers that JSON lacks, and reads them back.
fn parse(text: &str) -> Outcome<Value> {
    static STRING_OR_NO_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("a valid pattern"));
    common::json::parse_leniently(text).or_else(|error| {
        let quoted = STRING_OR_NO_NUMBER.replace_all(text, |found: &Captures| {
            if found[0].starts_with('"') { found[0].to_owned() } else { format!("\"{}\"", &found[0]) }
        });
        common::json::parse_leniently(&quoted).map_err(|_| damaged(format!("it is not JSON: {error}")))
    })
}

/// A notebook stores a text whole, or as a list of its lines.
fn joined(text: &Value) -> String {
    let Value::Array(lines) = text else { return text.as_str().unwrap_or_default().to_owned() };
    let lines: Vec<_> = lines.iter().filter_map(Value::as_str).collect();
    // The first notebooks kept their lines without the ends.
    let has_line_ends = lines.iter().any(|line| line.contains(['\n', '\r']));
    lines.join(if has_line_ends { "" } else { "\n" })
}

impl Cell {
    fn into_blocks(self, number: usize, language: &str, warnings: &mut Warnings) -> Vec<Block> {
        let place = format!("cell {number}");
        if self.hides("cell") {
            warnings.name("Cells that their tags hide are left out", place);
            return Vec::new();
        }
        let mut blocks = Vec::new();
        if self.hides("input") {
            warnings.name("Input that a cell's tags hide is left out", &place);
        } else {
            blocks.push(self.input(language));
        }
        let mut outputs = Vec::new();
        for output in self.outputs.iter().flatten() {
            if self.hides("output") || output.stream_name().is_some_and(|stream| self.hides(stream)) {
                warnings.name("Output that a cell's tags hide is left out", &place);
            } else {
                outputs.push(output);
            }
        }
        blocks.extend(outputs::blocks(&outputs, &place, warnings));
        blocks
    }

    /// Whether a tag of Jupyter Book or nbconvert keeps `part` from the notebook's readers.
    fn hides(&self, part: &str) -> bool {
        let tags = self.metadata["tags"].as_array().into_iter().flatten().filter_map(Value::as_str);
        tags.map(str::to_lowercase).any(|tag| {
            let words = tag.trim().split_once(['-', '_']);
            words.is_some_and(|(verb, rest)| matches!(verb, "remove" | "hide") && rest == part)
        })
    }

    fn input(&self, language: &str) -> Block {
        let text = joined(if self.source.is_null() { &self.input } else { &self.source });
        let text = common::decode::with_plain_line_ends(text).into_owned();
        match &*self.cell_type {
            "markdown" | "html" => markdown(&text),
            "heading" => {
                let marks = "#".repeat(self.level.unwrap_or(1).clamp(1, 6));
                markdown(&format!("{marks} {}", common::text::one_line(&text)))
            }
            "code" => {
                let magic = text.strip_prefix("%%").and_then(|rest| rest.split_whitespace().next());
                let of_magic =
                    MAGICS.iter().find(|(name, _)| Some(*name) == magic).map(|(_, language)| *language);
                let of_editor = self.metadata.pointer("/vscode/languageId").and_then(Value::as_str);
                let language = of_magic.or(of_editor).or(self.language.as_deref()).unwrap_or(language);
                Block::Code { language: language.to_owned(), text }
            }
            // Jupyter shows a raw cell, and one of a kind that it does not know, as plain text.
            _ => Block::Code { language: "text".to_owned(), text },
        }
    }
}

/// Markdown as its author wrote it, without embedded files. Jupyter renders each cell alone, so a fence or a comment
/// that stays open is closed.
fn markdown(text: &str) -> Block {
    let text = terminal::without_embedded_files(text).trim_end().trim_start_matches('\n').to_owned();
    Block::Markdown(closed(text))
}
