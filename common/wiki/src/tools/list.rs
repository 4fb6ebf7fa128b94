//! `list`: pages by path.

use common::paging::{self, Budget};
use common::{Call, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folders::PageSummary;
use crate::locate::Form;
use crate::search::Filter;
use crate::wiki::Wiki;

const DEFAULT_PAGES: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListArgs {
    /// A path prefix
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// Add title, description, type and date
    #[serde(default, skip_serializing_if = "is_default")]
    pub with_meta: bool,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("default" = DEFAULT_PAGES))]
    pub limit: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-aliases" = ["tags"]))]
    pub tag: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wiki: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListResult {
    /// The pages in this reply.
    pub count: usize,
    /// The pages in all the replies.
    pub total: usize,
    pub pages: Vec<Listed>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<ListArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Listed {
    Path(String),
    WithMeta(PageSummary),
}

impl Wiki {
    pub fn list(&self, args: ListArgs, call: &Call) -> Result<ListResult> {
        let mut place = self.place(args.path.as_deref(), &args.wiki)?;
        if place.form == Form::Link {
            place = self.filter_place(args.path.as_deref(), &args.wiki, call)?;
        }
        let (views, warnings) = self.views(place.members, call)?;
        let filter = Filter::new(&place.path, &args.tag);
        let names_folder = args.path.as_ref().is_some_and(|typed| typed.ends_with(['/', '\\']));
        let mut pages = Vec::new();
        for view in &views {
            let literal = if names_folder {
                view.snapshot.below(&place.path)
            } else {
                view.snapshot.with_prefix(&place.path)
            };
            let by_path = if literal.is_empty() {
                view.snapshot.folder(&place.path).map_or(literal, |folder| view.snapshot.below(folder))
            } else {
                literal
            };
            pages.extend(by_path.iter().filter(|page| filter.has_tags(page)).map(|page| (view, page)));
        }
        let limit = args.limit.unwrap_or(DEFAULT_PAGES);
        let part = paging::slice(
            &pages,
            args.offset,
            limit,
            Budget::raised_if(limit > DEFAULT_PAGES),
            |(view, page)| {
                if args.with_meta {
                    Listed::WithMeta(PageSummary::of(view, page, true))
                } else {
                    Listed::Path(view.member.address(&page.path))
                }
            },
        )?;
        Ok(ListResult {
            count: part.items.len(),
            total: pages.len(),
            pages: part.items,
            warnings,
            truncated: part.next.is_some(),
            next: part.next.map(|offset| ListArgs { offset, ..args }),
        })
    }
}
