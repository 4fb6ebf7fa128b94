//! What is known of models.

/// The tokens of input that a model takes, by a part of its name.
const WINDOWS: [(&str, u64); 3] =
    [("claude-sonnet-4-6", 1_000_000), ("gemini-flash", 1_048_576), ("nova-pro", 300_000)];

pub fn window(model: &str) -> Option<u64> {
    WINDOWS.iter().find(|(name, _)| model.contains(name)).map(|(_, tokens)| *tokens)
}
