//! The part of a wiki that goes into a bundle.

use std::collections::BTreeSet;
use std::path::Path;

use common::Result;
use rayon::prelude::*;

use super::census::{Census, Conditions};
use super::site::Site;
use super::withheld::{Facts, Source};
use crate::index::{Indexed, Snapshot};
use crate::store::Entry;

pub struct PublicPart {
    pub snapshot: Snapshot,
    /// Hashes of the names of the other pages, by which `wiki-safe` still knows a link to one.
    pub left_out: BTreeSet<u64>,
}

impl PublicPart {
    /// `root` is the wiki's folder, if it is a local one.
    pub fn of(whole: &Snapshot, root: Option<&Path>, is_vault: bool) -> Result<PublicPart> {
        let facts = |page: &Indexed| {
            Ok(Facts::of(&Entry::from(&**page), &Source::of(page.stored()?.text.as_bytes())))
        };
        let facts: Vec<_> = whole.pages.par_iter().map(facts).collect::<Result<_>>()?;
        // A page that is skipped may have had marks for the pages below it.
        let unread =
            |path: &String| Facts::unread(&Entry { path: path.clone(), stamp: 0, size: 0, location: None });
        let skipped: Vec<_> = whole
            .skipped
            .keys()
            .filter(|path| whole.find(path).is_none())
            .map(|path| (path, unread(path)))
            .collect();
        let mut pages: Vec<_> = whole.pages.iter().map(|page| page.path.as_str()).zip(&facts).collect();
        pages.extend(skipped.iter().map(|(path, facts)| (path.as_str(), facts)));
        pages.sort_by_key(|(path, _)| *path);

        let site = Site::of(root, pages.iter().map(|(page, _)| *page));
        let census = Census::of(&pages, &Conditions { site: &site, is_vault, admits: &|_, _| true });
        let snapshot = whole.only(|page| census.verdict(page).is_some_and(|verdict| !verdict.is_secret()));
        Ok(PublicPart { snapshot, left_out: census.secret_names })
    }
}
