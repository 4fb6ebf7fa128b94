//! Who is asking, and what they may have: one anonymous tenant, or those of the `apitokens` file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use common::coerce::{self, Input};
use common::confined::read_file;
use common::options::Secret;
use common::text::is_plain;
use common::{Error, Result, schema};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use wiki::publish::{Audiences, Scope};

use crate::ledger::Counts;
use crate::limits::{Limits, Overrides, Profile};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MIN_TOKEN_CHARS: usize = 16;

pub struct Tenant {
    /// `None` where there are no tenants.
    pub name: Option<String>,
    pub limits: Limits,
    /// What all tenants together may use.
    pub total: Counts,
    pub scope: Scope,
}

pub struct Tenants {
    anonymous: Arc<Tenant>,
    /// The server's, which also hold over a tenant's own profile.
    overrides: Overrides,
    file: Option<(PathBuf, Mutex<Loaded>)>,
    pub audiences: Audiences,
}

#[derive(Default)]
struct Loaded {
    stamp: Option<(u64, SystemTime)>,
    /// By the SHA-256 of a token, so that the time of a lookup says nothing about one.
    by_token: HashMap<[u8; 32], Arc<Tenant>>,
    by_name: HashMap<String, Arc<Tenant>>,
}

impl Loaded {
    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.by_name.values().map(|tenant| &tenant.scope)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Listed {
    #[schemars(length(max = 64))]
    name: String,
    /// Several let a tenant change its token without a gap.
    #[schemars(extend("x-aliases" = ["tokens"]))]
    token: Vec<Secret>,
    profile: Option<Profile>,
    #[serde(default)]
    include: Vec<String>,
    #[serde(default)]
    exclude: Vec<String>,
    #[serde(flatten)]
    overrides: Overrides,
}

impl Tenants {
    pub fn new(file: Option<&Path>, limits: Limits, overrides: Overrides, total: Counts) -> Result<Tenants> {
        let anonymous = Arc::new(Tenant { name: None, limits, total, scope: Scope::default() });
        let mut tenants = Tenants { anonymous, overrides, file: None, audiences: Audiences::default() };
        if let Some(path) = file {
            let loaded = load(path, &tenants)?;
            tenants.audiences.set(loaded.scopes());
            tenants.file = Some((path.to_owned(), Mutex::new(loaded)));
        }
        Ok(tenants)
    }

    pub fn need_tokens(&self) -> bool {
        self.file.is_some()
    }

    /// Looks at the file each time, so that a revoked token fails at once.
    pub fn with_token(&self, token: &str) -> Option<Arc<Tenant>> {
        let (path, loaded) = self.file.as_ref()?;
        let (now, mut loaded) = (stamp(path), loaded.lock());
        if now != loaded.stamp {
            match load(path, self) {
                Ok(fresh) => {
                    tracing::info!("read {} tenants from `apitokens`", fresh.by_name.len());
                    self.audiences.set(fresh.scopes());
                    *loaded = fresh;
                }
                Err(error) if now.is_none() => {
                    tracing::error!("{error} No token is accepted until it is back.");
                    *loaded = Loaded::default();
                }
                Err(error) => tracing::error!("{error} The tenants from before stay in force."),
            }
            loaded.stamp = now;
        }
        loaded.by_token.get(&<[u8; 32]>::from(Sha256::digest(token))).cloned()
    }

    pub fn named(&self, name: Option<&str>) -> Option<Arc<Tenant>> {
        match &self.file {
            Some((_, loaded)) => loaded.lock().by_name.get(name?).cloned(),
            None => Some(self.anonymous.clone()),
        }
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    path.metadata().and_then(|metadata| Ok((metadata.len(), metadata.modified()?))).ok()
}

/// Messages give a line or a tenant's place, and never a value.
fn load(path: &Path, server: &Tenants) -> Result<Loaded> {
    let bad = |problem: &dyn std::fmt::Display| {
        Error::option(format!("`apitokens` ({}): {problem}", path.display()))
    };
    let mut loaded = Loaded { stamp: stamp(path), ..Loaded::default() };
    let bytes = read_file(path, MAX_FILE_BYTES).map_err(|error| bad(&format!("{error}.")))?;
    let options = serde_saphyr::options! { strict_booleans: true };
    let entries: Option<Vec<Map<String, Value>>> = serde_saphyr::from_str_with_options(
        &common::decode::lossy(&bytes).text,
        options,
    )
    .map_err(|error| {
        let line = error.location().map(|place| format!(" (line {})", place.line())).unwrap_or_default();
        bad(&format!("it must be a YAML or JSON list of tenants, each with a name and a token{line}."))
    })?;
    for (number, entry) in (1..).zip(entries.unwrap_or_default()) {
        loaded.add(entry, server).map_err(|error| {
            bad(&format!("tenant {number}: {}", error.message.replace("wikirestrict", "")))
        })?;
    }
    Ok(loaded)
}

impl Loaded {
    fn add(&mut self, entry: Map<String, Value>, server: &Tenants) -> Result<()> {
        static SCHEMA: std::sync::LazyLock<schema::Schema> =
            std::sync::LazyLock::new(schema::input::<Listed>);
        let in_full = |key: String| {
            Some(format!("wikirestrict{key}"))
                .filter(|full| coerce::declared(&SCHEMA, full).is_some())
                .unwrap_or(key)
        };
        // A token written where a key belongs must not reach the log.
        if entry.keys().any(|key| key.len() >= MIN_TOKEN_CHARS && coerce::declared(&SCHEMA, key).is_none()) {
            return Err(Error::option("It has an unknown key. Write `name: ...` and `token: ...`."));
        }
        let has_include = entry.keys().any(|key| key.eq_ignore_ascii_case("include"));
        let entry = entry.into_iter().map(|(key, value)| (in_full(key), value)).collect();
        let entry = coerce::object(entry, &SCHEMA, Input::Options(&|_, _| Ok(false)))?;
        let listed: Listed =
            serde_json::from_value(entry.into()).map_err(|_| Error::option("It cannot be read."))?;

        if has_include && listed.include.is_empty() {
            return Err(Error::option(
                "`include` is empty, which could mean all or nothing. Name paths, or leave it out.",
            ));
        }
        let defaults = &server.anonymous;
        let base =
            listed.profile.map_or(Some(defaults.limits), |profile| profile.limits(defaults.limits.window));
        let limits = listed.overrides.applied_to(
            server.overrides.applied_to(base.ok_or_else(|| Error::option("`profile` cannot be off."))?),
        );
        let scope = Scope::new(("include", &listed.include), ("exclude", &listed.exclude))?;
        let tenant =
            Arc::new(Tenant { name: Some(listed.name.clone()), limits, total: defaults.total, scope });
        if !is_plain(&listed.name, "-_.") || self.by_name.insert(listed.name, tenant.clone()).is_some() {
            return Err(Error::option(
                "`name` must be unique, and hold only ASCII letters, digits, `-`, `_` and `.`.",
            ));
        }
        if Counts::first_shortfall(Counts::default(), limits.budget, defaults.total).is_some() {
            tracing::warn!(
                "tenant {} alone can use up `wikirestricttotal`",
                tenant.name.as_deref().unwrap_or_default()
            );
        }
        for token in &listed.token {
            if self.by_token.insert(digest(token.expose())?, tenant.clone()).is_some() {
                return Err(Error::option("Its token is already in use."));
            }
        }
        Ok(())
    }
}

fn digest(token: &str) -> Result<[u8; 32]> {
    match token.strip_prefix("sha256:") {
        Some(digits) => hex::FromHex::from_hex(digits)
            .map_err(|_| Error::option("`sha256:` must be followed by 64 hex digits.")),
        None if token.chars().count() < MIN_TOKEN_CHARS => {
            Err(Error::option(format!("`token` needs at least {MIN_TOKEN_CHARS} characters.")))
        }
        None => Ok(Sha256::digest(token).into()),
    }
}
