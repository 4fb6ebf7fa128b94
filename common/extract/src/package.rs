//! The ZIP of XML parts that Office files and EPUBs are.

use std::collections::BTreeMap;
use std::io::Cursor;

use common::confined::read_limited;
use percent_encoding::percent_decode_str;
use roxmltree::Node;
use zip::ZipArchive;

use crate::xml::{attribute, parse};
use crate::{Failure, Outcome, damaged};

/// Of the parts that are read. Images are not.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_PARTS: usize = 50_000;

pub struct Package<'b> {
    zip: ZipArchive<Cursor<&'b [u8]>>,
    room: u64,
}

/// What a part refers to, by id: the last word of its type, and a part's name or an outside address.
pub struct Relations(BTreeMap<String, (String, String)>);

impl<'b> Package<'b> {
    pub fn open(bytes: &'b [u8]) -> Outcome<Package<'b>> {
        let zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        if zip.len() > MAX_PARTS {
            return Err(Failure::TooLarge(format!("has more than {MAX_PARTS} parts")));
        }
        Ok(Package { zip, room: MAX_UNPACKED_BYTES })
    }

    pub fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(name).is_some()
    }

    pub fn is_open_spreadsheet(&mut self) -> bool {
        self.text("mimetype").is_ok_and(|kind| kind.contains("opendocument.spreadsheet"))
    }

    pub fn text(&mut self, name: &str) -> Outcome<String> {
        let number =
            self.zip.index_for_name(name).ok_or_else(|| damaged(format!("its part {name} is missing")))?;
        let declared = self.admit(number)?;
        let bytes =
            read_limited(self.zip.by_index(number).map_err(damaged)?, declared, declared).map_err(damaged)?;
        Ok(common::decode::xml(&bytes))
    }

    /// For a reader that unpacks the parts itself.
    pub fn check_sizes(&mut self) -> Outcome<()> {
        for number in 0..self.zip.len() {
            if !self.zip.by_index_raw(number).map_err(damaged)?.name_raw().starts_with(b"xl/media/") {
                self.admit(number)?;
            }
        }
        Ok(())
    }

    /// Takes room for a part, and gives its size. The ZIP library fails on one that is larger than it declares.
    fn admit(&mut self, number: usize) -> Outcome<u64> {
        let part = self.zip.by_index_raw(number).map_err(damaged)?;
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
            let target = if attribute(node, "TargetMode") == Some("External") || target.starts_with('#') {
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

/// A placeholder, with the description that its author gave the picture.
pub fn picture(description: Option<&str>, part: Option<&str>) -> String {
    let description = common::text::one_line(&description.unwrap_or_default().replace(['[', ']'], " "));
    format!("![{description}]({})", part.and_then(|part| part.rsplit('/').next()).unwrap_or("image"))
}
