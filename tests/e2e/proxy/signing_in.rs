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

fn issuer() -> Site {
    let token = json!({"access_token": "hunter2-access", "token_type": "bearer", "refresh_token": "r"});
    fn metadata(request: &str) -> Reply {
        let host = request.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        let document = json!({
            "issuer": format!("http://{host}/realm"),
            "authorization_servers": [format!("http://{host}/realm")],
            "authorization_endpoint": format!("http://{host}/authorize"),
            "token_endpoint": format!("http://{host}/token"),
        });
        Reply::of("application/json", document.to_string())
    }
    Site::of([
        ("/token", Reply::of("application/json", token.to_string())),
        ("/resource", Reply::By(metadata)),
        ("/realm/.well-known/openid-configuration", Reply::By(metadata)),
    ])
}

fn calling(url: &str, auth: &Value, home: &Folder) -> std::process::Command {
    let mcp = format!("mcp={}", json!({"url": url, "auth": auth, "headers": {"X-Tenant": "for-the-server"}}));
    mini_a(&["mcptest", &mcp, &format!("homedir={}", home.path("").display()), "--", "current-time"])
}

#[test]
fn the_originals_keys_steer_discovery_and_the_token_request() {
    let (server, home) =
        (HttpServer::start("time", &["apitoken=hunter2-access"]), Folder::with([("unused", "")]));
    for (key, path) in [
        ("tokenURL", "/token"),
        ("authorizationServer", "/realm"),
        ("authorizationServerIssuer", "/realm"),
        ("authorizationServerMetadataURL", "/realm/.well-known/openid-configuration"),
        ("protectedResourceMetadataURL", "/resource"),
    ] {
        let issuer = issuer();
        let auth = json!({
            "type": "oauth2", "clientId": "c", "clientSecret": "planted-secret", key: issuer.url(path), "audience": "a b&c",
            "resource": "urn:api", "extraParams": {"tenant": 7}, "tokenType": "Bearer", "refreshWindowMs": 1000,
        });
        let ran = run(&mut calling(&server.url("/mcp"), &auth, &home));
        assert!(
            ran.code == 0 && ran.stderr.contains("`auth.refreshWindowMs` has no effect"),
            "{key}: {}",
            ran.stderr
        );
        let requests = issuer.requests();
        let asked = requests.last().unwrap();
        assert!(asked.ends_with("&audience=a+b%26c&resource=urn%3Aapi&tenant=7"), "{asked}");
        assert_eq!(asked.matches("resource=").count(), 1);
        assert!(!requests.concat().contains("for-the-server"));
    }
}

#[test]
fn the_originals_keys_steer_a_persons_sign_in() {
    let (server, home) =
        (HttpServer::start("time", &["apitoken=hunter2-access"]), Folder::with([("unused", "")]));
    let issuer = issuer();
    let mut auth = json!({
        "type": "oauth2", "grantType": "authorization_code", "clientId": "c", "authURL": issuer.url("/authorize"),
        "tokenURL": issuer.url("/token"), "sendResource": false, "extraAuthParams": {"prompt": "consent"}, "callback": true,
        "promptForCode": false, "disableOpenBrowser": true, "interactive": false, "tokenStore": {"key": "work"},
    });
    let call = |auth: &Value| calling(&server.url("/mcp"), auth, &home);
    assert!(run(&mut call(&auth)).stderr.contains("`auth.interactive` is false"));

    auth["interactive"] = true.into();
    let mut first = call(&auth).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(first.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address = log.find(|line| line.starts_with("To sign in")).unwrap();
    assert!(address.contains("prompt=consent") && !address.contains("resource="), "{address}");
    let parameter = |name: &str| {
        address.split(name).nth(1).unwrap().split('&').next().unwrap().replace("%3A", ":").replace("%2F", "/")
    };
    send("GET", &format!("{}?code=c&state={}", parameter("redirect_uri="), parameter("state=")), &[], "");
    assert!(exit_of(&mut first).success());
    assert!(!issuer.requests()[0].contains("resource=") && !issuer.requests()[0].contains("prompt="));

    auth["interactive"] = false.into();
    assert_eq!(run(&mut call(&auth)).code, 0);
    auth["tokenStore"]["key"] = "private".into();
    auth["interactive"] = true.into();
    auth["loginTimeoutMs"] = 50.into();
    assert!(run(&mut call(&auth)).stderr.contains("Nobody signed in within 0.05 s"));
}

#[test]
fn a_fixed_token_takes_its_scheme_and_what_cannot_be_honoured_is_named() {
    let (site, home) = (Site::of([("/mcp", Reply::status(400))]), Folder::with([("unused", "")]));
    run(&mut calling(&site.url("/mcp"), &json!({"token": "hunter2", "tokenType": "Token"}), &home));
    assert!(site.requests()[0].contains("authorization: Token hunter2"));
    for (auth, named) in [
        (json!({"authorizationCode": "planted"}), "`auth.authorizationCode` is not supported"),
        (json!({"state": "planted"}), "`auth.state` is not supported"),
        (json!({"tokenStore": {"lockSecret": "planted"}}), "`auth.tokenStore.lockSecret` is not supported"),
        (json!({"type": "oauth2", "tokenType": "DPoP"}), "`auth.tokenType`"),
        (json!({"extraAuthParams": {"state": "planted"}}), "`extraAuthParams`"),
    ] {
        let ran = run(&mut calling(&site.url("/mcp"), &auth, &home));
        assert!(
            ran.code == 2 && ran.stderr.contains(named) && !ran.stderr.contains("planted"),
            "{}",
            ran.stderr
        );
    }
}
