mod content;
mod discussions;
mod elements;
mod formulas;
mod pointers;

use super::{View, convert};
use crate::Converted;

const PROSE: &str = "<p>The controller raises the heat by steps, and holds it at each of them until the whole load \
                     has caught up with the air around it.</p>";

fn converted(html: &str, view: View) -> Converted {
    convert(html, Some("https://kiln.example/docs/page"), view).unwrap()
}

fn main(html: &str) -> String {
    converted(html, View::Main).text
}

/// What the main content makes of `html` amid prose. A news article and the whole page must make the same of it.
#[track_caller]
fn check(html: &str, wanted: &str) {
    let page =
        format!("<nav><a href=/>Home</a></nav><main>{PROSE}{PROSE}{html}<p>End.</p>{PROSE}{PROSE}</main>");
    let story = format!("<meta property=article:published_time content=2026>{page}");
    for text in [main(&page), main(&story), converted(&page, View::Whole).text] {
        let between = text.split("around it.").nth(2).and_then(|rest| rest.split("End.").next());
        assert_eq!(between.unwrap_or_default().trim(), wanted, "{html}");
    }
}
