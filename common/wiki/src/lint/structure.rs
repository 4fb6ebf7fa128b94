//! Folders without an index, and indexes that have fallen behind.

use jiff::Timestamp;

use super::{Facts, Issue, Problem};
use crate::index::Snapshot;
use crate::path;
use crate::sections::{self, INDEX_PAGE};

pub(super) fn check(snapshot: &Snapshot, facts: &[Facts], now: Timestamp) -> Vec<Issue> {
    let mut inbound = vec![0_u32; facts.len()];
    facts.iter().flat_map(|facts| &facts.links.targets).for_each(|&target| inbound[target] += 1);
    let path_of = |at: usize| snapshot.pages[at].path.clone();
    let (sections, mut issues) = (sections::of(snapshot), Vec::new());
    for (folder, section) in &sections {
        let child_indexes: Vec<_> =
            section.children.iter().filter_map(|child| sections[child].index).collect();
        let Some(index) = section.index else {
            if !section.pages.is_empty() || !section.children.is_empty() {
                let problem = Problem::MissingIndex {
                    direct_pages: section.pages.len(),
                    child_indexes: child_indexes.len(),
                };
                issues.push(Issue::new(&path::join(folder, INDEX_PAGE), 1, problem));
            }
            continue;
        };
        if snapshot.pages[index].link_target.is_some() {
            continue;
        }
        let mut add = |at: usize, problem| issues.push(Issue { page: path_of(at), line: 1, problem });
        let is_listed = |at: &usize| facts[index].links.targets.binary_search(at).is_ok();
        for &unlisted in section.pages.iter().chain(&child_indexes).filter(|at| !is_listed(at)) {
            add(index, Problem::IndexMissingLink { target: path_of(unlisted) });
        }
        for &at in &section.pages {
            let page = &snapshot.pages[at].path;
            let is_exempt =
                path::index_rank(page).is_some() || path::file_name(page).eq_ignore_ascii_case("log.md");
            if !is_listed(&at) {
                add(at, Problem::StructuralOrphan { parent: path_of(index) });
            } else if inbound[at] == 1 && !is_exempt {
                add(at, Problem::SemanticOrphan { parent: path_of(index) });
            }
        }
        if let Some(newer) = section.newer_page(snapshot, now) {
            add(index, Problem::StaleIndex { newer_child: path_of(newer) });
        }
    }
    issues
}
