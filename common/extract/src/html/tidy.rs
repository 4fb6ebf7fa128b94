//! Bringing a page's markup into the forms that the extractor keeps and that Markdown can say.

use common::text::{is_plain, one_line};
use dom_query::{Document, NodeRef};

/// A caption or a row of buttons beside a block of code.
const MAX_TRIMMINGS_BYTES: usize = 300;
const MAX_WRAPPERS: usize = 4;

pub fn prepare(page: &Document) {
    // JSON-LD may hold the article.
    page.select(r#"script:not([type*="ld+json"]), style, svg"#).remove();
    for block in page.select("pre").nodes() {
        plain_code(block);
        unmark_wrappers(block);
    }
    for table in page.select("table:not(:has(table, pre, h1, h2, h3))").nodes() {
        if super::tables::regularise(table) {
            unmark_wrappers(table);
        }
    }
    let notes = page.select(r#"aside[class*="note"], aside[class*="warn"], aside[class*="tip"], aside[class*="caution"], aside[role="note"]"#);
    notes.remove_all_attrs();
    notes.rename("blockquote");
    page.select("summary").rename("p");
    page.select(":is(h1, h2, h3, h4, h5, h6) > button").rename("span");
    // Run into their neighbours, these would say something else.
    for power in
        page.select("sup:not(:has(a))").nodes().iter().filter(|power| power.text().contains(char::is_numeric))
    {
        power.set_text(format!("^{}", power.text().trim()));
    }
    for struck in page.select("del, s, strike").nodes() {
        struck.set_text(format!("(struck out: {})", one_line(&struck.text())));
        struck.rename("span");
    }
    // Markdown has no definition lists, and reference manuals are made of them.
    for term in page.select("dt").nodes() {
        term.rename("p");
        term.remove_all_attrs();
    }
    page.select("dl, dd").rename("div");
    for link in page.select("a[href]").nodes() {
        let words = one_line(&link.text());
        let is_permalink = link.attr("href").is_some_and(|href| href.starts_with('#'))
            && matches!(&*words, "§" | "¶" | "#" | "🔗");
        if is_permalink || (words.is_empty() && !link.is("a:has(img)")) {
            link.remove_from_parent();
        }
    }
}

/// One `<code>` of bare text, without the links and spans of highlighting, and with its language.
fn plain_code(block: &NodeRef<'_>) {
    let near = block
        .descendants_it()
        .filter(|node| node.is("code"))
        .take(1)
        .chain([*block])
        .chain(block.ancestors_it(Some(2)));
    let classes: Vec<_> = near.filter_map(|node| node.attr("class")).map(|class| class.to_string()).collect();
    let language = classes.iter().flat_map(|class| class.split(' ')).find_map(|class| {
        ["language-", "lang-", "highlight-source-", "highlight-"]
            .iter()
            .find_map(|prefix| class.strip_prefix(prefix))
    });
    let language = language.filter(|name| is_plain(name, "+#-")).unwrap_or_default();
    let mut text = String::new();
    for node in block.descendants_it() {
        // Some highlighters make a block of each line, with no line end.
        let starts_line = node.is("div, pre > code") && !text.is_empty() && !text.ends_with('\n');
        match node.is_text() {
            true if !node.parent().is_some_and(|parent| parent.is("button, .lineno, .linenos")) => {
                text += &node.text()
            }
            false if starts_line || node.is("br") => text.push('\n'),
            _ => {}
        }
    }
    let class = if language.is_empty() { String::new() } else { format!(" class=\"language-{language}\"") };
    block.remove_all_attrs();
    block.set_html(format!("<code{class}>{}</code>", escaped(&text)));
}

/// The extractor drops figures, and anything whose class sounds like a toolbar or a widget.
fn unmark_wrappers(block: &NodeRef<'_>) {
    let size = block.text().len();
    let is_wrapper = |node: &NodeRef<'_>| {
        let mut sizes = node.descendants_it().filter(NodeRef::is_text).scan(0, |sum, text| {
            *sum += text.text().len();
            Some(*sum)
        });
        node.is("div, figure, span") && sizes.all(|sum| sum <= size + MAX_TRIMMINGS_BYTES)
    };
    for wrapper in block.ancestors(Some(MAX_WRAPPERS)).into_iter().take_while(is_wrapper) {
        wrapper.rename("div");
        wrapper.remove_all_attrs();
    }
}

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
