//! The settings that every outgoing HTTP request starts from.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use url::{Host, Url};

use crate::child::PROXY_VARIABLES;

const USER_AGENT: &str = concat!("mini-a/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Under the 5 s after which Node and uvicorn drop an idle connection, which would lose a request that crossed it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Chooses the cryptography of TLS for the whole process. Clients that other crates build need it too.
pub fn install_tls() {
    // It only fails when the choice is made already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}

/// A client for any host. It follows no redirect, which would take along a key in a header that the library
/// does not know to drop. Building it blocks while it loads the system's certificates.
pub fn builder() -> ClientBuilder {
    install_tls();
    Client::builder()
        .user_agent(USER_AGENT)
        .redirect(Policy::none())
        .referer(false)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
}

/// A client for the origin of `url` alone.
pub fn builder_for(url: &Url) -> ClientBuilder {
    let has_tls_proxy = !is_loopback(url) && proxies().any(|proxy| proxy.starts_with("https:"));
    match url.scheme() == "http" && !has_tls_proxy {
        // Plain HTTP must work where there are no certificates, and loading them takes longer than a whole start.
        true => routed(url).tls_certs_only([]),
        false => routed(url),
    }
}

/// A client that starts at `url` and follows redirects, with `configure`'s own settings.
/// Only `Authorization` may carry a credential, since the library drops that header when the host changes.
pub fn following(url: &Url, configure: impl Fn(ClientBuilder) -> ClientBuilder) -> reqwest::Result<Client> {
    let build = |builder: ClientBuilder| configure(builder.redirect(Policy::default())).build();
    // Plain HTTP may redirect to HTTPS, so it gets the certificates if there are any.
    build(routed(url)).or_else(|_| build(builder_for(url)))
}

/// A proxy would take a loopback address for its own, and would see the request's credentials.
fn routed(url: &Url) -> ClientBuilder {
    if is_loopback(url) { builder().no_proxy() } else { builder() }
}

fn proxies() -> impl Iterator<Item = String> {
    PROXY_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).filter(|proxy| !proxy.is_empty())
}

/// Whether the environment names a proxy.
pub fn has_proxy() -> bool {
    proxies().next().is_some()
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_in_each_spelling() {
        let is_local = |host| is_loopback(&Url::parse(&format!("http://{host}:1/")).unwrap());
        for host in ["localhost", "LOCALHOST.", "127.0.0.1", "127.8.9.1", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(is_local(host), "{host}");
        }
        for host in ["localhost.example", "192.0.2.1", "[2001:db8::1]"] {
            assert!(!is_local(host), "{host}");
        }
    }
}
