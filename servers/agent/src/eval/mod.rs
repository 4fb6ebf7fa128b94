//! `mini-a eval`: goals with assertions, limits and a baseline.

mod figures;
mod report;
mod scenario;
mod setup;
mod suite;
mod trial;

use std::process::ExitCode;

use common::durable::Access;
use common::launch::terminal::harmless;
use common::launch::{self, Prepare, Prepared, Program};
use common::options::{Unsupported, UserPath};
use common::schema::{self, Schema};
use common::{About, Error, Members, Result, Trust};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::report::{Baseline, Finding, Report};
use self::scenario::Scenario;
use self::trial::Trial;
use crate::custom::files;
use crate::options;
use crate::roster::RosterOptions;

const UNSUPPORTED: &[&[Unsupported]] =
    &[options::UNSUPPORTED, options::FOR_ONE_GOAL, options::FOR_A_SERVER, options::FOR_VIEWS];

pub struct Evaluation;

#[derive(Deserialize, JsonSchema)]
pub struct EvalOptions {
    /// The suite: a YAML or JSON file, or a folder of them.
    evalfile: UserPath,
    /// A file that gets the report as JSON.
    evalout: Option<UserPath>,
    /// An earlier report to compare with.
    evalbaseline: Option<UserPath>,
    /// A file that gets the report if every scenario passes.
    evalwritebaseline: Option<UserPath>,
    /// An agent in AURA's TOML: a file, or a folder of them.
    config: Option<UserPath>,
    /// The command line, which each scenario's `args` are laid over.
    #[serde(default)]
    #[schemars(extend("x-unlisted" = true))]
    typedwords: Members,
    #[serde(flatten)]
    roster: RosterOptions,
}

fn prepare(words: &[String], schema: &Schema) -> Result<Prepared> {
    let mut prepared = options::prepare(words, schema)?;
    prepared.words.push(format!("typedwords={}", json!({"all": words})));
    Ok(prepared)
}

impl Program for Evaluation {
    const ABOUT: About = About {
        name: "eval",
        aliases: &[],
        summary: "Run a suite of goals, and check their answers, their cost and a baseline. It takes the options of `goal`.",
        instructions: "",
        examples: &[
            "evalfile=evals useutils=true evalwritebaseline=baseline.json",
            "evalfile=evals useutils=true evalbaseline=baseline.json",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = UNSUPPORTED;
    const PREPARE: Option<Prepare> = Some(prepare);

    type Options = EvalOptions;

    fn run(options: EvalOptions, call: Option<&[String]>) -> Result<ExitCode> {
        if call.is_some() {
            return Err(Error::option("An evaluation takes no `--`."));
        }
        let baseline = options.evalbaseline.as_deref().map(Baseline::read).transpose()?;
        options
            .evalout
            .iter()
            .chain(&options.evalwritebaseline)
            .try_for_each(|path| files::check_writable(path))?;
        let (sources, out) = (suite::files(&options.evalfile)?, ("evalout", &options.evalout));
        // The baseline that is read may be the one that is written.
        for baseline in
            [("evalbaseline", &options.evalbaseline), ("evalwritebaseline", &options.evalwritebaseline)]
        {
            let reports = [out, baseline].into_iter().filter_map(|(key, path)| Some((key, path.as_deref()?)));
            files::check_apart(sources.iter().map(|path| ("evalfile", &**path)).chain(reports))?;
        }
        let with_trial = |scenario: Scenario| match Trial::prepare(&options, &scenario) {
            Ok(trial) => Ok((scenario, trial)),
            Err(error) => Err(Error::option(format!("In the scenario `{}`: {error}", scenario.name))),
        };
        // A suite without workspaces also runs where no temporary folder can be made.
        let temporary = tempfile::Builder::new().prefix("mini-a-eval-").tempdir();
        let scratch = temporary.as_ref().ok().and_then(|folder| folder.path().canonicalize().ok());
        let cases = suite::read(&sources, scratch.as_deref())?
            .into_iter()
            .map(with_trial)
            .collect::<Result<Vec<_>>>()?;
        crate::cli::at_the_terminal(async |call| {
            let mut scenarios = Vec::new();
            for (scenario, trial) in cases {
                let finding = Box::pin(trial.run(&scenario, &call)).await;
                call.check()?;
                let mut finding = finding
                    .unwrap_or_else(|error| Finding { failures: vec![error.message], ..Finding::default() });
                let earlier = baseline.as_ref().and_then(|baseline| baseline.of(&scenario));
                if let Some(earlier) = earlier {
                    finding.compare(earlier, &scenario);
                }
                (finding.name, finding.passed) =
                    (scenario.name, finding.failures.is_empty() && finding.regressions.is_empty());
                let is_new = baseline.is_some() && earlier.is_none();
                launch::print(
                    &(shown(&finding) + if is_new { "\n      It is not in the baseline." } else { "" }),
                )?;
                scenarios.push(finding);
            }
            let passed = scenarios.iter().filter(|finding| finding.passed).count();
            let failed = scenarios.len() - passed;
            let report = Report {
                version: report::VERSION,
                created_at: crate::shared::iso(crate::now()),
                passed,
                failed,
                scenarios,
            };
            let mut paths =
                options.evalout.iter().chain(options.evalwritebaseline.iter().filter(|_| failed == 0));
            paths
                .try_for_each(|path| files::write(path, &format!("{:#}\n", json!(report)), Access::Usual))?;
            let unwritten = if failed > 0 && options.evalwritebaseline.is_some() {
                " No baseline is written."
            } else {
                ""
            };
            launch::print(&format!("{passed} passed, {failed} failed.{unwritten}"))?;
            Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        })
    }
}

impl EvalOptions {
    /// The command line's options with `args` laid over them.
    fn values_with(&self, args: &Members) -> Result<Value> {
        let is_replaced = |word: &String| {
            args.keys().any(|key| word.split('=').next().is_some_and(|own| own.eq_ignore_ascii_case(key)))
        };
        let typed = self
            .typedwords
            .get("all")
            .and_then(|all| Vec::<String>::deserialize(all).ok())
            .unwrap_or_default();
        let own = args.iter().map(|(key, value)| format!("{key}={}", common::json::plain(value)));
        let (words, schema) = (
            typed.into_iter().filter(|word| !is_replaced(word)).chain(own).collect::<Vec<_>>(),
            schema::input::<EvalOptions>(),
        );
        let words = options::prepare(&words, &schema)?.words;
        Ok(common::options::parse(&words, &common::options::environment(), &schema, &UNSUPPORTED.concat())?
            .values)
    }
}

fn shown(finding: &Finding) -> String {
    let (Finding { name, metrics, spent, .. }, verdict) =
        (finding, if finding.passed { "pass" } else { "FAIL" });
    let cost = spent.cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default();
    let line = format!(
        "{verdict}  {name}  ({} steps, {} tokens, {} ms{cost})",
        metrics.steps,
        metrics.tokens.total(),
        metrics.elapsed_ms
    );
    let faults = finding
        .failures
        .iter()
        .cloned()
        .chain(finding.regressions.iter().map(|why| format!("Regression: {why}")));
    harmless(&faults.fold(line, |text, fault| format!("{text}\n      {fault}"))).to_string()
}
