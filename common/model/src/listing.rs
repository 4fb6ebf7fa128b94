//! The models that a provider offers, for the error about one that it does not know.

use std::cmp::Reverse;

use common::text::{is_near, is_plain, nearest};
use serde_json::Value;
use url::Url;

use crate::failure::{Failure, REJECTED};
use crate::provider::{self, Provider};
use crate::transport::Transport;
use crate::wire::{items, ollama_call, push_segments, text};

const MAX_NAMED: usize = 20;
const MAX_NAME_BYTES: usize = 120;
/// Parts of the names of models that hold no conversation.
const NOT_FOR_CHAT: [&str; 13] = [
    "embed",
    "rerank",
    "tts",
    "whisper",
    "transcribe",
    "audio",
    "realtime",
    "dall-e",
    "image",
    "sora",
    "moderation",
    "davinci",
    "babbage",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Chat,
    Embedding,
}

/// Adds the provider's models to a failure that may be about the model's name. Without a list, it stays as it is.
pub async fn add_offer(mut failure: Failure, transport: &Transport, purpose: Purpose) -> Failure {
    if failure.code != REJECTED || !(failure.is_unknown_model() || failure.status == Some(404)) {
        return failure;
    }
    let wanted = transport.model_id().await;
    let mut offered = Vec::new();
    for url in addresses(transport).await.unwrap_or_default() {
        if let Ok(list) = transport.look_up(&url, None).await {
            offered.extend(names(&list));
        }
    }
    if offered.contains(&wanted) && !failure.is_unknown_model() {
        return failure;
    }
    offered.retain(|name| *name != wanted && suits(name, purpose));
    let provider = transport.definition.facts.provider;
    failure.postscript += &sentence(&wanted, &offered, provider.default_model());
    if provider == Provider::Ollama && failure.is_unknown_model() {
        failure.postscript += &format!(" `ollama pull {wanted}` fetches it.");
    }
    failure
}

async fn addresses(transport: &Transport) -> Result<Vec<Url>, Failure> {
    let definition = &*transport.definition;
    let base = transport.base().await?;
    let below = |root: &Url, path: &str, query: Option<(&str, &str)>| {
        let mut url = root.clone();
        push_segments(&mut url, path.split('/'));
        if let Some((key, value)) = query {
            url.query_pairs_mut().append_pair(key, value);
        }
        url
    };
    // Azure's `models` are those that could be deployed. Only this version of its API lists the deployments.
    if let Some(root) = definition.azure_root() {
        return Ok(vec![below(root, "openai/deployments", Some(("api-version", "2022-12-01")))]);
    }
    Ok(match definition.facts.provider {
        Provider::OpenAi | Provider::OpenRouter => vec![below(&base, "models", None)],
        Provider::Anthropic => vec![below(&base, "models", Some(("limit", "1000")))],
        Provider::Gemini => vec![below(&base, "models", Some(("pageSize", "1000")))],
        Provider::Ollama => vec![ollama_call(base, "tags")],
        Provider::Bedrock => {
            // The lists are another service's. Whoever names an address of their own is not sent on to AWS's.
            let root = match provider::variable("AWS_ENDPOINT_URL_BEDROCK").and_then(|url| url.parse().ok()) {
                Some(root) => root,
                None if definition.address.is_some() => base,
                None => transport.aws_address("bedrock").await?,
            };
            vec![
                below(&root, "inference-profiles", Some(("maxResults", "1000"))),
                below(&root, "foundation-models", Some(("byInferenceType", "ON_DEMAND"))),
            ]
        }
    })
}

/// The models in any provider's list that are still served, newest first where it has dates.
fn names(list: &Value) -> Vec<String> {
    let today = jiff::Timestamp::now().to_string();
    let is_gone = |entry: &Value| {
        entry["lifecycle"] == "retired" || entry["shutdown_date"].as_str().is_some_and(|date| *date <= *today)
    };
    let is_usable = |entry: &Value| {
        let methods = entry["supportedGenerationMethods"].as_array();
        methods.is_none_or(|methods| methods.iter().any(|method| method == "generateContent"))
    };
    let key = ["data", "models", "inferenceProfileSummaries", "modelSummaries"];
    let entries = key.into_iter().map(|key| items(&list[key])).find(|entries| !entries.is_empty());
    let mut entries: Vec<_> =
        entries.unwrap_or_default().iter().filter(|entry| !is_gone(entry) && is_usable(entry)).collect();
    entries.sort_by_key(|entry| Reverse(entry["created"].as_u64()));
    let name = |entry: &Value| {
        let keys = ["id", "inferenceProfileId", "modelId", "name"];
        let name = keys.into_iter().map(|key| text(&entry[key])).find(|name| !name.is_empty())?;
        let name = name.trim_start_matches("models/");
        (name.len() <= MAX_NAME_BYTES && is_plain(name, "-_.:/@~+")).then(|| name.to_owned())
    };
    entries.into_iter().filter_map(name).collect()
}

fn suits(name: &str, purpose: Purpose) -> bool {
    let name = name.to_lowercase();
    match purpose {
        Purpose::Chat => !NOT_FOR_CHAT.iter().any(|part| name.contains(part)),
        Purpose::Embedding => {
            ["embed", "minilm", "bge", "e5-", "gte-"].iter().any(|part| name.contains(part))
        }
    }
}

/// Up to half of the names are those like the wanted one. The default follows, and then the provider's own order.
fn sentence(wanted: &str, offered: &[String], default: Option<&str>) -> String {
    let all = || offered.iter().map(String::as_str);
    let near = nearest(wanted, all().filter(|name| is_near(wanted, name)), MAX_NAMED / 2);
    let defaults = all().filter(|name| default.is_some_and(|default| name.ends_with(default)));
    let mut named = Vec::new();
    for name in near.into_iter().chain(defaults).chain(all()) {
        if named.len() < MAX_NAMED && !named.contains(&name) {
            named.push(name);
        }
    }
    match offered.len() - named.len() {
        _ if named.is_empty() => String::new(),
        0 => format!(" The provider offers {}.", named.join(", ")),
        more => format!(" The provider offers {}, and {more} more.", named.join(", ")),
    }
}
