//! An entry of `paths` or `exclude`: a folder or a page, and perhaps one heading in it.

use common::text::quoted;
use common::{Error, Result};
use wiki::page::{Heading, Page};
use wiki::path::{self, comparable};

pub struct Scope<'s> {
    pub written: &'s str,
    place: String,
    pub heading: Option<&'s str>,
}

impl<'s> Scope<'s> {
    /// `None` if it covers none of `pages`. A `#` starts a heading only where no page or folder has it in its name.
    pub fn among(written: &'s str, pages: &[String]) -> Option<Scope<'s>> {
        let cuts = written.rmatch_indices('#').map(|(at, _)| (&written[..at], &written[at + 1..]));
        let scope = |(place, heading): (&str, &'s str)| {
            let place = place.replace('\\', "/");
            let segments: Vec<_> = place.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
            let heading = Some(heading).filter(|heading| !heading.is_empty());
            Scope { written, place: comparable(&segments.join("/")), heading }
        };
        let mut readings = [(written, "")].into_iter().chain(cuts).map(scope);
        readings.find(|scope| pages.iter().any(|page| scope.covers(page)))
    }

    pub fn covers(&self, page: &str) -> bool {
        let page = comparable(page);
        path::is_within(&page, &self.place) || path::without_extension(&page) == self.place
    }

    /// The section that it names in `page`, by the whole of its title or its id. A part would take text unasked.
    pub fn section<'p>(&self, page: &'p Page) -> Result<Option<&'p Heading>> {
        let letters = |text: &str| comparable(text).replace(|c: char| !c.is_alphanumeric(), "");
        let Some(wanted) = self.heading.map(letters).filter(|wanted| !wanted.is_empty()) else {
            return Ok(None);
        };
        let is_named = |heading: &&Heading| {
            let title = letters(&heading.title);
            // The original's ids drop every letter outside ASCII.
            title == wanted
                || letters(&heading.id) == wanted
                || title.replace(|c: char| !c.is_ascii(), "") == wanted
        };
        match page.headings.iter().filter(is_named).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(Error::argument(format!(
                "{} names more than one section of a page.",
                quoted(self.written)
            ))),
        }
    }
}
