//! `mini-a wiki`: a wiki, read-only.

use std::sync::Arc;

use common::checkup::Finding;
use common::options::Unsupported;
use common::{
    About, Asked, Call, Mode, Resource, ResourcePage, ResourceText, Resources, Result, Server, Tool, Trust,
    blocking,
};
use wiki::tools::{read, search, show};
use wiki::{Wiki, WikiOptions};

const MARKDOWN: &str = "text/markdown";
/// It is not listed, since it is for people.
const ATLAS: &str = "wiki-graph:atlas";
/// Before a page's path, it asks for what the web UI needs to show the page. These are not listed either.
const VIEW: &str = "wiki-view:";

pub struct WikiServer(Wiki);

impl Server for WikiServer {
    const ABOUT: About = About {
        name: "wiki",
        aliases: &["mcp-wiki"],
        summary: "Search and read Markdown in a folder, an archive, a bucket, a cluster or a static site.",
        instructions: "A read-only Markdown wiki. To answer a question, call `retrieve`; to find pages, call `search` \
            and then `read` a hit's lines. `context` lists the mounts, whose pages are @name/path.md. \
            When a reply is truncated, call again with the arguments in its next.",
        examples: &[
            "wikiroot=~/notes",
            "wikiroot=docs -- search query=\"keep the index between starts\"",
            "wikiroot=~/notes embedding=local usewikigraph=true",
            "wikiroot=docs wikimounts=\"[(name: team, root: team.zip)]\" onport=8888",
            "wikibackend=s3 wikibucket=team wikis3artifactprefix=index wikiartifactrefreshsecs=60",
        ],
        trust: Trust::ReadOnly,
        sessions: false,
    };

    const UNSUPPORTED: &'static [&'static [Unsupported]] = &[wiki::READ_ONLY, wiki::UNSUPPORTED];

    type Options = WikiOptions;

    fn start(options: WikiOptions, mode: Mode) -> Result<Self> {
        Wiki::start(options, mode.is_long_lived()).map(WikiServer)
    }

    fn is_ready(&self) -> bool {
        self.0.is_ready()
    }

    fn examine(self: Arc<Self>, call: Call) -> Asked<'static, Vec<Finding>> {
        Box::pin(blocking(move || Ok(self.0.examine(&call))))
    }

    fn tools() -> Vec<Tool<Self>> {
        vec![
            Tool::reads("context", "Overview of the wiki: size, top folders, mounts, recent changes and warnings.")
                .blocking(|Self(wiki), args, call| wiki.context(args, call)),
            Tool::reads("search", search::DESCRIPTION)
                .shown_as(show::search)
                .blocking(|Self(wiki), args, call| wiki.search(args, call)),
            Tool::reads("retrieve", "Get the text of the wiki passages that best answer a question, with their sources. Filters as in search.")
                .shown_as(show::retrieve)
                .blocking(|Self(wiki), args, call| wiki.retrieve(args, call)),
            Tool::reads("read", read::DESCRIPTION)
                .shown_as(show::read)
                .blocking(|Self(wiki), args, call| wiki.read(args, call)),
            Tool::reads("open", "A wiki page's front matter, headings and links, without its text.")
                .blocking(|Self(wiki), args, call| wiki.open(args, call)),
            Tool::reads("navigate", "A wiki page's headings, a section's parent, children and neighbours, or a wiki folder's contents.")
                .blocking(|Self(wiki), args, call| wiki.navigate(args, call)),
            Tool::reads("grep", "Find every line in the wiki's pages that holds a text or matches a regex. It sees no other files.")
                .shown_as(show::grep)
                .blocking(|Self(wiki), args, call| wiki.grep(args, call)),
            Tool::reads("related", "A wiki page's neighbours: pages that link to it, pages it links to, and its tags.")
                .blocking(|Self(wiki), args, call| wiki.related(args, call)),
            Tool::reads("browse", "The subfolders and pages of one wiki folder, and what to read first.")
                .blocking(|Self(wiki), args, call| wiki.browse(args, call)),
            Tool::reads("list", "List the paths of the wiki's pages, by prefix or tag.")
                .blocking(|Self(wiki), args, call| wiki.list(args, call)),
            Tool::reads("tree", "The wiki's folder tree, with page counts.")
                .blocking(|Self(wiki), args, call| wiki.tree(args, call)),
            Tool::reads("backlinks", "All wiki pages that link to a page.")
                .blocking(|Self(wiki), args, call| wiki.backlinks(args, call)),
            Tool::reads("graph", "Ask the wiki's graph of links, tags and concepts: a node's neighbors, a path between two, hubs or communities.")
                .blocking(|Self(wiki), args, call| wiki.graph(args, call)),
        ]
    }

    fn own_tools(&self) -> Vec<Tool<Self>> {
        Self::tools().into_iter().filter(|tool| tool.name() != "graph" || self.0.has_graph()).collect()
    }

    fn resources(&self) -> Option<&dyn Resources> {
        Some(self)
    }
}

impl Resources for WikiServer {
    fn template(&self) -> (&'static str, &'static str) {
        ("wiki:{+path}", "Wiki page")
    }

    fn list(&self, cursor: Option<&str>, call: &Call) -> Result<ResourcePage> {
        let (documents, next_cursor) = self.0.documents(cursor, call)?;
        let resources = documents.into_iter().map(|page| Resource {
            uri: page.uri,
            name: page.path,
            title: page.title,
            mime_type: MARKDOWN,
        });
        Ok(ResourcePage { resources: resources.collect(), next_cursor })
    }

    fn read(&self, uri: &str, call: &Call) -> Result<ResourceText> {
        if uri == ATLAS {
            return Ok(ResourceText { text: self.0.atlas(call)?, mime_type: "text/html" });
        }
        if let Some(address) = uri.strip_prefix(VIEW) {
            return Ok(ResourceText {
                text: self.0.page_view(address, call)?,
                mime_type: "application/json",
            });
        }
        Ok(ResourceText { text: self.0.document(uri, call)?, mime_type: MARKDOWN })
    }
}
