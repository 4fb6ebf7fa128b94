//! What goes out of date: each provider's default model, and the limits and quirks of models.
//!
//! Last checked on 2026-12-31, against openai 3.76.1, anthropic 2.25.0, google-genai 3.12.0 and the model table of
//! litellm 1.115.1. Limits are from that table. Each quirk names its source.

use self::Quirk::*;
use crate::provider::Provider;

impl Provider {
    /// `None` where the models are the user's own.
    pub fn default_model(self) -> Option<&'static str> {
        match self {
            // anthropic's `types/model.py` lists it, and `DEPRECATED_MODELS` does not.
            Provider::Anthropic => Some("claude-sonnet-4-6"),
            // openai's `types/shared/chat_model.py` lists it, with no date of shutdown.
            Provider::OpenAi => Some("gpt-6.1-terra"),
            // Google and OpenRouter move these two names on to new models.
            Provider::Gemini => Some("gemini-flash-latest"),
            Provider::OpenRouter => Some("openrouter/auto"),
            Provider::Bedrock => Some(BEDROCK_DEFAULT),
            Provider::Ollama => None,
        }
    }
}

/// The model that advice names for Ollama. Ollama's `docs/capabilities/tool-calling.mdx` calls tools with it.
pub const OLLAMA_EXAMPLE: &str = "qwen3";
/// Served only through inference profiles, so a request puts [`bedrock_profile`] before it.
pub const BEDROCK_DEFAULT: &str = "amazon.nova-2-lite-v1:0";
/// Sonnet 4.6 takes no more on Bedrock, which also holds a request's whole limit against the account's quota.
pub const BEDROCK_MAX_REPLY_TOKENS: u64 = 64_000;

/// The profile of the default model for a region: the one that keeps requests in its geography, where there is one.
pub fn bedrock_profile(region: &str) -> &'static str {
    match region {
        "us-east-1" | "us-east-2" | "us-west-1" | "us-west-2" => "us",
        "eu-central-1" | "eu-north-1" | "eu-south-1" | "eu-south-2" | "eu-west-1" | "eu-west-3" => "eu",
        "ap-northeast-1" => "jp",
        _ => "global",
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quirk {
    /// A prompt is cached only up to a mark.
    CacheMarks,
    /// Converse refuses a cache mark beside a tool's result. aws-samples/bedrock-engineer#71
    NoMarkBesideResults,
    /// A tool whose name has a hyphen is called wrongly. SEMOSS/Semoss#2892
    NoHyphens,
    /// A tool's name must not start with a digit. google-genai's `FunctionDeclaration.name`
    LetterFirst,
    /// Converse takes the user's text in the message that has tool results. Llama does not: strands-agents/harness-sdk#1223
    TextBesideResults,
    /// Converse refuses the model's text in the message that has its calls. quarkiverse/quarkus-langchain4j#1983
    NoTextBesideCalls,
    /// The chat template takes only ids of nine letters and digits for calls.
    ShortCallIds,
    /// Each of the model's messages must have `reasoning_content`. craft-ai-agents/craft-agents-oss#703
    ReasoningContent,
    /// An empty `reasoning_content` counts as missing. NousResearch/hermes-agent#17341
    NoEmptyReasoning,
    /// A function's response cannot have `parts`, which came with Gemini 3. BerriAI/litellm#29325
    ImagesBesideResults,
}

pub struct Family {
    /// Parts of a model's name, in lower case and with `-` for `.`.
    names: &'static [&'static str],
    /// The tokens of input.
    pub window: Option<u64>,
    /// The most tokens of a reply. Given only where a request must ask for them: Anthropic has no default, and
    /// Converse gives Claude 4,096 (BerriAI/litellm#41529).
    pub reply_tokens: Option<u64>,
    quirks: &'static [Quirk],
}

const CLAUDE: &[Quirk] = &[CacheMarks, TextBesideResults];
const NOVA: &[Quirk] = &[CacheMarks, NoMarkBesideResults, NoHyphens, LetterFirst, TextBesideResults];

/// The first row with a name that the model's name holds is the model's.
#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    //  Names                                                          Window           Reply          Quirks
    row(&["claude-opus-5", "claude-sonnet-5", "claude-haiku-5"],       Some(1_000_000), Some(128_000), CLAUDE),
    row(&["claude-fable", "claude-mythos", "claude-sonnet-4-6"],       Some(1_000_000), Some(128_000), CLAUDE),
    row(&["claude-opus-4-6", "claude-opus-4-7", "claude-opus-4-8"],    Some(1_000_000), Some(128_000), CLAUDE),
    row(&["claude-opus-4-5", "claude-sonnet-4", "claude-haiku-4"],     Some(200_000),   Some(64_000),  CLAUDE),
    row(&["claude-opus-4"],                                            Some(200_000),   Some(32_000),  CLAUDE),
    row(&["claude-3-7"],                                               Some(200_000),   None,          CLAUDE),
    row(&["claude-3", "claude-v", "claude-instant"],                   None,            None,          &[TextBesideResults]),
    row(&["claude-"],                                                  None,            Some(64_000),  CLAUDE),
    row(&["gpt-5-4-mini", "gpt-5-4-nano", "gpt-5-6-cyber", "gpt-5-2"], Some(272_000),   None,          &[]),
    row(&["gpt-6", "gpt-5-6", "gpt-5-5", "gpt-5-4"],                   Some(922_000),   None,          &[]),
    row(&["gemini-1", "gemini-2"],                                     None,            None,          &[LetterFirst, ImagesBesideResults]),
    row(&["gemini-3", "gemini-flash", "gemini-pro-latest"],            Some(1_048_576), None,          &[LetterFirst]),
    row(&["gemini"],                                                   None,            None,          &[LetterFirst]),
    row(&["nova-2-", "nova-premier"],                                  Some(1_000_000), None,          NOVA),
    row(&["nova-pro", "nova-lite"],                                    Some(300_000),   None,          NOVA),
    row(&["nova-micro"],                                               Some(128_000),   None,          NOVA),
    row(&["deepseek-v4-pro"],                                          Some(1_000_000), None,          &[ReasoningContent, NoEmptyReasoning]),
    row(&["deepseek-v4", "deepseek-flash"],                            Some(1_000_000), None,          &[ReasoningContent]),
    row(&["stral", "mixtral", "pixtral"],                              None,            None,          &[ShortCallIds, NoTextBesideCalls]),
    row(&["llama"],                                                    None,            None,          &[NoTextBesideCalls]),
];
const UNKNOWN: Family = row(&[], None, None, &[]);

const fn row(
    names: &'static [&'static str],
    window: Option<u64>,
    reply_tokens: Option<u64>,
    quirks: &'static [Quirk],
) -> Family {
    Family { names, window, reply_tokens, quirks }
}

impl Family {
    pub fn of(model: &str) -> &'static Family {
        let model = model.to_lowercase().replace('.', "-");
        FAMILIES
            .iter()
            .find(|family| family.names.iter().any(|name| model.contains(name)))
            .unwrap_or(&UNKNOWN)
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_known_under_each_providers_name_for_it() {
        for (model, window, reply_tokens) in [
            ("claude-sonnet-4-6", Some(1_000_000), Some(128_000)),
            ("anthropic/claude-sonnet-4.6", Some(1_000_000), Some(128_000)),
            ("us.anthropic.claude-opus-4-1-20250805-v1:0", Some(200_000), Some(32_000)),
            ("claude-opus-9", None, Some(64_000)),
            ("GPT-5.4-mini", Some(272_000), None),
            ("eu.amazon.nova-2-lite-v1:0", Some(1_000_000), None),
            ("local", None, None),
        ] {
            let family = Family::of(model);
            assert_eq!((family.window, family.reply_tokens), (window, reply_tokens), "{model}");
        }
    }

    #[test]
    fn each_default_but_the_routers_has_a_row() {
        for facts in crate::provider::ALL.iter().filter(|facts| facts.provider != Provider::OpenRouter) {
            let model = facts.provider.default_model();
            assert!(model.is_none_or(|model| Family::of(model).window.is_some()), "{model:?}");
        }
    }
}
