//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::goals;
use super::mock::{
    Answer, KEY, Mock, Provider, Reply, Request, digest, halves, items, joined_text, number, text,
};
use super::script::{Move, Overflow, Prompt, Role, Script, say};
use crate::agent::{assert_has, with_mock};

const MODELS: [&str; 6] = [
    "gemini-flash-latest",
    "gemini-flash-lite-latest",
    "gemini-pro-latest",
    "gemini-3.8-flash",
    "gemini-4-neon",
    "gemini-2.5-flash",
];
/// Google's documented stand-in for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Default)]
pub struct Gemini {
    /// The text that the last continuation token goes on from.
    unfinished: String,
}

fn error(code: u16, status: &str, message: &str) -> Reply {
    Reply::json(code, json!({"error": {"code": code, "message": message, "status": status}}))
}

fn invalid(message: impl AsRef<str>) -> Reply {
    error(400, "INVALID_ARGUMENT", message.as_ref())
}

impl Provider for Gemini {
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)> {
        vec![("GEMINI_API_KEY", KEY.into()), ("GOOGLE_GEMINI_BASE_URL", loopback.into())]
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        if request.header("x-goog-api-key") != KEY {
            return Err(invalid("API key not valid. Please pass a valid API key."));
        }
        if request.path == "/v1beta/models" {
            let entry = |name| json!({"name": format!("models/{name}"), "supportedGenerationMethods": ["generateContent"]});
            return Ok(Reply::json(200, json!({"models": MODELS.map(entry)})));
        }
        let model =
            request.path.trim_start_matches("/v1beta/models/").trim_end_matches(":streamGenerateContent");
        if !MODELS.contains(&model) {
            let message = format!(
                "models/{model} is not found for API version v1beta, or is not supported for generateContent. Call \
                 ListModels to see the list of available models and their supported methods."
            );
            return Err(error(404, "NOT_FOUND", &message));
        }
        let mut prompt = read(request, model).map_err(invalid)?;
        if request.body["continuationToken"] == digest(&self.unfinished) {
            prompt.add(Role::Assistant, &self.unfinished);
        }
        let chosen = script.play(prompt).map_err(|Overflow { tokens, window }| {
            invalid(format!(
                "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
            ))
        })?;
        if let Move::CutOff(said) = &chosen {
            self.unfinished.clone_from(said);
        }
        Ok(stream(request, chosen))
    }
}

fn is_valid_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.len() <= 128
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.:-".contains(letter))
}

/// The members under `key` of those of a content's parts that have one.
fn parts_with<'a>(content: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&content["parts"]).iter().filter_map(move |part| part.get(key))
}

fn read(request: &Request, model: &str) -> Result<Prompt, String> {
    let body = &request.body;
    let is_older = model.starts_with("gemini-2");
    let declarations = items(&body["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"]));
    let contents = items(&body["contents"]);
    check_order(contents)?;
    let mut prompt = Prompt {
        system: joined_text(&body["systemInstruction"]["parts"]),
        tools: declarations.map(|declaration| text(&declaration["name"]).to_owned()).collect(),
        thoughts: check_signatures(contents, !is_older)?,
        tokens: request.tokens(),
        max_output: number(&body["generationConfig"]["maxOutputTokens"]),
        ..Prompt::default()
    };
    if let Some(at) = prompt.tools.iter().position(|name| !is_valid_name(name)) {
        return Err(format!(
            "* GenerateContentRequest.tools[0].function_declarations[{at}].name: Invalid function name. Must start \
             with a letter or an underscore."
        ));
    }
    for content in contents {
        let role = if content["role"] == "model" { Role::Assistant } else { Role::User };
        for result in parts_with(content, "functionResponse") {
            if is_older && result.get("parts").is_some() {
                return Err("Multimodal function responses are not supported for this model.".to_owned());
            }
            let members =
                result["response"].as_object().ok_or("Invalid value at 'function_response.response'")?;
            let said: String = members
                .values()
                .map(|member| member.as_str().map_or_else(|| member.to_string(), str::to_owned))
                .collect();
            prompt.add(Role::Tool, &said);
            prompt.images.extend(parts_with(result, "inlineData").map(|_| Role::Tool));
        }
        prompt.texts.extend(parts_with(content, "text").map(|said| (role, text(said).to_owned())));
        prompt.images.extend(parts_with(content, "inlineData").map(|_| role));
    }
    Ok(prompt)
}

fn check_order(contents: &[Value]) -> Result<(), String> {
    let mut previous = &Value::Null;
    for (at, content) in contents.iter().enumerate() {
        if items(&content["parts"]).is_empty() {
            return Err(format!(
                "* GenerateContentRequest.contents[{at}].parts: contents.parts must not be empty."
            ));
        }
        if parts_with(content, "functionCall").count() > 0 && previous["role"] != "user" {
            return Err(
                "Please ensure that function call turn comes immediately after a user turn or after a \
                        function response turn."
                    .to_owned(),
            );
        }
        if parts_with(content, "functionResponse").count() != parts_with(previous, "functionCall").count() {
            return Err(
                "Please ensure that the number of function response parts is equal to the number of \
                        function call parts of the function call turn."
                    .to_owned(),
            );
        }
        previous = content;
    }
    Ok(())
}

fn signature(call: &Value) -> String {
    digest(&call["name"])
}

/// Gives the number of signed calls. From Gemini 3 on, the first call of each step since the user last spoke needs one.
fn check_signatures(contents: &[Value], are_required: bool) -> Result<usize, String> {
    let is_users =
        |content: &Value| content["role"] == "user" && parts_with(content, "functionResponse").count() == 0;
    let turn_start = contents.iter().rposition(is_users).unwrap_or(0);
    let mut signed = 0;
    for (at, content) in contents.iter().enumerate() {
        let Some(part) = items(&content["parts"]).iter().find(|part| part.get("functionCall").is_some())
        else {
            continue;
        };
        match part["thoughtSignature"].as_str() {
            Some(given) if given == signature(&part["functionCall"]) => signed += 1,
            Some(given) if given != UNSIGNED => return Err("Corrupted thought signature.".to_owned()),
            None if are_required && at > turn_start => {
                return Err(
                    "Function call is missing a thought_signature in functionCall parts. This is required \
                            for tools to work correctly."
                        .to_owned(),
                );
            }
            _ => {}
        }
    }
    Ok(signed)
}

fn stream(request: &Request, chosen: Move) -> Reply {
    let candidate = |part: Value| json!({"content": {"role": "model", "parts": [part]}, "index": 0});
    let mut candidates = Vec::new();
    let mut last = candidate(json!({"text": ""}));
    last["finishReason"] = "STOP".into();
    match chosen {
        Move::Say(said) => candidates.extend(halves(&said).map(|half| candidate(json!({"text": half})))),
        Move::CutOff(said) => {
            candidates.push(candidate(json!({"text": said})));
            last["finishReason"] = "CONTINUATION".into();
            last["continuationToken"] = digest(&said).into();
        }
        Move::Call { name, arguments } => {
            let call = json!({"name": name, "args": arguments});
            candidates.push(candidate(json!({"functionCall": call, "thoughtSignature": signature(&call)})));
        }
        Move::MalformedCall => {
            let message = "Malformed function call: print(default_api.search(";
            last = json!({"content": {}, "finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": message, "index": 0});
        }
        Move::Silence => {}
    }
    candidates.push(last);
    let usage = json!({"promptTokenCount": request.tokens(), "candidatesTokenCount": 9});
    Reply::events(
        candidates
            .iter()
            .map(|candidate| json!({"candidates": [candidate], "usageMetadata": usage}))
            .collect(),
    )
}

#[test]
fn a_long_conversation_needs_only_the_key() {
    goals::long_conversation_with_overflow(Gemini::default(), &[]);
}

#[test]
fn thought_signatures_come_back() {
    goals::reasoning_comes_back(Gemini::default(), &[]);
}

#[test]
fn notes_follow_results() {
    goals::notes_after_results(Gemini::default(), &[]);
}

#[test]
fn a_continuation_is_followed() {
    goals::answer_in_two_pieces(Gemini::default(), &[]);
}

#[test]
fn an_empty_turn_after_results_is_met_with_a_new_message() {
    goals::silence_after_a_result(Gemini::default(), &[]);
}

#[test]
fn a_malformed_call_is_met_with_a_correction() {
    let mut first_texts = None;
    let script = Script::new(move |prompt| {
        match *first_texts.get_or_insert_with(|| prompt.texts.clone()) == prompt.texts {
            true => Move::MalformedCall,
            false => say("Mended"),
        }
    });
    let mock = Mock::start(Gemini::default(), script);
    assert_eq!(mock.answer(&["goal=Search.", &with_mock(&[])]), "Mended");
    assert_eq!(mock.exchanges().len(), 2);
}

#[test]
fn a_results_image_is_in_its_parts_where_the_model_takes_that() {
    assert_eq!(goals::two_images(Gemini::default(), &[]).last_prompt().images, [Role::User, Role::Tool]);
    goals::two_images(Gemini::default(), &["model=(type: gemini, model: gemini-2.5-flash)"]);
}

#[test]
fn a_tool_whose_name_would_start_with_a_digit_can_be_called() {
    // Two servers have the same tools, so each tool's name starts with its server's.
    let servers = json!([crate::support::mock("1password", &[]), crate::support::mock("other", &[])]);
    let mock = Mock::start(Gemini::default(), goals::call_and_repeat("1password__search"));
    assert_has(&mock.answer(&["goal=Search.", &format!("mcp={servers}")]), &["search of 1password"]);
    assert!(mock.last_prompt().ends_with_result());
    mock.assert_refused_only_overflows();
}

#[test]
fn an_unknown_model_is_answered_with_those_on_offer() {
    goals::unknown_model(
        Gemini::default(),
        "model=(type: gemini, model: no-such-model)",
        &["gemini-3.8-flash"],
    );
}
