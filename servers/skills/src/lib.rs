//! `mini-a skills`: a wiki's skills, found by search and never listed to a model.

use std::collections::HashMap;
use std::sync::Arc;

use common::checkup::Finding;
use common::launch::{Prepare, Prepared};
use common::options::Unsupported;
use common::{
    About, Asked, Call, Mode, Prompt, PromptPage, Prompts, Result, Server, Tool, Trust, blocking,
    placeholders,
};
use schemars::JsonSchema;
use serde::Deserialize;
use wiki::skills::{Budgets, Library};
use wiki::{Wiki, WikiOptions};

const PROMPTS_A_PAGE: usize = 100;
const ARGUMENTS: &str = "arguments";

pub struct SkillsServer(Library);

#[derive(Deserialize, JsonSchema)]
pub struct SkillsOptions {
    #[serde(flatten)]
    budgets: Budgets,
    #[serde(flatten)]
    wiki: WikiOptions,
}

impl Server for SkillsServer {
    const ABOUT: About = About {
        name: "skills",
        aliases: &["mcp-skills"],
        summary: "Find and read the right skill among thousands in a wiki.",
        instructions: "A library of skills: instructions for kinds of work. Before a task that may have a known procedure, \
            call `recommend` with it, and `read` or `compose` what fits. If nothing fits, go on without.",
        examples: &["wikiroot=~/skills", "skillwikiroot=~/skills -- recommend task=\"cut a release\""],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[wiki::READ_ONLY, wiki::UNSUPPORTED];
    // `skillwikiroot` is `wikiroot`, and so on.
    const PREPARE: Option<Prepare> = Some(|words, _| {
        let plain = |word: &String| {
            word[if word.to_lowercase().starts_with("skillwiki") { "skill".len() } else { 0 }..].to_owned()
        };
        Ok(Prepared { words: words.iter().map(plain).collect(), notices: Vec::new() })
    });

    type Options = SkillsOptions;

    fn start(options: SkillsOptions, mode: Mode) -> Result<Self> {
        Ok(SkillsServer(Library::new(Wiki::start(options.wiki, mode.is_long_lived())?, options.budgets)))
    }

    fn is_ready(&self) -> bool {
        self.0.wiki.is_ready()
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(blocking(move || Ok(self.0.wiki.examine(&call))))
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::reads("recommend", "The few skills that fit a task, each with why. Call it before work that may have a known procedure.")
                .blocking(|Self(library), args, call| library.recommend(args, call)),
            Tool::reads("search", "Find skills in the skill library by words and tags.").blocking(|Self(library), args, call| library.search(args, call)),
            Tool::reads("open", "A skill's size, headings, files and requirements, without its text.")
                .blocking(|Self(library), args, call| library.open(args, call)),
            Tool::reads("read", "Read a skill's instructions, one section, or a file that comes with the skill. It reads no other files.")
                .blocking(|Self(library), args, call| library.read(args, call)),
            Tool::reads("related", "Skills that one requires, links to or resembles.").blocking(|Self(library), args, call| library.related(args, call)),
            Tool::reads("compose", "Read several skills at once, with those that they require, within the budget.")
                .blocking(|Self(library), args, call| library.compose(args, call)),
            Tool::reads("context", "How many skills there are, their commonest tags, and the budgets.")
                .blocking(|Self(library), args, call| library.context(args, call)),
        ]
    }

    fn prompts(&self) -> Option<&dyn Prompts> {
        Some(self)
    }
}

impl Prompts for SkillsServer {
    fn list(&self, cursor: Option<&str>, call: &Call) -> Result<PromptPage> {
        let mut skills = self.0.listed(cursor, PROMPTS_A_PAGE + 1, call)?;
        let has_more = skills.len() > PROMPTS_A_PAGE;
        skills.truncate(PROMPTS_A_PAGE);
        let arguments = &[(ARGUMENTS, "What to use the skill on")];
        let prompts = skills.iter().map(|skill| Prompt {
            name: skill.name.clone(),
            description: skill.description.clone(),
            arguments,
        });
        Ok(PromptPage {
            prompts: prompts.collect(),
            next_cursor: skills.last().filter(|_| has_more).map(|last| last.name.clone()),
        })
    }

    fn get(&self, name: &str, arguments: &HashMap<String, String>, call: &Call) -> Result<String> {
        Ok(placeholders::filled(
            &self.0.whole(name, call)?,
            arguments.get(ARGUMENTS).map_or("", String::as_str),
        ))
    }
}
