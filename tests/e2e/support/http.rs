//! A server on a free loopback port.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Stdio};

use serde_json::{Value, json};

use super::{PATIENCE, mini_a};

pub struct HttpServer {
    pub child: Child,
    pub port: u16,
    pub log: BufReader<ChildStderr>,
}

pub struct Response {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{}: {}", self.status, self.body))
    }
}

impl HttpServer {
    /// A later `onport` among `options` wins.
    pub fn start(server: &str, options: &[&str]) -> HttpServer {
        let mut child =
            mini_a(&[&[server, "onport=0"], options].concat()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap());
        let line = (&mut log).lines().map(Result::unwrap).find(|line| line.contains("listening on")).unwrap();
        let port = line.trim_end_matches("/mcp").rsplit(':').next().unwrap().parse().unwrap();
        HttpServer { child, port, log }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(PATIENCE));
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(self.url(path))
            .header("Content-Type", "application/json");
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let agent = config.build().new_agent();
        let response = if method == "GET" {
            agent.run(request.body(()).unwrap())
        } else {
            agent.run(request.body(body).unwrap())
        };
        let (parts, mut body) = response.unwrap().into_parts();
        Response {
            status: parts.status.as_u16(),
            headers: parts.headers,
            body: body.read_to_string().unwrap(),
        }
    }

    pub fn request(&self, headers: &[(&str, &str)], method: &str, params: Value) -> Response {
        self.send(
            "POST",
            "/mcp",
            headers,
            &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
        )
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
