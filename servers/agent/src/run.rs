//! The loop: ask the model, do what it says, and tell it what came of that, until it answers.

use common::{Code, Result};
use model::{
    Finish, Model, OVERFLOW, REJECTED, Reply, Request, STALE_REASONING, Step, TOOLS_REFUSED, ToolCall,
};

use crate::cost::{Advisor, Evidence, Tiers};
use crate::crew;
use crate::events::Event;
use crate::format::Format;
use crate::goal::{Ending, Goal};
use crate::history::{History, Room};
use crate::job::Job;
use crate::prompt::{self, Prompt};
use crate::reply::{self, Intent, Protocol, Read, Showing, WrittenCall};
use crate::supervised::{Supervisor, Verdict};
use crate::tools::{Board, Offer, Order};
use crate::watch::{Standing, Watch};

/// How often one answer is sent back to be mended, or continued.
const MAX_OBJECTIONS: u32 = 3;
/// Empty replies in a row that are met with a correcting message.
const MAX_EMPTY_REPLIES: u32 = 3;
const SILENT: &str = "The model keeps sending empty replies.";
const CUT_OFF: &str = "The answer is cut off at the limit on tokens. Raise `maxtokens`.";

/// What becomes of a call that a model has written as text.
#[derive(PartialEq)]
enum Treatment {
    Make,
    SendBack,
    Answer,
}

pub struct Run<'a> {
    job: &'a Job<'a>,
    goal: &'a Goal,
    offer: Offer,
    board: &'a Board,
    history: &'a mut History,
    prompt: Prompt,
    room: Room,
    watch: Watch<'a>,
    tiers: Tiers<'a>,
    advisor: Advisor<'a>,
    evidence: Evidence,
    supervisor: Option<Supervisor>,
    objections: u32,
    /// The start of an answer that ran into the limit on tokens.
    unfinished: String,
    /// Replies in a row that had neither text nor calls.
    empty_replies: u32,
    has_called_natively: bool,
    /// Since the last real call.
    has_sent_back_written_call: bool,
    /// Whether `unfinished` came out of an action's JSON, in which the model may go on.
    is_within_action: bool,
}

impl<'a> Run<'a> {
    pub fn new(
        job: &'a Job<'a>,
        goal: &'a Goal,
        offer: Offer,
        board: &'a Board,
        history: &'a mut History,
        supervisor: Option<Supervisor>,
    ) -> Run<'a> {
        let options = &job.agent.options;
        Run {
            prompt: Prompt::default(),
            room: Room::new(job.seat.post.window.or(options.context.budget())),
            watch: Watch::new(job, supervisor.as_ref().map(|_| Supervisor::MAX_STEPS)),
            tiers: Tiers::new(job),
            advisor: Advisor::new(job),
            evidence: Evidence::new(job, history, offer.has_upstream()),
            supervisor,
            objections: 0,
            unfinished: String::new(),
            empty_replies: 0,
            has_called_natively: false,
            has_sent_back_written_call: false,
            is_within_action: false,
            job,
            goal,
            offer,
            board,
            history,
        }
    }

    pub async fn finish(mut self) -> Result<Ending> {
        loop {
            if let Some(reason) = self.watch.limit() {
                return self.best_answer(reason).await;
            }
            self.job
                .seat
                .comms
                .iter()
                .filter_map(|member| member.inbox())
                .for_each(|news| self.history.say(&news));
            self.tiers.choose(self.room.last_size());
            self.job.metrics.lock().steps += 1;
            self.job.tell(Event::Step { step: self.watch.steps() + 1, model: &self.tiers.name() });

            let Read { step, intent, .. } = self.next_move().await?;
            self.empty_replies = if matches!(intent, Intent::Empty(_)) { self.empty_replies + 1 } else { 0 };
            let mut outcomes = Vec::new();
            match intent {
                Intent::Calls(calls) => {
                    outcomes = self.act(step, calls).await?;
                    if let Some(conclusion) = self.board.conclusion() {
                        return Ok(self.ending(&conclusion, None));
                    }
                }
                Intent::Think => self.history.reply(step, prompt::GO_ON),
                Intent::Unreadable(why) => {
                    self.history.reply(step, &prompt::unreadable(&why, self.protocol()))
                }
                Intent::Empty(finish) => {
                    if let Some(ending) = self.prompt_again(step, finish) {
                        return Ok(ending);
                    }
                }
                Intent::CutOff(text) => {
                    if let Some(ending) = self.ask_for_the_rest(step, &text, prompt::CONTINUE) {
                        return Ok(ending);
                    }
                }
                Intent::CutOffFinal(text) => {
                    self.is_within_action = true;
                    if let Some(ending) = self.ask_for_the_rest(step, &text, prompt::CONTINUE_ANSWER) {
                        return Ok(ending);
                    }
                }
                Intent::CutOffAction => {
                    if !self.object(step, prompt::SHORTER) {
                        return Ok(self.ending(&self.history.last_findings(), Some(CUT_OFF.to_owned())));
                    }
                }
                Intent::Answer(text) => {
                    if let Some(ending) = self.judge(step, text).await? {
                        return Ok(ending);
                    }
                }
            }
            let standing = self.watch.note(&outcomes);
            self.take_stock(standing).await?;
        }
    }

    /// The model's next move. The low-cost model gets a few tries at a readable one, and then the main model does.
    async fn next_move(&mut self) -> Result<Read> {
        loop {
            let read = self.read_reply(false).await?;
            match &read.intent {
                Intent::Unreadable(why) if self.tiers.retries_unreadable() => {
                    self.history.reply(read.step, &prompt::unreadable(why, self.protocol()));
                }
                Intent::Empty(_) if self.tiers.retries_unreadable() => {
                    self.history.reply(read.step, prompt::EMPTY)
                }
                _ => return Ok(read),
            }
        }
    }

    /// Meets an empty reply with a new message, since the same request would only get the same reply.
    fn prompt_again(&mut self, step: Step, finish: Finish) -> Option<Ending> {
        let (note, reason) =
            if finish == Finish::Length { (prompt::THINK_LESS, CUT_OFF) } else { (prompt::EMPTY, SILENT) };
        if self.empty_replies > MAX_EMPTY_REPLIES {
            return Some(self.ending(&self.best_so_far(), Some(reason.to_owned())));
        }
        self.job.notice("The model's reply is empty, so it is asked to go on.");
        self.history.reply(step, note);
        None
    }

    fn ask_for_the_rest(&mut self, step: Step, start: &str, note: &str) -> Option<Ending> {
        self.unfinished = self.continued(start);
        let goes_on = self.object(step, note);
        (!goes_on).then(|| self.ending(&self.unfinished, Some(CUT_OFF.to_owned())))
    }

    /// The answer so far with `rest` added. A model that has started over, in place of going on, is not made to repeat.
    fn continued(&self, rest: &str) -> String {
        if rest.starts_with(&self.unfinished) {
            return rest.to_owned();
        }
        let unescaped = reply::rest_of_action(rest).filter(|_| self.is_within_action);
        format!("{}{}", self.unfinished, unescaped.as_deref().unwrap_or(rest))
    }

    fn best_so_far(&self) -> String {
        if self.unfinished.is_empty() { self.history.last_findings() } else { self.unfinished.clone() }
    }

    fn is_replaying(&self, is_last: bool) -> bool {
        let kind = if is_last { "last" } else { "step" };
        self.job
            .seat
            .origin
            .journal
            .as_ref()
            .is_some_and(|journal| journal.has_next(&self.job.seat.path, kind))
    }

    /// One reply, read in the protocol that it was asked for in. A durable run journals that, since the process that
    /// resumes it has not met the refusal that chose the protocol.
    async fn read_reply(&mut self, is_last: bool) -> Result<Read> {
        let is_replayed = self.is_replaying(is_last);
        let (reply, asked_in) = self.ask(is_last).await?;
        let known = Some(asked_in).filter(|_| !is_replayed);
        if let Some(protocol) = self.job.once("protocol", async { Ok(known) }).await? {
            return Ok(self.understand(reply, protocol));
        }
        // The journal has the reply and not its protocol. Unless the options settle that, the reply may be an action.
        let is_settled = self.offer.is_empty() || self.job.agent.options.steps.usetools == Some(true);
        let mut read = self.understand(reply, if is_settled { asked_in } else { Protocol::Actions });
        // The process that got a reply in prose may have taken it for talk, so the model is asked again.
        if !is_settled && !is_last && matches!(&read.intent, Intent::Answer(text) if *text == read.step.text)
        {
            read.intent = Intent::Think;
        }
        Ok(read)
    }

    /// One reply, from a history that fits.
    async fn ask(&mut self, is_last: bool) -> Result<(Reply, Protocol)> {
        loop {
            let (protocol, capture) = (self.protocol(), self.tiers.capture_tool());
            self.prompt.update(self.job, self.goal, &self.offer, protocol);
            let (system, tools) =
                (self.prompt.system(), capture.as_ref().map_or(self.prompt.tools(), std::slice::from_ref));
            let frame =
                Request { system, tools, forbids_calls: is_last, is_step: true, ..Request::default() };
            self.job.metrics.lock().archived_tokens = self.history.page_out();
            let window = self.job.model(self.tiers.role()).and_then(Model::window);
            if self.room.fit(self.job, self.history, &frame, window).await? && self.offer.add_reader() {
                continue;
            }
            let turns = self.history.images.apply(self.history.sent(protocol));
            let request = Request { turns: &turns, ..frame };
            let error = match self.job.ask(self.tiers.role(), request, self.showing(protocol)).await {
                Ok(reply) => {
                    self.room.learn(&request, reply.usage);
                    drop(turns);
                    self.history.note_accepted(self.job);
                    return Ok((reply, protocol));
                }
                Err(error) => error,
            };
            drop(turns);
            match error.code {
                Code::CANCELLED => return Err(error),
                TOOLS_REFUSED if !tools.is_empty() => self.tiers.note_refused_tools(),
                STALE_REASONING if self.history.drop_reasoning() => self.job.notice(
                    "The provider no longer takes the model's earlier reasoning, so that is left out.",
                ),
                // Servers refuse tools, or one tool's schema, in more words than can be listed.
                REJECTED
                    if protocol == Protocol::Native
                        && !self.offer.is_empty()
                        && !self.has_called_natively
                        && model::blames_tools(&error) =>
                {
                    self.tiers.fall_back_to_actions(&error.message)
                }
                _ if self.tiers.give_up_on_low_cost(&error) => {}
                OVERFLOW => self.room.overflowed(error),
                REJECTED => self.history.note_rejected(self.job, error)?,
                _ => return Err(error),
            }
        }
    }

    /// An answer that may yet be turned down is not shown as it arrives.
    fn showing(&self, protocol: Protocol) -> Option<Showing> {
        let is_judged =
            self.supervisor.is_some() || self.goal.cycles.is_some() || self.missing_plan().is_some();
        (!is_judged).then(|| Showing::new(protocol))
    }

    fn missing_plan(&self) -> Option<String> {
        self.job.team().filter(|_| !self.goal.is_chat)?.objection(self.board)
    }

    fn protocol(&self) -> Protocol {
        self.tiers.protocol(self.offer.is_empty())
    }

    /// A model may be quoting a call that a tool's result has planted. So a written call is made only while the history
    /// has no result, and otherwise the model is asked once what it means.
    fn treat_written_call(&mut self, written: WrittenCall) -> Treatment {
        let may_be_the_answer =
            written == WrittenCall::Bare && matches!(self.goal.format, Format::Json | Format::Yaml);
        let may_fall_back = self.job.agent.options.steps.toolfallback
            && !self.tiers.calls_natively()
            && !self.offer.is_empty()
            && !may_be_the_answer;
        let is_unmistakable = written != WrittenCall::Followed && !self.history.has_calls();
        let is_repeated = std::mem::replace(&mut self.has_sent_back_written_call, true);
        if may_fall_back && (is_unmistakable || is_repeated) {
            self.tiers.fall_back_to_actions("The model writes its calls as text.");
            return if is_unmistakable { Treatment::Make } else { Treatment::SendBack };
        }
        if is_repeated { Treatment::Answer } else { Treatment::SendBack }
    }

    fn understand(&mut self, reply: Reply, mut protocol: Protocol) -> Read {
        if !reply.calls.is_empty() {
            self.has_called_natively = true;
            self.has_sent_back_written_call = false;
            self.tiers.note_native_call();
        }
        let written = reply::written_call(&reply, &self.offer).filter(|_| protocol == Protocol::Native);
        let treatment = written.map(|written| self.treat_written_call(written));
        if treatment == Some(Treatment::Make) {
            protocol = Protocol::Actions;
        }
        let mut read = reply::read(reply, protocol, &self.offer);
        if treatment == Some(Treatment::SendBack) {
            read.intent = Intent::Unreadable(prompt::WRITTEN_CALL.to_owned());
        }
        for event in [Event::Thinking { text: &read.thinking }, Event::Thought { text: &read.thought }] {
            if !matches!(event, Event::Thinking { text: "" } | Event::Thought { text: "" }) {
                self.job.tell(event);
            }
        }
        read.state.take().into_iter().for_each(|state| self.board.merge_state(state));
        read
    }

    /// Runs the calls. Each gets its result, also when the run is cancelled meanwhile.
    async fn act(&mut self, mut step: Step, calls: Vec<ToolCall>) -> Result<Vec<crate::tools::Done>> {
        let mut orders = self.offer.resolve(self.job, calls).await;
        self.evidence.review(&mut orders);
        let warning = self.advisor.review(self.history, &mut orders, self.watch.steps()).await?;
        if orders.iter().any(Order::forks) {
            self.job.crew.offer_fork(self.job, self.history);
        }
        self.board.lend_archive(self.history.archive());
        let log = self.history.log();
        if let Some(log) = &log {
            log.calls(&step, orders.iter().map(|order| &order.call));
        }
        let mut done = self.offer.dispatch(self.job, self.board, orders, log.as_ref()).await;
        self.evidence.note(&done);
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.note(self.job, &done).await?;
        }
        if crew::condense(self.job, &self.goal.text, &mut done).await {
            self.offer.add_reader();
        }
        step.calls = done.iter().map(|done| (done.call.clone(), done.result.clone())).collect();
        self.history.step(step);
        warning.into_iter().for_each(|warning| self.history.say(&warning));
        self.unfinished.clear();
        self.is_within_action = false;
        self.job.call.check().map(|()| done)
    }

    /// What a step means for the next one.
    async fn take_stock(&mut self, standing: Standing) -> Result<()> {
        self.tiers.note(&standing, self.history).await?;
        let advice = self.advisor.advise(self.history, &standing, self.watch.steps()).await?;
        let news =
            self.board.after_step(self.job, self.history, &self.offer, standing.has_progressed).await?;
        [standing.nudge().map(str::to_owned), advice, self.watch.warning()]
            .into_iter()
            .flatten()
            .chain(news)
            .for_each(|note| self.history.say(&note));
        Ok(())
    }

    /// The ending, unless the answer goes back to the model.
    async fn judge(&mut self, mut step: Step, text: String) -> Result<Option<Ending>> {
        let text = self.continued(&text);
        self.unfinished.clear();
        self.is_within_action = false;
        let fault = match self.shaped(&text) {
            Err(fault) => Some(format!("{fault} {}", self.goal.format.instruction(false))),
            Ok(_) => self.evidence.doubt(&text),
        };
        let mut fault = fault.or_else(|| self.missing_plan());
        let objection =
            fault.clone().or_else(|| self.board.open_steps()).or_else(|| self.job.crew.reminder());
        if objection.is_some_and(|objection| self.object(step.clone(), &objection)) {
            return Ok(None);
        }
        if let Some(supervisor) = self.supervisor.as_mut().filter(|_| fault.is_none()) {
            match supervisor.review(self.job, &self.goal.text, &text, self.history).await? {
                Verdict::Accepted => {}
                Verdict::Stopped(reason) => fault = Some(reason),
                Verdict::Returned(objection) => {
                    self.job.notice(format!("The answer goes back to the model: {objection}"));
                    self.history.reply(step, &objection);
                    return Ok(None);
                }
            }
        }
        step.text.clone_from(&text);
        self.history.step(step);
        Ok(Some(self.ending(&text, fault.or_else(|| self.board.plan_shortfall()))))
    }

    /// False once that has been done often enough.
    fn object(&mut self, step: Step, objection: &str) -> bool {
        self.objections += 1;
        let is_heard = self.objections <= MAX_OBJECTIONS;
        if is_heard {
            self.job.notice(format!("The answer goes back to the model: {objection}"));
            self.history.reply(step, objection);
        }
        is_heard
    }

    fn shaped(&self, text: &str) -> Result<serde_json::Value, &'static str> {
        if self.goal.is_raw { Ok(text.into()) } else { self.goal.format.shaped(text.trim()) }
    }

    fn ending(&self, text: &str, reason: Option<String>) -> Ending {
        let text = self.job.agent.record.without_keys(text);
        match self.shaped(&text) {
            Ok(answer) => {
                Ending { printed: self.goal.format.printed(&answer, !self.goal.is_raw), answer, reason }
            }
            Err(_) => Ending::of_text(text.into_owned(), reason),
        }
    }

    async fn best_answer(&mut self, reason: String) -> Result<Ending> {
        self.history.say(&prompt::last_call(&reason));
        let read = self.read_reply(true).await;
        let text = match self.job.optional("Asking for a last answer", read)?.map(|read| read.intent) {
            Some(Intent::Answer(text) | Intent::CutOff(text) | Intent::CutOffFinal(text)) => {
                self.continued(&text)
            }
            _ => self.best_so_far(),
        };
        self.history.step(Step { text: text.clone(), ..Step::default() });
        Ok(self.ending(&text, Some(reason)))
    }
}
