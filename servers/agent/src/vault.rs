//! The models that `modelman` keeps, in one encrypted file under the home.
//!
//! The key comes from `secpass` or, without one, from a file of random bytes beside it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use aws_lc_rs::pbkdf2;
use common::durable::{self, Access};
use common::text::{is_plain, quoted};
use common::{Code, Error, Result, home, random};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::custom::files;

/// The options that take a model, each with what it is for.
pub const SLOTS: [(&str, &str); 5] = [
    ("model", "Main"),
    ("modellc", "Low-cost"),
    ("modelval", "Validation"),
    ("memoryreflectmodel", "Reflection"),
    ("modeldec", "Decision"),
];

const VERSION: u32 = 1;
/// Of PBKDF2 with SHA-256, for a password. Random bytes need one.
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).expect("not zero");

/// What this process has learnt.
static LEARNT: Mutex<Learnt> = Mutex::new(Learnt { ask: None, password: None, used: BTreeMap::new() });

struct Learnt {
    ask: Option<fn() -> Option<String>>,
    password: Option<String>,
    /// By name. A model that is in use stays so when it is renamed or deleted.
    used: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sealed {
    version: u32,
    has_password: bool,
    rounds: NonZeroU32,
    salt: String,
    nonce: String,
    /// AES-256-GCM, in hex.
    data: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Vault {
    /// Definitions, by their names.
    pub models: IndexMap<String, String>,
    /// For an option of [`SLOTS`], the model that is used when none is given.
    pub defaults: IndexMap<String, String>,
}

pub fn path() -> PathBuf {
    home::folder().join("models.json")
}

/// Whether `text` could name a model, and so is no definition.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && is_plain(text, "-_.")
}

fn unreadable(why: &str) -> Error {
    Error::new(Code::UNREADABLE, format!("{} {why}, and is left as it is.", files::shown(&path())))
}

fn sealed() -> Result<Option<Sealed>> {
    if !path().exists() {
        return Ok(None);
    }
    let whole: serde_json::Value =
        serde_json::from_str(&files::text(&path())?).map_err(|_| unreadable("is damaged"))?;
    if whole["version"].as_u64() > Some(VERSION.into()) {
        return Err(unreadable("is of a newer format"));
    }
    Sealed::deserialize(whole).map(Some).map_err(|_| unreadable("is damaged"))
}

pub fn has_password() -> bool {
    matches!(sealed(), Ok(Some(Sealed { has_password: true, .. })))
}

/// `ask` gives the password that a person has typed, if they do. It is called once at most.
pub fn ask_with(ask: fn() -> Option<String>) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| LEARNT.lock().ask = Some(ask));
}

/// One that a person has typed or set in this process.
pub fn typed_password() -> Option<String> {
    LEARNT.lock().password.clone()
}

pub fn remember(password: Option<String>) {
    LEARNT.lock().password = password;
}

fn password(given: Option<String>) -> Option<String> {
    typed_password().or(given).or_else(|| {
        let ask = LEARNT.lock().ask.take_if(|_| has_password())?;
        ask().inspect(|typed| remember(Some(typed.clone())))
    })
}

fn key_path() -> PathBuf {
    path().with_extension("key")
}

fn key(secret: &str, salt: &str, rounds: NonZeroU32) -> Result<RandomizedNonceKey> {
    let mut bytes = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, salt.as_bytes(), secret.as_bytes(), &mut bytes);
    RandomizedNonceKey::new(&AES_256_GCM, &bytes).map_err(Error::internal)
}

impl Vault {
    pub fn open(password: Option<&str>) -> Result<Vault> {
        let Some(Sealed { has_password, rounds, salt, nonce, data, .. }) = sealed()? else {
            return Ok(Vault::default());
        };
        let secret = match (has_password, password) {
            (true, Some(password)) => password.to_owned(),
            (true, None) => {
                return Err(Error::option("The saved models have a password. Give it in MINI_A_SECPASS."));
            }
            (false, _) => files::text(&key_path())?.trim().to_owned(),
        };
        let key = key(&secret, &salt, rounds)?;
        let opened = || {
            let nonce = Nonce::try_assume_unique_for_key(&hex::decode(nonce).ok()?).ok()?;
            serde_json::from_slice(key.open_in_place(nonce, Aad::empty(), &mut hex::decode(data).ok()?).ok()?)
                .ok()
        };
        opened().ok_or_else(|| match has_password {
            true => Error::option("The password (`secpass`) does not open the saved models."),
            false => unreadable("is damaged, or does not go with `models.key`"),
        })
    }

    /// Reads it by the first password, and writes it by the second, while no other process can.
    pub fn change(
        [password, new_password]: [Option<&str>; 2],
        edit: impl FnOnce(&mut Vault),
    ) -> Result<Vault> {
        let lock = durable::private_folder(&home::folder()).and_then(|()| durable::lock_file_of(&path()));
        let _lock = lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| {
            Error::new(Code::UNAVAILABLE, format!("{} cannot be written: {error}.", files::shown(&path())))
        })?;
        let mut vault = Vault::open(password)?;
        edit(&mut vault);
        vault.defaults.retain(|_, name| vault.models.contains_key(name));
        if new_password.is_none() && !key_path().exists() {
            files::write(&key_path(), &(random::handle()? + &random::handle()?), Access::Private)?;
        }
        let (secret, rounds) = match new_password {
            Some(password) => (password.to_owned(), ROUNDS),
            None => (files::text(&key_path())?.trim().to_owned(), NonZeroU32::MIN),
        };
        let (salt, mut data) = (random::handle()?, serde_json::to_vec(&vault).map_err(Error::internal)?);
        let nonce = key(&secret, &salt, rounds)?
            .seal_in_place_append_tag(Aad::empty(), &mut data)
            .map_err(Error::internal)?;
        let (nonce, data) = (hex::encode(nonce.as_ref()), hex::encode(data));
        let sealed =
            Sealed { version: VERSION, has_password: new_password.is_some(), rounds, salt, nonce, data };
        files::write(
            &path(),
            &serde_json::to_string_pretty(&sealed).map_err(Error::internal)?,
            Access::Private,
        )?;
        Ok(vault)
    }
}

/// The definitions for the options that name a saved model, or are not `given` and have a default.
pub(crate) fn fill_in(
    given: impl Fn(&str) -> Option<String>,
    notices: &mut Vec<String>,
) -> Result<Vec<(&'static str, String)>> {
    let names = SLOTS.map(|(slot, _)| (slot, given(slot).filter(|text| is_name(text))));
    let is_named = names.iter().any(|(_, name)| name.is_some());
    // Whoever defines the main model elsewhere does not expect a saved one to take the steps.
    let takes_defaults = given("config").is_none() && given("model").is_none_or(|text| is_name(&text));
    if !path().exists() || !(is_named || takes_defaults) {
        return Ok(Vec::new());
    }
    let vault = match Vault::open(password(given("secpass")).as_deref()) {
        Err(error) if !is_named && given("secpass").is_none() => {
            notices.push(error.message);
            return Ok(Vec::new());
        }
        outcome => outcome?,
    };
    let (mut filled, used) = (Vec::new(), &mut LEARNT.lock().used);
    for (slot, name) in names {
        let usual = vault.defaults.get(slot).filter(|_| takes_defaults && given(slot).is_none());
        let Some(name) = name.as_ref().or(usual) else { continue };
        let definition = vault.models.get(name).or(used.get(name)).cloned().ok_or_else(|| {
            // The text is not repeated, since it may be a key in the wrong place.
            let known: Vec<_> = vault.models.keys().map(|name| quoted(name)).collect();
            Error::option(format!(
                "`{slot}` is no definition and names no saved model. There are: {}.",
                known.join(", ")
            ))
        })?;
        used.insert(name.clone(), definition.clone());
        filled.push((slot, definition));
    }
    Ok(filled)
}
