//! `policy=`: what no tool may do.

use std::sync::LazyLock;

use common::connect::tool_globs;
use common::text::is_within;
use common::text::quoted;
use common::{Code, Error, Members, Result, coerce, slon};
use globset::GlobSet;
use proxy_server::Subject;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::routing::Kind;
use super::{Target, ToolOptions, names};
use crate::custom::files;
use crate::options::{CHILDREN, PassedOn};

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rules {
    shell: Verdict,
    delegation: Verdict,
    mcp: Verdict,
    wiki: Writing,
    filesystem: Writing,
    denied_tools: Vec<String>,
    network: Network,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    #[default]
    Allow,
    Deny,
}

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Writing {
    write: Verdict,
}

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Network {
    allow_domains: Option<Vec<String>>,
}

/// A call must pass each of its sets of rules.
pub struct Policy {
    pub(super) sets: Vec<Rules>,
    denied: GlobSet,
}

impl Policy {
    pub fn read(options: &ToolOptions) -> Result<Policy> {
        let mut sets = Vec::<Rules>::new();
        if let Some(text) = &options.policy {
            let bad = |problem: &dyn std::fmt::Display| Error::option(format!("In `policy`: {problem}."));
            // An agent file, modes and the command line each bring their own.
            for set in serde_json::from_str(text).unwrap_or_else(|_| vec![Value::from(text.as_str())]) {
                let set = match set {
                    Value::String(text) => slon::parse(text.trim()).map_err(|error| bad(&error))?,
                    set => set,
                };
                sets.push(Rules::deserialize(set).map_err(|error| bad(&error))?);
            }
        }
        for path in &options.policyfile {
            common::protected::in_use::register(path);
            let empty = || Error::option(format!("The policy {} is empty.", files::shown(path)));
            sets.push(files::structured::<Option<Rules>>(path)?.ok_or_else(empty)?);
        }
        Policy::of(sets)
    }

    /// Its rules, and one for what the options forbid. A worker's shell cannot be given a list of commands, so it is withheld.
    pub fn for_a_worker(&self, options: &ToolOptions) -> Vec<Rules> {
        let denied_if = |applies: bool| if applies { Verdict::Deny } else { Verdict::Allow };
        let (given, router) = (|key| options.passedon.get("shell", key), &options.router);
        let switch = |key| given(key).and_then(|value| coerce::boolean(&value.into()));
        let is_guarded = switch("checkall") == Some(true)
            || ["shellban", "shellbanextra"].into_iter().any(|key| given(key).is_some());
        let suite =
            CHILDREN.into_iter().filter(|name| *name != "shell" && !router.takes(Kind::UtilityWrapper));
        let implied = Rules {
            shell: denied_if(is_guarded || !router.takes(Kind::ShellExecution)),
            mcp: denied_if(!router.takes(Kind::McpDirectCall) && !router.takes_proxy()),
            filesystem: Writing { write: denied_if(switch("readwrite") == Some(false)) },
            denied_tools: suite.map(str::to_owned).collect(),
            ..Rules::default()
        };
        self.sets.iter().cloned().chain(Some(implied).filter(|rules| *rules != Rules::default())).collect()
    }

    pub fn without_shell() -> Policy {
        Policy { sets: vec![Rules { shell: Verdict::Deny, ..Rules::default() }], denied: GlobSet::empty() }
    }

    pub(super) fn of(mut sets: Vec<Rules>) -> Result<Policy> {
        for domain in sets.iter_mut().flat_map(|rules| &mut rules.network.allow_domains).flatten() {
            let host = url::Host::parse(domain.trim().trim_start_matches("*.").trim_matches('.'));
            *domain = host
                .map_err(|_| Error::option(format!("In the policy, {} is no domain.", quoted(domain))))?
                .to_string();
        }
        let denied = tool_globs("deniedTools", sets.iter().flat_map(|rules| &rules.denied_tools))
            .map_err(Error::option)?;
        Ok(Policy { sets, denied })
    }

    fn denies(&self, rule: impl Fn(&Rules) -> Verdict) -> bool {
        self.sets.iter().any(|rules| rule(rules) == Verdict::Deny)
    }

    pub fn denies_mcp(&self) -> bool {
        self.denies(|rules| rules.mcp)
    }

    pub fn denies_wiki_writes(&self) -> bool {
        self.denies(|rules| rules.wiki.write)
    }

    pub fn denies_delegation(&self) -> bool {
        self.denies(|rules| rules.delegation)
    }

    pub fn denies_writes(&self) -> bool {
        self.denies(|rules| rules.filesystem.write)
    }

    fn domain_lists(&self) -> impl Iterator<Item = &Vec<String>> {
        self.sets.iter().filter_map(|rules| rules.network.allow_domains.as_ref())
    }

    fn reaches(&self, host: &str) -> bool {
        self.domain_lists().all(|domains| domains.iter().any(|domain| is_within(host, domain)))
    }

    /// What a call's arguments do not show, such as a redirect or what a command does, the servers themselves enforce.
    pub fn narrow(&self, passed: &mut PassedOn, has_shell: bool) -> Result<()> {
        if self.denies_writes() {
            passed.set("shell", "readwrite", false);
            passed.set("shell", "shellwritable", "");
        }
        if self.domain_lists().next().is_none() {
            return Ok(());
        }
        let is_open =
            |value: &str| value.eq_ignore_ascii_case("off") || coerce::boolean(&value.into()) == Some(false);
        if has_shell
            && !self.denies(|rules| rules.shell)
            && passed.get("shell", "usesandbox").is_some_and(is_open)
        {
            return Err(Error::option(
                "The policy's `allowDomains` cannot hold in a shell with `usesandbox=off`.",
            ));
        }
        passed.set("shell", "sandboxnonetwork", true);
        if passed.get("web", "allowdomains").is_some() {
            return Err(Error::option("Give `allowdomains` or the policy's `allowDomains`, and not both."));
        }
        let common = self.domain_lists().flatten().filter(|domain| self.reaches(domain));
        passed.set("web", "allowdomains", common.cloned().collect::<Vec<_>>().join(","));
        Ok(())
    }

    /// `is_child` is true for a server that [`Policy::narrow`] has reached.
    pub fn allows(&self, tool: Subject, is_child: bool) -> bool {
        static WRITES_FILES: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new("(?i)(write|edit|move|delete|remove|create).*(file|director|folder)").ok()
        });
        let (server, writes) = (tool.server, !tool.only_reads());
        let touches_files = ["files", "shell"].contains(&server)
            || WRITES_FILES.as_ref().is_some_and(|names| names.is_match(tool.name));
        let is_confined = is_child
            && (server == "shell" || self.domain_lists().flatten().any(|domain| self.reaches(domain)));
        let goes_by_server = || {
            let rules: [fn(&Rules) -> Verdict; 4] = [
                |rules| rules.shell,
                |rules| rules.delegation,
                |rules| rules.wiki.write,
                |rules| rules.filesystem.write,
            ];
            rules.into_iter().any(|rule| self.denies(rule)) || self.domain_lists().next().is_some()
        };
        let broken = [
            // It hides which server a call goes to.
            server == "proxy" && goes_by_server(),
            server == "shell" && self.denies(|rules| rules.shell),
            names::delegates(tool) && self.denies_delegation(),
            server == "wiki-ops" && writes && self.denies_wiki_writes(),
            touches_files && writes && self.denies_writes(),
            (server == "shell" || (server == "web" && is_child))
                && self.domain_lists().next().is_some()
                && !is_confined,
            !self.denied.is_empty() && names::guarded(tool).iter().any(|name| self.denied.is_match(name)),
        ];
        !broken.contains(&true)
    }

    /// Fails for a call that a tool which is allowed would pass on to one that is not, or to a denied domain.
    pub fn check(&self, target: &Target, arguments: &Members) -> Result<()> {
        if !self.denied.is_empty() {
            target.check_visible()?;
            if let Some(name) = target.names.iter().find(|name| self.denied.is_match(name)) {
                return Err(Error::new(Code::FORBIDDEN, format!("The policy denies the tool `{name}`.")));
            }
        }
        let mut pending: Vec<_> = self
            .domain_lists()
            .take(1)
            .flat_map(|_| arguments)
            .map(|(key, value)| (key.as_str(), value))
            .collect();
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Object(members) => {
                    pending.extend(members.iter().map(|(key, value)| (key.as_str(), value)))
                }
                Value::Array(items) => pending.extend(items.iter().map(|item| (key, item))),
                Value::String(text) => {
                    if let Some(host) = host_in(key, text.trim()).filter(|host| !self.reaches(host)) {
                        return Err(Error::new(
                            Code::FORBIDDEN,
                            format!("The policy denies the domain {}.", quoted(&host)),
                        ));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The host of a text that is an address, as a whole or by its argument's name.
fn host_in(key: &str, text: &str) -> Option<String> {
    let host =
        |text: &str| Some(Url::parse(text).ok().filter(|url| url.is_special())?.host_str()?.to_owned());
    let is_named = ["url", "urls", "host", "domain"].iter().any(|name| key.to_lowercase().ends_with(name));
    let whole = host(text).filter(|_| is_named || !text.contains(char::is_whitespace));
    whole.or_else(|| host(&format!("https://{text}")).filter(|_| is_named))
}
