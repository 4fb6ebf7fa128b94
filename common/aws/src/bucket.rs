//! A bucket of S3, or of a compatible server.

use std::time::Duration;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::config::{Builder, RequestChecksumCalculation};
use aws_sdk_s3::error::ProvideErrorMetadata;
use common::{Code, Error, Result};
use tokio::sync::OnceCell;

use crate::Account;

const TIMEOUT: Duration = Duration::from_secs(30);

impl Account {
    /// For AWS itself, or for the compatible server at `endpoint`.
    pub async fn s3_config(&self, endpoint: Option<&str>) -> Builder {
        let shared = self.config().await;
        let Some(endpoint) = endpoint.or(shared.endpoint_url()) else { return Builder::from(shared) };
        // Compatibles have no host for each bucket, and many refuse the newer checksums.
        let mut config = Builder::from(shared)
            .endpoint_url(endpoint)
            .force_path_style(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired);
        // The SDK's client would send a request for this machine to the proxy.
        if let Ok(url) = url::Url::parse(endpoint)
            && common::http::is_loopback(&url)
            && common::http::has_proxy()
            && let Ok(client) = crate::SdkClient::new(Some(&url), false)
        {
            config = config.http_client(client);
        }
        config
    }
}

pub struct Bucket {
    account: Account,
    name: String,
    endpoint: Option<String>,
    client: OnceCell<Client>,
}

impl Bucket {
    pub fn new(account: Account, name: String, endpoint: Option<String>) -> Bucket {
        Bucket { account, name, endpoint, client: OnceCell::new() }
    }

    async fn client(&self) -> &Client {
        let connect = || async {
            let config = self.account.s3_config(self.endpoint.as_deref()).await;
            let timeouts = TimeoutConfig::builder().operation_timeout(TIMEOUT).build();
            Client::from_conf(config.timeout_config(timeouts).build())
        };
        self.client.get_or_init(connect).await
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        let request = self.client().await.put_object().bucket(&self.name).key(key).body(bytes.into());
        request.send().await.map(drop).map_err(|error| {
            let why = error.code().map_or_else(|| error.to_string(), str::to_owned);
            Error::new(Code::UNAVAILABLE, format!("The bucket `{}` took no object: {why}.", self.name))
        })
    }
}
