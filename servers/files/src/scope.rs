//! What may be reached, and how it is reached.
//!
//! A path is first resolved to one with no links in it, and that is judged. It is then opened name by name, each
//! from the handle of the folder above and without following a link. So a link that is swapped in between can only
//! make the call fail.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};
use common::confined::MAX_PATH_BYTES;
use common::options::UserPath;
use common::protected::{Change, Protected, has_env_name};
use common::text::quoted;
use common::{Call, Code, Error, Mode, Result};
use unicode_normalization::UnicodeNormalization;

use crate::FilesOptions;
use crate::guard::Guard;

const MAX_LINKS: usize = 40;

/// What the operator allows. All paths are real ones.
pub struct Bounds {
    root: PathBuf,
    /// If the operator named no root, `fileallow` or the client may.
    has_own_root: bool,
    allowed: Option<Vec<PathBuf>>,
    pub heeds_client: bool,
    /// Only a client on STDIO is the operator.
    trusts_client: bool,
    protected: Protected,
    /// It also knows the root's `.env` files, which are searched for at the first call.
    with_env_files: OnceLock<Arc<Protected>>,
}

/// What one call may reach.
pub struct Scope {
    /// Where relative paths start.
    pub base: PathBuf,
    areas: Vec<PathBuf>,
    has_client_roots: bool,
    pub guard: Guard,
}

/// A path that is within the scope. It need not exist.
pub struct Place {
    pub real: PathBuf,
    /// From the base if it is below that.
    pub shown: String,
    /// Whether a link, a `..` or another spelling of a name has led elsewhere than the path that was given.
    is_redirected: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Want {
    /// What a final link leads to. It must not be a file of credentials.
    Target,
    /// What a final link leads to, or a folder on the way to something allowed.
    Listing,
    /// A final link itself, and never a root.
    Entry,
}

impl Bounds {
    pub fn new(options: &FilesOptions, mode: Mode) -> Result<Bounds> {
        let root = options
            .root
            .as_deref()
            .unwrap_or(Path::new("."))
            .canonicalize()
            .ok()
            .filter(|root| root.is_dir());
        let root = root.ok_or_else(|| Error::option("`root` must be a folder that exists."))?;
        let real = |path: &UserPath| {
            let found = root.join(&**path).canonicalize().or_else(|_| path.canonicalize()).ok();
            let found = found
                .filter(|real| options.root.is_none() || real.starts_with(&root) || root.starts_with(real));
            found.ok_or_else(|| {
                Error::option(format!(
                    "In `fileallow`, {} does not exist, or is outside `root`.",
                    quoted(&path.to_string_lossy())
                ))
            })
        };
        let allowed = options.fileallow.as_ref().map(|paths| paths.iter().map(real).collect()).transpose()?;
        Ok(Bounds {
            has_own_root: options.root.is_some(),
            heeds_client: options.clientroots != Some(false),
            trusts_client: mode == Mode::Stdio,
            protected: Protected::new(&options.protect, &root),
            with_env_files: OnceLock::new(),
            allowed,
            root,
        })
    }

    pub fn scope(&self, client_roots: Option<Vec<PathBuf>>) -> Scope {
        let roots: Option<Vec<_>> =
            client_roots.map(|roots| roots.iter().filter_map(|root| root.canonicalize().ok()).collect());
        let is_up_to_client = !self.has_own_root && self.trusts_client && roots.is_some();
        let is_bounded_by_root = self.has_own_root || !(is_up_to_client || self.allowed.is_some());
        let own = is_bounded_by_root.then(|| vec![self.root.clone()]);
        let shared = |these: Vec<PathBuf>, those: Vec<PathBuf>| {
            let inner = |a: &PathBuf, b: &PathBuf| {
                [(a, b), (b, a)]
                    .into_iter()
                    .find(|(inner, outer)| inner.starts_with(outer))
                    .map(|(inner, _)| inner.clone())
            };
            these.iter().flat_map(|a| those.iter().filter_map(move |b| inner(a, b))).collect()
        };
        let first_root = roots.iter().flatten().find(|root| is_up_to_client && root.is_dir());
        Scope {
            base: first_root.unwrap_or(&self.root).clone(),
            has_client_roots: roots.is_some(),
            guard: Guard::new(
                self.with_env_files
                    .get_or_init(|| Arc::new(self.protected.clone().with_env_files(&self.root)))
                    .clone(),
            ),
            areas: [own, self.allowed.clone(), roots]
                .into_iter()
                .flatten()
                .reduce(shared)
                .unwrap_or_default(),
        }
    }
}

impl Scope {
    pub fn allows(&self, real: &Path) -> bool {
        self.areas.iter().any(|area| real.starts_with(area))
    }

    pub fn leads_to_allowed(&self, real: &Path) -> bool {
        self.allows(real)
            || (real.starts_with(&self.base) && self.areas.iter().any(|area| area.starts_with(real)))
    }

    pub fn shown(&self, real: &Path) -> String {
        match real.strip_prefix(&self.base).unwrap_or(real).to_string_lossy() {
            shown if shown.is_empty() => ".".to_owned(),
            // Read back, it would be the home folder.
            shown if shown == "~" || shown.starts_with("~/") => format!("./{shown}"),
            shown => shown.into_owned(),
        }
    }

    pub fn place(&self, typed: &str, want: Want) -> Result<Place> {
        if typed.len() > 2 * MAX_PATH_BYTES || typed.contains('\0') {
            return Err(Error::argument(format!(
                "A path has at most {} bytes, and no NUL.",
                2 * MAX_PATH_BYTES
            )));
        }
        let given = self.base.join(&*UserPath::from(typed.to_owned()));
        let real = resolve(&given, want != Want::Entry);
        let is_within = |real: &PathBuf| match want {
            Want::Target => self.allows(real),
            Want::Listing => self.leads_to_allowed(real),
            Want::Entry => real.parent().is_some_and(|folder| self.allows(folder)),
        };
        if real.as_ref().is_some_and(|real| self.allows(real) && !is_within(real)) {
            let message = format!(
                "{} is a root, and cannot be moved, replaced or deleted. To move into it, end `to` with `/`.",
                quoted(typed)
            );
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        let real = real.filter(is_within).ok_or_else(|| self.refusal(typed))?;
        if want == Want::Target {
            // A `.env` is often a link to a file with another name.
            let link = resolve(&given, false).filter(|link| has_env_name(link));
            link.iter().chain([&real]).try_for_each(|path| self.guard.check_read(path))?;
        }
        Ok(Place { shown: self.shown(&real), is_redirected: real != given, real })
    }

    pub fn check_change(&self, place: &Place, change: Change, call: &Call) -> Result<()> {
        self.guard.check_change(&self.areas, &place.real, change, call)
    }

    /// It says nothing of what is outside, not even whether it exists.
    fn refusal(&self, typed: &str) -> Error {
        let areas: Vec<_> = self.areas.iter().take(10).map(|area| area.to_string_lossy()).collect();
        let advice = match (areas.is_empty(), self.has_client_roots) {
            (true, true) => "The client's roots and `root` have nothing in common; `clientroots=false` sets the former aside".to_owned(),
            (true, false) => "`fileallow` is empty".to_owned(),
            (false, _) => format!("What is served lies in: {}", areas.join(", ")),
        };
        Error::new(
            Code::FORBIDDEN,
            format!(
                "{} is out of reach, or is a link that leads out or in a circle. {advice}.",
                quoted(typed)
            ),
        )
    }
}

/// The absolute `path` without links and dots, as far as it exists. `None` for a loop of links.
fn resolve(path: &Path, follows_last: bool) -> Option<PathBuf> {
    let steps =
        |path: &Path| path.components().rev().map(|step| step.as_os_str().to_owned()).collect::<Vec<_>>();
    let (mut real, mut pending, mut links) = (PathBuf::new(), steps(path), 0);
    while let Some(step) = pending.pop() {
        match Path::new(&step).components().next() {
            Some(Component::ParentDir) => _ = real.pop(),
            Some(Component::CurDir) | None => {}
            Some(Component::Normal(name)) => {
                real.push(spelled(&real, name));
                if let Some(target) = real.read_link().ok().filter(|_| follows_last || !pending.is_empty()) {
                    links = Some(links + 1).filter(|links| *links <= MAX_LINKS)?;
                    real.pop();
                    pending.extend(steps(&target));
                }
            }
            Some(start) => real.push(start),
        }
    }
    Some(real)
}

/// `name` as `folder` has it. A model cannot type a decomposed accent, a narrow space or a byte that is no text.
fn spelled(folder: &Path, name: &OsStr) -> OsString {
    if (name.is_ascii() && !name.as_encoded_bytes().contains(&b' '))
        || folder.join(name).symlink_metadata().is_ok()
    {
        return name.to_owned();
    }
    let plain =
        |name: &OsStr| name.to_string_lossy().replace(['\u{202f}', '\u{a0}'], " ").nfc().collect::<String>();
    let (wanted, names) =
        (plain(name), folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()));
    let mut alike = names.filter(|own| plain(own) == wanted);
    alike.next().filter(|_| alike.next().is_none()).unwrap_or_else(|| name.to_owned())
}

impl Place {
    /// The path for a reply, which needs one only if the caller does not know it already.
    pub fn redirection(&self) -> Option<String> {
        self.is_redirected.then(|| self.shown.clone())
    }

    /// The folder that it is in, and its name there.
    pub fn open_parent(&self, may_create: bool) -> io::Result<(Dir, &Path)> {
        let name = Path::new(self.real.file_name().unwrap_or(".".as_ref()));
        let folder = self.real.parent().unwrap_or(&self.real);
        let top = folder.ancestors().last().unwrap_or(folder);
        let mut dir = Dir::open_ambient_dir(top, cap_std::ambient_authority())?;
        for name in folder.strip_prefix(top).unwrap_or(folder) {
            if may_create && dir.symlink_metadata(name).is_err() && dir.create_dir(name).is_ok() {
                common::durable::sync_folder(&dir, "")?;
            }
            dir = dir.open_dir_nofollow(name)?;
        }
        Ok((dir, name))
    }

    pub fn metadata(&self) -> Result<Metadata> {
        self.open_parent(false).and_then(|(dir, name)| dir.symlink_metadata(name)).map_err(self.failure())
    }

    pub fn failure(&self) -> impl Fn(io::Error) -> Error {
        let shown = quoted(&self.shown);
        move |error| match error.kind() {
            io::ErrorKind::NotFound => Error::new(
                Code::NOT_FOUND,
                format!("There is no {shown}, or no folder for it. Try `glob` or `list-directory`."),
            ),
            io::ErrorKind::NotADirectory => {
                Error::new(Code::NOT_FOUND, format!("There is a file where {shown} needs a folder."))
            }
            io::ErrorKind::PermissionDenied => {
                Error::new(Code::FORBIDDEN, format!("{shown} is not open to this user."))
            }
            io::ErrorKind::FileTooLarge => Error::new(Code::TOO_LARGE, format!("{shown} is {error}.")),
            _ => Error::new(Code::UNAVAILABLE, format!("{shown} cannot be used: {error}.")),
        }
    }

    /// Fails for a folder, a pipe or a device.
    pub fn check_regular(&self, metadata: &Metadata) -> Result<()> {
        let what = match metadata.file_type() {
            kind if kind.is_file() => return Ok(()),
            kind if kind.is_dir() => "a folder. `list-directory` shows what is in it",
            _ => "not a regular file",
        };
        Err(Error::argument(format!("{} is {what}.", quoted(&self.shown))))
    }
}
