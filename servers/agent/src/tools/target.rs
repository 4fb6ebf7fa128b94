//! What a call really reaches, so that a rule which guards a tool holds on every way to that tool.

use common::{Code, Error, Members, Result};
use proxy_server::{DISPATCH, Hub, Subject, equivalent_tool};
use serde_json::Value;

use super::names;
use super::scoping::normalised;

/// How many proxies a call may pass before it reaches its tool.
const MAX_HOPS: usize = 8;

pub struct Target {
    /// Every name by which an approval, a policy or a hook may guard the call. The first is the called tool's own.
    pub names: Vec<String>,
    /// All that the call hands to a shell.
    pub commands: Vec<String>,
    /// Whether a proxy would run a command or a further call that the arguments do not show.
    is_opaque: bool,
}

impl Target {
    /// `arguments` have been [`normalised`].
    pub fn of(tool: Subject, arguments: &Members) -> Target {
        let mut target = Target { names: Vec::new(), commands: Vec::new(), is_opaque: false };
        target.follow(tool, arguments, 0);
        target
    }

    /// Fails for a call that hides what it would run. Use it where a guard depends on knowing that.
    pub fn check_visible(&self) -> Result<()> {
        if !self.is_opaque {
            return Ok(());
        }
        let message = "The call did not run, since its guards cannot see what the proxy would run. Name the tool, and \
            give its own arguments in `arguments`.";
        Err(Error::new(Code::FORBIDDEN, message))
    }

    fn follow(&mut self, tool: Subject, arguments: &Members, hops: usize) {
        self.names.extend(names::guarded(tool));
        let uri = arguments.get("uri").and_then(Value::as_str).unwrap_or_default();
        if let Some(name) = equivalent_tool(tool.server, tool.name, uri) {
            self.names.extend(names::guarded(Subject { name, ..tool }));
        }
        if names::runs_commands(tool.name) {
            let as_shell = normalised(Subject { server: "shell", ..tool }, arguments.clone());
            self.commands = commands(as_shell.as_ref().unwrap_or(arguments));
            // A proxy mends misspelt arguments, and so may find a command where none is seen here.
            let may_be_mended = hops > 0 || tool.server == "proxy";
            let takes_none = tool.name.ends_with("shell-input") && as_shell.is_ok();
            self.is_opaque |= may_be_mended && self.commands.is_empty() && !takes_none;
        } else if tool.name.ends_with(DISPATCH) {
            self.follow_dispatch(arguments, hops);
        }
    }

    /// Another proxy's `proxy-dispatch` counts as the tool that it calls.
    fn follow_dispatch(&mut self, arguments: &Members, hops: usize) {
        let Some(dispatch) = Hub::dispatch_arguments(arguments.clone()).ok().filter(|_| hops < MAX_HOPS)
        else {
            self.is_opaque = true;
            return;
        };
        let text = |key: &str| dispatch.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        if let Some(uri) = text("uri").filter(|_| text("action") == Some("readresource")) {
            // Behind a proxy, only the scheme says which of our servers has the resource.
            let server =
                ["wiki", "memory"].into_iter().find(|server| uri.starts_with(server)).unwrap_or_default();
            let reading = Subject {
                connection: text("connection").unwrap_or(server),
                aliases: Default::default(),
                server,
                name: names::READ_RESOURCE,
                listed: &Value::Null,
            };
            return self.follow(reading, &dispatch, hops + 1);
        }
        let Some(called) = text("tool").filter(|_| text("action").is_none_or(|action| action == "call"))
        else {
            return;
        };
        let inner = dispatch.get("arguments").and_then(Value::as_object).cloned().unwrap_or_default();
        let needs_arguments = names::runs_commands(called) || called.ends_with(DISPATCH);
        self.is_opaque |= needs_arguments && text("argumentsFile").is_some();
        let subject = |connection, name| Subject {
            connection,
            aliases: Default::default(),
            server: "",
            name,
            listed: &Value::Null,
        };
        self.follow(subject(text("connection").unwrap_or(called), called), &inner, hops + 1);
        // The name may be `connection__tool` or `connection/tool`, and either part may hold such a mark itself.
        for (at, mark) in ["__", "/"].into_iter().flat_map(|mark| called.match_indices(mark)) {
            self.names.extend(names::guarded(subject(&called[..at], &called[at + mark.len()..])));
        }
    }
}

fn commands(arguments: &Members) -> Vec<String> {
    let batch = arguments.get("commands").and_then(Value::as_array).into_iter().flatten();
    let batch = batch.map(|item| item.get("command").unwrap_or(item));
    let all = ["command", "text"].into_iter().filter_map(|key| arguments.get(key)).chain(batch);
    all.filter_map(Value::as_str).map(str::to_owned).collect()
}
