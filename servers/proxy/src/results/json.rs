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
use super::payload::{Format, Payload};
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

/// The JSON Pointer of a string with line ends that is over half of `whole`.
pub fn main_text(whole: &str) -> Option<String> {
    const MAX_DEPTH: usize = 4;
    let (mut text, mut pointer) = (whole.trim(), String::new());
    if !text.contains("\\n") {
        return None;
    }
    for _ in 0..MAX_DEPTH {
        let is_most = |value: &RawValue| value.get().len() > whole.len() / 2;
        let (step, value) = match open(text) {
            Node::Object(members) => members.into_iter().find(|(_, value)| is_most(value))?,
            Node::Array(items) => {
                items.iter().position(|item| is_most(item)).map(|at| (at.to_string(), items[at]))?
            }
            Node::Scalar => break,
        };
        pointer += &format!("/{}", step.replace('~', "~0").replace('/', "~1"));
        text = value.get();
    }
    (kind(text) == "string" && text.contains("\\n")).then_some(pointer)
}

/// What is at `path`, to be read by lines: a string's own text, or else JSON.
pub fn excerpt(stored: &Stored, args: &ReadArgs) -> Result<Stored> {
    within(stored, args, |text, _| {
        Stored::write_apart(&match serde_json::from_str(text) {
            Ok(text) => Payload { text, is_json: false, toon: None },
            Err(_) => Payload { text: text.to_owned(), is_json: true, toon: None },
        })
    })
}

/// `a.b[0]`, `$.a.b.0`, `a["b.c"]`, or the JSON Pointer `/a/b/0`.
fn steps(path: &str) -> Vec<String> {
    match path.strip_prefix('/') {
        Some(pointer) => pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect(),
        None => {
            let path = path
                .strip_prefix('$')
                .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
                .unwrap_or(path);
            let mut quote = None;
            let mut before = '.';
            let separates = |c| {
                match quote {
                    None if "\"'".contains(c) && ".[".contains(before) => quote = Some(c),
                    Some(open) if open == c => quote = None,
                    _ => {}
                }
                before = c;
                quote.is_none() && ".[]".contains(c)
            };
            path.split(separates)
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
pub fn within<T>(stored: &Stored, args: &ReadArgs, work: fn(&str, &ReadArgs) -> Result<T>) -> Result<T> {
    if stored.format == Format::Text {
        return Err(Error::argument(
            "This result is not JSON. Use `head`, `slice` or `grep`, with no `path`.",
        ));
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

/// With its key, if it is a member of an object.
type Item<'a> = (Option<String>, &'a RawValue);

/// The items of a list, or of the only list in an object. Any other object gives its members.
fn items<'a>(text: &'a str, args: &ReadArgs) -> Result<Vec<Item<'a>>> {
    match open(text) {
        Node::Array(items) => Ok(items.into_iter().map(|item| (None, item)).collect()),
        Node::Object(members) => {
            let is_list =
                |(_, value): &(&String, &&RawValue)| args.path.is_none() && kind(value.get()) == "array";
            match members.iter().filter(is_list).collect::<Vec<_>>()[..] {
                [] => Ok(members.into_iter().map(|(key, value)| (Some(key), value)).collect()),
                [(_, only)] => items(only.get(), args),
                ref lists => {
                    let names: Vec<_> = lists.iter().take(MAX_KEYS).map(|(key, _)| quoted(key)).collect();
                    Err(Error::new(
                        Code::AMBIGUOUS,
                        format!("Give one of these lists as `path`: {}.", names.join(", ")),
                    ))
                }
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
    for (_, item) in &items {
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
        (offset == 0 && text.len() <= args.room()).then(|| json::parse_keeping_digits(text).ok()).flatten()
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
        _ => json::parse_keeping_digits(text).unwrap_or_else(|_| text.into()),
    };
    let shown = |(key, item): &Item| {
        let found = match &fields[..] {
            [] => value(item.get()),
            _ => fields
                .iter()
                .filter_map(|(name, steps)| Some((*name, value(follow(item.get(), steps).ok()?))))
                .collect(),
        };
        match key {
            Some(key) => json!({"key": clip(key, room), "value": found}),
            None => found,
        }
    };
    let (items, limit) = (items(text, args)?, args.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_ITEMS));
    let is_unknown = |steps: &[String]| items.iter().all(|(_, item)| follow(item.get(), steps).is_err());
    if let Some((_, first)) = items.first()
        && let Some((name, steps)) = fields.iter().find(|(_, steps)| is_unknown(steps))
        && let Err(error) = follow(first.get(), steps)
    {
        return Err(Error::new(Code::NOT_FOUND, format!("No item has {}. {error}", quoted(name))));
    }
    let page = paging::slice(&items, args.offset.unwrap_or(0), limit, Budget::of(args.room()), shown)?;
    Ok(Part {
        total_items: Some(items.len()),
        value: Some(page.items.into()),
        next: page.next.map(|next| args.from(next)),
        ..Part::default()
    })
}
