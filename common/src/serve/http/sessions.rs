//! Protocol sessions: a bounded number, each of which owns its calls and tells the server when it ends.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{ServerSseMessage, SessionId, SessionManager};

use crate::serve::handler::Owner;
use crate::serve::service::Service;

const MAX_SESSIONS: usize = 1024;
/// Past this many sessions that only shook hands, those make room first, so a flood of them ends no working one.
const MAX_UNUSED: usize = MAX_SESSIONS / 4;
pub const MAX_IDLE: Duration = Duration::from_secs(3600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// How long a whole reply is kept for a client whose stream broke. It is told to come back after 3 s.
const REPLAY_TIME: Duration = Duration::from_secs(15);

type Table = Arc<Mutex<HashMap<SessionId, Usage>>>;

pub struct Sessions {
    workers: Arc<LocalSessionManager>,
    table: Table,
    service: Arc<Service>,
}

struct Usage {
    last_used: Instant,
    has_made_request: bool,
    /// The open streams that wait for a reply.
    requests: usize,
    /// The open streams that only listen for notices.
    listeners: usize,
}

/// Counts a stream in its session's [`Usage`] until it is dropped.
struct OpenStream {
    table: Table,
    id: SessionId,
    count: fn(&mut Usage) -> &mut usize,
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        if let Some(usage) = self.table.lock().get_mut(&self.id) {
            *(self.count)(usage) -= 1;
            usage.last_used = Instant::now();
        }
    }
}

impl OpenStream {
    fn held_by<S: Stream>(self, stream: S) -> impl Stream<Item = S::Item> {
        stream.inspect(move |_| {
            let _held = &self;
        })
    }
}

impl Sessions {
    /// It needs a runtime.
    pub fn start(service: Arc<Service>) -> Arc<Sessions> {
        let mut workers = LocalSessionManager::default();
        workers.session_config.keep_alive = None;
        workers.session_config.completed_cache_ttl = REPLAY_TIME;
        let sessions = Arc::new(Sessions { workers: Arc::new(workers), table: Table::default(), service });
        let weak = Arc::downgrade(&sessions);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SWEEP_INTERVAL).await;
                let Some(sessions) = weak.upgrade() else { return };
                sessions.expire(Instant::now()).await;
            }
        });
        sessions
    }

    pub async fn expire(&self, now: Instant) {
        let is_idle =
            |usage: &Usage| usage.requests + usage.listeners == 0 && now - usage.last_used > MAX_IDLE;
        let idle: Vec<_> =
            self.table.lock().iter().filter(|(_, usage)| is_idle(usage)).map(|(id, _)| id.clone()).collect();
        for id in idle {
            if !self.service.session_is_needed(&id) {
                self.end(&id).await;
            }
        }
    }

    async fn make_room(&self) -> io::Result<()> {
        while self.table.lock().len() >= MAX_SESSIONS {
            let victim = self.eviction_order().into_iter().find(|id| !self.service.session_is_needed(id));
            let full = || io::Error::other(format!("all {MAX_SESSIONS} sessions are in use; retry later"));
            self.end(&victim.ok_or_else(full)?).await;
        }
        Ok(())
    }

    fn eviction_order(&self) -> Vec<SessionId> {
        let table = self.table.lock();
        let is_flooded = table.values().filter(|usage| !usage.has_made_request).count() > MAX_UNUSED;
        let mut idle: Vec<_> = table.iter().filter(|(_, usage)| usage.requests == 0).collect();
        idle.sort_unstable_by_key(|(_, usage)| {
            (is_flooded && usage.has_made_request, usage.listeners > 0, usage.last_used)
        });
        idle.into_iter().map(|(id, _)| id.clone()).collect()
    }

    async fn end(&self, id: &SessionId) {
        if self.table.lock().remove(id).is_none() {
            return;
        }
        let workers = self.workers.clone();
        let service = self.service.clone();
        let id = id.clone();
        // A task of its own finishes this even if the request that caused it is dropped.
        let ending = tokio::spawn(async move {
            if let Err(error) = workers.close_session(&id).await {
                tracing::debug!("a session did not close cleanly: {error}");
            }
            service.session_ended(&id);
        });
        let _ = ending.await;
    }

    fn open(&self, id: &SessionId, count: fn(&mut Usage) -> &mut usize) -> OpenStream {
        if let Some(usage) = self.table.lock().get_mut(id) {
            *count(usage) += 1;
            usage.has_made_request |= usage.requests > 0;
        }
        OpenStream { table: self.table.clone(), id: id.clone(), count }
    }
}

impl SessionManager for Sessions {
    type Error = io::Error;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_session(&self) -> io::Result<(SessionId, Self::Transport)> {
        self.make_room().await?;
        let (id, transport) = self.workers.create_session().await.map_err(io::Error::other)?;
        let usage = Usage { last_used: Instant::now(), has_made_request: false, requests: 0, listeners: 0 };
        self.table.lock().insert(id.clone(), usage);
        Ok((id, transport))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> io::Result<ServerJsonRpcMessage> {
        self.workers.initialize_session(id, message).await.map_err(io::Error::other)
    }

    async fn has_session(&self, id: &SessionId) -> io::Result<bool> {
        let mut table = self.table.lock();
        let Some(usage) = table.get_mut(id) else { return Ok(false) };
        usage.last_used = Instant::now();
        Ok(true)
    }

    async fn close_session(&self, id: &SessionId) -> io::Result<()> {
        self.end(id).await;
        Ok(())
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        mut message: ClientJsonRpcMessage,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        if let JsonRpcMessage::Request(sent) = &mut message {
            sent.request.extensions_mut().insert(Owner(id.clone()));
        }
        let open = self.open(id, |usage| &mut usage.requests);
        Ok(open.held_by(self.workers.create_stream(id, message).await.map_err(io::Error::other)?))
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> io::Result<()> {
        self.workers.accept_message(id, message).await.map_err(io::Error::other)
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let open = self.open(id, |usage| &mut usage.listeners);
        Ok(open.held_by(self.workers.create_standalone_stream(id).await.map_err(io::Error::other)?))
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> io::Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let open = self.open(id, |usage| &mut usage.listeners);
        Ok(open.held_by(self.workers.resume(id, last_event_id).await.map_err(io::Error::other)?))
    }
}
