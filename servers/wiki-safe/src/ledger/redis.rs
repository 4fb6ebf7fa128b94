//! The ledger of many machines, in Redis or Valkey. Every key expires, and all times are the server's.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use common::options::{Secret, UserPath};
use common::{Error, Result};
use futures_util::FutureExt;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue,
    IntoConnectionInfo, RedisResult, Script, TlsCertificates,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::{Charge, Counts, Grant, Ledger, Outcome, Refusal, Shortfall};
use crate::tenants::Tenant;

const TIMEOUT: Duration = Duration::from_secs(2);
/// After a failed attempt to connect, calls fail at once for this long.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

static CHARGE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("charge.lua")));
static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("local grant = redis.call('GET', KEYS[1]) redis.call('DEL', KEYS[1]) return grant")
});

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
    /// To keep it off the command line, give the whole option as `MINI_A_WIKIRESTRICTREFCH`.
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

pub struct Redis {
    /// The braces put all of a wiki's keys on one node of a cluster, as a script needs.
    prefix: String,
    target: Target,
    link: Mutex<Link>,
    is_down: AtomicBool,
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

impl Redis {
    /// Connects on the first call, so that a replica can start while Redis is away.
    pub fn new(options: &RedisOptions, wiki_id: &str) -> Result<Redis> {
        // It fails only if a provider is already installed.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let bad = |problem: &dyn std::fmt::Display| {
            Error::option(format!("`wikirestrictrefch` is unusable: {problem}."))
        };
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
        Ok(Redis {
            prefix: format!("mini-a:wiki-safe:1:{{{wiki_id}}}"),
            target: target.map_err(|error| bad(&error))?,
            link: Mutex::new(Link::Down { retry_at: Instant::now() }),
            is_down: AtomicBool::new(false),
        })
    }

    /// A connection may have died while idle, so its loss earns one more try. A script that then runs twice
    /// charges twice or spends a reference, and never discloses more.
    async fn run<T: FromRedisValue>(
        &self,
        script: &redis::ScriptInvocation<'_>,
    ) -> std::result::Result<T, Refusal> {
        let mut outcome = self.attempt(script).await;
        if outcome
            .as_ref()
            .is_err_and(|error| error.is_connection_dropped() && !error.is_connection_refusal())
        {
            outcome = self.attempt(script).await;
        }
        match (&outcome, self.is_down.swap(outcome.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::error!("Redis fails, so nothing is disclosed: {error}"),
            (Ok(_), true) => tracing::info!("Redis is back"),
            _ => {}
        }
        outcome.map_err(|_| Refusal::Unreachable)
    }

    async fn attempt<T: FromRedisValue>(&self, script: &redis::ScriptInvocation<'_>) -> RedisResult<T> {
        let connection = self.connection().await?;
        let outcome = in_time(async {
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
        let connected = in_time(async {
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

    fn key(&self, kind: &str, tenant: &Tenant, id: &str) -> String {
        format!("{}:{kind}:{}:{id}", self.prefix, tenant.name.as_deref().unwrap_or_default())
    }

    /// Hashed, so that a look at the keys yields no usable reference.
    fn reference_key(&self, tenant: &Tenant, reference: &str) -> String {
        self.key("ref", tenant, &hex::encode(Sha256::digest(reference)))
    }
}

async fn in_time<T>(work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(TIMEOUT, work)
        .await
        .unwrap_or_else(|_| Err((ErrorKind::Client, "no answer in time").into()))
}

impl Ledger for Redis {
    fn charge<'a>(&'a self, tenant: &'a Arc<Tenant>, charge: Charge) -> Outcome<'a, Vec<bool>> {
        let (offers, call) = match charge {
            Charge::Search(offers) => (offers, [1, 0, 0]),
            Charge::Read(chars) => (Vec::new(), [0, 1, chars]),
        };
        let (limits, meter) = (
            &tenant.limits,
            |prefix: &str, limits: Counts| json!({"prefix": prefix, "limits": limits.as_array()}),
        );
        let meters = match &tenant.name {
            None => vec![meter("", limits.budget)],
            Some(name) => vec![meter(&format!("{name}:"), limits.budget), meter("", tenant.total)],
        };
        let mut script = CHARGE.key(format!("{}:window", self.prefix));
        for offer in &offers {
            script
                .key(self.key("cooldown", tenant, &offer.grant.page_hash()))
                .key(self.reference_key(tenant, &offer.reference));
        }
        let offers: Vec<_> = offers
            .iter()
            .map(|offer| json!({"chars": offer.chars, "grant": json!(offer.grant).to_string()}))
            .collect();
        let [window, cooldown, life] =
            [limits.window, limits.cooldown, limits.reference_life].map(|time| time.as_millis() as u64);
        script.arg(json!({"window": window, "cooldown": cooldown, "life": life, "call": call, "meters": meters, "offers": offers}).to_string());
        async move {
            match self.run::<Vec<u64>>(&script).await?[..] {
                [0, ref granted @ ..] if granted.len() == offers.len() => {
                    Ok(granted.iter().map(|flag| *flag == 1).collect())
                }
                [budget @ 1..=3, used, limit, wait] => Err(Refusal::Exhausted {
                    shortfall: Shortfall { budget: Counts::NAMES[budget as usize - 1], used, limit },
                    retry_after: Duration::from_millis(wait),
                }),
                _ => Err(Refusal::Unreachable),
            }
        }
        .boxed()
    }

    fn take<'a>(&'a self, tenant: &'a Tenant, reference: &'a str) -> Outcome<'a, Option<Grant>> {
        async move {
            let grant: Option<String> = self.run(&TAKE.key(self.reference_key(tenant, reference))).await?;
            Ok(grant.and_then(|grant| serde_json::from_str(&grant).ok()))
        }
        .boxed()
    }
}

impl RedisOptions {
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
