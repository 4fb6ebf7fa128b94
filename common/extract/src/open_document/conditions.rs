//! The conditions that hide text, such as `ooow:Status == "draft"`. Writer works them out when it opens a file, and
//! the results that the file stores are often stale or missing.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;
use roxmltree::Node;

use super::{Reader, characters};
use crate::xml::{attribute, flag};

/// Real conditions have a few words, and parentheses are read by recursion.
const MAX_CONDITION_BYTES: usize = 1000;

impl<'a> Reader<'a, '_> {
    /// Keeps the value that a user field declares or a variable is set to.
    pub(super) fn set_variable(&mut self, field: Node<'a, 'a>) {
        let value =
            ["string-value", "value", "boolean-value"].into_iter().find_map(|name| attribute(field, name));
        if let Some(name) = attribute(field, "name") {
            self.variables
                .insert(name.to_lowercase(), value.map_or_else(|| characters(field), str::to_owned));
        }
    }

    /// Whether the condition of a section or a field hides it. One that cannot be worked out has its stored result.
    pub(super) fn condition_hides(&self, owner: Node<'a, 'a>) -> bool {
        self.condition(owner).unwrap_or_else(|| flag(owner, "is-hidden") == Some(true))
    }

    /// Nothing if the condition calculates, or asks a database.
    pub(super) fn condition(&self, owner: Node<'a, 'a>) -> Option<bool> {
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""[^"]*"|[\w.]+|[=!<>]=|<>|&&|\|\||\S"#).expect("a valid pattern"));
        let condition =
            attribute(owner, "condition").filter(|condition| condition.len() <= MAX_CONDITION_BYTES)?;
        let tokens: Vec<_> =
            TOKEN.find_iter(condition.trim_start_matches("ooow:")).map(|token| token.as_str()).collect();
        self.holds(&tokens)
    }

    fn holds(&self, tokens: &[&str]) -> Option<bool> {
        let is =
            |token: &str, spellings: &[&str]| spellings.iter().any(|word| word.eq_ignore_ascii_case(token));
        let outside_parentheses = |spellings: &[&str]| {
            let mut depth = 0;
            tokens.iter().position(|token| {
                depth += i32::from(*token == "(") - i32::from(*token == ")");
                depth == 0 && is(token, spellings)
            })
        };
        if let Some(at) = outside_parentheses(&["or", "||"]) {
            return Some(self.holds(&tokens[..at])? | self.holds(&tokens[at + 1..])?);
        }
        if let Some(at) = outside_parentheses(&["and", "&&"]) {
            return Some(self.holds(&tokens[..at])? & self.holds(&tokens[at + 1..])?);
        }
        match tokens {
            ["(", inner @ .., ")"] => self.holds(inner),
            [not, rest @ ..] if is(not, &["not", "!"]) => self.holds(rest).map(|holds| !holds),
            [lone] => self
                .operand(lone)
                .map(|value| as_number(value).map_or(!value.is_empty(), |number| number != 0.0)),
            [left, operator, right] => {
                let (left, right) = self.operand(left).zip(self.operand(right))?;
                let order = match as_number(left).zip(as_number(right)) {
                    Some((left, right)) => left.partial_cmp(&right)?,
                    None => left.cmp(right),
                };
                let test = match operator.to_ascii_lowercase().as_str() {
                    "==" | "eq" => Ordering::is_eq,
                    "!=" | "<>" | "neq" => Ordering::is_ne,
                    "<" | "l" => Ordering::is_lt,
                    "<=" | "leq" => Ordering::is_le,
                    ">" | "g" => Ordering::is_gt,
                    ">=" | "geq" => Ordering::is_ge,
                    _ => return None,
                };
                Some(test(order))
            }
            _ => None,
        }
    }

    fn operand<'t>(&'t self, token: &'t str) -> Option<&'t str> {
        match token.strip_prefix('"') {
            Some(quoted) => quoted.strip_suffix('"'),
            None if as_number(token).is_some() => Some(token),
            None => self.variables.get(&token.to_lowercase()).map(String::as_str),
        }
    }
}

fn as_number(value: &str) -> Option<f64> {
    match value.to_ascii_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        digits => digits.parse().ok(),
    }
}
