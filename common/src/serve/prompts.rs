//! Texts that a server offers for a user to start a conversation with.

use std::collections::HashMap;

use crate::{Call, Result};

/// Both methods may block.
pub trait Prompts {
    fn list(&self, cursor: Option<&str>, call: &Call) -> Result<PromptPage>;

    fn get(&self, name: &str, arguments: &HashMap<String, String>, call: &Call) -> Result<String>;
}

#[derive(Default)]
pub struct PromptPage {
    pub prompts: Vec<Prompt>,
    pub next_cursor: Option<String>,
}

pub struct Prompt {
    pub name: String,
    pub description: String,

    /// Names and descriptions. All are optional.
    pub arguments: &'static [(&'static str, &'static str)],
}
