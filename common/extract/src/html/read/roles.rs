//! What an element is for, by its tag, its ARIA role and the words of its names.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::html::dom::{Element, name_words, tag};
use crate::html::tree::Role;

/// The dialogs in which consent managers ask about cookies.
const FURNITURE: &str = "onetrust cookiebot didomi usercentrics truste";
const COMMENTS: &str = "comments comment commentlist disqus respond replies";
const EXTRAS: &str = "ad ads advert advertisement advertising adsense sponsor sponsored promo promotion promos \
    banner outbrain taboola share shares sharing sharedaddy sharebar social addthis related relatedposts recommended \
    recommendations recirc popular trending newsletter subscribe subscription signup login cookie cookies \
    consent gdpr modal popup sidebar rail nav navbar navigation menu breadcrumb breadcrumbs pagination pager toolbar \
    footer masthead toc skip feedback noprint editsection navbox catlinks printfooter";
const BYLINES: &str = "byline author authors bio meta metadata dateline date timestamp time published posted \
    updated tags tag categories category disclaimer teaser more next prev previous print tools cta \
    rating tooltip rollover";
const CAPTIONS: &str = "caption credit credits copyright gallery slideshow carousel";

pub fn of(element: &Element<'_>) -> Role {
    match (&*element.tag, &*element.attribute("role")) {
        ("main", _) | (_, "main") => Role::Main,
        ("nav" | "footer" | "dialog" | "search", _)
        | (_, "navigation" | "contentinfo" | "banner" | "search" | "dialog" | "alertdialog")
        | (_, "toolbar" | "menu" | "menubar" | "listbox" | "tooltip") => {
            if element.class.contains("footnote") { Role::Plain } else { Role::Furniture }
        }
        _ if element.attribute("itemprop") == "articleBody" => Role::Article,
        (tag, aria) => named(element).unwrap_or(match (tag, aria) {
            ("article", _) => Role::Article,
            ("header" | "aside" | "form", _) | (_, "complementary") => Role::Margin,
            ("figcaption", _) => Role::Caption,
            ("time", _) => Role::Byline,
            _ => Role::Plain,
        }),
    }
}

fn named(element: &Element<'_>) -> Option<Role> {
    static ROLES: LazyLock<HashMap<&str, (usize, Role)>> = LazyLock::new(|| {
        let lists = [
            (FURNITURE, Role::Furniture),
            (COMMENTS, Role::Comments),
            (EXTRAS, Role::Extra),
            (CAPTIONS, Role::Caption),
            (BYLINES, Role::Byline),
        ];
        let ranked = lists.into_iter().enumerate();
        ranked
            .flat_map(|(rank, (words, role))| words.split(' ').map(move |word| (word, (rank, role))))
            .collect()
    });
    let id = if is_section(element) { String::new() } else { element.attribute("id") };
    let names = element.classes().chain([&*id]).filter(|name| !is_incidental(name));
    let roles = names.flat_map(name_words).filter_map(|word| ROLES.get(&*word).copied());
    roles.min_by_key(|(rank, _)| *rank).map(|(_, role)| role)
}

/// Generators make the id of a section or a term from its heading, which may be about cookies or comments.
fn is_section(element: &Element<'_>) -> bool {
    let starts_with_heading = || {
        let mut first =
            element.node.children_it(false).filter(|child| child.is_element() && !child.is_empty_element());
        first.next().is_some_and(|first| matches!(&*tag(&first), "h1" | "h2" | "h3" | "h4" | "h5" | "h6"))
    };
    match &*element.tag {
        "div" | "section" => {
            element.has_class(&["section", "impl", "method"])
                || element.class.is_empty() && starts_with_heading()
        }
        tag => !matches!(tag, "ul" | "ol" | "aside" | "form" | "table"),
    }
}

/// Names that tell of a page's topic, state or styling, and not of the element's purpose.
fn is_incidental(name: &str) -> bool {
    const STARTS: [&str; 6] = ["tag-", "category-", "has-", "no-", "is-", "with-"];
    name.contains([':', '[', '.'])
        || name.contains("-with-")
        || STARTS.iter().any(|start| name.starts_with(start))
}
