//! Where requests may go.

use std::net::IpAddr;

use common::text::quoted;
use common::{Code, Error, Result};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::address::is_public;
use crate::options::WebOptions;

const MAX_URL_BYTES: usize = 8000;

pub struct Guard {
    allows_private: bool,
    private_hosts: Vec<(String, Option<u16>)>,
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
}

/// An address as people and models type it.
pub fn parse(typed: &str) -> Result<Url> {
    if typed.len() > MAX_URL_BYTES {
        return Err(Error::new(Code::TOO_LARGE, format!("An address has at most {MAX_URL_BYTES} bytes.")));
    }
    let typed = typed.trim();
    // `example.org:8080/a` has a port where another address has its scheme.
    let has_scheme = typed
        .split(['/', '?', '#'])
        .next()
        .and_then(|start| start.split_once(':'))
        .is_some_and(|(_, rest)| rest.parse::<u16>().is_err());
    Url::parse(&if has_scheme { typed.to_owned() } else { format!("https://{typed}") })
        .map_err(|error| Error::argument(format!("`url` is no web address: {error}.")))
}

/// In lower case, in Punycode, and without a final dot.
pub fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// Without the user's name and password.
pub fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}

fn listed_host(option: &str, typed: &str) -> Result<(String, Option<u16>)> {
    let bare =
        typed.rsplit("://").next().unwrap_or_default().trim_start_matches(['*', '.']).trim_end_matches('/');
    let bare = if bare.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{bare}]") } else { bare.to_owned() };
    let url =
        Url::parse(&format!("http://{bare}")).ok().filter(|url| url.path() == "/" && !bare.contains('*'));
    let url =
        url.ok_or_else(|| Error::option(format!("In `{option}`, {} is no host name.", quoted(typed))))?;
    Ok((host(&url).to_owned(), url.port().or(bare.ends_with(":80").then_some(80))))
}

impl Guard {
    pub fn new(options: &WebOptions) -> Result<Guard> {
        let domains = |option, typed: &Vec<String>| {
            let domain = |typed: &String| match listed_host(option, typed)? {
                (host, None) => Ok(host),
                _ => Err(Error::option(format!("`{option}` takes domains, without ports."))),
            };
            typed.iter().map(domain).collect::<Result<Vec<_>>>()
        };
        Ok(Guard {
            allows_private: options.allowprivate,
            private_hosts: options
                .privatehosts
                .iter()
                .map(|typed| listed_host("privatehosts", typed))
                .collect::<Result<_>>()?,
            allowed: options.allowdomains.as_ref().map(|typed| domains("allowdomains", typed)).transpose()?,
            denied: domains("denydomains", &options.denydomains)?,
        })
    }

    /// By its scheme and its name alone.
    pub fn check_name(&self, url: &Url) -> Result<()> {
        let host = host(url);
        let covers = |domain: &String| common::text::is_within(host, domain);
        let problem = match url.scheme() {
            "http" | "https" if self.denied.iter().any(covers) => {
                format!("{} is in `denydomains`", quoted(host))
            }
            "http" | "https" if self.allowed.as_ref().is_some_and(|allowed| !allowed.iter().any(covers)) => {
                format!("{} is not in `allowdomains`", quoted(host))
            }
            "http" | "https" => return Ok(()),
            scheme => format!("Only http and https are fetched, not {}", quoted(scheme)),
        };
        Err(Error::new(Code::FORBIDDEN, format!("{problem}.")))
    }

    pub fn may_be_private(&self, url: &Url) -> bool {
        let is_listed = |(own, port): &(String, Option<u16>)| {
            own == host(url) && (port.is_none() || *port == url.port_or_known_default())
        };
        self.allows_private || self.private_hosts.iter().any(is_listed)
    }
}

pub fn private(url: &Url) -> Error {
    let message = format!(
        "{} is a private, loopback or link-local address. The operator can admit it with `privatehosts` or `allowprivate=true`.",
        quoted(host(url))
    );
    Error::new(Code::FORBIDDEN, message)
}

/// For what [`PublicOnly`] never sees: an address in the URL itself, and a name that a proxy will resolve.
pub async fn check_unresolved(url: &Url, is_proxied: bool) -> Result<()> {
    let is_allowed = match url.host() {
        Some(Host::Ipv4(address)) => is_public(IpAddr::V4(address)),
        Some(Host::Ipv6(address)) => is_public(IpAddr::V6(address)),
        _ if !is_proxied => true,
        _ => {
            let name = host(url);
            let is_local = name
                .rsplit_once('.')
                .is_none_or(|(_, top)| ["localhost", "local", "internal"].contains(&top));
            // Behind a proxy there is often no DNS at all.
            !is_local
                && tokio::net::lookup_host((name, 0))
                    .await
                    .into_iter()
                    .flatten()
                    .all(|found| is_public(found.ip()))
        }
    };
    if is_allowed { Ok(()) } else { Err(private(url)) }
}

/// The connection is made to the addresses that this gives, so a name cannot change between check and use.
pub struct PublicOnly;

#[derive(Debug)]
pub struct NotPublic;

impl std::fmt::Display for NotPublic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("not a public address")
    }
}

impl std::error::Error for NotPublic {}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if !found.iter().all(|address| is_public(address.ip())) {
                return Err(NotPublic.into());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}
