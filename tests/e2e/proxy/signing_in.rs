//! Tokens between starts. The conformance suite covers the ways to get one.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Folder, HttpServer, exit_of, files_below, mini_a, project, run, send};
use crate::web::site::{Reply, Site};

#[test]
fn a_token_is_kept_privately_refreshed_and_never_shown() {
    let token = json!({"access_token": "hunter2-access", "token_type": "bearer", "expires_in": 3600, "refresh_token": "hunter2-refresh"});
    let (issuer, home) = (
        Site::of([("/token", Reply::of("application/json", token.to_string()))]),
        Folder::with([("unused", "")]),
    );
    let server = HttpServer::start("time", &["apitoken=hunter2-access"]);
    let auth = json!({"clientId": "issued-id", "authUrl": issuer.url("/authorize"), "tokenUrl": issuer.url("/token"), "disableOpenBrowser": true});
    let (mcp, homedir) = (
        format!("mcp={}", json!({"url": server.url("/mcp"), "auth": auth})),
        format!("homedir={}", home.path("").display()),
    );
    let call = |mode: &str| match mode {
        "mcptest" => mini_a(&[mode, &mcp, &homedir, "debug=true", "--", "current-time"]),
        _ => mini_a(&[
            mode,
            &mcp,
            &homedir,
            "loglevel=trace",
            "--",
            "proxy-dispatch",
            "action=call",
            "tool=current-time",
        ]),
    };

    let mut first = call("mcptest").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(first.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = log.find(|line| line.starts_with("To sign in")).unwrap();
    let parameter = |name: &str| {
        address.split(name).nth(1).unwrap().split('&').next().unwrap().replace("%3A", ":").replace("%2F", "/")
    };
    let redirect = |state: &str| {
        send("GET", &format!("{}?code=c&state={state}", parameter("redirect_uri=")), &[], "").status
    };
    assert_eq!((redirect("forged"), redirect(&parameter("state="))), (404, 200));
    assert!(log.all(|line| !line.contains("hunter2")) && exit_of(&mut first).success());

    let folder = home.path(".openaf-mini-a/oauth");
    let (name, bytes) = files_below(&folder).pop_first().unwrap();
    let path = folder.join(name);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let again = run(&mut call("proxy"));
    assert!(
        again.code == 0 && issuer.requests().len() == 1 && !again.stderr.contains("hunter2"),
        "{}",
        again.stdout
    );

    // The sample's token has expired.
    let kept: Value = serde_json::from_slice(&bytes).unwrap();
    let sample = std::fs::read_to_string(project().join("tests/samples/oauth-tokens-v1.json")).unwrap();
    std::fs::write(&path, sample.replace("ISSUER", kept["credentials"]["issuer"].as_str().unwrap())).unwrap();
    assert_eq!(run(&mut call("proxy")).code, 0);
    assert!(issuer.requests()[1].contains("refresh_token=first-refresh"));
    let kept = std::fs::read_to_string(&path).unwrap();
    assert!(kept.contains("hunter2-refresh") && kept.contains("issued-secret"));

    std::fs::write(&path, r#"{"version": 2}"#).unwrap();
    assert!(run(&mut call("mcptest")).stderr.contains("newer"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), r#"{"version": 2}"#);
}
