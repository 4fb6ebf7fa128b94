//! OpenDocument text, spreadsheets, slides and drawings, and their templates. All of them are made of the same
//! paragraphs, lists, tables and shapes, so one reader serves them.

mod chart;
mod conditions;
mod drawings;
mod forms;
mod ground;
mod inline;
mod margins;
mod numbering;
mod placement;
mod sheets;
mod slides;
mod styles;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use numbering::Numbering;
use roxmltree::Node;
use styles::Styles;

use crate::model::{Block, Document, Warnings};
use crate::package::Package;
use crate::xml::{attribute, descendants, find, name, parse};
use crate::{Failure, MAX_TEXT_BYTES, Outcome, mathml};

const HIDDEN: &str = "Hidden text is left out";
const MANIFEST: &str = "META-INF/manifest.xml";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Sheets,
    Slides,
}

/// Reads one document: the package's own, or one that is embedded in it.
struct Reader<'a, 'b> {
    package: &'a mut Package<'b>,
    warnings: &'a mut Warnings,
    /// Where the document's parts are in the package: empty, or such as `Object 1/`.
    folder: &'a str,
    kind: Kind,
    styles: Styles<'a>,
    numbering: Numbering<'a>,
    /// The controls of forms, by id.
    controls: HashMap<&'a str, Node<'a, 'a>>,
    /// The values of user fields and variables so far, by their names in lower case.
    variables: HashMap<String, String>,
    /// The ids of tracked deletions, and those of them whose text is being passed.
    deletions: HashSet<&'a str>,
    open_deletions: HashSet<&'a str>,
    /// Text boxes and charts, which follow the paragraph that they are anchored in.
    floating: Vec<Block>,
    /// The page styles in use, whose headers and footers are shown.
    master_pages: IndexSet<&'a str>,
    is_in_margin: bool,
    /// Whether this is a text or a spreadsheet with nothing but white on its pages.
    has_white_pages: bool,
    /// What is being read and has nothing but white behind it: a text's body, a sheet's cell or a slide's shapes.
    white_grounds: HashSet<Node<'a, 'a>>,
    /// Whether white text has been left out that no warning names yet.
    has_lost_white: bool,
    /// The bytes that repeated cells may still add.
    room: usize,
}

pub fn is_one(package: &mut Package<'_>) -> bool {
    package.text("mimetype").is_ok_and(|kind| kind.contains("vnd.oasis.opendocument."))
        || (package.has("content.xml") && package.has(MANIFEST))
}

pub fn read(package: &mut Package<'_>) -> Outcome<Document> {
    if package.has(MANIFEST) && package.text(MANIFEST)?.contains("encryption-data") {
        return Err(Failure::Encrypted);
    }
    let mut warnings = Warnings::default();
    let unsupported =
        || Failure::Unsupported("is a kind of OpenDocument that holds no text, sheets or slides".into());
    let blocks = document(package, "", &mut warnings)?.ok_or_else(unsupported)?;
    Ok(Document { title: None, blocks, warnings })
}

/// The document whose parts are in `folder`, or nothing if it is of a kind that is not read.
fn document(package: &mut Package<'_>, folder: &str, warnings: &mut Warnings) -> Outcome<Option<Vec<Block>>> {
    let source = package.text(&format!("{folder}content.xml"))?;
    let content = parse(&source)?;
    let root = content.root_element();
    if name(root) == "math" {
        return Ok(Some(mathml::latex(&source).map(Block::Formula).into_iter().collect()));
    }
    let Some(body) = find(root, &["body"]).and_then(|body| body.first_element_child()) else {
        return Ok(None);
    };
    let kind = match name(body) {
        "text" => Kind::Text,
        "spreadsheet" => Kind::Sheets,
        "presentation" | "drawing" => Kind::Slides,
        "chart" => return Ok(find(body, &["chart"]).map(chart::read)),
        _ => return Ok(None),
    };
    let part = format!("{folder}styles.xml");
    let shared = if package.has(&part) { package.text(&part)? } else { String::new() };
    let shared = parse(if shared.trim().is_empty() { "<none/>" } else { &shared })?;
    let styles = Styles::new(root, shared.root_element(), kind);
    let mut reader = Reader {
        has_white_pages: folder.is_empty() && !styles.has_backdrop(kind),
        white_grounds: HashSet::new(),
        has_lost_white: false,
        package,
        warnings,
        folder,
        kind,
        styles,
        numbering: Numbering::default(),
        controls: HashMap::new(),
        variables: HashMap::new(),
        deletions: HashSet::new(),
        open_deletions: HashSet::new(),
        floating: Vec::new(),
        master_pages: IndexSet::new(),
        is_in_margin: false,
        room: MAX_TEXT_BYTES,
    };
    let blocks = match kind {
        Kind::Text => {
            reader.white_grounds.extend(Some(body).filter(|_| reader.has_white_pages));
            reader.blocks(body)?
        }
        Kind::Sheets => reader.sheets(body)?,
        Kind::Slides => reader.slides(body)?,
    };
    if reader.has_lost_white {
        reader.warnings.add(Warnings::WHITE_TEXT);
    }
    let mut whole = reader.margins("header", "Header: ")?;
    whole.extend(blocks);
    whole.extend(reader.margins("footer", "Footer: ")?);
    Ok(Some(whole))
}

impl<'a> Reader<'a, '_> {
    /// The text of a deletion is kept within `changes`, so leaving that out accepts every change.
    fn accept_changes(&mut self, changes: Node<'a, 'a>) {
        if changes
            .descendants()
            .any(|change| matches!(name(change), "insertion" | "deletion" | "cell-content-change"))
        {
            self.warnings.add("Tracked changes are shown as accepted");
        }
        let regions = descendants(changes, "deletion").filter(|deletion| find(*deletion, &["p"]).is_none());
        self.deletions.extend(regions.filter_map(|deletion| attribute(deletion.parent()?, "id")));
    }
}

/// The characters within `node`, without any layout.
fn characters(node: Node<'_, '_>) -> String {
    let piece = |node| match name(node) {
        "s" | "tab" | "line-break" | "p" => Some(" "),
        _ => node.text().filter(|_| node.is_text()),
    };
    common::text::one_line(&node.descendants().filter_map(piece).collect::<String>())
}

/// Whether `node` holds anything that would be shown if it were not hidden.
fn has_content(node: Node<'_, '_>) -> bool {
    node.descendants().any(|node| {
        matches!(name(node), "image" | "object")
            || (node.is_text() && !node.text().unwrap_or_default().trim().is_empty())
    })
}
