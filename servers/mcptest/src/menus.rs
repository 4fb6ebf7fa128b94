//! The interactive tester.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use common::connect::{self, Definition, Listing};
use common::launch::server_names;
use common::{Error, Members, Result, slon};
use serde_json::{Value, json};

use crate::conformance::Rejection;
use crate::session::{Record, Session, Source};
use crate::{TesterOptions, check, json_schema, show};
use common::console::forms::Field;
use common::console::prompts::{Answered, Left, Stop, choose, pick, typed};
use common::console::style::{self, Ink, say};

const SCREEN_LINES: usize = 60;
const SCREEN_BYTES: usize = 12_000;
const RECORD_LINES: usize = 40;

#[derive(Clone, Copy)]
enum Action {
    Call,
    Repeat,
    Edit,
    WholeResult,
    Inspect,
    Resources,
    Prompts,
    Traffic,
    Stderr,
    Watch,
    Check,
    Print,
    Reconnect,
    Switch,
    Quit,
}

struct Menus<'o> {
    options: &'o TesterOptions,
    session: Session,
    /// A tool, and its arguments.
    last_call: Option<(Value, Members)>,
    /// A result that was too long to show at once.
    cut_result: Option<String>,
    /// What was rejected while connecting, which a later check must count.
    of_handshake: Vec<Rejection>,
    has_rejected: bool,
}

fn complain(error: &Error) {
    say(Ink::Red.on(format!("✗ {error}")));
}

/// Shows the rejections since the last time, and returns them.
async fn show_rejections(record: &Record, definition: &Definition) -> Vec<Rejection> {
    let rejections = record.rejections(definition).await;
    for rejection in &rejections {
        say(show::rejection(rejection));
    }
    rejections
}

/// Fails if any server has sent a message that strict clients reject.
pub async fn run(known: Vec<Definition>, options: &TesterOptions) -> Result<ExitCode> {
    let mut given = (known.len() == 1).then(|| known[0].clone());
    let mut has_rejected = false;
    loop {
        let definition = match given.take().map_or_else(|| ask_connection(&known), |given| Ok(Some(given))) {
            Ok(Some(definition)) => Arc::new(definition),
            Err(Left::Back) => continue,
            Ok(None) | Err(Left::Quit) => break,
        };
        say(Ink::Dim.on("Connecting…"));
        let record = Record::new(options.debug);
        match Session::open(definition.clone(), record.clone(), options.elicit).await {
            Ok(session) => {
                let mut menus = Menus {
                    options,
                    session,
                    last_call: None,
                    cut_result: None,
                    of_handshake: Vec::new(),
                    has_rejected,
                };
                let goes_on = menus.run().await;
                menus.session.connection.close().await;
                has_rejected = menus.has_rejected;
                if !goes_on {
                    break;
                }
            }
            Err(error) => {
                has_rejected |= !show_rejections(&record, &definition).await.is_empty();
                complain(&error)
            }
        }
    }
    Ok(u8::from(has_rejected).into())
}

fn replay(record: &Record, sources: &[Source]) {
    let lines = record.of(sources);
    match lines.len().saturating_sub(RECORD_LINES) {
        _ if lines.is_empty() => say(Ink::Dim.on("Nothing so far.")),
        0 => {}
        earlier => say(Ink::Dim.on(format!("… after {}", style::count(earlier, "earlier line")))),
    }
    lines.iter().skip(lines.len().saturating_sub(RECORD_LINES)).for_each(|line| say(line.painted()));
}

/// `None` is to quit.
fn ask_connection(known: &[Definition]) -> Answered<Option<Definition>> {
    const WAYS: [(&str, &str); 5] = [
        ("A command", "a server on STDIO"),
        ("An address", "Streamable HTTP or SSE"),
        ("A server of mini-a", ""),
        ("A value of mcp=", "SLON or JSON, with headers, auth or env"),
        ("Quit", ""),
    ];
    let described = known.iter().map(|own| (own.id.clone(), slon::to_string(&own.descriptor())));
    let rows: Vec<_> = described.chain(WAYS.map(|(name, text)| (name.to_owned(), text.to_owned()))).collect();
    let at = choose("Connect to", &rows, 0)?;
    let first = |text: &str| {
        connect::parse(text)
            .map_err(|error| error.message)?
            .into_iter()
            .next()
            .ok_or_else(|| "It is empty.".to_owned())
    };
    let definition = match at.checked_sub(known.len()) {
        None => known[at].clone(),
        Some(0) => typed("Command", "such as: npx -y @modelcontextprotocol/server-everything", "", |line| {
            first(&json!({"cmd": line}).to_string())
        })?,
        Some(1) => typed("Address", "such as: http://localhost:8080/mcp", "", |url| {
            first(&json!({"type": "remote", "url": url.trim()}).to_string())
        })?,
        Some(2) => {
            let name = pick("Server", server_names().into_iter().map(|name| (name, name)).collect())?;
            let help = format!("key=value ..., or none. `mini-a {name} --help` lists them");
            typed("Options", &help, "", |words| {
                first(&json!({"cmd": format!("mini-a {name} {words}").trim()}).to_string())
            })?
        }
        Some(3) => typed(
            "mcp=",
            "such as: (url: 'https://host/mcp', auth: (type: bearer, token: '...'))",
            "",
            first,
        )?,
        _ => return Ok(None),
    };
    Ok(Some(definition))
}

impl Menus<'_> {
    /// Whether another connection is wanted.
    async fn run(&mut self) -> bool {
        self.greet().await;
        loop {
            say("");
            let outcome = match pick("What next?", self.actions()) {
                Ok(Action::Quit) => return false,
                Ok(Action::Switch) => return true,
                Ok(action) => self.act(action).await,
                Err(left) => Err(left.into()),
            };
            self.show_rejections().await;
            match outcome {
                Err(Stop::Left(Left::Quit)) => return false,
                Err(Stop::Failed(error)) => complain(&error),
                _ => {}
            }
        }
    }

    async fn greet(&mut self) {
        say(show::greeting(&self.session));
        self.of_handshake = self.show_rejections().await;
    }

    async fn show_rejections(&mut self) -> Vec<Rejection> {
        let rejections = show_rejections(&self.session.record, &self.session.definition).await;
        self.has_rejected |= !rejections.is_empty();
        rejections
    }

    fn actions(&self) -> Vec<(String, Action)> {
        let (identity, last) = (
            &self.session.connection.identity,
            self.last_call.as_ref().map(|(tool, _)| show::text(&tool["name"])),
        );
        let is_watching = self.session.record.is_live.load(Ordering::Relaxed);
        let all = [
            (true, "Call a tool", Action::Call),
            (last.is_some(), &format!("Repeat the last call ({})", last.unwrap_or_default()), Action::Repeat),
            (last.is_some(), "Edit the last call", Action::Edit),
            (self.cut_result.is_some(), "Show the whole result", Action::WholeResult),
            (true, "Inspect a tool's schema", Action::Inspect),
            (identity.offers(Listing::Resources), "Resources", Action::Resources),
            (identity.offers(Listing::Prompts), "Prompts", Action::Prompts),
            (true, "Traffic so far", Action::Traffic),
            (identity.transport == "stdio", "Server's stderr", Action::Stderr),
            (true, if is_watching { "Stop watching traffic" } else { "Watch traffic" }, Action::Watch),
            (true, "Check the server", Action::Check),
            (true, "Print the mcp= string", Action::Print),
            (true, "Reconnect", Action::Reconnect),
            (true, "New connection", Action::Switch),
            (true, "Quit", Action::Quit),
        ];
        all.into_iter()
            .filter(|(applies, ..)| *applies)
            .map(|(_, name, action)| (name.to_owned(), action))
            .collect()
    }

    async fn act(&mut self, action: Action) -> Result<(), Stop> {
        let is_local = matches!(
            action,
            Action::WholeResult | Action::Traffic | Action::Stderr | Action::Watch | Action::Print
        );
        if matches!(action, Action::Reconnect) || (!is_local && self.session.connection.is_closed()) {
            self.session.connection.close().await;
            say(Ink::Dim.on("Connecting again…"));
            self.session = Session::open(
                self.session.definition.clone(),
                self.session.record.clone(),
                self.options.elicit,
            )
            .await?;
            self.greet().await;
        }
        match (action, self.last_call.clone()) {
            (Action::Call, _) => {
                let tool = self.choose("Tool", &[Listing::Tools]).await?;
                say(show::tool(&tool));
                for warning in json_schema::warnings(&tool) {
                    say(Ink::Yellow.on(warning));
                }
                let form = Field::root(&tool["inputSchema"]);
                // Picking a tool to look at it must not run it.
                let arguments = if form.members().is_empty() && tool["annotations"]["readOnlyHint"] == true {
                    Members::new()
                } else {
                    form.fill("Arguments", "Send", Members::new())?
                };
                self.call(tool, arguments).await?;
            }
            (Action::Repeat, Some((tool, arguments))) => self.call(tool, arguments).await?,
            (Action::Edit, Some((last, arguments))) => {
                let tools = self.session.list(Listing::Tools).await?;
                let tool = tools.into_iter().find(|tool| tool["name"] == last["name"]).unwrap_or(last);
                let arguments = Field::root(&tool["inputSchema"]).fill("Arguments", "Send", arguments)?;
                self.call(tool, arguments).await?;
            }
            (Action::WholeResult, _) => self.cut_result.iter().for_each(say),
            (Action::Inspect, _) => say(style::json(&self.choose("Tool", &[Listing::Tools]).await?)),
            (Action::Resources, _) => {
                let resource = self.choose("Resource", &[Listing::Resources, Listing::Templates]).await?;
                let uri = resource["uri"].as_str().map_or_else(
                    || fill_template(show::text(&resource["uriTemplate"])),
                    |uri| Ok(uri.to_owned()),
                )?;
                self.request("resources/read", json!({"uri": uri})).await?;
            }
            (Action::Prompts, _) => {
                let prompt = self.choose("Prompt", &[Listing::Prompts]).await?;
                let schema = prompt_schema(&prompt);
                let form = Field::root(&schema);
                let arguments = if form.members().is_empty() {
                    Members::new()
                } else {
                    form.fill("Arguments", "Send", Members::new())?
                };
                self.request("prompts/get", json!({"name": prompt["name"], "arguments": arguments})).await?;
            }
            (Action::Traffic, _) => {
                replay(&self.session.record, &[Source::Sent, Source::Received, Source::Noise])
            }
            (Action::Stderr, _) => replay(&self.session.record, &[Source::Stderr]),
            (Action::Watch, _) => drop(self.session.record.is_live.fetch_not(Ordering::Relaxed)),
            (Action::Check, _) => {
                let report = check::run(&self.session, &self.of_handshake).await?;
                self.has_rejected |= !report.rejected.is_empty();
                say(report.painted());
            }
            (Action::Print, _) => {
                say(Ink::Plain.on(format!("mcp={}", shell_word(&self.session.definition.to_slon()))))
            }
            _ => {}
        }
        Ok(())
    }

    /// They are listed afresh, since a server under test changes.
    async fn choose(&mut self, noun: &str, listings: &[Listing]) -> Result<Value, Stop> {
        let (mut items, mut rows) = (Vec::new(), Vec::new());
        for listing in listings {
            let listed = self.session.list(*listing).await?;
            rows.extend(
                listed
                    .iter()
                    .map(|item| (show::text(&item[listing.name_key()]).to_owned(), show::about(item))),
            );
            items.extend(listed);
        }
        self.show_rejections().await;
        if items.is_empty() {
            say(Ink::Dim.on("The server lists none."));
            return Err(Left::Back.into());
        }
        Ok(items.swap_remove(choose(noun, &rows, 0)?))
    }

    async fn call(&mut self, tool: Value, arguments: Members) -> Result<()> {
        let params = json!({"name": tool["name"], "arguments": arguments});
        self.last_call = Some((tool, arguments));
        self.request("tools/call", params).await
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<()> {
        self.cut_result = None;
        let (outcome, elapsed) = self.session.request(method, params).await;
        let result = outcome.map_err(|failure| failure.error)?;
        let whole = show::result(&result);
        let lines: usize = whole.split_inclusive('\n').take(SCREEN_LINES).map(str::len).sum();
        let start = common::text::prefix_bytes(&whole, lines.min(SCREEN_BYTES));
        // A cut must not fall inside a colour's code.
        let start =
            start.rfind('\x1b').filter(|at| !start[*at..].contains('m')).map_or(start, |at| &start[..at]);
        say(start.trim_end());
        if start.len() < whole.len() {
            say(Ink::Dim.on("… there is more: choose \"Show the whole result\""));
            self.cut_result = Some(whole);
        }
        let is_rejected = !self.show_rejections().await.is_empty();
        say(show::outcome(&result, elapsed, is_rejected));
        Ok(())
    }
}

/// SLON is full of single quotes, so double ones read best.
fn shell_word(text: &str) -> String {
    match text.contains(['"', '$', '`', '\\', '!']) {
        true => format!("'{}'", text.replace('\'', r"'\''")),
        false => format!("\"{text}\""),
    }
}

/// A prompt's arguments, as the schema of a form.
fn prompt_schema(prompt: &Value) -> Value {
    let arguments = || prompt["arguments"].as_array().into_iter().flatten();
    let member = |argument: &Value| {
        (
            show::text(&argument["name"]).to_owned(),
            json!({"type": "string", "description": argument["description"]}),
        )
    };
    let required =
        arguments().filter(|argument| argument["required"] == true).map(|argument| &argument["name"]);
    json!({"properties": arguments().map(member).collect::<Members>(), "required": required.collect::<Vec<_>>()})
}

/// Asks for each variable of an RFC 6570 template.
fn fill_template(template: &str) -> Result<String, Stop> {
    use iri_string::template::simple_context::SimpleContext;
    let malformed = |error| Error::argument(format!("The template is malformed: {error}."));
    let (template, mut values) =
        (iri_string::template::UriTemplateStr::new(template).map_err(malformed)?, SimpleContext::new());
    for name in template.variables() {
        let value = typed(name.as_str(), template.as_str(), "", |text| Ok(text.to_owned()))?;
        if !value.is_empty() {
            values.insert(name.as_str(), value);
        }
    }
    Ok(template.expand::<iri_string::spec::UriSpec, _>(&values).map_err(malformed)?.to_string())
}
