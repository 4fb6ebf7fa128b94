use crate::Converted;
use crate::markup::{Syntax, convert};

fn read(source: &str) -> Converted {
    convert(source, Syntax::AsciiDoc).expect("a document")
}

#[track_caller]
fn check(source: &str, markdown: &str) {
    assert_eq!(read(source).text, markdown);
}

#[test]
fn titles_have_their_numbers_and_attributes() {
    let source = "= Pumps & more\nAda Bell\n:sectnums:\n:part: Seals\n\n== {part}\n\n=== The `ring`\n\n[appendix]\n== Sizes";
    check(source, "# Pumps & more\n\nAda Bell\n\n## 1. Seals\n\n### 1.1. The `ring`\n\n## Appendix A: Sizes");
    assert_eq!(read(source).title.as_deref(), Some("Pumps & more"));
    check(&format!("\u{feff}{}", source.replace('\n', "\r\n")), &read(source).text);
}

#[test]
fn underlined_titles_are_titles_but_not_within_a_listing() {
    check(
        "Pumps\n=====\n\nName\n----\n\n....\n\nSize\n----\n....",
        "# Pumps\n\n## Name\n\n```\nSize\n----\n```",
    );
}

#[test]
fn comments_and_unmet_conditions_show_nothing() {
    check(
        ":a:\n\n// x\n////\ny\n////\n\nifdef::a[]\nYes\nendif::[]\nifndef::a[]\nNo\nendif::[]\n\n[comment]\nz",
        "Yes",
    );
}

#[test]
fn running_text_is_as_the_page_shows_it() {
    check(
        "*a* _b_ `c<d>` x^2^{nbsp}(C) +\nkbd:[Ctrl+C]((( hidden )))",
        "**a** *b* `c<d>` x^2\u{a0}©\n`Ctrl+C`",
    );
    check(
        "https://p.test?a=1&b=2[Pumps] latexmath:[a<b]footnote:[Wet.]",
        "[Pumps](https://p.test?a=1&b=2) $a<b$[^1]\n\n[^1]: Wet.",
    );
    check(
        "See <<wear>> and xref:b.adoc[Bolts].\n\n[[wear]]\n== Worn seals",
        "See Worn seals and Bolts.\n\n## Worn seals",
    );
}

#[test]
fn lists_keep_their_labels() {
    check("[start=3]\n. a\n.. b\n. c", "3. a\n\n   * a. b\n4. c");
    check("* [x] a\n* [ ] b", "* ☒ a\n* ☐ b");
    check("Seal::\nRing:: Round.", "* **Seal**\n  **Ring**\n  Round.");
}

#[test]
fn listings_keep_their_callouts() {
    check(
        ".Start\n[source,c,indent=0]\n----\n\tif (a < b)\n\t  go(); // <1>\n----\n<1> Starts it.\n\nTIP: Prime it.",
        "**Start**\n\n```c\nif (a < b)\n  go(); // (1)\n```\n\n* (1) Starts it.\n\n> **Tip:** Prime it.",
    );
}

#[test]
fn cells_stand_beside_those_that_span_from_above() {
    check(
        ".Parts\n|===\n|Part |Size |Note\n\n.2+|Seal |S a|* soft\n2+|none\n|===",
        "**Table 1. Parts**\n\n| Part | Size | Note |\n| --- | --- | --- |\n| Seal | S | • soft |\n| Seal | none | none |",
    );
}

#[test]
fn an_include_is_marked_and_disturbs_nothing_around_it() {
    let converted = read(
        "= Pumps\ninclude::a.adoc[]\n:p: Seals\n\ninclude::b c.adoc[]\n== {p}\n\n----\nx\ninclude::d.c[tag=e]\n----",
    );
    assert_eq!(
        converted.text,
        "# Pumps\n\n[not read: included file a.adoc]\n\n[not read: included file b c.adoc]\n\n## Seals\n\n```\nx\n```\n\n\
         [not read: included file d.c]"
    );
    assert_eq!(converted.warnings.len(), 1);
}

#[test]
fn html_that_is_passed_through_gives_its_text() {
    check(
        "++++\n<table><tr><th>a<th>b<tr><td>1<td>2</table><p style='display:none'>x</p>\n++++",
        "| a | b |\n| --- | --- |\n| 1 | 2 |",
    );
    check("++++\n<p>Wet <b>floor</b></p><!-- x --><script>y</script>\n++++", "Wet **floor**");
}
