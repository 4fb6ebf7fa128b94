//! Tab sets. Each panel is given under its label, whichever of them is open.

use std::collections::HashMap;

use dom_query::{Document, NodeId, NodeRef};

use super::{Context, Reader, code};
use crate::html::dom::{Element, attribute, find_all, selector, words};
use crate::html::tree::{Kind, Part};

/// How far above a row of tabs the element may be that also holds their panels.
const MAX_WRAPPERS: usize = 4;

#[derive(Default)]
pub struct Tabs {
    /// By panel.
    pub labels: HashMap<NodeId, String>,
    /// The rows of tabs and their buttons, each with the labels whose panels are not in the markup.
    pub controls: HashMap<NodeId, Vec<String>>,
}

impl Tabs {
    pub fn of(page: &Document) -> Tabs {
        let mut tabs = Tabs::default();
        let sets = selector!("[role=tablist], .nav-tabs, .tabbed-set, .vp-code-group, .sd-tab-set, .tab-set");
        let sets = find_all(&page.root(), sets);
        if sets.is_empty() {
            return tabs;
        }
        let mut panels = HashMap::new();
        // Of elements with one id, the first counts.
        for node in find_all(&page.root(), selector!("[id], [role=tabpanel]")).into_iter().rev() {
            panels.insert(Key::Id(attribute(&node, "id")), node);
            if attribute(&node, "role") == "tabpanel" {
                panels.insert(Key::LabelledBy(attribute(&node, "aria-labelledby")), node);
            }
        }
        panels.retain(|(Key::Id(name) | Key::LabelledBy(name)), _| !name.is_empty());
        for set in sets {
            if set.is_match(selector!("[role=tablist], .nav-tabs")) {
                tabs.add_row(&set, &panels);
            } else {
                tabs.add_radio_set(&set);
            }
        }
        tabs
    }

    /// ARIA's tabs and Bootstrap's. A tab names its panel, or is named by it, or they stand in the same order.
    fn add_row(&mut self, row: &NodeRef<'_>, panels: &HashMap<Key, NodeRef<'_>>) {
        let mut tabs = find_all(row, selector!("[role=tab]"));
        if tabs.is_empty() {
            tabs = find_all(row, selector!("a[href^='#'], button"));
        }
        let named = |tab: &NodeRef<'_>| {
            let ids =
                ["aria-controls", "data-bs-target", "data-target", "href"].map(|name| attribute(tab, name));
            let ids = ids.iter().map(|id| Key::Id(id.trim_start_matches('#').to_owned()));
            ids.chain([Key::LabelledBy(attribute(tab, "id"))]).find_map(|key| panels.get(&key).copied())
        };
        let mut found: Vec<_> = tabs.iter().map(named).collect();
        if found.iter().all(Option::is_none) {
            found = panels_in_order(row, &tabs);
        }
        // An accordion keeps its panels among its tabs, and needs no labels.
        let is_inside =
            |panel: &NodeRef<'_>| panel.ancestors_it(Some(MAX_WRAPPERS)).any(|node| node.id == row.id);
        if found.iter().all(Option::is_none) || found.iter().flatten().any(is_inside) {
            return;
        }
        // Tabs that share one panel swap its content, and the open one comes first.
        let mut pairs: Vec<_> = tabs.iter().zip(found.into_iter().chain(std::iter::repeat(None))).collect();
        pairs.sort_by_key(|(tab, _)| attribute(tab, "aria-selected") != "true");
        let mut missing = Vec::new();
        for (tab, panel) in pairs {
            match panel.filter(|panel| !self.labels.contains_key(&panel.id)) {
                Some(panel) => _ = self.labels.insert(panel.id, label(tab)),
                None => missing.push(label(tab)),
            }
        }
        self.controls.insert(row.id, missing);
    }

    /// The tabs of MkDocs, Sphinx and VitePress, which radio buttons switch without a script.
    fn add_radio_set(&mut self, set: &NodeRef<'_>) {
        let mut labels = Vec::new();
        let mut panels = Vec::new();
        for child in set.element_children() {
            let is_group = child
                .is_match(selector!(".tabbed-labels, .tabs, .blocks, .tabbed-alternate > .tabbed-content"));
            for node in if is_group { child.element_children() } else { vec![child] } {
                if node.has_name("label") {
                    labels.push(node);
                } else if node.has_name("input") {
                    self.controls.insert(node.id, Vec::new());
                } else {
                    panels.push(node);
                }
            }
        }
        for (tab, panel) in labels.iter().zip(panels) {
            self.labels.insert(panel.id, label(tab));
            self.controls.insert(tab.id, Vec::new());
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Id(String),
    LabelledBy(String),
}

fn label(tab: &NodeRef<'_>) -> String {
    let labels = [words(tab), attribute(tab, "aria-label"), attribute(tab, "title")];
    labels.into_iter().find(|label| !label.is_empty()).unwrap_or_default()
}

/// The panels between `row` and the next row of tabs. A lone panel is that of the open tab.
fn panels_in_order<'a>(row: &NodeRef<'a>, tabs: &[NodeRef<'_>]) -> Vec<Option<NodeRef<'a>>> {
    let mut panels = Vec::new();
    for start in [*row].into_iter().chain(row.ancestors_it(Some(MAX_WRAPPERS))) {
        let mut following =
            std::iter::successors(start.next_element_sibling(), NodeRef::next_element_sibling);
        let is_ended = following.any(|node| collect_panels(&node, &mut panels));
        if is_ended || !panels.is_empty() {
            break;
        }
    }
    let open = tabs.iter().position(|tab| attribute(tab, "aria-selected") == "true");
    let before = if panels.len() == 1 { open.unwrap_or(0) } else { 0 };
    std::iter::repeat_n(None, before).chain(panels.into_iter().map(Some)).collect()
}

/// True once another row of tabs is met.
fn collect_panels<'a>(node: &NodeRef<'a>, panels: &mut Vec<NodeRef<'a>>) -> bool {
    match &*attribute(node, "role") {
        "tablist" => true,
        "tabpanel" => {
            panels.push(*node);
            false
        }
        _ => node.element_children().iter().any(|child| collect_panels(child, panels)),
    }
}

pub fn marks(missing: &[String]) -> Part {
    let mark = |label: &String| Part::new(Kind::Paragraph, vec![Part::unread(format!("tab {label}"))]);
    Part::new(Kind::Box, missing.iter().filter(|label| !label.is_empty()).map(mark).collect())
}

impl Reader<'_> {
    pub(super) fn panel(&self, panel: &Element<'_>, label: &str, context: Context) -> Part {
        let mut parts =
            code::read(panel).map_or_else(|| self.children(&panel.node, context), |code| vec![code]);
        if parts.iter().all(|part| part.size.is_empty()) {
            return marks(&[label.to_owned()]);
        }
        if !label.is_empty() {
            parts.insert(0, Part::label(vec![Part::text(format!("Tab: {label}"))]));
        }
        Part::new(Kind::Panel, parts)
    }
}
