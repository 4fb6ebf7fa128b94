//! What a font's codes stand for, and how far each moves the pen.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_interpret::hayro_cmap::BfString;
use hayro::hayro_syntax::object::{Array, Dict, Object, Stream};
use hayro_font::{CharCode, FontCache, FontGlyph, OutlineGlyph, StandardFont};
use regex::bytes::{Captures, Regex};
use skrifa::MetadataProvider;
use unicode_normalization::UnicodeNormalization;

use super::{has_name, text_at};
use crate::model::symbols;

/// Stands for a glyph whose meaning the file does not give.
pub const UNKNOWN: char = '\u{fffd}';

/// In the order that TeX's fonts have them.
const LIGATURES: [&str; 5] = ["ff", "fi", "fl", "ffi", "ffl"];
const ITALIC_FLAG: u32 = 1 << 6;
const BOLD_FLAG: u32 = 1 << 18;

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Face {
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_monospaced: bool,
    pub is_math: bool,
}

#[derive(Clone)]
pub struct Sign {
    pub text: Rc<str>,
    /// In ems. It is negative for text that runs down the page.
    pub advance: f64,
}

pub struct Font<'a> {
    pub face: Face,
    /// The height of its letters at size 1. Only a Type 3 font can have another than 1.
    pub em: f64,
    pub program: hayro_font::Font<'a>,
    dict: Dict<'a>,
    /// The font could not be loaded, and its codes mean nothing in the one that stands in.
    is_lost: bool,
    symbol_family: Option<&'static str>,
    signs: RefCell<HashMap<CharCode, Sign>>,
    /// The embedded font's own table of characters, turned round.
    by_glyph: OnceCell<HashMap<u32, char>>,
    empty_codes: OnceCell<HashSet<u32>>,
}

#[derive(Default)]
pub struct Fonts<'a> {
    settings: InterpreterSettings,
    programs: FontCache<'a>,
    /// By the bytes of their dictionaries, since a font need not be an object with a number.
    loaded: HashMap<&'a [u8], Rc<Font<'a>>>,
}

impl<'a> Fonts<'a> {
    /// A viewer shows Helvetica in place of a font that is missing.
    pub fn get(&mut self, dict: Dict<'a>) -> Option<Rc<Font<'a>>> {
        if let Some(font) = self.loaded.get(dict.data()) {
            return Some(font.clone());
        }
        let InterpreterSettings { font_resolver, cmap_resolver, .. } = &self.settings;
        let program = self.programs.font(&dict, font_resolver, cmap_resolver);
        let is_lost = program.is_none() && has_name(&dict, "Subtype", "Type0");
        let program =
            program.or_else(|| self.programs.standard_font(StandardFont::Helvetica, font_resolver))?;
        let descriptor = descriptor(&dict);
        let name =
            text_at(&dict, "BaseFont").or_else(|| text_at(&descriptor, "FontName")).unwrap_or_default();
        let name = name.rsplit('+').next().unwrap_or_default().to_lowercase().replace(' ', "");
        let font = Rc::new(Font {
            face: face(&name, &descriptor),
            em: type3_em(&dict).unwrap_or(1.0),
            program,
            dict: dict.clone(),
            is_lost,
            symbol_family: symbol_family(&name),
            signs: RefCell::default(),
            by_glyph: OnceCell::new(),
            empty_codes: OnceCell::new(),
        });
        self.loaded.insert(dict.data(), font.clone());
        Some(font)
    }
}

fn descriptor<'a>(font: &Dict<'a>) -> Dict<'a> {
    let descendant = font.get::<Array>("DescendantFonts").and_then(|fonts| fonts.iter::<Dict>().next());
    descendant.as_ref().unwrap_or(font).get("FontDescriptor").unwrap_or_default()
}

fn face(name: &str, descriptor: &Dict) -> Face {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let flags = descriptor.get::<u32>("Flags").unwrap_or(0);
    let is_math = has(&["cmmi", "cmsy", "cmex", "math", "msbm", "txmi", "txsy", "mtmi", "mtsy"]);
    Face {
        is_bold: has(&["bold", "black", "heavy", "demi", "cmbx", "cmb10", "sfbx", "ssbx", "l-medi", "-bd"])
            || flags & BOLD_FLAG != 0
            || descriptor.get::<f64>("FontWeight").is_some_and(|weight| weight >= 700.0),
        is_italic: !is_math && (has(&["ital", "oblique", "cmti", "sfti"]) || flags & ITALIC_FLAG != 0),
        // The flag for a fixed pitch is also set on most CJK fonts and on the fonts of OCR programs.
        is_monospaced: has(&[
            "courier",
            "mono",
            "consol",
            "menlo",
            "monaco",
            "cmtt",
            "sftt",
            "nimbusmon",
            "code",
        ]) && !has(&["monotype", "unicode"]),
        is_math,
    }
}

fn symbol_family(name: &str) -> Option<&'static str> {
    let families = [
        ("wingdings2", "Wingdings 2"),
        ("wingdings3", "Wingdings 3"),
        ("wingdings", "Wingdings"),
        ("webdings", "Webdings"),
        ("symbol", "Symbol"),
    ];
    families.into_iter().find(|(start, _)| name.starts_with(start)).map(|(_, family)| family)
}

/// A Type 3 font has units of its own, so its size is told from its widths where they are far from the usual.
fn type3_em(dict: &Dict) -> Option<f64> {
    let [scale, ..] = dict.get::<[f64; 6]>("FontMatrix")?;
    let widths: Vec<_> =
        dict.get::<Array>("Widths")?.filter_iter::<f64>().filter(|width| *width > 0.0).collect();
    let mean = scale.abs() * widths.iter().sum::<f64>() / widths.len() as f64;
    (mean > 0.0 && !(0.15..1.5).contains(&mean)).then_some(2.0 * mean)
}

impl Font<'_> {
    pub fn sign(&self, code: CharCode) -> Sign {
        let read = || {
            let advance = self.program.code_advance(code);
            let advance = if self.program.is_horizontal() { advance.x } else { advance.y } / 1000.0;
            Sign { text: self.text(code, advance != 0.0).into(), advance }
        };
        self.signs.borrow_mut().entry(code).or_insert_with(read).clone()
    }

    fn text(&self, code: CharCode, has_width: bool) -> String {
        if self.is_lost {
            return UNKNOWN.into();
        }
        let glyph = self.program.glyph(self.program.map_code(code), code);
        let (stated, outline) = match &glyph {
            FontGlyph::Outline(glyph) => (glyph.as_unicode(), Some(glyph)),
            FontGlyph::Type3(glyph) => (glyph.as_unicode(), None),
        };
        let stated = stated.map(|text| match text {
            BfString::Char(c) => c.to_string(),
            BfString::String(text) => text,
        });
        let stated = stated
            .filter(|text| !text.contains(|c: char| c == UNKNOWN || (c.is_control() && !c.is_whitespace())));
        let text = self
            .whole_ligature(code, outline, stated.as_deref())
            .or(stated)
            .or_else(|| self.stands_for_nothing(code).then(String::new))
            .or_else(|| self.by_own_table(outline?).map(String::from))
            .or_else(|| self.by_code(code));
        let text = text.map_or(UNKNOWN.into(), |text| plain(&self.without_symbol_codes(&text), has_width));
        let is_space =
            code == CharCode { value: 32, len: 1 } && outline.is_some_and(|glyph| glyph.outline().is_empty());
        if text.contains(UNKNOWN) && (is_space || outline.is_some_and(|glyph| self.is_blank(glyph))) {
            return if has_width { " " } else { "" }.to_owned();
        }
        text
    }

    /// The letters of a ligature for which the file states only some, or nothing that can be read. The glyph's name
    /// or the font's own table still has them all.
    fn whole_ligature(
        &self,
        code: CharCode,
        outline: Option<&OutlineGlyph>,
        stated: Option<&str>,
    ) -> Option<String> {
        let named = u8::try_from(code.value).ok().and_then(|byte| ligature_letters(&self.glyph_name(byte)?));
        let letters = named.or_else(|| {
            // Turning the table round takes time, so only the letters of the common ligatures ask for it.
            stated.filter(|text| matches!(*text, "f" | "i" | "l" | "ff" | "fi" | "fl"))?;
            let ligature = self.by_own_table(outline?).filter(|c| matches!(c, '\u{fb00}'..='\u{fb04}'))?;
            Some(ligature.nfkc().collect())
        })?;
        let stated = stated.unwrap_or_default().trim();
        (letters.contains(stated) || stated.chars().all(is_private)).then_some(letters)
    }

    /// Where several glyphs make one cluster, some programs give its text to the first, and none to the others.
    fn stands_for_nothing(&self, code: CharCode) -> bool {
        static EMPTY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?-u)<([[:xdigit:]]+)>\s*<>").expect("a valid pattern"));
        let listed = || {
            let map = self.dict.get::<Stream>("ToUnicode")?.decoded_data().ok()?;
            let code = |found: Captures| u32::from_str_radix(str::from_utf8(&found[1]).ok()?, 16).ok();
            Some(EMPTY.captures_iter(&map).filter_map(code).collect())
        };
        self.empty_codes.get_or_init(|| listed().unwrap_or_default()).contains(&code.value)
    }

    /// A glyph that the font lacks has no outline either, but stands for something.
    fn is_blank(&self, glyph: &OutlineGlyph) -> bool {
        let descriptor = descriptor(&self.dict);
        let is_embedded =
            ["FontFile", "FontFile2", "FontFile3"].iter().any(|key| descriptor.contains_key(key));
        is_embedded && glyph.glyph_id().to_u32() != 0 && glyph.outline().is_empty()
    }

    fn by_own_table(&self, glyph: &OutlineGlyph) -> Option<char> {
        let turned_round = || {
            let data = glyph.font_data()?.data;
            let font = skrifa::FontRef::new((*data).as_ref()).ok()?;
            let mut characters = HashMap::default();
            for (code, glyph) in font.charmap().mappings() {
                if let Some(c) = char::from_u32(code).filter(|c| !c.is_control()) {
                    characters.entry(glyph.to_u32()).or_insert(c);
                }
            }
            Some(characters)
        };
        let characters = self.by_glyph.get_or_init(|| turned_round().unwrap_or_default());
        let found = characters.get(&glyph.glyph_id().to_u32()).copied();
        found.filter(|c| self.symbol_family.is_some() || !is_private(*c))
    }

    /// A simple font that names its glyphs by their codes, or not at all, is mostly in the order of ASCII. A name
    /// of any other kind may stand for any sign, so nothing is guessed for it.
    fn by_code(&self, code: CharCode) -> Option<String> {
        let byte = u8::try_from(code.value).ok().filter(|_| !has_name(&self.dict, "Subtype", "Type0"))?;
        if self.symbol_family.is_some() && self.glyph_name(byte).is_none() {
            return char::from_u32(0xf000 + code.value).map(String::from);
        }
        let names_its_code = |name: String| {
            name.trim_start_matches(char::is_alphabetic).parse() == Ok(byte)
                || name.to_lowercase().get(1..) == Some(&format!("{byte:02x}"))
        };
        if !self.glyph_name(byte).is_none_or(names_its_code) {
            return None;
        }
        // TeX's bitmap fonts have their ligatures at one of two places.
        match byte {
            11..=15 | 27..=31 if has_name(&self.dict, "Subtype", "Type3") => {
                Some(LIGATURES[usize::from(byte % 16 - 11)].to_owned())
            }
            b' '..=b'~' | 0xc0.. => Some(char::from(byte).into()),
            _ => None,
        }
    }

    fn glyph_name(&self, code: u8) -> Option<String> {
        let mut next = 0;
        for item in self.dict.get::<Dict>("Encoding")?.get::<Array>("Differences")?.filter_iter::<Object>() {
            match item {
                Object::Number(first) => next = first.as_i64(),
                Object::Name(name) if next == i64::from(code) => return Some(name.as_str().to_owned()),
                _ => next = next.saturating_add(1),
            }
        }
        None
    }

    fn without_symbol_codes<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.symbol_family {
            // The glyphs of Symbol have names, so only its private codes are still to be looked up.
            Some(family) if family != "Symbol" || text.contains(is_private) => symbols::shown(family, text),
            _ => text.into(),
        }
    }
}

/// For a glyph's name such as `fi`, `T_h` or `f_f_i.alt`.
fn ligature_letters(name: &str) -> Option<String> {
    let name = name.split('.').next()?;
    let is_letter = |part: &str| matches!(part.as_bytes(), [letter] if letter.is_ascii_alphabetic());
    let is_ligature = LIGATURES.contains(&name) || (name.contains('_') && name.split('_').all(is_letter));
    is_ligature.then(|| name.replace('_', ""))
}

/// As a person would type it: without ligatures, contextual forms and private codes.
pub fn plain(text: &str, has_width: bool) -> String {
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            '\u{feff}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' => {}
            '\u{ad}' if has_width => plain.push('-'),
            '\u{f0b7}' | '\u{f0a7}' => plain.push('•'),
            // Adobe's old-style figures and small capitals.
            '\u{f730}'..='\u{f739}' | '\u{f761}'..='\u{f77a}' => plain.push(char::from(c as u8)),
            '\u{2126}' | '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                plain.extend(c.nfkc().filter(|c| *c != ' '));
            }
            _ if is_private(c) => plain.push(UNKNOWN),
            _ if c.is_whitespace() => plain.push(' '),
            _ => plain.push(c),
        }
    }
    plain
}

fn is_private(c: char) -> bool {
    matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{f0000}'..)
}
