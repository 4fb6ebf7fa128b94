//! The part of a wiki that goes into a bundle.

use std::collections::BTreeSet;
use std::path::Path;

use common::Result;
use rayon::prelude::*;

use super::census::{Census, Conditions};
use super::site::Site;
use super::withheld::Facts;
use crate::index::Snapshot;

pub struct PublicPart {
    pub snapshot: Snapshot,
    /// Hashes of the names of the other pages, by which `wiki-safe` still knows a link to one.
    pub left_out: BTreeSet<u64>,
}

impl PublicPart {
    /// `root` is the wiki's folder, if it is a local one.
    pub fn of(whole: &Snapshot, root: Option<&Path>, is_vault: bool) -> Result<PublicPart> {
        // A page that is skipped may have had marks for the pages below it.
        let skipped = whole.skipped.keys().filter(|path| whole.find(path).is_none());
        let mut paths: Vec<_> =
            whole.pages.iter().map(|page| &page.path).chain(skipped).map(String::as_str).collect();
        paths.sort_unstable();
        let facts: Vec<_> =
            paths.par_iter().map(|page| Facts::in_snapshot(whole, page, page)).collect::<Result<_>>()?;
        let pages: Vec<_> = paths.iter().copied().zip(&facts).collect();

        let site = Site::of(root, pages.iter().map(|(page, _)| *page));
        let census = Census::of(&pages, &Conditions { site: &site, is_vault, admits: &|_, _| true });
        let snapshot = whole.only(|page| census.verdict(page).is_some_and(|verdict| !verdict.is_secret()));
        Ok(PublicPart { snapshot, left_out: census.secret_names })
    }
}
