//! Asking a time server how far off the system clock is.

use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use common::text::quoted;
use common::{Code, Error, Result};
use jiff::SignedDuration;
use rsntp::{AsyncSntpClient, Config};
use tokio::net::lookup_host;

const PORT: u16 = 123;

/// The listed server that a call asks for. Any other is refused, so that a caller cannot aim packets.
pub fn permitted<'a>(listed: &'a [String], asked: Option<&str>) -> Result<&'a str> {
    let found =
        listed.iter().find(|server| asked.is_none_or(|asked| server.eq_ignore_ascii_case(asked.trim())));
    found.map(String::as_str).ok_or_else(|| {
        let message = match asked {
            Some(asked) if !listed.is_empty() => {
                format!("{} is not in `ntpservers`. Use one of: {}.", quoted(asked), listed.join(", "))
            }
            _ => "The operator has listed no `ntpservers`. Use timeSource=system.".to_owned(),
        };
        Error::new(Code::FORBIDDEN, message)
    })
}

/// What to add to the system clock.
pub async fn clock_offset(server: &str, timeout: Duration) -> Result<SignedDuration> {
    let outcome = tokio::time::timeout(timeout, ask(server, timeout))
        .await
        .unwrap_or_else(|_| Err("no answer in time".into()));
    outcome.map_err(|cause| {
        Error::new(
            Code::UNAVAILABLE,
            format!("The NTP server {server} failed: {cause}. Retry, or use timeSource=system."),
        )
    })
}

async fn ask(
    server: &str,
    timeout: Duration,
) -> std::result::Result<SignedDuration, Box<dyn std::error::Error + Send + Sync>> {
    let addresses: Vec<SocketAddr> = match lookup_host(server).await {
        Ok(found) => found.collect(),
        Err(_) => lookup_host((server.trim_matches(['[', ']']), PORT)).await?.collect(),
    };
    let address = addresses.into_iter().min_by_key(SocketAddr::is_ipv6).ok_or("its name has no address")?;
    let mut config = Config::default().timeout(timeout);
    if address.is_ipv6() {
        config = config.bind_address((Ipv6Addr::UNSPECIFIED, 0).into());
    }
    let answer = AsyncSntpClient::with_config(config).synchronize(address).await?;
    Ok(SignedDuration::try_from_secs_f64(answer.clock_offset().as_secs_f64())?)
}
