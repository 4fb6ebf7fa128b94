//! The configuration and the navigation of a site that is built from the wiki.

use std::sync::LazyLock;

use regex::Regex;

use super::excerpt::Excerpt;
use super::{Format, Kind, Origin, Pointer, scalars};
use crate::markup::pattern;
use crate::path;

/// The hidden files of a site, and the hidden folders that hold such files.
pub(crate) const HIDDEN: [&str; 5] = [".gitbook.yaml", ".nav.yml", ".pages", ".vitepress", ".vuepress"];

pub(super) fn format(file: &str) -> Option<Format> {
    let name = path::file_name(file);
    if name == ".pages" {
        return Some(Format::SiteNavigation);
    }
    let (stem, extension) = name.rsplit_once('.')?;
    if !matches!(extension, "yml" | "yaml" | "json" | "toml" | "js" | "mjs" | "cjs" | "ts" | "mts") {
        return None;
    }
    match stem {
        "mkdocs" if is_yaml(name) => Some(Format::MkDocs),
        "sidebar" | "sidebars" | "_toc" | "toc" | "_meta" | "_category_" | "docs" | "mint" | ".nav" => {
            Some(Format::SiteNavigation)
        }
        "docusaurus.config" | "astro.config" | "_config" | "_quarto" | "hugo" | "book" | "docfx"
        | ".gitbook" | "navigation" | "menus" => Some(Format::SiteConfiguration),
        "config" if extension == "toml" || HIDDEN.contains(&path::file_name(path::parent(file))) => {
            Some(Format::SiteConfiguration)
        }
        _ => None,
    }
}

/// Scripts, style sheets and HTML.
pub(super) fn is_asset(file: &str) -> bool {
    const EXTENSIONS: &str = "js jsx mjs cjs ts tsx mts vue svelte astro css scss sass less html htm";
    path::extension(file)
        .is_some_and(|extension| EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension)))
}

fn is_yaml(name: &str) -> bool {
    matches!(path::extension(name), Some("yml" | "yaml" | "pages"))
}

pub(super) fn read(file: &str, format: Format, source: &Excerpt<'_>, found: &mut Vec<Pointer>) {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(\w+)["']?\s*[:=]\s*$"#));
    let mention = |key: &str, string: &Excerpt<'_>| {
        may_name_page(format, key, &string.text).then(|| string.as_pointer(Kind::Mention(Origin::Site)))
    };
    if is_yaml(file) {
        let pages_folder = (format == Format::MkDocs).then(|| docs_dir(source));
        let is_parsed = scalars::yaml(source, &mut |keys, scalar| match &pages_folder {
            Some(folder) if keys.first().is_some_and(|key| key == "nav") && is_own_page(&scalar.text) => {
                found.push(scalar.as_pointer(Kind::Below(folder.clone())));
            }
            _ => found.extend(mention(keys.last().map_or("", String::as_str), scalar)),
        });
        if is_parsed {
            return;
        }
    }
    for span in scalars::literals(&source.text) {
        let key = KEY.captures(scalars::before(&source.text, span.start)).and_then(|key| key.get(1));
        // The keys of Nextra's `_meta` name pages. Any other key is the generator's own word.
        let is_key = source.text[span.end..].trim_start().starts_with(':');
        let is_meta = path::file_name(file).starts_with("_meta");
        let string = scalars::unquoted(source, span);
        if is_key == is_meta || string.text.contains('/') {
            found.extend(mention(key.map_or("", |key| key.as_str()), &string));
        }
    }
}

/// The folder that the pages in MkDocs's `nav` are named from.
fn docs_dir(source: &Excerpt<'_>) -> String {
    let mut folder = "docs".to_owned();
    scalars::yaml(source, &mut |keys, scalar| {
        if matches!(keys, [key] if key == "docs_dir") {
            folder = scalar.text.to_string();
        }
    });
    folder
}

fn is_own_page(entry: &str) -> bool {
    path::is_page(entry) && !entry.contains("://")
}

/// A bare word names a page only in a list of pages, or under a key that says so.
fn may_name_page(format: Format, key: &str, text: &str) -> bool {
    const NAMING: [&str; 9] =
        ["id", "docId", "dirName", "directory", "docs_dir", "contentDir", "src", "slug", "file"];
    const LISTING: [&str; 6] = ["", "nav", "arrange", "root", "href", "pages"];
    let is_label = ["label", "title", "text", "name", "description"].contains(&key);
    let is_listed = format == Format::SiteNavigation && LISTING.contains(&key);
    !is_label && (scalars::looks_like_path(text) || is_listed || NAMING.contains(&key))
}
