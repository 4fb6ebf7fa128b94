//! What no shipped server shows from outside: a panic, a hidden writer, and sessions.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::SessionManager;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use super::http::Endpoint;
use super::http::sessions::{MAX_IDLE, Sessions};
use super::options::ServeOptions;
use super::service::Service;
use super::tool::Reader;
use crate::{About, Call, Code, Mode, Result, Server, Tool, Trust};

#[derive(Default, Deserialize, JsonSchema)]
struct Fixture {
    writable: bool,
    #[serde(skip)]
    ended: Arc<Mutex<Vec<String>>>,
    #[serde(skip)]
    needed: Arc<Mutex<String>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Serialize, JsonSchema)]
struct Owned {
    owner: String,
}

impl Server for Fixture {
    const ABOUT: About = About {
        name: "fixture",
        aliases: &[],
        summary: "",
        instructions: "",
        examples: &[],
        trust: Trust::Privileged,
        sessions: true,
    };
    type Options = Fixture;

    fn start(options: Fixture, _: Mode) -> Result<Self> {
        Ok(options)
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::reads("fine", "").blocking(|_, nothing: Nothing, _| Ok(nothing)),
            Tool::reads::<Nothing>("panic-blocking", "").blocking(|_, _: Nothing, _| panic!("private")),
            Tool::reads::<Nothing>("panic-async", "").running(async |_, _: Nothing, _| panic!("private")),
            Tool::adds("append", "")
                .blocking(|_, _: Nothing, call| Ok(Owned { owner: call.owner().to_owned() })),
            Tool::destroys("delete", "").blocking(|_, nothing: Nothing, _| Ok(nothing)),
        ]
    }

    fn writable(&self) -> bool {
        self.writable
    }

    fn session_is_needed(&self, owner: &str) -> bool {
        *self.needed.lock() == owner
    }

    fn session_ended(&self, owner: &str) {
        self.ended.lock().push(owner.to_owned());
    }
}

fn service(writable: bool, options: ServeOptions) -> Arc<Service> {
    Arc::new(Service::new(Fixture { writable, ..Fixture::default() }, options).unwrap())
}

#[tokio::test]
async fn a_panic_is_an_error_and_the_next_call_works() {
    let service = service(false, ServeOptions::default());
    let call =
        async |name| service.call(service.tool(name)?, Map::new(), Call::default(), Reader::Program).await;
    for name in ["panic-blocking", "panic-async"] {
        let error = call(name).await.err().unwrap();
        assert!(error.code == Code::INTERNAL && !error.message.contains("private"), "{error}");
    }
    assert_eq!(call("fine").await.unwrap().value, json!({}));
    assert_eq!(service.calls_running(), 0);
}

#[test]
fn fault_15_writers_cannot_be_called_in_read_only_mode() {
    let read_only = service(false, ServeOptions::default());
    assert!(read_only.tool("append").is_err() && read_only.tool("delete").is_err());
    assert_eq!(read_only.tools.len(), 3);
}

#[tokio::test]
async fn a_privileged_server_cannot_be_opened_without_a_token() {
    let options = ServeOptions::added_to(crate::schema::input::<Fixture>(), &Fixture::ABOUT);
    assert!(options["properties"].get("allowanonymous").is_none());
    let open = service(false, ServeOptions { host: Some("0.0.0.0".into()), ..ServeOptions::default() });
    assert!(Endpoint::bind(open, 0).await.err().unwrap().message.ends_with("Set `apitoken`."));
}

/// Posts one request, and gives the status, the session id and the body.
fn post(url: &str, session: Option<&str>, method: &str) -> (u16, Option<String>, String) {
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let params = if method == "initialize" { hello } else { json!({"name": "append"}) };
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let mut request = agent.post(url).content_type("application/json");
    if let Some(session) = session {
        request = request.header("Mcp-Session-Id", session);
    }
    let mut reply = request
        .send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string())
        .unwrap();
    let session = reply.headers().get("Mcp-Session-Id").map(|id| id.to_str().unwrap().to_owned());
    (reply.status().as_u16(), session, reply.body_mut().read_to_string().unwrap())
}

async fn listening(stateless: bool) -> String {
    let endpoint = Endpoint::bind(service(true, ServeOptions { stateless, ..ServeOptions::default() }), 0)
        .await
        .unwrap();
    let url = format!("http://{}/mcp", endpoint.address);
    tokio::spawn(endpoint.serve_until(std::future::pending()));
    url
}

#[tokio::test(flavor = "multi_thread")]
async fn fault_16_sessions_are_kept_unless_stateless_and_a_lost_one_gets_404() {
    let url = listening(false).await;
    let session = post(&url, None, "initialize").1.unwrap();
    let (status, _, tools) = post(&url, Some(&session), "tools/list");
    assert_eq!(status, 200);
    assert!(tools.contains(r#""readOnlyHint":false,"destructiveHint":true"#), "{tools}");
    assert!(tools.contains(r#""readOnlyHint":false,"destructiveHint":false"#), "{tools}");
    assert_eq!(post(&listening(false).await, Some(&session), "tools/list").0, 404);

    let url = listening(true).await;
    assert_eq!(post(&url, None, "initialize").1, None);
    assert_eq!(post(&url, Some(&session), "tools/list").0, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_is_owned_by_its_session_and_by_none_when_stateless() {
    let url = listening(false).await;
    let session = post(&url, None, "initialize").1.unwrap();
    assert!(post(&url, Some(&session), "tools/call").2.contains(&format!(r#"{{"owner":"{session}"}}"#)));
    assert!(post(&listening(true).await, Some(&session), "tools/call").2.contains(r#"{"owner":""}"#));
}

#[tokio::test]
async fn the_server_hears_once_of_each_session_that_is_deleted_evicted_or_expired() {
    let fixture = Fixture::default();
    let ended = fixture.ended.clone();
    let needed = fixture.needed.clone();
    let sessions = Sessions::start(Arc::new(Service::new(fixture, ServeOptions::default()).unwrap()));
    let mut all = Vec::new();
    for _ in 0..1024 {
        all.push(sessions.create_session().await.unwrap());
    }
    let ids: Vec<_> = all.iter().map(|(id, _)| id.clone()).collect();
    *needed.lock() = ids[0].to_string();

    all.push(sessions.create_session().await.unwrap());
    sessions.close_session(&ids[9]).await.unwrap();
    sessions.close_session(&ids[9]).await.unwrap();
    sessions.expire(Instant::now()).await;
    assert_eq!(*ended.lock(), [&*ids[1], &*ids[9]]);

    sessions.expire(Instant::now() + MAX_IDLE * 2).await;
    assert_eq!(ended.lock().len(), 1024);
    assert!(sessions.has_session(&ids[0]).await.unwrap() && !sessions.has_session(&ids[2]).await.unwrap());
}
