//! The kinds of fault, how grave each is, and what mends it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::page::Link;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IssueType {
    BrokenLink,
    InvalidAnchor,
    UnresolvedMountLink,
    MissingFrontmatter,
    InvalidFrontmatter,
    UnreadablePage,
    SourceConflict,
    MissingH1,
    MultipleH1,
    TitleH1Mismatch,
    HeadingHierarchy,
    Stale,
    MissingIndex,
    IndexMissingLinks,
    StructuralOrphan,
    SemanticOrphan,
    StaleIndex,
    NearDuplicate,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Field {
    Title,
    Created,
    Updated,
    Description,
    Type,
}

pub(crate) struct Issue {
    pub page: String,
    /// In the file. It is 1 for a fault of the whole page.
    pub line: usize,
    pub problem: Problem,
}

pub(crate) enum Problem {
    /// `moved_to` is the one file of the wiki that has the name of its target, and `near` a page whose name is a
    /// slip away.
    BrokenLink {
        link: Link,
        resolved: String,
        moved_to: Option<String>,
        near: Option<String>,
    },
    /// A link in a vault to a note that does not exist, which is a fault only if it is a slip for `near`.
    UnwrittenNote {
        link: Link,
        resolved: String,
        near: Option<String>,
    },
    InvalidAnchor {
        link: Link,
        resolved: String,
    },
    UnresolvedMountLink {
        link: Link,
        mount: String,
    },
    MissingFrontMatter(Field),
    /// The rest of a sentence about the page.
    InvalidFrontMatter(String),
    UnreadableDate(String),
    Unreadable(String),
    /// What the page's key `source_conflict` says.
    SourceConflict(String),
    MissingH1,
    MultipleH1 {
        count: usize,
    },
    TitleMismatch {
        title: String,
        heading: String,
    },
    SkippedLevel {
        from: u8,
        to: u8,
    },
    Stale {
        age_days: i64,
    },
    MissingIndex {
        direct_pages: usize,
        child_indexes: usize,
    },
    IndexMissingLink {
        target: String,
    },
    StructuralOrphan {
        parent: String,
    },
    SemanticOrphan {
        parent: String,
    },
    StaleIndex {
        newer_child: String,
    },
    NearDuplicate {
        similar: String,
    },
}

impl Field {
    pub fn key(self) -> &'static str {
        match self {
            Field::Title => "title",
            Field::Created => "created",
            Field::Updated => "updated",
            Field::Description => "description",
            Field::Type => "type",
        }
    }
}

impl Issue {
    pub fn new(page: &str, line: usize, problem: Problem) -> Issue {
        Issue { page: page.to_owned(), line, problem }
    }
}

impl Problem {
    pub fn kind(&self) -> IssueType {
        match self {
            Problem::BrokenLink { .. } | Problem::UnwrittenNote { .. } => IssueType::BrokenLink,
            Problem::InvalidAnchor { .. } => IssueType::InvalidAnchor,
            Problem::UnresolvedMountLink { .. } => IssueType::UnresolvedMountLink,
            Problem::MissingFrontMatter(_) => IssueType::MissingFrontmatter,
            Problem::InvalidFrontMatter(_) | Problem::UnreadableDate(_) => IssueType::InvalidFrontmatter,
            Problem::Unreadable(_) => IssueType::UnreadablePage,
            Problem::SourceConflict(_) => IssueType::SourceConflict,
            Problem::MissingH1 => IssueType::MissingH1,
            Problem::MultipleH1 { .. } => IssueType::MultipleH1,
            Problem::TitleMismatch { .. } => IssueType::TitleH1Mismatch,
            Problem::SkippedLevel { .. } => IssueType::HeadingHierarchy,
            Problem::Stale { .. } => IssueType::Stale,
            Problem::MissingIndex { .. } => IssueType::MissingIndex,
            Problem::IndexMissingLink { .. } => IssueType::IndexMissingLinks,
            Problem::StructuralOrphan { .. } => IssueType::StructuralOrphan,
            Problem::SemanticOrphan { .. } => IssueType::SemanticOrphan,
            Problem::StaleIndex { .. } => IssueType::StaleIndex,
            Problem::NearDuplicate { .. } => IssueType::NearDuplicate,
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            Problem::BrokenLink { .. } | Problem::InvalidAnchor { .. } => Severity::Error,
            Problem::MissingFrontMatter(Field::Description | Field::Type)
            | Problem::UnresolvedMountLink { .. }
            | Problem::UnwrittenNote { near: None, .. }
            | Problem::Stale { .. }
            | Problem::SemanticOrphan { .. }
            | Problem::StaleIndex { .. }
            | Problem::NearDuplicate { .. } => Severity::Info,
            _ => Severity::Warning,
        }
    }

    /// Whether it is wrong in any wiki. Anything else goes against the conventions of a managed one.
    pub fn is_fault(&self) -> bool {
        matches!(
            self,
            Problem::BrokenLink { .. }
                | Problem::UnwrittenNote { near: Some(_), .. }
                | Problem::InvalidAnchor { .. }
                | Problem::UnresolvedMountLink { .. }
                | Problem::InvalidFrontMatter(_)
                | Problem::Unreadable(_)
                | Problem::SourceConflict(_)
        )
    }

    /// Whether writing the folder's index mends it.
    pub fn is_of_index(&self) -> bool {
        use Problem::{IndexMissingLink, MissingIndex, StaleIndex, StructuralOrphan};
        matches!(
            self,
            MissingIndex { .. } | IndexMissingLink { .. } | StructuralOrphan { .. } | StaleIndex { .. }
        )
    }

    /// Whether `repair` mends it. The conventions of a managed wiki are not pressed on any other.
    pub fn is_fixable(&self, is_managed: bool) -> bool {
        match self {
            Problem::BrokenLink { moved_to, .. } => moved_to.is_some(),
            Problem::MissingFrontMatter(field) => is_managed && *field != Field::Description,
            Problem::MissingH1 => is_managed,
            _ => is_managed && self.is_of_index(),
        }
    }
}
