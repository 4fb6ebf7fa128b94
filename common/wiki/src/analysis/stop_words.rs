//! Words that say little about a topic. They are indexed like any other, and only weigh less in a query.

use tantivy::tokenizer::{Language, RawTokenizer, StopWordFilter, TextAnalyzer};

/// tantivy's English list lacks the words that questions are made of. The last ones end contractions.
const ENGLISH: &str = "a an the this that these those there here some any such \
    i me my we our you your he him his she her it its they them their \
    am is are was were be been being do does did doing have has had having \
    can could may might must shall should will would \
    what which who whom whose when where why how whether \
    and or but nor if then than so as because while not no also just very \
    of in on at to for from by with into onto about \
    s t d m ll re ve don doesn didn isn aren";

pub fn contains(language: &str, word: &str) -> bool {
    if language == "english" {
        return ENGLISH.split(' ').any(|stop| stop == word);
    }
    let capitalised = language[..1].to_uppercase() + &language[1..];
    let list = serde_json::from_value::<Language>(capitalised.into()).ok().and_then(StopWordFilter::new);
    list.is_some_and(|list| {
        !TextAnalyzer::builder(RawTokenizer::default()).filter(list).build().token_stream(word).advance()
    })
}
