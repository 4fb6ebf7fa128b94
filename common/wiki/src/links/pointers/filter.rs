//! A query's test of the name or the path of each file, such as `file.path.contains("Trips")`.

use unicode_normalization::UnicodeNormalization;

use crate::path;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Filter {
    pub(super) subject: Subject,
    pub(super) test: Test,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Name,
    Path,
    Folder,
    /// With its slash.
    TopFolder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Test {
    Equals,
    StartsWith,
    EndsWith,
    Contains,
}

impl Filter {
    /// Whether it sees a file's name alone, and none of its folders.
    pub fn is_on_names(self) -> bool {
        self.subject == Subject::Name
    }

    pub fn is_equality(self) -> bool {
        self.test == Test::Equals
    }

    /// `text` in the one spelling of all those that the test takes for equal.
    pub fn folded(self, text: &str) -> String {
        if self.test == Test::Contains { path::comparable(text) } else { text.nfc().collect() }
    }

    /// Whether `file` passes the test with the text `folded`.
    pub fn matches(self, file: &str, folded: &str) -> bool {
        let value = self.folded(match self.subject {
            Subject::Name => path::file_name(file),
            Subject::Path => file,
            Subject::Folder => path::parent(file),
            Subject::TopFolder => file.find('/').map_or("/", |slash| &file[..=slash]),
        });
        // People write `/Trips` for a folder at the root too.
        if self.test == Test::Contains && folded.strip_prefix('/').is_some_and(|top| value.starts_with(top)) {
            return true;
        }
        // A name is written with or without its extension.
        let stem = value.rsplit_once('.').filter(|_| self.is_on_names()).map(|(stem, _)| stem);
        [value.as_str()].into_iter().chain(stem).any(|value| match self.test {
            Test::Equals => value == folded,
            Test::StartsWith => value.starts_with(folded),
            Test::EndsWith => value.ends_with(folded),
            Test::Contains => value.contains(folded),
        })
    }
}
