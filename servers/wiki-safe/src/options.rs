//! The options, and the rules between them.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use common::options::UserPath;
use common::redis::RedisOptions;
use common::{Error, Mode, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use wiki::WikiOptions;

use crate::ledger::Counts;
use crate::limits::{Limits, Overrides, Profile};

const DEFAULT_WINDOW_SECS: u64 = 3600;
pub const DEFAULT_RATE: u32 = 50;
pub const DEFAULT_CONNECTIONS: usize = 1000;
pub const DEFAULT_SEND_SECS: u64 = 10;

#[derive(Deserialize, JsonSchema)]
pub struct SafeOptions {
    #[serde(flatten)]
    pub wiki: WikiOptions,
    /// The limits to start from. `off` has none, and shows paths.
    #[serde(default)]
    wikirestrictprofile: Profile,
    #[serde(flatten)]
    pub overrides: Overrides,
    /// Seconds after which every budget is full again.
    #[schemars(range(min = 1, max = 86_400), extend("default" = DEFAULT_WINDOW_SECS))]
    wikirestrictwindow: Option<u64>,
    /// Serve only paths that match one of these globs, from the root: `public,@team/faq/**`.
    #[serde(default)]
    pub wikirestrictinclude: Vec<String>,
    /// Never serve paths that match one of these globs, at any depth and in any case.
    #[serde(default)]
    pub wikirestrictexclude: Vec<String>,
    /// Names of the site's own components and shortcodes whose content readers see, so that it is served.
    #[serde(default)]
    pub wikirestrictcomponents: Vec<String>,
    /// The file, outside the wiki, that keeps budgets and cooldowns. By default, each wiki has one under the home.
    pub wikirestrictstate: Option<UserPath>,
    /// Share references, cooldowns and budgets between replicas: `(type: redis, options: (host: redis))`.
    pub wikirestrictrefch: Option<Channel>,
    /// This wiki's name in Redis, the same on every replica. By default, derived from its roots' paths.
    #[schemars(length(max = 100))]
    pub wikiid: Option<String>,
    /// A YAML or JSON file of tenants, each with a token, a budget and a scope. It is read again when it changes.
    pub apitokens: Option<UserPath>,
    /// What all tenants together may use in a window. By default, the sum of their budgets.
    wikirestricttotal: Option<Total>,
    /// HTTP requests a second for each tenant or address, with a burst of six times that.
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = DEFAULT_RATE))]
    pub wikirestrictrate: Option<u32>,
    /// HTTP connections at once.
    #[schemars(range(min = 1, max = 100_000), extend("default" = DEFAULT_CONNECTIONS))]
    pub wikirestrictconnections: Option<usize>,
    /// Seconds that an HTTP client has for its headers, for its body, and between requests.
    #[schemars(range(min = 1, max = 3600), extend("default" = DEFAULT_SEND_SECS))]
    pub wikirestrictsendtimeout: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Channel {
    /// `simple` is this process's memory, so a restart refills the budgets.
    pub r#type: ChannelType,
    /// Stands in for `wikiid`.
    #[schemars(length(max = 100))]
    pub name: Option<String>,
    /// Where Redis or Valkey is.
    pub options: Option<RedisOptions>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChannelType {
    Redis,
    Valkey,
    Simple,
}

#[derive(Deserialize, JsonSchema)]
struct Total {
    /// Searches.
    #[schemars(range(min = 1), extend("x-aliases" = ["maxsearches"]))]
    searches: Option<u64>,
    /// Reads.
    #[schemars(range(min = 1), extend("x-aliases" = ["maxreads"]))]
    reads: Option<u64>,
    /// Characters.
    #[schemars(range(min = 1), extend("x-aliases" = ["maxchars"]))]
    chars: Option<u64>,
}

impl SafeOptions {
    /// `None` for the profile `off`.
    pub fn limits(&self) -> Option<Limits> {
        let window = Duration::from_secs(self.wikirestrictwindow.unwrap_or(DEFAULT_WINDOW_SECS));
        self.wikirestrictprofile.limits(window).map(|base| self.overrides.applied_to(base))
    }

    /// All tenants share one window, so their sum needs no enforcing.
    pub fn total(&self) -> Counts {
        let of = |field: fn(&Total) -> Option<u64>| {
            self.wikirestricttotal
                .as_ref()
                .and_then(field)
                .map_or(Counts::UNLIMITED, |limit| limit.min(Counts::UNLIMITED))
        };
        Counts {
            searches: of(|total| total.searches),
            reads: of(|total| total.reads),
            chars: of(|total| total.chars),
        }
    }

    /// The main wiki's root, if there is one, and those of the mounts.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.wiki.roots()
    }

    pub fn check(&self, mode: Mode) -> Result<()> {
        let meters = self.overrides != Overrides::default()
            || self.wikirestrictwindow.is_some()
            || self.wikirestrictstate.is_some()
            || self.wikirestrictrefch.is_some();
        if self.wikirestrictprofile == Profile::Off && self.apitokens.is_some() {
            return Err(Error::option(
                "`apitokens` gives budgets, which the profile `off` does not have. Use `apitoken`.",
            ));
        }
        if self.wikirestrictprofile == Profile::Off && meters {
            tracing::warn!("the `wikirestrict` limits and the ledger have no effect with the profile `off`.");
        }
        if self.wikirestrictprofile == Profile::Off && !self.wikirestrictcomponents.is_empty() {
            tracing::warn!(
                "`wikirestrictcomponents` has no effect with the profile `off`, which cuts nothing."
            );
        }
        if self.apitokens.is_some() && !mode.is_for_http() {
            return Err(Error::option("`apitokens` needs `onport`: only HTTP requests carry a token."));
        }
        if self.wikirestricttotal.is_some() && self.apitokens.is_none() {
            return Err(Error::option(
                "`wikirestricttotal` needs `apitokens`. Without tenants, there is only one budget.",
            ));
        }
        if self.limits().is_some_and(|limits| limits.excerpt.chars as u64 > limits.budget.chars) {
            tracing::warn!(
                "`wikirestrictreadchars` is above `wikirestrictmaxchars`, so a long excerpt can never be read."
            );
        }
        let tunes_http = self.wikirestrictrate.is_some()
            || self.wikirestrictconnections.is_some()
            || self.wikirestrictsendtimeout.is_some();
        if tunes_http && !mode.is_for_http() {
            tracing::warn!(
                "`wikirestrictrate`, `wikirestrictconnections` and `wikirestrictsendtimeout` have no effect without `onport`."
            );
        }
        for (option, file) in [("wikirestrictstate", &self.wikirestrictstate), ("apitokens", &self.apitokens)]
        {
            if file
                .as_deref()
                .is_some_and(|file| self.roots().any(|root| real_path(file).starts_with(real_path(root))))
            {
                return Err(Error::option(format!("`{option}` must lie outside the wiki and its mounts.")));
            }
        }
        Ok(())
    }

    /// Takes out the options of `wiki` that only the profile `off` has a use for.
    pub fn drop_unrestricted(&mut self) {
        if self.wiki.wikisearchscanbudget.is_some() || self.wiki.wikisearchscanmaxms.is_some() {
            tracing::warn!(
                "`wikisearchscanbudget` and `wikisearchscanmaxms` have no effect, because no search scans."
            );
        }
        let of_mounts = self.wiki.wikimounts.iter_mut().filter_map(|mount| mount.sourceurl.take());
        if of_mounts.chain(self.wiki.wikisourceurl.take()).count() > 0 {
            tracing::warn!("`wikisourceurl` has no effect, because a URL would disclose a page's path.");
        }
    }
}

/// `path` with links resolved as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for component in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        if component == Component::ParentDir {
            real.pop();
        } else {
            real.push(component);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}
