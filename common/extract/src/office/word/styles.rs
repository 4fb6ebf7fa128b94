//! The formatting that bears on what a text says, and the styles from which it is inherited.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use roxmltree::Node;

use super::ground::{is_shaded, is_white};
use super::{count, switch};
use crate::model::paragraphs::{Role, is_monospaced};
use crate::model::{Position, Style};
use crate::xml::{attribute, children, find, flag, name, number, value};

/// Styles may be based on one another in a circle.
const MAX_INHERITANCE: usize = 20;
/// The outline level of body text.
const NO_OUTLINE: u32 = 9;
/// How far back the text is looked for from which a run is moved up or down.
const MAX_MOVED_RUNS: usize = 12;
const EFFECTS: [&str; 7] = ["outline", "shadow", "emboss", "imprint", "glow", "textOutline", "textFill"];

#[derive(Debug, Default, Clone)]
pub struct RunFormat {
    bold: Option<bool>,
    italic: Option<bool>,
    struck: Option<bool>,
    underlined: Option<bool>,
    hidden: Option<bool>,
    position: Option<Position>,
    /// How far the text is moved up, and its size, in half points.
    rise: Option<f32>,
    size: Option<f32>,
    font: Option<Rc<str>>,
    is_code: bool,
    white: Option<bool>,
    /// Whether shading, a highlight or an effect would show white text.
    is_set_off: bool,
}

#[derive(Debug, Default, Clone)]
pub struct ParagraphFormat {
    pub style: Option<Rc<str>>,
    pub role: Option<Role>,
    pub list: Option<u32>,
    pub list_level: Option<u32>,
    pub run: RunFormat,
}

#[derive(Default)]
pub struct Styles {
    by_id: HashMap<String, ParagraphFormat>,
    /// The ids of the styles of tables that shade no cell.
    unshaded_tables: HashSet<String>,
    usual: ParagraphFormat,
    /// What a run has where no style says otherwise.
    defaults: RunFormat,
}

impl RunFormat {
    pub fn read(owner: Node<'_, '_>) -> RunFormat {
        let Some(properties) = run_properties(owner) else { return RunFormat::default() };
        let (single, double) = (switch(properties, "strike"), switch(properties, "dstrike"));
        let fonts = find(properties, &["rFonts"]);
        // A theme's font is never a symbol font, and overrules the one that is named.
        let font = fonts.and_then(|fonts| {
            ["asciiTheme", "ascii", "hAnsi"].iter().find_map(|kind| attribute(fonts, kind))
        });
        let half_points = |tag| number(find(properties, &[tag])?, "val");
        RunFormat {
            bold: switch(properties, "b"),
            italic: switch(properties, "i"),
            struck: single.max(double),
            underlined: value(properties, &["u"]).map(|line| line != "none"),
            hidden: switch(properties, "vanish"),
            position: value(properties, &["vertAlign"]).map(|position| match position {
                "superscript" => Position::Superscript,
                "subscript" => Position::Subscript,
                _ => Position::Baseline,
            }),
            rise: half_points("position"),
            size: half_points("sz"),
            font: font.map(Rc::from),
            is_code: false,
            white: value(properties, &["color"]).map(is_white),
            is_set_off: is_shaded(properties)
                || value(properties, &["highlight"])
                    .is_some_and(|colour| !matches!(colour, "none" | "white"))
                || properties
                    .children()
                    .any(|effect| EFFECTS.contains(&name(effect)) && flag(effect, "val") != Some(false)),
        }
    }

    fn over(self, base: &RunFormat) -> RunFormat {
        RunFormat {
            bold: self.bold.or(base.bold),
            italic: self.italic.or(base.italic),
            struck: self.struck.or(base.struck),
            underlined: self.underlined.or(base.underlined),
            hidden: self.hidden.or(base.hidden),
            position: self.position.or(base.position),
            rise: self.rise.or(base.rise),
            size: self.size.or(base.size),
            font: self.font.or_else(|| base.font.clone()),
            is_code: self.is_code || base.is_code,
            white: self.white.or(base.white),
            is_set_off: self.is_set_off || base.is_set_off,
        }
    }

    pub fn is_hidden(&self) -> bool {
        self.hidden == Some(true)
    }

    pub fn is_bare_white(&self) -> bool {
        self.white == Some(true) && !self.is_set_off
    }

    fn size(&self) -> f32 {
        self.size.unwrap_or(20.0)
    }

    pub fn font(&self) -> &str {
        self.font.as_deref().unwrap_or_default()
    }

    pub fn style(&self) -> Style {
        Style {
            bold: self.bold == Some(true),
            italic: self.italic == Some(true),
            struck: self.struck == Some(true),
            underlined: self.underlined == Some(true),
            code: self.is_code,
            position: self.position.unwrap_or_default(),
        }
    }
}

impl ParagraphFormat {
    /// The `pPr` of `owner`.
    fn read(owner: Node<'_, '_>) -> ParagraphFormat {
        let Some(properties) = find(owner, &["pPr"]) else { return ParagraphFormat::default() };
        let list = find(properties, &["numPr"]);
        ParagraphFormat {
            role: count(properties, "outlineLvl")
                .map(|level| if level < NO_OUTLINE { Role::Heading(level as usize + 1) } else { Role::Text }),
            list: list.and_then(|list| count(list, "numId")),
            list_level: list.and_then(|list| count(list, "ilvl")),
            // A frame may lie over anything.
            run: RunFormat {
                is_set_off: is_shaded(properties) || find(properties, &["framePr"]).is_some(),
                ..RunFormat::default()
            },
            style: None,
        }
    }

    fn over(self, base: &ParagraphFormat) -> ParagraphFormat {
        ParagraphFormat {
            style: self.style.or_else(|| base.style.clone()),
            role: self.role.or(base.role),
            list: self.list.or(base.list),
            list_level: self.list_level.or(base.list_level),
            run: self.run.over(&base.run),
        }
    }
}

impl Styles {
    pub fn read(root: Node<'_, '_>) -> Styles {
        let nodes: HashMap<_, _> =
            children(root, "style").filter_map(|style| Some((attribute(style, "styleId")?, style))).collect();
        let defaults = find(root, &["docDefaults", "rPrDefault"]).map(RunFormat::read).unwrap_or_default();
        let mut styles = Styles { defaults, ..Styles::default() };
        for (id, node) in &nodes {
            let lineage =
                std::iter::successors(Some(*node), |style| nodes.get(value(*style, &["basedOn"])?).copied());
            let is_unshaded = |style: Node<'_, '_>| !style.descendants().any(is_shaded);
            if attribute(*node, "type") == Some("table")
                && lineage.clone().take(MAX_INHERITANCE).all(is_unshaded)
            {
                styles.unshaded_tables.insert((*id).to_owned());
            }
            let named = ParagraphFormat { style: Some(Rc::from(*id)), ..ParagraphFormat::default() };
            let format =
                lineage.take(MAX_INHERITANCE).fold(named, |format, base| format.over(&defined_by(base)));
            if attribute(*node, "type") == Some("paragraph") && flag(*node, "default") == Some(true) {
                styles.usual = format.clone();
            }
            styles.by_id.insert((*id).to_owned(), format);
        }
        styles.usual.run = styles.usual.run.over(&styles.defaults);
        styles
    }

    /// A style that the file does not define may be one of Word's own, which shade their headers.
    pub fn shades_cells(&self, table_style: &str) -> bool {
        !self.unshaded_tables.contains(table_style)
    }

    pub fn list_of(&self, style: &str) -> Option<u32> {
        self.by_id.get(style)?.list
    }

    pub fn of_paragraph(&self, paragraph: Node<'_, '_>) -> ParagraphFormat {
        let id = value(paragraph, &["pPr", "pStyle"]);
        let style = id.and_then(|id| self.by_id.get(id));
        let mut format = ParagraphFormat::read(paragraph).over(style.unwrap_or(&self.usual));
        // Word knows its built-in styles even where a file does not define them.
        if let (None, Some(id)) = (style, id) {
            format.role = Role::of_style(id).or(format.role);
        }
        format.run = format.run.over(&self.defaults);
        // Emphasis that a style gives to a whole paragraph stresses nothing.
        (format.run.bold, format.run.italic, format.run.is_code) = (None, None, false);
        format
    }

    /// `owner` is a run, or the properties of a paragraph for its mark.
    pub fn of_run(&self, owner: Node<'_, '_>, paragraph: &RunFormat) -> RunFormat {
        let style =
            run_properties(owner).and_then(|properties| self.by_id.get(value(properties, &["rStyle"])?));
        let mut inherited = style.map(|style| style.run.clone()).unwrap_or_default();
        // Between a paragraph's style and a character's, these properties toggle.
        for (of_character, of_paragraph) in
            [(&mut inherited.hidden, paragraph.hidden), (&mut inherited.struck, paragraph.struck)]
        {
            *of_character = Some(of_character.unwrap_or(false) != of_paragraph.unwrap_or(false));
        }
        let mut format = RunFormat::read(owner).over(&inherited.over(paragraph));
        format.is_code |= is_monospaced(format.font()) && format.font() != self.usual.run.font();
        format
    }

    /// Documents that were made from a PDF have no superscripts, but small text that is moved up from the text before it.
    pub fn of_run_in_line(&self, run: Node<'_, '_>, paragraph: &RunFormat) -> RunFormat {
        let mut format = self.of_run(run, paragraph);
        let Some(rise) = format.rise.filter(|_| format.position.is_none()) else { return format };
        let earlier = run.prev_siblings().skip(1).take(MAX_MOVED_RUNS).filter(|node| name(*node) == "r");
        let base = earlier.map(|run| self.of_run(run, paragraph)).find(|base| base.rise != format.rise);
        if let Some(base) = base.filter(|base| format.size() <= 0.8 * base.size()) {
            format.position = match (rise - base.rise.unwrap_or(0.0)) / base.size() {
                0.2.. => Some(Position::Superscript),
                ..=-0.08 => Some(Position::Subscript),
                _ => None,
            };
        }
        format
    }
}

/// The `rPr` of `owner`. A run of a formula has one for its mathematics first.
fn run_properties<'a, 'x>(owner: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    children(owner, "rPr").last()
}

fn defined_by(style: Node<'_, '_>) -> ParagraphFormat {
    let mut format = ParagraphFormat::read(style);
    format.run = RunFormat::read(style).over(&format.run);
    let named = value(style, &["name"]).or(attribute(style, "styleId")).and_then(Role::of_style);
    format.role = named.or(format.role);
    format.run.is_code = named == Some(Role::Code);
    format
}
