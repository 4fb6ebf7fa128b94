//! `memory_link` and `memory_related`.

use std::collections::{HashSet, VecDeque};

use common::credentials;
use common::paging::{self, Budget};
use common::{Call, Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, More, Shown};
use crate::memory::Memory;
use crate::record::{Link, Part, Record};

const DEFAULT_TYPE: &str = "related";
const MAX_REACHED: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct LinkArgs {
    from: String,
    to: String,
    /// Such as causes or part-of
    #[schemars(length(max = 100))]
    r#type: Option<String>,
    #[serde(default)]
    remove: bool,
    #[serde(flatten)]
    caller: Caller,
}

#[derive(Serialize, JsonSchema)]
pub struct Linked {
    from: String,
    to: String,
    r#type: String,
    /// Whether the link is there now.
    linked: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RelatedArgs {
    #[schemars(extend("x-aliases" = ["key"]))]
    id: String,
    r#type: Option<String>,
    #[schemars(range(min = 1, max = 5))]
    depth: Option<usize>,
    offset: Option<usize>,
    #[serde(flatten)]
    caller: Caller,
}

#[derive(Serialize, JsonSchema)]
pub struct Related {
    results: Vec<Reached>,
    /// `truncated` with no `next` means that over 10,000 links were reached.
    #[serde(flatten)]
    more: More,
}

#[derive(Serialize, JsonSchema)]
struct Reached {
    #[serde(flatten)]
    shown: Shown,
    r#type: String,
    /// `out` if the link leads to it from `via`, and else `in`.
    direction: &'static str,
    via: String,
    depth: usize,
}

pub fn link_type(typed: &str) -> String {
    common::text::one_line(typed).to_lowercase()
}

impl Memory {
    pub fn link(&self, args: LinkArgs, call: &Call) -> Result<Linked> {
        credentials::refuse(&args.r#type)?;
        let kind = args
            .r#type
            .as_deref()
            .map(link_type)
            .filter(|kind| !kind.is_empty())
            .unwrap_or(DEFAULT_TYPE.into());
        let (from, to) = self.read(&args.caller.session, |view| {
            Ok((view.named(&args.from, None)?, view.named(&args.to, None)?))
        })?;
        if from.id == to.id {
            return Err(Error::argument("`from` and `to` are the same memory."));
        }
        let link = Link::new(&from.id, &to.id, &kind);
        if args.remove {
            let mut was_there = false;
            for store in &self.stores {
                if store.read(|db| db.record(&link.id))?.is_some() {
                    was_there = true;
                    store.write(call, |db| db.remove(&link.id))?;
                }
            }
            if !was_there {
                return Err(Error::new(
                    Code::NOT_FOUND,
                    "There is no such link. `memory_related` shows their types and directions.",
                ));
            }
        } else {
            // With the end that fewer others see.
            let part = [Part::Session, Part::Global]
                .into_iter()
                .find(|part| [from.part(), to.part()].contains(part));
            self.store(part.unwrap_or(Part::Profile))?
                .write(call, |db| db.put(Record::Link(link.clone())))?;
        }
        Ok(Linked { from: from.id, to: to.id, r#type: kind, linked: !args.remove })
    }

    pub fn related(&self, args: RelatedArgs) -> Result<Related> {
        let (kind, max_depth) = (args.r#type.as_deref().map(link_type), args.depth.unwrap_or(1));
        let reached = self.read(&args.caller.session, |view| {
            let start = view.named(&args.id, None)?.id;
            let (mut seen, mut followed) = (HashSet::from([start.clone()]), HashSet::new());
            let (mut queue, mut reached) = (VecDeque::from([(start, 1)]), Vec::new());
            while let Some((via, depth)) = queue.pop_front().filter(|_| reached.len() < MAX_REACHED) {
                for link in view
                    .links(&via)?
                    .into_iter()
                    .filter(|link| kind.as_ref().is_none_or(|kind| *kind == link.r#type))
                {
                    if reached.len() == MAX_REACHED {
                        break;
                    }
                    let (direction, other) =
                        if link.from == via { ("out", link.to) } else { ("in", link.from) };
                    let Some(entry) =
                        view.any(&other)?.filter(|entry| !entry.has_expired() && followed.insert(link.id))
                    else {
                        continue;
                    };
                    if depth < max_depth && seen.insert(other.clone()) {
                        queue.push_back((other, depth + 1));
                    }
                    reached.push(Reached {
                        shown: self.shown(entry, None),
                        r#type: link.r#type,
                        via: via.clone(),
                        direction,
                        depth,
                    });
                }
            }
            Ok(reached)
        })?;
        let truncated = reached.len() >= MAX_REACHED;
        let page = paging::take(reached, args.offset.unwrap_or(0), usize::MAX, Budget::default())?;
        let more = More::at(page.next, &args);
        Ok(Related { results: page.items, more: More { truncated: truncated || more.truncated, ..more } })
    }
}
