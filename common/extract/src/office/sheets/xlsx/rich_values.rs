//! Values that older programs cannot hold: pictures in cells, linked data types and newer errors. Such a cell
//! stores `#VALUE!`, and an index that leads through the workbook's metadata to the true value.

use roxmltree::Node;

use crate::Outcome;
use crate::model::Inline;
use crate::package::{Package, Relations};
use crate::xml::{attribute, children, descendants, find, number, parse};

/// By the index of a cell's value metadata. None where the cell's own value stands.
pub fn read(package: &mut Package, relations: &Relations) -> Outcome<Vec<Option<Inline>>> {
    if relations.of_type("rdRichValue").next().is_none() {
        return Ok(Vec::new());
    }
    let pictures = pictures(package, relations)?;
    let structures = package.related(relations, "rdRichValueStructure")?;
    let structures = parse(&structures)?;
    let structures: Vec<_> = children(structures.root_element(), "s").collect();
    let values = package.related(relations, "rdRichValue")?;
    let values = parse(&values)?;
    let values: Vec<_> = children(values.root_element(), "rv").collect();
    let metadata = package.related(relations, "sheetMetadata")?;
    let metadata = parse(&metadata)?;
    let root = metadata.root_element();
    let blocks =
        children(root, "futureMetadata").filter(|list| attribute(*list, "name") == Some("XLRICHVALUE"));
    let blocks: Vec<_> = blocks.flat_map(|list| children(list, "bk")).collect();
    let value = |entry: Node| {
        let block = blocks.get(number::<usize>(find(entry, &["rc"])?, "v")?)?;
        let value = values.get(number::<usize>(descendants(*block, "rvb").next()?, "i")?)?;
        shown(*value, *structures.get(number::<usize>(*value, "s")?)?, &pictures)
    };
    Ok(children(root, "valueMetadata").flat_map(|list| children(list, "bk")).map(value).collect())
}

fn pictures(package: &mut Package, relations: &Relations) -> Outcome<Vec<Option<String>>> {
    let Some(part) = relations.of_type("richValueRel").find(|part| package.has(part)) else {
        return Ok(Vec::new());
    };
    let relations = package.relations(part)?;
    let source = package.text(part)?;
    let list = parse(&source)?;
    Ok(children(list.root_element(), "rel").map(|node| relations.target(node).map(str::to_owned)).collect())
}

fn shown(value: Node, structure: Node, pictures: &[Option<String>]) -> Option<Inline> {
    let field = |wanted: &str| {
        let at = children(structure, "k").position(|key| attribute(key, "n") == Some(wanted))?;
        children(value, "v").nth(at)?.text()
    };
    Some(match attribute(structure, "t").unwrap_or_default() {
        "_localImage" | "_webimage" => {
            let index = field("_rvRel:LocalImageIdentifier").and_then(|index| index.parse::<usize>().ok());
            Inline::picture(field("Text"), index.and_then(|index| pictures.get(index)?.as_deref()))
        }
        "_error" => Inline::plain(match field("errorType")? {
            "8" => "#SPILL!",
            "9" => "#CONNECT!",
            "10" => "#BLOCKED!",
            "11" => "#UNKNOWN!",
            "12" => "#FIELD!",
            "13" => "#CALC!",
            _ => return None,
        }),
        "_formattednumber" => return None,
        _ => field("_DisplayString").map_or_else(|| Inline::Unread("linked data type".into()), Inline::plain),
    })
}
