//! The one account of secrets: which names hold one, what one looks like, and how it is taken out of a text.

mod addresses;
mod assignments;
mod names;
mod patterns;
mod redactor;
mod source;
mod stream;

pub use addresses::without_logins;
pub use names::{FREE_MAPS, is_secret_name, is_secret_parameter, is_secret_variable};
pub use patterns::holds_credential;
pub use redactor::{Redactor, redact, redact_error};
pub use source::{BareWords, without_secrets};
pub use stream::{KeyBlocks, RedactedStream};

use crate::{Code, Error, Result};

pub const REDACTED: &str = "<redacted>";

/// Refuses to store a text that holds a credential. The message never repeats the text.
pub fn refuse<'t>(texts: impl IntoIterator<Item = &'t String>) -> Result<()> {
    if texts.into_iter().any(|text| holds_credential(text)) {
        let message = "It seems to hold a password, a key or a token, so nothing was stored. Write where the credential is kept instead.";
        return Err(Error::new(Code::FORBIDDEN, message));
    }
    Ok(())
}

/// Whether a setting's value has a secret inside it, as a connection string or a JSON key file does.
pub fn embeds_secret(value: &str) -> bool {
    // `auth=debug` in `RUST_LOG` is no secret, so under a doubtful name the value decides.
    let mut under_any_name =
        assignments::value_spans(value, is_secret_name).into_iter().map(|span| &value[span]);
    addresses::login_spans(value).next().is_some()
        || !assignments::value_spans(value, names::is_surely_secret_name).is_empty()
        || under_any_name
            .any(|found| patterns::looks_secret(found, false) && !patterns::is_placeholder(found))
        || patterns::token_spans(value).next().is_some()
}
