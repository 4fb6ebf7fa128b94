//! The graph in FalkorDB: each node under the label `Node`, with its `id`, `type` and properties.

mod cypher;
mod sync;

use std::time::Duration;

use common::options::Secret;
use common::text::clip;
use common::{Code, Error, Result};
use redis::{Client, Connection, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, RedisError};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use self::cypher::{Names, items, text};
use super::Provenance;
use super::concepts::{Concepts, End, StoredEdge};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A search may be waiting for the concepts.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);
/// FalkorDB's image cuts a reply at 10,000 rows, and does not say so.
const NODES_AT_ONCE: i64 = 2000;

pub struct Falkor {
    client: Client,
    /// For messages.
    pub place: String,
    pub graph: String,
}

struct Link<'f> {
    falkor: &'f Falkor,
    connection: Connection,
    timeout: Duration,
}

pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// Such as `Nodes created: 1`.
    pub statistics: Vec<String>,
}

impl Falkor {
    pub fn new(
        host: &str,
        port: u16,
        graph: &str,
        user: Option<&str>,
        password: Option<&Secret>,
    ) -> Result<Falkor> {
        let bad = || {
            Error::option(
                "`wikigraphfalkorhost` is only a name or an address. The port and the login have options of their own.",
            )
        };
        if host.contains(['/', '@', ' ']) || host.matches(':').count() == 1 {
            return Err(bad());
        }
        let login = user.into_iter().fold(RedisConnectionInfo::default(), RedisConnectionInfo::set_username);
        let login = password.map(Secret::expose).into_iter().fold(login, RedisConnectionInfo::set_password);
        let info = ConnectionAddr::Tcp(host.to_owned(), port).into_connection_info().map_err(|_| bad())?;
        let client = Client::open(info.set_redis_settings(login)).map_err(|_| bad())?;
        Ok(Falkor { client, place: format!("{host}:{port}"), graph: graph.to_owned() })
    }

    fn failed(&self, error: &RedisError) -> Error {
        let said = clip(&error.to_string(), 500).into_owned();
        let is_login =
            error.kind() == redis::ErrorKind::AuthenticationFailed || error.code() == Some("NOAUTH");
        let (code, what) = match () {
            () if is_login => (
                Code::FORBIDDEN,
                "does not accept `wikigraphfalkoruser` and `wikigraphfalkorpass`".to_owned(),
            ),
            () if error.is_io_error() => (Code::UNAVAILABLE, format!("cannot be reached: {said}")),
            () if said.contains("unknown command") => {
                (Code::UNAVAILABLE, "is a Redis without the graph module".to_owned())
            }
            () => (Code::INVALID_ARGUMENT, format!("refuses the query: {said}")),
        };
        Error::new(code, format!("FalkorDB at {} {}.", self.place, what.trim_end_matches('.')))
    }

    fn connect(&self, timeout: Duration) -> Result<Link<'_>> {
        let connect = || {
            let connection = self.client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
            connection.set_read_timeout(Some(timeout + CONNECT_TIMEOUT))?;
            connection.set_write_timeout(Some(timeout)).map(|()| connection)
        };
        Ok(Link { falkor: self, connection: connect().map_err(|error| self.failed(&error))?, timeout })
    }

    pub fn query(&self, query: &str, parameters: &Map<String, Value>) -> Result<Table> {
        let mut link = self.connect(QUERY_TIMEOUT)?;
        let reply = link.send(query, parameters)?;
        let mut listed = |procedure| {
            link.rows(&format!("CALL db.{procedure}()"), json!({})).map(|rows: Vec<Vec<Value>>| rows.concat())
        };
        let names = Names {
            labels: listed("labels")?,
            relations: listed("relationshipTypes")?,
            keys: listed("propertyKeys")?,
        };
        Ok(table(&reply, &names))
    }

    /// `None` if there is no such graph.
    pub fn concepts(&self) -> Result<Option<Concepts>> {
        type Described = (String, Option<String>, Option<String>);
        type Related = (
            String,
            Option<String>,
            String,
            Option<String>,
            String,
            Option<Provenance>,
            Option<String>,
            Option<f64>,
        );
        let mut link = self.connect(READ_TIMEOUT)?;
        if !link.run::<bool>(redis::cmd("EXISTS").arg(&self.graph))? {
            return Ok(None);
        }
        let mut concepts = Concepts::default();
        for (path, hash, summary) in link.scan::<Described>(
            "WITH n WHERE n.path IS NOT NULL AND (n.hash IS NOT NULL OR n.summary IS NOT NULL)",
            "n.path, n.hash, n.summary",
        )? {
            concepts.describe(&path, &hash.unwrap_or_default(), &summary.unwrap_or_default());
        }
        let columns = "m.id, m.name, n.id, n.name, type(e), e.provenance, e.page, toFloat(e.confidence)";
        for (from, from_name, to, to_name, relation, provenance, page, confidence) in
            link.scan::<Related>("WITH n WHERE n.type = 'concept' MATCH (m:Node)-[e]->(n)", columns)?
        {
            concepts.add(StoredEdge {
                ends: [End::of(&from, from_name.as_deref()), End::of(&to, to_name.as_deref())],
                relation: &relation,
                provenance: provenance.unwrap_or(Provenance::Inferred),
                page: page.as_deref(),
                confidence,
            });
        }
        Ok(Some(concepts))
    }
}

impl Link<'_> {
    fn run<T: redis::FromRedisValue>(&mut self, command: &redis::Cmd) -> Result<T> {
        command.query(&mut self.connection).map_err(|error| self.falkor.failed(&error))
    }

    fn send(&mut self, query: &str, parameters: &Map<String, Value>) -> Result<redis::Value> {
        let (query, limit) = (cypher::with_parameters(query, parameters)?, self.timeout.as_millis() as u64);
        self.run(
            redis::cmd("GRAPH.QUERY")
                .arg(&self.falkor.graph)
                .arg(query)
                .arg("--compact")
                .arg("TIMEOUT")
                .arg(limit),
        )
    }

    /// For a query that gives no whole nodes or edges.
    fn rows<T: DeserializeOwned>(&mut self, query: &str, parameters: Value) -> Result<Vec<T>> {
        let reply = self.send(query, parameters.as_object().unwrap_or(&Map::new()))?;
        serde_json::from_value(table(&reply, &Names::default()).rows.into()).map_err(|_| self.foreign())
    }

    fn foreign(&self) -> Error {
        Error::new(
            Code::UNREADABLE,
            format!("The graph `{}` at {} is not a wiki's.", self.falkor.graph, self.falkor.place),
        )
    }

    /// `columns` for each node `n`, after `clauses`. Each stretch of nodes comes as one row.
    fn scan<T: DeserializeOwned>(&mut self, clauses: &str, columns: &str) -> Result<Vec<T>> {
        let last = self
            .rows::<(Option<i64>,)>("MATCH (n:Node) RETURN max(ID(n))", json!({}))?
            .pop()
            .and_then(|(last,)| last);
        let query = format!(
            "MATCH (n:Node) WHERE ID(n) >= $first AND ID(n) < $end {clauses} RETURN collect([{columns}])"
        );
        let mut all = Vec::new();
        for first in (0..=last.unwrap_or(-1)).step_by(NODES_AT_ONCE as usize) {
            let rows =
                self.rows::<(Vec<T>,)>(&query, json!({"first": first, "end": first + NODES_AT_ONCE}))?;
            all.extend(rows.into_iter().flat_map(|(rows,)| rows));
        }
        Ok(all)
    }
}

fn table(reply: &redis::Value, names: &Names) -> Table {
    let (header, rows) = match items(reply) {
        [header, rows, _] => (items(header), items(rows)),
        _ => Default::default(),
    };
    Table {
        columns: header.iter().filter_map(|column| items(column).last()).map(text).collect(),
        rows: rows
            .iter()
            .map(|row| items(row).iter().map(|cell| names.value(items(cell))).collect())
            .collect(),
        statistics: items(reply).last().map_or(&[][..], items).iter().map(text).collect(),
    }
}
