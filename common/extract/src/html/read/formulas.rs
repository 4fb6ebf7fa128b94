//! Formulas, once each, as LaTeX: the author's source where the page has it, and else what was rendered from it.

use dom_query::NodeRef;
use percent_encoding::percent_decode_str;

use super::rendered;
use super::tex::looks_like_tex;
use crate::html::dom::{Element, attribute, find, name_words, selector, tag};
use crate::html::tree::{Kind, Part};
use crate::mathml;

const SOURCES: [&str; 5] = ["data-latex", "data-tex", "data-math", "data-formula", "data-entry"];

pub fn read(element: &Element<'_>) -> Option<Part> {
    let node = &element.node;
    if element.tag == *"img" {
        return image(element).map(|latex| formula(&latex, element.class.contains("display")));
    }
    // MathJax 2 leaves its source in a script, after a preview and the rendering.
    let is_mathjax = element.classes().any(|class| class.starts_with("MathJax") || class.starts_with("MJXc"));
    let following = std::iter::successors(node.next_sibling(), NodeRef::next_sibling);
    let mut following = following.filter(|next| next.is_element() || next.is_nonempty_text()).take(2);
    if is_mathjax && following.any(|next| attribute(&next, "type").starts_with("math/")) {
        return Some(Part::default());
    }
    let is_rendering = matches!(&*element.tag, "math" | "mjx-container")
        || element.tag.ends_with(":math")
        || element.has_class(&["katex", "katex-display", "mwe-math-element", "MathJax_Display"])
            && is_whole(element)
        || is_mathjax && node.has_attr("data-mathml");
    let stated = source(node).filter(|_| is_rendering || is_named(element));
    if !is_rendering && stated.is_none() {
        return None;
    }
    let displayed = selector!(
        "[display=block], [display=true], .katex-display, .MathJax_Display, .math-block, .math-display"
    );
    let is_display = node.is_match(displayed) || find(node, displayed).is_some();
    Some(match stated.or_else(|| latex_within(element)) {
        Some(latex) => formula(&latex, is_display),
        None if element.tag == *"math" => Part::default(),
        None => Part::unread("formula"),
    })
}

pub fn script(script: &Element<'_>) -> Option<Part> {
    let kind = script.attribute("type");
    let source = match kind.strip_prefix("math/")? {
        notation if notation.starts_with("mml") => mathml::latex(&script.node.text())?,
        _ => script.node.text().to_string(),
    };
    Some(formula(&source, kind.contains("display")))
}

pub fn formula(source: &str, mut is_display: bool) -> Part {
    // On one line, a comment would take the rest of the formula.
    let uncommented = |line: &str| {
        let comment = line.match_indices('%').find(|(at, _)| !line[..*at].ends_with('\\'));
        line[..comment.map_or(line.len(), |(at, _)| at)].to_owned()
    };
    let lines: Vec<_> = source.trim().lines().collect();
    let source = if lines.len() > 1 {
        lines.into_iter().map(uncommented).collect::<Vec<_>>().join(" ")
    } else {
        lines.concat()
    };
    let mut latex = source.trim();
    for (start, end) in [
        ("$$", "$$"),
        ("\\[", "\\]"),
        ("$", "$"),
        ("\\(", "\\)"),
        ("{\\displaystyle", "}"),
        ("{\\textstyle", "}"),
    ] {
        if let Some(inner) = latex
            .strip_prefix(start)
            .and_then(|rest| rest.strip_suffix(end))
            .filter(|inner| is_balanced(inner))
        {
            is_display |= matches!(start, "$$" | "\\[");
            latex = inner.trim();
        }
    }
    if latex.is_empty() {
        return Part::default();
    }
    Part::leaf(Kind::Formula { latex: latex.to_owned(), is_display })
}

fn is_balanced(latex: &str) -> bool {
    let latex = latex.replace("\\{", "").replace("\\}", "");
    let depth = latex.chars().try_fold(0_usize, |depth, c| match c {
        '{' => Some(depth + 1),
        '}' => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}

/// Some sites give the class to TeX that is yet to be rendered.
fn is_whole(element: &Element<'_>) -> bool {
    element.node.first_element_child().is_some()
}

fn is_named(element: &Element<'_>) -> bool {
    let names = name_words(&element.class);
    names.iter().any(|word| ["math", "tex", "latex", "katex", "equation", "formula"].contains(&&**word))
}

fn source(node: &NodeRef<'_>) -> Option<String> {
    SOURCES.iter().map(|name| attribute(node, name)).find(|source| !source.is_empty() && source != "true")
}

fn latex_within(element: &Element<'_>) -> Option<String> {
    let node = &element.node;
    let is_math = |node: &NodeRef<'_>| local_name(node) == "math";
    let math = [*node].into_iter().chain(node.descendants_it()).find(is_math);
    // MathJax 4 keeps the source on its rendering.
    let rendering = find(node, selector!("mjx-math, [data-mml-node=math]"));
    rendering
        .and_then(|rendering| source(&rendering))
        .or_else(|| of_mathml(&math?))
        .or_else(|| mathml::latex(&element.attribute("data-mathml")))
        .or_else(|| rendered::mathjax(&rendering?)?.latex())
        .or_else(|| rendered::katex(&find(node, selector!(".katex-html"))?)?.latex())
        .or_else(|| Some(attribute(&find(node, selector!("img[alt]"))?, "alt")))
}

fn of_mathml(math: &NodeRef<'_>) -> Option<String> {
    // In a book, `alttext` is often the formula as it is spoken.
    let alternative = attribute(math, "alttext");
    let is_source = looks_like_tex(&alternative) || attribute(math, "class").contains("ltx_Math");
    let is_annotated = find(math, selector!("annotation[encoding$=tex]")).is_some();
    if is_source && !is_annotated && !alternative.is_empty() {
        return Some(alternative);
    }
    source(math).or_else(|| element_of(math).latex()).or(Some(alternative).filter(|text| !text.is_empty()))
}

fn local_name(node: &NodeRef<'_>) -> String {
    tag(node).rsplit(':').next().unwrap_or_default().to_owned()
}

fn element_of(node: &NodeRef<'_>) -> mathml::Element {
    mathml::Element {
        name: local_name(node),
        attributes: node
            .attrs()
            .iter()
            .map(|found| (found.name.local.to_string(), found.value.to_string()))
            .collect(),
        text: node.immediate_text().to_string(),
        children: node.element_children().iter().map(element_of).collect(),
    }
}

/// A picture of a formula has the source in its description, or in the address of the service that drew it.
fn image(image: &Element<'_>) -> Option<String> {
    let alt = image.attribute("alt");
    let mut around = [image.node].into_iter().chain(image.node.ancestors_it(Some(2)));
    let is_marked = around.any(|node| {
        node.is_match(selector!(
            ".math, .latex, img.tex, .ql-img-inline-formula, .ql-img-displayed-equation, img[class*=mwe-math]"
        ))
    });
    let has_command = alt.contains('\\') && looks_like_tex(&alt) && alt.contains(['{', '^', '_', '=', '$']);
    if !alt.is_empty() && (is_marked || has_command || alt.starts_with('$') && alt.ends_with('$')) {
        return Some(alt);
    }
    let address = image.attribute("src");
    let (path, query) = address.split_once('?').unwrap_or((&address, ""));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    if ["codecogs.com", "mimetex", "mathtex"].iter().any(|service| path.contains(service)) {
        return Some(decoded(query).replace("&space;", " ").replace("&plus;", "+"))
            .filter(|latex| !latex.is_empty());
    }
    let is_source =
        |name: &str| matches!(name, "latex" | "tex" | "math") || name == "chl" && query.contains("cht=tx");
    let parameter = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| is_source(name));
    let last = decoded(path.rsplit('/').next().unwrap_or_default());
    let in_path = Some(last).filter(|last| last.contains('{') && last.contains('\\') && looks_like_tex(last));
    parameter.map(|(_, latex)| latex.into_owned()).or(in_path)
}
