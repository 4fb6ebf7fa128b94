//! Our own HTTP client for the SDK, whose client cannot be told to accept any certificate or to pass a proxy by.

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use common::http;
use url::Url;

#[derive(Debug, Clone)]
pub struct SdkClient(reqwest::Client);

impl SdkClient {
    /// `endpoint` is `None` for AWS itself.
    pub fn new(endpoint: Option<&Url>, accepts_any_certificate: bool) -> reqwest::Result<SdkClient> {
        let builder = endpoint.map_or_else(http::builder, http::builder_for);
        // An object's bytes are wanted as they are stored.
        let exact = builder.no_gzip().no_brotli().no_deflate();
        exact.tls_danger_accept_invalid_certs(accepts_any_certificate).build().map(SdkClient)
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

impl HttpConnector for SdkClient {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = self.clone().send(request);
        HttpConnectorFuture::new(async { sent.await.map_err(ConnectorError::io) })
    }
}

impl HttpClient for SdkClient {
    fn http_connector(&self, _: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}
