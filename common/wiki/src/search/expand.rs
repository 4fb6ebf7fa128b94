//! Adding to a query what the index suggests: near spellings, and words from the best passages.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use common::{Call, Error, Result};
use foldhash::HashMap;
use tantivy::Term;
use tantivy::query::FuzzyTermQuery;
use tantivy::termdict::TermDictionary;

use super::Ranked;
use super::corpus::Corpus;
use super::postings::each_page;
use super::query::{Clause, Query, Role};
use super::weights;
use crate::analysis::{Kind, split};
use crate::index::Field;
use crate::lexical::Lexical;

/// Shorter words have too many neighbours, and longer ones are not typed.
const WORD_CHARS: std::ops::RangeInclusive<usize> = 4..=40;
pub(super) const CHARS_FOR_TWO_EDITS: usize = 8;
pub(super) const MAX_WORDS: usize = 16;
pub(super) const MAX_NEAR_MATCHES: usize = 3;
const MAX_EXPANSIONS: usize = 16;
/// Spellings whose pages are counted, to choose among them.
const MAX_CONSIDERED: usize = 64;
const FEEDBACK_PAGES: usize = 3;
const FEEDBACK_TERMS: usize = 8;

/// Gives words other spellings: those with no hit always, and all of them under an opt-in. Returns the former.
pub fn spellings(
    query: &mut Query,
    corpus: &Corpus<'_>,
    lexical: &Lexical,
    call: &Call,
) -> Result<BTreeMap<String, Vec<String>>> {
    let mut replaced = BTreeMap::new();
    let mut words_expanded = 0;
    for clause in &mut query.clauses {
        let Some(word) = clause.spelling.take().filter(may_be_misspelt) else { continue };
        call.check()?;
        let before = clause.variants.len();
        let near = Speller { corpus, lexical, word: &word }.expand(clause).map_err(Error::internal)?;
        if !near.is_empty() {
            replaced.insert(word, near);
        }
        words_expanded += usize::from(clause.variants.len() > before);
        if words_expanded == MAX_WORDS {
            break;
        }
    }
    Ok(replaced)
}

pub fn may_be_misspelt<W: AsRef<str>>(word: &W) -> bool {
    WORD_CHARS.contains(&word.as_ref().chars().count()) && word.as_ref().chars().all(char::is_alphabetic)
}

struct Speller<'a> {
    corpus: &'a Corpus<'a>,
    lexical: &'a Lexical,
    word: &'a str,
}

impl Speller<'_> {
    fn expand(&self, clause: &mut Clause) -> io::Result<Vec<String>> {
        let add = |clause: &mut Clause, spellings: &[String], weight| {
            spellings
                .iter()
                .for_each(|spelling| clause.add_variant(vec![self.lexical.analyzer.stem(spelling)], weight));
        };
        if self.lexical.opt_ins.ngrams {
            add(clause, &self.commonest(self.containing()?, MAX_EXPANSIONS)?, weights::EXPANSION);
        }
        let mut near = Vec::new();
        if !self.has_hit(clause)? {
            near = self.commonest(self.within_edits(1)?, MAX_NEAR_MATCHES)?;
            if near.is_empty() && self.word.chars().count() >= CHARS_FOR_TWO_EDITS {
                near = self.commonest(self.within_edits(2)?, MAX_NEAR_MATCHES)?;
            }
            if near.is_empty() {
                near = self.commonest(self.completions()?, MAX_NEAR_MATCHES)?;
            }
            add(clause, &near, weights::NEAR_MATCH);
        } else if self.lexical.opt_ins.query_expansion {
            let others = &self.within_edits(1)? | &self.completions()?;
            add(clause, &self.commonest(others, MAX_EXPANSIONS)?, weights::EXPANSION);
        }
        Ok(near)
    }

    fn has_hit(&self, clause: &Clause) -> io::Result<bool> {
        for (terms, _) in &clause.variants {
            for field in Field::SCORED.into_iter().rev() {
                for shard in &self.corpus.shards {
                    let mut found = false;
                    each_page(shard.part, field, terms, |_, _| found = true)?;
                    if found {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(self.corpus.unseen_matches(clause, &[]) > 0)
    }

    fn gather(
        &self,
        from: impl Fn(&TermDictionary, &mut dyn FnMut(&[u8])) -> io::Result<()>,
    ) -> io::Result<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        for shard in &self.corpus.shards {
            let mut keep = |spelling: &[u8]| found.extend(str::from_utf8(spelling).map(str::to_owned));
            from(shard.part.segment.field(Field::Spellings).terms(), &mut keep)?;
        }
        Ok(found)
    }

    fn within_edits(&self, edits: u8) -> io::Result<BTreeSet<String>> {
        let query = FuzzyTermQuery::new(Term::from_field_text(Field::Spellings.id(), self.word), edits, true);
        let automaton = query.automaton().map_err(io::Error::other)?;
        self.gather(|dictionary, keep| {
            let mut stream = dictionary.search(&automaton).into_stream()?;
            while stream.advance() {
                keep(stream.key());
            }
            Ok(())
        })
    }

    fn completions(&self) -> io::Result<BTreeSet<String>> {
        self.gather(|dictionary, keep| {
            let mut stream = dictionary.range().gt(self.word).into_stream()?;
            while stream.advance() && stream.key().starts_with(self.word.as_bytes()) {
                keep(stream.key());
            }
            Ok(())
        })
    }

    fn containing(&self) -> io::Result<BTreeSet<String>> {
        let finder = memchr::memmem::Finder::new(self.word);
        self.gather(|dictionary, keep| {
            let mut stream = dictionary.stream()?;
            while stream.advance() {
                if finder.find(stream.key()).is_some() {
                    keep(stream.key());
                }
            }
            Ok(())
        })
    }

    /// One spelling for each of the `count` stems that most pages have. A spelling may outlive its pages.
    fn commonest(&self, spellings: BTreeSet<String>, count: usize) -> io::Result<Vec<String>> {
        let mut spellings = Vec::from_iter(spellings);
        spellings.sort_by_key(|spelling| spelling.len().abs_diff(self.word.len()));
        let mut stems = BTreeSet::new();
        let mut counted = Vec::new();
        for spelling in spellings.into_iter().take(MAX_CONSIDERED) {
            let stem = self.lexical.analyzer.stem(&spelling);
            if stems.insert(stem.clone()) {
                counted.push((occurrences(self.corpus, stem, &Field::SCORED)?, spelling));
            }
        }
        counted.sort_by_key(|(pages, _)| std::cmp::Reverse(*pages));
        // Beside a common word, a rare neighbour is more likely someone else's typo.
        let least = counted.first().map_or(0, |(pages, _)| pages / 20);
        Ok(counted
            .into_iter()
            .filter(|(pages, _)| *pages > least)
            .take(count)
            .map(|(_, spelling)| spelling)
            .collect())
    }
}

/// The pages that have `term`, once for each of `fields` that holds it.
fn occurrences(corpus: &Corpus<'_>, term: String, fields: &[Field]) -> io::Result<usize> {
    let mut pages = 0;
    for shard in &corpus.shards {
        for field in fields {
            each_page(shard.part, *field, std::slice::from_ref(&term), |_, _| pages += 1)?;
        }
    }
    Ok(pages)
}

/// Adds the words that mark out the best passages.
pub fn feedback(
    query: &mut Query,
    best: &[Ranked<'_>],
    corpus: &Corpus<'_>,
    lexical: &Lexical,
) -> Result<()> {
    let mut counts: HashMap<String, f32> = HashMap::default();
    for hit in best.iter().take(FEEDBACK_PAGES) {
        let stored = hit.page.stored()?;
        let text =
            common::text::prefix_bytes(&stored.text[stored.passages[hit.passages[0].0].span.clone()], 4000);
        split(text, |kind, span| {
            let piece = &text[span];
            if kind == Kind::Pair
                || (kind == Kind::Word && piece.len() > 2 && !lexical.analyzer.is_stop_word(piece))
            {
                *counts.entry(lexical.analyzer.term(kind, piece)).or_default() += hit.score;
            }
        });
    }
    counts.retain(|term, _| !query.clauses.iter().any(|clause| clause.variants[0].0.contains(term)));
    let mut telling = Vec::new();
    for (term, count) in counts {
        // A word of one page alone leads to no other.
        if let pages @ 2.. = occurrences(corpus, term.clone(), &[Field::Body]).map_err(Error::internal)? {
            telling.push((count * corpus.rarity(pages), term));
        }
    }
    telling.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    telling.truncate(FEEDBACK_TERMS);
    let weight = |score: f32| weights::EXPANSION * score / telling[0].0;
    query.clauses.extend(
        telling.iter().map(|(score, term)| Clause::new(vec![term.clone()], weight(*score), Role::Compound)),
    );
    Ok(())
}
