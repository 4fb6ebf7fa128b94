//! Java's date patterns, such as `EEEE d MMMM yyyy, HH:mm`.

mod format;
mod parse;

use common::text::quoted;
use common::{Error, Result};

pub const MAX_CHARS: usize = 200;
const DEFAULT: &str = "yyyy-MM-dd'T'HH:mm:ssXXX";

pub struct Pattern(Vec<Item>);

enum Item {
    Literal(char),
    Field {
        letter: char,
        count: usize,
    },
    /// `[...]`: always written, and read if it is there.
    Optional(Pattern),
}

impl Pattern {
    pub fn new(typed: Option<&str>) -> Result<Pattern> {
        let typed = typed.unwrap_or(DEFAULT);
        let source = match typed.to_ascii_lowercase().as_str() {
            "iso" | "iso8601" => DEFAULT,
            "date" => "yyyy-MM-dd",
            "time" => "HH:mm:ss",
            _ => typed,
        };
        let bad = |problem: &str| {
            Error::argument(format!(
                "The pattern {} {problem}. Write it as Java does: yyyy-MM-dd 'at' HH:mm.",
                quoted(typed)
            ))
        };
        if ["%Y", "%d", "%H", "%m"].iter().any(|directive| source.contains(directive)) {
            return Err(bad("is for strftime"));
        }
        let has = |letter: char| source.split('\'').step_by(2).any(|unquoted| unquoted.contains(letter));
        // Nobody who writes `YYYY-MM-DD` means a week's year and a day of the year.
        let meant = |letter| match letter {
            'Y' if !has('w') => 'y',
            'D' if has('M') && !has('d') => 'd',
            other => other,
        };
        let (mut items, mut outer) = (Vec::new(), Vec::new());
        let mut in_quotes = false;
        let mut chars = source.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\'' if chars.next_if_eq(&'\'').is_some() => items.push(Item::Literal('\'')),
                '\'' => in_quotes = !in_quotes,
                _ if in_quotes => items.push(Item::Literal(c)),
                '[' => outer.push(std::mem::take(&mut items)),
                ']' => {
                    let inner =
                        std::mem::replace(&mut items, outer.pop().ok_or_else(|| bad("has a stray `]`"))?);
                    items.push(Item::Optional(Pattern(inner)));
                }
                letter if letter.is_ascii_alphabetic() => {
                    let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&letter)).count();
                    if count > longest_run(letter) {
                        return Err(bad(&format!(
                            "has the unknown field `{}`",
                            letter.to_string().repeat(count)
                        )));
                    }
                    items.push(Item::Field { letter: meant(letter), count });
                }
                _ => items.push(Item::Literal(c)),
            }
        }
        if in_quotes || !outer.is_empty() {
            Err(bad("lacks a closing quote or bracket"))
        } else {
            Ok(Pattern(items))
        }
    }
}

fn longest_run(letter: char) -> usize {
    match letter {
        'y' | 'u' | 'Y' | 'S' | 'n' | 'A' => 9,
        'G' | 'M' | 'L' | 'E' | 'e' | 'c' | 'Z' | 'X' | 'x' => 5,
        'z' | 'v' | 'O' => 4,
        'D' | 'Q' | 'q' => 3,
        'd' | 'H' | 'h' | 'k' | 'K' | 'm' | 's' | 'w' | 'V' => 2,
        'a' | 'F' => 1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use jiff::ZonedDateTime;
    use jiff::tz::TimeZone;

    use super::*;
    use crate::names::Locale;

    fn moment() -> ZonedDateTime {
        "2027-01-03T15:04:05.678[Asia/Kolkata]".parse().unwrap()
    }

    #[test]
    fn fields_are_written_as_java_writes_them() {
        for (pattern, locale, expected) in [
            ("iso", "en", "2027-01-03T15:04:05+05:30"),
            ("EEE, MMM d ''yy 'at' h:mm a", "en", "Sun, Jan 3 '27 at 3:04 PM"),
            ("EEEE d MMMM", "pt_PT.UTF-8", "domingo 3 janeiro"),
            ("yyyy年M月d日 EEEE", "ja", "2027年1月3日 日曜日"),
            ("YYYY-MM-DD", "en", "2027-01-03"),
            ("YYYY-'W'ww-e DDD QQQ", "en", "2026-W53-7 003 Q1"),
            ("kk KK[:ss.SSS] S", "en", "15 03:05.678 6"),
            (
                "X XX Z ZZZZ O VV z zzzz",
                "en",
                "+0530 +0530 +0530 GMT+05:30 GMT+5:30 Asia/Kolkata IST India Standard Time",
            ),
        ] {
            assert_eq!(
                Pattern::new(Some(pattern)).unwrap().format(&moment(), &Locale::parse(Some(locale)).unwrap()),
                expected
            );
        }
    }

    #[test]
    fn what_is_written_can_be_read() {
        for (pattern, locale) in [
            ("yyyyMMddHHmmssSSS", "en"),
            ("EEEE, d. MMMM yyyy HH:mm:ss.SSS xxx", "de"),
            ("MMM d yy h:mm:ss.SSS a VV", "en"),
            ("yyyy DDD[ HH:mm:ss.SSS] Z", "fr"),
        ] {
            let (pattern, locale) =
                (Pattern::new(Some(pattern)).unwrap(), Locale::parse(Some(locale)).unwrap());
            assert_eq!(
                pattern.parse(&pattern.format(&moment(), &locale), &locale, &TimeZone::UTC).unwrap().local,
                moment().datetime()
            );
        }
    }

    #[test]
    fn mistakes_are_errors() {
        for pattern in ["yyyy-MM-ddTHH", "'open", "[yyyy", "%Y-%m-%d", "ddd"] {
            assert!(Pattern::new(Some(pattern)).is_err(), "{pattern}");
        }
        let english = Locale::parse(None).unwrap();
        for (pattern, text) in [
            ("dd/MM/yyyy", "31/02/2027"),
            ("dd/MM/yyyy", "01/02/2027 extra"),
            ("dd/MM/yyyy", "01/02/27"),
            ("yyyy-MM-dd hh:mm", "2027-01-03 03:04"),
            ("EEE yyyy-MM-dd", "Mon 2027-01-03"),
            ("MM-dd", "01-03"),
        ] {
            assert!(
                Pattern::new(Some(pattern)).unwrap().parse(text, &english, &TimeZone::UTC).is_err(),
                "{text}"
            );
        }
        assert!(Locale::parse(Some("zz")).is_err() && Locale::parse(Some("not a tag")).is_err());
    }
}
