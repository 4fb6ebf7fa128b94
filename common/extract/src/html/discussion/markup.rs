//! Posts in a page's markup, by the classes of the usual platforms and by schema.org's microdata.

use std::collections::{HashMap, HashSet};

use dom_query::{Document, Matcher, NodeId, NodeRef};
use url::Url;

use super::{Post, Thread};
use crate::html::blocks;
use crate::html::content::Genre;
use crate::html::dom::{attribute, find, find_all, selector, words};
use crate::html::read::Reader;
use crate::model::{Block, Inline, Warnings, flatten};

/// Selectors. Where there are several, the first that finds something counts.
struct Platform {
    /// What only this platform's discussions have.
    sign: &'static str,
    title: &'static str,
    post: &'static str,
    body: &'static str,
    author: &'static [&'static str],
    date: &'static str,
    score: &'static str,
}

const GITHUB: Platform = Platform {
    sign: ".js-discussion, [data-testid=issue-viewer-container]",
    title: "[data-testid=issue-title], .js-issue-title",
    post: ".timeline-comment, .review-comment, [data-testid=issue-body], .react-issue-comment",
    body: ".comment-body, .markdown-body",
    author: &[
        "a.author, [data-testid=issue-body-header-author], a[data-testid=avatar-link]",
        "a[data-hovercard-type=user]",
    ],
    date: "relative-time",
    score: "",
};
const GITLAB: Platform = Platform {
    sign: "body[data-page='projects:issues:show'], body[data-page='projects:merge_requests:show'], \
           body[data-page='projects:work_items:show']",
    title: "h1.title",
    post: "body, .note:not(.system-note)",
    body: ".detail-page-description .md, .description .md, .note:not(.system-note) .note-text",
    author: &[
        ".note:not(.system-note) .note-header-author-name",
        ".detail-page-header .author, .detail-page-description .author",
    ],
    date: "time",
    score: "",
};
const DISCOURSE: Platform = Platform {
    sign: ".crawler-post, .topic-post .cooked",
    title: "#topic-title h1",
    post: ".crawler-post, .topic-post",
    body: "div.post, .cooked",
    author: &[".creator [itemprop=name]", ".creator, .names a"],
    date: "time, .relative-date",
    score: "",
};
const STACK_EXCHANGE: Platform = Platform {
    sign: "#question .js-post-body, #question .post-text",
    title: "#question-header h1",
    post: "#question, div.answer, li.comment",
    body: ".js-post-body, .post-text, .comment-copy",
    author: &[
        ".comment-user",
        "[itemprop=author] [itemprop=name]",
        ".post-signature:last-child .user-details a",
    ],
    date: "time, .post-signature:last-child .relativetime, .relativetime-clean",
    score: ".js-vote-count, .vote-count-post",
};
const HACKER_NEWS: Platform = Platform {
    sign: "table.fatitem",
    title: ".fatitem .titleline, .fatitem .onstory a",
    post: ".fatitem, tr.comtr",
    body: ".toptext, .commtext",
    author: &[".hnuser"],
    date: ".age",
    score: ".score",
};
const PHPBB: Platform = Platform {
    sign: ".post .postbody .content",
    title: "h2.topic-title, #page-body h2",
    post: "div.post",
    body: ".postbody .content, .attachbox",
    author: &[".author .username, .author .username-coloured", ".author strong", ".postprofile dt"],
    date: "p.author",
    score: "",
};
const OLD_REDDIT: Platform = Platform {
    sign: ".commentarea > .sitetable",
    title: ".thing.link a.title",
    post: ".thing.link, .thing.comment",
    body: ".usertext-body",
    author: &["a.author"],
    date: "time",
    score: ".score.unvoted",
};
const MICRODATA: Platform = Platform {
    sign: "[itemtype$='/DiscussionForumPosting'], [itemtype$='/QAPage']",
    title: "h1",
    post: "[itemtype$='/DiscussionForumPosting'], [itemtype$='/Question'], [itemtype$='/Answer'], [itemtype$='/Comment']",
    body: "[itemprop~=text], [itemprop~=articleBody]",
    author: &["[itemprop~=author] [itemprop~=name]", "[itemprop~=author]"],
    date: "[itemprop~=datePublished], [itemprop~=dateCreated], time",
    score: "[itemprop~=upvoteCount]",
};

pub fn read(page: &Document, base: Option<&Url>, genre: Genre, warnings: &mut Warnings) -> Option<Thread> {
    const PLATFORMS: [Platform; 8] =
        [GITHUB, GITLAB, DISCOURSE, STACK_EXCHANGE, HACKER_NEWS, PHPBB, OLD_REDDIT, MICRODATA];
    // One pass tells that a page is none of these, as most are.
    let signs = find_all(&page.root(), selector!(&PLATFORMS.map(|platform| platform.sign).join(",")));
    let platform = PLATFORMS.into_iter().find(|platform| signs.iter().any(|node| node.is(platform.sign)))?;
    let reader = Reader::new(page, base);
    let posts = platform.posts(page, &reader, warnings)?;
    let is_complete = match platform.sign {
        // A site may mark up its first post alone, and a news page its readers' comments.
        sign if sign == MICRODATA.sign => genre == Genre::Forum && posts.len() > 1,
        sign if sign == GITLAB.sign => true,
        _ => !posts.is_empty(),
    };
    let title = page.select_single(platform.title).nodes().first().copied();
    let title = title.map(|title| flatten(blocks::of(&reader.inside(&title), warnings)));
    let state = find(&page.root(), selector!("[data-testid=header-state], .gh-header-meta .State"));
    let more = selector!(
        ".ajax-pagination-btn, [data-testid^=issue-timeline-load-more], .js-show-link.comments-link:not(.dno)"
    );
    is_complete.then(|| Thread {
        title: title.unwrap_or_else(|| vec![Inline::plain(page.select_single("title").text().to_string())]),
        state: state.as_ref().map(words).unwrap_or_default(),
        posts,
        is_partial: find(&page.root(), more).is_some(),
    })
}

impl Platform {
    fn posts(&self, page: &Document, reader: &Reader<'_>, warnings: &mut Warnings) -> Option<Vec<Post>> {
        let nodes = find_all(&page.root(), &Matcher::new(self.post).ok()?);
        let ids: HashSet<_> = nodes.iter().map(|node| node.id).collect();
        let owner =
            |node: &NodeRef<'_>| node.ancestors_it(None).map(|outer| outer.id).find(|id| ids.contains(id));
        // What a selector finds, by the post that it belongs to.
        let owned = |selector: &str| {
            let mut found: HashMap<NodeId, Vec<NodeRef<'_>>> = HashMap::new();
            for node in Matcher::new(selector).iter().flat_map(|matcher| find_all(&page.root(), matcher)) {
                if let Some(post) = owner(&node) {
                    found.entry(post).or_default().push(node);
                }
            }
            found
        };
        let bodies = owned(self.body);
        let in_bodies: HashSet<_> = bodies.values().flatten().map(|body| body.id).collect();
        let is_quoted = |node: &NodeRef<'_>| {
            let mut around = node.ancestors_it(None).take_while(|outer| !ids.contains(&outer.id));
            around.any(|outer| in_bodies.contains(&outer.id))
        };
        let first =
            |found: &HashMap<NodeId, Vec<NodeRef<'_>>>, post: NodeId, value: fn(&NodeRef<'_>) -> String| {
                found
                    .get(&post)?
                    .iter()
                    .filter(|node| !is_quoted(node))
                    .map(value)
                    .find(|value| !value.is_empty())
            };
        let authors: Vec<_> = self.author.iter().map(|selector| owned(selector)).collect();
        let author = |post| authors.iter().find_map(|found| first(found, post, value)).unwrap_or_default();
        let dates = owned(self.date);
        let scores = owned(self.score);
        let mut posts = Vec::new();
        // All else is within the first post, but for Stack Exchange, where only the question's comments are.
        let opening = nodes.first().map(|node| node.id).filter(|_| self.sign != STACK_EXCHANGE.sign);
        let mut branch: Vec<String> = Vec::new();
        for node in &nodes {
            let mut body = Vec::new();
            for piece in bodies.get(&node.id).into_iter().flatten().filter(|piece| !is_quoted(piece)) {
                body.extend(piece.attr("content").map(|text| Block::paragraph(text.to_string())));
                body.extend(blocks::of(&reader.inside(piece), warnings));
            }
            let mut post = Post {
                author: author(node.id),
                date: first(&dates, node.id, date).unwrap_or_default(),
                score: first(&scores, node.id, value).unwrap_or_default(),
                is_accepted: node.is_match(selector!(".accepted-answer, [itemprop~=acceptedAnswer]")),
                parent: owner(node).filter(|parent| Some(*parent) != opening).map(author).unwrap_or_default(),
                body,
            };
            if let Some(depth) = indentation(node) {
                branch.truncate(depth);
                post.parent = branch.last().cloned().unwrap_or_default();
                branch.push(post.author.clone());
            }
            // A thread may start with no more than its title.
            if !post.body.is_empty() || posts.is_empty() && !post.author.is_empty() {
                posts.push(post);
            }
        }
        Some(posts)
    }
}

fn value(node: &NodeRef<'_>) -> String {
    Some(words(node)).filter(|words| !words.is_empty()).unwrap_or_else(|| attribute(node, "content"))
}

/// The exact time where there is one, since "2 days ago" soon means nothing.
fn date(node: &NodeRef<'_>) -> String {
    let node = find(node, selector!("time")).unwrap_or(*node);
    let stated = ["datetime", "content", "title"].map(|name| attribute(&node, name));
    let date = stated.into_iter().find(|date| !date.is_empty()).unwrap_or_else(|| words(&node));
    // phpBB puts the author before the time. Hacker News and Stack Exchange put more after it.
    let date =
        date.rsplit('»').next().unwrap_or_default().split(", License").next().unwrap_or_default().trim();
    date.split_once(' ')
        .filter(|(start, _)| start.contains('T') && start.contains(':'))
        .map_or(date, |(start, _)| start)
        .to_owned()
}

/// How deep a comment of Hacker News stands in its tree.
fn indentation(post: &NodeRef<'_>) -> Option<usize> {
    const PIXELS_PER_LEVEL: usize = 40;
    let cell = find(post, selector!("td.ind")).filter(|_| post.has_class("comtr"))?;
    let by_width =
        || Some(attribute(&cell.first_element_child()?, "width").parse::<usize>().ok()? / PIXELS_PER_LEVEL);
    attribute(&cell, "indent").parse().ok().or_else(by_width)
}
