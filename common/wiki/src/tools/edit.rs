//! `edit`: create a page, or change part or all of one.

use common::editable::{Editable, Replacement};
use common::text::quoted;
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::links::{self, Atlas};
use crate::page::{Anchors, FrontMatter, Link, MAX_PAGE_BYTES, Page, Role, revision};
use crate::write::edits::{self, Place};
use crate::write::{Change, ChangeKind, Diff, Located, Original, Session, Write, properties};
use crate::{Editor, dates, path};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditArgs {
    /// The page: a path such as guides/setup.md, a name or a [[link]]
    #[schemars(extend("x-aliases" = ["ref"]))]
    pub path: String,
    /// The new text. Alone, it creates the page or replaces its body; front matter in it is merged
    #[schemars(extend("x-keep-empty" = true))]
    pub content: Option<String>,
    /// Exact text to replace with newText. It must match once
    pub old_text: Option<String>,
    #[schemars(extend("x-keep-empty" = true))]
    pub new_text: Option<String>,
    /// Replace every match
    #[serde(default)]
    pub replace_all: bool,
    /// Several replacements, in order; all or none
    #[serde(default)]
    pub edits: Vec<Replacement>,
    /// A heading or its id. content replaces what is under it; append, prepend and oldText stay within it
    pub section: Option<String>,
    /// Add content at the end
    #[serde(default)]
    pub append: bool,
    /// Add content at the start, below the title
    #[serde(default)]
    pub prepend: bool,
    /// Add content before this line. Lines count as in read, front matter included
    pub line_insert: Option<usize>,
    /// Replace these lines with content
    #[schemars(extend("x-aliases" = ["startLine"]))]
    pub line_start: Option<usize>,
    #[schemars(extend("x-aliases" = ["endLine"]))]
    pub line_end: Option<usize>,
    /// Keys to set; null removes one
    #[serde(default)]
    pub frontmatter: Map<String, Value>,
    /// Front matter in content replaces the page's
    #[serde(default)]
    pub raw: bool,
    /// From read. Fail with conflict if the page has changed since
    pub revision: Option<String>,
    /// Only return the diff
    #[serde(default)]
    pub dry_run: bool,
    /// A dry run's nextOffset
    #[serde(default)]
    pub offset: usize,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct EditResult {
    pub ok: bool,
    pub path: String,
    /// False if the page already was as asked.
    pub changed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub created: bool,
    /// Of the page as it is now, for the next edit.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// For `undo`.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<u64>,
    /// How many matches were replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub replaced: usize,
    #[serde(flatten)]
    pub diff: Option<Diff>,
    #[serde(skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

const ANCHOR: &str = "the anchor in `path`";

enum Mode<'a> {
    Put(Place<'a>, &'a str),
    /// Old and new texts, within a section or the whole page.
    Replace(Option<&'a str>, Vec<(&'a str, &'a str)>),
    KeysOnly,
}

impl Editor {
    pub fn edit(&self, args: EditArgs, call: &Call) -> Result<EditResult> {
        args.check_size()?;
        let done = self.transact(args.dry_run, call, |session| {
            let named = session.page_named(&args.path)?;
            let mode = args.mode(named.anchor.as_deref())?;
            let mut result = EditResult { ok: true, ..EditResult::default() };
            let write = match session.locate(&named.path)? {
                Located::Page { path, original, is_other_case } => {
                    Session::check_unprotected(&original.path)?;
                    Session::check_revision(&path, &original, args.revision.as_deref())?;
                    if is_other_case && mode.whole().is_some() && args.revision.is_none() {
                        let message = format!(
                            "{} is there already. To replace it, give its path in that letter case.",
                            quoted(&path)
                        );
                        return Err(Error::new(Code::AMBIGUOUS, message));
                    }
                    if named.is_by_name && mode.whole().is_some() && args.revision.is_none() {
                        return Err(replaces_by_name(&args.path, &path));
                    }
                    result.revision = Some(revision(&original.bytes));
                    result.path = path;
                    change_page(original, &mode, &args, session, &mut result)?
                }
                Located::Vacant(path) => {
                    (result.path, result.created) = (path.clone(), true);
                    create_page(path, &mode, &args, session)?
                }
            };
            let mut change =
                Change::new(ChangeKind::Write, Page::parse(&write.path, &write.bytes).title, &write.path);
            if !args.dry_run {
                result.revision = Some(revision(&write.bytes));
            }
            change.write(write);
            session.check_captures(&change)?;
            Ok((change, result))
        })?;
        let diff = args.dry_run.then(|| done.change.diff(args.offset)).transpose()?;
        Ok(EditResult { changed: !done.change.is_empty(), id: done.id, diff, ..done.facts })
    }
}

/// A name and a whole text may as well be meant for a new page, and the old text would be lost by a guess.
fn replaces_by_name(name: &str, path: &str) -> Error {
    let message = format!(
        "{} names the page {}. To add to it, set `append`; to replace its text, give that path. For another page, give the new path with `.md`.",
        quoted(name),
        quoted(path)
    );
    Error::new(Code::AMBIGUOUS, message).with("candidates", vec![path])
}

impl<'a> Mode<'a> {
    fn whole(&self) -> Option<&'a str> {
        if let Mode::Put(Place::Whole | Place::Raw, content) = self { Some(content) } else { None }
    }
}

impl EditArgs {
    /// Refuses a text before it is parsed, which takes hundreds of bytes for each link, heading or emphasis.
    fn check_size(&self) -> Result<()> {
        const MAX_MARKS: usize = 300_000;
        let texts =
            self.content.iter().chain(&self.new_text).chain(self.edits.iter().map(|edit| &edit.new_text));
        let message = if texts.clone().map(String::len).sum::<usize>() as u64 > MAX_PAGE_BYTES {
            format!("A page has at most {} MiB. Split the text.", MAX_PAGE_BYTES >> 20)
        } else if texts
            .flat_map(|text| text.bytes())
            .filter(|byte| b"[]*_`<>|#&\\~\n\r".contains(byte))
            .count()
            > MAX_MARKS
        {
            format!(
                "One edit adds at most {MAX_MARKS} line ends and marks of Markdown. Add the text in parts."
            )
        } else {
            return Ok(());
        };
        Err(Error::new(Code::TOO_LARGE, message))
    }

    /// What to do. The `anchor` of a link in `path` stands for `section`.
    fn mode<'a>(&'a self, anchor: Option<&'a str>) -> Result<Mode<'a>> {
        let refuse = |message: &str| Err(Error::argument(message));
        let two_places = |first: &str, second: &str| {
            refuse(&format!(
                "An edit has one place, but {first} and {second} each give one. Leave one out, or make two edits."
            ))
        };
        // Models fill unused numbers with 0, and unused texts with nothing.
        let lines = [self.line_insert, self.line_start, self.line_end];
        let [insert, start, end] = lines.map(|line| line.filter(|line| *line > 0));
        let filled = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let (section, section_source) = match (self.section.as_deref(), anchor) {
            (Some(section), Some(anchor)) if section.trim_start_matches(['#', ' ']) != &anchor[1..] => {
                return two_places(ANCHOR, "`section`");
            }
            (None, Some(anchor)) => (Some(anchor), ANCHOR),
            (section, _) => (section, "`section`"),
        };
        // With these, the section only says where they apply.
        let is_narrowing = self.append || self.prepend || self.old_text.is_some() || !self.edits.is_empty();
        let places = [
            ("`append`", self.append.then_some(Place::End(section))),
            ("`prepend`", self.prepend.then_some(Place::Start(section))),
            (section_source, section.filter(|_| !is_narrowing).map(Place::Section)),
            ("`lineInsert`", insert.map(Place::BeforeLine)),
            ("`lineStart`", start.map(|start| Place::Lines(start, end.unwrap_or(start)))),
        ];
        let mut places = places.into_iter().filter_map(|(name, place)| Some((name, place?)));
        let replacements = [("`oldText`", self.old_text.is_some()), ("`edits`", !self.edits.is_empty())];
        let replacements = replacements.into_iter().filter_map(|(name, is_given)| is_given.then_some(name));
        let given: Vec<_> = replacements.chain(places.clone().map(|(name, _)| name)).collect();
        if let [first, second, ..] = given[..] {
            return two_places(first, second);
        }
        if end.is_some() && start.is_none() {
            return refuse("`lineEnd` needs `lineStart`.");
        }
        if self.offset > 0 && !self.dry_run {
            return refuse("`offset` pages the diff of a dry run. To edit at a line, use `lineStart`.");
        }
        if self.old_text.is_some() || !self.edits.is_empty() {
            return Ok(Mode::Replace(section, self.replacements()?));
        }
        if filled(&self.new_text) || self.replace_all {
            return refuse("`newText` and `replaceAll` need `oldText`. For other edits, use `content`.");
        }
        Ok(match (places.next(), self.content.as_deref()) {
            // Keys belong to the page, whichever part of it a link shows.
            (Some((ANCHOR, _)), _) if !filled(&self.content) && !self.frontmatter.is_empty() => {
                Mode::KeysOnly
            }
            (Some((_, place)), Some(content)) => Mode::Put(place, content),
            (Some((name, _)), None) => return refuse(&format!("Give `content` for {name}.")),
            (None, _) if filled(&self.content) && lines.contains(&Some(0)) && lines.contains(&None) => {
                return refuse(
                    "Lines count from 1. To add text at the top, use `prepend`; to replace the page, give no line.",
                );
            }
            (None, Some(content)) if self.raw => Mode::Put(Place::Raw, content),
            (None, _) if !filled(&self.content) && !self.frontmatter.is_empty() => Mode::KeysOnly,
            (None, Some(content)) => Mode::Put(Place::Whole, content),
            (None, None) => return refuse("Give `content`, `oldText` and `newText`, or `frontmatter`."),
        })
    }

    fn replacements(&self) -> Result<Vec<(&str, &str)>> {
        let content = self.content.as_deref().filter(|content| !content.is_empty());
        let new = self.new_text.as_deref();
        if content.is_some() && new.is_some_and(|new| !new.is_empty()) {
            return Err(Error::argument("Give `newText` or `content`, not both."));
        }
        Replacement::list(self.old_text.as_deref(), content.or(new), &self.edits)
    }

    fn keys(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.frontmatter.iter().map(|(key, value)| (key.as_str(), value))
    }

    fn set_keys(&self, file: &mut Editable) -> Result<()> {
        if self.frontmatter.is_empty() { Ok(()) } else { properties::set(file, self.keys()) }
    }
}

fn change_page(
    original: Original,
    mode: &Mode<'_>,
    args: &EditArgs,
    session: &Session<'_>,
    result: &mut EditResult,
) -> Result<Write> {
    let mut file = Editable::new(original.bytes.clone());
    let created = FrontMatter::read(file.text()).ok().and_then(|(fields, _)| fields.text("created"));
    match mode {
        Mode::Put(Place::Whole, "") if !file.text().is_empty() => {
            return Err(Error::argument(
                "`content` is empty. To empty the page, set `raw`; to remove it, use `maintain`.",
            ));
        }
        Mode::Put(place, content) => edits::put(&mut file, *place, content)?,
        Mode::Replace(section, pairs) => {
            let replace =
                |old: &str, new: &str| edits::replace(&mut file, *section, old, new, args.replace_all);
            result.replaced = Replacement::apply_all(pairs, session.call, replace)?;
        }
        Mode::KeysOnly => {}
    }
    args.set_keys(&mut file)?;
    if session.is_managed && file.bytes() != original.bytes {
        let created = created.filter(|_| mode.whole().is_some()).map(|created| ("created", created));
        match properties::fill(&mut file, created).and_then(|()| session.stamp(&mut file)) {
            // A date that was asked for wins.
            Ok(()) => args.set_keys(&mut file)?,
            Err(error) => result.warnings.push(format!("`updated` is not set. {error}")),
        }
    }
    if mode.whole().is_some() && args.revision.is_none() && !args.dry_run && file.bytes() != original.bytes {
        result
            .warnings
            .push("The page was there, and its text is replaced. `maintain op=undo` restores it.".to_owned());
    }
    result.warnings.extend(crate::provenance::after_edit(&original.bytes, &mut file)?);
    result.warnings.extend(broken_anchors(&original, file.bytes(), session)?);
    Ok(Write::over(original, file.into_bytes()))
}

/// Names the pages that link to a heading which the edit takes away.
fn broken_anchors(original: &Original, new: &[u8], session: &Session<'_>) -> Result<Option<String>> {
    const NAMED: usize = 5;
    let (old, new) = (Page::parse("", &original.bytes), Anchors::of(&Page::parse("", new)));
    if old.headings.iter().all(|heading| new.has(&heading.id)) {
        return Ok(None);
    }
    let (old, snapshot) = (Anchors::of(&old), session.snapshot()?);
    let (target, is_obsidian) =
        (snapshot.position(&original.path), session.member().store().is_obsidian_vault());
    let is_broken = |from: &str, link: &Link| {
        link.anchor().is_some_and(|anchor| old.has(anchor) && !new.has(anchor))
            && link.role == Role::Page
            && links::find(&*snapshot, from, link.place(), link.kind, is_obsidian)
                .is_some_and(|at| Some(at) == target)
    };
    let sources = snapshot.pages.iter().zip(snapshot.links()?).filter(|(page, links)| {
        page.path != original.path && links.iter().any(|link| is_broken(&page.path, link))
    });
    let named: Vec<_> = sources.take(NAMED).map(|(page, _)| quoted(&page.path)).collect();
    Ok((!named.is_empty())
        .then(|| format!("A heading is gone that has links in {}. `lint` lists them all.", named.join(", "))))
}

fn create_page(path: String, mode: &Mode<'_>, args: &EditArgs, session: &Session<'_>) -> Result<Write> {
    Session::check_unprotected(&path)?;
    if args.revision.is_some() {
        return Err(Error::new(
            Code::CONFLICT,
            format!(
                "{} is not there. Give the `path` that `read` gave, unless the page has been moved or deleted since that revision.",
                quoted(&path)
            ),
        ));
    }
    let Some(content) = mode.whole() else {
        let mut error = session.missing("page", &args.path);
        let namesakes: Vec<_> = session.namesakes(&path)?.iter().take(3).map(|page| quoted(page)).collect();
        if error.code == Code::NOT_FOUND && !namesakes.is_empty() {
            error.message += &format!(" To change {}, give that path.", namesakes.join(" or "));
        } else if error.code == Code::NOT_FOUND {
            error.message += match mode {
                Mode::Put(Place::End(None), _) => " To create the page, leave out `append`.",
                Mode::Put(Place::Start(None), _) => " To create the page, leave out `prepend`.",
                _ => " To create the page, give `content` and no place.",
            };
        }
        return Err(error);
    };
    Session::check_relative(&args.path)?;
    let mut file = Editable::new(content.into());
    FrontMatter::read(file.text()).map_err(edits::broken_content)?;
    if session.is_managed {
        let heading = Page::parse("", file.bytes()).title;
        let title = if heading.is_empty() {
            path::without_extension(&path).replace(['-', '_', '/'], " ")
        } else {
            heading
        };
        let kind = path::index_rank(&path).is_none().then(|| ("type", "concept".to_owned()));
        properties::fill(
            &mut file,
            [("title", title)].into_iter().chain(kind).chain([("created", dates::stamp(session.now))]),
        )?;
        session.stamp(&mut file)?;
    }
    args.set_keys(&mut file)?;
    Ok(Write::new(path, file.into_bytes()))
}
