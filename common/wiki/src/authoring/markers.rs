//! Hidden files by whose presence a program remembers a fact. They travel with the wiki, and are no pages.

use common::{Call, Result};

use crate::Editor;
use crate::backend::{Kind, Origin};
use crate::source::unreadable;

impl Editor {
    /// `None` if the wiki's store holds nothing but pages.
    pub fn has_marker(&self, path: &str) -> Result<Option<bool>> {
        match &self.wiki.members[0].origin {
            Origin::Local(root) | Origin::Mirror(root, _) => Ok(Some(root.join(path).is_file())),
            Origin::Remote(distant) if distant.kind == Kind::S3 => {
                Ok(Some(distant.pages.stat(path).map_err(|cause| unreadable(&cause, true))?.is_some()))
            }
            Origin::Remote(_) | Origin::Nothing => Ok(None),
        }
    }

    /// Each path comes with a text for a person who finds the file.
    pub fn add_markers(&self, markers: &[(String, String)], call: &Call) -> Result<()> {
        let files: Vec<_> =
            markers.iter().map(|(path, text)| (path.as_str(), text.clone().into_bytes())).collect();
        if files.is_empty() { Ok(()) } else { self.add_files(&files, call) }
    }
}
