//! An embedding service in each provider's format. Its model knows a few topics, and hashes all other words.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub const KEY: &str = "key-0123456789";
const TOPICS: [&str; 4] = [
    "car automobile vehicle tyre",
    "dog puppy hound kennel",
    "invoice bill payment refund",
    "error failure fault crash",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Well,
    Failing,
    /// It takes the probes and queries, and holds back passages that have the word `held`.
    Holding,
}

pub struct State {
    pub mood: Mood,
    pub width: usize,
    /// Another number is another model.
    pub seed: usize,
    pub texts: Vec<String>,
    /// Each without its body.
    pub requests: Vec<String>,
}

#[derive(Clone)]
pub struct Service {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Service {
    pub fn start() -> Service {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State { mood: Mood::Well, width: 256, seed: 0, texts: Vec::new(), requests: Vec::new() };
        let service = Service {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(state)),
        };
        let own = service.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let own = own.clone();
                std::thread::spawn(move || own.answer(stream));
            }
        });
        service
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn option(&self) -> String {
        format!("embedding=(type: openai, model: topics, key: {KEY}, url: '{}')", self.url)
    }

    /// The texts with `word` that it has embedded since the last time.
    pub fn take_texts(&self, word: &str) -> Vec<String> {
        std::mem::take(&mut self.state().texts).into_iter().filter(|text| text.contains(word)).collect()
    }

    fn answer(&self, mut stream: TcpStream) -> std::io::Result<()> {
        let (mut reader, mut head) = (BufReader::new(stream.try_clone()?), String::new());
        while reader.read_line(&mut head)? > 2 {}
        let size =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
        let body: Value = serde_json::from_reader(reader.take(size))?;
        let single = json!([body["inputText"]]);
        let texts = [&body["input"], &body["texts"], &single].into_iter().find_map(Value::as_array).unwrap();
        let texts: Vec<_> = texts.iter().map(|text| text.as_str().unwrap().to_owned()).collect();
        while self.state().mood == Mood::Holding && texts.iter().any(|text| text.contains("held")) {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let mut state = self.state();
        let vectors: Vec<_> = texts.iter().map(|text| vector(text, &state)).collect();
        let numbered = vectors
            .iter()
            .enumerate()
            .rev()
            .map(|(index, vector)| json!({"index": index, "embedding": vector}));
        let (status, reply) = match head.split(' ').nth(1).unwrap() {
            _ if state.mood == Mood::Failing => (500, json!({"error": {"message": format!("no {KEY}")}})),
            _ if texts.iter().any(|text| text.contains("unspeakable")) => {
                (400, json!({"error": {"message": "refused"}}))
            }
            _ if texts.iter().any(|text| text.contains("indigestible")) => (500, json!({})),
            "/v1/embeddings" => (200, json!({"data": Value::from_iter(numbered)})),
            "/api/embed" | "/model/cohere.embed-english-v3/invoke" => (200, json!({"embeddings": vectors})),
            "/model/amazon.titan-embed-text-v2%3A0/invoke" => (200, json!({"embedding": vectors[0]})),
            _ => (404, json!({})),
        };
        state.texts.extend(texts.into_iter().filter(|_| status == 200));
        state.requests.push(head);
        drop(state);
        let reply = reply.to_string();
        write!(
            stream,
            "HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{reply}",
            reply.len()
        )
    }
}

fn vector(text: &str, state: &State) -> Vec<f32> {
    let mut vector = vec![0.0; state.width];
    for word in text.to_lowercase().split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2) {
        let topic = TOPICS.iter().position(|words| words.split(' ').any(|own| own == word));
        let hash = word.bytes().fold(7, |hash, byte| (hash * 31 + usize::from(byte)) % 1_000_003);
        let (place, weight) =
            topic.map_or((TOPICS.len() + hash % (state.width - TOPICS.len()), 1.0), |topic| (topic, 4.0));
        vector[(place + state.seed) % state.width] += weight;
    }
    vector
}
