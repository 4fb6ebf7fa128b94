//! One question to a model, for callers that block.

use std::sync::Arc;

use common::{Call, Error, Result};
use serde::de::DeserializeOwned;

use crate::{Definition, Finish, Image, Model, REJECTED, Request, Turn};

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
        Ok(crate::json::object(&said))
    }

    pub fn look(&self, task: &str, image: Image, call: &Call) -> Result<String> {
        let turns = [Turn::User("Do this for the image.".into()), Turn::Shown(vec![image])];
        self.ask(Request { system: task, turns: &turns, ..Request::default() }, call)
    }

    fn ask(&self, request: Request<'_>, call: &Call) -> Result<String> {
        match self.reply(request, call)? {
            (said, Finish::Done) => Ok(said),
            (_, Finish::Length | Finish::MalformedCall) => {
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
