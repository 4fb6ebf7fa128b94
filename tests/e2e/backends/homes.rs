//! The places that a wiki can live in. Tests fill and inspect them directly, and never through the product.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::command;
use super::front::{Behind, Front};
use crate::support::redis::free_port;
use crate::support::services::{self, ACCESS_KEY, SECRET};
use crate::support::{Folder, eventually, installed, run};

pub type Pages = Vec<(String, String)>;

pub fn pages<'p>(pages: impl IntoIterator<Item = (&'p str, &'p str)>) -> Pages {
    pages.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).collect()
}

pub trait Home: Sync {
    fn options(&self) -> Vec<String>;

    fn put(&self, pages: &Pages);

    fn get(&self, path: &str) -> Option<Vec<u8>>;

    fn holds_drafts(&self) -> bool {
        true
    }

    fn text(&self, path: &str) -> Option<String> {
        self.get(path).map(|bytes| String::from_utf8(bytes).unwrap())
    }
}

/// One on a server, in front of which something can be put.
pub trait Served: Home {
    fn port(&self) -> u16;

    fn behind_a_front(&self) -> (Front, Vec<String>) {
        let front = Front::of(Behind::Port(self.port()));
        let options = [self.options(), vec![format!("wikiurl={}", front.url())]].concat();
        (front, options)
    }
}

fn new_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("wiki{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

fn exchange(request: ureq::http::request::Builder, body: &[u8]) -> (u16, Vec<u8>) {
    status_and_body(respond(request, body))
}

fn respond(request: ureq::http::request::Builder, body: &[u8]) -> ureq::http::Response<ureq::Body> {
    static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
    });
    AGENT.run(request.body(body).unwrap()).unwrap()
}

fn status_and_body(mut response: ureq::http::Response<ureq::Body>) -> (u16, Vec<u8>) {
    (response.status().as_u16(), response.body_mut().with_config().limit(1 << 30).read_to_vec().unwrap())
}

impl Home for Folder {
    fn options(&self) -> Vec<String> {
        vec![format!("wikiroot={}", self.path("").display())]
    }

    fn put(&self, pages: &Pages) {
        pages.iter().for_each(|(path, text)| self.write(path, text));
    }

    fn get(&self, path: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(path)).ok()
    }
}

pub fn folder() -> Folder {
    Folder::with([("../unused", "")])
}

pub fn zipped<'f>(files: impl IntoIterator<Item = (&'f str, &'f [u8])>) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, bytes) in files {
        let stored =
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(path, stored).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub struct Archive(pub Folder);

impl Home for Archive {
    fn options(&self) -> Vec<String> {
        vec![format!("wikiroot={}", self.0.path("wiki.zip").display())]
    }

    fn put(&self, pages: &Pages) {
        self.0.write("wiki.zip", zipped(pages.iter().map(|(path, text)| (path.as_str(), text.as_bytes()))));
    }

    fn get(&self, _: &str) -> Option<Vec<u8>> {
        unreachable!("an archive is never written")
    }
}

/// A folder on a static host, with a bundle that `put` publishes anew.
pub struct Site {
    pub folder: Folder,
    url: String,
    server: Option<Child>,
}

impl Site {
    pub fn new() -> (Site, Front) {
        let folder = folder();
        let front = Front::of(Behind::Folder(folder.path("..")));
        (Site { url: format!("{}/wiki", front.url()), folder, server: None }, front)
    }

    pub fn on_pythons_server() -> Site {
        let (folder, port) = (folder(), free_port());
        let mut server = Command::new(installed("venv/bin/python"));
        server.args(["-m", "http.server", "--bind", "127.0.0.1", &port]).current_dir(folder.path(""));
        let server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        eventually("it listens", || std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok());
        Site { folder, url: format!("http://127.0.0.1:{port}/"), server }
    }

    pub fn publish(&self, more: &[&str]) {
        let to = format!("wikiretrievalconfig={}", json!({"bundlePath": self.folder.path("")}));
        let ran =
            run(&mut command("wiki-ops", &self.folder.options(), &[more, &[&to, "--", "reindex"]].concat()));
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    }
}

impl Home for Site {
    fn options(&self) -> Vec<String> {
        vec!["wikibackend=http".to_owned(), format!("wikiurl={}", self.url)]
    }

    fn put(&self, pages: &Pages) {
        self.folder.put(pages);
        self.publish(&[]);
    }

    /// A site is searched through its bundle, which leaves drafts out.
    fn holds_drafts(&self) -> bool {
        false
    }

    fn get(&self, path: &str) -> Option<Vec<u8>> {
        self.folder.get(path)
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.iter_mut().for_each(|server| drop(server.kill().and_then(|()| server.wait())));
    }
}

pub struct Bucket {
    pub name: String,
    port: u16,
}

impl Bucket {
    pub fn new() -> Bucket {
        Bucket::on(services::minio())
    }

    pub fn on(port: u16) -> Bucket {
        let bucket = Bucket { name: new_name(), port };
        assert_eq!(bucket.send("PUT", "", b"").0, 200);
        bucket
    }

    /// `target` follows the bucket's name in the address.
    pub fn send(&self, method: &str, target: &str, body: &[u8]) -> (u16, Vec<u8>) {
        status_and_body(self.exchange(method, target, &[], body))
    }

    pub fn exchange(
        &self,
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> ureq::http::Response<ureq::Body> {
        let url = format!("http://127.0.0.1:{}/{}{target}", self.port, self.name);
        let identity = aws_credential_types::Credentials::new(ACCESS_KEY, SECRET, None, None, "test").into();
        let mut settings = SigningSettings::default();
        (settings.payload_checksum_kind, settings.percent_encoding_mode) =
            (PayloadChecksumKind::XAmzSha256, PercentEncodingMode::Single);
        let params = SigningParams::builder()
            .identity(&identity)
            .region("us-east-1")
            .name("s3")
            .time(SystemTime::now());
        let params = params.settings(settings).build().unwrap().into();
        let signed = sign(
            SignableRequest::new(method, &url, headers.iter().copied(), SignableBody::Bytes(body)).unwrap(),
            &params,
        )
        .unwrap();
        let request = ureq::http::Request::builder().method(method).uri(&url);
        respond(
            signed
                .output()
                .headers()
                .chain(headers.iter().copied())
                .fold(request, |request, (name, value)| request.header(name, value)),
            body,
        )
    }

    pub fn object(&self, method: &str, path: &str, body: &[u8]) -> (u16, Vec<u8>) {
        const ESCAPED: &percent_encoding::AsciiSet =
            &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
        self.send(method, &format!("/wiki/{}", utf8_percent_encode(path, ESCAPED)), body)
    }
}

impl Home for Bucket {
    fn options(&self) -> Vec<String> {
        let Bucket { name, port } = self;
        let all = format!(
            "wikibackend=s3 wikibucket={name} wikiurl=http://127.0.0.1:{port} wikiaccesskey={ACCESS_KEY} wikisecret={SECRET}"
        );
        all.split(' ').map(str::to_owned).collect()
    }

    fn put(&self, pages: &Pages) {
        std::thread::scope(|scope| {
            for some in pages.chunks(pages.len() / 4 + 1) {
                scope.spawn(move || {
                    for (path, text) in some {
                        // SeaweedFS sometimes answers 500 to writes into a new bucket.
                        eventually(path, || self.object("PUT", path, text.as_bytes()).0 == 200);
                    }
                });
            }
        });
    }

    fn get(&self, path: &str) -> Option<Vec<u8>> {
        let (status, bytes) = self.object("GET", path, b"");
        (status == 200).then_some(bytes)
    }
}

impl Served for Bucket {
    fn port(&self) -> u16 {
        self.port
    }
}

/// `put` writes as the original does: with no mapping, and with an `_id` that is not the path.
pub struct Index {
    pub name: String,
    is_native: bool,
}

impl Index {
    pub fn new() -> Index {
        Index { name: new_name(), is_native: false }
    }

    pub fn native() -> Index {
        Index { is_native: true, ..Index::new() }
    }

    pub fn send(&self, method: &str, target: &str, body: &str) -> Value {
        let url = format!("http://127.0.0.1:{}/{}{target}", self.port(), self.name);
        let request =
            ureq::http::Request::builder().method(method).uri(url).header("content-type", "application/json");
        serde_json::from_slice(&exchange(request, body.as_bytes()).1).unwrap()
    }

    pub fn documents(&self, path: &str) -> Vec<Value> {
        let found = self.send(
            "POST",
            "/_search",
            &json!({"query": {"match_phrase": {"path": path}}, "size": 1000}).to_string(),
        );
        found["hits"]["hits"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|hit| hit["_source"]["path"] == path)
            .cloned()
            .collect()
    }
}

impl Home for Index {
    fn options(&self) -> Vec<String> {
        let search = if self.is_native { "native" } else { "local" };
        let all = format!(
            "wikibackend=es wikiprefix={} wikiurl=http://127.0.0.1:{} wikiessearch={search}",
            self.name,
            self.port()
        );
        all.split(' ').map(str::to_owned).collect()
    }

    fn put(&self, pages: &Pages) {
        let lines = |(path, raw): &(String, String)| {
            format!(
                "{}\n{}\n",
                json!({"index": {"_id": format!("#{}", path.chars().take(200).collect::<String>())}}),
                json!({"path": path, "raw": raw})
            )
        };
        assert_eq!(
            self.send("POST", "/_bulk?refresh=true", &pages.iter().map(lines).collect::<String>())["errors"],
            false
        );
    }

    fn get(&self, path: &str) -> Option<Vec<u8>> {
        let documents = self.documents(path);
        assert!(documents.len() < 2, "{path} is there twice");
        Some(documents.first()?["_source"]["raw"].as_str()?.into())
    }
}

impl Served for Index {
    fn port(&self) -> u16 {
        services::opensearch()
    }
}
