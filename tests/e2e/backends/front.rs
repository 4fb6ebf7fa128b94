//! A small HTTP server that stands in front of a folder or of a real server, and fails on request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use percent_encoding::percent_decode_str;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Pass,
    /// The connection is closed.
    Drop,
    Hang,
    Slow(Duration),
    Status(u16),
    /// It is answered with this body, and not passed on.
    Body(&'static str),
    /// It is passed on, and the answer is not.
    LoseAnswer,
    /// It is passed on without `If-Match` and `If-None-Match`.
    Unconditional,
}

type Rule = Box<dyn FnMut(&str) -> Fate + Send>;

struct State {
    rule: Rule,
    requests: Vec<String>,
}

pub enum Behind {
    Folder(PathBuf),
    Port(u16),
}

#[derive(Clone)]
pub struct Front {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Front {
    pub fn of(behind: Behind) -> Front {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State { rule: Box::new(|_| Fate::Pass), requests: Vec::new() };
        let front = Front { port: listener.local_addr().unwrap().port(), state: Arc::new(Mutex::new(state)) };
        let (serving, behind) = (front.clone(), Arc::new(behind));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (front, behind) = (serving.clone(), behind.clone());
                std::thread::spawn(move || front.answer(stream, &behind));
            }
        });
        front
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The rule gets each request with its body.
    pub fn decide(&self, rule: impl FnMut(&str) -> Fate + Send + 'static) {
        self.state.lock().unwrap().rule = Box::new(rule);
    }

    pub fn always(&self, fate: Fate) {
        self.decide(move |_| fate);
    }

    /// The heads of those since the last time.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    fn answer(&self, mut client: TcpStream, behind: &Behind) -> io::Result<()> {
        let (mut reader, mut head) = (BufReader::new(client.try_clone()?), String::new());
        while reader.read_line(&mut head)? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let fate = {
            let mut state = self.state.lock().unwrap();
            state.requests.push(head.clone());
            (state.rule)(&format!("{head}{}", String::from_utf8_lossy(&body)))
        };
        match fate {
            Fate::Drop => return Ok(()),
            Fate::Hang => return reader.read(&mut [0]).map(drop),
            Fate::Status(status) => return reply(&mut client, status, b"", false),
            Fate::Body(body) => return reply(&mut client, 200, body.as_bytes(), false),
            Fate::Slow(delay) => std::thread::sleep(delay),
            Fate::Pass | Fate::LoseAnswer | Fate::Unconditional => {}
        }
        match behind {
            Behind::Folder(root) => {
                let target = head.split([' ', '?']).nth(1).unwrap_or_default().replace('+', " ");
                let file = std::fs::read(
                    root.join(percent_decode_str(&target).decode_utf8_lossy().trim_start_matches('/')),
                );
                reply(
                    &mut client,
                    if file.is_ok() { 200 } else { 404 },
                    &file.unwrap_or_default(),
                    head.starts_with("HEAD"),
                )
            }
            Behind::Port(port) => {
                let is_dropped = |line: &&str| {
                    fate == Fate::Unconditional
                        && (line.starts_with("if-") || line.starts_with("authorization"))
                };
                let head: String = head
                    .trim_end()
                    .lines()
                    .filter(|line| !is_dropped(line))
                    .map(|line| format!("{line}\r\n"))
                    .collect();
                let mut server = TcpStream::connect(("127.0.0.1", *port))?;
                server.write_all(&[head.as_bytes(), b"connection: close\r\n\r\n", &body].concat())?;
                let mut answer = Vec::new();
                server.read_to_end(&mut answer)?;
                if fate == Fate::LoseAnswer { Ok(()) } else { client.write_all(&answer) }
            }
        }
    }
}

fn reply(client: &mut TcpStream, status: u16, body: &[u8], is_head: bool) -> io::Result<()> {
    let tag = std::hash::BuildHasher::hash_one(
        &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default(),
        body,
    );
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\netag: \"{tag}\"\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    client.write_all(&[head.as_bytes(), if is_head { b"" } else { body }].concat())
}
