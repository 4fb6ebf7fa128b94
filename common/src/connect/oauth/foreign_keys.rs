//! Keys of the original's `auth` that this client does not have.

use serde_json::Value;

use crate::coerce::{self, Fitted};
use crate::text::quoted;

/// Whether `key`, by its full name, is one of them that can be passed over. One that cannot is an error.
pub fn excuse_auth_key(key: &str, value: &Value) -> Fitted<bool> {
    let lower = key.to_lowercase();
    let Some(name) = lower.strip_prefix("auth.") else { return Ok(false) };
    let refusal = |why: &str| Err(format!("{} is not supported: {why}.", quoted(key)));
    let notice = match name {
        _ if value.is_null() || value == "" => return Ok(true),
        "code" | "authorizationcode" => return refusal("a code works only in the sign-in that asked for it"),
        "state" => return refusal("each sign-in makes its own, which nobody can guess"),
        "tokenstore.file" | "tokenstore.locksecret" | "tokenstore.mainsecret" => {
            return refusal("tokens are kept unencrypted under `homedir`, where only you can read them");
        }
        "callback" if coerce::boolean(value) == Some(true) => return Ok(true),
        "promptforcode" if coerce::boolean(value) == Some(false) => return Ok(true),
        "callback" | "promptforcode" => "the code always arrives by the redirect",
        "refreshwindowms" => "a token is renewed 30 seconds before it ends",
        _ => return Ok(false),
    };
    tracing::warn!("In a connection, {} has no effect here: {notice}.", quoted(key));
    Ok(true)
}
