//! A tool: a name, what it may do, and a function from typed arguments to a typed result.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::schema::{self, Schema};
use crate::{Call, Error, Result};

/// The longest name of a tool that leaves a server's name of 12 characters room in any client. Claude Code allows 64
/// for `mcp__SERVER__TOOL`, and Cursor 60 for both names.
pub const PORTABLE_NAME_BYTES: usize = 45;

/// ```ignore
/// Tool::reads("backlinks", "List the pages that link to a page.").blocking(WikiServer::backlinks)
/// ```
pub struct Tool<S> {
    pub(crate) spec: Spec,
    pub(crate) run: Box<dyn Fn(Arc<S>, Value, Call, Reader) -> Running + Send + Sync>,
}

pub(crate) type Running = BoxFuture<'static, Result<Output>>;

#[derive(Clone)]
pub(crate) struct Spec {
    pub name: String,
    pub description: String,
    pub effect: Effect,
    pub open_world: bool,
    /// Whether a result may hold a picture or a sound, and so come without structured content.
    pub may_give_media: bool,
    pub input: Schema,
    /// Made on demand, since most starts never show it.
    pub output: fn() -> Schema,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effect {
    Reads,
    Adds,
    Destroys,
}

/// Whom a result is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reader {
    Client,
    Program,
    Person,
}

pub(crate) struct Output {
    pub value: Value,
    /// The tool's own layout, when it has one and a person reads.
    pub shown: Option<String>,
    /// The call worked, and a script should still stop at what it found.
    pub is_bad_news: bool,
    pub image: Option<Image>,
    pub passed: Option<Passed>,
}

/// The `content`, `isError` and `_meta` of another server's result.
pub type Passed = serde_json::Map<String, Value>;

/// Sent beside a result, as a content block of its own.
#[derive(Debug)]
pub struct Image {
    pub mime_type: &'static str,
    pub bytes: Vec<u8>,
}

/// A tool that still needs its function.
pub struct Draft<S, R> {
    name: &'static str,
    description: &'static str,
    effect: Effect,
    open_world: bool,
    may_give_media: bool,
    show: Option<fn(&R) -> String>,
    is_bad_news: fn(&R) -> bool,
    image: fn(&mut R) -> Option<Image>,
    passed: fn(&mut R) -> Option<Passed>,
    server: std::marker::PhantomData<S>,
}

impl<S> Tool<S> {
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Adds what only a started server knows to the description.
    pub fn noting(mut self, note: &str) -> Self {
        self.spec.description = format!("{} {note}", self.spec.description);
        self
    }

    pub fn described_as(mut self, description: &str) -> Self {
        description.clone_into(&mut self.spec.description);
        self
    }

    /// For a tool that its server's options keep from changing anything.
    pub fn read_only_if(mut self, is_read_only: bool) -> Self {
        if is_read_only {
            self.spec.effect = Effect::Reads;
        }
        self
    }

    /// A tool that changes nothing.
    pub fn reads<R>(name: &'static str, description: &'static str) -> Draft<S, R> {
        let server = std::marker::PhantomData;
        Draft {
            name,
            description,
            effect: Effect::Reads,
            open_world: false,
            may_give_media: false,
            show: None,
            is_bad_news: |_| false,
            image: |_| None,
            passed: |_| None,
            server,
        }
    }

    /// A tool that writes, but only ever adds.
    pub fn adds<R>(name: &'static str, description: &'static str) -> Draft<S, R> {
        Draft { effect: Effect::Adds, ..Tool::reads(name, description) }
    }

    /// A tool that can overwrite, move or delete.
    pub fn destroys<R>(name: &'static str, description: &'static str) -> Draft<S, R> {
        Draft { effect: Effect::Destroys, ..Tool::reads(name, description) }
    }
}

impl<S: Send + Sync + 'static, R: Serialize + JsonSchema + Send + 'static> Draft<S, R> {
    /// Marks a tool that reaches beyond the server's own data.
    pub fn open_world(self) -> Self {
        Draft { open_world: true, ..self }
    }

    /// How a terminal shows the result, in place of the generic outline.
    pub fn shown_as(self, show: fn(&R) -> String) -> Self {
        Draft { show: Some(show), ..self }
    }

    /// Which results make the one-call form exit with 1, though they are no error.
    pub fn fails_if(self, is_bad_news: fn(&R) -> bool) -> Self {
        Draft { is_bad_news, ..self }
    }

    /// Takes the image, if there is one, out of a result.
    pub fn with_image(self, image: fn(&mut R) -> Option<Image>) -> Self {
        Draft { image, may_give_media: true, ..self }
    }

    /// Takes what a client gets as it is out of a result. It is for a server that has a relay.
    pub fn passing_on(self, passed: fn(&mut R) -> Option<Passed>) -> Self {
        Draft { passed, may_give_media: true, ..self }
    }

    /// Runs `work` on a thread of its own. Long work calls [`Call::check`].
    pub fn blocking<A>(self, work: fn(&S, A, &Call) -> Result<R>) -> Tool<S>
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
    {
        self.running(move |server, arguments, call| blocking(move || work(&server, arguments, &call)))
    }

    /// Runs `work` on the async runtime. Long work races [`Call::cancelled`].
    pub fn running<A, F>(self, work: impl Fn(Arc<S>, A, Call) -> F + Send + Sync + 'static) -> Tool<S>
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let Draft {
            name,
            description,
            effect,
            open_world,
            may_give_media,
            show,
            is_bad_news,
            image,
            passed,
            ..
        } = self;
        let (input, output) = (schema::input::<A>(), schema::output::<R>);
        let run = move |server, arguments, call, reader| {
            let started = serde_json::from_value(arguments).map(|arguments| work(server, arguments, call));
            async move {
                let mut result =
                    started.map_err(|error| Error::argument(format!("Bad arguments: {error}.")))?.await?;
                let shown = show.filter(|_| reader == Reader::Person).map(|show| show(&result));
                let (is_bad_news, image) = (is_bad_news(&result), image(&mut result));
                Ok(Output {
                    passed: (reader == Reader::Client).then(|| passed(&mut result)).flatten(),
                    value: serde_json::to_value(result).map_err(Error::internal)?,
                    shown,
                    is_bad_news,
                    image,
                })
            }
            .boxed()
        };
        let spec = Spec {
            name: name.into(),
            description: description.into(),
            effect,
            open_world,
            may_give_media,
            input,
            output,
        };
        Tool { spec, run: Box::new(run) }
    }
}

/// Runs `work` off the async runtime.
///
/// Quick work takes turns on one thread for each core: more would be no faster, and each thread keeps a heap of
/// its own. Work that turns out slow gives up its turn and carries on, so it holds up no other call.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    const TURN: Duration = Duration::from_millis(100);
    static TURNS: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));

    let turn = TURNS.acquire().await;
    let mut task = tokio::task::spawn_blocking(work);
    let in_turn = tokio::time::timeout(TURN, &mut task).await;
    drop(turn);
    match in_turn {
        Ok(outcome) => outcome,
        Err(_) => task.await,
    }
    .unwrap_or_else(|_| Err(panicked()))
}

/// Runs `work` on `bytes` of data: at once if that takes less time than handing it to a thread.
pub async fn sized<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < 256 << 10 { work() } else { blocking(work).await }
}

/// The panic's own message is on stderr. It may quote data, so the client does not get it.
pub(crate) fn panicked() -> Error {
    Error::internal("the call panicked; the server's log has the details")
}
