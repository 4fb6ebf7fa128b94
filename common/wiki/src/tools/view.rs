//! A page for a program that shows it to a person: its text, and all that the parse and the resolver know of it.
//!
//! The viewer decides nothing about links, comments or maths, and so cannot disagree with the tools.

use std::collections::hash_map::Entry;
use std::ops::Range;

use common::{Call, Code, Error, Result};
use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use serde::Serialize;

use super::resources::MAX_DOCUMENT_BYTES;
use crate::links::{PageId, Resolver};
use crate::lint::{Followed, Judge, Problem, Verdict, follow, misses_anchor};
use crate::locate::Found;
use crate::page::{Anchors, Link, LinkKind, Page};
use crate::provenance::conflict_of;
use crate::wiki::Wiki;

/// Offsets count the bytes of `text`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageView {
    path: String,
    title: String,
    tags: Vec<String>,
    /// Why the text may be behind the source that it was ingested from.
    source_conflict: Option<String>,
    text: String,
    body_start: usize,
    comments: Vec<Range<usize>>,
    maths: Vec<Range<usize>>,
    /// Where the anchor that was asked for leads.
    place: Option<usize>,
    links: Vec<ViewedLink>,
}

/// A target, however often it is written.
#[derive(Serialize)]
struct ViewedLink {
    target: String,
    /// Of each place where the target is written.
    offsets: Vec<usize>,
    #[serde(flatten)]
    destination: Destination,
}

#[derive(Serialize)]
#[serde(tag = "leadsTo", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Destination {
    Page {
        path: String,
        anchor: Option<String>,
        misses_anchor: bool,
    },
    Folder {
        path: String,
    },
    Attachment {
        path: String,
    },
    /// A vault's note that is not written yet.
    Unwritten,
    /// `lint` reports the link.
    Nothing,
    /// Somewhere outside the wiki, or a place that a template fills in.
    Unknown,
}

impl Wiki {
    /// The view, as JSON, of `path#anchor`. Both parts are percent-encoded.
    pub fn page_view(&self, address: &str, call: &Call) -> Result<String> {
        let (path, anchor) = address.split_once('#').unwrap_or((address, ""));
        let found = self.page_at(&percent_decode_str(path).decode_utf8_lossy(), call)?;
        let page = &found.page;
        if page.text.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::new(Code::TOO_LARGE, "The page is over 1 MiB, which is too long to show."));
        }
        let anchor = percent_decode_str(anchor).decode_utf8_lossy();
        let anchor = Some(&*anchor).filter(|anchor| !anchor.is_empty()).or(found.anchor.as_deref());
        let view = PageView {
            path: found.address(),
            title: page.title.clone(),
            tags: page.front_matter.tags(),
            source_conflict: conflict_of(&page.text),
            text: page.text.clone(),
            body_start: page.body_start,
            comments: page.comments().to_vec(),
            maths: page.maths().to_vec(),
            place: anchor.and_then(|anchor| page.line_of(anchor)).map(|line| page.line_start(line)),
            links: self.viewed_links(&found, call)?,
        };
        serde_json::to_string(&view).map_err(Error::internal)
    }

    fn viewed_links(&self, found: &Found<'_>, call: &Call) -> Result<Vec<ViewedLink>> {
        let (resolver, _) = self.resolver(call)?;
        let Some(view) = resolver.views.iter().position(|view| view.member.id == found.member.id) else {
            return Ok(Vec::new());
        };
        let followed = follow(&resolver, view, &found.path, &found.page);
        let judge = match followed.iter().any(|followed| followed.target.is_none()) {
            true => Some(Judge::new(self, &resolver, view)?),
            false => None,
        };
        let mut anchors = HashMap::default();
        let mut known = HashMap::<_, usize>::default();
        let mut links = Vec::<ViewedLink>::new();
        for Followed { reference, target, is_embed } in followed {
            call.check()?;
            let link = &reference.link;
            let key = (&link.target, link.kind == LinkKind::Wiki, target, is_embed);
            if let Some(&at) = known.get(&key) {
                links[at].offsets.push(reference.span.start);
                continue;
            }
            let destination = match (target, &judge) {
                (Some(id), _) => to_page(&resolver, id, link, &mut anchors)?,
                (None, Some(judge)) => match judge.verdict(&found.path, link, is_embed) {
                    Verdict::Exists(path) if resolver.views[view].snapshot.below(path).is_empty() => {
                        Destination::Attachment { path: found.member.address(path) }
                    }
                    Verdict::Exists(path) => Destination::Folder { path: found.member.address(path) },
                    Verdict::Fault(Problem::UnwrittenNote { near: None, .. }) => Destination::Unwritten,
                    Verdict::Fault(_) => Destination::Nothing,
                    Verdict::Unknown => Destination::Unknown,
                },
                (None, None) => Destination::Unknown,
            };
            known.insert(key, links.len());
            links.push(ViewedLink {
                target: link.target.clone(),
                offsets: vec![reference.span.start],
                destination,
            });
        }
        Ok(links)
    }
}

/// `anchors` keeps those of each page that has been parsed for them.
fn to_page(
    resolver: &Resolver<'_>,
    id: PageId,
    link: &Link,
    anchors: &mut HashMap<PageId, Anchors>,
) -> Result<Destination> {
    if link.anchor().is_some()
        && let Entry::Vacant(place) = anchors.entry(id)
    {
        place.insert(Anchors::of(&Page::parse("", resolver.page(id).stored()?.text.as_bytes())));
    }
    Ok(Destination::Page {
        path: resolver.address(id),
        anchor: link.anchor().map(str::to_owned),
        misses_anchor: anchors.get(&id).is_some_and(|anchors| misses_anchor(link, anchors)),
    })
}
