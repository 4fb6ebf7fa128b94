//! A line of styled text that knows its width.

use common::console::style::{Ink, has_colour};
use common::launch::terminal::harmless;
use unicode_width::UnicodeWidthChar;

#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub ink: Ink,
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_struck: bool,
}

impl From<Ink> for Style {
    fn from(ink: Ink) -> Style {
        Style { ink, is_bold: false, is_italic: false, is_struck: false }
    }
}

/// It holds no control character but tabs and `\n`, at which [`Line::wrapped`] and [`Line::split`] break it.
#[derive(Clone, Default)]
pub struct Line(Vec<(char, Style)>);

/// The columns that each character adds. An emoji of several is as wide as one, and a tab is taken at its widest.
fn widths(cells: &[(char, Style)]) -> impl Iterator<Item = usize> {
    let before = [' '].into_iter().chain(cells.iter().map(|(c, _)| *c));
    before.zip(cells).map(|(before, (c, _))| match (before, *c) {
        ('\u{200d}', _) | (_, '\u{1f3fb}'..='\u{1f3ff}') => 0,
        (_, '\u{fe0f}') => usize::from(before.width() == Some(1)),
        (_, '\t') => 8,
        (_, c) => c.width().unwrap_or(0),
    })
}

impl Line {
    pub fn of(style: impl Into<Style>, text: impl AsRef<str>) -> Line {
        Line::default().and(style, text)
    }

    pub fn and(mut self, style: impl Into<Style>, text: impl AsRef<str>) -> Line {
        self.push(style.into(), text.as_ref());
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        self.push_code(style, &text.replace('\t', "    "));
    }

    /// With its tabs.
    pub fn push_code(&mut self, style: Style, text: &str) {
        self.0.extend(harmless(&text.replace("\r\n", "\n")).chars().map(|c| (c, style)));
    }

    pub fn join(mut self, other: &Line) -> Line {
        self.0.extend(&other.0);
        self
    }

    /// In characters.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn width(&self) -> usize {
        widths(&self.0).sum()
    }

    /// How many of its characters fit `width`.
    fn fitting(cells: &[(char, Style)], width: usize) -> usize {
        let mut used = 0;
        let fits = |own: &usize| {
            used += own;
            used <= width
        };
        widths(cells).take_while(fits).count()
    }

    pub fn clipped(mut self, width: usize) -> Line {
        if self.width() > width {
            self.0.truncate(Line::fitting(&self.0, width.saturating_sub(1)));
            self.0.push(('…', Ink::Dim.into()));
        }
        self
    }

    pub fn split(&self) -> Vec<Line> {
        self.0.split(|(c, _)| *c == '\n').map(|cells| Line(cells.to_vec())).collect()
    }

    /// Between words where it can.
    pub fn wrapped(&self, width: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        for mut rest in self.0.split(|(c, _)| *c == '\n') {
            loop {
                let fitting = Line::fitting(rest, width).max(1);
                if fitting >= rest.len() {
                    break lines.push(Line(rest.to_vec()));
                }
                let space = rest[..=fitting].iter().rposition(|(c, _)| *c == ' ').filter(|at| *at > 0);
                lines.push(Line(rest[..space.unwrap_or(fitting)].to_vec()));
                rest = &rest[space.map_or(fitting, |at| at + 1)..];
            }
        }
        lines
    }

    pub fn text(&self) -> String {
        self.text_from(0)
    }

    pub fn text_from(&self, start: usize) -> String {
        self.0.iter().skip(start).map(|(c, _)| c).collect()
    }

    pub fn painted(&self) -> String {
        let run = |cells: &[(char, Style)]| {
            let (Style { ink, is_bold, is_italic, is_struck }, text) =
                (cells[0].1, cells.iter().map(|(c, _)| c).collect::<String>());
            let codes = [(ink != Ink::Plain, ink as u8), (is_bold, 1), (is_italic, 3), (is_struck, 9)];
            let codes: Vec<_> =
                codes.iter().filter(|(is_on, _)| *is_on).map(|(_, code)| code.to_string()).collect();
            if codes.is_empty() { text } else { format!("\x1b[{}m{text}\x1b[0m", codes.join(";")) }
        };
        if has_colour() { self.0.chunk_by(|a, b| a.1 == b.1).map(run).collect() } else { self.text() }
    }
}
