//! Streamable HTTP, and the client that the older SSE transport shares with it.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpClientTransportConfig};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::posting::Posting;
use crate::connect::definition::Remote;
use crate::{Code, Error, Result, http};

const MAX_REDIRECTS: usize = 5;
const MAX_REQUESTS_AT_ONCE: usize = 1024;

/// It blocks while it loads the system's certificates.
pub fn client(remote: &Remote) -> Result<reqwest::Client> {
    let header = |(name, value): (&String, &String)| {
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name).ok()?, value))
    };
    let origin = remote.url.origin();
    // The headers are credentials for this origin alone.
    let redirects = Policy::custom(move |attempt| {
        let is_safe = attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS;
        if is_safe { attempt.follow() } else { attempt.stop() }
    });
    let builder = http::builder_for(&remote.url)
        .default_headers(remote.headers.iter().filter_map(header).collect::<HeaderMap>())
        .redirect(redirects);
    builder.build().map_err(|error| {
        Error::new(
            Code::UNAVAILABLE,
            format!("No request can be made: {error}. Check this machine's CA certificates."),
        )
    })
}

pub fn streamable<C>(
    inner: C,
    url: &Url,
    gone: CancellationToken,
) -> StreamableHttpClientTransport<Posting<C>>
where
    C: StreamableHttpClient<Error = reqwest::Error> + Sync,
{
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.max_concurrent_requests = MAX_REQUESTS_AT_ONCE;

    // A server that has restarted may have other tools, so the whole connection is made again.
    config.reinit_on_expired_session = false;
    StreamableHttpClientTransport::with_client(
        Posting { inner, gone, has_streamed: Default::default() },
        config,
    )
}
