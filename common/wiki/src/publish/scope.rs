//! Which paths may be served. Where a glob could be read two ways, it serves less.

use std::collections::BTreeMap;
use std::sync::Arc;

use common::text::quoted;
use common::{Error, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use parking_lot::RwLock;
use unicode_normalization::UnicodeNormalization;

use crate::path::comparable;

#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Empty for everything.
    include: GlobSet,
    exclude: GlobSet,
    /// As they were typed: the includes, then the excludes.
    pub(super) globs: Vec<String>,
}

impl Scope {
    /// Each list comes with its option's name. A glob also covers whatever lies below what it matches.
    pub fn new(include: (&str, &[String]), exclude: (&str, &[String])) -> Result<Scope> {
        let from_root = |glob: &str| glob.trim_matches('/').nfc().collect();
        let at_any_depth = |glob: &str| match glob.strip_prefix('/') {
            Some(anchored) => comparable(anchored.trim_end_matches('/')),
            None => format!("**/{}", comparable(glob.trim_end_matches('/'))),
        };
        Ok(Scope {
            include: globs(include, from_root)?,
            exclude: globs(exclude, at_any_depth)?,
            globs: [include.1, exclude.1].concat(),
        })
    }

    /// Differs for any other scope.
    pub(super) fn identity(&self) -> String {
        format!("{} {:?}", self.include.len(), self.globs)
    }

    pub fn is_narrow(&self) -> bool {
        !self.include.is_empty() || !self.exclude.is_empty()
    }

    /// The places in `globs` of those that match a page. Each is two patterns of its set.
    pub(super) fn matching(&self, prefix: &str, path: &str) -> impl Iterator<Item = usize> {
        let address = format!("{prefix}{path}");
        let excludes =
            [self.exclude.matches(comparable(&address)), self.exclude.matches(comparable(path))].concat();
        let excludes = excludes.into_iter().map(|pattern| pattern + self.include.len());
        self.include
            .matches(address.nfc().collect::<String>())
            .into_iter()
            .chain(excludes)
            .map(|pattern| pattern / 2)
    }

    /// `prefix` is the page's mount. A symbolic link's target must be in scope as well.
    pub fn admits(&self, prefix: &str, path: &str, link_target: Option<&str>) -> bool {
        let admits = |path: &str| {
            (self.include.is_empty()
                || self.include.is_match(format!("{prefix}{path}").nfc().collect::<String>()))
                && !self.excludes(prefix, path)
        };
        admits(path) && link_target.is_none_or(admits)
    }

    pub(super) fn excludes(&self, prefix: &str, path: &str) -> bool {
        !self.exclude.is_empty()
            && [&format!("{prefix}{path}"), path].iter().any(|name| self.exclude.is_match(comparable(name)))
    }
}

/// The scopes of the tenants, which may change while the server runs.
#[derive(Clone, Default)]
pub struct Audiences(Arc<RwLock<Arc<[Scope]>>>);

impl Audiences {
    pub fn set<'s>(&self, scopes: impl Iterator<Item = &'s Scope>) {
        let distinct: BTreeMap<_, _> =
            scopes.filter(|scope| scope.is_narrow()).map(|scope| (scope.identity(), scope.clone())).collect();
        *self.0.write() = distinct.into_values().collect();
    }

    pub(super) fn get(&self) -> Arc<[Scope]> {
        self.0.read().clone()
    }
}

fn globs((option, typed): (&str, &[String]), normalised: impl Fn(&str) -> String) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for text in typed {
        let bad = |problem: &dyn std::fmt::Display| {
            Error::option(format!("`{option}` has the bad glob {}: {problem}.", quoted(text)))
        };
        let plain = text.trim().replace('\\', "/");
        if plain.starts_with('!')
            || plain.split('/').any(|segment| segment == "..")
            || plain.trim_matches(['/', '.']).is_empty()
        {
            return Err(bad(&"give a path below the root, without `!` or `..`"));
        }
        let glob = normalised(&plain.strip_prefix("./").map_or(plain.clone(), |rest| format!("/{rest}")));
        for glob in [format!("{glob}/**"), glob] {
            set.add(
                GlobBuilder::new(&glob).literal_separator(true).build().map_err(|error| bad(error.kind()))?,
            );
        }
    }
    set.build().map_err(|error| Error::option(format!("`{option}` is unusable: {}.", error.kind())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(include: &[&str], exclude: &[&str]) -> Result<Scope> {
        let owned = |globs: &[&str]| globs.iter().map(|glob| glob.to_string()).collect::<Vec<_>>();
        Scope::new(("include", &owned(include)), ("exclude", &owned(exclude)))
    }

    #[test]
    fn include_is_anchored_and_exclude_is_not() {
        let narrow = scope(
            &["public/", "*.md", "@team/faq/**"],
            &["internal", "*.draft.md", "./public/old", "Café/**"],
        )
        .unwrap();
        for (prefix, path, admitted) in [
            ("", "public/a/b.md", true),
            ("", "top.md", true),
            ("@team/", "faq/a.md", true),
            ("", "public/x/public/old/a.md", true),
            ("", "other/public/a.md", false),
            ("", "Public/a.md", false),
            ("@team/", "public/a.md", false),
            ("@team/", "faq/INTERNAL/a.md", false),
            ("", "public/a.draft.md", false),
            ("", "public/old/a.md", false),
            ("", "public/cafe\u{301}/a.md", false),
        ] {
            assert_eq!(narrow.admits(prefix, path, None), admitted, "{prefix}{path}");
        }
        assert!(!narrow.admits("", "public/link.md", Some("other/a.md")));
        assert!(["a[", "!a", "../a", "/"].iter().all(|glob| scope(&[], &[glob]).is_err()));
    }
}
