//! Names that nobody can guess.

use crate::{Error, Result};

/// 128 bits, in hex.
pub fn handle() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(hex::encode(bytes))
}
