//! The body of a news article or a blog post, without the links to other stories that are set into it.

use std::mem::take;

use url::Url;

use super::worth::{MIN_PROSE_BYTES, peak, worth};
use super::{continues_beside, holds, is_container, is_indivisible};
use crate::html::tree::{Kind, Part, Role};

/// A part that has this share of the greatest worth is the story, and its siblings are trimmings.
const MOST: f32 = 0.75;
/// Less than this before the body is a date or a byline, and more is its first paragraph.
const MIN_LEAD_WORTH: f32 = 120.0;

pub fn select(mut page: Part, url: Option<&Url>) -> Part {
    let least = MIN_LEAD_WORTH.max(peak(&page) / 5.0);
    let article = take_titled_article(&mut page, least).unwrap_or(page);
    let least = MOST * peak(&article);
    let mut story = body(article, least);
    drop_teasers(&mut story, url.and_then(Url::host_str));
    trim_end(&mut story);
    story
}

/// The first `article` that has the page's title, and prose of at least this worth.
fn take_titled_article(part: &mut Part, least: f32) -> Option<Part> {
    if part.size.landmarks == 0 {
        return None;
    }
    let is_title = |part: &Part| part.kind == Kind::Heading(1) && part.size.linked == 0;
    if part.role == Role::Article && holds(part, is_title) && peak(part) >= least {
        return Some(take(part));
    }
    part.children.iter_mut().find_map(|child| take_titled_article(child, least))
}

/// The least part that has this worth, with the lead that stands before it.
fn body(mut part: Part, least: f32) -> Part {
    let peaks =
        part.children.iter().map(peak).enumerate().filter(|(at, _)| is_container(&part.children[*at]));
    let Some((at, best)) = peaks.max_by(|(_, a), (_, b)| a.total_cmp(b)) else { return part };
    let whole = worth(&part);
    if best <= 0.0 || best < least || best < whole && continues_beside(&part, at) {
        return part;
    }
    let inner = part.children.swap_remove(at);
    let is_near = !holds(&inner, |part| part.kind == Kind::Heading(1)) && best < whole;
    part.children.truncate(at);
    part.children.retain(|lead| is_near && lead.size.landmarks == 0 && worth(lead) >= MIN_LEAD_WORTH);
    part.children.push(body(inner, least));
    part.measure();
    part
}

/// A block that is little more than links to other pages of the site. Links to other sites and to files are what
/// an author refers to.
fn is_teaser(part: &Part, site: Option<&str>) -> bool {
    const FILES: [&str; 10] = ["pdf", "zip", "gz", "csv", "xlsx", "docx", "png", "jpg", "jpeg", "gif"];
    let size = &part.size;
    let is_linked = size.linked > 2 * size.unlinked() || size.text == 0;
    let is_sentence = size.blocks == 1 && size.unlinked() > 2 * MIN_PROSE_BYTES;
    if size.blocks == 0 || size.structures + size.landmarks > 0 || !is_linked || is_sentence {
        return false;
    }
    let mut links = 0;
    let mut references = 0;
    part.visit(&mut |inner| {
        if let Kind::Link(target) = &inner.kind {
            let is_file = target.rsplit('.').next().is_some_and(|extension| FILES.contains(&extension));
            let host = Url::parse(target).ok().and_then(|url| url.host_str().map(str::to_owned));
            links += 1;
            references += usize::from(is_file || host.is_some() && host.as_deref() != site);
        }
    });
    part.kind != Kind::Quote && references * 2 < links && worth(part) <= 0.0
}

fn drop_teasers(part: &mut Part, site: Option<&str>) {
    // Some items of a list of prose may be links.
    if is_indivisible(part) || part.kind == Kind::List {
        return;
    }
    part.children.retain(|child| !is_teaser(child, site));
    for child in &mut part.children {
        drop_teasers(child, site);
    }
    part.measure();
}

/// Drops the headings at the end, whose sections are gone. False if nothing else is in `part`.
fn trim_end(part: &mut Part) -> bool {
    while let Some(last) = part.children.last_mut() {
        let stays = match last.kind {
            Kind::Heading(_) => last.size.text > 2 * MIN_PROSE_BYTES,
            _ if is_container(last) => trim_end(last),
            _ => !last.size.is_empty() || last.size.hidden > 0,
        };
        if stays {
            break;
        }
        part.children.pop();
    }
    part.measure();
    !part.children.is_empty()
}
