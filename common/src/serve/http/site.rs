//! Where a port is, and by which names it may be reached.

use std::net::{IpAddr, SocketAddr};

use axum::http::Uri;
use tokio::net::{TcpListener, lookup_host};

use crate::{Code, Error, Result};

pub struct Site {
    names: Vec<String>,
    any_name: bool,
    on_loopback: bool,
}

impl Site {
    /// The address that `host=` and `onport=` mean.
    pub async fn address(host: Option<&str>, port: u16) -> Result<SocketAddr> {
        let host = host.unwrap_or("127.0.0.1").trim_matches(['[', ']']);
        let resolved =
            lookup_host((host, port)).await.ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        resolved.ok_or_else(|| Error::option("`host` must be an address or a name of this machine."))
    }

    /// Also gives the address, with the port that 0 has led to.
    pub async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
        let bound = TcpListener::bind(address).await;
        bound.and_then(|listener| listener.local_addr().map(|own| (listener, own))).map_err(|error| {
            Error::new(
                Code::UNAVAILABLE,
                format!("Cannot listen on {address}: {error}. Check `onport` and `host`."),
            )
        })
    }

    pub fn new(allowed: impl IntoIterator<Item = impl AsRef<str>>, bound: IpAddr) -> Site {
        let allowed: Vec<_> = allowed.into_iter().collect();
        Site {
            names: allowed.iter().filter_map(|name| host_of(name.as_ref())).collect(),
            any_name: allowed.iter().any(|name| name.as_ref() == "*"),
            on_loopback: bound.is_loopback(),
        }
    }

    fn knows(&self, host: &str) -> bool {
        self.any_name || is_local(host) || self.names.iter().any(|name| name == host)
    }

    /// DNS rebinding needs a name, so on an open port a bare address is safe. Probes and scrapers use one.
    pub fn accepts_host(&self, header: &str) -> bool {
        host_of(header)
            .is_some_and(|host| self.knows(&host) || (!self.on_loopback && host.parse::<IpAddr>().is_ok()))
    }

    pub fn accepts_origin(&self, header: &str) -> bool {
        header.contains("://") && host_of(header).is_some_and(|host| self.knows(&host))
    }

    /// Whether a page from `origin` is this site's own: it came from `host`, or by a proxy with a listed name.
    pub fn has_served(&self, origin: &str, host: &str) -> bool {
        let is_listed = |name: String| !is_local(&name) && self.names.contains(&name);
        origin.split_once("://").is_some_and(|(_, authority)| {
            authority.eq_ignore_ascii_case(host) || host_of(origin).is_some_and(is_listed)
        })
    }
}

fn is_local(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The bare host of `name`, `name:port` or a URL.
fn host_of(text: &str) -> Option<String> {
    if text.parse::<IpAddr>().is_ok() {
        return Some(text.to_owned());
    }
    let uri: Uri = text.parse().ok().filter(|_| !text.contains('@'))?;
    Some(uri.host()?.trim_matches(['[', ']']).to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(bound: &str, allowed: &[&str]) -> Site {
        Site::new(allowed, bound.parse().unwrap())
    }

    #[test]
    fn names_must_be_listed() {
        let site = site("127.0.0.1", &["Wiki.example"]);
        for host in ["localhost:80", "127.0.0.1:1", "[::1]:2", "wiki.EXAMPLE:443"] {
            assert!(site.accepts_host(host) && site.accepts_origin(&format!("https://{host}")), "{host}");
        }
        for host in ["other.example", "localhost.other.example", "other.example@localhost", "192.0.2.1", ""] {
            assert!(!site.accepts_host(host) && !site.accepts_origin(&format!("https://{host}")), "{host}");
        }
        assert!(!site.accepts_origin("null"));
    }

    #[test]
    fn an_open_port_accepts_an_address_as_host_but_not_as_origin() {
        let open = site("0.0.0.0", &[]);
        assert!(open.accepts_host("192.0.2.1:8888"));
        assert!(!open.accepts_origin("http://192.0.2.1") && !open.accepts_host("other.example"));
        assert!(site("0.0.0.0", &["*"]).accepts_host("other.example"));
    }

    #[test]
    fn a_page_on_another_port_of_this_machine_is_not_the_sites_own() {
        let site = site("127.0.0.1", &["127.0.0.1", "agent.example", "*"]);
        assert!(site.has_served("http://127.0.0.1:8888", "127.0.0.1:8888"));
        assert!(site.has_served("https://agent.example", "127.0.0.1:8888"));
        for origin in ["http://127.0.0.1:3000", "http://localhost:8888", "https://other.example", "null"] {
            assert!(!site.has_served(origin, "127.0.0.1:8888"), "{origin}");
        }
    }
}
