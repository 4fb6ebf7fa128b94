//! What Claude does both at Anthropic and on Bedrock.

use serde_json::{Value, json};

use super::mock::{digest, items};

/// The models of `types/model.py` in Anthropic's Python library, without their dated names.
pub const MODELS: [&str; 19] = [
    "claude-opus-5-6",
    "claude-sonnet-5-6",
    "claude-fable-5-2",
    "claude-mythos-5-2",
    "claude-haiku-5-5",
    "claude-sonnet-5-5",
    "claude-fable-5-1",
    "claude-opus-5-5",
    "claude-mythos-5-1",
    "claude-sonnet-5",
    "claude-fable-5",
    "claude-mythos-5",
    "claude-opus-5",
    "claude-opus-4-8",
    "claude-opus-4-7",
    "claude-opus-4-6",
    "claude-sonnet-4-6",
    "claude-haiku-4-5",
    "claude-opus-4-5",
];
pub const MAX_CACHE_MARKS: usize = 4;
pub const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub struct Claude {
    name: &'static str,
    /// Such as `4-6` or `5`, which compare rightly as text.
    version: &'static str,
}

impl Claude {
    pub fn named(wanted: &str) -> Option<Claude> {
        let name = MODELS.into_iter().find(|name| *name == wanted)?;
        Some(Claude { name, version: name.splitn(3, '-').nth(2)? })
    }

    pub fn thinks_unasked(&self) -> bool {
        self.version >= "5"
    }

    pub fn max_output(&self) -> usize {
        if self.version == "4-5" { 64_000 } else { 128_000 }
    }

    /// The signature of a thinking block in the message at `position` of a request, or in the reply if that is past
    /// the last. From 5.1 on it covers the system prompt, the tools and all earlier messages.
    pub fn signature(&self, body: &Value, position: usize) -> String {
        if self.version < "5-1" {
            return digest(self.name);
        }
        let prefix = json!({
            "system": body["system"],
            "tools": [body["tools"], body["toolConfig"]["tools"]],
            "messages": items(&body["messages"])[..position],
        });
        digest((self.name, canonical(&prefix)))
    }
}

/// The refusal of a block whose signature does not fit.
pub fn mismatch(position: usize) -> String {
    format!(
        "messages.{position}.content.0: Invalid `signature` in `thinking` block. The block is bound to a different \
         conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \
         \"drop_block\". That setting requires the `{BINDING_BETA}` value in the `anthropic-beta` header."
    )
}

/// Whether `thinking` asks that blocks which do not fit are dropped. `betas` is the request's list of those.
pub fn drops_mismatches(thinking: &Value, betas: &str) -> Result<bool, String> {
    match thinking.get("block_binding") {
        Some(_) if !betas.contains(BINDING_BETA) => {
            Err("thinking.adaptive.block_binding: Extra inputs are not permitted".to_owned())
        }
        Some(binding) => Ok(binding["prefix_mismatch_behavior"] == "drop_block"),
        None => Ok(false),
    }
}

/// Leaves out what a signature does not cover: cache marks, other thinking, and whether a text is given as a block.
fn canonical(value: &Value) -> Value {
    let is_covered = |block: &&Value| {
        block["type"] != "thinking"
            && block.get("reasoningContent").is_none()
            && block.get("cachePoint").is_none()
    };
    match value {
        Value::Array(blocks) => blocks.iter().filter(is_covered).map(canonical).collect(),
        Value::Object(members) => members
            .iter()
            .filter(|(key, _)| *key != "cache_control")
            .map(|(key, member)| match key.as_str() {
                "system" | "content" if member.is_string() => {
                    (key, json!([{"type": "text", "text": member}]))
                }
                _ => (key, canonical(member)),
            })
            .collect(),
        _ => value.clone(),
    }
}
