//! Requests to an authorisation server, with the parameters that rmcp has no setting for.

use reqwest::header::CONTENT_TYPE;
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};

use super::MAX_FILE_BYTES;
use super::reach::Reach;
use super::settings::Overrides;

/// rmcp guards the addresses of its own client alone, so this one keeps to a `Reach`. It follows no redirect.
pub struct Overriding {
    pub overrides: Overrides,
    pub reach: Reach,
}

impl OAuthHttpClient for Overriding {
    fn execute(&self, outgoing: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = outgoing.request;
            // Only requests for a token are forms.
            if request
                .headers()
                .get(CONTENT_TYPE)
                .is_some_and(|kind| kind == "application/x-www-form-urlencoded")
            {
                *request.body_mut() = self.overrides.applied_to(request.body()).into_bytes();
            }
            let request = reqwest::Request::try_from(request)?;
            let client = self.reach.client_for(request.url()).await?;
            let mut response = client.execute(request).await?;
            let mut reply = axum::http::Response::new(Vec::new());
            *reply.status_mut() = response.status();
            *reply.headers_mut() = response.headers().clone();
            while let Some(piece) = response.chunk().await? {
                reply.body_mut().extend_from_slice(&piece);
                if reply.body().len() as u64 > MAX_FILE_BYTES {
                    return Err(format!("the reply has over {MAX_FILE_BYTES} bytes").into());
                }
            }
            Ok(reply)
        })
    }
}
