//! JSON that is passed on.

use serde_json::Value;

/// More than a double holds.
const MAX_DIGITS: usize = 17;

/// `text` parsed, unless that could change a number in it. The error says why not.
pub fn parse_exactly(text: &str) -> Result<Value, String> {
    let value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let unescaped = text.replace("\\\\", "").replace("\\\"", "");
    let mut numbers = unescaped
        .split('"')
        .step_by(2)
        .flat_map(|outside| outside.split(|c: char| !c.is_ascii_digit() && !"-.".contains(c)));
    let is_inexact = |number: &str| {
        let digits = number.trim_start_matches(['-', '0', '.']).replace('.', "");
        digits.len() > MAX_DIGITS && number.parse::<i64>().is_err() && number.parse::<u64>().is_err()
    };
    if numbers.any(is_inexact) { Err("it has a number that would lose digits".to_owned()) } else { Ok(value) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_numbers_are_not_rounded() {
        assert!(
            super::parse_exactly(
                r#"[18446744073709551615, 0.30000000000000004, "\\\" 12345678901234567890123"]"#
            )
            .is_ok()
        );
        assert!(
            super::parse_exactly("[12345678901234567890123]").is_err()
                && super::parse_exactly("0.1234567890123456789").is_err()
        );
    }
}
