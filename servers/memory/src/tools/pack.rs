//! `memory_pack`.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use common::durable::{private_folder, sync_folder_at};
use common::options::UserPath;
use common::text::quoted;
use common::{Call, Code, Error, Result, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, refuse_unused, runtime};
use crate::memory::Memory;
use crate::pack::merge::{Merge, merged};
use crate::pack::{self, Format};
use crate::record::{Part, Record, Tier};
use crate::store::Facet;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackArgs {
    #[schemars(extend("x-aliases" = ["action"]))]
    op: Op,
    #[schemars(extend("x-aliases" = ["path"]))]
    file: String,
    #[serde(default)]
    overwrite: bool,
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["preview"]))]
    dry_run: bool,
    #[serde(flatten)]
    _caller: Caller,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Op {
    Export,
    Import,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Packed {
    file: String,
    format: Format,
    /// What the file holds.
    entries: usize,
    versions: usize,
    links: usize,
    spaces: usize,
    #[serde(flatten)]
    merge: Option<Merge>,
    #[serde(skip_serializing_if = "is_default")]
    dry_run: bool,
}

/// The ids of the entries that a record belongs to.
fn owners(record: &Record) -> Vec<&str> {
    match record {
        Record::Revision(revision) => vec![&revision.of],
        Record::Link(link) => vec![&link.from, &link.to],
        Record::Entry(_) | Record::Space(_) => Vec::new(),
    }
}

/// The part that each record goes with. One whose entry is not among them has none.
fn parts(records: &[Record]) -> Vec<Option<Part>> {
    let entries = records
        .iter()
        .filter_map(|record| if let Record::Entry(entry) = record { Some(entry) } else { None });
    let known: HashMap<_, _> = entries.map(|entry| (entry.id.as_str(), entry.part())).collect();
    let part = |record: &Record| match record {
        Record::Entry(entry) => Some(entry.part()),
        Record::Space(_) => Some(Part::Global),
        _ => {
            let ends: Vec<_> =
                owners(record).into_iter().map(|id| known.get(id).copied()).collect::<Option<_>>()?;
            [Part::Session, Part::Global, Part::Profile].into_iter().find(|part| ends.contains(part))
        }
    };
    records.iter().map(part).collect()
}

impl Memory {
    pub fn pack(&self, args: PackArgs, call: &Call) -> Result<Packed> {
        refuse_unused([("overwrite", args.overwrite && args.op == Op::Export)])?;
        let path = self.pack_path(&args.file)?;
        let failed = |error: std::io::Error| {
            let code = match error.kind() {
                ErrorKind::NotFound => Code::NOT_FOUND,
                ErrorKind::AlreadyExists => Code::CONFLICT,
                _ => Code::UNAVAILABLE,
            };
            Error::new(code, format!("{} cannot be used: {error}.", quoted(&path.to_string_lossy())))
        };
        let (format, records, merge) = if args.op == Op::Export {
            let records = self.exported()?;
            if records.is_empty() {
                let names: Vec<_> = self.stores.iter().map(|store| store.name.as_str()).collect();
                return Err(Error::new(
                    Code::NOT_FOUND,
                    format!("There is nothing to export in {}.", names.join(" or ")),
                ));
            }
            match args.dry_run {
                true if path.exists() => Err(ErrorKind::AlreadyExists.into()),
                true => Ok(()),
                false => save(&path, &records),
            }
            .map_err(failed)?;
            (Format::Pack, records, None)
        } else {
            if !path.metadata().map_err(failed)?.is_file() {
                return Err(failed(std::io::Error::other("it is no file")));
            }
            let contents = pack::read(std::fs::File::open(&path).map_err(failed)?)?;
            let merge = self.import(&contents, &args, call)?;
            (contents.format, contents.records, Some(merge))
        };
        let count = |is_it: fn(&Record) -> bool| records.iter().filter(|record| is_it(record)).count();
        Ok(Packed {
            file: path.display().to_string(),
            entries: count(|record| matches!(record, Record::Entry(_))),
            versions: count(|record| matches!(record, Record::Revision(_))),
            links: count(|record| matches!(record, Record::Link(_))),
            spaces: count(|record| matches!(record, Record::Space(_))),
            dry_run: args.dry_run,
            format,
            merge,
        })
    }

    /// A client reaches only the pack folder.
    fn pack_path(&self, file: &str) -> Result<PathBuf> {
        if self.is_for_operator {
            return std::path::absolute(&*UserPath::from(file.to_owned())).map_err(Error::internal);
        }
        let name = Path::new(file).strip_prefix(&self.pack_folder).unwrap_or(Path::new(file));
        match name.components().collect::<Vec<_>>()[..] {
            [Component::Normal(name)] if !self.pack_folder.join(name).is_symlink() => {
                Ok(self.pack_folder.join(name))
            }
            _ => Err(Error::new(
                Code::FORBIDDEN,
                format!(
                    "`file` must be the name of a file in `{}`, which `packdir` sets. On the command line, it may be any path.",
                    self.pack_folder.display()
                ),
            )),
        }
    }

    fn exported(&self) -> Result<Vec<Record>> {
        let mut records = self.read(&None, |view| {
            let mut all = Vec::new();
            for source in view.sources {
                let is_own = |record: &Record| match record {
                    Record::Entry(entry) => source.holds(entry),
                    Record::Space(_) => source.store.parts.contains(&Part::Global),
                    _ => true,
                };
                all.extend(source.db.all()?.into_iter().filter(is_own));
            }
            Ok(all)
        })?;
        let (mut parts, mut seen) = (parts(&records).into_iter(), HashSet::new());
        records.retain(|record| parts.next().flatten().is_some() && seen.insert(record.id().to_owned()));
        Record::sort(&mut records);
        Ok(records)
    }

    fn import(&self, contents: &pack::Contents, args: &PackArgs, call: &Call) -> Result<Merge> {
        let routed: Vec<_> = contents
            .records
            .iter()
            .zip(parts(&contents.records))
            .filter_map(|(record, part)| Some((record, part?)))
            .collect();
        let is_left_out = |(record, part): &&(&Record, Part)| {
            matches!(record, Record::Entry(_)) && self.store(*part).is_err()
        };
        let mut merge = Merge {
            skipped: contents.refused + routed.iter().filter(is_left_out).count(),
            ..Merge::default()
        };
        for store in &self.stores {
            let own: Vec<_> = routed
                .iter()
                .filter(|(_, part)| store.parts.contains(part))
                .map(|(record, _)| *record)
                .collect();
            if !own.is_empty() {
                merge = store.try_out(args.dry_run, call, |db| {
                    let mut merge = merged(db, &own, contents.format, args.overwrite, merge.clone(), call)?;
                    for tier in [Tier::User, Tier::Memory].into_iter().filter(|tier| {
                        own.iter().any(|record| matches!(record, Record::Entry(entry) if entry.tier == *tier))
                    }) {
                        let (mut notes, limit) =
                            (db.entries(Facet::Tier(tier))?, self.options.runtimememory.of(tier));
                        merge.archived += runtime::make_room(db, &mut notes, limit, "")?.len();
                    }
                    Ok(merge)
                })?;
            }
        }
        Ok(merge)
    }
}

/// It appears whole, and never in the place of another file.
fn save(path: &Path, records: &[Record]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    private_folder(folder)?;
    let draft = tempfile::Builder::new().prefix(".pack-").tempfile_in(folder)?;
    pack::write(draft.as_file(), records)?;
    draft.persist_noclobber(path)?;
    sync_folder_at(folder)
}
