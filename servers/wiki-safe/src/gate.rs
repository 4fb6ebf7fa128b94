//! Tokens and request rates, over HTTP.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use common::{Admission, Gate, HttpLimits};
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::options::{DEFAULT_CONNECTIONS, DEFAULT_RATE, DEFAULT_SEND_SECS, SafeOptions};
use crate::tenants::Tenants;

const BURST_SECONDS: u32 = 6;
const BODY_BYTES: usize = 64 << 10;
/// Requests between sweeps for clients that have gone quiet.
const SWEEP_EVERY: usize = 4096;

pub struct Door {
    /// `None` for the profile `off`.
    tenants: Option<Arc<Tenants>>,
    rates: DefaultKeyedRateLimiter<Client>,
    requests: AtomicUsize,
    limits: HttpLimits,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Client {
    Tenant(String),
    Address(IpAddr),
}

impl Door {
    pub fn new(options: &SafeOptions, tenants: Option<Arc<Tenants>>) -> Door {
        let per_second = options.wikirestrictrate.unwrap_or(DEFAULT_RATE);
        let at_least_one = |count| NonZero::new(count).unwrap_or(NonZero::<u32>::MIN);
        let quota =
            Quota::per_second(at_least_one(per_second)).allow_burst(at_least_one(per_second * BURST_SECONDS));
        let send_time = Duration::from_secs(options.wikirestrictsendtimeout.unwrap_or(DEFAULT_SEND_SECS));
        let connections = options.wikirestrictconnections.unwrap_or(DEFAULT_CONNECTIONS);
        let limits =
            HttpLimits { connections, body_bytes: BODY_BYTES, header_time: send_time, body_time: send_time };
        Door { tenants, rates: RateLimiter::keyed(quota), requests: AtomicUsize::new(0), limits }
    }
}

impl Gate for Door {
    fn admit(&self, token: Option<&str>, peer: IpAddr) -> Admission {
        if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(SWEEP_EVERY) {
            self.rates.retain_recent();
        }
        let name = self
            .tenants
            .as_ref()
            .zip(token)
            .and_then(|(tenants, token)| tenants.with_token(token)?.name.clone());
        match self.rates.check_key(&name.clone().map_or(Client::Address(network(peer)), Client::Tenant)) {
            Err(refused) => Admission::RetryAfter(refused.wait_time_from(self.rates.clock().now())),
            Ok(()) if name.is_none() && self.has_tokens() => Admission::UnknownToken,
            Ok(()) => Admission::Admitted(name),
        }
    }

    fn has_tokens(&self) -> bool {
        self.tenants.as_ref().is_some_and(|tenants| tenants.need_tokens())
    }

    fn suits_strangers(&self) -> bool {
        self.tenants.is_some()
    }

    fn limits(&self) -> HttpLimits {
        self.limits
    }
}

/// One IPv6 client has a whole /64 to pick addresses from.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_of_one_network_are_one_client() {
        let of = |text: &str| network(text.parse().unwrap());
        assert_eq!(of("2001:db8::1"), of("2001:db8::ffff:2"));
        assert_ne!(of("2001:db8::1"), of("2001:db8:0:1::1"));
        assert_eq!(of("::ffff:192.0.2.1"), of("192.0.2.1"));
        assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
    }
}
