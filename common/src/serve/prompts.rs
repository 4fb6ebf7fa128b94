//! Texts that a server offers for a user to start a conversation with.

use std::collections::HashMap;

use crate::{Call, Result};

pub trait Prompts {
    fn list(&self) -> &'static [Prompt];

    /// `name` is that of a listed one. It may block.
    fn get(&self, name: &str, arguments: &HashMap<String, String>, call: &Call) -> Result<String>;
}

pub struct Prompt {
    pub name: &'static str,
    pub description: &'static str,
    /// Names and descriptions. All are optional.
    pub arguments: &'static [(&'static str, &'static str)],
}
