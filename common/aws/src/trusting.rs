//! An HTTP client for the SDK that accepts any certificate, which the SDK's own cannot be told to.

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;

#[derive(Debug, Clone)]
pub struct TrustingClient(reqwest::Client);

impl TrustingClient {
    pub fn new() -> reqwest::Result<TrustingClient> {
        let exact = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let exact = exact.no_gzip().no_brotli().no_deflate();
        exact.tls_danger_accept_invalid_certs(true).build().map(TrustingClient)
    }

    async fn send(
        self,
        request: HttpRequest,
    ) -> Result<HttpResponse, Box<dyn std::error::Error + Send + Sync>> {
        let request = request.try_into_http1x()?.map(reqwest::Body::wrap);
        let response = self.0.execute(request.try_into()?).await.map_err(reqwest::Error::without_url)?;
        let (status, headers) = (response.status().into(), response.headers().clone().try_into()?);
        let mut answer = HttpResponse::new(status, SdkBody::from_body_1_x(reqwest::Body::from(response)));
        *answer.headers_mut() = headers;
        Ok(answer)
    }
}

impl HttpConnector for TrustingClient {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = self.clone().send(request);
        HttpConnectorFuture::new(async { sent.await.map_err(ConnectorError::io) })
    }
}

impl HttpClient for TrustingClient {
    fn http_connector(&self, _: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}
