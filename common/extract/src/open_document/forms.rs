//! What the controls of a form show.

use roxmltree::Node;

use super::{Reader, characters};
use crate::model::Inline;
use crate::xml::{attribute, children, flag, name};

impl<'a> Reader<'a, '_> {
    pub(super) fn register_controls(&mut self, forms: Node<'a, 'a>) {
        self.controls
            .extend(forms.descendants().filter_map(|control| Some((attribute(control, "id")?, control))));
    }

    /// `shape` is the `draw:control` that gives a control its place.
    pub(super) fn control(&self, shape: Node<'a, 'a>) -> Vec<Inline> {
        let Some(&control) = attribute(shape, "control").and_then(|id| self.controls.get(id)) else {
            return vec![Inline::Unread("form control".into())];
        };
        let label = attribute(control, "label").unwrap_or_default();
        let ticked = |is_ticked| vec![Inline::checkbox(is_ticked), Inline::plain(format!(" {label} "))];
        let shown = match name(control) {
            "checkbox" => return ticked(attribute(control, "current-state") == Some("checked")),
            "radio" => return ticked(flag(control, "current-selected") == Some(true)),
            "button" | "fixed-text" | "frame" => label.to_owned(),
            "listbox" => selection(control).unwrap_or_default(),
            "password" | "hidden" | "value-range" => return Vec::new(),
            "text" | "textarea" | "formatted-text" | "combobox" | "date" | "time" | "number" | "file" => {
                let paragraphs = || children(control, "p").map(characters).collect::<Vec<_>>().join("\n");
                attribute(control, "current-value")
                    .or(attribute(control, "value"))
                    .map_or_else(paragraphs, str::to_owned)
            }
            _ => return vec![Inline::Unread("form control".into())],
        };
        vec![Inline::plain(format!(" {shown} "))]
    }
}

/// What is chosen in a list box or a drop-down field.
pub fn selection(list: Node<'_, '_>) -> Option<String> {
    let chosen = list.children().filter(|option| flag(*option, "current-selected") == Some(true));
    let labels: Vec<_> =
        chosen.filter_map(|option| attribute(option, "label").or(attribute(option, "value"))).collect();
    (!labels.is_empty()).then(|| labels.join(", "))
}

/// A check box or a drop-down of Word's, as LibreOffice keeps it. The text of any other stands after the mark.
pub fn fieldmark(mark: Node<'_, '_>) -> Option<Inline> {
    let values = |wanted: &'static str| {
        let parameters =
            children(mark, "param").filter(move |parameter| attribute(*parameter, "name") == Some(wanted));
        parameters.filter_map(|parameter| attribute(parameter, "value"))
    };
    match attribute(mark, "type")?.rsplit('.').next()? {
        "FORMCHECKBOX" => Some(Inline::checkbox(values("Checkbox_Checked").any(|value| value == "true"))),
        "FORMDROPDOWN" => {
            let chosen = values("Dropdown_Selected").find_map(|index| index.parse().ok()).unwrap_or(0);
            values("Dropdown_ListEntry").nth(chosen).map(Inline::plain)
        }
        _ => None,
    }
}
