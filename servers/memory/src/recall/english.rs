//! What a stemmer does not know of English.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

/// Each word with its irregular forms. Those that are mostly another word, such as `left` and `bit`, are missing.
const IRREGULAR: &str = "become became,begin began begun,break broke broken,bring brought,build built,buy bought,\
    catch caught,child children,choose chose chosen,come came,draw drew drawn,drink drank drunk,drive drove driven,\
    eat ate eaten,fall fell fallen,feel felt,fight fought,find found,fly flew flown,foot feet,forget forgot forgotten,\
    freeze froze frozen,get got gotten,give gave given,go went gone goes,grow grew grown,hear heard,hide hid hidden,\
    hold held,keep kept,know knew known,lose lost,make made,man men,mean meant,meet met,mouse mice,pay paid,\
    person people,ride rode ridden,run ran,say said,see saw seen,sell sold,send sent,sing sang sung,sleep slept,\
    speak spoke spoken,spend spent,steal stole stolen,swim swam swum,take took taken,teach taught,tell told,\
    think thought,throw threw thrown,tooth teeth,understand understood,wake woke,wear wore worn,win won,woman women,\
    write wrote written";

/// They fit any topic. A small store has too few entries to show that.
const COMMON: &str = "get go make take give use like want need know think say tell see look find come put keep let try help \
    work thing way kind type sort lot time day year person good best better new old many much more most other all both \
    each own same often long ever still again now up down out over after before during between through happen mention \
    likely recently usually currently please user project favorite favourite prefer preference remember recall \
    anything something everything discuss talk write learn note decide name call right always never one \
    change done summarize summarise summary recap event activity";

pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const TIMES: &str = "yesterday today tomorrow tonight ago last next since recently week weeks weekend month months year years \
    monday tuesday wednesday thursday friday saturday sunday";

pub fn base_form(word: &str) -> Option<&'static str> {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let forms = |group: &'static str| {
            group
                .split_once(' ')
                .into_iter()
                .flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base)))
        };
        IRREGULAR.split(',').flat_map(forms).collect()
    });
    BASES.get(&*word.to_ascii_lowercase()).copied()
}

pub fn is_common(term: &str) -> bool {
    static STEMS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        wiki::analysis::Analyzer::for_language("english")
            .iter()
            .flat_map(|english| english.sequence(COMMON))
            .collect()
    });
    STEMS.contains(term)
}

pub fn tells_time(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| TIMES.split(' ').chain(MONTHS).filter(|word| *word != "may").collect());
    word.parse::<u16>().is_ok_and(|year| (1900..2100).contains(&year))
        || WORDS.contains(&*word.to_ascii_lowercase())
}

pub fn asks_time(query: &str) -> bool {
    let query = query.trim_start().to_lowercase();
    ["when ", "since when", "how long", "what date", "what day", "what year", "which year"]
        .iter()
        .any(|start| query.starts_with(start))
}
