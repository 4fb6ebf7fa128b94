//! reStructuredText and AsciiDoc, as the reader of the built manual sees them.

use serde::{Deserialize, Serialize};

use crate::{Converted, Outcome};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Syntax {
    ReStructuredText,
    AsciiDoc,
}

pub fn convert(text: &str, syntax: Syntax) -> Outcome<Converted> {
    match syntax {
        Syntax::ReStructuredText | Syntax::AsciiDoc => Ok(text.to_owned().into()),
    }
}
