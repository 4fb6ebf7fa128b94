//! What a connection is called when its definition does not say.

use url::{Host, Url};

use super::definition::{Definition, Launch, Target};
use super::written::job_name;
use crate::credentials::embeds_secret;
use crate::launch;
use crate::text::{prefix_bytes, quoted};

/// A name stands before a tool's, which has little room.
const MAX_NAME_BYTES: usize = 32;

/// Programs that start the script, package or image which follows them.
const LAUNCHERS: &str = "bash bun bunx deno docker dotnet env exec go java node npm npx perl php pipx pnpm \
    podman poetry py python ruby sh ts-node tsx uv uvx yarn";
const SUBCOMMANDS: &str = "dlx exec run tool x";
const FLAGS_WITHOUT_VALUE: &str = "-A -i -it -jar -m -q -t -u -y --init --interactive --quiet --rm --yes";
const FLAGS_WITH_VALUE: &str = "--directory --env-file --from --package --project --python --with";
const CONTAINER_FLAGS_WITH_VALUE: &str =
    "-e -m -p -u -v -w --env --env-file --mount --name --network --platform --pull --user --volume --workdir";
/// So many letters and digits in a row, with more than one digit among them, are taken for a key.
const MIN_KEY_BYTES: usize = 12;
/// Names of files and folders that most projects have, and that so tell none from another.
const COMMON_NAMES: &str = "app bin build cli dist index lib main out server src";
const SCRIPT_ENDINGS: &str = "bat cjs cmd dll exe jar js mjs php pl py rb sh ts";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// `text` as a name that can stand before a tool's. It is empty if `text` has no ASCII letter or digit.
pub fn plain_name(text: &str) -> String {
    // What stands before a slash is a vendor's, as in `mcp-servers/everything`.
    let last = text.rsplit('/').find(|part| !part.trim().is_empty()).unwrap_or_default();
    // Two underscores part a connection's name from a tool's.
    let single = |word: &str| word.split('_').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    let words = last.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let words: Vec<_> = words.map(single).filter(|word| !word.is_empty()).collect();
    prefix_bytes(&words.join("-"), MAX_NAME_BYTES).trim_end_matches(['-', '_']).to_owned()
}

/// Whether rules take `name` for this program, for one of its servers, or for a connection's place.
pub fn is_reserved(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_alias = name.strip_prefix('c').is_some_and(|place| place.parse::<usize>().is_ok());
    is_alias || name == "mini-a" || launch::server_named(&name).is_some()
}

/// Whether `glob` starts with exactly `id/` or `id__`. Only such a rule grants by an id that the operator has not
/// chosen: `search_*` is about tools, and not about whatever `search_admin.py` offers.
pub fn spells_out(glob: &str, id: &str) -> bool {
    glob.split_at_checked(id.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(id) && (rest.starts_with('/') || rest.starts_with("__"))
    })
}

/// The message for an `ojob` that starts none of this program's servers.
pub(super) fn foreign_job(job: &str) -> String {
    format!(
        "The server {} is not part of this program, which has: {}.",
        quoted(job_name(job)),
        launch::server_names().join(", ")
    )
}

impl Launch {
    /// The file that the original's `ojob` is told to run.
    pub(super) fn job(&self) -> Option<String> {
        match &self.words()[..] {
            [program, job, ..] if file_stem(program) == "ojob" => Some(job.clone()),
            _ => None,
        }
    }
}

impl Definition {
    /// Calls it by `given`, or else by its built-in server, its command or its address.
    pub(super) fn set_id(&mut self, given: Option<String>) {
        self.id = match (given, &self.target) {
            (Some(id), _) => id,
            (None, Target::Process { launch: Launch::BuiltIn(name, _), .. }) => (*name).to_owned(),
            (None, _) => {
                // Too short to give away a secret in what it is made from.
                let hash = xxhash_rust::xxh3::xxh3_64(self.to_slon().as_bytes()) >> 44;
                self.fingerprint = Some(format!("s{hash:05x}"));
                match plain_name(&self.readable_part()) {
                    name if name.is_empty() => "server".to_owned(),
                    name if is_reserved(&name) => format!("{name}-server"),
                    name => name,
                }
            }
        };
    }

    fn readable_part(&self) -> String {
        match &self.target {
            Target::Process { launch, .. } => match launch.job() {
                Some(job) => job_name(&job).to_owned(),
                None => of_command(&launch.words(), &self.secrets),
            },
            Target::Remote(remote) => of_address(&remote.url),
            Target::Unusable(_) => String::new(),
        }
    }
}

/// The program, or what it launches. No other argument is used, since any of them may be a key.
fn of_command(words: &[String], secrets: &[String]) -> String {
    let last_command = words.rsplit(|word| word == "&&").next().unwrap_or_default();
    let mut words = last_command.iter();
    // The first launcher names a command that says no more. The last one decides how flags are read.
    let (mut first, mut launcher) = (None, "");
    while let Some(word) = words.next() {
        let is_assignment = ["", "env"].contains(&launcher) && word.contains('=');
        if takes_value(launcher, word) {
            words.next();
        } else if is_assignment
            || is_in(FLAGS_WITHOUT_VALUE, word)
            || (word.starts_with('-') && word.contains('='))
            || (first.is_some() && is_in(SUBCOMMANDS, word))
        {
            continue;
        } else if word.starts_with('-') || word.contains("://") || secrets.contains(word) {
            break;
        } else if let Some(next) = launcher_named(word).filter(|_| !runs_containers(launcher)) {
            launcher = next;
            first.get_or_insert(file_stem(word));
        } else {
            let name = of_path(word);
            if embeds_secret(word) || looks_like_a_key(&name) {
                break;
            }
            return name;
        }
    }
    first.unwrap_or_default().to_owned()
}

/// The launcher that `word` is, without its folder and version. A script is none, whatever it is called.
fn launcher_named(word: &str) -> Option<&str> {
    let file = word.rsplit(['/', '\\']).next()?;
    let program = [".exe", ".cmd"].iter().find_map(|ending| file.strip_suffix(ending)).unwrap_or(file);
    let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    is_in(LAUNCHERS, program).then_some(program)
}

fn runs_containers(launcher: &str) -> bool {
    ["docker", "podman"].contains(&launcher)
}

fn takes_value(launcher: &str, flag: &str) -> bool {
    match launcher {
        // Deno's flags have their values after `=`.
        "deno" => false,
        _ if runs_containers(launcher) => is_in(CONTAINER_FLAGS_WITH_VALUE, flag),
        _ => is_in(FLAGS_WITH_VALUE, flag),
    }
}

fn looks_like_a_key(name: &str) -> bool {
    name.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|run| run.len() >= MIN_KEY_BYTES && run.bytes().filter(u8::is_ascii_digit).count() > 1)
}

/// The last part of a path, a package or an image that says which it is, without its version.
fn of_path(path: &str) -> String {
    let parts = path.rsplit(['/', '\\']).map(|part| part.trim_start_matches('@'));
    let mut stems = parts.filter_map(|part| part.split(['@', ':', '=', '<', '>']).next()).map(file_stem);
    let last = stems.clone().next().unwrap_or_default();
    let is_telling = |stem: &&str| !is_in(COMMON_NAMES, stem) && !plain_name(stem).is_empty();
    stems.find(is_telling).unwrap_or(last).to_owned()
}

fn file_stem(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    file.rsplit_once('.').filter(|(_, ending)| is_in(SCRIPT_ENDINGS, ending)).map_or(file, |(stem, _)| stem)
}

fn of_address(url: &Url) -> String {
    match url.host() {
        Some(Host::Domain(domain)) if domain.contains('.') => {
            let mut labels = domain.split('.');
            labels.find(|label| !is_in("api mcp www", label)).unwrap_or(domain).to_owned()
        }
        _ => format!("{}-{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_called_by_what_it_starts_and_never_by_a_value() {
        for (line, expected) in [
            ("python3.12 -u tools/deploy.py --token hunter2", "deploy"),
            ("npx -y @modelcontextprotocol/server-everything@1.2 stdio", "server-everything"),
            ("uv --directory /srv/a run --with httpx weather.py", "weather"),
            ("python -m mcp_server_git", "mcp_server_git"),
            ("cd /srv && KEY=hunter2 node notes/dist/index.js", "notes"),
            ("node index.js", "index"),
            ("docker run -i --rm -e KEY ghcr.io/github/github-mcp-server:v1", "github-mcp-server"),
            ("/opt/bin/tickets hunter2", "tickets"),
            ("npx --key hunter2 a-server", "npx"),
            ("node -e hunter2", "node"),
            ("docker run -i --rm -e TEAM=t1 mcp/slack hunter2", "slack"),
            ("docker run --mount type=bind,src=/a,dst=/p mcp/filesystem /projects", "filesystem"),
            ("env A=1 docker run -u root --env=B=2 -v /a:/b node hunter2", "node"),
            ("uvx mcp-server-git==1.2 hunter2", "mcp-server-git"),
            ("python run.py hunter2", "run"),
            ("./run hunter2", "run"),
            ("python -v notes.py hunter2", "python"),
            ("deno run --env-file notes.ts hunter2", "deno"),
            ("deno run https://host/a.ts?v=1 hunter2", "deno"),
            ("npx xoxb-PLANTED-abcdefghij", "npx"),
            ("npx 0f3a9c1e-77aa-4b1c-9d2e-5c6b7a8f9e01", "npx"),
            ("npx -y @upstash/context7-mcp", "context7-mcp"),
            ("deno run https://user:hunter2@host/a.ts", "deno"),
        ] {
            assert_eq!(of_command(&shlex::split(line).unwrap(), &[]), expected, "{line}");
        }
    }

    #[test]
    fn an_address_is_called_by_its_host() {
        for (url, expected) in [
            ("https://mcp.linear.app/hunter2?key=hunter2", "linear"),
            ("http://localhost:8080/mcp", "localhost-8080"),
            ("http://127.0.0.1/mcp", "127-0-0-1-80"),
        ] {
            assert_eq!(plain_name(&of_address(&url.parse().unwrap())), expected);
        }
    }

    #[test]
    fn a_plain_name_holds_nothing_that_a_rule_or_a_prompt_could_misread() {
        for (given, expected) in [
            ("mcp-servers/everything", "everything"),
            (" Deploy Tools (v2)\n", "Deploy-Tools-v2"),
            ("wiki__read*", "wiki_read"),
            ("a_____b", "a_b"),
            ("語", ""),
        ] {
            assert_eq!(plain_name(given), expected);
        }
        assert_eq!(plain_name(&"x".repeat(500)).len(), MAX_NAME_BYTES);
    }
}
