//! The fields of the index, and how terms get into them.

use tantivy::schema::{self, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer, TokenizerManager};

use crate::analysis::name_key;
use crate::path::comparable;

const TOKENIZER: &str = "analysed";

/// In the order of the schema.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field {
    /// The title and the aliases.
    Title,
    /// Tags, the description and the file's name.
    Labels,
    Headings,
    /// Folder names and the rest of the front matter.
    Extra,
    Body,
    /// Whole names, each under a [`NameMatch`].
    Names,
    /// Words as they are spelled, for finding near matches. Only its dictionary means anything.
    Spellings,
}

/// The text of the page, and its passages.
pub const STORED_TEXT: schema::Field = schema::Field::from_field_id(Field::ALL.len() as u32);
pub const STORED_PASSAGES: schema::Field = schema::Field::from_field_id(Field::ALL.len() as u32 + 1);

impl Field {
    pub const ALL: [Field; 7] = [
        Field::Title,
        Field::Labels,
        Field::Headings,
        Field::Extra,
        Field::Body,
        Field::Names,
        Field::Spellings,
    ];
    pub const SCORED: [Field; 5] = [Field::Title, Field::Labels, Field::Headings, Field::Extra, Field::Body];

    pub fn id(self) -> schema::Field {
        schema::Field::from_field_id(self as u32)
    }
}

/// How closely a query names a page, from loosest to closest.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum NameMatch {
    /// The words of its file name or path.
    File = 1,
    /// The words of its title or an alias.
    Words,
    /// The symbol that its title starts with, as `<table>` of `<table>: The Table element`.
    Symbol,
    /// Its title or an alias, punctuation and all.
    Exact,
}

impl NameMatch {
    /// The term for `name` in [`Field::Names`].
    pub fn term(self, name: &str) -> Option<String> {
        let key = match self {
            NameMatch::Symbol | NameMatch::Exact => comparable(common::text::prefix_bytes(name, 1024))
                .split_whitespace()
                .collect::<Vec<_>>()
                .join("_"),
            _ => name_key(name),
        };
        (!key.is_empty()).then(|| format!("{}{key}", self as u8))
    }
}

pub fn schema() -> Schema {
    let mut schema = Schema::builder();
    for field in Field::ALL {
        let detail = if Field::SCORED.contains(&field) {
            IndexRecordOption::WithFreqsAndPositions
        } else {
            IndexRecordOption::Basic
        };
        // Exact lengths are kept beside the index, in place of tantivy's rounded ones.
        let indexing = TextFieldIndexing::default()
            .set_tokenizer(TOKENIZER)
            .set_fieldnorms(false)
            .set_index_option(detail);
        schema.add_text_field(&format!("{field:?}"), TextOptions::default().set_indexing_options(indexing));
    }
    schema.add_text_field("text", STORED);
    schema.add_bytes_field("passages", STORED);
    schema.build()
}

pub fn tokenizers() -> TokenizerManager {
    let manager = TokenizerManager::default();
    manager.register(TOKENIZER, TermReader::default());
    manager
}

const NEXT_POSITION: u8 = b'\n';
const SAME_POSITION: u8 = b'\t';

/// The analysed terms of one field, in the flat form that [`TermReader`] hands to tantivy. Analysing first
/// lets the writer note where each passage starts, and costs no allocation for each term.
#[derive(Default)]
pub struct Terms {
    pub encoded: String,
    /// The position of the last term. The first is 1.
    pub position: u32,
}

impl Terms {
    pub fn push(&mut self, term: &str, advances: bool) {
        self.encoded.push(char::from(if advances { NEXT_POSITION } else { SAME_POSITION }));
        self.encoded.push_str(term);
        self.position += u32::from(advances);
    }

    /// Leaves a position empty, so that no phrase runs from one value into the next.
    pub fn gap(&mut self) {
        self.push("", true);
    }
}

#[derive(Clone, Default)]
struct TermReader(Token);

struct TermStream<'a> {
    rest: &'a str,
    token: &'a mut Token,
}

impl Tokenizer for TermReader {
    type TokenStream<'a> = TermStream<'a>;

    fn token_stream<'a>(&'a mut self, encoded: &'a str) -> TermStream<'a> {
        self.0.position = 0;
        TermStream { rest: encoded, token: &mut self.0 }
    }
}

impl TokenStream for TermStream<'_> {
    fn advance(&mut self) -> bool {
        while let [mark, after @ ..] = self.rest.as_bytes() {
            self.token.position += usize::from(*mark == NEXT_POSITION);
            let length = after.iter().position(|byte| matches!(*byte, NEXT_POSITION | SAME_POSITION));
            let (term, rest) = self.rest[1..].split_at(length.unwrap_or(after.len()));
            self.rest = rest;
            if !term.is_empty() {
                term.clone_into(&mut self.token.text);
                return true;
            }
        }
        false
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
