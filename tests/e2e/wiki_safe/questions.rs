//! What customers type, and what they get for it.

use serde_json::json;

use super::{ACME, first, over_http, over_stdio, query};
use crate::support::{Folder, each, eventually};

#[test]
fn acronyms_short_words_and_typos_find_their_page() {
    let folder = Folder::with([
        ("a.md", "# Signing in\n\nWe support SSO and 2FA."),
        ("b.md", "# Taxes\n\nPrices in the EU include VAT."),
        ("c.md", "# 帮助\n\n七天内可以申请退款。"),
        ("d.md", "# Settings\n\nChoose a language."),
    ]);
    let mut client = over_stdio(&folder, &[]);
    for (text, title) in [
        ("SSO", "Signing in"),
        ("sso?", "Signing in"),
        ("2FA", "Signing in"),
        ("VAT", "Taxes"),
        ("EU", "Taxes"),
        ("is VAT included??", "Taxes"),
        ("退款", "帮助"),
        ("langauge", "Settings"),
    ] {
        assert_eq!(each(&client.call("search", query(text))["results"], "title"), [title], "{text}");
    }
}

#[test]
fn a_near_match_tells_nothing_of_pages_that_the_caller_cannot_see() {
    let folder = Folder::with([
        ("open/a.md", "# Open\n\nThe marker was merged."),
        ("closed/b.md", "# Closed\n\nmarket merging langauge language"),
        ("open/c.md", "# Turns private\n\nzeppelin"),
    ]);
    folder.write(
        "../tenants.yaml",
        format!("- {{name: acme, token: {ACME}, include: [open], maxsearches: 200}}"),
    );
    let server = over_http(&folder, &["apitokens=tenants.yaml"]);
    let hits = |text| each(&server.attempt(ACME, "search", query(text)).unwrap()["results"], "title").len();
    // Both are near `marker`, and only the first is in the closed page.
    assert_eq!([hits("market"), hits("markem")], [1, 1]);
    // The closed page's `merging` would lead from this typo to the open page's `merged`.
    assert_eq!([hits("mergxng"), hits("languages")], [0, 0]);

    assert_eq!(hits("zepelin"), 1);
    folder.write("open/c.md", "---\nprivate: true\n---\nzeppelin");
    eventually("the page is withheld", || hits("zepelin") == 0);
}

#[test]
fn a_description_that_does_not_bear_on_the_question_gives_way_to_the_match() {
    let own = "You can cancel your plan at any time.";
    let body =
        "## Prices\n\nThe Business plan is $12 a month.\n\n## Leaving\n\nCancel the plan under Account.";
    let folder = Folder::with([
        ("billing.md", format!("---\ntitle: Billing\ndescription: {own}\n---\n{body}")),
        ("other.md", "# Other\n\nText.".to_owned()),
    ]);
    let mut client = over_stdio(&folder, &[]);
    let mut description = |text| client.call("search", query(text))["results"][0]["description"].take();
    assert!(description("how much is the Business plan").as_str().unwrap().contains("$12"));
    assert_eq!([description("cancel my plan"), description("billing")], [own; 2]);
}

#[test]
fn an_excerpt_takes_the_rest_of_its_section_before_another_section() {
    let steps: String = (1..=8).map(|n| format!("{n}. {}\n", "Press the next button. ".repeat(12))).collect();
    let text =
        format!("# Guide\n\n## Other\n\n{}\n## Reset\n\nTo reset it:\n\n{steps}", "Unrelated.\n".repeat(30));
    let folder = Folder::with([("a.md", text)]);
    let mut client = over_stdio(&folder, &["wikirestrictreadlines=12"]);
    let found = client.call("search", query("reset"));
    let expected = format!("## Reset\n\nTo reset it:\n\n{}", steps.trim_end_matches('\n'));
    assert_eq!(client.call("read", first(&found)), json!({"content": expected}));
}

#[test]
fn a_section_whose_heading_is_the_question_goes_before_one_that_repeats_its_words() {
    let page = format!(
        "# Accounts\n\n## Enable 2FA\n\nOpen your profile.\n\n{}## FAQ\n\n{}",
        "Then go on.\n\n".repeat(30),
        "I did enable 2FA. Must I enable 2FA again?\n\n".repeat(8)
    );
    let folder = Folder::with([("a.md", page)]);
    let mut client = over_stdio(&folder, &[]);
    let found = client.call("search", query("enable 2FA"));
    assert!(client.call("read", first(&found))["content"].as_str().unwrap().contains("Open your profile."));
}
