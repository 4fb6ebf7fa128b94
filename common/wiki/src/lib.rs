//! Markdown wikis: pages, links, stores, index and search. It knows nothing of the protocol.
//!
//! A [`Wiki`] is a main source and its mounts. Each has a store, and a thread that keeps an index of it.
//! Every tool is a method of [`Wiki`] from typed arguments to a typed result, and lives in [`tools`]. An
//! [`Editor`] is a wiki that is also linted and changed.

pub mod analysis;
pub mod authoring;
mod backend;
mod bundle;
mod checkup;
mod citation;
pub mod dates;
mod editor;
mod graph;
mod index;
mod lexical;
mod links;
mod lint;
mod locate;
mod markup;
mod member;
mod options;
pub mod page;
pub mod path;
pub mod provenance;
pub mod publish;
mod search;
mod sections;
pub mod skills;
mod source;
mod store;
pub mod tools;
mod vectors;
mod wiki;
mod write;

pub use editor::{Editor, EditorOptions};
pub use options::{READ_ONLY, UNSUPPORTED, WikiOptions};
pub use wiki::Wiki;
pub use write::after_changes;
