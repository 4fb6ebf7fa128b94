//! Content controls that are bound to data. Word fills them in when it opens a file, so a program that makes
//! letters from a template changes only the data, and the stored text is stale.

use std::collections::HashMap;

use common::text::one_line;
use roxmltree::Node;

use crate::Outcome;
use crate::package::{Package, Relations};
use crate::xml::{attribute, children, descendants, find, name, parse};

/// A document may hold large data that no control shows.
const MAX_VALUES: usize = 100_000;
const MAX_PATH_BYTES: usize = 1000;
/// The id of the document's title, author and subject.
const CORE_PROPERTIES: &str = "{6C3C8BC8-F283-45AE-878A-BAB7291924A1}";

/// By store and path, as in `/letter[1]/name[1]`: the text of each element and attribute.
#[derive(Default)]
pub struct Stores(HashMap<(String, String), String>);

impl Stores {
    pub fn read(package: &mut Package<'_>, relations: &Relations, body: Node<'_, '_>) -> Outcome<Stores> {
        let mut stores = Stores::default();
        if descendants(body, "dataBinding").next().is_none() {
            return Ok(stores);
        }
        let outer = package.relations("")?;
        stores.add(CORE_PROPERTIES, &package.related(&outer, "core-properties")?);
        for part in relations.of_type("customXml") {
            let about = package.relations(part)?;
            let about = package.related(&about, "customXmlProps")?;
            let id = parse(&about)
                .ok()
                .and_then(|about| Some(attribute(about.root_element(), "itemID")?.to_owned()));
            if let Some(id) = id.filter(|_| package.has(part)) {
                stores.add(&id, &package.text(part)?);
            }
        }
        Ok(stores)
    }

    /// Word too passes over data that is not well formed, and shows the stored text.
    fn add(&mut self, store: &str, source: &str) {
        if let Ok(data) = parse(source) {
            self.add_children(&store.to_uppercase(), "", data.root());
        }
    }

    fn add_children(&mut self, store: &str, path: &str, parent: Node<'_, '_>) {
        let mut counts = HashMap::new();
        for node in parent.children().filter(Node::is_element) {
            if self.0.len() >= MAX_VALUES || path.len() > MAX_PATH_BYTES {
                return;
            }
            let position = counts.entry(name(node)).and_modify(|count| *count += 1).or_insert(1);
            let path = format!("{path}/{}[{position}]", name(node));
            for found in node.attributes() {
                self.0.insert(
                    (store.to_owned(), format!("{path}/@{}[1]", found.name())),
                    found.value().to_owned(),
                );
            }
            self.add_children(store, &path, node);
            self.0.insert((store.to_owned(), path), node.text().unwrap_or_default().to_owned());
        }
    }

    /// The data of a control of plain text or a list, where that is not what the control has stored.
    pub fn text_of(&self, control: Node<'_, '_>) -> Option<String> {
        let properties = find(control, &["sdtPr"])?;
        let binding = find(properties, &["dataBinding"])?;
        let kind =
            properties.children().find(|kind| matches!(name(*kind), "text" | "dropDownList" | "comboBox"))?;
        let step = |step: &str| {
            let local = step.rsplit(':').next().unwrap_or(step);
            let mark = if step.starts_with('@') && !local.starts_with('@') { "@" } else { "" };
            format!("/{mark}{local}{}", if local.ends_with(']') { "" } else { "[1]" })
        };
        let path = attribute(binding, "xpath")?.split('/').skip(1).map(step).collect();
        let value = self.0.get(&(attribute(binding, "storeItemID")?.to_uppercase(), path))?;
        let item = children(kind, "listItem").find(|item| attribute(*item, "value") == Some(value));
        let shown = item.and_then(|item| attribute(item, "displayText")).unwrap_or(value);
        let stored: String = descendants(control, "t").filter_map(|text| text.text()).collect();
        let is_hidden = descendants(control, "vanish").next().is_some();
        let differs = one_line(shown).replace(' ', "") != one_line(&stored).replace(' ', "");
        (differs && !is_hidden && !shown.trim().is_empty()).then(|| shown.to_owned())
    }
}
