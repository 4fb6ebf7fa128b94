//! What is kept of a coordinator's runs: `<memory_dir>/<session>/<run>/` has `manifest.json` and the long results.

use std::path::{Path, PathBuf};

use common::confined::{RelativePath, Root};
use common::durable::{self, Access};
use common::text::{clip, prefix_bytes, quoted};
use common::{Code, Error, Result, blocking};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ledger, Team};
use crate::custom::files;
use crate::goal::Ending;
use crate::job::Job;
use crate::shared::Stage;
use crate::tools::Board;

const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";
const UNNAMED: &str = "unnamed";
const PAGE_BYTES: usize = 16_000;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_RECALLED_BYTES: usize = 4000;

pub struct Keeping {
    pub folder: Option<PathBuf>,
    pub result_chars: usize,
    pub summary_chars: usize,
    pub output_chars: usize,
    pub output_ms: u64,
    pub shows_reasoning: bool,
    pub recalled_runs: usize,
    /// 0 is all.
    pub kept_runs: usize,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    goal: String,
    answer: String,
    tasks: Vec<Listed>,
    artifacts: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    id: String,
    worker: String,
    task: String,
    status: Stage,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadArgs {
    #[schemars(extend("x-aliases" = ["filename", "file"]))]
    name: String,
    offset: Option<usize>,
}

/// The oldest is first. A folder without a manifest of this version is not ours to read or remove.
fn runs(session: &Path) -> Result<Vec<(PathBuf, Manifest)>> {
    let read = |run: PathBuf| {
        let manifest: Manifest = serde_json::from_str(&files::text(&run.join(MANIFEST)).ok()?).ok()?;
        (manifest.version == VERSION).then_some((run, manifest))
    };
    Ok(files::listing(session)?.into_iter().filter_map(read).collect())
}

fn session_name(job: &Job) -> Option<String> {
    job.seat.origin.session.as_ref().map(|session| crate::digest([&*job.agent.card.id, session]))
}

/// Moves the first run of `session` into its folder, if the session's id was made up for that run and has come back.
fn adopt_first_run(session: &Path) -> Result<()> {
    if session.exists() {
        return Ok(());
    }
    let ending = format!("-{}", session.file_name().unwrap_or_default().to_string_lossy());
    for run in files::listing(&session.with_file_name(UNNAMED))? {
        if let Some(name) = run.file_name().filter(|name| name.to_string_lossy().ends_with(&ending)) {
            durable::private_folder(session)
                .and_then(|()| std::fs::rename(&run, session.join(name)))
                .map_err(|error| Error::new(Code::UNAVAILABLE, format!("`memory_dir`: {error}.")))?;
        }
    }
    Ok(())
}

impl Team {
    pub fn promotes(&self, output: &str, ms: u64) -> bool {
        ms >= self.keeping.output_ms || output.chars().count() >= self.keeping.output_chars
    }

    /// A request that names no session shares a folder with its like, so that such runs are pruned together.
    fn session(&self, job: &Job) -> Option<PathBuf> {
        self.own_session(job).or_else(|| Some(self.keeping.folder.as_ref()?.join(UNNAMED)))
    }

    fn own_session(&self, job: &Job) -> Option<PathBuf> {
        let name = session_name(job).filter(|_| !job.seat.origin.is_session_made_up)?;
        Some(self.keeping.folder.as_ref()?.join(name))
    }

    pub async fn earlier_runs(&self, job: &Job<'_>) -> Result<Vec<String>> {
        let Some(session) = self.own_session(job) else { return Ok(Vec::new()) };
        let all = job
            .optional(
                "Reading earlier runs",
                blocking(move || adopt_first_run(&session).and_then(|()| runs(&session))).await,
            )?
            .unwrap_or_default();
        let note = |(run, manifest): &(PathBuf, Manifest)| {
            let run = run.file_name().unwrap_or_default().to_string_lossy();
            let tasks = manifest
                .tasks
                .iter()
                .map(|own| format!("\n- {} ({}): {}", own.worker, own.status.name(), clip(&own.task, 200)));
            let artifacts = manifest.artifacts.iter().map(|name| format!("\n- The artifact {run}/{name}"));
            let work = clip(&tasks.chain(artifacts).collect::<String>(), MAX_RECALLED_BYTES).into_owned();
            format!(
                "Earlier in this session, the request was: {}{work}\nThe answer: {}",
                manifest.goal, manifest.answer
            )
        };
        Ok(all[all.len().saturating_sub(self.keeping.recalled_runs)..].iter().map(note).collect())
    }

    pub async fn keep(&self, job: &Job<'_>, board: &Board, goal: &str, ending: &Ending) -> Result<()> {
        let Some(session) = self.session(job) else { return Ok(()) };
        let (book, most) = (std::mem::take(&mut *board.ledger.book.lock()), self.keeping.kept_runs);
        let listed = |done: super::graph::Finished| Listed {
            id: done.id,
            worker: done.worker,
            task: done.task,
            status: done.progress.status,
        };
        let manifest = Manifest {
            version: VERSION,
            goal: clip(goal, MAX_RECALLED_BYTES).into(),
            answer: clip(&ending.printed, MAX_RECALLED_BYTES).into(),
            tasks: book.done.into_iter().map(listed).collect(),
            artifacts: book.artifacts.keys().cloned().collect(),
        };
        let made_up = session_name(job).filter(|_| job.seat.origin.is_session_made_up);
        let run = session.join(format!("{}-{}", crate::now(), made_up.as_deref().unwrap_or(job.id())));
        blocking(move || {
            durable::private_folder(&run)
                .map_err(|error| Error::new(Code::UNAVAILABLE, format!("`memory_dir`: {error}.")))?;
            book.artifacts
                .iter()
                .try_for_each(|(name, text)| files::write(&run.join(name), text, Access::Private))?;
            files::write(
                &run.join(MANIFEST),
                &serde_json::to_string_pretty(&manifest).map_err(Error::internal)?,
                Access::Private,
            )?;
            let all = runs(&session)?;
            let surplus = if most == 0 { 0 } else { all.len().saturating_sub(most) };
            all[..surplus].iter().for_each(|(old, _)| drop(std::fs::remove_dir_all(old)));
            Ok(())
        })
        .await
    }

    pub(super) async fn read(
        &self,
        job: &Job<'_>,
        ledger: &Ledger,
        ReadArgs { name, offset }: ReadArgs,
    ) -> Result<String> {
        let missing = Error::new(Code::NOT_FOUND, format!("There is no artifact {}.", quoted(&name)));
        let own = ledger.book.lock().artifacts.get(&name).cloned();
        let text = match (own, self.own_session(job)) {
            (Some(text), _) => text,
            (None, None) => return Err(missing),
            (None, Some(session)) => {
                let path = RelativePath::parse(&name)?;
                let read =
                    move || Root::open(&session).and_then(|root| root.read(path.as_str(), MAX_FILE_BYTES));
                blocking(move || read().ok().and_then(|bytes| String::from_utf8(bytes).ok()).ok_or(missing))
                    .await?
            }
        };
        let start = text.floor_char_boundary(offset.unwrap_or(0));
        let page = prefix_bytes(&text[start..], PAGE_BYTES);
        let end = start + page.len();
        Ok(if end < text.len() { format!("{page}\n(It goes on at offset={end}.)") } else { page.to_owned() })
    }
}
