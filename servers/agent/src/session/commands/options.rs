//! The commands for options and models.

use std::collections::BTreeMap;

use common::schema::{self, Schema};
use common::text::{clip, nearest, quoted};
use common::{Call, Error, Result, coerce, credentials, json, slon};
use model::Definition;

use super::markdown::{escaped, table};
use super::{Reply, Session, misused, split, unquoted};
use crate::models::Role;
use crate::vault::SLOTS;

const ROLES: [Role; 5] = [Role::Main, Role::LowCost, Role::Validator, Role::Reflector, Role::Decider];
const SHOWN_BYTES: usize = 200;

/// Both `KEY VALUE` and `KEY=VALUE`.
fn assignment(text: &str) -> (&str, &str) {
    let (key, rest) = text.split_at(text.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(text.len()));
    (key, unquoted(rest.trim().strip_prefix('=').unwrap_or(rest).trim()))
}

impl Session {
    pub(super) fn options_by_name(&self) -> BTreeMap<&str, &Schema> {
        let mut all = BTreeMap::new();
        for (name, option) in
            self.settings.options().filter(|(name, _)| !["root", "clientroots"].contains(name))
        {
            all.entry(name).or_insert(option);
        }
        all
    }

    /// `line` as it may be shown again or stored. It differs if it holds a secret.
    pub fn without_secrets(&self, line: &str) -> String {
        let (name, rest) = split(line);
        let (key, value) = if name.eq_ignore_ascii_case("/set") { assignment(rest) } else { ("", "") };
        let name_before = |at: usize| {
            let before = line[..at].trim_end_matches([' ', '"', '\'']);
            before.rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default()
        };
        let secret_at = line
            .match_indices(['=', ':'])
            .map(|(at, _)| at)
            .find(|at| credentials::is_secret_parameter(name_before(*at)));
        match (self.settings.masked(key, value), secret_at) {
            (masked, _) if masked != value => format!("{name} {key} {masked}"),
            (_, Some(at)) => format!("{} (hidden)", &line[..=at]),
            _ => credentials::redact(&self.host.agent.record.without_keys(line)),
        }
    }

    fn shown(&self, name: &str, option: &Schema) -> String {
        let model = SLOTS
            .iter()
            .zip(ROLES)
            .find(|((slot, _), _)| *slot == name)
            .and_then(|(_, role)| self.host.agent.models.get(role));
        match (model, self.settings.value(name)) {
            (Some(model), _) => model.definition.name(),
            (_, Some(value)) => clip(&self.settings.masked(name, &value), SHOWN_BYTES).into(),
            _ => option
                .get("default")
                .map(|usual| usual.as_str().map_or_else(|| slon::to_string(usual), str::to_owned))
                .unwrap_or_default(),
        }
    }

    pub(super) fn show(&self, prefix: &str) -> String {
        let (all, prefix) = (self.options_by_name(), prefix.to_lowercase());
        if prefix.is_empty() {
            let given = all.iter().filter(|(name, _)| self.settings.value(name).is_some());
            let rows = given.map(|(name, option)| [name.to_string(), self.shown(name, option)]);
            return table(["Option", "Value"], rows, "No option is set.")
                + "\n\n`/show PREFIX` also lists the others, as in `/show use`.";
        }
        let row = |(name, option): (&&str, &&Schema)| {
            [name.to_string(), self.shown(name, option), schema::text(option, "description").replace('`', "")]
        };
        table(
            ["Option", "Value", "Meaning"],
            all.iter().filter(|(name, _)| name.starts_with(&prefix)).map(row),
            "No option starts like that.",
        )
    }

    fn opposite(&self, key: &str) -> Result<bool> {
        match self.settings.declared(key) {
            Some((name, option)) if schema::text(option, "type") == "boolean" => {
                let value = self.settings.value(name).or_else(|| option.get("default").map(json::plain));
                Ok(value.and_then(|value| coerce::boolean(&value.into())) != Some(true))
            }
            Some((name, _)) => {
                Err(Error::argument(format!("`{name}` is not on or off. Use `/set {name} VALUE`.")))
            }
            None => {
                let near = nearest(key, self.options_by_name().into_keys(), 1).concat();
                Err(Error::argument(format!(
                    "Unknown option {}. The nearest valid one is `{near}`.",
                    quoted(key)
                )))
            }
        }
    }

    pub(super) async fn change(&mut self, verb: &str, rest: &str, call: &Call) -> Result<String> {
        let ((key, value), earlier) = (assignment(rest), self.settings.clone());
        let value = match (verb, key, value) {
            ("reset", ..) => {
                self.adopt(earlier.changed_by(Default::default())?).await?;
                return Ok("The options are those of the start again.".to_owned());
            }
            (_, "", _) | ("set", _, "") => return Err(misused(verb)),
            ("set", ..) => value.to_owned(),
            ("toggle", _, "") => self.opposite(key)?.to_string(),
            ("unset", _, "") => String::new(),
            _ => return Err(misused(verb)),
        };
        self.set([(key.to_owned(), value)]).await?;
        if !self.settings.makes_the_same_agent(&earlier)
            && let Err(error) = self.host.check_children(call).await
        {
            return self.adopt(earlier).await.and(Err(error));
        }
        let now = self.settings.declared(key).map(|(name, option)| match self.shown(name, option) {
            value if value.is_empty() => format!("`{name}` is not set."),
            value => format!("`{name}` is {}.", escaped(&value)),
        });
        Ok(now
            .into_iter()
            .chain(self.settings.notices_since(&earlier).cloned())
            .collect::<Vec<_>>()
            .join(" "))
    }

    pub(super) async fn model(&mut self, rest: &str, call: &Call) -> Result<Reply> {
        let (first, others) = split(rest);
        let slots = [("main", "model"), ("lc", "modellc"), ("val", "modelval"), ("dec", "modeldec")];
        let (slot, value) = match slots.into_iter().find(|(word, _)| *word == first) {
            Some((_, slot)) if others.is_empty() => return Ok(Reply::PickModel(slot)),
            Some((_, slot)) => (slot, others),
            None if rest == "manage" => return Ok(Reply::ManageModels),
            None if rest.is_empty() => {
                return Ok(Reply::Markdown(match self.host.model() {
                    Some(name) => format!(
                        "The model is **{}**, from {}. `/model NAME` uses a saved one.",
                        escaped(&name),
                        escaped(&self.origin_of("model"))
                    ),
                    None => "No model is set. `/model manage` sets one up.".to_owned(),
                }));
            }
            None => ("model", rest),
        };
        Box::pin(self.change("set", &format!("{slot} {value}"), call)).await.map(Reply::Markdown)
    }

    fn origin_of(&self, slot: &str) -> String {
        let of_key = || Definition::from_keys().ok().flatten().map(|(_, variable)| variable.to_owned());
        let of_file = ["config", "agent"].into_iter().find(|key| self.settings.value(key).is_some());
        let otherwise = || match (self.settings.value(slot), of_file) {
            (_, Some(key)) => format!("the file in {key}, or the saved models"),
            (Some(_), None) => "the saved models".to_owned(),
            (None, None) => of_key().unwrap_or_default(),
        };
        self.settings.source(slot).unwrap_or_else(otherwise)
    }

    pub(super) fn models(&self) -> String {
        let row = |((slot, purpose), role): ((&str, &str), Role)| {
            let model = self.host.agent.models.get(role).map(|model| model.definition.name());
            let source = model.as_ref().map(|_| self.origin_of(slot)).unwrap_or_default();
            [purpose.to_owned(), slot.to_owned(), model.unwrap_or_else(|| "none".to_owned()), source]
        };
        table(["Role", "Option", "Model", "From"], SLOTS.into_iter().zip(ROLES).map(row), "")
    }
}
