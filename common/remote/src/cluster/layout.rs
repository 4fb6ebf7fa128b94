//! The settings of an index that this program makes. One that is there already is never changed.

use std::io;

use elasticsearch::CountParts;
use elasticsearch::indices::IndicesCreateParts;
use serde_json::{Value, json};

use super::{Cluster, Holding, Ignored};

/// The languages that both servers have a stemmer for.
const STEMMED: &str = "arabic armenian basque catalan danish dutch english estonian finnish french german greek \
    hindi hungarian indonesian irish italian lithuanian norwegian portuguese romanian russian spanish swedish turkish";

impl Cluster {
    pub(super) async fn create_if_missing(&self) -> io::Result<()> {
        let (client, index) = (self.client().await?, [self.index()]);
        let count = || self.request::<Ignored, _>(|| client.count(CountParts::Index(&index)).send());
        match count().await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            there => return there.map(drop),
        }
        let (indices, body) = (client.indices(), settings(self.options.holding));
        let create = || indices.create(IndicesCreateParts::Index(self.index())).body(&body).send();
        match self.request::<Ignored, _>(create).await {
            Ok(_) => tracing::info!("created the index `{}`", self.index()),
            // Another writer may have been first.
            Err(error) => drop(count().await.map_err(|_| error)?),
        }
        Ok(())
    }
}

fn settings(holding: Holding) -> Value {
    let replicas = json!({"auto_expand_replicas": "0-1"});
    let Holding::Text { language } = holding else {
        let mappings = json!({"dynamic": false, "properties": {"path": {"type": "keyword"}}});
        return json!({"settings": {"index": replicas}, "mappings": mappings});
    };
    let stemmer = match STEMMED.split_whitespace().any(|known| known == language) {
        true => json!({"type": "stemmer", "language": language}),
        false => json!({"type": "lowercase"}),
    };
    let analysis = json!({
        // The standard tokenizer would keep `Array.prototype.map` and `max_age` in one piece.
        "char_filter": {"joints": {"type": "pattern_replace", "pattern": "[._:]", "replacement": " "}},
        "filter": {"stem": stemmer},
        "analyzer": {"page": {
            "char_filter": ["joints"],
            "tokenizer": "standard",
            "filter": ["lowercase", "asciifolding", "stem"],
        }},
    });
    let properties = json!({
        "path": {"type": "text", "analyzer": "page", "fields": {"keyword": {"type": "keyword"}}},
        "raw": {"type": "text", "analyzer": "page"},
        "bytes": {"type": "binary"},
    });
    json!({"settings": {"index": replicas, "analysis": analysis}, "mappings": {"properties": properties}})
}
