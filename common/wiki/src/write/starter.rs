//! The three pages that make a wiki managed.

use common::Result;
use common::editable::Editable;

use super::{Change, ChangeKind, Session, Write, indexes, properties};
use crate::dates;
use crate::index::{LOG_PAGE, RULES_PAGE};
use crate::sections::INDEX_PAGE;

/// The original's number for rules of this layout. Only older ones are replaced.
const RULES_VERSION: u64 = 5;
const RULES: &str = include_str!("starter/rules.md");
const START: &str = "<!-- mini-a:agents managed:start";
const END: &str = "<!-- mini-a:agents managed:end";

/// The change, and the pages that are there already.
pub fn plan(session: &Session<'_>) -> Result<(Change, Vec<String>)> {
    let mut change = Change::new(ChangeKind::Init, "Rules, index and log", "");
    let mut skipped = Vec::new();
    let now = dates::stamp(session.now);
    for page in [RULES_PAGE, INDEX_PAGE, LOG_PAGE] {
        // `Log.md` would not make the wiki managed, and some disks cannot hold both.
        let own = session.disk.spelled(page);
        if session.disk.exists(&own) {
            skipped.push(own);
            continue;
        }
        session.disk.check_servable(page, false)?;
        let text = match page {
            RULES_PAGE => format!(
                "---\ntitle: Rules for contributors\ncreated: {now}\nagentsVersion: {RULES_VERSION}\n---\n\n# Rules for contributors\n\n\
                {RULES}\n## Rules of this wiki\n\nAdd your own here. An upgrade changes only the part between the two comments above.\n"
            ),
            LOG_PAGE => {
                format!("---\ntitle: Log\ncreated: {now}\n---\n\n# Log\n\nEach change, oldest first.\n")
            }
            _ if session.disk.is_empty() => indexes::blank("", session),
            _ => match indexes::Indexes::of(session, &*session.snapshot()?).create("")? {
                Ok(text) => text,
                Err(existing) => {
                    skipped.push(existing);
                    continue;
                }
            },
        };
        change.write(Write::new(page, text));
    }
    if let Some(upgrade) = upgraded_rules(session)? {
        skipped.retain(|page| page != RULES_PAGE);
        change.write(upgrade);
    }
    Ok((change, skipped))
}

fn upgraded_rules(session: &Session<'_>) -> Result<Option<Write>> {
    let Some(original) = session.read(RULES_PAGE)? else { return Ok(None) };
    let mut file = Editable::new(original.bytes.clone());
    let text = file.text();
    let version = properties::read(text).ok().and_then(|(fields, _)| fields.get("agentsVersion")?.as_u64());
    let managed = text.find(START).and_then(|start| {
        let end = start + text[start..].find(END)?;
        Some(start..end + text[end..].find("-->")? + 3)
    });
    let Some(managed) = managed.filter(|_| version.is_some_and(|version| version < RULES_VERSION)) else {
        return Ok(None);
    };
    file.rewrite(managed, RULES.trim_end())?;
    properties::set(&mut file, [("agentsVersion", &RULES_VERSION.into())])?;
    Ok(Some(Write::over(original, file.into_bytes())))
}
