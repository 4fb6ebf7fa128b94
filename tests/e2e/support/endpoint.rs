//! An HTTP service on loopback whose replies a test writes, and which keeps what it was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone)]
pub struct Received {
    head: String,
    pub body: Vec<u8>,
}

impl Received {
    pub fn path(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub struct Endpoint {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Endpoint {
    /// With the status 0, it hangs up without a reply.
    pub fn answering(answer: impl Fn(&Received) -> (u16, Value) + Send + Sync + 'static) -> Endpoint {
        Endpoint::answering_with_headers(move |received| {
            let (status, body) = answer(received);
            (status, Vec::new(), body)
        })
    }

    pub fn answering_with_headers(
        answer: impl Fn(&Received) -> (u16, Vec<(&'static str, String)>, Value) + Send + Sync + 'static,
    ) -> Endpoint {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let endpoint =
            Endpoint { url: format!("http://{}", listener.local_addr().unwrap()), received: Arc::default() };
        let all = endpoint.received.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (all, answer) = (all.clone(), answer.clone());
                std::thread::spawn(move || {
                    let received = read(&stream)?;
                    all.lock().unwrap().push(received.clone());
                    let (status, headers, body) =
                        Some(answer(&received)).filter(|(status, ..)| *status > 0)?;
                    let headers: String =
                        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                    let body = if body.is_null() { String::new() } else { body.to_string() };
                    let head =
                        format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: application/json");
                    write!(stream, "{head}\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()).ok()
                });
            }
        });
        endpoint
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Received> {
    let (mut reader, mut received) =
        (BufReader::new(stream), Received { head: String::new(), body: Vec::new() });
    while !received.head.ends_with("\r\n\r\n") {
        reader.read_line(&mut received.head).ok().filter(|count| *count > 0)?;
    }
    received.body = vec![0; received.header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut received.body).ok().map(|()| received)
}
