//! One request and its redirects, each hop of which is judged anew.

use std::error::Error as _;
use std::num::NonZero;
use std::sync::OnceLock;
use std::time::Duration;

use common::text::quoted;
use common::{Call, Code, Error, Result, http};
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Client, Method, StatusCode};
use url::Url;

use crate::guard::{self, Guard, NotPublic, PublicOnly};
use crate::options::{DEFAULT_MAX_BYTES, DEFAULT_RATE, DEFAULT_TIMEOUT_MS, WebOptions};
use crate::page;
use crate::robots::Robots;

pub const HTTP_ERROR: Code = Code("http-error");
const MAX_REDIRECTS: usize = 10;
const REMEMBERED_HOSTS: usize = 10_000;
/// Any other header may be a credential, whatever its name.
const HARMLESS: [header::HeaderName; 5] =
    [header::ACCEPT, header::ACCEPT_LANGUAGE, header::CONTENT_TYPE, header::RANGE, header::USER_AGENT];

pub struct Fetcher {
    pub guard: Guard,
    pub agent: String,
    robots: Option<Robots>,
    proxies: Matcher,
    /// By [`Route`]. Each is made when first used, since loading certificates takes a while.
    clients: [OnceLock<std::result::Result<Client, String>>; 3],
    rate: DefaultKeyedRateLimiter<String>,
    timeout: Duration,
    max_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Public,
    Anywhere,
    Proxy,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Subject to robots.txt. A page that only redirects is followed, as one more hop.
    Page,
    /// Subject to robots.txt, and taken as it comes.
    Source,
    Api,
    /// Its start is enough.
    Robots,
    /// To an address that the operator set, which is trusted until it redirects to another origin.
    Search,
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
}

pub struct Response {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    pub fn get(url: Url, accept: &'static str) -> Request {
        Request {
            method: Method::GET,
            url,
            headers: HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(accept))]),
            body: None,
        }
    }

    fn redirect(&mut self, to: Url, status: StatusCode) {
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
        }
        let is_upgrade =
            (self.url.host(), self.url.port(), to.port(), to.scheme()) == (to.host(), None, None, "https");
        if to.origin() != self.url.origin() && !is_upgrade {
            let kept = self.headers.iter().filter(|(name, _)| HARMLESS.contains(name));
            self.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        self.url = to;
    }
}

impl Response {
    pub fn header(&self, name: header::HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Such as `text/html`.
    pub fn media_type(&self) -> String {
        common::text::prefix_bytes(
            self.header(header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim(),
            200,
        )
        .to_lowercase()
    }

    pub fn text(&self) -> String {
        common::decode::detected(&self.body, self.header(header::CONTENT_TYPE))
    }

    /// For a status that is not wanted.
    pub fn failure(&self, code: Code, what: &str) -> Error {
        let wait = self.header(header::RETRY_AFTER).parse::<u64>().ok();
        let advice = wait.map(|seconds| format!(" Try again in {seconds} s.")).unwrap_or_default();
        let error = Error::new(
            code,
            format!("{} answered {}{what}.{advice}", quoted(guard::host(&self.url)), self.status),
        );
        wait.into_iter().fold(error.with("status", self.status.as_u16()), |error, wait| {
            error.with("retryAfterSeconds", wait)
        })
    }
}

impl Fetcher {
    pub fn new(options: &WebOptions) -> Result<Fetcher> {
        let agent = options
            .useragent
            .clone()
            .unwrap_or_else(|| concat!("mini-a/", env!("CARGO_PKG_VERSION")).to_owned());
        HeaderValue::from_str(&agent)
            .map_err(|_| Error::option("`useragent` cannot hold control characters."))?;
        let positive = |number| NonZero::new(number).unwrap_or(NonZero::<u32>::MIN);
        let rate = options.webrate.unwrap_or(DEFAULT_RATE);
        Ok(Fetcher {
            guard: Guard::new(options)?,
            robots: (!options.ignorerobots).then(Robots::default),
            proxies: Matcher::from_env(),
            clients: Default::default(),
            rate: RateLimiter::keyed(Quota::per_minute(positive(rate)).allow_burst(positive(rate / 5))),
            timeout: Duration::from_millis(options.webtimeout.unwrap_or(DEFAULT_TIMEOUT_MS)),
            max_bytes: options.webmaxbytes.unwrap_or(DEFAULT_MAX_BYTES),
            agent,
        })
    }

    pub async fn fetch(&self, request: Request, purpose: Purpose, call: &Call) -> Result<Response> {
        let late = format!(
            "The fetch from {} timed out after {} ms (`webtimeout`).",
            quoted(guard::host(&request.url)),
            self.timeout.as_millis()
        );
        tokio::select! {
            outcome = tokio::time::timeout(self.timeout, self.follow(request, purpose)) => outcome.map_err(|_| Error::new(Code::TIMEOUT, late))?,
            error = call.cancelled() => Err(error),
        }
    }

    pub async fn follow(&self, mut request: Request, purpose: Purpose) -> Result<Response> {
        let trusted = (purpose == Purpose::Search).then(|| request.url.origin());
        for _ in 0..=MAX_REDIRECTS {
            let url = &request.url;
            let route = self.route(url, trusted == Some(url.origin())).await?;
            if let Some(robots) =
                self.robots.as_ref().filter(|_| matches!(purpose, Purpose::Page | Purpose::Source))
            {
                Box::pin(robots.check(url, self)).await?;
            }
            if purpose != Purpose::Robots {
                self.wait_for_turn(url).await?;
            }
            let mut outgoing = self
                .client(route)?
                .request(request.method.clone(), url.clone())
                .headers(request.headers.clone());
            if let Some(body) = &request.body {
                outgoing = outgoing.body(body.clone());
            }
            let response = outgoing.send().await.map_err(|error| failure(error, url))?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308));
            match location.map(|location| url.join(&String::from_utf8_lossy(location.as_bytes()))) {
                None => {
                    let response = self.read(response, url.clone(), purpose).await?;
                    let target = if purpose == Purpose::Page { page::redirect(&response) } else { None };
                    match target {
                        Some(to) => request.redirect(to, StatusCode::FOUND),
                        None => return Ok(response),
                    }
                }
                Some(Ok(to)) => request.redirect(to, response.status()),
                Some(Err(error)) => {
                    return Err(Error::new(
                        HTTP_ERROR,
                        format!("{} redirects to no usable address: {error}.", quoted(guard::host(url))),
                    ));
                }
            }
        }
        Err(Error::new(HTTP_ERROR, format!("There are more than {MAX_REDIRECTS} redirects.")))
    }

    async fn route(&self, url: &Url, is_trusted: bool) -> Result<Route> {
        if !is_trusted {
            self.guard.check_name(url)?;
        }
        let is_proxied = !http::is_loopback(url)
            && guard::shown(url).parse().is_ok_and(|uri| self.proxies.intercept(&uri).is_some());
        let may_be_private = is_trusted || self.guard.may_be_private(url);
        if !may_be_private {
            guard::check_unresolved(url, is_proxied).await?;
        }
        Ok(match (is_proxied, may_be_private) {
            (true, _) => Route::Proxy,
            (false, true) => Route::Anywhere,
            (false, false) => Route::Public,
        })
    }

    fn client(&self, route: Route) -> Result<&Client> {
        let build = || {
            let builder = http::builder().user_agent(&self.agent).pool_max_idle_per_host(4);
            let builder = match route {
                Route::Public => builder.no_proxy().dns_resolver(PublicOnly),
                Route::Anywhere => builder.no_proxy(),
                Route::Proxy => builder,
            };
            builder.build().map_err(|error| root_cause(&error))
        };
        let unusable = |cause| {
            Error::new(
                Code::UNAVAILABLE,
                format!("No request can be made: {cause}. Check this machine's CA certificates."),
            )
        };
        self.clients[route as usize].get_or_init(build).as_ref().map_err(unusable)
    }

    async fn wait_for_turn(&self, url: &Url) -> Result<()> {
        if self.rate.len() > REMEMBERED_HOSTS {
            self.rate.retain_recent();
        }
        let (host, mut waited) = (guard::host(url).to_owned(), Duration::ZERO);
        while let Err(early) = self.rate.check_key(&host) {
            let wait = early.wait_time_from(self.rate.clock().now());
            waited += wait;
            if waited > self.timeout / 4 {
                let message = format!(
                    "Too many requests have gone to {} (`webrate`). Try again in {} s.",
                    quoted(&host),
                    wait.as_secs() + 1
                );
                return Err(Error::new(Code::BUSY, message).with("retryAfterSeconds", wait.as_secs() + 1));
            }
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }

    async fn read(&self, mut response: reqwest::Response, url: Url, purpose: Purpose) -> Result<Response> {
        let mut body = Vec::new();
        let too_large = || {
            Error::new(
                Code::TOO_LARGE,
                format!("The body is larger than {} bytes (`webmaxbytes`).", self.max_bytes),
            )
        };
        if purpose != Purpose::Robots
            && response.content_length().is_some_and(|size| size > self.max_bytes as u64)
        {
            return Err(too_large());
        }
        while let Some(chunk) = response.chunk().await.map_err(|error| failure(error, &url))? {
            body.extend(chunk);
            match purpose {
                Purpose::Robots if body.len() > crate::robots::MAX_BYTES => {
                    // Half a rule would be another rule.
                    let lines =
                        body[..crate::robots::MAX_BYTES].iter().rposition(|byte| b"\r\n".contains(byte));
                    body.truncate(lines.unwrap_or(0));
                    break;
                }
                Purpose::Robots => {}
                _ if body.len() > self.max_bytes => return Err(too_large()),
                _ => {}
            }
        }
        Ok(Response { url, status: response.status(), headers: std::mem::take(response.headers_mut()), body })
    }
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}

/// reqwest's own message holds the whole address, which may hold a key.
fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map_or_else(
        || "the request failed".to_owned(),
        |cause| common::text::clip(&cause.to_string(), 300).into_owned(),
    )
}

fn failure(error: reqwest::Error, url: &Url) -> Error {
    if causes(&error).any(|cause| cause.is::<NotPublic>()) {
        return guard::private(url);
    }
    let cause = root_cause(&error);
    let advice =
        if cause.contains("corrupt message") { " It may speak plain HTTP: try `http://`." } else { "" };
    Error::new(
        Code::UNAVAILABLE,
        format!("The fetch from {} failed: {cause}.{advice}", quoted(guard::host(url))),
    )
}
