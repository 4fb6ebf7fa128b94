//! `.env` files, as editors read them. No shell is involved, so `$`, `\` and inner quotes are plain characters.

use crate::coerce::Fitted;

/// An error completes a sentence that starts with the file's name.
pub fn pairs(text: &str) -> Fitted<Vec<(String, String)>> {
    let text = crate::decode::with_plain_line_ends(text);
    let (mut pairs, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let line = rest.lines().next().unwrap_or_default();
        let mut end = line.len();
        if !line.starts_with('#') {
            let number = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (name, value) = line
                .split_once('=')
                .map(|(name, value)| (name.strip_prefix("export ").unwrap_or(name).trim(), value))
                .filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace))
                .ok_or_else(|| format!("has no NAME=value on line {}.", number()))?;
            let start = line.len() - value.trim_start().len();
            let value = match in_quotes(&rest[start..]) {
                Some((value, length)) => {
                    end = start + length;
                    value
                }
                None => value.split(" #").next().unwrap_or_default().trim().to_owned(),
            };
            pairs.push((name.to_owned(), value));
        }
        rest = rest[end..].trim_start();
    }
    Ok(pairs)
}

/// The value, which may span lines, and how much of `text` it takes up.
fn in_quotes(text: &str) -> Option<(String, usize)> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let closing = text.match_indices(quote).skip(1).find(|(at, _)| {
        let after = text[at + 1..].lines().next().unwrap_or_default().trim_start();
        after.is_empty() || after.starts_with('#')
    });
    let end = closing?.0;
    let value = if quote == '"' { text[1..end].replace("\\n", "\n") } else { text[1..end].to_owned() };
    Some((value, end + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_literal() {
        for plain in
            ["pa$word1", "$2b$10$ab", r#"{"a":"b"}"#, "two words", r"C:\Users\new", "it's", "a#b=c", ""]
        {
            let file = format!("# Note\rexport A = {plain} # why\r\n\nB='{plain}'\n");
            assert_eq!(pairs(&file).unwrap(), [("A".into(), plain.into()), ("B".into(), plain.into())]);
        }
        assert_eq!(pairs("K=\"a\\nb\nc\" # key").unwrap(), [("K".into(), "a\nb\nc".into())]);
        assert_eq!(pairs("A=1\n\nsecret").unwrap_err(), "has no NAME=value on line 3.");
    }
}
