//! Prepares AsciiDoc for the parser, which knows no underlined titles, and reads an include that it does not
//! follow as a line of the text around it.

use std::borrow::Cow;

/// The characters under a title, by its level.
const UNDERLINES: [char; 5] = ['=', '-', '~', '^', '+'];

pub fn prepare(text: &str) -> String {
    let lines = with_one_line_titles(text);
    let header_end = header_end(&lines);
    let mut verbatim = Verbatim::default();
    let mut prepared: Vec<&str> = Vec::with_capacity(lines.len());
    let mut header_includes = Vec::new();
    for (at, line) in lines.iter().map(|line| &**line).chain([""]).enumerate() {
        if at == header_end {
            prepared.append(&mut header_includes);
        }
        if verbatim.holds(line) || !is_include(line) {
            prepared.push(line);
        } else if at < header_end {
            header_includes.extend(["", line]);
        } else {
            if prepared.last().is_some_and(|last| *last != "+" && !is_metadata(last)) {
                prepared.push("");
            }
            prepared.push(line);
            if lines.get(at + 1).is_some_and(|next| next != "+") {
                prepared.push("");
            }
        }
    }
    prepared.join("\n")
}

/// The delimiter of the open block whose lines are not markup.
#[derive(Default)]
struct Verbatim<'t>(Option<&'t str>);

impl<'t> Verbatim<'t> {
    /// Takes the next line, and says whether it belongs to such a block.
    fn holds(&mut self, line: &'t str) -> bool {
        let is_delimiter = line.len() >= 4 && ['-', '.', '/', '+'].iter().any(|mark| is_all(line, *mark));
        match self.0 {
            Some(delimiter) if delimiter == line => self.0 = None,
            Some(_) => {}
            None if is_delimiter => self.0 = Some(line),
            None if line.starts_with("```") && !line[3..].contains('`') => self.0 = Some("```"),
            None => return false,
        }
        true
    }
}

fn with_one_line_titles(text: &str) -> Vec<Cow<'_, str>> {
    let mut source = text.lines().map(str::trim_end).peekable();
    let mut lines: Vec<Cow<'_, str>> = Vec::new();
    let mut verbatim = Verbatim::default();
    // Titles are not looked for within an example, whose closing line would pass for an underline.
    let mut example = None;
    while let Some(line) = source.next() {
        let starts_block =
            lines.last().is_none_or(|last| last.is_empty() || is_metadata(last) || last.starts_with("//"));
        let is_markup = !verbatim.holds(line);
        if is_markup && line.len() >= 4 && is_all(line, '=') {
            example = if example == Some(line) { None } else { example.or(Some(line)) };
        }
        let underline = source.peek().filter(|_| is_markup && starts_block && example.is_none());
        match underline.and_then(|underline| title_level(line, underline)) {
            Some(level) => {
                lines.push(format!("{} {line}", "=".repeat(level + 1)).into());
                source.next();
            }
            None => lines.push(line.into()),
        }
    }
    lines
}

fn title_level(title: &str, underline: &str) -> Option<usize> {
    let level = UNDERLINES.iter().position(|mark| underline.len() > 1 && is_all(underline, *mark))?;
    let is_text =
        title.contains(char::is_alphanumeric) && !title.starts_with(['.', '[', '=', '/', ' ', '|', ':']);
    (is_text && !title.ends_with("::") && title.chars().count().abs_diff(underline.len()) < 2)
        .then_some(level)
}

/// The first line after the document's title and the lines that go with it, or 0 if there is no title.
fn header_end(lines: &[Cow<'_, str>]) -> usize {
    let mut verbatim = Verbatim::default();
    let is_preface = |line: &str| {
        line.is_empty()
            || [":", "//", "[", "if", "endif::", "include::"].iter().any(|start| line.starts_with(start))
    };
    let first = lines.iter().position(|line| !verbatim.holds(line) && !is_preface(line));
    match first.filter(|at| lines[*at].starts_with("= ")) {
        Some(title) => title + lines[title..].iter().take_while(|line| !line.is_empty()).count(),
        None => 0,
    }
}

fn is_all(line: &str, mark: char) -> bool {
    line.chars().all(|c| c == mark)
}

fn is_include(line: &str) -> bool {
    line.starts_with("include::") && line.ends_with(']')
}

/// Whether `line` gives the attributes or the title of the next block.
fn is_metadata(line: &str) -> bool {
    let is_title = line.strip_prefix('.').is_some_and(|title| title.starts_with(|c| c != '.' && c != ' '));
    is_title || (line.starts_with('[') && line.ends_with(']'))
}
