//! One connection as people write it: in the original's keys, or in those of Claude, Cursor and VS Code.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::json::plain as text;
use globset::{GlobBuilder, GlobSet};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ProtocolVersion;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::definition::{Definition, Launch, Remote, Target};
use super::oauth::{OAuth, excuse_auth_key};
use crate::child::is_secret;
use crate::coerce::{self, Fitted, Input};
use crate::options::UserPath;
use crate::text::quoted;
use crate::{launch, schema};

/// They tune the original's own client.
const WITHOUT_EFFECT: [&str; 3] = ["shared", "strict", "debug"];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Written {
    #[schemars(extend("x-aliases" = ["transport"]))]
    r#type: Option<Kind>,
    #[schemars(length(max = 100))]
    id: Option<String>,
    #[schemars(length(max = 100))]
    name: Option<String>,
    /// A command line, or a list of words.
    cmd: Option<Value>,
    /// A program, whose name may hold spaces.
    command: Option<String>,
    /// Words, of which any may be empty.
    args: Option<Value>,
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["envs"]))]
    env: Map<String, Value>,
    #[schemars(extend("x-aliases" = ["pwd"]))]
    cwd: Option<UserPath>,
    #[schemars(extend("x-aliases" = ["serverUrl", "httpUrl"]))]
    url: Option<String>,
    #[serde(default)]
    headers: Map<String, Value>,
    auth: Option<Auth>,
    options: Option<Job>,
    #[schemars(range(min = 1, max = 86_400_000))]
    timeout: Option<u64>,
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["disabledTools", "excludeTools"]))]
    blacklist: Vec<String>,
    include_tools: Option<Vec<String>>,
    client_info: Option<Map<String, Value>>,
    protocol: Option<String>,
}

#[derive(Deserialize, JsonSchema, PartialEq, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Stdio,
    Remote,
    Http,
    #[serde(rename = "streamable-http")]
    Streamable,
    StreamableHttp,
    Sse,
    Ojob,
}

#[derive(Deserialize, JsonSchema)]
struct Job {
    job: String,
    #[serde(default)]
    args: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Auth {
    r#type: Option<AuthKind>,
    token: Option<String>,
    /// The scheme before `token` in the header.
    token_type: Option<String>,
    #[serde(flatten)]
    oauth: OAuth,
}

#[derive(Deserialize, JsonSchema, PartialEq, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum AuthKind {
    Bearer,
    Oauth,
    Oauth2,
    None,
}

/// A file that `is_shared` with other programs may hold keys of theirs.
pub fn definition(given: Map<String, Value>, is_shared: bool) -> Fitted<Definition> {
    let excuses = |key: &str, value: &Value| {
        if excuse_auth_key(key, value)? {
            return Ok(true);
        }
        let is_excused = is_shared || WITHOUT_EFFECT.iter().any(|idle| idle.eq_ignore_ascii_case(key));
        if is_excused {
            tracing::warn!("In a connection, {} has no effect here.", quoted(key));
        }
        Ok(is_excused)
    };
    let written: Value = coerce::object(given, &schema::input::<Written>(), Input::Options(&excuses))
        .map_err(|error| error.message)?
        .into();
    let mut own = Written::deserialize(&written).map_err(|_| "A key has a value of the wrong kind.")?;
    let known = || ProtocolVersion::KNOWN_VERSIONS.iter();
    let protocol = own.protocol.take().map(|wanted| {
        known().find(|version| version.as_str() == wanted).cloned().ok_or_else(|| {
            format!(
                "`protocol` must be one of: {}.",
                known().map(|own| own.as_str()).collect::<Vec<_>>().join(", ")
            )
        })
    });
    if let Some((name, _)) = own.env.iter().chain(&own.headers).find(|(_, value)| value.is_f64()) {
        return Err(format!("Quote the value of {}, which as a number could lose digits.", quoted(name)));
    }
    let is_text = |(key, value): (&String, &Value)| key == "icons" || value.is_string() || value.is_number();
    if !own.client_info.iter().flatten().all(is_text) {
        return Err("The members of `clientInfo` must be texts.".to_owned());
    }
    let target = own.target()?;
    if let Some(auth) = written["auth"].as_object().filter(|auth| auth.contains_key("token")) {
        for key in auth.keys().filter(|key| !["type", "token", "tokenType"].contains(&key.as_str())) {
            tracing::warn!("In a connection, `auth.{key}` has no effect beside `auth.token`.");
        }
    }
    let mut definition = Definition {
        id: String::new(),
        fingerprint: None,
        timeout: own.timeout.map(Duration::from_millis),
        blacklist: tool_globs("blacklist", &own.blacklist)?,
        whitelist: own.include_tools.map(|globs| tool_globs("includeTools", &globs)).transpose()?,
        client_info: own.client_info,
        protocol: protocol.transpose()?,
        secrets: Vec::new(),
        written,
        target,
    };
    definition.add_secrets([]);
    definition.set_id(own.id.or(own.name));
    Ok(definition)
}

impl Written {
    fn target(&mut self) -> Fitted<Target> {
        let starts = [self.cmd.is_some(), self.command.is_some(), self.options.is_some(), self.url.is_some()];
        if starts.into_iter().filter(|given| *given).count() != 1 {
            return Err("A connection needs exactly one of `cmd`, `url` and `options.job`.".to_owned());
        }
        let is_local = self.url.is_none();
        if self.r#type.is_some_and(|kind| matches!(kind, Kind::Stdio | Kind::Ojob) != is_local) {
            return Err(
                "`type: remote` and `type: sse` go with `url`, and the other types do not.".to_owned()
            );
        }
        match self.url.take() {
            None if self.auth.is_some() || !self.headers.is_empty() => {
                Err("`auth` and `headers` need `url`. A command gets its secrets by `env`.".to_owned())
            }
            None => self.process(),
            Some(_) if self.args.is_some() || self.cwd.is_some() || !self.env.is_empty() => {
                Err("`args`, `cwd` and `env` need `cmd`.".to_owned())
            }
            Some(url) => self.remote(&url),
        }
    }

    fn process(&mut self) -> Fitted<Target> {
        let mut env = texts(&self.env);
        if env.keys().any(|name| name.is_empty() || name.contains('=')) {
            return Err("In `env`, a name is empty or holds `=`.".to_owned());
        }
        let split = |line: &str| shlex::split(line).ok_or("`cmd` has an unclosed quote.");
        let mut words = match (&self.cmd, &self.command, &self.options) {
            (Some(Value::String(line)), ..) => split(line)?,
            (Some(Value::Array(words)), ..) => words.iter().map(text).collect(),
            (_, Some(program), _) => {
                let path = UserPath::from(program.clone());
                // Cursor takes a whole command line here.
                let is_line = self.args.is_none() && program.contains(' ') && !path.exists();
                if is_line { split(program)? } else { vec![path.to_string_lossy().into_owned()] }
            }
            (.., Some(Job { job, args })) => {
                let options = args.iter().map(|(key, value)| format!("{key}={}", text(value)));
                ["ojob".to_owned(), job.clone()].into_iter().chain(options).collect()
            }
            _ => return Err("`cmd` must be a command line, or a list of words.".to_owned()),
        };
        match &self.args {
            Some(Value::Array(more)) => words.extend(more.iter().map(text)),
            Some(_) => return Err("`args` must be a list.".to_owned()),
            None => {}
        }
        // No shell reads the words of an editor's `command`, and the editors expand a leading `~` themselves.
        if self.command.is_some() {
            for word in words.iter_mut().filter(|word| *word == "~" || word.starts_with("~/")) {
                *word = UserPath::from(word.clone()).to_string_lossy().into_owned();
            }
        }
        let line = self.cmd.as_ref().and_then(Value::as_str).filter(|_| self.args.is_none());
        let needs_shell = line.is_some_and(|line| line.contains(['$', '`']));
        let launch = match (built_in(&words), line) {
            (Some(name), _) if !needs_shell => {
                // Anyone can read a command line.
                let is_hidden =
                    |word: &mut String| word.split_once('=').is_some_and(|(key, _)| is_secret(key));
                let mut options = words.split_off(2);
                for word in options.extract_if(.., is_hidden) {
                    let pair = word.split_once('=');
                    env.extend(
                        pair.map(|(key, value)| (format!("MINI_A_{}", key.to_uppercase()), value.to_owned())),
                    );
                }
                Launch::BuiltIn(name, options)
            }
            (Some(name), Some(line)) => Launch::Shell(own_line(name, line, &words[1])?),
            _ if words.is_empty() => return Err("`cmd` is empty.".to_owned()),
            (None, _) if self.options.is_some() => return Err(super::naming::foreign_job(&words[1])),
            (_, Some(line)) => Launch::Shell(line.to_owned()),
            (_, None) => Launch::Words(words),
        };
        Ok(Target::Process { launch, env, cwd: self.cwd.as_deref().map(Into::into) })
    }

    fn remote(&mut self, url: &str) -> Fitted<Target> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or("`url` must be an address that starts with http:// or https://. In SLON, quote it.")?;
        let mut headers = texts(&self.headers);
        let has_own =
            headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) || url.password().is_some();
        let oauth = match self.auth.take() {
            None => (!has_own).then(OAuth::default),
            Some(Auth { r#type: Some(AuthKind::None), .. }) => None,
            Some(_) if has_own => {
                return Err("`auth` rules out an Authorization header or a password in `url`.".into());
            }
            Some(Auth { r#type: Some(AuthKind::Bearer) | None, token: Some(token), token_type, .. }) => {
                let scheme = format!("{} ", token_type.as_deref().unwrap_or("Bearer").trim());
                let token = token.trim();
                headers.insert(
                    "Authorization".into(),
                    format!("{scheme}{}", token.strip_prefix(&scheme).unwrap_or(token)),
                );
                None
            }
            Some(Auth { r#type: Some(AuthKind::Bearer), .. } | Auth { token: Some(_), .. }) => {
                return Err("`auth.token` and `auth.type: bearer` go together.".to_owned());
            }
            Some(Auth { token_type: Some(scheme), .. }) if !scheme.eq_ignore_ascii_case("bearer") => {
                return Err("With OAuth, `auth.tokenType` can only be Bearer.".to_owned());
            }
            Some(Auth { oauth, .. }) => Some(oauth.checked()?),
        };
        let is_bad = |(name, value): &(&String, &String)| {
            HeaderName::try_from(*name).is_err() || HeaderValue::try_from(*value).is_err()
        };
        if let Some((name, _)) = headers.iter().find(is_bad) {
            return Err(format!("The header {} has a character that HTTP does not allow.", quoted(name)));
        }
        Ok(Target::Remote(Box::new(Remote {
            url,
            prefers_sse: self.r#type == Some(Kind::Sse),
            headers,
            oauth,
        })))
    }
}

/// Globs of tools' names, in any letter case.
pub fn tool_globs<'p>(option: &str, patterns: impl IntoIterator<Item = &'p String>) -> Fitted<GlobSet> {
    let globs: Result<Vec<_>, _> =
        patterns.into_iter().map(|glob| GlobBuilder::new(glob).case_insensitive(true).build()).collect();
    globs.and_then(GlobSet::new).map_err(|error| format!("In `{option}`: {error}."))
}

/// The server of ours that `ojob mcps/mcp-NAME.yaml` or `mini-a NAME` stands for.
fn built_in(words: &[String]) -> Option<&'static str> {
    match words {
        [program, job, ..] if program == "ojob" => launch::server_named(job_name(job)),
        [program, name, ..] if program == "mini-a" => launch::server_named(name),
        _ => None,
    }
}

pub fn job_name(job: &str) -> &str {
    let file = job.rsplit(['/', '\\']).next().unwrap_or(job);
    file.trim_end_matches(".yaml").trim_end_matches(".yml")
}

/// `line` with this program and `name` in place of its words up to `second`.
fn own_line(name: &str, line: &str, second: &str) -> Fitted<String> {
    let program = std::env::current_exe().map_err(|error| error.to_string())?;
    let program =
        shlex::try_quote(&program.to_string_lossy()).map_err(|error| error.to_string())?.into_owned();
    let rest = line.split_once(second).map_or("", |(_, rest)| rest).trim_start_matches(['\'', '"']);
    Ok(format!("{program} {name}{rest}"))
}

fn texts(map: &Map<String, Value>) -> BTreeMap<String, String> {
    map.iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.clone(), text(value)))
        .collect()
}
