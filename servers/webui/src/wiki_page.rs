//! A wiki's page as HTML. The wiki says what in it is a link, a comment or a formula, and this module obeys.

use std::ops::Range;

use agent::session::Visuals;
use common::Members;
use pulldown_cmark::{Event, LinkType, OffsetIter, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde::{Deserialize, Serialize};

use crate::html;

/// A formula's number stands between two of these while the Markdown is parsed. Unicode keeps the character for
/// a program's internal use.
const FORMULA_MARK: char = '\u{fdd0}';

/// The wiki's resource `wiki-view:`. Offsets count the bytes of `text`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageView {
    path: String,
    title: String,
    tags: Vec<String>,
    source_conflict: Option<String>,
    text: String,
    body_start: usize,
    comments: Vec<Range<usize>>,
    maths: Vec<Range<usize>>,
    place: Option<usize>,
    links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
struct Link {
    #[serde(skip_serializing)]
    offsets: Vec<usize>,
    /// Where it leads, which only the page's script reads.
    #[serde(flatten)]
    destination: Members,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RenderedPage {
    path: String,
    title: String,
    tags: Vec<String>,
    source_conflict: Option<String>,
    /// The `data-link` of an `<a>` is its place in `links`.
    html: String,
    links: Vec<Link>,
}

/// The body without its comments, and with a mark for each formula.
struct Prose<'v> {
    markdown: String,
    /// Each is taken when it is shown, so that a text which imitates the marks repeats none.
    formulas: Vec<Option<&'v str>>,
    /// Each stretch that was copied from the page's text, and where it starts in `markdown`.
    copied: Vec<(Range<usize>, usize)>,
}

impl<'v> Prose<'v> {
    fn of(view: &'v PageView) -> Self {
        let comments = view.comments.iter().map(|span| (with_its_line(&view.text, span), false));
        let mut cuts: Vec<_> = comments.chain(view.maths.iter().map(|span| (span.clone(), true))).collect();
        cuts.sort_by_key(|(span, _)| span.start);
        let mut prose = Prose { markdown: String::new(), formulas: Vec::new(), copied: Vec::new() };
        let mut done = view.body_start;
        for (span, is_formula) in cuts {
            if span.start >= done {
                prose.copy(&view.text, done..span.start);
                if is_formula {
                    prose.markdown += &format!("{FORMULA_MARK}{}{FORMULA_MARK}", prose.formulas.len());
                    prose.formulas.push(view.text.get(span.clone()));
                } else if view.text.get(span.end..).is_some_and(|after| after.starts_with(['#', '>', '-']))
                    && !view.text[..span.end].ends_with('\n')
                {
                    // Without the comment before it, the text could open a heading, a quotation or a list.
                    prose.markdown.push('\\');
                }
            }
            done = done.max(span.end);
        }
        prose.copy(&view.text, done..view.text.len());
        prose
    }

    fn copy(&mut self, text: &str, span: Range<usize>) {
        self.copied.push((span.clone(), self.markdown.len()));
        self.markdown += text.get(span).unwrap_or_default();
    }

    /// Where the page's text at `offset`, or the first that is kept after it, is in `markdown`.
    fn offset_of(&self, offset: usize) -> usize {
        match self.copied.get(self.copied.partition_point(|(span, _)| span.end <= offset)) {
            Some((span, start)) => start + offset.saturating_sub(span.start),
            None => self.markdown.len(),
        }
    }
}

/// A comment that fills its lines takes the last line end along, so that no blank line splits a table or a list.
fn with_its_line(text: &str, comment: &Range<usize>) -> Range<usize> {
    let opens_line =
        text.get(..comment.start).is_some_and(|before| before.is_empty() || before.ends_with('\n'));
    let ends_line = text.get(comment.end..).is_some_and(|after| after.starts_with('\n'));
    comment.start..comment.end + usize::from(opens_line && ends_line)
}

pub fn render(view: PageView, visuals: Visuals) -> RenderedPage {
    let prose = Prose::of(&view);
    let mut targets = Vec::new();
    for (number, link) in view.links.iter().enumerate() {
        let in_body = link.offsets.iter().filter(|&&offset| offset >= view.body_start);
        targets.extend(in_body.map(|&offset| (prose.offset_of(offset), number)));
    }
    targets.sort_unstable();
    let place = view.place.filter(|&place| place >= view.body_start).map(|place| prose.offset_of(place));

    let Prose { markdown, mut formulas, .. } = prose;
    let events = TextMergeStream::new(with_links(&markdown, &targets, place).into_iter())
        .flat_map(|event| with_formulas(event, &mut formulas, visuals.usemath));
    let html = html::write(events, html::Manner { visuals, highlighted: html::HIGHLIGHTED });
    let PageView { path, title, tags, source_conflict, links, .. } = view;
    RenderedPage { path, title, tags, source_conflict, html, links }
}

/// The events of `markdown`, in which each link that the wiki knows is a wikilink to its number, and no other
/// leads into the wiki. `targets` has the offset and the number of each, sorted.
fn with_links<'t>(markdown: &'t str, targets: &[(usize, usize)], mut place: Option<usize>) -> Vec<Event<'t>> {
    // The last, since a link's own target follows that of a picture in its label.
    let number_within = |span: &Range<usize>| {
        let (offset, number) = targets[..targets.partition_point(|(offset, _)| *offset < span.end)].last()?;
        (*offset >= span.start).then_some(*number)
    };
    let mut parser = Parser::new_ext(markdown, html::SYNTAX | Options::ENABLE_WIKILINKS).into_offset_iter();
    let mut events = Vec::new();
    // For each link or picture that has started, the event that closes it, if it has tags.
    let mut open: Vec<Option<TagEnd>> = Vec::new();
    while let Some((event, span)) = parser.next() {
        let is_content = matches!(
            event,
            Event::Text(_)
                | Event::Code(_)
                | Event::InlineHtml(_)
                | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_) | Tag::HtmlBlock)
        );
        if is_content && place.take_if(|place| span.end > *place).is_some() {
            events.push(Event::InlineHtml(html::PLACE.into()));
        }
        match &event {
            Event::Start(
                tag
                @ (Tag::Link { link_type, dest_url, id, .. } | Tag::Image { link_type, dest_url, id, .. }),
            ) => {
                let is_wikilink = matches!(link_type, LinkType::WikiLink { .. });
                let is_external = *link_type == LinkType::Email || url::Url::parse(dest_url).is_ok();
                if is_external && !is_wikilink {
                    open.push(Some(tag.to_end()));
                    events.push(event);
                    continue;
                }
                let definition = parser.reference_definitions().get(id).map(|definition| &definition.span);
                match number_within(definition.unwrap_or(&span)) {
                    Some(number) if open.is_empty() => {
                        open.push(Some(TagEnd::Link));
                        events.push(Event::Start(Tag::Link {
                            link_type: LinkType::WikiLink { has_pothole: false },
                            dest_url: number.to_string().into(),
                            title: "".into(),
                            id: "".into(),
                        }));
                    }
                    // Brackets that the wiki takes for no link, as in `a[[1]]`, are shown as they are written.
                    None if is_wikilink => {
                        skip_to_end(&mut parser);
                        events.push(Event::Text(markdown[span].into()));
                    }
                    _ => open.push(None),
                }
            }
            Event::End(TagEnd::Link | TagEnd::Image) => events.extend(open.pop().flatten().map(Event::End)),
            _ => events.push(event),
        }
    }
    events
}

/// Passes over the rest of the element that has just started.
fn skip_to_end(parser: &mut OffsetIter<'_>) {
    let mut depth = 1;
    while depth > 0
        && let Some((event, _)) = parser.next()
    {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
}

/// `event`, with its formulas in the place of their marks. One that is not to be drawn is shown as it is written.
fn with_formulas<'t>(event: Event<'t>, formulas: &mut [Option<&'t str>], is_drawn: bool) -> Vec<Event<'t>> {
    let (Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text)) = &event else {
        return vec![event];
    };
    if !text.contains(FORMULA_MARK) {
        return vec![event];
    }
    let mut events = Vec::new();
    let mut words = String::new();
    for (at, piece) in text.split(FORMULA_MARK).enumerate() {
        let number = piece.parse::<usize>().ok().filter(|_| at % 2 == 1);
        match number.and_then(|number| formulas.get_mut(number)?.take()) {
            Some(formula) if is_drawn && matches!(event, Event::Text(_)) => {
                events.push(Event::Text(std::mem::take(&mut words).into()));
                events.push(drawn(formula));
            }
            formula => words += formula.unwrap_or(piece),
        }
    }
    events.push(match event {
        Event::Code(_) => Event::Code(words.into()),
        Event::Html(_) => Event::Html(words.into()),
        _ => Event::Text(words.into()),
    });
    events
}

fn drawn(formula: &str) -> Event<'_> {
    let source = formula.trim().trim_matches('$');
    if !formula.starts_with("$$") {
        return Event::InlineMath(source.into());
    }
    // In a quotation, each line after the first starts with its `>`.
    let lines: Vec<_> = source.lines().map(|line| line.trim_start_matches(['>', ' '])).collect();
    Event::DisplayMath(lines.join("\n").into())
}
