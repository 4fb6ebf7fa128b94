//! Providers that speak Chat Completions, each with rules and errors of its own. None has a key variable or a
//! default model, so a definition names the model and the address.

use serde_json::{Value, json};

use super::chat_completions::{self, calling_messages, error, invalid};
use super::goals;
use super::mock::{Answer, KEY, Provider, Reply, Request, items, text};
use super::script::{Overflow, Script};

#[derive(Clone, Copy)]
enum Dialect {
    DeepSeek,
    Mistral,
    Kimi,
    DashScope,
    Zai,
    /// z.ai's service in China.
    BigModel,
}

use Dialect::{BigModel, DashScope, DeepSeek, Kimi, Mistral, Zai};

impl Dialect {
    fn host_and_path(self) -> (&'static str, &'static str) {
        match self {
            DeepSeek => ("api.deepseek.com", "/v1"),
            Mistral => ("api.mistral.ai", "/v1"),
            Kimi => ("api.moonshot.ai", "/v1"),
            DashScope => ("dashscope-intl.aliyuncs.com", "/compatible-mode/v1"),
            Zai => ("api.z.ai", "/api/paas/v4"),
            BigModel => ("open.bigmodel.cn", "/api/paas/v4"),
        }
    }

    fn model(self) -> &'static str {
        match self {
            DeepSeek => "deepseek-flash",
            Mistral => "mistral-large-latest",
            Kimi => "kimi-k3",
            DashScope => "qwen3.8-max",
            Zai | BigModel => "glm-5.3",
        }
    }

    fn definition(self, model: &str) -> String {
        let (host, path) = self.host_and_path();
        format!("(type: openai, model: {model}, key: {KEY}, url: 'http://{host}{path}')")
    }

    fn unknown_model(self, model: &str) -> Reply {
        match self {
            DeepSeek => invalid("Model Not Exist"),
            Mistral => mistral_error("invalid_model", &format!("Invalid model: {model}")),
            Kimi => {
                let message = format!("Not found the model {model} or Permission denied");
                Reply::json(404, json!({"error": {"message": message, "type": "resource_not_found_error"}}))
            }
            DashScope => {
                let message = format!("The model `{model}` does not exist or you do not have access to it.");
                error(404, Some("model_not_found"), &message)
            }
            Zai | BigModel => zai_error("1211", "Unknown Model, please check the model code."),
        }
    }

    fn overflow(self, Overflow { tokens, window }: Overflow) -> Reply {
        match self {
            DeepSeek => invalid(format!(
                "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens."
            )),
            Mistral => mistral_error(
                "invalid_request_invalid_args",
                &format!(
                    "Prompt contains {tokens} tokens and 0 draft tokens, too large for model with {window} maximum \
                     context length"
                ),
            ),
            Kimi => invalid(format!(
                "Invalid request: Your request exceeded model token limit: {window} (requested: {tokens})"
            )),
            DashScope => error(
                400,
                Some("invalid_parameter_error"),
                &format!(
                    "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, {window}]"
                ),
            ),
            Zai => zai_error("1261", "Prompt too long"),
            BigModel => zai_error("1261", "Prompt exceeds max length"),
        }
    }

    /// DeepSeek often calls a tool with no reasoning, and still wants the empty member back.
    fn reasoning(self) -> Value {
        match self {
            DeepSeek => json!({"reasoning_content": ""}),
            Mistral => json!({}),
            _ => json!({"reasoning_content": "A tool will know."}),
        }
    }

    fn check_messages(self, request: &Request) -> Result<(), Reply> {
        let lacks_reasoning =
            calling_messages(request).any(|message| !message["reasoning_content"].is_string());
        let messages = items(&request.body["messages"]);
        let has_user_after_tool =
            messages.windows(2).any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user");
        let has_empty_turn = messages.iter().any(|message| {
            message["role"] == "assistant"
                && text(&message["content"]).is_empty()
                && message.get("tool_calls").is_none()
        });
        match self {
            DeepSeek if lacks_reasoning => {
                Err(invalid("The `reasoning_content` in the thinking mode must be passed back to the API."))
            }
            Kimi if lacks_reasoning => Err(invalid(
                "thinking is enabled but reasoning_content is missing in assistant tool call message",
            )),
            Mistral if has_user_after_tool => Err(mistral_error(
                "invalid_request_message_order",
                "Unexpected role 'user' after role 'tool'",
            )),
            Mistral if has_empty_turn => Err(mistral_error(
                "invalid_request_assistant_message",
                "Assistant message must have either content or tool_calls, but not none.",
            )),
            _ => Ok(()),
        }
    }
}

/// Mistral's errors have no member `error`.
fn mistral_error(kind: &str, message: &str) -> Reply {
    Reply::json(400, json!({"object": "error", "message": message, "type": kind, "param": null}))
}

fn zai_error(code: &str, message: &str) -> Reply {
    Reply::json(400, json!({"error": {"code": code, "message": message}}))
}

impl Provider for Dialect {
    fn variables(&self, _: &str) -> Vec<(&'static str, String)> {
        vec![("OAF_MODEL", self.definition(self.model()))]
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        if !request.has_bearer_key() {
            return Err(error(401, None, "Invalid Authentication"));
        }
        let model = text(&request.body["model"]);
        match request.path.strip_prefix(self.host_and_path().1) {
            Some("/models") => return Ok(chat_completions::listing(&[self.model()])),
            Some("/chat/completions") if model == self.model() => {}
            Some("/chat/completions") => return Err(self.unknown_model(model)),
            _ => return Err(error(404, None, "Not Found")),
        }
        self.check_messages(request)?;
        let mut prompt = chat_completions::read(request).map_err(invalid)?;
        prompt.thoughts =
            calling_messages(request).filter(|message| message["reasoning_content"].is_string()).count();
        let chosen = script.play(prompt).map_err(|overflow| self.overflow(overflow))?;
        Ok(chat_completions::stream(request, chosen, script.step(), self.reasoning()))
    }
}

#[test]
fn a_long_conversation_completes_on_deepseek() {
    goals::long_conversation_with_overflow(DeepSeek, &[]);
}

#[test]
fn a_long_conversation_completes_on_mistral() {
    goals::long_conversation_with_overflow(Mistral, &[]);
}

#[test]
fn a_long_conversation_completes_on_kimi() {
    goals::long_conversation_with_overflow(Kimi, &[]);
}

#[test]
fn a_long_conversation_completes_on_dashscope() {
    goals::long_conversation_with_overflow(DashScope, &[]);
}

#[test]
fn a_long_conversation_completes_on_both_services_of_zai() {
    goals::long_conversation_with_overflow(Zai, &[]);
    goals::long_conversation_with_overflow(BigModel, &[]);
}

#[test]
fn reasoning_content_comes_back_even_when_it_is_empty() {
    goals::reasoning_comes_back(DeepSeek, &[]);
    goals::reasoning_comes_back(Kimi, &[]);
}

#[test]
fn notes_and_images_follow_results_as_each_dialect_allows() {
    for dialect in [Mistral, DeepSeek, Kimi] {
        goals::notes_after_results(dialect, &[]);
    }
    goals::two_images(Mistral, &[]);
}

#[test]
fn an_unknown_model_is_answered_with_those_on_offer() {
    for dialect in [DeepSeek, Mistral, Kimi, DashScope, Zai] {
        goals::unknown_model(
            dialect,
            &format!("model={}", dialect.definition("no-such-model")),
            &[dialect.model()],
        );
    }
}
