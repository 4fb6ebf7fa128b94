//! What stays of a link, and of the entry in a list or table that is about a withheld page.

use std::ops::Range;

use super::entries::Entries;
use super::{Context, Cut};
use crate::markup::span_at;
use crate::page::{Form, LinkKind, Structure, WrittenLink, is_no_wikilink};
use crate::path;
use crate::publish::reach::Reach;

const LINK: &str = "[link]";
const WITHHELD_TARGET: &str = "withheld:";
const UNKNOWN_TARGET: &str = "unknown:";

/// A Markdown target that [`reach`] reads back, for a link that was judged in another syntax.
pub(super) fn stand_in_target(reach: &Reach) -> &str {
    match reach {
        Reach::Served | Reach::Elsewhere => "#",
        Reach::Public(address) => address,
        Reach::Unknown => UNKNOWN_TARGET,
        Reach::Withheld => WITHHELD_TARGET,
    }
}

pub(super) fn reach(target: &str, kind: LinkKind, context: &Context<'_>) -> Reach {
    match target.trim() {
        target if target.starts_with(WITHHELD_TARGET) => Reach::Withheld,
        target if target.is_empty() || target.starts_with(UNKNOWN_TARGET) => Reach::Unknown,
        target if target.starts_with('#') => Reach::Served,
        target => (context.reach)(target, kind),
    }
}

pub(super) fn cuts(text: &str, structure: &Structure, context: &Context<'_>) -> Vec<Cut> {
    let mut cuts = Vec::new();
    let mut entries = Entries::new(text, &structure.blocks, context.is_index);
    // Links within an entry that has been cut need no judging.
    let mut cut_until = 0;
    for link in structure.links.iter().filter(|link| !matches!(link.form, Form::Attribute { .. })) {
        if link.whole.end <= cut_until {
            continue;
        }
        if link.form == Form::Definition {
            cuts.push(Cut::out(link.whole.clone()));
            continue;
        }
        let reach = reach(&link.target, link.kind, context);
        if reach == Reach::Unknown && is_notation(text, link, structure) {
            cuts.push(Cut::to(link.whole.clone(), &text[link.whole.clone()]));
            continue;
        }
        // An index may still list a private page that has been deleted.
        let names_a_file =
            link.kind == LinkKind::Wiki || path::is_page(link.target.split('#').next().unwrap_or_default());
        let may_be_entry =
            reach == Reach::Withheld || (reach == Reach::Unknown && context.is_index && names_a_file);
        if may_be_entry
            && link.form != Form::Autolink
            && let Some(entry) = entries.around(link.whole.clone())
        {
            cut_until = entry.end;
            cuts.push(Cut::out(entry));
        }
        cuts.extend(of_link(text, link, reach));
    }
    cuts
}

/// Whether brackets that lead to no page are an index or a matrix.
fn is_notation(text: &str, link: &WrittenLink, structure: &Structure) -> bool {
    let is_bare_wikilink = link.kind == LinkKind::Wiki && link.form == Form::Link && link.label.is_none();
    let is_plain = |target: &str| !target.contains(['/', '.']);
    let in_maths = span_at(&structure.maths, link.whole.start).is_some();
    (in_maths && (is_bare_wikilink || link.target.len() <= 3))
        || (is_bare_wikilink
            && is_plain(&link.target)
            && is_no_wikilink(&text[..link.whole.start], &link.target))
}

fn of_link(text: &str, link: &WrittenLink, reach: Reach) -> Vec<Cut> {
    let whole = link.whole.clone();
    let is_embed = link.form == Form::Embed;
    // An embedded file's label is its size.
    let label = link.label.clone().filter(|_| !(is_embed && link.kind == LinkKind::Wiki));
    let label = label.filter(|label| !spells_out(&text[label.clone()], &link.target));
    let around = |label: Range<usize>, after: String| {
        vec![Cut::out(whole.start..label.start), Cut::to(label.end..whole.end, after)]
    };
    let stand_in = match (reach, label) {
        (Reach::Public(address), Some(label)) if !is_embed => return around(label, format!(" ({address})")),
        (Reach::Served | Reach::Elsewhere | Reach::Public(_), Some(label)) => {
            return around(label, String::new());
        }
        (Reach::Served, None) if is_embed && link.kind == LinkKind::Wiki && names_a_page(&link.target) => {
            format!("(see {})", shown_name(&link.target))
        }
        _ if is_embed => String::new(),
        (Reach::Public(address), None) => address,
        (Reach::Served, None) if link.kind == LinkKind::Wiki => shown_name(&link.target),
        _ => LINK.to_owned(),
    };
    vec![Cut::to(whole, stand_in)]
}

fn names_a_page(target: &str) -> bool {
    path::extension(target.split('#').next().unwrap_or_default())
        .is_none_or(|extension| extension.contains(' '))
}

/// Whether a label only repeats the link's path or address.
fn spells_out(label: &str, target: &str) -> bool {
    let bare = label.trim_matches(['`', '*', ' ']);
    let is_host = target.contains("://") && bare.contains('.') && target.split('/').nth(2) == Some(bare);
    is_host || (bare.contains(['/', '@']) && target.contains(bare))
}

/// `[[Page#Heading]]` as Obsidian shows it, unless it holds a path.
fn shown_name(target: &str) -> String {
    let parts: Vec<_> = target.split('#').filter(|part| !part.is_empty() && !part.starts_with('^')).collect();
    if parts.is_empty() || target.split('#').next().is_some_and(|page| page.contains('/')) {
        return LINK.to_owned();
    }
    parts.join(" > ")
}
