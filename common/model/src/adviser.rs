//! One question to a model, for callers that block.

use std::sync::Arc;

use common::{Call, Error, Result};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{
    Definition, Finish, Image, Model, REJECTED, Request, Step, ToolCall, ToolResult, ToolSpec, Turn,
};

pub struct Adviser {
    model: Model,
    max_tokens: Option<u32>,
}

impl Adviser {
    pub fn new(definition: Definition, max_tokens: Option<u32>) -> Adviser {
        Adviser { model: Model::new(definition, Arc::default()), max_tokens }
    }

    /// A reply that is cut off is an error.
    pub fn text(&self, task: &str, material: String, call: &Call) -> Result<String> {
        self.ask(Request { system: task, turns: &[Turn::User(material)], ..Request::default() }, call)
    }

    /// `None` if the reply is not the JSON object that was asked for.
    pub fn json<T: DeserializeOwned>(&self, task: &str, material: String, call: &Call) -> Result<Option<T>> {
        let (said, _) =
            self.reply(Request { system: task, turns: &[Turn::User(material)], ..Request::default() }, call)?;
        let object = said.find('{').zip(said.rfind('}')).and_then(|(start, end)| said.get(start..=end));
        Ok(object.and_then(|object| serde_json::from_str(object).ok()))
    }

    /// The image goes as a tool's result, which is the one place where a conversation holds images.
    pub fn look(&self, task: &str, image: Image, call: &Call) -> Result<String> {
        let name = "show_image".to_owned();
        let schema = json!({"type": "object", "properties": {}});
        let tools = [ToolSpec { name: name.clone(), description: "Shows the image.".into(), schema }];
        let shown = ToolResult { text: "Here it is.".into(), images: vec![image], is_error: false };
        let calls = vec![(ToolCall { id: "showimage".into(), name, ..ToolCall::default() }, shown)];
        let turns =
            [Turn::User("Do this for the image.".into()), Turn::Model(Step { calls, ..Step::default() })];
        self.ask(
            Request { system: task, turns: &turns, tools: &tools, forbids_calls: true, max_tokens: None },
            call,
        )
    }

    fn ask(&self, request: Request<'_>, call: &Call) -> Result<String> {
        match self.reply(request, call)? {
            (said, Finish::Done) => Ok(said),
            (_, Finish::Length) => {
                Err(Error::new(REJECTED, "The model's reply was cut off at its limit of tokens."))
            }
        }
    }

    fn reply(&self, request: Request<'_>, call: &Call) -> Result<(String, Finish)> {
        let request = Request { max_tokens: self.max_tokens, ..request };
        let reply = remote::block_on(self.model.ask(&request, &|_| {}, call)).map_err(Error::internal)??;

        let thought = reply.text.split_once("</think>").filter(|(before, _)| !before.contains("```"));
        Ok((thought.map_or(&*reply.text, |(_, said)| said).trim().to_owned(), reply.finish))
    }
}
