//! Checking the token of an incoming request, on every port.

use axum::http::HeaderMap;

use crate::options::Secret;

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

/// The token in `Authorization: Bearer`, whose scheme may be in any letter case.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Whether the request has `expected` as its bearer token or in `X-Mini-A-Token`.
pub fn is_presented(expected: &Secret, headers: &HeaderMap) -> bool {
    let presented = [bearer(headers), header(headers, "x-mini-a-token").map(str::trim)];
    presented.into_iter().flatten().any(|token| !token.is_empty() && expected.matches(token))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_accepted(name: &'static str, value: &str) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        is_presented(&"right".to_owned().into(), &headers)
    }

    #[test]
    fn only_the_whole_token_is_accepted() {
        for value in ["Bearer right", "bearer  right ", "BEARER right"] {
            assert!(is_accepted("authorization", value), "{value}");
        }
        for value in ["right", "Basic right", "Bearer righ", "Bearer right2", "Bearer RIGHT", "Bearer "] {
            assert!(!is_accepted("authorization", value), "{value}");
        }
        assert!(is_accepted("x-mini-a-token", "right"));
        assert!(!is_accepted("x-mini-a-token", ""));
    }
}
