//! `/ingest`, `/absorb` and `/dream`: the modes of those names, run on the session's wiki and memory.
//!
//! They are processes of their own, since a person may name any source, which a server's tools refuse.

use std::process::Stdio;

use common::{Call, Code, Error, Members, Result, child, coerce, launch};
use proxy_server::{Called, Onward, texts};
use serde_json::{Value, json};

use super::markdown::outlined;
use super::{Session, misused, split, unquoted, words};
use crate::options::AgentOptions;

pub const ABSORB_OPERATIONS: &[&str] = &["status", "plan", "show", "apply", "resume", "delete", "cancel"];

type Given = Vec<(String, String)>;

fn pair(key: &str, value: &str) -> (String, String) {
    (key.to_owned(), value.to_owned())
}

fn ingestion(rest: &str) -> Result<Given> {
    let (mut given, mut places) = (Given::new(), ["ingestsource", "ingestsection"].into_iter());
    if matches!(split(rest).0, "" | "recovery") {
        return Err(Error::argument(format!(
            "{} To finish one that was stopped, run it again.",
            misused("ingest")
        )));
    }
    for word in words(rest)? {
        match (&*word, word.split_once('=')) {
            ("dryrun" | "force" | "prune" | "independent", _) => {
                given.push(pair(&format!("ingest{word}"), "true"))
            }
            (_, Some((key, value))) if key.starts_with("ingest") => given.push(pair(key, value)),
            _ => given.push(pair(places.next().ok_or_else(|| misused("ingest"))?, &word)),
        }
    }
    Ok(given)
}

fn absorption(rest: &str) -> Result<Given> {
    match split(rest) {
        ("" | "status", "") => Ok(vec![pair("absorbop", "status")]),
        (operation, target) if ABSORB_OPERATIONS.contains(&operation) && !target.is_empty() => Ok(vec![
            pair("absorbop", operation),
            pair(if operation == "plan" { "absorbspec" } else { "absorbplan" }, unquoted(target)),
        ]),
        _ => Err(misused("absorb")),
    }
}

impl Session {
    fn dream(&self, rest: &str) -> Result<Given> {
        let (words, mut given) = (words(rest)?, Given::new());
        let named = |subject: &&str| words.iter().any(|word| word == subject);
        let subjects: Vec<_> = match ["memory", "wiki"].into_iter().filter(named).collect::<Vec<_>>() {
            none if none.is_empty() => {
                ["memory", "wiki"].into_iter().filter(|own| self.host.is_child(own)).collect()
            }
            named => named,
        };
        if subjects.is_empty() || subjects.iter().any(|own| !self.host.is_child(own)) {
            return Err(Error::new(
                Code::UNAVAILABLE,
                "This needs `usememory=true` or `usewiki=true`, for what it is to tidy.",
            ));
        }
        given.extend(subjects.iter().map(|subject| pair(&format!("use{subject}"), "true")));
        given.push(pair("dreammode", if let [only] = subjects[..] { only } else { "both" }));
        for word in &words {
            match (&**word, word.split_once('=')) {
                ("memory" | "wiki", _) => {}
                ("dryrun", _) => given.push(pair("dryrun", "true")),
                (_, Some((key, value))) if key.starts_with("dream") => given.push(pair(key, value)),
                (mode, _) => {
                    given.extend(subjects.iter().map(|subject| pair(&format!("dream{subject}mode"), mode)))
                }
            }
        }
        if subjects.contains(&"memory") {
            given.push(pair("memorysessionid", &self.memory_session()));
        }
        Ok(given)
    }

    pub(super) async fn job(&self, name: &str, rest: &str, call: &Call) -> Result<String> {
        let given = match name {
            "ingest" => self.writer().and_then(|_| ingestion(rest))?,
            "absorb" if self.host.is_child("wiki") => absorption(rest)?,
            "absorb" => return Err(Error::new(Code::UNAVAILABLE, "This needs `usewiki=true`.")),
            _ => self.dream(rest)?,
        };
        let arguments: Members =
            given.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
        let dreams_of = |subject: &str| arguments.contains_key(&format!("use{subject}"));
        let server = if dreams_of("memory") && !dreams_of("wiki") { "memory" } else { "wiki-ops" };
        if dreams_of("memory") && dreams_of("wiki") {
            // One process changes both, so the guards of both must agree before it starts.
            let nothing: Onward = Box::new(|_| Box::pin(async { Ok(Called::of(Members::new())) }));
            self.host.gated("memory", name, arguments.clone(), call, nothing).await?;
        }
        let onward: Onward = Box::new(|_| {
            Box::pin(async {
                let report = self.run_job(name, &given, call).await?;
                let content = json!([{"type": "text", "text": report}]);
                Ok(Called::of(Members::from_iter([("content".to_owned(), content)])))
            })
        });
        let result = self.host.gated(server, name, arguments, call, onward).await?;
        Ok(texts(&result).collect::<Vec<_>>().join("\n\n"))
    }

    async fn run_job(&self, name: &str, given: &Given, call: &Call) -> Result<String> {
        let mut options: AgentOptions = self.settings.read()?;
        let (schema, _) = launch::options_of(name).ok_or_else(|| Error::internal("no such mode"))?;
        let (passed, mut command) = (&mut options.tools.passedon, child::own().map_err(Error::internal)?);
        passed.set("wiki-ops", "wikiaccess", if self.writer().is_ok() { "rw" } else { "ro" });
        if ["wikiroot", "wikibackend", "wikimounts"].iter().all(|key| passed.get("wiki-ops", key).is_none()) {
            passed.set("wiki-ops", "wikiroot", ".");
        }
        options.models.model.iter().for_each(|model| passed.set("wiki-ops", "model", model.expose()));
        let shared = passed
            .of("wiki-ops")
            .chain(passed.of("memory"))
            .filter(|(key, _)| coerce::declared(&schema, key).is_some());
        // It stands in for this process, and so has its variables. Options go among them, where nobody else sees them.
        command
            .envs(std::env::vars_os())
            .envs(shared.map(|(key, value)| (format!("MINI_A_{}", key.to_uppercase()), value)));
        command.arg(name).args(given.iter().map(|(key, value)| format!("{key}={value}")));
        let mut command = tokio::process::Command::from(command);
        // Each of them survives being killed, and the next run carries on.
        let output = tokio::select! {
            output = command.stdin(Stdio::null()).kill_on_drop(true).output() => output.map_err(Error::internal)?,
            cancelled = call.cancelled() => return Err(cancelled),
        };
        let record = &self.host.agent.record;
        match serde_json::from_slice::<Value>(&output.stdout) {
            Ok(report) => Ok(record.without_keys(&outlined(report)).into_owned()),
            Err(_) => {
                call.check()?;
                let said = String::from_utf8_lossy(&output.stderr);
                Err(Error::new(
                    Code::UPSTREAM,
                    record.redacted(said.rsplit_once("mini-a: ").map_or(&*said, |(_, why)| why).trim()),
                ))
            }
        }
    }
}
