//! A server that is a child process, spoken to on its standard streams.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde::de::IgnoredAny;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::decoder::{Decoder, EDGE_BYTES, MALFORMED, too_large};
use super::outgoing::encode;
use super::{Frame, MAX_MESSAGE_BYTES, keeper, text_of};
use crate::connect::{Definition, Event, Launch, Observer};
use crate::text::{clip, one_line};
use crate::{child, sized};

/// Counts how many of this program's processes started one another as servers.
const DEPTH: &str = "MINI_A_DEPTH";
const MAX_DEPTH: u32 = 8;
const MAX_LOG_LINE: usize = 4000;
const LAST_WORDS: usize = 5;
/// Enough for a traceback.
const LAST_LINES: usize = 40;
/// After this long a silence, a server has written all that it meant to.
const PAUSE: Duration = Duration::from_millis(250);
const QUEUE: usize = 64;
/// Longer than a keeper takes, and than a server of ours lets a write finish.
const EXIT_PATIENCE: Duration = Duration::from_secs(13);

/// What is known of a process, also after its end.
#[derive(Default)]
pub struct Life {
    pub ended: CancellationToken,
    last_words: Mutex<VecDeque<String>>,
    /// The last words keep their line breaks and indentation.
    keeps_lines: bool,
    status: Mutex<Option<String>>,
}

impl Life {
    /// How it ended, if it has, and the last of its stderr, as sentences to append.
    pub async fn account(&self) -> String {
        let _ = timeout(Duration::from_millis(300), self.ended.cancelled()).await;
        self.account_so_far()
    }

    /// [`Life::account`] without the wait, in which a process whose streams we have closed would end.
    pub fn account_so_far(&self) -> String {
        let status = self.status.lock().as_ref().map(|status| format!(" It ended with {status}."));
        let (start, separator) = if self.keeps_lines { ("\n  ", "\n  ") } else { (" ", " | ") };
        let words =
            self.last_words.lock().iter().map(|line| clip(line, 300)).collect::<Vec<_>>().join(separator);
        let words = (!words.is_empty()).then(|| format!(" Its stderr ends:{start}{words}"));
        status.into_iter().chain(words).collect()
    }
}

type Line = (Vec<u8>, oneshot::Sender<io::Result<()>>);

/// Dropping it closes the process's streams, which ends it.
pub struct Process {
    outgoing: mpsc::UnboundedSender<Line>,
    incoming: mpsc::Receiver<ServerJsonRpcMessage>,
    decoder: Decoder,
    wanted: Option<DropGuard>,
}

fn command(launch: &Launch, env: &BTreeMap<String, String>, cwd: Option<&Path>) -> io::Result<Command> {
    let depth = std::env::var(DEPTH).ok().and_then(|depth| depth.parse().ok()).unwrap_or(0);
    if depth >= MAX_DEPTH {
        return Err(io::Error::other(format!(
            "servers start one another {MAX_DEPTH} deep, so one must list itself"
        )));
    }
    if cwd.is_some_and(|cwd| !cwd.is_dir()) {
        return Err(io::Error::other("`cwd` is no folder"));
    }
    let kept = |words: &[&str]| -> io::Result<Command> {
        let mut command = if cfg!(unix) { child::helper(keeper::HELPER.name)? } else { Command::new("cmd") };
        command.args((!cfg!(unix)).then_some("/C")).args(words);
        Ok(command)
    };
    let mut command = match launch {
        // It ends by itself when its client does.
        Launch::BuiltIn(name, options) => {
            let mut command = child::own()?;
            command.arg(name).args(options);
            command
        }
        Launch::Words(words) => kept(&words.iter().map(String::as_str).collect::<Vec<_>>())?,
        Launch::Shell(line) if cfg!(unix) => kept(&["/bin/sh", "-c", line])?,
        Launch::Shell(line) => kept(&[line])?,
    };
    // Ctrl-C in a terminal is for this program to act on. A keeper leaves the group by itself.
    #[cfg(unix)]
    if matches!(launch, Launch::BuiltIn(..)) {
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
    }
    command.env_clear().envs(child::environment()).envs(env).env(DEPTH, (depth + 1).to_string());
    // A server's command may also be this program by its path, or a script that starts it.
    command.envs([crate::protected::in_use::variable()]);
    // The two servers that a model could read a proxy's login from make no request themselves.
    if matches!(launch, Launch::BuiltIn(name, _) if !["shell", "files"].contains(name)) {
        command.envs(child::proxies().filter(|(name, _)| !env.contains_key(name)));
    }
    cwd.into_iter().for_each(|cwd| _ = command.current_dir(cwd));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

impl Process {
    pub fn start(
        launch: &Launch,
        env: &BTreeMap<String, String>,
        cwd: Option<&Path>,
        definition: Arc<Definition>,
        observer: Arc<dyn Observer>,
    ) -> io::Result<(Process, Arc<Life>)> {
        let mut child = tokio::process::Command::from(command(launch, env, cwd)?).spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let ((outgoing, lines), (messages, incoming)) = (mpsc::unbounded_channel(), mpsc::channel(QUEUE));
        let life = Arc::new(Life { keeps_lines: observer.wants_stderr_lines(), ..Life::default() });
        let (decoder, unwanted) = (Decoder::default(), CancellationToken::new());
        let ears = Listener { definition, observer };
        tokio::spawn(unwanted.clone().run_until_cancelled_owned(write(stdin, lines)));
        tokio::spawn(unwanted.clone().run_until_cancelled_owned(ears.clone().read(
            stdout,
            decoder.clone(),
            messages,
        )));
        let log = tokio::spawn(ears.read_log(stderr, life.clone()));
        let (watched, wanted) = (life.clone(), Some(unwanted.clone().drop_guard()));
        tokio::spawn(async move {
            let overdue = async {
                unwanted.cancelled().await;
                tokio::time::sleep(EXIT_PATIENCE).await
            };
            tokio::select! {
                status = child.wait() => *watched.status.lock() = status.ok().map(|status| status.to_string()),
                () = overdue => drop(child.kill().await),
            }
            let _ = timeout(Duration::from_millis(100), log).await;
            watched.ended.cancel();
        });
        Ok((Process { outgoing, incoming, decoder, wanted }, life))
    }
}

/// A task of its own, so that a cancelled call leaves no half line.
async fn write(mut stdin: ChildStdin, mut lines: mpsc::UnboundedReceiver<Line>) {
    while let Some((line, written)) = lines.recv().await {
        let _ = written.send(stdin.write_all(&line).await);
    }
}

/// The next line, cut at `limit`, and whether it is whole. JSON that is complete needs no line end.
async fn line(reader: &mut (impl AsyncBufRead + Unpin), limit: usize) -> Option<(String, bool)> {
    let mut line = Vec::new();
    while !reader.fill_buf().await.ok()?.is_empty() {
        let mut within_limit = reader.take((limit - line.len()) as u64);
        let has_ended = timeout(PAUSE, within_limit.read_until(b'\n', &mut line)).await.is_ok();
        if has_ended || (line.ends_with(b"}") && serde_json::from_slice::<IgnoredAny>(&line).is_ok()) {
            break;
        }
    }
    if line.is_empty() {
        return None;
    }
    let is_whole = line.len() < limit || line.ends_with(b"\n");
    // Many servers put a reply's id last, so the end is kept too.
    let mut rest = Vec::new();
    while !is_whole
        && !rest.ends_with(b"\n")
        && reader.take(1 << 20).read_until(b'\n', &mut rest).await.ok()? > 0
    {
        rest.drain(..rest.len().saturating_sub(EDGE_BYTES));
    }
    line.extend(rest);
    Some((text_of(line), is_whole))
}

/// What looks like a spoilt reply may be the server's log of the real one, which then follows at once.
async fn fail_unless_answered(
    id: RequestId,
    is_whole: bool,
    decoder: Decoder,
    messages: mpsc::Sender<ServerJsonRpcMessage>,
) {
    tokio::time::sleep(PAUSE).await;
    let why = if is_whole { MALFORMED.to_owned() } else { too_large() };
    if let Some(failure) = decoder.give_up(id, &why) {
        let _ = messages.send(failure).await;
    }
}

#[derive(Clone)]
struct Listener {
    definition: Arc<Definition>,
    observer: Arc<dyn Observer>,
}

impl Listener {
    async fn read(self, stdout: ChildStdout, decoder: Decoder, messages: mpsc::Sender<ServerJsonRpcMessage>) {
        let mut stdout = BufReader::with_capacity(64 << 10, stdout);
        while let Some((text, is_whole)) = line(&mut stdout, MAX_MESSAGE_BYTES).await {
            let reader = decoder.clone();
            let observer = self.observer.clone();
            let read = move |text: String| {
                let heard = reader.read(&text, is_whole);
                // The decoder has found all that there is to say of a line that it had to cut.
                if is_whole && observer.wants_traffic() {
                    observer.see_frame(Frame { text: &text, is_line: true, is_noise: heard.is_noise() });
                }
                heard
            };
            let Ok(heard) = sized(text.len(), move || Ok(read(text))).await else { continue };
            if !heard.noise.is_empty() {
                self.observer.see(Event::Noise(&self.definition.scrub(&heard.noise)));
            }
            if let Some(id) = heard.spoilt {
                tokio::spawn(fail_unless_answered(id, is_whole, decoder.clone(), messages.clone()));
            }
            for message in heard.messages {
                let Ok(()) = messages.send(message).await else { return };
            }
        }
    }

    async fn read_log(self, stderr: ChildStderr, life: Arc<Life>) {
        let mut stderr = BufReader::new(stderr);
        let mut keys = crate::credentials::KeyBlocks::default();
        while let Some((text, _)) = line(&mut stderr, MAX_LOG_LINE).await {
            if keys.hides(&text) {
                continue;
            }
            let text = self.definition.scrub(text.trim_end());
            self.observer.see(Event::Stderr(&text));
            let mut last = life.last_words.lock();
            let (kept, most) =
                if life.keeps_lines { (text, LAST_LINES) } else { (one_line(&text), LAST_WORDS) };
            last.extend(Some(kept).filter(|line| !line.is_empty()));
            if last.len() > most {
                // A stack trace must not push out the line that says what is wrong.
                let is_cause = |line: &String| line.contains("Error:") || line.contains("error:");
                let oldest = usize::from(last.iter().rposition(is_cause) == Some(0));
                last.remove(oldest);
            }
        }
    }
}

impl Transport<RoleClient> for Process {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.decoder.note(&message);
        let (written, outcome) = oneshot::channel();
        let queued = encode(&message).map(|mut line| {
            line.push('\n');
            drop(self.outgoing.send((line.into(), written)))
        });
        async move {
            queued?;
            outcome.await.unwrap_or_else(|_| Err(io::ErrorKind::ConnectionAborted.into()))
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.wanted = None;
        Ok(())
    }
}
