//! What an issue says: its details, and the fix.

use common::text::{is_near, nearest};
use common::{Call, is_default};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Serialize;

use crate::lint::{Issue, Problem};
use crate::page::{Heading, Link, LinkKind};
use crate::{Editor, links, path};

const MAX_HEADINGS_COMPARED: usize = 2000;

/// Each type has some of these.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Details {
    #[serde(skip_serializing_if = "is_default")]
    target: Option<String>,
    #[serde(rename = "linkType", skip_serializing_if = "is_default")]
    link_type: Option<&'static str>,
    #[serde(skip_serializing_if = "is_default")]
    pub resolved: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    anchor: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    mount: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    field: Option<&'static str>,
    #[serde(skip_serializing_if = "is_default")]
    count: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    title: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    heading: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    from: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    to: Option<u8>,
    #[serde(skip_serializing_if = "is_default")]
    age_days: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    section: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    direct_pages: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    child_indexes: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    parent: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    newer_child: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    similar: Option<String>,
}

impl Editor {
    pub(super) fn explained(
        &self,
        Issue { page, problem, .. }: &Issue,
        is_managed: bool,
        call: &Call,
    ) -> (Details, String) {
        let none = Details::default();
        let some = |text: &String| Some(text.clone());
        let of_link = |link: &Link| Details {
            target: some(&link.target),
            link_type: Some(if link.kind == LinkKind::Wiki { "wiki" } else { "md" }),
            ..Details::default()
        };
        let folder = path::parent(page);
        let of_section = Details {
            section: Some(if folder.is_empty() { String::new() } else { format!("{folder}/") }),
            ..Details::default()
        };
        let relative = |target: &str| links::encoded(&path::relative(folder, target));
        match problem {
            Problem::BrokenLink { link, resolved, moved_to: Some(path), .. } => (
                Details {
                    resolved: some(resolved),
                    detail: Some(format!("{path} has that name")),
                    ..of_link(link)
                },
                format!("Point `{}` to `{path}`.", link.target),
            ),
            Problem::BrokenLink { link, resolved, near: Some(near), .. }
            | Problem::UnwrittenNote { link, resolved, near: Some(near) } => (
                Details { resolved: some(resolved), similar: some(near), ..of_link(link) },
                format!("If `{near}` is meant, correct the link. Otherwise create `{resolved}`."),
            ),
            Problem::BrokenLink { link, resolved, .. } => {
                (Details { resolved: some(resolved), ..of_link(link) }, missing_target_fix(link, resolved))
            }
            Problem::UnwrittenNote { link, resolved, .. } => (
                Details { resolved: some(resolved), ..of_link(link) },
                format!("Create `{}.md` when there is something to say.", path::without_extension(resolved)),
            ),
            Problem::InvalidAnchor { link, resolved } => (
                Details {
                    resolved: some(resolved),
                    anchor: link.anchor().map(str::to_owned),
                    ..of_link(link)
                },
                self.anchor_fix(link, resolved, call),
            ),
            Problem::UnresolvedMountLink { link, mount } => (
                Details { mount: some(mount), ..of_link(link) },
                format!("Add `{mount}` to `wikimounts`, or correct the link."),
            ),
            Problem::MissingFrontMatter(field) => (
                Details { field: Some(field.key()), ..none },
                format!("Set `{}` in the front matter.", field.key()),
            ),
            Problem::InvalidFrontMatter(why) | Problem::UnreadableDate(why) | Problem::Unreadable(why) => {
                (Details { detail: some(why), ..none }, format!("Mend the file, which {why}."))
            }
            Problem::SourceConflict(conflict) => (
                Details { detail: some(conflict), ..none },
                "Compare the page with its source. Once its text is right, remove the key `source_conflict`."
                    .to_owned(),
            ),
            Problem::MissingH1 => (none, "Start the text with its title as a `#` heading.".to_owned()),
            Problem::MultipleH1 { count } => (
                Details { count: Some(*count), ..none },
                "Keep one `#` heading, and make the others `##`.".to_owned(),
            ),
            Problem::TitleMismatch { title, heading } => (
                Details { title: some(title), heading: some(heading), ..none },
                "Make the heading and `title` the same.".to_owned(),
            ),
            Problem::SkippedLevel { from, to } => (
                Details { from: Some(*from), to: Some(*to), ..none },
                format!("Make this heading `{}`.", "#".repeat(usize::from(*from) + 1)),
            ),
            Problem::Stale { age_days } => (
                Details { age_days: Some(*age_days), ..none },
                "Check that the page still holds, and set `updated`.".to_owned(),
            ),
            Problem::MissingIndex { direct_pages, child_indexes } => (
                Details {
                    direct_pages: Some(*direct_pages),
                    child_indexes: Some(*child_indexes),
                    ..of_section
                },
                match folder {
                    // `init` would also make the wiki a managed one.
                    "" if !is_managed => format!("Create `{page}`."),
                    "" => "Run `maintain op=init`.".to_owned(),
                    _ => format!("Run `maintain op=init path={}`.", shell_word(folder)),
                },
            ),
            Problem::IndexMissingLink { target } => (
                Details { target: some(target), ..of_section },
                format!("Link to `{}`, or run `maintain op=indexes`.", relative(target)),
            ),
            Problem::StructuralOrphan { parent } => (
                Details { parent: some(parent), ..of_section },
                format!("Link to it from `{parent}`, or run `maintain op=indexes`."),
            ),
            Problem::SemanticOrphan { parent } => {
                (Details { parent: some(parent), ..none }, "Link to it from a related page.".to_owned())
            }
            Problem::StaleIndex { newer_child } => (
                Details { newer_child: some(newer_child), ..of_section },
                "Run `maintain op=indexes`.".to_owned(),
            ),
            Problem::NearDuplicate { similar } => (
                Details { similar: some(similar), ..none },
                format!("Merge it with `{similar}`, or say how they differ."),
            ),
        }
    }

    fn anchor_fix(&self, link: &Link, resolved: &str, call: &Call) -> String {
        let anchor = link.anchor().unwrap_or_default();
        if anchor.starts_with('^') {
            return format!("End a block of `{resolved}` with `{anchor}`, or correct or remove the anchor.");
        }
        let headings =
            self.wiki.page(resolved, &[], call).map(|found| found.page.headings).unwrap_or_default();
        // Obsidian knows a heading by its text, and a site by its id.
        let is_by_text = link.kind == LinkKind::Wiki && self.wiki.members[0].store().is_obsidian_vault();
        let names = headings.iter().take(MAX_HEADINGS_COMPARED);
        let names =
            names.map(|Heading { title, id, .. }| if is_by_text { title.as_str() } else { id.as_str() });
        let decoded = percent_decode_str(anchor).decode_utf8_lossy();
        let innermost = decoded.rsplit('#').next().unwrap_or_default();
        let wanted = if is_by_text { innermost.to_owned() } else { innermost.replace([' ', '_'], "-") };
        match nearest(&wanted, names, 1).first() {
            Some(name) if is_near(&wanted, name) => {
                format!("Correct or remove `#{anchor}`. The nearest is `#{name}`.")
            }
            Some(_) => format!("Correct or remove `#{anchor}`: that page has no heading like it."),
            None => format!("Remove `#{anchor}`: that page has no headings."),
        }
    }
}

/// For a link whose target is nowhere in the wiki.
fn missing_target_fix(link: &Link, resolved: &str) -> String {
    let place = link.place();
    let host = place.split('/').next().unwrap_or_default();
    let is_host = host.starts_with("www.")
        || [".com", ".org", ".net", ".io", ".dev", ".edu", ".gov"]
            .iter()
            .any(|domain| host.ends_with(domain));
    if place.contains("://") {
        "Leave nothing but the web address in the link's target.".to_owned()
    } else if link.kind == LinkKind::Markdown && is_host {
        "Start the link with `https://`, or it is read as a path.".to_owned()
    } else if path::is_page(resolved) {
        format!("Create `{resolved}`, or correct or remove the link.")
    } else if path::extension(resolved).is_some_and(|extension| extension != "html") {
        format!("Add the file `{resolved}`, or correct or remove the link.")
    } else {
        "No page has this address. Correct or remove the link.".to_owned()
    }
}

/// `text` as one word of a shell's command line.
fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
