//! `.env` as AURA reads it, with quotes, escapes and `${NAME}`. Editors read the file of a connection otherwise.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

/// Of the file, and of all its values once they are filled in. Each line could otherwise double the one before.
pub const MAX_BYTES: usize = 4 << 20;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[ \t]*(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_.]*)[ \t]*=[ \t]*").expect("a valid pattern")
});

#[derive(Default)]
pub struct EnvFile {
    text: String,
    /// Of two lines for one name, the first counts.
    pub values: HashMap<String, String>,
    /// Sentences on what was passed over. They quote nothing of the file.
    pub faults: Vec<String>,
}

impl EnvFile {
    /// `text` has its lines end in `\n`. `environment` wins over earlier lines in a `${NAME}`.
    pub fn parse(text: &str, environment: impl Fn(&str) -> Option<String>) -> EnvFile {
        let mut file = EnvFile { text: text.to_owned(), ..EnvFile::default() };
        let line_of = |rest: &str| text[..text.len() - rest.len()].matches('\n').count() + 1;
        let mut rest = text.trim_start();
        let mut room = MAX_BYTES;
        while !rest.is_empty() {
            if let Some(assignment) = ASSIGNMENT.captures(rest) {
                let lookup = |name: &str| environment(name).or_else(|| file.values.get(name).cloned());
                match read_value(&rest[assignment[0].len()..], lookup, room) {
                    Ok((value, after)) => {
                        room -= value.len();
                        file.values.entry(assignment[1].to_owned()).or_insert(value);
                        rest = after;
                    }
                    Err(why) => {
                        file.faults.push(format!("It is passed over from line {} on, {why}.", line_of(rest)));
                        break;
                    }
                }
            } else if !rest.starts_with('#') && file.faults.is_empty() {
                file.faults
                    .push(format!("Lines without NAME=value are passed over, such as {}.", line_of(rest)));
            }
            rest = rest[rest.find('\n').unwrap_or(rest.len())..].trim_start();
        }
        file
    }

    /// Whether any line gives `name` a value, even one that was passed over.
    pub fn assigns(&self, name: &str) -> bool {
        self.text.lines().any(|line| {
            ASSIGNMENT.captures(line).filter(|assignment| &assignment[1] == name).is_some_and(|assignment| {
                let value = line[assignment[0].len()..].trim();
                !matches!(value, "" | "''" | "\"\"") && !value.starts_with('#')
            })
        })
    }
}

/// The value at the start of `text`, and what follows it: the line's end, or its comment.
fn read_value(
    text: &str,
    lookup: impl Fn(&str) -> Option<String>,
    room: usize,
) -> Result<(String, &str), &'static str> {
    let mut value = String::new();
    let mut quote = None;
    let mut rest = text;
    while let Some(c) = rest.chars().next() {
        let mut after = &rest[c.len_utf8()..];
        match (quote, c) {
            (None, '\n') => break,
            (None, '#') if rest.len() == text.len() => break,
            (None, ' ' | '\t') => {
                after = rest.trim_start_matches([' ', '\t']);
                if after.is_empty() || after.starts_with(['\n', '#']) {
                    break;
                }
                value += &rest[..rest.len() - after.len()];
            }
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (Some('\''), _) => value.push(c),
            (_, '\\') if after.starts_with(['\\', '\'', '"', '$', ' ', 'n']) => {
                value += if after.starts_with('n') { "\n" } else { &after[..1] };
                after = &after[1..];
            }
            (_, '$') => {
                let name;
                (name, after) = match after.strip_prefix('{') {
                    Some(braced) => braced.split_once('}').ok_or("where a `${` is not closed")?,
                    None => after.split_at(after.find(|c: char| !c.is_alphanumeric()).unwrap_or(after.len())),
                };
                value += &lookup(name).unwrap_or_default();
            }
            _ => value.push(c),
        }
        if value.len() > room {
            return Err("where its values grow too large");
        }
        rest = after;
    }
    if quote.is_some() { Err("where a quote is not closed") } else { Ok((value, rest)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> EnvFile {
        EnvFile::parse(text, |name| (name == "OUTER").then(|| "outer".to_owned()))
    }

    #[test]
    fn values_are_unquoted_and_filled_in() {
        for (written, expected) in [
            ("${BASE}", "é1"),
            ("$BASE_2/$OUTER", "é1_2/outer"),
            (r#""<${BASE}> \"a\"\nb" # note"#, "<é1> \"a\"\nb"),
            (r"'${BASE} \n'", r"${BASE} \n"),
            (r"\${BASE}", "${BASE}"),
            ("a${UNSET}${LATER}b", "ab"),
            ("'two\nlines'", "two\nlines"),
            ("two words\t# note", "two words"),
            (r"a#b=C:\Users", r"a#b=C:\Users"),
            ("# note", ""),
        ] {
            let file =
                parsed(&format!("BASE=é1\nBASE=2\nOUTER=inner\n# It's\nexport A = {written}\nLATER=x"));
            assert_eq!((&*file.values["A"], &*file.values["LATER"]), (expected, "x"));
            assert!(file.faults.is_empty(), "{written}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_named_by_its_line() {
        let file = parsed("source other.env\nA=1\nB='open\nC=3\nD=\n");
        assert_eq!(file.values, HashMap::from([("A".to_owned(), "1".to_owned())]));
        assert!(file.faults[0].contains("such as 1.") && file.faults[1].contains("from line 3 on"));
        assert!(file.assigns("C") && !file.assigns("D") && !file.assigns("E"));

        let doubling: String = (1..64).map(|n| format!("V{n}=$V{0}$V{0}\n", n - 1)).collect();
        assert!(parsed(&format!("V0=x\n{doubling}")).faults[0].contains("too large"));
    }
}
