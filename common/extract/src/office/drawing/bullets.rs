//! Bullets and automatic numbers.

use roxmltree::Node;

use super::text_style::{LEVELS, ParagraphStyle};
use crate::model::numerals::{self, Numerals};
use crate::model::{Label, symbols};
use crate::xml::{attribute, name, number};

#[derive(Debug, Clone, PartialEq)]
pub enum Bullet {
    None,
    Character(String),
    Picture,
    Number { scheme: String, start: u32 },
}

impl Bullet {
    /// `property` is any child of a paragraph's properties.
    pub fn read(property: Node<'_, '_>) -> Option<Bullet> {
        let text = |key| attribute(property, key).unwrap_or_default().to_owned();
        Some(match name(property) {
            "buNone" => Bullet::None,
            "buChar" => Bullet::Character(text("char")),
            "buBlip" => Bullet::Picture,
            "buAutoNum" => {
                Bullet::Number { scheme: text("type"), start: number(property, "startAt").unwrap_or(1) }
            }
            _ => return None,
        })
    }
}

/// For each level of one shape's text: the bullet of its last paragraph, and how many in a row have had it.
#[derive(Default)]
pub struct Numbering([(Option<Bullet>, u32); LEVELS]);

impl Numbering {
    /// What stands before the next paragraph. Any other kind of paragraph at a level or above it ends its count.
    pub fn label(&mut self, level: usize, style: &ParagraphStyle) -> Option<Label> {
        self.0[level + 1..].fill((None, 0));
        let has_parent = self.0[..level].iter().any(|(_, count)| *count > 0);
        let (bullet, count) = &mut self.0[level];
        if *bullet != style.bullet {
            bullet.clone_from(&style.bullet);
            *count = 0;
        }
        *count += 1;
        match &style.bullet {
            // Indented text belongs to what is above it, which only a list can say.
            None | Some(Bullet::None) => has_parent.then_some(Label::Bullet),
            Some(Bullet::Picture) => Some(Label::Bullet),
            Some(Bullet::Character(sign)) => {
                Some(symbols::bullet(style.bullet_font.as_deref().unwrap_or_default(), sign))
            }
            Some(Bullet::Number { scheme, start }) => {
                Some(Label::Text(numbered(scheme, start.saturating_add(*count - 1))))
            }
        }
    }

    /// An empty paragraph shows no number, and takes none.
    pub fn skip(&mut self, level: usize, style: &ParagraphStyle) {
        if !matches!(style.bullet, Some(Bullet::Number { .. })) {
            self.label(level, style);
        }
    }
}

/// The schemes by how their names start. The first that fits counts.
const NUMERALS: [(&str, Numerals); 18] = [
    ("alphaLc", Numerals::Letters(numerals::LOWER_LATIN)),
    ("alphaUc", Numerals::Letters(numerals::UPPER_LATIN)),
    ("romanLc", Numerals::LowerRoman),
    ("romanUc", Numerals::UpperRoman),
    ("circleNumWdBlack", Numerals::Signs("❶❷❸❹❺❻❼❽❾❿")),
    ("circleNum", Numerals::Signs(numerals::CIRCLED)),
    ("arabicDb", Numerals::Digits(numerals::FULL_WIDTH)),
    ("arabic1", Numerals::Letters(numerals::ARABIC_LETTERS)),
    ("arabic2", Numerals::Letters(numerals::ARABIC_ABJAD)),
    ("ea1Ch", Numerals::Chinese),
    ("ea1JpnChs", Numerals::Chinese),
    ("ea1JpnKor", Numerals::Digits(numerals::CHINESE_DIGITS)),
    ("hebrew", Numerals::Letters(numerals::HEBREW_LETTERS)),
    ("thaiAlpha", Numerals::Letters(numerals::THAI_LETTERS)),
    ("thaiNum", Numerals::Digits(numerals::THAI_DIGITS)),
    ("hindiNum", Numerals::Digits(numerals::HINDI_DIGITS)),
    ("hindiAlpha1", Numerals::Letters("कखगघङचछजझञटठडढणतथदधनपफबभमयरलवशषसह")),
    ("hindiAlpha", Numerals::Letters("अआइईउऊऋऌऍऎएऐऑऒओऔ")),
];

fn numbered(scheme: &str, number: u32) -> String {
    let numerals = NUMERALS.iter().find(|(start, _)| scheme.starts_with(start));
    let number = numerals.map_or(Numerals::Decimal(1), |(_, numerals)| *numerals).format(number);
    match scheme {
        _ if scheme.ends_with("ParenBoth") => format!("({number})"),
        _ if scheme.ends_with("ParenR") => format!("{number})"),
        _ if scheme.ends_with("Minus") => format!("{number}-"),
        _ if scheme.ends_with("Plain") => number,
        _ if scheme.ends_with("DbPeriod") => format!("{number}．"),
        _ => format!("{number}."),
    }
}
