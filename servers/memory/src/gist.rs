//! When two texts say the same. Any doubt keeps them apart, since a wrong merge loses a memory.

const ARTICLES_AND_FILLERS: [&str; 8] =
    ["a", "an", "the", "please", "really", "actually", "basically", "also"];

const MAX_UNIT_BYTES: usize = 4;

/// The words of `text` in order, without what cannot change its meaning.
pub fn gist(text: &str) -> String {
    let text = text.replace('’', "'");
    let mut words = Vec::<String>::new();
    for (at, token) in text.split_whitespace().enumerate() {
        let bare = token
            .trim_start_matches(['"', '“', '`'])
            .trim_end_matches(['.', ',', ';', ':', '!', '"', '”', '`']);
        let is_plain = bare.starts_with(char::is_alphabetic)
            && bare.chars().all(|c| c.is_alphabetic() || c == '\'')
            && (bare.len() > 1 || at == 0)
            && !(bare.len() <= MAX_UNIT_BYTES
                && words.last().is_some_and(|last| last.ends_with(char::is_numeric)));
        // A path, a flag, a number, its unit or `plan A` stays as it is written.
        let word = match (is_plain, bare.contains(char::is_alphanumeric)) {
            (true, _) => bare.to_lowercase(),
            (false, true) => bare.to_owned(),
            (false, false) => token.to_owned(),
        };
        match word.strip_suffix("n't") {
            Some(verb) => words.extend([verb.to_owned(), "not".to_owned()]),
            // "No, deploy" is not "no deploy".
            None if word == "no" && bare.len() < token.len() => words.push("no,".to_owned()),
            None => words.push(word),
        }
    }
    // The last word is a name, whatever it looks like.
    let last = words.pop();
    words.retain(|word| !ARTICLES_AND_FILLERS.contains(&word.as_str()));
    words.extend(last);
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::gist;

    #[test]
    fn only_spelling_and_fillers_are_ignored() {
        for (a, b) in [
            ("The build uses `make`.", "build  uses make"),
            ("Ana doesn’t like tabs!", "ana really does not like tabs"),
            ("Été à Paris", "ÉTÉ à paris."),
        ] {
            assert_eq!(gist(a), gist(b));
        }
        for (a, b) in [
            ("It listens on port 8080", "It listens on port 9090"),
            ("Ana owns billing", "Eva owns billing"),
            ("Tests are flaky", "Tests are not flaky"),
            ("Ana reports to Eva", "Eva reports to Ana"),
            ("We use Redis", "We used Redis"),
            ("Set it to -5", "Set it to 5"),
            ("Wait .5 s", "Wait 5 s"),
            ("Use C", "Use C++"),
            ("No, deploy today", "No deploy today"),
            ("It takes 5 MB", "It takes 5 Mb"),
            ("Plan A works", "Plan works"),
            ("Run ls -a", "Run ls -A"),
            ("cd ..", "cd ."),
            ("x > 1", "x < 1"),
            ("It is safe", "It is safe?"),
            ("東京に住む", "京都に住む"),
        ] {
            assert_ne!(gist(a), gist(b));
        }
    }
}
