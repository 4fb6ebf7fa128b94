//! Word: headings, lists, tables, links, equations, notes and comments. Tracked changes count as accepted.

use std::collections::HashMap;

use roxmltree::Node;

use super::math;
use crate::package::{Package, Relations, picture};
use crate::xml::{attribute, children, descendants, find, name, parse, value};
use crate::{Outcome, table};

const MAX_STYLE_DEPTH: usize = 20;
const MAX_LIST_DEPTH: usize = 9;

struct Writer<'d> {
    relations: &'d Relations,
    styles: HashMap<&'d str, Node<'d, 'd>>,
    /// By list id: its definition.
    lists: HashMap<&'d str, Node<'d, 'd>>,
    counters: HashMap<&'d str, [usize; MAX_LIST_DEPTH]>,
}

pub fn convert(package: &mut Package<'_>, main: &str) -> Outcome<String> {
    let (relations, body) = (package.relations(main)?, package.text(main)?);
    let (styles, numbering) =
        (package.related(&relations, "styles")?, package.related(&relations, "numbering")?);
    let (styles, numbering, body) = (parse(&styles)?, parse(&numbering)?, parse(&body)?);
    let definitions = by_id(numbering.root(), "abstractNum", "abstractNumId");
    let lists = by_id(numbering.root(), "num", "numId").into_iter();
    let lists: HashMap<_, _> = lists
        .filter_map(|(id, list)| Some((id, *definitions.get(value(list, &["abstractNumId"])?)?)))
        .collect();
    let styles = by_id(styles.root(), "style", "styleId");
    let mut text =
        Writer { relations: &relations, styles, lists, counters: HashMap::new() }.blocks(body.root())?;

    for (kind, tag) in [("footnotes", "footnote"), ("endnotes", "endnote"), ("comments", "comment")] {
        let Some(part) = relations.of_type(kind).find(|part| package.has(part)) else { continue };
        let (relations, source) = (package.relations(part)?, package.text(part)?);
        let notes = parse(&source)?;
        let mut writer = Writer {
            relations: &relations,
            styles: HashMap::new(),
            lists: HashMap::new(),
            counters: HashMap::new(),
        };
        // Those with a type are the lines that separate notes from the text.
        for note in descendants(notes.root(), tag)
            .filter(|note| attribute(*note, "type").is_none_or(|kind| kind == "normal"))
        {
            let author = attribute(note, "author").map(|author| format!("{author}: ")).unwrap_or_default();
            let words = common::text::one_line(&writer.blocks(note)?);
            text.truncate(text.trim_end().len());
            text += &format!("\n\n[^{tag}-{}]: {author}{words}", attribute(note, "id").unwrap_or_default());
        }
    }
    Ok(text)
}

fn by_id<'d>(root: Node<'d, 'd>, tag: &'d str, id: &str) -> HashMap<&'d str, Node<'d, 'd>> {
    descendants(root, tag).filter_map(|node| Some((attribute(node, id)?, node))).collect()
}

/// A stretch of text in one style.
#[derive(Default)]
struct Run {
    text: String,
    mark: &'static str,
}

impl<'d> Writer<'d> {
    fn blocks(&mut self, parent: Node<'d, 'd>) -> Outcome<String> {
        let mut text = String::new();
        for node in parent.children() {
            let (block, is_item) = match name(node) {
                "p" => self.paragraph(node)?,
                "tbl" => (self.table(node)?, false),
                "del" | "moveFrom" | "Fallback" => continue,
                _ => (self.blocks(node)?, false),
            };
            if !block.trim().is_empty() {
                let gap = if is_item || text.is_empty() || text.ends_with("\n\n") { "" } else { "\n" };
                text += &format!("{gap}{}{}", block.trim_end(), if is_item { "\n" } else { "\n\n" });
            }
        }
        Ok(text)
    }

    /// Its text, and whether it is an item of a list.
    fn paragraph(&mut self, node: Node<'d, 'd>) -> Outcome<(String, bool)> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let inherited = std::iter::successors(style(value(node, &["pPr", "pStyle"])), |own| {
            style(value(*own, &["basedOn"]))
        });
        let sources: Vec<_> = [node].into_iter().chain(inherited.take(MAX_STYLE_DEPTH)).collect();
        let property = |path: &[&'d str]| sources.iter().find_map(|source| value(*source, path));
        // The built-in names are English in every language.
        let named =
            property(&["name"]).or(value(node, &["pPr", "pStyle"])).unwrap_or_default().to_lowercase();
        let level = named
            .strip_prefix("heading")
            .and_then(|level| level.trim().parse().ok())
            .or((named == "title").then_some(1));
        let outlined = property(&["pPr", "outlineLvl"])
            .and_then(|level| level.parse::<usize>().ok())
            .filter(|level| *level < 9);
        let level = level.or(outlined.map(|level| level + 1));
        let list = property(&["pPr", "numPr", "numId"]).filter(|id| *id != "0");
        let depth = property(&["pPr", "numPr", "ilvl"])
            .and_then(|depth| depth.parse().ok())
            .unwrap_or(0)
            .min(MAX_LIST_DEPTH - 1);

        let text = self.inline(node, level.is_none())?;
        Ok(match (level, list) {
            _ if text.trim().is_empty() => (String::new(), false),
            (Some(level), _) => {
                (format!("{} {}", "#".repeat(level.clamp(1, 6)), common::text::one_line(&text)), false)
            }
            (_, Some(list)) => {
                (format!("{}{} {}", "    ".repeat(depth), self.bullet(list, depth), text.trim()), true)
            }
            _ => (text.trim().to_owned(), false),
        })
    }

    fn bullet(&mut self, list: &'d str, depth: usize) -> String {
        let level = self.lists.get(list).and_then(|definition| children(*definition, "lvl").nth(depth));
        let counters = self.counters.entry(list).or_default();
        counters[depth + 1..].fill(0);
        counters[depth] += 1;
        match level.filter(|level| !matches!(value(*level, &["numFmt"]), Some("bullet" | "none"))) {
            Some(level) => {
                let start = value(level, &["start"]).and_then(|start| start.parse::<u32>().ok()).unwrap_or(1);
                format!("{}.", start as usize + counters[depth] - 1)
            }
            None => "*".to_owned(),
        }
    }

    fn inline(&mut self, node: Node<'d, 'd>, has_marks: bool) -> Outcome<String> {
        let mut runs = Vec::new();
        self.runs(node, "", &mut runs)?;
        // Word cuts text into runs at will, and marks around each would split words.
        let alike = runs.chunk_by(|a, b| a.mark == b.mark).map(|runs| {
            let text: String = runs.iter().map(|run| run.text.as_str()).collect();
            let (mark, words) = (runs[0].mark, text.trim());
            if has_marks && !words.is_empty() {
                text.replacen(words, &format!("{mark}{words}{mark}"), 1)
            } else {
                text
            }
        });
        Ok(alike.collect())
    }

    fn runs(&mut self, parent: Node<'d, 'd>, mark: &'static str, runs: &mut Vec<Run>) -> Outcome<()> {
        for node in parent.children() {
            let (text, mark) = match name(node) {
                "pPr" | "rPr" | "del" | "moveFrom" | "Fallback" | "instrText" => continue,
                "t" if value(parent, &["rPr", "vertAlign"]) == Some("superscript") => {
                    (format!("^{}", node.text().unwrap_or_default()), mark)
                }
                "t" => (node.text().unwrap_or_default().to_owned(), mark),
                "tab" | "ptab" => ("\t".to_owned(), mark),
                "br" | "cr" => ("\n".to_owned(), ""),
                "noBreakHyphen" => ("-".to_owned(), mark),
                "oMath" => (format!("${}$", math::latex(node)), ""),
                "txbxContent" => (format!("\n\n{}", self.blocks(node)?), ""),
                tag @ ("footnoteReference" | "endnoteReference" | "commentReference") => (
                    format!(
                        "[^{}-{}]",
                        tag.trim_end_matches("Reference"),
                        attribute(node, "id").unwrap_or_default()
                    ),
                    "",
                ),
                "blip" | "imagedata" => {
                    let described =
                        node.ancestors().find_map(|frame| attribute(find(frame, &["docPr"])?, "descr"));
                    (picture(described, self.relations.target(node)), "")
                }
                "hyperlink" if let Some(target) = self.relations.target(node) => {
                    (format!("[{}]({target})", self.inline(node, true)?), "")
                }
                tag => {
                    let is_on = |property| {
                        find(node, &["rPr", property])
                            .is_some_and(|flag| !matches!(attribute(flag, "val"), Some("0" | "false")))
                    };
                    let own = if is_on("strike") {
                        "~~"
                    } else {
                        ["", "*", "**", "***"][usize::from(is_on("i")) + 2 * usize::from(is_on("b"))]
                    };
                    self.runs(node, if tag == "r" { own } else { mark }, runs)?;
                    continue;
                }
            };
            runs.push(Run { text, mark });
        }
        Ok(())
    }

    fn table(&mut self, table: Node<'d, 'd>) -> Outcome<String> {
        // Rows and cells may be wrapped in content controls.
        let own = |parent: Node<'d, 'd>, tag: &'d str| {
            let is_own = move |node: &Node<'_, '_>| {
                node.ancestors().skip(1).find(|above| name(*above) == name(parent)) == Some(parent)
            };
            descendants(parent, tag).filter(is_own)
        };
        let mut rows = Vec::new();
        for row in own(table, "tr") {
            let mut cells = Vec::new();
            for cell in own(row, "tc") {
                let span =
                    value(cell, &["tcPr", "gridSpan"]).and_then(|span| span.parse::<u8>().ok()).unwrap_or(1);
                cells.push(self.blocks(cell)?);
                cells.extend((1..span).map(|_| String::new()));
            }
            rows.push(cells);
        }
        table::markdown(rows)
    }
}
