//! Posts that a page holds as JSON, for its scripts or for search engines.

use dom_query::Document;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Post, Thread, text_or_markup};
use crate::html::content::{each, types_of};
use crate::html::dom::{attribute, find, find_all, selector};
use crate::html::read;
use crate::model::{Block, Inline, Warnings, flatten, words};

/// The id of the script in which a GitLab page is given its comments.
pub const GITLAB_NOTES: &str = "mini-a-gitlab-notes";

/// An issue, or an event in its timeline.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct GitHubItem {
    id: String,
    title: Option<String>,
    state: Option<String>,
    author: Option<User>,
    created_at: String,
    #[serde(rename = "bodyHTML")]
    body: Option<String>,
    is_hidden: bool,
    front_timeline_items: Timeline,
    back_timeline_items: Timeline,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Timeline {
    total_count: usize,
    edges: Vec<Edge>,
}

#[derive(Deserialize)]
struct Edge {
    node: Option<GitHubItem>,
}

#[derive(Deserialize)]
struct User {
    #[serde(alias = "username")]
    login: String,
}

#[derive(Deserialize)]
struct GitLabDiscussion {
    notes: Vec<GitLabNote>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct GitLabNote {
    author: Option<User>,
    created_at: String,
    note_html: String,
    system: bool,
}

/// GitHub sends an issue's comments as data, and leaves showing them to its scripts.
pub fn github(page: &Document, base: Option<&Url>, warnings: &mut Warnings) -> Option<Thread> {
    let script = find(&page.root(), selector!("script[data-target='react-app.embeddedData']"))?;
    let data: Value = serde_json::from_str(&script.text()).ok()?;
    let queries = each(&data["payload"]["preloadedQueries"]).iter();
    let mut issues = queries
        .filter_map(|query| GitHubItem::deserialize(&query["result"]["data"]["repository"]["issue"]).ok());
    let issue = issues.find(|issue| issue.body.is_some())?;
    let edges = issue.front_timeline_items.edges.iter().chain(&issue.back_timeline_items.edges);
    let mut seen = std::collections::HashSet::new();
    let events: Vec<_> =
        edges.filter_map(|edge| edge.node.as_ref()).filter(|event| seen.insert(&event.id)).collect();
    let post = |item: &GitHubItem| {
        let html = item.body.as_ref()?;
        Some(Post {
            author: item.author.as_ref().map(|user| user.login.clone()).unwrap_or_default(),
            date: item.created_at.clone(),
            body: if item.is_hidden {
                vec![Block::unread("hidden comment")]
            } else {
                text_or_markup(html, base, warnings)
            },
            ..Post::default()
        })
    };
    Some(Thread {
        title: vec![Inline::plain(issue.title.clone().unwrap_or_default())],
        state: issue.state.as_deref().unwrap_or_default().to_lowercase(),
        is_partial: events.len() < issue.front_timeline_items.total_count,
        posts: [&issue].into_iter().chain(events).filter_map(post).collect(),
    })
}

/// GitLab's page has the description at most. Its comments are there if whoever fetched it has added them.
pub fn add_gitlab_notes(thread: &mut Thread, page: &Document, base: Option<&Url>, warnings: &mut Warnings) {
    if !page.body().is_some_and(|body| attribute(&body, "data-page").starts_with("projects:")) {
        return;
    }
    let has_notes = thread.posts.len() > 1;
    if thread.posts.is_empty() {
        let summary = page.select_single("meta[property='og:description']").attr_or("content", "");
        let body = vec![Block::paragraph(summary.to_string()), Block::unread("whole description")];
        thread.posts.push(Post { body, ..Post::default() });
    }
    let notes = page.select_single(&format!("script#{GITLAB_NOTES}")).text();
    let Ok(discussions) = serde_json::from_str::<Vec<GitLabDiscussion>>(&notes) else {
        thread.is_partial = !has_notes;
        return;
    };
    for discussion in discussions {
        let mut opener = None;
        for note in discussion.notes.into_iter().filter(|note| !note.system) {
            let author = note.author.map(|user| user.login).unwrap_or_default();
            let parent = opener.clone().unwrap_or_default();
            opener.get_or_insert_with(|| author.clone());
            let body = text_or_markup(&note.note_html, base, warnings);
            thread.posts.push(Post { author, date: note.created_at, parent, body, ..Post::default() });
        }
    }
}

/// The thread in JSON-LD. `None` if the page shows it all, since the markup then has its code and links too.
pub fn linked(
    page: &Document,
    things: &[Value],
    base: Option<&Url>,
    warnings: &mut Warnings,
) -> Option<Thread> {
    let is_opening =
        |thing: &&Value| types_of(thing).any(|name| matches!(name, "DiscussionForumPosting" | "Question"));
    let opening = things.iter().find(is_opening)?;
    let mut posts = Vec::new();
    add_linked(opening, Post::default(), &mut posts, &mut |text| text_or_markup(text, base, warnings));
    let letters = |text: String| -> String { text.chars().filter(|c| c.is_alphanumeric()).collect() };
    let shown = letters(read::page(page, base).words());
    let is_shown = |post: &Post| {
        let start: String =
            letters(words(&flatten(post.body.iter().take(1).cloned().collect()))).chars().take(20).collect();
        shown.contains(&start) && shown.contains(&letters(post.author.clone()))
    };
    // The last posts are those that a page most often leaves to scripts.
    if posts.iter().rev().take(20).all(is_shown) {
        return None;
    }
    let title = ["headline", "name"].iter().find_map(|name| opening[name].as_str()).map(str::to_owned);
    let title =
        title.or_else(|| find_all(&page.root(), selector!("h1")).first().map(crate::html::dom::words));
    let replies = ["commentCount", "answerCount"].iter().find_map(|name| opening[name].as_u64()).unwrap_or(0);
    let is_partial = replies >= posts.len() as u64;
    Some(Thread {
        title: vec![Inline::plain(title.unwrap_or_default())],
        posts,
        is_partial,
        ..Thread::default()
    })
}

/// `post` has what the enclosing thing tells of this one.
fn add_linked(thing: &Value, post: Post, posts: &mut Vec<Post>, read: &mut impl FnMut(&str) -> Vec<Block>) {
    let text = |names: &[&str]| names.iter().find_map(|name| thing[name].as_str()).unwrap_or_default();
    let author = each(&thing["author"]).iter().find_map(|author| author["name"].as_str().or(author.as_str()));
    let author = author.unwrap_or_default().to_owned();
    let is_opening = posts.is_empty();
    posts.push(Post {
        author: author.clone(),
        date: text(&["datePublished", "dateCreated"]).to_owned(),
        score: thing["upvoteCount"].as_i64().map(|score| score.to_string()).unwrap_or_default(),
        body: read(text(&["text", "articleBody"])),
        ..post
    });
    for relation in ["comment", "acceptedAnswer", "suggestedAnswer"] {
        for reply in each(&thing[relation]).iter().filter(|reply| reply.is_object()) {
            let parent = if is_opening { String::new() } else { author.clone() };
            add_linked(
                reply,
                Post { parent, is_accepted: relation == "acceptedAnswer", ..Post::default() },
                posts,
                read,
            );
        }
    }
}
