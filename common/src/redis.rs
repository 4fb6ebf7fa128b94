//! A link to Redis or Valkey, alone or in a cluster, that runs scripts and mends itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue,
    IntoConnectionInfo, RedisResult, TlsCertificates,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::options::{Secret, UserPath};
use crate::{Error, Result};

/// After a failed attempt to connect, calls fail at once for this long.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Default, Deserialize, JsonSchema)]
pub struct RedisOptions {
    /// A name or an address.
    #[schemars(extend("default" = "localhost"))]
    host: Option<String>,
    /// Its port.
    #[schemars(extend("default" = 6379))]
    port: Option<u16>,
    /// In place of host and port: `redis://` or `rediss://` URLs. A cluster may have several.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["nodes"]))]
    url: Vec<Secret>,
    /// For an ACL user.
    #[schemars(extend("x-aliases" = ["user"]))]
    username: Option<String>,
    /// To keep it off the command line, give the whole option by its `MINI_A_*` variable.
    #[schemars(extend("x-aliases" = ["pass"]))]
    password: Option<Secret>,
    /// The database's number.
    #[schemars(extend("x-aliases" = ["dbid"]))]
    db: Option<u16>,
    /// Connect with TLS.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["ssl"]))]
    tls: bool,
    /// PEM certificates to trust in place of the system's. It implies `tls`.
    cafile: Option<UserPath>,
    /// The server is a node of a cluster.
    #[serde(default)]
    cluster: bool,
}

pub struct RedisLink {
    target: Target,
    link: Mutex<Link>,
    timeout: Duration,
}

enum Target {
    Single(Box<Client>),
    Cluster(Box<ClusterClient>),
}

enum Link {
    Up(Arc<Connection>),
    Down { retry_at: Instant },
}

enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl RedisLink {
    /// Connects on the first call, so that a server can start while Redis is away. `option` is for messages.
    pub fn new(options: &RedisOptions, option: &str, timeout: Duration) -> Result<RedisLink> {
        // It fails only if a provider is already installed.
        crate::http::install_tls();
        let bad =
            |problem: &dyn std::fmt::Display| Error::option(format!("`{option}` is unusable: {problem}."));
        let root_cert = options
            .cafile
            .as_deref()
            .map(std::fs::read)
            .transpose()
            .map_err(|error| bad(&format!("`cafile`: {error}")))?;
        let certificates = root_cert.map(|pem| TlsCertificates { client_tls: None, root_cert: Some(pem) });
        let nodes = options.nodes().map_err(|problem| bad(&problem))?;
        let target = match (options.cluster, nodes.as_slice(), certificates) {
            (true, _, None) => {
                ClusterClient::builder(nodes).retries(2).build().map(Box::new).map(Target::Cluster)
            }
            (true, _, Some(certificates)) => ClusterClient::builder(nodes)
                .retries(2)
                .certs(certificates)
                .build()
                .map(Box::new)
                .map(Target::Cluster),
            (false, [node], None) => Client::open(node.clone()).map(Box::new).map(Target::Single),
            (false, [node], Some(certificates)) => {
                Client::build_with_tls(node.clone(), certificates).map(Box::new).map(Target::Single)
            }
            _ => return Err(bad(&"several URLs need `cluster: true`")),
        };
        Ok(RedisLink {
            target: target.map_err(|error| bad(&error))?,
            link: Mutex::new(Link::Down { retry_at: Instant::now() }),
            timeout,
        })
    }

    /// A connection may have died while idle, so its loss earns one more try. `script` must bear running twice.
    pub async fn run<T: FromRedisValue>(&self, script: &redis::ScriptInvocation<'_>) -> RedisResult<T> {
        match self.attempt(script).await {
            Err(error) if error.is_connection_dropped() && !error.is_connection_refusal() => {
                self.attempt(script).await
            }
            outcome => outcome,
        }
    }

    async fn attempt<T: FromRedisValue>(&self, script: &redis::ScriptInvocation<'_>) -> RedisResult<T> {
        let connection = self.connection().await?;
        let outcome = self
            .in_time(async {
                match &*connection {
                    Connection::Single(single) => script.invoke_async(&mut single.clone()).await,
                    Connection::Cluster(cluster) => script.invoke_async(&mut cluster.clone()).await,
                }
            })
            .await;
        if outcome.is_err()
            && let mut link = self.link.lock().await
            && matches!(&*link, Link::Up(current) if Arc::ptr_eq(current, &connection))
        {
            *link = Link::Down { retry_at: Instant::now() };
        }
        outcome
    }

    async fn connection(&self) -> RedisResult<Arc<Connection>> {
        let mut link = self.link.lock().await;
        match &*link {
            Link::Up(connection) => return Ok(connection.clone()),
            Link::Down { retry_at } if Instant::now() < *retry_at => {
                return Err((ErrorKind::Client, "not connected").into());
            }
            Link::Down { .. } => {}
        }
        let connected = self.in_time(async {
            match &self.target {
                Target::Single(client) => {
                    let config =
                        AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
                    client.get_multiplexed_async_connection_with_config(&config).await.map(Connection::Single)
                }
                Target::Cluster(client) => client.get_async_connection().await.map(Connection::Cluster),
            }
        });
        let connected = connected.await.map(Arc::new);
        *link = connected.as_ref().map_or_else(
            |_| Link::Down { retry_at: Instant::now() + RETRY_PAUSE },
            |up| Link::Up(up.clone()),
        );
        connected
    }

    async fn in_time<T>(&self, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
        let outcome = tokio::time::timeout(self.timeout, work).await;
        outcome.unwrap_or_else(|_| Err((ErrorKind::Client, "no answer in time").into()))
    }
}

impl RedisOptions {
    pub fn at(url: Secret) -> RedisOptions {
        RedisOptions { url: vec![url], ..RedisOptions::default() }
    }

    pub fn is_given(&self) -> bool {
        let RedisOptions { host, port, url, username, password, db, tls, cafile, cluster } = self;
        [
            host.is_some(),
            port.is_some(),
            !url.is_empty(),
            username.is_some(),
            password.is_some(),
            db.is_some(),
            *tls,
            cafile.is_some(),
            *cluster,
        ]
        .contains(&true)
    }

    fn nodes(&self) -> std::result::Result<Vec<ConnectionInfo>, &'static str> {
        let plain = ConnectionAddr::Tcp(
            self.host.clone().unwrap_or_else(|| "localhost".to_owned()),
            self.port.unwrap_or(6379),
        );
        let nodes: RedisResult<Vec<_>> = match &self.url[..] {
            [] => plain.into_connection_info().map(|node| vec![node]),
            _ if self.host.is_some() || self.port.is_some() => {
                return Err("give `url`, or `host` and `port`, and not both");
            }
            urls => urls.iter().map(|url| url.expose().into_connection_info()).collect(),
        };
        let complete = |node: ConnectionInfo| {
            let mut settings = node.redis_settings().clone();
            if let Some(username) = &self.username {
                settings = settings.set_username(username);
            }
            if let Some(password) = &self.password {
                settings = settings.set_password(password.expose());
            }
            if let Some(db) = self.db {
                settings = settings.set_db(db.into());
            }
            let address = match node.addr().clone() {
                ConnectionAddr::Tcp(host, port) if self.tls || self.cafile.is_some() => {
                    ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
                }
                address => address,
            };
            node.set_addr(address).set_redis_settings(settings)
        };
        Ok(nodes.map_err(|_| "`url` is not a redis:// or rediss:// URL")?.into_iter().map(complete).collect())
    }
}
