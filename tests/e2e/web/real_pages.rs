//! `get-url` on other people's pages.

use std::collections::HashMap;
use std::io::Read;

use serde_json::Value;

use super::{Reply, Site, content, serve};
use crate::support::test_data;

/// Runs of four words, counted, as the benchmark's own scorer has them.
fn shingles(text: &str) -> HashMap<Vec<&str>, f64> {
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    let mut counts = HashMap::new();
    words.windows(4).for_each(|run| *counts.entry(run.to_vec()).or_default() += 1.0);
    counts
}

#[test]
#[ignore = "needs the test data"]
fn the_main_content_of_real_articles_is_found() {
    let root = test_data("formats/article-extraction");
    let truth: Value =
        serde_json::from_slice(&std::fs::read(root.join("ground-truth.json")).unwrap()).unwrap();
    let truth = truth.as_object().unwrap();
    let site = Site::of(truth.keys().map(|name| {
        let mut html = Vec::new();
        flate2::read::GzDecoder::new(std::fs::File::open(root.join(format!("html/{name}.html.gz"))).unwrap())
            .read_to_end(&mut html)
            .unwrap();
        (format!("/{name}"), Reply::of("text/html; charset=utf-8", html))
    }));
    let mut client = serve(&[]);
    let (mut precision, mut recall) = (0.0, 0.0);
    for (name, page) in truth {
        let markdown = content(&mut client, &site.url(&format!("/{name}")), "basic");
        // The addresses of links are no part of what a reader sees.
        let mut parts = markdown.split("](");
        let seen: String = parts
            .next()
            .into_iter()
            .chain(parts.map(|part| part.split_once(')').map_or(part, |(_, rest)| rest)))
            .collect();
        let (found, wanted) = (shingles(&seen), shingles(page["articleBody"].as_str().unwrap()));
        let shared: f64 =
            found.iter().map(|(run, count)| wanted.get(run).map_or(0.0, |other| other.min(*count))).sum();
        precision += shared / found.values().sum::<f64>().max(1.0) / truth.len() as f64;
        recall += shared / wanted.values().sum::<f64>() / truth.len() as f64;
    }
    let f1 = 2.0 * precision * recall / (precision + recall);
    eprintln!("F1 {f1:.3}, precision {precision:.3}, recall {recall:.3}");
    assert!(truth.len() == 40 && f1 >= 0.96);
}

/// The blocks of code, each as its lines that are not blank, and the formulas outside them.
fn code_and_formulas(markdown: &str) -> (Vec<Vec<String>>, Vec<String>) {
    let mut blocks: Vec<Vec<String>> = Vec::new();
    let mut prose = String::new();
    let mut quoting = None;
    for line in markdown.lines() {
        let unquoted = line.trim_start_matches(['>', ' ']);
        match quoting {
            None if unquoted.starts_with("```") => {
                quoting = Some(line.len() - unquoted.len());
                blocks.push(Vec::new());
            }
            None => prose.extend([line, "\n"]),
            Some(_) if unquoted.starts_with("```") => quoting = None,
            Some(width) => {
                let code = line.get(width..).unwrap_or_default().trim();
                blocks.last_mut().unwrap().extend((!code.is_empty()).then(|| code.to_owned()));
            }
        }
    }
    let prose = prose.replace("$100", "").replace("$$", "$");
    (blocks, prose.split('$').skip(1).step_by(2).map(skeleton).collect())
}

/// What any LaTeX for a formula has: its letters, numbers, signs, fractions, roots and scripts, in order.
fn skeleton(latex: &str) -> String {
    const KEPT: [&str; 7] = ["frac", "sqrt", "sum", "prod", "int", "partial", "nabla"];
    let mut skeleton = String::new();
    for (at, piece) in latex.replace("{0pt}", "").split('\\').enumerate() {
        let rest = if at == 0 { piece } else { piece.trim_start_matches(char::is_alphabetic) };
        let command = &piece[..piece.len() - rest.len()];
        let rest = if matches!(command, "begin" | "end") { rest.split_once('}').unwrap().1 } else { rest };
        skeleton.extend(KEPT.into_iter().filter(|kept| *kept == command));
        skeleton.extend(rest.chars().filter(|c| c.is_alphanumeric() || "^_+-=<>".contains(*c)));
    }
    skeleton
}

#[test]
#[ignore = "needs the test data"]
fn every_formula_and_block_of_code_in_documentation_is_kept() {
    let files =
        std::fs::read_dir(test_data("formats/docs-pages")).unwrap().map(|entry| entry.unwrap().path());
    let mut client = serve(&[]);
    let mut counts = (0, 0);
    for guide in files.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let html = std::fs::read(guide.with_extension("html")).unwrap();
        let site = Site::of([("/", Reply::of("text/html; charset=utf-8", html))]);
        let (code, formulas) = code_and_formulas(&content(&mut client, &site.url("/"), "basic"));
        // The guide is another converter's output. It starts with facts about the page, and loses a C++ lambda's head.
        let markdown = std::fs::read_to_string(&guide).unwrap();
        let markdown =
            markdown.split_once("```\n").unwrap().1.replace("{ return x % 2", "[](uint8_t x) { return x % 2");
        let (wanted_code, wanted_formulas) = code_and_formulas(&markdown);
        assert_eq!(code, wanted_code, "{}", guide.display());
        assert_eq!(formulas, wanted_formulas, "{}", guide.display());
        counts = (counts.0 + code.len(), counts.1 + formulas.len());
    }
    eprintln!("{} blocks of code, {} formulas", counts.0, counts.1);
    assert!(counts.0 >= 30 && counts.1 >= 100);
}
