//! The ways in which lists, notes and chapters are counted.

/// Past this, letters that repeat and Roman thousands grow without use, and digits take over.
const MAX_SPELLED: u32 = 3999;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Numerals {
    /// With zeros in front, up to this many digits.
    Decimal(usize),
    /// The ten digits of another script, from zero.
    Digits(&'static str),
    /// After the last letter come `aa`, `bb` and so on, as in Word.
    Letters(&'static str),
    /// After the last letter come `aa`, `ab` and so on, as in a sheet's columns.
    Alphabetic(&'static str),
    /// A sign for each of the first numbers, and digits after those.
    Signs(&'static str),
    LowerRoman,
    UpperRoman,
    /// 1st, 2nd.
    Ordinal,
    /// One, Two.
    CardinalWords,
    /// First, Second.
    OrdinalWords,
    /// 十一, 二十.
    Chinese,
    /// Hebrew letters by their values.
    Hebrew,
}

pub const LOWER_LATIN: &str = "abcdefghijklmnopqrstuvwxyz";
pub const UPPER_LATIN: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
pub const CIRCLED: &str = "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳";
pub const FULL_WIDTH: &str = "０１２３４５６７８９";
pub const CHINESE_DIGITS: &str = "〇一二三四五六七八九";
pub const THAI_DIGITS: &str = "๐๑๒๓๔๕๖๗๘๙";
pub const THAI_LETTERS: &str = "กขคงจฉชซฌญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรลวศษสหฬอฮ";
pub const HINDI_DIGITS: &str = "०१२३४५६७८९";
pub const HEBREW_LETTERS: &str = "אבגדהוזחטיכלמנסעפצקרשת";
pub const ARABIC_LETTERS: &str = "أبتثجحخدذرزسشصضطظعغفقكلمنهوي";
pub const ARABIC_ABJAD: &str = "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ";

impl Numerals {
    pub fn format(self, number: u32) -> String {
        let nth = |signs: &str, at: u32| signs.chars().nth(at as usize);
        match self {
            Numerals::Decimal(width) => format!("{number:0width$}"),
            Numerals::Digits(digits) => {
                number.to_string().chars().filter_map(|digit| nth(digits, digit.to_digit(10)?)).collect()
            }
            Numerals::Ordinal => format!("{number}{}", ordinal_suffix(number)),
            _ if number == 0 || number > MAX_SPELLED => number.to_string(),
            Numerals::Letters(letters) => {
                let count = letters.chars().count().max(1) as u32;
                let letter = nth(letters, (number - 1) % count);
                letter.into_iter().cycle().take(number.div_ceil(count) as usize).collect()
            }
            Numerals::Alphabetic(letters) => {
                let count = letters.chars().count().max(2) as u32;
                let higher = if number > count { self.format((number - 1) / count) } else { String::new() };
                higher.chars().chain(nth(letters, (number - 1) % count)).collect()
            }
            Numerals::Signs(signs) => nth(signs, number - 1).map_or(number.to_string(), String::from),
            Numerals::UpperRoman => additive(number, &ROMAN),
            Numerals::LowerRoman => additive(number, &ROMAN).to_lowercase(),
            Numerals::CardinalWords => capitalised(&cardinal(number)),
            Numerals::OrdinalWords => capitalised(&ordinal(&cardinal(number))),
            Numerals::Chinese => chinese(number),
            // Fifteen and sixteen are written 9 + 6 and 9 + 7.
            Numerals::Hebrew => additive(number, &HEBREW).replace("יה", "טו").replace("יו", "טז"),
        }
    }
}

#[rustfmt::skip]
const ROMAN: [(u32, &str); 13] = [
    (1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"), (50, "L"), (40, "XL"), (10, "X"),
    (9, "IX"), (5, "V"), (4, "IV"), (1, "I"),
];

#[rustfmt::skip]
const HEBREW: [(u32, &str); 22] = [
    (400, "ת"), (300, "ש"), (200, "ר"), (100, "ק"), (90, "צ"), (80, "פ"), (70, "ע"), (60, "ס"), (50, "נ"), (40, "מ"),
    (30, "ל"), (20, "כ"), (10, "י"), (9, "ט"), (8, "ח"), (7, "ז"), (6, "ו"), (5, "ה"), (4, "ד"), (3, "ג"), (2, "ב"),
    (1, "א"),
];

fn additive(mut number: u32, values: &[(u32, &str)]) -> String {
    let mut text = String::new();
    for (value, sign) in values {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}

fn ordinal_suffix(number: u32) -> &'static str {
    match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    }
}

fn cardinal(number: u32) -> String {
    const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
        fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
    let nth = |words: &str, at: u32| words.split(' ').nth(at as usize).unwrap_or_default().to_owned();
    let (head, joint, rest) = match number {
        ..20 => return nth(SMALL, number),
        20..100 => (nth(TENS, number / 10 - 2), "-", number % 10),
        100..1000 => (format!("{} hundred", cardinal(number / 100)), " ", number % 100),
        _ => (format!("{} thousand", cardinal(number / 1000)), " ", number % 1000),
    };
    if rest == 0 { head } else { format!("{head}{joint}{}", cardinal(rest)) }
}

fn ordinal(cardinal: &str) -> String {
    #[rustfmt::skip]
    const ENDINGS: [(&str, &str); 7] = [
        ("one", "first"), ("two", "second"), ("three", "third"), ("ve", "fth"), ("eight", "eighth"),
        ("nine", "ninth"), ("ty", "tieth"),
    ];
    let irregular =
        ENDINGS.iter().find_map(|(end, new)| Some(format!("{}{new}", cardinal.strip_suffix(end)?)));
    irregular.unwrap_or_else(|| format!("{cardinal}th"))
}

fn capitalised(ascii: &str) -> String {
    let (first, rest) = ascii.split_at(ascii.len().min(1));
    first.to_uppercase() + rest
}

fn chinese(number: u32) -> String {
    let mut text = String::new();
    for (value, unit) in [(1000, "千"), (100, "百"), (10, "十"), (1, "")] {
        match number / value % 10 {
            0 if !text.is_empty() && !text.ends_with('〇') => text.push('〇'),
            0 => {}
            1 if value == 10 && text.is_empty() => text += unit,
            digit => text += &format!("{}{unit}", Numerals::Digits(CHINESE_DIGITS).format(digit)),
        }
    }
    text.trim_end_matches('〇').to_owned()
}
