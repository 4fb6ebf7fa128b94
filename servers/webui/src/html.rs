//! Markdown as HTML that a page can take as it is. Every tag in it is written here or by the Markdown library;
//! markup in the text stays text, and nothing in it loads anything.

use agent::session::Visuals;
use highlight::Kind;
use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream,
};
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::sync::LazyLock;
use url::Url;

/// Bytes of code that are coloured in one text.
pub const HIGHLIGHTED: usize = 128 << 10;
/// The same while an answer grows, and so is rendered many times a second.
pub const LIVE_HIGHLIGHTED: usize = 2 << 10;

pub const SYNTAX: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_FOOTNOTES);
/// Marks where a link's anchor leads. A text cannot hold it, since each of a text's tags is an event of its own.
pub const PLACE: &str = "<span id=\"place\"></span>";

fn escaped(text: &str) -> String {
    let mut out = String::new();
    let _ = pulldown_cmark_escape::escape_html(&mut out, text);
    out
}

fn is_inline_image(target: &str) -> bool {
    ["png", "jpeg", "gif", "webp"]
        .iter()
        .any(|kind| target.starts_with(&format!("data:image/{kind};base64,")))
}

/// Its opening tag. A target without a scheme is a page of the wiki, which the page's script leads to.
/// A wikilink's target is its number among the links of a wiki's page.
fn link(target: &str, kind: LinkType, is_image: bool) -> String {
    let address = if kind == LinkType::Email { format!("mailto:{target}") } else { target.to_owned() };
    let class = if is_image { " class=\"picture\"" } else { "" };
    match (Url::parse(&address), kind) {
        (_, LinkType::WikiLink { .. }) => format!("<a data-link=\"{}\">", escaped(target)),
        (Ok(url), _)
            if ["http", "https"].contains(&url.scheme()) || (url.scheme() == "mailto" && !is_image) =>
        {
            format!(
                "<a{class} href=\"{}\" target=\"_blank\" rel=\"noopener noreferrer\">",
                escaped(url.as_str())
            )
        }
        (Err(url::ParseError::RelativeUrlWithoutBase), _) if !is_image => {
            format!("<a data-page=\"{}\">", escaped(target))
        }
        _ => format!("<a{class}>"),
    }
}

#[derive(Clone, Copy)]
pub struct Manner {
    pub visuals: Visuals,
    pub highlighted: usize,
}

/// With its web addresses as links.
fn linked(text: &str) -> String {
    let word = |word: &str| {
        let Some(start) = word.find("https://").or_else(|| word.find("http://")) else {
            return escaped(word);
        };
        let is_open = word[start..].contains('(');
        let address = word[start..].trim_end_matches(|c: char| {
            c.is_whitespace() || ".,;:!?\"'>]".contains(c) || (c == ')' && !is_open)
        });
        let (before, after) = (escaped(&word[..start]), escaped(&word[start + address.len()..]));
        format!("{before}{}{}</a>{after}", link(address, LinkType::Autolink, false), escaped(address))
    };
    text.split_inclusive(char::is_whitespace).map(word).collect()
}

struct Writer {
    visuals: Visuals,
    highlighted: usize,
    /// A block of raw HTML, as far as it has come.
    raw: String,
    open_links: usize,
    code: Option<(String, String)>,
    alignments: Vec<Alignment>,
    cell: (&'static str, usize),
    /// For each open image, whether the library writes it.
    images: Vec<bool>,
}

impl Writer {
    fn figure(&self, language: &str) -> Option<&'static str> {
        let visuals = self.visuals;
        match &*language.to_lowercase() {
            "mermaid" if visuals.has_diagrams() => Some("diagram"),
            "chart" | "chartjs" | "chart.js" if visuals.usecharts => Some("chart"),
            "leaflet" | "map" if visuals.usemaps => Some("map"),
            "svg" if visuals.has_svg() => Some("svg"),
            "math" if visuals.usemath => Some("math"),
            _ => None,
        }
    }

    fn block(&mut self, language: &str, code: &str) -> String {
        let span = |(kind, text)| match kind {
            Kind::Plain => escaped(text),
            kind => {
                format!("<span class=\"{}\">{}</span>", format!("{kind:?}").to_lowercase(), escaped(text))
            }
        };
        let body: String =
            highlight::pieces(code, language, self.highlighted).into_iter().map(span).collect();
        self.highlighted = self.highlighted.saturating_sub(code.len());
        let block =
            format!("<pre tabindex=\"0\" data-language=\"{}\"><code>{body}</code></pre>", escaped(language));
        let Some(kind) = self.figure(language) else { return block };
        // Models write these as JavaScript would, and the page reads only JSON.
        let data = common::slon::parse(code.trim())
            .ok()
            .filter(|data| data.is_object() && ["chart", "map"].contains(&kind));
        let data =
            data.map(|data| format!(" data-json=\"{}\"", escaped(&data.to_string()))).unwrap_or_default();
        format!("<figure data-kind=\"{kind}\"{data}>{block}</figure>")
    }

    fn safe<'t>(&mut self, event: Event<'t>) -> Option<Event<'t>> {
        // Within an image, the library takes everything as its `alt`.
        let is_alt = self.images.contains(&true);
        let html = match event {
            Event::Text(text) if let Some((_, code)) = &mut self.code => return (*code += &text, None).1,
            Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => {
                return Some(Event::HardBreak);
            }
            Event::InlineHtml(tag) if &*tag == PLACE => PLACE.to_owned(),
            Event::InlineHtml(text) => return Some(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => return None,
            Event::Html(text) => return (self.raw += &text, None).1,
            Event::End(TagEnd::HtmlBlock) => {
                let raw = std::mem::take(&mut self.raw);
                let is_comment = raw.trim().starts_with("<!--")
                    && raw.trim().find("-->") == raw.trim().len().checked_sub(3);
                (!is_comment).then(|| format!("<p class=\"verbatim\">{}</p>", escaped(raw.trim_end())))?
            }
            Event::Text(text) if self.open_links == 0 && self.images.is_empty() && text.contains("http") => {
                linked(&text)
            }
            // Ids would clash between answers.
            Event::FootnoteReference(name) => format!("<sup>[{}]</sup>", escaped(&name)),
            Event::Start(Tag::FootnoteDefinition(name)) => {
                format!("<div class=\"footnote\"><span>[{}]</span><div>", escaped(&name))
            }
            Event::End(TagEnd::FootnoteDefinition) => "</div></div>".to_owned(),
            Event::TaskListMarker(is_done) => {
                return Some(Event::Text(if is_done { "☑ " } else { "☐ " }.into()));
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { &**info } else { "" };
                self.code =
                    Some((info.split([' ', ',']).next().unwrap_or_default().to_owned(), String::new()));
                return None;
            }
            Event::End(TagEnd::CodeBlock) => {
                self.code.take().map(|(language, code)| self.block(&language, &code))?
            }
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                (self.open_links += 1, link(&dest_url, link_type, false)).1
            }
            Event::End(TagEnd::Link) => (self.open_links -= 1, "</a>".to_owned()).1,
            Event::Start(Tag::Image { link_type, ref dest_url, .. }) => {
                self.images.push(is_inline_image(dest_url));
                if is_inline_image(dest_url) {
                    return Some(event);
                }
                link(dest_url, link_type, true)
            }
            Event::End(TagEnd::Image) if self.images.pop() == Some(true) => return Some(event),
            Event::End(TagEnd::Image) => "</a>".to_owned(),
            // The library would align cells by a `style`, which the policy forbids.
            Event::Start(Tag::Table(alignments)) => {
                self.alignments = alignments;
                "<table tabindex=\"0\">".to_owned()
            }
            Event::Start(ref row @ (Tag::TableHead | Tag::TableRow)) => {
                self.cell = (if *row == Tag::TableHead { "th" } else { "td" }, 0);
                return Some(event);
            }
            Event::Start(Tag::TableCell) => {
                let class = match self.alignments.get(self.cell.1) {
                    Some(Alignment::Right) => " class=\"right\"",
                    Some(Alignment::Center) => " class=\"centre\"",
                    _ => "",
                };
                self.cell.1 += 1;
                format!("<{}{class}>", self.cell.0)
            }
            other => return Some(other),
        };
        (!is_alt).then(|| Event::InlineHtml(html.into()))
    }
}

/// Models also write `\(a\)`, and `\[` and `\]` around a formula of its own.
fn with_dollars(markdown: &str) -> String {
    static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)\\\\|\\\(\s*(.{1,1000}?)\s*\\\)|^( *)\\\[\s((?s:.)*?)\s\\\] *$")
            .expect("a valid pattern")
    });
    let formula = |found: &Captures| match (found.get(1), found.get(3)) {
        (Some(inline), _) => format!("${}$", inline.as_str()),
        (_, Some(apart)) => format!("{}$${}$$", &found[2], apart.as_str().trim()),
        _ => found[0].to_owned(),
    };
    let is_code = |(event, _): &(Event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let (mut text, mut done) = (String::new(), 0);
    for (_, code) in Parser::new(markdown).into_offset_iter().filter(is_code) {
        text.extend([
            &*FORMULA.replace_all(&markdown[done.min(code.start)..code.start], formula),
            &markdown[code.clone()],
        ]);
        done = code.end;
    }
    text + &FORMULA.replace_all(&markdown[done..], formula)
}

/// An answer. `[[name]]` is no link there, since it is more often a matrix.
pub fn render(markdown: &str, manner: Manner) -> String {
    let mut options = SYNTAX;
    options.set(Options::ENABLE_MATH, manner.visuals.usemath);
    let markdown: Cow<str> =
        if manner.visuals.usemath { with_dollars(markdown).into() } else { markdown.into() };
    // A digit after the second `$` makes them two prices.
    let events = Parser::new_ext(&markdown, options).into_offset_iter().map(|(event, place)| match event {
        Event::InlineMath(_) if markdown[place.end..].starts_with(|c: char| c.is_ascii_digit()) => {
            Event::Text(markdown[place].into())
        }
        event => event,
    });
    write(events, manner)
}

pub fn write<'t>(events: impl Iterator<Item = Event<'t>>, Manner { visuals, highlighted }: Manner) -> String {
    let mut writer = Writer {
        visuals,
        highlighted,
        raw: String::new(),
        open_links: 0,
        code: None,
        alignments: Vec::new(),
        cell: ("td", 0),
        images: Vec::new(),
    };
    let mut html = String::new();
    pulldown_cmark::html::push_html(
        &mut html,
        TextMergeStream::new(events).filter_map(|event| writer.safe(event)),
    );
    html
}

/// For a client that renders the Markdown itself, and would let tags through.
pub fn without_markup(markdown: &str) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for (event, place) in Parser::new(markdown).into_offset_iter() {
        if matches!(event, Event::Html(_) | Event::InlineHtml(_)) && place.start >= done {
            text.extend([&markdown[done..place.start], &markdown[place.clone()].replace('<', "&lt;")]);
            done = place.end;
        }
    }
    text + &markdown[done..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn all_on(markdown: &str) -> String {
        let visuals =
            serde_json::json!({"usevectors": true, "usecharts": true, "usemaps": true, "usemath": true});
        render(markdown, Manner { visuals: serde_json::from_value(visuals).unwrap(), highlighted: 0 })
    }

    /// With a link at every offset, so that whatever looks like a link is one.
    fn as_a_page(text: &str) -> String {
        let view = serde_json::json!({
            "path": "", "title": "", "tags": [], "text": text, "bodyStart": 0, "comments": [], "maths": [],
            "links": [{"offsets": Vec::from_iter(0..text.len())}],
        });
        let visuals = serde_json::from_value(serde_json::json!({"usevectors": true})).unwrap();
        let page = crate::wiki_page::render(serde_json::from_value(view).unwrap(), visuals);
        serde_json::json!(page)["html"].as_str().unwrap().to_owned()
    }

    #[test]
    fn links_images_tables_and_figures_get_their_own_tags() {
        let cases = [
            (
                "[a](JaVaScript:x) [b](../p.md#s) [[P|c]]",
                r#"<a>a</a> <a data-page="../p.md#s">b</a> [[P|c]]"#,
            ),
            (
                "![cat](https://a.example/c.png)",
                r#"<a class="picture" href="https://a.example/c.png" target"#,
            ),
            ("![dot](data:image/png;base64,AA==)", r#"<img src="data:image/png;base64,AA==" alt="dot" />"#),
            ("| a |\n|--:|\n| 1 |", r#"<td class="right">1</td>"#),
            (
                "```chart\n{type: 'bar'}\n```",
                r#"<figure data-kind="chart" data-json="{&quot;type&quot;:&quot;bar&quot;}">"#,
            ),
            ("<!-- a --> b", "&lt;!-- a --&gt; b"),
        ];
        for (markdown, expected) in cases {
            assert!(all_on(markdown).contains(expected), "{}", all_on(markdown));
        }
    }

    #[test]
    fn an_answer_keeps_its_brackets_and_prices_and_gets_its_formulas_and_links() {
        let cases = [
            ("[[1,2],[3,4]] for $5-$10", "<p>[[1,2],[3,4]] for $5-$10</p>"),
            (
                r"\( x^2 \) `\(y\)` \[1\]",
                r#"<span class="math math-inline">x^2</span> <code>\(y\)</code> [1]"#,
            ),
            ("\\[\na_1\n\\]", r#"<span class="math math-display">a_1</span>"#),
            ("(see https://a.example/b_c).", r#"noreferrer">https://a.example/b_c</a>)."#),
            (
                "a[^1]\n\n<!--\nhidden\n-->\n\n[^1]: note",
                "<sup>[1]</sup></p>\n<div class=\"footnote\"><span>[1]</span>",
            ),
        ];
        for (markdown, expected) in cases {
            assert!(all_on(markdown).contains(expected), "{}", all_on(markdown));
        }
        assert_eq!(without_markup("<img src=x> `<b>`\n\n<div>\n"), "&lt;img src=x> `<b>`\n\n&lt;div>\n");
    }

    const PIECES: &[&str] = &[
        "<script>",
        "<img src=x onerror=y>",
        "\" onload=\"y",
        "[",
        "![",
        "](",
        ")",
        "[[",
        "]]",
        "|",
        "javascript:y",
        "\n",
        "\n\n",
        "```",
        "svg",
        "[^",
        "]:",
        "\\(",
        "\\)",
        "`",
        "$",
        "<",
        ">",
        "data:image/png;base64,",
        "data:text/html,",
        "https://a.example/",
        "<!--",
        "-->",
        "|--:|",
        " ",
        "a",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(14), ..ProptestConfig::default() })]

        #[test]
        fn no_text_becomes_a_tag_or_an_attribute(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..14), is_wiki: bool) {
            let html = if is_wiki { as_a_page(&pieces.concat()) } else { all_on(&pieces.concat()) };
            for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
                let names = tag.split('"').step_by(2).flat_map(|outside| outside.split([' ', '=', '/'])).filter(|name| !name.is_empty());
                let known = "p a br div sup img pre code span figure blockquote table thead tbody tr th td class href target rel src alt title \
                    tabindex data-page data-link data-language data-kind data-json";
                for name in names {
                    prop_assert!(known.split(' ').any(|own| own == name), "{html}");
                }
                let after = |key: &str| tag.split_once(key).map(|(_, value)| value);
                prop_assert!(after(" href=\"").is_none_or(|own| own.starts_with("https://") || own.starts_with("mailto:")), "{html}");
                prop_assert!(after(" src=\"").is_none_or(is_inline_image), "{html}");
            }
        }
    }
}
