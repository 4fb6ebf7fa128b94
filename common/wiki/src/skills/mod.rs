//! A wiki as a library of skills: its pages of `type: skill`, and its `SKILL.md` folders.

mod catalog;
mod tools;

use std::sync::Arc;

use common::text::{nearest, quoted};
use common::{Call, Code, Error, Result};
use parking_lot::Mutex;
pub use tools::*;

use self::catalog::Catalog;
pub use self::catalog::Skill;
use crate::Wiki;
use crate::index::Record;
use crate::locate::{Found, load};
use crate::path;

pub struct Library {
    pub wiki: Wiki,
    pub budgets: Budgets,
    catalog: Mutex<Arc<Catalog>>,
}

fn has_folder(page: &str) -> bool {
    path::file_name(page).eq_ignore_ascii_case("SKILL.md")
}

pub(crate) fn is_skill(page: &Record) -> bool {
    (page.kind.eq_ignore_ascii_case("skill") || has_folder(&page.path))
        && !page.is_redirect
        && !page.path.contains(".disabled/")
}

impl Library {
    pub fn new(wiki: Wiki, budgets: Budgets) -> Library {
        Library { wiki, budgets, catalog: Mutex::default() }
    }

    fn catalog(&self, call: &Call) -> Result<Arc<Catalog>> {
        let (views, _) = self.wiki.views(self.wiki.select(&[])?, call)?;
        let mut catalog = self.catalog.lock();
        if !catalog.is_of(&views) {
            *catalog = Arc::new(catalog.updated(&views)?);
        }
        Ok(catalog.clone())
    }

    /// One of each name, in order, after the name `after`.
    pub fn listed(&self, after: Option<&str>, count: usize, call: &Call) -> Result<Vec<Arc<Skill>>> {
        Ok(self.catalog(call)?.after(after).take(count).cloned().collect())
    }

    /// A skill's text for a person, who may also have those that a model may not.
    pub fn whole(&self, name: &str, call: &Call) -> Result<String> {
        let (_, found) = self.find(name, true, call)?;
        Ok(found.page.text[found.page.body_start..].to_owned())
    }

    /// By name or path.
    fn find(&self, name: &str, is_for_person: bool, call: &Call) -> Result<(Arc<Skill>, Found<'_>)> {
        let catalog = self.catalog(call)?;
        let missing = || {
            let offered =
                catalog.after(None).filter(|skill| skill.is_for_model).map(|skill| skill.name.as_str());
            let near = nearest(name, offered, 3).join(", ");
            Error::new(
                Code::NOT_FOUND,
                format!("There is no skill {}. Use `search`. The nearest: {near}.", quoted(name)),
            )
        };
        let skill =
            catalog.get(name).filter(|skill| skill.is_for_model || is_for_person).ok_or_else(missing)?;
        let place = self.wiki.place(Some(&skill.path), &[])?;
        Ok((skill.clone(), load(place.only_member()?, &place.path)?.ok_or_else(missing)?))
    }
}
