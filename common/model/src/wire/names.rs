//! Tools' names as a provider takes them, there and back.

use std::collections::{HashMap, HashSet};

use crate::catalog::Quirk;
use crate::provider::Provider;
use crate::{Definition, ToolSpec};

const MAX_LENGTH: usize = 64;

pub struct ToolNames {
    takes_hyphens: bool,
    needs_letter_first: bool,
    /// The names that had to change, and what they became.
    changed: HashMap<String, String>,
}

impl ToolNames {
    pub fn new(definition: &Definition, tools: &[ToolSpec]) -> ToolNames {
        let provider = definition.facts.provider;
        // The address of an application's profile on Bedrock does not say whether Nova is behind it.
        let may_be_nova =
            provider == Provider::Bedrock && definition.model.contains("application-inference-profile");
        let mut names = ToolNames {
            takes_hyphens: !may_be_nova && !definition.family.has(Quirk::NoHyphens),
            needs_letter_first: matches!(provider, Provider::Gemini | Provider::Bedrock)
                || definition.family.has(Quirk::LetterFirst),
            changed: HashMap::new(),
        };
        let (fit, unfit): (Vec<_>, Vec<_>) =
            tools.iter().map(|tool| tool.name.clone()).partition(|name| names.fitted(name) == *name);
        let mut taken: HashSet<_> = fit.into_iter().collect();
        for name in unfit {
            let stem = names.fitted(&name);
            let mut candidate = stem.clone();
            let mut number = 1;
            while !taken.insert(candidate.clone()) {
                number += 1;
                let suffix = format!("_{number}");
                candidate = format!("{}{suffix}", &stem[..stem.len().min(MAX_LENGTH - suffix.len())]);
            }
            names.changed.insert(name, candidate);
        }
        names
    }

    /// A history may also name a tool that is no longer listed, or never was.
    pub fn outward(&self, name: &str) -> String {
        self.changed.get(name).cloned().unwrap_or_else(|| self.fitted(name))
    }

    pub fn inward(&self, name: &str) -> String {
        let original = self.changed.iter().find(|(_, changed)| *changed == name);
        original.map_or(name, |(original, _)| original).to_owned()
    }

    fn fitted(&self, name: &str) -> String {
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || !self.needs_letter_first);
        let prefix = if starts_well { "" } else { "tool_" };
        let safe =
            |c: char| if c.is_ascii_alphanumeric() || (c == '-' && self.takes_hyphens) { c } else { '_' };
        prefix.chars().chain(name.chars().map(safe)).take(MAX_LENGTH).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_must_change_stay_apart_and_come_back() {
        let long = ["a".repeat(63) + "-", "a".repeat(63) + "_", "a".repeat(70)];
        let short = ["read-file", "read_file", "read.file", "read_file_2", "3d-view", "tool_3d_view", "é"];
        let tools: Vec<_> = (short.map(str::to_owned).into_iter().chain(long))
            .map(|name| ToolSpec { name, description: String::new(), schema: serde_json::Value::Null })
            .collect();
        for (provider, marks) in [("bedrock", "_"), ("gemini", "_-")] {
            let definition = Definition::parse(&format!("(type: {provider}, key: k)"), "model").unwrap();
            let names = ToolNames::new(&definition, &tools);
            for tool in &tools {
                let sent = names.outward(&tool.name);
                assert!(common::text::is_plain(&sent, marks) && sent.len() <= MAX_LENGTH, "{sent}");
                assert!(sent.starts_with(|c: char| c.is_ascii_alphabetic()), "{sent}");
                assert_eq!(names.inward(&sent), tool.name);
            }
            assert_eq!(names.outward("read_file"), "read_file");
        }
    }
}
