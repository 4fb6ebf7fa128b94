use common::Code;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn page(text: &str) -> Page {
    Page::parse("guides/my-file.md", text.as_bytes())
}

fn targets(text: &str) -> Vec<String> {
    page(text).links().map(|link| link.target.clone()).collect()
}

#[test]
fn fault_23_titles_are_read_as_written() {
    for (text, title) in [
        ("---\ntitle: 2025-01-09\n---\n", "2025-01-09"),
        ("---\ntitle: 42\n---\n", "42"),
        ("---\ntitle: 1.10\n---\n", "1.10"),
        ("---\ntitle: 007\n---\n", "007"),
        ("---\ntitle: No\n---\n", "No"),
        ("---\ntitle: NaN\n---\n", "NaN"),
        ("\u{feff}---  \r\nTitle: Café\r\n--- \r\n# Other", "Café"),
        ("\n---\ntitle: a\ntitle: b\n...\n", "b"),
        ("+++\ntitle = \"Hugo\"\ndate = 2025-01-09\n+++\n", "Hugo"),
        ("import x from 'y'\n\n# The `only` one {#top}\n", "The only one"),
        ("Setext\n======\n\n# Second\n", "Setext"),
        ("- Feature: x\n\n# Summary\n\n# Motivation\n", "my-file"),
        ("---\n\n# Slide\n\n---\n", "Slide"),
        ("", "my-file"),
    ] {
        let page = page(text);
        assert_eq!((page.title.as_str(), page.warning), (title, None), "{text:?}");
    }
    assert_eq!(Page::parse("guides/index.md", b"").title, "guides");
}

#[test]
fn tags_come_in_every_spelling() {
    for text in [
        "---\ntags:\n  - a\n  - 3.10\n---\n",
        "---\ntags: a, 3.10\n---\n",
        "---\ntags: '#a 3.10'\n---\n#A",
        "+++\ntags = ['a', '3.10']\n+++\n",
    ] {
        assert_eq!(page(text).tags, ["a", "3.10"], "{text:?}");
    }
    assert_eq!(page("#one and #two/sub, not #42, x#y, `#code`\n\n    #indented\n").tags, ["one", "two/sub"]);
}

#[test]
fn broken_front_matter_is_a_warning_and_stays_in_the_body() {
    let page = page("---\ntitle: [oops\nmore: x\n---\n# Real\n");
    assert!(page.warning.as_ref().unwrap().contains("front matter"));
    assert_eq!((page.title.as_str(), page.body_line(), page.headings.len()), ("Real", 1, 1));
}

#[test]
fn front_matter_cannot_blow_up() {
    let mut laughs = "---\na0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..10 {
        laughs += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    let deep = "[".repeat(50_000);
    for text in [laughs + "---\n", format!("---\na: {deep}\n---\n"), format!("+++\na = {deep}\n+++\n")] {
        assert!(page(&text).warning.is_some());
    }
}

#[test]
fn utf_16_reads_like_utf_8_and_other_bytes_are_a_warning() {
    let utf16: Vec<u8> = "\u{feff}# Café\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Page::parse("a.md", &utf16).text, "# Café\n");
    assert!(Page::parse("a.md", b"caf\xe9").warning.unwrap().contains("UTF-8"));
}

#[test]
fn fault_31_code_holds_no_headings_or_links() {
    let text = "# A\n```sh\n# b [x](x.md)\n````\n~~~\n# c [[y]]\n~~~\n\n    # d\n\n`[[z]]`\n## E\n";
    let outline: Vec<_> =
        page(text).headings.into_iter().map(|h| (h.title, h.line_start, h.line_end)).collect();
    assert_eq!(outline, [("A".to_owned(), 1, 12), ("E".to_owned(), 12, 12)]);
    assert!(targets(text).is_empty());
}

#[test]
fn links_of_every_dialect_are_found() {
    let text = "[a](a.md#x \"T\") [[B#y|label]] ![[C]] [d][r] <a href=\"e.md\">e</a> [f]({{< ref \"f.md\" >}})\n\n\
        [r]: <d d.md>\n\n| h |\n|---|\n| [[G\\|label]] |\n\n!!! note\n\n    See [h](h.md).\n\n\
        [no](https://x.example/a.md) [no](#top) ![no](i.png) ![[i.png]] <me@x.example> `{{< ref \"no\" >}}`\n\n\
        <!-- <a href=\"no.md\"> -->\n";
    assert_eq!(targets(text), ["a.md#x", "B#y", "C", "d d.md", "e.md", "G", "h.md", "f.md"]);
}

#[test]
fn a_label_in_brackets_is_no_wikilink() {
    assert_eq!(
        targets("[[1]](a.md) [[2]] [[3]](https://x.example) [[b]](see there) [[d]](2024)\n\n[2]: c.md"),
        ["a.md", "c.md", "b", "d"]
    );
}

#[test]
fn docusaurus_hugo_and_obsidian_additions_are_understood() {
    let mdx = "<Tabs>\n  <TabItem value=\"a\">\n## In a tab {/* #own */}\n[a](a.md) <Link to=\"b\">b</Link>\n\n    [c](c.md)\n\n  </TabItem>\n</Tabs>\n";
    assert_eq!((page(mdx).headings[0].id.as_str(), targets(mdx).join(" ").as_str()), ("own", "a.md b c.md"));
    let hugo =
        "{{< highlight sh >}}\n# é comment\n{{< /highlight >}}\n\n[a]({{< relref a >}}) {{< ref `b` >}}\n";
    assert_eq!((page(hugo).headings.len(), targets(hugo).join(" ").as_str()), (0, "a b"));
    let properties = "---\nup: \"[[a|A]]\"\nsee: ['[[b]]']\nweight: .inf\ntags: [{label: Foo}]\n---\n";
    assert_eq!(
        (page(properties).tags.concat().as_str(), targets(properties).join(" ").as_str()),
        ("Foo", "a b")
    );
}

#[test]
fn tags_are_in_any_script() {
    let tags = ["🌱seed", "status/🟢", "👩‍💻", "हिन्दी", "ไม่ดี", "2024-01", "y1984", "标签"];
    let text = format!("#{}，后文 #1984 #--- #a.", tags.join(" #"));
    assert_eq!(page(&text).tags, [&tags[..], &["a"]].concat());
}

#[test]
fn comments_and_formulas_hold_no_heading_link_or_tag() {
    let text = "%% [[a]] #a %% [[b]] #b $x \\in [[c]] #c$\n\n%%\n# Gone\n```\n%%\n\n$$\nf[x](d)\n=\ny\n$$\n\n\
        # Kept <!-- [e](e.md) --> too\n\n{/* [f](f.md) */} 100%% sure\n\n[g](g.md) 50%%\n";
    let parsed = page(text);
    assert_eq!((targets(text).join(" "), parsed.tags.concat()), ("b g.md".to_owned(), "b".to_owned()));
    assert_eq!((parsed.title.as_str(), parsed.headings.len()), ("Kept too", 1));
    assert_eq!((parsed.comments().len(), parsed.maths().len()), (4, 2));
    let dormant = parsed.references.iter().filter(|reference| reference.link.role == Role::Dormant);
    assert_eq!(
        dormant.map(|reference| &text[reference.span.clone()]).collect::<Vec<_>>(),
        ["a", "e.md", "f.md"]
    );
}

#[test]
fn prices_and_variables_are_no_formulas() {
    let text = "$5 [a](a) $10, [$in](b), [$or](c), $HOME or [d](d) \"$PWD\", \\$[e](e)\\$";
    assert_eq!(targets(text), ["a", "b", "c", "d", "e"]);
    for text in [
        "10$/[a](a), 100$/yr",
        "$$ is dear\n\n[a](a)\n\nas is $$",
        "%% is one\n\n[a](a)",
        "%%A\n\n[a](a)\n\n%%B",
    ] {
        assert_eq!(targets(text), ["a"], "{text}");
    }
}

#[test]
fn a_property_or_an_image_may_be_a_markdown_link_to_a_page() {
    let text = "---\nup: \"[parent](./Projects/A%20B.md#top)\"\nsee: ['[[It''s]]', \"[c](<c d.md>)\"]\nnote: see [no](no.md)\n---\n![](e.md)";
    assert_eq!(targets(text), ["e.md", "./Projects/A%20B.md#top", "It's", "c d.md"]);
    assert_eq!(page(text).references.len(), 4);
}

/// Each of these would take many minutes if parsing were quadratic.
#[test]
fn repetitive_pages_are_parsed() {
    assert_eq!(page(&"# h\n    code\n".repeat(100_000)).headings.len(), 100_000);
    assert!(targets(&format!("<div>\n{}", "<!-- <a href='x'>".repeat(100_000))).is_empty());
    for unit in ["a <!-- b\n\n", "a %% b\n\n", "$a ", "a $$ b\n\n", "{# ` #}`"] {
        assert_eq!(targets(&format!("[a](a.md)\n\n{}", unit.repeat(50_000))), ["a.md"]);
    }
}

#[test]
fn a_section_is_an_exact_heading_or_id_else_a_unique_part() {
    let page = page(
        "# Top\n## Setup\n## Setup notes\n## Instalação rápida\n## Example\n## Example\n## API {#ref}\n",
    );
    let ids: Vec<_> = page.headings.iter().map(|heading| heading.id.as_str()).collect();
    assert_eq!(ids, ["top", "setup", "setup-notes", "instalação-rápida", "example", "example-1", "ref"]);
    for (name, place) in [
        ("Setup", 1),
        ("#setup--notes", 2),
        ("## SETUP", 1),
        ("notes", 2),
        ("instalação-rápida", 3),
        ("instalao-rpida", 3),
        ("Instalac\u{327}a\u{303}o ra\u{301}pida", 3),
        ("#example", 4),
        ("example-1", 5),
        ("`API`", 6),
        ("ref", 6),
    ] {
        assert_eq!(page.section(name).ok(), Some(place), "{name}");
    }
    assert!(page.section("Example").unwrap_err().message.contains("`#example`, `#example-1`"));
    assert_eq!(page.section("etu").unwrap_err().code, Code::AMBIGUOUS);
    assert!(page.section("Stup").unwrap_err().message.contains("nearest: `Setup`"));
}

#[test]
fn passages_follow_sections_and_blocks() {
    let text = "---\na: 1\n---\n\nintro\n\n# T\n\n## A\n\none\n\ntwo\n\n## B\nfirst long line\n\n```\nsecond block\n```\n";
    let cut: Vec<_> =
        page(text).passages(30).into_iter().map(|p| (p.heading, p.line_start, p.line_end)).collect();
    let expected = [("", 5, 5), ("A", 7, 13), ("B", 15, 16), ("B", 18, 20)];
    assert_eq!(cut, expected.map(|(heading, first, last)| (heading.to_owned(), first, last)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn passages_hold_each_line_of_the_body_once(
        text in r"((---|\+\+\+|```|# |## é|> |- |    |\[\[a|\]\]|\[b\]\(c\)|k: v|語 word|\|) ?|\n|\r\n){0,40}",
        target in 1..60usize,
    ) {
        let page = page(&text);
        let passages = page.passages(target);
        for passage in &passages {
            prop_assert_eq!(&page.text[passage.span.clone()], page.lines(passage.line_start, passage.line_end));
        }
        for line in (page.body_line()..=page.line_count()).filter(|&line| !page.lines(line, line).trim().is_empty()) {
            prop_assert_eq!(passages.iter().filter(|p| (p.line_start..=p.line_end).contains(&line)).count(), 1);
        }
    }
}

/// Each example's headings and links as its HTML has them, beside those that the parser finds.
#[test]
#[ignore = "needs the test data"]
fn the_commonmark_examples_agree() {
    #[derive(serde::Deserialize)]
    struct Example {
        example: usize,
        markdown: String,
        html: String,
    }
    let data = std::path::PathBuf::from(std::env::var_os("MINI_A_TEST_DATA").unwrap());
    let examples: Vec<Example> =
        serde_json::from_slice(&std::fs::read(data.join("formats/commonmark/spec.json")).unwrap()).unwrap();
    let pattern = crate::markup::pattern;
    let (heading, link, tag) = (
        pattern(r"(?s)<h([1-6])>(.*?)</h[1-6]>"),
        pattern(r#"<(?:a href|img src)="([^"<>]*)""#),
        pattern("<[^>]*>"),
    );
    let plain = |html: &str| {
        html.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    };
    let decoded =
        |target: &str| percent_encoding::percent_decode_str(&plain(target)).decode_utf8_lossy().into_owned();
    let mut differing = Vec::new();
    for Example { example, markdown, html } in &examples {
        // Empty front matter first, since some examples open with `---`.
        let page = page(&format!("---\n---\n{markdown}"));
        let headings = heading
            .captures_iter(html)
            .map(|found| (found[1].parse().unwrap(), one_line(&plain(&tag.replace_all(&found[2], "")))));
        let links =
            link.captures_iter(html).filter_map(|found| Link::new(&decoded(&found[1]), LinkKind::Markdown));
        let seen: Vec<_> =
            page.references.iter().filter(|reference| reference.link.role != Role::Dormant).collect();
        let agrees = page.headings.iter().map(|heading| (heading.level, heading.title.clone())).eq(headings)
            && seen.iter().map(|reference| decoded(&reference.link.target)).eq(links.map(|link| link.target));
        if !agrees {
            differing.push(*example);
        }
        // A target is where its span says: writing over it changes that link and no other.
        for reference in &seen {
            let mut text = page.text.clone();
            text.replace_range(reference.span.clone(), "moved.md");
            let changed = self::page(&text).references;
            let is_right = |(old, new): (&Reference, &Reference)| {
                new.link.target == if old.span == reference.span { "moved.md" } else { &old.link.target }
            };
            assert!(
                changed.len() == page.references.len() && page.references.iter().zip(&changed).all(is_right),
                "example {example}"
            );
        }
    }
    // In these two, `[[foo]]` is a wikilink, which CommonMark does not have.
    assert_eq!((examples.len(), differing), (652, vec![548, 590]));
}
