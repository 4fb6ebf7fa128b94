//! Markdown wikis: pages, links, stores, index and search. It knows nothing of the protocol.
//!
//! A [`Wiki`] is a main source and its mounts. Each has a store, and a thread that keeps an index of it.
//! Every tool is a method of [`Wiki`] from typed arguments to a typed result, and lives in [`tools`].

pub mod analysis;
mod citation;
mod index;
mod lexical;
mod links;
mod locate;
mod markup;
mod options;
pub mod page;
mod path;
pub mod publish;
mod search;
mod source;
mod store;
pub mod tools;
mod wiki;

pub use options::{READ_ONLY, UNSUPPORTED, WikiOptions};
pub use wiki::Wiki;
