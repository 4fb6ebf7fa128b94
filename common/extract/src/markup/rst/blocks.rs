//! Titles, paragraphs, lists and the other blocks that their shape alone defines.

use super::Reader;
use super::explicit::normal_name;
use super::lines::{
    adornment, bullet, dedented, enumerator, field, hanging, indent, indented, options, unbroken, width,
};
use crate::markup::{MAX_NESTING, bold, definition, item, labelled, too_deep};
use crate::model::numerals::{LOWER_LATIN, Numerals, UPPER_LATIN};
use crate::model::{Block, Inline, Label, words};

/// Fields that steer Sphinx, and are not shown.
const SETTINGS: [&str; 7] = [
    "orphan",
    "tocdepth",
    "nosearch",
    "no-search",
    "nocomments",
    "meta",
    "html_theme.sidebar_secondary.remove",
];

impl Reader {
    pub(super) fn blocks(&mut self, mut lines: &[&str]) -> Vec<Block> {
        let mut blocks = Vec::new();
        if self.nesting > MAX_NESTING {
            self.failure = Some(too_deep());
        }
        self.nesting += 1;
        while !lines.is_empty() && self.failure.is_none() {
            let taken = if lines[0].is_empty() { 1 } else { self.block(lines, &mut blocks) };
            lines = &lines[taken..];
        }
        self.nesting -= 1;
        blocks
    }

    /// Reads the block that `lines` start with, and gives the number of lines that it takes. So do the others here.
    fn block(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> usize {
        let line = lines[0];
        if line == ".." || line.starts_with(".. ") || line.starts_with("__ ") {
            return self.explicit(lines, blocks);
        }
        if let Some(taken) = self.title(lines, blocks) {
            return taken;
        }
        self.pending_labels.clear();
        let next = lines.get(1).copied().unwrap_or_default();
        if line.starts_with(' ') {
            return self.quotation(lines, blocks);
        }
        if let Some(taken) = self.table(lines, blocks) {
            return taken;
        }
        if let Some(text) = bullet(line) {
            let body = item_body(text, lines);
            blocks.push(item(Label::Bullet, self.blocks(&body)));
            return body.len();
        }
        if starts_numbered_item(lines) {
            return self.numbered_list(lines, blocks);
        }
        if let Some((name, text)) = field(line) {
            let body = hanging(text, lines, usize::MAX);
            if !SETTINGS.contains(&name.split(' ').next().unwrap_or_default()) {
                blocks.push(item(Label::Bullet, labelled(self.inline(name), self.blocks(&body))));
            }
            return body.len();
        }
        if let Some((names, text)) =
            options(line).filter(|(_, text)| !text.is_empty() || next.starts_with(' '))
        {
            let body = hanging(text, lines, usize::MAX);
            blocks.push(definition(vec![Inline::code(names)], self.blocks(&body)));
            return body.len();
        }
        if line == ">>>" || line.starts_with(">>> ") {
            let session = &lines[..unbroken(lines)];
            blocks.push(Block::Code { language: "pycon".to_owned(), text: session.join("\n") });
            return session.len();
        }
        if line == "|" || line.starts_with("| ") {
            return self.line_block(lines, blocks);
        }
        if line.len() >= 4 && adornment(line).is_some() && next.is_empty() {
            return 1;
        }
        // An indented line right below is a definition, unless the author only forgot the blank before a listing.
        if next.starts_with(' ') && !line.ends_with("::") {
            let body = dedented(&lines[1..=indented(&lines[1..])], usize::MAX);
            blocks.push(definition(bold(self.inline(line)), self.blocks(&body)));
            return 1 + body.len();
        }
        self.paragraph(lines, blocks)
    }

    fn title(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> Option<usize> {
        let is_long_enough =
            |text: &str, line: &str| line.len() >= text.trim().chars().map(width).sum::<usize>().min(4);
        let (text, mark, has_overline) = match lines {
            [over, text, under, ..] if over == under && adornment(over).is_some() && !text.is_empty() => {
                (is_long_enough(text, over).then_some(text.trim())?, adornment(over)?, true)
            }
            [text, under, ..]
                if !text.starts_with(' ') && bullet(text).is_none() && adornment(text).is_none() =>
            {
                let mark = adornment(under)?;
                (is_long_enough(text, under).then_some(*text)?, mark, false)
            }
            _ => return None,
        };
        if !self.title_styles.contains(&(mark, has_overline)) {
            self.title_styles.push((mark, has_overline));
        }
        let level = self.title_styles.iter().position(|style| *style == (mark, has_overline))? + 1;
        let mut text = self.inline(text);
        let title = words(&text).trim().to_owned();
        for label in self.pending_labels.drain(..).chain([normal_name(&title)]) {
            self.found.titles.insert(label, title.clone());
        }
        self.title.get_or_insert(title);
        self.found.top_sections += usize::from(level == 1);
        if let Some(number) = self.section_number(level) {
            text.insert(0, Inline::plain(number));
        }
        blocks.push(Block::Heading { level: level + self.title_offset, text });
        Some(if has_overline { 3 } else { 2 })
    }

    /// The number that `sectnum` gives a section. A lone section at the top is the document, and has none.
    fn section_number(&mut self, level: usize) -> Option<String> {
        let numbering = self.known.numbering.as_ref()?;
        let level = level - usize::from(self.known.top_sections == 1);
        self.section_numbers.resize(level, 0);
        let number = self.section_numbers.last_mut()?;
        *number = if level == 1 && *number == 0 { numbering.start } else { number.saturating_add(1) };
        let numbers: Vec<_> = self.section_numbers.iter().map(u32::to_string).collect();
        (level <= numbering.depth)
            .then(|| format!("{}{}{} ", numbering.prefix, numbers.join("."), numbering.suffix))
    }

    fn quotation(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> usize {
        let body = dedented(&lines[..indented(lines)], usize::MAX);
        let quoted = self.blocks(&body);
        // Lists and tables are indented for the look of it.
        if quoted.iter().any(|block| matches!(block, Block::Paragraph(_))) {
            blocks.push(Block::Quote(quoted));
        } else {
            blocks.extend(quoted);
        }
        body.len()
    }

    fn numbered_list(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> usize {
        let mut taken = 0;
        let mut count = (Numerals::Decimal(1), 0);
        while starts_numbered_item(&lines[taken..]) {
            let Some((label, text)) = enumerator(lines[taken]) else { break };
            count = match label.trim_matches(['(', ')', '.']) {
                "#" => (count.0, count.1 + 1),
                ordinal => counted(ordinal),
            };
            let body = item_body(text, &lines[taken..]);
            let label = label.replace('#', &count.0.format(count.1));
            blocks.push(item(Label::Text(label), self.blocks(&body)));
            taken += body.len();
        }
        taken
    }

    fn line_block(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> usize {
        let taken = lines.iter().take_while(|line| line.starts_with(['|', ' '])).count();
        let mut text = Vec::new();
        for line in lines[..taken].chunk_by(|_, next| next.starts_with(' ')) {
            text.extend(self.inline(line.join("\n")[1..].trim()));
            text.push(Inline::plain("\n"));
        }
        blocks.push(Block::Paragraph(text));
        taken
    }

    fn paragraph(&mut self, lines: &[&str], blocks: &mut Vec<Block>) -> usize {
        let taken = lines.iter().take_while(|line| !line.is_empty() && !line.starts_with(' ')).count();
        let text = lines[..taken].join("\n");
        let Some(lead) = text.strip_suffix("::").filter(|lead| !lead.ends_with('\\')) else {
            blocks.push(Block::Paragraph(self.inline(&text)));
            return taken;
        };
        let keeps_colon = lead.ends_with(|c: char| !c.is_whitespace());
        blocks.push(Block::Paragraph(self.inline(if keeps_colon { &text[..=lead.len()] } else { lead })));
        let start = taken + lines[taken..].iter().take_while(|line| line.is_empty()).count();
        let rest = &lines[start..];
        // A listing is indented, or each of its lines starts with the same mark.
        let length =
            match rest.first().and_then(|line| line.chars().next()).filter(char::is_ascii_punctuation) {
                Some(_) if rest[0].starts_with(".. ") => 0,
                Some(mark) => rest.iter().take_while(|line| line.starts_with(mark)).count(),
                None => indented(rest),
            };
        let text = dedented(&rest[..length], usize::MAX).join("\n");
        blocks.push(Block::Code { language: self.language.clone(), text });
        start + length
    }
}

/// The lines of an item whose first line has `text` after its marker.
fn item_body<'t>(text: &'t str, lines: &[&'t str]) -> Vec<&'t str> {
    let marker = lines[0][..lines[0].len() - text.len()].chars().count();
    hanging(text, lines, if text.is_empty() { usize::MAX } else { marker + indent(text) })
}

/// The second line tells an item from a paragraph that starts with `A. Einstein`.
fn starts_numbered_item(lines: &[&str]) -> bool {
    lines.first().is_some_and(|line| enumerator(line).is_some())
        && lines
            .get(1)
            .is_none_or(|next| next.is_empty() || next.starts_with(' ') || enumerator(next).is_some())
}

/// How an item that is numbered `ordinal` counts, and its place in that count.
fn counted(ordinal: &str) -> (Numerals, u32) {
    if let Ok(number) = ordinal.parse::<u16>() {
        return (Numerals::Decimal(1), number.into());
    }
    let kinds = if ordinal.len() > 1 || ordinal.eq_ignore_ascii_case("i") {
        [Numerals::LowerRoman, Numerals::UpperRoman]
    } else {
        [Numerals::Alphabetic(LOWER_LATIN), Numerals::Alphabetic(UPPER_LATIN)]
    };
    let mut places = (1..100).flat_map(|number| kinds.map(|kind| (kind, number)));
    places.find(|(kind, number)| kind.format(*number) == ordinal).unwrap_or((Numerals::Decimal(1), 0))
}
