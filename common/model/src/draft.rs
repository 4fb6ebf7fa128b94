//! A reply while its parts arrive.

use std::collections::HashSet;

use serde_json::Value;

use crate::failure::Failure;
use crate::{Finish, Opaque, Reply, Request, ToolCall, Usage, tokens};

#[derive(Default)]
pub struct Draft {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<DraftCall>,
    /// What the wire format sends back, by the index under which it arrives.
    pub parts: Vec<(u64, Value)>,
    /// Unset until the provider says that the reply has ended.
    pub finish: Option<Finish>,
    pub usage: Usage,
}

#[derive(Default)]
pub struct DraftCall {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Draft {
    /// The part at `index`, which starts as null.
    pub fn part(&mut self, index: u64) -> &mut Value {
        let at = self.parts.iter().rposition(|(own, _)| *own == index).unwrap_or_else(|| {
            self.parts.push((index, Value::Null));
            self.parts.len() - 1
        });
        &mut self.parts[at].1
    }

    pub fn add_arguments(&mut self, index: u64, piece: &str) {
        let call = self.calls.iter_mut().rfind(|call| call.index == Some(index));
        call.into_iter().for_each(|call| call.arguments += piece);
    }

    pub fn refused(reason: &str) -> Failure {
        Failure::lasting(common::Code::FORBIDDEN, format!("declined to answer ({reason})"))
    }

    /// `model` names whom the parts go back to, if they must.
    pub fn sealed(mut self, request: &Request, model: Option<String>) -> Result<Reply, Failure> {
        let finish = self.finish.ok_or_else(|| Failure::passing("broke off its reply"))?;
        if finish == Finish::MalformedCall {
            self.calls.clear();
        }
        // Providers refuse reasoning that comes back without what it led to.
        let is_void =
            finish == Finish::MalformedCall || (self.text.trim().is_empty() && self.calls.is_empty());
        let mut taken: HashSet<_> =
            request.steps().flat_map(|step| &step.calls).map(|(call, _)| call.id.clone()).collect();
        let (last, mut calls) = (self.calls.len().wrapping_sub(1), Vec::new());
        for (at, DraftCall { mut id, name, arguments, .. }) in self.calls.into_iter().enumerate() {
            // Local servers give none, or the same one again.
            while id.is_empty() || !taken.insert(id.clone()) {
                id = format!("call{:05x}", getrandom::u32().unwrap_or(taken.len() as u32) >> 12);
            }
            let mut call = ToolCall::parsed(id, name, &arguments);
            if finish == Finish::Length && at == last && (call.fault.is_some() || call.arguments.is_empty()) {
                call.fault = Some("the reply was cut off at the limit on tokens".to_owned());
            }
            calls.push(call);
        }
        let mut usage = self.usage;
        if usage.input_tokens == 0 {
            usage.input_tokens = tokens::of_request(request);
        }
        if usage.output_tokens == 0 {
            let said = tokens::of_text(&self.text) + tokens::of_text(&self.thinking);
            usage.output_tokens = said + calls.iter().map(tokens::of_call).sum::<u64>();
        }
        let mut parts: Vec<_> = self.parts.into_iter().map(|(_, part)| part).collect();
        parts.iter_mut().for_each(common::json::round_literals);
        let opaque = model.filter(|_| !is_void).map(|model| Opaque { model, parts });
        Ok(Reply { text: self.text, thinking: self.thinking, calls, opaque, finish, usage })
    }
}
