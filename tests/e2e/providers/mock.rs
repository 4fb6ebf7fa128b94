//! The loopback server that a provider's mock runs in, and the executable pointed at it.
//!
//! The server is also the executable's HTTP proxy, and forwards nothing. So a mock can stand for a host whose name
//! decides what the agent does, and no request can leave loopback.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::script::{Prompt, Script};
use crate::agent::empty;
use crate::support::{Folder, Ran, run};

pub const KEY: &str = "key-0123456789";

/// A reply, or a refusal. A refusal within a stream has the status 200.
pub type Answer = Result<Reply, Reply>;

pub trait Provider: Send + 'static {
    /// The key's variable, and what leads the executable to a mock at the URL `loopback`.
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)>;

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer;
}

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    headers: Vec<(String, String)>,
    pub body: Value,
}

impl Request {
    /// Empty if there is none.
    pub fn header(&self, wanted: &str) -> &str {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map_or("", |(_, value)| value)
    }

    pub fn has_bearer_key(&self) -> bool {
        self.header("authorization") == format!("Bearer {KEY}")
    }

    pub fn tokens(&self) -> usize {
        self.body.to_string().len() / 4
    }

    fn read(stream: &TcpStream) -> Option<Request> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first_line = lines.next()?;
        let headers = lines
            .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned())))
            .collect();
        let mut words = first_line.split(' ');
        let method = words.next()?.to_owned();
        let mut target = words.next()?;
        // A proxy is sent the whole URL.
        if let Some(rest) = target.strip_prefix("http://") {
            target = &rest[rest.find('/')?..];
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
        let mut request = Request { method, path, query: query.to_owned(), headers, body: Value::Null };
        let mut body = vec![0; request.header("content-length").parse().unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        request.body = serde_json::from_slice(&body).unwrap_or_default();
        Some(request)
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    /// The body before it was framed.
    pub events: Vec<Value>,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Reply {
        Reply { status, ..Reply::stream("application/json", vec![body], |body| body.to_string().into()) }
    }

    pub fn stream(content_type: &str, events: Vec<Value>, frame: impl Fn(&Value) -> Vec<u8>) -> Reply {
        let body = events.iter().flat_map(frame).collect();
        Reply { status: 200, headers: format!("content-type: {content_type}\r\n"), body, events }
    }

    /// Server-sent events, each named after its `type` if it has one.
    pub fn events(events: Vec<Value>) -> Reply {
        Reply::stream("text/event-stream", events, |event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n").into(),
            None => format!("data: {event}\n\n").into(),
        })
    }

    pub fn between(self, before: &str, after: &str) -> Reply {
        Reply { body: [before.as_bytes(), &self.body, after.as_bytes()].concat(), ..self }
    }

    pub fn with_header(self, name: &str, value: &str) -> Reply {
        Reply { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    fn write(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let Reply { status, headers, body, .. } = self;
        let length = body.len();
        let head =
            format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {length}\r\n\r\n");
        stream.write_all(&[head.as_bytes(), body].concat())
    }
}

#[derive(Clone)]
pub struct Exchange {
    pub request: Request,
    pub answer: Answer,
}

struct State {
    provider: Box<dyn Provider>,
    script: Script,
    exchanges: Vec<Exchange>,
}

impl State {
    fn reply_to(&mut self, request: Request) -> Reply {
        let answer = match request.method.as_str() {
            "CONNECT" => Err(Reply::json(403, format!("No tunnel to {}.", request.path).into())),
            _ => self.provider.answer(&request, &mut self.script),
        };
        self.exchanges.push(Exchange { request, answer: answer.clone() });
        answer.unwrap_or_else(|refusal| refusal)
    }
}

pub struct Mock {
    pub folder: Folder,
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start(provider: impl Provider, script: Script) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state =
            Arc::new(Mutex::new(State { provider: Box::new(provider), script, exchanges: Vec::new() }));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || {
                    let request = Request::read(&stream)?;
                    let reply = state.lock().unwrap().reply_to(request);
                    reply.write(&stream).ok()
                });
            }
        });
        Mock { folder: empty(), url, state }
    }

    /// The executable with the mock as its proxy, and none of the provider's variables.
    pub fn command_without_key(&self, words: &[&str]) -> Command {
        let mut command = self.folder.command(words);
        command.current_dir(self.folder.path("")).env("HOME", self.folder.path("home"));
        command.env("HTTP_PROXY", &self.url).env("HTTPS_PROXY", &self.url);
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.command_without_key(words);
        command.envs(self.state.lock().unwrap().provider.variables(&self.url));
        command
    }

    pub fn run(&self, words: &[&str]) -> Ran {
        run(&mut self.command(words))
    }

    /// The answer of a run that must end well.
    #[track_caller]
    pub fn answer(&self, words: &[&str]) -> String {
        let ran = self.run(words);
        assert_eq!(ran.code, 0, "{}\nRefusals: {:#?}", ran.stderr, self.refusals());
        ran.stdout.trim_end().to_owned()
    }

    /// The message of a run that must fail.
    #[track_caller]
    pub fn failure(&self, words: &[&str]) -> String {
        let ran = self.run(words);
        assert_eq!((ran.code, ran.stdout.as_str()), (1, ""), "{}", ran.stderr);
        ran.stderr
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.state.lock().unwrap().exchanges.clone()
    }

    pub fn last_request(&self) -> Request {
        self.exchanges().pop().unwrap().request
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        self.state.lock().unwrap().script.prompts.clone()
    }

    pub fn last_prompt(&self) -> Prompt {
        self.prompts().pop().unwrap()
    }

    pub fn overflows(&self) -> usize {
        self.state.lock().unwrap().script.overflows
    }

    /// The body of each refusal, or its last event.
    pub fn refusals(&self) -> Vec<String> {
        let refusals = self.exchanges().into_iter().filter_map(|exchange| exchange.answer.err());
        refusals.map(|refusal| refusal.events.last().unwrap().to_string()).collect()
    }

    #[track_caller]
    pub fn assert_refused_only_overflows(&self) {
        assert_eq!(self.refusals().len(), self.overflows(), "{:#?}", self.refusals());
    }
}

/// Empty unless `value` is a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Empty unless `value` is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A string, or the `text` of each block in a list.
pub fn joined_text(content: &Value) -> String {
    match content.as_str() {
        Some(whole) => whole.to_owned(),
        None => items(content).iter().map(|block| text(&block["text"])).collect(),
    }
}

pub fn number(value: &Value) -> Option<usize> {
    value.as_u64().map(|number| number as usize)
}

/// A stream splits texts and arguments anywhere.
pub fn halves(whole: &str) -> [&str; 2] {
    whole.split_at(whole.floor_char_boundary(whole.len() / 2)).into()
}

/// Stands in for a signature. It is valid Base64, and does not depend on the order of an object's keys.
pub fn digest(signed: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    signed.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The rule for tools' names that OpenAI, Anthropic and Bedrock share.
pub fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}
