//! The names that a tool goes by.

use proxy_server::Subject;

/// With `usestdutils`: the name, the server, and its tool.
pub const STANDARD: [(&str, &str, &str); 5] = [
    ("read", "files", "read-file"),
    ("glob", "files", "glob"),
    ("grep", "files", "search-content"),
    ("webfetch", "web", "get-url"),
    ("bash", "shell", "shell-exec"),
];

/// The connection that the agent's own tools stand under.
pub const OWN: &str = "mini-a";

/// The shell's tools that run a command. Whatever one of them can do, each of the others can.
const COMMAND_TOOLS: [&str; 4] = ["shell-exec", "shell-batch", "shell-start", "shell-input"];

/// The names under which the reading of a resource or a prompt passes the gate.
pub use proxy_server::{GET_PROMPT, READ_RESOURCE};

/// What stands before the name of a tool that runs commands, such as its server's `toolprefix`.
fn command_tool_prefix(name: &str) -> Option<&str> {
    COMMAND_TOOLS.iter().find_map(|tool| name.strip_suffix(tool))
}

pub fn runs_commands(name: &str) -> bool {
    command_tool_prefix(name).is_some()
}

/// The names by which a rule may guard it: [`all`] under each name of its connection, and for a tool that runs
/// commands those of the others that do. A rule that grants tools goes by [`granting`].
pub fn guarded(tool: Subject) -> Vec<String> {
    let mut names = all(tool);
    for connection in tool.aliases.claimed.into_iter().chain(tool.aliases.fingerprint) {
        names.extend(guarded(Subject { connection, aliases: Default::default(), ..tool }));
    }
    if let Some(prefix) = command_tool_prefix(tool.name) {
        for sibling in COMMAND_TOOLS {
            for name in [&format!("{prefix}{sibling}"), sibling] {
                names.extend(all(Subject { name, server: "shell", ..tool }));
            }
        }
    }
    names
}

/// The names by which any glob may grant it. Of an unnamed connection, those are none that its server or its command
/// has a say in.
pub fn granting(tool: Subject) -> Vec<String> {
    match tool.aliases.fingerprint {
        Some(connection) => all(Subject { connection, server: "", ..tool }),
        None => all(tool),
    }
}

/// A tool's names under its connection's id, the original's too.
pub fn all(tool: Subject) -> Vec<String> {
    let Subject { connection, server, name, .. } = tool;
    let standard = STANDARD
        .iter()
        .filter(|(_, own, target)| *own == server && (server == "shell" || name.ends_with(target)));
    let legacy = match server {
        "files" if tool.only_reads() => Some("filesystemQuery"),
        "files" => Some("filesystemModify"),
        _ => None,
    };
    let plain = [name, connection].into_iter().chain(standard.map(|(alias, ..)| *alias)).chain(legacy);
    // As a model is shown them.
    let prefixed = format!("{connection}__{name}");
    let shown = [prefixed.as_str(), name].map(proxy_server::portable);
    plain.map(str::to_owned).chain([format!("{connection}/{name}"), prefixed]).chain(shown).collect()
}

/// It is one of the agent's own tools, whatever a server may call itself.
pub fn is_own(tool: Subject) -> bool {
    tool.listed.is_null()
}

/// It hands work to another agent.
pub fn delegates(tool: Subject) -> bool {
    ["run-goal", "a2a-task", super::own::DELEGATE].iter().any(|name| tool.name.ends_with(name))
}
