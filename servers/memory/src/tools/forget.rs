//! `memory_forget`.

use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, refuse_unused, space_name};
use crate::memory::Memory;
use crate::recall::Filter;
use crate::record::{Scope, Tier, days_from_now};
use crate::view::{View, in_one_space, not_found};

const MAX_IDS: usize = 1000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForgetArgs {
    pub id: Option<String>,
    pub ids: Option<Vec<String>>,
    pub key: Option<String>,
    /// Clear a `scope` or `space`, except notes and documents
    #[serde(default)]
    pub all: bool,
    pub scope: Option<Scope>,
    pub space: Option<String>,
    #[schemars(range(min = 0))]
    pub older_than_days: Option<f64>,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Forgotten {
    pub count: usize,
    /// The first 1,000 ids.
    pub forgotten: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_found: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    dry_run: bool,
}

impl Memory {
    pub fn forget(&self, args: ForgetArgs, call: &Call) -> Result<Forgotten> {
        let named: indexmap::IndexSet<_> = args.id.iter().chain(args.ids.iter().flatten()).collect();
        if [!named.is_empty(), args.key.is_some(), args.all].into_iter().filter(|given| *given).count() != 1 {
            return Err(Error::argument("Give ids, a `key`, or `all` with a `scope` or a `space`."));
        }
        if named.len() > MAX_IDS {
            return Err(Error::new(Code::TOO_LARGE, format!("`ids` has at most {MAX_IDS}.")));
        }
        refuse_unused([("olderThanDays", args.older_than_days.is_some() && !args.all)])?;
        let space = space_name(&args.space)?;
        let mut ids = self.read(&args.caller.session, |view| {
            let mut entries = Vec::new();
            match &args.key {
                _ if args.all => return self.cleared(view, &args, space.clone()),
                Some(key) => entries = view.all_called(key.trim())?,
                None => named.iter().try_for_each(|id| view.any(id).map(|found| entries.extend(found)))?,
            }
            entries.retain(|entry| args.scope.is_none_or(|scope| entry.scope() == scope));
            entries.retain(|entry| space.as_deref().is_none_or(|space| entry.space() == space));
            let entries = if args.key.is_some() { in_one_space(entries, None)? } else { entries };
            if args.key.is_some() && entries.iter().any(|entry| entry.scope() != entries[0].scope()) {
                return Err(Error::new(
                    Code::AMBIGUOUS,
                    "Both this session and the global scope have that key. Give `scope`.",
                ));
            }
            Ok(entries.into_iter().map(|entry| entry.id).collect())
        })?;
        if let Some((what, name)) =
            args.key.as_ref().map(|key| ("key", key)).or(named.first().map(|id| ("id", *id)))
            && ids.is_empty()
        {
            return Err(not_found(what, name));
        }
        if !args.dry_run && !ids.is_empty() {
            self.erase(&ids, call)?;
        }
        let (count, not_found) =
            (ids.len(), named.into_iter().filter(|id| !ids.contains(id)).cloned().collect());
        ids.truncate(MAX_IDS);
        Ok(Forgotten { count, forgotten: ids, not_found, dry_run: args.dry_run })
    }

    /// In every store, since a promoted entry's history and links may have stayed behind.
    pub fn erase(&self, ids: &[String], call: &Call) -> Result<()> {
        let is_in = |db: &crate::store::Db| db.traces(ids).map(|traces| !traces.is_empty());
        // The global store goes last, so that after a failure such an entry can still be named.
        for store in self.stores.iter().rev() {
            if store.read(is_in)? {
                store.write(call, |db| {
                    db.wipes.set(true);
                    db.erase(ids)
                })?;
            }
        }
        Ok(())
    }

    fn cleared(&self, view: &View, args: &ForgetArgs, space: Option<String>) -> Result<Vec<String>> {
        if args.scope.is_none() && space.is_none() {
            return Err(Error::argument("`all` needs a `scope` or a `space`."));
        }
        space.as_deref().map(|name| view.space(name)).transpose()?;
        let filter = Filter {
            scope: args.scope,
            tiers: vec![Tier::Durable, Tier::Working],
            takes_hidden: true,
            space,
            ..Filter::default()
        };
        let (cutoff, mut ids) = (args.older_than_days.map(|days| days_from_now(-days)), Vec::new());
        for (source, id) in filter.latest(view, usize::MAX)? {
            let is_old = |cutoff| {
                Ok::<_, Error>(
                    view.sources[source].db.entry(&id)?.is_some_and(|entry| entry.confirmed_at < cutoff),
                )
            };
            if cutoff.map_or(Ok(true), is_old)? {
                ids.push(id);
            }
        }
        Ok(ids)
    }
}
