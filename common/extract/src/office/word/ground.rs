//! What lies behind text, on which it depends whether white text is seen. Pages are not laid out here, so any doubt
//! counts as a coloured ground.

use roxmltree::Node;

use super::Reader;
use super::styles::RunFormat;
use crate::Outcome;
use crate::package::{Package, Relations};
use crate::xml::{attribute, descendants, find, flag, name, parse, value};

pub fn is_white(colour: &str) -> bool {
    colour.eq_ignore_ascii_case("FFFFFF")
}

/// Whether the `shd` among `properties` paints anything but white.
pub fn is_shaded(properties: Node<'_, '_>) -> bool {
    find(properties, &["shd"]).is_some_and(|shading| {
        !matches!(attribute(shading, "val"), None | Some("clear" | "nil"))
            || attribute(shading, "fill").is_some_and(|fill| fill != "auto" && !is_white(fill))
            || attribute(shading, "themeFill").is_some_and(|fill| fill != "background1")
    })
}

/// Whether some page has a colour, or a shape behind its text. Any floating shape of a header or a footer is there.
pub fn has_backdrop(
    package: &mut Package<'_>,
    relations: &Relations,
    document: Node<'_, '_>,
) -> Outcome<bool> {
    let has_style = |node: Node<'_, '_>, wanted: &str| {
        attribute(node, "style").is_some_and(|style| style.replace(' ', "").contains(wanted))
    };
    let is_behind = |node: Node<'_, '_>| match name(node) {
        "background" => node.has_children() || !attribute(node, "color").is_some_and(is_white),
        "anchor" => flag(node, "behindDoc") == Some(true),
        _ => has_style(node, "z-index:-"),
    };
    if document.descendants().any(is_behind) {
        return Ok(true);
    }
    let is_floating = |node: Node<'_, '_>| {
        let is_watermark = || descendants(node, "textpath").next().is_some();
        name(node) == "anchor" || (has_style(node, "position:absolute") && !is_watermark())
    };
    for part in relations.of_type("header").chain(relations.of_type("footer")) {
        if package.has(part)
            && parse(&package.text(part)?).is_ok_and(|margin| margin.descendants().any(is_floating))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Reader<'_, '_> {
    pub(super) fn is_white_on_white(&self, run: Node<'_, '_>, format: &RunFormat) -> bool {
        let is_shaded_in = |owner, tag| find(owner, &[tag]).is_some_and(is_shaded);
        let may_be_coloured = |owner| match name(owner) {
            "txbxContent" => true,
            "tc" => is_shaded_in(owner, "tcPr"),
            "tr" => is_shaded_in(owner, "tblPrEx"),
            "tbl" => {
                is_shaded_in(owner, "tblPr")
                    || value(owner, &["tblPr", "tblStyle"])
                        .is_some_and(|style| self.styles.shades_cells(style))
            }
            _ => false,
        };
        format.is_bare_white() && !self.has_backdrop && !run.ancestors().any(may_be_coloured)
    }
}
