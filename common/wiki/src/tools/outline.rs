//! `open` and `navigate`: what is in a page, without its text.

use common::paging::{self, Budget};
use common::{Call, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::browse::{BrowseArgs, BrowseResult};
use crate::citation::{Citation, Cited, Extent};
use crate::locate::reference;
use crate::page::Heading;
use crate::wiki::Wiki;

const DEFAULT_HEADINGS: usize = 40;
const MAX_HEADINGS: usize = 100;
const MAX_LINKS: usize = 40;
const FRONT_MATTER_BYTES: usize = 3000;
const HEADINGS_BYTES: usize = 8000;
const LINKS_BYTES: usize = 4000;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenArgs {
    #[schemars(extend("x-aliases" = ["ref"]))]
    pub path: String,
    /// Up to 100
    #[schemars(range(min = 1), extend("default" = DEFAULT_HEADINGS))]
    pub max_headings: Option<usize>,
    #[serde(default)]
    pub wiki: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenResult {
    pub r#ref: String,
    pub path: String,
    pub title: String,
    pub description: String,
    /// In bytes.
    pub size: u64,
    pub revision: String,
    pub frontmatter: Map<String, Value>,
    pub headings: Vec<Heading>,
    /// The paths of the pages that it links to.
    pub links: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub frontmatter_truncated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub headings_truncated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub links_truncated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hint: Option<&'static str>,
    #[serde(flatten)]
    pub citation: Citation,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct NavigateArgs {
    /// A page or folder
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["ref"]))]
    pub path: Option<String>,
    /// A heading or its id
    #[serde(skip_serializing_if = "is_default")]
    pub section: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("type" = "object"))]
pub enum NavigateResult {
    Folder(BrowseResult),
    Page(PageOutline),
    Section(Box<SectionOutline>),
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PageOutline {
    pub path: String,
    pub headings: Vec<Heading>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<NavigateArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SectionOutline {
    pub path: String,
    pub section: Heading,
    #[schemars(extend("x-nullable" = true))]
    pub parent: Option<Heading>,
    pub children: Vec<Heading>,
    /// The section before it under the same parent.
    #[schemars(extend("x-nullable" = true))]
    pub previous: Option<Heading>,
    /// The section after it under the same parent.
    #[schemars(extend("x-nullable" = true))]
    pub next: Option<Heading>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// The `offset` of the children that were left out.
    #[serde(skip_serializing_if = "is_default")]
    pub next_offset: Option<usize>,
}

impl Wiki {
    pub fn open(&self, args: OpenArgs, call: &Call) -> Result<OpenResult> {
        let found = self.page(&args.path, &args.wiki, call)?;
        let page = &found.page;
        let max_headings = args.max_headings.unwrap_or(DEFAULT_HEADINGS).min(MAX_HEADINGS);
        let mut room = if max_headings > DEFAULT_HEADINGS {
            Budget::raised_if(true)
        } else {
            Budget::of(HEADINGS_BYTES)
        };
        let headings = room.fill(page.headings.iter().take(max_headings).cloned());

        let resolver = self.resolver(call)?.0;
        let targets = resolver.targets(&found);
        let links = Budget::of(LINKS_BYTES)
            .fill(targets.iter().take(MAX_LINKS).map(|&target| resolver.address(target)));

        let mut room = Budget::of(FRONT_MATTER_BYTES);
        let fits =
            |member: &(&String, &Value)| paging::json_size(member) < room.bytes_left() && room.admit(member);
        let keys = page.front_matter.0.iter().filter(|(key, _)| *key != crate::provenance::BASE);
        let frontmatter: Map<_, _> =
            keys.clone().filter(fits).map(|(key, value)| (key.clone(), value.clone())).collect();

        let cuts = [
            frontmatter.len() < keys.count(),
            headings.len() < page.headings.len(),
            links.len() < targets.len(),
        ];
        let [frontmatter_truncated, headings_truncated, links_truncated] = cuts;
        Ok(OpenResult {
            r#ref: reference(&found.address()),
            path: found.address(),
            title: page.title.clone(),
            description: page.description(),
            size: found.entry.size,
            revision: page.revision.clone(),
            frontmatter,
            headings,
            links,
            frontmatter_truncated,
            headings_truncated,
            links_truncated,
            hint: cuts.contains(&true).then_some("navigate lists every heading, related every link, and read with startLine 1 the front matter."),
            citation: self.citation(found.member, Cited { path: &found.path, title: &page.title, extent: Extent::Page }),
        })
    }

    pub fn navigate(&self, args: NavigateArgs, call: &Call) -> Result<NavigateResult> {
        let place = self.place(args.path.as_deref(), &args.wiki)?;
        if args.section.is_none() && self.is_folder(&place, call)? {
            let args = BrowseArgs { path: args.path, wiki: args.wiki, offset: args.offset, compact: None };
            return self.browse(args, call).map(NavigateResult::Folder);
        }
        if args.path.is_none() {
            return Err(Error::argument("`section` needs the `path` of a page."));
        }
        let found = self
            .find_page(&place, call)?
            .ok_or_else(|| self.missing("page or folder", &place, &args.wiki, call))?;
        let (path, headings) = (found.address(), &found.page.headings);
        let Some(name) = args.section.as_ref().or(found.anchor.as_ref()) else {
            let part = paging::slice(headings, args.offset, usize::MAX, Budget::default(), Heading::clone)?;
            let next = part.next.map(|offset| NavigateArgs { offset, ..args });
            return Ok(NavigateResult::Page(PageOutline {
                path,
                headings: part.items,
                truncated: next.is_some(),
                next,
            }));
        };

        let at = found.page.section(name)?;
        let parents = parents(headings);
        let under =
            |parent| (0..headings.len()).filter(|&other| parents[other] == parent).collect::<Vec<_>>();
        let siblings = under(parents[at]);
        let heading = |at: &usize| headings[*at].clone();
        let children = paging::slice(&under(Some(at)), args.offset, usize::MAX, Budget::default(), heading)?;
        Ok(NavigateResult::Section(Box::new(SectionOutline {
            path,
            section: heading(&at),
            parent: parents[at].as_ref().map(heading),
            children: children.items,
            previous: siblings.iter().rfind(|&&other| other < at).map(heading),
            next: siblings.iter().find(|&&other| other > at).map(heading),
            truncated: children.next.is_some(),
            next_offset: children.next,
        })))
    }
}

fn parents(headings: &[Heading]) -> Vec<Option<usize>> {
    let mut open: Vec<usize> = Vec::new();
    let parent_of = |(at, heading): (usize, &Heading)| {
        open.retain(|&outer| headings[outer].level < heading.level);
        let parent = open.last().copied();
        open.push(at);
        parent
    };
    headings.iter().enumerate().map(parent_of).collect()
}
