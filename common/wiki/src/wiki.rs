//! The main wiki and its mounts, opened from options.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::text::quoted;
use common::{Call, Code, Error, Result};
use meaning::Meaning;

use crate::backend::{Described, Kind, Origin};
use crate::citation::{Citation, Cited, Template};
use crate::graph::GraphSettings;
use crate::index::Settings;
use crate::lexical::Lexical;
use crate::links::GraphCache;
pub(crate) use crate::member::{Member, View};
use crate::member::{Parts, Serving};
use crate::options::{DEFAULT_PASSAGE_CHARS, DEFAULT_SCAN_MS, MountOptions, WikiOptions};
use crate::publish::Screen;
use crate::search::Wanted;
use crate::source::{Current, Patience};

pub const PRIMARY: &str = "primary";
const MAX_MOUNTS: usize = 100;
pub(crate) const BRIEFLY: meaning::Patience = meaning::Patience::Brief(Duration::from_secs(2));

/// Keys that results already have.
const RESULT_KEYS: &str = "ref path title summary score mount heading lineStart lineEnd line contextBefore contextAfter \
    text body linesTotal chars revision truncated next description size frontmatter headings links via \
    hint frontmatterTruncated headingsTruncated linksTruncated";

pub struct Wiki {
    /// The main wiki, then the mounts.
    pub(crate) members: Vec<Member>,
    /// False if there are only mounts.
    pub(crate) has_primary: bool,
    pub(crate) lexical: Arc<Lexical>,
    pub(crate) backlinks: GraphCache,
    pub(crate) meaning: Meaning,
    pub(crate) patience: meaning::Patience,
    pub(crate) graphs: GraphSettings,
    pub(crate) scan_pages: Option<usize>,
    pub(crate) scan_time: Duration,
    pub(crate) citation_field: Option<String>,
    pub(crate) cites_inline: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Role<'s> {
    Reader,
    /// Of the main wiki.
    Writer,
    Screened(&'s Screen),
}

impl Wiki {
    /// Checks the options and starts indexing. Without `long_lived`, nothing is watched.
    pub fn start(options: WikiOptions, long_lived: bool) -> Result<Wiki> {
        Wiki::start_with(options, long_lived, Role::Reader)
    }

    pub(crate) fn start_with(mut options: WikiOptions, long_lived: bool, role: Role<'_>) -> Result<Wiki> {
        check_mounts(&options.wikimounts)?;
        options.homedir.iter().for_each(|folder| common::home::move_to(folder.to_path_buf()));
        let (meaning, graphs) = (Meaning::new(options.meaning.clone())?, options.graph.settings()?);
        let has_primary = options.main_root().is_some() || options.backend.wikibackend != Kind::Fs;
        let root = options.wikiroot.as_deref().unwrap_or(Path::new("."));
        let redacts = matches!(role, Role::Screened(screen) if screen.redacts);
        let lexical = Lexical::new(std::mem::take(&mut options.wikilexical), root, redacts)?;
        let template = options
            .wikisourceurl
            .as_deref()
            .map(|text| Template::parse(text, "wikisourceurl"))
            .transpose()?;
        // The main wiki's addresses would be wrong for a mount, unless they were written with mounts in mind.
        let inherited = template.clone().filter(|template| template.names_the_mount() || !has_primary);

        let mut all = Vec::new();
        for (id, mount) in [None].into_iter().chain(options.wikimounts.iter().map(Some)).enumerate() {
            let main = &options.wikiretrievalconfig;
            let retrieval = mount.map_or(main, |mount| &mount.wikiretrievalconfig).or(main);
            let described = Described {
                options: mount
                    .map_or_else(|| options.backend.clone(), |mount| mount.backend.beside(&options.backend)),
                root: mount.map_or_else(
                    || options.main_root().or(options.wikiroot.as_deref()),
                    |mount| mount.root.as_deref(),
                ),
                mount: id.checked_sub(1),
                language: lexical.analyzer.language(),
                deadline_ms: retrieval.max_millis,
            };
            let own = mount.and_then(|mount| mount.sourceurl.as_deref());
            let own = own
                .map(|text| Template::parse(text, &format!("wikimounts[{}].sourceurl", id - 1)))
                .transpose()?;
            let template = own.or_else(|| if id == 0 { template.clone() } else { inherited.clone() });
            if matches!(role, Role::Screened(_))
                && template.as_ref().is_some_and(Template::names_a_local_path)
            {
                return Err(Error::option(
                    "`wikisourceurl` cannot use `root` here, since that would show a path of this machine.",
                ));
            }
            let passage_bytes = retrieval.passage_chars.unwrap_or(DEFAULT_PASSAGE_CHARS);
            let shadowed =
                options.wikimounts.iter().filter(|_| id == 0).map(|mount| format!("@{}", mount.name));
            all.push(Parts {
                id,
                mount,
                origin: described.origin()?,
                root_option: described.root_option(),
                template: template.map(|template| template.at(described.location())),
                retrieval,
                settings: Settings {
                    analyzer: lexical.analyzer,
                    passage_bytes,
                    indexes_paths: !redacts,
                    is_catalogue: false,
                },
                shadowed: shadowed.collect(),
            });
        }
        let cites = all.iter().any(|parts| parts.template.is_some());
        check_citation(options.wikisourcefield.as_deref(), options.wikisourceinline, cites)?;
        if options.wikiindexdir.as_ref().is_some_and(|folder| folder.exists() && !folder.is_dir()) {
            return Err(Error::option("`wikiindexdir` must be a folder."));
        }
        warn_of_idle_options(&options, role, all.iter().map(|parts| &parts.origin));

        let watches = long_lived && options.wikiwatch != Some(false);
        let serving = Serving {
            role,
            long_lived,
            watches,
            index_dir: options.wikiindexdir.as_deref(),
            meaning: &meaning,
            graphs: &graphs,
        };
        let members =
            all.into_iter().map(|parts| Member::open(parts, serving)).collect::<Result<Vec<_>>>()?;
        // One call may need no index, and a writer may first have to create what it reads.
        let waits = |member: &&Member| {
            member.source.is_remote() && (!long_lived || (member.id == 0 && matches!(role, Role::Writer)))
        };
        members
            .iter()
            .filter(|member| !options.is_indexed_on_demand && !waits(member))
            .for_each(Member::warm_up);
        if long_lived {
            meaning.warm_up();
        }
        let scan_limits = [options.wikisearchscanmaxms, options.wikiretrievalconfig.max_millis];
        Ok(Wiki {
            members,
            has_primary,
            lexical: Arc::new(lexical),
            backlinks: GraphCache::default(),
            patience: if long_lived { BRIEFLY } else { meaning::Patience::Whole },
            meaning,
            graphs,
            scan_pages: options.wikisearchscanbudget,
            scan_time: Duration::from_millis(
                scan_limits.into_iter().flatten().min().unwrap_or(DEFAULT_SCAN_MS),
            ),
            citation_field: options.wikisourcefield,
            cites_inline: options.wikisourceinline,
        })
    }

    pub fn has_graph(&self) -> bool {
        self.graphs.is_on
    }

    /// Whether every wiki has been tried, and the main one, or without one any mount, can answer.
    pub fn is_ready(&self) -> bool {
        let all: Vec<_> = self.members.iter().map(Member::readiness).collect();
        let needed = if self.has_primary { &all[..1] } else { &all[1..] };
        !all.contains(&None) && needed.contains(&Some(true))
    }

    /// Views of those `members` that can be read, and a warning for each that is missing or behind. A partial
    /// answer says so, and no answer at all is an error.
    pub(crate) fn views<'w>(
        &'w self,
        members: impl IntoIterator<Item = &'w Member>,
        call: &Call,
    ) -> Result<(Vec<View<'w>>, Vec<String>)> {
        self.views_for(None, members.into_iter().collect(), call)
    }

    /// The same for a ranked search, of which a member that searches in its cluster shows only the candidates.
    pub(crate) fn views_for<'w>(
        &'w self,
        wanted: Option<Wanted<'_>>,
        members: Vec<&'w Member>,
        call: &Call,
    ) -> Result<(Vec<View<'w>>, Vec<String>)> {
        let is_wiki = |member: &Member| member.id > 0 || self.has_primary;
        let has_others = members.iter().filter(|member| is_wiki(member)).count() > 1;
        let patience = if has_others { Patience::Shared(Instant::now()) } else { Patience::Alone };
        let has_cluster = members.iter().any(|member| member.cluster.is_some());
        let wanted = wanted.as_ref().filter(|wanted| has_cluster && wanted.has_words(&self.lexical));
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let begin = |member: &'w Member| {
                let Some((cluster, wanted)) = member.cluster.as_ref().zip(wanted) else {
                    member.source.nudge();
                    return None;
                };
                let (settings, deadline) = (member.source.indexer().configured, member.source.deadline);
                Some(scope.spawn(move || cluster.sample(wanted, &self.lexical, settings, deadline)))
            };
            let searches: Vec<_> = members.iter().copied().map(begin).collect();
            let outcome =
                |(member, search): (&&Member, Option<std::thread::ScopedJoinHandle<'_, Result<_>>>)| {
                    match search {
                        None => member.source.current(patience, call),
                        Some(search) => {
                            let snapshot =
                                Arc::new(search.join().map_err(|_| Error::internal("the search failed"))??);
                            Ok(Current { snapshot, is_behind: false, outage: None })
                        }
                    }
                };
            members.iter().zip(searches).map(outcome).collect()
        });
        call.check()?;

        let (mut views, mut warnings, mut failure) = (Vec::new(), Vec::new(), None);
        for (member, outcome) in members.into_iter().zip(outcomes) {
            match outcome {
                Ok(current) => {
                    warnings.extend(shortcomings(member, &current));
                    views.push(View { member, snapshot: current.snapshot });
                }
                Err(error) if error.code == Code::INTERNAL => return Err(error),
                Err(error) => {
                    warnings.push(format!("`{}` is left out. {error}", member.name));
                    failure = Some(error);
                }
            }
        }
        match failure {
            Some(mut error) if !views.iter().any(|view| is_wiki(view.member)) => {
                error.message = if has_others { warnings.join(" ") } else { error.message };
                Err(error)
            }
            _ => Ok((views, warnings)),
        }
    }

    pub(crate) fn citation(&self, member: &Member, cited: Cited<'_>) -> Citation {
        let field = || self.citation_field.as_deref().unwrap_or("sourceUrl").to_owned();
        member.url(cited).map(|url| (field(), url)).into_iter().collect()
    }
}

fn shortcomings(member: &Member, current: &Current) -> impl Iterator<Item = String> {
    let name = &member.name;
    let lag = match &current.outage {
        Some(error) => Some(format!("`{name}` is shown as it was last seen. {error}")),
        None if !current.is_behind => None,
        None if member.source.is_remote() => {
            Some(format!("`{name}` is slow, so its latest changes may be missing."))
        }
        None => Some(format!("`{name}` has changes that are still being indexed.")),
    };
    let notices = [member.store().notice(), current.snapshot.gaps()].into_iter().flatten();
    lag.into_iter().chain(notices.map(move |notice| format!("`{name}`: {notice}")).collect::<Vec<_>>())
}

fn warn_of_idle_options<'o>(
    options: &WikiOptions,
    role: Role<'_>,
    mut origins: impl Iterator<Item = &'o Origin>,
) {
    let has_remote = origins.any(|origin| matches!(origin, Origin::Remote(_) | Origin::Mirror(..)));
    let timing = [
        ("wikihttptimeout", options.backend.wikihttptimeout),
        ("wikiartifactrefreshsecs", options.backend.wikiartifactrefreshsecs),
    ];
    for (key, _) in timing.iter().filter(|(_, value)| value.is_some() && !has_remote) {
        tracing::warn!("`{key}` has no effect: it is for another backend.");
    }
    let retrieval = &options.wikiretrievalconfig;
    let publishing = [
        ("bundlePath", retrieval.bundle_path.is_some()),
        ("bundlePrivate", retrieval.bundle_private.is_some()),
    ];
    for (key, _) in publishing.iter().filter(|(_, is_set)| *is_set && !matches!(role, Role::Writer)) {
        tracing::warn!("`wikiretrievalconfig.{key}` has no effect: only a writable `wiki-ops` publishes.");
    }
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
