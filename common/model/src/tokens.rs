//! Estimates, for where the provider has not counted yet.

use common::paging::json_size;

use crate::{Request, ToolCall, Turn};

const BYTES_A_TOKEN: u64 = 4;
const A_MESSAGE: u64 = 4;
const AN_IMAGE: u64 = 1200;

/// Outside ASCII, a character is about a token.
pub fn of_text(text: &str) -> u64 {
    if text.is_ascii() {
        return (text.len() as u64).div_ceil(BYTES_A_TOKEN);
    }
    let weight = |c: char| if c.is_ascii() { 1 } else { c.len_utf8() as u64 + 1 };
    text.chars().map(weight).sum::<u64>().div_ceil(BYTES_A_TOKEN)
}

pub fn of_call(call: &ToolCall) -> u64 {
    A_MESSAGE + of_text(&call.name) + json_size(&call.arguments) as u64 / BYTES_A_TOKEN
}

pub fn of_turn(turn: &Turn) -> u64 {
    match turn {
        Turn::User(text) => A_MESSAGE + of_text(text),
        Turn::Shown(images) => AN_IMAGE * images.len() as u64,
        Turn::Model(step) => {
            let calls = step.calls.iter().map(|(call, result)| {
                of_call(call) + A_MESSAGE + of_text(&result.text) + AN_IMAGE * result.images.len() as u64
            });
            A_MESSAGE + of_text(&step.text) + calls.sum::<u64>()
        }
    }
}

pub fn of_request(request: &Request) -> u64 {
    let tools = request.tools.iter().map(|tool| {
        of_text(&tool.name) + of_text(&tool.description) + json_size(&tool.schema) as u64 / BYTES_A_TOKEN
    });
    of_text(request.system) + tools.sum::<u64>() + request.turns.iter().map(of_turn).sum::<u64>()
}
