//! The JSONL file of the reference memory server. Each entity, observation and relation becomes an entry.

use std::collections::HashSet;

use common::credentials::holds_credential;
use serde::Deserialize;

use super::{Contents, Format};
use crate::record::{Entry, Link, Record, Tier, derived_id, now};
use crate::tools::link_type;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Line {
    Entity {
        name: String,
        #[serde(default)]
        entity_type: String,
        #[serde(default)]
        observations: Vec<String>,
    },
    Relation {
        from: String,
        to: String,
        relation_type: String,
    },
}

/// Ids come from the texts, so a second import adds nothing.
pub fn read(text: &str) -> Result<Contents, String> {
    let lines = text
        .split(['\n', if text.contains('\n') { '\n' } else { '\r' }])
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    let parse = |(line, number): (&str, usize)| {
        serde_json::from_str(line).map_err(|error| {
            let fault = if error.is_data() { "no entity or relation of a graph" } else { "not whole JSON" };
            format!("it is no pack, and line {number} is {fault}")
        })
    };
    let lines: Vec<Line> = lines.map(parse).collect::<Result<_, _>>()?;
    if lines.is_empty() {
        return Err("it is empty".into());
    }
    let (mut entries, mut links) = (Vec::new(), Vec::new());
    let entity = |name: &str| derived_id(&["entity", name]);
    let entry = |id: String, value: String, tags: &[&String]| {
        let (now, tags) =
            (now(), tags.iter().filter(|tag| !tag.is_empty()).map(|tag| (*tag).clone()).collect());
        let times =
            Entry { at: now, created_at: now, updated_at: now, confirmed_at: now, ..Entry::default() };
        Entry { id, value, tags, tier: Tier::Durable, confirm_count: 1, ..times }
    };
    for line in &lines {
        match line {
            Line::Entity { name, entity_type, observations } => {
                let value =
                    if entity_type.is_empty() { name.clone() } else { format!("{name} ({entity_type})") };
                entries.push(Entry {
                    key: Some(name.clone()),
                    ..entry(entity(name), value, &[name, entity_type])
                });
                for observation in observations {
                    let id = derived_id(&["observation", name, observation]);
                    links.push(Link::new(&id, &entity(name), "about"));
                    entries.push(entry(id, format!("{name}: {observation}"), &[name]));
                }
            }
            Line::Relation { from, to, relation_type } => {
                links.push(Link::new(&entity(from), &entity(to), &link_type(relation_type)));
                let id = derived_id(&["relation", from, to, relation_type]);
                entries.push(entry(
                    id,
                    format!("{from} {} {to}", relation_type.replace('_', " ")),
                    &[from, to],
                ));
            }
        }
    }
    let refused = entries.extract_if(.., |entry| holds_credential(&entry.value)).count();
    let mut ids = HashSet::new();
    entries.retain(|entry| ids.insert(entry.id.clone()));
    links.retain(|link| {
        ids.insert(link.id.clone())
            && link.from != link.to
            && ids.contains(&link.from)
            && ids.contains(&link.to)
    });
    let records = entries.into_iter().map(Record::from).chain(links.into_iter().map(Record::Link)).collect();
    Ok(Contents { format: Format::Graph, records, refused })
}
