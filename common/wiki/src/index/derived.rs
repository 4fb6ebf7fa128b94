//! Segments of pages that are at hand, and need no store.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use rayon::prelude::*;
use tantivy::directory::OwnedBytes;

use super::update::parsed;
use super::writer::SegmentWriter;
use super::{Part, Sample, Segment, Settings, Snapshot};
use crate::store::Entry;

impl Snapshot {
    /// Of the pages that a cluster found.
    pub fn of_sample(
        found: Vec<(Entry, Vec<u8>)>,
        settings: Settings,
        sample: Sample,
    ) -> io::Result<Snapshot> {
        let mut pages = Vec::new();
        if !found.is_empty() {
            let packed = packed(found.into_iter().map(Ok), settings)?;
            pages.extend(Arc::new(Segment::open(&packed, None).map_err(io::Error::other)?).pages());
        }
        Ok(Snapshot::new(pages, BTreeMap::new(), settings, Some(sample)))
    }

    /// Of the pages whose paths `keeps` accepts.
    pub fn only(&self, keeps: impl Fn(&str) -> bool) -> Snapshot {
        let pages = self.pages.iter().filter(|page| keeps(&page.path)).cloned().collect();
        Snapshot::new(pages, self.skipped.clone(), self.settings, None)
    }

    /// Packed segments without the old versions of pages, which are nobody else's business.
    pub fn current_segments(&self) -> io::Result<Vec<OwnedBytes>> {
        let current = |part: &Part| {
            let pages: Vec<_> =
                self.pages.iter().filter(|page| Arc::ptr_eq(&page.segment, &part.segment)).collect();
            if pages.len() == part.segment.records.len() {
                return Ok(part.segment.packed.clone());
            }
            let texts = pages
                .into_iter()
                .map(|page| Ok((Entry::from(&**page), part.segment.stored(page.doc)?.text.into_bytes())));
            packed(texts, self.settings)
        };
        self.parts.par_iter().map(current).collect()
    }
}

fn packed(
    pages: impl Iterator<Item = io::Result<(Entry, Vec<u8>)>>,
    settings: Settings,
) -> io::Result<OwnedBytes> {
    let mut writer = SegmentWriter::new(settings).map_err(io::Error::other)?;
    for page in pages {
        let (entry, page) = page.and_then(|(entry, bytes)| parsed(&entry, &bytes))?;
        writer.add(&entry, page).map_err(io::Error::other)?;
    }
    writer.finish().map(OwnedBytes::new).map_err(io::Error::other)
}
