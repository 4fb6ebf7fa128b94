//! Markdown as HTML that a page can take as it is. Every tag in it is written here or by the Markdown library;
//! markup in the text stays text, and nothing in it loads anything.

use agent::session::Visuals;
use highlight::Kind;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

/// Bytes of code that are coloured in one text.
pub const HIGHLIGHTED: usize = 128 << 10;
/// The same while an answer grows, and so is rendered many times a second.
pub const LIVE_HIGHLIGHTED: usize = 2 << 10;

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
fn link(target: &str, kind: LinkType, is_image: bool) -> String {
    let address = if kind == LinkType::Email { format!("mailto:{target}") } else { target.to_owned() };
    let class = if is_image { " class=\"picture\"" } else { "" };
    match (Url::parse(&address), kind) {
        (_, LinkType::WikiLink { .. }) => format!("<a{class} data-name=\"{}\">", escaped(target)),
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

struct Writer {
    visuals: Visuals,
    highlighted: usize,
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
            Event::Html(text)
                if text.starts_with("<!--") && text.find("-->") == text.trim_end().len().checked_sub(3) =>
            {
                return None;
            }
            Event::Html(text) | Event::InlineHtml(text) => return Some(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => "<p class=\"verbatim\">".to_owned(),
            Event::End(TagEnd::HtmlBlock) => "</p>".to_owned(),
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
            Event::Start(Tag::Link { link_type, dest_url, .. }) => link(&dest_url, link_type, false),
            Event::End(TagEnd::Link) => "</a>".to_owned(),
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

pub fn render(markdown: &str, visuals: Visuals, highlighted: usize) -> String {
    let mut options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_WIKILINKS;
    options.set(Options::ENABLE_MATH, visuals.usemath);
    let mut writer = Writer {
        visuals,
        highlighted,
        code: None,
        alignments: Vec::new(),
        cell: ("td", 0),
        images: Vec::new(),
    };
    let mut html = String::new();
    pulldown_cmark::html::push_html(
        &mut html,
        Parser::new_ext(markdown, options).filter_map(|event| writer.safe(event)),
    );
    html
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn all_on(markdown: &str) -> String {
        let visuals =
            serde_json::json!({"usevectors": true, "usecharts": true, "usemaps": true, "usemath": true});
        render(markdown, serde_json::from_value(visuals).unwrap(), 0)
    }

    #[test]
    fn links_images_tables_and_figures_get_their_own_tags() {
        let cases = [
            (
                "[a](JaVaScript:x) [b](../p.md#s) [[P|c]]",
                r#"<a>a</a> <a data-page="../p.md#s">b</a> <a data-name="P">c</a>"#,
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
        fn no_text_becomes_a_tag_or_an_attribute(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..14)) {
            let html = all_on(&pieces.concat());
            for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
                let names = tag.split('"').step_by(2).flat_map(|outside| outside.split([' ', '=', '/'])).filter(|name| !name.is_empty());
                let known = "p a br img pre code span figure blockquote table thead tbody tr th td class href target rel src alt title \
                    tabindex data-page data-name data-language data-kind data-json";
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
