//! Writing a link to a new place in the form that its author chose.

use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::normalised;
use crate::page::{LinkKind, Reference};
use crate::path::{self, comparable};

/// The two ends of a link.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub from: &'a str,
    pub to: &'a str,
    /// The target's.
    pub slug: Option<&'a str>,
}

/// How a Markdown link names its target by path.
#[derive(PartialEq)]
pub(crate) struct Form {
    base: Base,
    name: Name,
    /// `/` or `.html`.
    suffix: &'static str,
}

#[derive(PartialEq)]
enum Base {
    /// With what comes before the path, such as `/` or `/en-US/docs/`.
    Root(String),
    Folder,
    /// The linking page's own address on a site, where it is a folder.
    Address,
}

#[derive(Clone, Copy, PartialEq)]
enum Name {
    File,
    /// The folder in place of its index page.
    Address,
    WithoutExtension,
    /// The address without the numbers that order its parts.
    Unnumbered,
    /// A slug of one word, in place of the address's last part.
    Slug,
}

impl Name {
    fn of(self, route: Route<'_>) -> String {
        let target = route.to;
        match self {
            Name::File => target.to_owned(),
            Name::Address if path::index_rank(target).is_some() => path::parent(target).to_owned(),
            Name::Address | Name::WithoutExtension => path::without_extension(target).to_owned(),
            Name::Unnumbered => path::unnumbered_route(target),
            Name::Slug => {
                route.slug.map_or_else(|| target.to_owned(), |slug| path::slug_address(target, slug))
            }
        }
    }
}

impl Form {
    pub fn names_the_file(&self) -> bool {
        self.name == Name::File
    }

    pub fn has_base_of(&self, other: &Form) -> bool {
        self.base == other.base
    }
}

impl<'a> Route<'a> {
    pub fn new(from: &'a str, to: &'a str) -> Route<'a> {
        Route { from, to, slug: None }
    }

    /// `None` if the decoded `place` gets there by a slug, an alias or a file name.
    pub fn form(self, place: &str) -> Option<Form> {
        let suffix =
            ["/", ".html"].into_iter().find(|suffix| place.ends_with(suffix) && !self.to.ends_with(suffix));
        let suffix = suffix.unwrap_or_default();
        let stem = &place[..place.len() - suffix.len()];
        [Name::File, Name::Address, Name::WithoutExtension, Name::Unnumbered, Name::Slug]
            .into_iter()
            .find_map(|name| {
                let wanted = comparable(&name.of(self));
                let leads_from =
                    |base| normalised(base, stem).is_some_and(|path| comparable(&path) == wanted);
                let base = match place.starts_with('/') {
                    true if leads_from("") => Base::Root("/".to_owned()),
                    true => {
                        let (prefix, rest) = stem.split_once("/docs/")?;
                        (comparable(rest) == wanted).then(|| Base::Root(format!("{prefix}/docs/")))?
                    }
                    false if leads_from(path::parent(self.from)) => Base::Folder,
                    false => leads_from(path::route(self.from)).then_some(Base::Address)?,
                };
                Some(Form { base, name, suffix })
            })
    }

    /// Decoded places for this route that are like `place`, which was written for `old`. The closest comes first.
    pub fn places_like(self, place: &str, old: Route<'_>, kind: LinkKind) -> Vec<String> {
        let exact = self.exact_place(place, kind);
        let alike = match (kind, old.form(place)) {
            // A folder stands for its index page only, unless a site is built.
            (LinkKind::Markdown, Some(Form { base: Base::Folder, .. }))
                if path::index_rank(old.to).is_some()
                    && path::index_rank(self.to).is_none()
                    && place.ends_with('/') =>
            {
                None
            }
            (LinkKind::Markdown, Some(form)) => Some(self.in_form(&form)),
            (LinkKind::Wiki, _)
                if path::index_rank(old.to).is_some() && path::index_rank(place).is_none() =>
            {
                Some(self.exact_place(place, kind))
                    .filter(|_| path::index_rank(self.to).is_some())
                    .map(|page| path::parent(&page).to_owned())
            }
            // From the root, as an Obsidian vault may have it.
            (LinkKind::Markdown, None) if place == old.to => Some(self.to.to_owned()),
            _ if place.contains('/') => None,
            (LinkKind::Markdown, None) => path::extension(place).map(|_| path::file_name(self.to).to_owned()),
            // Any folder may have an index, so its name alone says nothing.
            (LinkKind::Wiki, _)
                if path::index_rank(self.to).is_some() && path::index_rank(place).is_none() =>
            {
                None
            }
            (LinkKind::Wiki, _) => Some(path::file_name(&exact).to_owned()),
        };
        let with_extension = (kind == LinkKind::Wiki).then(|| self.to.to_owned());
        let alike = alike.map(|new| if kind == LinkKind::Markdown { dotted(new, place) } else { new });
        // In a vault, a page at that path from the root would win over the one beside the linking page.
        let with_dot = (kind == LinkKind::Markdown).then(|| dotted(exact.clone(), "./"));
        alike
            .into_iter()
            .filter(|place| !place.is_empty())
            .chain([exact])
            .chain(with_extension)
            .chain(with_dot)
            .collect()
    }

    /// The whole path to the target, from the same base as `place`.
    pub fn exact_place(self, place: &str, kind: LinkKind) -> String {
        let is_bare = kind == LinkKind::Wiki && !path::is_page(place);
        let target = if is_bare { path::without_extension(self.to) } else { self.to };
        let relative = || {
            path::join(
                &path::relative(path::parent(self.from), path::parent(target)),
                path::file_name(target),
            )
        };
        match kind {
            _ if place.starts_with('/') => format!("/{target}"),
            LinkKind::Markdown => dotted(relative(), place),
            LinkKind::Wiki if place.starts_with("./") || place.starts_with("../") => dotted(relative(), "./"),
            LinkKind::Wiki => target.to_owned(),
        }
    }

    fn in_form(self, form: &Form) -> String {
        let name = &*form.name.of(self);
        let is_folder = form.suffix == "/" || name == path::parent(self.to);
        let from = |base| match is_folder {
            true => Some(path::relative(base, name))
                .filter(|path| !path.is_empty())
                .unwrap_or_else(|| ".".to_owned()),
            false => path::join(&path::relative(base, path::parent(name)), path::file_name(name)),
        };
        let stem = match &form.base {
            Base::Root(prefix) if name.is_empty() => return prefix.clone(),
            Base::Root(prefix) => format!("{prefix}{name}"),
            Base::Folder => from(path::parent(self.from)),
            Base::Address => from(path::route(self.from)),
        };
        stem + form.suffix
    }
}

fn dotted(new: String, old: &str) -> String {
    // Without the dot, these would be read as a mount or a scheme.
    let is_unclear = new.starts_with('@') || new.split('/').next().is_some_and(|first| first.contains(':'));
    if (old.starts_with("./") || is_unclear) && !new.starts_with(['.', '/']) {
        format!("./{new}")
    } else {
        new
    }
}

/// The decoded `place` as it must be written in place of `reference`'s, which led to `old_target`.
pub(crate) fn written(place: &str, reference: &Reference, text: &str, old_target: &str) -> String {
    if reference.link.kind == LinkKind::Wiki {
        return place.to_owned();
    }
    let is_in_single_quotes = text[..reference.span.start].ends_with('\'');
    encoded_like(
        place,
        &text[reference.place_span(text)],
        reference.is_enclosed,
        is_in_single_quotes,
        old_target,
    )
}

/// The decoded `place` as the destination of a Markdown link, in the manner of `old`, which led to `old_target`.
pub(crate) fn encoded_like(
    place: &str,
    old: &str,
    is_enclosed: bool,
    is_in_single_quotes: bool,
    old_target: &str,
) -> String {
    let encodes_all =
        old.contains('%') && old.is_ascii() && !percent_decode_str(old).decode_utf8_lossy().is_ascii();
    let segment = |name: &str| {
        // A name that stays keeps its letter case and its encoding.
        let stays = old_target.split('/').any(|old| old == name || path::without_extension(old) == name);
        let is_same = |old: &&str| {
            stays && comparable(&percent_decode_str(old).decode_utf8_lossy()) == comparable(name)
        };
        old.split('/').find(is_same).map(str::to_owned).unwrap_or_else(|| {
            encoded_if(name, |c| match c {
                ' ' | '(' | ')' => !is_enclosed,
                '\'' => is_in_single_quotes,
                c => is_special(c, name) || (encodes_all && !c.is_ascii()),
            })
        })
    };
    place.split('/').map(segment).collect::<Vec<_>>().join("/")
}

/// A relative path as the destination of a new Markdown link.
pub(crate) fn encoded(place: &str) -> String {
    let dot = if place.starts_with('@') || place.contains(':') { "./" } else { "" };
    format!("{dot}{}", encoded_if(place, |c| is_special(c, place)))
}

fn is_special(c: char, within: &str) -> bool {
    c.is_whitespace() || "\"<>()[]#?%|`{}".contains(c) || (c == '&' && within.contains(';'))
}

fn encoded_if(name: &str, is_encoded: impl Fn(char) -> bool) -> String {
    let encode = |c: char| match is_encoded(c) {
        true => c.to_string().bytes().map(percent_encode_byte).collect(),
        false => c.to_string(),
    };
    name.chars().map(encode).collect()
}
