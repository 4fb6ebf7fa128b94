//! Optional content: the layers that a viewer hides when it opens the file.

use std::collections::HashSet;

use hayro::hayro_syntax::object::{Array, Dict, ObjectIdentifier};

use super::{has_name, one_or_many};

pub struct Layers {
    hidden: HashSet<ObjectIdentifier>,
}

impl Layers {
    pub fn new(catalog: &Dict) -> Layers {
        let properties = catalog.get::<Dict>("OCProperties").unwrap_or_default();
        let defaults = properties.get::<Dict>("D").unwrap_or_default();
        let listed = |dict: &Dict, key: &str| -> HashSet<ObjectIdentifier> {
            let array = dict.get::<Array>(key).unwrap_or_default();
            array.raw_iter().filter_map(|item| item.as_obj_ref()).map(Into::into).collect()
        };
        let mut hidden = listed(&defaults, "OFF");
        if has_name(&defaults, "BaseState", "OFF") {
            hidden.extend(&listed(&properties, "OCGs") - &listed(&defaults, "ON"));
        }
        Layers { hidden }
    }

    /// `group` is a layer, or a condition on several.
    pub fn hides(&self, group: &Dict) -> bool {
        let is_off = |layer: &Dict| layer.obj_id().is_some_and(|id| self.hidden.contains(&id));
        if !has_name(group, "Type", "OCMD") {
            return is_off(group);
        }
        let layers: Vec<_> =
            one_or_many(group, "OCGs").into_iter().filter_map(|item| item.into_dict()).collect();
        match () {
            () if layers.is_empty() => false,
            () if has_name(group, "P", "AllOn") => layers.iter().any(is_off),
            () if has_name(group, "P", "AnyOff") => !layers.iter().any(is_off),
            () if has_name(group, "P", "AllOff") => !layers.iter().all(is_off),
            () => layers.iter().all(is_off),
        }
    }

    /// For a form, a picture or an annotation.
    pub fn hides_object(&self, object: &Dict) -> bool {
        object.get::<Dict>("OC").is_some_and(|group| self.hides(&group))
    }
}
