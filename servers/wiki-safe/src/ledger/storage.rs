//! Where the ledger is kept: in Redis, in a file or in memory.

use std::collections::BTreeSet;
use std::path::PathBuf;

use common::redis::RedisOptions;
use common::text::is_plain;
use common::{Error, Mode, Result, home};
use sha1::{Digest, Sha1};
use wiki::publish::{Place, Published};

use super::Ledger;
use super::file::StateFile;
use super::local::Local;
use super::redis::Redis;
use crate::options::{Channel, ChannelType, SafeOptions, real_path};

pub enum Storage {
    Redis(Box<Redis>),
    File(PathBuf),
    /// A file under the home, for this wiki alone.
    Home {
        has_homedir: bool,
    },
    Memory,
}

impl Storage {
    pub fn of(options: &SafeOptions) -> Result<Storage> {
        let channel = options.wikirestrictrefch.as_ref();
        if let Some(channel) = channel.filter(|channel| channel.r#type != ChannelType::Simple) {
            return Ok(Storage::Redis(Box::new(redis(options, channel)?)));
        }
        if options.wikiid.is_some()
            || channel.is_some_and(|channel| channel.options.is_some() || channel.name.is_some())
        {
            tracing::warn!("`wikiid`, and a channel's name and options, have no effect without Redis.");
        }
        Ok(match options.wikirestrictstate.as_deref() {
            Some(path) => Storage::File(real_path(path)),
            None if channel.is_some() => Storage::Memory,
            None => Storage::Home { has_homedir: options.wiki.homedir.is_some() },
        })
    }

    /// Starting `wiki` has applied `homedir`.
    pub fn open(self, wiki: &Published, mode: Mode) -> Result<Box<dyn Ledger>> {
        let file = match self {
            Storage::Redis(redis) => return Ok(redis),
            Storage::Memory => return Ok(Box::new(Local::in_memory())),
            Storage::File(path) => StateFile::named(path),
            // A ledger below the working folder would be another one for each client.
            Storage::Home { has_homedir: false } if home::folder().is_relative() => {
                return Err(Error::option(format!(
                    "There is no home folder to keep the ledger in. {}",
                    StateFile::OTHER_PLACES
                )));
            }
            Storage::Home { .. } => {
                let folder = real_path(&home::folder()).join("wiki-safe");
                StateFile::under_home(folder.join(format!("{}.json", fingerprint(wiki))))
            }
        };
        Ok(Box::new(Local::in_file(file, mode)?))
    }
}

/// Depends on where the pages are, and not on how the options spell, order or name those places.
fn fingerprint(wiki: &Published) -> String {
    let places = wiki.places().map(|place| match place {
        Place::Local(root) => real_path(root).display().to_string(),
        Place::Remote(address) => address.trim_end_matches('/').to_owned(),
    });
    short_hash(&Vec::from_iter(places.collect::<BTreeSet<_>>()))
}

fn short_hash(places: &[String]) -> String {
    hex::encode(&Sha1::digest(places.join("\n"))[..8])
}

fn redis(options: &SafeOptions, channel: &Channel) -> Result<Redis> {
    if options.wikirestrictstate.is_some() {
        tracing::warn!("`wikirestrictstate` has no effect, because Redis holds the whole ledger.");
    }
    let id = options.wikiid.clone().or_else(|| channel.name.clone()).unwrap_or_else(|| {
        let roots: Vec<_> = options
            .roots()
            .map(|root| std::path::absolute(root).unwrap_or_default().display().to_string())
            .collect();
        let id = format!("auto-{}", short_hash(&roots));
        tracing::info!(
            "`wikiid` is {id}. Replicas whose roots have other paths need it set, to share one budget."
        );
        id
    });
    if !is_plain(&id, "-_.") {
        return Err(Error::option("`wikiid` may hold only ASCII letters, digits, `-`, `_` and `.`."));
    }
    Redis::new(channel.options.as_ref().unwrap_or(&RedisOptions::default()), &id)
}
