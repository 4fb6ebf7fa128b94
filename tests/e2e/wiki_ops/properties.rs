//! Seeded random wikis and edits.

use std::collections::BTreeMap;

use serde_json::json;

use super::{content, errors, move_to, start};
use crate::support::{Client, Folder, Random, each, files_below};

const FOLDERS: [&str; 6] = ["", "a/", "a/b/", "c d/", "é/", "c d/a/"];
const NAMES: [&str; 7] = ["x", "y", "index", "My Note", "z (1)", "Ünï", "x.y"];

fn link(random: &mut Random, from: &str, to: &str) -> String {
    let up = "../".repeat(from.matches('/').count());
    let (stem, folder) = (to.trim_end_matches(".md"), &from[..from.rfind('/').map_or(0, |at| at + 1)]);
    let relative = to
        .strip_prefix(folder)
        .map_or(format!("{up}{to}"), |below| format!("{}{below}", random.pick(&["", "./"])));
    let encoded = |place: &str| place.replace(' ', "%20");
    let anchor = random.pick(&["", "#part"]);
    match random.below(9) {
        0 => format!("[t]({}{anchor} \"T\")", encoded(&relative)),
        1 => format!("[t](<{up}{to}{anchor}>)"),
        2 => format!("[t](/{}{anchor})", encoded(to)),
        3 => format!("[r{0}]\n\n[r{0}]: {1}{anchor}", random.below(1_000_000), encoded(&relative)),
        4 => format!("[[{stem}{anchor}|label]]"),
        5 => format!("![[{}]]", stem.rsplit('/').next().unwrap().to_lowercase()),
        6 => format!("<a href=\"{}\">t</a>", encoded(&relative)),
        7 => format!("[t]({})", encoded(relative.trim_end_matches(".md"))),
        _ => format!("`[[{stem}]]` ![]({up}a/i.png)"),
    }
}

/// Each page's title, and the titles of the pages that link to it.
fn graph(reader: &mut Client) -> BTreeMap<String, Vec<String>> {
    let pages = reader.call("list", json!({"withMeta": true}))["pages"].take();
    let inbound = |(path, title): (&str, &str)| {
        let backlinks = reader.call("backlinks", json!({"path": path}));
        let mut titles: Vec<_> = each(&backlinks["pages"], "title").into_iter().map(str::to_owned).collect();
        titles.sort();
        (title.to_owned(), titles)
    };
    each(&pages, "path").into_iter().zip(each(&pages, "title")).map(inbound).collect()
}

#[test]
fn a_move_keeps_every_link_and_moving_back_restores_every_byte() {
    let mut random = Random(7);
    for round in 0..8 {
        let mut paths: Vec<_> =
            (0..14).map(|_| format!("{}{}.md", random.pick(&FOLDERS), random.pick(&NAMES))).collect();
        paths.sort();
        paths.dedup();
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        let pages = paths.iter().enumerate().map(|(number, from)| {
            let links: Vec<_> = (0..8)
                .map(|_| {
                    let to = random.pick(&paths);
                    link(&mut random, from, to)
                })
                .collect();
            let text = format!(
                "{}# P{number}\n\n## Part\n\n{}",
                random.pick(&["", "\u{feff}", "---\nupdated: 2020-01-01 # c\n---\n"]),
                links.join("\n\n")
            );
            (from.to_string(), text.replace('\n', random.pick(&["\n", "\r\n"])))
        });
        let (folder, mut client) =
            start(pages.collect::<Vec<_>>().into_iter().chain([("a/i.png".to_owned(), String::new())]));
        let mut reader = folder.serve(&[]);
        let links = graph(&mut reader);
        for step in 0..6 {
            let before = content(&folder);
            let pages: Vec<_> =
                before.keys().filter(|path| path.ends_with(".md")).map(String::as_str).collect();
            let page = random.pick(&pages);
            let (from, to) = match page.rsplit_once('/').filter(|_| random.below(3) == 0) {
                Some((parent, _)) => (parent, format!("{}m {step}", random.pick(&["", "n/", "n/o/"]))),
                None => (page, format!("{}{}.md", random.pick(&FOLDERS), random.pick(&NAMES))),
            };
            if folder.path(&to).exists() || to.starts_with(from) {
                continue;
            }
            let case = format!("round {round}: {from} to {to}");
            move_to(&mut client, from, &to);
            assert_eq!((errors(&mut client), &graph(&mut reader)), (json!([]), &links), "{case}");
            let moved = content(&folder);
            move_to(&mut client, &to, from);
            let back = content(&folder);
            back.iter().zip(&before).for_each(|(back, before)| assert_eq!(back, before, "{case}"));
            assert_eq!(back.len(), before.len());
            move_to(&mut client, from, &to);
            assert_eq!(content(&folder), moved, "{case}");
        }
    }
}

#[test]
fn a_section_edit_changes_nothing_outside_its_section() {
    let blocks = [
        "",
        "\n",
        "Text é.\n",
        "```\n# code\n```\n",
        "> quoted\n",
        "- item\n\n***\n",
        "    # code\n\n",
        "<div>\nx\n</div>\n\n",
        "| a |\n|---|\n\n",
    ];
    let mut random = Random(11);
    let (folder, mut client) = start([("a.md", "")]);
    for round in 0..200 {
        let count = 2 + random.below(4);
        let heading = |random: &mut Random, number| {
            random
                .pick(&["## Part N\n", "##   Part N ##\n", "\nPart N\n---\n"])
                .replace('N', &format!("{number}"))
        };
        let prose =
            |random: &mut Random| (0..random.below(4)).map(|_| random.pick(&blocks)).collect::<String>();
        let parts: Vec<_> =
            (0..count).map(|number| [heading(&mut random, number), prose(&mut random)]).collect();
        let line_ends = random.pick(&[&["\n"][..], &["\r\n"], &["\n", "\r\n"]]);
        let mut saved = |text: &str| {
            text.split_inclusive('\n')
                .map(|line| line.replace('\n', random.pick(line_ends)))
                .collect::<String>()
        };
        let front = saved("\u{feff}---\nb: 1 # c\na:   '2'\n---\n");
        let parts: Vec<_> = parts.iter().map(|part| part.each_ref().map(|text| saved(text))).collect();
        let chosen = random.below(count);
        let above = front + &parts[..chosen].concat().concat() + &parts[chosen][0];
        let below = parts[chosen + 1..].concat().concat();
        folder.write("a.md", format!("{above}{}{below}", parts[chosen][1]));

        let text = format!("{}\nnew {round}", prose(&mut random));
        let mode = random.pick(&["raw", "append", "prepend"]);
        client.call(
            "edit",
            json!({"path": "a.md", "section": format!("Part {chosen}"), "content": text, mode: true}),
        );
        let page = folder.read("a.md");
        assert!(page.starts_with(&above) && page.ends_with(below.trim_start()), "round {round}: {page:?}");
        let read =
            client.call("read", json!({"path": "a.md", "section": format!("Part {chosen}")}))["body"].take();
        let read = read.as_str().unwrap();
        assert!(
            read.contains(&format!("new {round}")) && read.matches("Part").count() == 1,
            "round {round}: {read:?} in {page:?}"
        );
    }
}

#[test]
#[ignore = "needs the test data"]
fn moves_in_real_wikis_break_no_link_and_are_reversible() {
    for (archive, part, from, to) in [
        ("mdn.tar.xz", "mdn/web/http", "mdn/web/http/index.md", "overview.md"),
        ("rust-rfcs.tar.xz", "rust-rfcs", "rust-rfcs/0002-rfc-process.md", "accepted/all/process.md"),
    ] {
        let whole = files_below(&Folder::unpacked(archive).path(part));
        let folder =
            Folder::with(whole.iter().map(|(path, bytes)| (format!("{part}/{}", path.display()), bytes)));
        let mut client = super::serve(&folder, &[]);
        let count = |client: &mut Client| client.call("lint", json!({}))["summary"]["errors"].take();
        let (before, faults) = (content(&folder), count(&mut client));
        move_to(&mut client, from, to);
        assert!(move_to(&mut client, part, "elsewhere")["pages_moved"].as_u64() > Some(100));
        assert_eq!(count(&mut client), faults);
        move_to(&mut client, "elsewhere", part);
        move_to(&mut client, to, from);
        assert!(content(&folder) == before);
    }
}
