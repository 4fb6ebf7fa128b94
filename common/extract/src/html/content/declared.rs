//! What a page says of itself, in its `meta` elements and in schema.org's terms.

use dom_query::Document;
use serde_json::Value;

use crate::html::dom::{attribute, find_all, selector};
use crate::html::tree::Part;
use crate::model::{Block, Warnings};

/// Their pages may call themselves articles, but their lists of links and their captions are content.
const MANUALS: [&str; 14] = [
    "docusaurus",
    "mkdocs",
    "zensical",
    "sphinx",
    "docutils",
    "vitepress",
    "vuepress",
    "starlight",
    "mediawiki",
    "dokuwiki",
    "rustdoc",
    "gitbook",
    "mintlify",
    "antora",
];
const MIN_ARTICLE_BYTES: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Genre {
    /// A news article or a blog post.
    Story,
    /// Comments are its content.
    Forum,
    Unknown,
}

pub struct Declared {
    pub genre: Genre,
    /// Whether more than `og:type` says that the page is a story. Publishing tools set that on every page.
    pub is_sure: bool,
    /// The outermost things of the page's JSON-LD.
    pub things: Vec<Value>,
}

impl Declared {
    pub fn by(page: &Document) -> Declared {
        let found = selector!("script[type='application/ld+json'], meta, [itemtype]");
        let mut things = Vec::new();
        let mut types = Vec::new();
        let mut is_manual = false;
        let mut is_article = false;
        let mut is_dated = false;
        for node in find_all(&page.root(), found) {
            if node.has_name("script") {
                add_things(serde_json::from_str(&node.text()).unwrap_or_default(), &mut things);
            }
            types.extend(attribute(&node, "itemtype").rsplit('/').next().map(str::to_owned));
            let content = attribute(&node, "content").to_lowercase();
            match &*(attribute(&node, "name") + &attribute(&node, "property")) {
                "generator" => is_manual |= MANUALS.iter().any(|name| content.contains(name)),
                "og:type" => is_article |= content == "article",
                "article:published_time" => is_dated = true,
                _ => {}
            }
        }
        types.extend(things.iter().flat_map(types_of).map(str::to_owned));
        let has =
            |wanted: &[&str]| types.iter().any(|found| wanted.iter().any(|wanted| found.ends_with(wanted)));
        let is_sure = is_dated || has(&["Article", "BlogPosting"]);
        is_article |= is_dated;
        let genre = match has(&["NewsArticle", "BlogPosting"]) {
            _ if is_manual || has(&["TechArticle", "APIReference", "Product"]) && !is_article => {
                Genre::Unknown
            }
            false if has(&["DiscussionForumPosting", "QAPage"]) => Genre::Forum,
            is_news if is_news || is_article || has(&["Article"]) => Genre::Story,
            _ => Genre::Unknown,
        };
        Declared { genre, is_sure, things }
    }

    /// The article's text from JSON-LD, for a page that leaves showing it to scripts.
    pub fn missing_article(&self, page: &Part, warnings: &mut Warnings) -> Option<Vec<Block>> {
        let body = self.things.iter().find_map(|thing| thing["articleBody"].as_str())?;
        let is_missing = body.len() > MIN_ARTICLE_BYTES && body.len() > 2 * page.size.unlinked();
        is_missing.then(|| crate::html::discussion::text_or_markup(body, None, warnings))
    }
}

fn add_things(value: Value, things: &mut Vec<Value>) {
    match value {
        Value::Array(values) => {
            for value in values {
                add_things(value, things);
            }
        }
        Value::Object(mut thing) => {
            add_things(thing.remove("@graph").unwrap_or_default(), things);
            add_things(thing.remove("mainEntity").unwrap_or_default(), things);
            things.push(thing.into());
        }
        _ => {}
    }
}

/// A property's values: JSON-LD writes a lone one without its list.
pub fn each(value: &Value) -> &[Value] {
    match value {
        Value::Array(values) => values,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub fn types_of(thing: &Value) -> impl Iterator<Item = &str> {
    each(&thing["@type"]).iter().filter_map(Value::as_str)
}
