//! Finding the transport and the protocol revision that a server speaks.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientConfig, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Observer;
use super::definition::{Definition, Launch, Remote, Target};
use super::failure::{self, Failure, Fate};
use super::handler::{Ears, Handler};
use super::naming::foreign_job;
use super::oauth::Authority;
use super::transport::poster::Poster;
use super::transport::process::{Life, Process};
use super::transport::sse::Sse;
use super::transport::{Tapped, http};
use super::written::job_name;
use crate::{Code, Error, Result, blocking};

/// A launcher such as `npx` may have to download the server first.
const START_PATIENCE: Duration = Duration::from_secs(60);
/// For a way that is only a guess.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

pub const FLUSH_HINT: &str =
    "A server must flush stdout after each reply, as Python does with `-u` or `flush=True`.";

pub struct Opened {
    pub service: RunningService<RoleClient, Handler>,
    pub transport: &'static str,
    pub closed: CancellationToken,
    pub life: Option<Arc<Life>>,
    pub authority: Option<Arc<Authority>>,
}

pub struct Opener {
    pub definition: Arc<Definition>,
    pub observer: Arc<dyn Observer>,
}

#[derive(Clone, Copy, PartialEq)]
enum Greeting {
    Initialize,
    Discover,
}

#[derive(Clone, Copy)]
enum Way {
    Streamable(Greeting),
    Sse,
}

/// Why one attempt failed.
struct Miss {
    error: Error,
    /// Something answered, so another way may work.
    was_answered: bool,
    challenge: Option<String>,
}

impl Miss {
    fn in_transit(error: &(dyn std::error::Error + 'static)) -> Miss {
        let Failure { error: shown, fate } = Failure::in_transit(error);
        let was_answered = failure::status(error).is_some() || fate == Fate::Lost;
        Miss {
            was_answered: was_answered && shown.code != Code::FORBIDDEN,
            challenge: failure::challenge(error),
            error: shown,
        }
    }

    fn of(error: ClientInitializeError) -> Miss {
        let (message, was_answered) = match error {
            ClientInitializeError::TransportError { error, .. } if !error.error.is::<std::io::Error>() => {
                return Miss::in_transit(error.error.as_ref());
            }
            ClientInitializeError::TransportError { .. } | ClientInitializeError::ConnectionClosed(_) => {
                ("The server stopped before its handshake.".to_owned(), false)
            }
            other => (format!("The handshake failed: {other}."), true),
        };
        Miss {
            error: Failure::new(Fate::Lost, Code::UNAVAILABLE, &message).error,
            was_answered,
            challenge: None,
        }
    }

    fn silence(patience: Duration) -> Miss {
        let message =
            format!("The server did not answer within {} ms. `timeout` sets that.", patience.as_millis());
        Miss { error: Error::new(Code::TIMEOUT, message), was_answered: false, challenge: None }
    }
}

/// A command line of the original's may name a server that only the original has.
fn explained(launch: &Launch, mut error: Error) -> Error {
    if let Some(job) = launch.job().filter(|job| crate::launch::server_named(job_name(job)).is_none()) {
        error.message = format!("{} It needs OpenAF's `ojob`. {}", foreign_job(&job), error.message);
    }
    error
}

impl Opener {
    pub async fn open(&self) -> Result<Opened> {
        match &self.definition.target {
            Target::Unusable(problem) => Err(Error::option(problem)),
            Target::Remote(remote) => self.remote(remote).await,
            Target::Process { launch, env, cwd } => {
                // Some older servers die of a request that comes before `initialize`.
                let order: &[_] = match launch {
                    Launch::BuiltIn(..) => &[Greeting::Discover],
                    _ => &[Greeting::Initialize, Greeting::Discover],
                };
                let mut first = None;
                for greeting in self.pinned().map_or(order.to_vec(), |only| vec![only]) {
                    let (process, life) = Process::start(
                        launch,
                        env,
                        cwd.as_deref(),
                        self.definition.clone(),
                        self.observer.clone(),
                    )
                    .map_err(|error| {
                        explained(
                            launch,
                            Error::new(Code::UNAVAILABLE, format!("The server cannot be started: {error}.")),
                        )
                    })?;
                    let mut greeted =
                        Box::pin(self.greet(process, "stdio", greeting, CancellationToken::new()));
                    // The process outlives the timeout, so that an exit which we cause is not reported as its own.
                    let Ok(outcome) = timeout(self.patience(), &mut greeted).await else {
                        let mut error = Miss::silence(self.patience()).error;
                        error.message += &format!(" {FLUSH_HINT}{}", life.account_so_far());
                        first.get_or_insert(error);
                        break;
                    };
                    match outcome {
                        Ok(opened) => return Ok(Opened { life: Some(life), ..opened }),
                        Err(mut miss) => {
                            miss.error.message += &life.account().await;
                            first.get_or_insert(miss.error);
                            if !miss.was_answered {
                                break;
                            }
                        }
                    }
                }
                Err(explained(launch, first.unwrap_or_else(|| Error::internal("no handshake was tried"))))
            }
        }
    }

    fn patience(&self) -> Duration {
        self.definition.timeout.unwrap_or(START_PATIENCE)
    }

    fn pinned(&self) -> Option<Greeting> {
        let version = self.definition.protocol.as_ref()?;
        Some(if version.has_initialize() { Greeting::Initialize } else { Greeting::Discover })
    }

    async fn remote(&self, remote: &Remote) -> Result<Opened> {
        let own = remote.clone();
        let client = blocking(move || http::client(&own)).await?;
        let authority = Authority::new(remote, client.clone(), self.observer.clone()).await?;
        // The original's `type: sse` also stands for Streamable HTTP, and an editor's `url` for either.
        let mut ways =
            vec![Way::Streamable(Greeting::Discover), Way::Streamable(Greeting::Initialize), Way::Sse];
        ways.rotate_right(usize::from(remote.prefers_sse));
        ways.retain(|way| {
            self.pinned().is_none_or(|only| match way {
                Way::Streamable(greeting) => *greeting == only,
                Way::Sse => only == Greeting::Initialize,
            })
        });
        let (mut telling, mut at, mut has_signed_in) = (None, 0, false);
        while let Some(&way) = ways.get(at) {
            let is_probe =
                at + 1 < ways.len() && matches!(way, Way::Streamable(Greeting::Discover) | Way::Sse);
            let patience = if is_probe { self.patience().min(PROBE_PATIENCE) } else { self.patience() };
            let seen = authority.as_ref().map(|authority| authority.generation());
            let miss = match timeout(patience, self.try_way(way, remote, &client, &authority)).await {
                Ok(Ok(opened)) => return Ok(Opened { authority, ..opened }),
                Ok(Err(miss)) => miss,
                Err(_) => Miss { was_answered: is_probe, ..Miss::silence(patience) },
            };
            if let (Some(challenge), Some((authority, seen)), false) =
                (&miss.challenge, authority.as_ref().zip(seen), has_signed_in)
            {
                authority.authorize(challenge, seen).await.map_err(|mut error| {
                    if challenge.is_empty() {
                        error.message += " The server answered HTTP 401 without asking for OAuth, so it may want a key in `headers`.";
                    }
                    error
                })?;
                has_signed_in = true;
                continue;
            }
            // The failure of the way that was asked for says the most.
            let is_asked_for = !remote.prefers_sse && matches!(way, Way::Streamable(Greeting::Initialize));
            if telling.is_none() || is_asked_for || miss.error.code == Code::FORBIDDEN {
                telling = Some(miss.error);
            }
            at = if miss.was_answered { at + 1 } else { ways.len() };
        }
        Err(telling.unwrap_or_else(|| Error::internal("no handshake was tried")))
    }

    async fn try_way(
        &self,
        way: Way,
        remote: &Remote,
        client: &reqwest::Client,
        authority: &Option<Arc<Authority>>,
    ) -> Result<Opened, Miss> {
        const STREAMABLE: &str = "streamable-http";
        let gone = CancellationToken::new();
        match (way, authority) {
            (Way::Streamable(greeting), Some(authority)) => {
                self.greet(
                    http::streamable(authority.client.clone(), &remote.url, gone.clone()),
                    STREAMABLE,
                    greeting,
                    gone,
                )
                .await
            }
            (Way::Streamable(greeting), None) => {
                self.greet(
                    http::streamable(Poster(client.clone()), &remote.url, gone.clone()),
                    STREAMABLE,
                    greeting,
                    gone,
                )
                .await
            }
            (Way::Sse, _) => {
                let stream = Sse::open(client.clone(), &remote.url, authority.clone()).await;
                self.greet(
                    stream.map_err(|error| Miss::in_transit(&error))?,
                    "sse",
                    Greeting::Initialize,
                    gone,
                )
                .await
            }
        }
    }

    async fn greet(
        &self,
        inner: impl Transport<RoleClient> + 'static,
        transport: &'static str,
        greeting: Greeting,
        gone: CancellationToken,
    ) -> Result<Opened, Miss> {
        let (ears, closed) = (Arc::<Ears>::default(), CancellationToken::new());
        let open = Some(closed.clone().drop_guard());
        let tapped = Tapped { inner, ears: ears.clone(), observer: self.observer.clone(), open, gone };
        let handler = Handler { config: self.config(), ears, observer: self.observer.clone() };
        let lifecycle = match greeting {
            Greeting::Initialize => ClientLifecycleMode::Initialize,
            Greeting::Discover => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
            }
        };
        let service = serve_client_with_lifecycle(handler, tapped, lifecycle).await.map_err(Miss::of)?;
        Ok(Opened { service, transport, closed, life: None, authority: None })
    }

    fn config(&self) -> ClientConfig {
        let mut info = json!({"name": "mini-a", "version": env!("CARGO_PKG_VERSION")});
        for (key, value) in self.definition.client_info.iter().flatten() {
            info[key] = if value.is_number() { value.to_string().into() } else { value.clone() };
        }
        let version = self.definition.protocol.clone().unwrap_or(ProtocolVersion::V_2025_11_25);
        let capabilities = json!({"elicitation": {"form": {}, "url": {}}});
        serde_json::from_value(
            json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": info}),
        )
        .unwrap_or_default()
    }
}
