//! The person's part of signing in: a page to open, and the redirect that comes back.

use std::process::Stdio;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::text::quoted;
use crate::{Code, Error, Result, child, serve_routes};

/// With `$BROWSER`, or the desktop's own. If that fails, the address has been shown anyway.
pub fn open(address: &str) {
    // The server chose it, and a desktop would hand any other scheme to some program.
    if !Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return;
    }
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        _ => "xdg-open",
    };
    let line = std::env::var("BROWSER").ok().filter(|line| !line.is_empty());
    if let Some((program, words)) =
        shlex::split(line.as_deref().unwrap_or(usual)).unwrap_or_default().split_first()
    {
        let mut command = tokio::process::Command::new(program);
        command.args(words).arg(address).env_clear().envs(child::environment());
        let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}

pub struct Callback {
    pub uri: Url,
    listener: TcpListener,
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

impl Callback {
    pub async fn bind(given: Option<&str>) -> Result<Callback> {
        let failed =
            |error| Error::new(Code::SIGN_IN, format!("Cannot listen for the sign-in's redirect: {error}."));
        let mut uri = Url::parse(given.unwrap_or("http://127.0.0.1:0/callback")).map_err(Error::internal)?;
        let address =
            uri.socket_addrs(|| None).map_err(failed)?.into_iter().min_by_key(|address| address.is_ipv6());
        let listener = TcpListener::bind(address.as_slice()).await.map_err(failed)?;
        let _ = uri.set_port(Some(listener.local_addr().map_err(failed)?.port()));
        Ok(Callback { uri, listener })
    }

    /// The address that the browser is sent back to, after the page at `asked`.
    pub async fn answer(self, asked: &str, timeout: Duration) -> Result<String> {
        let state = Url::parse(asked).ok().and_then(|asked| parameter(&asked, "state"));
        let (base, (sender, mut answers)) = (self.uri, mpsc::channel(1));
        let receive = move |uri: Uri| async move {
            let answer =
                base.join(&uri.to_string()).ok().filter(|answer| parameter(answer, "state") == state);
            match answer.map(|answer| sender.try_send(answer)) {
                Some(_) => (StatusCode::OK, "mini-a has the answer. You can close this page."),
                None => (StatusCode::NOT_FOUND, "This is no answer to mini-a's sign-in."),
            }
        };
        let mut answer = None;
        let answered = async { answer = tokio::time::timeout(timeout, answers.recv()).await.ok().flatten() };
        serve_routes(self.listener, Router::new().fallback(receive), answered).await;
        let late =
            || Error::new(Code::SIGN_IN, format!("Nobody signed in within {} s.", timeout.as_secs_f64()));
        let answer = answer.ok_or_else(late)?;
        match parameter(&answer, "error") {
            Some(error) => {
                Err(Error::new(Code::SIGN_IN, format!("The sign-in was refused with {}.", quoted(&error))))
            }
            None => Ok(answer.into()),
        }
    }
}
