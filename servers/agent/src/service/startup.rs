//! Whether `mini-a agent` listens on a port, and which of its options then have no effect.

use common::launch::Prepared;
use common::schema::Schema;
use common::{Members, Result, coerce};

use crate::options;

const FOR_HTTP: [&str; 15] = [
    "apiallow",
    "callerheaders",
    "chattimeout",
    "customevents",
    "defaulttimeout",
    "draintimeout",
    "emitreasoning",
    "maxtimeout",
    "providererrors",
    "servea2a",
    "serverurl",
    "taskretention",
    "toolresultmaxlength",
    "toolresultmode",
    "workerregurl",
];
/// What `workermode` implies.
const WORKER_PORT: &str = "8080";

/// The prepared options, over those of the environment.
struct Given {
    prepared: Prepared,
    ambient: Members,
}

impl Given {
    /// An empty value is given too: `onport=` keeps the server on STDIO.
    fn get(&self, key: &str) -> Option<&str> {
        let typed = self.prepared.words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        typed.or_else(|| self.ambient.get(key)?.as_str())
    }

    fn is_set(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !value.is_empty())
    }

    fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| coerce::boolean(&value.into()) == Some(true))
    }

    fn take(&mut self, key: &str, variable: &str, value: &str) {
        let start = format!("{key}=");
        self.prepared.words.retain(|word| !word.starts_with(&start));
        self.prepared.words.push(start + value);
        self.prepared.notices.push(format!("`{key}` is taken from the variable {variable}."));
    }

    /// AURA's PORT and HOST stand in for `onport` and `host`. `names_port` is whether a person has given `onport`.
    fn take_address(&mut self, names_port: bool) {
        if let Some(port) = variable("PORT").filter(|_| !names_port) {
            match self.get("onport") {
                Some(WORKER_PORT) if self.is_on("workermode") => self.take("onport", "PORT", &port),
                Some(_) => {}
                None => match reason_not_to_listen() {
                    Some(why) => {
                        let notice = format!("PORT is passed over, since {why}. `onport` opens a port.");
                        self.prepared.notices.push(notice);
                    }
                    None => self.take("onport", "PORT", &port),
                },
            }
        }
        if !self.is_set("onport") {
            return;
        }
        if let Some(host) = variable("HOST").filter(|_| self.get("host").is_none()) {
            self.take("host", "HOST", &host);
        }
        // The address is this server's, and a child would try to listen there too.
        common::child::withhold("PORT");
        common::child::withhold("HOST");
    }

    fn idle_options(&self) -> Vec<String> {
        if !self.is_set("onport") {
            let idle = FOR_HTTP.into_iter().filter(|key| self.is_set(key));
            idle.map(|key| format!("`{key}` has no effect without `onport`.")).collect()
        } else if self.is_on("emitreasoning") && !self.is_on("customevents") {
            vec!["`emitreasoning` has no effect without `customevents=true`.".to_owned()]
        } else {
            Vec::new()
        }
    }
}

/// The agent's usual preparation, and a server's own.
pub fn prepare(words: &[String], schema: &Schema) -> Result<Prepared> {
    let mut given = Given {
        prepared: options::prepare(words, schema)?,
        ambient: common::options::from_environment(&common::options::environment(), schema),
    };
    if given.is_set("config") {
        let is_port = |key: &str| coerce::declared(schema, key).is_some_and(|(name, _)| name == "onport");
        let is_typed = common::options::pairs(words)?.into_iter().any(|(key, _)| is_port(key));
        given.take_address(is_typed || given.ambient.contains_key("onport"));
    }
    let notices = given.idle_options();
    given.prepared.notices.extend(notices);
    Ok(given.prepared)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// PORT is often set for another program, so it counts only where nothing else is expected of this process.
fn reason_not_to_listen() -> Option<&'static str> {
    if std::env::args_os().any(|word| word == "--") {
        Some("this is one call")
    } else if stdin_may_bring_requests() {
        Some("stdin may be an MCP client's")
    } else {
        None
    }
}

/// An MCP client gives a pipe or a socket, and a script may give a file. A terminal and `/dev/null` are devices.
#[cfg(unix)]
fn stdin_may_bring_requests() -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileTypeExt;
    let stdin = std::io::stdin().as_fd().try_clone_to_owned().map(std::fs::File::from);
    !stdin.and_then(|file| file.metadata()).is_ok_and(|metadata| metadata.file_type().is_char_device())
}

#[cfg(not(unix))]
fn stdin_may_bring_requests() -> bool {
    !std::io::IsTerminal::is_terminal(&std::io::stdin())
}
