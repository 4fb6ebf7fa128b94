//! Other people's PDFs have the words that Poppler finds in them.

use std::collections::HashMap;
use std::process::Command;

use unicode_normalization::UnicodeNormalization;

use super::read;
use crate::support::{Client, files_below, mini_a, run, test_data};

/// Poppler finds fewer words than this in a scan.
const LEAST_WORDS: usize = 10;

/// How often each word occurs, without the marks of pages, and with broken words joined.
fn word_counts(text: &str) -> HashMap<String, usize> {
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("<!-- Page")).collect();
    let text: String = lines.join("\n").replace("-\n", "").nfkc().collect();
    let mut counts = HashMap::new();
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    counts
}

#[test]
#[ignore = "needs the test data and Poppler"]
fn real_pdfs_have_the_words_that_poppler_finds() {
    let root = test_data("formats/pdf");
    let mut client = Client::connect(&mut mini_a(&["files", &format!("root={}", root.display())]));
    let mut scores = Vec::new();
    for path in files_below(&root).keys().filter(|path| path.extension().is_some_and(|end| end == "pdf")) {
        let theirs = word_counts(&run(Command::new("pdftotext").arg(root.join(path)).arg("-")).stdout);
        if theirs.values().sum::<usize>() < LEAST_WORDS {
            continue;
        }
        let ours = word_counts(&read(&mut client, path.to_str().unwrap()));
        let shared: usize = ours.iter().map(|(word, count)| count.min(theirs.get(word).unwrap_or(&0))).sum();
        let f1 = 2.0 * shared as f64 / ours.values().chain(theirs.values()).sum::<usize>() as f64;
        assert!(f1 >= 0.95, "{}: {f1:.3}", path.display());
        scores.push(f1);
    }
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    assert!(scores.len() >= 12 && mean >= 0.98, "{scores:?}");
}
