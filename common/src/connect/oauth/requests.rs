//! Requests to an authorisation server, with the parameters that rmcp has no setting for.

use reqwest::header::CONTENT_TYPE;
use rmcp::transport::auth::{
    AuthError, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
    default_oauth_http_client,
};
use url::Url;

use super::settings::{OAuth, Overrides};
use crate::http::is_loopback;

/// Where a server's metadata may send this client.
pub struct Reach {
    server: Url,
    named: Vec<Url>,
}

impl Reach {
    pub fn of(server: &Url, settings: &OAuth) -> Reach {
        let named = settings.addresses().filter_map(|address| Url::parse(address).ok());
        Reach { server: server.clone(), named: named.chain([server.clone()]).collect() }
    }

    /// A cloud's metadata service and this machine's own ports speak plain HTTP, so only the operator may name such an address.
    pub fn check(&self, url: &Url) -> Result<(), String> {
        let is_usual = if is_loopback(url) { is_loopback(&self.server) } else { url.scheme() == "https" };
        match is_usual || self.named.iter().any(|named| named.origin() == url.origin()) {
            true => Ok(()),
            false => Err(format!(
                "the server names {}, which is local or not HTTPS. Give it as `authorizationServer` if you trust it",
                url.origin().ascii_serialization()
            )),
        }
    }
}

/// rmcp guards the addresses of its own client alone, so this one keeps to a `Reach`.
pub struct Overriding {
    inner: Box<dyn OAuthHttpClient>,
    overrides: Overrides,
    reach: Reach,
}

impl Overriding {
    pub fn new(overrides: Overrides, reach: Reach) -> Result<Overriding, AuthError> {
        Ok(Overriding { inner: Box::new(default_oauth_http_client()?), overrides, reach })
    }
}

impl OAuthHttpClient for Overriding {
    fn execute(&self, mut outgoing: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = &mut outgoing.request;
            self.reach.check(&Url::parse(&request.uri().to_string())?)?;
            // Only requests for a token are forms.
            if request
                .headers()
                .get(CONTENT_TYPE)
                .is_some_and(|kind| kind == "application/x-www-form-urlencoded")
            {
                *request.body_mut() = self.overrides.applied_to(request.body()).into_bytes();
            }
            outgoing.redirect_policy = OAuthHttpRedirectPolicy::Stop;
            self.inner.execute(outgoing).await
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_or_local_addresses_are_reached_only_where_named() {
        let url = |text: &str| Url::parse(text).unwrap();
        let settings = serde_json::from_str(r#"{"tokenUrl": "http://sso.example/token"}"#).unwrap();
        let reach = Reach::of(&url("https://mcp.example/mcp"), &settings);
        for (address, is_reached) in [
            ("https://login.example/token", true),
            ("http://sso.example/other", true),
            ("http://login.example/token", false),
            ("https://localhost/token", false),
        ] {
            assert_eq!(reach.check(&url(address)).is_ok(), is_reached, "{address}");
        }
    }
}
