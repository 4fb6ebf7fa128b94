//! `mini-a onport=8888`: the agent, the wiki, the memory and the tools, in a browser.

mod app;
mod assets;
mod chat;
mod guard;
mod html;
mod keeping;
mod mirror;
mod options;
mod questions;
mod routes;
mod stream;
mod transcript;
mod wiki_page;

use std::process::ExitCode;

use agent::session;
use common::child::Helper;
use common::launch::{self, Prepare, Program};
use common::options::Unsupported;
use common::{About, Error, Result, Site, Trust, random};

use self::app::App;
use self::guard::Guard;
use self::options::{ServingOptions, WebOptions};

pub struct WebUi;

impl Program for WebUi {
    const ABOUT: About = About {
        name: "webui",
        aliases: &["mini-a-web"],
        summary: "The agent, the wiki, the memory and the tools in a browser. With `onport`, the word `webui` may be left out.",
        instructions: "",
        examples: &[
            "onport=8888 usehistory=true",
            "usewiki=true wikiroot=docs usememory=true usediagrams=true usecharts=true",
            "host=0.0.0.0 allowedhosts=agent.example.com mcp=web requireapproval=http-request",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };
    const UNSUPPORTED: &'static [&'static [Unsupported]] =
        &[session::UNSUPPORTED[0], session::UNSUPPORTED[1], options::UNSUPPORTED];
    const HELPERS: &'static [Helper] = session::HELPERS;
    const PREPARE: Option<Prepare> = Some(session::PREPARE);

    type Options = WebOptions;

    fn run(options: WebOptions, call: Option<&[String]>) -> Result<ExitCode> {
        if call.is_some() {
            return Err(Error::option("To call a tool, name its server before `--`."));
        }
        let runtime =
            tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(Error::internal)?;
        let outcome = runtime.block_on(Box::pin(serve(options.serving)));
        runtime.shutdown_background();
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

async fn serve(options: ServingOptions) -> Result<()> {
    let given = options.webtoken.clone().filter(|token| !token.expose().trim().is_empty());
    let token = given.clone().map_or_else(|| random::handle().map(Into::into), Ok)?;
    let (listener, mut address) =
        Site::listen(Site::address(options.host.as_deref(), options.onport).await?).await?;
    let guard =
        Guard { site: Site::new(options.allowedhosts.iter().chain(&options.host), address.ip()), token };
    let (app, signal) = (App::start(options)?, session::stop_signal().map_err(Error::internal)?);
    tracing::info!("listening on http://{address}/");
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    // It goes to stdout and not to the log, and after a `#`, which a browser sends to no server.
    let shown = if given.is_some() { String::new() } else { format!("#token={}", guard.token.expose()) };
    launch::print(&format!("Open http://{address}/{shown}"))?;
    let stop = async {
        signal.await;
        app.stop.cancel();
    };
    tokio::join!(common::serve_routes(listener, routes::all(app.clone(), guard), stop), app.tend());
    app.close().await;
    Ok(())
}
