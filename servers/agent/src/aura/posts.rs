//! What a file says of its agent and its workers.

use std::collections::HashSet;
use std::sync::Arc;

use common::Result;
use common::text::quoted;
use model::{Limits, Model};

use super::document::Document;
use super::variables::{Silence, seconds};
use super::written::{self, File, Llm, Worker};
use crate::custom::skills::Skills;
use crate::options::AgentOptions;
use crate::seat::Post;
use crate::team::{Keeping, Team};
use crate::tools::{Globs, Scratchpad};
use crate::vectors::VectorStore;
use crate::watch::{Repeats, Turns};

const TURN_DEPTH: u64 = 5;
const GENERAL: &str = "You are a worker in a team. Do the one task that you are given, with your tools, and report what you found.";

pub struct Staffing<'s> {
    pub document: &'s Document,
    pub file: &'s File,
    /// The agent's model, and for how long any model of the file may be silent.
    pub llm: &'s Llm,
    pub silence: Silence,
    pub options: &'s AgentOptions,
    pub limits: &'s Arc<Limits>,
    pub stores: Vec<Arc<VectorStore>>,
}

impl Staffing<'_> {
    pub fn globs(&self, key: &str, written: &[String]) -> Result<Globs> {
        Globs::new(key, written).map_err(|error| self.document.fault(key, error.message))
    }

    fn stores(&self, key: &str, names: &[String]) -> Result<Vec<Arc<VectorStore>>> {
        let named = |name: &String| {
            let found = self.stores.iter().find(|store| store.name == *name).cloned();
            found.ok_or_else(|| self.document.fault(key, format!("`vector_stores` has no {}.", quoted(name))))
        };
        names.iter().map(named).collect()
    }

    fn scratchpad(&self, table: &str, written: &written::Scratchpad) -> Result<Scratchpad> {
        if !(0.0..1.0).contains(&written.context_safety_margin) {
            return Err(self
                .document
                .fault(&format!("{table}.context_safety_margin"), "Expected a number from 0 to below 1."));
        }
        let servers = self.file.mcp.servers.iter();
        let mut rules: Vec<_> = servers
            .flat_map(|(name, server)| server.scratchpad.iter().map(move |rule| (name, rule)))
            .collect();
        rules.sort_by_key(|(_, (glob, _))| std::cmp::Reverse(glob.len()));
        let threshold = |(name, (glob, rule)): (&String, (&String, &written::Threshold))| {
            Ok((
                name.clone(),
                self.globs(&format!("mcp.servers.{name}.scratchpad"), std::slice::from_ref(glob))?,
                rule.min_tokens,
            ))
        };
        let extraction_tokens = written.max_extraction_tokens.max(100) as usize;
        Ok(Scratchpad {
            thresholds: rules.into_iter().map(threshold).collect::<Result<_>>()?,
            extraction_tokens,
        })
    }

    fn skills(&self, table: &str, written: &written::Skills) -> Result<Skills> {
        let folder = |(at, own): (usize, &written::SkillFolder)| {
            let real = own.source.canonicalize().ok().filter(|real| real.is_dir());
            real.ok_or_else(|| {
                self.document.fault(&format!("{table}.local.{at}.source"), "There is no such folder.")
            })
        };
        Ok(Skills::new(
            written.local.iter().enumerate().map(folder).collect::<Result<_>>()?,
            &self.options.custom,
            true,
        ))
    }

    /// What `worker` leaves out is the agent's.
    fn post(&self, name: &str, worker: &Worker) -> Result<Post> {
        let (agent, team, table) =
            (&self.file.agent, &self.file.orchestration, format!("orchestration.worker.{name}"));
        let table_of = |key: &str, is_own: bool| format!("{}.{key}", if is_own { &table } else { "agent" });
        let llm = worker.llm.as_ref().unwrap_or(self.llm);
        let model = worker
            .llm
            .as_ref()
            .map(|llm| llm.definition(self.document, &table_of("llm", true), self.silence))
            .transpose()?;
        let scratchpad = worker.scratchpad.as_ref().or(agent.scratchpad.as_ref()).filter(|own| own.enabled);
        let margin = scratchpad.unwrap_or(&Default::default()).context_safety_margin;
        let depth = worker.turn_depth.or(agent.turn_depth).unwrap_or(TURN_DEPTH);
        let skills = worker.skills.as_ref().or(agent.skills.as_ref());
        let repeats = |key: &str, given: Option<u32>, usual| match given.unwrap_or(usual) {
            calls @ 2..=1000 => Ok(calls),
            _ => Err(self
                .document
                .fault(&format!("orchestration.duplicate_call_{key}_threshold"), "Expected 2 to 1,000.")),
        };
        Ok(Post {
            name: name.to_owned(),
            description: worker.description.clone(),
            persona: Some(worker.preamble.clone()),
            model: model.map(|(_, definition)| Model::new(definition, self.limits.clone())),
            max_tokens: llm.max_tokens.map(u32::from),
            window: llm.context_window.map(|tokens| (tokens.get() as f64 * (1.0 - margin)) as u64),
            tools: worker
                .mcp_filter
                .as_ref()
                .map(|globs| self.globs(&table_of("mcp_filter", true), globs))
                .transpose()?,
            stores: self.stores(&table_of("vector_stores", true), &worker.vector_stores)?,
            turns: Some(Turns {
                // At a depth of 0, AURA still allows one round of calls and then the answer.
                depth: (depth + scratchpad.map_or(0, |table| table.turn_depth_bonus.into())).max(1),
                warned: agent.nudge_turns_remaining.unwrap_or(0).max(agent.nudge_last_turn.into()),
            }),
            repeats: Repeats {
                nudge: repeats("nudge", team.duplicate_call_nudge_threshold, 3)?,
                block: repeats("block", team.duplicate_call_block_threshold, 5)?,
            },
            scratchpad: scratchpad
                .map(|own| self.scratchpad(&table_of("scratchpad", worker.scratchpad.is_some()), own))
                .transpose()?,
            skills: skills
                .map(|own| self.skills(&table_of("skills", worker.skills.is_some()), own))
                .transpose()?,
            coordinates: false,
        })
    }

    /// The agent's own post, and its team if it has one.
    pub fn all(&self) -> Result<(Post, Option<Team>)> {
        let (agent, written) = (&self.file.agent, &self.file.orchestration);
        let mut lead =
            self.post(&agent.name, &Worker { preamble: agent.system_prompt.clone(), ..Worker::default() })?;
        if !written.enabled {
            return Ok((Post { stores: self.stores.clone(), ..lead }, None));
        }
        let mut names = HashSet::new();
        if let Some(name) =
            written.worker.keys().find(|name| name.trim().is_empty() || !names.insert(name.to_lowercase()))
        {
            return Err(self.document.fault(
                &format!("orchestration.worker.{name}"),
                "A worker needs a name of its own, whatever the letter case.",
            ));
        }
        // A task that names no worker gets no tool that all workers lack.
        let filters: Option<Vec<_>> =
            written.worker.values().map(|worker| worker.mcp_filter.clone()).collect();
        let general = Worker {
            mcp_filter: filters.filter(|filters| !filters.is_empty()).map(|filters| filters.concat()),
            description: "Any task".to_owned(),
            preamble: written.worker_system_prompt.as_deref().unwrap_or(GENERAL).to_owned(),
            ..Worker::default()
        };
        let kept = &written.artifacts;
        let folder =
            [&self.file.memory_dir, &written.memory_dir, &kept.memory_dir].into_iter().flatten().next();
        if folder.is_some_and(|folder| folder.exists() && !folder.is_dir()) {
            return Err(self.document.fault("memory_dir", "It is no folder."));
        }
        let team = Team {
            workers: written
                .worker
                .iter()
                .map(|(name, worker)| self.post(name, worker).map(Arc::new))
                .collect::<Result<_>>()?,
            general: self.post("worker", &general)?.into(),
            max_cycles: written.max_planning_cycles.map_or(3, u32::from).into(),
            max_retries: written.max_plan_parse_retries.unwrap_or(3).into(),
            answers_directly: written.allow_direct_answers.unwrap_or(true),
            clarifies: written.allow_clarification.unwrap_or(true),
            detail: written.tools_in_planning,
            tools_per_worker: written.max_tools_per_worker.unwrap_or(10),
            time_limit: seconds(written.timeouts.per_call_timeout_secs),
            keeping: Keeping {
                folder: folder.map(|folder| folder.to_path_buf()),
                result_chars: written
                    .result_artifact_threshold
                    .or(kept.result_artifact_threshold)
                    .unwrap_or(4000),
                summary_chars: written.result_summary_length.or(kept.result_summary_length).unwrap_or(2000),
                output_chars: written
                    .tool_output_artifact_threshold
                    .or(kept.tool_output_artifact_threshold)
                    .unwrap_or(500),
                output_ms: written
                    .tool_output_duration_threshold_ms
                    .or(kept.tool_output_duration_threshold_ms)
                    .unwrap_or(5000),
                shows_reasoning: kept.show_tool_reasoning_in_continuation,
                recalled_runs: written.session_history_turns.or(kept.session_history_turns).unwrap_or(3),
                kept_runs: kept.max_session_runs.unwrap_or(20),
            },
        };
        lead.stores =
            self.stores("orchestration.coordinator_vector_stores", &written.coordinator_vector_stores)?;
        // Planning has limits of its own, and takes none of the turns.
        lead.turns.iter_mut().for_each(|turns| turns.depth += team.max_cycles + team.max_retries);
        Ok((Post { scratchpad: None, coordinates: true, ..lead }, Some(team)))
    }
}
