//! Copies of the conversations in a bucket, from which a new machine or another replica gets them.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use agent::session::{Received, Shelf};
use aws::{Account, AccountOptions};
use common::options::Secret;
use common::{Error, Result, random};
use parking_lot::Mutex;
use remote::{BucketOptions, Content, Expected, Object, Outcome, Remote, Url, Write};
use schemars::JsonSchema;
use serde::Deserialize;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_BYTES: u64 = 256 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct MirrorOptions {
    /// A bucket that gets a copy of each conversation's file.
    historys3bucket: Option<String>,
    /// The folder in it.
    historys3prefix: Option<String>,
    /// Its endpoint, unless it is in AWS.
    historys3url: Option<String>,
    /// With `historys3secret`, in place of the standard chain.
    historys3accesskey: Option<Secret>,
    /// Prefer `MINI_A_HISTORYS3SECRET`.
    historys3secret: Option<Secret>,
    /// By default the standard chain's, or else `us-east-1`.
    historys3region: Option<String>,
    /// Name the bucket in the path, and not in the host.
    #[serde(default)]
    historys3useversion1: bool,
    /// Accept any certificate.
    #[serde(default)]
    historys3ignorecertcheck: bool,
}

pub struct Mirror {
    bucket: Remote,
    /// By id, the version of each object that this process has read or written. `None` before the first listing.
    known: Mutex<Option<HashMap<String, String>>>,
    /// Those whose file has changed or is gone since.
    marked: Mutex<HashSet<String>>,
}

impl Mirror {
    pub fn new(options: &MirrorOptions) -> Result<Option<Mirror>> {
        let Some(bucket) = options.historys3bucket.clone() else {
            let is_begun = options.historys3url.is_some()
                || options.historys3prefix.is_some()
                || options.historys3accesskey.is_some();
            return if is_begun {
                Err(Error::option("The `historys3...` options need `historys3bucket`."))
            } else {
                Ok(None)
            };
        };
        let address =
            |text: &str| Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let bad = || Error::option("`historys3url` must start with http:// or https://.");
        let endpoint =
            options.historys3url.as_deref().map(|text| address(text).ok_or_else(bad)).transpose()?;
        let keys = AccountOptions::new(
            options.historys3region.clone(),
            options.historys3accesskey.clone(),
            options.historys3secret.clone(),
        );
        let apart = |_| Error::option("`historys3accesskey` and `historys3secret` go together.");
        let folder =
            options.historys3prefix.as_deref().map(|own| own.trim_matches('/')).filter(|own| !own.is_empty());
        let bucket = BucketOptions {
            account: Arc::new(Account::new(keys, "").map_err(apart)?),
            prefix: folder.map(|folder| format!("{folder}/")).unwrap_or_default(),
            // As an endpoint, that would reach one region only.
            endpoint: endpoint.filter(|url| url.host_str() != Some("s3.amazonaws.com")),
            is_path_style: options.historys3useversion1,
            accepts_any_certificate: options.historys3ignorecertcheck,
            media_type: |_| "application/json",
            bucket,
        };
        Ok(Some(Mirror {
            bucket: Remote::bucket(bucket, PATIENCE),
            known: Mutex::default(),
            marked: Mutex::default(),
        }))
    }

    pub fn mark(&self, id: &str) {
        self.marked.lock().insert(id.to_owned());
    }

    /// Takes the bucket's copy, if it can be had at once.
    pub fn fetch(&self, shelf: &Shelf, id: &str) {
        if let Some(mut known) = self.known.try_lock_for(PATIENCE).filter(|_| !self.bucket.is_failing()) {
            let _ = known.as_mut().map(|known| self.download(shelf, id, known));
        }
    }

    /// What fails is tried again the next time.
    pub fn sync(&self, shelf: &Shelf) {
        if let Err(error) = self.exchange(shelf, &mut self.known.lock()) {
            tracing::warn!("The conversations are not mirrored for now, and stay in their folder: {error}");
        }
    }

    fn exchange(&self, shelf: &Shelf, known: &mut Option<HashMap<String, String>>) -> io::Result<()> {
        let listed = self.bucket.list("c-")?;
        let listed: HashMap<_, _> =
            listed.iter().filter_map(|own| Some((Shelf::id_in(&own.key)?, &own.version))).collect();
        if known.is_none() {
            let kept = shelf.list().unwrap_or_default().into_iter().map(|kept| kept.id);
            self.marked.lock().extend(kept.filter(|id| !listed.contains_key(&**id)));
        }
        let known = known.get_or_insert_default();
        known.retain(|id, _| listed.contains_key(&**id));
        for (id, version) in listed {
            if known.get(id) != Some(version) {
                self.download(shelf, id, known)?;
            }
        }
        let marked = self.marked.lock().clone();
        for id in marked {
            self.marked.lock().remove(&id);
            self.upload(shelf, &id, known).inspect_err(|_| _ = self.marked.lock().insert(id.clone()))?;
        }
        Ok(())
    }

    fn download(&self, shelf: &Shelf, id: &str, known: &mut HashMap<String, String>) -> io::Result<()> {
        if self.marked.lock().contains(id) {
            return Ok(());
        }
        let Some(Object { version, bytes }) = self.bucket.get(&Shelf::name_of(id), MAX_BYTES)? else {
            return Ok(());
        };
        // What is known and not marked has been in the bucket, so nothing of it is only here.
        match shelf.receive(id, &bytes, known.contains_key(id)) {
            Ok(Received::Taken) => drop(known.insert(id.to_owned(), version)),
            Ok(Received::Behind) => {
                known.insert(id.to_owned(), version);
                self.mark(id);
            }
            Ok(Received::Forked) => drop(self.marked.lock().insert(id.to_owned())),
            Err(error) => tracing::debug!("{error}"),
        }
        Ok(())
    }

    fn upload(&self, shelf: &Shelf, id: &str, known: &mut HashMap<String, String>) -> io::Result<()> {
        let key = Shelf::name_of(id);
        let write =
            |key: &str, expected, content| match self.bucket.write(Write { key, expected, content })? {
                Outcome::Refused(why) => Err(io::Error::other(why)),
                outcome => Ok(outcome),
            };
        let bytes = match std::fs::read(shelf.path(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return write(&key, Expected::Anything, Content::Deleted).map(drop);
            }
            outcome => outcome?,
        };
        let last = known.get(id).cloned();
        let mut outcome = write(
            &key,
            last.as_deref().map_or(Expected::Nothing, Expected::Version),
            Content::Bytes(&bytes),
        )?;
        if outcome == Outcome::Overtaken {
            // Another replica has gone on with it too. Its turns stay, as a conversation of their own.
            write(
                &Shelf::name_of(&random::handle().map_err(io::Error::other)?),
                Expected::Anything,
                Content::CopyOf(&key),
            )?;
            outcome = write(&key, Expected::Anything, Content::Bytes(&bytes))?;
        }
        if let Outcome::Done(version) = outcome {
            known.insert(id.to_owned(), version);
        }
        Ok(())
    }
}
