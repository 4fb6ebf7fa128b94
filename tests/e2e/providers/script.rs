//! The model behind a mock: what it reads and what it does, in no provider's format.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    User,
    Assistant,
    Tool,
}

/// What of a request reaches the model.
#[derive(Clone, Default)]
pub struct Prompt {
    pub system: String,
    pub tools: Vec<String>,
    pub texts: Vec<(Role, String)>,
    /// Whose message each image is a part of.
    pub images: Vec<Role>,
    /// How many pieces of the model's earlier reasoning came back intact.
    pub thoughts: usize,
    pub tokens: usize,
    pub max_output: Option<usize>,
}

impl Prompt {
    pub fn add(&mut self, role: Role, text: &str) {
        self.texts.push((role, text.to_owned()));
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.system.contains(wanted) || self.texts.iter().any(|(_, text)| text.contains(wanted))
    }

    pub fn last(&self) -> &str {
        self.texts.last().map_or("", |(_, text)| text)
    }

    pub fn ends_with_result(&self) -> bool {
        matches!(self.texts.last(), Some((Role::Tool, _)))
    }

    pub fn is_for_summary(&self) -> bool {
        self.system.starts_with("Summarise")
    }

    /// Calls `tool` however the request spells its name, or in the JSON protocol if the request has no such tool.
    pub fn call(&self, tool: &str, arguments: Value) -> Move {
        let letters = |name: &str| name.replace(|letter: char| !letter.is_alphanumeric(), "");
        match self.tools.iter().find(|offered| letters(offered).contains(&letters(tool))) {
            Some(name) => Move::Call { name: name.clone(), arguments },
            None => say(json!({"action": tool, "params": arguments})),
        }
    }
}

pub enum Move {
    Say(String),
    Call {
        name: String,
        arguments: Value,
    },
    /// The limit on output is reached after this text. With no text, reasoning has used it all.
    CutOff(String),
    /// The turn ends in good order, with no content.
    Silence,
    /// A call that the provider itself cannot parse.
    MalformedCall,
}

pub fn say(text: impl ToString) -> Move {
    Move::Say(text.to_string())
}

/// A prompt's tokens, and the model's window that they exceed.
pub struct Overflow {
    pub tokens: usize,
    pub window: usize,
}

pub struct Script {
    choose: Box<dyn FnMut(&Prompt) -> Move + Send>,
    pub window: usize,
    /// The prompts that the model has read.
    pub prompts: Vec<Prompt>,
    pub overflows: usize,
}

impl Script {
    pub fn new(choose: impl FnMut(&Prompt) -> Move + Send + 'static) -> Script {
        Script { choose: Box::new(choose), window: 128_000, prompts: Vec::new(), overflows: 0 }
    }

    pub fn saying(text: &'static str) -> Script {
        Script::new(move |_| say(text))
    }

    pub fn with_window(self, window: usize) -> Script {
        Script { window, ..self }
    }

    /// Counts from 1. A mock makes the ids in its reply from it.
    pub fn step(&self) -> usize {
        self.prompts.len()
    }

    pub fn play(&mut self, prompt: Prompt) -> Result<Move, Overflow> {
        if prompt.tokens > self.window {
            self.overflows += 1;
            return Err(Overflow { tokens: prompt.tokens, window: self.window });
        }
        let chosen = (self.choose)(&prompt);
        self.prompts.push(prompt);
        Ok(chosen)
    }
}
