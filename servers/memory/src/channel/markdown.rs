//! `memorymd`: a global entry as a page with front matter, under its section's path.

use common::text::{clip, one_line};
use common::{Error, Members, Result};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::original;
use crate::record::{Entry, Section, name_of};

pub const INDEX: &str = "MEMORY.md";
const MAX_LABEL_BYTES: usize = 100;

pub fn path(entry: &Entry) -> String {
    format!("{}/{}.md", name_of(entry.section.unwrap_or(Section::Facts)), entry.id)
}

/// Its front matter and its body.
fn parts(page: &Value) -> Option<(&str, &str)> {
    let text = page
        .as_str()
        .or_else(|| ["content", "markdown", "text", "body"].iter().find_map(|key| page[key].as_str()))?;
    let rest = common::decode::without_mark(text).strip_prefix("---")?;
    let (end, fence) =
        ["\n---\n", "\n---\r\n"].into_iter().filter_map(|fence| Some((rest.find(fence)?, fence))).min()?;
    let body = &rest[end + fence.len()..];
    Some((&rest[..=end], body.strip_suffix(&fence[4..]).unwrap_or(body)))
}

pub fn entry(path: &str, page: &Value) -> Option<Entry> {
    let (front, body) = parts(page)?;
    let mut fields: Members = serde_saphyr::from_str(front).ok()?;
    let named = fields.shift_remove("section").unwrap_or_else(|| path.rsplit('/').nth(1).into());
    fields.insert("value".into(), body.into());
    original::entry(
        &fields.into(),
        "",
        Section::deserialize(named).unwrap_or(Section::Facts),
        Timestamp::UNIX_EPOCH,
    )
}

pub fn page(path: &str, entry: &Entry) -> Result<Value> {
    let mut fields = original::item(entry);
    fields.shift_remove("value");
    fields.extend(entry.section.map(|section| ("section".to_owned(), json!(section))));
    let front = serde_saphyr::to_string(&fields).map_err(Error::internal)?;
    Ok(
        json!({"path": path, "content": format!("---\n{}\n---\n{}\n", front.trim_end_matches('\n'), entry.value)}),
    )
}

pub fn index(pages: &[(String, &Value)]) -> Value {
    let line = |(path, page): &(String, &Value)| {
        let label = one_line(&clip(parts(page).map_or("", |(_, body)| body), MAX_LABEL_BYTES));
        format!(
            "- [{}]({path})\n",
            label.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('<', "\\<")
        )
    };
    json!({"path": INDEX, "content": format!("# Memory\n\n{}", pages.iter().map(line).collect::<String>())})
}
