//! Keeping credentials out of the wiki. Code, settings and notebooks hold them far more often than prose does.

use std::path::Path;

use common::credentials::{BareWords, REDACTED, without_secrets};
use extract::Format;
use wiki::path;

use super::source::stem;

const SETTINGS: [&str; 6] = ["ini", "jsonc", "properties", "toml", "xml", "hcl"];
/// Their words need no quotes.
const SCRIPTS: [&str; 8] = ["bash", "batch", "dockerfile", "fish", "ini", "just", "makefile", "properties"];

/// Whether the file exists to hold credentials, so that any value in it may be one. `place` is its whole path.
pub fn is_credential_file(id: &str, place: Option<&Path>, format: Format) -> bool {
    let is_settings = match format {
        Format::Json | Format::JsonLines | Format::Data(_) => true,
        Format::Code(language) => SETTINGS.contains(&language),
        _ => return false,
    };
    let name = stem(path::file_name(id)).to_lowercase();
    let has_word = |wanted: &[&str]| name.split(['.', '-', '_', ' ']).any(|word| wanted.contains(&word));
    let is_named_so = has_word(&["secret", "secrets", "credentials"])
        && !has_word(&["example", "sample", "template", "schema"]);
    (is_settings && is_named_so) || place.is_some_and(common::protected::has_credential_name)
}

/// `text` without its secrets, and a warning if it had any.
pub fn redacted(text: &str, format: Format) -> (String, Option<String>) {
    let bare_words = match format {
        Format::Data(_) => BareWords::Values,
        Format::Code(language) if SCRIPTS.contains(&language) => BareWords::Values,
        _ => BareWords::Expressions,
    };
    let (text, count) = without_secrets(text, bare_words);
    let warning = format!("The page has {REDACTED} for {count} value(s) that look like credentials.");
    (text, (count > 0).then_some(warning))
}
