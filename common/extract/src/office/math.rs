//! Office's equations (OMML) as LaTeX. A construct that is not listed gives its text in order.

use roxmltree::Node;

use crate::model::{self, Style, symbols};
use crate::xml::{attribute, children, find, flag, name, value};

pub fn latex(node: Node<'_, '_>) -> String {
    latex_without(node, &|_| false)
}

/// Without the runs for which `is_hidden` holds.
pub fn latex_without(node: Node<'_, '_>, is_hidden: &dyn Fn(Node<'_, '_>) -> bool) -> String {
    let latex = |inner: Node<'_, '_>| latex_without(inner, is_hidden);
    let part = |tag| find(node, &[tag]).map(latex).unwrap_or_default();
    let script = |mark, tag| match part(tag) {
        text if text.is_empty() => text,
        text => format!("{mark}{{{text}}}"),
    };
    let scripts = || script('_', "sub") + &script('^', "sup");
    let properties = node.children().find(|child| name(*child).ends_with("Pr"));
    let property = |tag| value(properties?, &[tag]);
    let is_on = |tag| properties.and_then(|all| find(all, &[tag])).map(|it| flag(it, "val").unwrap_or(true));
    let joined =
        |parent, tag, separator: &str| children(parent, tag).map(latex).collect::<Vec<_>>().join(separator);
    match name(node) {
        "del" | "moveFrom" | "Fallback" => String::new(),
        tag if tag.ends_with("Pr") => String::new(),
        "r" if is_hidden(node) => String::new(),
        "r" => run(node),
        "f" => match property("type") {
            Some("noBar") => format!("{{{} \\atop {}}}", part("num"), part("den")),
            _ => format!("\\frac{{{}}}{{{}}}", part("num"), part("den")),
        },
        "sSup" | "sSub" | "sSubSup" => format!("{}{}", grouped(part("e")), scripts()),
        "sPre" => format!("{{}}{}{}", scripts(), grouped(part("e"))),
        "limLow" => format!("{}{}", grouped(part("e")), script('_', "lim")),
        "limUpp" => format!("\\overset{{{}}}{{{}}}", part("lim"), part("e")),
        "rad" if part_is_empty(node, "deg") => format!("\\sqrt{{{}}}", part("e")),
        "rad" => format!("\\sqrt[{}]{{{}}}", part("deg"), part("e")),
        "nary" => format!("{}{} {}", property("chr").unwrap_or("∫"), scripts(), part("e")),
        "func" => format!("{} {}", part("fName"), part("e")),
        "acc" => accented(property("chr").unwrap_or("\u{302}"), &part("e")),
        "groupChr" => match (property("chr").unwrap_or("⏟"), property("pos")) {
            ("⏟", _) => format!("\\underbrace{{{}}}", part("e")),
            ("⏞", _) => format!("\\overbrace{{{}}}", part("e")),
            (sign, Some("top")) => format!("\\overset{{{sign}}}{{{}}}", part("e")),
            (sign, _) => format!("\\underset{{{sign}}}{{{}}}", part("e")),
        },
        "bar" if property("pos") == Some("top") => format!("\\overline{{{}}}", part("e")),
        "bar" => format!("\\underline{{{}}}", part("e")),
        "borderBox"
            if ["strikeH", "strikeBLTR", "strikeTLBR"].into_iter().any(|tag| is_on(tag) == Some(true)) =>
        {
            format!("\\cancel{{{}}}", part("e"))
        }
        "borderBox" => format!("\\boxed{{{}}}", part("e")),
        "phant" if is_on("show") == Some(false) => String::new(),
        "d" => {
            let mark = |tag, usual| escaped(property(tag).unwrap_or(usual));
            format!(
                "{}{}{}",
                mark("begChr", "("),
                joined(node, "e", &mark("sepChr", "|")),
                mark("endChr", ")")
            )
        }
        "m" => {
            let rows: Vec<_> = children(node, "mr").map(|row| joined(row, "e", " & ")).collect();
            format!("\\begin{{matrix}}{}\\end{{matrix}}", rows.join(" \\\\ "))
        }
        // In an array of equations, an ampersand is a point of alignment.
        "eqArr" => {
            format!("\\begin{{aligned}}{}\\end{{aligned}}", joined(node, "e", " \\\\ ").replace("\\&", "&"))
        }
        "oMathPara" => joined(node, "oMath", " \\\\ "),
        _ => node.children().map(latex).collect(),
    }
}

fn part_is_empty(node: Node<'_, '_>, tag: &str) -> bool {
    find(node, &[tag]).is_none_or(|part| part.descendants().all(|inner| !matches!(name(inner), "t" | "sym")))
}

fn run(run: Node<'_, '_>) -> String {
    let mut pieces = Vec::new();
    for node in run.descendants().filter(|node| node.parent().is_some_and(|parent| name(parent) != "del")) {
        match name(node) {
            "t" => symbols::add_run(&mut pieces, node.text().unwrap_or_default(), "", Style::default()),
            "sym" => {
                let code = attribute(node, "char").and_then(|code| u32::from_str_radix(code, 16).ok());
                let sign = String::from_iter(code.and_then(char::from_u32));
                symbols::add_run(
                    &mut pieces,
                    &sign,
                    attribute(node, "font").unwrap_or_default(),
                    Style::default(),
                );
            }
            _ => {}
        }
    }
    let text = escaped(&model::words(&pieces));
    let property = |tag| children(run, "rPr").find_map(|properties| find(properties, &[tag]));
    let command = match property("scr").and_then(|script| attribute(script, "val")) {
        _ if text.trim().is_empty() => return text,
        _ if property("nor").is_some_and(|normal| flag(normal, "val") != Some(false)) => "text",
        Some("double-struck") => "mathbb",
        Some("script") => "mathcal",
        Some("fraktur") => "mathfrak",
        _ => return text,
    };
    format!("\\{command}{{{text}}}")
}

fn escaped(text: &str) -> String {
    let mut latex = String::new();
    for c in text.chars() {
        match c {
            '{' | '}' | '%' | '#' | '&' | '_' | '$' => latex.extend(['\\', c]),
            '\\' => latex += "\\backslash ",
            '^' => latex += "\\^{}",
            _ => latex.push(c),
        }
    }
    latex
}

/// `base` as one term, to which a script can be attached.
fn grouped(base: String) -> String {
    if base.chars().count() == 1 { base } else { format!("{{{base}}}") }
}

fn accented(accent: &str, base: &str) -> String {
    let command = match accent {
        "\u{302}" | "^" => "hat",
        "\u{303}" | "~" => "tilde",
        "\u{304}" | "\u{305}" | "¯" => "bar",
        "\u{307}" => "dot",
        "\u{308}" => "ddot",
        "\u{30c}" => "check",
        "\u{306}" => "breve",
        "\u{301}" => "acute",
        "\u{300}" => "grave",
        "\u{20d7}" | "\u{20d1}" | "→" => "vec",
        _ => return format!("\\overset{{{accent}}}{{{base}}}"),
    };
    format!("\\{command}{{{base}}}")
}
