//! The loop: read a line, and work it as a goal or a command.

use std::process::ExitCode;
use std::sync::Arc;

use agent::session::{Fate, Host, Message, Reply, Seen, Session, Settings, Watcher};
use common::console::prompts::{Left, Stop};
use common::console::style::{Ink, count};
use common::launch::{INTERRUPTED, Invocation};
use common::{Call, Code, Error, Result, blocking};
use model::Definition;
use tokio_util::sync::CancellationToken;

use crate::asking::{KEYBOARD, Person};
use crate::input::{Input, Typed};
use crate::keeping::Keeping;
use crate::line::Line;
use crate::modelman::Manager;
use crate::screen::{self, Turn};
use crate::tty::{self, Sign, Signals};
use crate::{Look, StartOptions};

/// Of a conversation that is taken up again.
const SHOWN_AGAIN: usize = 3;
const NEWS_EVERY: std::time::Duration = std::time::Duration::from_millis(250);
const LEAVING: &str = "To leave, press Ctrl-D or type /exit.";

struct Talk {
    session: Session,
    keeping: Keeping,
    signals: Signals,
    /// Set once the program is to end.
    exit: Option<ExitCode>,
    is_warned: bool,
}

pub async fn run(start: StartOptions) -> Result<ExitCode> {
    let settings = Settings::of_the_command_line::<StartOptions>()?;
    let (signals, keeping) = (Signals::new()?, Keeping::new(&start.keeping));
    let mut talk = Talk {
        session: Session::new(Host::start(&settings)?, settings)?,
        keeping,
        signals,
        exit: None,
        is_warned: false,
    };
    let outcome = talk.converse(start).await;
    talk.session.close().await;
    outcome.or_else(|error| {
        if error.code == Code::CANCELLED { (screen::gap(), Ok(INTERRUPTED.into())).1 } else { Err(error) }
    })
}

/// Draws the turn while `work` runs. Ctrl-C cancels it; also gives the signal, if one came.
async fn attended<T>(
    signals: &mut Signals,
    look: Look,
    work: impl AsyncFnOnce(&Turn, Call) -> Result<T>,
) -> (Result<T>, Option<Sign>) {
    let (turn, cancel) = (Arc::new(Turn::new(look)), CancellationToken::new());
    tty::mark_pastes(true);
    let call = Call::new(cancel.clone(), None)
        .with_client(Arc::new(Person { turn: turn.clone(), cancel: cancel.clone() }));
    let (mut work, mut sign) = (Box::pin(work(&turn, call)), None);
    let mut frames = tokio::time::interval_at(tokio::time::Instant::now() + screen::FRAME, screen::FRAME);
    frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let outcome = loop {
        tokio::select! {
            outcome = &mut work => break outcome,
            _ = frames.tick() => turn.draw_frame(),
            own = signals.next() => {
                sign = sign.filter(|earlier| *earlier == Sign::End).or(Some(own));
                cancel.cancel();
            }
        }
    };
    if sign != Some(Sign::End) {
        drop(KEYBOARD.lock().await);
    }
    turn.end();
    tty::mark_pastes(false);
    (outcome, sign)
}

impl Talk {
    fn look(&self) -> Result<Look> {
        self.session.settings().read()
    }

    async fn converse(&mut self, start: StartOptions) -> Result<ExitCode> {
        self.open(&start).await?;
        let (mut input, mut has_failed, mut is_changed) =
            (Input::new(start.linehistory as usize)?, false, true);
        while self.exit.is_none() {
            self.tell_news(|news| screen::remark(Ink::Yellow, news));
            screen::gap();
            if std::mem::take(&mut is_changed) {
                input.suggest(|| self.session.suggestions());
            }
            let outcome = match self.listen(&input).await? {
                Typed::End => self.leave(),
                Typed::Faulty(error) => Err(error),
                Typed::Dropped => {
                    screen::remark(Ink::Dim, LEAVING);
                    continue;
                }
                Typed::Text(text) if text.is_empty() => continue,
                Typed::Text(text) => {
                    is_changed = Session::is_command(&text);
                    let is_open = self.session.without_secrets(&text) == text;
                    input.remember(&text);
                    let outcome = Box::pin(self.take(text.clone())).await;
                    // A command that fails may have a secret in the wrong place.
                    (is_open && (outcome.is_ok() || !is_changed)).then(|| input.store(&text));
                    outcome
                }
            };
            match outcome {
                Err(error) if error.code == Code::CANCELLED => screen::remark(Ink::Yellow, "Stopped."),
                Err(error) => {
                    has_failed = true;
                    screen::remark(Ink::Red, &error.message);
                }
                Ok(()) => {}
            }
        }
        // A script must learn of a failure, which a person has seen.
        Ok(self
            .exit
            .filter(|code| *code != ExitCode::SUCCESS)
            .unwrap_or(u8::from(has_failed && !tty::is_typed()).into()))
    }

    fn tell_news(&self, tell: fn(&str)) {
        self.session.news().iter().for_each(|news| tell(&news.replace('`', "")));
    }

    async fn listen(&mut self, input: &Input) -> Result<Typed> {
        let mut typed = std::pin::pin!(input.read());
        loop {
            tokio::select! {
                typed = &mut typed => return typed,
                () = tokio::time::sleep(NEWS_EVERY), if self.session.has_running_subtasks() => self.tell_news(screen::log),
                sign = self.signals.next() => match sign {
                    // Without the editor, the terminal itself drops the line.
                    Sign::Interrupt if tty::is_typed() => screen::log(LEAVING),
                    _ => {
                        tty::mark_pastes(false);
                        screen::gap();
                        self.exit = Some(INTERRUPTED.into());
                        return Ok(Typed::Text(String::new()));
                    }
                },
            }
        }
    }

    /// A person is warned once of the subtasks that this would end.
    fn leave(&mut self) -> Result<()> {
        let ends_work = self.session.has_running_subtasks();
        if ends_work && tty::is_typed() && !std::mem::replace(&mut self.is_warned, true) {
            return Err(Error::new(Code::BUSY, "Subtasks still run. Leave again to cancel them."));
        }
        self.exit = Some(ExitCode::SUCCESS);
        match ends_work && !tty::is_typed() {
            true => Err(Error::new(
                Code::BUSY,
                "The subtasks that still ran are cancelled. `/subtask wait N` waits for one.",
            )),
            false => Ok(()),
        }
    }

    async fn open(&mut self, start: &StartOptions) -> Result<()> {
        if self.session.host().model().is_none() && tty::is_attended() {
            let changes = self.manage(Manager::first_run).await?;
            self.session.set(changes).await?;
        }
        if self.session.host().model().is_none()
            && !tty::is_attended()
            && Invocation::current()?.words.is_empty()
        {
            let advice = Definition::how_to_set();
            return Err(Error::option(format!(
                "No model is set. {advice}\n`mini-a --help` lists the servers and the other modes."
            )));
        }
        self.greet().await;
        self.keeping.prune();
        self.session.begin(Some(self.keeping.new_file()?));
        if let Some(path) = &start.keeping.conversation {
            self.session.resume(path)?;
            self.session.memory_session = self
                .session
                .settings()
                .value("memorysessionid")
                .or_else(|| Some(std::path::absolute(&**path).ok()?.display().to_string()));
            return self.show_again();
        }
        match start.keeping.resume.then(|| self.restore(None)) {
            Some(Err(error)) if error.code == Code::NOT_FOUND => screen::remark(Ink::Yellow, &error.message),
            outcome => drop(outcome.transpose()?),
        }
        Ok(())
    }

    async fn greet(&self) {
        if tty::is_attended() {
            let host = self.session.host();
            let about =
                [host.model().unwrap_or_else(|| "no model".to_owned()), host.server_names().await.join(", ")];
            let about: String =
                about.iter().filter(|own| !own.is_empty()).map(|own| format!(" · {own}")).collect();
            screen::lines(&Line::of(Ink::Bold, host.name()).and(Ink::Dim, about).wrapped(tty::size().0));
            screen::remark(
                Ink::Dim,
                "/help lists the commands · @file attaches · Alt-Enter adds a line · Ctrl-D leaves",
            );
        }
    }

    /// Has the person use a menu of the saved models. It gives the options to set.
    async fn manage(
        &self,
        menu: impl FnOnce(&mut Manager) -> Result<Vec<(String, String)>, Stop> + Send + 'static,
    ) -> Result<Vec<(String, String)>> {
        if !tty::is_attended() {
            return Err(Error::argument("That needs a terminal. Name the model, as in `/model lc NAME`."));
        }
        let mut manager = Manager::new(self.session.settings().value("secpass"));
        blocking(move || match menu(&mut manager) {
            Ok(changes) => Ok(changes),
            Err(Stop::Left(Left::Back)) => Ok(Vec::new()),
            Err(Stop::Left(Left::Quit)) => Err(Error::new(Code::CANCELLED, "Stopped.")),
            Err(Stop::Failed(error)) => Err(error),
        })
        .await
    }

    fn restore(&mut self, id: Option<&str>) -> Result<()> {
        let Some(path) = self.keeping.choose(id)? else { return Ok(()) };
        self.session.resume(&path).and_then(|()| self.show_again())
    }

    fn show_again(&self) -> Result<()> {
        let all = self.session.exchanges();
        if !all.is_empty() {
            screen::remark(Ink::Dim, &format!("Going on after {}.", count(all.len(), "exchange")));
        }
        for exchange in all.iter().skip(all.len().saturating_sub(SHOWN_AGAIN)).filter(|_| tty::is_attended())
        {
            screen::gap();
            screen::lines(
                &Line::of(Ink::Cyan, "› ")
                    .and(Ink::Plain, Message::of_goal(&exchange.goal).text)
                    .wrapped(tty::size().0),
            );
            let turn = Turn::new(self.look()?);
            self.session.replay(exchange, &turn)?;
            turn.see(Seen::Text(&exchange.answer));
            turn.end();
            match &exchange.fate {
                Fate::Answered => {}
                Fate::Stopped => screen::remark(Ink::Yellow, "Stopped."),
                Fate::Failed(why) => screen::remark(Ink::Red, why),
            }
        }
        Ok(())
    }

    fn heed(&mut self, sign: Option<Sign>) {
        // Nobody is at a prompt to which a pipe's turn could return.
        if sign == Some(Sign::End) || (sign.is_some() && !tty::is_typed()) {
            self.exit = Some(INTERRUPTED.into());
        }
    }

    async fn take(&mut self, text: String) -> Result<()> {
        if !Session::is_command(&text) {
            return self.pursue(text).await;
        }
        let (look, session) = (self.look()?, &mut self.session);
        let (reply, sign) =
            attended(&mut self.signals, look, async |_, call| session.command(&text, &call).await).await;
        self.heed(sign);
        match reply? {
            Reply::Markdown(text) => screen::show(&text, look),
            Reply::Source(text) => screen::source(&text),
            Reply::Goal(text) => self.pursue(text).await?,
            Reply::Restore(id) => self.restore(id.as_deref())?,
            Reply::PickModel(slot) => self.use_models(move |manager| manager.pick_for(slot)).await?,
            Reply::ManageModels => self.use_models(Manager::menu).await?,
            Reply::Clear => {
                self.session.begin(Some(self.keeping.new_file()?));
                screen::remark(Ink::Dim, "This is a new conversation.");
            }
            Reply::ClearScreen if tty::is_live() => screen::clear(),
            Reply::ClearScreen => {}
            Reply::Exit => self.leave()?,
        }
        Ok(())
    }

    async fn use_models(
        &mut self,
        menu: impl FnOnce(&mut Manager) -> Result<Vec<(String, String)>, Stop> + Send + 'static,
    ) -> Result<()> {
        let changes = self.manage(menu).await?;
        self.session.set(changes).await?;
        screen::remark(
            Ink::Dim,
            &format!("The main model is {}.", self.session.host().model().as_deref().unwrap_or("not set")),
        );
        Ok(())
    }

    async fn pursue(&mut self, text: String) -> Result<()> {
        if self.session.host().model().is_none() {
            let advice = if tty::is_attended() {
                "`/model manage` sets one up.".to_owned()
            } else {
                Definition::how_to_set()
            };
            return Err(Error::option(format!("No model is set. {advice}")));
        }
        let (look, session) = (self.look()?, &mut self.session);
        let work = async |turn: &Turn, call: Call| {
            for name in Message::missing_files(&text) {
                screen::remark(
                    Ink::Yellow,
                    &format!("There is no file {name}, so nothing is attached for it."),
                );
            }
            let reader = call.clone();
            let message = blocking(move || Message::with_mentioned_files(&text, &reader)).await?;
            for own in &message.attachments {
                screen::remark(Ink::Dim, format!("+ {} {}", own.name, own.warnings.join(" ")).trim_end());
            }
            session.ask(message, turn, call).await
        };
        let (outcome, sign) = attended(&mut self.signals, look, work).await;
        self.heed(sign);
        self.keeping.prune();
        outcome
    }
}
