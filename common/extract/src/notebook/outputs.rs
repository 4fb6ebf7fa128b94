//! What the code cells of a notebook gave when they were last run.

use common::text::prefix_chars;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{joined, markdown, terminal};
use crate::html;
use crate::model::{Block, Warnings};

/// Of one cell.
const MAX_OUTPUTS: usize = 50;
/// Of the start of one output, and of its end, where a result or an error stands.
const HEAD: Room = Room { lines: 70, bytes: 8000 };
const TAIL: Room = Room { lines: 30, bytes: 4000 };
const MAX_LINE_CHARS: usize = 1000;
const CUT: &str = "Long output is cut, and marked [not read] at its place";

/// Each type of content, and its name before nbformat 4.
const HTML: [&str; 2] = ["text/html", "html"];
const MARKDOWN: [&str; 2] = ["text/markdown", "markdown"];
const LATEX: [&str; 2] = ["text/latex", "latex"];
const JSON: [&str; 2] = ["application/json", "json"];
const PLAIN: [&str; 2] = ["text/plain", "text"];
const OLD_PICTURES: [&str; 4] = ["png", "jpeg", "svg", "pdf"];

struct Room {
    lines: usize,
    bytes: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Output {
    output_type: String,
    /// Of a stream.
    name: Option<String>,
    stream: Option<String>,
    ename: Value,
    evalue: Value,
    traceback: Vec<Value>,
    data: Map<String, Value>,
    /// A stream's text, and what is in `data` since nbformat 4.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// `place` is how warnings call the cell.
pub fn blocks(outputs: &[&Output], place: &str, warnings: &mut Warnings) -> Vec<Block> {
    // A stream is stored in the pieces in which it arrived.
    let is_one_stream =
        |a: &&Output, b: &&Output| a.stream_name().is_some() && a.stream_name() == b.stream_name();
    let groups: Vec<_> = outputs.chunk_by(is_one_stream).collect();
    let left_out = groups.len().saturating_sub(MAX_OUTPUTS);
    let mut writer = Writer { blocks: Vec::new(), is_cut: left_out > 0 };
    for (at, group) in groups.iter().enumerate() {
        if (MAX_OUTPUTS - 1..MAX_OUTPUTS - 1 + left_out).contains(&at) {
            continue;
        }
        if left_out > 0 && at + 1 == groups.len() {
            writer.blocks.push(Block::Markdown(mark(left_out, "more outputs")));
        }
        match (group[0].stream_name(), &*group[0].output_type) {
            (Some(stream), _) => {
                let printed: String = group.iter().filter_map(|piece| piece.text(PLAIN)).collect();
                writer.printed(if stream == "stderr" { "stderr" } else { "output" }, &printed);
            }
            (None, "error" | "pyerr") => writer.printed("error", &group[0].error()),
            (None, _) => writer.display(group[0]),
        }
    }
    if writer.is_cut {
        warnings.name(CUT, place);
    }
    writer.blocks
}

fn mark(count: usize, what: &str) -> String {
    format!("[not read: {count} {what}]")
}

impl Output {
    pub fn stream_name(&self) -> Option<&str> {
        let name = self.name.as_deref().or(self.stream.as_deref()).unwrap_or("stdout");
        (self.output_type == "stream").then_some(name)
    }

    fn content(&self, names: [&str; 2]) -> Option<&Value> {
        names.iter().find_map(|name| self.data.get(*name).or_else(|| self.rest.get(*name)))
    }

    fn text(&self, names: [&str; 2]) -> Option<String> {
        self.content(names).map(joined).filter(|text| !text.is_empty())
    }

    fn has_type(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.data.keys().chain(self.rest.keys()).any(|name| is_wanted(name))
    }

    /// Python's traceback ends with the error's name and message. That of other kernels may lack them.
    fn error(&self) -> String {
        let traceback = terminal::shown(&self.traceback.iter().map(joined).collect::<Vec<_>>().join("\n"));
        let [name, message] = [&self.ename, &self.evalue].map(|text| terminal::shown(&joined(text)));
        let gist = message.lines().next().unwrap_or(&name);
        if !traceback.is_empty() && traceback.contains(gist) {
            return traceback;
        }
        format!("{traceback}\n{name}: {message}")
    }
}

struct Writer {
    blocks: Vec<Block>,
    is_cut: bool,
}

impl Writer {
    /// An output holds one thing in several forms. This takes the one that says most as text.
    fn display(&mut self, output: &Output) {
        let html = output.text(HTML);
        let plain = output.text(PLAIN).filter(|text| !names_an_object(text));
        let from_html = |html: &String| {
            let converted = html::convert(html, None, html::View::Whole).ok()?;
            Some(converted.text).filter(|text| !text.trim().is_empty())
        };
        let is_picture = |name: &str| {
            name.starts_with("image/") || name == "application/pdf" || OLD_PICTURES.contains(&name)
        };
        let is_chart =
            |name: &str| ["plotly", "vega", "bokeh", "holoviews"].iter().any(|kind| name.contains(kind));
        if let Some(text) = html.as_ref().filter(|html| html.contains("<table")).and_then(from_html) {
            self.rendered(&text);
        } else if let Some(text) = output.text(MARKDOWN).or_else(|| output.text(LATEX)) {
            self.rendered(&text);
        } else if output.has_type(is_picture) {
            self.blocks.push(Block::unread("picture"));
        } else if output.has_type(is_chart) {
            self.blocks.push(Block::unread("interactive chart"));
        } else if output.has_type(|name| name.contains("widget-view")) {
            self.blocks.push(Block::unread("interactive widget"));
        } else if let Some(json) = output.content(JSON).filter(|_| plain.is_none()) {
            let is_text = json.is_string() || output.data.is_empty();
            self.printed("output", &if is_text { joined(json) } else { format!("{json:#}") });
        } else if let Some(text) = plain {
            self.printed("output", &text);
        } else if let Some(text) = html.as_ref().and_then(from_html) {
            self.rendered(&text);
        } else if let Some(html) = html {
            // Styles alone show nothing.
            if ["<script", "<iframe", "<svg", "<video", "<audio", "<img"].iter().any(|tag| html.contains(tag))
            {
                self.blocks.push(Block::unread("embedded content"));
            }
        } else if output.has_type(|name| name.ends_with("javascript")) {
            self.blocks.push(Block::unread("output of a script"));
        } else if let Some(kind) = output.data.keys().find(|name| is_for_readers(name)) {
            self.blocks.push(Block::unread(format!("output of type {kind}")));
        } else if let Some(text) = output.text(PLAIN) {
            self.printed("output", &text);
        } else if !matches!(&*output.output_type, "display_data" | "execute_result" | "pyout") {
            self.blocks.push(Block::unread("output of an unknown kind"));
        }
    }

    fn printed(&mut self, kind: &str, text: &str) {
        let screen = terminal::shown(text);
        let mut lines: Vec<_> = screen.lines().map(|line| self.clipped(line)).collect();
        let head = HEAD.count(lines.iter());
        let end = lines.len() - TAIL.count(lines[head..].iter().rev());
        if head < end {
            self.is_cut = true;
            lines.drain(head + 1..end);
            lines[head] = mark(end - head, "lines of output");
        }
        self.blocks.push(Block::Code { language: kind.to_owned(), text: lines.join("\n") });
    }

    /// Markdown keeps only its start, since its end may make no sense without its middle.
    fn rendered(&mut self, text: &str) {
        let text = terminal::without_embedded_files(text);
        let lines: Vec<_> = text.lines().collect();
        let room = Room { lines: HEAD.lines + TAIL.lines, bytes: HEAD.bytes + TAIL.bytes };
        let kept = room.count(lines.iter());
        if kept == 0 && !lines.is_empty() {
            return self.printed("output", &text);
        }
        self.blocks.push(markdown(&lines[..kept].join("\n")));
        if kept < lines.len() {
            self.is_cut = true;
            self.blocks.push(Block::Markdown(mark(lines.len() - kept, "lines of output")));
        }
    }

    fn clipped(&mut self, line: &str) -> String {
        let start = prefix_chars(line, MAX_LINE_CHARS);
        if start.len() == line.len() {
            return line.to_owned();
        }
        self.is_cut = true;
        format!("{start} {}", mark(line[start.len()..].chars().count(), "more characters"))
    }
}

impl Room {
    /// How many of `lines` fit.
    fn count(&self, lines: impl Iterator<Item = impl AsRef<str>>) -> usize {
        let mut bytes = 0;
        let fitting = lines.take(self.lines).take_while(|line| {
            bytes += line.as_ref().len();
            bytes <= self.bytes
        });
        fitting.count()
    }
}

/// Whether content of a type that is not known here may show something. Papermill and scrapbook store values so.
fn is_for_readers(kind: &str) -> bool {
    !PLAIN.contains(&kind)
        && !["application/papermill.", "application/scrapbook."].iter().any(|store| kind.starts_with(store))
}

/// Whether `text` is what Python prints for an object that has no text, such as `<IPython.core.display.HTML object>`.
fn names_an_object(text: &str) -> bool {
    let text = text.trim();
    (text.starts_with('<') && text.ends_with('>') && !text.contains('\n'))
        || (text.starts_with("alt.") && text.ends_with("(...)"))
}
