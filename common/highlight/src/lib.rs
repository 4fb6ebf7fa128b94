//! The kinds of words in source code, for a view to colour as suits it.

use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// Grammars backtrack, so a longer line, such as minified code, stays plain, and so does what follows it.
const MAX_LINE_BYTES: usize = 1000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The first that a scope starts with counts.
static KINDS: LazyLock<Vec<(Scope, Kind)>> = LazyLock::new(|| {
    let all = [
        ("comment", Kind::Comment),
        ("string", Kind::Text),
        ("constant", Kind::Constant),
        ("keyword.operator", Kind::Plain),
        ("keyword", Kind::Keyword),
        ("storage", Kind::Keyword),
        ("entity", Kind::Name),
        ("support", Kind::Name),
        ("variable.function", Kind::Name),
        ("markup.inserted", Kind::Added),
        ("markup.deleted", Kind::Removed),
        ("meta.diff", Kind::Comment),
    ];
    all.into_iter().filter_map(|(name, kind)| Some((Scope::new(name).ok()?, kind))).collect()
});

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Comment,
    Text,
    Constant,
    Keyword,
    Name,
    Added,
    Removed,
}

/// Languages without a grammar here, by the nearest that has one.
fn stand_in(language: &str) -> &str {
    match language {
        "ts" | "tsx" | "typescript" | "jsx" | "mjs" | "jsonc" | "json5" => "js",
        "shell" | "console" | "dockerfile" => "sh",
        "toml" | "ini" => "properties",
        "kotlin" | "kt" => "scala",
        "csharp" => "cs",
        "golang" => "go",
        "svg" => "xml",
        other => other,
    }
}

fn kind_of(scopes: &ScopeStack) -> Kind {
    let own =
        |scope: &Scope| KINDS.iter().find(|(start, _)| start.is_prefix_of(*scope)).map(|(_, kind)| *kind);
    scopes.as_slice().iter().rev().find_map(own).unwrap_or(Kind::Plain)
}

/// All of `code`, in order. What lies past `budget` bytes is plain.
pub fn pieces<'c>(code: &'c str, language: &str, budget: usize) -> Vec<(Kind, &'c str)> {
    let (language, mut all, mut done) = (language.to_lowercase(), Vec::new(), 0);
    let grammar =
        (budget > 0 && !language.is_empty()).then(|| GRAMMARS.find_syntax_by_token(stand_in(&language)));
    if let Some(grammar) = grammar.flatten() {
        let (mut parser, mut scopes) = (ParseState::new(grammar), ScopeStack::new());
        for line in code.split_inclusive('\n') {
            let is_affordable = line.len() <= MAX_LINE_BYTES && done + line.len() <= budget;
            let Some(Ok(steps)) = is_affordable.then(|| parser.parse_line(line, &GRAMMARS)) else { break };
            for (range, step) in ScopeRangeIterator::new(&steps, line) {
                let kind = scopes.apply(step).map_or(Kind::Plain, |()| kind_of(&scopes));
                all.extend(line.get(range).filter(|text| !text.is_empty()).map(|text| (kind, text)));
            }
            done += line.len();
        }
    }
    all.extend((done < code.len()).then(|| (Kind::Plain, &code[done..])));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_kept_and_words_get_their_kinds() {
        let code = "fn é() { let a = \"x\"; } // why\nlet b = 1;";
        for budget in [0, 40, 1000] {
            assert_eq!(pieces(code, "Rust", budget).iter().map(|(_, text)| *text).collect::<String>(), code);
        }
        let found = pieces(code, "rust", 1000);
        for piece in [(Kind::Keyword, "fn"), (Kind::Text, "x"), (Kind::Constant, "1")] {
            assert!(found.contains(&piece), "{piece:?} in {found:?}");
        }
        assert_eq!(pieces(code, "nothing", 1000), [(Kind::Plain, code)]);
    }
}
