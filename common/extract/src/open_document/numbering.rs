//! The labels of lists and chapters, which a file does not store, and its program counts.

use std::collections::HashMap;

use roxmltree::Node;

use super::Reader;
use crate::model::numerals::{self, Numerals};
use crate::model::{Label, symbols};
use crate::xml::{attribute, flag, name, number};

pub const LEVELS: usize = 10;
/// The count that chapters share.
pub const OUTLINE: Count = Count(0);

/// The numbers of one list, which other lists may continue.
#[derive(Clone, Copy)]
pub struct Count(usize);

pub struct Numbering<'a> {
    /// For each count, the last number at each level.
    counts: Vec<[Option<u32>; LEVELS]>,
    by_id: HashMap<&'a str, Count>,
    by_style: HashMap<&'a str, Count>,
}

impl Default for Numbering<'_> {
    fn default() -> Self {
        Numbering { counts: vec![[None; LEVELS]], by_id: HashMap::new(), by_style: HashMap::new() }
    }
}

impl<'a> Numbering<'a> {
    pub fn start(&mut self) -> Count {
        self.counts.push([None; LEVELS]);
        Count(self.counts.len() - 1)
    }

    /// The count of a list that is not within another, or of a `numbered-paragraph`.
    pub fn count_of(&mut self, list: Node<'a, 'a>, given: Option<Count>) -> Count {
        let style = attribute(list, "style-name").unwrap_or_default();
        let continued = match attribute(list, "continue-list").or(attribute(list, "list-id")) {
            Some(id) => self.by_id.get(id),
            None => self.by_style.get(style).filter(|_| flag(list, "continue-numbering") == Some(true)),
        };
        let count = given.or(continued.copied()).unwrap_or_else(|| self.start());
        self.by_id.extend(attribute(list, "list-id").or(attribute(list, "id")).map(|id| (id, count)));
        self.by_style.insert(style, count);
        count
    }

    pub fn restart(&mut self, count: Count, level: usize) {
        self.counts[count.0][level.min(LEVELS - 1)..].fill(None);
    }
}

/// The part of a list's style that is for `level`, which counts from 0.
pub fn level_style<'a>(style: Option<Node<'a, 'a>>, level: usize) -> Option<Node<'a, 'a>> {
    style?.children().find(|part| number::<usize>(*part, "level") == Some(level + 1))
}

impl<'a> Reader<'a, '_> {
    /// Counts an item, and gives its label if it shows one. `start` is a number that the item sets for itself.
    pub(super) fn label(
        &mut self,
        count: Count,
        style: Option<Node<'a, 'a>>,
        level: usize,
        start: Option<u32>,
    ) -> Option<Label> {
        let level = level.min(LEVELS - 1);
        let first =
            |level| level_style(style, level).and_then(|part| number(part, "start-value")).unwrap_or(1);
        let numbers = &mut self.numbering.counts[count.0];
        // In a consecutive list, an item of any level follows the one before it.
        let is_consecutive = style.and_then(|style| flag(style, "consecutive-numbering")) == Some(true);
        let start = start.or_else(|| {
            numbers.iter().flatten().last().filter(|_| is_consecutive).map(|last| last.saturating_add(1))
        });
        numbers[level] =
            Some(start.or(numbers[level].map(|last| last.saturating_add(1))).unwrap_or_else(|| first(level)));
        numbers[level + 1..].fill(None);
        // A level that was skipped counts as begun: 1.1 comes without a 1, and is followed by 2.
        let numbers: Vec<u32> =
            (0..=level).map(|level| *numbers[level].get_or_insert_with(|| first(level))).collect();
        let Some(part) = level_style(style, level) else { return Some(Label::Bullet) };
        match name(part) {
            "list-level-style-image" => return Some(Label::Bullet),
            "list-level-style-bullet" => {
                let font = part
                    .children()
                    .find_map(|group| attribute(group, "font-name").or(attribute(group, "font-family")));
                let sign = attribute(part, "bullet-char").unwrap_or_default();
                return Some(symbols::bullet(self.styles.font(font.unwrap_or_default()), sign));
            }
            _ => {}
        }
        let is_legal = flag(part, "is-legal") == Some(true);
        let mut numeral = |at: usize| match level_style(style, at) {
            Some(_) if is_legal => numbers[at].to_string(),
            Some(part) => self.numeral(part, numbers[at]),
            None => String::new(),
        };
        let label = match attribute(part, "num-list-format") {
            // LibreOffice's own pattern, such as `%1%.%2%)`.
            Some(pattern) => (0..LEVELS).fold(pattern.to_owned(), |label, at| {
                let mark = format!("%{}%", at + 1);
                let shown = if at <= level && label.contains(&mark) { numeral(at) } else { String::new() };
                label.replace(&mark, &shown)
            }),
            None => {
                let shown = number(part, "display-levels").unwrap_or(1).clamp(1, level + 1);
                let numerals: Vec<_> =
                    (level + 1 - shown..=level).map(numeral).filter(|text| !text.is_empty()).collect();
                let affix = |name| attribute(part, name).unwrap_or_default();
                format!("{}{}{}", affix("num-prefix"), numerals.join("."), affix("num-suffix"))
            }
        };
        Some(label.trim().to_owned()).filter(|label| !label.is_empty()).map(Label::Text)
    }

    fn numeral(&mut self, level: Node<'a, 'a>, number: u32) -> String {
        let format = attribute(level, "num-format").unwrap_or_default();
        let letters = if flag(level, "num-letter-sync") == Some(true) {
            Numerals::Letters
        } else {
            Numerals::Alphabetic
        };
        // Beside ODF's own five, a format is named by its first numbers: `01, 02, 03, ...`.
        let numerals = match format.split(',').next().unwrap_or_default().trim() {
            "" => return String::new(),
            "1" => Numerals::Decimal(1),
            "a" => letters(numerals::LOWER_LATIN),
            "A" => letters(numerals::UPPER_LATIN),
            "i" => Numerals::LowerRoman,
            "I" => Numerals::UpperRoman,
            padded @ ("01" | "001" | "0001" | "00001") => Numerals::Decimal(padded.len()),
            "1st" => Numerals::Ordinal,
            "One" => Numerals::CardinalWords,
            "First" => Numerals::OrdinalWords,
            "①" => Numerals::Signs(numerals::CIRCLED),
            "１" => Numerals::Digits(numerals::FULL_WIDTH),
            "١" => Numerals::Digits("٠١٢٣٤٥٦٧٨٩"),
            "۱" => Numerals::Digits("۰۱۲۳۴۵۶۷۸۹"),
            "१" => Numerals::Digits(numerals::HINDI_DIGITS),
            "一" => Numerals::Chinese,
            "甲" => Numerals::Signs("甲乙丙丁戊己庚辛壬癸"),
            "ก" => Numerals::Letters(numerals::THAI_LETTERS),
            "א" if format.contains('י') => Numerals::Hebrew,
            "א" => Numerals::Letters(numerals::HEBREW_LETTERS),
            "أ" if format.contains('ج') => Numerals::Letters(numerals::ARABIC_ABJAD),
            "أ" => Numerals::Letters(numerals::ARABIC_LETTERS),
            _ => {
                self.warnings.name("Numbers in these formats are given in digits", format);
                Numerals::Decimal(1)
            }
        };
        numerals.format(number)
    }
}
