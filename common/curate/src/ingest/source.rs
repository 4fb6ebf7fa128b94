//! Where files come from: a folder, a file, a clone of a repository, or one page of the web.

use std::io;
use std::path::{Path, PathBuf};

use common::confined::Root;
use common::ignores::{Ignores, OuterRules};
use common::{Call, Code, Error, Result};
use extract::Format;
use url::Url;
use wiki::page::MAX_PAGE_BYTES;
use wiki::path;
use wiki::publish::Inheritance;

use super::filter::Filters;
use super::options::{IngestArgs, SourceType};
use super::report::Note;
use super::{fetch, git};
use crate::allowed::{self, Allowed};
use crate::pages::{in_link, in_source, sha1, slug};

const MAX_FILES: usize = 1_000_000;
const MAX_DEPTH: usize = 100;
/// Their repositories are at `/owner/name`, and their files below `blob/HEAD`.
const FORGES: [&str; 2] = ["github.com", "gitlab.com"];

pub struct Source {
    /// The same for the same place, and no path of this machine.
    pub id: String,
    pub name: String,
    /// A commit, or else the name.
    pub reference: String,
    place: Place,
}

enum Place {
    Folder { root: Root, address: Option<Url>, clone: Option<git::Checkout>, absent_submodules: Vec<String> },
    File { root: Root, name: String },
    Page(fetch::Fetched),
}

pub struct File {
    /// Its path in the source, or its address.
    pub id: String,
    /// The path that its page is named after.
    pub name: String,
    pub format: Format,
}

#[derive(Default)]
pub struct Discovery {
    pub files: Vec<File>,
    pub skipped: Vec<Note>,
    /// Folders that could not be read.
    pub errors: Vec<Note>,
    /// Whether any file could be a source, whatever the filters say.
    pub has_any: bool,
    /// Every file, whatever the filters say, since one that is left out may withhold others.
    pub all: Vec<String>,
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn id_of(place: &str) -> String {
    format!("s{}", &sha1(place)[..12])
}

impl Source {
    pub fn open(args: &IngestArgs, allowed: &Allowed, call: &Call) -> Result<Source> {
        let typed = args.source.trim();
        let Some(url) = allowed::address(typed) else {
            if args.r#type == SourceType::Url {
                return Err(Error::argument("The source is no address, though its type is `url`."));
            }
            return Source::local(allowed.path(typed)?, args.r#type, allowed, call);
        };
        allowed.check_address(&url)?;
        let (shown, is_web) = (fetch::shown(&url), ["http", "https"].contains(&url.scheme()));
        let is_on_forge = FORGES.contains(&url.host_str().unwrap_or_default())
            && url.path().trim_matches('/').matches('/').count() == 1;
        let is_repository = match args.r#type {
            SourceType::Auto => !is_web || is_on_forge || url.path().trim_end_matches('/').ends_with(".git"),
            SourceType::Repo => true,
            SourceType::Url if is_web => false,
            _ => return Err(Error::argument("The source's address does not fit its type.")),
        };
        if !is_repository {
            let page = fetch::page(url.clone(), args, allowed, call)?;
            let name = url.host_str().unwrap_or_default().to_owned();
            return Ok(Source { id: id_of(&shown), reference: name.clone(), name, place: Place::Page(page) });
        }
        let clone = git::clone(typed, &url, matches!(allowed, Allowed::Any), call)?;
        let origin = shown.trim_end_matches('/').trim_end_matches(".git");
        let branch = url.fragment().filter(|branch| !branch.is_empty()).unwrap_or("HEAD");
        let address = Url::parse(&format!("{origin}/blob/{branch}/")).ok().filter(|_| is_web && is_on_forge);
        let root = Root::open(clone.path()).map_err(Error::internal)?;
        Ok(Source {
            id: id_of(origin),
            name: path::file_name(origin).to_owned(),
            reference: git::commit(root.path(), call).ok_or_else(|| {
                Error::new(
                    Code::UNAVAILABLE,
                    "The repository's default branch has no commit. Name another, as in `address#main`.",
                )
            })?,
            place: Place::Folder {
                absent_submodules: git::absent_submodules(&root),
                root,
                address,
                clone: Some(clone),
            },
        })
    }

    fn local(real: PathBuf, kind: SourceType, allowed: &Allowed, call: &Call) -> Result<Source> {
        let (id, name) = (id_of(&real.to_string_lossy()), name_of(&real));
        if let Some(folder) = real.parent().filter(|_| !real.is_dir()) {
            let root = Root::open(folder).map_err(|error| {
                Error::new(Code::UNAVAILABLE, format!("The source cannot be read: {error}."))
            })?;
            return Ok(Source {
                id,
                name: name_of(folder),
                reference: name_of(folder),
                place: Place::File { root, name },
            });
        }
        let is_repository = kind != SourceType::Markdown && real.join(".git").exists();
        let is_bare = ["HEAD", "objects", "refs"].iter().all(|own| real.join(own).exists());
        if is_bare || (kind == SourceType::Repo && !is_repository) {
            return Err(Error::argument(
                "The source has no `.git`. Give a bare repository as `file:///path`.",
            ));
        }
        let reference =
            is_repository.then(|| git::commit(&real, call)).flatten().unwrap_or_else(|| name.clone());
        let root = allowed.root(&real)?;
        let absent_submodules = git::absent_submodules(&root);
        Ok(Source {
            id,
            name,
            reference,
            place: Place::Folder { root, address: None, clone: None, absent_submodules },
        })
    }

    pub fn folder(&self) -> Option<&Root> {
        if let Place::Folder { root, .. } = &self.place { Some(root) } else { None }
    }

    /// The wiki may lie within the source, and is no part of it.
    pub fn discover(&self, filters: &mut Filters, wiki: Option<&Path>, call: &Call) -> Result<Discovery> {
        let mut found = Discovery::default();
        let (root, is_clone) = match &self.place {
            Place::Folder { root, clone, absent_submodules, .. } => {
                let note = |path: &String| {
                    Note::new(&format!("{path}/"), "It is a submodule that is not checked out.")
                };
                found.skipped.extend(absent_submodules.iter().map(note));
                (root, clone.is_some())
            }
            Place::File { name, .. } => {
                found.consider(name.clone(), true, filters);
                return Ok(found);
            }
            Place::Page(page) => {
                let url_path = percent_encoding::percent_decode_str(page.url.path()).decode_utf8_lossy();
                let stem =
                    Some(stem(url_path.trim_matches('/'))).filter(|stem| !stem.is_empty()).unwrap_or("home");
                let stem =
                    page.url.query().map_or(stem.to_owned(), |query| format!("{stem}-{}", slug(query)));
                let (id, name) = (
                    page.id.clone(),
                    format!("{}.web", stem.split('/').map(slug).collect::<Vec<_>>().join("/")),
                );
                let name = if let Format::Code(_) = page.format {
                    url_path.trim_matches('/').to_owned()
                } else {
                    name
                };
                if filters.admits(&id) {
                    found.files.push(File { id, name, format: page.format });
                }
                return Ok(Discovery { has_any: true, ..found });
            }
        };
        let mut pending: Vec<(String, Ignores)> =
            vec![(String::new(), OuterRules::of(root.path()).for_root(root.path()))];
        while let Some((folder, rules)) = pending.pop() {
            call.check()?;
            let listed = match folder.matches('/').count() < MAX_DEPTH {
                true => root.children(&folder),
                false => Err(io::Error::other(format!("it lies over {MAX_DEPTH} folders deep"))),
            };
            let (dir, children) = match listed {
                Ok(listed) => listed,
                Err(error) => {
                    found.errors.push(Note::new(
                        &format!("{folder}/"),
                        format!("The folder cannot be read: {error}."),
                    ));
                    continue;
                }
            };
            let rules = rules.entering(root, &folder);
            for child in children {
                let name = child.name.to_string_lossy();
                let (own, is_folder) = (
                    path::join(&folder, &name),
                    child.is_folder.or_else(|| {
                        let kind = dir.symlink_metadata(&child.name).ok()?.file_type();
                        (kind.is_dir() || kind.is_file()).then_some(kind.is_dir())
                    }),
                );
                let absolute = root.path().join(&own);
                // `~$` starts the lock of an open Office file.
                let is_unwanted = name.starts_with('.') || name.starts_with("~$") || name == "node_modules";
                // All that a clone has is tracked, whatever the rules say.
                let is_ignored = !is_clone && rules.hide(&absolute, is_folder == Some(true));
                if is_unwanted || is_ignored || Some(&*absolute) == wiki {
                    filters.note_passed_over(&own, is_folder == Some(true));
                    continue;
                }
                match is_folder {
                    _ if child.name.to_str().is_none() => {
                        found.skipped.push(Note::new(&own, "Its name is not UTF-8."))
                    }
                    Some(true) => pending.push((own, rules.clone())),
                    Some(false) => found.consider(own, false, filters),
                    None => {
                        filters.note_passed_over(&own, true);
                        found.all.push(own.clone());
                        found.skipped.push(Note::new(&own, "It is a symbolic link or a special file."));
                    }
                }
            }
            if found.files.len() > MAX_FILES {
                return Err(Error::new(
                    Code::TOO_LARGE,
                    format!("The source has over {MAX_FILES} files. Take a folder of it."),
                ));
            }
        }
        found.files.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(found)
    }

    /// The marks that the `found` files get from their folders and their site.
    pub fn inheritance(&self, found: &Discovery) -> Inheritance {
        let (root, mut files) = match &self.place {
            Place::Folder { root, .. } => (root, found.all.clone()),
            Place::File { root, .. } => {
                let beside = root.children("").into_iter().flat_map(|(_, children)| children);
                (root, beside.filter_map(|child| child.name.into_string().ok()).collect())
            }
            Place::Page(_) => return Inheritance::default(),
        };
        files.sort();
        Inheritance::of_files(root.path(), &files, |file| root.read(file, MAX_PAGE_BYTES).ok())
    }

    pub fn read(&self, file: &File, limit: u64) -> io::Result<Vec<u8>> {
        match &self.place {
            Place::Folder { root, .. } | Place::File { root, .. } => root.read(&file.id, limit),
            Place::Page(page) => Ok(page.bytes.clone()),
        }
    }

    pub fn path_of(&self, file: &File) -> Option<PathBuf> {
        let (Place::Folder { root, .. } | Place::File { root, .. }) = &self.place else { return None };
        Some(root.path().join(&file.id))
    }

    /// The bytes that `file` had when their SHA-1 was `hash`: as it is now, or as git has kept it.
    pub fn version(
        &self,
        file: &File,
        hash: &str,
        commit: Option<&str>,
        limit: u64,
        call: &Call,
    ) -> Option<Vec<u8>> {
        if let Some(bytes) = self.read(file, limit).ok().filter(|bytes| sha1(bytes) == hash) {
            return Some(bytes);
        }
        let (Place::Folder { root, .. } | Place::File { root, .. }) = &self.place else { return None };
        if let (Place::Folder { clone: Some(clone), .. }, Some(commit)) = (&self.place, commit) {
            clone.fetch(commit, call);
        }
        git::versions(root.path(), &file.id, commit, limit, call).find_map(|blob| {
            // A checkout may have other line ends than the repository.
            let with_crlf = blob.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
            [blob, with_crlf].into_iter().find(|bytes| sha1(bytes) == hash)
        })
    }

    /// Only if that is certain.
    pub fn lacks(&self, file: &str) -> bool {
        let is_absent =
            |error: io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
        let Place::Folder { root, absent_submodules, .. } = &self.place else { return false };
        !absent_submodules.iter().any(|folder| path::is_within(file, folder))
            && root.dir().symlink_metadata(file).is_err_and(is_absent)
    }

    pub fn page(&self) -> Option<&fetch::Fetched> {
        if let Place::Page(page) = &self.place { Some(page) } else { None }
    }

    /// The path from which a file's relative links start.
    pub fn linking_path<'s>(&'s self, file: &'s File) -> &'s str {
        self.page().map_or(&file.id, |page| page.url.path().trim_start_matches('/'))
    }

    /// Where a link leads whose target has no page.
    pub fn outside(&self, path: &str) -> String {
        match &self.place {
            Place::Folder { address: Some(base), .. } => format!("{base}{}", in_link(path)),
            Place::Page(page) => format!("{}/{}", page.url.origin().ascii_serialization(), in_link(path)),
            _ => in_source(path),
        }
    }
}

pub fn stem(name: &str) -> &str {
    path::extension(name).map_or(name, |extension| &name[..name.len() - extension.len() - 1])
}

impl Discovery {
    /// `is_named` if the file itself is the source.
    fn consider(&mut self, id: String, is_named: bool, filters: &mut Filters) {
        let format = match Format::of_name(&id) {
            Some(Format::Code(_)) if !is_named && !filters.asks_for_code(&id) => {
                Err("It is source code, which `ingestcode=true` takes.")
            }
            Some(Format::Code(_)) if !is_named && stem(&id).ends_with(".min") => Err("It is minified code."),
            format => format.ok_or("Its kind of file is not ingested."),
        };
        self.has_any |= format.is_ok();
        self.all.push(id.clone());
        if !filters.admits(&id) {
            return;
        }
        match format {
            Ok(format) => self.files.push(File { name: id.clone(), id, format }),
            Err(why) => self.skipped.push(Note::new(&id, why)),
        }
    }
}
