//! `mini-a wikiman`: a wiki's upkeep from a menu.

use std::process::ExitCode;

use common::child::Helper;
use common::console::forms::Field;
use common::console::has_terminal;
use common::console::prompts::{Left, Stop, confirmed, pick};
use common::console::style::{Ink, say};
use common::launch::job::{self, Job};
use common::launch::{Program, terminal};
use common::options::Unsupported;
use common::{About, Call, Error, Members, Result, Trust, schema};
use curate::Curator;
use curate::absorb::AbsorbArgs;
use curate::dream::{DreamArgs, DreamOptions};
use curate::ingest::IngestArgs;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wiki::EditorOptions;
use wiki::tools::lint::LintArgs;
use wiki::tools::maintain::{MaintainArgs, Op};
use wiki::tools::show;

use crate::commands::refuse_call;

pub struct Manager;

#[derive(Deserialize, JsonSchema)]
pub struct ManagerOptions {
    #[serde(flatten)]
    editor: EditorOptions,
    #[serde(flatten)]
    dreams: DreamOptions,
}

impl Program for Manager {
    const ABOUT: About = About {
        name: "wikiman",
        aliases: &[],
        summary: "Ingest, absorb, dream, lint and undo from a menu.",
        instructions: "",
        examples: &["wikiroot=./wiki"],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[
        wiki::UNSUPPORTED,
        &[Unsupported {
            keys: &["wikitarget"],
            treatment: common::options::Treatment::RefuseUnless(&["primary"]),
            reason: "only the main wiki is written; give the one that you mean as `wikiroot`",
        }],
    ];
    const HELPERS: &'static [Helper] = curate::HELPERS;

    type Options = ManagerOptions;

    fn run(ManagerOptions { editor, dreams }: ManagerOptions, call: Option<&[String]>) -> Result<ExitCode> {
        refuse_call(call)?;
        if !has_terminal() || !job::is_read_by_a_person() {
            return Err(Error::option(
                "The menus need a terminal. From a script, use `mini-a ingest`, `absorb` or `dream`.",
            ));
        }
        let menus = Menus {
            curator: Curator {
                editor: wiki::Editor::start(editor, true, true)?,
                allowed: curate::Allowed::Any,
            },
            dreams,
        };
        loop {
            say("");
            match menus.step() {
                Err(Stop::Left(Left::Quit)) => return Ok(ExitCode::SUCCESS),
                Err(Stop::Failed(error)) => say(Ink::Red.on(format!("✗ {error}"))),
                Ok(()) | Err(Stop::Left(Left::Back)) => {}
            }
        }
    }
}

struct Menus {
    curator: Curator,
    dreams: DreamOptions,
}

type Action = fn(&Menus) -> Result<(), Stop>;

fn ask<T: JsonSchema + DeserializeOwned>(label: &str, given: Value) -> Result<T, Stop> {
    let schema = Value::from(schema::input::<T>());
    let given =
        Field::root(&schema).fill(label, "Go on", given.as_object().cloned().unwrap_or_else(Members::new))?;
    Ok(serde_json::from_value(given.into()).map_err(|error| Error::argument(error.to_string()))?)
}

/// A diff is shown as it is, below the rest.
fn show(report: impl Serialize) {
    let mut value = json!(report);
    let diff = value.as_object_mut().and_then(|members| members.shift_remove("diff"));
    say(Ink::Plain.on(terminal::outline(&value)));
    diff.iter().filter_map(Value::as_str).for_each(|diff| say(Ink::Plain.on(diff)));
}

impl Menus {
    fn step(&self) -> Result<(), Stop> {
        let writes = self.curator.editor.is_writable();
        let actions: [(&str, Action, bool); 7] = [
            ("Overview", Menus::overview, true),
            ("Lint", Menus::lint, true),
            ("Ingest a source", Menus::ingest, writes),
            ("Absorb other wikis", Menus::absorb, writes),
            ("Dream", Menus::dream, true),
            ("Undo a change", Menus::undo, writes),
            ("Quit", |_| Err(Left::Quit.into()), true),
        ];
        let offered =
            actions.into_iter().filter(|(.., applies)| *applies).map(|(name, action, _)| (name, action));
        pick("What next?", offered.collect())?(self)
    }

    fn overview(&self) -> Result<(), Stop> {
        let args = serde_json::from_value(json!({})).map_err(Error::internal)?;
        show(Job::run(|job| self.curator.editor.context(args, &job.call))?);
        Ok(())
    }

    fn lint(&self) -> Result<(), Stop> {
        say(Ink::Plain
            .on(show::lint(&Job::run(|job| self.curator.editor.lint(LintArgs::default(), &job.call))?)));
        Ok(())
    }

    fn ingest(&self) -> Result<(), Stop> {
        let args: IngestArgs = ask("Ingest", json!({}))?;
        curate::check_source(&args)?;
        show(
            Job::run(|job| self.curator.ingest(IngestArgs { dry_run: true, ..args.clone() }, &job.call))?
                .bounded(),
        );
        if !args.dry_run && confirmed("Ingest it?")? {
            show(Job::run(|job| self.curator.ingest(args, &job.call))?.bounded());
        }
        Ok(())
    }

    fn absorb(&self) -> Result<(), Stop> {
        let run = |arguments: Value| {
            let args: AbsorbArgs = serde_json::from_value(arguments).map_err(Error::internal)?;
            Job::run(|job| self.curator.absorb(args, None, &job.call))
        };
        let saved = run(json!({}))?.plans.into_iter().flatten().map(|plan| {
            (format!("{} {}: {} page(s), {:?}", plan.id, plan.created, plan.pages, plan.state), Some(plan.id))
        });
        let id =
            match pick("Which plan?", [("A new one".to_owned(), None)].into_iter().chain(saved).collect())? {
                Some(id) => id,
                None => {
                    let help = "A file, or a list such as [(root: ../ops, tags: [runbook])]";
                    let spec = common::console::prompts::typed("Specification", help, "", |text| {
                        Ok(text.to_owned())
                    })?;
                    run(json!({"op": "plan", "spec": spec}))?.plan.map(|plan| plan.id).unwrap_or_default()
                }
            };
        let mut offset = Some(0);
        loop {
            let reading = offset.map(|offset| (if offset == 0 { "Show it" } else { "Show more" }, "show"));
            let op = pick(
                &format!("The plan {id}"),
                reading.into_iter().chain([("Apply it", "apply"), ("Delete it", "delete")]).collect(),
            )?;
            let report = run(json!({"op": op, "plan": id, "offset": offset.unwrap_or(0)}))?;
            offset = report.diff.as_ref().and_then(|diff| diff.next_offset);
            show(report);
            if op != "show" {
                return Ok(());
            }
        }
    }

    fn dream(&self) -> Result<(), Stop> {
        let args: DreamArgs = ask("Dream", json!({"mode": "plan"}))?;
        let dream = |job: &Job| {
            self.curator.dream(
                args,
                &self.dreams,
                &|diff| job.confirm(diff, "Make these changes?"),
                &job.call,
            )
        };
        show(Job::run(dream)?.bounded());
        Ok(())
    }

    fn undo(&self) -> Result<(), Stop> {
        let maintain = |args| self.curator.editor.maintain(args, &Call::default());
        let changes =
            maintain(MaintainArgs::of(Op::History))?.history.into_iter().flat_map(|history| history.changes);
        let rows: Vec<_> = changes
            .filter(|own| !own.undone)
            .map(|own| (format!("#{} {} {:?}: {}", own.id, own.time, own.op, own.title), own.id))
            .collect();
        if rows.is_empty() {
            say("The history is empty.");
            return Ok(());
        }
        let args = MaintainArgs { id: Some(pick("Which change?", rows)?), ..MaintainArgs::of(Op::Undo) };
        show(maintain(MaintainArgs { dry_run: true, ..args.clone() })?);
        if confirmed("Undo it?")? {
            show(maintain(args)?);
        }
        Ok(())
    }
}
