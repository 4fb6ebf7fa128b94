//! What outlasts a chat: its conversation's file, its copy in a bucket, and the options that it has set.

use std::collections::BTreeMap;
use std::path::PathBuf;

use agent::session::{Retention, Session, Shelf};
use common::durable::{self, Access};
use common::options::{UserPath, number};
use common::{Code, Error, Result, home, random};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mirror::{Mirror, MirrorOptions};

const VERSION: u32 = 1;

#[derive(Deserialize, JsonSchema)]
pub struct KeepingOptions {
    /// Save conversations in files. `webadvanced` does so too.
    usehistory: Option<bool>,
    /// The same. With `false`, a file is deleted once its conversation is cleared or idle.
    historykeep: Option<bool>,
    /// Their folder. By default the console's: `history` under the home.
    historypath: Option<UserPath>,
    /// Seconds without a visit after which a conversation is closed. One without a file is then gone.
    #[serde(default = "number::<600>")]
    #[schemars(range(min = 1, max = 31_536_000))]
    pub historyretention: u64,
    #[serde(flatten)]
    retention: Retention,
    #[serde(flatten)]
    mirror: MirrorOptions,
    /// The folder of the options that conversations have set. By default, `web` under the home.
    webadvancedpath: Option<UserPath>,
}

/// The options that a conversation has set, without those that hold a secret.
#[derive(Serialize, Deserialize)]
struct Chosen {
    version: u32,
    options: BTreeMap<String, String>,
}

pub struct Keeping {
    pub shelf: Option<Shelf>,
    pub mirror: Option<Mirror>,
    /// Whether a file outlasts its chat.
    pub is_lasting: bool,
    pub has_changed: tokio::sync::Notify,
    chosen: Option<PathBuf>,
}

impl Keeping {
    pub fn new(options: &KeepingOptions, is_advanced: bool) -> Result<Keeping> {
        let saves = options.usehistory.unwrap_or(is_advanced || options.historykeep == Some(true));
        let mirror = Mirror::new(&options.mirror)?;
        if !saves && (mirror.is_some() || options.historypath.is_some() || options.retention.is_set()) {
            tracing::warn!("The `history...` options of files have no effect without `usehistory=true`.");
        }
        if !is_advanced && options.webadvancedpath.is_some() {
            tracing::warn!("`webadvancedpath` has no effect without `webadvanced=true`.");
        }
        let folder = options.historypath.as_deref().map_or_else(Shelf::usual_folder, ToOwned::to_owned);
        saves.then(|| durable::private_folder(&folder)).transpose().map_err(|error| {
            Error::option(format!(
                "The folder of conversations, `{}`, cannot be made: {error}.",
                folder.display()
            ))
        })?;
        let chosen =
            options.webadvancedpath.as_deref().map_or_else(|| home::folder().join("web"), ToOwned::to_owned);
        Ok(Keeping {
            shelf: saves.then(|| Shelf::new(folder, options.retention)),
            mirror: mirror.filter(|_| saves),
            is_lasting: saves && options.historykeep != Some(false),
            has_changed: Default::default(),
            chosen: Some(chosen).filter(|_| saves && is_advanced),
        })
    }

    fn file_of_options(&self, id: &str) -> Option<PathBuf> {
        self.chosen.as_ref().map(|folder| folder.join(format!("{id}.json")))
    }

    /// Whether the conversation has a file, after a look in the bucket. It blocks.
    pub fn has(&self, id: &str) -> bool {
        self.shelf.as_ref().is_some_and(|shelf| {
            self.mirror.iter().for_each(|mirror| mirror.fetch(shelf, id));
            shelf.path(id).exists()
        })
    }

    pub async fn open(&self, id: &str, session: &mut Session) -> Result<()> {
        match self.shelf.as_ref().map(|shelf| shelf.path(id)) {
            Some(path) if path.exists() => session.resume(&path)?,
            path => session.begin(path),
        }
        let Some(bytes) = self.file_of_options(id).and_then(|path| std::fs::read(path).ok()) else {
            return Ok(());
        };
        let chosen = serde_json::from_slice::<Chosen>(&bytes).ok().filter(|chosen| chosen.version <= VERSION);
        let unreadable = || {
            Error::new(
                Code::UNREADABLE,
                format!(
                    "`{id}.json` in `webadvancedpath` is damaged or of a newer format, and is left as it is."
                ),
            )
        };
        if let Err(error) = session.set(chosen.ok_or_else(unreadable)?.options).await {
            tracing::warn!("The conversation {id} goes on without its own options. {error}");
        }
        Ok(())
    }

    fn mark(&self, id: &str) {
        self.mirror.iter().for_each(|mirror| mirror.mark(id));
        self.has_changed.notify_one();
    }

    /// After the session may have changed.
    pub fn note(&self, id: &str, session: &Session) {
        session.path().inspect(|_| self.mark(id));
        let options: BTreeMap<_, _> = session.settings().open_changes().into_iter().collect();
        if let Some((folder, path)) = self
            .chosen
            .as_ref()
            .zip(self.file_of_options(id))
            .filter(|(_, path)| !options.is_empty() || path.exists())
        {
            let text = serde_json::json!(Chosen { version: VERSION, options }).to_string();
            if let Err(error) = durable::private_folder(folder)
                .and_then(|()| durable::replace(&path, text.as_bytes(), Access::Private))
            {
                tracing::warn!("The options of the conversation {id} are not saved: {error}.");
            }
        }
    }

    fn note_removal(&self, id: &str) {
        self.file_of_options(id).into_iter().for_each(|path| _ = std::fs::remove_file(path));
        self.mark(id);
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        self.shelf.iter().try_for_each(|shelf| shelf.remove(id)).map(|()| self.note_removal(id))
    }

    /// Frees the id, and keeps its conversation under another.
    pub fn set_aside(&self, id: &str) -> Result<()> {
        let Some(shelf) = self.shelf.as_ref().filter(|shelf| shelf.path(id).exists()) else { return Ok(()) };
        let new = random::handle()?;
        shelf.rename(id, &new)?;
        self.mark(&new);
        self.note_removal(id);
        Ok(())
    }

    /// Prunes, and brings the bucket up to date. It blocks.
    pub fn tend(&self) {
        if let Some(shelf) = &self.shelf {
            shelf.prune().iter().for_each(|id| self.note_removal(id));
            self.mirror.iter().for_each(|mirror| mirror.sync(shelf));
        }
    }
}
