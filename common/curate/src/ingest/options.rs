//! What an ingestion is asked.

use common::options::{Prefix, number};
use extract::{Format, MAX_DOCUMENT_BYTES, MAX_IMAGE_BYTES};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A larger text is a log, a dump or generated, and would drown the pages that people wrote.
const DEFAULT_TEXT_KB: u64 = 512;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngestArgs {
    /// A folder, a file, a git repository or the address of a page
    #[schemars(extend("x-private" = true))]
    pub source: String,
    #[serde(default)]
    pub r#type: SourceType,
    /// The wiki's folder for the pages. By default, the source's name
    pub section: Option<String>,
    /// A name that stays when the source moves
    #[schemars(length(max = 200))]
    pub source_id: Option<String>,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub layout: Layout,
    /// Only paths that match one of these globs, or hold one of these texts
    #[serde(default)]
    pub include: Vec<String>,
    /// No paths that match or hold one of these
    #[serde(default)]
    pub exclude: Vec<String>,
    /// Take source code too
    #[serde(default)]
    pub code: bool,
    /// The most characters that a model distils at once
    #[serde(default = "number::<24_000>")]
    #[schemars(range(min = 200, max = 4_000_000))]
    pub chunk_chars: u64,
    /// Larger files are skipped. By default 512, but more for documents, web pages and images
    #[schemars(range(min = 1, max = 131_072))]
    pub max_file_kb: Option<u64>,
    /// Requests to the model at once
    #[serde(default = "number::<4>")]
    #[schemars(range(min = 1, max = 64))]
    pub concurrency: u64,
    /// Only report what would change
    #[serde(default)]
    pub dry_run: bool,
    /// Convert unchanged files too. It overwrites no edit
    #[serde(default)]
    pub force: bool,
    /// Files or pages whose conflicts the source wins; * is all
    #[serde(default)]
    pub take_source: Vec<String>,
    /// Remove the pages of files that are gone
    #[serde(default)]
    pub prune: bool,
    /// Prune even if the source is empty
    #[serde(default)]
    pub allow_empty_prune: bool,
}

impl Prefix for IngestArgs {
    const PREFIX: &'static str = "ingest";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SourceType {
    #[default]
    Auto,
    Markdown,
    Repo,
    Url,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// distill long text without headings if there is a model, and normalize the rest.
    #[default]
    Auto,
    /// add a heading and a description.
    Normalize,
    /// have the model write a page from the text.
    Distill,
    /// change only links.
    Raw,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// a/b.md becomes a-b.md.
    #[default]
    Flat,
    /// keep the folders.
    Source,
}

impl IngestArgs {
    /// Whether a conflict between `file` and its `page` goes the source's way.
    pub(super) fn takes_source(&self, file: &str, page: &str) -> bool {
        self.take_source.iter().any(|typed| names(typed, file, page))
    }

    /// The largest file of this format that is taken. Pictures, fonts and scripts make up most of a document or a
    /// web page, so its size says little about its text.
    pub(super) fn max_bytes(&self, format: Format) -> u64 {
        match (self.max_file_kb, format) {
            (Some(kb), _) => kb << 10,
            (None, Format::Document | Format::Notebook | Format::Html) => MAX_DOCUMENT_BYTES,
            (None, Format::Image) => MAX_IMAGE_BYTES,
            (None, _) => DEFAULT_TEXT_KB << 10,
        }
    }

    /// Differs for other filters. `None` for the usual ones.
    pub(super) fn filter(&self) -> Option<String> {
        let sorted = |parts: &[String]| parts.iter().cloned().collect::<std::collections::BTreeSet<_>>();
        let max_file_kb = self.max_file_kb.unwrap_or(DEFAULT_TEXT_KB);
        let is_usual = self.include.is_empty() && self.exclude.is_empty() && max_file_kb == DEFAULT_TEXT_KB;
        let all = serde_json::json!([sorted(&self.include), sorted(&self.exclude), max_file_kb]);
        (!is_usual).then(|| format!("f{}", &crate::pages::sha1(all.to_string())[..8]))
    }
}

/// Whether an item of `takeSource` means `file`, whose page is `page`. It must be exact, since it discards edits.
pub(super) fn names(typed: &str, file: &str, page: &str) -> bool {
    [file, page, "*"].contains(&typed.trim())
}
