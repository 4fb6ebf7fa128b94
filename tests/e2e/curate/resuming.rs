//! `kill -9`, and then the same command.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Instant;

use super::{ingest, pages};
use crate::support::{Folder, Random};

/// Without what depends on the time of the run.
fn timeless(folder: &Folder) -> BTreeMap<String, String> {
    let is_dated =
        |line: &&str| ["created:", "updated:", "ingested:"].iter().any(|key| line.starts_with(key));
    let kept = |text: String| text.lines().filter(|line| !is_dated(line)).collect::<Vec<_>>().join("\n");
    pages(folder).into_iter().map(|(path, text)| (path, kept(text))).collect()
}

#[test]
fn fifty_kills_end_with_the_pages_of_one_clean_run() {
    let page = |n: usize, version| {
        (
            format!("../src/f{}/p{n}.md", n % 3),
            format!("# Page {n}\n\nVersion {version}. [Next](../f{}/p{}.md)\n", (n + 1) % 3, n + 1),
        )
    };
    let folder = Folder::with((0..12).map(|n| page(n, 1)));
    let options = ["ingestsource=src", "wikiroot=wiki", "ingestprune=true"];
    ingest(&folder, &[]);
    folder.rename("", "../first");
    // The second run changes, adds and removes pages. Every other kill is of a first run.
    (4..8).chain(12..16).map(|n| page(n, 2)).for_each(|(path, text)| folder.write(&path, text));
    std::fs::remove_file(folder.path("../src/f1/p1.md")).unwrap();
    let reset = |is_update: bool| {
        let _ = std::fs::remove_dir_all(folder.path(""));
        for (path, bytes) in
            crate::support::files_below(&folder.path("../first")).into_iter().filter(|_| is_update)
        {
            folder.write(path.to_str().unwrap(), bytes);
        }
    };
    let clean = [false, true].map(|is_update| {
        reset(is_update);
        let began = Instant::now();
        ingest(&folder, &options[2..]);
        (began.elapsed(), timeless(&folder))
    });
    let (mut random, mut interrupted) = (Random(12), 0);
    for round in 0..50 {
        let (time, expected) = &clean[round % 2];
        reset(round % 2 == 1);
        let mut child = folder
            .command(&[&["ingest"], &options[..]].concat())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(*time * random.below(100) as u32 / 100);
        child.kill().unwrap();
        interrupted += usize::from(!child.wait().unwrap().success());
        let rerun = ingest(&folder, &options[2..]);
        assert_eq!((&rerun["ok"], &timeless(&folder)), (&true.into(), expected), "round {round}: {rerun}");
    }
    assert!(interrupted >= 10, "{interrupted}");
}
