//! Asking a model, and asking it in another way when that may help.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use common::{Call, Result};
use parking_lot::Mutex;
use serde_json::Value;

use crate::address::Api;
use crate::dialect::{self, Dialect};
use crate::draft::Draft;
use crate::failure::{Failure, OVERFLOW, REJECTED};
use crate::listing::{self, Purpose};
use crate::ollama_context::{self, OllamaContext};
use crate::provider::Provider;
use crate::receive::{self, Event};
use crate::silence::SilenceClock;
use crate::transport::{Post, Transport};
use crate::wire::{self, Outgoing};
use crate::{Definition, Finish, Limits, Reply, Request, Turn, Usage, tokens};

const MAX_CORRECTIONS: u32 = 2;
/// Ollama's counts may stop this many tokens short of a context that is full.
const FULL_CONTEXT_SLACK: u64 = 8;

/// What happens before a reply is whole.
#[derive(Debug, Clone, Copy)]
pub enum Heard<'a> {
    /// The body of a request. It holds no key.
    Sent(&'a Value),
    Text(&'a str),
    /// The text so far is void.
    Retry {
        why: &'a str,
        wait: Duration,
    },
    /// `rpm` or `tpm` holds the request back.
    Throttled,
}

pub type Listener<'a> = &'a (dyn Fn(Heard) + Sync);

pub struct Model {
    pub definition: Arc<Definition>,
    transport: Transport,
    /// The dialect of the last request that was answered.
    dialect: Mutex<Dialect>,
    /// Set for Ollama.
    context: Option<OllamaContext>,
}

impl Model {
    pub fn new(definition: Definition, limits: Arc<Limits>) -> Model {
        let definition = Arc::new(definition);
        Model {
            transport: Transport::new(definition.clone(), limits),
            dialect: Mutex::new(Dialect::of(&definition)),
            context: (definition.facts.provider == Provider::Ollama).then(OllamaContext::default),
            definition,
        }
    }

    pub async fn ask(&self, request: &Request<'_>, listener: Listener<'_>, call: &Call) -> Result<Reply> {
        let asking = Box::pin(async {
            match self.ask_and_correct(request, listener).await {
                Ok(reply) => Ok(reply),
                Err(failure) => Err(self
                    .transport
                    .error(&listing::add_offer(failure, &self.transport, Purpose::Chat).await)),
            }
        });
        tokio::select! {
            biased;
            cancelled = call.cancelled() => Err(cancelled),
            reply = asking => reply,
        }
    }

    /// The tokens of input that the model is known to take. Ollama tells them at the first request.
    pub fn window(&self) -> Option<u64> {
        match &self.context {
            Some(context) => context.window(&self.definition),
            None => self.definition.family.window,
        }
    }

    /// A repeated request would get the same empty or malformed reply, so each further one says what was wrong.
    async fn ask_and_correct(&self, request: &Request<'_>, listener: Listener<'_>) -> Result<Reply, Failure> {
        // Converse refuses earlier calls in a request that lists no tools.
        let lacks_tools = self.definition.facts.provider == Provider::Bedrock && request.tools.is_empty();
        let retold = lacks_tools.then(|| wire::calls_as_text(request.turns));
        let mut turns = wire::in_turn(retold.as_deref().unwrap_or(request.turns));
        let mut usage = Usage::default();
        let mut corrections = 0;
        loop {
            let corrected = Request { turns: &turns, ..*request };
            let reply = match &self.context {
                Some(context) => self.ask_with_room(context, &corrected, listener).await?,
                None => self.ask_in_its_dialect(&corrected, listener).await?,
            };
            usage += reply.usage;
            let Some((failure, correction)) = flaw(&reply).filter(|_| !request.is_step) else {
                return Ok(Reply { usage, ..reply });
            };
            if corrections == MAX_CORRECTIONS.min(self.definition.retries) {
                return Err(failure);
            }
            corrections += 1;
            self.announce_retry(&failure, listener);
            Cow::to_mut(&mut turns).push(Turn::User(correction.to_owned()));
        }
    }

    async fn ask_in_its_dialect(
        &self,
        request: &Request<'_>,
        listener: Listener<'_>,
    ) -> Result<Reply, Failure> {
        let mut dialect = *self.dialect.lock();
        let mut first_apis_refusal = None;
        loop {
            let mut failure = match self.exchange(request, dialect, None, listener).await {
                Ok(reply) => {
                    *self.dialect.lock() = dialect;
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if let Some(plainer) = dialect.without_extra(&failure, &self.definition) {
                dialect = plainer;
                continue;
            }
            if let Some(first) = first_apis_refusal {
                return Err(dialect::more_telling(first, failure));
            }
            let Some(other) = dialect.in_other_api(&failure, &self.definition) else { return Err(failure) };
            dialect = other;
            failure.postscript = match dialect.api {
                Some(Api::Responses) => {
                    let dropped = self.definition.dropped_params().map(|notice| format!(" {notice}"));
                    format!(" It is asked by Responses.{}", dropped.unwrap_or_default())
                }
                _ => " It is asked by Chat Completions.".to_owned(),
            };
            self.announce_retry(&failure, listener);
            failure.postscript.clear();
            first_apis_refusal = Some(failure);
        }
    }

    /// Asks Ollama, with a larger or a smaller context for as long as that may help.
    async fn ask_with_room(
        &self,
        context: &OllamaContext,
        request: &Request<'_>,
        listener: Listener<'_>,
    ) -> Result<Reply, Failure> {
        context.learn(&self.transport).await;
        let mut discarded_tokens = 0;
        let mut has_old_shortage = context.is_short_of_memory();
        loop {
            let size = context.size(&self.definition, request);
            let grow = || context.grow(size, &self.definition, request);
            let mut failure = match self
                .exchange(request, Dialect::of(&self.definition), Some(size), listener)
                .await
            {
                Ok(reply) if ollama_context::was_cut(request, reply.usage.input_tokens, size) => {
                    let counted = reply.usage.input_tokens;
                    let what =
                        format!("read only {counted} tokens of a longer prompt, with a `num_ctx` of {size}");
                    Failure::lasting(OVERFLOW, what)
                }
                Ok(mut reply) => {
                    let is_full =
                        reply.finish == Finish::Length && reply.usage.total() + FULL_CONTEXT_SLACK >= size;
                    let failure = Failure::lasting(OVERFLOW, format!("filled its context of {size} tokens"));
                    // A model that never stops would fill every size, so a reply is started over only once.
                    if is_full && discarded_tokens == 0 && grow() {
                        discarded_tokens = reply.usage.output_tokens.max(1);
                        self.announce_retry(&failure, listener);
                        continue;
                    }
                    if is_full && reply.is_blank() && reply.usage.input_tokens > reply.usage.output_tokens {
                        return Err(failure);
                    }
                    reply.usage.output_tokens += discarded_tokens;
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if failure.code == OVERFLOW && std::mem::take(&mut has_old_shortage) {
                context.forget_shortage();
            }
            let can_resize = if failure.is_out_of_memory() {
                context.shrink(size, &self.definition)
            } else {
                failure.code == OVERFLOW && grow()
            };
            if failure.code == OVERFLOW || failure.is_out_of_memory() {
                failure.postscript += &format!(" Its `num_ctx` was {size} tokens.");
            }
            if !can_resize && failure.code == OVERFLOW && context.is_short_of_memory() {
                failure.postscript += " Ollama has no memory for more.";
            }
            if !can_resize {
                return Err(failure);
            }
            self.announce_retry(&failure, listener);
        }
    }

    fn announce_retry(&self, failure: &Failure, listener: Listener<'_>) {
        listener(Heard::Retry { why: &self.transport.described(failure), wait: Duration::ZERO });
    }

    /// One body, sent until it gets a reply or a lasting refusal.
    async fn exchange(
        &self,
        request: &Request<'_>,
        dialect: Dialect,
        context_size: Option<u64>,
        listener: Listener<'_>,
    ) -> Result<Reply, Failure> {
        let mut url = self.transport.base().await?;
        let model = self.transport.model_id().await;
        let outgoing =
            &Outgoing { context_size, ..Outgoing::new(&self.definition, *request, &model, dialect) };
        let wire = dialect.wire(&self.definition);
        wire.locate(outgoing, &mut url);
        let body = wire.body(outgoing);
        listener(Heard::Sent(&body));
        let read = |sent: Result<reqwest::Response, Failure>| async move {
            match async { self.read(sent?, outgoing, listener).await }.await {
                Err(failure) if failure.is_malformed_call() => {
                    Draft { finish: Some(Finish::MalformedCall), ..Draft::default() }.sealed(request, None)
                }
                outcome => outcome.map_err(|failure| failure.given(request)),
            }
        };
        let estimate = tokens::of_request(request);
        let post = Post { url: &url, body: &body.to_string(), estimate, retries: self.definition.retries };
        let reply = self.transport.persist(post, listener, read).await?;
        self.transport.limits.settle(estimate, reply.usage.total());
        Ok(reply)
    }

    async fn read(
        &self,
        response: reqwest::Response,
        outgoing: &Outgoing<'_>,
        listener: Listener<'_>,
    ) -> Result<Reply, Failure> {
        let wire = outgoing.dialect.wire(&self.definition);
        let mut draft = Draft::default();
        let clock = SilenceClock::new(self.definition.silence);
        let received = receive::events(response, &clock, |event| {
            let known = draft.text.len();
            match event {
                Event::End => draft.finish = draft.finish.or(Some(Finish::Done)),
                Event::Part(part) if !part["error"].is_null() => return Err(wire.failure(&part)),
                Event::Part(part) => wire.absorb(&mut draft, part)?,
            }
            if !(draft.text.is_empty() && draft.thinking.is_empty() && draft.calls.is_empty()) {
                clock.note_token();
            }
            if let Some(more) = draft.text.get(known..).filter(|more| !more.is_empty()) {
                listener(Heard::Text(more));
            }
            Ok(())
        });
        // Once a reply has ended, only its counts can be lost.
        if let Err(failure) = received.await
            && draft.finish.is_none()
        {
            return Err(failure);
        }
        for call in &mut draft.calls {
            call.name = outgoing.names.inward(&call.name);
        }
        let owner = wire.keeps(&draft).then(|| self.definition.name());
        draft.sealed(&outgoing.request, owner)
    }
}

/// Why a reply is of no use, and what to tell the model about that.
fn flaw(reply: &Reply) -> Option<(Failure, &'static str)> {
    match reply.finish {
        Finish::MalformedCall => Some((
            Failure::passing("sent a malformed reply"),
            "Your reply was malformed and could not be read. Give it again, in the form that was asked for.",
        )),
        _ if !reply.is_blank() => None,
        Finish::Length => Some((
            Failure::lasting(REJECTED, "spent all its tokens before it said anything. Raise `maxtokens`."),
            "You ran out of tokens before you said anything. Think less, and answer now.",
        )),
        Finish::Done => Some((Failure::passing("sent an empty reply"), "Your reply was empty. Answer now.")),
    }
}
