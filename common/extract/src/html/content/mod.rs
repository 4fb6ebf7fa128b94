//! A page's main content. What the markup calls furniture goes, and of the rest the part is taken that has the most
//! prose for the fewest links.

mod declared;
mod story;
mod worth;

use std::mem::take;

pub use declared::{Declared, Genre, each, types_of};
use url::Url;
use worth::{MIN_PROSE_BYTES, worth_by};

use super::tree::{Kind, Part, Role};
use crate::model::Inline;

/// Prose counts this much within a part that is named as something else.
const DOUBTED: f32 = 0.2;
const MIN_BODY_WORTH: f32 = 500.0;
/// More prose than this is no byline, whatever it is named. A quarter of it, without links, is no menu.
const MAX_TRIMMING_BYTES: usize = 1000;
const MIN_PIECE_BYTES: usize = 10;

pub fn select(mut page: Part, declared: &Declared, url: Option<&Url>) -> Part {
    let mut genre = declared.genre;
    let mut best = Best::default();
    best.search(&page, genre, page.size.unlinked(), 1.0, &mut Vec::new());
    // Whatever they are named, the parts around the best one hold content.
    let page_bytes = page.size.text;
    let mut part = &mut page;
    for at in best.path {
        part = &mut part.children[at];
        if !matches!(part.role, Role::Main | Role::Article) {
            part.role = Role::Plain;
        }
    }
    // Shops and indexes call their pages articles too.
    let is_index =
        best.worth < MIN_BODY_WORTH && (!declared.is_sure || page_bytes as f32 > 20.0 * best.worth);
    if genre == Genre::Story && (part.size.technical > 0 || is_index) {
        genre = Genre::Unknown;
    }
    let total = page.size.unlinked();
    prune(&mut page, genre, total);
    if genre == Genre::Story { story::select(page, url) } else { frame(page) }
}

/// `total` is the page's text outside links.
fn is_boilerplate(part: &Part, genre: Genre, total: usize) -> bool {
    let size = &part.size;
    let is_substantial = size.landmarks > 0 || size.unlinked() * 2 > total;
    let is_story = genre == Genre::Story;
    match part.role {
        Role::Plain | Role::Main | Role::Article => false,
        Role::Furniture => size.landmarks == 0 || size.unlinked() * 2 <= total,
        Role::Comments => genre != Genre::Forum && size.landmarks == 0 && size.blocks > 0,
        _ if is_substantial || size.technical > 0 => false,
        // An embedded post is quoted in a box that is named for its network.
        Role::Extra if size.text < MAX_TRIMMING_BYTES && holds(part, |inner| inner.kind == Kind::Quote) => {
            false
        }
        Role::Extra if !is_story && size.unlinked() > (MAX_TRIMMING_BYTES / 4).max(5 * size.linked) => false,
        Role::Extra => is_story || size.structures == 0 && (size.blocks > 0 || size.linked > 0),
        _ if size.structures > 0 => false,
        Role::Margin => is_story || genre != Genre::Forum && size.linked > size.unlinked(),
        Role::Byline => is_story && size.blocks > 0 && size.unlinked() < MAX_TRIMMING_BYTES.max(size.linked),
        Role::Caption => is_story,
    }
}

fn prune(part: &mut Part, genre: Genre, total: usize) {
    if is_indivisible(part) {
        return;
    }
    let is_sentence = genre != Genre::Story && part.kind == Kind::Paragraph;
    let has_caption = part.children.iter().any(|child| child.role == Role::Caption);
    let is_chart = has_caption && holds_chart(part);
    part.children.retain(|child| {
        let is_needed = is_sentence && child.size.unlinked() > 0 || is_chart && child.role == Role::Caption;
        is_needed || !is_boilerplate(child, genre, total)
    });
    for child in &mut part.children {
        prune(child, genre, total);
    }
    part.measure();
}

/// The caption of a chart, a table or a listing is content also in a story, where that of a photograph is not.
fn holds_chart(figure: &Part) -> bool {
    let mut found = figure.size.technical + figure.size.structures > 0;
    figure.visit(&mut |part| match &part.kind {
        Kind::Object(Inline::Picture { name, .. }) => {
            found |= [".png", ".svg", ".gif"].iter().any(|kind| name.contains(kind))
        }
        Kind::Object(Inline::Unread(what)) => found |= matches!(&**what, "drawing" | "canvas"),
        _ => {}
    });
    found
}

fn is_indivisible(part: &Part) -> bool {
    matches!(part.kind, Kind::Table | Kind::Callout | Kind::Quote | Kind::Panel)
}

/// Whether the content can be this part alone. A paragraph, a list or a table is but a piece of a text.
fn is_container(part: &Part) -> bool {
    matches!(part.kind, Kind::Box | Kind::Span) && part.size.blocks > 0
}

/// The part with the greatest worth, by the places of its ancestors among their siblings.
#[derive(Default)]
struct Best {
    worth: f32,
    path: Vec<usize>,
}

impl Best {
    /// Gives the worth of `part`: its prose less its links, without boilerplate.
    fn search(&mut self, part: &Part, genre: Genre, total: usize, trust: f32, path: &mut Vec<usize>) -> f32 {
        let worth = worth_by(part, |at, child| {
            let is_doubted = is_boilerplate(child, genre, total);
            if child.role == Role::Furniture && child.size.landmarks == 0 {
                return 0.0;
            }
            path.push(at);
            let worth =
                self.search(child, genre, total, if is_doubted { trust * DOUBTED } else { trust }, path);
            path.pop();
            if is_doubted { 0.0 } else { worth }
        });
        if is_container(part) && worth * trust > self.worth && (trust == 1.0 || worth > MIN_BODY_WORTH) {
            *self = Best { worth: worth * trust, path: path.clone() };
        }
        worth
    }
}

/// For a page that may be anything: the least part that the markup or nearly all of the text points to. A list of
/// links may be the content here, so little is cut.
fn frame(mut part: Part) -> Part {
    let mut title = None;
    let mut is_framed = false;
    while let Some(at) = inner_frame(&part, is_framed) {
        let inner = part.children.swap_remove(at);
        part.children.truncate(at);
        title = part.children.iter_mut().rev().find_map(take_title).or(title);
        is_framed |= matches!(inner.role, Role::Main | Role::Article);
        part = inner;
    }
    if let Some(title) =
        title.filter(|_| !starts_with_heading(&part) && !holds(&part, |inner| inner.kind == Kind::Heading(1)))
    {
        part.children.insert(0, title);
        part.measure();
    }
    part
}

fn inner_frame(part: &Part, is_framed: bool) -> Option<usize> {
    let children = || part.children.iter().enumerate().filter(|(_, child)| is_container(child));
    let size = &part.size;
    let is_main = |child: &Part| {
        holds(child, |inner| inner.role == Role::Main && inner.size.text * 5 > size.unlinked())
    };
    if let Some((at, _)) = children().find(|(_, child)| !is_framed && is_main(child)) {
        return Some(at);
    }
    let (at, largest) = children().max_by_key(|(_, child)| child.size.unlinked())?;
    let inner = &largest.size;
    if inner.text == size.text && inner.objects == size.objects {
        return Some(at);
    }
    let keeps_all = inner.technical == size.technical && inner.structures == size.structures;
    let is_article =
        holds(largest, |article| article.role == Role::Article && article.size.text * 10 >= inner.text * 7);
    let share = match (is_article, is_framed) {
        (true, _) => 0.7,
        (false, false) => 0.8,
        (false, true) => return None,
    };
    let is_most = inner.unlinked() as f32 >= share * size.unlinked() as f32 && inner.text * 3 > size.text;
    (keeps_all && is_most && !continues_beside(part, at)).then_some(at)
}

/// Whether the text in the child `at` has more of itself among its siblings.
fn continues_beside(part: &Part, at: usize) -> bool {
    let class = &part.children[at].class;
    let is_piece = |sibling: &Part| match sibling.kind {
        // Boxes that are never closed nest, each with a piece of the text.
        Kind::Paragraph | Kind::Text(_) if part.class == *class => sibling.size.unlinked() >= MIN_PIECE_BYTES,
        Kind::Paragraph | Kind::Text(_) => sibling.size.unlinked() >= 2 * MIN_PROSE_BYTES,
        Kind::Box => {
            sibling.class == *class && sibling.size.unlinked() >= MIN_PROSE_BYTES.max(sibling.size.linked)
        }
        _ => false,
    };
    part.children.iter().enumerate().any(|(place, sibling)| place != at && is_piece(sibling))
}

fn holds(part: &Part, is_wanted: impl Fn(&Part) -> bool + Copy) -> bool {
    is_wanted(part) || part.children.iter().any(|child| child.size.blocks > 0 && holds(child, is_wanted))
}

fn starts_with_heading(part: &Part) -> bool {
    let first = part.children.iter().find(|child| child.size.text > 0);
    matches!(part.kind, Kind::Heading(_)) || first.is_some_and(starts_with_heading)
}

/// The last heading of the first level, unless it is a site's name that links to its home.
fn take_title(part: &mut Part) -> Option<Part> {
    if part.kind == Kind::Heading(1) {
        return (part.size.linked == 0).then(|| take(part));
    }
    part.children.iter_mut().rev().filter(|child| child.size.landmarks > 0).find_map(take_title)
}
