//! Reading where a term, or a run of terms, occurs.

use std::io;

use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, TERMINATED};

use crate::index::{Field, Part};

/// Calls `visit` with each searchable page that has `terms` in a row in `field`, and how often.
pub fn each_page(
    part: &Part,
    field: Field,
    terms: &[String],
    mut visit: impl FnMut(DocId, u32),
) -> io::Result<()> {
    if let [term] = terms {
        let reader = part.segment.field(field);
        let Some(info) = reader.terms().get(term)? else { return Ok(()) };
        let mut blocks = reader.read_block_postings_from_terminfo(&info, IndexRecordOption::WithFreqs)?;
        while !blocks.docs().is_empty() {
            for (at, &doc) in blocks.docs().iter().enumerate() {
                if part.searchable[doc as usize] {
                    visit(doc, blocks.freq(at));
                }
            }
            blocks.advance();
        }
    } else if let Some(mut cursor) = Cursor::open(part, field, terms)? {
        let mut from = 0;
        while let Some(doc) = cursor.next_page(from) {
            if part.searchable[doc as usize]
                && let count @ 1.. = cursor.positions(doc).len()
            {
                visit(doc, count as u32);
            }
            from = doc + 1;
        }
    }
    Ok(())
}

/// Walks the pages of one segment, forwards only.
pub struct Cursor {
    terms: Vec<SegmentPostings>,
    starts: Vec<u32>,
    scratch: Vec<u32>,
}

impl Cursor {
    /// `None` if the segment lacks one of the terms.
    pub fn open(part: &Part, field: Field, terms: &[String]) -> io::Result<Option<Cursor>> {
        let reader = part.segment.field(field);
        let mut postings = Vec::with_capacity(terms.len());
        for term in terms {
            let Some(info) = reader.terms().get(term)? else { return Ok(None) };
            postings
                .push(reader.read_postings_from_terminfo(&info, IndexRecordOption::WithFreqsAndPositions)?);
        }
        Ok((!postings.is_empty()).then(|| Cursor {
            terms: postings,
            starts: Vec::new(),
            scratch: Vec::new(),
        }))
    }

    /// The first page from `doc` on that has all the terms, in any order.
    fn next_page(&mut self, mut doc: DocId) -> Option<DocId> {
        while doc != TERMINATED {
            match self.terms.iter_mut().map(|term| seek(term, doc)).find(|&found| found != doc) {
                Some(later) => doc = later,
                None => return Some(doc),
            }
        }
        None
    }

    /// Where in `doc` the run of terms starts.
    pub fn positions(&mut self, doc: DocId) -> &[u32] {
        if !self.terms.iter_mut().all(|term| seek(term, doc) == doc) {
            return &[];
        }
        self.terms[0].positions(&mut self.starts);
        for (offset, term) in (1..).zip(&mut self.terms[1..]) {
            term.positions(&mut self.scratch);
            self.starts.retain(|start| self.scratch.binary_search(&(start + offset)).is_ok());
        }
        &self.starts
    }
}

fn seek(postings: &mut SegmentPostings, doc: DocId) -> DocId {
    if postings.doc() >= doc { postings.doc() } else { postings.seek(doc) }
}
