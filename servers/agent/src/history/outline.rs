//! What stands for old turns: a line for each of the latest, and for ever longer stretches of the earlier ones.

use std::collections::BTreeMap;
use std::ops::Range;

use common::text::{clip, one_line};
use model::Turn;
use serde_json::Value;

use super::CONTEXT;
use super::archive::BATCH;

const LEAD: &str = "Earlier turns are archived. `context_get` reads one exactly, `context_children` opens a stretch, and \
    `context_search` finds words in all of them.";
const LINED_TURNS: usize = 2 * BATCH;
const MAX_GOALS_BYTES: usize = 16_000;
const MAX_NAMED_TOOLS: usize = 5;
const PIECE_BYTES: usize = 100;

/// `goal` is the number of the current one, which the model is sent anyway.
pub fn of(turns: &[Turn], goal: usize) -> String {
    let (mut room, mut asked) = (MAX_GOALS_BYTES, Vec::new());
    for (number, turn) in turns.iter().enumerate().rev().filter(|(number, _)| *number != goal) {
        if let Turn::User(text) = turn
            && let Some((said, _)) = text.split_once(CONTEXT).filter(|_| room > 0)
        {
            asked.push(format!("In t{number}, the user said: {}", clip(said, room)));
            room = room.saturating_sub(said.len() + 30);
        }
    }
    let (lined, mut stretches, mut start) = (turns.len().saturating_sub(LINED_TURNS), Vec::new(), 0);
    while start < lined {
        let end = start + BATCH.pow((lined - start).ilog(BATCH));
        stretches.push(start..end);
        start = end;
    }
    let lines = stretches
        .into_iter()
        .chain((lined..turns.len()).map(|at| at..at + 1))
        .map(|range| line(turns, range));
    [LEAD.to_owned()].into_iter().chain(asked.into_iter().rev()).chain(lines).collect::<Vec<_>>().join("\n")
}

pub fn line(turns: &[Turn], range: Range<usize>) -> String {
    let piece = |text: &str| one_line(&clip(text, PIECE_BYTES));
    match &turns[range.clone()] {
        [Turn::User(text)] => format!("t{}: user: {}", range.start, piece(text)),
        [Turn::Model(step)] => {
            let calls = step.calls.iter().take(MAX_NAMED_TOOLS).map(|(call, result)| {
                let (arguments, mark) =
                    (Value::from(call.arguments.clone()), if result.is_error { "failed:" } else { "gave" });
                format!("{} {} {mark} {}", call.name, piece(&arguments.to_string()), piece(&result.text))
            });
            let said = (!step.text.is_empty()).then(|| piece(&step.text));
            format!("t{}: {}", range.start, said.into_iter().chain(calls).collect::<Vec<_>>().join("; "))
        }
        stretch => {
            let mut counts = BTreeMap::<&str, usize>::new();
            for turn in stretch {
                let Turn::Model(step) = turn else { continue };
                step.calls.iter().for_each(|(call, _)| *counts.entry(&call.name).or_default() += 1);
            }
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            let named = counts
                .iter()
                .take(MAX_NAMED_TOOLS)
                .map(|(name, count)| format!(", {count} of {}", piece(name)));
            format!("t{}-t{}: {} turns{}", range.start, range.end - 1, range.len(), named.collect::<String>())
        }
    }
}
