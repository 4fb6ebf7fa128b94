//! Markdown as lines for a terminal.

use common::console::style::{Ink, has_colour};
use highlight::Kind;
use pulldown_cmark::{
    Alignment, BrokenLink, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd,
};

use crate::line::{Line, Style};
use crate::{charts, table};

/// Deeper lists and quotes are indented no further than leaves this much.
const MIN_COLUMNS: usize = 16;

#[derive(Clone, Copy)]
pub struct Page {
    pub width: usize,
    pub draws_charts: bool,
    /// Bytes of each block of code that are coloured.
    pub highlighted: usize,
}

const SYNTAX: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

/// How many bytes of a text that is still growing are whole blocks.
pub fn settled(text: &str) -> usize {
    let (lines, mut depth, mut last) = (&text[..text.rfind('\n').map_or(0, |end| end + 1)], 0, 0);
    // A link by reference may be defined anywhere, so from there on all is rendered together.
    let any_target =
        |link: BrokenLink| (link.link_type != LinkType::Shortcut).then(|| ("".into(), "".into()));
    let parser = Parser::new_with_broken_link_callback(lines, SYNTAX, Some(any_target));
    if parser.reference_definitions().iter().next().is_some() {
        return 0;
    }
    for (event, range) in parser.into_offset_iter() {
        if depth == 0 {
            last = range.start;
        }
        match event {
            Event::Start(Tag::Link {
                link_type: LinkType::ReferenceUnknown | LinkType::CollapsedUnknown,
                ..
            }) => break,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    lines[..last].rfind('\n').map_or(0, |end| end + 1)
}

pub fn render(text: &str, page: Page) -> Vec<Line> {
    let mut writer =
        Writer { page, styles: vec![Ink::Plain.into()], lines: Vec::new(), state: State::default() };
    Parser::new_ext(text, SYNTAX).for_each(|event| writer.take(event));
    writer.flush();
    writer.lines
}

struct Indent {
    /// In place of `rest`, once.
    first: Option<Line>,
    rest: Line,
}

#[derive(Default)]
struct State {
    indents: Vec<Indent>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    inline: Line,
    /// The targets of the open links, each with the length of the text before it.
    links: Vec<(String, usize)>,
    code: Option<(String, String)>,
    table: Option<(Vec<Alignment>, Vec<Vec<Line>>)>,
    wants_gap: bool,
}

struct Writer {
    page: Page,
    styles: Vec<Style>,
    lines: Vec<Line>,
    state: State,
}

fn ink_of(kind: Kind) -> Ink {
    match kind {
        Kind::Plain => Ink::Plain,
        Kind::Comment => Ink::Dim,
        Kind::Text | Kind::Added => Ink::Green,
        Kind::Constant => Ink::Yellow,
        Kind::Keyword => Ink::Magenta,
        Kind::Name => Ink::Cyan,
        Kind::Removed => Ink::Red,
    }
}

impl Writer {
    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(Ink::Plain.into())
    }

    fn text(&mut self, style: Style, text: &str) {
        self.state.inline.push(style, text);
    }

    /// How many of the indents are drawn, and the room that they leave.
    fn room(&self) -> (usize, usize) {
        let mut room = self.page.width;
        let fits = |indent: &&Indent| {
            let is_drawn = room >= MIN_COLUMNS + indent.rest.width();
            room -= if is_drawn { indent.rest.width() } else { 0 };
            is_drawn
        };
        (self.state.indents.iter().take_while(fits).count(), room)
    }

    fn emit(&mut self, lines: Vec<Line>) {
        let (drawn, _) = self.room();
        if std::mem::take(&mut self.state.wants_gap) && !self.lines.is_empty() {
            let begun = self.state.indents[..drawn].iter().filter(|indent| indent.first.is_none());
            let margin = begun.fold(Line::default(), |margin, indent| margin.join(&indent.rest));
            self.lines.push(Line::of(Ink::Dim, margin.text().trim_end()));
        }
        for line in lines {
            let margin = |margin: Line, indent: &mut Indent| {
                margin.join(indent.first.take().as_ref().unwrap_or(&indent.rest))
            };
            self.lines.push(self.state.indents[..drawn].iter_mut().fold(Line::default(), margin).join(&line));
        }
    }

    fn flush(&mut self) {
        let inline = std::mem::take(&mut self.state.inline);
        if !inline.is_empty() {
            self.emit(inline.wrapped(self.room().1));
        }
    }

    fn end_block(&mut self) {
        self.flush();
        self.state.wants_gap = true;
    }

    fn indent(&mut self, first: Line, rest: Line) {
        self.flush();
        self.state.indents.push(Indent { first: Some(first), rest });
    }

    fn take(&mut self, event: Event) {
        let style = self.style();
        match event {
            Event::Start(tag) => self.open(tag, style),
            Event::End(tag) => self.close(tag),
            Event::Text(text) if let Some((_, code)) = &mut self.state.code => *code += &text,
            Event::Code(text) if has_colour() => self.text(Style { ink: Ink::Cyan, ..style }, &text),
            Event::Code(text) => self.text(style, &format!("`{text}`")),
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => self.text(style, "\n"),
            Event::Html(text) => self.emit(Line::of(style, text.trim_end()).wrapped(self.room().1)),
            Event::Text(text) | Event::InlineHtml(text) => self.text(style, &text),
            Event::SoftBreak => self.text(style, " "),
            Event::HardBreak => self.text(style, "\n"),
            Event::TaskListMarker(is_done) => self.text(style, if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.flush();
                self.emit(vec![Line::of(Ink::Dim, "─".repeat(self.room().1))]);
                self.end_block();
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag, mut style: Style) {
        match tag {
            Tag::Heading { level, .. } => {
                self.flush();
                style = Style {
                    is_bold: true,
                    ink: if level <= HeadingLevel::H2 { Ink::Magenta } else { Ink::Plain },
                    ..style
                };
                if !has_colour() {
                    self.text(style, &format!("{} ", "#".repeat(level as usize)));
                }
            }
            Tag::BlockQuote(_) => self.indent(Line::of(Ink::Dim, "│ "), Line::of(Ink::Dim, "│ ")),
            Tag::List(start) => {
                self.flush();
                self.state.lists.push(start);
            }
            Tag::Item => {
                let number = self.state.lists.last_mut().and_then(|next| next.replace(next.as_ref()? + 1));
                let mark = Line::of(Ink::Dim, number.map_or("• ".to_owned(), |number| format!("{number}. ")));
                self.indent(mark.clone(), Line::of(Ink::Plain, " ".repeat(mark.width())));
            }
            Tag::CodeBlock(kind) => {
                self.flush();
                let info = if let CodeBlockKind::Fenced(info) = &kind { &**info } else { "" };
                self.state.code =
                    Some((info.split([' ', ',']).next().unwrap_or_default().to_owned(), String::new()));
            }
            Tag::Table(alignments) => {
                self.flush();
                self.state.table = Some((alignments, Vec::new()));
            }
            Tag::TableHead | Tag::TableRow => {
                style.is_bold = matches!(tag, Tag::TableHead);
                self.state.table.iter_mut().for_each(|(_, rows)| rows.push(Vec::new()));
            }
            Tag::Emphasis => style.is_italic = true,
            Tag::Strong => style.is_bold = true,
            Tag::Strikethrough if has_colour() => style.is_struck = true,
            Tag::Strikethrough => self.text(style, "~~"),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                style.ink = Ink::Blue;
                self.state.links.push((dest_url.into_string(), self.state.inline.len()));
            }
            _ => {}
        }
        self.styles.push(style);
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.state.indents.pop();
            }
            TagEnd::List(_) => {
                self.state.lists.pop();
                self.state.wants_gap |= self.state.lists.is_empty();
            }
            TagEnd::CodeBlock if let Some((language, code)) = self.state.code.take() => {
                self.emit(self.code(&language, &code));
                self.end_block();
            }
            TagEnd::TableCell => {
                let row = self.state.table.as_mut().and_then(|(_, rows)| rows.last_mut());
                row.into_iter().for_each(|row| row.push(std::mem::take(&mut self.state.inline)));
            }
            TagEnd::Table if let Some((alignments, rows)) = self.state.table.take() => {
                self.emit(table::draw(&rows, &alignments, self.room().1));
                self.end_block();
            }
            TagEnd::Strikethrough if !has_colour() => self.text(self.style(), "~~"),
            // Where a link leads is always shown, since its text may say otherwise.
            TagEnd::Link | TagEnd::Image
                if let Some((target, start)) = self.state.links.pop()
                    && self.state.inline.text_from(start) != target
                    && !target.starts_with("data:") =>
            {
                self.text(Ink::Dim.into(), &format!(" ({target})"));
            }
            _ => {}
        }
    }

    /// Its lines are neither broken nor indented, so that they can be copied.
    fn code(&self, language: &str, code: &str) -> Vec<Line> {
        let is_chart = self.page.draws_charts && language.eq_ignore_ascii_case("oafPrintChart");
        if let Some(Ok(chart)) = is_chart.then(|| charts::of_text(code, self.room().1)) {
            return chart;
        }
        let (budget, mut whole) = (if has_colour() { self.page.highlighted } else { 0 }, Line::default());
        highlight::pieces(code, language, budget)
            .into_iter()
            .for_each(|(kind, text)| whole.push_code(ink_of(kind).into(), text));
        let mut lines = whole.split();
        lines.pop_if(|last| last.is_empty());
        let width =
            lines.iter().map(Line::width).max().unwrap_or(0).max(language.len() + 6).min(self.room().1);
        let label = if language.is_empty() { String::new() } else { format!("── {language} ") };
        let rule = |label: &str| vec![Line::of(Ink::Dim, format!("{label:─<width$}")).clipped(width)];
        [rule(&label), lines, rule("")].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# Title\n\nSome *words* that go on, with `code` and a [link](https://a.example).\n\n\
        1. one\n   - inner\n2. two\n\n> quoted 日本語日本語日本語日本語日本語日本語\n\n```rust\nfn a() {}\n\nfn b() {}\n```\n\n\
        | Name | N |\n|---|--:|\n| a | 100 |\n\n[End][1] \u{1b}[2J\n\n⚠️\n\nOver\n\n[1]: b\n";

    fn plain(text: &str, width: usize) -> Vec<String> {
        render(text, Page { width, draws_charts: true, highlighted: 0 }).iter().map(Line::text).collect()
    }

    #[test]
    fn blocks_are_laid_out_within_the_width() {
        let expected = "# Title\n\nSome words that go on, with\n`code` and a link\n(https://a.example).\n\n1. one\n   • inner\n2. two\n\n\
            │ quoted\n│ 日本語日本語日本語日本語日本\n│ 語日本語\n\n── rust ──\nfn a() {}\n\nfn b() {}\n──────────\n\nName    N\n────  ───\na     100\n\nEnd (b) \\u{1b}[2J\n\n⚠️\n\nOver";
        assert_eq!(plain(SAMPLE, 30).join("\n"), expected);
    }

    #[test]
    fn a_stream_cut_anywhere_gives_the_lines_of_the_whole() {
        for step in 1..12 {
            let (mut pending, mut blocks) = (String::new(), Vec::new());
            for piece in SAMPLE.chars().collect::<Vec<_>>().chunks(step) {
                pending.extend(piece);
                blocks.push(plain(&pending.drain(..settled(&pending)).collect::<String>(), 30));
            }
            blocks.push(plain(&pending, 30));
            blocks.retain(|lines| !lines.is_empty());
            assert_eq!(blocks.join(&String::new()), plain(SAMPLE, 30), "{step}");
        }
    }

    #[test]
    fn a_table_too_wide_is_stacked_and_deep_nesting_stays_narrow() {
        assert_eq!(plain("| ⚠️ | a |\n|---|---|\n| 👨‍👩‍👧 | b |\n", 24), ["⚠️  a", "──  ─", "👨‍👩‍👧  b"]);
        let wide = "| First column | Second column | Third |\n|---|---|---|\n| some words | more | x |\n";
        assert_eq!(plain(wide, 24), ["First column: some words", "Second column: more", "Third: x"]);
        assert!(
            plain(&format!("{}deep", "> ".repeat(5000)), 40).iter().all(|line| line.chars().count() <= 40)
        );
    }
}
