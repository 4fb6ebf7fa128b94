//! Pages as documents with a URI: a page's `ref`, percent-encoded.

use common::paging::Budget;
use common::text::quoted;
use common::{Call, Code, Error, Result};
use percent_encoding::{percent_decode_str, utf8_percent_encode};
use serde::Serialize;

use crate::citation::ESCAPED_IN_URL;
use crate::locate::{Found, REFERENCE, reference};
use crate::provenance::with_base_elided;
use crate::wiki::Wiki;

/// The protocol adds keys to each document.
const LISTING_BYTES: usize = 12_000;

/// A resource cannot be read in parts, and no model takes in more than this at once.
pub(super) const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Serialize)]
pub struct Document {
    pub uri: String,
    pub path: String,
    pub title: String,
}

impl Wiki {
    /// Some documents, and the cursor of the rest. A cursor is the last URI, so changes do not shift it.
    pub fn documents(&self, cursor: Option<&str>, call: &Call) -> Result<(Vec<Document>, Option<String>)> {
        let after = cursor
            .map(|uri| address_of(uri).ok_or_else(|| Error::argument("That is no cursor of this list.")))
            .transpose()?;
        let after = after
            .as_deref()
            .map(|address| self.split_mount(address).map_or((0, address), |(mount, path)| (mount.id, path)));
        let (views, _) = self.views(&self.members, call)?;
        let mut rest = views
            .iter()
            .flat_map(|view| {
                let pages = &view.snapshot.pages;
                let done = pages.partition_point(|page| Some((view.member.id, page.path.as_str())) <= after);
                pages[done..].iter().map(|page| {
                    let path = view.member.address(&page.path);
                    Document {
                        uri: reference(&utf8_percent_encode(&path, ESCAPED_IN_URL).to_string()),
                        path,
                        title: page.title.clone(),
                    }
                })
            })
            .peekable();
        let mut budget = Budget::of(LISTING_BYTES);
        let documents: Vec<_> =
            std::iter::from_fn(|| rest.next_if(|document| budget.admit(document))).collect();
        let next = rest.peek().and(documents.last()).map(|last| last.uri.clone());
        Ok((documents, next))
    }

    /// A page has one URI, so that a proxy's rule on that URI cannot be got round by another spelling.
    pub(super) fn page_at(&self, address: &str, call: &Call) -> Result<Found<'_>> {
        let found = self.page(&reference(address), &[], call)?;
        if found.address() != address {
            let message = format!("There is no page {}. A URI takes a page's exact path.", quoted(address));
            return Err(Error::new(Code::NOT_FOUND, message));
        }
        Ok(found)
    }

    /// The whole text, front matter included.
    pub fn document(&self, uri: &str, call: &Call) -> Result<String> {
        let unknown = || {
            Error::new(
                Code::NOT_FOUND,
                format!("{} is no page. A page's URI is `{REFERENCE}` and its path.", quoted(uri)),
            )
        };
        let text = self.page_at(&address_of(uri).ok_or_else(unknown)?, call)?.page.text;
        if text.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::new(
                Code::TOO_LARGE,
                "The page is over 1 MiB. The tool `read` gives it in parts.",
            ));
        }
        Ok(with_base_elided(&text).into_owned())
    }
}

fn address_of(uri: &str) -> Option<String> {
    Some(percent_decode_str(uri.strip_prefix(REFERENCE)?).decode_utf8().ok()?.into_owned())
}
