//! Where a server's metadata may send this client: rmcp's policy on addresses, for requests that rmcp does not make.

use std::net::ToSocketAddrs;
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rmcp::transport::auth::OAuthAddressPolicy;
use url::Url;

use super::settings::OAuth;
use crate::{blocking, http};

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Reach {
    policy: OAuthAddressPolicy,
    /// The addresses in `auth`, which the operator trusts.
    named: Vec<Url>,
}

impl Reach {
    pub fn of(server: &Url, settings: &OAuth) -> Reach {
        Reach {
            // A company's sign-in server often has a private address.
            policy: OAuthAddressPolicy::new(server).allowing_private_addresses(),
            named: settings.addresses().filter_map(|address| Url::parse(address).ok()).collect(),
        }
    }

    fn is_named(&self, url: &Url) -> bool {
        self.named.iter().any(|named| named.origin() == url.origin())
    }

    /// Refuses a host that is written as an address which is out of reach. A name is checked when it is resolved.
    pub fn check(&self, url: &Url) -> Result<(), String> {
        if self.is_named(url) || self.policy.allows_url(url) {
            return Ok(());
        }
        Err(out_of_reach(&url.origin().ascii_serialization()))
    }

    /// A client for `url` alone, without the connection's `headers`, which are for the MCP server.
    pub async fn client_for(&self, url: &Url) -> Result<reqwest::Client, String> {
        self.check(url)?;
        let mut builder = http::builder_for(url).timeout(TIMEOUT);
        if !self.is_named(url) {
            let host = url.host_str().unwrap_or_default().to_owned();
            builder = builder.dns_resolver(Arc::new(Resolver { host, policy: self.policy }));
        }
        // Building a client loads the system's certificates, which blocks.
        blocking(move || builder.build().map_err(crate::Error::internal)).await.map_err(|error| error.message)
    }
}

fn out_of_reach(host: &str) -> String {
    format!(
        "the server names {host}, which is a local or reserved address. Give it as `authorizationServer` if you trust it"
    )
}

/// Gives only the addresses of `host` that the policy allows. Any other name that a client asks for is its proxy's.
struct Resolver {
    host: String,
    policy: OAuthAddressPolicy,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (name, policy) = (name.as_str().to_owned(), self.policy);
        let is_proxy = !name.eq_ignore_ascii_case(&self.host);
        Box::pin(async move {
            let asked = (name.clone(), 0);
            let found = tokio::task::spawn_blocking(move || asked.to_socket_addrs()).await??;
            let allowed: Vec<_> =
                found.filter(|address| is_proxy || policy.allows_resolved_ip(address.ip())).collect();
            if allowed.is_empty() {
                return Err(out_of_reach(&name).into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(server: &str) -> Reach {
        let settings = serde_json::from_str(r#"{"tokenUrl": "http://127.0.0.1:7/token"}"#).unwrap();
        Reach::of(&server.parse().unwrap(), &settings)
    }

    #[test]
    fn private_addresses_are_in_reach_and_local_ones_only_where_named() {
        for (address, is_reached) in [
            ("http://sso.example/token", true),
            ("http://10.0.0.9/token", true),
            ("http://127.0.0.1:7/other", true),
            ("https://127.0.0.1:8/token", false),
            ("https://224.0.0.1/token", false),
        ] {
            let outcome = reach("https://mcp.example/mcp").check(&address.parse().unwrap());
            assert_eq!(outcome.is_ok(), is_reached, "{address}");
        }
    }

    #[tokio::test]
    async fn a_name_is_judged_by_what_it_resolves_to() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url: Url =
            format!("http://localhost:{}/", listener.local_addr().unwrap().port()).parse().unwrap();
        let client = reach("https://mcp.example/mcp").client_for(&url).await.unwrap();
        let refusal = client.get(url).send().await.unwrap_err();
        assert!(format!("{refusal:?}").contains("local or reserved"), "{refusal:?}");

        let resolver =
            Resolver { host: "localhost".to_owned(), policy: reach("http://localhost/mcp").policy };
        assert!(resolver.resolve("localhost".parse().unwrap()).await.is_ok());
    }
}
