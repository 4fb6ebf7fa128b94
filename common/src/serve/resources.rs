//! Documents that a server offers for a client to attach.

use crate::{Call, Result};

/// Both methods may block.
pub trait Resources {
    /// An RFC 6570 template of the URIs, and a name for what it yields.
    fn template(&self) -> (&'static str, &'static str);

    fn list(&self, cursor: Option<&str>, call: &Call) -> Result<ResourcePage>;

    fn read(&self, uri: &str, call: &Call) -> Result<ResourceText>;
}

#[derive(Default)]
pub struct ResourcePage {
    pub resources: Vec<Resource>,
    pub next_cursor: Option<String>,
}

pub struct Resource {
    pub uri: String,
    pub name: String,
    pub title: String,
    pub mime_type: &'static str,
}

pub struct ResourceText {
    pub text: String,
    pub mime_type: &'static str,
}
