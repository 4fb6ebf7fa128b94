//! One page of the web.

use std::time::Duration;

use common::credentials::is_secret_parameter;
use common::text::root_cause;
use common::{Call, Code, Error, Result, http};
use extract::Format;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderName, LOCATION};
use url::Url;

use super::options::IngestArgs;
use crate::Allowed;

const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;

pub struct Fetched {
    /// The address that was asked for, without secrets.
    pub id: String,
    /// After redirects.
    pub url: Url,
    pub content_type: String,
    pub format: Format,
    pub bytes: Vec<u8>,
}

/// Without a password, or a query that may be a key or a signature.
pub fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None), url.set_fragment(None));
    if url.query_pairs().any(|(name, _)| is_secret_parameter(&name)) {
        url.set_query(None);
    }
    url.into()
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::new(Code::UNAVAILABLE, format!("The source cannot be fetched: {why}."))
}

pub fn page(url: Url, args: &IngestArgs, allowed: &Allowed, call: &Call) -> Result<Fetched> {
    call.advance("Fetching", 0, 1);
    let work = async {
        tokio::select! {
            outcome = tokio::time::timeout(PATIENCE, get(url, args, allowed)) => {
                outcome.unwrap_or_else(|_| Err(failed(format!("it took over {} s", PATIENCE.as_secs()))))
            }
            error = call.cancelled() => Err(error),
        }
    };
    remote::block_on(work).map_err(Error::internal)?
}

async fn get(mut url: Url, args: &IngestArgs, allowed: &Allowed) -> Result<Fetched> {
    let (id, broke) = (shown(&url), |error: reqwest::Error| failed(root_cause(&error.without_url())));
    let header =
        |response: &Response, name: HeaderName| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
    for _ in 0..=MAX_REDIRECTS {
        let client = http::builder_for(&url).build().map_err(broke)?;
        let mut response = client.get(url.clone()).send().await.map_err(broke)?;
        if let Some(next) = header(&response, LOCATION).filter(|_| response.status().is_redirection()) {
            url = url.join(&next).map_err(failed)?;
            allowed.check_address(&url)?;
            continue;
        }
        if !response.status().is_success() {
            return Err(failed(format!("the server answered HTTP {}", response.status())));
        }
        let content_type = header(&response, CONTENT_TYPE).unwrap_or_default().to_lowercase();
        let mut bytes = Vec::new();
        let format_of = |bytes: &[u8]| Format::of(url.path(), &content_type, bytes);
        while let Some(chunk) = response.chunk().await.map_err(broke)? {
            bytes.extend(chunk);
            let limit = args.max_bytes(format_of(&bytes).unwrap_or(Format::Text));
            if bytes.len() as u64 > limit {
                let message =
                    format!("The page is larger than {} KiB. Raise `ingestmaxfilekb`.", limit >> 10);
                return Err(Error::new(Code::TOO_LARGE, message));
            }
        }
        let format = format_of(&bytes)
            .ok_or_else(|| Error::new(Code::UNREADABLE, "The page's kind of file is not ingested."))?;
        return Ok(Fetched {
            id,
            url: Url::parse(&shown(&url)).map_err(failed)?,
            content_type,
            format,
            bytes,
        });
    }
    Err(failed(format!("it redirects over {MAX_REDIRECTS} times")))
}
