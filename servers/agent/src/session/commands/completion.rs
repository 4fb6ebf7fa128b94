//! What a command's word may be completed to.

use common::schema;
use serde::Serialize;

use super::{COMMANDS, Session};

#[derive(Clone, Serialize)]
pub struct Suggestion {
    /// The words so far and this one, such as `/wiki search`.
    pub text: String,
    pub summary: String,
}

impl Session {
    /// Each `/name`, the user's own too.
    pub(super) fn commands(&self) -> Vec<Suggestion> {
        let built_in = COMMANDS.iter().map(|own| (own.name.to_owned(), own.summary.to_owned()));
        let all = built_in.chain(self.host.agent.custom.templates());
        all.map(|(name, summary)| Suggestion { text: format!("/{name}"), summary }).collect()
    }

    /// Every start of a command that is known in advance: names, operations, options and their values.
    pub fn suggestions(&self) -> Vec<Suggestion> {
        let mut all = self.commands();
        let mut add =
            |text: String, summary: &str| all.push(Suggestion { text, summary: summary.to_owned() });
        for own in COMMANDS {
            own.words.iter().for_each(|word| add(format!("/{} {word}", own.name), ""));
        }
        for (name, option) in self.options_by_name() {
            let (summary, is_switch) =
                (schema::text(option, "description"), schema::text(option, "type") == "boolean");
            add(format!("/show {name}"), summary);
            if self.settings.is_fixed(name) {
                continue;
            }
            ["set", "unset"]
                .into_iter()
                .chain(is_switch.then_some("toggle"))
                .for_each(|verb| add(format!("/{verb} {name}"), summary));
            let values =
                schema::strings(option, "enum").chain(["true", "false"].into_iter().filter(|_| is_switch));
            values.for_each(|value| add(format!("/set {name} {value}"), ""));
        }
        all
    }
}
