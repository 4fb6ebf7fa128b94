//! `readresult`.

use common::paging::{DEFAULT_REPLY_BYTES, MAX_REPLY_BYTES};
use common::{Call, Error, Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Results, Stored, json, lines};

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    #[default]
    Stat,
    Read,
    Head,
    Tail,
    Slice,
    Grep,
    Schema,
    ItemSchema,
    GetIn,
    IterateOver,
}

#[derive(Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadArgs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_file: Option<String>,
    /// readresult. The last four are for JSON: its shape, its items' shape, a value, and fields of each item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<Op>,
    /// head, tail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-aliases" = ["start"]))]
    pub from_line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-aliases" = ["end"]))]
    pub to_line: Option<usize>,
    /// grep: a regex, in any case.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2000))]
    pub pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 20))]
    pub context: Option<usize>,
    /// Within JSON: items[0].name
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1000))]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<usize>,
}

impl ReadArgs {
    pub(super) fn room(&self) -> usize {
        self.max_bytes
            .filter(|bytes| *bytes > 0)
            .map_or(DEFAULT_REPLY_BYTES, |bytes| bytes.min(MAX_REPLY_BYTES))
    }

    pub(super) fn from(&self, offset: usize) -> ReadArgs {
        ReadArgs { offset: Some(offset), ..self.clone() }
    }
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    op: Op,
    result_file: String,
    /// What the lines and offsets count in, if it is not the whole result.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    result_format: &'static str,
    byte_size: u64,
    total_lines: usize,
    /// Of the whole result for `stat`, and otherwise of this reply.
    estimated_tokens: u64,
    #[serde(flatten)]
    part: Part,
}

/// What an operation found. Each sets the members that it has.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returned_matches: Option<usize>,
    #[serde(skip_serializing_if = "common::is_default")]
    pub limited: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<Vec<lines::Match>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_items: Option<usize>,
    /// A shape, the value at a path, or a list of items.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "common::schema::any_json")]
    #[serde(default)]
    pub value: Option<Value>,
    #[serde(skip)]
    pub next: Option<ReadArgs>,
}

impl Results {
    /// Also gives the arguments of the next part, if it was cut.
    pub async fn read(&self, mut args: ReadArgs, call: &Call) -> Result<(Reading, Option<ReadArgs>)> {
        let handle =
            args.result_file.clone().ok_or_else(|| Error::argument("`readresult` needs `resultFile`."))?;
        let (stored, call) = (self.get(&handle, call)?, call.clone());
        let op = args.op.unwrap_or_else(|| implied(&args));
        args.op = Some(op);
        if matches!(op, Op::Head | Op::Tail | Op::Slice) && args.path.is_none() {
            args.path = stored.main_text.clone();
        }
        let is_textual = !matches!(op, Op::Schema | Op::ItemSchema | Op::GetIn | Op::IterateOver);
        let path = args.path.clone().filter(|_| is_textual);
        let is_heavy = !is_textual || op == Op::Grep || path.is_some();
        let _turn = if is_heavy { self.heavy.acquire().await.ok() } else { None };
        let max_matches = self.max_matches;
        blocking(move || {
            call.check()?;
            let stored = if path.is_some() { json::excerpt(&stored, &args)?.into() } else { stored };
            let mut part = run(op, &stored, &args, max_matches, &call)?;
            let bytes = if op == Op::Stat { stored.bytes } else { common::paging::json_size(&part) as u64 };
            let next = part.next.take();
            let (result_format, byte_size, total_lines) = (stored.format.name(), stored.bytes, stored.lines);
            Ok((
                Reading {
                    op,
                    result_file: handle,
                    path,
                    result_format,
                    byte_size,
                    total_lines,
                    estimated_tokens: bytes / 4,
                    part,
                },
                next,
            ))
        })
        .await
    }
}

/// The operation that arguments without one are meant for.
fn implied(args: &ReadArgs) -> Op {
    match args {
        ReadArgs { pattern: Some(_), .. } => Op::Grep,
        ReadArgs { fields: Some(_), .. } => Op::IterateOver,

        ReadArgs { from_line: Some(_), .. } | ReadArgs { to_line: Some(_), .. } => Op::Slice,
        ReadArgs { lines: Some(_), .. } => Op::Head,
        ReadArgs { path: Some(_), .. } => Op::GetIn,
        _ => Op::Stat,
    }
}

fn run(op: Op, stored: &Stored, args: &ReadArgs, max_matches: usize, call: &Call) -> Result<Part> {
    const DEFAULT_LINES: usize = 50;
    let count = args.lines.or(args.limit).filter(|lines| *lines > 0).unwrap_or(DEFAULT_LINES);
    match op {
        Op::Stat => Ok(Part { line_count: Some(stored.lines), ..Part::default() }),
        Op::Read => lines::read(stored, args),
        Op::Head => lines::slice(stored, 1, count, args),
        Op::Tail => lines::tail(stored, count, args),
        Op::Slice => {
            let first = args.from_line.unwrap_or(1).max(1);
            let counted = args.lines.or(args.limit).map(|_| first.saturating_add(count - 1));
            lines::slice(stored, first, args.to_line.or(counted).unwrap_or(usize::MAX), args)
        }
        Op::Grep => lines::grep(stored, args, max_matches, call),
        Op::Schema => json::within(stored, args, json::schema),
        Op::ItemSchema => json::within(stored, args, json::item_schema),
        Op::GetIn => json::within(stored, args, json::get_in),
        Op::IterateOver => json::within(stored, args, json::iterate_over),
    }
}
