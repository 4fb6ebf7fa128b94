//! The profile `off`: `wiki`'s own `search` and `read`.

use common::Tool;
use schemars::JsonSchema;
use serde::Serialize;
use wiki::tools::search::SearchResult;

use crate::WikiSafeServer;

#[derive(Serialize, JsonSchema)]
struct Counted {
    count: usize,
    #[serde(flatten)]
    found: SearchResult,
}

pub fn tools() -> Vec<Tool<WikiSafeServer>> {
    vec![
        Tool::reads(
            "search",
            "Find the wiki's best pages for a query. Each hit names the lines that matched, to pass to read.",
        )
        .blocking(|server: &WikiSafeServer, args, call| {
            server
                .unrestricted()?
                .search(args, call)
                .map(|found| Counted { count: found.results.len(), found })
        }),
        Tool::reads("read", "Read a wiki page, a range of its lines or one section.")
            .blocking(|server: &WikiSafeServer, args, call| server.unrestricted()?.read(args, call)),
    ]
}
