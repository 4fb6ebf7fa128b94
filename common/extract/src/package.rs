//! The ZIP of XML parts that Office files and EPUBs are.

use std::collections::{BTreeMap, HashMap};
use std::io::{Cursor, Read};

use common::confined::read_limited;
use percent_encoding::percent_decode_str;
use roxmltree::Node;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::model::pictures::is_on_web;
use crate::xml::{attribute, parse};
use crate::{Failure, Outcome, damaged};

/// Of the parts that are read. Images are not.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_PARTS: usize = 50_000;
const MAX_NESTING: usize = 3;

pub struct Package<'b> {
    zip: ZipArchive<Cursor<&'b [u8]>>,
    /// The number of each part, by [`key`].
    numbers: HashMap<String, usize>,
    room: u64,
    /// How many packages this one lies within.
    nesting: usize,
}

/// What a part refers to, by id: the last word of its type, and a part's name or an outside address. For a picture
/// on the author's disk, that is empty.
pub struct Relations(BTreeMap<String, (String, String)>);

impl<'b> Package<'b> {
    pub fn open(bytes: &'b [u8]) -> Outcome<Package<'b>> {
        let zip = ZipArchive::new(Cursor::new(bytes))
            .map_err(|_| damaged("the list of its parts, which ends the file, is missing or broken"))?;
        if zip.len() > MAX_PARTS {
            return Err(Failure::TooLarge(format!("has more than {MAX_PARTS} parts")));
        }
        let numbers = (0..zip.len())
            .filter_map(|number| Some((key(&zip.name_for_index(number)?.ok()?), number)))
            .collect();
        Ok(Package { zip, numbers, room: MAX_UNPACKED_BYTES, nesting: 0 })
    }

    /// Reads the part `name`, which is a package too, within what is left of this one's limits.
    pub fn within<T>(&mut self, name: &str, read: impl FnOnce(&mut Package<'_>) -> Outcome<T>) -> Outcome<T> {
        if self.nesting == MAX_NESTING {
            return Err(Failure::TooLarge(format!(
                "has documents within documents, over {MAX_NESTING} deep"
            )));
        }
        let bytes = self.bytes(name)?;
        let mut inner = Package { room: self.room, nesting: self.nesting + 1, ..Package::open(&bytes)? };
        let result = read(&mut inner);
        self.room = inner.room;
        result
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.zip.index_for_name(name).or_else(|| self.numbers.get(&key(name)).copied())
    }

    /// The name of an Office file's main part, or an empty one.
    pub fn main_part(&mut self) -> Outcome<String> {
        Ok(self.relations("")?.of_type("officeDocument").next().unwrap_or_default().to_owned())
    }

    pub fn has(&self, name: &str) -> bool {
        self.number(name).is_some()
    }

    pub fn text(&mut self, name: &str) -> Outcome<String> {
        Ok(common::decode::xml(&self.bytes(name)?))
    }

    pub fn bytes(&mut self, name: &str) -> Outcome<Vec<u8>> {
        let number = self.number(name).ok_or_else(|| damaged(format!("its part {name} is missing")))?;
        let declared = self.admit(number)?;
        let part = self.zip.by_index(number).map_err(unpacking_failure)?;
        read_limited(part, declared, declared).map_err(|_| broken_part())
    }

    /// For a part that is too large to be held whole.
    pub fn reader(&mut self, name: &str) -> Outcome<impl Read + use<'_, 'b>> {
        let number = self.number(name).ok_or_else(|| damaged(format!("its part {name} is missing")))?;
        let declared = self.admit(number)?;
        Ok(self.zip.by_index(number).map_err(unpacking_failure)?.take(declared + 1))
    }

    /// Takes room for a part, and gives its size. The ZIP library fails on one that is larger than it declares.
    fn admit(&mut self, number: usize) -> Outcome<u64> {
        let part = self.zip.by_index_raw(number).map_err(unpacking_failure)?;
        if part.encrypted() {
            return Err(Failure::Encrypted);
        }
        let bomb = || {
            Failure::TooLarge(format!(
                "unpacks to more than {} MiB, as a zip bomb does",
                MAX_UNPACKED_BYTES >> 20
            ))
        };
        self.room = self.room.checked_sub(part.size()).ok_or_else(bomb)?;
        Ok(part.size())
    }

    /// Those of the package itself if `part` is empty.
    pub fn relations(&mut self, part: &str) -> Outcome<Relations> {
        let (folder, name) = part.split_at(part.rfind('/').map_or(0, |at| at + 1));
        let own = format!("{folder}_rels/{name}.rels");
        if !self.has(&own) {
            return Ok(Relations(BTreeMap::new()));
        }
        let source = self.text(&own)?;
        let relation = |node: Node<'_, '_>| {
            let (target, kind) = (attribute(node, "Target")?, attribute(node, "Type")?.rsplit('/').next()?);
            let is_outside = attribute(node, "TargetMode") == Some("External");
            let target = if is_outside && kind == "image" && !is_on_web(target) {
                String::new()
            } else if is_outside || target.starts_with('#') {
                target.to_owned()
            } else {
                beside(part, target)
            };
            Some((attribute(node, "Id")?.to_owned(), (kind.to_owned(), target)))
        };
        Ok(Relations(parse(&source)?.descendants().filter_map(relation).collect()))
    }

    /// The text of the first part of that type, or an empty document.
    pub fn related(&mut self, relations: &Relations, kind: &str) -> Outcome<String> {
        match relations.of_type(kind).find(|part| self.has(part)) {
            Some(part) => self.text(part),
            None => Ok("<none/>".to_owned()),
        }
    }
}

impl Relations {
    pub fn of_type<'r>(&'r self, wanted: &'r str) -> impl Iterator<Item = &'r str> {
        self.0.values().filter(move |(kind, _)| kind == wanted).map(|(_, target)| target.as_str())
    }

    /// What `node`'s `r:id` or `r:embed` leads to.
    pub fn target(&self, node: Node<'_, '_>) -> Option<&str> {
        let id = node
            .attributes()
            .find(|own| own.namespace().is_some_and(|space| space.ends_with("relationships")))?;
        self.by_id(id.value())
    }

    pub fn by_id(&self, id: &str) -> Option<&str> {
        self.0.get(id).map(|(_, target)| target.as_str())
    }
}

/// Stands for the errors of the ZIP library, whose words mean nothing to a document's reader.
pub fn broken_part() -> Failure {
    damaged("a part of it cannot be unpacked")
}

fn unpacking_failure(error: ZipError) -> Failure {
    match error {
        ZipError::CompressionMethodNotSupported(_) => Failure::Unsupported(
            "is compressed by an unusual method. Save it again in its own program".into(),
        ),
        _ => broken_part(),
    }
}

/// Parts' names ignore case and may be percent-encoded, and some Windows programs write them with backslashes.
fn key(name: &str) -> String {
    percent_decode_str(name)
        .decode_utf8_lossy()
        .replace('\\', "/")
        .trim_start_matches('/')
        .to_ascii_lowercase()
}

/// The name of the part that `target` means in `part`.
pub fn beside(part: &str, target: &str) -> String {
    let mut segments: Vec<_> = part.split('/').filter(|_| !target.starts_with('/')).collect();
    segments.pop();
    let target = percent_decode_str(target).decode_utf8_lossy();
    for segment in target.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        if segment == ".." {
            segments.pop();
        } else {
            segments.push(segment);
        }
    }
    segments.join("/")
}
