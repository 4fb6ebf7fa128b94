//! The language and calendar that a code such as `[$-40C]d mmmm yyyy` asks for.

#[derive(Debug, Default, Clone, Copy)]
pub struct Locale {
    /// The place in `LANGUAGES`. A language that is not there is shown in English.
    language: usize,
    is_taiwanese: bool,
    /// The date follows the reader's system, or a calendar that is not known here, so it is given in ISO form.
    pub is_iso: bool,
}

struct Language {
    /// The primary language of a Windows locale id.
    id: u32,
    tag: &'static str,
    /// The full names, then the short ones.
    months: &'static str,
    /// From Sunday: the full names, then the short ones.
    weekdays: &'static str,
}

const LANGUAGES: [Language; 11] = [
    Language {
        id: 0x09,
        tag: "en",
        months: "January February March April May June July August September October November December \
                 Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
        weekdays: "Sunday Monday Tuesday Wednesday Thursday Friday Saturday Sun Mon Tue Wed Thu Fri Sat",
    },
    Language {
        id: 0x07,
        tag: "de",
        months: "Januar Februar März April Mai Juni Juli August September Oktober November Dezember \
                 Jan Feb Mrz Apr Mai Jun Jul Aug Sep Okt Nov Dez",
        weekdays: "Sonntag Montag Dienstag Mittwoch Donnerstag Freitag Samstag So Mo Di Mi Do Fr Sa",
    },
    Language {
        id: 0x0a,
        tag: "es",
        months: "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre \
                 ene feb mar abr may jun jul ago sep oct nov dic",
        weekdays: "domingo lunes martes miércoles jueves viernes sábado dom lun mar mié jue vie sáb",
    },
    Language {
        id: 0x0c,
        tag: "fr",
        months: "janvier février mars avril mai juin juillet août septembre octobre novembre décembre \
                 janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        weekdays: "dimanche lundi mardi mercredi jeudi vendredi samedi dim. lun. mar. mer. jeu. ven. sam.",
    },
    Language {
        id: 0x10,
        tag: "it",
        months: "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre \
                 gen feb mar apr mag giu lug ago set ott nov dic",
        weekdays: "domenica lunedì martedì mercoledì giovedì venerdì sabato dom lun mar mer gio ven sab",
    },
    Language {
        id: 0x13,
        tag: "nl",
        months: "januari februari maart april mei juni juli augustus september oktober november december \
                 jan feb mrt apr mei jun jul aug sep okt nov dec",
        weekdays: "zondag maandag dinsdag woensdag donderdag vrijdag zaterdag zo ma di wo do vr za",
    },
    Language {
        id: 0x16,
        tag: "pt",
        months: "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro \
                 jan fev mar abr mai jun jul ago set out nov dez",
        weekdays: "domingo segunda-feira terça-feira quarta-feira quinta-feira sexta-feira sábado \
                   dom seg ter qua qui sex sáb",
    },
    Language {
        id: 0x19,
        tag: "ru",
        months: "январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь \
                 янв фев мар апр май июн июл авг сен окт ноя дек",
        weekdays: "воскресенье понедельник вторник среда четверг пятница суббота Вс Пн Вт Ср Чт Пт Сб",
    },
    Language {
        id: 0x04,
        tag: "zh",
        months: "一月 二月 三月 四月 五月 六月 七月 八月 九月 十月 十一月 十二月 \
                 1月 2月 3月 4月 5月 6月 7月 8月 9月 10月 11月 12月",
        weekdays: "星期日 星期一 星期二 星期三 星期四 星期五 星期六 周日 周一 周二 周三 周四 周五 周六",
    },
    Language {
        id: 0x11,
        tag: "ja",
        months: "1月 2月 3月 4月 5月 6月 7月 8月 9月 10月 11月 12月 1 2 3 4 5 6 7 8 9 10 11 12",
        weekdays: "日曜日 月曜日 火曜日 水曜日 木曜日 金曜日 土曜日 日 月 火 水 木 金 土",
    },
    Language {
        id: 0x12,
        tag: "ko",
        months: "1월 2월 3월 4월 5월 6월 7월 8월 9월 10월 11월 12월 1 2 3 4 5 6 7 8 9 10 11 12",
        weekdays: "일요일 월요일 화요일 수요일 목요일 금요일 토요일 일 월 화 수 목 금 토",
    },
];

/// An era's names for `g`, `gg` and `ggg`.
type EraNames = [&'static str; 3];

/// With their first days, the latest first.
const JAPANESE_ERAS: [((i32, usize, i32), EraNames); 5] = [
    ((2019, 5, 1), ["R", "令", "令和"]),
    ((1989, 1, 8), ["H", "平", "平成"]),
    ((1926, 12, 25), ["S", "昭", "昭和"]),
    ((1912, 7, 30), ["T", "大", "大正"]),
    ((1868, 1, 1), ["M", "明", "明治"]),
];

impl Locale {
    /// `code` is a language tag, or a hexadecimal locale id whose third byte is a calendar. The tag `x-iso` is
    /// ours, for the built-in dates.
    pub fn parse(code: &str) -> Locale {
        let (code, calendar) = code.split_once(',').unwrap_or((code, "0"));
        let Ok(id) = u32::from_str_radix(code, 16) else {
            let tag = code.split('-').next().unwrap_or_default();
            return Locale {
                language: LANGUAGES.iter().position(|language| language.tag == tag).unwrap_or(0),
                is_taiwanese: code.starts_with("zh-TW"),
                is_iso: code == "x-iso" || u32::from_str_radix(calendar, 16).is_ok_and(is_foreign),
            };
        };
        Locale {
            language: LANGUAGES.iter().position(|language| language.id == id & 0x3ff).unwrap_or(0),
            is_taiwanese: id & 0xffff == 0x404,
            is_iso: is_foreign(id >> 16),
        }
    }

    /// `month` counts from 1.
    pub fn month(self, month: usize, is_full: bool) -> &'static str {
        let at = month - 1 + if is_full { 0 } else { 12 };
        LANGUAGES[self.language].months.split(' ').nth(at).unwrap_or_default()
    }

    pub fn weekday(self, weekday: usize, is_full: bool) -> &'static str {
        let at = weekday + if is_full { 0 } else { 7 };
        LANGUAGES[self.language].weekdays.split(' ').nth(at).unwrap_or_default()
    }

    /// The era of a day, and the year in that era.
    pub fn era(self, year: i32, month: usize, day: i32) -> Option<(EraNames, i32)> {
        if self.is_taiwanese {
            return Some((["民國", "民國", "中華民國"], year - 1911));
        }
        let (start, names) = JAPANESE_ERAS.into_iter().find(|(start, _)| *start <= (year, month, day))?;
        (LANGUAGES[self.language].tag == "ja").then_some((names, year - start.0 + 1))
    }
}

/// Whether a calendar counts otherwise than the Gregorian, Japanese and Taiwanese ones.
fn is_foreign(calendar: u32) -> bool {
    !matches!(calendar & 0x1f, 0..=4 | 9..=12)
}
