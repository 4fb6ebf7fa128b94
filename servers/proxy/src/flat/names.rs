//! Names that every client takes, and that no two servers share.

use std::collections::{HashMap, HashSet};

use common::text::prefix_bytes;

pub const MAX_NAME: usize = 64;

/// A name for each pair of a connection and its own name, in `room` bytes and as `spell` has it. An own name stays
/// if it can.
pub fn assign(
    offered: &[(&str, &str)],
    reserved: &[&str],
    room: usize,
    spell: fn(&str) -> String,
) -> Vec<String> {
    let mut counts = HashMap::<&str, usize>::new();
    offered
        .iter()
        .map(|(_, name)| name)
        .chain(reserved)
        .for_each(|name| *counts.entry(name).or_default() += 1);
    let stays = |name: &str| counts[name] == 1 && name.len() <= room && spell(name) == name;
    let kept = offered.iter().map(|(_, name)| *name).filter(|name| stays(name));
    let mut taken: HashSet<String> = kept.chain(reserved.iter().copied()).map(str::to_owned).collect();
    let name = |&(connection, name): &(&str, &str)| {
        if stays(name) {
            return name.to_owned();
        }
        let qualified = format!("{connection}__{name}");
        let mut chosen = spell(if counts[name] == 1 { name } else { &qualified });
        let mut seed = 0;
        while chosen.len() > room || !taken.insert(chosen.clone()) {
            let mark = xxhash_rust::xxh3::xxh3_64_with_seed(qualified.as_bytes(), seed) >> 40;
            chosen = format!("{}_{mark:06x}", prefix_bytes(&chosen, room.saturating_sub(7)));
            seed += 1;
        }
        chosen
    };
    offered.iter().map(name).collect()
}

/// A whole name of a tool. Gemini takes none that starts with a digit or a hyphen.
pub fn portable(name: &str) -> String {
    let lead = if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') { "_" } else { "" };
    format!("{lead}{}", plain(name))
}

/// With only the characters that every client takes.
pub fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_unless_they_clash_or_a_client_would_refuse_them() {
        let long = "x".repeat(80);
        let offered = [
            ("a", "search"),
            ("b c", "search"),
            ("c", "a__search"),
            ("a", "get-a_b__c"),
            ("a", "x.y"),
            ("a", "x_y"),
            ("a", "é"),
            ("a", &long),
            ("a", "own"),
            ("a", "2fa"),
            ("7zip", "search"),
        ];
        let names = assign(&offered, &["own"], MAX_NAME, portable);
        assert_eq!(names[1..4], ["b_c__search", "a__search", "get-a_b__c"]);
        assert_eq!((&*names[5], &*names[8]), ("x_y", "a__own"));
        assert_eq!(names[9..], ["_2fa", "_7zip__search"]);
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), offered.len());
        assert!(names.iter().all(|name| name.len() <= MAX_NAME && portable(name) == *name));
    }
}
