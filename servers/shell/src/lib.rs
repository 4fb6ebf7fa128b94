//! `mini-a shell`: commands and background jobs.
//!
//! The `policy` judges what a command would run, and the `sandbox` has the kernel hold it to what is allowed.
//! A `supervisor` process stands between the server and each command, and ends all that the command started.

mod capture;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a broker"))]
mod denial;
mod exec;
mod jobs;
mod launch;
mod options;
mod policy;
mod readback;
mod running;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "much of it serves only Linux"))]
mod sandbox;
mod standby;
mod supervisor;

use std::sync::Arc;

use common::checkup::Finding;
use common::child::Helper;
use common::options::Unsupported;
use common::{About, Asked, Call, Mode, Result, Server, Tool, Trust};
use jobs::Jobs;
use launch::Launcher;
use options::ShellOptions;

pub struct ShellServer {
    launcher: Launcher,
    jobs: Jobs,
}

impl Server for ShellServer {
    const ABOUT: About = About {
        name: "shell",
        aliases: &["mcp-shell"],
        summary: "Run commands and background jobs, read-only unless told otherwise.",
        instructions: "Runs shell commands. Each starts afresh: no folder or variable carries over. Use `shell-exec` for \
            what ends soon, and `shell-start` for builds and servers. If a command is blocked, do not look for a way \
            around it: tell the user.",
        examples: &[
            "cwd=~/project",
            "cwd=~/project readwrite=true checkall=true",
            "-- shell-exec command=\"git status\"",
        ],
        trust: Trust::Privileged,
        sessions: true,
    };

    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[options::UNSUPPORTED];
    const HELPERS: &'static [Helper] = &[
        supervisor::HELPER,
        policy::HELPER,
        #[cfg(target_os = "linux")]
        sandbox::NAMESPACE_HELPER,
    ];

    type Options = ShellOptions;

    fn start(options: ShellOptions, _: Mode) -> Result<Self> {
        Ok(ShellServer { launcher: Launcher::new(options)?, jobs: Jobs::default() })
    }

    /// Its tools are its whole purpose, so they are always listed, and say what they can do.
    fn writable(&self) -> bool {
        true
    }

    fn close(&self) -> Asked<'_, ()> {
        Box::pin(async {
            self.jobs.stop_all().await;
            Ok(())
        })
    }

    fn session_is_needed(&self, owner: &str) -> bool {
        self.jobs.has_running(owner)
    }

    fn session_ended(&self, owner: &str) {
        self.jobs.forget_those_of(owner);
    }

    fn stop(&self) {
        self.launcher.clean_up();
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(async move { Ok(vec![exec::examine(&self, &call).await]) })
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::destroys("shell-exec", "Run a shell command and wait for it. Whatever it leaves running is ended. shell-output reads back the middle of long output.")
                .open_world()
                .shown_as(exec::show)
                .fails_if(|result: &exec::ExecResult| result.exitcode != 0)
                .running(exec::exec),
            Tool::destroys("shell-batch", "Run several commands in order, each as shell-exec does.").open_world().running(exec::batch),
            Tool::destroys("shell-start", "Start a command as a background job, under shell-exec's rules but with no timeout.")
                .open_world()
                .running(jobs::start),
            Tool::reads("shell-output", "A job's output since the last call, and whether it still runs. With offset or grep, read back what any command has printed. Without id, list the jobs.")
                .running(jobs::output),
            Tool::destroys("shell-input", "Send text to a job's stdin.").open_world().running(jobs::input),
            Tool::destroys("shell-stop", "End a job and all that it started, and get its last output.").running(jobs::stop),
        ]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        let mut tools = Self::tools().into_iter().map(|tool| tool.read_only_if(self.launcher.is_harmless()));
        let first = tools.next().map(|exec| exec.noting(&self.launcher.protection()));
        first.into_iter().chain(tools).collect()
    }
}
