//! The labels of numbered paragraphs. A file stores none: Word counts them as it lays the text out.

use std::collections::HashMap;
use std::rc::Rc;

use common::text::prefix_chars;
use roxmltree::Node;

use super::styles::{ParagraphFormat, RunFormat, Styles};
use super::{count, switch};
use crate::model::numerals::{self, Numerals};
use crate::model::{Label, Warnings, symbols};
use crate::xml::{attribute, children, descendants, number, value};

const LEVELS: usize = 9;
/// Word's limit on a label's pattern.
const MAX_PATTERN_CHARS: usize = 255;

#[derive(Clone)]
pub struct Numbering {
    lists: HashMap<u32, List>,
    /// By definition, since all lists of one definition count together: the last number at each level.
    counters: HashMap<u32, [Option<u32>; LEVELS]>,
}

/// A `num`: a definition, with what this list changes in it.
#[derive(Clone)]
struct List {
    definition: u32,
    levels: [Option<Rc<Level>>; LEVELS],
    /// The number at which each level starts again, the first time that this list uses it.
    restarts: [Option<u32>; LEVELS],
}

struct Level {
    format: Format,
    /// Such as `%1.%2`.
    pattern: String,
    start: u32,
    /// The count starts again after an item of one of this many top levels.
    restarts_after: Option<u32>,
    /// Whether it shows the levels above it in digits, as in "Article IV" and "Section 4.01".
    is_legal: bool,
    style: Option<String>,
    run: RunFormat,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Format {
    Counted(Numerals),
    Bullet,
    None,
    /// A way of counting that is given in digits, by its name.
    Other(String),
}

impl Numbering {
    pub fn read(root: Node<'_, '_>, styles: &Styles) -> Numbering {
        let by_id = |tag, id| -> HashMap<u32, Node<'_, '_>> {
            children(root, tag).filter_map(|node| Some((number(node, id)?, node))).collect()
        };
        let (definitions, lists) = (by_id("abstractNum", "abstractNumId"), by_id("num", "numId"));
        let levels_by_definition: HashMap<_, _> =
            definitions.iter().map(|(id, node)| (*id, levels(*node))).collect();
        // A definition may only point at a list style, whose list has the levels.
        let linked = |definition: u32| {
            let list = styles.list_of(value(*definitions.get(&definition)?, &["numStyleLink"])?)?;
            count(*lists.get(&list)?, "abstractNumId")
        };
        let list = |node: Node<'_, '_>| {
            let named = count(node, "abstractNumId")?;
            let definition = linked(named).unwrap_or(named);
            let mut list = List {
                definition,
                levels: levels_by_definition.get(&definition)?.clone(),
                restarts: [None; LEVELS],
            };
            for change in children(node, "lvlOverride") {
                let Some(at) = number::<usize>(change, "ilvl").filter(|at| *at < LEVELS) else { continue };
                list.restarts[at] = count(change, "startOverride");
                if let Some(level) = children(change, "lvl").next() {
                    list.levels[at] = Some(Rc::new(Level::read(level)));
                }
            }
            Some(list)
        };
        let lists = lists.iter().filter_map(|(id, node)| Some((*id, list(*node)?))).collect();
        Numbering { lists, counters: HashMap::new() }
    }

    /// Counts a paragraph, and gives its level and its label if it shows one.
    pub fn next(&mut self, paragraph: &ParagraphFormat, warnings: &mut Warnings) -> Option<(usize, Label)> {
        let list = self.lists.get_mut(&paragraph.list.filter(|id| *id != 0)?)?;
        let of_style = || {
            let style = paragraph.style.as_deref()?;
            list.levels
                .iter()
                .position(|level| level.as_ref().is_some_and(|it| it.style.as_deref() == Some(style)))
        };
        let depth = paragraph.list_level.map(|depth| depth as usize).or_else(of_style).unwrap_or(0);
        let level = list.levels.get(depth)?.clone()?;
        let counters = self.counters.entry(list.definition).or_default();
        list.advance(counters, depth);
        let label = match level.format {
            _ if level.run.is_hidden() => return None,
            Format::Bullet => symbols::bullet(level.run.font(), &level.pattern),
            _ => Label::Text(list.label(&level, counters, warnings)),
        };
        (!matches!(&label, Label::Text(text) if text.trim().is_empty())).then_some((depth, label))
    }
}

impl List {
    fn advance(&mut self, counters: &mut [Option<u32>; LEVELS], depth: usize) {
        for (at, (counter, level)) in counters.iter_mut().zip(&self.levels).enumerate() {
            let start = level.as_ref().map_or(1, |level| level.start);
            let restarts_after = level.as_ref().and_then(|level| level.restarts_after).unwrap_or(at as u32);
            if at == depth {
                let next = counter.map_or(start, |last| last.saturating_add(1));
                *counter = Some(self.restarts[at].take().unwrap_or(next));
            } else if at < depth && counter.is_none() {
                // A level that was skipped counts as having had its first item.
                *counter = Some(self.restarts[at].take().unwrap_or(start));
            } else if at > depth && (depth as u32) < restarts_after {
                *counter = None;
            }
        }
    }

    fn label(&self, level: &Level, counters: &[Option<u32>; LEVELS], warnings: &mut Warnings) -> String {
        let mut label = level.pattern.clone();
        for (at, (counter, shown)) in counters.iter().zip(&self.levels).enumerate() {
            let place = format!("%{}", at + 1);
            if !label.contains(&place) {
                continue;
            }
            let text = match (counter, shown.as_ref().map(|shown| &shown.format)) {
                (None, _) | (_, None) => String::new(),
                (Some(number), Some(Format::Counted(numerals)))
                    if level.is_legal && !matches!(numerals, Numerals::Decimal(_)) =>
                {
                    number.to_string()
                }
                (Some(number), Some(format)) => format.show(*number, warnings),
            };
            label = label.replace(&place, &text);
        }
        label
    }
}

fn levels(definition: Node<'_, '_>) -> [Option<Rc<Level>>; LEVELS] {
    let mut levels = [const { None }; LEVELS];
    for (place, level) in children(definition, "lvl").enumerate() {
        if let Some(slot) = levels.get_mut(number(level, "ilvl").unwrap_or(place)) {
            *slot = Some(Rc::new(Level::read(level)));
        }
    }
    levels
}

impl Level {
    fn read(node: Node<'_, '_>) -> Level {
        Level {
            format: Format::read(node).unwrap_or(Format::Counted(Numerals::Decimal(1))),
            pattern: prefix_chars(value(node, &["lvlText"]).unwrap_or_default(), MAX_PATTERN_CHARS)
                .to_owned(),
            start: count(node, "start").unwrap_or(0),
            restarts_after: count(node, "lvlRestart"),
            is_legal: switch(node, "isLgl") == Some(true),
            style: value(node, &["pStyle"]).map(str::to_owned),
            run: RunFormat::read(node),
        }
    }
}

impl Format {
    /// The `numFmt` of a level or of a section's notes.
    pub fn read(owner: Node<'_, '_>) -> Option<Format> {
        let node = descendants(owner, "numFmt").next()?;
        // A custom format is stated by example: "001, 002, 003, ...".
        let example = attribute(node, "format").and_then(|examples| examples.split(',').next());
        Some(match example {
            Some(first) if first.trim_start_matches('0') == "1" => {
                Format::Counted(Numerals::Decimal(first.len().min(9)))
            }
            Some("α") => Format::Counted(Numerals::Letters("αβγδεζηθικλμνξοπρστυφχψω")),
            Some("Α") => Format::Counted(Numerals::Letters("ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ")),
            _ => Format::named(attribute(node, "val")?),
        })
    }

    fn named(name: &str) -> Format {
        Format::Counted(match name {
            "bullet" => return Format::Bullet,
            "none" => return Format::None,
            "decimal" | "decimalHalfWidth" => Numerals::Decimal(1),
            "decimalZero" => Numerals::Decimal(2),
            "lowerLetter" => Numerals::Letters(numerals::LOWER_LATIN),
            "upperLetter" => Numerals::Letters(numerals::UPPER_LATIN),
            "lowerRoman" => Numerals::LowerRoman,
            "upperRoman" => Numerals::UpperRoman,
            "ordinal" => Numerals::Ordinal,
            "cardinalText" => Numerals::CardinalWords,
            "ordinalText" => Numerals::OrdinalWords,
            "chicago" => Numerals::Letters("*†‡§"),
            "russianLower" => Numerals::Letters("абвгдежзиклмнопрстуфхцчшщыэюя"),
            "russianUpper" => Numerals::Letters("АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ"),
            "decimalFullWidth" | "decimalFullWidth2" => Numerals::Digits(numerals::FULL_WIDTH),
            "decimalEnclosedCircle" | "decimalEnclosedCircleChinese" => Numerals::Signs(numerals::CIRCLED),
            "decimalEnclosedParen" => Numerals::Signs("⑴⑵⑶⑷⑸⑹⑺⑻⑼⑽⑾⑿⒀⒁⒂⒃⒄⒅⒆⒇"),
            "decimalEnclosedFullstop" => Numerals::Signs("⒈⒉⒊⒋⒌⒍⒎⒏⒐⒑⒒⒓⒔⒕⒖⒗⒘⒙⒚⒛"),
            "chineseCounting"
            | "chineseCountingThousand"
            | "japaneseCounting"
            | "taiwaneseCounting"
            | "taiwaneseCountingThousand" => Numerals::Chinese,
            "ideographDigital" | "taiwaneseDigital" | "japaneseDigitalTenThousand" | "koreanDigital2" => {
                Numerals::Digits(numerals::CHINESE_DIGITS)
            }
            "ideographTraditional" => Numerals::Signs("甲乙丙丁戊己庚辛壬癸"),
            "ideographZodiac" => Numerals::Signs("子丑寅卯辰巳午未申酉戌亥"),
            "ideographEnclosedCircle" => Numerals::Signs("㊀㊁㊂㊃㊄㊅㊆㊇㊈㊉"),
            "aiueo" | "aiueoFullWidth" => Numerals::Signs(
                "アイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワヲン",
            ),
            "iroha" | "irohaFullWidth" => Numerals::Signs(
                "イロハニホヘトチリヌルヲワカヨタレソツネナラムウヰノオクヤマケフコエテアサキユメミシヱヒモセスン",
            ),
            "ganada" => Numerals::Signs("가나다라마바사아자차카타파하"),
            "chosung" => Numerals::Signs("ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ"),
            "koreanDigital" => Numerals::Digits("영일이삼사오육칠팔구"),
            "hebrew1" => Numerals::Hebrew,
            "hebrew2" => Numerals::Signs(numerals::HEBREW_LETTERS),
            "arabicAlpha" => Numerals::Letters(numerals::ARABIC_LETTERS),
            "arabicAbjad" => Numerals::Letters(numerals::ARABIC_ABJAD),
            "thaiNumbers" => Numerals::Digits(numerals::THAI_DIGITS),
            "thaiLetters" => Numerals::Letters(numerals::THAI_LETTERS),
            "hindiNumbers" => Numerals::Digits(numerals::HINDI_DIGITS),
            _ => return Format::Other(name.to_owned()),
        })
    }

    pub fn show(&self, number: u32, warnings: &mut Warnings) -> String {
        match self {
            Format::Counted(numerals) => numerals.format(number),
            Format::Bullet | Format::None => String::new(),
            Format::Other(name) => {
                warnings.name("Numbers in these formats are given in digits", name);
                number.to_string()
            }
        }
    }
}
