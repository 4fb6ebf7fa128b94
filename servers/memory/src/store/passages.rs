//! What the index holds of a record: passages, each with its words and its facets.

use std::ops::Range;

use wiki::analysis::{Analyzer, split};
use xxhash_rust::xxh3::xxh3_64;

use crate::gist::gist;
use crate::recall::english;
use crate::record::{Entry, Part, Record, Section, Tier, derived_id, name_of};

/// A longer value is cut into passages.
pub const MAX_PASSAGE_BYTES: usize = 1200;

/// A property by which records are found. It is a term of the index that no word can be.
#[derive(Clone, Copy)]
pub enum Facet<'a> {
    // On every passage of an entry, to filter by.
    Part(Part),
    Tier(Tier),
    Space(&'a str),
    Session(&'a str),
    Kind(&'a str),
    Section(Section),
    Tag(&'a str),
    // Once for a record, to look it up by.
    Key(&'a str),
    Title(&'a str),
    Says(&'a str),
    /// The working memory of a session, or the global one.
    Pool(Option<&'a str>, Section),
    HistoryOf(&'a str),
    LinksOf(&'a str),
    Spaces,
    /// Every passage of an entry but its first.
    Continued,
}

impl Facet<'_> {
    pub fn term(self) -> String {
        let (name, value) = match self {
            Facet::Part(part) => ("part", name_of(part)),
            Facet::Tier(tier) => ("tier", name_of(tier)),
            Facet::Space(name) => ("space", name.into()),
            Facet::Session(name) => ("session", name.into()),
            Facet::Kind(kind) => ("kind", kind.into()),
            Facet::Section(section) => ("section", name_of(section)),
            Facet::Tag(tag) => ("tag", tag.to_lowercase()),
            Facet::Key(key) => ("key", key.into()),
            Facet::Title(title) => ("title", title.to_lowercase()),
            Facet::Says(value) => ("says", derived_id(&[&gist(value)])),
            Facet::Pool(session, section) => {
                ("pool", format!("{}:{}", section as u8, session.unwrap_or_default()))
            }
            Facet::HistoryOf(id) => ("of", id.into()),
            Facet::LinksOf(id) => ("link", id.into()),
            Facet::Spaces => ("spaces", String::new()),
            Facet::Continued => ("more", String::new()),
        };
        format!("={name}:{}", value.replace('%', "%25").replace(' ', "%20"))
    }

    /// Whether it is on a record's first passage only.
    pub fn is_for_lookup(self) -> bool {
        use Facet::{HistoryOf, Key, LinksOf, Pool, Says, Spaces, Title};
        matches!(self, Key(_) | Title(_) | Says(_) | Pool(..) | HistoryOf(_) | LinksOf(_) | Spaces)
    }

    pub fn value_in(term: &str) -> String {
        term.split_once(':').map_or("", |(_, value)| value).replace("%20", " ").replace("%25", "%")
    }
}

/// What a passage is like, as bits.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traits(pub u8);

impl Traits {
    pub const ASKS: u8 = 1;
    pub const TELLS_TIME: u8 = 2;
    pub const IS_ARCHIVED: u8 = 4;

    pub fn has(self, bit: u8) -> bool {
        self.0 & bit != 0
    }
}

#[derive(Default)]
pub struct Passage {
    pub span: Range<usize>,
    /// In microseconds. Only an entry has a time.
    pub at: Option<i64>,
    pub expires: Option<i64>,
    /// Passages of one thread are neighbours in time.
    pub thread: i64,
    pub traits: Traits,
    /// Its words in order, and after them all other terms.
    pub terms: Vec<String>,
    pub words: usize,
}

pub fn term(analyzer: &Analyzer, kind: wiki::analysis::Kind, piece: &str) -> String {
    let base = (analyzer.language() == "english").then(|| english::base_form(piece)).flatten();
    // A few characters fold to several words.
    analyzer.term(kind, base.unwrap_or(piece)).replace(' ', "")
}

/// How many passages at the start of `new` are those of `old`, but for their times. An append keeps nearly all.
pub fn unchanged(old: &Entry, new: &Entry) -> usize {
    fn labels(entry: &Entry) -> impl PartialEq {
        let place = (entry.tier, &entry.space, &entry.session, entry.section, &entry.archived_from);
        (place, &entry.key, &entry.title, &entry.kind, &entry.tags)
    }
    // Without a title, the first passage has a term for the whole value.
    if new.tier != Tier::Document || new.title.is_none() || labels(old) != labels(new) {
        return 0;
    }
    let pairs = spans(&old.value).into_iter().zip(spans(&new.value));
    pairs.take_while(|(was, is)| was == is && old.value[was.clone()] == new.value[is.clone()]).count()
}

/// The passages of a record, without the first `skipped` of an entry.
pub fn of(record: &Record, analyzer: &Analyzer, skipped: usize) -> Vec<Passage> {
    let facets = match record {
        Record::Entry(entry) => return of_entry(entry, analyzer, skipped),
        Record::Revision(revision) => vec![Facet::HistoryOf(&revision.of)],
        Record::Link(link) => vec![Facet::LinksOf(&link.from), Facet::LinksOf(&link.to)],
        Record::Space(_) => vec![Facet::Spaces],
    };
    vec![Passage { terms: facets.into_iter().map(Facet::term).collect(), ..Passage::default() }]
}

fn of_entry(entry: &Entry, analyzer: &Analyzer, skipped: usize) -> Vec<Passage> {
    let mut shared = vec![Facet::Part(entry.part()), Facet::Tier(entry.tier), Facet::Space(entry.space())];
    shared.extend(entry.session.as_deref().map(Facet::Session));
    shared.extend(entry.kind.as_deref().map(Facet::Kind));
    shared.extend(entry.section.map(Facet::Section));
    shared.extend(entry.tags.iter().map(|tag| Facet::Tag(tag)));
    let mut shared: Vec<_> = shared.into_iter().map(Facet::term).collect();
    for label in entry.key.iter().chain(&entry.title).chain(&entry.kind).chain(&entry.tags) {
        split(label, |kind, span| shared.push(term(analyzer, kind, &label[span])));
    }
    let pool = Facet::Pool(entry.session.as_deref(), entry.section.unwrap_or(Section::Facts));
    let lookups = [
        entry.key.as_deref().map(Facet::Key),
        Some(entry.title.as_deref().map_or(Facet::Says(&entry.value), Facet::Title)),
        (entry.tier == Tier::Working).then_some(pool),
    ];
    let spans = spans(&entry.value);
    let thread = match spans.len() > 1 || entry.tier == Tier::Document {
        true => entry.id.clone(),
        false => format!("{}\0{}", entry.space(), entry.session.as_deref().unwrap_or_default()),
    };
    let passage = |span: Range<usize>| {
        let (text, mut terms, mut others, mut traits) =
            (&entry.value[span.clone()], Vec::new(), Vec::new(), 0);
        split(text, |kind, piece| {
            traits |= if english::tells_time(&text[piece.clone()]) { Traits::TELLS_TIME } else { 0 };
            if kind.advances() { &mut terms } else { &mut others }.push(term(analyzer, kind, &text[piece]));
        });
        let asks = text.split_whitespace().any(|word| word.ends_with(['?', '？']));
        traits |= if asks { Traits::ASKS } else { 0 };
        traits |= if entry.archived_from.is_some() { Traits::IS_ARCHIVED } else { 0 };
        terms.retain(|term| !term.is_empty());
        let words = terms.len();
        terms.extend(others.into_iter().chain(shared.iter().cloned()).filter(|term| !term.is_empty()));
        let own = if span.start == 0 { &lookups[..] } else { &[Some(Facet::Continued)] };
        terms.extend(own.iter().flatten().map(|facet| facet.term()));
        Passage {
            at: Some(entry.at.as_microsecond()),
            expires: entry.expires_at.map(|end| end.as_microsecond()),
            thread: i64::from(xxh3_64(thread.as_bytes()) as i32),
            traits: Traits(traits),
            span,
            terms,
            words,
        }
    };
    spans.into_iter().skip(skipped).map(passage).collect()
}

/// Cuts fall before a heading or between paragraphs where they can, and else between lines, sentences or words.
fn spans(text: &str) -> Vec<Range<usize>> {
    const BREAKS: [(&str, usize); 7] =
        [("\n#", 1), ("\n\n", 2), ("\n\r\n", 3), ("\n", 1), (". ", 2), ("。", 3), (" ", 1)];
    let (mut spans, mut start) = (Vec::new(), 0);
    while text.len() - start > MAX_PASSAGE_BYTES {
        let window = common::text::prefix_bytes(&text[start..], MAX_PASSAGE_BYTES);
        let cut = |(mark, kept): &(&str, usize)| {
            window.rfind(mark).filter(|at| *at > window.len() / 4).map(|at| at + kept)
        };
        let end = start + BREAKS.iter().find_map(cut).unwrap_or(window.len());
        spans.push(start..end);
        start = end;
    }
    spans.push(start..text.len());
    spans
}
