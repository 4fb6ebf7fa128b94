//! `memory_spaces`.

use common::credentials;
use common::paging::{self, Budget};
use common::{Call, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, More, needed, refuse_unused, space_name};
use crate::memory::Memory;
use crate::recall::Filter;
use crate::record::{Part, Record, Space};
use crate::store::Facet;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SpacesArgs {
    #[schemars(extend("x-aliases" = ["action"]))]
    op: Option<Op>,
    #[schemars(extend("x-aliases" = ["space"]))]
    name: Option<String>,
    #[schemars(length(max = 1000), extend("x-private" = true))]
    description: Option<String>,
    #[schemars(extend("x-unlisted" = true))]
    offset: Option<usize>,
    #[serde(flatten)]
    caller: Caller,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Op {
    List,
    Create,
    Describe,
    On,
    Off,
}

#[derive(Serialize, JsonSchema)]
pub struct Spaces {
    spaces: Vec<Listed>,
    #[serde(flatten)]
    more: More,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    active: bool,
    entries: usize,
}

impl Memory {
    pub fn spaces(&self, args: SpacesArgs, call: &Call) -> Result<Spaces> {
        let (op, name, session) =
            (args.op.unwrap_or(Op::List), space_name(&args.name)?, &args.caller.session);
        refuse_unused([("description", args.description.is_some() && op == Op::List)])?;
        credentials::refuse(&args.description)?;
        if let Some(name) = name.as_deref().filter(|_| op != Op::Create) {
            self.read(session, |view| view.space(name))?;
        }
        // With no description, `describe` only shows it.
        if op != Op::List && (op != Op::Describe || args.description.is_some()) {
            let new = Space::new(needed("name", name.as_deref())?);
            self.store(Part::Global)?.write(call, |db| {
                let mut space =
                    if let Some(Record::Space(known)) = db.record(&new.id)? { known } else { new.clone() };
                space.description = args.description.clone().unwrap_or(space.description);
                space.active = op != Op::Off && (op == Op::On || space.active);
                db.put(Record::Space(space))
            })?;
        }
        let all = self.read(session, |view| {
            let (masks, mut all) =
                (Filter { takes_hidden: true, ..Filter::default() }.masks(view)?, Vec::new());
            for Space { name, description, active, .. } in view
                .spaces()?
                .into_iter()
                .filter(|space| name.as_ref().is_none_or(|name| *name == space.name))
            {
                let mut entries = 0;
                for (source, mask) in view.sources.iter().zip(&masks) {
                    entries += source
                        .db
                        .heads(Facet::Space(&name))?
                        .into_iter()
                        .filter(|seq| mask.admits(*seq))
                        .count();
                }
                all.push(Listed { name, description, active, entries });
            }
            Ok(all)
        })?;
        let page = paging::take(all, args.offset.unwrap_or(0), usize::MAX, Budget::default())?;
        Ok(Spaces { spaces: page.items, more: More::at(page.next, &args) })
    }
}
