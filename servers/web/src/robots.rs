//! robots.txt, as RFC 9309 has it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::text::quoted;
use common::{Code, Error, Result};
use parking_lot::Mutex;
use reqwest::StatusCode;
use texting_robots::Robot;
use url::{Origin, Url};

use crate::fetch::{Fetcher, Purpose, Request};
use crate::guard;

pub const MAX_BYTES: usize = 512 << 10;
const KEPT_FOR: Duration = Duration::from_secs(3600);
const KEPT_SITES: usize = 256;
const HOW_TO_LIFT: &str = "The operator can set that aside with `ignorerobots=true`";

/// `None` for a site that has no rules.
type Rules = Option<Arc<Robot>>;

#[derive(Default)]
pub struct Robots(Mutex<HashMap<Origin, (Instant, Rules)>>);

impl Robots {
    pub async fn check(&self, url: &Url, fetcher: &Fetcher) -> Result<()> {
        if url.path() == "/robots.txt" {
            return Ok(());
        }
        let known = self
            .0
            .lock()
            .get(&url.origin())
            .filter(|(since, _)| since.elapsed() < KEPT_FOR)
            .map(|(_, rules)| rules.clone());
        let rules = match known {
            Some(rules) => rules,
            None => self.fetch(url, fetcher).await?,
        };
        if rules.is_none_or(|rules| rules.allowed(url.as_str())) {
            return Ok(());
        }
        Err(Error::new(
            Code::FORBIDDEN,
            format!("The robots.txt of {} rules this page out. {HOW_TO_LIFT}.", quoted(guard::host(url))),
        ))
    }

    async fn fetch(&self, url: &Url, fetcher: &Fetcher) -> Result<Rules> {
        let request = Request::get(url.join("/robots.txt").map_err(Error::internal)?, "text/plain, */*");
        let response = fetcher.follow(request, Purpose::Robots).await?;
        if response.status.is_server_error() || response.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(response.failure(
                Code::UNAVAILABLE,
                &format!(" for its robots.txt, which rules out every page for now. {HOW_TO_LIFT}"),
            ));
        }
        let name = fetcher.agent.split(['/', ' ']).next().unwrap_or_default();
        let parse = || Robot::new(name, response.text().as_bytes()).map(Arc::new);
        let unreadable = |_| {
            Error::new(
                Code::FORBIDDEN,
                format!("The robots.txt of {} cannot be read. {HOW_TO_LIFT}.", quoted(guard::host(url))),
            )
        };
        let rules = response.status.is_success().then(parse).transpose().map_err(unreadable)?;
        let mut kept = self.0.lock();
        if kept.len() >= KEPT_SITES {
            kept.clear();
        }
        kept.insert(url.origin(), (Instant::now(), rules.clone()));
        Ok(rules)
    }
}
