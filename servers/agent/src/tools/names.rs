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

/// All by which a rule may name it, the original's too.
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
    let shown = [name.to_owned(), format!("{connection}__{name}")].map(|own| proxy_server::portable(&own));
    plain
        .map(str::to_owned)
        .chain([format!("{connection}/{name}"), format!("{connection}__{name}")])
        .chain(shown)
        .collect()
}

/// It is one of the agent's own tools, whatever a server may call itself.
pub fn is_own(tool: Subject) -> bool {
    tool.listed.is_null()
}

/// It hands work to another agent.
pub fn delegates(tool: Subject) -> bool {
    ["run-goal", "a2a-task", super::own::DELEGATE].iter().any(|name| tool.name.ends_with(name))
}
