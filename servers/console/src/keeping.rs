//! Where the console's conversations are saved, and which one is taken up again.

use std::path::PathBuf;

use agent::session::{Kept, Retention, Shelf};
use common::console::prompts::choose;
use common::options::UserPath;
use common::text::quoted;
use common::{Code, Error, Result, random};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tty;

/// The newest, in the menu. `/restore ID` reaches the others.
const MAX_OFFERED: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct KeepingOptions {
    /// Go on with a saved conversation: the one that you pick, or through a pipe the latest.
    #[serde(default)]
    pub resume: bool,
    /// Keep every conversation in `history` under the home. Without it, only the latest ten are.
    #[serde(default)]
    historykeep: bool,
    /// The same.
    #[serde(default)]
    usehistory: bool,
    #[serde(flatten)]
    retention: Retention,
    /// A file that the conversation carries on from, and is saved to.
    pub conversation: Option<UserPath>,
}

pub struct Keeping {
    kept: Shelf,
    /// For the latest of those that are not to be kept: a person's, and a script's, which must not push those out.
    passing: [Shelf; 2],
    keeps: bool,
}

impl Keeping {
    pub fn new(options: &KeepingOptions) -> Keeping {
        let latest = |folder, count| {
            Shelf::new(
                Shelf::usual_folder().join(folder),
                Retention { historykeepcount: Some(count), ..options.retention },
            )
        };
        Keeping {
            kept: Shelf::new(Shelf::usual_folder(), options.retention),
            passing: [latest("latest", 10), latest("piped", 1)],
            keeps: options.historykeep || options.usehistory || options.retention.is_set(),
        }
    }

    pub fn new_file(&self) -> Result<PathBuf> {
        let id = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), &random::handle()?[..6]);
        Ok(if self.keeps { &self.kept } else { &self.passing[usize::from(!tty::is_typed())] }.path(&id))
    }

    pub fn prune(&self) {
        self.kept.prune();
        self.passing.iter().for_each(|shelf| drop(shelf.prune()));
    }

    /// The one with that id, or else the person's choice. `None` if they make none.
    pub fn choose(&self, id: Option<&str>) -> Result<Option<PathBuf>> {
        let mut all: Vec<(&Shelf, Kept)> = Vec::new();
        for shelf in [&self.kept].into_iter().chain(&self.passing) {
            all.extend(shelf.list()?.into_iter().map(|kept| (shelf, kept)));
        }
        if let Some(id) = id {
            let found = all.into_iter().find(|(_, kept)| kept.id == id).map(|(_, kept)| kept.path);
            let found = found
                .or_else(|| Some(UserPath::from(id.to_owned()).to_path_buf()).filter(|path| path.is_file()));
            return found.map(Some).ok_or_else(|| {
                Error::new(Code::NOT_FOUND, format!("There is no saved conversation {}.", quoted(id)))
            });
        }
        all.retain(|(_, kept)| !kept.is_in_use());
        all.sort_by_key(|(_, kept)| std::cmp::Reverse(kept.changed));
        let choice = |(shelf, kept): &(&Shelf, Kept)| {
            let changed = jiff::Timestamp::try_from(kept.changed)
                .unwrap_or_default()
                .to_zoned_datetime(jiff::tz::TimeZone::system());
            (changed.strftime("%Y-%m-%d %H:%M").to_string(), format!("{} ({})", shelf.title(kept), kept.id))
        };
        let at = match all.len() {
            0 => {
                return Err(Error::new(
                    Code::NOT_FOUND,
                    "There is no saved conversation that is not in use.",
                ));
            }
            2.. if tty::is_attended() => {
                choose("Go on with", &all.iter().take(MAX_OFFERED).map(choice).collect::<Vec<_>>(), 0).ok()
            }
            _ => Some(0),
        };
        Ok(at.map(|at| all.swap_remove(at).1.path))
    }
}
