//! Page paths: relative, with `/`, and `""` for the root.

use unicode_normalization::UnicodeNormalization;

pub const EXTENSIONS: [&str; 3] = ["md", "markdown", "mdx"];

/// File names, without extension, of the page that stands for its folder. The first wins.
pub const INDEX_STEMS: [&str; 3] = ["index", "_index", "readme"];

/// `path` without its Markdown extension, if it has one.
pub fn strip_extension(path: &str) -> Option<&str> {
    let (stem, extension) = path.rsplit_once('.')?;
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension)).then_some(stem)
}

pub fn without_extension(path: &str) -> &str {
    strip_extension(path).unwrap_or(path)
}

pub fn is_page(path: &str) -> bool {
    strip_extension(path).is_some()
}

/// Whether no wiki holds `path`, whatever its ignore rules say. Packages bring Markdown that is not the wiki's.
pub fn is_hidden(path: &str) -> bool {
    path.split('/').any(|segment| segment.starts_with('.') || segment.eq_ignore_ascii_case("node_modules"))
}

/// For checking a bundle or a history, which may be from a version that served `node_modules`.
pub fn has_dot_name(path: &str) -> bool {
    path.split('/').any(|segment| segment.starts_with('.'))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn extension(path: &str) -> Option<&str> {
    file_name(path).rsplit_once('.').map(|(_, extension)| extension).filter(|extension| !extension.is_empty())
}

/// `path`, and each folder above it but the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(parent(path))).take_while(|path| !path.is_empty())
}

/// The path from `folder` to `target`.
pub fn relative(folder: &str, target: &str) -> String {
    let segments = |path| str::split(path, '/').filter(|segment| !segment.is_empty());
    let shared = segments(folder).zip(segments(target)).take_while(|(a, b)| a == b).count();
    let up = segments(folder).skip(shared).map(|_| "..");
    up.chain(segments(target).skip(shared)).collect::<Vec<_>>().join("/")
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() { format!("{folder}{name}") } else { format!("{folder}/{name}") }
}

/// The rank of a folder's own page among [`INDEX_STEMS`].
pub fn index_rank(path: &str) -> Option<usize> {
    let stem = without_extension(file_name(path));
    INDEX_STEMS.iter().position(|index| index.eq_ignore_ascii_case(stem))
}

/// The path that people know a page by: no extension, and the folder in place of its index page.
pub fn route(path: &str) -> &str {
    if index_rank(path).is_some() && path.contains('/') { parent(path) } else { without_extension(path) }
}

/// `02-setup` without the number that only orders it.
pub fn unnumbered(name: &str) -> &str {
    let rest = name.trim_start_matches(|c: char| c.is_ascii_digit());
    let words = rest.trim_start_matches(['-', '_', '.', ' ']);
    if words.len() < rest.len() && rest.len() < name.len() && words.starts_with(char::is_alphabetic) {
        words
    } else {
        name
    }
}

/// Docusaurus leaves the numbers of `01-intro/02-setup` out of its addresses.
pub fn unnumbered_route(path: &str) -> String {
    route(path).split('/').map(unnumbered).collect::<Vec<_>>().join("/")
}

/// A slug of one word replaces only the last segment of the address.
pub fn slug_address(path: &str, slug: &str) -> String {
    join(if slug.contains('/') { "" } else { parent(route(path)) }, slug.trim_matches('/'))
}

/// Whether `path` is `scope` or lies below it.
pub fn is_within(path: &str, scope: &str) -> bool {
    scope.is_empty() || path.strip_prefix(scope).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// One spelling for names that differ only in letter case or in how accents are encoded.
pub fn comparable(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.to_lowercase().nfc().collect() }
}
