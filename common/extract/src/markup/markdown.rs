//! Markdown that someone else has written, as one piece of a longer document.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// How the blocks of HTML that no blank line ends start and end.
const HTML_BLOCKS: [(&str, &str); 5] = [
    ("<!--", "-->"),
    ("<pre", "</pre>"),
    ("<script", "</script>"),
    ("<style", "</style>"),
    ("<textarea", "</textarea>"),
];

/// `markdown` with the end of a fence or a comment that it leaves open, and that would take in what follows.
pub fn closed(mut markdown: String) -> String {
    if let Some(end) = missing_end(&markdown) {
        markdown.extend(["\n", &end]);
    }
    markdown
}

fn missing_end(markdown: &str) -> Option<String> {
    let followed = format!("{markdown}\n\nnext");
    let mut blocks = Parser::new(&followed).into_offset_iter();
    let (last, span) = blocks.find(|(_, span)| span.end == followed.len())?;
    let source = followed[span].trim_start();
    match last {
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
            let mark = source.chars().next()?;
            Some(source.chars().take_while(|c| *c == mark).collect())
        }
        Event::Start(Tag::HtmlBlock) => {
            let source = source.to_ascii_lowercase();
            HTML_BLOCKS.iter().find(|(start, _)| source.starts_with(start)).map(|(_, end)| (*end).to_owned())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_open_is_closed() {
        for (markdown, end) in [
            ("a\n\n~~~~sh\n```", "\n~~~~"),
            ("<!-- a\n\n```", "\n-->"),
            ("<PRE>\na", "\n</pre>"),
            ("1. ```sh\n   ls\n   ```", ""),
            ("* a\n  ```\n  ls", ""),
            ("Type:\n\n    ```", ""),
            ("```\n<!--\n```", ""),
        ] {
            assert_eq!(super::closed(markdown.to_owned()), format!("{markdown}{end}"));
        }
    }
}
