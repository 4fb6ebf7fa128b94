//! A model endpoint in OpenAI's format that follows a script, and keeps what it was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

pub const KEY: &str = "key-0123456789";

#[derive(Clone)]
pub enum Say {
    Text(String),
    /// Names, and arguments as they are written. Their pieces are sent interleaved.
    Calls(Vec<(String, String)>),
    /// With more header lines, and a body.
    Status(u16, &'static str, &'static str),
    /// The connection ends after this text.
    Cut(&'static str),
    /// It stops at the limit on tokens.
    Unfinished(&'static str),
    Silence,
    /// A piece of text every 150 ms.
    Slowly(&'static [&'static str]),
    /// What it says depends on the request.
    With(fn(&Sent) -> Say),
}

pub fn text(text: impl ToString) -> Say {
    Say::Text(text.to_string())
}

pub fn call(name: &str, arguments: Value) -> Say {
    calls([(name, arguments)])
}

pub fn calls<'n>(all: impl IntoIterator<Item = (&'n str, Value)>) -> Say {
    Say::Calls(all.into_iter().map(|(name, arguments)| (name.to_owned(), arguments.to_string())).collect())
}

#[derive(Clone)]
pub struct Sent {
    pub head: String,
    pub body: Value,
}

impl Sent {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    pub fn system(&self) -> &str {
        self.messages()[0]["content"].as_str().unwrap()
    }

    pub fn last(&self) -> &str {
        self.messages().last().unwrap()["content"].as_str().unwrap_or_default()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }

    pub fn results(&self) -> Vec<&str> {
        self.messages()
            .iter()
            .filter(|message| message["role"] == "tool")
            .map(|message| message["content"].as_str().unwrap())
            .collect()
    }

    pub fn has(&self, text: &str) -> bool {
        self.messages()
            .iter()
            .any(|message| message["content"].as_str().is_some_and(|own| own.contains(text)))
    }

    /// Each call has one result, right after it, and no result lacks its call.
    fn assert_paired(&self) {
        let mut due = Vec::<&Value>::new();
        for message in self.messages() {
            if message["role"] == "tool" {
                assert!(!due.is_empty() && *due.remove(0) == message["tool_call_id"], "{:#}", self.body);
            } else {
                assert!(due.is_empty(), "{:#}", self.body);
                due.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
            }
        }
        assert!(due.is_empty(), "{:#}", self.body);
    }
}

pub struct Model {
    pub url: String,
    sent: Arc<Mutex<Vec<Sent>>>,
}

impl Model {
    /// Past the script's end, it refuses.
    pub fn saying(script: impl IntoIterator<Item = Say>) -> Model {
        let script: Vec<_> = script.into_iter().collect();
        Model::serving(move |number, _| {
            script.get(number).cloned().unwrap_or(Say::Status(400, "", "The script has ended."))
        })
    }

    pub fn always(say: Say) -> Model {
        Model::serving(move |_, _| say.clone())
    }

    pub fn choosing(choose: impl Fn(&Sent) -> Say + Send + Sync + 'static) -> Model {
        Model::serving(move |_, sent| choose(sent))
    }

    fn serving(script: impl Fn(usize, &Sent) -> Say + Send + Sync + 'static) -> Model {
        let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(script));
        let model = Model { url: format!("http://{}", listener.local_addr().unwrap()), sent: Arc::default() };
        let all = model.sent.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (all, script) = (all.clone(), script.clone());
                std::thread::spawn(move || {
                    let sent = read(&stream)?;
                    let number = {
                        let mut all = all.lock().unwrap();
                        all.push(sent.clone());
                        all.len() - 1
                    };
                    answer(&stream, script(number, &sent), &sent, number).ok()
                });
            }
        });
        model
    }

    /// `more` is further keys of the definition, each after a comma.
    pub fn definition(&self, more: &str) -> String {
        format!("(type: openai, model: scripted, key: {KEY}, url: '{}'{more})", self.url)
    }

    pub fn sent(&self) -> Vec<Sent> {
        let all = self.sent.lock().unwrap().clone();
        all.iter().for_each(Sent::assert_paired);
        all
    }
}

fn read(stream: &TcpStream) -> Option<Sent> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|count| *count > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body).ok()?;
    Some(Sent { head, body: serde_json::from_slice(&body).ok()? })
}

fn answer(mut stream: &TcpStream, say: Say, sent: &Sent, number: usize) -> std::io::Result<()> {
    match say {
        Say::With(choose) => return answer(stream, choose(sent), sent, number),
        Say::Status(status, headers, message) => {
            let body = json!({"error": {"message": message}}).to_string();
            return write!(
                stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
        _ => {
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n")?
        }
    }
    let mut send =
        |delta: Value| write!(stream, "data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}));
    let mut finish = "stop";
    match say {
        Say::Text(text) => text.split_inclusive(' ').try_for_each(|piece| send(json!({"content": piece})))?,
        Say::Cut(text) => return send(json!({"content": text})),
        Say::Unfinished(text) => finish = send(json!({"content": text})).map(|()| "length")?,
        Say::Silence => return stream.read(&mut [0]).map(drop),
        Say::Slowly(pieces) => {
            for piece in pieces {
                std::thread::sleep(Duration::from_millis(150));
                send(json!({"content": piece}))?;
            }
        }
        Say::Calls(calls) => {
            finish = "tool_calls";
            for half in [0, 1] {
                for (index, (name, arguments)) in calls.iter().enumerate() {
                    let (start, end) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
                    let first = json!({"index": index, "id": format!("c{number}-{index}"), "type": "function", "function": {"name": name, "arguments": start}});
                    send(
                        json!({"tool_calls": [if half == 0 { first } else { json!({"index": index, "function": {"arguments": end}}) }]}),
                    )?;
                }
            }
        }
        Say::With(_) | Say::Status(..) => {}
    }
    let end = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}});
    write!(stream, "data: {end}\n\ndata: [DONE]\n\n")
}
