//! What a paragraph and its runs inherit, by their level, from a shape, a layout and a master.

use roxmltree::Node;

use super::bullets::Bullet;
use crate::xml::{attribute, find, name};

pub const LEVELS: usize = 9;

/// An `a:lstStyle`, or one of a master's text styles.
#[derive(Debug, Default, Clone)]
pub struct ListStyle([ParagraphStyle; LEVELS]);

/// What is `None` is inherited.
#[derive(Debug, Default, Clone)]
pub struct ParagraphStyle {
    pub bullet: Option<Bullet>,
    pub bullet_font: Option<String>,
    pub run: RunStyle,
}

/// Bold and italics are not here: inherited, they are a template's look, and stress nothing.
#[derive(Debug, Default, Clone)]
pub struct RunStyle {
    pub is_struck: Option<bool>,
    pub is_underlined: Option<bool>,
    /// Above zero for raised text, and below it for lowered text.
    pub baseline: Option<f64>,
    pub font: Option<String>,
    /// The font of the characters in the private use area.
    pub symbol_font: Option<String>,
    /// Whether an outline, a highlight or an effect would show white text.
    pub is_set_off: bool,
}

impl ListStyle {
    pub fn read(list: Option<Node<'_, '_>>) -> ListStyle {
        let mut style = ListStyle::default();
        for properties in list.iter().flat_map(Node::children) {
            let level = name(properties).strip_prefix("lvl").and_then(|rest| rest.strip_suffix("pPr"));
            if let Some(level @ 1..=LEVELS) = level.and_then(|level| level.parse().ok()) {
                style.0[level - 1] = ParagraphStyle::read(properties);
                style.0[level - 1].run = RunStyle::read(find(properties, &["defRPr"]));
            }
        }
        style
    }

    pub fn inheriting(mut self, parent: &ListStyle) -> ListStyle {
        for (level, parent) in self.0.iter_mut().zip(&parent.0) {
            level.inherit(parent);
        }
        self
    }

    /// The style of a paragraph at `level`, which counts from 0, whose `a:pPr` is `properties`.
    pub fn paragraph(&self, level: usize, properties: Option<Node<'_, '_>>) -> ParagraphStyle {
        let mut style = properties.map(ParagraphStyle::read).unwrap_or_default();
        style.inherit(&self.0[level.min(LEVELS - 1)]);
        style
    }
}

impl ParagraphStyle {
    fn read(properties: Node<'_, '_>) -> ParagraphStyle {
        let follows_text = find(properties, &["buFontTx"]).map(|_| String::new());
        ParagraphStyle {
            bullet: properties.children().find_map(Bullet::read),
            bullet_font: typeface(properties, "buFont").or(follows_text),
            run: RunStyle::default(),
        }
    }

    fn inherit(&mut self, parent: &ParagraphStyle) {
        fill(&mut self.bullet, &parent.bullet);
        fill(&mut self.bullet_font, &parent.bullet_font);
        self.run.inherit(&parent.run);
    }
}

impl RunStyle {
    pub fn read(properties: Option<Node<'_, '_>>) -> RunStyle {
        let Some(properties) = properties else { return RunStyle::default() };
        RunStyle {
            is_struck: attribute(properties, "strike").map(|strike| strike != "noStrike"),
            is_underlined: attribute(properties, "u").map(|line| line != "none"),
            // The strict format writes `30%` for `30000`.
            baseline: attribute(properties, "baseline")
                .and_then(|rise| rise.trim_end_matches('%').parse().ok()),
            font: typeface(properties, "latin"),
            symbol_font: typeface(properties, "sym"),
            is_set_off: has_effect(properties)
                || find(properties, &["highlight"]).is_some()
                || find(properties, &["ln"]).is_some_and(|outline| find(outline, &["noFill"]).is_none()),
        }
    }

    pub fn inherit(&mut self, parent: &RunStyle) {
        fill(&mut self.is_struck, &parent.is_struck);
        fill(&mut self.is_underlined, &parent.is_underlined);
        fill(&mut self.baseline, &parent.baseline);
        fill(&mut self.font, &parent.font);
        fill(&mut self.symbol_font, &parent.symbol_font);
        self.is_set_off |= parent.is_set_off;
    }
}

/// Whether `properties` give a shadow, a glow or a relief.
pub fn has_effect(properties: Node<'_, '_>) -> bool {
    let mut effects =
        properties.children().filter(|list| matches!(name(*list), "effectLst" | "effectDag" | "sp3d"));
    effects.any(|list| list.first_element_child().is_some())
}

fn fill<T: Clone>(property: &mut Option<T>, inherited: &Option<T>) {
    if property.is_none() {
        property.clone_from(inherited);
    }
}

fn typeface(properties: Node<'_, '_>, font: &str) -> Option<String> {
    attribute(find(properties, &[font])?, "typeface").map(str::to_owned)
}
