//! What a server's refusals have taught about how to ask it.

use common::Code;

use crate::Definition;
use crate::address::Api;
use crate::failure::{Failure, OVERFLOW, REJECTED, STALE_REASONING, TOOLS_REFUSED};
use crate::wire::{self, Wire};

const POINTS_TO_RESPONSES: &[&str] = &["v1/responses", "the responses api"];
/// Anthropic's words, and Bedrock's.
const REPLY_TOO_LONG: &[&str] = &["number of output tokens", "maximum tokens you requested"];
/// Azure has Responses for OpenAI's models only, and not in every region.
const LACKS_RESPONSES: &[&str] = &["not supported", "unsupported", "not enabled", "resource not found"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dialect {
    /// `None` for a provider with a format of its own.
    pub api: Option<Api>,
    pub takes_cache_marks: bool,
    pub has_encrypted_reasoning: bool,
    /// False once the server has asked for `max_completion_tokens` in its place.
    pub takes_max_tokens: bool,
    /// False once the server has refused the limit on a reply that the catalog gives for the model.
    pub takes_long_replies: bool,
}

impl Dialect {
    pub fn of(definition: &Definition) -> Dialect {
        Dialect {
            api: definition.api,
            takes_cache_marks: true,
            has_encrypted_reasoning: true,
            takes_max_tokens: true,
            takes_long_replies: true,
        }
    }

    pub fn wire(self, definition: &Definition) -> &'static dyn Wire {
        if self.api == Some(Api::Responses) { &wire::Responses } else { definition.facts.wire }
    }

    /// This dialect without something that the server has refused, and which the request can do without.
    pub fn without_extra(self, refusal: &Failure, definition: &Definition) -> Option<Dialect> {
        let mut plainer = self;
        if refusal.code != REJECTED {
            return None;
        } else if refusal.mentions(&["encrypted content is not supported"]) {
            plainer.has_encrypted_reasoning = false;
        } else if definition.caches.is_none() && refusal.mentions(&["cachepoint", "prompt caching"]) {
            plainer.takes_cache_marks = false;
        } else if refusal.mentions(&["use max_completion_tokens instead"]) {
            plainer.takes_max_tokens = false;
        } else if definition.family.reply_tokens.is_some() && refusal.mentions(REPLY_TOO_LONG) {
            plainer.takes_long_replies = false;
        }
        (plainer != self).then_some(plainer)
    }

    /// This dialect in OpenAI's other API, if the refusal calls for that and the definition leaves the choice open.
    pub fn in_other_api(self, refusal: &Failure, definition: &Definition) -> Option<Dialect> {
        if definition.is_api_fixed || ![REJECTED, TOOLS_REFUSED].contains(&refusal.code) {
            return None;
        }
        let api = match self.api? {
            Api::Chat if refusal.mentions(POINTS_TO_RESPONSES) => Api::Responses,
            Api::Responses
                if definition.azure_root().is_some()
                    && !refusal.is_unknown_model()
                    && (refusal.is_unknown_address() || refusal.mentions(LACKS_RESPONSES)) =>
            {
                Api::Chat
            }
            _ => return None,
        };
        Some(Dialect { api: Some(api), ..self })
    }
}

/// Which failure to report when both APIs have failed. A caller can mend refused tools, so that refusal stands
/// unless the second API has shown that it would serve.
pub fn more_telling(first: Failure, second: Failure) -> Failure {
    let would_serve =
        [OVERFLOW, STALE_REASONING, Code::TOO_LARGE].contains(&second.code) || second.status == Some(429);
    let is_no_help = second.is_unknown_address() || second.mentions(POINTS_TO_RESPONSES);
    if !would_serve && (first.code == TOOLS_REFUSED || is_no_help) { first } else { second }
}
