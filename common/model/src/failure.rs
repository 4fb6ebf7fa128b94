//! Why a request gave no reply, and whether another try may.

use std::time::Duration;

use common::text::one_line;
use common::{Code, Error};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::Request;

/// The provider kept failing.
pub const MODEL_ERROR: Code = Code("model-error");
/// The provider will not take this request.
pub const REJECTED: Code = Code("model-rejected");
pub const OVERFLOW: Code = Code("context-overflow");
/// The request had tools, and the model or its server takes none.
pub const TOOLS_REFUSED: Code = Code("tools-refused");
/// The provider refuses the signed or encrypted reasoning that a step's `opaque` gave back to it.
pub const STALE_REASONING: Code = Code("stale-reasoning");

// Few providers have codes for these refusals. The words are in lower case and without quotes, as in `Failure::said`.
const OVERFLOW_WORDS: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "too many input tokens",
    "input token count",
    "maximum prompt length",
    "request too large",
    "tokens_limit_reached",
    "input tokens exceeded",      // Nova
    "exceeded model token limit", // Kimi
    "range of input length",      // DashScope
    "prompt too long",            // z.ai
    "prompt exceeds max length",
    "maximum allowed input length",
    "reduce the length of the messages", // Groq
];
const NO_TOOLS_WORDS: &[&str] = &[
    "not support tools", // Ollama
    "not support tool call",
    "not support function call",
    "support tool use", // OpenRouter, Bedrock
    "requires --jinja", // llama.cpp
    "cannot use tools with stream",
    "enable-auto-tool-choice", // vLLM
    "tool-call-parser",
    "function tools with reasoning_effort", // OpenAI
    "tools is not supported",
    "tools are not supported",
    "tool use is not supported",
    "tool calling is not supported", // DeepInfra, Groq
    "function calling is not supported",
    "function calling is not enabled", // Gemini, Mistral
    "unsupported param: tools",
    "unsupported parameter: tools",
    "argument supplied: tools",
    "not support parameters: [tools", // LiteLLM
    "not support parameter tools",
];
const STALE_REASONING_WORDS: &[&str] = &[
    "signature in thinking", // Anthropic, Bedrock
    "bound to a different conversation",
    "data in redacted_thinking",
    "thinking.signature",
    "redacted_thinking blocks in the latest assistant message",
    "invalid_encrypted_content", // OpenAI
    "the encrypted content",
    "items are not persisted",
    "item with id rs_",
    "was provided without its required",
    "thought signature", // Gemini
    "thought_signature",
];
const UNKNOWN_MODEL_WORDS: &[&str] = &[
    "model_not_found",    // OpenAI
    "deploymentnotfound", // Azure
    "unknown model",
    "invalid model",
    "not a valid model", // OpenRouter
    "no endpoints found for",
    "model identifier is invalid", // Bedrock
    "on-demand throughput",
];
/// Words that say so too, in a reason that speaks of a model.
const GONE_WORDS: &[&str] =
    &["not found", "not_found", "not exist", "no longer available", "decommissioned", "end of its life"];
/// Words of an error that stands for a reply with a call that the server could not read.
const MALFORMED_CALL_WORDS: &[&str] = &[
    "invalid sequence as part of tooluse", // Nova
    "error parsing tool call",             // Ollama
    "tool_use_failed",                     // Groq
];
/// Words of a refusal that is about images, or about the list of parts in which a message carries them.
const IMAGE_WORDS: [&str; 9] = [
    "image",
    "vision",
    "multimodal",
    "multi-modal",
    "mime",
    "media type",
    "media_type",
    "content type",
    "content must be a string",
];
/// Ollama says this when a model and its context cannot be loaded. Kilo-Org/kilocode#1854
const NO_MEMORY: &str = "requires more system memory";
const NO_CREDIT: &str = "insufficient_quota";

#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    /// Completes the sentence "The model ...".
    pub what: String,
    pub retry_after: Option<Duration>,
    pub status: Option<u16>,
    /// Whole sentences that follow, each after a space.
    pub postscript: String,
    /// All that the provider said, in lower case and without quotes, to look for words in.
    said: String,
}

impl Failure {
    pub fn passing(what: impl Into<String>) -> Failure {
        Failure {
            code: MODEL_ERROR,
            what: what.into(),
            retry_after: None,
            status: None,
            postscript: String::new(),
            said: String::new(),
        }
    }

    pub fn before_sending(error: Error) -> Failure {
        Failure::lasting(error.code, format!("cannot be asked. {}", error.message))
    }

    /// A refusal that came without a status.
    pub fn saying(what: &str) -> Failure {
        Failure { said: searchable(what), ..Failure::lasting(REJECTED, what) }
    }

    pub fn lasting(code: Code, what: impl Into<String>) -> Failure {
        Failure { code, ..Failure::passing(what) }
    }

    pub fn of_status(status: u16, headers: &HeaderMap, body: &str) -> Failure {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let json = json.get(0).unwrap_or(&json);
        // Writing JSON again undoes a server's escapes, such as Go's of an apostrophe.
        let said = if json.is_null() { searchable(body) } else { searchable(&json.to_string()) };
        let code = match status {
            401 | 403 => Code::FORBIDDEN,
            413 => OVERFLOW,
            _ if OVERFLOW_WORDS.iter().any(|words| said.contains(words)) => OVERFLOW,
            _ if said.contains(NO_CREDIT) => Code::FORBIDDEN,
            _ if said.contains(NO_MEMORY) => REJECTED,
            501 => REJECTED,
            408 | 409 | 424 | 429 | 500.. => MODEL_ERROR,
            _ => REJECTED,
        };
        let advice = match status {
            401 | 403 => " Check its key.",
            300..=399 | 404 => " Check its `model` and `url`.",
            _ => "",
        };
        let reason = one_line(&reason(json).unwrap_or_else(|| body.to_owned()));
        let what = format!("answered {status}: {}.{advice}", reason.trim_end_matches('.'));
        let retry_after = asked_wait(headers).or_else(|| retry_info(json));
        Failure { code, what, retry_after, status: Some(status), postscript: String::new(), said }
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|words| self.said.contains(words))
    }

    pub fn is_unknown_model(&self) -> bool {
        self.mentions(UNKNOWN_MODEL_WORDS) || (self.mentions(&["model"]) && self.mentions(GONE_WORDS))
    }

    /// Whether the server has no such call.
    pub fn is_unknown_address(&self) -> bool {
        matches!(self.status, Some(404 | 405 | 501)) && !self.is_unknown_model()
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.mentions(&[NO_MEMORY, "out of memory"])
    }

    pub fn is_malformed_call(&self) -> bool {
        self.mentions(MALFORMED_CALL_WORDS)
    }

    /// Tells the refusals that the caller can mend, whatever their status. One counts only if `request` has what it
    /// blames, so that a caller who takes that out cannot meet it again.
    pub fn given(mut self, request: &Request) -> Failure {
        if !request.tools.is_empty() && self.mentions(NO_TOOLS_WORDS) {
            self.code = TOOLS_REFUSED;
        } else if self.mentions(STALE_REASONING_WORDS) && request.steps().any(|step| step.opaque.is_some()) {
            self.code = STALE_REASONING;
        }
        self
    }

    /// An error in place of a reply's next part.
    pub fn in_stream(event: &Value) -> Failure {
        let text = event.to_string();
        let is_invalid = ["invalid_request", "validationException"].iter().any(|kind| text.contains(kind));
        let status = event["error"]["code"].as_u64().filter(|code| (400..600).contains(code));
        Failure::of_status(
            status.map_or(if is_invalid { 400 } else { 500 }, |code| code as u16),
            &HeaderMap::new(),
            &text,
        )
    }

    pub fn of_transport(error: reqwest::Error, silence: Duration) -> Failure {
        if error.is_timeout() {
            return Failure::passing(format!("was silent for {} s", silence.as_secs_f64()));
        }
        let (is_connect, error) = (error.is_connect(), error.without_url());
        let cause = common::text::root_cause(&error);
        Failure::passing(format!("{}: {cause}", if is_connect { "cannot be reached" } else { "broke off" }))
    }
}

/// Whether a provider's refusal says that it is about the request's images.
pub fn blames_images(refusal: &Error) -> bool {
    has_word_starting(refusal, &IMAGE_WORDS)
}

/// Whether a provider's refusal speaks of tools, and not of an image in a tool's result.
pub fn blames_tools(refusal: &Error) -> bool {
    has_word_starting(refusal, &["tool", "function"]) && !blames_images(refusal)
}

fn has_word_starting(refusal: &Error, starts: &[&str]) -> bool {
    // What comes before the status is the model's name, which may hold any of the words.
    let said =
        refusal.message.split_once(" answered ").map_or(&*refusal.message, |(_, said)| said).to_lowercase();
    let starts_a_word = |at: usize| !said[..at].ends_with(|c: char| c.is_alphabetic() || c == '-');
    starts.iter().any(|words| said.match_indices(words).any(|(at, _)| starts_a_word(at)))
}

fn searchable(text: &str) -> String {
    text.to_lowercase().replace(['`', '\'', '"', '\\'], "")
}

/// OpenRouter's own message for an upstream's error is generic, and the upstream's body stands beside it.
fn reason(json: &Value) -> Option<String> {
    let general = message(json)?;
    let upstream = match &json["error"]["metadata"]["raw"] {
        Value::Null => return Some(general.to_owned()),
        Value::String(raw) => serde_json::from_str(raw).unwrap_or_else(|_| Value::from(raw.as_str())),
        raw => raw.clone(),
    };
    let detail = message(upstream.get(0).unwrap_or(&upstream));
    Some(format!("{general}: {}", detail.map_or_else(|| common::json::plain(&upstream), str::to_owned)))
}

fn message(json: &Value) -> Option<&str> {
    ["/error/message", "/error", "/message", "/Message"].iter().find_map(|path| json.pointer(path)?.as_str())
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds =
        |text: &str, scale: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * scale).ok();
    header("retry-after-ms").and_then(|text| seconds(text, 0.001)).or_else(|| {
        let text = header("retry-after")?;
        seconds(text, 1.0).or_else(|| {
            let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
            Some(Duration::from_millis(
                (time.as_millisecond() - jiff::Timestamp::now().as_millisecond()).max(0) as u64,
            ))
        })
    })
}

/// Gemini has it in the body.
fn retry_info(json: &Value) -> Option<Duration> {
    let delay =
        json["error"]["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.trim_end_matches('s').parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(status: u16, wait: &str, body: &str) -> Failure {
        let headers = HeaderMap::from_iter([(reqwest::header::RETRY_AFTER, wait.parse().unwrap())]);
        Failure::of_status(status, &headers, body)
    }

    #[test]
    fn overflow_is_told_from_a_rate_limit() {
        for (status, body, code) in [
            (400, r#"{"error":{"code":"context_length_exceeded"}}"#, OVERFLOW),
            (400, "prompt is too long: 210000 tokens > 200000 maximum", OVERFLOW),
            (400, "The input token count (2000000) exceeds the maximum", OVERFLOW),
            (400, r#"{"message":"Input is too long for requested model."}"#, OVERFLOW),
            (400, "request (5000 tokens) exceeds the available context size", OVERFLOW),
            (400, "Input Tokens Exceeded: Number of input tokens exceeds maximum length.", OVERFLOW),
            (400, "Your request exceeded model token limit: 262144", OVERFLOW),
            (400, "Range of input length should be [1, 129024]", OVERFLOW),
            (400, "Prompt exceeds max length", OVERFLOW),
            (429, "Too many tokens, please wait before trying again.", MODEL_ERROR),
            (429, r#"{"error":{"code":"insufficient_quota"}}"#, Code::FORBIDDEN),
            (529, "Overloaded", MODEL_ERROR),
            (400, "unknown field", REJECTED),
        ] {
            assert_eq!(failure(status, "", body).code, code, "{body}");
        }
    }

    #[test]
    fn tools_and_reasoning_are_blamed_only_if_the_request_has_them() {
        use crate::{Opaque, Step, ToolSpec, Turn};
        let tools = [ToolSpec { name: "f".into(), description: String::new(), schema: Value::Null }];
        let opaque = Some(Opaque { model: "m".into(), parts: Vec::new() });
        let turns = [Turn::Model(Step { opaque, ..Step::default() })];
        let full = Request { tools: &tools, turns: &turns, ..Request::default() };
        for (status, body, code) in [
            (400, r#"{"error":"registry.ollama.ai/library/x:latest does not support tools"}"#, TOOLS_REFUSED),
            (500, "tools param requires --jinja flag", TOOLS_REFUSED),
            (400, r#""auto" tool choice requires --enable-auto-tool-choice"#, TOOLS_REFUSED),
            (404, "No endpoints found that support tool use.", TOOLS_REFUSED),
            (400, r#"{"message":"This model doesn\u0027t support tool use."}"#, TOOLS_REFUSED),
            (400, "`tool calling` is not supported with this model", TOOLS_REFUSED),
            (400, "messages.1.content.0: Invalid `signature` in `thinking` block", STALE_REASONING),
            (400, r#"{"error":{"code":"invalid_encrypted_content"}}"#, STALE_REASONING),
            (404, "Item with id 'rs_1' not found.", STALE_REASONING),
            (400, "Corrupted thought signature.", STALE_REASONING),
        ] {
            assert_eq!(failure(status, "", body).given(&full).code, code, "{body}");
            assert_ne!(failure(status, "", body).given(&Request::default()).code, code, "{body}");
        }
        for body in ["Invalid schema for function 'f' in tools[0]", "This model does not support tool_choice"]
        {
            assert_eq!(failure(400, "", body).given(&full).code, REJECTED, "{body}");
        }
    }

    #[test]
    fn the_reason_of_a_routers_upstream_is_shown() {
        for raw in [r#""{\"error\":{\"message\":\"no such region\"}}""#, r#""no such region""#] {
            let body =
                format!(r#"{{"error":{{"message":"Provider returned error","metadata":{{"raw":{raw}}}}}}}"#);
            assert_eq!(
                failure(400, "", &body).what,
                "answered 400: Provider returned error: no such region."
            );
        }
    }

    #[test]
    fn a_refusal_of_images_is_told_from_others() {
        for (said, is_about_images) in [
            ("Invalid content type. image_url is only supported by certain models.", true),
            ("messages.0.content.1.image.source.base64.data: Could not process image", true),
            ("messages[1].content must be a string", true),
            ("Unsupported parameter: temperature", false),
            ("Provisioned throughput is not available for llama-3.2-vision", false),
        ] {
            let refusal = Error::new(REJECTED, format!("The model vision-1 answered 400: {said}"));
            assert_eq!(blames_images(&refusal), is_about_images, "{said}");
        }
    }

    #[test]
    fn a_wait_is_read_in_each_form() {
        let seconds = |wait, body| failure(429, wait, body).retry_after.map(|wait| wait.as_secs());
        assert_eq!(seconds("7", ""), Some(7));
        assert_eq!(seconds("Wed, 21 Oct 2015 07:28:00 GMT", ""), Some(0));
        assert!(seconds("Fri, 01 Jan 2100 00:00:00 GMT", "") > Some(1_000_000));
        assert_eq!(seconds("", r#"{"error":{"details":[{},{"retryDelay":"31.5s"}]}}"#), Some(31));
        assert_eq!(seconds("-1", ""), None);
    }
}
