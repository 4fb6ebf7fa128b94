//! Logins inside URLs: `scheme://user:password@host`, and `scheme://token@host`.

use std::ops::Range;

use super::patterns::is_reference;

/// A user's name that is at least this long, and comes without a password, is taken for a token.
const MIN_TOKEN_BYTES: usize = 16;
const MAX_LOGIN_BYTES: usize = 4096;

/// A login in a text.
struct Login {
    /// All between `://` and the host, with the `@`.
    whole: Range<usize>,
    secret: Range<usize>,
}

fn logins(text: &str) -> impl Iterator<Item = Login> {
    text.match_indices("://")
        .filter_map(|(at, mark)| login_at(text, at + mark.len()))
        .chain(bare_logins(text))
}

fn bare_logins(text: &str) -> impl Iterator<Item = Login> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`=".contains(c));
    words.filter(|word| word.contains('@')).filter_map(move |word| {
        let offset = word.as_ptr().addr() - text.as_ptr().addr();
        let shifted = |span: Range<usize>| span.start + offset..span.end + offset;
        bare_login(word).map(|login| Login { whole: shifted(login.whole), secret: shifted(login.secret) })
    })
}

/// The login of a word that is an address without `://`, as proxies, Go's MySQL driver and Oracle's take it.
fn bare_login(text: &str) -> Option<Login> {
    const ORACLE: &str = "jdbc:oracle:thin:";
    if text.len() > MAX_LOGIN_BYTES || text.contains("://") {
        return None;
    }
    let (start, separator) = if text.starts_with(ORACLE) { (ORACLE.len(), '/') } else { (0, ':') };
    let (login, host) = text[start..].rsplit_once('@')?;
    let (user, password) = login.split_once(separator)?;
    // `image:tag@sha256:…`, `npm:name@1.2` and `mailto:` have the same shape, and no port.
    let has_port = host
        .rsplit_once(':')
        .is_some_and(|(name, port)| name != "sha256" && port.starts_with(|c: char| c.is_ascii_digit()));
    let is_login = crate::text::is_plain(user, "._-")
        && !password.is_empty()
        && !is_reference(password)
        && !password.starts_with('/');
    let end = start + login.len();
    (is_login && (has_port || start > 0))
        .then(|| Login { whole: start..end + usize::from(start == 0), secret: end - password.len()..end })
}

fn login_at(text: &str, start: usize) -> Option<Login> {
    let rest = crate::text::prefix_bytes(&text[start..], MAX_LOGIN_BYTES);
    let ends_address = |c: char| c.is_whitespace() || "\"<>`\\".contains(c);
    let authority = rest.split(|c| ends_address(c) || "/?#".contains(c)).next()?;
    // People leave `/`, `?` and `#` in a password unescaped. Then what follows the colon is no port.
    let is_cut_short = !authority.contains(['@', '['])
        && authority.split_once(':').is_some_and(|(_, port)| {
            !port.starts_with(['$', '{']) && !port.chars().all(|c| c.is_ascii_digit())
        });
    let length = match is_cut_short {
        true => rest.split("://").next()?.split(ends_address).next()?.find('@')?,
        false => authority.rfind('@')?,
    };
    let (user, password) = rest[..length].split_once(':').unwrap_or((&rest[..length], ""));
    let is_token = !text[..start].ends_with("ssh://")
        && user.len() >= MIN_TOKEN_BYTES
        && user.contains(|c: char| c.is_ascii_digit());
    let secret = match password {
        _ if is_token => start..start + length,
        _ if password.is_empty() || is_reference(password) => return None,
        _ => start + user.len() + 1..start + length,
    };
    Some(Login { whole: start..start + length + 1, secret })
}

/// Where the passwords and tokens of the URLs in `text` are.
pub(super) fn login_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    logins(text).map(|login| login.secret)
}

/// `text` with each URL that has a password or a token as it would be without any login.
pub fn without_logins(text: &str) -> String {
    super::redactor::replace_spans(text, logins(text).map(|login| login.whole).collect(), "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::without_logins;

    #[test]
    fn a_login_is_taken_out_and_the_address_stays() {
        for (address, expected) in [
            ("http://me:p%40ss@proxy:3128", "http://proxy:3128"),
            ("redis://:pw@cache/0", "redis://cache/0"),
            ("me:pw@proxy:3128", "proxy:3128"),
            ("app:pw@tcp(db:3306)/prod", "tcp(db:3306)/prod"),
            ("jdbc:oracle:thin:app/pw@db", "jdbc:oracle:thin:@db"),
            ("postgres://app:p@ss@db/prod?a=b", "postgres://db/prod?a=b"),
            ("postgres://app:a/b#c@db/prod", "postgres://db/prod"),
            ("https://0123456789abcdef0123@errors.example/1", "https://errors.example/1"),
            ("https://a:b@one.example https://c:d@two.example", "https://one.example https://two.example"),
        ] {
            assert_eq!(without_logins(address), expected);
        }
        for plain in [
            "ssh://deployment-user-01@host",
            "debian:12@sha256:0a",
            "npm:a@1.2",
            "git@host:22/a",
            "ssh://git@host/repo",
            "http://localhost:8080/a@b",
            "http://[::1]:80/@scope",
            "x://u:$PW@h",
        ] {
            assert_eq!(without_logins(plain), plain);
        }
    }
}
