//! A file's page as its source alone would have it.

use common::{Code, Error, Result};
use serde_json::{Value, json};
use wiki::authoring::{self, Sources, seal};
use wiki::page::Page;
use wiki::provenance::{BASE, CONFLICT};
use wiki::publish::{Keys, Restriction, lists_pages, without_cascade};

use super::convert::{Converted, may_link};
use super::distil;
use super::examine::{Content, Draft};
use super::holdings::Held;
use super::merge::base::StoredBase;
use super::merge::{LinkTargets, Version};
use super::options::Mode;
use super::run::Run;
use super::stamp::{CONVERTER, GONE, MARKS, STALE, converter_version, noted};
use crate::description;
use crate::pages::{self, sha1};

/// Links, in both directions.
pub struct Links {
    /// From a link in a file to a page.
    pub sources: Sources,
    /// From a link in a page to a file.
    pub targets: LinkTargets,
}

/// A page as its file would make it, with no base yet.
pub struct Rendered {
    pub page: Page,
    /// The keys that the file lacks, and that were filled in for it where possible.
    pub defaults: Vec<&'static str>,
    /// The keys that stand for the marks that the file inherits.
    pub marks: Keys,
}

/// The text of an unedited page at `path`, with its base and its seal.
pub fn with_base(page: &Page, path: &str, targets: &LinkTargets) -> Result<String> {
    let base = StoredBase { settled: Version::of(page, path, targets).base(), disputed: None };
    let unchanged = || Ok(page.text.clone());
    // Front matter that is near its limit leaves no room, and the page then goes without.
    base.encoded().map_or_else(unchanged, |base| {
        authoring::with_keys(&page.text, &[(BASE, base.into())]).map(seal::sealed).or_else(|_| unchanged())
    })
}

impl Run<'_> {
    pub fn render(&self, draft: &Draft, links: &Links, held: Option<&Held>) -> Result<Rendered> {
        let Draft { file, hash, mode, page: path, .. } = draft;
        let empty = Converted::of_body("", None, file);
        let converted = draft.converted().unwrap_or(&empty);
        let body = match mode {
            Mode::Raw => converted.body().to_owned(),
            Mode::Distill => pages::titled(&self.distilled(draft)?, &converted.title),
            Mode::Auto | Mode::Normalize => pages::titled(converted.body(), &converted.title),
        };
        let page = Page::parse("", pages::with_body(&converted.page, &body).as_bytes());
        let text = match may_link(file.format) || *mode == Mode::Distill {
            true => links
                .sources
                .relinked(&page, self.source.linking_path(file), path, &|path| self.source.outside(path)),
            false => page.text.clone(),
        };

        let now = pages::now();
        let mut defaults = vec![("title", Some(converted.title.clone()))];
        if *mode != Mode::Raw {
            let body_start = wiki::page::Fenced::of(&text).map_or(0, |block| block.end);
            defaults.push(("description", description::of(&text[body_start..])));
        }
        let created = held.and_then(|held| held.created.clone()).unwrap_or_else(|| now.clone());
        // A page that is only made again has no news.
        let updated = held
            .filter(|held| held.is_of(hash) && *mode != Mode::Distill)
            .and_then(|held| held.updated.clone());
        defaults.extend([
            ("type", Some("reference".to_owned())),
            ("created", Some(created)),
            ("updated", Some(updated.unwrap_or_else(|| now.clone()))),
        ]);
        defaults.retain(|(key, _)| page.front_matter.text(key).is_none());

        let mut keys: Vec<(&str, Value)> = vec![
            ("source", file.id.as_str().into()),
            ("source_ref", self.source.reference.as_str().into()),
            ("source_hash", hash.as_str().into()),
            ("source_id", self.source_id.as_str().into()),
            ("source_section", self.section.as_str().into()),
            ("source_mode", json!(mode)),
            (CONVERTER, converter_version(file.format).into()),
            ("ingested", now.into()),
        ];
        keys.extend(self.args.filter().map(|filter| ("source_filter", filter.into())));
        // The file may be a page of another wiki, whose state of merging is not this page's.
        let inherited =
            [BASE, CONFLICT, GONE, STALE].into_iter().filter(|key| page.front_matter.get(key).is_some());
        keys.extend(inherited.map(|key| (key, Value::Null)));
        // `wiki-safe` would no longer know it for a log, a list of pages or a page in conflict.
        if lists_pages(&file.id, &converted.page) || page.front_matter.text(CONFLICT).is_some() {
            keys.push(("private", "true".into()));
        } else {
            keys.extend(
                self.inheritance.restriction(&file.id, &converted.page).keys_beyond(Restriction::of(&page)),
            );
        }
        keys.extend(without_cascade(&page));
        let marks = self.inherited_keys(file, converted.page.text.as_bytes());
        if !marks.is_empty() || page.front_matter.get(MARKS).is_some() {
            keys.push((MARKS, noted(&marks).into()));
        }
        let values = defaults.iter().filter_map(|(key, value)| Some((*key, value.clone()?))).collect();
        Ok(Rendered {
            page: Page::parse("", pages::stamped(&text, values, keys)?.as_bytes()),
            defaults: defaults.into_iter().map(|(key, _)| key).collect(),
            marks,
        })
    }

    /// Empty in a dry run.
    fn distilled(&self, draft: &Draft) -> Result<String> {
        if self.args.dry_run {
            return Ok(String::new());
        }
        let adviser = self
            .adviser
            .as_ref()
            .ok_or_else(|| Error::option("Its page is distilled, which needs `model`."))?;
        let distilled = |converted: &Converted| {
            distil::distilled(converted, self.args.chunk_chars as usize, adviser, self.call)
        };
        let bytes = || {
            let bytes = self.read(draft.file).ok().filter(|bytes| sha1(bytes) == draft.hash);
            bytes.ok_or_else(|| Error::new(Code::CONFLICT, "It changed meanwhile."))
        };
        let Content::Converted(converted) = &draft.content else {
            return distil::described(&bytes()?, adviser, self.call);
        };
        let Some(scans) = &converted.scans else { return distilled(converted) };
        let text = scans.transcribed(draft.file, bytes()?, adviser, self.call)?;
        if self.args.mode != Mode::Distill {
            return Ok(text);
        }
        let whole = Converted::of_body(&text, Some(converted.title.clone()), draft.file);
        distilled(&whole)
    }
}
