//! The structure tree of a tagged PDF, for what geometry can only guess: headings, and the cells of tables.

use foldhash::{HashMap, HashSet};
use hayro::hayro_syntax::object::{Dict, Object, ObjectIdentifier};

use super::{one_or_many, text_at};

const MAX_DEPTH: usize = 100;

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Tag {
    pub heading: Option<u8>,
    pub cell: Option<CellTag>,
}

/// Tables and rows are numbered through the document, and cells within their row.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellTag {
    pub table: u32,
    pub row: u32,
    pub cell: u32,
}

/// By page, and by the number of the marked content.
#[derive(Default)]
pub struct Tags(HashMap<(ObjectIdentifier, i32), Tag>);

struct Walk<'a> {
    tags: Tags,
    roles: Dict<'a>,
    /// The elements by the place of their bytes, since not all have a number.
    seen: HashSet<usize>,
}

/// What an element takes from those around it.
#[derive(Default, Clone, Copy)]
struct Context {
    page: Option<ObjectIdentifier>,
    tag: Tag,
    table: u32,
    row: u32,
    depth: usize,
}

impl Tags {
    pub fn new(catalog: &Dict) -> Tags {
        let root = catalog.get::<Dict>("StructTreeRoot").unwrap_or_default();
        let roles = root.get("RoleMap").unwrap_or_default();
        let mut walk = Walk { tags: Tags::default(), roles, seen: HashSet::default() };
        walk.element(&root, Context::default(), 0);
        walk.tags
    }

    pub fn get(&self, page: Option<ObjectIdentifier>, content_id: Option<i32>) -> Tag {
        page.zip(content_id).and_then(|key| self.0.get(&key)).copied().unwrap_or_default()
    }
}

impl Walk<'_> {
    /// `place` counts the element's siblings before it.
    fn element(&mut self, element: &Dict, mut context: Context, place: u32) {
        context.page = element.get_ref("Pg").map(Into::into).or(context.page);
        context.depth += 1;
        if let Some(content_id) = element.get::<i32>("MCID") {
            if !element.contains_key("Stm") {
                self.content(content_id, context);
            }
            return;
        }
        if context.depth > MAX_DEPTH || !self.seen.insert(element.data().as_ptr().addr()) {
            return;
        }
        let role = text_at(element, "S").unwrap_or_default();
        let number = self.seen.len() as u32;
        match text_at(&self.roles, &role).filter(|_| role != "Title").unwrap_or(role).as_bytes() {
            b"Title" => context.tag.heading = Some(1),
            [b'H', level @ b'1'..=b'6'] => context.tag.heading = Some(level - b'0'),
            b"Table" => context.table = number,
            b"TR" => context.row = number,
            b"TD" | b"TH" => {
                context.tag.cell = Some(CellTag { table: context.table, row: context.row, cell: place });
            }
            _ => {}
        }
        for (place, child) in (0..).zip(one_or_many(element, "K")) {
            match child {
                Object::Number(content_id) => self.content(content_id.as_i64() as i32, context),
                Object::Dict(child) => self.element(&child, context, place),
                _ => {}
            }
        }
    }

    fn content(&mut self, content_id: i32, context: Context) {
        if let Some(page) = context.page.filter(|_| context.tag != Tag::default()) {
            self.tags.0.insert((page, content_id), context.tag);
        }
    }
}
