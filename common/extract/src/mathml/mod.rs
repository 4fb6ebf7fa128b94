//! MathML as LaTeX. An element that is not listed gives its children in order.

mod symbols;
#[cfg(test)]
mod tests;

use common::text::one_line;
use symbols::{accent, styled, symbol};

use crate::xml;

/// An element of a formula, whether it was read from XML, from HTML or from a renderer's output.
#[derive(Debug, Default, Clone)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

/// `None` if `xml` is damaged, or has no `math` element that shows something.
pub fn latex(xml: &str) -> Option<String> {
    let document = xml::parse(xml).ok()?;
    let math = xml::descendants(document.root(), "math").next()?;
    Element::of_xml(math).latex()
}

impl Element {
    pub fn new(name: &str, children: Vec<Element>) -> Element {
        Element { name: name.to_owned(), children, ..Element::default() }
    }

    pub fn token(name: &str, text: impl Into<String>) -> Element {
        Element { name: name.to_owned(), text: text.into(), ..Element::default() }
    }

    pub fn of_xml(node: roxmltree::Node<'_, '_>) -> Element {
        Element {
            name: xml::name(node).to_owned(),
            attributes: node.attributes().map(|found| (found.name().into(), found.value().into())).collect(),
            text: node.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect(),
            children: node.children().filter(|child| child.is_element()).map(Element::of_xml).collect(),
        }
    }

    /// The author's own source, where the formula carries it. `None` if the formula shows nothing.
    pub fn latex(&self) -> Option<String> {
        let latex = self.source().map_or_else(|| self.write(), str::to_owned);
        Some(latex.trim().to_owned()).filter(|latex| !latex.is_empty())
    }

    fn source(&self) -> Option<&str> {
        let is_tex = |note: &&Element| {
            let encoding = note.attribute("encoding").unwrap_or_default().to_lowercase();
            note.name == "annotation" && encoding.ends_with("tex") && !note.text.trim().is_empty()
        };
        match &self.children[..] {
            [only] if only.name == "semantics" => only.children.iter().find(is_tex).map(|note| &*note.text),
            _ => None,
        }
    }

    fn attribute(&self, wanted: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.trim())
    }

    fn part(&self, at: usize) -> String {
        self.children.get(at).map(Element::write).unwrap_or_default()
    }

    fn row(&self) -> String {
        joined(self.children.iter().map(Element::write))
    }

    fn write(&self) -> String {
        match &*self.name {
            "mi" | "mn" | "mo" | "ci" | "cn" | "csymbol" => joined([self.term(), self.row()]),
            "mtext" => joined([words(&self.text), self.row()]),
            "ms" => words(&format!("\"{}\"", self.text)),
            "mglyph" => words(self.attribute("alt").unwrap_or_default()),
            "mspace" if self.attribute("linebreak") == Some("newline") => " \\\\ ".to_owned(),
            "mspace" if self.attribute("width").is_some_and(is_wide) => "\\quad".to_owned(),
            "mphantom" | "annotation" | "annotation-xml" | "none" | "mprescripts" => String::new(),
            "semantics" | "maction" => self.part(0),
            "mfrac" if self.attribute("linethickness").is_some_and(|width| length(width) == Some(0.0)) => {
                format!("{{{} \\atop {}}}", self.part(0), self.part(1))
            }
            "mfrac" => format!("\\frac{{{}}}{{{}}}", self.part(0), self.part(1)),
            "msqrt" => format!("\\sqrt{{{}}}", self.row()),
            "mroot" => format!("\\sqrt[{}]{{{}}}", self.part(1), self.part(0)),
            "msub" => scripted(self.part(0), &self.part(1), ""),
            "msup" => scripted(self.part(0), "", &self.part(1)),
            "msubsup" => scripted(self.part(0), &self.part(1), &self.part(2)),
            "munder" => stacked(self.part(0), self.children.get(1), None),
            "mover" => stacked(self.part(0), None, self.children.get(1)),
            "munderover" => stacked(self.part(0), self.children.get(1), self.children.get(2)),
            "mmultiscripts" => self.multiscripts(),
            "mfenced" => self.fenced(),
            "menclose" => self.enclosed(),
            "mtable" => self.table(),
            "apply" => self.applied(),
            _ => joined([self.term(), self.row()]),
        }
    }

    /// A name, a number or an operator.
    fn term(&self) -> String {
        const FUNCTIONS: &str = "arccos arcsin arctan arg cos cosh cot coth csc deg det dim exp gcd inf ker lg lim \
                                 liminf limsup ln log max min Pr sec sin sinh sup tan tanh";
        let text = one_line(&self.text);
        if FUNCTIONS.split(' ').any(|name| name == text) {
            return format!("\\{text}");
        }
        let latex = joined(text.chars().map(symbol));
        let is_word = text.len() > 1 && text.chars().all(|c| c.is_ascii_alphabetic());
        match self.attribute("mathvariant").and_then(styled) {
            Some(command) if !latex.is_empty() => format!("{command}{{{latex}}}"),
            _ if is_word => format!("\\mathrm{{{latex}}}"),
            _ => latex,
        }
    }

    fn multiscripts(&self) -> String {
        let mut sides = self.children.get(1..).unwrap_or_default().split(|child| child.name == "mprescripts");
        let mut scripts = || -> Vec<String> {
            let script = |pair: &[Element]| {
                let upper = pair.get(1).map(Element::write).unwrap_or_default();
                scripted(String::new(), &pair[0].write(), &upper)
            };
            sides.next().unwrap_or_default().chunks(2).map(script).collect()
        };
        let after = scripts().concat();
        let before = scripts().concat();
        format!("{before}{}{}", self.part(0), after.strip_prefix("{}").unwrap_or(&after))
    }

    fn fenced(&self) -> String {
        let fence = |name, usual| joined(self.attribute(name).unwrap_or(usual).chars().map(symbol));
        let separators: Vec<_> =
            self.attribute("separators").unwrap_or(",").chars().filter(|c| !c.is_whitespace()).collect();
        let mut parts = vec![fence("open", "(")];
        for (at, child) in self.children.iter().enumerate() {
            if at > 0 {
                parts.extend(separators.get(at - 1).or(separators.last()).map(|c| symbol(*c)));
            }
            parts.push(child.write());
        }
        parts.push(fence("close", ")"));
        joined(parts)
    }

    fn enclosed(&self) -> String {
        let command = match self.attribute("notation").unwrap_or("longdiv") {
            notation if notation.contains("strike") => "cancel",
            "top" | "longdiv" => "overline",
            "bottom" => "underline",
            "radical" => "sqrt",
            _ => "boxed",
        };
        format!("\\{command}{{{}}}", self.row())
    }

    fn table(&self) -> String {
        let row = |row: &Element| {
            let mut cells: Vec<_> = row.children.iter().map(Element::write).collect();
            // The first cell of a labelled row is the equation's number.
            let label = (row.name == "mlabeledtr" && !cells.is_empty()).then(|| cells.remove(0));
            cells.join(" & ") + &label.map(|label| format!(" \\qquad {label}")).unwrap_or_default()
        };
        let rows: Vec<_> = self.children.iter().map(row).collect();
        match &rows[..] {
            [only] if !only.contains(" & ") => only.clone(),
            _ => format!("\\begin{{matrix}} {} \\end{{matrix}}", rows.join(" \\\\ ")),
        }
    }

    /// Content MathML, as a call of its operator.
    fn applied(&self) -> String {
        let Some((operator, operands)) = self.children.split_first() else { return String::new() };
        let name = match operator.write() {
            name if name.is_empty() => format!("\\mathrm{{{}}}", operator.name),
            name => name,
        };
        format!("{name}({})", operands.iter().map(Element::write).collect::<Vec<_>>().join(", "))
    }

    /// The text of a token, also within rows that hold nothing else.
    fn sign(&self) -> &str {
        match &self.children[..] {
            [only] => only.sign(),
            _ => self.text.trim(),
        }
    }
}

fn length(text: &str) -> Option<f32> {
    text.trim_end_matches(char::is_alphabetic).parse().ok()
}

fn is_wide(width: &str) -> bool {
    width.ends_with("em") && length(width).is_some_and(|ems| ems >= 0.5)
}

/// With a space wherever a command would run into a letter.
fn joined(parts: impl IntoIterator<Item = String>) -> String {
    let mut latex = String::new();
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        let word = latex.bytes().rev().take(32).take_while(u8::is_ascii_alphabetic).count();
        if word > 0 && latex[..latex.len() - word].ends_with('\\') && part.starts_with(char::is_alphanumeric)
        {
            latex.push(' ');
        }
        latex += &part;
    }
    latex
}

fn words(text: &str) -> String {
    if text.trim().is_empty() {
        return if text.is_empty() { "" } else { "\\ " }.to_owned();
    }
    let mut latex = "\\text{".to_owned();
    for c in text.chars() {
        match c {
            '{' | '}' | '$' | '%' | '&' | '#' | '_' => latex.extend(['\\', c]),
            '\\' => latex += "\\textbackslash ",
            _ if c.is_whitespace() => latex.push(' '),
            _ => latex.push(c),
        }
    }
    latex + "}"
}

fn scripted(base: String, lower: &str, upper: &str) -> String {
    let is_atom = base.chars().count() == 1
        || base.trim_start_matches('\\').chars().all(char::is_alphabetic) && base.starts_with('\\')
        || base.ends_with([')', ']'])
        || base.starts_with("\\underbrace")
        || base.starts_with("\\overbrace");
    let mut latex = if is_atom { base } else { format!("{{{base}}}") };
    for (mark, script) in [('_', lower), ('^', upper)] {
        match script {
            "" => {}
            _ if mark == '^' && script.chars().all(|c| c == '\'') => latex += script,
            _ => latex += &format!("{mark}{{{script}}}"),
        }
    }
    latex
}

/// Limits under and over an operator are scripts in LaTeX, and accents are commands.
fn stacked(mut base: String, under: Option<&Element>, over: Option<&Element>) -> String {
    const OPERATORS: [&str; 13] = [
        "\\sum",
        "\\prod",
        "\\coprod",
        "\\int",
        "\\iint",
        "\\oint",
        "\\big",
        "\\lim",
        "\\max",
        "\\min",
        "\\sup",
        "\\underbrace",
        "\\overbrace",
    ];
    let written = |script: Option<&Element>| script.map(Element::write).unwrap_or_default();
    let has_accent = over.is_some_and(|over| accent(over.sign(), true).is_some());
    if !has_accent && OPERATORS.iter().any(|operator| base.starts_with(operator)) {
        return scripted(base, &written(under), &written(over));
    }
    for (script, is_over) in [(under, false), (over, true)] {
        let Some(script) = script else { continue };
        base = match accent(script.sign(), is_over) {
            Some(command) => format!("{command}{{{base}}}"),
            None if is_over => format!("\\overset{{{}}}{{{base}}}", script.write()),
            None => format!("\\underset{{{}}}{{{base}}}", script.write()),
        };
    }
    base
}
