//! The skills by name. It is only ever searched or paged, and never shown whole.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, Weak};

use common::text::{clip, one_line};
use common::{Result, coerce};
use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::Value;

use super::{has_folder, is_skill};
use crate::index::{Indexed, Snapshot};
use crate::page::FrontMatter;
use crate::path::{self, comparable};
use crate::wiki::{Member, View};

const MAX_NAME_BYTES: usize = 100;
const MAX_DESCRIPTION_BYTES: usize = 400;
const MAX_LISTED: usize = 20;

pub struct Skill {
    pub name: String,
    /// With its mount.
    pub path: String,
    pub description: String,
    pub(super) tags: Vec<String>,
    /// The names of skills to read first.
    pub(super) requires: Vec<String>,
    pub(super) is_for_model: bool,
    stamp: u64,
}

impl Skill {
    pub(super) fn of(member: &Member, page: &Indexed, text: &str) -> Skill {
        let (fields, end) = FrontMatter::read(text).unwrap_or_default();
        let own = if has_folder(&page.path) {
            path::parent(&page.path)
        } else {
            path::without_extension(&page.path)
        };
        let name = fields
            .text("name")
            .unwrap_or_else(|| path::file_name(if own.is_empty() { &page.title } else { own }).to_owned());
        let opening =
            || text[end..].lines().find(|line| line.starts_with(char::is_alphabetic)).map(str::to_owned);
        let description = fields.text("description").or_else(|| fields.text("summary")).or_else(opening);
        let short = |text: &str, bytes| clip(&one_line(text), bytes).into_owned();
        let requires: Vec<_> = match fields.get("requires") {
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            Some(Value::String(names)) => names.split(',').collect(),
            _ => Vec::new(),
        };
        let is_set = |key| fields.get(key).and_then(coerce::boolean) == Some(true);
        Skill {
            name: short(&name, MAX_NAME_BYTES),
            path: member.address(&page.path),
            description: short(&description.unwrap_or_default(), MAX_DESCRIPTION_BYTES),
            tags: page.tags.iter().take(MAX_LISTED).map(|tag| short(tag, MAX_NAME_BYTES)).collect(),
            requires: requires.into_iter().take(MAX_LISTED).map(|name| short(name, MAX_NAME_BYTES)).collect(),
            // Broken front matter cannot say what the mark's value is.
            is_for_model: !["disable-model-invocation", "disable_model_invocation"]
                .into_iter()
                .any(|key| is_set(key) || (end == 0 && text.contains(key))),
            stamp: page.stamp,
        }
    }
}

#[derive(Default)]
pub struct Catalog {
    snapshots: Vec<Weak<Snapshot>>,
    by_path: HashMap<String, Arc<Skill>>,
    /// Of two with one name, the main wiki's counts, and then the first by path.
    by_name: BTreeMap<String, Arc<Skill>>,
}

impl Catalog {
    pub fn is_of(&self, views: &[View<'_>]) -> bool {
        self.snapshots.iter().map(Weak::as_ptr).eq(views.iter().map(|view| Arc::as_ptr(&view.snapshot)))
    }

    /// It reads only the skills that have changed.
    pub fn updated(&self, views: &[View<'_>]) -> Result<Catalog> {
        let snapshots = views.iter().map(|view| Arc::downgrade(&view.snapshot)).collect();
        let mut next = Catalog { snapshots, ..Catalog::default() };
        for View { member, snapshot } in views {
            let skills = snapshot.pages.par_iter().filter(|page| is_skill(page)).map(|page| {
                match self.by_path.get(&member.address(&page.path)).filter(|known| known.stamp == page.stamp)
                {
                    Some(known) => Ok(known.clone()),
                    None => Ok(Arc::new(Skill::of(member, page, &page.stored()?.text))),
                }
            });
            for skill in skills.collect::<Result<Vec<_>>>()? {
                next.by_name.entry(comparable(&skill.name)).or_insert_with(|| skill.clone());
                next.by_path.insert(skill.path.clone(), skill);
            }
        }
        Ok(next)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Skill>> {
        let name = name.trim();
        self.by_path
            .get(name.strip_prefix(crate::locate::REFERENCE).unwrap_or(name))
            .or_else(|| self.by_name.get(&comparable(name)))
    }

    pub fn after(&self, name: Option<&str>) -> impl Iterator<Item = &Arc<Skill>> {
        let start = name.map_or(Bound::Unbounded, |name| Bound::Excluded(comparable(name)));
        self.by_name.range((start, Bound::Unbounded)).map(|(_, skill)| skill)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.by_path.values()
    }
}
