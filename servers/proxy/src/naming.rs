//! The names that servers give themselves. A connection that the operator has not named is called by its server's.
//!
//! A name that two servers claim goes to neither, so the outcome does not depend on which of them starts first.

use std::collections::{HashMap, HashSet};

use common::connect::{Definition, is_reserved, plain_name};
use parking_lot::Mutex;

/// All names are kept in lower case, since rules ignore case.
#[derive(Default)]
pub struct Registry(Mutex<Names>);

#[derive(Default)]
struct Names {
    /// Those that follow from the options alone.
    fixed: HashSet<String>,
    /// How many servers have claimed each of the others.
    claims: HashMap<String, usize>,
}

impl Registry {
    pub fn reserve(&self, definition: &Definition) {
        let names = definition.fingerprint.iter().chain([&definition.id]);
        self.0.lock().fixed.extend(names.map(|name| name.to_lowercase()));
    }

    /// The name that a server which calls itself `given` may go by, if there is one.
    pub fn claim(&self, given: &str) -> Option<String> {
        let name = plain_name(given);
        let mut names = self.0.lock();
        if name.is_empty() || is_reserved(&name) || names.fixed.contains(&name.to_lowercase()) {
            return None;
        }
        *names.claims.entry(name.to_lowercase()).or_default() += 1;
        Some(name)
    }

    pub fn is_undisputed(&self, claimed: &str) -> bool {
        let (names, key) = (self.0.lock(), claimed.to_lowercase());
        names.claims.get(&key) == Some(&1) && !names.fixed.contains(&key)
    }
}
