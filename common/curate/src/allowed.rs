//! The folders and addresses that a client may name as sources.

use std::path::{Path, PathBuf};

use common::confined::Root;
use common::options::UserPath;
use common::text::quoted;
use common::{Code, Error, Result};
use url::Url;

pub enum Allowed {
    /// The operator is the caller.
    Any,
    Only {
        folders: Vec<PathBuf>,
        addresses: Vec<Url>,
    },
}

/// `typed` as an address, if it is one. git's `user@host:path` counts.
pub fn address(typed: &str) -> Option<Url> {
    let short = typed.split_once(':').filter(|(host, _)| host.contains('@') && !host.contains('/'));
    let whole = short.map(|(host, path)| format!("ssh://{host}/{}", path.trim_start_matches('/')));
    Url::parse(whole.as_deref().unwrap_or(typed)).ok().filter(|_| whole.is_some() || typed.contains("://"))
}

fn refusal() -> Error {
    Error::new(
        Code::FORBIDDEN,
        "That source is not within `ingestallow`. Only the server's operator can add it.",
    )
}

impl Allowed {
    pub fn only(listed: &[String]) -> Result<Allowed> {
        let (mut folders, mut addresses) = (Vec::new(), Vec::new());
        for typed in listed {
            match address(typed) {
                Some(url) => addresses.push(url),
                None => folders.push(UserPath::from(typed.clone()).canonicalize().map_err(|error| {
                    Error::option(format!("In `ingestallow`, {} cannot be used: {error}.", quoted(typed)))
                })?),
            }
        }
        Ok(Allowed::Only { folders, addresses })
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Allowed::Only { folders, addresses } if folders.is_empty() && addresses.is_empty())
    }

    /// The real place of a file or folder. A client learns nothing of what lies outside.
    pub fn path(&self, typed: &str) -> Result<PathBuf> {
        let typed = UserPath::from(typed.to_owned());
        let missing = |error| {
            Error::new(
                Code::NOT_FOUND,
                format!("The source {} cannot be read: {error}.", quoted(&typed.to_string_lossy())),
            )
        };
        let Allowed::Only { folders, .. } = self else { return typed.canonicalize().map_err(missing) };
        let is_within = |path: &Path| folders.iter().any(|folder| path.starts_with(folder));
        // A relative path may start in any of the folders.
        let places = || folders.iter().map(|folder| folder.join(&*typed)).chain([typed.to_path_buf()]);
        let found = places().filter_map(|place| place.canonicalize().ok()).find(|real| is_within(real));
        found.ok_or_else(|| {
            Error::new(Code::FORBIDDEN, format!("{} Or it does not exist.", refusal().message))
        })
    }

    pub fn root(&self, folder: &Path) -> Result<Root> {
        let root = Root::open(folder)
            .map_err(|error| Error::new(Code::UNAVAILABLE, format!("The source cannot be read: {error}.")))?;
        // A link may have been swapped since the path was checked.
        self.path(&root.path().to_string_lossy()).map(|_| root)
    }

    pub fn check_address(&self, url: &Url) -> Result<()> {
        let Allowed::Only { addresses, .. } = self else { return Ok(()) };
        let covers = |allowed: &Url| {
            let place = |url: &Url| {
                (url.scheme().to_owned(), url.host_str().map(str::to_owned), url.port_or_known_default())
            };
            let below = url.path().strip_prefix(allowed.path().trim_end_matches('/'));
            place(allowed) == place(url)
                && below.is_some_and(|rest| ["", ".git"].contains(&rest) || rest.starts_with('/'))
        };
        // Some servers decode a path before they follow its dots.
        let decoded = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        let climbs = decoded.split(['/', '\\', ';']).any(|segment| segment == "..");
        if !climbs && addresses.iter().any(covers) { Ok(()) } else { Err(refusal()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_allowed_by_its_origin_and_whole_segments() {
        let allowed =
            Allowed::only(&["https://a.example/docs/".into(), "git@b.example:team".into()]).unwrap();
        let passes = |typed| allowed.check_address(&address(typed).unwrap()).is_ok();
        for typed in
            ["https://a.example/docs", "https://A.example:443/docs/x?y", "git@b.example:team/repo.git"]
        {
            assert!(passes(typed), "{typed}");
        }
        for typed in [
            "http://a.example/docs/x",
            "https://a.example/docs-private",
            "https://a.example/docs/../admin",
            "https://a.example/docs/..%2Fadmin",
            "https://a.example@c.example/docs/",
            "https://a.example:8443/docs/",
            "git@b.example:other/repo.git",
        ] {
            assert!(!passes(typed), "{typed}");
        }
    }
}
