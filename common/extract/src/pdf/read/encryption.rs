//! Files in which only the attachments are encrypted. The parser asks for their password, though no page needs it.

use hayro::hayro_syntax::object::{Dict, FromBytes, Name};
use regex::bytes::Regex;

/// In bytes. With the certificates of many recipients, an encryption dictionary is still shorter.
const MAX_DICTIONARY: usize = 1 << 16;
/// Each revision of a file names its encryption once or twice.
const MAX_REFERENCES: usize = 64;

/// A copy of the file that does not name its encryption, if that leaves strings and streams as they are.
pub fn without_idle_encryption(file: &[u8]) -> Option<Vec<u8>> {
    let key = Regex::new(r"(?-u)/Encrypt\s*(?:(\d+)\s+(\d+)\s+R|<<)").ok()?;
    let mut copy = None;
    for (count, found) in key.captures_iter(file).enumerate() {
        let whole = found.get(0)?;
        let start = match (found.get(1), found.get(2)) {
            (Some(number), Some(generation)) => object_start(file, number.as_bytes(), generation.as_bytes())?,
            _ => whole.end() - "<<".len(),
        };
        let dictionary = Dict::from_bytes(&file[start..file.len().min(start + MAX_DICTIONARY)])?;
        if count == MAX_REFERENCES || !is_idle(&dictionary) {
            return None;
        }
        // A key of the same length keeps every offset in the file right.
        copy.get_or_insert_with(|| file.to_vec())[whole.start() + 1] = b'_';
    }
    copy
}

/// Where the latest dictionary with this number starts. An encryption dictionary is never in an object stream.
fn object_start(file: &[u8], number: &[u8], generation: &[u8]) -> Option<usize> {
    let (number, generation) = (str::from_utf8(number).ok()?, str::from_utf8(generation).ok()?);
    let header = Regex::new(&format!(r"(?-u)\b{number}\s+{generation}\s+obj\s*<<")).ok()?;
    Some(header.find_iter(file).last()?.end() - "<<".len())
}

/// From version 4 on, streams and strings each name their cipher, and have none by default.
fn is_idle(encryption: &Dict) -> bool {
    let is_plain = |key: &str| match encryption.get::<Name>(key) {
        Some(cipher) => *cipher == *b"Identity",
        None => !encryption.contains_key(key),
    };
    matches!(encryption.get::<u8>("V"), Some(4 | 5)) && is_plain("StmF") && is_plain("StrF")
}
