//! A saved plan: every byte that it would write, and the revisions that it rests on.

use std::io;
use std::path::{Path, PathBuf};

use common::confined::read_file;
use common::durable::{self, Access};
use common::text::quoted;
use common::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use wiki::authoring::Rewrite;

use crate::pages::sha1;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;
const ID_DIGITS: usize = 12;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub version: u32,
    pub created: String,
    /// The wiki's folder, if it has one.
    pub destination: Option<PathBuf>,
    pub sources: Vec<Taken>,
    pub writes: Vec<Rewrite>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// The pages of one source.
#[derive(Serialize, Deserialize)]
pub struct Taken {
    pub root: String,
    /// Paths and revisions.
    pub pages: Vec<(String, String)>,
}

impl Plan {
    pub fn new(
        destination: Option<PathBuf>,
        sources: Vec<Taken>,
        writes: Vec<Rewrite>,
        notes: Vec<String>,
    ) -> Plan {
        Plan { version: VERSION, created: crate::pages::now(), destination, sources, writes, notes }
    }
}

/// A folder of `<id>.json`. An id is the start of its file's hash, so what was reviewed is what is applied.
pub struct Shelf(pub PathBuf);

fn unusable(folder: &Path, error: io::Error) -> Error {
    Error::new(Code::UNAVAILABLE, format!("The plans in {} cannot be used: {error}.", folder.display()))
}

impl Shelf {
    fn file(&self, id: &str) -> Result<PathBuf> {
        let file = self.0.join(format!("{id}.json"));
        match is_id(id) && file.is_file() {
            true => Ok(file),
            false => Err(Error::new(
                Code::NOT_FOUND,
                format!("There is no plan {}. `status` lists them.", quoted(id)),
            )),
        }
    }

    pub fn save(&self, plan: &Plan) -> Result<String> {
        let text = serde_json::to_string_pretty(plan).map_err(Error::internal)?;
        let id = sha1(&text)[..ID_DIGITS].to_owned();
        let save = || {
            durable::private_folder(&self.0)?;
            durable::replace(&self.0.join(format!("{id}.json")), text.as_bytes(), Access::Private)
        };
        save().map_err(|error| unusable(&self.0, error))?;
        Ok(id)
    }

    pub fn load(&self, id: &str) -> Result<Plan> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let text = common::decode::normalized(
            &read_file(&self.file(id)?, MAX_BYTES).map_err(|error| unusable(&self.0, error))?,
        )
        .text;
        let refusal = |why: &str| Error::new(Code::UNREADABLE, format!("The plan {id} {why}."));
        if serde_json::from_str(&text).is_ok_and(|own: Versioned| own.version > VERSION) {
            return Err(refusal("is from a newer mini-a. Upgrade, or plan again"));
        }
        let plan = serde_json::from_str(&text).ok().filter(|_| sha1(text.trim_end()).starts_with(id));
        plan.ok_or_else(|| refusal("has been changed since it was saved. Plan again"))
    }

    pub fn ids(&self) -> Result<Vec<String>> {
        let files = match self.0.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files.map_err(|error| unusable(&self.0, error))?,
        };
        let id = |file: std::fs::DirEntry| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned());
        Ok(files.flatten().filter_map(id).filter(|id| is_id(id)).collect())
    }

    pub fn delete(&self, id: &str) -> Result<()> {
        std::fs::remove_file(self.file(id)?).map_err(|error| unusable(&self.0, error))
    }
}

fn is_id(id: &str) -> bool {
    id.len() == ID_DIGITS && id.chars().all(|c| c.is_ascii_hexdigit())
}
