//! A web site on loopback, which can also stall and never end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Site {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

#[derive(Clone)]
pub enum Reply {
    /// A status, header lines and a body.
    Whole(u16, String, Vec<u8>),
    Stall,
    Endless,
    /// Made from the request.
    By(fn(&str) -> Reply),
}

impl Reply {
    pub fn of(content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
        Reply::Whole(200, format!("Content-Type: {content_type}\r\n"), body.into())
    }

    pub fn html(body: impl Into<Vec<u8>>) -> Reply {
        Reply::of("text/html", body)
    }

    pub fn status(status: u16) -> Reply {
        Reply::Whole(status, String::new(), Vec::new())
    }

    pub fn redirect(status: u16, to: &str) -> Reply {
        Reply::Whole(status, format!("Location: {to}\r\n"), Vec::new())
    }
}

impl Site {
    /// Any other path is a 404.
    pub fn of<P: Into<String>>(pages: impl IntoIterator<Item = (P, Reply)>) -> Site {
        let pages: Arc<Vec<(String, Reply)>> =
            Arc::new(pages.into_iter().map(|(path, reply)| (path.into(), reply)).collect());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Site { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = site.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (pages, requests) = (pages.clone(), requests.clone());
                std::thread::spawn(move || answer(stream, &pages, &requests));
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Each as it was sent, but for those of robots.txt.
    pub fn requests(&self) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| !request.contains("/robots.txt "))
            .cloned()
            .collect()
    }

    pub fn is_untouched(&self) -> bool {
        self.requests.lock().unwrap().is_empty()
    }
}

fn answer(
    mut stream: TcpStream,
    pages: &[(String, Reply)],
    requests: &Mutex<Vec<String>>,
) -> std::io::Result<()> {
    let (mut reader, mut request) = (BufReader::new(stream.try_clone()?), String::new());
    while reader.read_line(&mut request)? > 2 {}
    let size =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    reader.by_ref().take(size).read_to_string(&mut request)?;
    let path = request.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    let reply = match pages.iter().find(|(own, _)| *own == path) {
        Some((_, Reply::By(make))) => make(&request),
        found => found.map_or(Reply::status(404), |(_, reply)| reply.clone()),
    };
    requests.lock().unwrap().push(request);
    match &reply {
        Reply::By(_) => Ok(()),
        Reply::Whole(status, headers, body) => {
            write!(
                stream,
                "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            )?;
            stream.write_all(body)
        }
        Reply::Stall => write!(stream, "HTTP/1.1 200 OK\r\n\r\nstart")
            .and_then(|()| reader.read_line(&mut String::new()).map(drop)),
        Reply::Endless => {
            write!(stream, "HTTP/1.1 200 OK\r\n\r\n")?;
            loop {
                stream.write_all(&[b'#'; 4096])?;
            }
        }
    }
}
