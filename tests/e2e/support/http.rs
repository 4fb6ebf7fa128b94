//! A server on a free loopback port.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{PATIENCE, mini_a};

pub struct HttpServer {
    pub child: Child,
    pub port: u16,
    log: Arc<Mutex<String>>,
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
    pub fn start(server: &str, options: &[&str]) -> HttpServer {
        HttpServer::spawn(&mut mini_a(&[&[server, "onport=0"], options].concat()))
    }

    pub fn spawn(command: &mut Command) -> HttpServer {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::<Mutex<String>>::default();
        let written = log.clone();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut lines = lines.inspect(move |line| *written.lock().unwrap() += &format!("{line}\n"));
        let line = lines
            .find(|line| line.contains("listening on"))
            .unwrap_or_else(|| panic!("{}", log.lock().unwrap()));
        std::thread::spawn(move || lines.count());
        HttpServer {
            child,
            port: line
                .trim_end_matches("mcp")
                .trim_end_matches('/')
                .rsplit(':')
                .next()
                .unwrap()
                .parse()
                .unwrap(),
            log,
        }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// The result of a call made with `token`, or its error object.
    pub fn attempt(&self, token: &str, tool: &str, arguments: Value) -> Result<Value, Value> {
        let call = json!({"name": tool, "arguments": arguments});
        let reply = self.request(&[("Authorization", &format!("Bearer {token}"))], "tools/call", call).json();
        let value = serde_json::from_str(
            reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}")),
        )
        .unwrap();
        if reply["result"]["isError"] == true { Err(value) } else { Ok(value) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        send(method, &self.url(path), headers, body)
    }

    /// The name and the data of each event of a streamed reply, as it comes.
    pub fn events(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: &Value,
    ) -> impl Iterator<Item = (String, Value)> + use<> {
        let (parts, body) = open("POST", &self.url(path), headers, &body.to_string()).into_parts();
        assert_eq!(parts.headers["content-type"], "text/event-stream", "{}", parts.status);
        let mut lines = BufReader::new(body.into_reader()).lines().map_while(Result::ok);
        std::iter::from_fn(move || {
            let event: Vec<_> = lines
                .by_ref()
                .skip_while(|line| line.is_empty() || line.starts_with(':'))
                .take_while(|line| !line.is_empty())
                .collect();
            let field = |name| event.iter().find_map(|line| line.strip_prefix(name));
            let data = field("data: ")?;
            Some((
                field("event: ").unwrap_or_default().to_owned(),
                serde_json::from_str(data).unwrap_or_else(|_| data.into()),
            ))
        })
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

fn open(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> ureq::http::Response<ureq::Body> {
    let config =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
    let mut request =
        ureq::http::Request::builder().method(method).uri(url).header("Content-Type", "application/json");
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let agent = config.build().new_agent();
    let response = if method == "GET" {
        agent.run(request.body(()).unwrap())
    } else {
        agent.run(request.body(body).unwrap())
    };
    response.unwrap()
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Response {
    let (parts, mut body) = open(method, url, headers, body).into_parts();
    Response { status: parts.status.as_u16(), headers: parts.headers, body: body.read_to_string().unwrap() }
}
