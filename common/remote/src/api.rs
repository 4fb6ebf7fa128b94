//! A service that takes JSON and answers in JSON. Its requests must be safe to repeat.

use std::io;
use std::time::Duration;

use common::credentials::Redactor;
use common::http;
use common::options::Secret;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::fault::{self, Fault};
use crate::patience::Patience;
use crate::{Url, shown, wait};

const MAX_REPLY_BYTES: u64 = 64 << 20;

pub struct JsonApi {
    base: Url,
    /// With the name of its header.
    key: Option<(&'static str, Secret)>,
    patience: Patience,
    client: OnceCell<Client>,
}

impl JsonApi {
    pub fn new(base: Url, key: Option<(&'static str, Secret)>, timeout: Duration) -> JsonApi {
        JsonApi { base, key, patience: Patience::new(timeout), client: OnceCell::new() }
    }

    /// `path` may have a query. A 404 is `NotFound`, and a 409 `AlreadyExists`.
    pub fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> io::Result<T> {
        let place = shown(&self.base).trim_end_matches('/');
        let connect = || async { http::builder_for(&self.base).build() };
        let attempt = || async {
            let client = self.client.get_or_try_init(connect).await.map_err(io::Error::other)?;
            let mut request = client.request(method.clone(), format!("{place}/{path}"));
            if let Some((header, key)) = &self.key {
                request = request.header(*header, key.expose());
            }
            if !body.is_null() {
                request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
            }
            let cut = |error: reqwest::Error| fault::unreachable(place, &error.without_url());
            let mut download = self.patience.download(place, MAX_REPLY_BYTES);
            let mut response = download.step(request.send()).await?.map_err(cut)?;
            while let Some(part) = download.step(response.chunk()).await?.map_err(cut)? {
                download.add(&part)?;
            }
            match response.status().as_u16() {
                200 => Ok(download.bytes),
                status => Err(self.refusal(place, status, &download.bytes)),
            }
        };
        serde_json::from_slice(&wait(self.patience.retry(attempt))?)
            .map_err(|_| io::Error::other(format!("{place} sent an answer that is not understood")))
    }

    fn refusal(&self, place: &str, status: u16, body: &[u8]) -> Fault {
        let said = common::text::one_line(&String::from_utf8_lossy(body));
        let said = Redactor::new(self.key.iter().map(|(_, key)| key.expose())).text(&said);
        let fault = fault::of_status(place, status, &said, None);
        match status {
            401 | 403 => fault::misconfigured(format!("{place} does not accept the key ({status})")).into(),
            404 => io::Error::new(io::ErrorKind::NotFound, fault.error).into(),
            409 => io::Error::new(io::ErrorKind::AlreadyExists, fault.error).into(),
            _ => fault,
        }
    }
}
