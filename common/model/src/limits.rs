//! Requests and tokens a minute, shared by all models of a process.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

#[derive(Default)]
pub struct Limits {
    requests: Option<DefaultDirectRateLimiter>,
    tokens: Option<(DefaultDirectRateLimiter, NonZeroU32)>,
    /// Tokens that replies took beyond their estimates. The next request waits for them.
    owed: AtomicU64,
}

impl Limits {
    pub fn new(requests: Option<NonZeroU32>, tokens: Option<NonZeroU32>) -> Limits {
        let limiter = |rate| RateLimiter::direct(Quota::per_minute(rate));
        Limits {
            requests: requests.map(limiter),
            tokens: tokens.map(|rate| (limiter(rate), rate)),
            owed: 0.into(),
        }
    }

    /// Waits for room, and calls `waiting` if that takes time.
    pub(crate) async fn admit(&self, estimate: u64, waiting: impl Fn()) {
        if let Some(limiter) = self.requests.as_ref().filter(|limiter| limiter.check().is_err()) {
            waiting();
            limiter.until_ready().await;
        }
        let Some((limiter, rate)) = &self.tokens else { return };
        // A request of more than a minute's tokens goes out on a full bucket, and the rest is owed.
        let now = estimate.min(rate.get().into());
        let mut due = self.owed.swap(estimate - now, Ordering::Relaxed).saturating_add(now);
        while let Some(part) = NonZeroU32::new(due.min(rate.get().into()) as u32) {
            if !matches!(limiter.check_n(part), Ok(Ok(()))) {
                waiting();
                let _ = limiter.until_n_ready(part).await;
            }
            due -= u64::from(part.get());
        }
    }

    pub(crate) fn settle(&self, estimate: u64, used: u64) {
        self.owed.fetch_add(used.saturating_sub(estimate).min(u32::MAX.into()), Ordering::Relaxed);
    }
}
