//! `call`, and the reply that it shares with `readresource`.

use std::path::Path;

use common::confined::{RelativePath, Root};
use common::options::UserPath;
use common::paging::json_size;
use common::protected::{ProtectOptions, Protected};
use common::text::{clip, quoted};
use common::{Call, Code, Error, Members, Passed, Result, blocking, json, media, slon};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::listing::Named;
use super::{DispatchArgs, Outcome, Reply, members};
use crate::Hub;
use crate::hub::{Called, is_error};
use crate::results::{self, Limit, Spilled};
use crate::upstream::Upstream;

/// What a threshold of 0 stands for. A reply holds a result twice, and client libraries take 16 MiB at most.
const MAX_INLINE_BYTES: usize = 2 << 20;
const HOW_TO_READ: &str =
    "The result is kept whole as the `resultFile`. Read it with the action `readresult` of `proxy-dispatch`.";
const MAX_ECHO_BYTES: usize = 1000;
const MAX_FILE_BYTES: u64 = 128 << 20;
const MAX_FILE_VALUES: usize = 2_000_000;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallReply {
    connection: Named,
    /// Absent for a resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    /// As they were sent, if they are short.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Members>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    repairs: Vec<String>,
    #[serde(skip_serializing_if = "common::is_default")]
    cached: bool,
    /// The start of the text of a result that is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// As the server sent it. The bytes of images and the like are in the reply's own content blocks only.
    result: Members,
    result_format: &'static str,
    #[serde(flatten)]
    pub spilled: Option<Spilled>,
}

impl Hub {
    pub(super) async fn call_tool(&self, args: DispatchArgs, call: &Call) -> Result<CallReply> {
        let name = args.tool.as_deref().ok_or_else(|| Error::argument("`call` needs `tool`."))?;
        let of_other_actions = [("query", &args.query), ("uri", &args.uri), ("cursor", &args.cursor)];
        let stray =
            of_other_actions.iter().find(|(_, given)| given.is_some()).map(|(key, _)| (*key).to_owned());
        if let Some(stray) = stray.or(members(&args.read)?.keys().next().cloned()) {
            return Err(Error::argument(format!(
                "`{stray}` is no argument of `call`. The tool's own go inside `arguments`."
            )));
        }
        let limit = self.limit_for(&args)?;
        let given = match &args.arguments_file {
            Some(file) => self.arguments_in(file, call).await?,
            None => args.arguments.unwrap_or_default(),
        };
        let found = self.find(args.connection.as_deref(), name, call).await?;
        let Called { result, arguments, repairs, is_cached } =
            self.call(&found, given, args.meta.unwrap_or_default(), call).await?;
        Ok(CallReply {
            tool: Some(found.tool.name.clone()),
            // Those of a file were put there to stay out of sight.
            arguments: Some(arguments)
                .filter(|arguments| args.arguments_file.is_none() && json_size(arguments) <= MAX_ECHO_BYTES),
            cached: is_cached,
            repairs,
            ..self.reply_with(&found.upstream, result, limit, call).await?
        })
    }

    pub(super) fn limit_for(&self, args: &DispatchArgs) -> Result<Limit> {
        if args.result_to_file && !self.is_long_lived {
            return Err(Error::argument(
                "A `resultFile` would end with this one call. Redirect the output to a file.",
            ));
        }
        Ok(match args.result_size_threshold.or(self.threshold) {
            _ if args.result_to_file => Limit::Nothing,
            _ if !self.is_long_lived => Limit::Everything,
            None => Limit::Client,
            Some(0) => Limit::Bytes(MAX_INLINE_BYTES),
            Some(bytes) => Limit::Bytes(bytes),
        })
    }

    /// The reply that holds as much of a server's `result` as `limit` allows.
    pub(super) async fn reply_with(
        &self,
        upstream: &Upstream,
        mut result: Members,
        limit: Limit,
        call: &Call,
    ) -> Result<CallReply> {
        let error = is_error(&result).then(|| {
            clip(results::texts(&result).next().unwrap_or("The tool failed."), MAX_ECHO_BYTES).into()
        });
        // One call from a command line prints JSON, and no model reads it.
        if self.is_long_lived {
            media::keep_blocks_only(&mut result);
        }
        let spilled = self.results.spill(&mut result, limit, call).await?;
        Ok(CallReply {
            connection: Named::of(upstream),
            tool: None,
            arguments: None,
            repairs: Vec::new(),
            cached: false,
            result_format: spilled.as_ref().map_or("json", |spilled| spilled.format.name()),
            error,
            result,
            spilled,
        })
    }

    async fn arguments_in(&self, file: &str, call: &Call) -> Result<Members> {
        let stored = results::is_handle(file).then(|| self.results.get(file, call)).transpose()?;
        let (readable, file) = (self.readable.clone(), file.to_owned());
        let keeps_literals = self.keeps_literals;
        blocking(move || {
            let text = match stored {
                Some(stored) => stored.source()?,
                None => read_allowed(&readable, &file)?,
            };
            let parsed = match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
                Ok(_) if json::count_values(text.as_bytes()) > MAX_FILE_VALUES => {
                    Err(format!("it has over {MAX_FILE_VALUES} values"))
                }
                Ok(_) if keeps_literals => {
                    json::parse_keeping_digits(&text).map_err(|error| error.to_string())
                }
                Ok(_) => json::parse_exactly(&text),
                Err(_) => slon::parse(text.trim()).map_err(|error| error.to_string()),
            };
            match parsed {
                Ok(Value::Object(arguments)) => Ok(arguments),
                Ok(_) => Err(Error::argument("`argumentsFile` must hold one JSON or SLON map.")),
                Err(why) => {
                    Err(Error::argument(format!("`argumentsFile` cannot be read as JSON or SLON: {why}.")))
                }
            }
        })
        .await
    }
}

fn read_allowed(readable: &[std::path::PathBuf], file: &str) -> Result<String> {
    // The same whether it exists or not, so that nothing is learnt about other paths.
    let refused = || {
        Error::new(
            Code::FORBIDDEN,
            format!("{} is neither a `resultFile` nor an existing file under `fileallow`.", quoted(file)),
        )
    };
    let real = UserPath::from(file.to_owned()).canonicalize().map_err(|_| refused())?;
    let allowed = readable.iter().find(|allowed| real.starts_with(allowed)).ok_or_else(refused)?;
    if *allowed != real && Protected::new(&ProtectOptions::default(), allowed).check_read(&real).is_err() {
        let message = format!(
            "{} holds credentials. Only the user can open it, by naming it in `fileallow`.",
            quoted(file)
        );
        return Err(Error::new(Code::FORBIDDEN, message));
    }
    let folder = if *allowed == real { real.parent().ok_or_else(refused)? } else { allowed };
    let below =
        RelativePath::parse(real.strip_prefix(folder).ok().and_then(Path::to_str).ok_or_else(refused)?)?;
    // Through the folder's handle, so that a link swapped in since leads nowhere else.
    let bytes = Root::open(folder).and_then(|root| root.read(below.as_str(), MAX_FILE_BYTES));
    let unreadable = |why: &dyn std::fmt::Display| {
        Error::new(Code::UNREADABLE, format!("{} cannot be read: {why}.", quoted(file)))
    };
    let bytes = bytes.map_err(|error| unreadable(&error))?;
    common::decode::strict(&bytes).ok_or_else(|| unreadable(&"it is not UTF-8"))
}

pub fn passed_to_a_client(reply: &mut Reply) -> Option<Passed> {
    passed(reply, HOW_TO_READ)
}

/// The server's own blocks, so that a client shows them as if there were no proxy. In the reply, `kept_notice` takes the
/// place of a content that is kept, which would otherwise read as empty.
pub fn passed(reply: &mut Reply, kept_notice: &str) -> Option<Passed> {
    let Outcome::Call(called) = &mut reply.outcome else { return None };
    let is_passed = |(key, _): &(&String, &Value)| ["content", "isError", "_meta"].contains(&key.as_str());
    let mut passed: Passed =
        called.result.iter().filter(is_passed).map(|(key, value)| (key.clone(), value.clone())).collect();
    for block in called.result.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
        block.as_object_mut().map(|block| block.shift_remove("data"));
        block
            .get_mut("resource")
            .and_then(Value::as_object_mut)
            .map(|resource| resource.shift_remove("blob"));
    }
    if called.spilled.is_some() {
        let notice = json!({"type": "text", "text": kept_notice});
        match called.result.entry("content").or_insert(Value::Null) {
            Value::Array(blocks) => blocks.push(notice),
            absent => *absent = json!([notice]),
        }
    }
    // Where there is media, no structured content goes with the blocks to tell of these.
    let has_news = media::has_media(&passed) && (called.cached || !called.repairs.is_empty());
    let news = has_news.then(|| json!({"repairs": called.repairs, "cached": called.cached}));
    if called.spilled.is_some()
        && let Some(Value::Array(blocks)) = passed.get_mut("content").filter(|blocks| **blocks != json!([]))
    {
        blocks.insert(0, json!({"type": "text", "text": json::to_text(&json!(reply))}));
    } else if let (Some(mut news), Some(Value::Array(blocks))) = (news, passed.get_mut("content")) {
        if let Value::Object(members) = &mut news {
            members.retain(|_, value| *value != false && *value != json!([]));
        }
        blocks.push(json!({"type": "text", "text": news.to_string()}));
    }
    Some(passed)
}
