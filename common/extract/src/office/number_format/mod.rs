//! Excel's number formats, such as `#,##0.00;(#,##0.00)` and `d mmm yyyy`, which cells and charts use. The decimal
//! point and the thousands separator belong to the reader's system and not to the file, so they are always English.

mod built_in;
mod code;
mod dates;
mod decimal;
mod locale;
mod numbers;
#[cfg(test)]
mod tests;

pub use built_in::built_in;
pub use code::is_general;
use code::{Comparison, Condition, Section, Token};
pub use dates::serial;
pub use decimal::{general, is_residue};

/// Excel's limit is 255 characters. A longer code is read as `General`.
const MAX_CODE_BYTES: usize = 1024;

/// `value` as the format `code` displays it. `is_1904` says that dates count from 1904.
pub fn display(value: f64, code: &str, is_1904: bool) -> String {
    NumberFormat::parse(code).show(value, is_1904).text
}

/// The default is `General`.
#[derive(Debug, Default)]
pub struct NumberFormat {
    /// For positive numbers, negative numbers and zero, unless they have conditions.
    numbers: Vec<Section>,
    text: Option<Section>,
}

#[derive(Debug, PartialEq)]
pub struct Shown {
    /// Without the spaces that only align it. Empty if the format hides the value.
    pub text: String,
    /// The number, or the date in ISO form, where `text` rounds it, hides a part of it or is ambiguous.
    pub exact: Option<String>,
}

impl Shown {
    fn exactly(text: String) -> Shown {
        Shown { text, exact: None }
    }

    /// Such as `12.35 (12.3456)`.
    pub fn with_exact(self) -> String {
        match self.exact {
            Some(exact) if !self.text.is_empty() && exact != self.text => format!("{} ({exact})", self.text),
            _ => self.text,
        }
    }
}

impl NumberFormat {
    pub fn parse(code: &str) -> NumberFormat {
        if code.len() > MAX_CODE_BYTES || is_general(code) {
            return NumberFormat::default();
        }
        let mut numbers = code::sections(code);
        numbers.truncate(4);
        let ends_with_text = numbers.len() == 4 || numbers.last().is_some_and(Section::is_for_text);
        let text = if ends_with_text { numbers.pop() } else { None };
        NumberFormat { numbers, text }
    }

    pub fn show(&self, value: f64, is_1904: bool) -> Shown {
        let Some((section, is_signed)) = self.section_for(value).filter(|_| value.is_finite()) else {
            return Shown::exactly(general(value));
        };
        let mut shown = if section.is_date() {
            dates::show(section, value, is_signed, is_1904)
        } else {
            numbers::show(section, value, is_signed)
        };
        if shown.text.starts_with(' ') || shown.text.ends_with(' ') || shown.text.contains("  ") {
            shown.text = shown.text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        }
        shown
    }

    pub fn is_date(&self) -> bool {
        self.numbers.first().is_some_and(Section::is_date)
    }

    pub fn has_section_for_zero(&self) -> bool {
        self.numbers.len() >= 3
    }

    /// As `;;;` does.
    pub fn hides_everything(&self) -> bool {
        self.text.is_some() && self.numbers.iter().chain(&self.text).all(|section| section.tokens.is_empty())
    }

    /// What the format puts before and after a text. None if it does not show the text, but only `before`.
    pub fn around_text(&self) -> (String, Option<String>) {
        let Some(section) = &self.text else { return (String::new(), Some(String::new())) };
        let mut sides = section
            .tokens
            .splitn(2, |token| matches!(token, Token::Text | Token::General))
            .map(|side| side.iter().map(Token::literal).collect::<String>());
        let before = sides.next().unwrap_or_default().trim_start().to_owned();
        (before, sides.next().map(|after| after.trim_end().to_owned()))
    }

    /// The section, and whether it gets a minus sign. A section for negative numbers alone writes its own.
    fn section_for(&self, value: f64) -> Option<(&Section, bool)> {
        let from_zero = |comparison| Some(Condition { comparison, bound: 0.0 });
        let first = self.numbers.first()?.condition;
        self.numbers.iter().enumerate().find_map(|(at, section)| {
            let condition = section.condition.or(match (at, self.numbers.len()) {
                (0, 2) => from_zero(Comparison::AtLeast),
                (0, 3) => from_zero(Comparison::Above),
                (1, 3) => from_zero(Comparison::Below),
                _ => None,
            });
            let is_for_negatives = match condition {
                Some(condition) => condition.is_only_for_negatives(),
                None => at == 1 && first.is_none_or(Condition::leaves_only_negatives),
            };
            condition.is_none_or(|condition| condition.holds(value)).then_some((section, !is_for_negatives))
        })
    }
}
