//! The rule by which a link finds its page.

use percent_encoding::percent_decode_str;

use super::Atlas;
use crate::index::Indexed;
use crate::locate::Found;
use crate::page::{Link, LinkKind};
use crate::path;
use crate::wiki::{View, Wiki};

/// A view's place in the resolver, and a page's place in that view.
pub(crate) type PageId = (usize, usize);

pub(crate) struct Resolver<'w> {
    wiki: &'w Wiki,
    pub views: Vec<View<'w>>,
    pub is_obsidian: Vec<bool>,
}

impl<'w> Resolver<'w> {
    pub fn new(wiki: &'w Wiki, views: Vec<View<'w>>) -> Self {
        let is_obsidian = views.iter().map(|view| view.member.store().is_obsidian_vault()).collect();
        Resolver { wiki, views, is_obsidian }
    }

    fn view_of(&self, member: usize) -> Option<usize> {
        self.views.iter().position(|view| view.member.id == member)
    }

    pub fn page(&self, (view, at): PageId) -> &Indexed {
        &self.views[view].snapshot.pages[at]
    }

    pub fn address(&self, id: PageId) -> String {
        self.views[id.0].member.address(&self.page(id).path)
    }

    pub fn id_of(&self, found: &Found<'_>) -> Option<PageId> {
        let view = self.view_of(found.member.id)?;
        Some((view, self.views[view].snapshot.position(&found.path)?))
    }

    /// The other pages that `found` links to, each once, in the order of the text.
    pub fn targets(&self, found: &Found<'_>) -> Vec<PageId> {
        let Some(view) = self.view_of(found.member.id) else { return Vec::new() };
        let mut seen = foldhash::HashSet::from_iter(self.id_of(found));
        let targets = found.page.links().filter_map(|link| self.resolve(view, &found.path, link));
        targets.filter(|target| seen.insert(*target)).collect()
    }

    /// Where `link` leads from the page at `from` in `view`.
    pub fn resolve(&self, view: usize, from: &str, link: &Link) -> Option<PageId> {
        let target = link.place();
        if let Some((mount, rest)) = self.wiki.split_mount(target.trim_start_matches('/')) {
            let view = self.view_of(mount.id)?;
            return self.within(view, "", rest, link.kind).map(|at| (view, at));
        }
        self.within(view, from, target, link.kind).map(|at| (view, at))
    }

    fn within(&self, view: usize, from: &str, target: &str, kind: LinkKind) -> Option<usize> {
        find(&*self.views[view].snapshot, from, target, kind, self.is_obsidian[view])
    }
}

/// The page that `place`, a link without its anchor, leads to from the page at `from`.
pub(crate) fn find(
    atlas: &impl Atlas,
    from: &str,
    place: &str,
    kind: LinkKind,
    is_obsidian: bool,
) -> Option<usize> {
    if kind == LinkKind::Wiki {
        if !is_obsidian {
            return wikilink(atlas, from, place);
        }
        // Hugo's `ref` is a link of this kind too, and names a page bundle by its folder.
        let by_folder = || place.contains('/').then(|| atlas.names().page(atlas, place.trim_matches('/')))?;
        return vault_link(atlas, from, place).or_else(by_folder);
    }
    let lookup = |target: &str| {
        let in_vault = is_obsidian.then(|| vault_link(atlas, from, target)).flatten();
        // A vault may also be the source of a site, whose addresses Obsidian does not know.
        in_vault.or_else(|| markdown_link(atlas, from, target))
    };
    let decoded = percent_decode_str(place).decode_utf8_lossy();
    lookup(&decoded).or_else(|| (decoded != place).then(|| lookup(place))?)
}

/// Every page that a caller may mean by `name`. No page is at hand to choose the nearest from, so only a path from
/// the root rules the others out. An alias counts in a vault too, as it does in Obsidian's own quick switcher.
pub(crate) fn pages_named(atlas: &impl Atlas, name: &str, is_obsidian: bool) -> Vec<usize> {
    let names = atlas.names();
    if let Some(at) = names.at_path(atlas, name) {
        return vec![at];
    }
    let mut pages: Vec<_> = names.ending_in(atlas, name).collect();
    if pages.is_empty() && !is_obsidian {
        pages.extend(names.ending_in(atlas, &name.replace(' ', "-")));
    }
    if pages.is_empty() {
        pages.extend(names.with_alias(name));
    }
    pages.extend(find(atlas, "", name, LinkKind::Wiki, is_obsidian));
    pages.sort_unstable();
    pages.dedup();
    pages
}

/// Obsidian has one rule for both kinds of link, and goes by paths alone: no alias, slug or index page counts.
fn vault_link(atlas: &impl Atlas, from: &str, target: &str) -> Option<usize> {
    let names = atlas.names();
    if target.starts_with("./") || target.starts_with("../") {
        return names.at_path(atlas, &normalised(path::parent(from), target)?);
    }
    match target.strip_prefix('/') {
        Some(path) => names.at_path(atlas, path),
        None => names.by_note_name(atlas, target, from).or_else(|| names.by_file_name(atlas, target, from)),
    }
}

/// By exact path, then the original's slug, then file name, then alias.
fn wikilink(atlas: &impl Atlas, from: &str, target: &str) -> Option<usize> {
    let names = atlas.names();
    if target.starts_with("./") || target.starts_with("../") {
        return names.page(atlas, &normalised(path::parent(from), target)?);
    }
    let target = target.trim_matches('/');
    let exactly = |path: &str| atlas.position(path).or_else(|| atlas.position(&format!("{path}.md")));
    exactly(target)
        .or_else(|| exactly(&target.to_lowercase().replace(' ', "-")))
        .or_else(|| names.by_file_name(atlas, target, from))
        // GitHub's wikis write a page's spaces as hyphens.
        .or_else(|| {
            target.contains(' ').then(|| names.by_file_name(atlas, &target.replace(' ', "-"), from))?
        })
        .or_else(|| names.by_alias(target))
        .or_else(|| names.page(atlas, target))
}

/// As a path from the page's folder or, after `/`, from the root. Failing that, as an address of the built site.
fn markdown_link(atlas: &impl Atlas, from: &str, target: &str) -> Option<usize> {
    let names = atlas.names();
    let lookup = |path: &str| {
        let path = path.strip_suffix(".html").unwrap_or(path);
        names.page(atlas, path).or_else(|| names.by_slug(path))
    };
    if target.starts_with('/') {
        let path = normalised("", target)?;
        // Sites serve their pages below `/docs/` or `/en-US/docs/`, and a repository's links start there too.
        let below_docs =
            || lookup(path.strip_prefix("docs/").or_else(|| Some(path.split_once("/docs/")?.1))?);
        return lookup(&path).or_else(below_docs).or_else(|| names.by_alias(&path));
    }
    // On the site, `a/b.md` is the folder `a/b/`.
    let from_own_address =
        || (!path::is_page(target)).then(|| lookup(&normalised(path::route(from), target)?))?;
    normalised(path::parent(from), target).and_then(|path| lookup(&path)).or_else(from_own_address)
}

/// `target` from `base`, or `None` if it climbs above the root.
pub(crate) fn normalised(base: &str, target: &str) -> Option<String> {
    let mut segments = Vec::new();
    for segment in base.split('/').chain(target.split(['/', '\\'])) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()?),
            name => segments.push(name),
        }
    }
    Some(segments.join("/"))
}

/// The path that `place` spells out, which starts with `..` if it is above the root.
pub(crate) fn spelled_out(from: &str, place: &str) -> Option<String> {
    if place.starts_with('/') {
        return normalised("", place);
    }
    let mut segments: Vec<_> = path::parent(from).split('/').filter(|name| !name.is_empty()).collect();
    for segment in place.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | ".")) {
        if segment != ".." || segments.pop_if(|last| *last != "..").is_none() {
            segments.push(segment);
        }
    }
    Some(segments.join("/"))
}
