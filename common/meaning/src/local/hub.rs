//! A model's folder: the user's own, or one that is filled from Hugging Face once.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use common::options::UserPath;
use common::text::{is_plain, quoted};
use common::{Code, Error, Result, durable, home};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{StatusCode, Url};

use crate::supply::Notice;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
pub const MODULES: &str = "modules.json";
pub const POOLING: &str = "1_Pooling/config.json";
pub const LIMITS: &str = "sentence_bert_config.json";
pub const PROMPTS: &str = "config_sentence_transformers.json";

pub const MAX_FILE_BYTES: u64 = 2 << 30;
const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_SILENCE_SECS: u64 = 30;

#[derive(Clone)]
pub enum Source {
    Folder(PathBuf),
    /// `owner/name`.
    Hub(String),
}

impl Source {
    pub fn named(model: &str, option: &str) -> Result<Source> {
        let path = UserPath::from(model.to_owned());
        let is_name =
            |part: &str| part.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_plain(part, "-_.");
        match model.split_once('/') {
            _ if path.is_dir() => Ok(Source::Folder(path.to_path_buf())),
            Some((owner, name)) if is_name(owner) && is_name(name) => Ok(Source::Hub(model.to_owned())),
            _ => Err(Error::option(format!(
                "`{option}` takes `local`, a folder, or a name on Hugging Face such as `owner/model`, and {} is none of them.",
                quoted(model)
            ))),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Source::Folder(folder) => {
                folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned()
            }
            Source::Hub(name) => name.clone(),
        }
    }

    pub fn folder(&self, notice: Notice<'_>) -> Result<PathBuf> {
        let name = match self {
            Source::Folder(folder) => return Ok(folder.clone()),
            Source::Hub(name) => name,
        };
        let folder = home::folder().join("models").join(name);
        fill(name, &folder, notice).map_err(|cause| {
            let cause = common::text::root_cause(&cause);
            Error::new(Code::UNAVAILABLE, format!("The model {name} cannot be downloaded: {cause}."))
        })?;
        Ok(folder)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder appears whole or not at all, and only one process fills it.
fn fill(name: &str, folder: &Path, notice: Notice<'_>) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    if variable("HF_HUB_OFFLINE").is_some_and(|value| common::coerce::boolean(&value.into()) == Some(true)) {
        return Err(io::Error::other("HF_HUB_OFFLINE is set"));
    }
    let staged = folder.with_added_extension("partial");
    folder.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let turn = durable::lock_file_of(folder)?;
    if turn.try_lock().is_err() {
        notice(format!("Another process is downloading the model {name}."));
        turn.lock()?;
    }
    if folder.is_dir() {
        return Ok(());
    }
    std::fs::create_dir_all(staged.join("1_Pooling"))?;
    let downloaded = remote::block_on(download(name, &staged, notice))?;
    downloaded.and_then(|()| std::fs::rename(&staged, folder)).inspect_err(|_| {
        let _ = std::fs::remove_dir_all(&staged);
    })
}

async fn download(name: &str, folder: &Path, notice: Notice<'_>) -> io::Result<()> {
    let failed = |error: reqwest::Error| io::Error::other(error.without_url());
    let silence = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
    let silence = Duration::from_secs(silence.unwrap_or(DEFAULT_SILENCE_SECS));
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned());
    let hub =
        Url::parse(&endpoint).map_err(|error| io::Error::other(format!("HF_ENDPOINT is no URL: {error}")))?;
    let client =
        common::http::following(&hub, |builder| builder.connect_timeout(silence).read_timeout(silence))
            .map_err(failed)?;
    for file in [CONFIG, MODULES, POOLING, LIMITS, PROMPTS, TOKENIZER, WEIGHTS] {
        let request = client.get(format!("{}/{name}/resolve/main/{file}", endpoint.trim_end_matches('/')));
        let request = variable("HF_TOKEN").into_iter().fold(request, reqwest::RequestBuilder::bearer_auth);
        let mut response = request.send().await.map_err(failed)?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND if ![CONFIG, TOKENIZER, WEIGHTS].contains(&file) => continue,
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                return Err(io::Error::other(format!(
                    "the hub answered {status}; check the name, or set HF_TOKEN"
                )));
            }
            status => return Err(io::Error::other(format!("the hub answered {status} for its {file}"))),
        }
        let size = response.content_length().unwrap_or_default();
        let bar = if file == WEIGHTS { announced(name, size) } else { ProgressBar::hidden() };
        let mut target = File::create(folder.join(file))?;
        while let Some(part) = response.chunk().await.map_err(failed)? {
            bar.inc(part.len() as u64);
            if size.max(bar.position()) > MAX_FILE_BYTES {
                return Err(io::Error::other(format!("its {file} has over {MAX_FILE_BYTES} bytes")));
            }
            let done = if file == WEIGHTS { bar.position() >> 20 } else { 0 };
            notice(format!("The model {name} is being downloaded, at {done} MiB."));
            target.write_all(&part)?;
        }
        target.sync_all()?;
        bar.finish_and_clear();
        if file == CONFIG {
            super::check_family(&std::fs::read(folder.join(file))?).map_err(io::Error::other)?;
        }
    }
    Ok(())
}

/// The bar is drawn only on a terminal.
fn announced(name: &str, size: u64) -> ProgressBar {
    tracing::info!("downloading {name}, which has {} MiB", size >> 20);
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
    ProgressBar::new(size)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(name.to_owned())
}
