//! Option values that are more than their text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf, is_separator};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// A path in which a leading `~` is the user's home. MCP clients start servers without a shell to expand it.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(description = "", extend("x-path" = true))]
pub struct UserPath(PathBuf);

impl From<String> for UserPath {
    fn from(typed: String) -> Self {
        let below_home =
            typed.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(is_separator));
        match below_home.zip(std::env::home_dir()) {
            Some((rest, home)) => UserPath(home.join(rest.trim_start_matches(is_separator))),
            None => UserPath(typed.into()),
        }
    }
}

impl Deref for UserPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// A text that cannot be printed or serialised by accident.
#[derive(Clone, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// In a time that does not tell how much of `given` is right.
    #[cfg(feature = "serve")]
    pub fn matches(&self, given: &str) -> bool {
        subtle::ConstantTimeEq::ct_eq(given.as_bytes(), self.0.as_bytes()).into()
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Secret {
        Secret(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "writeOnly": true})
    }
}
