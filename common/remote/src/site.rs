//! Files on a static host. It can be neither listed nor written.

use std::io;

use async_trait::async_trait;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, DATE, ETAG, HeaderName, LAST_MODIFIED, RETRY_AFTER};
use reqwest::{Client, Method, Response};
use tokio::sync::OnceCell;

use crate::fault::{self, Fault, for_one};
use crate::patience::{Patience, in_parallel};
use crate::{Backend, Listed, Login, Object, Objects, Outcome, Url, Write, shown};

/// `+` too, which S3 would take for a space.
pub const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct SiteOptions {
    /// Keys are paths below it, and the empty key is this address itself.
    pub base: Url,
    pub login: Login,
    pub accepts_any_certificate: bool,
}

pub struct Site {
    options: SiteOptions,
    patience: Patience,
    client: OnceCell<Client>,
}

impl Site {
    pub fn new(options: SiteOptions, patience: Patience) -> Site {
        Site { options, patience, client: OnceCell::new() }
    }

    fn url(&self, key: &str) -> Url {
        let mut url = self.options.base.clone();
        if !key.is_empty() {
            url.set_path(&format!(
                "{}/{}",
                url.path().trim_end_matches('/'),
                utf8_percent_encode(key, ESCAPED)
            ));
        }
        url
    }

    async fn send(&self, method: Method, key: &str) -> io::Result<Response> {
        let connect = || async {
            common::http::following(&self.options.base, |builder| {
                builder.tls_danger_accept_invalid_certs(self.options.accepts_any_certificate)
            })
        };
        let client = self.client.get_or_try_init(connect).await.map_err(io::Error::other)?;
        let request = client.request(method, self.url(key));
        let request = match &self.options.login {
            Login { user: Some(user), secret } => {
                request.basic_auth(user.expose(), secret.as_ref().map(|secret| secret.expose()))
            }
            Login { user: None, secret: Some(token) } => request.bearer_auth(token.expose()),
            Login { user: None, secret: None } => request,
        };
        request.send().await.map_err(|error| fault::unreachable(&self.location(key), &error.without_url()))
    }

    fn judge(&self, key: &str, response: Response) -> Result<Option<Response>, Fault> {
        match response.status().as_u16() {
            200 => Ok(Some(response)),
            404 | 410 => Ok(None),
            status => Err(fault::of_status(&self.location(key), status, "", header(&response, RETRY_AFTER))),
        }
    }

    async fn get_one(&self, key: &str, limit: u64) -> io::Result<Option<Object>> {
        let place = self.location(key);
        let attempt = || async {
            let mut download = self.patience.download(&place, limit);
            let response = download.step(self.send(Method::GET, key)).await??;
            let Some(mut response) = self.judge(key, response)? else { return Ok(None) };
            download.expect(response.content_length().unwrap_or_default())?;
            let cut = |error: reqwest::Error| fault::unreachable(&place, &error.without_url());
            while let Some(part) = download.step(response.chunk()).await?.map_err(cut)? {
                download.add(&part)?;
            }
            // A host for single-page applications answers any path with its front page.
            let is_front_page = header(&response, CONTENT_TYPE)
                .is_some_and(|kind| kind.starts_with("text/html"))
                && download
                    .bytes
                    .trim_ascii_start()
                    .get(..14)
                    .is_some_and(|start| start.eq_ignore_ascii_case(b"<!doctype html"));
            Ok((!is_front_page).then(|| Object { version: version(&response), bytes: download.bytes }))
        };
        self.patience.retry(attempt).await
    }
}

#[async_trait]
impl Backend for Site {
    fn name(&self) -> &'static str {
        "http"
    }

    fn location(&self, key: &str) -> String {
        shown(&self.url(key)).to_owned()
    }

    async fn list(&self, _: &str) -> io::Result<Vec<Listed>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The version is empty if the host gives none that can be relied on.
    async fn stat(&self, key: &str) -> io::Result<Option<Listed>> {
        let attempt = || async {
            let mut response = self.send(Method::HEAD, key).await?;
            // A signed address is good for one method only. The body is never read.
            if matches!(response.status().as_u16(), 403 | 405 | 501) {
                response = self.send(Method::GET, key).await?;
            }
            self.judge(key, response)
        };
        let response = self.patience.request(&self.location(key), 0, attempt).await?;
        Ok(response.map(|response| Listed {
            key: key.to_owned(),
            version: version(&response),
            size: header(&response, CONTENT_LENGTH).and_then(|size| size.parse().ok()).unwrap_or_default(),
        }))
    }

    async fn get(&self, keys: &[&str], limit: u64) -> io::Result<Objects> {
        let mut requests = Vec::new();
        for key in keys {
            requests.push(async move { for_one(self.get_one(key, limit).await) });
        }
        in_parallel(requests).await
    }

    async fn write(&self, _: &[Write<'_>]) -> io::Result<Vec<Outcome>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn version(response: &Response) -> String {
    // A file that changed within this second may change again without its time showing it.
    let settled = || header(response, LAST_MODIFIED).filter(|time| Some(*time) != header(response, DATE));
    header(response, ETAG).or_else(settled).unwrap_or_default().to_owned()
}
