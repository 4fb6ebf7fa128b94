//! A number in a section of digit placeholders: plain, scientific or as a fraction.

use super::Shown;
use super::code::{Section, Token};
use super::decimal::{Decimal, general, is_residue};

/// A number without its sign.
struct Written {
    text: String,
    is_exact: bool,
    is_zero: bool,
}

pub fn show(section: &Section, value: f64, is_signed: bool) -> Shown {
    let tokens = &section.tokens[..];
    let exponent = tokens.iter().position(|token| matches!(token, Token::Exponent { .. }));
    let written = if tokens.contains(&Token::General) || !tokens.iter().any(Token::is_digit) {
        words(tokens, value.abs())
    } else if let Some(exponent) = exponent {
        scientific(section, exponent, value)
    } else {
        fraction(section, value.abs()).unwrap_or_else(|| plain(section, value))
    };
    let mut text = written.text;
    if value < 0.0 && is_signed && !written.is_zero {
        text = format!("-{}", text.trim_start());
    }
    // A colour alone may tell a negative number from a positive one.
    let hides_sign = value < 0.0 && !written.is_zero && !text.contains(['-', '−', '–', '(']);
    let is_exact = written.is_exact || (written.is_zero && is_residue(value));
    Shown { text, exact: (hides_sign || !is_exact).then(|| general(value)) }
}

/// A section without digit placeholders, such as `General" kg"` or `"Yes"`.
fn words(tokens: &[Token], value: f64) -> Written {
    let is_number = |token: &Token| matches!(token, Token::General | Token::Text);
    let number = general(value);
    let text: String =
        tokens.iter().map(|token| if is_number(token) { &number } else { token.literal() }).collect();
    let has_number = tokens.iter().any(is_number);
    let is_dash_for_zero = value == 0.0 && !text.contains(char::is_alphabetic);
    Written { text, is_exact: has_number || is_dash_for_zero, is_zero: !has_number }
}

fn count_digits(tokens: &[Token]) -> i32 {
    tokens.iter().filter(|token| token.is_digit()).count() as i32
}

/// The second part starts with the point.
fn split_at_point(tokens: &[Token]) -> (&[Token], &[Token]) {
    tokens.split_at(tokens.iter().position(|token| *token == Token::Point).unwrap_or(tokens.len()))
}

fn plain(section: &Section, value: f64) -> Written {
    let scale = section.percent_scale + section.comma_scale;
    let places = count_digits(split_at_point(&section.tokens).1);
    let unrounded = Decimal::new(value).scaled(scale);
    let shown = unrounded.clone().rounded(places);
    let is_whole_value = shown == unrounded
        || shown == Decimal::without_noise(value).scaled(scale)
        || Decimal::before_single_precision(value).is_some_and(|meant| shown == meant.scaled(scale));
    Written {
        text: decimal(&section.tokens, &shown, section.groups_thousands),
        is_exact: is_whole_value && (section.comma_scale == 0 || value == 0.0),
        is_zero: shown.is_zero(),
    }
}

fn scientific(section: &Section, at: usize, value: f64) -> Written {
    let (mantissa, exponent) = section.tokens.split_at(at);
    let (whole, fraction) = split_at_point(mantissa);
    let number = Decimal::new(value).scaled(section.percent_scale);
    // With several digits before the point, the exponent is a multiple of their count, as in engineering.
    let power_of = |number: &Decimal| match count_digits(whole) {
        0 => number.magnitude() + 1,
        step => number.magnitude().div_euclid(step) * step,
    };
    let shown = number.clone().rounded(count_digits(fraction) - power_of(&number));
    let power = power_of(&shown);
    let is_exact = shown == Decimal::without_noise(value).scaled(section.percent_scale);
    let mut text = decimal(mantissa, &shown.scaled(-power), section.groups_thousands);
    if let Some(Token::Exponent { letter, shows_plus }) = exponent.first() {
        text.push(*letter);
        if power < 0 || *shows_plus {
            text.push(if power < 0 { '-' } else { '+' });
        }
    }
    text += &integer(exponent, power.abs().to_string().chars(), false);
    Written { text, is_exact, is_zero: value == 0.0 }
}

/// None if the section has no bar between digits.
fn fraction(section: &Section, value: f64) -> Option<Written> {
    let tokens = &section.tokens[..];
    let (bar, fixed) = tokens.iter().enumerate().find_map(|(at, token)| match token {
        Token::Bar(fixed) => Some((at, *fixed)),
        _ => None,
    })?;
    let top_end = tokens[..bar].iter().rposition(Token::is_digit)? + 1;
    let top_start = tokens[..top_end].iter().rposition(|token| !token.is_digit()).map_or(0, |at| at + 1);
    let bottom_end = match fixed {
        Some(_) => bar + 1,
        None => tokens.iter().rposition(Token::is_digit).filter(|last| *last > bar)? + 1,
    };
    let before = &tokens[..top_start];
    let has_whole = count_digits(before) > 0;
    let value = value * 10f64.powi(section.percent_scale);
    let mut whole = if has_whole { value.trunc() } else { 0.0 };
    let (mut top, bottom) = match fixed.map(f64::from) {
        Some(bottom) => (((value - whole) * bottom).round(), bottom),
        None => convergent(value - whole, 10f64.powi(count_digits(&tokens[bar..]).min(7)) - 1.0),
    };
    let shown = whole + top / bottom;
    if has_whole && top == bottom {
        whole += 1.0;
        top = 0.0;
    }
    let whole =
        if shown == 0.0 && has_whole { "0".to_owned() } else { Decimal::new(whole).whole().collect() };
    let mut text = integer(before, whole.chars(), section.groups_thousands);
    if top > 0.0 || !has_whole {
        text += &integer(&tokens[top_start..top_end], format!("{top}").chars(), false);
        text += &format!("/{bottom}");
    }
    text.extend(tokens[bottom_end..].iter().map(Token::literal));
    Some(Written { text, is_exact: (shown - value).abs() <= value * 1e-14, is_zero: shown == 0.0 })
}

/// Excel takes the last convergent of the continued fraction that fits, even if another fraction is nearer.
fn convergent(value: f64, max_denominator: f64) -> (f64, f64) {
    let mut previous = (1.0, 0.0);
    let mut current = (value.floor(), 1.0);
    let mut rest = value.fract();
    while rest > 1e-9 {
        let term = (1.0 / rest).floor();
        let next = (term * current.0 + previous.0, term * current.1 + previous.1);
        if next.1 > max_denominator {
            break;
        }
        rest = 1.0 / rest - term;
        previous = std::mem::replace(&mut current, next);
    }
    current
}

/// What a placeholder shows when the number has no digit for it.
fn padding(placeholder: char) -> Option<char> {
    match placeholder {
        '0' => Some('0'),
        '?' => Some(' '),
        _ => None,
    }
}

fn decimal(tokens: &[Token], number: &Decimal, groups_thousands: bool) -> String {
    let (whole, fraction) = split_at_point(tokens);
    let mut text = integer(whole, number.whole(), groups_thousands);
    let mut digits = number.fraction();
    for token in fraction {
        match token {
            Token::Digit(placeholder) => text.extend(digits.next().or(padding(*placeholder))),
            _ => text += token.literal(),
        }
    }
    text
}

/// Fills the placeholders from the right. The first one takes all the digits that are left.
fn integer(
    tokens: &[Token],
    digits: impl DoubleEndedIterator<Item = char>,
    groups_thousands: bool,
) -> String {
    let mut digits = digits.rev();
    let mut reversed = Vec::with_capacity(24);
    let mut count = 0;
    let mut push = |reversed: &mut Vec<char>, digit: char| {
        if groups_thousands && count > 0 && count % 3 == 0 && digit != ' ' {
            reversed.push(',');
        }
        reversed.push(digit);
        count += 1;
    };
    let first = tokens.iter().position(Token::is_digit);
    if first.is_none() {
        reversed.extend(digits.by_ref());
    }
    for (at, token) in tokens.iter().enumerate().rev() {
        let Token::Digit(placeholder) = token else {
            reversed.extend(token.literal().chars().rev());
            continue;
        };
        if let Some(digit) = digits.next().or(padding(*placeholder)) {
            push(&mut reversed, digit);
        }
        if Some(at) == first {
            for digit in digits.by_ref() {
                push(&mut reversed, digit);
            }
        }
    }
    reversed.into_iter().rev().collect()
}
