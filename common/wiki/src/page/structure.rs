//! The one parse of a page's Markdown: its headings, links, tags, code, formulas and comments.
//!
//! Code, formulas and comments hold no heading, tag or link that a reader can follow.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::comments::{self, Comment, Rule};
use super::link_syntax::{Form, LinkReader, WrittenLink};
use super::maths::Dollars;
use super::references::LinkKind;
use super::{dialects, loose_links};
use crate::markup::{joined, span_at};

/// For prose that is indented like code.
const MAX_NESTING: usize = 8;
/// A backtick in a comment changes what is code, and so where later comments are. Each round settles one more.
const MAX_COMMENT_ROUNDS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Usual,
    /// As in MDX, and in a comment, whose indentation means nothing.
    WithoutIndentedCode,
    /// For strangers. Whatever any renderer takes for a comment or a link is one, and the layout is kept.
    Cautious,
}

pub(super) struct RawHeading {
    pub span: Range<usize>,
    pub level: u8,
    pub text: String,
}

#[derive(Default)]
pub(crate) struct Structure {
    pub(super) headings: Vec<RawHeading>,
    pub links: Vec<WrittenLink>,
    /// Each without its `#`.
    pub(super) tags: Vec<Range<usize>>,
    /// Top-level blocks, and the items and rows of top-level lists and tables.
    pub(super) block_starts: Vec<usize>,
    /// Code, comments and maths are each sorted and apart.
    pub code: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
    pub maths: Vec<Range<usize>>,
    /// The fences in comments are included, and come last.
    pub(super) fences: Vec<Fence>,
    /// Only a cautious reading has the rest: the text that is rendered, and the blocks in the order of their starts.
    pub prose: Vec<Range<usize>>,
    pub blocks: Vec<Block>,
}

/// A fenced code block.
#[derive(Debug)]
pub(crate) struct Fence {
    pub start: usize,
    /// In lower case.
    pub language: String,
    /// The fence's content, without the marks of the quotes and lists around it.
    pub lines: Vec<Range<usize>>,
}

pub(crate) struct Block {
    pub kind: BlockKind,
    pub span: Range<usize>,
}

#[derive(PartialEq)]
pub(crate) enum BlockKind {
    Paragraph,
    Heading(u8),
    Item,
    Row,
    /// With its info string.
    Fence(String),
    /// With its name.
    Footnote(String),
}

impl Structure {
    /// Offsets are into `text`, whose Markdown begins at `start`.
    pub(super) fn of(text: &str, start: usize) -> Structure {
        let mut found = read(&text[start..], Reading::Usual, 0);
        let maths = &found.maths;
        found.links.retain(|link| span_at(maths, link.whole.start).is_none());
        found.mapped(|offset| start + offset)
    }

    /// Reads `body` so that no link or comment is missed, at the cost of taking some text for one.
    pub fn cautious(body: &str, is_mdx: bool) -> Structure {
        // MDX has no indented code, as prose that is itself indented has none.
        let mut found = read(body, Reading::Cautious, usize::from(is_mdx));
        found.blocks.sort_by_key(|block| block.span.start);
        Structure { prose: joined(found.prose), ..found }
    }

    /// Adds to a cautious reading of `body` the links that CommonMark does not know, and sorts them all.
    pub fn add_loose_links(&mut self, body: &str) {
        let skipped = joined([&self.code[..], &self.comments].concat());
        let loose = loose_links::find(body, &skipped, &self.links).into_iter();
        let is_rendered = |link: &WrittenLink| span_at(&self.prose, link.whole.start).is_some();
        self.links.extend(loose.filter(|link| link.form == Form::Definition || is_rendered(link)));
        self.links.sort_by_key(|link| link.whole.start);
    }

    /// A level-1 heading is the title if it is the only one, or if it opens the page.
    pub(super) fn title(&self) -> Option<String> {
        let mut top = self.headings.iter().filter(|heading| heading.level == 1);
        let first = top.next()?;
        let opens = self.block_starts.first() == Some(&first.span.start);
        let (title, _) = super::headings::split_id(&first.text);
        ((opens || top.next().is_none()) && !title.is_empty()).then(|| title.to_owned())
    }

    fn mapped(mut self, map: impl Fn(usize) -> usize) -> Structure {
        let map_span = |span: Range<usize>| map(span.start)..map(span.end);
        let lists = [&mut self.tags, &mut self.code, &mut self.comments, &mut self.maths, &mut self.prose];
        let headings = self.headings.iter_mut().map(|heading| &mut heading.span);
        let blocks = self.blocks.iter_mut().map(|block| &mut block.span);
        let lines = self.fences.iter_mut().flat_map(|fence| &mut fence.lines);
        for span in lists.into_iter().flatten().chain(headings).chain(blocks).chain(lines) {
            *span = map_span(span.clone());
        }
        for start in self.block_starts.iter_mut().chain(self.fences.iter_mut().map(|fence| &mut fence.start))
        {
            *start = map(*start);
        }
        Structure { links: self.links.into_iter().map(|link| link.mapped(map_span)).collect(), ..self }
    }
}

fn read(body: &str, reading: Reading, nesting: usize) -> Structure {
    let mut found = Pass::over(body, reading, nesting);
    if !comments::may_be_in(body) {
        return found;
    }
    let mut hidden: Vec<Comment> = Vec::new();
    for round in 1..=MAX_COMMENT_ROUNDS {
        let next = comments::find(body, &found.code, Rule::Markdown);
        if next.iter().map(|comment| &comment.span).eq(hidden.iter().map(|comment| &comment.span)) {
            break;
        }
        hidden = next;
        found = Pass::over(&comments::blanked(body, &hidden), reading, nesting);
        if round == MAX_COMMENT_ROUNDS && reading == Reading::Cautious {
            found.comments.push(0..body.len());
        }
    }
    if reading == Reading::Cautious {
        hidden.extend(comments::find(body, &found.code, Rule::Template));
        // What opens another dialect's comment may be plain text, and seem to close in the middle of one of HTML.
        if hidden.iter().any(|comment| !body[comment.span.clone()].starts_with("<!--")) {
            hidden.extend(comments::find(body, &found.code, Rule::Html));
        }
    } else if nesting < MAX_NESTING {
        // Text that is commented out may come back, so its links must follow a move.
        for content in hidden.iter().map(|comment| comment.content.clone()) {
            if body[content.clone()].contains(['[', '<', '`', '~']) {
                let within = Pass::over(&body[content.clone()], Reading::WithoutIndentedCode, nesting + 1);
                let within = within.mapped(|offset| content.start + offset);
                found.fences.extend(within.fences);
                found
                    .links
                    .extend(within.links.into_iter().map(|link| WrittenLink { is_dormant: true, ..link }));
            }
        }
    }
    found.comments.extend(hidden.into_iter().map(|comment| comment.span));
    Structure { comments: joined(found.comments), ..found }
}

/// One run of the Markdown parser.
struct Pass<'t> {
    body: &'t str,
    reading: Reading,
    nesting: usize,
    found: Structure,
    links: LinkReader<'t>,
    dollars: Dollars,
    heading: Option<RawHeading>,
    depth: usize,
    /// Where the latest block with text in it starts.
    block_start: usize,
    in_code: bool,
    fence: Option<Fence>,
    after_admonition: bool,
    /// The text so far has had something of another dialect than CommonMark, whose content may be indented.
    has_dialect: bool,
}

impl<'t> Pass<'t> {
    fn over(body: &str, reading: Reading, nesting: usize) -> Structure {
        let (body, has_jsx) = dialects::masked(body);
        let mut pass = Pass {
            body: &body,
            reading: if has_jsx && reading == Reading::Usual {
                Reading::WithoutIndentedCode
            } else {
                reading
            },
            nesting,
            found: Structure::default(),
            links: LinkReader::new(&body),
            dollars: Dollars::default(),
            heading: None,
            depth: 0,
            block_start: 0,
            in_code: false,
            fence: None,
            after_admonition: false,
            has_dialect: has_jsx || nesting > 0,
        };
        let options = Options::ENABLE_TABLES | Options::ENABLE_WIKILINKS | Options::ENABLE_FOOTNOTES;
        let mut events = Parser::new_ext(&body, options).into_offset_iter();
        while let Some((event, span)) = events.next() {
            pass.links.note(&event, span.clone(), events.reference_definitions());
            pass.note(event, span);
        }
        pass.found.code = joined(pass.found.code);
        for span in dialects::hugo_targets(&body, &pass.found.code) {
            let form = Form::Attribute { is_media: false };
            pass.links.found.push(WrittenLink::at(&body, span, LinkKind::Wiki, form));
        }
        pass.links.note_unused(events.reference_definitions());
        pass.finish()
    }

    fn note(&mut self, event: Event<'_>, span: Range<usize>) {
        match event {
            Event::Start(tag) => {
                if self.depth == 0 || (self.depth == 1 && matches!(tag, Tag::Item | Tag::TableRow)) {
                    self.found.block_starts.push(span.start);
                }
                self.depth += 1;
                self.start(tag, span);
            }
            Event::End(tag) => {
                self.depth -= 1;
                self.after_admonition =
                    tag == TagEnd::Paragraph && dialects::opens_admonition(&self.body[span]);
                self.in_code = false;
                self.found.fences.extend(self.fence.take());
                if let TagEnd::Heading(_) = tag {
                    self.found.headings.extend(self.heading.take());
                }
            }
            Event::Text(words) if !self.in_code => {
                self.add_to_heading(&words);
                self.found.tags.extend(dialects::inline_tags(self.body, span.clone()));
                self.dollars.note(
                    self.body,
                    span.clone(),
                    self.links.innermost().unwrap_or(self.block_start),
                );
                self.add_prose(span);
            }
            Event::Text(_) => {
                if let Some(fence) = &mut self.fence {
                    fence.lines.push(span);
                }
            }
            Event::Code(words) => {
                self.add_to_heading(&words);
                self.found.code.push(span);
            }
            Event::Html(_) | Event::InlineHtml(_) | Event::FootnoteReference(_) => self.add_prose(span),
            Event::SoftBreak | Event::HardBreak => self.add_to_heading(" "),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, span: Range<usize>) {
        if matches!(tag, Tag::Paragraph | Tag::Heading { .. } | Tag::Item | Tag::TableCell) {
            self.block_start = span.start;
        }
        self.in_code = matches!(tag, Tag::CodeBlock(_));
        if self.reading == Reading::Cautious && matches!(tag, Tag::Paragraph | Tag::HtmlBlock) {
            self.has_dialect |= dialects::may_hold_indented_prose(&self.body[span.clone()]);
        }
        match tag {
            Tag::Paragraph => self.add_block(BlockKind::Paragraph, span),
            Tag::Item => self.add_block(BlockKind::Item, span),
            Tag::TableRow | Tag::TableHead => self.add_block(BlockKind::Row, span),
            Tag::Heading { level, .. } => {
                self.heading =
                    Some(RawHeading { span: span.clone(), level: level as u8, text: String::new() });
                self.add_block(BlockKind::Heading(level as u8), span);
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.found.code.push(span.clone());
                let language = info.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
                self.fence = Some(Fence { start: span.start, language, lines: Vec::new() });
                if self.reading == Reading::Cautious {
                    self.add_block(BlockKind::Fence(info.into_string()), span);
                }
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => {
                let is_prose = match self.reading {
                    Reading::Usual => self.after_admonition,
                    Reading::WithoutIndentedCode => true,
                    Reading::Cautious => !self.is_surely_code(&span),
                };
                if is_prose && self.nesting < MAX_NESTING {
                    self.indented_prose(span);
                } else if !is_prose || self.reading != Reading::Cautious {
                    self.found.code.push(span);
                }
            }
            Tag::FootnoteDefinition(name) if self.reading == Reading::Cautious => {
                let mark = self.body[span.clone()].find("]:").map_or(0, |at| at + 2);
                self.add_prose(span.start..span.start + mark);
                self.add_block(BlockKind::Footnote(name.into_string()), span);
            }
            _ => {}
        }
    }

    /// Whether an indented block is code to every renderer, and has nothing that could be a link, a comment or a template's tag.
    fn is_surely_code(&self, block: &Range<usize>) -> bool {
        let marks = [
            "](", "[[", "][", "]:", "href", "<!--", "%%", "{%", "{#", "{/*", "{{ ", "{{-", "{{/", "{{<",
            "{{!",
        ];
        let block = &self.body[block.clone()];
        self.depth == 1 && !self.has_dialect && !marks.iter().any(|mark| block.contains(mark))
    }

    fn add_to_heading(&mut self, words: &str) {
        if let Some(heading) = &mut self.heading {
            heading.text.extend(words.split(comments::FILLER));
        }
    }

    fn add_prose(&mut self, span: Range<usize>) {
        if self.reading == Reading::Cautious {
            self.found.prose.push(span);
        }
    }

    fn add_block(&mut self, kind: BlockKind, span: Range<usize>) {
        if self.reading == Reading::Cautious {
            self.found.blocks.push(Block { kind, span });
        }
    }

    /// Reads a block that CommonMark takes for code, and MkDocs or MDX for Markdown.
    fn indented_prose(&mut self, block: Range<usize>) {
        // For each line: where it starts in `prose`, and in the body.
        let (mut prose, mut starts, mut end) = (String::new(), vec![(0, block.start)], block.start);
        for line in self.body[block].split_inclusive('\n') {
            let unindented = line.strip_prefix("    ").or_else(|| line.strip_prefix('\t')).unwrap_or(line);
            end += line.len();
            starts.push((prose.len(), end - unindented.len()));
            prose += unindented;
        }
        let in_body = |offset: usize| {
            let (in_prose, in_body) = starts[starts.partition_point(|(start, _)| *start <= offset) - 1];
            in_body + offset - in_prose
        };
        let nested = Pass::over(&prose, self.reading, self.nesting + 1).mapped(in_body);
        self.links.found.extend(nested.links);
        self.found.code.extend(nested.code);
        self.found.fences.extend(nested.fences);
        self.found.maths.extend(nested.maths);
        self.found.prose.extend(nested.prose);
        self.found.blocks.extend(nested.blocks);
    }

    fn finish(self) -> Structure {
        let Pass { body, mut found, links, dollars, .. } = self;
        found.maths.extend(dollars.formulas(body));
        let maths = joined(found.maths);
        // A line of `=` in a formula underlines nothing.
        let is_in_formula =
            |span: &Range<usize>| span_at(&maths, span.start).is_some_and(|formula| formula.end >= span.end);
        found.headings.retain(|heading| !is_in_formula(&heading.span));
        found.tags.retain(|tag| span_at(&maths, tag.start).is_none());
        Structure { links: links.found, maths, ..found }
    }
}
