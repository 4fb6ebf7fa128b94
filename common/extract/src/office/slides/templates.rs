//! Layouts and masters, from which a slide's placeholders take their places and their styles.

use std::collections::HashMap;
use std::rc::Rc;

use roxmltree::Node;

use super::geometry::Rectangle;
use super::ground::{Ground, Scheme};
use crate::Outcome;
use crate::office::drawing::ListStyle;
use crate::package::{Package, Relations};
use crate::xml::{attribute, descendants, find, flag, number, parse};

/// The templates that have been read, by their parts.
#[derive(Default)]
pub struct Templates(HashMap<String, Rc<Template>>);

/// A master, or a layout together with what it inherits from its master.
#[derive(Default)]
pub struct Template {
    /// The parts whose own shapes are drawn on a slide.
    pub shown_parts: Vec<String>,
    pub ground: Ground,
    placeholders: Vec<Placeholder>,
    master: Option<Rc<Template>>,
    /// The styles that a master has for all titles and for all bodies.
    title_style: ListStyle,
    body_style: ListStyle,
}

struct Placeholder {
    kind: String,
    index: u32,
    inherited: Inherited,
}

#[derive(Default, Clone)]
pub struct Inherited {
    pub bounds: Option<Rectangle>,
    pub style: ListStyle,
    pub is_painted: bool,
}

/// The `p:ph` of a shape, a picture or a frame that is a placeholder.
pub fn placeholder<'a, 'x>(shape: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    find(shape.first_element_child()?, &["nvPr", "ph"])
}

/// The type of the master's placeholder that `placeholder` descends from.
pub fn family<'a>(placeholder: Node<'a, '_>) -> &'a str {
    family_of(kind(placeholder))
}

fn kind<'a>(placeholder: Node<'a, '_>) -> &'a str {
    attribute(placeholder, "type").unwrap_or("obj")
}

fn family_of(kind: &str) -> &str {
    match kind {
        "title" | "ctrTitle" => "title",
        "dt" | "ftr" | "hdr" | "sldNum" | "sldImg" => kind,
        _ => "body",
    }
}

impl Templates {
    /// The layout of the slide that has `relations`, or an empty one.
    pub fn layout(&mut self, package: &mut Package<'_>, relations: &Relations) -> Outcome<Rc<Template>> {
        Ok(self.related(package, relations, "slideLayout")?.unwrap_or_default())
    }

    fn related(
        &mut self,
        package: &mut Package<'_>,
        relations: &Relations,
        kind: &str,
    ) -> Outcome<Option<Rc<Template>>> {
        let Some(part) = relations.of_type(kind).find(|part| package.has(part)) else { return Ok(None) };
        if !self.0.contains_key(part) {
            let relations = package.relations(part)?;
            let master =
                if kind == "slideLayout" { self.related(package, &relations, "slideMaster")? } else { None };
            let source = package.text(part)?;
            let document = parse(&source)?;
            let root = document.root_element();
            let ground = match &master {
                Some(master) => master.ground.clone(),
                None => Ground::of_scheme(Scheme::new(
                    root,
                    &package.related(&relations, "theme").unwrap_or_default(),
                )),
            };
            let template = Template::read(part, root, master, ground.under(root, &relations, None));
            self.0.insert(part.to_owned(), Rc::new(template));
        }
        Ok(self.0.get(part).cloned())
    }
}

impl Template {
    fn read(part: &str, root: Node<'_, '_>, master: Option<Rc<Template>>, ground: Ground) -> Template {
        let shown_master = master.iter().filter(|_| flag(root, "showMasterSp") != Some(false));
        let mut template = Template {
            shown_parts: [part.to_owned()]
                .into_iter()
                .chain(shown_master.flat_map(|master| master.shown_parts.clone()))
                .collect(),
            ground,
            placeholders: Vec::new(),
            master,
            title_style: ListStyle::read(find(root, &["txStyles", "titleStyle"])),
            body_style: ListStyle::read(find(root, &["txStyles", "bodyStyle"])),
        };
        for shape in descendants(root, "sp") {
            let Some(mark) = placeholder(shape) else { continue };
            let parent = template.of_family(family(mark));
            template.placeholders.push(Placeholder {
                kind: kind(mark).to_owned(),
                index: number(mark, "idx").unwrap_or(0),
                inherited: Inherited {
                    bounds: Rectangle::of_shape(shape).or(parent.bounds),
                    style: ListStyle::read(find(shape, &["txBody", "lstStyle"])).inheriting(&parent.style),
                    is_painted: parent.is_painted || template.ground.scheme.paints(shape),
                },
            });
        }
        template
    }

    /// What the slide's placeholder `mark` takes from this layout.
    pub fn inherited(&self, mark: Node<'_, '_>) -> Inherited {
        let index = number(mark, "idx").unwrap_or(0);
        let likeness = |candidate: &&Placeholder| (candidate.index == index, candidate.kind == kind(mark));
        let relatives =
            self.placeholders.iter().rev().filter(|candidate| family_of(&candidate.kind) == family(mark));
        match relatives.max_by_key(likeness).filter(|best| likeness(best) != (false, false)) {
            Some(best) => best.inherited.clone(),
            None => self.of_family(family(mark)),
        }
    }

    /// What the master gives to the placeholders of a family.
    fn of_family(&self, family: &str) -> Inherited {
        let master = self.master.as_deref().unwrap_or(self);
        if let Some(ancestor) = master.placeholders.iter().find(|candidate| candidate.kind == family) {
            return ancestor.inherited.clone();
        }
        let style = match family {
            "title" => master.title_style.clone(),
            "body" => master.body_style.clone(),
            _ => ListStyle::default(),
        };
        Inherited { style, ..Inherited::default() }
    }
}
