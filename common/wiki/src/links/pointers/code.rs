//! Where a page only shows an example, and where it holds a program that its site runs.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::markup::{joined, pattern, span_at};
use crate::page::Page;

/// Where in a page a generator follows some syntax.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// Outside every kind of code.
    Prose,
    /// In MDX's `import` and `export`, and between braces.
    Program,
    /// Outside Markdown's code and `{% raw %}`. Templates are filled before HTML is read.
    Template,
    /// In code blocks too, though not in inline code.
    Blocks,
}

/// Each list is sorted and apart.
pub(super) struct Regions {
    inline: Vec<Range<usize>>,
    verbatim: Vec<Range<usize>>,
    examples: Vec<Range<usize>>,
    programs: Vec<Range<usize>>,
}

impl Regions {
    pub fn of(page: &Page) -> Regions {
        static RAW: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{%-? *raw *-?%\}.*?\{%-? *endraw"));
        static SHOWN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?is)\{%-? *(?:highlight|codeblock)\s.*?\{%-? *end(?:highlight|codeblock)",
                r"|\{\{[<%] *highlight\s.*?\{\{[<%] */ *highlight",
                r"|<pre[\s>].*?</pre>|<code[\s>].*?</code>"
            ))
        });
        static MODULE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?ms)^(?:import|export)\s.*?(?:\n\n|\z)"));
        // A tag or a brace within code opens nothing.
        let mut text = page.text.clone();
        blank(&mut text, page.code());
        let spans = |pattern: &Regex, text: &str| -> Vec<_> {
            pattern.find_iter(text).map(|found| found.range()).collect()
        };
        let verbatim = joined([page.code().to_vec(), spans(&RAW, &text)].concat());
        let examples = joined([verbatim.clone(), spans(&SHOWN, &text)].concat());
        blank(&mut text, &examples);
        let programs = joined([spans(&MODULE, &text), braces(&text)].concat());
        Regions { inline: page.inline_code(), verbatim, examples, programs }
    }

    pub fn is_in(&self, scope: Scope, offset: usize) -> bool {
        let is_outside = |spans: &[Range<usize>]| span_at(spans, offset).is_none();
        match scope {
            Scope::Prose => is_outside(&self.examples),
            Scope::Program => !is_outside(&self.programs) && is_outside(&self.examples),
            Scope::Template => is_outside(&self.verbatim),
            Scope::Blocks => is_outside(&self.inline),
        }
    }
}

fn blank(text: &mut String, spans: &[Range<usize>]) {
    for span in spans {
        text.replace_range(span.clone(), &" ".repeat(span.len()));
    }
}

fn braces(text: &str) -> Vec<Range<usize>> {
    let mut open = Vec::new();
    let mut pairs = Vec::new();
    for (at, brace) in text.match_indices(['{', '}']) {
        if brace == "{" {
            open.push(at);
        } else if let Some(start) = open.pop() {
            pairs.push(start..at);
        }
    }
    pairs
}
