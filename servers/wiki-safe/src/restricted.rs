//! The two tools. No message here is built from a page, a path or another error.

use std::sync::Arc;

use common::text::prefix_chars;
use common::{Call, Code, Error, Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wiki::publish::{Lead, Published, Selection};

use crate::ledger::{Charge, Grant, Ledger, Offer, Refusal};
use crate::limits::Limits;
use crate::tenants::{Tenant, Tenants};

const QUERY_REJECTED: Code = Code("restricted-query-rejected");
const BUDGET_EXHAUSTED: Code = Code("restricted-budget-exhausted");
const INVALID_REFERENCE: Code = Code("invalid-or-expired-reference");
const UNAVAILABLE: Code = Code("restricted-unavailable");

const MAX_QUERY_CHARS: usize = 1000;
const REFERENCE_BYTES: usize = 16;

pub struct Restricted {
    pub wiki: Published,
    pub ledger: Box<dyn Ledger>,
    pub tenants: Arc<Tenants>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchArgs {
    /// A question, or some words
    #[schemars(extend("x-keep-empty" = true))]
    query: String,
    /// Fewer results, which spares the budget
    limit: Option<usize>,
    // The original takes these four and ignores them, and its clients send them.
    #[serde(rename = "path")]
    #[schemars(extend("x-unlisted" = true))]
    _path: Option<String>,
    #[serde(rename = "regex")]
    #[schemars(extend("x-unlisted" = true))]
    _regex: Option<bool>,
    #[serde(rename = "caseSensitive")]
    #[schemars(extend("x-unlisted" = true))]
    _case_sensitive: Option<bool>,
    #[serde(rename = "contextLines")]
    #[schemars(extend("x-unlisted" = true))]
    _context_lines: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct SearchResult {
    results: Vec<Found>,
}

#[derive(Serialize, JsonSchema)]
struct Found {
    title: String,
    description: String,
    reference: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadArgs {
    /// From a search result
    #[schemars(extend("x-aliases" = ["path"]))]
    reference: String,
    /// The exact text of a heading, to read that in place of the match
    section: Option<String>,
    /// Or a range of lines, from 1
    start_line: Option<i64>,
    end_line: Option<i64>,
    #[serde(default)]
    #[schemars(extend("x-unlisted" = true))]
    count_lines: bool,
    #[serde(rename = "compact")]
    #[schemars(extend("x-unlisted" = true))]
    _compact: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct ReadResult {
    content: String,
}

impl Restricted {
    pub async fn search(self: Arc<Self>, args: SearchArgs, call: Call) -> Result<SearchResult> {
        let tenant = self.tenants.named(call.caller()).ok_or_else(unavailable)?;
        let limits = tenant.limits;
        check_query(args.query.trim(), &limits)?;
        let count =
            args.limit.filter(|limit| *limit > 0).map_or(limits.results, |limit| limit.min(limits.results));

        let (this, asker, work) = (self.clone(), tenant.clone(), call.clone());
        let leads = blocking(move || this.wiki.find(&args.query, count, &asker.scope, &work)).await;
        let leads = leads.map_err(|error| failed("search", &error))?;
        let (found, offers): (Vec<_>, Vec<_>) = leads
            .into_iter()
            .map(|lead| offer(lead, &limits))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .unzip();

        let told: Vec<_> =
            offers.iter().map(|offer| json!({"page": offer.grant.page, "chars": offer.chars})).collect();
        let granted = self.charge(&tenant, Charge::Search(offers)).await?;
        call.audit("disclosed", only(told, &granted));
        Ok(SearchResult { results: only(found, &granted) })
    }

    pub async fn read(self: Arc<Self>, args: ReadArgs, call: Call) -> Result<ReadResult> {
        let tenant = self.tenants.named(call.caller()).ok_or_else(unavailable)?;
        let invalid = || {
            Error::new(
                INVALID_REFERENCE,
                "The reference is unknown, used or expired, or has no such part. Search again.",
            )
        };
        if args.reference.len() != 2 * REFERENCE_BYTES {
            return Err(invalid());
        }
        // Any attempt spends it, so a reference buys one guess at a heading or a line.
        let taken = self
            .ledger
            .take(&tenant, &args.reference)
            .await
            .map_err(|refusal| refused(refusal, "read", &tenant))?;
        let Grant { page, focus } = taken.filter(|_| !args.count_lines).ok_or_else(invalid)?;
        let selection = match (args.section, args.start_line, args.end_line) {
            (Some(heading), ..) => Selection::Section(heading),
            (None, None, None) => Selection::Around(focus),
            (None, first, last) => Selection::Lines { first: first.unwrap_or(1), last },
        };

        let (this, asker, work, address) = (self.clone(), tenant.clone(), call.clone(), page.clone());
        let content = blocking(move || {
            this.wiki.excerpt(&address, &selection, asker.limits.excerpt, &asker.scope, &work)
        })
        .await;
        let content = content.map_err(|error| failed("read", &error))?.ok_or_else(invalid)?;
        let chars = content.chars().count() as u64;
        self.charge(&tenant, Charge::Read(chars)).await?;
        call.audit("disclosed", Value::Array(vec![json!({"page": page, "chars": chars})]));
        Ok(ReadResult { content })
    }

    async fn charge(&self, tenant: &Arc<Tenant>, charge: Charge) -> Result<Vec<bool>> {
        let operation = if matches!(charge, Charge::Search(_)) { "search" } else { "read" };
        self.ledger.charge(tenant, charge).await.map_err(|refusal| refused(refusal, operation, tenant))
    }
}

fn check_query(query: &str, limits: &Limits) -> Result<()> {
    let has_word = query.contains(|c: char| c.is_ascii_alphanumeric() || c >= '\u{C0}');
    let has_wildcards = query.starts_with('*')
        || query.as_bytes().windows(2).any(|pair| pair.iter().all(|byte| b"*?".contains(byte)));
    if (limits.min_query_chars..=MAX_QUERY_CHARS).contains(&query.chars().count())
        && has_word
        && !has_wildcards
    {
        return Ok(());
    }
    let message = format!(
        "Ask in plain words, without wildcards, in {} to {MAX_QUERY_CHARS} characters.",
        limits.min_query_chars
    );
    Err(Error::new(QUERY_REJECTED, message))
}

fn offer(lead: Lead, limits: &Limits) -> Result<(Found, Offer)> {
    let reference = common::random::handle().map_err(|error| failed("making a reference", &error))?;
    let title = prefix_chars(&lead.title, limits.meta_chars).to_owned();
    let description = prefix_chars(&lead.description, limits.meta_chars - title.chars().count()).to_owned();
    let chars = [&title, &description, &reference].iter().map(|text| text.chars().count() as u64).sum();
    let offer =
        Offer { reference: reference.clone(), grant: Grant { page: lead.address, focus: lead.focus }, chars };
    Ok((Found { title, description, reference }, offer))
}

fn only<T>(items: Vec<T>, granted: &[bool]) -> Vec<T> {
    items.into_iter().zip(granted).filter(|(_, granted)| **granted).map(|(item, _)| item).collect()
}

fn refused(refusal: Refusal, operation: &str, tenant: &Tenant) -> Error {
    match refusal {
        Refusal::Exhausted { shortfall, retry_after } => {
            let (budget, seconds) = (shortfall.budget, retry_after.as_millis().div_ceil(1000).max(1) as u64);
            Error::new(
                BUDGET_EXHAUSTED,
                format!("The budget of {budget} does not allow this {operation}. Retry in {seconds} s."),
            )
            .with("operation", operation)
            .with("budget", budget)
            .with("used", shortfall.used)
            .with("limit", shortfall.limit)
            .with("windowSeconds", tenant.limits.window.as_secs())
            .with("retryAfterSeconds", seconds)
        }
        // The original's code for this.
        Refusal::NotRecorded => {
            Error::new(BUDGET_EXHAUSTED, format!("This {operation} cannot be charged. Retry in 60 s."))
                .with("operation", operation)
                .with("retryAfterSeconds", 60)
        }
        Refusal::Unreachable => unavailable(),
    }
}

/// The cause goes to the operator alone.
fn failed(what: &str, cause: &dyn std::fmt::Display) -> Error {
    tracing::debug!("{what} failed: {cause}");
    unavailable()
}

fn unavailable() -> Error {
    Error::new(UNAVAILABLE, "The wiki cannot answer just now. Retry shortly.")
}
