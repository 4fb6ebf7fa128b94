use super::{PROSE, main};
use crate::html::pointers::embedded_comments;

/// A thread of two posts, with what each heading says after its author.
#[track_caller]
fn check(html: &str, first: &str, second: &str) {
    assert_eq!(main(html), format!("# Cracks\n\n## ann{first}\n\nWhy?\n\n## bob{second}\n\nToo fast."));
}

#[test]
fn each_platform_gives_its_posts_under_their_authors() {
    let both = |post: fn(&str, &str) -> String| post("ann", "Why?") + &post("bob", "Too fast.");
    let github = both(|name, text| {
        format!(
            "<div class=timeline-comment><a class=author>{name}</a><relative-time datetime=2026>now</relative-time><div class=comment-body>{text}</div></div>"
        )
    });
    check(
        &format!("<bdi class=js-issue-title>Cracks</bdi><div class=js-discussion>{github}</div>"),
        " (2026)",
        " (2026)",
    );
    let discourse = both(|name, text| {
        format!(
            "<div class=crawler-post><span class=creator><span itemprop=name>{name}</span></span><div class=post>{text}</div></div>"
        )
    });
    check(&format!("<noscript><div id=topic-title><h1>Cracks</h1></div>{discourse}</noscript>"), "", "");
    check(
        "<div class='thing link'><a class=title>Cracks</a><a class=author>ann</a><div class=usertext-body>Why?</div></div>\
         <div class=commentarea><div class=sitetable><div class='thing comment'><a class=author>bob</a><div class=usertext-body>Too fast.</div>",
        "",
        "",
    );
    let phpbb = both(|name, text| {
        format!(
            "<div class=post><div class=postbody><p class=author>by <strong>{name}</strong> » 2 May</p><div class=content>{text}</div><div class=signature>Bye</div></div></div>"
        )
    });
    check(&format!("<h2 class=topic-title>Cracks</h2>{phpbb}"), " (2 May)", " (2 May)");
    check(
        "<div id=question-header><h1>Cracks</h1></div><div id=question><div class=js-post-body>Why?</div>\
         <div><div class=post-signature><div class=user-details><a>editor</a></div></div><div class=post-signature><div class=user-details><a>ann</a></div></div></div></div>\
         <div class='answer accepted-answer'><div class=js-vote-count>7</div><div class=js-post-body>Too fast.</div><div itemprop=author><span itemprop=name>bob</span></div></div>",
        "",
        " (score 7, accepted answer)",
    );
    check(
        "<h1>Cracks</h1><div itemtype=https://schema.org/DiscussionForumPosting><b itemprop=author>ann</b><p itemprop=text>Why?</p>\
         <div itemtype=https://schema.org/Comment><b itemprop=author>bob</b><p itemprop=text>Too fast.</p></div></div>",
        "",
        "",
    );
}

#[test]
fn a_branching_thread_says_whom_each_post_answers_and_where_it_goes_on() {
    let row = |name, depth| {
        format!(
            "<tr class=comtr><td><table><tr><td class=ind indent={depth}><td><a class=hnuser>{name}</a><div class=commtext><h1>Hm</h1></div></table>"
        )
    };
    let rows = [row("bob", 0), row("cy", 1), row("di", 0)].concat();
    let text = main(&format!(
        "<table class=fatitem><tr><td><span class=titleline>Cracks</span><a class=hnuser>ann</a></table><table>{rows}</table><a class=morelink href=?p=2>More</a>"
    ));
    let posts = "## ann\n\n## bob\n\n### Hm\n\n## cy (in reply to bob)\n\n### Hm\n\n## di\n\n### Hm";
    assert_eq!(
        text,
        format!(
            "# Cracks\n\n{posts}\n\n[not read: later posts] [next page](https://kiln.example/docs/page?p=2)"
        )
    );
}

#[test]
fn posts_that_scripts_would_show_are_read_from_the_data() {
    let github = r#"{"payload": {"preloadedQueries": [{"result": {"data": {"repository": {"issue": {"title": "Cracks",
        "author": {"login": "ann"}, "bodyHTML": "<p>Why?<\/p>", "frontTimelineItems": {"totalCount": 2, "edges": [{"node": {"id": "a"}},
        {"node": {"id": "b", "author": {"login": "bob"}, "bodyHTML": "<p>Too fast.<\/p>"}}]}}}}}}]}}"#;
    let page = format!("<script type=application/json data-target=react-app.embeddedData>{github}</script>");
    check(&page, "", "");
    assert!(main(&page.replace(": 2,", ": 9,")).ends_with("[not read: posts that a browser loads later]"));

    let gitlab = "<body data-page=projects:issues:show><div class=detail-page-header><span class=author>ann</span></div>\
                  <div class=detail-page-description><h1 class=title>Cracks</h1><div class=md>Why?</div></div>";
    let notes = r#"[{"notes": [{"system": true, "note_html": "closed"}, {"author": {"username": "bob"}, "note_html": "<p>Too fast.</p>"}]}]"#;
    check(&format!("{gitlab}{}", embedded_comments(notes)), "", "");
    assert!(main(gitlab).ends_with("Why?\n\n[not read: posts that a browser loads later]"));

    let linked = r#"<script type=application/ld+json>{"@type": "QAPage", "mainEntity": {"@type": "Question", "name": "Cracks",
        "text": "Why?", "author": {"name": "ann"}, "acceptedAnswer": {"text": "Too fast.", "author": {"name": "bob"}}}}</script>"#;
    check(linked, "", " (accepted answer)");
    let shown = format!(
        "{linked}<main><b>ann</b><p>Why?</p>{PROSE}<div class=comments><b>bob</b><p>Too fast. <code>cool()</code></p></div></main>"
    );
    assert!(main(&shown).ends_with("**bob**\n\nToo fast. `cool()`"));
}
