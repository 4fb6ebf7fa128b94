//! Writes in bulk, each with an outcome of its own.

use std::collections::HashMap;
use std::io;

use elasticsearch::BulkParts;
use elasticsearch::params::Refresh;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::document::{self, Version};
use super::{Cause, Cluster, Holding};
use crate::fault::{Fault, is_outage};
use crate::{Backend, Content, Expected, Outcome, Write};

const MAX_BYTES: usize = 8 << 20;
const MAX_ITEMS: usize = 1000;

#[derive(Deserialize)]
struct Answer {
    /// Each under the name of its action.
    items: Vec<HashMap<String, Item>>,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(rename = "_id", default)]
    id: String,
    #[serde(rename = "_seq_no", default)]
    sequence: i64,
    #[serde(rename = "_primary_term", default)]
    term: i64,
    error: Option<Cause>,
}

impl Cluster {
    pub(super) async fn write_in_bulk(&self, writes: &[Write<'_>]) -> io::Result<Vec<Outcome>> {
        let (mut outcomes, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (number, write) in (1..).zip(writes) {
            let lines = self.lines(write).await?;
            bytes += lines.len();
            batch.push((write.key, lines));
            if bytes >= MAX_BYTES || batch.len() == MAX_ITEMS || number == writes.len() {
                outcomes.extend(self.send(&std::mem::take(&mut batch), std::mem::take(&mut bytes)).await?);
            }
        }
        Ok(outcomes)
    }

    async fn lines(&self, write: &Write<'_>) -> io::Result<String> {
        let Write { key, expected, content } = *write;
        let version = if let Expected::Version(text) = expected { Version::parse(text) } else { None };
        let target = match &version {
            Some(Version { sequence, term, id }) => {
                json!({"_id": id, "if_seq_no": sequence, "if_primary_term": term})
            }
            None => json!({"_id": document::id_of(key)}),
        };
        let source = match content {
            Content::Deleted => return Ok(json!({"delete": target}).to_string()),
            Content::Bytes(bytes) | Content::Described(bytes, _) => {
                document::source(key, bytes, self.options.holding)
            }
            Content::CopyOf(other) => {
                let found = self.get(&[other], u64::MAX).await?.into_iter().next().transpose()?.flatten();
                let gone = || io::Error::other(format!("{} is gone", self.location(other)));
                document::source(key, &found.ok_or_else(gone)?.bytes, self.options.holding)
            }
        };
        let (action, source) = match expected {
            Expected::Anything => (json!({"index": target}), source),
            Expected::Nothing => (json!({"create": target}), source),
            // An update keeps the fields that other programs have added.
            Expected::Version(_) => (json!({"update": target}), json!({"doc": source, "detect_noop": false})),
        };
        Ok(format!("{action}\n{source}"))
    }

    /// Only the items that the cluster was too busy for are sent again.
    async fn send(&self, batch: &[(&str, String)], bytes: usize) -> io::Result<Vec<Outcome>> {
        let client = self.client().await?;
        let outcomes = Mutex::new(Vec::from_iter(batch.iter().map(|_| None)));
        // Pages are listed and searched, and neither sees a write before a refresh.
        let refresh = if self.options.holding == Holding::Bytes { Refresh::False } else { Refresh::True };
        let attempt = || async {
            let open: Vec<usize> = (0..batch.len()).filter(|at| outcomes.lock()[*at].is_none()).collect();
            let lines: Vec<_> = open.iter().map(|at| batch[*at].1.clone()).collect();
            let request = client.bulk(BulkParts::Index(self.index())).refresh(refresh).body(lines);
            let Answer { items } = self.answer(request.send().await).await?;
            if items.len() != open.len() {
                return Err(io::Error::other("items are missing in the answer").into());
            }
            let mut busy = None;
            for (at, item) in open.into_iter().zip(items.iter().flat_map(HashMap::values)) {
                match self.outcome(batch[at].0, item) {
                    Ok(outcome) => outcomes.lock()[at] = Some(outcome),
                    Err(fault) => busy = Some(fault),
                }
            }
            busy.map_or(Ok(()), Err)
        };
        self.patience.request(&self.location(""), bytes, attempt).await?;
        Ok(outcomes.into_inner().into_iter().flatten().collect())
    }

    fn outcome(&self, key: &str, item: &Item) -> Result<Outcome, Fault> {
        let Item { status, id, sequence, term, error } = item;
        match (status, error) {
            (_, None) => Ok(Outcome::Done(Version { sequence: *sequence, term: *term, id }.to_string())),
            (404 | 409, _) => Ok(Outcome::Overtaken),
            (_, Some(cause)) => match self.fault(key, *status, cause, None) {
                fault if is_outage(&fault.error) => Err(fault),
                fault => Ok(Outcome::Refused(fault.error.to_string())),
            },
        }
    }
}
