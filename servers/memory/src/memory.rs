//! A memory: its options, and the stores that they name.

use std::path::{Path, PathBuf};

use common::checkup::Finding;
use common::text::quoted;
use common::{Call, Code, Error, Result, home};
use meaning::{Home, Meaning};
use sha2::{Digest, Sha256};
use wiki::analysis::Analyzer;

use crate::channel::ChannelOptions;
use crate::options::{DEFAULT_SESSION, MemoryOptions, Scopes, StorageScope, UserScope};
use crate::record::Part;
use crate::store::{Sqlite, Store};
use crate::view::{Source, View};

const FILE: &str = "memory.sqlite";

pub struct Memory {
    pub options: MemoryOptions,
    /// Each part is in one of them at most.
    pub stores: Vec<Store>,
    pub pack_folder: PathBuf,
    /// The caller is the user, on the command line, and may name any file.
    pub is_for_operator: bool,
    pub meaning: Meaning,
    pub reviews: crate::dream::review::Attempts,
}

impl Memory {
    /// It touches no file.
    pub fn new(options: MemoryOptions, is_for_operator: bool) -> Result<Memory> {
        options.homedir.iter().for_each(|folder| home::move_to(folder.to_path_buf()));
        options.recallquality.check()?;
        let language = options.memorylanguage.as_deref().map(|name| {
            let known = || Analyzer::languages().collect::<Vec<_>>().join(", ");
            Analyzer::for_language(name)
                .ok_or_else(|| Error::option(format!("`memorylanguage` must be one of: {}.", known())))
        });
        let (language, global) = (language.transpose()?, absolute(&home::folder().join("memory"))?);
        let folder = folder(&options, &global)?;
        let preset =
            |applies: bool, file| applies.then(|| ChannelOptions::of_file(&home::folder().join(file)));
        let presets = (
            preset(options.memoryuser, "memory-global.json"),
            preset(options.memoryuser || options.memoryusersession, "memory-session.json"),
        );
        let main = options.memorych.as_ref().or(presets.0.as_ref());
        if options.memorymd && !main.is_some_and(ChannelOptions::is_file) {
            return Err(Error::option("`memorymd` needs a file as `memorych`."));
        }
        if main.is_some() && (options.storagescope.is_some() || options.datadir.is_some()) {
            tracing::warn!(
                "`storagescope` and `datadir` only say where packs and vectors go, because a channel holds the memory."
            );
        }

        let meaning = Meaning::new(options.meaning.clone())?;
        let home = |owner, folder| Home { owner, folder, is_writable: options.writeenabled, erases: true };
        let in_channel = |channel: &ChannelOptions, option, parts| {
            let (name, mirror) = channel.open(option, options.memorymd, language)?;
            let vectors = mirror.is_lasting().then(|| Home::folder_in(&folder, &name));
            Ok::<_, Error>(Store::new(home(name, vectors), parts, Box::new(mirror), &meaning))
        };
        let in_folder = |folder: &Path, parts| {
            let name = format!("`{}`", folder.join(FILE).display());
            let sqlite = Sqlite::new(folder.join(FILE), name.clone(), language, options.writeenabled);
            Store::new(home(name, Some(Home::folder_in(folder, FILE))), parts, Box::new(sqlite), &meaning)
        };
        let mut parts = match options.scopes() {
            Scopes::Both => vec![Part::Global, Part::Session, Part::Profile],
            Scopes::Global => vec![Part::Global, Part::Profile],
            Scopes::Session => vec![Part::Session],
        };
        let mut take = |part| parts.extract_if(.., |own| *own == part).collect::<Vec<_>>();
        let mut stores = Vec::new();
        if let Some(channel) = options.memorysessionch.as_ref().or(presets.1.as_ref()) {
            stores.push(in_channel(channel, "memorysessionch", take(Part::Session))?);
        }
        if options.runtimeuserscope == UserScope::Global && (main.is_some() || folder != global) {
            stores.push(in_folder(&global, take(Part::Profile)));
        }
        stores.insert(
            0,
            match main {
                Some(channel) => in_channel(channel, "memorych", parts)?,
                None => in_folder(&folder, parts),
            },
        );
        stores.retain(|store| !store.parts.is_empty());
        let pack_folder = absolute(&options.packdir.as_deref().map_or(folder.join("packs"), Into::into))?;
        Ok(Memory { options, stores, pack_folder, is_for_operator, meaning, reviews: Default::default() })
    }

    /// Starts to load the models and to embed.
    pub fn warm_up(&self) {
        self.meaning.warm_up();
        self.stores.iter().flat_map(|store| &store.vectors.index).for_each(meaning::Index::touch);
    }

    pub fn examine(&self, call: &Call) -> Vec<Finding> {
        let stores = self.stores.iter().map(|store| {
            let records = store.read(|db| db.value::<u32>("SELECT count(*) FROM records", []));
            Finding::of("store", records.map(|count| format!("Records in {}: {count}.", store.name)), "")
        });
        stores.chain(self.meaning.examine(call)).collect()
    }

    pub fn store(&self, part: Part) -> Result<&Store> {
        self.stores.iter().find(|store| store.parts.contains(&part)).ok_or_else(|| {
            let scope = if part == Part::Session { "session" } else { "global" };
            Error::new(Code::FORBIDDEN, format!("`memoryscope` rules out the {scope} scope."))
        })
    }

    pub fn session<'s>(&'s self, given: &'s Option<String>) -> &'s str {
        given.as_deref().or(self.options.memorysessionid.as_deref()).unwrap_or(DEFAULT_SESSION)
    }

    /// Runs `work` on all stores, as the session may see them.
    pub fn read<T>(&self, session: &Option<String>, mut work: impl FnMut(&View) -> Result<T>) -> Result<T> {
        self.read_rest(&[], self.session(session), &mut work)
    }

    fn read_rest<T>(
        &self,
        open: &[Source],
        session: &str,
        work: &mut dyn FnMut(&View) -> Result<T>,
    ) -> Result<T> {
        match self.stores.get(open.len()) {
            None => work(&View { sources: open, session }),
            Some(store) => {
                store.read(|db| self.read_rest(&[open, &[Source { db, store }]].concat(), session, work))
            }
        }
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|error| Error::option(format!("{} is unusable: {error}.", quoted(&path.to_string_lossy()))))
}

fn folder(options: &MemoryOptions, global: &Path) -> Result<PathBuf> {
    let given = options.datadir.as_deref().map(absolute).transpose()?;
    let workspace = || {
        Path::new(".")
            .canonicalize()
            .map_err(|error| Error::option(format!("The current folder is unusable: {error}.")))
    };
    match (options.storagescope, given) {
        (None | Some(StorageScope::Custom), Some(folder)) => Ok(folder),
        (Some(StorageScope::Custom), None) => Err(Error::option("`storagescope=custom` needs `datadir`.")),
        (Some(StorageScope::Workspaces), root) => {
            let hash = hex::encode(Sha256::digest(workspace()?.as_os_str().as_encoded_bytes()));
            Ok(root.as_deref().unwrap_or(global).join("workspaces").join(hash))
        }
        (_, Some(_)) => Err(Error::option("`datadir` goes with `storagescope=custom` or `workspaces` only.")),
        (Some(StorageScope::Workspace), None) => Ok(workspace()?.join(".openaf-mini-a/memory")),
        (None | Some(StorageScope::Global), None) => Ok(global.to_owned()),
    }
}
