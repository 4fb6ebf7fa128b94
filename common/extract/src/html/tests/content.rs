use super::{PROSE, View, converted, main};

#[test]
fn a_manual_keeps_its_links_captions_and_sections_of_any_name() {
    let text = main(&format!(
        "<div class=sidebar><a href=a>Menu</a></div><h1>Guide</h1><div role=main>{PROSE}\
         <section id=cookies><h2>Cookies</h2><p>Kept.</p></section><section id=comments><h2>Comments</h2>Too.</section>\
         <figure><img src=a.png alt=Flue><figcaption>Figure 1</figcaption></figure><ul><li><a href=b>See also</a></ul>\
         <div class=share-buttons><a href=c>Tweet</a></div></div><footer>Reserved</footer>"
    ));
    for wanted in
        ["# Guide", "Kept.", "Too.", "![Flue](https://kiln.example/docs/a.png)", "Figure 1", "[See also]"]
    {
        assert!(text.contains(wanted), "{wanted} in {text}");
    }
    assert!(!["Menu", "Tweet", "Reserved"].iter().any(|word| text.contains(word)), "{text}");
}

#[test]
fn a_story_is_its_body_also_when_comments_outweigh_it() {
    let comment =
        "<p>A reader has much to say on this matter, and says it at greater length than the author.</p>";
    let text = main(&format!(
        "<meta property=article:published_time content=2026><div class=has-sidebar><div class=text>{PROSE}\
         <p>Also: <a href=x>Another story that we would like you to read</a></p></div><div class=ad>Buy</div>\
         <div class=text>{PROSE}{PROSE}{PROSE}{PROSE}<h3>Reply</h3></div></div><div id=comments class=list>{}</div>",
        comment.repeat(12)
    ));
    assert_eq!(text.matches("The controller").count(), 5);
    assert!(!["reader", "Another", "Buy", "Reply"].iter().any(|word| text.contains(word)), "{text}");
}

#[test]
fn a_page_of_links_or_one_that_waits_for_scripts_gives_what_it_has() {
    assert!(main("<nav><a href=a>Only</a></nav>").contains("[Only]"));
    assert!(
        main(&format!("<p>Loading</p><div style=display:none>{}</div>", PROSE.repeat(6)))
            .contains("controller")
    );
    let data = format!(r#"{{"@type": "NewsArticle", "articleBody": "{}"}}"#, "Fired well. ".repeat(60));
    assert!(
        main(&format!("<script type=application/ld+json>{data}</script><p>Loading</p>"))
            .contains("Fired well.")
    );
}

#[test]
fn plain_text_has_no_marks() {
    let html =
        "<h1>A</h1><p><b>b</b> <a href=x>c</a> 10<sup>6</sup></p><ol start=2><li>d<li>e</ol><pre>f\n g</pre>";
    assert_eq!(converted(html, View::MainText).text, "A\n\nb c 10^6\n\n2. d\n3. e\n\nf\n g");
}

#[test]
fn a_story_keeps_its_lead_its_references_and_the_captions_of_its_charts() {
    let card = format!("<li><a href=/other>The headline of some other story</a>{PROSE}");
    let text = main(&format!(
        "<meta property=article:published_time content=2026><div><ul>{}</ul></div><div><div class=lead>{}</div><div class=body>{}\
         <figure><img src=a.png><figcaption>Heat by hour</figcaption></figure>\
         <figure><img src=b.jpg><figcaption>Photo: Agency</figcaption></figure>\
         <p><a href=https://cones.example/>The table of cones</a></p></div></div>",
        card.repeat(20),
        PROSE.replace("The controller", "At first the new controller").replace("</p>", " So it is said.</p>"),
        PROSE.repeat(8)
    ));
    assert!(
        ["At first", "Heat by hour", "b.jpg", "table of cones"].iter().all(|words| text.contains(words)),
        "{text}"
    );
    assert!(!text.contains("Agency") && !text.contains("headline"), "{text}");
}

#[test]
fn boxes_that_are_never_closed_lose_no_text() {
    for head in ["", "<meta property=article:published_time content=2026>"] {
        assert_eq!(main(&format!("{head}{}", "<div>One short line.".repeat(50))).matches("line").count(), 50);
    }
}

#[test]
fn a_name_alone_does_not_cost_a_section_of_prose() {
    let sections = format!("<div class='widget navSource'>{}</div>", PROSE.repeat(3)).repeat(3);
    let text = main(&format!(
        "<main>{sections}</main><div id=onetrust-sdk>{}</div>",
        "<p>We use cookies.".repeat(200)
    ));
    assert!(text.matches("The controller").count() == 9 && !text.contains("cookies"), "{text}");
}

#[test]
fn an_index_that_only_calls_itself_an_article_keeps_its_entries() {
    let entries = "<div class=cta><h2>North trail</h2><p>Easy, and open all year.</p></div>".repeat(9);
    let text = main(&format!("<meta property=og:type content=article><div>{PROSE}</div>{entries}"));
    assert_eq!(text.matches("North trail").count(), 9);
}
