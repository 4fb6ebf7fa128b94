//! Git's configuration, which git must be able to read and to extend although it may hold a token and name programs.

use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use common::credentials;
use common::protected::{Change, Reason, git, is_secret_git_line};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::request::PathArgument;
use super::resolve::{Entry, errno_of, resolve};
use super::rules::Rules;

/// Line by line, so that [`with_secrets_restored`] can undo it.
fn redacted(line: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(line);
    if !is_secret_git_line(&text) {
        return line.to_vec();
    }
    match credentials::redact(&text) {
        shown if shown != text => shown.into(),
        _ => format!("# {}\n", credentials::REDACTED).into(),
    }
}

fn lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|byte| *byte == b'\n')
}

/// Git stops at a configuration that it cannot read, so a command gets it without its secrets.
pub fn without_secrets(config: &[u8]) -> Vec<u8> {
    lines(config).flat_map(redacted).collect()
}

/// Puts back each line of `old` that `new` has in its redacted form, but only below the heading where it was.
fn with_secrets_restored(old: &[u8], new: &[u8]) -> Vec<u8> {
    fn with_headings(content: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
        lines(content).scan(&b""[..], |heading, line| {
            if line.trim_ascii_start().starts_with(b"[") {
                *heading = line;
            }
            Some((*heading, line))
        })
    }
    let mut restored = Vec::new();
    for (heading, line) in with_headings(new) {
        let is_redacted = String::from_utf8_lossy(line).contains(credentials::REDACTED);
        let mut candidates =
            with_headings(old).filter(|(old_heading, _)| is_redacted && *old_heading == heading);
        restored.extend(
            candidates.find(|(_, secret)| redacted(secret) == line).map_or(line, |(_, secret)| secret),
        );
    }
    restored
}

/// Git changes its configuration by renaming a `draft` over it, which is when the change can be judged.
pub fn replace(rules: &mut Rules, draft: &Entry, config: &Entry) -> Result<()> {
    let (draft_file, draft_path, path) = (draft.existing()?, draft.path()?, config.path()?);
    rules.check_read(&draft_path, draft_file)?;
    rules.check_change(&draft_path, Some(draft_file), Change::Move)?;
    rules.check_writable(&path)?;
    let old = match &config.file {
        Some(file) if file.kind() == FileType::RegularFile => file.content()?,
        Some(_) => return Err(rules.refuse_protected(&path, Reason::Setting)),
        None => Vec::new(),
    };
    let new = with_secrets_restored(&old, &draft_file.content()?);
    let is_free = rules.confinement.is_temporary(&path) && rules.confinement.sandbox.is_read_only();
    if !is_free {
        let verdict = rules.protected().check_git_config(
            &path,
            &String::from_utf8_lossy(&old),
            &String::from_utf8_lossy(&new),
        );
        verdict.map_err(|reason| rules.refuse_protected(&path, reason))?;
    }
    install(rules, config, &new, draft_file.stat.st_mode)?;
    let (folder, name) = draft.place()?;
    fs::unlinkat(folder, name, AtFlags::empty())
}

/// Once `path` makes its folder a repository, no descriptor or link from before may still reach that one's configuration.
pub fn detach_if_completed_by(rules: &mut Rules, path: &Path) -> Result<()> {
    let Some(folder) = git::completed_by(path) else { return Ok(()) };
    let path = Some(folder.join("config").as_os_str().as_bytes().to_vec());
    let broker = Caller { thread: std::process::id() };
    let config = resolve(broker, &PathArgument { start: libc::AT_FDCWD, path, follows_link: false })?;
    match &config.file {
        Some(file) if file.kind() == FileType::RegularFile => {
            install(rules, &config, &file.content()?, file.stat.st_mode)
        }
        _ => Ok(()),
    }
}

/// Writes a file of the broker's own, since the command may still have its draft open.
fn install(rules: &mut Rules, config: &Entry, content: &[u8], mode: u32) -> Result<()> {
    let (folder, name) = config.place()?;
    let temporary = format!(".mini-a-{}.tmp", common::random::handle().map_err(|_| Errno::IO)?);
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(folder, &temporary, flags, Mode::RUSR | Mode::WUSR)?);
    let mut swap = || {
        file.write_all(content).map_err(errno_of)?;
        fs::fchmod(&file, Mode::from_raw_mode(mode))?;
        fs::renameat(folder, &temporary, folder, name)
    };
    swap().inspect_err(|_| _ = fs::unlinkat(folder, &temporary, AtFlags::empty()))?;
    // A clone reads back the address that it was given, with any password in it.
    if config.file.as_ref().is_none_or(|old| rules.has_made(old)) {
        rules.note_made(&fs::fstat(&file)?);
    }
    Ok(())
}
