//! Opening and changing files for a command, once the rules allow it.

use std::os::fd::OwnedFd;
use std::path::Path;

use common::protected::{Change, Reason, git, has_env_name, is_git_config};
use rustix::fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, RenameFlags, Uid};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use super::git_config;
use super::git_worktree::is_clean_for_git;
use super::request::{Attribute, PathArgument};
use super::resolve::{Entry, Handle, resolve};
use super::rules::Rules;
use crate::denial::Denial;

/// The bit that `git init` flips on its configuration, to learn whether the disk keeps modes.
const OWNER_EXECUTES: u32 = 0o100;

pub enum Opening {
    Done(OwnedFd),
    /// Opening a named pipe waits for its other end.
    Waits(Handle),
}

pub fn open(
    rules: &mut Rules,
    caller: Caller,
    file: &PathArgument,
    flags: OFlags,
    mode: u32,
) -> Result<Opening> {
    loop {
        let entry = resolve(caller, file)?;
        if entry.file.is_some() || !flags.contains(OFlags::CREATE) {
            return open_existing(rules, caller, entry, flags);
        }
        match create(rules, caller, &entry, flags, mode) {
            // Another process has made it meanwhile.
            Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => {}
            made => return made.map(Opening::Done),
        }
    }
}

fn create(rules: &mut Rules, caller: Caller, entry: &Entry, flags: OFlags, mode: u32) -> Result<OwnedFd> {
    if entry.has_slash {
        return Err(Errno::ISDIR);
    }
    let path = entry.path()?;
    // libgit2 starts a repository with an empty configuration. That is made, but nothing can be written to it.
    let flags = match rules.check_change(&path, None, Change::Write) {
        Err(_) if git::is_config(&path) && rules.is_in_new_repository(&path) => {
            flags.difference(OFlags::WRONLY | OFlags::RDWR)
        }
        verdict => rules.noting_git(caller, verdict).map(|()| flags)?,
    };
    caller.lend_umask()?;
    let (folder, name) = entry.place()?;
    let made = fs::openat(folder, name, flags | OFlags::EXCL | OFlags::CLOEXEC, Mode::from_raw_mode(mode))?;
    if has_env_name(&path) {
        rules.note_made(&fs::fstat(&made)?);
    }
    Ok(made)
}

fn open_existing(rules: &mut Rules, caller: Caller, mut entry: Entry, flags: OFlags) -> Result<Opening> {
    let file = entry.existing()?;
    match file.kind() {
        _ if flags.contains(OFlags::CREATE | OFlags::EXCL) => return Err(Errno::EXIST),
        FileType::Symlink => return Err(Errno::LOOP),
        FileType::Directory if flags.contains(OFlags::CREATE) => return Err(Errno::ISDIR),
        _ => {}
    }
    let path = entry.path()?;
    let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
    // Landlock, or bubblewrap's own `/dev`, decides which devices can be written.
    if writes && !matches!(file.kind(), FileType::CharacterDevice | FileType::Directory) {
        rules.check_change(&path, Some(file), Change::Write)?;
    }
    if !writes && is_git_config(&path) && !rules.may_read(&path, file) && file.kind() == FileType::RegularFile
    {
        return file.copy_in_memory(git_config::without_secrets).map(Opening::Done);
    }
    if writes || !is_clean_for_git(caller, &path, file) {
        for name in entry.env_link.iter().chain([&path]) {
            rules.check_read(name, file)?;
        }
    }
    if !writes && is_system_ssh_config(caller, &path, file) {
        return file.copy_in_memory(<[u8]>::to_vec).map(Opening::Done);
    }
    if file.kind() == FileType::Fifo && !flags.contains(OFlags::NONBLOCK) {
        return entry.file.take().map(Opening::Waits).ok_or(Errno::NOENT);
    }
    match file.reopen(flags) {
        // Every shell tries `/dev/tty`.
        Err(Errno::ACCESS) if writes && !path.ends_with("tty") => {
            rules.check_writable(&path).and(Err(Errno::ACCESS))
        }
        opened => opened.map(Opening::Done),
    }
}

/// ssh refuses a configuration that is neither root's nor the user's, and in a user namespace root's files are nobody's.
fn is_system_ssh_config(caller: Caller, path: &Path, file: &Handle) -> bool {
    const NOBODY: u32 = 65_534;
    file.stat.st_uid == NOBODY
        && file.kind() == FileType::RegularFile
        && path.to_str().is_some_and(|path| path.contains("ssh") && !path.contains(".so"))
        && caller.runs("ssh")
}

/// Checks a name that is to be made, and that must not exist yet.
fn check_new(rules: &mut Rules, entry: &Entry, change: Change) -> Result<()> {
    if entry.file.is_some() {
        return Err(Errno::EXIST);
    }
    if entry.has_slash && change != Change::MakeFolder {
        return Err(Errno::NOENT);
    }
    let path = entry.path()?;
    rules.check_change(&path, None, change)?;
    git_config::detach_if_completed_by(rules, &path)
}

pub fn make_folder(rules: &mut Rules, caller: Caller, entry: &Entry, mode: u32) -> Result<()> {
    check_new(rules, entry, Change::MakeFolder)?;
    caller.lend_umask()?;
    let (folder, name) = entry.place()?;
    fs::mkdirat(folder, name, Mode::from_raw_mode(mode))?;
    let made = fs::openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    if let Ok(Ok(made)) = made.map(|made| std::fs::File::from(made).metadata()) {
        rules.protected().made.add(&made);
    }
    Ok(())
}

pub fn make_node(rules: &mut Rules, caller: Caller, entry: &Entry, mode: u32) -> Result<()> {
    let kind = match FileType::from_raw_mode(mode) {
        FileType::CharacterDevice | FileType::BlockDevice => return Err(Errno::PERM),
        FileType::Unknown => FileType::RegularFile,
        kind => kind,
    };
    check_new(rules, entry, Change::Graft)?;
    caller.lend_umask()?;
    let (folder, name) = entry.place()?;
    fs::mknodat(folder, name, kind, Mode::from_raw_mode(mode), 0)
}

pub fn symlink(rules: &mut Rules, target: &[u8], link: &Entry) -> Result<()> {
    check_new(rules, link, Change::Graft)?;
    let (folder, name) = link.place()?;
    fs::symlinkat(target, folder, name)
}

/// Whatever a second name could be used for must be allowed under the first.
pub fn link(rules: &mut Rules, from: &Entry, to: &Entry) -> Result<()> {
    let (file, path) = (from.existing()?, from.path()?);
    rules.check_read(&path, file)?;
    if !rules.confinement.is_writable(&path) {
        // `git clone` and package managers then copy the file.
        return Err(Errno::XDEV);
    }
    rules.check_change(&path, Some(file), Change::Write)?;
    check_new(rules, to, arrival_of(file))?;
    let (folder, name) = to.place()?;
    fs::linkat(CWD, file.alias(), folder, name, AtFlags::SYMLINK_FOLLOW)
}

fn arrival_of(file: &Handle) -> Change {
    if file.kind() == FileType::RegularFile { Change::Write } else { Change::Graft }
}

pub fn rename(rules: &mut Rules, caller: Caller, from: &Entry, to: &Entry, flags: RenameFlags) -> Result<()> {
    let file = from.existing()?;
    if to.has_slash && file.kind() != FileType::Directory {
        return Err(Errno::NOTDIR);
    }
    if flags.contains(RenameFlags::NOREPLACE) && to.file.is_some() {
        return Err(Errno::EXIST);
    }
    if git::is_config(&to.path()?)
        && file.kind() == FileType::RegularFile
        && !flags.contains(RenameFlags::EXCHANGE)
    {
        return git_config::replace(rules, from, to);
    }
    // A checkout goes on past a file that it cannot write, and the next commit would then undo that file's change.
    if !rules.hindered_gits.is_empty()
        && to.path()?.ends_with("index")
        && rules.hindered_gits.contains(&caller.process()?)
    {
        return Err(rules.refuse(Denial::PartialCheckout));
    }
    check_move(rules, from, to)?;
    if flags.contains(RenameFlags::EXCHANGE) {
        check_move(rules, to, from)?;
    }
    let ((old_folder, old_name), (new_folder, new_name)) = (from.place()?, to.place()?);
    fs::renameat_with(old_folder, old_name, new_folder, new_name, flags)
}

fn check_move(rules: &mut Rules, from: &Entry, to: &Entry) -> Result<()> {
    let (file, old, new) = (from.existing()?, from.path()?, to.path()?);
    rules.check_read(&old, file)?;
    rules.check_change(&old, Some(file), Change::Move)?;
    rules.check_change(&new, to.file.as_ref(), arrival_of(file))?;
    // Other rules hold in the temporary folder. `mv` answers this error by copying, and each file is then judged.
    if file.kind() == FileType::Directory
        && rules.confinement.is_temporary(&old) != rules.confinement.is_temporary(&new)
    {
        return Err(Errno::XDEV);
    }
    git_config::detach_if_completed_by(rules, &new)
}

pub fn remove(rules: &mut Rules, caller: Caller, entry: &Entry, is_folder: bool) -> Result<()> {
    let (file, path) = (entry.existing()?, entry.path()?);
    let verdict = match is_clean_for_git(caller, &path, file) {
        true => rules.check_writable(&path),
        false => rules.check_change(&path, Some(file), Change::Remove),
    };
    if is_folder { verdict } else { rules.noting_git(caller, verdict) }?;
    let (folder, name) = entry.place()?;
    fs::unlinkat(folder, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })
}

pub fn set_attribute(rules: &mut Rules, entry: &Entry, attribute: Attribute) -> Result<()> {
    let (file, path) = (entry.existing()?, entry.path()?);
    let is_probe = matches!(attribute, Attribute::Mode(mode) if (mode ^ file.stat.st_mode) & 0o7777 & !OWNER_EXECUTES == 0);
    match file.kind() {
        _ if is_probe && git::is_config(&path) => rules.check_writable(&path)?,
        FileType::Directory => rules.check_change(&path, Some(file), Change::MakeFolder)?,
        _ => rules.check_change(&path, Some(file), Change::Write)?,
    }
    let alias = file.alias();
    match attribute {
        Attribute::Mode(mode) => fs::chmod(alias, Mode::from_raw_mode(mode)),
        Attribute::Owner { user, group } => {
            let given = |id: u32| Some(id).filter(|id| *id != u32::MAX);
            fs::chown(alias, given(user).map(Uid::from_raw), given(group).map(Gid::from_raw))
        }
        Attribute::Times(times) => fs::utimensat(CWD, alias, &times, AtFlags::empty()),
        Attribute::Size(_) if file.kind() == FileType::Directory => Err(Errno::ISDIR),
        Attribute::Size(_) if file.kind() != FileType::RegularFile => Err(Errno::INVAL),
        Attribute::Size(_) if !rules.may_read(&path, file) => {
            Err(rules.refuse_protected(&path, Reason::Credential))
        }
        Attribute::Size(bytes) => fs::ftruncate(file.reopen(OFlags::WRONLY)?, bytes),
        Attribute::Extended { name, value, flags } => fs::setxattr(alias, &*name, &value, flags),
        Attribute::WithoutExtended { name } => fs::removexattr(alias, &*name),
    }
}
