//! Skills: the prompt lists them, and a tool loads one when it is needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use common::confined::{RelativePath, Root};
use common::placeholders::filled;
use common::text::{clip, nearest, one_line, prefix_chars, quoted};
use common::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{CustomOptions, files};

const MAIN_FILES: [&str; 4] = ["SKILL.yaml", "SKILL.yml", "SKILL.json", "SKILL.md"];
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_NAMED_FILES: usize = 30;

#[derive(Deserialize, JsonSchema)]
pub struct SkillArgs {
    #[schemars(extend("x-aliases" = ["skill"]))]
    name: Option<String>,
    /// A path that the skill refers to
    #[schemars(extend("x-aliases" = ["path"]))]
    file: Option<String>,
    /// For its placeholders
    args: Option<String>,
    offset: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Written {
    schema: Option<String>,
    name: Option<String>,
    #[serde(alias = "summary")]
    description: Option<String>,
    disable_model_invocation: bool,
    max_context_chars: Option<usize>,
    body: String,
    meta: Option<Box<Written>>,
    path: String,
    refs: BTreeMap<String, String>,
    children: Vec<Written>,
}

pub struct Skill {
    pub name: String,
    pub body: String,
    pub description: String,
    is_for_model: bool,
    page_chars: Option<usize>,
    folder: Option<PathBuf>,
    /// Files that are written in the skill itself, by their paths.
    embedded: BTreeMap<String, String>,
}

pub struct Skills {
    folders: Vec<PathBuf>,
    found: OnceLock<Vec<Skill>>,
    is_wanted: bool,
    page_chars: usize,
    manifest_chars: usize,
    max_preloaded: usize,
}

fn embedded(written: Written, within: &str, all: &mut BTreeMap<String, String>) {
    let folder = format!("{within}/{}", written.path);
    all.extend(written.refs.into_iter().map(|(path, text)| (tidy(&format!("{folder}/{path}")), text)));
    written.children.into_iter().for_each(|child| embedded(child, &folder, all));
}

fn tidy(path: &str) -> String {
    path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
}

/// `None` if there is no skill at `path`.
fn read(path: &Path) -> Result<Option<Skill>> {
    let folder = path.is_dir().then(|| path.to_owned());
    let main = if folder.is_some() {
        let inside = files::listing(path)?;
        let is_named =
            |file: &Path, name: &str| file.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name));
        MAIN_FILES
            .iter()
            .find_map(|name| inside.iter().find(|file| is_named(file, name) && file.is_file()))
            .cloned()
    } else {
        Some(path.to_owned())
    };
    let Some(main) = main.filter(|main| folder.is_some() || files::has_ending(main, &["md"])) else {
        return Ok(None);
    };
    let bad = |why: String| Error::option(format!("In {}: {why}.", files::shown(&main)));
    let mut written = if files::has_ending(&main, &["md"]) {
        let text = files::text(&main)?;
        let (fields, body) = files::front_matter(&text).map_err(bad)?;
        Written {
            body: body.to_owned(),
            ..serde_json::from_value(
                fields
                    .into_iter()
                    .map(|(key, value)| (key.to_lowercase().replace('_', "-"), value))
                    .collect(),
            )
            .map_err(|error| bad(error.to_string()))?
        }
    } else {
        files::structured(&main)?
    };
    if written.schema.as_ref().is_some_and(|schema| schema != "mini-a.skill/v1") {
        return Err(bad("Its `schema` is not mini-a.skill/v1".to_owned()));
    }
    let (meta, body) = (written.meta.take().unwrap_or_default(), std::mem::take(&mut written.body));
    let own_name = if folder.is_some() { path.file_name() } else { path.file_stem() };
    let description =
        written.description.take().or(body.lines().find(|line| !line.trim().is_empty()).map(str::to_owned));
    let mut skill = Skill {
        name: one_line(
            &written
                .name
                .take()
                .unwrap_or_else(|| own_name.unwrap_or_default().to_string_lossy().into_owned()),
        ),
        description: clip(&one_line(&description.unwrap_or_default()), MAX_DESCRIPTION_BYTES).into(),
        is_for_model: !written.disable_model_invocation && !meta.disable_model_invocation,
        page_chars: written.max_context_chars.or(meta.max_context_chars),
        embedded: BTreeMap::new(),
        body,
        folder,
    };
    embedded(written, "", &mut skill.embedded);
    Ok(Some(skill))
}

impl Skill {
    fn file(&self, path: &str) -> Result<String> {
        if let Some(text) = self.embedded.get(&tidy(path)) {
            return Ok(text.clone());
        }
        let (inside, missing) = (RelativePath::parse(path)?, || {
            Error::new(Code::NOT_FOUND, format!("The skill has no text file {}.", quoted(path)))
        });
        let bytes = Root::open(self.folder.as_ref().ok_or_else(missing)?)
            .and_then(|root| root.read(inside.as_str(), MAX_FILE_BYTES));
        bytes.ok().and_then(|bytes| common::decode::strict(&bytes)).ok_or_else(missing)
    }

    fn whereabouts(&self, reader: &str) -> String {
        let on_disk = self.folder.iter().flat_map(|folder| files::listing(folder).unwrap_or_default());
        let names = on_disk
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
            .filter(|name| !MAIN_FILES.contains(&name.as_str()));
        let names: Vec<_> = self.embedded.keys().cloned().chain(names).take(MAX_NAMED_FILES).collect();
        match &self.folder {
            Some(folder) if !names.is_empty() => format!(
                "\n\n(The skill is in {}, with: {}. `{reader}` reads them.)",
                files::shown(folder),
                names.join(", ")
            ),
            _ => String::new(),
        }
    }
}

impl Skills {
    pub fn new(folders: Vec<PathBuf>, options: &CustomOptions, is_wanted: bool) -> Skills {
        Skills {
            page_chars: options.skillcontextchars as usize,
            manifest_chars: options.skillmanifestchars as usize,
            max_preloaded: options.skillmaxautoload as usize,
            found: OnceLock::new(),
            folders,
            is_wanted,
        }
    }

    /// Of two with one name, the first counts. One that is faulty is left out.
    pub fn all(&self) -> &[Skill] {
        self.found.get_or_init(|| {
            let warn = |error: Error| tracing::warn!("A skill is left out. {error}");
            let paths = self
                .folders
                .iter()
                .flat_map(|folder| files::listing(folder).map_err(warn).unwrap_or_default());
            let mut names = std::collections::HashSet::new();
            paths
                .filter_map(|path| read(&path).map_err(warn).ok().flatten())
                .filter(|skill| names.insert(skill.name.to_lowercase()))
                .collect()
        })
    }

    fn offered(&self) -> impl Iterator<Item = &Skill> {
        self.all().iter().filter(|skill| skill.is_for_model)
    }

    pub fn are_offered(&self, is_implied: bool) -> bool {
        (self.is_wanted || is_implied) && self.offered().next().is_some()
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        self.offered().map(|skill| format!("- {}: {}\n", skill.name, skill.description))
    }

    /// `tool` is the one that loads them.
    pub fn manifest(&self, tool: &str) -> String {
        let mut room = self.manifest_chars;
        let (listed, others): (Vec<_>, Vec<_>) = self
            .lines()
            .partition(|line| room.checked_sub(line.chars().count()).map(|left| room = left).is_some());
        let more = if others.is_empty() {
            String::new()
        } else {
            format!("There are {} more, which `{tool}` lists.", others.len())
        };
        format!(
            "# Skills\nBefore work that one of these covers, load it with the tool `{tool}`.\n{}{more}",
            listed.concat()
        )
        .trim_end()
        .to_owned()
    }

    /// Those that the goal names as `$name` or `/name`, loaded.
    pub fn named_in(&self, goal: &str) -> Vec<String> {
        let marked = goal
            .split_whitespace()
            .filter_map(|word| word.strip_prefix(['$', '/']))
            .map(|name| name.trim_end_matches(|c: char| c.is_ascii_punctuation()));
        let load = |name: &str| {
            self.load(
                SkillArgs { name: Some(name.to_owned()), file: None, args: None, offset: None },
                "skill",
            )
            .ok()
        };
        marked
            .filter_map(|name| Some(format!("The skill {name}:\n{}", load(name)?)))
            .take(self.max_preloaded)
            .collect()
    }

    pub fn load(&self, SkillArgs { name, file, args, offset }: SkillArgs, tool: &str) -> Result<String> {
        let Some(name) = name else {
            return Ok(page(&self.lines().collect::<String>(), offset, self.page_chars, tool));
        };
        let skill = self.offered().find(|skill| skill.name.eq_ignore_ascii_case(&name)).ok_or_else(|| {
            let near = nearest(&name, self.offered().map(|skill| skill.name.as_str()), 5).join(", ");
            Error::new(Code::NOT_FOUND, format!("There is no skill {}. The nearest: {near}.", quoted(&name)))
        })?;
        let text = match file {
            Some(path) => skill.file(&path)?,
            None => {
                filled(&skill.body, args.as_deref().unwrap_or_default())
                    + &skill.whereabouts(if tool == "skill" { "file" } else { "read_skill_file" })
            }
        };
        Ok(page(&text, offset, skill.page_chars.unwrap_or(self.page_chars).max(1), tool))
    }
}

/// It ends before a heading where it can.
fn page(text: &str, offset: Option<usize>, chars: usize, tool: &str) -> String {
    let start = text.floor_char_boundary(offset.unwrap_or(0));
    let window = prefix_chars(&text[start..], chars);
    if start + window.len() == text.len() {
        return window.to_owned();
    }
    let end = ["\n#", "\n"]
        .iter()
        .find_map(|mark| window.rfind(mark).filter(|at| *at > window.len() / 4))
        .unwrap_or(window.len());
    format!("{}\n\n(It goes on. Call `{tool}` again with offset={}.)", &window[..end], start + end)
}
