//! The last good bundle from one place.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use common::confined::read_file;
use common::durable::{self, Access};
use common::text::quoted;
use common::{Code, Error};
use parking_lot::Mutex;
use remote::Remote;

use super::{Bundle, Limits, checksum};
use crate::index::Settings;

const INCOMPATIBLE: Code = Code("incompatible-generation");

#[derive(Clone)]
pub struct Place {
    pub remote: Remote,
    pub key: &'static str,
    /// In a bucket, the prefix of the wiki's pages. Other wikis there may have been given the same place.
    pub prefix: Option<String>,
}

impl Place {
    pub fn location(&self) -> String {
        self.remote.location(self.key)
    }

    /// The rest of a sentence, if a bundle of the pages under `prefix` is another wiki's.
    pub fn objection(&self, prefix: Option<&str>) -> Option<String> {
        let other = prefix.filter(|prefix| self.prefix.as_ref().is_some_and(|own| own != prefix))?;
        Some(format!("is that of the wiki under {}; each wiki needs its own artifact prefix", quoted(other)))
    }
}

pub struct Demands {
    pub limits: Limits,
    /// The analysis that a bundle must have.
    pub strictly: Option<Settings>,
}

pub struct Supply {
    pub place: Place,
    demands: Demands,
    /// The copy in the index folder. The version that it had lies beside it.
    copy: Option<PathBuf>,
    /// Held during a look, which calls must not wait for.
    seen: Mutex<Seen>,
    state: Mutex<State>,
}

/// What was downloaded last, and what was wrong with it.
#[derive(Default)]
struct Seen {
    version: String,
    checksum: String,
    flaw: Option<Error>,
}

#[derive(Default, Clone)]
pub struct State {
    pub bundle: Option<Arc<Bundle>>,
    /// Why that is not the published one.
    pub problem: Option<Error>,
}

impl Supply {
    pub fn new(place: Place, demands: Demands, index_dir: Option<&Path>, identity: &str) -> Supply {
        let name = checksum(format!("{identity}\n{}", place.location()).as_bytes());
        let copy = index_dir.map(|folder| folder.join(format!("bundle-{name}.zip")));
        Supply { place, demands, copy, seen: Mutex::default(), state: Mutex::default() }
    }

    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    /// Takes up the published bundle if it is new and sound. An error means that the place itself failed.
    pub fn look(&self) -> io::Result<()> {
        let mut seen = self.seen.lock();
        let outcome = self.download(&mut seen);
        let mut state = self.state();
        let is_down = outcome.as_ref().is_err_and(remote::is_outage);
        if state.bundle.is_none() && (is_down || (outcome.is_ok() && seen.flaw.is_some())) {
            state.bundle = self.copied().map(|(bundle, _)| bundle);
        }
        let problem = match &outcome {
            Ok(true) => seen.flaw.clone(),
            Ok(false) => Some(self.flaw("does not exist; publish it with `reindex`")),
            Err(error) => Some(self.flaw(&format!("cannot be fetched: {error}"))),
        };
        let is_news =
            |problem: &&Error| state.problem.as_ref().is_none_or(|old| old.message != problem.message);
        problem.iter().filter(is_news).for_each(|problem| tracing::warn!("{problem}"));
        let has_bundle = state.bundle.is_some();
        *self.state.lock() = State { problem, ..state };
        if has_bundle { Ok(()) } else { outcome.map(drop) }
    }

    /// Whether there is one.
    fn download(&self, seen: &mut Seen) -> io::Result<bool> {
        let Place { remote, key, .. } = &self.place;
        let Some(listed) = remote.stat(key)? else { return Ok(false) };
        if !listed.version.is_empty() {
            if seen.version == listed.version {
                return Ok(true);
            }
            if self.state().bundle.is_none()
                && let Some((bundle, checksum)) = self.copied_at(&listed.version)
            {
                *seen = Seen { version: listed.version, checksum, flaw: None };
                self.state.lock().bundle = Some(bundle);
                return Ok(true);
            }
        }
        let archive = match remote.get(key, self.demands.limits.bytes) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                let flaw = Some(self.flaw(&self.demands.limits.exceeded()));
                *seen = Seen { version: listed.version, flaw, ..Seen::default() };
                return Ok(true);
            }
            archive => archive?,
        };
        let Some(archive) = archive else { return Ok(false) };
        let sum = checksum(&archive.bytes);
        if sum != seen.checksum {
            let opened = self.open(&archive.bytes);
            (seen.flaw, seen.checksum) = (opened.as_ref().err().cloned(), sum);
            if let Ok(bundle) = opened {
                tracing::info!("serving the bundle {}, of {} pages", bundle.generation, bundle.entries.len());
                self.state.lock().bundle = Some(bundle);
                self.keep(&archive.bytes, &stamp(&listed.version, &seen.checksum));
            }
        }
        seen.version = listed.version;
        Ok(true)
    }

    fn open(&self, archive: &[u8]) -> Result<Arc<Bundle>, Error> {
        let limits = self.demands.limits;
        let opened = std::panic::catch_unwind(|| Bundle::open(archive, limits));
        let bundle =
            opened.unwrap_or_else(|_| Err("is corrupt".to_owned())).map_err(|why| self.flaw(&why))?;
        self.place.objection(bundle.prefix.as_deref()).map_or(Ok(()), |why| Err(self.flaw(&why)))?;
        let differing =
            self.demands.strictly.map(|own| own.differences(bundle.adopted_by(own))).unwrap_or_default();
        if differing.is_empty() {
            return Ok(Arc::new(bundle));
        }
        let flaw =
            self.flaw(&format!("has another `{}`, and `readPolicy` is `strict`", differing.join("` and `")));
        Err(Error::new(INCOMPATIBLE, flaw.message).with("differingFields", differing))
    }

    fn flaw(&self, why: &str) -> Error {
        Error::new(Code::UNAVAILABLE, format!("The bundle {} {why}.", self.place.location()))
    }

    /// With its checksum.
    fn copied(&self) -> Option<(Arc<Bundle>, String)> {
        let archive = read_file(self.copy.as_ref()?, self.demands.limits.bytes).ok()?;
        Some((self.open(&archive).ok()?, checksum(&archive)))
    }

    fn copied_at(&self, version: &str) -> Option<(Arc<Bundle>, String)> {
        let noted =
            String::from_utf8(read_file(&self.copy.as_ref()?.with_extension("version"), 4096).ok()?).ok()?;
        noted
            .starts_with(version)
            .then(|| self.copied())?
            .filter(|(_, checksum)| noted == stamp(version, checksum))
    }

    fn keep(&self, archive: &[u8], stamp: &str) {
        let Some(copy) = &self.copy else { return };
        let kept = (copy.parent().map_or(Ok(()), std::fs::create_dir_all))
            .and_then(|()| durable::replace(copy, archive, Access::Private))
            .and_then(|()| {
                durable::replace(&copy.with_extension("version"), stamp.as_bytes(), Access::Private)
            });
        if let Err(error) = kept {
            tracing::warn!("cannot keep the bundle in wikiindexdir: {error}");
        }
    }
}

impl State {
    /// A reader that was told to be strict must not go round the bundle.
    pub fn is_refused(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.code == INCOMPATIBLE)
    }
}

/// It names the content too, since processes that share the folder may write the two files in any order.
fn stamp(version: &str, checksum: &str) -> String {
    format!("{version}\n{checksum}\n")
}
