//! Looking into kept JSON. Only what is returned is parsed into values, so memory stays near the text's size.

use std::collections::BTreeSet;

use common::paging::{self, Budget, check_offset};
use common::text::{clip, nearest, quoted};
use common::{Code, Error, Result, json};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::lines::fitting;
use super::payload::Format;
use super::reading::Part;
use super::{ReadArgs, Stored};

const MAX_KEYS: usize = 50;
const MAX_KEY_BYTES: usize = 60;
const MAX_SHAPE_DEPTH: usize = 6;
const MAX_SHAPE_NODES: usize = 180;
const MAX_ITEM_KEYS: usize = 120;
const MAX_STEPS: usize = 64;
const MAX_FIELDS: usize = 50;
const DEFAULT_ITEMS: usize = 100;

enum Node<'a> {
    Object(IndexMap<String, &'a RawValue>),
    Array(Vec<&'a RawValue>),
    Scalar,
}

fn open(text: &str) -> Node<'_> {
    match text.trim_start().as_bytes().first() {
        Some(b'{') => serde_json::from_str(text).map_or(Node::Scalar, Node::Object),
        Some(b'[') => serde_json::from_str(text).map_or(Node::Scalar, Node::Array),
        _ => Node::Scalar,
    }
}

fn kind(text: &str) -> &'static str {
    match text.as_bytes().first() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Top {
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    array_length: Option<usize>,
}

pub fn top(text: &str) -> Top {
    match open(text) {
        Node::Object(members) => Top {
            keys: Some(members.keys().take(MAX_KEYS).map(|key| clip(key, MAX_KEY_BYTES).into()).collect()),
            array_length: None,
        },
        Node::Array(items) => Top { keys: None, array_length: Some(items.len()) },
        Node::Scalar => Top::default(),
    }
}

/// `a.b[0]`, `$.a.b.0`, or the JSON Pointer `/a/b/0`, which also reaches a key that holds a dot.
fn steps(path: &str) -> Vec<String> {
    match path.strip_prefix('/') {
        Some(pointer) => pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect(),
        None => {
            let path = path
                .strip_prefix('$')
                .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
                .unwrap_or(path);
            path.split(['.', '[', ']'])
                .filter(|step| !step.is_empty())
                .map(|step| step.trim_matches(['"', '\'']).to_owned())
                .collect()
        }
    }
}

fn follow<'a>(mut text: &'a str, steps: &[String]) -> Result<&'a str> {
    if steps.len() > MAX_STEPS {
        return Err(Error::argument(format!("A path has at most {MAX_STEPS} steps.")));
    }
    for step in steps {
        let missing = |hint: String| {
            Error::new(Code::NOT_FOUND, format!("There is nothing at {}. {hint}", quoted(step)))
        };
        text = match open(text) {
            Node::Object(members) => members.get(step).copied().ok_or_else(|| {
                let near = nearest(step, members.keys().take(1000).map(String::as_str), 10);
                missing(format!(
                    "Keys there: {}.",
                    near.into_iter().map(quoted).collect::<Vec<_>>().join(", ")
                ))
            })?,
            Node::Array(items) => {
                let at = step.parse::<isize>().ok().and_then(|at| {
                    if at < 0 { items.len().checked_add_signed(at) } else { Some(at as usize) }
                });
                *at.and_then(|at| items.get(at))
                    .ok_or_else(|| missing(format!("It is a list of {}, counted from 0.", items.len())))?
            }
            Node::Scalar => return Err(missing(format!("The path has reached a {}.", kind(text)))),
        }
        .get();
    }
    Ok(text)
}

/// Runs `work` on the JSON at `path`.
pub fn within(stored: &Stored, args: &ReadArgs, work: fn(&str, &ReadArgs) -> Result<Part>) -> Result<Part> {
    if stored.format == Format::Text {
        return Err(Error::argument("This result is not JSON. Use `head`, `slice` or `grep`."));
    }
    work(follow(stored.source()?.trim(), &steps(args.path.as_deref().unwrap_or_default()))?, args)
}

pub fn schema(text: &str, _: &ReadArgs) -> Result<Part> {
    Ok(Part { value: Some(shape(text, MAX_SHAPE_DEPTH, &mut { MAX_SHAPE_NODES })), ..Part::default() })
}

/// An object by its members, and a list by its length and its first item.
fn shape(text: &str, depth: usize, nodes: &mut usize) -> Value {
    match if depth > 0 && *nodes > 0 { open(text) } else { Node::Scalar } {
        Node::Object(members) => {
            let shown = members.len().min(MAX_KEYS).min(*nodes);
            *nodes -= shown;
            let member = |(key, value): (&String, &&RawValue)| {
                (clip(key, MAX_KEY_BYTES).into(), shape(value.get(), depth - 1, nodes))
            };
            let mut shapes: Map<_, _> = members.iter().take(shown).map(member).collect();
            shapes.extend(
                (shown < members.len())
                    .then(|| ("…".to_owned(), format!("{} more keys", members.len() - shown).into())),
            );
            shapes.into()
        }
        Node::Array(items) => {
            let first = items.first().map(|first| shape(first.get(), depth - 1, nodes));
            [format!("{} items", items.len()).into()].into_iter().chain(first).collect()
        }
        Node::Scalar if kind(text) == "string" && text.len() > 1000 => {
            format!("string, {} bytes", text.len()).into()
        }
        Node::Scalar => kind(text).into(),
    }
}

/// The items of a list, or of the only list in an object. Any other object gives its values.
fn items<'a>(text: &'a str, args: &ReadArgs) -> Result<Vec<&'a RawValue>> {
    match open(text) {
        Node::Array(items) => Ok(items),
        Node::Object(members) => {
            match members.values().filter(|value| kind(value.get()) == "array").collect::<Vec<_>>()[..] {
                [only] if args.path.is_none() => items(only.get(), args),
                _ => Ok(members.into_values().collect()),
            }
        }
        Node::Scalar => Err(Error::argument(format!("`path` leads to a {}, not to a list.", kind(text)))),
    }
}

/// Each key that any item has, with its types and how many items have it.
pub fn item_schema(text: &str, args: &ReadArgs) -> Result<Part> {
    let (items, mut keys) = (items(text, args)?, IndexMap::<String, (BTreeSet<&str>, usize)>::new());
    let mut note = |key: &str, value: &RawValue| {
        let key = if keys.len() < MAX_ITEM_KEYS || keys.contains_key(key) { key } else { "…" };
        let (kinds, count) = keys.entry(key.to_owned()).or_default();
        kinds.insert(kind(value.get()));
        *count += 1;
    };
    for item in &items {
        match if kind(item.get()) == "object" { open(item.get()) } else { Node::Scalar } {
            Node::Object(members) => members.iter().for_each(|(key, value)| note(key, value)),
            _ => note("", item),
        }
    }
    let described = keys.into_iter().map(|(key, (kinds, count))| {
        (clip(&key, MAX_KEY_BYTES).into_owned(), json!({"types": kinds, "count": count}))
    });
    Ok(Part { total_items: Some(items.len()), value: Some(described.collect()), ..Part::default() })
}

/// What is too large for one reply comes as `content`, in parts.
pub fn get_in(text: &str, args: &ReadArgs) -> Result<Part> {
    let offset = args.offset.unwrap_or(0);
    if let Some(value) =
        (offset == 0 && text.len() <= args.room()).then(|| json::parse_exactly(text).ok()).flatten()
    {
        return Ok(Part { value: Some(value), ..Part::default() });
    }
    let unquoted = serde_json::from_str::<String>(text).ok();
    let text = unquoted.as_deref().unwrap_or(text);
    check_offset(offset, text.len())?;
    let start = text.floor_char_boundary(offset);
    let content = fitting(&text.as_bytes()[start..text.len().min(start + args.room() + 4)], args.room());
    let next = Some(start + content.len()).filter(|end| *end < text.len()).map(|end| args.from(end));
    Ok(Part { content: Some(content.to_owned()), next, ..Part::default() })
}

pub fn iterate_over(text: &str, args: &ReadArgs) -> Result<Part> {
    let names = args.fields.iter().flatten().flat_map(|fields| fields.split(',')).map(str::trim);
    let fields: Vec<_> = names.map(|name| (name, steps(name))).collect();
    if fields.len() > MAX_FIELDS {
        return Err(Error::argument(format!("`fields` has at most {MAX_FIELDS} names.")));
    }
    let room = args.room() / fields.len().max(1);
    let value = |text: &str| match text.len() {
        size if size > room => format!("({} of {size} bytes: use get_in)", kind(text)).into(),
        // A number that would lose digits comes as text.
        _ => json::parse_exactly(text).unwrap_or_else(|_| text.into()),
    };
    let shown = |item: &&RawValue| match &fields[..] {
        [] => value(item.get()),
        _ => fields
            .iter()
            .filter_map(|(name, steps)| Some((*name, value(follow(item.get(), steps).ok()?))))
            .collect(),
    };
    let (items, limit) = (items(text, args)?, args.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_ITEMS));
    let page = paging::slice(&items, args.offset.unwrap_or(0), limit, Budget::of(args.room()), shown)?;
    Ok(Part {
        total_items: Some(items.len()),
        value: Some(page.items.into()),
        next: page.next.map(|next| args.from(next)),
        ..Part::default()
    })
}
