//! `reindex`: read every page again, whatever its stamp says.

use common::{Call, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Editor;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ReindexArgs {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReindexResult {
    pub ok: bool,
    /// Those of mounts included.
    pub pages: usize,
}

impl Editor {
    pub fn reindex(&self, _: ReindexArgs, call: &Call) -> Result<ReindexResult> {
        let mut pages = 0;
        for member in &self.wiki.members {
            let known = member.source.settled(call)?;
            member.source.report(known.pages.iter().map(|page| page.path.clone()).chain([String::new()]));
            pages += member.source.settled(call)?.pages.len();
        }
        Ok(ReindexResult { ok: true, pages })
    }
}
