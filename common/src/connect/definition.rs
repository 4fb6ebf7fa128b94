//! What a connection is, and how it is shown without its secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use globset::GlobSet;
use rmcp::model::ProtocolVersion;
use serde_json::{Map, Value, json};
use url::Url;

use super::oauth::OAuth;
use crate::child::is_secret;
use crate::credentials::{REDACTED, Redactor};
use crate::slon;

/// A longer part of an address is taken for a key.
const MAX_PLAIN_SEGMENT: usize = 19;

#[derive(Clone)]
pub struct Definition {
    /// The operator's name for it, or else a built-in server's name, or a word from its command or address.
    pub id: String,
    /// A short hash of a definition whose id was made from its command or address. Rules and stored runs can name it.
    pub fingerprint: Option<String>,
    pub target: Target,
    pub timeout: Option<Duration>,
    pub(super) blacklist: GlobSet,
    pub(super) whitelist: Option<GlobSet>,
    pub(super) client_info: Option<Map<String, Value>>,
    pub(super) protocol: Option<ProtocolVersion>,
    /// In the form of `mcp=`, with variables filled in.
    pub(super) written: Value,
    pub(super) secrets: Vec<String>,
}

#[derive(Clone)]
pub enum Target {
    Process {
        launch: Launch,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    },
    Remote(Box<Remote>),
    /// One entry of a shared file is at fault, which must not stop the others.
    Unusable(String),
}

#[derive(Clone)]
pub enum Launch {
    /// A server of this program, and its options.
    BuiltIn(&'static str, Vec<String>),
    Words(Vec<String>),
    Shell(String),
}

#[derive(Clone)]
pub struct Remote {
    pub(super) url: Url,
    pub(super) prefers_sse: bool,
    pub(super) headers: BTreeMap<String, String>,
    /// `None` where the definition brings a credential of its own.
    pub(super) oauth: Option<OAuth>,
}

impl Definition {
    /// Whether the tool is neither shown nor called.
    pub fn hides(&self, tool: &str) -> bool {
        self.blacklists(tool) || self.whitelist.as_ref().is_some_and(|only| !only.is_match(tool))
    }

    pub fn blacklists(&self, tool: &str) -> bool {
        self.blacklist.is_match(tool)
    }

    /// The same connection with these headers, which replace any of their names.
    pub fn with_headers<'h>(&self, headers: impl Iterator<Item = (&'h str, &'h str)>) -> Definition {
        let mut own = self.clone();
        if let Target::Remote(remote) = &mut own.target {
            for (name, value) in headers {
                remote.headers.retain(|own, _| !own.eq_ignore_ascii_case(name));
                remote.headers.insert(name.to_owned(), value.to_owned());
            }
        }
        own.add_secrets([]);
        own
    }

    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// The value of `mcp=` that makes this connection, secrets included.
    pub fn to_slon(&self) -> String {
        slon::to_string(&self.written)
    }

    /// For a client. It has no arguments, since nothing tells which of them is a key.
    pub fn descriptor(&self) -> Value {
        let names =
            |map: &BTreeMap<String, String>| -> Value { map.keys().map(|name| (name, REDACTED)).collect() };
        let mut shown = match &self.target {
            Target::Process { launch, env, .. } => {
                json!({"type": "stdio", "cmd": launch.program(), "env": names(env)})
            }
            Target::Remote(remote) => {
                let kind = if remote.prefers_sse { "sse" } else { "remote" };
                json!({"type": kind, "url": remote.shown_url(), "headers": names(&remote.headers)})
            }
            Target::Unusable(_) => json!({}),
        };
        shown.as_object_mut().into_iter().for_each(|shown| shown.retain(|_, value| *value != json!({})));
        shown
    }

    /// `text`, which came from the server or a library, without this definition's secrets.
    pub fn scrub(&self, text: &str) -> String {
        let text = match &self.target {
            Target::Remote(remote) => text.replace(remote.url.as_str(), &remote.shown_url()),
            _ => text.to_owned(),
        };
        Redactor::new(&self.secrets).text(&text)
    }

    pub(super) fn scrub_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_json(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.scrub_json(member)),
            _ => {}
        }
    }

    pub(super) fn add_secrets(&mut self, more: impl IntoIterator<Item = String>) {
        self.secrets.extend(more);
        match &self.target {
            Target::Process { launch, env, .. } => {
                // A variable's name need not show that it is a credential, but a path is what an error must name.
                let hidden = env.iter().filter(|(name, value)| is_secret(name) || !value.starts_with('/'));
                self.secrets.extend(hidden.map(|(_, value)| value.clone()));
                let words = launch.words();
                let headers = words.windows(2).filter(|pair| ["--header", "-H"].contains(&pair[0].as_str()));
                self.secrets
                    .extend(headers.filter_map(|pair| pair[1].rsplit([' ', ':']).next().map(str::to_owned)));
                let flagged = words.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
                let flagged = flagged.filter(|(flag, _)| flag.starts_with('-') && !flag.contains('='));
                let named = words.iter().filter_map(|word| word.split_once('=')).chain(flagged);
                let values = named.filter(|(name, _)| is_secret(name)).map(|(_, value)| value);
                self.secrets.extend(values.map(str::to_owned));
                let password = |text: &String| Some(Url::parse(text).ok()?.password()?.to_owned());
                self.secrets.extend(words.iter().chain(env.values()).filter_map(password));
            }
            Target::Remote(remote) => {
                let tokens = remote.headers.values().filter_map(|value| value.rsplit(' ').next());
                self.secrets.extend(tokens.chain(remote.url.password()).map(str::to_owned));
                self.secrets.extend(remote.url.query_pairs().map(|(_, value)| value.into_owned()));
                self.secrets.extend(remote.oauth.iter().flat_map(OAuth::secrets));
            }
            Target::Unusable(_) => {}
        }
    }
}

impl Launch {
    pub(super) fn words(&self) -> Vec<String> {
        match self {
            Launch::BuiltIn(_, words) | Launch::Words(words) => words.clone(),
            Launch::Shell(line) => shlex::split(line).unwrap_or_default(),
        }
    }

    fn program(&self) -> String {
        match self {
            Launch::BuiltIn(name, _) => format!("mini-a {name}"),
            _ => self.words().into_iter().find(|word| !word.contains('=')).unwrap_or_default(),
        }
    }
}

impl Remote {
    pub(super) fn shown_url(&self) -> String {
        let segments = self.url.path().split('/');
        let path: Vec<_> =
            segments.map(|part| if part.len() > MAX_PLAIN_SEGMENT { REDACTED } else { part }).collect();
        format!("{}{}", self.url.origin().ascii_serialization(), path.join("/"))
    }
}
