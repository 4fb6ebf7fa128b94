//! A cell's value beside the text that it displays.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use roxmltree::Node;

use crate::office::number_format::{general, is_residue};
use crate::xml::{attribute, flag, number};

/// The value of a cell for which the program that wrote the file stored no text.
pub fn plain(cell: Node<'_, '_>) -> Option<String> {
    Some(match attribute(cell, "value-type")? {
        "percentage" => format!("{}%", general(number::<f64>(cell, "value")? * 100.0)),
        "currency" => {
            format!("{} {}", general(number(cell, "value")?), attribute(cell, "currency").unwrap_or_default())
        }
        "date" => date(attribute(cell, "date-value")?),
        "time" => clock(seconds(attribute(cell, "time-value")?)?),
        "boolean" => flag(cell, "boolean-value")?.to_string().to_uppercase(),
        "string" => attribute(cell, "string-value")?.to_owned(),
        _ => general(number(cell, "value")?),
    })
}

/// The value of `cell`, where `shown` rounds it, hides a part of it or is ambiguous.
pub fn exact(cell: Node<'_, '_>, shown: &str) -> Option<String> {
    let is_error = cell.attributes().any(|kind| kind.name() == "value-type" && kind.value() == "error");
    let exact = match attribute(cell, "value-type").filter(|_| !is_error)? {
        "float" | "percentage" | "currency" if attribute(cell, "value")? != shown => {
            let value: f64 = number(cell, "value")?;
            let exact = general(value);
            (!is_residue(value) && !shows_number(shown, &exact)).then_some(exact)
        }
        "date" => Some(date(attribute(cell, "date-value")?)).filter(|date| !shows_date(shown, date)),
        "time" => {
            seconds(attribute(cell, "time-value")?).filter(|seconds| !shows_time(shown, *seconds)).map(clock)
        }
        _ => None,
    };
    exact.filter(|exact| exact != shown)
}

/// Only digits are compared, since the marks between them are those of the author's language.
fn shows_number(shown: &str, exact: &str) -> bool {
    let digits = |number: &str| {
        let mantissa = ["E+", "E-", "e+", "e-"]
            .iter()
            .find_map(|mark| number.split_once(mark))
            .map_or(number, |parts| parts.0);
        mantissa.chars().filter(char::is_ascii_digit).skip_while(|digit| *digit == '0').collect::<String>()
    };
    if exact == "0" {
        return digits(shown).is_empty() && (shown.contains('0') || !shown.contains(char::is_alphabetic));
    }
    let whole = exact.split('.').next().unwrap_or(exact);
    let is_scaled_down = digits(shown).len() < digits(whole).len() && !shown.contains(['E', 'e']);
    let hides_sign = exact.starts_with('-') && !shown.contains(['-', '−', '–', '(']);
    !is_scaled_down
        && !hides_sign
        && digits(shown).trim_end_matches('0') == digits(exact).trim_end_matches('0')
}

fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// Whether `shown` has the whole year, the month and the day such that none can be taken for another, and the time.
fn shows_date(shown: &str, iso: &str) -> bool {
    let (shown_numbers, parts) = (numbers(shown), numbers(iso));
    let [year, month, day, time @ ..] = &parts[..] else { return false };
    let words = shown.split(|c: char| !c.is_alphabetic());
    let names_month = words.clone().any(|word| word.chars().count() >= 3)
        && shown_numbers.len() >= 2
        && [[*day, *year], [*year, *day]].contains(&[shown_numbers[0], shown_numbers[1]]);
    let rest = match &shown_numbers[..] {
        [first, second, third, rest @ ..] if [first, second, third] == [year, month, day] => rest,
        [_, _, rest @ ..] if names_month => rest,
        _ => return false,
    };
    time.iter().enumerate().all(|(at, part)| {
        let found = rest.get(at).copied().unwrap_or(0);
        found == *part || (at == 0 && has_half_day(shown) && found % 12 == part % 12)
    })
}

fn has_half_day(shown: &str) -> bool {
    let shown = shown.to_ascii_uppercase();
    shown.ends_with("AM") || shown.ends_with("PM")
}

fn shows_time(shown: &str, seconds: i64) -> bool {
    let parts = numbers(shown);
    let whole = seconds.unsigned_abs();
    let total = |units: &[u64]| {
        parts
            .iter()
            .zip(units)
            .fold(0_u64, |sum, (part, unit)| sum.saturating_add(part.saturating_mul(*unit)))
    };
    let by_hours = total(&[3600, 60, 1]);
    let is_whole = by_hours == whole
        || total(&[60, 1]) == whole
        || (has_half_day(shown) && whole < 86_400 && by_hours % 43_200 == whole % 43_200);
    is_whole && (seconds >= 0 || shown.contains(['-', '−', '(']))
}

/// `2024-03-05T00:00:00` as `2024-03-05`, and any other time to the second.
fn date(value: &str) -> String {
    let (day, time) = value.split_once('T').unwrap_or((value, ""));
    match time.get(..8).unwrap_or(time) {
        "" | "00:00:00" => day.to_owned(),
        time => format!("{day} {time}"),
    }
}

/// A duration such as `PT36H05M00S`.
fn seconds(duration: &str) -> Option<i64> {
    let mut total = 0.0;
    for part in duration
        .trim_start_matches('-')
        .strip_prefix('P')?
        .replace('T', "")
        .split_inclusive(char::is_alphabetic)
    {
        let unit = [('D', 86_400.0), ('H', 3600.0), ('M', 60.0), ('S', 1.0)]
            .into_iter()
            .find(|(mark, _)| part.ends_with(*mark))?;
        total += part.trim_end_matches(unit.0).parse::<f64>().ok()? * unit.1;
    }
    Some(if duration.starts_with('-') { -total } else { total }.round() as i64)
}

fn clock(seconds: i64) -> String {
    let whole = seconds.unsigned_abs();
    format!(
        "{}{:02}:{:02}:{:02}",
        if seconds < 0 { "-" } else { "" },
        whole / 3600,
        whole / 60 % 60,
        whole % 60
    )
}

/// `$Stock.A1:.B2` as `Stock!A1:B2`, the form that formulas have in every format's text.
pub fn reference(cells: &str) -> String {
    let end = |end: &str| match end.rsplit_once('.') {
        Some(("", cell)) => cell.to_owned(),
        Some((sheet, cell)) => format!("{}!{cell}", sheet.trim_start_matches('$')),
        None => end.to_owned(),
    };
    cells.split(':').map(end).collect::<Vec<_>>().join(":")
}

/// `of:=SUM([.A1:.B2])` as it is typed: `=SUM(A1:B2)`.
pub fn formula(source: &str) -> String {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|\[([^\]]+)\]"#).expect("a valid pattern"));
    let body = source
        .split_once('=')
        .filter(|(prefix, _)| prefix.is_empty() || prefix.ends_with(':'))
        .map_or(source, |parts| parts.1);
    let body = PART.replace_all(body, |found: &Captures| match found.get(1) {
        Some(cells) => reference(cells.as_str()),
        None => found[0].to_owned(),
    });
    format!("={body}")
}
