//! Serving on the standard streams. A thread reads and a thread writes, so a stalled client blocks neither
//! the runtime nor the exit.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::quota::{self, Reservation};
use super::service::Service;
use super::shutdown;
use super::wire::{self, INTERNAL_ERROR, INVALID_REQUEST, MAX_MESSAGE_BYTES, Screened};
use crate::POLL_CANCELLATION;
use crate::json::{self, MAX_REQUEST_VALUES};

/// How long running calls may still answer after the end of input.
const GRACE: Duration = Duration::from_secs(2);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const QUEUE: usize = 64;
/// How long a large request waits for earlier ones to free their memory. No later line is read meanwhile.
const QUOTA_WAIT: Duration = Duration::from_secs(5);

pub async fn serve(service: Arc<Service>) -> io::Result<()> {
    let signal = shutdown::signal()?;
    let (input_ended, client_gone) = (CancellationToken::new(), CancellationToken::new());
    let (to_server, incoming) = mpsc::channel(QUEUE);
    let (outgoing, to_client) = mpsc::channel(QUEUE);

    let (refusals, ended) = (outgoing.clone(), input_ended.clone().drop_guard());
    std::thread::spawn(move || {
        let _ended = ended;
        read_messages(&to_server, &refusals)
    });
    let gone = client_gone.clone().drop_guard();
    std::thread::spawn(move || {
        let _gone = gone;
        write_messages(to_client)
    });
    shutdown::watch_client(client_gone.clone());

    let lines = Lines { incoming: Arc::new(Mutex::new(incoming)), outgoing: outgoing.clone() };
    tokio::select! {
        () = converse(Handler(service), lines) => {}
        () = signal => {}
        () = client_gone.cancelled() => {}
        () = async { input_ended.cancelled().await; sleep(GRACE).await } => {}
    }
    let (flushed, done) = oneshot::channel();
    let _ =
        timeout(FLUSH_TIMEOUT, async { (outgoing.send(Outgoing::Flushed(flushed)).await, done.await) }).await;
    Ok(())
}

async fn converse(handler: Handler, lines: Lines) {
    loop {
        match handler.clone().serve(lines.clone()).await {
            Ok(running) => return drop(running.waiting().await),
            Err(ServerInitializeError::ConnectionClosed(_)) => return,
            Err(_) => tracing::warn!("the handshake failed; waiting for another"),
        }
    }
}

enum Outgoing {
    Line(Vec<u8>),
    /// Answered once everything before it is written.
    Flushed(oneshot::Sender<()>),
}

/// Ends at the end of input, or when nobody listens.
fn read_messages(
    to_server: &mpsc::Sender<ClientJsonRpcMessage>,
    refusals: &mpsc::Sender<Outgoing>,
) -> Option<()> {
    let mut stdin = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if stdin.by_ref().take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).ok()? == 0 {
            return None;
        }
        let screened = if line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            stdin.skip_until(b'\n').ok()?;
            refused(&line, INVALID_REQUEST, &format!("A message has at most {MAX_MESSAGE_BYTES} bytes."))
        } else if line.trim_ascii().is_empty() {
            Screened::Dropped
        } else {
            screen(line)
        };
        match screened {
            Screened::Message(message, _) => to_server.blocking_send(*message).ok()?,
            Screened::Refused(reply) => {
                refusals.blocking_send(Outgoing::Line(reply.to_string().into())).ok()?
            }
            Screened::Dropped => {}
        }
    }
}

fn refused(line: &[u8], code: i32, why: &str) -> Screened {
    Screened::Refused(wire::refusal(wire::id_in(line), code, why))
}

fn screen(line: Vec<u8>) -> Screened {
    let values = json::count_values(&line);
    if values > MAX_REQUEST_VALUES {
        return refused(&line, INVALID_REQUEST, &wire::too_many_values());
    }
    let mut reservation = Reservation::default();
    let since = Instant::now();
    while !reservation.cover(line.len(), values) {
        if since.elapsed() > QUOTA_WAIT {
            return refused(&line, INTERNAL_ERROR, quota::EXHAUSTED);
        }
        std::thread::sleep(POLL_CANCELLATION);
    }
    let (envelope, arguments) = match wire::split(line) {
        Ok(split) => split,
        Err(reply) => return Screened::Refused(reply),
    };
    let mut screened = wire::typed(envelope);
    if let Screened::Message(message, _) = &mut screened
        && let JsonRpcMessage::Request(sent) = &mut **message
    {
        sent.request.extensions_mut().insert(arguments);
        sent.request.extensions_mut().insert(Arc::new(reservation));
    }
    screened
}

fn write_messages(mut to_client: mpsc::Receiver<Outgoing>) -> io::Result<()> {
    let mut stdout = io::stdout();
    while let Some(outgoing) = to_client.blocking_recv() {
        match outgoing {
            Outgoing::Line(mut line) => {
                line.push(b'\n');
                stdout.write_all(&line)?;
                stdout.flush()?;
            }
            Outgoing::Flushed(done) => drop(done.send(())),
        }
    }
    Ok(())
}

#[derive(Clone)]
struct Lines {
    incoming: Arc<Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    outgoing: mpsc::Sender<Outgoing>,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move {
            let line = Outgoing::Line(json::restore_digits(serde_json::to_string(&message)?).into());
            outgoing.send(line).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.lock().await.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
