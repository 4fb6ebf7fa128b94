//! Listing past the 10,000 hits of one search.

use std::io;

use elasticsearch::indices::IndicesRefreshParts;
use elasticsearch::{ClearScrollParts, ScrollParts, SearchParts};
use serde_json::json;

use super::document::{Hit, Hits};
use super::{Cluster, Holding, Ignored};
use crate::{Backend, MAX_LISTED};

const PAGE: usize = 5000;
const KEPT_FOR: &str = "1m";

impl Cluster {
    /// At least the documents whose paths start with `prefix`, without their content.
    pub(super) async fn scroll(&self, prefix: &str) -> io::Result<Vec<Hit>> {
        let (client, index) = (self.client().await?, [self.index()]);
        // How `path` is mapped is only certain in an index of our own.
        let mut query = json!({"match_all": {}});
        if self.options.holding == Holding::Bytes {
            query = json!({"prefix": {"path": prefix}});
            let indices = client.indices();
            self.request::<Ignored, _>(|| indices.refresh(IndicesRefreshParts::Index(&index)).send()).await?;
        }
        let body = json!({"query": query, "_source": ["path"], "seq_no_primary_term": true, "sort": ["_doc"], "size": PAGE});
        let place = self.location("");
        // A page whose answer is lost cannot be asked for again, so each attempt starts over.
        let attempt = || async {
            let limit = self.patience.timeout;
            let late = |_| crate::fault::late(&place, limit);
            let first = client.search(SearchParts::Index(&index)).scroll(KEPT_FOR).body(&body).send();
            let mut page: Hits = tokio::time::timeout(limit, async { self.answer(first.await).await })
                .await
                .map_err(late)??;
            let mut all = Vec::new();
            loop {
                let id = page.scroll_id.take();
                let hits = page.whole(&place)?;
                let is_last = hits.len() < PAGE;
                all.extend(hits);
                if is_last {
                    let clear = client.clear_scroll(ClearScrollParts::None).body(json!({"scroll_id": id}));
                    let _ = clear.request_timeout(limit).send().await;
                    return Ok(all);
                }
                if all.len() > MAX_LISTED {
                    return Err(io::Error::other(format!("{place} has over {MAX_LISTED} documents")).into());
                }
                let next =
                    client.scroll(ScrollParts::None).body(json!({"scroll": KEPT_FOR, "scroll_id": id}));
                page = tokio::time::timeout(limit, async { self.answer(next.send().await).await })
                    .await
                    .map_err(late)??;
            }
        };
        self.patience.retry(attempt).await
    }
}
