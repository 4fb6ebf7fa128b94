//! Pages that say much the same, found without comparing all pairs.
//!
//! If at most 15% of a page's words are missing from another page, then one of its rarest 15% and one more is in
//! that page. So only pages that share one of those are compared with it, the rarest word's first.

use common::{Call, Result};
use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::{Issue, Problem};
use crate::index::Snapshot;
use crate::page::Page;
use crate::path::comparable;

const SHARED_PERCENT: usize = 85;
const MIN_WORD_CHARS: usize = 3;
/// With fewer, only a page with the very same words is alike.
const MIN_WORDS: usize = 5;
/// A page with more than this many times the words holds those of a short one by chance.
const MAX_GROWTH: usize = 2;
/// Keeps the work linear. A page all of whose words are common may miss its twin.
const MAX_COMPARISONS: usize = 64;

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Hashes of the distinct words, sorted.
pub fn words(body: &str) -> Vec<u64> {
    let body = comparable(body);
    let counted = split(&body)
        .filter(|word| word.len() >= MIN_WORD_CHARS || word.bytes().all(|byte| byte.is_ascii_digit()));
    let mut words: Vec<_> = counted.map(|word| xxh3_64(word.as_bytes())).collect();
    words.sort_unstable();
    words.dedup();
    words.shrink_to_fit();
    words
}

pub fn check(snapshot: &Snapshot, words: Vec<Vec<u64>>, call: &Call) -> Result<Vec<Issue>> {
    let mut holders = HashMap::<u64, Vec<u32>>::default();
    for (at, own) in words.iter().enumerate() {
        own.iter().for_each(|&word| holders.entry(word).or_default().push(at as u32));
    }
    let running_text = |at: usize| {
        let page = Page::parse("", snapshot.pages[at].stored().ok()?.text.as_bytes());
        Some(split(&comparable(&page.text[page.body_start..])).collect::<String>())
    };
    let twin = |at: usize| {
        let own = &words[at];
        let mut by_rarity: Vec<_> = own.iter().map(|word| (&holders[word], word)).collect();
        by_rarity.sort_by_key(|(pages, _)| pages.len());
        let spare = own.len() * (100 - SHARED_PERCENT) / 100;
        // Each pair is reported once, on the shorter page, or else on the later one.
        let may_hold = |other: &usize| (words[*other].len(), at) > (own.len(), *other);
        let sharing =
            by_rarity.iter().take(spare + 1).flat_map(|(pages, _)| pages.iter().take(4 * MAX_COMPARISONS));
        sharing.map(|&other| other as usize).filter(may_hold).take(MAX_COMPARISONS).find(|&other| {
            let theirs = &words[other];
            let lacks_at_most = |count| {
                by_rarity.iter().filter(|(_, word)| theirs.binary_search(word).is_err()).nth(count).is_none()
            };
            let is_quoted_whole = || {
                running_text(at).zip(running_text(other)).is_some_and(|(own, theirs)| theirs.contains(&own))
            };
            match own.len() {
                ..MIN_WORDS => own == theirs,
                count if theirs.len() <= MAX_GROWTH * count => lacks_at_most(spare),
                _ => lacks_at_most(0) && is_quoted_whole(),
            }
        })
    };
    let issues = (0..words.len()).into_par_iter().map(|at| {
        call.check()?;
        let problem =
            twin(at).map(|other| Problem::NearDuplicate { similar: snapshot.pages[other].path.clone() });
        Ok(problem.map(|problem| Issue::new(&snapshot.pages[at].path, 1, problem)))
    });
    issues.filter_map(Result::transpose).collect()
}
