//! Earlier versions of pages, from the history.

use std::collections::HashMap;

use common::decode::{self, Decoded};
use common::{Call, Result};

use super::disk::Disk;
use crate::{Editor, path};

/// A page as it once was.
pub struct EarlierVersion {
    pub path: String,
    pub text: String,
}

impl Editor {
    /// For each of `pages`, the newest earlier text that `is_wanted` accepts. Pages are followed through moves.
    pub fn earlier_versions(
        &self,
        pages: &[&str],
        is_wanted: impl Fn(&str, &str) -> bool,
        call: &Call,
    ) -> Result<HashMap<String, EarlierVersion>> {
        let mut found = HashMap::new();
        let disk = match self.root.as_deref() {
            _ if pages.is_empty() => return Ok(found),
            _ if self.is_writable() => self.disk()?,
            Some(root) if root.is_dir() => Disk::open(root)?,
            _ => return Ok(found),
        };
        // By the path that the page had just after the change that is looked at.
        let mut sought: HashMap<String, &str> =
            pages.iter().map(|page| ((*page).to_owned(), *page)).collect();
        for kept in disk.kept()? {
            call.check()?;
            if sought.is_empty() {
                break;
            }
            let Some(record) = kept.record(&disk)? else { continue };
            for (number, write) in record.page_writes() {
                if let Some(&page) = sought.get(&write.new.path)
                    && let Some(old) = &write.old
                    && let Ok(copy) = kept.old(&disk, number, old)
                    && let Decoded { text, is_malformed: false } = decode::normalized(&copy.bytes)
                    && is_wanted(page, &text)
                {
                    sought.remove(&write.new.path);
                    found.insert(page.to_owned(), EarlierVersion { path: old.path.clone(), text });
                }
            }
            let before_renames = |(after, page): (String, _)| {
                let rename = record.renames.iter().find(|rename| path::is_within(&after, &rename.to));
                (
                    rename
                        .map(|rename| format!("{}{}", rename.from, &after[rename.to.len()..]))
                        .unwrap_or(after),
                    page,
                )
            };
            sought = sought.into_iter().map(before_renames).collect();
        }
        Ok(found)
    }
}
