//! Bedrock's Converse, with the ways of Nova, Claude and Llama there.

use serde_json::{Value, json};

use super::claude::{self, Claude, MAX_CACHE_MARKS};
use super::goals;
use super::mock::{
    Answer, KEY, Provider, Reply, Request, halves, is_plain_name, items, joined_text, number, text,
};
use super::script::{Move, Overflow, Prompt, Role, Script};

const NOVA_1: [&str; 3] = ["amazon.nova-pro-v1:0", "amazon.nova-lite-v1:0", "amazon.nova-micro-v1:0"];
const NOVA_2: &str = "amazon.nova-2-lite-v1:0";
const LLAMA: &str = "meta.llama4-maverick-17b-instruct-v1:0";
/// What Claude gets when `maxTokens` is left out, although the manual says that it is the model's most.
const CLAUDE_DEFAULT_OUTPUT: usize = 4096;
/// How Bedrock starts a refusal that comes from the model's own server.
const FROM_MODEL: &str = "The model returned the following errors: ";

#[derive(Default)]
pub struct Bedrock {
    /// The value of `AWS_REGION`. With none, the mock stands for us-east-1.
    region: Option<&'static str>,
}

enum Family {
    Nova { max_output: usize },
    Claude(Claude),
    Llama,
}

impl Family {
    fn of(model: &str) -> Option<Family> {
        match model {
            _ if NOVA_1.contains(&model) => Some(Family::Nova { max_output: 10_000 }),
            NOVA_2 => Some(Family::Nova { max_output: 64_000 }),
            LLAMA => Some(Family::Llama),
            _ => Claude::named(model.strip_prefix("anthropic.")?).map(Family::Claude),
        }
    }

    fn max_output(&self) -> usize {
        match self {
            Family::Nova { max_output } => *max_output,
            Family::Claude(model) => model.max_output(),
            Family::Llama => 8192,
        }
    }

    fn overflow(&self, Overflow { tokens, window }: Overflow) -> Reply {
        let reason = match self {
            Family::Nova { .. } => {
                "Input Tokens Exceeded: Number of input tokens exceeds maximum length. Please \
                                    update the input to try again."
                    .to_owned()
            }
            Family::Claude(_) => format!("prompt is too long: {tokens} tokens > {window} maximum"),
            Family::Llama => format!(
                "This model's maximum context length is {window} tokens. Please reduce the length of the prompt"
            ),
        };
        invalid(format!("{FROM_MODEL}{reason}"))
    }
}

fn error(status: u16, kind: &str, message: &str) -> Reply {
    Reply::json(status, json!({"message": message})).with_header("x-amzn-errortype", kind)
}

fn invalid(message: impl AsRef<str>) -> Reply {
    error(400, "ValidationException", message.as_ref())
}

impl Provider for Bedrock {
    fn variables(&self, loopback: &str) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("AWS_BEARER_TOKEN_BEDROCK", KEY.into()),
            ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", loopback.into()),
            // Models are listed by another service than the one that runs them.
            ("AWS_ENDPOINT_URL_BEDROCK", loopback.into()),
        ];
        variables.extend(self.region.map(|region| ("AWS_REGION", region.into())));
        variables
    }

    fn answer(&mut self, request: &Request, script: &mut Script) -> Answer {
        if !request.has_bearer_key() {
            return Err(error(403, "AccessDeniedException", "Authentication failed"));
        }
        if let Some(listing) = self.listing(&request.path) {
            return Ok(Reply::json(200, listing));
        }
        let id = request.path.trim_start_matches("/model/").trim_end_matches("/converse-stream");
        let family = self.family_of(id)?;
        check_messages(&request.body, &family).map_err(invalid)?;
        check_cache_points(&request.body, &family)?;
        let prompt = read(request, &family).map_err(invalid)?;
        let chosen = script.play(prompt).map_err(|overflow| family.overflow(overflow))?;
        stream(request, &family, chosen, script.step())
    }
}

impl Bedrock {
    fn region(&self) -> &str {
        self.region.unwrap_or("us-east-1")
    }

    /// The inference profiles through which this region serves `model`.
    fn profiles(&self, model: &str) -> Vec<String> {
        let geography = match self.region() {
            "ap-northeast-1" if model == NOVA_2 => "jp",
            region if region.starts_with("ap-") => "apac",
            region => &region[..2],
        };
        let mut profiles = vec![format!("{geography}.{model}")];
        if model == NOVA_2 || model.starts_with("anthropic.") {
            profiles.push(format!("global.{model}"));
        }
        profiles
    }

    fn family_of(&self, id: &str) -> Result<Family, Reply> {
        if let Some(family) = Family::of(id) {
            if NOVA_1.contains(&id) && self.region() == "us-east-1" {
                return Ok(family);
            }
            return Err(invalid(format!(
                "Invocation of model ID {id} with on-demand throughput isn’t supported. Retry your request with the \
                 ID or ARN of an inference profile that contains this model."
            )));
        }
        id.split_once('.')
            .filter(|(_, model)| self.profiles(model).iter().any(|profile| profile == id))
            .and_then(|(_, model)| Family::of(model))
            .ok_or_else(|| invalid("The provided model identifier is invalid."))
    }

    fn listing(&self, path: &str) -> Option<Value> {
        let models = [NOVA_1[0], NOVA_2, LLAMA, "anthropic.claude-sonnet-5-6"];
        match path {
            "/foundation-models" => {
                let summary = |id| json!({"modelId": id, "outputModalities": ["TEXT"], "inferenceTypesSupported": ["INFERENCE_PROFILE"]});
                Some(json!({"modelSummaries": models.map(summary)}))
            }
            "/inference-profiles" => {
                let ids = models.iter().flat_map(|model| self.profiles(model));
                let summaries = ids.map(
                    |id| json!({"inferenceProfileId": id, "status": "ACTIVE", "type": "SYSTEM_DEFINED"}),
                );
                Some(json!({"inferenceProfileSummaries": Value::from_iter(summaries)}))
            }
            _ => None,
        }
    }
}

/// The members under `key` of those of `blocks` that have one.
fn blocks_with<'a>(blocks: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    items(blocks).iter().filter_map(move |block| block.get(key))
}

fn has(blocks: &Value, key: &str) -> bool {
    blocks_with(blocks, key).next().is_some()
}

fn check_messages(body: &Value, family: &Family) -> Result<(), String> {
    let mut unanswered = Vec::new();
    for (at, message) in items(&body["messages"]).iter().enumerate() {
        let content = &message["content"];
        if message["role"] != ["user", "assistant"][at % 2] {
            return Err("A conversation must alternate between user and assistant roles.".to_owned());
        }
        if items(content).is_empty() || blocks_with(content, "text").any(|said| text(said).trim().is_empty())
        {
            return Err(format!(
                "The text field in the ContentBlock object at messages.{at}.content.0 is blank."
            ));
        }
        if !blocks_with(content, "toolResult").map(|result| &result["toolUseId"]).eq(unanswered) {
            return Err(format!("Expected toolResult blocks at messages.{at}.content"));
        }
        unanswered = blocks_with(content, "toolUse").map(|call| &call["toolUseId"]).collect();
        if !unanswered.is_empty() && body.get("toolConfig").is_none() {
            return Err(
                "The toolConfig field must be defined when using toolUse and toolResult content blocks."
                    .to_owned(),
            );
        }
        if matches!(family, Family::Llama)
            && has(content, "toolResult")
            && (has(content, "text") || has(content, "image"))
        {
            return Err(format!(
                "messages.{at}.content: Conversation blocks and tool result blocks cannot be provided in the same turn."
            ));
        }
    }
    Ok(())
}

fn cache_points(body: &Value) -> usize {
    body.to_string().matches(r#""cachePoint":"#).count()
}

fn check_cache_points(body: &Value, family: &Family) -> Result<(), Reply> {
    let is_beside_result =
        |message: &Value| has(&message["content"], "cachePoint") && has(&message["content"], "toolResult");
    let is_misplaced_for_nova = has(&body["toolConfig"]["tools"], "cachePoint")
        || items(&body["messages"]).iter().any(is_beside_result);
    match family {
        Family::Llama if cache_points(body) > 0 => Err(error(
            403,
            "AccessDeniedException",
            "You invoked an unsupported model or your request did not allow prompt caching.",
        )),
        Family::Nova { .. } if is_misplaced_for_nova => Err(invalid(format!(
            "{FROM_MODEL}Malformed input request: extraneous key [cachePoint] is not permitted, please reformat your \
             input and try again."
        ))),
        _ if cache_points(body) > MAX_CACHE_MARKS => {
            Err(invalid(format!("{FROM_MODEL}A maximum of 4 blocks with cache_control may be provided.")))
        }
        _ => Ok(()),
    }
}

fn read(request: &Request, family: &Family) -> Result<Prompt, String> {
    let body = &request.body;
    let mut prompt = Prompt {
        system: joined_text(&body["system"]),
        tools: blocks_with(&body["toolConfig"]["tools"], "toolSpec")
            .map(|tool| text(&tool["name"]).to_owned())
            .collect(),
        tokens: request.tokens(),
        max_output: number(&body["inferenceConfig"]["maxTokens"]),
        ..Prompt::default()
    };
    if let Some(name) = prompt.tools.iter().find(|name| !is_plain_name(name)) {
        return Err(format!("1 validation error detected: Value '{name}' failed to satisfy constraint"));
    }
    if prompt.max_output > Some(family.max_output()) {
        return Err(format!(
            "The maximum tokens you requested exceeds the model limit of {}.",
            family.max_output()
        ));
    }
    if let Family::Claude(model) = family {
        prompt.max_output.get_or_insert(CLAUDE_DEFAULT_OUTPUT);
        prompt.thoughts = check_signatures(body, model).map_err(|reason| format!("{FROM_MODEL}{reason}"))?;
    }
    for message in items(&body["messages"]) {
        let role = if message["role"] == "user" { Role::User } else { Role::Assistant };
        for result in blocks_with(&message["content"], "toolResult") {
            prompt.add(Role::Tool, &joined_text(&result["content"]));
            prompt.images.extend(blocks_with(&result["content"], "image").map(|_| Role::Tool));
        }
        prompt
            .texts
            .extend(blocks_with(&message["content"], "text").map(|said| (role, text(said).to_owned())));
        prompt.images.extend(blocks_with(&message["content"], "image").map(|_| role));
    }
    Ok(prompt)
}

/// Gives the number of thinking blocks whose signatures fit.
fn check_signatures(body: &Value, model: &Claude) -> Result<usize, String> {
    let fields = &body["additionalModelRequestFields"];
    let drops_mismatches =
        claude::drops_mismatches(&fields["thinking"], &fields["anthropic_beta"].to_string())?;
    let mut fitting = 0;
    for (at, message) in items(&body["messages"]).iter().enumerate() {
        for thought in blocks_with(&message["content"], "reasoningContent") {
            if thought["reasoningText"]["signature"] == model.signature(body, at) {
                fitting += 1;
            } else if !drops_mismatches {
                return Err(claude::mismatch(at));
            }
        }
    }
    Ok(fitting)
}

fn stream(request: &Request, family: &Family, chosen: Move, step: usize) -> Answer {
    let reply = |events| Reply::stream("application/vnd.amazon.eventstream", events, frame);
    let delta = |index: usize, delta: Value| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}});
    let stop = |index: usize| json!({"contentBlockStop": {"contentBlockIndex": index}});
    let mut events = vec![json!({"messageStart": {"role": "assistant"}})];
    let mut index = 0;
    if let Family::Claude(model) = family
        && model.thinks_unasked()
        && !matches!(chosen, Move::Silence)
    {
        let signature = model.signature(&request.body, items(&request.body["messages"]).len());
        events.extend([delta(0, json!({"reasoningContent": {"signature": signature}})), stop(0)]);
        index = 1;
    }
    let stop_reason = match chosen {
        Move::Call { .. } => "tool_use",
        Move::CutOff(_) => "max_tokens",
        _ => "end_turn",
    };
    match chosen {
        Move::Say(said) | Move::CutOff(said) if !said.is_empty() => {
            events.extend(halves(&said).map(|half| delta(index, json!({"text": half}))));
            events.push(stop(index));
        }
        Move::Call { name, .. } if matches!(family, Family::Nova { .. }) && name.contains('-') => {
            let message = "Model produced invalid sequence as part of ToolUse. Please refer to the model tool use \
                           troubleshooting guide.";
            events.push(json!({"modelStreamErrorException": {"message": message}}));
            return Err(reply(events));
        }
        Move::Call { name, arguments } => {
            let start = json!({"toolUse": {"toolUseId": format!("tooluse_{step}"), "name": name}});
            events.push(json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}}));
            events.extend(
                halves(&arguments.to_string()).map(|half| delta(index, json!({"toolUse": {"input": half}}))),
            );
            events.push(stop(index));
        }
        _ => {}
    }
    let usage =
        json!({"inputTokens": request.tokens(), "outputTokens": 9, "totalTokens": request.tokens() + 9});
    events.push(json!({"messageStop": {"stopReason": stop_reason}}));
    events.push(json!({"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}));
    Ok(reply(events))
}

/// A message of AWS's event stream. `event` has one member, whose name is the kind of the event.
fn frame(event: &Value) -> Vec<u8> {
    const STRING_HEADER: u8 = 7;
    const LENGTHS_AND_CHECKSUMS: usize = 16;
    let (kind, payload) = event.as_object().unwrap().iter().next().unwrap();
    let class = if kind.ends_with("Exception") { "exception" } else { "event" };
    let mut headers = Vec::new();
    for (name, value) in
        [(":message-type", class), (&format!(":{class}-type"), kind), (":content-type", "application/json")]
    {
        headers.push(name.len() as u8);
        headers.extend(name.bytes());
        headers.push(STRING_HEADER);
        headers.extend((value.len() as u16).to_be_bytes());
        headers.extend(value.bytes());
    }
    let payload = payload.to_string();
    let with_checksum = |mut bytes: Vec<u8>| {
        let mut checksum = flate2::Crc::new();
        checksum.update(&bytes);
        bytes.extend(checksum.sum().to_be_bytes());
        bytes
    };
    let lengths = [LENGTHS_AND_CHECKSUMS + headers.len() + payload.len(), headers.len()];
    let prelude = with_checksum(lengths.iter().flat_map(|length| (*length as u32).to_be_bytes()).collect());
    with_checksum([prelude, headers, payload.into_bytes()].concat())
}

pub const CLAUDE: &str = "model=(type: bedrock, model: us.anthropic.claude-fable-5-1)";
const NOVA_PRO: &str = "model=(type: bedrock, model: 'us.amazon.nova-pro-v1:0')";
const LLAMA_4: &str = "model=(type: bedrock, model: 'us.meta.llama4-maverick-17b-instruct-v1:0')";

#[test]
fn a_long_conversation_needs_only_the_key() {
    assert!(goals::long_conversation(Bedrock::default(), &[]).overflows() > 0);
}

#[test]
fn a_long_conversation_completes_on_nova_with_its_hyphens_and_its_words_for_overflow() {
    goals::long_conversation_with_overflow(Bedrock::default(), &[NOVA_PRO]);
}

#[test]
fn a_long_conversation_completes_on_claude_with_its_bound_signatures() {
    let mock = goals::long_conversation(Bedrock::default(), &[CLAUDE]);
    assert!(mock.overflows() > 0 && mock.last_prompt().thoughts > 0);
}

#[test]
fn a_long_conversation_completes_on_llama() {
    goals::long_conversation_with_overflow(Bedrock::default(), &[LLAMA_4]);
}

#[test]
fn the_default_model_is_served_in_each_geography() {
    for region in ["us-east-1", "us-west-2", "eu-west-1", "ap-northeast-1", "ap-southeast-1"] {
        goals::one_call(Bedrock { region: Some(region) }, &[]).assert_refused_only_overflows();
    }
}

#[test]
fn claudes_thinking_comes_back() {
    goals::reasoning_comes_back(Bedrock::default(), &[CLAUDE]);
}

#[test]
fn claude_is_given_more_than_the_default_of_4096_tokens() {
    goals::long_reasoning(Bedrock::default(), &[CLAUDE]);
    goals::long_reasoning(
        Bedrock::default(),
        &["model=(type: bedrock, model: global.anthropic.claude-sonnet-4-6)"],
    );
}

#[test]
fn an_empty_turn_after_results_is_met_with_a_new_message() {
    goals::silence_after_a_result(Bedrock::default(), &[CLAUDE]);
}

#[test]
fn notes_reach_each_family_and_llama_gets_no_text_beside_a_result() {
    for model in [LLAMA_4, NOVA_PRO, CLAUDE] {
        goals::notes_after_results(Bedrock::default(), &[model]);
    }
}

#[test]
fn claude_and_nova_get_cache_points_where_they_take_them() {
    for model in [CLAUDE, NOVA_PRO] {
        let mock = goals::one_call(Bedrock::default(), &[model]);
        assert!(cache_points(&mock.last_request().body) > 0, "{model}");
        mock.assert_refused_only_overflows();
    }
}

#[test]
fn an_unknown_model_is_answered_with_those_on_offer() {
    let model = "model=(type: bedrock, model: no-such-model)";
    goals::unknown_model(Bedrock::default(), model, &["us.amazon.nova-pro-v1:0"]);
}

#[test]
fn a_conversation_with_calls_goes_on_without_tools() {
    goals::going_on_without_tools(Bedrock::default());
}
