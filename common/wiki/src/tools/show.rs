//! Results on a terminal. A place is `path:line`, which editors and terminals can open.

use std::collections::BTreeMap;

use super::grep::GrepResult;
use super::lint::{LintResult, Summary};
use super::read::ReadResult;
use super::retrieve::RetrieveResult;
use super::search::SearchResult;

pub fn search(result: &SearchResult) -> String {
    let hits = result.results.iter().map(|hit| {
        let mut lines = vec![format!(
            "{}:{}-{}  {}",
            hit.path,
            hit.line_start,
            hit.line_end,
            trail(&hit.title, &hit.heading)
        )];
        let around =
            hit.context.as_ref().map(|context| (&context.context_before[..], &context.context_after[..]));
        let (before, after) = around.unwrap_or_default();
        let text = before.iter().chain([&hit.summary]).chain(after).chain(hit.citation.values());
        lines.extend(text.map(|line| format!("    {line}")));
        lines.extend(hit.source_conflict.iter().map(|conflict| format!("    ({conflict})")));
        lines.extend(hit.via.iter().map(|via| format!("    ({via})")));
        lines.join("\n")
    });
    let related = result.related.iter().map(|page| format!("See also {} ({})", page.path, page.via));
    let more = result.next.as_ref().map(|next| format!("There is more: add offset={}", next.offset));
    report(
        hits.collect(),
        "\n\n",
        related.chain(near(&result.near_matches)).chain(result.warnings.clone()).chain(more),
    )
}

pub fn retrieve(result: &RetrieveResult) -> String {
    let passages = result.passages.iter().map(|passage| {
        let place = format!("{}:{}-{}", passage.path, passage.line_start, passage.line_end);
        let url = passage.url.as_ref().map(|url| format!("  {url}")).unwrap_or_default();
        let conflict = passage.source_conflict.as_ref().map(|text| format!("\n({text})")).unwrap_or_default();
        format!("── {place}  {}{url}\n{}{conflict}", trail(&passage.title, &passage.heading), passage.text)
    });
    let notes =
        near(&result.near_matches).chain(result.warnings.clone()).chain(result.hint.map(str::to_owned));
    report(passages.collect(), "\n\n", notes)
}

pub fn read(result: &ReadResult) -> String {
    let Some(text) = &result.text else { return format!("{} lines", result.lines_total.unwrap_or_default()) };
    let more = result.next.as_ref().map(|next| {
        let offset = if next.offset > 0 { format!(" offset={}", next.offset) } else { String::new() };
        format!("There is more: add startLine={}{offset}", next.start_line.unwrap_or(1))
    });
    report(vec![text.body.clone()], "", result.source_conflict.clone().into_iter().chain(more))
}

pub fn grep(result: &GrepResult) -> String {
    let matches = result.matches.iter().map(|found| {
        let lines = found.context_before.iter().chain([&found.text]).chain(&found.context_after);
        let numbered = (found.line - found.context_before.len()..).zip(lines).map(|(number, line)| {
            let mark = if number == found.line { ':' } else { '-' };
            format!("{}{mark}{number}{mark} {line}", found.path)
        });
        numbered.collect::<Vec<_>>().join("\n")
    });
    let more = result.next.as_ref().map(|next| format!("There is more: add offset={}", next.offset));
    report(matches.collect(), "\n--\n", result.warnings.iter().cloned().chain(more))
}

pub fn lint(result: &LintResult) -> String {
    let word = |name: serde_json::Value| name.as_str().unwrap_or_default().to_owned();
    let issues = result.issues.iter().map(|issue| {
        let (severity, kind) =
            (word(serde_json::json!(issue.severity)), word(serde_json::json!(issue.r#type)));
        let text = issue.text.as_ref().map(|text| format!("\n    {text}")).unwrap_or_default();
        format!("{}:{}: {severity}: {kind}: {}{text}", issue.page, issue.line, issue.fix)
    });
    let Summary { pages, errors, warnings, info, fixable, unwritten, .. } = result.summary;
    let summary =
        format!("{pages} pages: {errors} errors, {warnings} warnings, {info} notes; repair fixes {fixable}");
    let unwritten = (unwritten > 0).then(|| {
        format!("{unwritten} links lead to notes that are not written yet: type=broken_link lists them")
    });
    let more = result.next.as_ref().map(|next| format!("There is more: add offset={}", next.offset));
    report(
        issues.collect(),
        "\n",
        result.warnings.iter().cloned().chain([summary]).chain(unwritten).chain(more),
    )
}

fn trail(title: &str, heading: &str) -> String {
    if heading.is_empty() || heading == title { title.to_owned() } else { format!("{title} › {heading}") }
}

fn near(matches: &BTreeMap<String, Vec<String>>) -> impl Iterator<Item = String> {
    matches.iter().map(|(word, near)| format!("No page has \"{word}\"; searched for {}", near.join(", ")))
}

fn report(items: Vec<String>, separator: &str, notes: impl Iterator<Item = String>) -> String {
    let found = if items.is_empty() { "Nothing found.".to_owned() } else { items.join(separator) };
    notes.fold(found + "\n", |text, note| format!("{text}\n({note})"))
}
