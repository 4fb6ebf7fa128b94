//! Symbol fonts, which draw other signs in the places of letters: `m` in Symbol is µ, and `ü` in Wingdings is ✓.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::{Inline, Label, Style};

/// Office stores a symbol font's code as it is, or moved up into this part of the private use area.
const PRIVATE_CODES: RangeInclusive<char> = '\u{f020}'..='\u{f0ff}';
/// In the tables below, a code that has no sign which Unicode shares.
const UNKNOWN: char = '\u{fffd}';

/// The signs from a code onwards.
type Signs = &'static [(u8, &'static str)];

const SYMBOL: Signs = &[
    (0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"),
    (0x60, "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"),
    (0xa0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"),
    (0xe0, "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪�⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭"),
];

const WINGDINGS: Signs = &[
    (0x20, " ✏✂✁👓🔔📖🕯☎✆✉🖃📪📫📬📭📁📂📄🗏🗐🗄⌛🖮🖰🖲🖳🖴🖫🖬✇✍"),
    (0x40, "🖎✌👌👍👎☜☞☝☟🖐☺😐☹💣☠🏳🏱✈☼💧❄🕆✞🕈✠✡☪☯ॐ☸♈♉"),
    (0x60, "♊♋♌♍♎♏♐♑♒♓&&●❍■□◻❑❒⬧⧫◆❖⬥⌧⮹⌘❀✿❝❞"),
    (0x80, "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿"),
    (0x9e, "·•▪○⭕⭘◉◎○▪☐▲✦★✶✴✹✵⯐⌖⟡⌑⯑✪✰🕐🕑🕒🕓🕔🕕🕖🕗🕘🕙🕚🕛"),
    (0xd5, "⌫⌦⮘➢⮙⮛⮈➲⮉⮋←→↑↓↖↗↙↘←➔↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳⬁⬀⬃⬂▭▫✗✓☒☑"),
];

const WINGDINGS_2: Signs = &[
    (0x20, " "),
    (0x2a, "☐"),
    (0x4f, "✗✓☒☑☒☒⮾⮿⦸⦸"),
    (0x69, "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿"),
    (0x95, "•••●○○○○◉⦿▪▪■■☐"),
];

const WINGDINGS_3: Signs = &[(0x20, " ←→↑↓↖↗↙↘"), (0x70, "▲▼△▽◀▶◁▷◣◢◤◥◂▸▴▾")];

const ONLY_SPACE: Signs = &[(0x20, " ")];

const WEBDINGS: Signs =
    &[(0x20, " "), (0x33, "◀▶▲▼"), (0x61, "✓"), (0x63, "□"), (0x67, "■"), (0x6e, "●"), (0x72, "✕")];

/// Documents that began in WordPerfect have their quotation marks and section signs in this font.
const WP_TYPOGRAPHIC: Signs = &[
    (0x20, " "),
    (0x24, "•"),
    (0x26, "¶§¡¿"),
    (0x32, "½¼¢"),
    (0x38, "©"),
    (0x3a, "¾"),
    (0x3d, "’‘"),
    (0x40, "”“–—"),
];

/// How the names start of symbol fonts that have no table here. Their codes are neither letters nor Symbol's.
const OTHER_FONTS: [&str; 8] = [
    "WP ",
    "MT Extra",
    "Marlett",
    "Monotype Sorts",
    "ZapfDingbats",
    "Zapf Dingbats",
    "Bookshelf Symbol",
    "MS Outlook",
];

fn signs_of(font: &str) -> Option<Signs> {
    let fonts = [
        ("Symbol", SYMBOL),
        ("SymbolMT", SYMBOL),
        ("Wingdings", WINGDINGS),
        ("Wingdings 2", WINGDINGS_2),
        ("Wingdings 3", WINGDINGS_3),
        ("Webdings", WEBDINGS),
        ("WP TypographicSymbols", WP_TYPOGRAPHIC),
    ];
    match fonts.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(font.trim())) {
        Some((_, signs)) => Some(signs),
        None => OTHER_FONTS.iter().any(|start| font.starts_with(start)).then_some(ONLY_SPACE),
    }
}

/// What `text` shows in `font`, with U+FFFD for a sign that is not known.
pub fn shown<'t>(font: &str, text: &'t str) -> Cow<'t, str> {
    let signs = signs_of(font);
    if signs.is_none() && !text.contains(|c| PRIVATE_CODES.contains(&c)) {
        return Cow::Borrowed(text);
    }
    let sign = |c: char| {
        let code = match u32::from(c) {
            code if PRIVATE_CODES.contains(&c) => code as u8,
            code @ 0x20..=0xff if signs.is_some() => code as u8,
            _ => return c,
        };
        // An ordinary font has no such codes, so Office draws them from Symbol.
        let (first, row) =
            signs.unwrap_or(SYMBOL).iter().rfind(|(first, _)| *first <= code).unwrap_or(&(0, ""));
        row.chars().nth(usize::from(code - first)).unwrap_or(UNKNOWN)
    };
    Cow::Owned(text.chars().map(sign).collect())
}

/// Adds the run `text`, which is set in `font`, to `line`.
pub fn add_run(line: &mut Vec<Inline>, text: &str, font: &str, style: Style) {
    match shown(font, text) {
        Cow::Borrowed(text) => line.push(Inline::Text { text: text.to_owned(), style }),
        Cow::Owned(signs) => {
            for (at, known) in signs.split(UNKNOWN).enumerate() {
                if at > 0 {
                    line.push(Inline::Unread(format!("symbol of the font {font}")));
                }
                line.push(Inline::Text { text: known.to_owned(), style });
            }
        }
    }
}

/// The label of an item whose bullet is `text` in `font`. Only a bullet that says something is kept.
pub fn bullet(font: &str, text: &str) -> Label {
    let sign = shown(font, text);
    let is_word = sign.trim().chars().count() > 1 && sign.contains(char::is_alphanumeric);
    if is_word || sign.contains(['✓', '✔', '✗', '✘', '✕', '☑', '☒', '☐', '✅', '❌']) {
        Label::Text(sign.into_owned())
    } else {
        Label::Bullet
    }
}
