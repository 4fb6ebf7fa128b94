//! The grammar of a format code.

use super::locale::Locale;

/// The names of `General` in Japanese, Chinese and Korean, which a unit may follow.
const EAST_ASIAN_GENERAL: [&str; 3] = ["G/標準", "G/通用格式", "G/표준"];

#[derive(Debug, Default)]
pub struct Section {
    pub tokens: Vec<Token>,
    pub condition: Option<Condition>,
    pub locale: Locale,
    pub groups_thousands: bool,
    /// The power of ten by which percent signs and trailing commas scale the number.
    pub percent_scale: i32,
    pub comma_scale: i32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    Literal(String),
    /// `0`, `#` or `?`.
    Digit(char),
    Point,
    Comma,
    Exponent {
        letter: char,
        shows_plus: bool,
    },
    /// A fraction's bar, with its denominator if that is fixed.
    Bar(Option<u32>),
    /// `@`.
    Text,
    General,
    /// A part of a date or time, with its letters as they are written.
    Date(DatePart, String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DatePart {
    Era,
    EraYear,
    BuddhistYear,
    Year,
    Month,
    Day,
    Weekday,
    Hour,
    Minute,
    Second,
    /// `[h]`, `[m]` or `[s]`, with the seconds in one.
    Elapsed(u32),
    HalfOfDay,
}

#[derive(Debug, Clone, Copy)]
pub struct Condition {
    pub comparison: Comparison,
    pub bound: f64,
}

#[derive(Debug, Clone, Copy)]
pub enum Comparison {
    Below,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Above,
}

impl Condition {
    fn parse(text: &str) -> Option<Condition> {
        use Comparison::*;
        let signs =
            [("<=", AtMost), (">=", AtLeast), ("<>", Unequal), ("<", Below), (">", Above), ("=", Equal)];
        signs.into_iter().find_map(|(sign, comparison)| {
            Some(Condition { comparison, bound: text.strip_prefix(sign)?.trim().parse().ok()? })
        })
    }

    pub fn holds(self, value: f64) -> bool {
        match self.comparison {
            Comparison::Below => value < self.bound,
            Comparison::AtMost => value <= self.bound,
            Comparison::Equal => value == self.bound,
            Comparison::Unequal => value != self.bound,
            Comparison::AtLeast => value >= self.bound,
            Comparison::Above => value > self.bound,
        }
    }

    pub fn is_only_for_negatives(self) -> bool {
        match self.comparison {
            Comparison::Below => self.bound <= 0.0,
            Comparison::AtMost | Comparison::Equal => self.bound < 0.0,
            _ => false,
        }
    }

    pub fn leaves_only_negatives(self) -> bool {
        matches!(self.comparison, Comparison::AtLeast | Comparison::Above) && self.bound <= 0.0
    }
}

impl Token {
    pub fn is_digit(&self) -> bool {
        matches!(self, Token::Digit(_))
    }

    /// What the token shows in a place where it has no meaning.
    pub fn literal(&self) -> &str {
        match self {
            Token::Literal(text) | Token::Date(_, text) => text,
            Token::Digit('0') => "0",
            Token::Point => ".",
            Token::Comma => ",",
            Token::Bar(_) => "/",
            _ => "",
        }
    }

    pub fn date_part(&self) -> Option<DatePart> {
        match self {
            Token::Date(part, _) => Some(*part),
            _ => None,
        }
    }
}

/// Whether `code` sets no format. Charts name `General` in their author's language, such as `Standard` or
/// `Основной`, so that is what any lone word means whose letters are not all those of a date.
pub fn is_general(code: &str) -> bool {
    let code = code.trim();
    let is_european_letter = |c: char| c.is_alphabetic() && c < '\u{530}';
    let is_of_date = |c: char| "TZ".contains(c) || "abdeghmsy".contains(c.to_ascii_lowercase());
    code.is_empty()
        || EAST_ASIAN_GENERAL.contains(&code)
        || (code.chars().all(is_european_letter) && !code.chars().all(is_of_date))
}

pub fn sections(code: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut rest = Some(code);
    while let Some(code) = rest {
        let mut section = Section::default();
        rest = section.read(code);
        sections.push(section);
    }
    sections
}

impl Section {
    pub fn is_date(&self) -> bool {
        self.tokens.iter().any(|token| token.date_part().is_some())
    }

    pub fn is_for_text(&self) -> bool {
        self.tokens.contains(&Token::Text) && !self.tokens.iter().any(Token::is_digit) && !self.is_date()
    }

    /// Reads up to the next `;`, and gives what follows that.
    fn read<'c>(&mut self, mut code: &'c str) -> Option<&'c str> {
        let mut has_bare_word = false;
        while let Some(first) = code.chars().next().filter(|first| *first != ';') {
            let count = self.tokens.len();
            code = &code[self.read_token(first, code)..];
            has_bare_word |= first.is_ascii_alphabetic()
                && !"TZ".contains(first)
                && matches!(self.tokens.get(count), Some(Token::Literal(_)));
        }
        // Programs write units without quotes, as in `0.0 m` or `USD #,##0`, and those letters are no date.
        let first = self.tokens.iter().find(|token| token.is_digit() || token.date_part().is_some());
        let is_number = first.is_some_and(Token::is_digit)
            || self.tokens.iter().any(|token| matches!(token, Token::Digit('#' | '?') | Token::General))
            || (has_bare_word && self.tokens.iter().any(Token::is_digit));
        if is_number || !self.is_date() {
            self.settle_number();
        } else {
            self.find_minutes();
        }
        code.strip_prefix(';')
    }

    /// Reads the token at the start of `code`, and gives its length.
    fn read_token(&mut self, first: char, code: &str) -> usize {
        let rest = &code[first.len_utf8()..];
        let next = &rest[..rest.chars().next().map_or(0, char::len_utf8)];
        let starts_with = |word: &str| code.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
        let literal = |text: &str| Token::Literal(text.to_owned());
        let follows_digit = self.tokens.iter().any(Token::is_digit);
        let (token, length) = match first {
            '"' => {
                let text = rest.split('"').next().unwrap_or_default();
                (literal(text), code.len().min(text.len() + 2))
            }
            '[' => {
                let inside = rest.split(']').next().unwrap_or_default();
                self.read_brackets(inside);
                return code.len().min(inside.len() + 2);
            }
            '\\' => (literal(next), 1 + next.len()),
            '_' => (literal(" "), 1 + next.len()),
            // What fills the cell's width only has to keep two words apart.
            '*' => {
                let after_sign = matches!(self.tokens.last(), Some(Token::Literal(text)) if !text.ends_with(char::is_alphanumeric));
                (literal(if after_sign { "" } else { " " }), 1 + next.len())
            }
            '0' | '#' | '?' => (Token::Digit(first), 1),
            '.' => (Token::Point, 1),
            ',' => (Token::Comma, 1),
            '@' => (Token::Text, 1),
            '%' => {
                self.percent_scale += 2;
                (literal("%"), 1)
            }
            '/' if follows_digit => {
                let digits = rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len());
                let denominator = rest[..digits].parse().ok().filter(|_| next != "0");
                (Token::Bar(denominator), if denominator.is_some() { 1 + digits } else { 1 })
            }
            'E' | 'e' if follows_digit && matches!(next, "+" | "-") => {
                (Token::Exponent { letter: first, shows_plus: next == "+" }, 2)
            }
            'B' if matches!(next, "1" | "2") => {
                self.locale.is_iso |= next == "2";
                return 2;
            }
            'G' if let Some(name) = EAST_ASIAN_GENERAL.into_iter().find(|name| starts_with(name)) => {
                (Token::General, name.len())
            }
            _ if starts_with("General") => (Token::General, "General".len()),
            _ => match ["AM/PM", "A/P", "上午/下午"].into_iter().find(|word| starts_with(word)) {
                Some(word) => (Token::Date(DatePart::HalfOfDay, code[..word.len()].to_owned()), word.len()),
                None => letters(first, code),
            },
        };
        self.tokens.push(token);
        length
    }

    /// Colours and native numerals are passed over.
    fn read_brackets(&mut self, inside: &str) {
        if let Some(currency) = inside.strip_prefix('$') {
            let (symbol, locale) = currency.split_once('-').unwrap_or((currency, ""));
            self.locale = Locale::parse(locale);
            if !symbol.is_empty() {
                self.tokens.push(Token::Literal(symbol.to_owned()));
            }
        } else if let Some(condition) = Condition::parse(inside) {
            self.condition = Some(condition);
        }
        for (letter, seconds) in [('h', 3600), ('m', 60), ('s', 1)] {
            if !inside.is_empty() && inside.chars().all(|c| c.eq_ignore_ascii_case(&letter)) {
                self.tokens.push(Token::Date(DatePart::Elapsed(seconds), inside.to_owned()));
            }
        }
    }

    /// A comma between digits groups thousands, and one after them divides by a thousand.
    fn settle_number(&mut self) {
        let mut tokens: Vec<Token> = Vec::with_capacity(self.tokens.len());
        for (at, token) in self.tokens.iter().enumerate() {
            match token {
                Token::Date(_, letters) => tokens.push(Token::Literal(letters.clone())),
                Token::Comma
                    if tokens.last().is_some_and(|last| last.is_digit() || *last == Token::Point) =>
                {
                    if self.tokens[at..]
                        .iter()
                        .find(|next| **next != Token::Comma)
                        .is_some_and(Token::is_digit)
                    {
                        self.groups_thousands = true;
                    } else {
                        self.comma_scale -= 3;
                    }
                }
                _ => tokens.push(token.clone()),
            }
        }
        self.tokens = tokens;
    }

    /// `m` means minutes after hours or before seconds, and otherwise the month.
    fn find_minutes(&mut self) {
        use DatePart::{Elapsed, Hour, Minute, Month, Second};
        for at in 0..self.tokens.len() {
            let before = self.tokens[..at].iter().rev().find_map(Token::date_part);
            let after = self.tokens[at + 1..].iter().find_map(Token::date_part);
            if let Token::Date(part @ Month, letters) = &mut self.tokens[at]
                && letters.len() <= 2
                && (matches!(before, Some(Hour | Elapsed(3600)))
                    || matches!(after, Some(Second | Elapsed(1))))
            {
                *part = Minute;
            }
        }
    }
}

/// A run of one of a date's letters, or else one literal character.
fn letters(first: char, code: &str) -> (Token, usize) {
    let run = code.find(|c: char| !c.eq_ignore_ascii_case(&first)).unwrap_or(code.len());
    let part = match first.to_ascii_lowercase() {
        'g' => DatePart::Era,
        'e' => DatePart::EraYear,
        'b' => DatePart::BuddhistYear,
        'y' => DatePart::Year,
        'm' => DatePart::Month,
        'd' | 'a' if run >= 3 => DatePart::Weekday,
        'd' => DatePart::Day,
        'h' => DatePart::Hour,
        's' => DatePart::Second,
        _ => return (Token::Literal(first.to_string()), first.len_utf8()),
    };
    (Token::Date(part, code[..run].to_owned()), run)
}
