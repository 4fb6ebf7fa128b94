//! Near matches for callers who may see only part of the index.
//!
//! `expand` draws on the dictionary of spellings, which cannot say what pages a spelling is from. A hit would
//! then tell that some page has a word. Here stems are compared, and only pages within the scope count.
//! No word is completed, since that would make every word a wildcard.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;

use common::{Call, Error, Result};
use tantivy::Term;
use tantivy::query::FuzzyTermQuery;

use super::corpus::Corpus;
use super::expand::{CHARS_FOR_TWO_EDITS, MAX_NEAR_MATCHES, MAX_WORDS, may_be_misspelt};
use super::postings::each_page;
use super::query::Query;
use super::weights;
use crate::index::Field;

/// Shorter stems have too many neighbours.
const MIN_STEM_CHARS: usize = 5;
/// Pages are counted only so far, since each is tested against the scope.
const ENOUGH_PAGES: usize = 100;

/// Gives each word that no page in scope has the commonest stems near its own.
pub fn add(query: &mut Query, corpus: &Corpus<'_>, call: &Call) -> Result<()> {
    let words =
        query.clauses.iter_mut().filter(|clause| clause.spelling.as_ref().is_some_and(may_be_misspelt));
    for clause in words.take(MAX_WORDS) {
        call.check()?;
        let mut pages = 0;
        for (terms, _) in &clause.variants {
            pages += pages_in_scope(corpus, terms, 1).map_err(Error::internal)?;
        }
        if pages == 0 {
            for stem in nearest(&clause.variants[0].0[0], corpus).map_err(Error::internal)? {
                clause.add_variant(vec![stem], weights::NEAR_MATCH);
            }
        }
    }
    Ok(())
}

fn nearest(stem: &str, corpus: &Corpus<'_>) -> io::Result<Vec<String>> {
    let most_edits = match stem.chars().count() {
        ..MIN_STEM_CHARS => 0,
        MIN_STEM_CHARS..CHARS_FOR_TWO_EDITS => 1,
        _ => 2,
    };
    let mut counted = Vec::new();
    for edits in 1..=most_edits {
        for near in within_edits(stem, edits, corpus)? {
            if let pages @ 1.. = pages_in_scope(corpus, std::slice::from_ref(&near), ENOUGH_PAGES)? {
                counted.push((Reverse(pages), near));
            }
        }
        if !counted.is_empty() {
            break;
        }
    }
    counted.sort();
    Ok(counted.into_iter().take(MAX_NEAR_MATCHES).map(|(_, near)| near).collect())
}

/// Only stems with the same first letter, which people rarely mistype.
fn within_edits(stem: &str, edits: u8, corpus: &Corpus<'_>) -> io::Result<BTreeSet<String>> {
    let query = FuzzyTermQuery::new(Term::from_field_text(Field::Body.id(), stem), edits, true);
    let automaton = query.automaton().map_err(io::Error::other)?;
    let initial = common::text::prefix_chars(stem, 1);
    let mut found = BTreeSet::new();
    for shard in &corpus.shards {
        for field in Field::SCORED {
            let reader = shard.part.segment.field(field);
            let mut stream = reader.terms().search(&automaton).ge(initial).into_stream()?;
            while stream.advance() && stream.key().starts_with(initial.as_bytes()) {
                found.extend(str::from_utf8(stream.key()).map(str::to_owned));
            }
        }
    }
    Ok(found)
}

/// The pages in scope that have `terms`, once for each field that holds them, and at most `enough`.
fn pages_in_scope(corpus: &Corpus<'_>, terms: &[String], enough: usize) -> io::Result<usize> {
    let mut pages = 0;
    for field in Field::SCORED.into_iter().rev() {
        for shard in &corpus.shards {
            each_page(shard.part, field, terms, |doc, _| {
                pages += usize::from(pages < enough && corpus.is_in_scope(shard, doc));
            })?;
            if pages == enough {
                return Ok(pages);
            }
        }
    }
    Ok(pages)
}
