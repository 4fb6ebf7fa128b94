//! `mini-a dream`. It is here because it spans two servers, which may not import each other.

use std::process::ExitCode;

use common::durable::{self, Access};
use common::launch::Program;
use common::launch::job::{self, Job};
use common::options::{Treatment, Unsupported, UserPath};
use common::{About, Code, Error, Result, Trust};
use memory_server::MemoryDream;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wiki_ops_server::WikiDream;

pub struct Dream;

#[derive(Deserialize, JsonSchema)]
pub struct DreamOptions {
    /// By default, whichever the other options name.
    dreammode: Option<Subject>,
    /// Show the diff, and write nothing.
    #[serde(default)]
    dryrun: bool,
    /// A file for the whole report, as JSON.
    dreamreport: Option<UserPath>,
    /// The wiki is meant, in the current folder if no other is named.
    #[serde(default)]
    usewiki: bool,
    /// The memory is meant, in its usual place if no other is named.
    #[serde(default)]
    usememory: bool,
    #[serde(flatten)]
    wiki: WikiDream,
    #[serde(flatten)]
    memory: MemoryDream,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Subject {
    Memory,
    Wiki,
    Both,
}

impl Program for Dream {
    const ABOUT: About = About {
        name: "dream",
        aliases: &[],
        summary: "Tidy a wiki or the memory in one pass that can be undone. A model only proposes.",
        instructions: "",
        examples: &[
            "wikiroot=./wiki dreamwikimode=plan",
            "wikiroot=./wiki wikiaccess=rw dreamwikimode=auto",
            "dreammode=memory dryrun=true",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[
        WikiDream::UNSUPPORTED,
        MemoryDream::UNSUPPORTED,
        &[Unsupported {
            keys: &["goal"],
            treatment: Treatment::RefuseUnless(&[]),
            reason: "a dream works no goal",
        }],
    ];

    type Options = DreamOptions;

    fn run(options: DreamOptions, call: Option<&[String]>) -> Result<ExitCode> {
        let DreamOptions { dreammode, dryrun, dreamreport, usewiki, usememory, wiki, memory } = options;
        let (takes_wiki, takes_memory) = match dreammode {
            Some(subject) => (subject != Subject::Memory, subject != Subject::Wiki),
            None => (usewiki || wiki.is_named(), usememory || memory.is_named()),
        };
        if call.is_some() || !(takes_wiki || takes_memory) || (takes_wiki && !usewiki && !wiki.is_named()) {
            return Err(Error::option("Say what to dream of: `wikiroot=...`, `dreammode=memory`, or both."));
        }
        if dreamreport
            .as_ref()
            .and_then(|file| std::path::absolute(&**file).ok())
            .is_some_and(|file| file.is_dir() || !file.parent().is_some_and(std::path::Path::is_dir))
        {
            return Err(Error::option("`dreamreport` must be a file in a folder that exists."));
        }
        let (mut report, mut is_ok) = (Map::from_iter([("ok".to_owned(), Value::Null)]), true);
        let outcome = Job::run(|job| {
            if takes_memory {
                let dreamt = memory.run(dryrun, &job.call)?;
                is_ok &= dreamt.is_ok();
                report.extend(json!(dreamt).as_object().cloned().unwrap_or_default());
            }
            if takes_wiki {
                let dreamt = wiki.run(dryrun, job)?;
                is_ok &= dreamt.ok;
                report.insert("wiki".to_owned(), json!(dreamt));
            }
            Ok(())
        });
        // If the memory's dream was made, its id must not be lost to the wiki's failure.
        if let Err(error) = outcome {
            if report.len() == 1 {
                return Err(error);
            }
            is_ok = false;
            report.insert("wiki".to_owned(), error.to_json());
        }
        report["ok"] = is_ok.into();
        let mut report = Value::from(report);
        let saved = dreamreport
            .map(|file| durable::replace(&file, format!("{report:#}\n").as_bytes(), Access::Private));
        if job::is_read_by_a_person() {
            for part in
                report.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut)
            {
                part.shift_remove("proposals");
                let diff = part.shift_remove("diff").unwrap_or_default();
                diff.as_str()
                    .map(|diff| common::launch::print(&common::launch::terminal::harmless(diff)))
                    .transpose()?;
            }
        }
        let code = job::conclude(&report, is_ok)?;
        saved.transpose().map(|_| code).map_err(|error| {
            Error::new(Code::UNAVAILABLE, format!("`dreamreport` cannot be written: {error}."))
        })
    }
}
