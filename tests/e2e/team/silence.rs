//! AURA's two limits on a model's silence.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

const FIRST: &str = "FIRST_CHUNK_TIMEOUT_SECS";
const INACTIVITY: &str = "STREAM_INACTIVITY_TIMEOUT_SECS";

/// Events, each after its pause in milliseconds.
type Paced = Vec<(u64, Value)>;

fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn answer() -> Value {
    json!({"choices": [{"index": 0, "delta": {"content": "Done."}, "finish_reason": "stop"}]})
}

/// One chat with a model that sends `replies` in turn. Returns the response, and how often the model was asked.
fn chat(replies: Vec<Paced>, more: &str, variables: &[(&str, &str)]) -> (Response, usize) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    std::thread::spawn(move || {
        for (reply, mut stream) in replies.into_iter().zip(listener.incoming().flatten()) {
            count.fetch_add(1, Ordering::Relaxed);
            std::thread::spawn(move || {
                stream.read_exact(&mut [0])?;
                write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n"
                )?;
                for (pause, event) in reply {
                    std::thread::sleep(Duration::from_millis(pause));
                    write!(stream, "data: {event}\n\n")?;
                }
                stream.shutdown(std::net::Shutdown::Write)?;
                stream.read_to_end(&mut Vec::new())
            });
        }
    });
    let (_folder, server) = serve_file(&url, more, variables);
    let response = post(&server, "/v1/chat/completions", &[], said(&json!([])));
    (response, asked.load(Ordering::Relaxed))
}

#[test]
fn the_inactivity_limit_starts_at_the_first_token() {
    let of_file = "[orchestration]\nenabled = true\ntimeouts = { stream_inactivity_timeout_secs = 1 }";
    for (more, variable) in [("", (INACTIVITY, "1")), (of_file, (FIRST, "90"))] {
        let late = vec![(0, delta(json!({"role": "assistant", "content": ""}))), (1500, answer())];
        let (response, asked) = chat(vec![late], more, &[variable]);
        assert_eq!((response.status, asked), (200, 1), "{}", response.body);

        let stalled = vec![(0, delta(json!({"reasoning_content": "Hm."}))), (20_000, answer())];
        let (response, asked) = chat(vec![stalled, vec![(0, answer())]], more, &[variable]);
        assert_eq!((response.status, asked), (504, 1), "{}", response.body);
        assert_has(&response.body, &["silent for 1 s"]);
    }
}

#[test]
fn the_first_limit_ends_at_the_first_token() {
    let paused = vec![(0, delta(json!({"content": "Well. "}))), (1500, answer())];
    let (response, asked) = chat(vec![paused], "", &[(FIRST, "1")]);
    assert_eq!((response.status, asked), (200, 1), "{}", response.body);
}

#[test]
fn a_failure_after_long_reasoning_is_no_silence_and_is_tried_again() {
    let mut failing = vec![(250, delta(json!({"reasoning_content": "Hm. "}))); 10];
    failing.push((0, json!({"error": {"message": "Overloaded", "code": 503}})));
    let (response, asked) = chat(vec![failing, vec![(0, answer())]], "", &[(FIRST, "2"), (INACTIVITY, "2")]);
    assert_eq!((response.status, asked), (200, 2), "{}", response.body);
}
