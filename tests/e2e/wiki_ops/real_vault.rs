//! Moves in a public Obsidian vault, judged by a reading of its links that shares nothing with the product's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{STORE, move_to};
use crate::support::{Client, Folder, files_below};

const ROOT: &str = "kepano-vault";

type Files = BTreeMap<String, Vec<u8>>;

fn files(folder: &Folder) -> Files {
    let all = files_below(&folder.path(ROOT)).into_iter();
    let all = all.map(|(path, bytes)| (path.to_str().unwrap().to_owned(), bytes));
    all.filter(|(path, _)| !path.starts_with(STORE)).collect()
}

/// The vault has no canvas, so it gets one that shows each of its files.
fn open() -> (Folder, Client) {
    let folder = Folder::unpacked("kepano-vault.tar.xz");
    let shown = files(&folder).into_keys().filter(|path| !path.starts_with('.'));
    let nodes: Vec<_> = shown.map(|path| json!({"type": "file", "file": path})).collect();
    folder.write(&format!("{ROOT}/All.canvas"), json!({"nodes": nodes}).to_string());
    let client = Client::connect(&mut folder.command(&["wiki-ops", &format!("wikiroot=wiki/{ROOT}")]));
    (folder, client)
}

/// Each text that lies between `opening` and `closing`.
fn between<'t>(text: &'t str, opening: &'t str, closing: &'t str) -> impl Iterator<Item = &'t str> {
    text.split(opening).skip(1).filter_map(move |rest| Some(rest.split_once(closing)?.0))
}

/// As Obsidian finds a link's file: by its path, or else the shortest path that ends so.
fn linked(files: &Files, link: &str) -> Option<String> {
    let name = link.split(['#', '|']).next().unwrap().trim().to_lowercase();
    let endings = [format!("/{name}"), format!("/{name}.md")];
    let is_named = |path: &&String| {
        let path = format!("/{}", path.to_lowercase());
        endings.iter().any(|ending| path.ends_with(ending))
    };
    files.keys().filter(is_named).min_by_key(|path| path.len()).cloned()
}

/// For each file: where its links, filters and settings lead, or what they say if they lead nowhere.
fn targets(files: &Files) -> BTreeMap<String, Vec<Result<String, String>>> {
    let exactly = |path: &str| {
        let is_folder = files.keys().any(|file| file.starts_with(&format!("{path}/")));
        (is_folder || files.contains_key(path)).then(|| path.to_owned()).ok_or_else(|| path.to_owned())
    };
    let of_file = |path: &str, text: &str| -> Vec<_> {
        if path.ends_with(".canvas") {
            return between(text, "\"file\":\"", "\"").map(exactly).collect();
        }
        if path.ends_with(".json") {
            let settings: Value = serde_json::from_str(text).unwrap();
            let folders =
                ["folder", "attachmentFolderPath"].into_iter().filter_map(|key| settings[key].as_str());
            let template = settings["template"].as_str().map(|template| exactly(&format!("{template}.md")));
            return folders.map(exactly).chain(template).collect();
        }
        let links = between(text, "[[", "]]").chain(between(text, "link(\"", "\""));
        let folders = between(text, "file.path.contains(\"/", "\"").map(exactly);
        links.map(|link| linked(files, link).ok_or_else(|| link.to_owned())).chain(folders).collect()
    };
    files.iter().map(|(path, bytes)| (path.clone(), of_file(path, &String::from_utf8_lossy(bytes)))).collect()
}

/// Makes each move and its opposite. Gives how many files the moves rewrote.
fn there_and_back(
    folder: &Folder,
    client: &mut Client,
    moves: impl Iterator<Item = (String, String)>,
) -> u64 {
    let original = files(folder);
    let before = targets(&original);
    let mut rewritten = 0;
    for (from, to) in moves {
        let moved = |path: &String| match path.strip_prefix(&from) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{to}{rest}"),
            _ => path.clone(),
        };
        let reply = move_to(client, &from, &to);
        assert_eq!(reply.get("warnings"), None, "{reply}");
        rewritten += reply["pages_changed"].as_u64().unwrap();
        let after = targets(&files(folder));
        assert_eq!(after.len(), before.len());
        for (path, old) in &before {
            let expected: Vec<_> =
                old.iter().map(|target| target.as_ref().map(moved).map_err(String::clone)).collect();
            assert_eq!(after[&moved(path)], expected, "{path}, after {from} → {to}");
        }
        move_to(client, &to, &from);
        assert!(files(folder) == original, "{from} → {to} and back");
    }
    rewritten
}

#[test]
#[ignore = "needs the test data"]
fn every_note_of_a_real_vault_moves_and_comes_back() {
    let (folder, mut client) = open();
    let notes: Vec<_> = files(&folder).into_keys().filter(|path| path.ends_with(".md")).collect();
    assert_eq!(notes.len(), 103);
    let moves = notes.iter().enumerate().flat_map(|(number, note)| {
        let name = note.rsplit('/').next().unwrap();
        [format!("Moved/Deep/{name}"), format!("Elsewhere/Renamed {number}.md")].map(|to| (note.clone(), to))
    });
    // Each move rewrites the canvas, and renames must rewrite more.
    assert!(there_and_back(&folder, &mut client, moves) > 2 * 103 + 100);
}

#[test]
#[ignore = "needs the test data"]
fn every_base_and_folder_of_a_real_vault_moves_and_comes_back() {
    let (folder, mut client) = open();
    let visible: Vec<_> = files(&folder).into_keys().filter(|path| !path.starts_with('.')).collect();
    let bases = visible.iter().filter(|path| path.ends_with(".base"));
    let folders: BTreeSet<_> = visible.iter().filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    let moves = (bases.map(|base| (base.clone(), "Views/Renamed.base".to_owned())))
        .chain(folders.into_iter().map(|from| (from.to_owned(), "Archive/Renamed".to_owned())));
    assert!(there_and_back(&folder, &mut client, moves) > 60);
}
