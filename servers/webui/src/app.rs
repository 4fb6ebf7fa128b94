//! All that the routes share: the agent, and the conversations that are open.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent::session::{Host, Session, Settings, Shelf};
use axum::http::HeaderMap;
use common::{Code, Error, Result, blocking};
use futures_util::future::{OptionFuture, join_all};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::chat::Chat;
use crate::keeping::Keeping;
use crate::options::ServingOptions;
use crate::questions::Questions;

const MAX_CHATS: usize = 1000;
const TEND_EVERY: Duration = Duration::from_secs(30);

pub struct App {
    pub options: ServingOptions,
    pub host: Arc<Host>,
    pub settings: Settings,
    pub keeping: Keeping,
    pub questions: Arc<Questions>,
    /// Each atlas that was asked for and not yet fetched, by its ticket.
    pub atlases: Mutex<Vec<(String, String)>>,
    pub stop: CancellationToken,
    chats: Mutex<HashMap<String, Arc<Chat>>>,
    /// Held while a conversation's file changes hands.
    doorway: tokio::sync::Mutex<()>,
}

impl App {
    pub fn start(options: ServingOptions) -> Result<Arc<App>> {
        if let Some(name) =
            options.logpromptheaders.iter().find(|name| common::credentials::is_secret_name(name))
        {
            return Err(Error::option(format!("`logpromptheaders` would log the credential in `{name}`.")));
        }
        let settings = Settings::of_the_command_line::<ServingOptions>()?;
        let (keeping, host) = (Keeping::new(&options.keeping, options.webadvanced)?, Host::start(&settings)?);
        if host.model().is_none() {
            tracing::warn!("No model is set, so there is no chat. `mini-a modelman` sets one up.");
        }
        Ok(Arc::new(App {
            questions: Arc::default(),
            atlases: Mutex::default(),
            stop: CancellationToken::new(),
            chats: Mutex::default(),
            doorway: Default::default(),
            options,
            host,
            settings,
            keeping,
        }))
    }

    pub fn open_chats(&self) -> Vec<Arc<Chat>> {
        self.chats.lock().values().cloned().collect()
    }

    pub fn if_open(&self, id: &str) -> Result<Option<Arc<Chat>>> {
        match Shelf::is_id(id) {
            true => Ok(self.chats.lock().get(id).cloned().inspect(|chat| chat.visit())),
            false => Err(Error::argument("invalid uuid")),
        }
    }

    /// That of the conversation, which may have options of its own.
    pub fn host_of(&self, id: Option<&str>) -> Arc<Host> {
        id.and_then(|id| self.chats.lock().get(id)?.host()).unwrap_or_else(|| self.host.clone())
    }

    /// With `memorysessionheader`. A request without the header shares its memories with nobody.
    pub fn memory_session(&self, headers: &HeaderMap, id: &str) -> Option<String> {
        let given = headers
            .get(self.options.memorysessionheader.as_ref()?)
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        Some(given.filter(|own| !own.is_empty()).map_or_else(|| format!("chat-{id}"), Into::into))
    }

    async fn has_file(self: &Arc<Self>, id: &str) -> Result<bool> {
        let (app, id) = (self.clone(), id.to_owned());
        blocking(move || Ok(app.keeping.has(&id))).await
    }

    /// If it is open or saved.
    pub async fn existing(self: &Arc<Self>, id: &str) -> Result<Option<Arc<Chat>>> {
        match self.if_open(id)? {
            None if self.has_file(id).await? => self.open(id).await.map(Some),
            chat => Ok(chat),
        }
    }

    pub async fn chat(self: &Arc<Self>, id: &str) -> Result<Arc<Chat>> {
        match self.existing(id).await? {
            Some(chat) => Ok(chat),
            None => self.open(id).await,
        }
    }

    async fn open(&self, id: &str) -> Result<Arc<Chat>> {
        // One that has a file loses nothing by making room.
        let crowd = Some(self.open_chats()).filter(|all| all.len() >= MAX_CHATS).unwrap_or_default();
        let spare = crowd
            .into_iter()
            .filter(|chat| !chat.is_busy() && (self.keeping.is_lasting || chat.title().is_none()));
        OptionFuture::from(spare.max_by_key(|chat| chat.idle_time()).as_ref().map(|chat| self.expire(chat)))
            .await;
        let _doorway = self.doorway.lock().await;
        if let Some(chat) = self.if_open(id)? {
            return Ok(chat);
        }
        if self.chats.lock().len() >= MAX_CHATS {
            return Err(Error::new(
                Code::UNAVAILABLE,
                format!("At most {MAX_CHATS} conversations are open at once. Clear one, or wait."),
            ));
        }
        let mut session = Session::new(self.host.clone(), self.settings.clone())?;
        Box::pin(self.keeping.open(id, &mut session)).await?;
        let chat = Chat::new(id, session, self.stop.child_token())?;
        self.chats.lock().insert(id.to_owned(), chat.clone());
        Ok(chat)
    }

    /// Fails while it works. Its file is deleted, or with `keeps` stays under another id.
    pub async fn clear(self: &Arc<Self>, id: &str, keeps: bool) -> Result<()> {
        if self.if_open(id)?.is_none() {
            self.has_file(id).await?;
        }
        let _doorway = self.doorway.lock().await;
        if let Some(chat) = self.if_open(id)? {
            let session = chat.hold()?.take();
            self.chats.lock().remove(id);
            chat.closed.cancel();
            OptionFuture::from(session.map(Session::close)).await;
        }
        if keeps { self.keeping.set_aside(id) } else { self.keeping.remove(id) }
    }

    async fn expire(&self, chat: &Chat) {
        let _doorway = self.doorway.lock().await;
        let Some(session) =
            chat.hold().ok().and_then(|mut held| held.take_if(|session| !session.has_running_subtasks()))
        else {
            return;
        };
        self.chats.lock().remove(&chat.id);
        chat.closed.cancel();
        session.close().await;
        self.discard(chat);
    }

    /// Only a file that this process has written, since the folder may be the console's too.
    fn discard(&self, chat: &Chat) {
        if !self.keeping.is_lasting && chat.queue.has_begun() {
            let _ = self.keeping.remove(&chat.id).inspect_err(|error| tracing::warn!("{error}"));
        }
    }

    async fn tend_files(self: &Arc<Self>) {
        let app = self.clone();
        let _ = tokio::task::spawn_blocking(move || app.keeping.tend()).await;
    }

    /// Closes idle conversations, and looks after the files, until the stop.
    pub async fn tend(self: &Arc<Self>) {
        let retention = Duration::from_secs(self.options.keeping.historyretention);
        let mut tended = None::<Instant>;
        while !self.stop.is_cancelled() {
            for chat in self.open_chats() {
                chat.queue.drop_after(Duration::from_secs(self.options.ssequeuetimeout));
                if chat.idle_time() > retention && !chat.queue.has_readers() {
                    self.expire(&chat).await;
                }
            }
            if tended.is_none_or(|time| time.elapsed() >= TEND_EVERY) {
                self.tend_files().await;
                tended = Some(Instant::now());
            }
            tokio::select! {
                () = self.keeping.has_changed.notified() => tended = None,
                () = tokio::time::sleep(retention.min(TEND_EVERY) / 2) => {}
                () = self.stop.cancelled() => {}
            }
        }
    }

    /// Turns that were running have been stopped, and are saved.
    pub async fn close(self: &Arc<Self>) {
        let chats = self.open_chats();
        join_all(chats.iter().map(|chat| chat.close()).collect::<Vec<_>>()).await;
        chats.iter().for_each(|chat| self.discard(chat));
        tokio::join!(self.host.close(), self.tend_files());
    }
}
