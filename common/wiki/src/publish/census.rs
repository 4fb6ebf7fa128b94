//! Which of a wiki's pages are withheld at one moment, by their own marks and by those of their folders and site.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::OnceLock;

use foldhash::HashMap;
use globset::{GlobBuilder, GlobMatcher};
use jiff::Timestamp;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::marks::{Mark, Marks, Rule};
use super::site::Site;
use super::withheld::{Facts, Verdict, is_hugo_section, post_date};
use crate::analysis::name_key;
use crate::index::Record;
use crate::links::{Atlas, Names};
use crate::path;

/// Jekyll's folder of unpublished posts.
const DRAFTS_FOLDER: &str = "_drafts";

pub struct Census {
    /// Every page, withheld or not, sorted by path. A record has only what links find a page by.
    pages: Vec<(Record, Verdict)>,
    /// Each link asks for several paths, so a search of `pages` would show in the time of a start.
    positions: HashMap<String, usize>,
    names: OnceLock<Names>,
    /// Each [`name_hash`] by which a secret page may be known.
    pub secret_names: BTreeSet<u64>,
    /// Differs whenever the secret pages or their names do.
    pub fingerprint: u64,
    /// When the next page is published or expires.
    pub next_turn: Option<Timestamp>,
    policy: Policy,
}

/// What a census depends on, besides the pages.
pub struct Conditions<'a> {
    pub site: &'a Site,
    pub is_vault: bool,
    /// Whether the operator lets a page be served.
    pub admits: &'a dyn Fn(&str, &Facts) -> bool,
}

pub(super) struct Policy {
    /// By folder, in the order in which they count.
    rules: HashMap<String, Vec<(Option<GlobMatcher>, Marks)>>,
    site_prefix: String,
    is_excluded: Box<dyn Fn(&str) -> bool + Send + Sync>,
    is_vault: bool,
}

impl Census {
    /// `pages` are sorted by path.
    pub fn of(pages: &[(&str, &Facts)], conditions: &Conditions<'_>) -> Census {
        let is_hugo = pages.iter().any(|(page, _)| is_hugo_section(page));
        let policy = Policy::of(pages, conditions.site, conditions.is_vault, is_hugo);
        let now = Timestamp::now();
        let mut census = Census {
            pages: Vec::with_capacity(pages.len()),
            positions: pages.iter().enumerate().map(|(at, (page, _))| ((*page).to_owned(), at)).collect(),
            names: OnceLock::new(),
            secret_names: BTreeSet::new(),
            fingerprint: 0,
            next_turn: None,
            policy,
        };
        let mut hasher = Xxh3Default::new();
        for &(page, facts) in pages {
            let marks = census.policy.marks(page, facts);
            let turns =
                marks.iter().filter_map(|mark| mark.turn(conditions.is_vault)).filter(|turn| *turn > now);
            census.next_turn = turns.chain(census.next_turn).min();
            let is_admitted = (conditions.admits)(page, facts);
            let verdict =
                if is_admitted { census.policy.verdict(facts, &marks, now) } else { Verdict::Private };
            if verdict.is_secret() {
                tracing::debug!("{page} is withheld: {verdict:?}, with the marks {:?}", facts.marks.0);
                (page, &facts.aliases, &facts.slug, &facts.other_names).hash(&mut hasher);
                census.secret_names.extend(name_hashes(page, facts));
            }
            let (path, aliases, slug) = (page.to_owned(), facts.aliases.clone(), facts.slug.clone());
            census.pages.push((Record { path, aliases, slug, ..Record::default() }, verdict));
        }
        Census { fingerprint: hasher.digest(), ..census }
    }

    /// The verdict on a page as it is now, which may have changed since the census.
    pub fn judge(&self, page: &str, facts: &Facts) -> Verdict {
        self.policy.verdict(facts, &self.policy.marks(page, facts), Timestamp::now())
    }

    pub fn verdict_at(&self, at: usize) -> Verdict {
        self.pages[at].1
    }

    pub fn verdict(&self, page: &str) -> Option<Verdict> {
        self.position(page).map(|at| self.verdict_at(at))
    }

    /// The verdicts on the pages in `folder`, at any depth.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = Verdict> {
        let prefix = format!("{folder}/");
        let from = &self.pages[self.pages.partition_point(|(page, _)| page.path < prefix)..];
        from.iter().take_while(move |(page, _)| page.path.starts_with(&prefix)).map(|(_, verdict)| *verdict)
    }

    pub fn is_vault(&self) -> bool {
        self.policy.is_vault
    }
}

impl Atlas for Census {
    fn path(&self, at: usize) -> &str {
        &self.pages[at].0.path
    }

    fn position(&self, path: &str) -> Option<usize> {
        self.positions.get(path).copied()
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::of(self.pages.iter().map(|(page, _)| (page.path.as_str(), page))))
    }
}

/// One hash for the ways in which the last part of a path or an address is spelt. `None` if it has no word.
pub fn name_hash(place: &str) -> Option<u64> {
    let place = place.trim().trim_end_matches(['/', '\\']);
    let place =
        [".html", ".htm"].into_iter().find_map(|extension| place.strip_suffix(extension)).unwrap_or(place);
    let name = path::file_name(path::route(place));
    // A date before a post's name only orders it, as a number does.
    let undated = name.trim_start_matches(|c: char| c.is_ascii_digit() || "-_. ".contains(c));
    let key = name_key(if undated.is_empty() { name } else { undated });
    (!key.is_empty()).then(|| xxh3_64(key.as_bytes()))
}

/// The [`name_hash`] of each name that a page may be known by.
pub fn name_hashes<'a>(page: &'a str, facts: &'a Facts) -> impl Iterator<Item = u64> {
    // Hugo leaves the language of `setup.fr.md` out of its address.
    let without_language = path::without_extension(page).rsplit_once('.').filter(|(_, code)| code.len() == 2);
    let given = facts.aliases.iter().chain(&facts.slug).chain(&facts.other_names).map(String::as_str);
    given.chain([page]).chain(without_language.map(|(name, _)| name)).filter_map(name_hash)
}

impl Policy {
    /// Of `pages`, only those that pass marks on are needed. `is_hugo` tells whether the wiki has an `_index.md`.
    pub fn of(pages: &[(&str, &Facts)], site: &Site, is_vault: bool, is_hugo: bool) -> Policy {
        let mut rules = HashMap::<_, Vec<_>>::default();
        let mut add = |Rule { folder, glob, marks }: &Rule| {
            // A glob that is not understood here, such as a negated one, is taken to match.
            let glob = glob.as_ref().filter(|glob| !glob.starts_with('!'));
            let glob = glob.and_then(|glob| {
                // Only a rule that hides may match more than its site means.
                let shows = marks.0.iter().any(|(_, mark)| *mark == Mark::Shown);
                GlobBuilder::new(glob).case_insensitive(true).literal_separator(shows).build().ok()
            });
            rules
                .entry(folder.clone())
                .or_default()
                .push((glob.map(|glob| glob.compile_matcher()), marks.clone()));
        };
        for (page, facts) in pages {
            facts.cascade.iter().for_each(&mut add);
            // In Hugo, the files beside an `index.md` are parts of that page.
            let folder = path::parent(page);
            let is_bundle =
                (!folder.is_empty() || site.has_section_above) && path::file_name(page).starts_with("index.");
            if is_hugo && !is_vault && is_bundle {
                let mut marks =
                    if facts.verdict == Verdict::Unreadable { Marks::hiding() } else { facts.marks.clone() };
                marks.0.retain(|(_, mark)| *mark != Mark::Shown);
                add(&Rule { folder: folder.to_owned(), glob: None, marks });
            }
        }
        site.rules.iter().for_each(add);
        let is_excluded = Box::new(site.exclusion());
        Policy { rules, site_prefix: site.prefix.clone(), is_excluded, is_vault }
    }

    /// The page's own marks and those that it inherits. A symbolic link also has those of its target.
    pub fn marks(&self, page: &str, facts: &Facts) -> Vec<Mark> {
        let paths = [page].into_iter().chain(facts.location.as_deref());
        paths.flat_map(|page| self.marks_at(page, &facts.marks)).collect()
    }

    pub fn marks_at(&self, page: &str, own: &Marks) -> Vec<Mark> {
        let mut marks = self.keyed_marks(page, own);
        if self.is_left_out(page) {
            marks.push(Mark::Hidden);
        }
        marks.extend(post_date(page).map(Mark::From));
        marks
    }

    /// The marks that come from keys, which a page can override.
    pub fn keyed_marks(&self, page: &str, own: &Marks) -> Vec<Mark> {
        let mut marks = own.clone();
        for inherited in self.rules_for(page) {
            marks.inherit(inherited);
        }
        marks.0.into_iter().map(|(_, mark)| mark).collect()
    }

    /// Whether a page at this path may be withheld by anything but its own marks.
    pub fn has_rules_for(&self, page: &str) -> bool {
        self.rules_for(page).any(|marks| !marks.0.is_empty())
            || self.is_left_out(page)
            || post_date(page).is_some()
    }

    fn rules_for<'p>(&'p self, page: &'p str) -> impl Iterator<Item = &'p Marks> {
        let folders = path::ancestors(path::parent(page)).chain([""]).filter(|_| !self.rules.is_empty());
        let rules = folders.filter_map(|folder| self.rules.get(folder)).flatten();
        rules
            .filter(move |(glob, _)| glob.as_ref().is_none_or(|glob| self.matches(glob, page)))
            .map(|(_, marks)| marks)
    }

    fn is_left_out(&self, page: &str) -> bool {
        (self.is_excluded)(page) || page.split('/').any(|folder| folder == DRAFTS_FOLDER)
    }

    /// The wiki's root may lie above or below that of the site's pages, so a glob may match any ending of the path.
    fn matches(&self, glob: &GlobMatcher, page: &str) -> bool {
        let route = path::route(page);
        [page, route, &route.replace(' ', "-")].into_iter().any(|name| {
            let whole = format!("/{}", path::join(&self.site_prefix, name));
            whole.match_indices('/').any(|(at, _)| glob.is_match(&whole[at..]))
        })
    }

    fn verdict(&self, facts: &Facts, marks: &[Mark], now: Timestamp) -> Verdict {
        let hides = |mark: &Mark| match *mark {
            Mark::Hidden => true,
            Mark::Until(time) => time <= now,
            mark => mark.turn(self.is_vault).is_some_and(|time| time > now),
        };
        if facts.verdict != Verdict::Unreadable && marks.iter().any(hides) {
            Verdict::Private
        } else {
            facts.verdict
        }
    }
}
