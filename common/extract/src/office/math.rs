//! Word's equations as LaTeX. A construct that is not listed gives its text in order.

use roxmltree::Node;

use crate::xml::{children, find, name, value};

pub fn latex(node: Node<'_, '_>) -> String {
    let part = |tag| find(node, &[tag]).map(latex).unwrap_or_default();
    let script = |mark, tag| {
        Some(part(tag))
            .filter(|text| !text.is_empty())
            .map_or(String::new(), |text| format!("{mark}{{{text}}}"))
    };
    let joined =
        |parent, separator: &str| children(parent, "e").map(latex).collect::<Vec<_>>().join(separator);
    match name(node) {
        "t" => node.text().unwrap_or_default().to_owned(),
        "f" => format!("\\frac{{{}}}{{{}}}", part("num"), part("den")),
        "sSup" | "sSub" | "sSubSup" => {
            format!("{{{}}}{}{}", part("e"), script('_', "sub"), script('^', "sup"))
        }
        "limLow" => format!("{}{}", part("e"), script('_', "lim")),
        "rad" if part("deg").is_empty() => format!("\\sqrt{{{}}}", part("e")),
        "rad" => format!("\\sqrt[{}]{{{}}}", part("deg"), part("e")),
        "nary" => format!(
            "{}{}{} {}",
            value(node, &["naryPr", "chr"]).unwrap_or("∫"),
            script('_', "sub"),
            script('^', "sup"),
            part("e")
        ),
        "func" => format!("{} {}", part("fName"), part("e")),
        "d" => {
            let mark = |tag, usual| value(node, &["dPr", tag]).unwrap_or(usual);
            format!("{}{}{}", mark("begChr", "("), joined(node, mark("sepChr", "|")), mark("endChr", ")"))
        }
        "m" => {
            let rows: Vec<_> = children(node, "mr").map(|row| joined(row, " & ")).collect();
            format!("\\begin{{matrix}}{}\\end{{matrix}}", rows.join(" \\\\ "))
        }
        _ => node.children().map(latex).collect(),
    }
}
