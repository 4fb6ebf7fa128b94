//! A contract's `inputs`, which the words of `contractargs` fill.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use common::text::quoted;

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, try_from = "Value")]
pub enum Inputs {
    /// One for each word, described freely.
    Listed(Vec<Value>),
    /// The original's form, whose names checks can use.
    Named(IndexMap<String, Input>),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Of its word, from 1.
    position: std::num::NonZeroUsize,
    required: bool,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variability: Option<Variability>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// The word, once it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Value,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Variability {
    Stable,
    Variable,
}

impl Default for Inputs {
    fn default() -> Inputs {
        Inputs::Listed(Vec::new())
    }
}

impl TryFrom<Value> for Inputs {
    type Error = String;

    fn try_from(written: Value) -> Result<Inputs, String> {
        match written {
            Value::Array(items) => Ok(Inputs::Listed(items)),
            named => IndexMap::deserialize(named)
                .map(Inputs::Named)
                .map_err(|error| format!("In `inputs`: {error}")),
        }
    }
}

impl Inputs {
    pub fn is_empty(&self) -> bool {
        match self {
            Inputs::Listed(items) => items.is_empty(),
            Inputs::Named(named) => named.is_empty(),
        }
    }

    pub fn named(&self) -> impl Iterator<Item = (&String, &Input)> {
        let named = if let Inputs::Named(named) = self { Some(named) } else { None };
        named.into_iter().flatten()
    }

    pub fn get(&self, name: &str) -> Option<&Input> {
        self.named().find(|(other, _)| *other == name).map(|(_, input)| input)
    }

    pub fn bind(&mut self, words: &[String]) -> Result<(), String> {
        match self {
            Inputs::Listed(items) => {
                let needed = items.iter().filter(|input| input["required"] != false).count();
                let (given, most) = (words.len(), items.len());
                if given < needed || (most > 0 && given > most) {
                    return Err(format!(
                        "It has {most} inputs, and `contractargs` gives {given}. Quote one that has spaces"
                    ));
                }
            }
            Inputs::Named(named) => {
                for (name, input) in named {
                    if let Some(word) = words.get(input.position.get() - 1).filter(|word| !word.is_empty()) {
                        input.value = Some(word.clone());
                    }
                    if input.required && input.value.is_none() {
                        return Err(format!(
                            "Its input {} needs word {} of `contractargs`",
                            quoted(name),
                            input.position
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// For a contract that is kept with its words filled in. Named inputs stay, since they hold their words.
    pub fn forget_listed(&mut self) {
        if let Inputs::Listed(items) = self {
            items.clear();
        }
    }
}
