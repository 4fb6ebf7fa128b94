//! The library's tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use common::confined::RelativePath;
use common::options::number;
use common::paging::{Budget, fair_share};
use common::text::{prefix_chars, quoted};
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Library, Skill, has_folder, is_skill};
use crate::links::Resolver;
use crate::path::{self, comparable};
use crate::search::{Corpus, Filter, Wanted, snippet};
use crate::tools::MAX_QUERY_CHARS;

const MAX_CARDS: usize = 20;
const MAX_FILE_BYTES: u64 = 4 << 20;
const LIST_BYTES: usize = 2000;
/// Of the best score. A weaker match is not recommended.
const LEAST_SHARE: f32 = 0.5;

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Budgets {
    /// The most skills that are recommended at once.
    #[serde(default = "number::<5>")]
    #[schemars(range(min = 1, max = MAX_CARDS))]
    pub skillsautolimit: u64,
    /// The most skills in one reply and, in the agent, in one run.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1, max = 100))]
    pub skillsmaxloaded: u64,
    /// The most characters of them, likewise.
    #[serde(default = "number::<12_000>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub skillsmaxchars: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct SearchArgs {
    #[schemars(length(max = MAX_QUERY_CHARS))]
    pub query: String,
    /// Only skills with all these tags
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["tags"]))]
    pub tag: Vec<String>,
    /// Up to 20
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 1))]
    pub limit: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct RecommendArgs {
    /// What you are about to do
    #[schemars(extend("x-aliases" = ["goal", "query"]))]
    pub task: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct NameArgs {
    /// Or its path
    #[schemars(length(max = 2048), extend("x-aliases" = ["ref", "path"]))]
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadArgs {
    /// Or its path
    #[schemars(length(max = 2048), extend("x-aliases" = ["ref", "path"]))]
    pub name: String,
    /// A heading
    #[serde(skip_serializing_if = "is_default")]
    pub section: Option<String>,
    /// A file in the skill's folder
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    pub max_chars: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub offset: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComposeArgs {
    #[serde(default)]
    #[schemars(length(max = 100), extend("x-aliases" = ["name", "refs", "skills"]))]
    pub names: Vec<String>,
    /// In place of names: take what recommend gives
    #[schemars(extend("x-aliases" = ["goal", "query"]))]
    pub task: Option<String>,
    #[schemars(range(min = 1))]
    pub max_chars: Option<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ContextArgs {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Card {
    pub name: String,
    pub path: String,
    pub description: String,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// The words that matched, or how it is related.
    #[serde(skip_serializing_if = "is_default")]
    pub why: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Cards {
    /// Best first.
    pub skills: Vec<Card>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Opened {
    #[serde(flatten)]
    pub card: Card,
    /// Of its text.
    pub chars: usize,
    pub headings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub requires: Vec<String>,
    /// The other pages in its folder. `read` also gives any other text file there.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Text {
    pub name: String,
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    /// The arguments of `read` for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<ReadArgs>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Composed {
    /// Each comes after those that it requires.
    pub skills: Vec<Text>,
    /// Those past `skillsmaxloaded`, and required ones that do not exist.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub skills: usize,
    /// The commonest, with their counts.
    pub tags: BTreeMap<String, usize>,
    pub budgets: Budgets,
}

type Scored = (Card, f32);

fn card(skill: &Skill, why: Option<String>) -> Card {
    let (name, path, description) = (skill.name.clone(), skill.path.clone(), skill.description.clone());
    Card { name, path, description, tags: skill.tags.clone(), why }
}

/// At most `chars` characters from `args.offset` on, ending with a line where that is near.
fn part(name: &str, text: &str, chars: usize, args: ReadArgs) -> Text {
    let rest = &text[prefix_chars(text, args.offset).len()..];
    let window = prefix_chars(rest, chars);
    let line_end = window.rfind('\n').filter(|at| window.len() < rest.len() && *at > window.len() / 2);
    let shown = &window[..line_end.map_or(window.len(), |at| at + 1)];
    let next =
        (shown.len() < rest.len()).then(|| ReadArgs { offset: args.offset + shown.chars().count(), ..args });
    Text { name: name.to_owned(), text: shown.to_owned(), truncated: next.is_some(), next }
}

impl Library {
    /// With warnings. It needs no catalog, and so does not wait for one.
    fn ranked(
        &self,
        query: &str,
        tags: &[String],
        count: usize,
        call: &Call,
    ) -> Result<(Vec<Scored>, Vec<String>)> {
        let mut filter = Filter::new("", tags);
        filter.only = Some(is_skill);
        // Some may turn out to be for people only.
        let wanted = Wanted { text: query, count: count + MAX_CARDS / 2, filter: &filter };
        let candidates = wanted.count;
        let (views, mut warnings) = self.wiki.views_for(Some(wanted), self.wiki.select(&[])?, call)?;
        let corpus = Corpus::new(&views, &filter);
        let Some(ranking) = self.wiki.rank(query, candidates, &corpus, call)? else {
            return Ok((Vec::new(), warnings));
        };
        let mut cards = Vec::new();
        for hit in &ranking.pages {
            let stored = hit.page.stored()?;
            let (skill, passage) = (
                Skill::of(hit.member, &hit.page, &stored.text),
                &stored.text[stored.passages[hit.passages[0].0].span.clone()],
            );
            if skill.is_for_model {
                let why = snippet::summary(passage, ranking.highlighter(hit).focus(passage));
                cards.push((card(&skill, Some(why)), hit.score));
            }
            if cards.len() == count {
                break;
            }
        }
        warnings.extend(ranking.warnings);
        Ok((cards, warnings))
    }

    pub fn search(&self, args: SearchArgs, call: &Call) -> Result<Cards> {
        let (cards, warnings) =
            self.ranked(&args.query, &args.tag, MAX_CARDS.min(args.limit as usize), call)?;
        Ok(Cards {
            skills: Budget::default().fill(cards.into_iter().map(|(card, _)| Card { why: None, ..card })),
            warnings,
        })
    }

    pub fn recommend(&self, args: RecommendArgs, call: &Call) -> Result<Cards> {
        let task = prefix_chars(&args.task, MAX_QUERY_CHARS).replace(['"', '“', '”', '„'], " ");
        let (cards, warnings) = self.ranked(&task, &[], self.budgets.skillsautolimit as usize, call)?;
        let least = cards.first().map_or(0.0, |(_, best)| best * LEAST_SHARE);
        let strong = cards.into_iter().filter(|(_, score)| *score >= least).map(|(card, _)| card);
        Ok(Cards { skills: Budget::default().fill(strong), warnings })
    }

    pub fn open(&self, args: NameArgs, call: &Call) -> Result<Opened> {
        let (skill, found) = self.find(&args.name, false, call)?;
        let (folder, snapshot) = (path::parent(&found.path), found.member.view(call)?.snapshot);
        let beside =
            snapshot.below(folder).iter().filter(|page| has_folder(&found.path) && page.path != found.path);
        Ok(Opened {
            card: card(&skill, None),
            chars: found.page.text[found.page.body_start..].trim().chars().count(),
            headings: Budget::of(LIST_BYTES)
                .fill(found.page.headings.iter().map(|heading| heading.title.clone())),
            requires: skill.requires.clone(),
            files: Budget::of(LIST_BYTES).fill(beside.map(|page| path::relative(folder, &page.path))),
        })
    }

    fn room(&self, asked: Option<u64>) -> usize {
        asked.unwrap_or(u64::MAX).min(self.budgets.skillsmaxchars) as usize
    }

    pub fn read(&self, args: ReadArgs, call: &Call) -> Result<Text> {
        let (skill, found) = self.find(&args.name, false, call)?;
        let text = match (&args.file, &args.section) {
            (None, None) => found.page.text[found.page.body_start..].trim().to_owned(),
            (None, Some(section)) => {
                found.page.part(section).map(|part| found.page.lines(part.first, part.last).to_owned())?
            }
            (Some(_), Some(_)) => return Err(Error::argument("Give `file` or `section`, not both.")),
            (Some(file), None) => {
                let own = path::join(path::parent(&found.path), RelativePath::parse(file)?.as_str());
                let is_open = self
                    .catalog(call)?
                    .get(&found.member.address(&own))
                    .is_none_or(|other| other.is_for_model);
                let bytes = (has_folder(&found.path) && !has_folder(&own) && is_open)
                    .then(|| found.member.store().read_file(&own, MAX_FILE_BYTES).ok());
                let missing =
                    || Error::new(Code::NOT_FOUND, format!("The skill has no text file {}.", quoted(file)));
                bytes.flatten().and_then(|bytes| common::decode::strict(&bytes)).ok_or_else(missing)?
            }
        };
        Ok(part(&skill.name, &text, self.room(args.max_chars), args))
    }

    pub fn related(&self, args: NameArgs, call: &Call) -> Result<Cards> {
        let ((skill, found), catalog) = (self.find(&args.name, false, call)?, self.catalog(call)?);
        let resolver = Resolver::new(&self.wiki, self.wiki.views(self.wiki.select(&[])?, call)?.0);
        let needs_it = |other: &&Arc<Skill>| {
            other.requires.iter().any(|name| catalog.get(name).is_some_and(|own| own.path == skill.path))
        };
        let required = skill
            .requires
            .iter()
            .filter_map(|name| catalog.get(name))
            .map(|other| (other, "It is required."));
        let linked = resolver.targets(&found).into_iter().filter_map(|id| catalog.get(&resolver.address(id)));
        let users = catalog.after(None).filter(needs_it).map(|other| (other, "It requires this one."));
        let named = required
            .chain(linked.map(|other| (other, "It is linked.")))
            .chain(users)
            .filter(|(other, _)| other.is_for_model);
        let (alike, warnings) = self.ranked(
            &format!("{} {}", skill.description, skill.tags.join(" ")).replace('"', " "),
            &[],
            self.budgets.skillsautolimit as usize + 1,
            call,
        )?;
        let alike = alike
            .into_iter()
            .map(|(card, _)| Card { why: Some("It is on a similar subject.".to_owned()), ..card });
        let mut seen = foldhash::HashSet::from_iter([skill.path.clone()]);
        let all = named
            .map(|(other, why)| card(other, Some(why.to_owned())))
            .chain(alike)
            .filter(|card| seen.insert(card.path.clone()));
        Ok(Cards { skills: Budget::default().fill(all.take(MAX_CARDS)), warnings })
    }

    pub fn compose(&self, args: ComposeArgs, call: &Call) -> Result<Composed> {
        let names = match (args.task, args.names) {
            (None, names) if !names.is_empty() => names,
            (Some(task), names) if names.is_empty() => self
                .recommend(RecommendArgs { task }, call)?
                .skills
                .into_iter()
                .map(|card| card.path)
                .collect(),
            _ => return Err(Error::argument("Give `names` or `task`.")),
        };
        // Those that were asked for get their places first, and then what they require.
        let (mut chosen, mut omitted) = (Vec::<(Arc<Skill>, String)>::new(), Vec::new());
        let mut pending: std::collections::VecDeque<_> = names.into_iter().map(|name| (name, true)).collect();
        while let Some((name, is_asked)) = pending.pop_front() {
            match self.find(&name, false, call) {
                Err(error) if is_asked || error.code != Code::NOT_FOUND => return Err(error),
                Ok((skill, _)) if chosen.iter().any(|(own, _)| own.path == skill.path) => {}
                Ok((skill, found)) if chosen.len() < self.budgets.skillsmaxloaded as usize => {
                    pending.extend(skill.requires.iter().map(|name| (name.clone(), false)));
                    chosen.push((skill, found.page.text[found.page.body_start..].trim().to_owned()));
                }
                other => omitted.push(other.map_or(name, |(skill, _)| skill.name.clone())),
            }
        }
        let share = fair_share(
            chosen.iter().map(|(_, text)| text.chars().count()).collect(),
            self.room(args.max_chars),
        );
        let mut skills = Vec::new();
        while !chosen.is_empty() {
            let waits = |(skill, _): &(Arc<Skill>, String)| {
                let is_pending = |name: &String| {
                    chosen.iter().any(|(other, _)| {
                        other.path != skill.path
                            && (comparable(&other.name) == comparable(name) || other.path == *name)
                    })
                };
                skill.requires.iter().any(is_pending)
            };
            // In a circle, any order will do.
            let (skill, text) = chosen.remove(chosen.iter().position(|own| !waits(own)).unwrap_or(0));
            let args =
                ReadArgs { name: skill.path.clone(), section: None, file: None, max_chars: None, offset: 0 };
            skills.push(part(&skill.name, &text, share, args));
        }
        omitted.sort();
        omitted.dedup();
        Ok(Composed { skills, omitted: Budget::of(LIST_BYTES).fill(omitted) })
    }

    pub fn context(&self, _: ContextArgs, call: &Call) -> Result<Overview> {
        let (catalog, mut counts) = (self.catalog(call)?, BTreeMap::<_, usize>::new());
        let offered = || catalog.all().filter(|skill| skill.is_for_model);
        offered()
            .flat_map(|skill| &skill.tags)
            .for_each(|tag| *counts.entry(comparable(tag)).or_default() += 1);
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        Ok(Overview {
            skills: offered().count(),
            tags: counts.into_iter().take(MAX_CARDS).collect(),
            budgets: self.budgets,
        })
    }
}
