//! Which addresses outside the wiki may be shown to anyone.

use common::credentials::{holds_credential, is_secret_parameter};
use url::{Host, Url};

use crate::markup::lists;

/// Domains that only an organisation's own network resolves.
const PRIVATE_DOMAINS: &str =
    "arpa corp home internal intra intranet lan local localdomain localhost private svc";
/// Parts of a host's name that say that it is not for customers.
const PRIVATE_LABELS: &str = "corp internal intra intranet preprod private staging";

/// The address as a browser would take it, if `target` has a scheme or a host.
pub fn parsed(target: &str) -> Option<Url> {
    match target {
        _ if target.starts_with("//") => Url::parse(&format!("https:{target}")),
        _ if target.to_ascii_lowercase().starts_with("www.") => Url::parse(&format!("https://{target}")),
        _ if !target.contains([':', '/']) && target.find('@').is_some_and(|at| at > 0) => {
            Url::parse(&format!("mailto:{target}"))
        }
        _ => Url::parse(target),
    }
    .ok()
}

/// Whether it is a page on the open web, or a mail address or a number to call, and holds no credential.
pub fn is_public(address: &Url) -> bool {
    match (address.scheme(), address.host()) {
        ("http" | "https", Some(Host::Domain(host))) => is_public_host(host) && !has_credential(address),
        ("mailto", _) => {
            address.path().rsplit_once('@').is_some_and(|(_, host)| is_public_host(&host.to_lowercase()))
        }
        ("tel", _) => true,
        _ => false,
    }
}

fn is_public_host(host: &str) -> bool {
    let Some((name, top)) = host.trim_end_matches('.').rsplit_once('.') else { return false };
    !lists(PRIVATE_DOMAINS, top) && !name.split(['.', '-']).any(|label| lists(PRIVATE_LABELS, label))
}

fn has_credential(address: &Url) -> bool {
    let parameters =
        [address.query(), address.fragment()].into_iter().flatten().flat_map(|part| part.split('&'));
    let mut names = parameters.filter_map(|parameter| Some(parameter.split_once('=')?.0));
    !address.username().is_empty()
        || address.password().is_some()
        || names.any(is_secret_parameter)
        || holds_credential(address.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_open_web_is_public() {
        let is_public = |target| parsed(target).is_some_and(|address| is_public(&address));
        for target in
            ["https://status.example.com/a?b=1#c", "www.example.org", "help@example.com", "tel:+15550100"]
        {
            assert!(is_public(target), "{target}");
        }
        for target in [
            "http://localhost:3000",
            "http://10.0.0.5/a",
            "http://[::1]/",
            "https://wiki/page",
            "https://git.corp/a",
            "https://jira-internal.example.com",
            "https://user:pass@example.com",
            "https://example.com/f?X-Amz-Signature=1",
            "https://example.com/#access_token=1",
            "file:///srv/wiki/a",
            "obsidian://open?vault=a&file=b",
            "source:docs/a.pdf",
        ] {
            assert!(!is_public(target), "{target}");
        }
    }
}
