//! The two tools. No message here is built from a page, a path or another error.

use std::sync::Arc;
use std::time::Duration;

use common::text::prefix_chars;
use common::{Call, Code, Error, Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wiki::publish::{Excerpt, Lead, Published, Selection};

use crate::ledger::{Charge, Grant, Ledger, Offer, Refusal};
use crate::limits::Limits;
use crate::tenants::{Tenant, Tenants};

const QUERY_REJECTED: Code = Code("restricted-query-rejected");
const BUDGET_EXHAUSTED: Code = Code("restricted-budget-exhausted");
const PAGE_COOLDOWN: Code = Code("restricted-page-cooldown");
const INVALID_REFERENCE: Code = Code("invalid-or-expired-reference");
const UNAVAILABLE: Code = Code("restricted-unavailable");

const MAX_QUERY_CHARS: usize = 1000;
const REFERENCE_BYTES: usize = 16;

/// In place of a description that would quote new text of a cooling page.
const HELD_BACK: &str = "The matching text is held back by this page's cooldown.";
const REPEATED: &str =
    "This is the excerpt that was read before. The page's cooldown holds back text that matched.";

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
#[serde(rename_all = "camelCase")]
struct Found {
    title: String,
    description: String,
    reference: String,
    /// When the page's cooldown ends, if that holds back the text that matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_seconds: Option<u64>,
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
#[serde(rename_all = "camelCase")]
pub struct ReadResult {
    content: String,
    /// Says so if the page's cooldown holds back text that matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<&'static str>,
    /// When that cooldown ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_seconds: Option<u64>,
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
        let leads = leads.map_err(|error| failed("search", &error))?.ok_or_else(|| rejected(&limits))?;
        let offered = leads.into_iter().map(|lead| offer(lead, &limits)).collect::<Result<Vec<_>>>()?;
        let (mut results, offers): (Vec<_>, Vec<_>) = offered.into_iter().unzip();

        let pages: Vec<_> = offers.iter().map(|offer| offer.grant.page.clone()).collect();
        let charged = self.ledger.charge(&tenant, Charge::Search(offers)).await;
        let waits = charged.map_err(|refusal| refused(refusal, "search", &tenant))?;
        for (found, wait) in results.iter_mut().zip(waits) {
            if let Some(wait) = wait {
                found.description = fitted(HELD_BACK, &found.title, &limits);
                found.retry_after_seconds = Some(whole_seconds(wait));
            }
        }
        let told =
            pages.iter().zip(&results).map(|(page, found)| json!({"page": page, "chars": found.chars()}));
        call.audit("disclosed", Value::Array(told.collect()));
        Ok(SearchResult { results })
    }

    pub async fn read(self: Arc<Self>, args: ReadArgs, call: Call) -> Result<ReadResult> {
        let tenant = self.tenants.named(call.caller()).ok_or_else(unavailable)?;
        let refuse = |refusal| refused(refusal, "read", &tenant);
        if args.reference.len() != 2 * REFERENCE_BYTES {
            return Err(invalid_reference());
        }
        // Any attempt spends it, so a reference buys one guess at a heading or a line.
        let taken = self.ledger.take(&tenant, &args.reference).await.map_err(refuse)?;
        let grant = taken.filter(|_| !args.count_lines).ok_or_else(invalid_reference)?;
        let selection = match (args.section, args.start_line, args.end_line) {
            (Some(heading), ..) => Selection::Section(heading),
            (None, None, None) => Selection::Around(grant.focus),
            (None, first, last) => Selection::Lines { first: first.unwrap_or(1), last },
        };
        let names_a_part = !matches!(selection, Selection::Around(_));
        let wanted = self.excerpt(&grant, selection, &tenant, &call).await?.ok_or_else(invalid_reference)?;

        let mut result = ReadResult { content: wanted.content, notice: None, retry_after_seconds: None };
        let charge = Charge::Read { grant: grant.clone(), excerpt: wanted.extent, chars: result.chars() };
        match self.ledger.charge(&tenant, charge).await {
            Ok(_) => {}
            // Other words for one question match other lines, and must still get the same answer.
            Err(cooling @ Refusal::Cooling { excerpt: Some(earlier), retry_after }) if !names_a_part => {
                let again = self.excerpt(&grant, Selection::Again(earlier), &tenant, &call).await?;
                let again = again.ok_or_else(|| refuse(cooling))?;
                result.content = again.content;
                if !again.extent.contains(&wanted.core) {
                    result.notice = Some(REPEATED);
                    result.retry_after_seconds = Some(whole_seconds(retry_after));
                }
                let charge = Charge::Read { grant: grant.clone(), excerpt: earlier, chars: result.chars() };
                self.ledger.charge(&tenant, charge).await.map_err(refuse)?;
            }
            Err(refusal) => return Err(refuse(refusal)),
        }
        call.audit("disclosed", Value::Array(vec![json!({"page": grant.page, "chars": result.chars()})]));
        Ok(result)
    }

    async fn excerpt(
        self: &Arc<Self>,
        grant: &Grant,
        selection: Selection,
        tenant: &Arc<Tenant>,
        call: &Call,
    ) -> Result<Option<Excerpt>> {
        let this = self.clone();
        let page = grant.page.clone();
        let tenant = tenant.clone();
        let call = call.clone();
        blocking(move || this.wiki.excerpt(&page, &selection, tenant.limits.excerpt, &tenant.scope, &call))
            .await
            .map_err(|error| failed("read", &error))
    }
}

impl Found {
    fn chars(&self) -> u64 {
        chars(&self.title) + chars(&self.description) + chars(&self.reference)
    }
}

impl ReadResult {
    fn chars(&self) -> u64 {
        chars(&self.content) + self.notice.map_or(0, chars)
    }
}

fn chars(text: &str) -> u64 {
    text.chars().count() as u64
}

fn whole_seconds(time: Duration) -> u64 {
    time.as_millis().div_ceil(1000).max(1) as u64
}

fn check_query(query: &str, limits: &Limits) -> Result<()> {
    let has_word = query.contains(|c: char| c.is_ascii_alphanumeric() || c >= '\u{C0}');
    // People end a question with several marks.
    let words = query.trim_end_matches(['?', '!']);
    let has_wildcards = words.starts_with('*')
        || words.as_bytes().windows(2).any(|pair| pair.iter().all(|byte| b"*?".contains(byte)));
    if (limits.min_query_chars..=MAX_QUERY_CHARS).contains(&query.chars().count())
        && has_word
        && !has_wildcards
    {
        return Ok(());
    }
    Err(rejected(limits))
}

fn offer(lead: Lead, limits: &Limits) -> Result<(Found, Offer)> {
    let reference = common::random::handle().map_err(|error| failed("making a reference", &error))?;
    let title = prefix_chars(&lead.title, limits.meta_chars).to_owned();
    let description = fitted(&lead.description, &title, limits);
    let held_chars = chars(&title) + chars(&fitted(HELD_BACK, &title, limits)) + chars(&reference);
    let found = Found { title, description, reference: reference.clone(), retry_after_seconds: None };
    let grant = Grant { page: lead.address, focus: lead.focus, quote: lead.quote };
    let offer = Offer { reference, grant, chars: found.chars(), held_chars };
    Ok((found, offer))
}

/// As much of a description as `title` leaves room for.
fn fitted(description: &str, title: &str, limits: &Limits) -> String {
    prefix_chars(description, limits.meta_chars - title.chars().count()).to_owned()
}

fn rejected(limits: &Limits) -> Error {
    let message = format!(
        "Ask in plain words, without wildcards, in {} to {MAX_QUERY_CHARS} characters.",
        limits.min_query_chars
    );
    Error::new(QUERY_REJECTED, message)
}

fn invalid_reference() -> Error {
    Error::new(
        INVALID_REFERENCE,
        "The reference is unknown, used or expired, or has no such part. Search again, and read with the reference alone.",
    )
}

fn refused(refusal: Refusal, operation: &str, tenant: &Tenant) -> Error {
    match refusal {
        Refusal::Cooling { retry_after, .. } => {
            let seconds = whole_seconds(retry_after);
            let message = format!(
                "Another part of this page was read, and its cooldown holds back the rest. Retry in {seconds} s."
            );
            Error::new(PAGE_COOLDOWN, message).with("retryAfterSeconds", seconds)
        }
        Refusal::Exhausted { shortfall, retry_after } => {
            let budget = shortfall.budget;
            let seconds = whole_seconds(retry_after);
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
