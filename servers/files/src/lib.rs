//! `mini-a files`: read, search and change the files below a root.

mod change;
mod find;
mod guard;
mod info;
mod read;
mod scope;
mod search;
mod text;
mod walk;
mod write;

use std::sync::Arc;

use common::child::Helper;
use common::options::UserPath;
use common::protected::ProtectOptions;
use common::{About, Call, Mode, Result, Server, Tool, Trust};
use schemars::JsonSchema;
use scope::{Bounds, Scope};
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct FilesOptions {
    /// The folder to serve. Without it, a STDIO client's roots are served if it has any.
    #[schemars(extend("default" = ".", "x-aliases" = ["utilsroot"]))]
    root: Option<UserPath>,
    /// Serve only these files and folders. `[]` serves none.
    #[schemars(extend("x-in-root" = true))]
    fileallow: Option<Vec<UserPath>>,
    /// Keep within the client's roots, too.
    #[schemars(extend("default" = true))]
    clientroots: Option<bool>,
    /// Offer the tools that write, move and delete.
    #[serde(default)]
    readwrite: bool,
    #[serde(flatten)]
    protect: ProtectOptions,
}

pub struct FilesServer {
    bounds: Bounds,
    is_writable: bool,
    conversions: read::Conversions,
}

/// A tool's function, run off the runtime once the client has said what its roots are.
fn scoped<A, R>(
    work: fn(&FilesServer, &Scope, A, &Call) -> Result<R>,
) -> impl Fn(Arc<FilesServer>, A, Call) -> common::Asked<'static, R> + Send + Sync
where
    A: Send + 'static,
    R: Send + 'static,
{
    move |server, args, call| {
        Box::pin(async move {
            let roots = if server.bounds.heeds_client { call.roots().await? } else { None };
            common::blocking(move || work(&server, &server.bounds.scope(roots), args, &call)).await
        })
    }
}

impl Server for FilesServer {
    const ABOUT: About = About {
        name: "files",
        aliases: &["mcp-file"],
        summary: "Read, search and edit the files below a folder, documents and images included.",
        instructions: "Files below one root; a relative path starts there. Find files with `glob` and text with \
            `search-content`, then call `read-file` with a line range. When a reply is truncated, call again with the \
            arguments in its next.",
        examples: &[
            "root=~/project",
            "root=~/project readwrite=true",
            "root=docs -- search-content pattern=Landlock",
        ],
        trust: Trust::Privileged,
        sessions: false,
    };

    const HELPERS: &'static [Helper] = extract::HELPERS;

    type Options = FilesOptions;

    fn start(options: FilesOptions, mode: Mode) -> Result<Self> {
        Ok(FilesServer {
            bounds: Bounds::new(&options, mode)?,
            is_writable: options.readwrite,
            conversions: Default::default(),
        })
    }

    fn writable(&self) -> bool {
        self.is_writable
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::reads("read-file", "Read a text file or a range of its lines. Images come as images; PDF, Word, Excel, PowerPoint and EPUB as Markdown. Credential files such as .env are refused.")
                .shown_as(read::show)
                .with_image(|result: &mut read::ReadResult| result.image.take())
                .running(scoped(read::read)),
            Tool::reads("list-directory", "List a folder, with sizes and times. For a project's layout, glob is shorter.").running(scoped(find::list)),
            Tool::reads("glob", "Find files by a pattern such as src/**/*.rs. Hidden and ignored files are left out.").running(scoped(find::glob)),
            Tool::reads("search-content", "Find the lines that hold a text or with regex=true match it. Hidden, ignored and binary files are left out.")
                .shown_as(search::show)
                .running(scoped(search::search)),
            Tool::reads("get-file-info", "The size, times and mode of a file or folder.").running(scoped(info::get)),
            Tool::destroys("write-file", "Create, replace or append to a text file.").running(scoped(write::write)),
            Tool::destroys("edit-file", "Replace exact text in a file, and get the diff. All other bytes stay.").running(scoped(write::edit)),
            Tool::destroys("move-file", "Move or rename a file or folder.").running(scoped(change::rename)),
            Tool::destroys("delete-file", "Delete a file or folder for good.").running(scoped(change::delete)),
        ]
    }
}
