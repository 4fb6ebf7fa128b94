//! What one run may do, within what the agent may. Rights can only be taken away.

use std::sync::Arc;

use common::connect::{spells_out, tool_globs};
use common::{Error, Members, Result};
use globset::GlobSet;
use proxy_server::Subject;
use serde::{Deserialize, Serialize};

use super::policy::Rules;
use super::{Policy, Target, names};

const MAX_RULES: usize = 1000;

/// Globs of tools' names, and how they were written.
#[derive(Clone)]
pub struct Globs {
    written: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn new(option: &str, written: &[String]) -> Result<Globs> {
        Ok(Globs { set: tool_globs(option, written).map_err(Error::option)?, written: written.to_vec() })
    }

    pub fn unmatched(&self, names: &[String]) -> Vec<&str> {
        let matched: std::collections::HashSet<_> =
            names.iter().flat_map(|name| self.set.matches(name)).collect();
        self.written
            .iter()
            .enumerate()
            .filter(|(at, _)| !matched.contains(at))
            .map(|(_, glob)| glob.as_str())
            .collect()
    }

    /// The first that matches any of `names`.
    pub fn matching<N: AsRef<str>>(&self, names: &[N]) -> Option<&str> {
        let first = names.iter().flat_map(|name| self.set.matches(name.as_ref())).min()?;
        Some(&self.written[first])
    }

    /// Whether these, as a list of the tools that a run may use, include `tool`.
    pub fn grant(&self, tool: Subject) -> bool {
        let by_id = || {
            let mut matches = names::all(tool).into_iter().flat_map(|name| self.set.matches(name));
            matches.any(|at| spells_out(&self.written[at], tool.connection))
        };
        self.matching(&names::granting(tool)).is_some() || by_id()
    }
}

#[derive(Clone, Default)]
pub struct Rights {
    /// A server's tool must match each.
    only: Vec<Globs>,
    policies: Vec<Arc<Policy>>,
    /// Calls that the parent on another machine must approve.
    pub asks_parent: Option<Globs>,
}

/// Rights as they travel to a worker.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    only: Vec<Vec<String>>,
    policies: Vec<Rules>,
    require_approval: Vec<String>,
    /// How many agents are above the worker.
    pub depth: u64,
}

impl Limits {
    /// A worker that does not know of limits would do all the same.
    pub fn are_none(&self) -> bool {
        self.only.is_empty() && self.policies.is_empty() && self.require_approval.is_empty()
    }

    pub fn into_rights(self) -> Result<Rights> {
        if self.only.iter().flatten().count() + self.policies.len() + self.require_approval.len() > MAX_RULES
        {
            return Err(Error::argument(format!("`limits` has at most {MAX_RULES} rules.")));
        }
        Ok(Rights {
            only: self.only.iter().map(|globs| Globs::new("limits", globs)).collect::<Result<_>>()?,
            policies: vec![Policy::of(self.policies)?.into()],
            asks_parent: Some(Globs::new("limits", &self.require_approval)?),
        })
    }
}

impl Rights {
    pub fn within(mut self, only: Option<Globs>) -> Rights {
        self.only.extend(only);
        self
    }

    pub fn deny_shell(&mut self) {
        self.policies.push(Policy::without_shell().into());
    }

    pub fn allows(&self, tool: Subject, is_child: bool) -> bool {
        let is_own = names::is_own(tool);
        let is_listed = is_own || self.only.iter().all(|globs| globs.grant(tool));
        // The servers run already, so none has been narrowed for these policies.
        let passes =
            |policy: &Arc<Policy>| policy.allows(tool, false) && (is_own || is_child || !policy.denies_mcp());
        is_listed && self.policies.iter().all(passes)
    }

    pub fn check(&self, target: &Target, arguments: &Members) -> Result<()> {
        self.policies.iter().try_for_each(|policy| policy.check(target, arguments))
    }

    /// These, and the agent's `own` rules and `guarded` tools.
    pub fn limits(&self, own: Vec<Rules>, guarded: Option<&Globs>, depth: u64) -> Limits {
        Limits {
            only: self.only.iter().map(|globs| globs.written.clone()).collect(),
            policies: self.policies.iter().flat_map(|policy| policy.sets.clone()).chain(own).collect(),
            require_approval: self
                .asks_parent
                .iter()
                .chain(guarded)
                .flat_map(|globs| globs.written.clone())
                .collect(),
            depth,
        }
    }
}
