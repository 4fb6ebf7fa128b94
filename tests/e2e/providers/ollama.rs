//! Ollama's own API, as version 0.24 behaves. `real_ollama` tries the same on the real one.

use serde_json::{Value, json};

use super::goals;
use super::mock::{Answer, Mock, Provider, Reply, Request, halves, items, number, text};
use super::script::{Move, Prompt, Role, Script};
use crate::agent::{assert_has, with_mock};

const MODELS: [&str; 2] = ["qwen3", "gemma3"];
/// On a machine with less than 24 GiB of video memory.
const DEFAULT_CONTEXT: usize = 4096;

/// Ollama has no key, so a definition names the model.
pub struct Ollama(pub &'static str);

fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"error": message}))
}

impl Provider for Ollama {
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)> {
        vec![("OAF_MODEL", format!("(type: ollama, model: {}, url: '{loopback}')", self.0))]
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        if request.path == "/api/tags" {
            let entry = |name| json!({"name": format!("{name}:latest"), "model": format!("{name}:latest")});
            return Ok(Reply::json(200, json!({"models": MODELS.map(entry)})));
        }
        let model = text(&request.body["model"]).trim_end_matches(":latest");
        if !MODELS.contains(&model) {
            return Err(error(404, &format!("model '{model}' not found")));
        }
        let has_tools = model != "gemma3";
        match request.path.as_str() {
            "/api/show" => {
                let capabilities = if has_tools {
                    json!(["completion", "tools", "thinking"])
                } else {
                    json!(["completion", "vision"])
                };
                let facts =
                    json!({"general.architecture": model, format!("{model}.context_length"): script.window});
                Ok(Reply::json(200, json!({"model_info": facts, "capabilities": capabilities})))
            }
            "/api/chat" if !has_tools && !items(&request.body["tools"]).is_empty() => {
                Err(error(400, &format!("registry.ollama.ai/library/{model}:latest does not support tools")))
            }
            "/api/chat" => chat(request, script),
            _ => Err(error(404, "404 page not found")),
        }
    }
}

fn chat(request: &Request, script: &mut Script) -> Answer {
    let body = &request.body;
    for tool in items(&body["tools"]) {
        let members = tool["function"]["parameters"]["properties"].as_object();
        if members.is_some_and(|members| members.values().any(Value::is_boolean)) {
            return Err(error(
                400,
                "json: cannot unmarshal bool into Go struct field of type api.ToolProperty",
            ));
        }
    }
    // A larger context than the model's own is lowered to that without a word.
    let context = number(&body["options"]["num_ctx"]).unwrap_or(DEFAULT_CONTEXT).min(script.window);
    let mut prompt = read(request);
    if prompt.tokens > context && body["truncate"] == false {
        script.overflows += 1;
        return Err(error(400, "the input length exceeds the context length"));
    }
    truncate(&mut prompt, context);
    let tokens = prompt.tokens;
    let Ok(chosen) = script.play(prompt) else { unreachable!("the prompt was cut to fit") };
    Ok(stream(request, chosen, script.step(), tokens))
}

fn read(request: &Request) -> Prompt {
    let body = &request.body;
    let mut prompt = Prompt {
        tools: items(&body["tools"]).iter().map(|tool| text(&tool["function"]["name"]).to_owned()).collect(),
        tokens: request.tokens(),
        max_output: number(&body["options"]["num_predict"]),
        ..Prompt::default()
    };
    for message in items(&body["messages"]) {
        let role = match text(&message["role"]) {
            "system" => {
                prompt.system += text(&message["content"]);
                continue;
            }
            "assistant" => Role::Assistant,
            "tool" => Role::Tool,
            _ => Role::User,
        };
        prompt.add(role, text(&message["content"]));
        prompt.images.extend(items(&message["images"]).iter().map(|_| role));
        prompt.thoughts += usize::from(!text(&message["thinking"]).is_empty());
    }
    prompt
}

/// The oldest messages go first. If the last one alone is too long, its start goes.
fn truncate(prompt: &mut Prompt, context: usize) {
    while prompt.tokens > context && prompt.texts.len() > 1 {
        prompt.tokens -= prompt.texts.remove(0).1.len() / 4;
    }
    if prompt.tokens > context {
        let (_, last) = &mut prompt.texts[0];
        last.drain(..last.floor_char_boundary((prompt.tokens - context) * 4));
        prompt.tokens = context;
    }
}

fn stream(request: &Request, chosen: Move, step: usize, tokens: usize) -> Reply {
    let done_reason = if matches!(chosen, Move::CutOff(_)) { "length" } else { "stop" };
    let messages = match chosen {
        Move::Say(said) | Move::CutOff(said) => {
            halves(&said).map(|half| json!({"role": "assistant", "content": half})).to_vec()
        }
        Move::Call { name, arguments } => {
            let call = json!({"id": format!("call_{step}"), "function": {"index": 0, "name": name, "arguments": arguments}});
            vec![
                json!({"role": "assistant", "content": "", "thinking": "A tool will know."}),
                json!({"role": "assistant", "content": "", "tool_calls": [call]}),
            ]
        }
        Move::Silence | Move::MalformedCall => Vec::new(),
    };
    let model = &request.body["model"];
    let mut lines: Vec<_> =
        messages.iter().map(|message| json!({"model": model, "message": message, "done": false})).collect();
    lines.push(json!({
        "model": model, "message": {"role": "assistant", "content": ""}, "done": true, "done_reason": done_reason,
        "prompt_eval_count": tokens, "eval_count": 9,
    }));
    Reply::stream("application/x-ndjson", lines, |line| format!("{line}\n").into())
}

/// A goal of so many of the mock's tokens, whose first word goes if it is cut.
fn goal_of(tokens: usize) -> String {
    format!("goal=Alpha{}", " and".repeat(tokens))
}

#[test]
fn a_long_conversation_needs_only_the_models_name() {
    goals::long_conversation(Ollama("qwen3"), &[]).assert_refused_only_overflows();
}

#[test]
fn a_prompt_past_the_default_context_arrives_whole() {
    let mock = Mock::start(Ollama("qwen3"), Script::saying("Done"));
    let goal = goal_of(20_000);
    mock.answer(&[&goal]);
    assert!(mock.last_prompt().has(&goal["goal=".len()..]));
}

#[test]
fn a_prompt_past_the_models_window_is_refused_and_not_cut() {
    let mock = Mock::start(Ollama("qwen3"), Script::saying("Done").with_window(8192));
    assert_has(&mock.failure(&[&goal_of(9000)]), &["Shorten the goal"]);
    assert!(mock.prompts().is_empty());
}

#[test]
fn a_context_that_the_user_sets_is_kept() {
    let mock = Mock::start(Ollama("qwen3"), Script::saying("Done"));
    let definition =
        format!("model=(type: ollama, model: qwen3, url: '{}', params: (num_ctx: 5000))", mock.url);
    mock.failure(&[&goal_of(6000), &definition]);
    mock.answer(&[&goal_of(100), &definition]);
    assert_eq!(mock.last_request().body["options"]["num_ctx"], 5000);
    assert_eq!(mock.prompts().len(), 1);
}

#[test]
fn a_model_without_tools_calls_them_in_the_json_protocol() {
    let mock = goals::one_call(Ollama("gemma3"), &[]);
    assert!(mock.refusals().len() <= 1, "{:#?}", mock.refusals());
}

#[test]
fn thinking_comes_back() {
    goals::reasoning_comes_back(Ollama("qwen3"), &[]);
}

#[test]
fn a_tool_whose_schema_has_a_member_of_any_type_is_offered() {
    let mock = Mock::start(Ollama("qwen3"), goals::call_and_repeat("odd.name"));
    assert_has(&mock.answer(&["goal=Try it.", &with_mock(&["odd"])]), &["odd.name of mock"]);
    mock.assert_refused_only_overflows();
}

#[test]
fn an_unknown_model_is_answered_with_those_that_are_installed() {
    let mock = Mock::start(Ollama("no-such-model"), Script::saying("Done"));
    assert_has(&mock.failure(&["goal=Say hello."]), &["no-such-model", "qwen3", "gemma3"]);
}

/// A server with memory for a context of so many tokens.
struct SmallMachine(usize);

impl Provider for SmallMachine {
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)> {
        Ollama("qwen3").variables(loopback)
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        if number(&request.body["options"]["num_ctx"]) > Some(self.0) {
            return Err(error(
                500,
                "model requires more system memory (9.1 GiB) than is available (7.2 GiB)",
            ));
        }
        Ollama("qwen3").answer(request, script)
    }
}

#[test]
fn a_context_that_memory_cannot_hold_is_halved() {
    let mock = Mock::start(SmallMachine(16_384), Script::saying("Done"));
    mock.answer(&[&goal_of(14_000)]);
    assert_eq!(mock.last_request().body["options"]["num_ctx"], 16_384);
    assert_has(&mock.failure(&[&goal_of(20_000)]), &["`num_ctx` was 16384", "no memory", "Shorten the goal"]);
    let mock = Mock::start(SmallMachine(0), Script::saying("Done"));
    assert_has(&mock.failure(&["goal=Hello"]), &["more system memory"]);
}

/// A server that has no memory for its first chat only.
struct BusyOnce(bool);

impl Provider for BusyOnce {
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)> {
        Ollama("qwen3").variables(loopback)
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        let is_busy = request.path == "/api/chat" && std::mem::take(&mut self.0);
        SmallMachine(if is_busy { 0 } else { usize::MAX }).answer(request, script)
    }
}

#[test]
fn a_passing_lack_of_memory_does_not_cap_later_goals() {
    let mock = Mock::start(BusyOnce(true), Script::saying("Done"));
    mock.folder.write("typed", format!("Hello\n{}\n", &goal_of(6000)["goal=".len()..]));
    let typed = std::fs::File::open(mock.folder.path("typed")).unwrap();
    let ran = crate::support::run(mock.command(&[]).stdin(typed));
    assert!(mock.last_prompt().has("Alpha and"), "{}", ran.stderr);
}
