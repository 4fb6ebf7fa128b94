//! Why a request gave no reply, and whether another try may.

use std::time::Duration;

use common::text::one_line;
use common::{Code, Error};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// The provider kept failing.
pub const MODEL_ERROR: Code = Code("model-error");
/// The provider will not take this request.
pub const REJECTED: Code = Code("model-rejected");
pub const OVERFLOW: Code = Code("context-overflow");

/// Few providers have a code for it.
const OVERFLOW_WORDS: [&str; 12] = [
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
const NO_CREDIT: &str = "insufficient_quota";

#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    /// Completes the sentence "The model ...".
    pub what: String,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn passing(what: impl Into<String>) -> Failure {
        Failure { code: MODEL_ERROR, what: what.into(), retry_after: None }
    }

    pub fn lasting(code: Code, what: impl Into<String>) -> Failure {
        Failure { code, ..Failure::passing(what) }
    }

    pub fn of_status(status: u16, headers: &HeaderMap, body: &str) -> Failure {
        let (lower, json) = (body.to_lowercase(), serde_json::from_str(body).unwrap_or(Value::Null));
        let json = json.get(0).unwrap_or(&json);
        let code = match status {
            401 | 403 => Code::FORBIDDEN,
            413 => OVERFLOW,
            _ if OVERFLOW_WORDS.iter().any(|words| lower.contains(words)) => OVERFLOW,
            _ if lower.contains(NO_CREDIT) => Code::FORBIDDEN,
            408 | 409 | 424 | 429 | 500.. => MODEL_ERROR,
            _ => REJECTED,
        };
        let advice = match status {
            401 | 403 => " Check its key.",
            300..=399 | 404 => " Check its `model` and `url`.",
            _ => "",
        };
        let said = one_line(message(json).unwrap_or(body));
        let what = format!("answered {status}: {}.{advice}", said.trim_end_matches('.'));
        Failure { code, what, retry_after: asked_wait(headers).or_else(|| retry_info(json)) }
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
    // What comes before the status is the model's name, which may hold any of the words.
    let said =
        refusal.message.split_once(" answered ").map_or(&*refusal.message, |(_, said)| said).to_lowercase();
    let starts_a_word = |at: usize| !said[..at].ends_with(|c: char| c.is_alphabetic() || c == '-');
    IMAGE_WORDS.iter().any(|words| said.match_indices(words).any(|(at, _)| starts_a_word(at)))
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
            (429, "Too many tokens, please wait before trying again.", MODEL_ERROR),
            (429, r#"{"error":{"code":"insufficient_quota"}}"#, Code::FORBIDDEN),
            (529, "Overloaded", MODEL_ERROR),
            (400, "unknown field", REJECTED),
        ] {
            assert_eq!(failure(status, "", body).code, code, "{body}");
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
