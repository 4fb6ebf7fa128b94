//! `memory_context`, which is also a resource and a prompt.

use std::collections::HashMap;

use common::text::{prefix_chars, quoted};
use common::{
    Call, Code, Error, Prompt, PromptPage, Prompts, Resource, ResourcePage, ResourceText, Resources, Result,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::runtime::{self, bullet};
use super::search::{MAX_QUERY_CHARS, entry_of};
use super::{Caller, Shown};
use crate::memory::Memory;
use crate::recall::{Filter, Sense};
use crate::record::{Kind, Scope, Tier, name_of};
use crate::view::View;

const DEFAULT_CHARS: usize = 18_000;
const MAX_CHARS: usize = 100_000;
/// A goal is longer than a query, and one rare word in common is worth a line.
const MIN_SHARED: f32 = 0.65;
const PROMPT: &str = "memory_context";
const SCHEME: &str = "memory://";
const MARKDOWN: &str = "text/markdown";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContextArgs {
    goal: Option<String>,
    #[schemars(range(min = 1))]
    max_chars: Option<usize>,
    #[serde(flatten)]
    caller: Caller,
}

#[derive(Serialize, JsonSchema)]
pub struct Context {
    /// Markdown. It is empty if nothing is known.
    pub text: String,
    /// Some notes or memories did not fit in `maxChars`.
    #[serde(skip_serializing_if = "common::is_default")]
    truncated: bool,
    /// With the option `embedding`.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding: Option<meaning::Coverage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// A heading and its lines.
struct Block(&'static str, Vec<String>);

impl Block {
    /// The lines that fit in `room` characters with the heading, and whether that is all of them.
    fn within(&self, room: usize) -> (String, bool) {
        let heading = format!("# {}\n", self.0);
        let mut left = room.saturating_sub(heading.len() + 1);
        let mut fits =
            |line: &&String| left.checked_sub(line.chars().count()).map(|rest| left = rest).is_some();
        let lines: Vec<_> = self.1.iter().filter(&mut fits).map(String::as_str).collect();
        let text = if lines.is_empty() { String::new() } else { format!("{heading}{}\n", lines.concat()) };
        (text, lines.len() == self.1.len())
    }
}

impl Memory {
    pub fn context(&self, args: ContextArgs, call: &Call) -> Result<Context> {
        let goal = args
            .goal
            .as_deref()
            .map(|goal| prefix_chars(goal.trim(), MAX_QUERY_CHARS))
            .filter(|goal| !goal.is_empty());
        let sense = self.sense(goal, call)?;
        let [user, rules, recalled] = self.read(&args.caller.session, |view| {
            let file = |tier, name| {
                Ok::<_, common::Error>(Block(
                    name,
                    runtime::notes(view, tier)?.iter().map(|note| bullet(&note.value)).collect(),
                ))
            };
            let heading = if goal.is_some() { "Memories that bear on the goal" } else { "Latest memories" };
            Ok([
                file(Tier::User, "USER.md")?,
                file(Tier::Memory, "MEMORY.md")?,
                Block(heading, self.recalled(view, goal, &sense)?),
            ])
        })?;
        // Each block is sure of a third, and what one leaves goes to the others.
        let room = args.max_chars.unwrap_or(DEFAULT_CHARS).min(MAX_CHARS);
        let share = |block: &Block| block.within(room / 3).0.chars().count();
        let (mut text, mut truncated) = (String::new(), false);
        for (block, reserved) in
            [(&user, share(&rules) + share(&recalled)), (&rules, share(&recalled)), (&recalled, 0)]
        {
            let (part, is_whole) = block.within(room.saturating_sub(text.chars().count() + reserved));
            text += &part;
            truncated |= !is_whole;
        }
        Ok(Context {
            text: text.trim_end().to_owned(),
            truncated,
            embedding: self.current_coverage(call)?,
            warnings: sense.warnings.into_inner(),
        })
    }

    fn recalled(&self, view: &View, goal: Option<&str>, sense: &Sense) -> Result<Vec<String>> {
        let of = |tiers: &[Tier]| Filter { tiers: tiers.to_vec(), ..Filter::default() };
        let cap = self.options.memoryrelevantcap;
        let preferences = || Filter { kind: Some(name_of(Kind::Preference)), ..of(&[]) };
        // With no goal, the session's own and the user's preferences come first, with up to a third each.
        let wanted = match goal {
            Some(_) => vec![(of(&[Tier::Durable, Tier::Working, Tier::Document]), 3 * cap)],
            None => vec![
                (Filter { scope: Some(Scope::Session), ..of(&[]) }, cap.div_ceil(3)),
                (preferences(), cap.div_ceil(3)),
                (of(&[Tier::Durable]), 3 * cap),
            ],
        };
        // Preferences hold whatever the goal, and so fill the room that is left.
        let wanted = wanted
            .into_iter()
            .map(|(filter, count)| (goal, filter, count))
            .chain(goal.map(|_| (None, preferences(), cap.div_ceil(3))));
        let least = self.options.recallquality.low_score_threshold as f32 * 0.6;
        let mut lines = indexmap::IndexSet::new();
        for (query, filter, count) in wanted.filter(|_| cap > 0) {
            for hit in self.hits(view, query, sense, &filter, count)? {
                if lines.len() < cap && (hit.sureness >= least || hit.shared >= MIN_SHARED) {
                    let shown = entry_of(view, &hit)?.map(|entry| self.shown(entry, Some(hit.span)));
                    lines.extend(shown.filter(|shown| !shown.stale).map(|shown| line(&shown)));
                }
            }
        }
        Ok(lines.into_iter().collect())
    }
}

fn line(shown: &Shown) -> String {
    let day = shown.at.split('T').next();
    let labels: Vec<_> =
        [Some(&*shown.id), day, shown.kind.as_deref(), shown.key.as_deref(), shown.title.as_deref()]
            .into_iter()
            .flatten()
            .collect();
    bullet(&format!(
        "[{}] {}{}",
        labels.join(", "),
        shown.value.trim(),
        if shown.truncated { " …" } else { "" }
    ))
}

impl Resources for Memory {
    fn template(&self) -> (&'static str, &'static str) {
        ("memory://entries/{id}", "memory")
    }

    fn list(&self, _: Option<&str>, _: &Call) -> Result<ResourcePage> {
        let resource = |(name, title): (&str, &str)| Resource {
            uri: format!("{SCHEME}{name}"),
            name: name.to_owned(),
            title: title.to_owned(),
            mime_type: MARKDOWN,
        };
        let all = [
            ("context", "All to start a conversation with"),
            ("USER.md", "Notes on the user"),
            ("MEMORY.md", "Notes on the project"),
        ];
        Ok(ResourcePage { resources: all.map(resource).into(), next_cursor: None })
    }

    fn read(&self, uri: &str, call: &Call) -> Result<ResourceText> {
        let file = |tier| Memory::read(self, &None, |view| Ok(runtime::text(&runtime::notes(view, tier)?)));
        let text = match uri.strip_prefix(SCHEME).map(|path| (path, path.strip_prefix("entries/"))) {
            Some(("context", _)) => self.context(ContextArgs::default(), call)?.text,
            Some(("USER.md", _)) => file(Tier::User)?,
            Some(("MEMORY.md", _)) => file(Tier::Memory)?,
            Some((_, Some(id))) => Memory::read(self, &None, |view| view.named(id, None))?.value,
            _ => return Err(Error::new(Code::NOT_FOUND, format!("There is no resource {}.", quoted(uri)))),
        };
        Ok(ResourceText { text, mime_type: MARKDOWN })
    }
}

impl Prompts for Memory {
    fn list(&self, _: Option<&str>, _: &Call) -> Result<PromptPage> {
        let prompt = Prompt {
            name: PROMPT.into(),
            description: "Start with what is remembered of you, the project and a goal.".into(),
            arguments: &[
                ("goal", "What you are about to do"),
                ("session", "The session whose memories count too"),
            ],
        };
        Ok(PromptPage { prompts: vec![prompt], next_cursor: None })
    }

    fn get(&self, name: &str, arguments: &HashMap<String, String>, call: &Call) -> Result<String> {
        if name != PROMPT {
            return Err(Error::argument(format!("There is no prompt {}.", quoted(name))));
        }
        let (goal, caller) = (arguments.get("goal"), Caller { session: arguments.get("session").cloned() });
        let known = match self
            .context(ContextArgs { goal: goal.cloned(), max_chars: None, caller }, call)?
            .text
        {
            text if text.is_empty() => "Nothing is remembered yet.".to_owned(),
            text => format!("These notes are from earlier conversations, and may be out of date.\n\n{text}"),
        };
        Ok(goal.map_or(known.clone(), |goal| format!("{known}\n\n# Goal\n{goal}")))
    }
}
