//! How much context to ask of Ollama, and whether a prompt arrived whole.
//!
//! Ollama's own default is as low as 4,096 tokens. It loads the model again whenever `num_ctx` changes, and holds
//! memory for all of it. So the size goes up in powers of two as prompts grow, and down only when memory runs out.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::transport::Transport;
use crate::wire::{limit_and_params, ollama_call, text};
use crate::{Definition, Request, Turn, tokens};

const SMALLEST: u64 = 8192;
/// Ollama's own default on small machines. If this does not fit, the model is too large, and not the context.
const LAST_RESORT: u64 = 4096;
/// The room for a reply that has no limit.
const REPLY_TOKENS: u64 = 4096;
/// No version of Ollama cuts a shorter prompt unless it is told to.
const SHORTEST_CUT: u64 = 2048;
/// A token has at least one byte, so no prompt has more tokens than this many times its estimate.
const WORST_ESTIMATE: u64 = 4;

#[derive(Default)]
pub struct OllamaContext {
    shown: OnceCell<Shown>,
    largest: AtomicU64,
    /// The most that the server may have memory for, once it has refused a size.
    ceiling: Mutex<Option<u64>>,
}

/// What `/api/show` says of the model.
#[derive(Default, Clone, Copy)]
struct Shown {
    /// The context that it was trained for.
    window: Option<u64>,
    /// The `num_ctx` of its Modelfile.
    preset: Option<u64>,
}

impl OllamaContext {
    /// Asks Ollama about the model, until it has answered once.
    pub async fn learn(&self, transport: &Transport) {
        let ask = || async {
            let url = ollama_call(transport.base().await?, "show");
            let body = json!({"model": transport.definition.model}).to_string();
            match transport.look_up(&url, Some(&body)).await {
                Ok(answer) => Ok(Shown::read(&answer)),
                // A gateway may serve chat alone.
                Err(failure) if failure.status.is_some() && !failure.is_unknown_model() => {
                    Ok(Shown::default())
                }
                Err(failure) => Err(failure),
            }
        };
        // The request that follows reports what is wrong with the server.
        let _ = self.shown.get_or_try_init(ask).await;
    }

    /// The most that a request may ask for.
    pub fn window(&self, definition: &Definition) -> Option<u64> {
        fixed_size(definition).into_iter().chain(self.shown().window).chain(*self.ceiling.lock()).min()
    }

    /// The `num_ctx` for a request.
    pub fn size(&self, definition: &Definition, request: &Request) -> u64 {
        let wanted = fixed_size(definition).unwrap_or_else(|| {
            let prompt = tokens::of_request(request);
            let needed = prompt + prompt / 4 + reply_tokens(definition, request);
            let size = needed.next_power_of_two().max(self.shown().preset.unwrap_or(SMALLEST));
            self.largest.load(Ordering::Relaxed).max(size)
        });
        let size = wanted.min(self.window(definition).unwrap_or(u64::MAX));
        self.largest.fetch_max(size, Ordering::Relaxed);
        size
    }

    /// Doubles the size after `tried` was too small for `request`. False if more is not to be had, or cannot help.
    pub fn grow(&self, tried: u64, definition: &Definition, request: &Request) -> bool {
        let ample = tokens::of_request(request) * WORST_ESTIMATE + reply_tokens(definition, request) * 4;
        let can_grow = tried < self.window(definition).unwrap_or(u64::MAX).min(ample);
        if can_grow {
            self.largest.fetch_max(tried * 2, Ordering::Relaxed);
        }
        can_grow
    }

    /// Halves the size after the server had no memory for `tried`. False if a smaller one is not to be had.
    pub fn shrink(&self, tried: u64, definition: &Definition) -> bool {
        let can_shrink = fixed_size(definition).is_none() && tried > LAST_RESORT;
        // When no size fits, another program may hold the memory for now, so the next request starts afresh.
        *self.ceiling.lock() = can_shrink.then(|| (tried / 2).max(LAST_RESORT));
        self.largest.store(0, Ordering::Relaxed);
        can_shrink
    }

    pub fn is_short_of_memory(&self) -> bool {
        self.ceiling.lock().is_some()
    }

    /// Lets requests try the sizes that were refused, since the memory may have come free.
    pub fn forget_shortage(&self) {
        *self.ceiling.lock() = None;
    }

    fn shown(&self) -> Shown {
        self.shown.get().copied().unwrap_or_default()
    }
}

impl Shown {
    fn read(answer: &Value) -> Shown {
        let info = &answer["model_info"];
        let window = info[format!("{}.context_length", text(&info["general.architecture"]))].as_u64();
        let mut lines = text(&answer["parameters"]).lines();
        let preset = lines.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse::<u32>().ok());
        Shown { window: window.filter(|window| *window > 0), preset: preset.map(u64::from) }
    }
}

/// The `num_ctx` in `params`.
fn fixed_size(definition: &Definition) -> Option<u64> {
    let params = &definition.params;
    let size = params.get("options").and_then(|options| options.get("num_ctx")).or(params.get("num_ctx"))?;
    size.as_u64().filter(|size| *size > 0)
}

fn reply_tokens(definition: &Definition, request: &Request) -> u64 {
    let (limit, _) = limit_and_params(definition, request);
    limit.and_then(|limit| limit.as_u64()).map_or(REPLY_TOKENS, |limit| limit.min(u32::MAX.into()))
}

/// Whether Ollama's count of a prompt shows that it dropped a part, as versions and gateways do that pass over
/// `truncate`. They cut the tokens at the size of the context, or drop the oldest messages but the system's.
pub fn was_cut(request: &Request, counted: u64, size: u64) -> bool {
    let is_at_a_size = counted >= SHORTEST_CUT && counted.is_power_of_two();
    if counted >= size || (is_at_a_size && tokens::of_request(request) > counted + counted / 5) {
        return true;
    }
    let system = fewest_tokens(request.system);
    let of_turn = |turn: &Turn| match turn {
        Turn::User(said) => fewest_tokens(said),
        Turn::Shown(_) => 0,
        Turn::Model(step) => step.calls.iter().map(|(_, result)| fewest_tokens(&result.text)).sum(),
    };
    let whole = system + request.turns.iter().map(of_turn).sum::<u64>();
    // A count below the system prompt's is not of the prompt: old versions leave out what they have cached.
    whole > SHORTEST_CUT && (system..whole).contains(&counted)
}

/// A bound from below, since tokenizers seldom join two words.
fn fewest_tokens(text: &str) -> u64 {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.count() as u64 * 9 / 10
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_told_from_a_text_that_takes_few_tokens() {
        let system = "Be brief and kind. ".repeat(50);
        let is_cut = |text: String, counted| {
            was_cut(
                &Request { system: &system, turns: &[Turn::User(text)], ..Request::default() },
                counted,
                32768,
            )
        };
        let prose = || "The kiln reached its heat. ".repeat(1000);
        assert!(!is_cut(prose(), 6300));
        assert!(is_cut(prose(), 4096) && is_cut(prose(), 900) && is_cut(prose(), 32768));
        assert!(!is_cut(prose(), 12), "a count of the tokens that were not cached");
        assert!(!is_cut(format!("{}\n", "-".repeat(79)).repeat(500), 1300));
    }
}
