//! The one place that every call passes, whether a model, a script or a reflection makes it.

use std::sync::Arc;
use std::time::Instant;

use common::connect::tool_globs;
use common::credentials::REDACTED;
use common::{Asked, Call, Code, Error, Members, Result};
use globset::GlobSet;
use proxy_server::{Called, Guard, Onward, Subject, texts};
use serde_json::{Value, json};

use super::routing::RouterOptions;
use super::scoping::{Scopes, normalised};
use super::{Policy, Target, names};
use crate::approval::Approvals;
use crate::custom::hooks::{Hooks, Moment};
use crate::options::AgentOptions;
use crate::record::Record;
use crate::seat::Seat;

pub struct Gate {
    pub scopes: Scopes,
    pub policy: Policy,
    pub approvals: Approvals,
    router: RouterOptions,
    children: Vec<&'static str>,
    utils_allowed: Option<GlobSet>,
    utils_denied: GlobSet,
    hooks: Arc<Hooks>,
    record: Arc<Record>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Model,
    /// A person is not kept to a session of the memory, nor to the tools that a model is offered.
    Person,
}

impl Gate {
    pub fn new(
        options: &AgentOptions,
        children: &[&'static str],
        policy: Policy,
        hooks: Arc<Hooks>,
        record: Arc<Record>,
    ) -> Result<Gate> {
        let globs = |option, globs: &Vec<String>| tool_globs(option, globs).map_err(Error::option);
        Ok(Gate {
            scopes: Scopes::new(&options.memory, &options.library),
            utils_allowed: options
                .tools
                .utilsallow
                .as_ref()
                .map(|allowed| globs("utilsallow", allowed))
                .transpose()?,
            utils_denied: globs("utilsdeny", &options.tools.utilsdeny)?,
            children: children.to_vec(),
            approvals: Approvals::new(&options.approval, record.clone())?,
            router: options.tools.router.clone(),
            policy,
            hooks,
            record,
        })
    }

    pub fn offers_to(&self, tool: Subject, seat: Option<&Seat>) -> bool {
        self.offers(tool)
            && seat.is_none_or(|seat| seat.rights.allows(tool, self.children.contains(&tool.connection)))
    }

    /// [`Gate::pass`], and the record of it.
    pub async fn recorded(
        &self,
        by: Caller,
        tool: Subject<'_>,
        mut arguments: Members,
        call: &Call,
        onward: Onward<'_>,
    ) -> Result<Called> {
        let started = Instant::now();
        let outcome = self.pass(by, tool, &mut arguments, call, onward).await;
        // A page sends long numbers as literals, whose marker must not reach the record.
        for argument in arguments.values_mut() {
            common::json::unmark_literals(argument);
        }
        let result = outcome.as_ref().map(|called| &called.result);
        self.record.tool(call.owner(), tool.connection, tool.name, &arguments, result, started.elapsed());
        outcome
    }

    fn check_writes_no_mark(&self, tool: Subject, arguments: &Members) -> Result<()> {
        let has_mark = || arguments.values().any(|value| value.to_string().contains(REDACTED));
        if tool.only_reads() || !self.record.has_redacted_result() || !has_mark() {
            return Ok(());
        }
        let message = format!(
            "`{REDACTED}` stands for a secret that you were not shown, and writing it would replace that. Change only the text around it."
        );
        Err(Error::new(Code::CONFLICT, message))
    }

    async fn pass(
        &self,
        by: Caller,
        tool: Subject<'_>,
        arguments: &mut Members,
        call: &Call,
        onward: Onward<'_>,
    ) -> Result<Called> {
        let seat = self.scopes.seat(call.owner());
        let is_allowed = if by == Caller::Person {
            self.policy.allows(tool, true)
        } else {
            self.offers_to(tool, seat.as_deref())
        };
        if !is_allowed {
            return Err(Error::new(Code::FORBIDDEN, format!("The policy denies the tool `{}`.", tool.name)));
        }
        *arguments = normalised(tool, arguments.clone())?;
        let target = Target::of(tool, arguments);
        self.policy.check(&target, arguments)?;
        seat.iter().try_for_each(|seat| seat.rights.check(&target, arguments))?;
        if by == Caller::Model {
            self.scopes.confine(tool, arguments, call.owner())?;
            self.check_writes_no_mark(tool, arguments)?;
        }
        let mut added = Vec::new();
        let Target { names, commands, .. } = &target;
        let hook_params = (!self.hooks.is_empty()).then(|| common::json::to_text(&arguments.clone().into()));
        if let Some(params) = &hook_params {
            target.check_visible()?;
            added.extend(self.hooks.run(Moment::BeforeTool { names, params }, call).await?);
            for command in commands {
                added.extend(self.hooks.run(Moment::BeforeShell { command }, call).await?);
            }
        }
        // Last, so that what is approved is what is sent.
        self.approvals.clear(tool, &target, arguments, seat.as_deref(), call).await?;
        if let Some(desk) =
            seat.as_ref().and_then(|seat| seat.origin.desk.as_ref()).filter(|_| !tool.only_reads())
        {
            desk.check_task().await?;
        }
        let mut called = onward(arguments.clone()).await?;
        if by == Caller::Model {
            self.scopes.hide_others_jobs(tool, arguments, &mut called.result, call.owner());
        }
        self.scopes.note(tool, &called.result, call.owner());
        self.scopes.charge(tool, arguments, &called.result, call.owner())?;
        if let Some(params) = &hook_params {
            let result = &texts(&called.result).collect::<Vec<_>>().join("\n");
            for command in commands {
                let stdout =
                    called.result.get("structuredContent").and_then(|outcome| outcome["stdout"].as_str());
                added.extend(
                    self.hooks
                        .run(Moment::AfterShell { command, output: stdout.unwrap_or(result) }, call)
                        .await?,
                );
            }
            added.extend(self.hooks.run(Moment::AfterTool { names, params, result }, call).await?);
        }
        if let Some(Value::Array(blocks)) = called.result.get_mut("content") {
            blocks.extend(added.into_iter().map(|text| json!({"type": "text", "text": text})));
        }
        Ok(called)
    }
}

impl Guard for Gate {
    fn offers(&self, tool: Subject) -> bool {
        let is_child = self.children.contains(&tool.connection);
        let is_util = match tool.connection {
            "files" | "web" => is_child,
            connection => {
                connection == names::OWN && ["question", "todowrite", "decide"].contains(&tool.name)
            }
        };
        let is_in = |globs: &GlobSet| names::all(tool).iter().any(|name| globs.is_match(name));
        let is_hidden =
            is_util && (is_in(&self.utils_denied) || !self.utils_allowed.as_ref().is_none_or(is_in));
        !is_hidden
            && self.scopes.offers(tool)
            && self.policy.allows(tool, is_child)
            && self.router.allows(tool, is_child)
    }

    fn around<'a>(
        &'a self,
        tool: Subject<'a>,
        arguments: Members,
        call: &'a Call,
        onward: Onward<'a>,
    ) -> Asked<'a, Called> {
        Box::pin(self.recorded(Caller::Model, tool, arguments, call, onward))
    }
}
