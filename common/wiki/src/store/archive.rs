//! Pages in a ZIP archive. Nothing is ever unpacked to disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use common::confined::{RelativePath, read_limited};
use parking_lot::Mutex;
use zip::ZipArchive;

use super::{
    Entry, Listing, Store, attachments_among, icloud, is_addressable, is_ignored, stamp, unaddressable,
};
use crate::page::MAX_PAGE_BYTES;
use crate::{graph, path};
use common::ignores::{self, Ignores};

const MAX_UNPACKED_BYTES: u64 = 2 << 30;

pub struct Archive {
    path: PathBuf,
    opened: Mutex<Option<Opened>>,
}

struct Opened {
    stamp: u64,
    zip: ZipArchive<BufReader<File>>,
    /// Each page, with its entry's number.
    pages: BTreeMap<String, (Entry, usize)>,
    /// The same for the other visible files.
    files: BTreeMap<String, usize>,
    warnings: Vec<(String, String)>,
    is_obsidian_vault: bool,
    graph: Option<usize>,
}

impl Archive {
    pub fn new(path: PathBuf) -> io::Result<Archive> {
        ZipArchive::new(BufReader::new(File::open(&path)?)).map_err(io::Error::other)?;
        Ok(Archive { path, opened: Mutex::default() })
    }

    /// Runs `work` on the archive, which is opened again if `renew` and it has been replaced.
    fn with<T>(&self, renew: bool, work: impl FnOnce(&mut Opened) -> io::Result<T>) -> io::Result<T> {
        let mut slot = self.opened.lock();
        let current = slot.take().filter(|opened| !renew || file_stamp(&self.path) == Some(opened.stamp));
        work(slot.insert(current.map_or_else(|| Opened::new(&self.path), Ok)?))
    }
}

impl Store for Archive {
    fn list(&self, scope: &str) -> io::Result<Listing> {
        self.with(scope.is_empty(), |opened| {
            let near = opened.pages.range(scope.to_owned()..).take_while(|(path, _)| path.starts_with(scope));
            let entries =
                near.filter(|(path, _)| path::is_within(path, scope)).map(|(_, (entry, _))| entry.clone());
            let warnings = opened.warnings.iter().filter(|(path, _)| path::is_within(path, scope)).cloned();
            let listing =
                Listing { entries: entries.collect(), warnings: warnings.collect(), ..Listing::default() };
            listing.check_size().map(|()| listing)
        })
    }

    fn read(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        self.with(false, |opened| {
            let (entry, number) = opened.pages.get(&entry.path).ok_or(io::ErrorKind::NotFound)?;
            // Held to its declared size, which is what the total was checked on.
            read_limited(opened.zip.by_index(*number)?, entry.size, entry.size.min(MAX_PAGE_BYTES))
        })
    }

    fn read_file(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.with(false, |opened| {
            let number = opened.pages.get(path).map(|(_, number)| number).or(opened.files.get(path));
            read_limited(opened.zip.by_index(*number.ok_or(io::ErrorKind::NotFound)?)?, 0, limit)
        })
    }

    fn graph_stamp(&self) -> Option<u64> {
        self.with(false, |opened| Ok(opened.graph.map(|_| opened.stamp))).ok()?
    }

    fn graph_file(&self) -> io::Result<Vec<u8>> {
        self.with(false, |opened| {
            read_limited(
                opened.zip.by_index(opened.graph.ok_or(io::ErrorKind::NotFound)?)?,
                0,
                graph::MAX_FILE_BYTES,
            )
        })
    }

    fn attachments(&self) -> io::Result<Option<Vec<String>>> {
        self.with(false, |opened| {
            Ok(Some(attachments_among(opened.files.keys().chain(opened.pages.keys()).map(String::as_str))))
        })
    }

    fn may_have_changed(&self) -> bool {
        self.opened.lock().as_ref().is_none_or(|opened| file_stamp(&self.path) != Some(opened.stamp))
    }

    fn is_obsidian_vault(&self) -> bool {
        self.opened.lock().as_ref().is_some_and(|opened| opened.is_obsidian_vault)
    }

    fn identity(&self) -> String {
        self.path.display().to_string()
    }
}

impl Opened {
    fn new(archive: &Path) -> io::Result<Opened> {
        let file = File::open(archive)?;
        let stamp = stamp(&cap_std::fs::Metadata::from_file(&file)?);
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        let (mut pages, mut files, mut warnings) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let (mut rule_files, mut is_obsidian_vault, mut graph) = (BTreeMap::new(), false, None);
        let mut offloaded = Vec::new();
        for number in 0..zip.len() {
            let member = zip.by_index_raw(number)?;
            // Many tools write UTF-8 names without setting the flag that says so.
            let name = str::from_utf8(member.name_raw()).map(Into::into).or_else(|_| member.name())?;
            let place = RelativePath::parse(&name).unwrap_or_default();
            is_obsidian_vault |= path::is_within(place.as_str(), ".obsidian");
            graph = graph.or((place.as_str() == graph::FILE).then_some(number));
            if path::file_name(place.as_str()) == ignores::FILE_NAME {
                rule_files.insert(Path::new("/").join(path::parent(place.as_str())), number);
            }
            if name.starts_with("__MACOSX/") {
                continue;
            }
            if let Some(file) = icloud::original(path::file_name(place.as_str())) {
                offloaded.push(path::join(path::parent(place.as_str()), file));
            }
            if !path::is_page(&name) {
                let is_visible =
                    member.is_file() && !place.as_str().is_empty() && !path::is_hidden(place.as_str());
                files.extend(is_visible.then(|| (place.as_str().to_owned(), number)));
                continue;
            }
            let is_absolute =
                name.starts_with(['/', '\\']) || name.get(1..3).is_some_and(|s| s == ":/" || s == ":\\");
            match RelativePath::parse(&name).map(|path| path.as_str().to_owned()) {
                Ok(path) if path::is_hidden(&path) => {}
                Ok(path) if !is_addressable(&path) => warnings.push(unaddressable("", &path)),
                Ok(path) if !is_absolute && !member.is_symlink() => {
                    let stamp = member.size() << 32 | u64::from(member.crc32());
                    pages.insert(
                        path.clone(),
                        (Entry { path, stamp, size: member.size(), location: None }, number),
                    );
                }
                _ => warnings.push((
                    name.escape_debug().to_string(),
                    "is skipped: it leads outside the archive".into(),
                )),
            }
        }
        let mut sizes = Vec::new();
        for number in rule_files.values() {
            sizes.push(zip.by_index_raw(*number)?.size());
        }
        ignores::check_sizes(sizes.iter().copied())?;
        let mut rules = Ignores::default();
        for ((folder, number), size) in rule_files.into_iter().zip(sizes) {
            rules = rules.with(&folder, &read_limited(zip.by_index(number)?, size, size)?);
        }
        pages.retain(|page, _| !is_ignored(&rules, page));
        files.retain(|file, _| !is_ignored(&rules, file));
        offloaded.retain(|file| {
            path::is_page(file)
                && !path::is_hidden(file)
                && !is_ignored(&rules, file)
                && !pages.contains_key(file)
        });
        warnings.extend(offloaded.into_iter().map(|page| (page, icloud::OFFLOADED.to_owned())));
        let sizes = pages.values().map(|(entry, _)| entry.size).filter(|size| *size <= MAX_PAGE_BYTES);
        if sizes.sum::<u64>() > MAX_UNPACKED_BYTES {
            return Err(io::Error::other(format!("its pages unpack to over {MAX_UNPACKED_BYTES} bytes")));
        }
        Ok(Opened { stamp, zip, pages, files, warnings, is_obsidian_vault, graph })
    }
}

fn file_stamp(path: &Path) -> Option<u64> {
    cap_std::fs::Metadata::from_file(&File::open(path).ok()?).ok().map(|metadata| stamp(&metadata))
}
