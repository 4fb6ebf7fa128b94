//! Planted secrets reach no child, log, record, stream or error, and no proxy sees a request for this machine.

use std::process::Command;

use serde_json::{Map, Value, json};

use crate::support::endpoint::Endpoint;
use crate::support::model::{KEY, Model, Say, call, calls, text};
use crate::support::redis::free_port;
use crate::support::{Client, Folder, HttpServer, mini_a, mock, run, send};

/// Every planted value has this in it.
const MARK: &str = "planted";

const SECRET_NAMES: &str = "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GITHUB_TOKEN GH_PAT NPM_TOKEN ANTHROPIC_API_KEY \
    PGPASSWORD MYSQL_PWD DB_PASS SSHPASS GPG_PASSPHRASE REDISCLI_AUTH GOOGLE_CREDENTIALS SENTRY_DSN SLACK_WEBHOOK_URL \
    SECRET_KEY_BASE RAILS_MASTER_KEY STRIPE_KEY AZURE_CLIENT_SECRET AZURE_STORAGE_CONNECTION_STRING DOCKER_AUTH_CONFIG \
    TS_AUTHKEY CI_JOB_JWT BW_PASSWORD BW_SESSION OP_SESSION_team NEXUS_CREDS_PSW npm_config__auth TF_VAR_db_password COSMOS_PRIMARY_KEY \
    accessKey privateKey clientSecret passphrase refresh_token x-api-key Authorization Cookie credentials pwd";

/// Secrets inside the values of names that show nothing.
const EMBEDDED: [(&str, &str); 9] = [
    ("DATABASE_URL", "postgres://app:planted-url-1@db.invalid/prod"),
    ("GO_DATABASE", "app:planted-go-1@tcp(db.invalid:3306)/prod"),
    ("CACHE", "redis://:planted-url-2@cache.invalid"),
    ("MIRROR", "https://planted0123456789abc@git.invalid/a.git"),
    ("ODBC", "Server=db.invalid;UID=app;PWD=planted-odbc-1"),
    ("JDBC", "jdbc:mysql://db.invalid/prod?user=app&password=planted-jdbc-1"),
    ("JAVA_OPTS", "-Xmx1g -Djavax.net.ssl.keyStorePassword=planted-java-1"),
    ("ACCOUNT", r#"{"type": "service_account", "private_key": "planted-json-1"}"#),
    ("ROBOT", "ghp_planted0123456789abcdefghijklmnopq"),
];

const EVERYDAY: [(&str, &str); 21] = [
    ("OLDPWD", "/"),
    ("SSH_AUTH_SOCK", "/run/agent.sock"),
    ("XAUTHORITY", "/run/xauth"),
    ("GIT_AUTHOR_NAME", "Kim"),
    ("GIT_CONFIG_COUNT", "1"),
    ("GIT_CONFIG_KEY_0", "core.quotepath"),
    ("GIT_CONFIG_VALUE_0", "off"),
    ("API_URL", "https://api.invalid:8443/v1?page=2"),
    ("UPSTREAM", "ssh://git@git.invalid/a.git"),
    ("NO_PROXY", "auth:8080,localhost"),
    ("MAX_TOKENS", "4096"),
    ("TOKENIZERS_PARALLELISM", "false"),
    ("KEYTIMEOUT", "1"),
    ("SKIP_AUTH", "1"),
    ("GIT_SSH_COMMAND", "ssh -o PasswordAuthentication=no"),
    ("RUST_LOG", "info,app::auth=debug"),
    (
        "JAVA_TOOL_OPTIONS",
        "-Xmx1g -Djavax.net.ssl.trustStorePassword=changeit -Djava.security.auth.login.config=/etc/jaas1.conf",
    ),
    ("LS_COLORS", "di=01;34:*.key=01;31:*.pat=00;36:*.tar=01;31"),
    ("DOCKER_HOST", "ssh://deployment-user-01@docker.invalid"),
    ("OTP_ROOT", "/usr/lib/erlang"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "/dev/null"),
];

/// Each name with a value of its own, in which `kind` keeps one test's values apart from another's.
fn planted(kind: &str) -> Vec<(String, String)> {
    let named = SECRET_NAMES.split(' ').enumerate();
    let named = named.map(|(number, name)| (name.to_owned(), format!("{MARK}-{kind}-{number:02}")));
    named.chain(EMBEDDED.map(|(name, value)| (name.to_owned(), value.to_owned()))).collect()
}

fn planted_arguments() -> Value {
    planted("argument").into_iter().map(|(name, value)| (name, value.into())).collect::<Map<_, _>>().into()
}

#[track_caller]
fn assert_clean(what: &str, text: &str) {
    let leaks: Vec<_> = text
        .match_indices(MARK)
        .map(|(at, _)| &text[text.floor_char_boundary(at.saturating_sub(40))..at])
        .collect();
    assert!(leaks.is_empty(), "{what} has a secret after each of {leaks:#?}");
}

fn in_folder(folder: &Folder, words: &[&str]) -> Command {
    let mut command = folder.command(words);
    command.current_dir(folder.path("")).env("HOME", folder.path("../home")).env("PATH", "/usr/bin:/bin");
    command
}

fn agent(folder: &Folder, model: &Model, words: &[&str]) -> Command {
    let mut command = in_folder(folder, words);
    command.arg("usetools=true").env("OAF_MODEL", model.definition(""));
    command
}

fn empty() -> Folder {
    Folder::with([("../home/unused", "")])
}

/// What `printenv` shows to a command of `shell` that was started with `variables`.
fn seen_by_a_command(variables: &[(&str, &str)]) -> String {
    let folder = empty();
    let mut command = in_folder(&folder, &["shell"]);
    let mut client = Client::connect(command.envs(planted("variable")).envs(variables.iter().copied()));
    client.call("shell-exec", json!({"command": "printenv"}))["stdout"].as_str().unwrap().to_owned()
}

#[test]
fn a_command_inherits_everyday_variables_and_no_secret() {
    let seen = seen_by_a_command(&EVERYDAY);
    assert_clean("a command's environment", &seen);
    for (name, value) in EVERYDAY {
        assert!(
            seen.lines().any(|line| line.starts_with(&format!("{name}={value}"))),
            "{name} is not in: {seen}"
        );
    }
}

#[test]
fn a_proxy_an_index_and_gits_settings_reach_a_command_without_their_logins() {
    let seen = seen_by_a_command(&[
        ("HTTPS_PROXY", "http://kim:planted@proxy.invalid:3128"),
        ("PIP_INDEX_URL", "https://kim:planted@index.invalid/simple"),
        ("GIT_CONFIG_VALUE_0", "Authorization: Basic planted"),
    ]);
    assert_clean("a command's environment", &seen);
    for expected in [
        "HTTPS_PROXY=http://proxy.invalid:3128",
        "PIP_INDEX_URL=https://index.invalid/simple",
        "GIT_CONFIG_VALUE_0=",
    ] {
        assert!(seen.lines().any(|line| line == expected), "{expected} is not in: {seen}");
    }
}

#[test]
fn another_server_and_a_hook_inherit_no_secret() {
    let folder = empty();
    folder.write("../home/.openaf-mini-a/hooks/dump.yaml", "event: before_goal\ncommand: env > hook.txt\n");
    let program = mock("mock", &[])["cmd"][0].take();
    let server = json!({"id": "mock", "cmd": ["sh", "-c", "env > server.txt; exec \"$0\"", program]});
    let model = Model::saying([call("echo", json!({"message": "hi"})), text("Done")]);
    let mut command = agent(&folder, &model, &["goal=Go", &format!("mcp={server}")]);
    let ran = run(command.envs(planted("variable")).envs(EVERYDAY));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    for file in ["hook.txt", "server.txt"] {
        assert_clean(file, &folder.read(file));
        assert!(folder.read(file).contains("GIT_AUTHOR_NAME=Kim"), "{file}");
    }
}

#[test]
fn the_audit_log_has_no_secret_argument() {
    let mut client = Client::connect(&mut mini_a(&["time", "audit=true"]));
    let mut count = 0;
    for (name, value) in planted("argument") {
        let as_text = [
            format!("{name}={value} run"),
            format!("run --{name} '{value}'"),
            json!({&name: value}).to_string(),
        ];
        let _ = client
            .attempt("current-time", json!({&name: value, "nested": [{&name: value}], "texts": as_text}));
        count += 1;
    }
    let log = client.log();
    assert_eq!(log.matches(r#""nested""#).count(), count, "{log}");
    assert_clean("the audit log", &log);
}

#[test]
fn the_agents_records_and_terminal_have_no_secret() {
    let dotenv: String = planted("file").iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    let bare: Vec<_> = planted("variable").into_iter().map(|(_, value)| value).collect();
    let folder = Folder::with([("settings.txt", dotenv), ("notes.txt", bare.join("\n"))]);
    let model = Model::saying([
        calls([
            (
                "echo",
                json!({"message": "hi", "more": planted_arguments(), "headers": {"X-Team": "planted-header"}}),
            ),
            ("read-file", json!({"path": "settings.txt"})),
            ("read-file", json!({"path": "notes.txt"})),
        ]),
        call("echo", json!({"message": "Is planted-argument-03 right?"})),
        text("Done"),
    ]);
    let files = ["audit.jsonl", "tools.jsonl", "traffic.jsonl", "debug.jsonl"];
    let options = ["auditch", "toollog", "debugch", "debugfile"];
    let server = format!("mcp={}", mock("mock", &[]));
    let mut command =
        agent(&folder, &model, &["goal=Go", &server, "useutils=true", "verbose=true", "nologtrunc=true"]);
    command.args(options.iter().zip(files).map(|(option, file)| format!("{option}={file}")));
    let ran = run(command.envs(planted("variable")));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let written = files.map(|file| (file, folder.read(file)));
    for (place, text) in written.into_iter().chain([("stderr", ran.stderr)]) {
        assert!(text.contains("MYSQL_PWD=<redacted>"), "{place}: {text}");
        assert_clean(place, &text);
    }
}

/// The model's key and a variable's secret, each cut in two, and an end that only looks like the start of one.
const PIECES: &[&str] = &["It is key-01", "23456789 and plan", "ted-variable-07", ", no key"];
const ANSWER: &str = "It is <redacted> and <redacted>, no key";

#[test]
fn a_secret_in_two_pieces_reaches_no_terminal() {
    assert!(PIECES.concat().contains(KEY));
    let (folder, model) = (empty(), Model::always(Say::Slowly(PIECES)));
    let ran = run(agent(&folder, &model, &["goal=Go", "usestream=true"]).envs(planted("variable")));
    assert_eq!(ran.stdout.trim(), ANSWER);
    assert!(ran.stderr.contains(ANSWER), "{}", ran.stderr);
}

#[test]
fn a_secret_in_two_pieces_reaches_no_chat_stream() {
    let (folder, model) = (empty(), Model::always(Say::Slowly(PIECES)));
    let server = HttpServer::spawn(agent(&folder, &model, &["agent", "onport=0"]).envs(planted("variable")));
    let request = json!({"stream": true, "messages": [{"role": "user", "content": "Go"}]});
    let events = server.events("/v1/chat/completions", &[], &request);
    let pieces: Vec<_> = events
        .filter_map(|(_, data)| Some(data["choices"][0]["delta"]["content"].as_str()?.to_owned()))
        .collect();
    assert!(pieces.len() > 2, "{pieces:?}");
    assert_eq!(pieces.concat(), ANSWER);
}

#[test]
fn an_error_repeats_no_secret() {
    let mut client = Client::connect(mini_a(&["files"]).envs(planted("variable")));
    let message = client.failure("not-found", "read-file", json!({"path": "planted-variable-02"}));
    assert!(message.contains("`<redacted>`"), "{message}");

    let folder = empty();
    let model =
        Model::always(Say::Status(400, "", "planted-variable-04 is refused by https://a:planted@b.invalid"));
    let ran = run(agent(&folder, &model, &["goal=Go"]).envs(planted("variable")));
    assert!(ran.stderr.contains("is refused by"), "{}", ran.stderr);
    assert_clean("the error", &ran.stderr);
}

#[test]
fn no_request_for_this_machine_goes_to_the_proxy() {
    let proxy = Endpoint::answering(|_| (502, Value::Null));
    let embedder = Endpoint::answering(|request| {
        let count = request.json()["input"].as_array().map_or(1, Vec::len);
        (
            200,
            json!({"data": Value::from_iter((0..count).map(|index| json!({"index": index, "embedding": [1.0, 0.0]})))}),
        )
    });
    let embedding = format!("embedding=(type:openai,model:m,key:k,url:'{}')", embedder.url);
    for line in [
        "wiki wikibackend=http wikiurl=URL -- search query=a".to_owned(),
        "wiki wikibackend=es wikiurl=URL -- search query=a".to_owned(),
        "wiki wikibackend=s3 wikibucket=b wikiurl=URL wikiaccesskey=a wikisecret=b -- search query=a"
            .to_owned(),
        format!("wiki wikiroot=. {embedding} vectorstore=(type:qdrant,url:'URL') -- search query=a"),
        "wiki wikiroot=. embedding=owner/model -- search query=a".to_owned(),
        "ingest wikiroot=. ingestsource=URL/page.md".to_owned(),
        "web allowprivate=true -- get-url url=URL".to_owned(),
        "proxy mcp=(url:'URL') -- proxy-dispatch action=list".to_owned(),
        "goal=Go model=(type:openai,model:m,url:'URL')".to_owned(),
    ] {
        let (folder, service) =
            (Folder::with([("a.md", "# A\nwords")]), Endpoint::answering(|_| (400, Value::Null)));
        let line = line.replace("URL", &service.url);
        let mut command = in_folder(&folder, &line.split(' ').collect::<Vec<_>>());
        command.env("HF_ENDPOINT", &service.url).env("AWS_EC2_METADATA_DISABLED", "true");
        let ran = run(command.env("HTTP_PROXY", &proxy.url).env("ALL_PROXY", &proxy.url));
        assert_eq!(proxy.received().len(), 0, "{line}");
        assert!(!service.received().is_empty(), "{line}: {}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn the_agents_own_servers_keep_the_proxys_login() {
    let proxy = Endpoint::answering(|_| (200, json!("through")));
    let model = Model::saying([call("get-url", json!({"url": "http://proxied.invalid/"})), text("Done")]);
    let folder = empty();
    let mut command = agent(
        &folder,
        &model,
        &["goal=Go", "useutils=true", "usestdutils=true", "privatehosts=proxied.invalid"],
    );
    let ran = run(command.env("HTTP_PROXY", proxy.url.replace("://", "://kim:sesame@")));
    let requests = proxy.received();
    let login = requests.last().and_then(|request| request.header("proxy-authorization"));
    assert_eq!(login, Some("Basic a2ltOnNlc2FtZQ=="), "{}", ran.stderr);
}

#[test]
fn the_port_for_workers_checks_its_host_and_its_token_as_the_others_do() {
    let (folder, model) = (empty(), Model::always(text("Done")));
    let status = |options: &[&str], headers: &[(&str, &str)]| {
        let port = free_port();
        let mut command = agent(&folder, &model, &["agent", "onport=0", &format!("workerreg={port}")]);
        let _server = HttpServer::spawn(command.args(options));
        send("GET", &format!("http://127.0.0.1:{port}/worker-list"), headers, "").status
    };
    assert_eq!(status(&[], &[]), 200);
    assert_eq!(status(&[], &[("Host", "rebound.example")]), 403);
    let guarded = ["workerregtoken=sesame"];
    assert_eq!(status(&guarded, &[("Authorization", "bearer sesame"), ("Host", "parent.example")]), 200);
    assert_eq!(status(&guarded, &[("Authorization", "Bearer other")]), 401);
}

#[test]
fn the_agent_hides_no_plain_setting_and_writes_no_mark_over_a_secret() {
    let settings = "host auth.example.com\nkey certs/server.key\npassword planted-file-1\n";
    let folder = Folder::with([("app.conf", settings)]);
    let model = Model::saying([
        call("read-file", json!({"path": "app.conf"})),
        calls([
            ("write-file", json!({"path": "app.conf", "content": "password <redacted>"})),
            ("shell-exec", json!({"command": "echo 'password <redacted>' > app.conf"})),
        ]),
        text("Done"),
    ]);
    let mut command =
        agent(&folder, &model, &["goal=Edit it", "useutils=true", "useshell=true", "readwrite=true"]);
    let variables = [
        ("AUTH_SERVER", "auth.example.com"),
        ("TLS_KEY", "certs/server.key"),
        ("DB_PASSWORD", "planted-file-1"),
    ];
    assert_eq!(run(command.envs(variables)).code, 0);
    let sent = model.sent();
    assert!(
        sent[1].results()[0]
            .contains("host auth.example.com\n2\tkey certs/server.key\n3\tpassword <redacted>")
    );
    assert_eq!(folder.read("app.conf"), settings);
}
