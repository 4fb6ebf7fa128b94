//! The names that servers give themselves. A connection that the operator has not named is called by its server's.
//!
//! A name that two servers claim goes to neither, so the outcome does not depend on which of them starts first.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use common::connect::{Definition, is_reserved, plain_name};
use parking_lot::Mutex;

/// All names are kept in lower case, since rules ignore case.
#[derive(Default)]
pub struct Registry {
    names: Mutex<Names>,
    /// For servers that join a hub for a while, that hub's. Its names win, and nothing is entered in it.
    outer: Option<Arc<Registry>>,
}

#[derive(Default)]
struct Names {
    /// The names that follow from the options alone.
    fixed: HashSet<String>,
    /// How many servers have claimed each of the others.
    claims: HashMap<String, usize>,
}

impl Registry {
    pub fn within(outer: Arc<Registry>) -> Arc<Registry> {
        Arc::new(Registry { names: Mutex::default(), outer: Some(outer) })
    }

    pub fn reserve(&self, definition: &Definition) {
        let names = definition.fingerprint.iter().chain([&definition.id]);
        self.names.lock().fixed.extend(names.map(|name| name.to_lowercase()));
    }

    /// The name that a server which calls itself `given` may go by, if there is one.
    pub fn claim(&self, given: &str) -> Option<String> {
        let name = plain_name(given);
        if name.is_empty() || is_reserved(&name) || self.is_fixed(&name.to_lowercase()) {
            return None;
        }
        *self.names.lock().claims.entry(name.to_lowercase()).or_default() += 1;
        Some(name)
    }

    pub fn is_undisputed(&self, claimed: &str) -> bool {
        let key = claimed.to_lowercase();
        self.claims(&key) == 1 && !self.is_fixed(&key)
    }

    fn is_fixed(&self, key: &str) -> bool {
        let is_here = self.names.lock().fixed.contains(key);
        is_here || self.outer.as_ref().is_some_and(|outer| outer.is_fixed(key))
    }

    fn claims(&self, key: &str) -> usize {
        let here = self.names.lock().claims.get(key).copied().unwrap_or(0);
        here + self.outer.as_ref().map_or(0, |outer| outer.claims(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_takes_no_name_from_its_host_and_leaves_no_claim_behind() {
        let host = Arc::<Registry>::default();
        host.claim("deploy");
        for _ in 0..2 {
            let guest = Registry::within(host.clone());
            guest.claim("Deploy");
            guest.claim("tickets");
            assert!(host.is_undisputed("deploy") && !guest.is_undisputed("Deploy"));
            assert!(guest.is_undisputed("tickets"));
        }
    }
}
