//! The main wiki and its mounts, opened from options.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use common::text::quoted;
use common::{Call, Code, Error, Result};

use crate::citation::{Citation, Template};
use crate::index::{Indexer, Settings, Snapshot};
use crate::lexical::Lexical;
use crate::links::GraphCache;
use crate::options::{DEFAULT_PASSAGE_CHARS, DEFAULT_SCAN_MS, MountOptions, WikiOptions};
use crate::publish::Screen;
use crate::source::Source;
use crate::store::{self, Store};

pub const PRIMARY: &str = "primary";
const MAX_MOUNTS: usize = 100;

/// Keys that results already have.
const RESULT_KEYS: &str = "ref path title summary score mount heading lineStart lineEnd line contextBefore contextAfter \
    text body linesTotal chars revision truncated next description size frontmatter headings links";

pub struct Wiki {
    /// The main wiki, then the mounts.
    pub(crate) members: Vec<Member>,
    /// False if there are only mounts.
    pub(crate) has_primary: bool,
    pub(crate) lexical: Lexical,
    pub(crate) graph: GraphCache,
    pub(crate) scan_pages: Option<usize>,
    pub(crate) scan_time: Duration,
    pub(crate) citation_field: Option<String>,
    pub(crate) cites_inline: bool,
}

pub(crate) struct Member {
    /// Its place in `Wiki::members`.
    pub id: usize,
    pub name: String,
    /// Put before its paths: `@name/`, or nothing.
    pub prefix: String,
    pub label: Option<String>,
    pub description: String,
    pub source: Source,
    template: Option<Template>,
}

/// A member at one moment.
pub(crate) struct View<'w> {
    pub member: &'w Member,
    pub snapshot: Arc<Snapshot>,
}

impl Wiki {
    /// Checks the options and starts indexing. Without `long_lived`, nothing is watched.
    pub fn start(options: WikiOptions, long_lived: bool) -> Result<Wiki> {
        Wiki::start_with(options, long_lived, None)
    }

    pub(crate) fn start_with(
        options: WikiOptions,
        long_lived: bool,
        screen: Option<&Screen>,
    ) -> Result<Wiki> {
        check_mounts(&options.wikimounts)?;
        let has_primary = options.main_root().is_some();
        let root = options.wikiroot.as_deref().unwrap_or(Path::new("."));
        let redacts = screen.is_some_and(|screen| screen.redacts);
        let lexical = Lexical { tries_near_matches: !redacts, ..Lexical::new(options.wikilexical, root)? };
        let template = options
            .wikisourceurl
            .as_deref()
            .map(|text| Template::parse(text, "wikisourceurl"))
            .transpose()?;

        let primary = if has_primary { open_store(root, "wikiroot")? } else { Box::new(store::Empty) };
        // The main wiki's addresses would be wrong for a mount, unless they were written with mounts in mind.
        let inherited = template.clone().filter(|template| template.names_the_mount() || !has_primary);
        let mut opened = vec![(None, primary, template)];
        for (number, mount) in options.wikimounts.iter().enumerate() {
            let key = |name| format!("wikimounts[{number}].{name}");

            let own = mount
                .sourceurl
                .as_deref()
                .map(|text| Template::parse(text, &key("sourceurl")))
                .transpose()?;
            opened.push((
                Some(mount),
                open_store(&mount.root, &key("root"))?,
                own.or_else(|| inherited.clone()),
            ));
        }
        let cites = opened.iter().any(|(_, _, template)| template.is_some());
        check_citation(options.wikisourcefield.as_deref(), options.wikisourceinline, cites)?;
        if options.wikiindexdir.as_ref().is_some_and(|folder| folder.exists() && !folder.is_dir()) {
            return Err(Error::option("`wikiindexdir` must be a folder."));
        }

        let passage_bytes = options.wikiretrievalconfig.passage_chars.unwrap_or(DEFAULT_PASSAGE_CHARS);
        let settings = Settings { analyzer: lexical.analyzer, passage_bytes, indexes_paths: !redacts };
        let members = opened.into_iter().enumerate().map(|(id, (mount, store, template))| {
            let shadowed =
                options.wikimounts.iter().filter(|_| id == 0).map(|mount| format!("@{}", mount.name));
            let prefix = mount.map(|mount| format!("@{}/", mount.name)).unwrap_or_default();
            let store = match screen {
                Some(screen) => screen.around(store, &prefix),
                None => store,
            };
            let indexer = Indexer::new(store, settings, options.wikiindexdir.as_deref(), shadowed.collect());
            Member {
                id,
                name: mount.map_or(PRIMARY, |mount| &mount.name).to_owned(),
                prefix,
                label: mount.and_then(|mount| mount.label.clone()),
                description: mount.and_then(|mount| mount.description.clone()).unwrap_or_default(),
                source: Source::start(indexer, long_lived && options.wikiwatch != Some(false)),
                template,
            }
        });
        let scan_limits = [options.wikisearchscanmaxms, options.wikiretrievalconfig.max_millis];
        Ok(Wiki {
            members: members.collect(),
            has_primary,
            lexical,
            graph: GraphCache::default(),
            scan_pages: options.wikisearchscanbudget,
            scan_time: Duration::from_millis(
                scan_limits.into_iter().flatten().min().unwrap_or(DEFAULT_SCAN_MS),
            ),
            citation_field: options.wikisourcefield,
            cites_inline: options.wikisourceinline,
        })
    }

    /// Views of those `members` that can be read, and a warning for each that is missing or behind. A partial
    /// answer says so, and no answer at all is an error.
    pub(crate) fn views<'w>(
        &'w self,
        members: impl IntoIterator<Item = &'w Member>,
        call: &Call,
    ) -> Result<(Vec<View<'w>>, Vec<String>)> {
        let (mut views, mut warnings, mut failure) = (Vec::new(), Vec::new(), None);
        for member in members {
            match member.source.current(call) {
                Ok(current) => {
                    warnings.extend(
                        current
                            .is_behind
                            .then(|| format!("`{}` has changes that are still being indexed.", member.name)),
                    );
                    views.push(View { member, snapshot: current.snapshot });
                }
                Err(error) if error.code == Code::UNAVAILABLE => {
                    warnings.push(format!("`{}` is left out. {error}", member.name));
                    failure = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        match failure {
            Some(error) if views.iter().all(|view| view.member.id == 0 && !self.has_primary) => Err(error),
            _ => Ok((views, warnings)),
        }
    }

    pub(crate) fn citation(&self, member: &Member, page: &str, title: &str) -> Citation {
        let field = || self.citation_field.as_deref().unwrap_or("sourceUrl").to_owned();
        member.url(page, title).map(|url| (field(), url)).into_iter().collect()
    }
}

impl Member {
    pub fn view(&self, call: &Call) -> Result<View<'_>> {
        Ok(View { member: self, snapshot: self.source.current(call)?.snapshot })
    }

    /// `path` as clients see it.
    pub fn address(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    pub fn mount_name(&self) -> Option<String> {
        (self.id > 0).then(|| self.name.clone())
    }

    pub fn url(&self, page: &str, title: &str) -> Option<String> {
        self.template.as_ref().map(|template| template.render(&self.name, page, title))
    }
}

fn open_store(root: &Path, option: &str) -> Result<Box<dyn Store>> {
    store::open_local(root).map_err(|error| {
        let place = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        Error::option(format!("`{option}` cannot be opened at {}: {error}.", place.display()))
    })
}

fn check_mounts(mounts: &[MountOptions]) -> Result<()> {
    if mounts.len() > MAX_MOUNTS {
        return Err(Error::option(format!("`wikimounts` has at most {MAX_MOUNTS} entries.")));
    }
    for (number, MountOptions { name, .. }) in mounts.iter().enumerate() {
        let problem = if !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
            "may hold only letters, digits, `-`, `_` and `.` in its name"
        } else if name.eq_ignore_ascii_case(PRIMARY) {
            "has the name that selects the main wiki"
        } else if mounts[..number].iter().any(|earlier| earlier.name.eq_ignore_ascii_case(name)) {
            "is there twice"
        } else {
            continue;
        };
        return Err(Error::option(format!("In `wikimounts`, {} {problem}.", quoted(name))));
    }
    Ok(())
}

fn check_citation(field: Option<&str>, inline: bool, cites: bool) -> Result<()> {
    if !cites && (field.is_some() || inline) {
        tracing::warn!("`wikisourcefield` and `wikisourceinline` have no effect without `wikisourceurl`.");
    }
    match field.filter(|field| RESULT_KEYS.split(' ').any(|key| key == *field)) {
        Some(field) => Err(Error::option(format!(
            "`wikisourcefield` cannot be `{field}`: results already have that key."
        ))),
        None => Ok(()),
    }
}
