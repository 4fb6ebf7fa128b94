//! `mini-a memoryman`: browse, search, delete and prune on a terminal.

use std::io::IsTerminal;
use std::process::ExitCode;

use common::console::has_terminal;
use common::console::prompts::{Left, Stop, choose, confirmed, pick, typed};
use common::console::style::{Ink, count, say};
use common::launch::{Program, terminal};
use common::options::Unsupported;
use common::{About, Call, Error, Result, Trust};
use serde::Serialize;

use crate::memory::Memory;
use crate::options::{self, MAX_RESULTS, MemoryOptions};
use crate::recall::Policy;
use crate::record::{Scope, name_of};
use crate::tools::forget::ForgetArgs;
use crate::tools::maintain::{MaintainArgs, Op};
use crate::tools::search::{GetArgs, SearchArgs};
use crate::tools::{Caller, Shown};

pub struct Manager;

impl Program for Manager {
    const ABOUT: About = About {
        name: "memoryman",
        aliases: &[],
        summary: "Browse, search, delete and prune memories on a terminal.",
        instructions: "",
        examples: &["", "storagescope=workspace", "memoryuser=true"],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[options::UNSUPPORTED];

    type Options = MemoryOptions;

    fn run(options: MemoryOptions, call: Option<&[String]>) -> Result<ExitCode> {
        if call.is_some() || !has_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::option(
                "The menus need a terminal. From a script, use `mini-a memory -- memory_search` and the like.",
            ));
        }
        let mut menus = Menus { memory: Memory::new(options, true)?, caller: Caller::default() };
        let outcome = menus.summary().map(|()| menus.run());
        menus.memory.stores.iter().for_each(|store| store.close());
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

#[derive(Clone, Copy)]
enum Action {
    Browse,
    Search,
    Summary,
    Session,
    Prune,
    Sweep,
    Quit,
}

struct Menus {
    memory: Memory,
    caller: Caller,
}

fn show(value: impl Serialize) {
    say(Ink::Plain.on(terminal::outline(&serde_json::json!(value))));
}

fn row(shown: &Shown) -> (String, String) {
    let day = shown.at.split('T').next().unwrap_or_default();
    let sort = shown.tier.file().map(str::to_owned).or(shown.kind.clone()).or(shown.section.map(name_of));
    let label =
        shown.title.as_ref().or(shown.key.as_ref()).map(|label| format!("{label}: ")).unwrap_or_default();
    let space = shown.space.as_ref().map(|space| format!("[{space}] ")).unwrap_or_default();
    let scope = if shown.scope == Scope::Session { "(session) " } else { "" };
    (
        format!("{day} {}", sort.unwrap_or_else(|| name_of(shown.tier))),
        format!("{scope}{space}{label}{}", shown.value),
    )
}

impl Menus {
    fn run(&mut self) {
        let writes = self.memory.options.writeenabled;
        let actions = [
            ("Browse", Action::Browse, true),
            ("Search", Action::Search, true),
            ("Summary", Action::Summary, true),
            ("Switch session", Action::Session, true),
            ("Prune by age", Action::Prune, writes),
            ("Sweep what has expired", Action::Sweep, writes),
            ("Quit", Action::Quit, true),
        ];
        loop {
            say("");
            let offered =
                actions.iter().filter(|(.., applies)| *applies).map(|(name, action, _)| (*name, *action));
            match pick("What next?", offered.collect())
                .map_err(Stop::from)
                .and_then(|action| self.act(action))
            {
                Err(Stop::Left(Left::Quit)) => return,
                Err(Stop::Failed(error)) => say(Ink::Red.on(format!("✗ {error}"))),
                _ => {}
            }
        }
    }

    fn act(&mut self, action: Action) -> Result<(), Stop> {
        match action {
            Action::Browse => self.list(None),
            Action::Search => self.list(Some(typed("Words", "", "", |words| Ok(words.to_owned()))?)),
            Action::Summary => Ok(self.summary()?),
            Action::Session => {
                let sessions = self.memory.read(&None, Memory::sessions)?;
                if sessions.is_empty() {
                    say(Ink::Dim.on("No session has entries."));
                    return Ok(());
                }
                self.caller.session =
                    Some(pick("Session", sessions.into_iter().map(|name| (name.clone(), name)).collect())?);
                Ok(self.summary()?)
            }
            Action::Prune => self.prune(),
            Action::Sweep => self.sweep(),
            Action::Quit => Err(Left::Quit.into()),
        }
    }

    fn summary(&self) -> Result<()> {
        let args = MaintainArgs { caller: self.caller.clone(), ..MaintainArgs::default() };
        self.memory
            .maintain(args, &Call::default())?
            .status
            .iter()
            .for_each(|status| say(Ink::Plain.on(status.summary())));
        Ok(())
    }

    fn list(&self, query: Option<String>) -> Result<(), Stop> {
        let (mut offset, mut at) = (0, 0);
        loop {
            let found = self.memory.search(
                SearchArgs {
                    query: query.clone(),
                    limit: Some(MAX_RESULTS),
                    policy: Some(Policy::Exhaustive),
                    offset: Some(offset),
                    takes_all_spaces: true,
                    caller: self.caller.clone(),
                    ..SearchArgs::default()
                },
                &Call::default(),
            )?;
            let results = found.results;
            if results.is_empty() {
                say(Ink::Dim.on("There are none."));
                return Ok(());
            }
            let mut rows: Vec<_> = results.iter().map(row).collect();
            rows.extend(found.more.truncated.then(|| ("More…".to_owned(), String::new())));
            at = choose("Memory", &rows, at.min(rows.len() - 1))?;
            match results.get(at) {
                Some(shown) => match self.inspect(&shown.id) {
                    Ok(true) if results.len() == 1 => return Ok(()),
                    Ok(_) | Err(Stop::Left(Left::Back)) => {}
                    Err(stop) => return Err(stop),
                },
                None => (offset, at) = (offset + results.len(), 0),
            }
        }
    }

    /// Whether it was deleted.
    fn inspect(&self, id: &str) -> Result<bool, Stop> {
        show(self.memory.get(GetArgs {
            id: Some(id.to_owned()),
            caller: self.caller.clone(),
            ..GetArgs::default()
        })?);
        let deletes = self.memory.options.writeenabled
            && pick("This memory", vec![("Back", false), ("Delete for good", true)])?;
        if deletes {
            self.memory.erase(&[id.to_owned()], &Call::default())?;
            say(Ink::Green.on("✓ Deleted"));
        }
        Ok(deletes)
    }

    fn prune(&self) -> Result<(), Stop> {
        let session = format!("Session {}", self.memory.session(&self.caller.session));
        let scope = pick("Scope", vec![(session, Scope::Session), ("Global".to_owned(), Scope::Global)])?;
        let days = typed("Days since they were last written", "notes and documents stay", "", |text| {
            text.trim()
                .parse::<f64>()
                .ok()
                .filter(|days| *days >= 0.0)
                .ok_or_else(|| "It must be a number.".to_owned())
        })?;
        let forget = |dry_run| {
            let (scope, older_than_days, caller) = (Some(scope), Some(days), self.caller.clone());
            self.memory.forget(
                ForgetArgs { all: true, scope, older_than_days, dry_run, caller, ..ForgetArgs::default() },
                &Call::default(),
            )
        };
        match forget(true)?.count {
            0 => say(Ink::Dim.on("None is that old.")),
            old if confirmed(&format!("Delete {} for good?", count(old, "item")))? => {
                say(Ink::Green.on(format!("✓ Deleted {}", count(forget(false)?.count, "item"))))
            }
            _ => {}
        }
        Ok(())
    }

    fn sweep(&self) -> Result<(), Stop> {
        let sweep = |dry_run| {
            let args = MaintainArgs { op: Some(Op::Sweep), dry_run, caller: self.caller.clone() };
            let changes = self.memory.maintain(args, &Call::default())?.changes.into_iter().flatten();
            Result::<_>::Ok(
                changes
                    .map(|change| format!("{} {}", change.count, change.what))
                    .collect::<Vec<_>>()
                    .join(", "),
            )
        };
        match sweep(true)? {
            plan if plan.is_empty() => say(Ink::Dim.on("There is nothing to sweep.")),
            plan if confirmed(&format!("{plan}. Sweep?"))? => {
                say(Ink::Green.on(format!("✓ {}", sweep(false)?)))
            }
            _ => {}
        }
        Ok(())
    }
}
