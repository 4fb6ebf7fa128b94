//! Filling in a value by the questions that its schema implies.

use crate::Members;
use crate::connect::arguments::{read_as, required, resolved, types};
use crate::json::plain;
use crate::text::{clip, one_line};
use serde_json::Value;

use crate::console::prompts::{Answered, Left, choose, choose_many, pick, typed};

const ANY: [&str; 6] = ["object", "array", "number", "boolean", "null", "string"];
/// A schema may refer to itself. Below this, a value is typed as JSON.
const MAX_DEPTH: usize = 8;

/// One argument, or a part of one.
#[derive(Clone, Copy)]
pub struct Field<'s> {
    own: &'s Value,
    root: &'s Value,
    pub is_required: bool,
    depth: usize,
}

impl<'s> Field<'s> {
    pub fn root(schema: &'s Value) -> Field<'s> {
        Field { own: schema, root: schema, is_required: true, depth: 0 }
    }

    /// A keyword, from beside a reference or from behind it.
    pub fn get(self, key: &str) -> &'s Value {
        self.own.get(key).unwrap_or(&resolved(self.own, self.root)[key])
    }

    fn inner(self, own: &'s Value, is_required: bool) -> Field<'s> {
        Field { own, is_required, depth: self.depth + 1, ..self }
    }

    pub fn members(self) -> Vec<(&'s str, Field<'s>)> {
        let schema = resolved(self.own, self.root);
        let all = self.get("properties").as_object().filter(|_| self.depth < MAX_DEPTH).into_iter().flatten();
        all.map(|(name, own)| (name.as_str(), self.inner(own, required(schema).any(|needed| needed == name))))
            .collect()
    }

    pub fn item(self) -> Option<Field<'s>> {
        Some(self.get("items"))
            .filter(|items| items.is_object() && self.depth < MAX_DEPTH)
            .map(|items| self.inner(items, true))
    }

    fn types(self) -> Vec<&'s str> {
        types(self.own, self.root)
    }

    /// Each value that it may have, with its title.
    fn choices(self) -> Vec<(&'s Value, &'s str)> {
        let titled = ["oneOf", "anyOf"].into_iter().filter_map(|key| self.get(key).as_array());
        let constant =
            |choice: &'s Value| Some((choice.get("const")?, choice["title"].as_str().unwrap_or_default()));
        let plain = self.get("enum").as_array().into_iter().flatten().map(|value| (value, ""));
        let flags = [&Value::Bool(true), &Value::Bool(false)]
            .into_iter()
            .filter(|_| self.kind_is("boolean") && self.get("enum").is_null());
        let constants =
            titled.filter_map(|all| all.iter().map(constant).collect::<Option<Vec<_>>>()).flatten();
        plain.chain(constants).chain(flags.map(|flag| (flag, ""))).collect()
    }

    fn kind_is(self, kind: &str) -> bool {
        self.types().into_iter().filter(|own| *own != "null").eq([kind])
    }

    /// Its type or its choices, its range and its default, in a few words.
    pub fn summary(self) -> String {
        let choices: Vec<_> = self.choices().into_iter().map(|(value, _)| plain(value)).collect();
        let mut text = match (self.item(), self.types().join(" or ")) {
            _ if !choices.is_empty() && !self.kind_is("boolean") => {
                clip(&choices.join(" | "), 200).into_owned()
            }
            (Some(item), _) => format!("list of {}", item.summary()),
            (_, kinds) if kinds.is_empty() => "any".to_owned(),
            (_, kinds) => kinds,
        };
        for (key, word) in
            [("minimum", "at least"), ("maximum", "at most"), ("format", "as"), ("default", "default")]
        {
            text.extend(
                Some(self.get(key))
                    .filter(|value| !value.is_null())
                    .map(|value| format!(", {word} {}", clip(&plain(value), 60))),
            );
        }
        text
    }

    pub fn description(self) -> String {
        one_line(self.get("description").as_str().unwrap_or_default())
    }

    /// A typed text as the value that it stands for here.
    pub fn read(self, text: &str) -> Result<Value, String> {
        if let Some((choice, _)) = self.choices().into_iter().find(|(choice, _)| *choice == text) {
            return Ok(choice.clone());
        }
        let kinds = self.types();
        let structured = read_as(text, if kinds.is_empty() { &ANY } else { &kinds });
        let value = match structured {
            _ if self.kind_is("string") => text.into(),
            Some(value) if !value.is_string() => value,
            _ if kinds.is_empty() || kinds.contains(&"string") => text.into(),
            // `a,b` for a list.
            _ if self.kind_is("array") && !text.trim_start().starts_with('[') => {
                let item =
                    |part: &str| self.item().map_or(Ok(part.trim().into()), |item| item.read(part.trim()));
                text.split(',').filter(|_| !text.is_empty()).map(item).collect::<Result<_, _>>()?
            }
            _ => return Err(format!("must be of the type {}", kinds.join(" or "))),
        };
        Ok(value)
    }

    /// What the defaults of its members make.
    pub fn defaults(self) -> Members {
        let given = |(name, member): (&str, Field)| {
            Some((name.to_owned(), member.get("default").clone())).filter(|(_, value)| !value.is_null())
        };
        self.members().into_iter().filter_map(given).collect()
    }

    /// Asks for each required member that `given` lacks, and then offers them all until `done` is chosen.
    pub fn fill(self, label: &str, done: &str, mut given: Members) -> Answered<Members> {
        let members = self.members();
        let path = |name: &str| if self.depth == 0 { name.to_owned() } else { format!("{label}.{name}") };
        for (name, member) in members.iter().filter(|(_, member)| member.is_required) {
            if !given.contains_key(*name) {
                given.extend(member.ask(&path(name), None)?.map(|value| ((*name).to_owned(), value)));
            }
        }
        loop {
            let row = |(name, member): &(&str, Field)| match given.get(*name) {
                Some(value) => ((*name).to_owned(), format!("= {}", clip(&value.to_string(), 200))),
                None => ((*name).to_owned(), format!("({}) {}", member.summary(), member.description())),
            };
            let whole = Value::from(given.clone()).to_string();
            let rows = [(done.to_owned(), String::new())]
                .into_iter()
                .chain(members.iter().map(row))
                .chain([("Edit as JSON".to_owned(), String::new())]);
            let changed =
                match choose(label, &rows.collect::<Vec<_>>(), 0)?.checked_sub(1).map(|at| members.get(at)) {
                    None => return Ok(given),
                    Some(Some((name, member))) => {
                        member.ask(&path(name), given.get(*name)).map(|answer| match answer {
                            Some(value) => drop(given.insert((*name).to_owned(), value)),
                            None => drop(given.shift_remove(*name)),
                        })
                    }
                    Some(None) => {
                        let read = |text: &str| {
                            read_as(text, &["object"])
                                .and_then(|map| map.as_object().cloned())
                                .ok_or_else(|| "It must be a JSON or SLON map.".to_owned())
                        };
                        typed(label, "JSON or SLON, sent as it is", &whole, read).map(|edited| given = edited)
                    }
                };
            if changed == Err(Left::Quit) {
                return Err(Left::Quit);
            }
        }
    }

    /// `None` leaves it out.
    fn ask(self, label: &str, current: Option<&Value>) -> Answered<Option<Value>> {
        let (choices, shown) =
            (self.choices(), current.or(Some(self.get("default")).filter(|value| !value.is_null())));
        if !choices.is_empty() {
            let mut rows: Vec<_> =
                choices.iter().map(|(value, title)| (plain(value), (*title).to_owned())).collect();
            rows.extend((!self.is_required).then(|| ("(leave out)".to_owned(), String::new())));
            let start = choices.iter().position(|(value, _)| Some(*value) == shown).unwrap_or(0);
            return Ok(choices.get(choose(label, &rows, start)?).map(|(value, _)| (*value).clone()));
        }
        let kept = |value: Value, is_empty: bool| (self.is_required || !is_empty).then_some(value);
        if !self.members().is_empty() {
            let members =
                self.fill(label, "Done", shown.and_then(Value::as_object).cloned().unwrap_or_default())?;
            return Ok(kept(members.clone().into(), members.is_empty()));
        }
        if let Some(item) = self.item() {
            let items = item.ask_many(label, shown.and_then(Value::as_array).cloned().unwrap_or_default())?;
            return Ok(kept(items.clone().into(), items.is_empty()));
        }
        // A prompt has one line.
        let is_quoted = shown.and_then(Value::as_str).is_some_and(|text| text.contains(char::is_control));
        let read = |text: &str| match text {
            "" if !self.is_required => Ok(None),
            _ if is_quoted => {
                serde_json::from_str(text).map(Some).map_err(|_| "It must be a JSON string.".to_owned())
            }
            _ => self.read(text).map(Some).map_err(|why| format!("It {why}.")),
        };
        let initial =
            shown.map(|value| if is_quoted { value.to_string() } else { plain(value) }).unwrap_or_default();
        let empty = if self.is_required { "" } else { "; empty leaves it out" };
        typed(label, format!("{}{empty}. {}", self.summary(), self.description()).trim_end(), &initial, read)
    }

    fn ask_many(self, label: &str, mut items: Vec<Value>) -> Answered<Vec<Value>> {
        enum Step {
            Add,
            Edit(usize),
            Remove,
            Done,
        }
        let choices = self.choices();
        if !choices.is_empty() {
            let names: Vec<_> = choices.iter().map(|(value, _)| plain(value)).collect();
            let chosen: Vec<_> = (0..choices.len()).filter(|at| items.contains(choices[*at].0)).collect();
            return Ok(choose_many(label, &names, &chosen)?
                .into_iter()
                .map(|at| choices[at].0.clone())
                .collect());
        }
        loop {
            let mut steps = vec![("Done".to_owned(), Step::Done), ("Add an item".to_owned(), Step::Add)];
            steps.rotate_left(usize::from(items.is_empty()));
            steps.extend(
                items.iter().enumerate().map(|(at, item)| (format!("[{at}] = {item}"), Step::Edit(at))),
            );
            steps.extend((!items.is_empty()).then(|| ("Remove the last item".to_owned(), Step::Remove)));
            let at = match pick(label, steps)? {
                Step::Done => return Ok(items),
                Step::Remove => {
                    items.pop();
                    continue;
                }
                Step::Add => items.len(),
                Step::Edit(at) => at,
            };
            match self.ask(&format!("{label}[{at}]"), items.get(at)) {
                Err(Left::Quit) => return Err(Left::Quit),
                Ok(Some(item)) => drop(items.splice(at..(at + 1).min(items.len()), [item])),
                _ => {}
            }
        }
    }
}
