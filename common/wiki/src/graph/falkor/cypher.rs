//! Values into a query, and out of a reply. FalkorDB takes parameters as literals before the query's text.

use common::{Error, Result};
use redis::Value as Reply;
use serde_json::{Map, Value, json};

pub fn with_parameters(query: &str, parameters: &Map<String, Value>) -> Result<String> {
    // Without any, a query could open with a `CYPHER` of its own.
    if parameters.is_empty() {
        return Ok(query.to_owned());
    }
    let mut text = String::from("CYPHER ");
    for (name, value) in parameters {
        text += identifier(name)?;
        text.push('=');
        literal(value, &mut text)?;
        text.push(' ');
    }
    Ok(text + query)
}

fn identifier(name: &str) -> Result<&str> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let refusal = || {
        Error::argument(format!(
            "In `params`, the key {} is not made of letters, digits and `_`.",
            common::text::quoted(name)
        ))
    };
    is_plain.then_some(name).ok_or_else(refusal)
}

fn literal(value: &Value, text: &mut String) -> Result<()> {
    match value {
        // A NUL would end the query.
        Value::String(own) => {
            *text +=
                &format!("\"{}\"", own.replace('\\', "\\\\").replace('"', "\\\"").replace('\0', "\u{FFFD}"))
        }
        Value::Array(items) => {
            text.push('[');
            for (at, item) in items.iter().enumerate() {
                text.extend((at > 0).then_some(','));
                literal(item, text)?;
            }
            text.push(']');
        }
        Value::Object(members) => {
            text.push('{');
            for (at, (key, member)) in members.iter().enumerate() {
                text.extend((at > 0).then_some(','));
                *text += &format!("{}:", identifier(key)?);
                literal(member, text)?;
            }
            text.push('}');
        }
        plain => *text += &plain.to_string().replace("e+", "e"),
    }
    Ok(())
}

/// What the numbers in a compact reply's nodes and edges stand for.
#[derive(Default)]
pub struct Names {
    pub labels: Vec<Value>,
    pub relations: Vec<Value>,
    pub keys: Vec<Value>,
}

pub fn items(reply: &Reply) -> &[Reply] {
    reply.as_sequence().unwrap_or_default()
}

pub fn text(reply: &Reply) -> String {
    redis::from_redis_value_ref(reply).unwrap_or_default()
}

fn number(reply: &Reply) -> i64 {
    redis::from_redis_value_ref(reply).unwrap_or_default()
}

impl Names {
    /// `cell` is a type's number and a value.
    pub fn value(&self, cell: &[Reply]) -> Value {
        let [kind, own] = cell else { return Value::Null };
        let name = |names: &[Value], reply| names.get(number(reply) as usize).cloned().unwrap_or_default();
        match (number(kind), items(own)) {
            (1, _) => Value::Null,
            (2, _) => text(own).into(),
            (4, _) => (text(own) == "true").into(),
            (5, _) => text(own).parse::<f64>().ok().into(),
            (6, cells) => cells.iter().map(|cell| self.value(items(cell))).collect(),
            (7, [_, relation, _, _, properties]) => {
                json!({"type": name(&self.relations, relation), "properties": self.properties(properties)})
            }
            (8, [_, labels, properties]) => {
                let labels: Value = items(labels).iter().map(|label| name(&self.labels, label)).collect();
                json!({"labels": labels, "properties": self.properties(properties)})
            }
            (9, [nodes, edges]) => {
                json!({"nodes": self.value(items(nodes)), "edges": self.value(items(edges))})
            }
            (10, members) => {
                members.as_chunks().0.iter().map(|[key, cell]| (text(key), self.value(items(cell)))).collect()
            }
            // Points and vectors.
            (11 | 12, numbers) => {
                numbers.iter().map(|own| Value::from(text(own).parse::<f64>().ok())).collect()
            }
            // Integers, and times in seconds.
            _ => number(own).into(),
        }
    }

    fn properties(&self, reply: &Reply) -> Value {
        let property = |own: &Reply| {
            let (key, cell) = items(own).split_first()?;
            Some((self.keys.get(number(key) as usize)?.as_str()?.to_owned(), self.value(cell)))
        };
        items(reply).iter().filter_map(property).collect()
    }
}
