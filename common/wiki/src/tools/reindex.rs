//! `reindex`: read every page again, whatever its stamp says, and publish the index as a bundle.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use common::durable::{self, Access};
use common::{Call, Code, Error, Result, is_default};
use remote::{Content, Expected, Outcome, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Editor;
use crate::bundle::{self, Place};
use crate::index::Snapshot;
use crate::publish::PublicPart;
use crate::wiki::Member;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct ReindexArgs {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReindexResult {
    pub ok: bool,
    /// Those of mounts included.
    pub pages: usize,
    /// If the operator has named a place for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<PublishedBundle>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PublishedBundle {
    pub generation: String,
    /// Of the main wiki only.
    pub pages: usize,
    /// Private and draft pages, which it does not hold.
    #[serde(rename = "leftOut", skip_serializing_if = "is_default")]
    pub left_out: usize,
    pub bytes: usize,
    pub locations: Vec<String>,
}

/// Where bundles go.
pub(crate) struct Outlets {
    pub file: Option<PathBuf>,
    pub bucket: Option<Place>,
    pub limits: bundle::Limits,
    pub includes_private: bool,
}

impl Outlets {
    /// A mistyped prefix must not replace another wiki's bundle.
    fn check_owner(&self) -> Result<()> {
        let Some(place) = &self.bucket else { return Ok(()) };
        let old = place.remote.get(place.key, self.limits.bytes).ok().flatten();
        match place.objection(old.and_then(|old| bundle::prefix_of(&old.bytes, self.limits.bytes)).as_deref())
        {
            Some(why) => Err(Error::new(
                Code::CONFLICT,
                format!("The bundle {} {why}. Delete it to take its place.", place.location()),
            )),
            None => Ok(()),
        }
    }
}

impl Editor {
    pub fn reindex(&self, _: ReindexArgs, call: &Call) -> Result<ReindexResult> {
        self.prepare(call)?;
        let main = reread(&self.wiki.members[0], call)?;
        let bundle = self.outlets.as_ref().map(|outlets| self.publish(&main, outlets)).transpose()?;
        let mut result = ReindexResult { ok: true, pages: main.pages.len(), bundle, warnings: Vec::new() };
        result.warnings.extend(main.gaps());
        result.warnings.extend(self.save_graph_again(call).err().map(|error| error.message));
        for mount in &self.wiki.members[1..] {
            match reread(mount, call) {
                Ok(snapshot) => result.pages += snapshot.pages.len(),
                Err(error) => call
                    .check()
                    .map(|()| result.warnings.push(format!("`{}` is left out. {error}", mount.name)))?,
            }
        }
        Ok(result)
    }

    fn publish(&self, whole: &Arc<Snapshot>, outlets: &Outlets) -> Result<PublishedBundle> {
        let main = &self.wiki.members[0];
        let is_vault = main.store().is_obsidian_vault();
        outlets.check_owner()?;
        let (snapshot, secret_names) = if outlets.includes_private {
            (whole.clone(), BTreeSet::new())
        } else {
            let public = PublicPart::of(whole, main.origin.local_folder(), is_vault)?;
            (Arc::new(public.snapshot), public.left_out)
        };
        let prefix = outlets.bucket.as_ref().and_then(|place| place.prefix.clone());
        let concepts = self.published_concepts(&snapshot)?;
        let packed = snapshot.current_segments().and_then(|segments| {
            bundle::pack(&snapshot, &segments, secret_names, is_vault, prefix, concepts.as_deref())
        });
        let (archive, generation) = packed.map_err(Error::internal)?;
        if archive.len() as u64 > outlets.limits.bytes {
            let message = format!(
                "The bundle would have {} bytes. Raise `maxArtifactBytes`, for its readers too.",
                archive.len()
            );
            return Err(Error::new(Code::TOO_LARGE, message));
        }
        let files = zip::ZipArchive::new(io::Cursor::new(&archive)).map_err(Error::internal)?.len();
        if files > outlets.limits.files {
            let message = format!(
                "The bundle would have {files} files. Raise `maxArtifactFiles`, for its readers too."
            );
            return Err(Error::new(Code::TOO_LARGE, message));
        }
        let mut locations = Vec::new();
        let mut note = |location: String, outcome: io::Result<()>| {
            let failed = |error| {
                Error::new(
                    Code::UNAVAILABLE,
                    format!("The bundle cannot be published at {location}: {error}."),
                )
            };
            outcome.map_err(failed).map(|()| locations.push(location))
        };
        if let Some(path) = &outlets.file {
            let is_file =
                !path.is_dir() && path.extension().is_some_and(|own| own.eq_ignore_ascii_case("zip"));
            let path = if is_file { path.clone() } else { path.join(bundle::FILE_NAME) };
            let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            let _exit = common::exit::postpone();
            note(
                path.display().to_string(),
                made.and_then(|()| durable::replace(&path, &archive, Access::Usual)),
            )?;
        }
        if let Some(place) = &outlets.bucket {
            let replace = || {
                let attributes = place.remote.attributes(&[place.key])?.pop().flatten().unwrap_or_default();
                let content = Content::Described(&archive, &attributes);
                place.remote.write(Write { key: place.key, expected: Expected::Anything, content })
            };
            let outcome = replace().and_then(|outcome| match outcome {
                Outcome::Done(_) => Ok(()),
                Outcome::Refused(why) => Err(io::Error::other(why)),
                Outcome::Overtaken => Err(io::Error::other("it was not taken")),
            });
            note(place.location(), outcome)?;
        }
        let pages = snapshot.pages.len();
        Ok(PublishedBundle {
            generation,
            pages,
            left_out: whole.pages.len() - pages,
            bytes: archive.len(),
            locations,
        })
    }
}

fn reread(member: &Member, call: &Call) -> Result<Arc<Snapshot>> {
    let source = &member.source;
    let will_read_all = !source.is_built() && source.indexer().index_dir.is_none();
    let known = source.settled(call)?;
    if will_read_all {
        return Ok(known);
    }
    source.report(known.pages.iter().map(|page| page.path.clone()).chain([String::new()]));
    source.settled(call)
}
