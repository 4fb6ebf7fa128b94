//! What is known of each provider: its format, its address and its key's variable. Its models are in `catalog`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::wire::{self, Wire};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
    OpenRouter,
    Bedrock,
    Ollama,
}

pub struct Facts {
    pub provider: Provider,
    pub name: &'static str,
    pub wire: &'static dyn Wire,
    /// Empty where it depends on a region.
    pub url: &'static str,
    pub url_variable: &'static str,
    pub api_version: &'static str,
    pub key_variables: &'static [&'static str],
}

/// In the order in which keys are looked for.
pub const ALL: [Facts; 6] = [
    Facts {
        provider: Provider::Anthropic,
        name: "anthropic",
        wire: &wire::Anthropic,
        url: "https://api.anthropic.com",
        url_variable: "ANTHROPIC_BASE_URL",
        api_version: "v1",
        key_variables: &["ANTHROPIC_API_KEY"],
    },
    Facts {
        provider: Provider::OpenAi,
        name: "openai",
        wire: &wire::OpenAi,
        url: "https://api.openai.com",
        url_variable: "OPENAI_BASE_URL",
        api_version: "v1",
        key_variables: &["OPENAI_API_KEY"],
    },
    Facts {
        provider: Provider::Gemini,
        name: "gemini",
        wire: &wire::Gemini,
        url: "https://generativelanguage.googleapis.com",
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        api_version: "v1beta",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    },
    Facts {
        provider: Provider::OpenRouter,
        name: "openrouter",
        wire: &wire::OpenAi,
        url: "https://openrouter.ai/api",
        url_variable: "OPENROUTER_BASE_URL",
        api_version: "v1",
        key_variables: &["OPENROUTER_API_KEY"],
    },
    Facts {
        provider: Provider::Bedrock,
        name: "bedrock",
        wire: &wire::Bedrock,
        url: "",
        url_variable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        api_version: "",
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
    },
    Facts {
        provider: Provider::Ollama,
        name: "ollama",
        wire: &wire::Ollama,
        url: "http://localhost:11434",
        url_variable: "",
        api_version: "",
        key_variables: &[],
    },
];

impl Provider {
    pub fn facts(self) -> &'static Facts {
        &ALL[self as usize]
    }
}

impl Facts {
    pub fn key(&self) -> Option<String> {
        self.key_variables.iter().find_map(|name| variable(name))
    }
}

pub fn variable(name: &str) -> Option<String> {
    let value = Some(name).filter(|name| !name.is_empty()).and_then(|name| std::env::var(name).ok())?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
