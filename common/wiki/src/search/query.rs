//! From what someone typed to weighted clauses. Nothing is a syntax error: apart from a pair of double quotes,
//! punctuation only separates or joins words.

use super::weights;
use crate::analysis::{Analyzer, Kind, fold, split};
use crate::index::NameMatch;
use crate::lexical::{Lexical, Sequence};
use crate::path;

const MAX_PHRASE_TERMS: usize = 64;
/// Beside more words than this, quotes are part of a question and no longer a demand.
const MAX_WORDS_BESIDE_REQUIRED_PHRASE: usize = 3;

pub struct Query {
    pub text: String,
    /// It finds only pages that were indexed with this.
    pub analyzer: Analyzer,
    pub clauses: Vec<Clause>,
    /// How many [`Role::Phrase`] clauses a page must match.
    pub required_phrases: usize,
    /// The terms under which the whole query would be a page's name.
    pub names: Vec<(NameMatch, String)>,
}

/// One thing to look for. Its variants count as the same thing, and share one rarity.
#[derive(Debug)]
pub struct Clause {
    pub variants: Vec<(Sequence, f32)>,
    pub weight: f32,
    pub role: Role,
    /// The word as it was typed, if a near match may stand in for it.
    pub spelling: Option<String>,
    /// Its inverse document frequency, known once the pages are scored.
    pub rarity: f32,
    /// Such as `max_size`, `flatMap` or `E4021`, of which a look-alike means something else.
    pub is_identifier: bool,
    pub is_in_identifier: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Word,
    /// Adds to a page's score, but brings no page in.
    Supporting,
    /// Several words as one: an identifier, or what a synonym rule names.
    Compound,
    Phrase,
}

impl Clause {
    pub fn new(terms: Sequence, weight: f32, role: Role) -> Clause {
        Clause {
            variants: vec![(terms, 1.0)],
            weight,
            role,
            spelling: None,
            rarity: 0.0,
            is_identifier: false,
            is_in_identifier: false,
        }
    }

    pub fn add_variant(&mut self, terms: Sequence, weight: f32) {
        if self.variants.iter().all(|(known, _)| *known != terms) {
            self.variants.push((terms, weight));
        }
    }

    pub fn importance(&self) -> f32 {
        self.weight * self.rarity
    }
}

impl Query {
    pub fn parse(text: &str, lexical: &Lexical) -> Query {
        let stretches: Vec<_> = text.split(['"', '“', '”', '„']).collect();
        let (mut clauses, mut loose_words) = (Vec::new(), 0);
        for (number, stretch) in stretches.iter().enumerate() {
            let is_quoted = number % 2 == 1 && number + 1 < stretches.len();
            let mut found = clauses_of(stretch, lexical);
            if is_quoted && !found.is_empty() {
                found.iter_mut().for_each(|clause| clause.spelling = None);
                let mut terms = lexical.analyzer.sequence(stretch);
                terms.truncate(MAX_PHRASE_TERMS);
                found.push(Clause::new(terms, weights::PHRASE, Role::Phrase));
            } else {
                loose_words += found.iter().filter(|clause| clause.role == Role::Word).count();
            }
            clauses.extend(found);
        }
        // `for`, `this` and `to be` are topics when nothing else is.
        if clauses.iter().all(|clause| clause.role == Role::Supporting) {
            clauses.iter_mut().for_each(|clause| (clause.role, clause.weight) = (Role::Word, 1.0));
        }
        let clauses = without_repeats(clauses);
        let phrases = clauses.iter().filter(|clause| clause.role == Role::Phrase).count();

        let text = text.trim().trim_matches(['"', '“', '”', '„']);
        let names = [
            (NameMatch::File, path::without_extension(text)),
            (NameMatch::Words, text),
            (NameMatch::Symbol, text),
            (NameMatch::Exact, text),
        ];
        Query {
            text: text.to_owned(),
            analyzer: lexical.analyzer,
            clauses,
            required_phrases: if loose_words <= MAX_WORDS_BESIDE_REQUIRED_PHRASE { phrases } else { 0 },
            names: names
                .into_iter()
                .filter_map(|(closeness, name)| Some((closeness, closeness.term(name)?)))
                .collect(),
        }
    }
}

fn clauses_of(text: &str, lexical: &Lexical) -> Vec<Clause> {
    let analyzer = lexical.analyzer;
    let mut pieces = Vec::new();
    split(text, |kind, span| pieces.push((kind, &text[span])));

    let mut clauses: Vec<Clause> = Vec::new();
    // Each term that takes a position, and the place of its clause.
    let mut words: Vec<(String, usize)> = Vec::new();
    for (at, &(kind, piece)) in pieces.iter().enumerate() {
        let term = analyzer.term(kind, piece);
        let alone = |weight, role| Clause::new(vec![term.clone()], weight, role);
        let clause = match kind {
            Kind::Word if analyzer.is_stop_word(piece) => alone(weights::STOP_WORD, Role::Supporting),
            Kind::Word => {
                let mut word = Clause { spelling: Some(fold(piece)), ..alone(1.0, Role::Word) };
                let humps = pieces[at + 1..].iter().take_while(|(kind, _)| *kind == Kind::Part);
                let humps: Sequence = humps.map(|(kind, hump)| analyzer.term(*kind, hump)).collect();
                word.is_identifier = !humps.is_empty()
                    || (piece.contains(char::is_numeric) && piece.contains(char::is_alphabetic));
                if !humps.is_empty() {
                    word.add_variant(humps, weights::HUMPS);
                }
                word
            }
            Kind::Part => continue,
            Kind::Glyph
                if matches!(
                    pieces[at + 1..],
                    [(Kind::Pair, _), ..] | [(Kind::Glyph, _), (Kind::Pair, _), ..]
                ) =>
            {
                alone(weights::FRAGMENT, Role::Supporting)
            }
            Kind::Glyph | Kind::Pair => alone(1.0, Role::Word),
            Kind::Compound { words: count } => {
                let members = &words[words.len() - count..];
                let is_prose = count > 1 && piece.chars().all(|c| c.is_alphabetic() || c == '-');
                let whole = |weight| Clause { is_identifier: !is_prose, ..alone(weight, Role::Compound) };
                for (_, member) in members {
                    (clauses[*member].spelling, clauses[*member].is_in_identifier) = (None, !is_prose);
                }
                if let [(_, bare)] = members {
                    // The `C` of `C++` means little, while the `force` of `--force` is still the topic.
                    if piece.ends_with(['+', '#']) {
                        (clauses[*bare].weight, clauses[*bare].role) = (weights::FRAGMENT, Role::Supporting);
                    }
                    whole(1.0)
                } else {
                    let weight = if is_prose { weights::HYPHENATED } else { weights::IDENTIFIER };
                    let mut apart = Clause::new(
                        members.iter().map(|(term, _)| term.clone()).collect(),
                        weight,
                        Role::Compound,
                    );
                    let joined: String = piece.chars().filter(|c| c.is_alphanumeric()).collect();
                    if joined.contains(char::is_alphabetic) {
                        apart.add_variant(vec![analyzer.term(Kind::Word, &joined)], 1.0);
                    }
                    clauses.push(apart);
                    whole(weight)
                }
            }
        };
        if kind.advances() {
            words.push((term, clauses.len()));
        }
        clauses.push(clause);
    }
    add_synonyms(&mut clauses, &words, lexical);
    if lexical.opt_ins.shingles {
        let pairs = words.windows(2).map(|pair| vec![pair[0].0.clone(), pair[1].0.clone()]);
        clauses.extend(pairs.map(|pair| Clause::new(pair, weights::EXPANSION, Role::Supporting)));
    }
    clauses
}

fn add_synonyms(clauses: &mut Vec<Clause>, words: &[(String, usize)], lexical: &Lexical) {
    for run in (1..=lexical.longest_synonym).flat_map(|length| words.windows(length)) {
        let terms: Sequence = run.iter().map(|(term, _)| term.clone()).collect();
        let Some(synonyms) = lexical.synonyms.get(&terms) else { continue };
        run.iter().for_each(|(_, member)| clauses[*member].spelling = None);
        let at = match run {
            [(_, only)] if clauses[*only].role == Role::Word => *only,
            _ => {
                clauses.push(Clause::new(terms, 1.0, Role::Compound));
                clauses.len() - 1
            }
        };
        synonyms.iter().for_each(|synonym| clauses[at].add_variant(synonym.clone(), weights::SYNONYM));
    }
}

/// A repeated word is one clause that weighs a little more.
fn without_repeats(all: Vec<Clause>) -> Vec<Clause> {
    let mut distinct: Vec<Clause> = Vec::new();
    for clause in all {
        match distinct
            .iter_mut()
            .find(|known| known.role == clause.role && known.variants[0].0 == clause.variants[0].0)
        {
            Some(known) => known.weight += weights::REPEAT * clause.weight * clause.weight / known.weight,
            None => distinct.push(clause),
        }
    }
    distinct
}
