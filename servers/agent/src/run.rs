//! The loop: ask the model, do what it says, and tell it what came of that, until it answers.

use common::{Code, Result};
use model::{OVERFLOW, REJECTED, Reply, Request, Step, ToolCall};

use crate::cost::{Advisor, Evidence, Tiers};
use crate::crew;
use crate::events::Event;
use crate::goal::{Ending, Goal};
use crate::history::{History, Room};
use crate::job::Job;
use crate::prompt::{self, Prompt};
use crate::reply::{self, Intent, Protocol, Read, Showing};
use crate::supervised::{Supervisor, Verdict};
use crate::tools::{Board, Offer, Order};
use crate::watch::{Standing, Watch};

/// How often one answer is sent back to be mended, or continued.
const MAX_OBJECTIONS: u32 = 3;
const CUT_OFF: &str = "The answer is cut off at the limit on tokens. Raise `maxtokens`.";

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
    /// Prose that came where an action was due.
    prose: Option<String>,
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
            prose: None,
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
            let (was_prose, mut outcomes) = (self.prose.take().is_some(), Vec::new());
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
                Intent::Prose(text) if !was_prose => {
                    self.history.reply(step, prompt::RESTATE);
                    self.prose = Some(text);
                }
                Intent::CutOff(text) => {
                    self.unfinished += &text;
                    if !self.object(step, prompt::CONTINUE) {
                        return Ok(self.ending(&self.unfinished, Some(CUT_OFF.to_owned())));
                    }
                }
                Intent::CutOffAction => {
                    if !self.object(step, prompt::SHORTER) {
                        return Ok(self.ending(&self.history.last_findings(), Some(CUT_OFF.to_owned())));
                    }
                }
                Intent::Answer(text) | Intent::Prose(text) => {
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
            let reply = self.ask(false).await?;
            let read = self.understand(reply);
            match &read.intent {
                Intent::Unreadable(why) if self.tiers.retries_unreadable() => {
                    self.history.reply(read.step, &prompt::unreadable(why, self.protocol()));
                }
                _ => return Ok(read),
            }
        }
    }

    /// One reply, from a history that fits.
    async fn ask(&mut self, is_last: bool) -> Result<Reply> {
        loop {
            let (protocol, capture) = (self.protocol(), self.tiers.capture_tool());
            self.prompt.update(self.job, self.goal, &self.offer, protocol);
            let (system, tools) =
                (self.prompt.system(), capture.as_ref().map_or(self.prompt.tools(), std::slice::from_ref));
            let frame = Request { system, tools, forbids_calls: is_last, ..Request::default() };
            self.job.metrics.lock().archived_tokens = self.history.page_out();
            if self.room.fit(self.job, self.history, &frame).await? && self.offer.add_reader() {
                continue;
            }
            let turns = self.history.images.apply(self.history.sent(protocol));
            let request = Request { turns: &turns, ..frame };
            let error = match self.job.ask(self.tiers.role(), request, self.showing(protocol)).await {
                Ok(reply) => {
                    self.room.learn(&request, reply.usage);
                    drop(turns);
                    self.history.note_accepted(self.job);
                    return Ok(reply);
                }
                Err(error) => error,
            };
            drop(turns);
            match error.code {
                Code::CANCELLED => return Err(error),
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

    fn understand(&mut self, reply: Reply) -> Read {
        let falls_back = self.job.agent.options.steps.toolfallback && reply::has_written_call(&reply);
        if falls_back && self.protocol() == Protocol::Native {
            self.tiers.fall_back_to_actions();
        }
        let mut read = reply::read(reply, self.protocol(), &self.offer);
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
        self.supervisor.iter_mut().for_each(|supervisor| supervisor.note(&done));
        if crew::condense(self.job, &self.goal.text, &mut done).await {
            self.offer.add_reader();
        }
        step.calls = done.iter().map(|done| (done.call.clone(), done.result.clone())).collect();
        self.history.step(step);
        warning.into_iter().for_each(|warning| self.history.say(&warning));
        self.unfinished.clear();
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
        let text = std::mem::take(&mut self.unfinished) + &text;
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
        let reply = self.ask(true).await;
        let read = self.job.optional("Asking for a last answer", reply)?.map(|reply| self.understand(reply));
        let text = match read.map(|read| read.intent) {
            Some(Intent::Answer(text) | Intent::Prose(text) | Intent::CutOff(text)) => {
                self.unfinished.clone() + &text
            }
            _ if !self.unfinished.is_empty() => self.unfinished.clone(),
            _ => self.prose.take().unwrap_or_else(|| self.history.last_findings()),
        };
        self.history.step(Step { text: text.clone(), ..Step::default() });
        Ok(self.ending(&text, Some(reason)))
    }
}
