//! Judging a change of git's configuration by its settings.
//!
//! This is not git's whole syntax. A line that is not plainly a heading, a comment or one setting counts as a setting
//! that may run something, so an unusual spelling can only make the judgement stricter.

/// What git records of branches and submodules in the course of everyday commands. `*` is a subsection.
const BOOKKEEPING: &[&str] = &[
    "branch.*.remote",
    "branch.*.merge",
    "branch.*.rebase",
    "branch.*.description",
    "branch.*.vscode-merge-base",
    "submodule.*.url",
    "submodule.*.active",
    "lfs.repositoryformatversion",
];

/// What `git init`, `git clone` and the first steps after them set. None of it names a program or another file of settings.
const SETTING_UP: &[&str] = &[
    "core.repositoryformatversion",
    "core.filemode",
    "core.bare",
    "core.logallrefupdates",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "core.autocrlf",
    "core.safecrlf",
    "core.eol",
    "core.quotepath",
    "core.longpaths",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "index.sparse",
    "extensions.objectformat",
    "extensions.refstorage",
    "extensions.partialclone",
    "extensions.worktreeconfig",
    "extensions.relativeworktrees",
    "remote.*.url",
    "remote.*.fetch",
    "remote.*.tagopt",
    "remote.*.mirror",
    "remote.*.promisor",
    "remote.*.partialclonefilter",
    "submodule.active",
    "user.name",
    "user.email",
    "init.defaultbranch",
    "commit.gpgsign",
    "tag.gpgsign",
    "gc.auto",
    "maintenance.auto",
    "pull.rebase",
    "pull.ff",
    "push.default",
    "push.autosetupremote",
    "advice.detachedhead",
    "color.ui",
    "merge.ff",
    "merge.conflictstyle",
    "diff.renames",
    "fetch.prune",
    "receive.denycurrentbranch",
    "receive.denynonfastforwards",
];

#[derive(Debug, PartialEq)]
pub struct Setting {
    /// In lower case, with `*` for a subsection. It is empty for a line that is not understood.
    pub key: String,
    pub value: String,
    /// The heading as written, which tells subsections apart.
    heading: String,
}

impl Setting {
    pub fn is_bookkeeping(&self) -> bool {
        BOOKKEEPING.contains(&&*self.key) && self.names_no_program()
    }

    pub fn is_setting_up(&self) -> bool {
        SETTING_UP.contains(&&*self.key) && self.names_no_program()
    }

    /// An address such as `ext::sh` names a program, and so does one that a program would take for its option.
    fn names_no_program(&self) -> bool {
        let value = self.value.replace('"', "");
        let is_address = self.key.ends_with(".url") || self.key.ends_with(".remote");
        !(is_address && (value.contains("::") || value.trim_start().starts_with('-')))
    }
}

pub fn settings(text: &str) -> Vec<Setting> {
    let mut found = Vec::new();
    let mut heading = "";
    let mut section = None;
    let mut is_continued = false;
    for line in crate::decode::without_mark(text).lines().map(str::trim_ascii) {
        let is_whole = !is_continued && !line.ends_with('\\') && !line.contains(['\r', '\0']);
        is_continued = line.ends_with('\\');
        if is_whole && (line.is_empty() || line.starts_with(['#', ';'])) {
            continue;
        }
        if line.starts_with('[') {
            heading = line;
            section = section_of(line).filter(|_| is_whole);
            if section.is_some() {
                continue;
            }
        }
        let (name, value) = line.split_once('=').unwrap_or((line, ""));
        let (key, value) = match &section {
            Some(section) if is_whole && is_name(name.trim_ascii()) => {
                (format!("{section}.{}", name.trim_ascii().to_ascii_lowercase()), value.trim_ascii())
            }
            _ => (String::new(), line),
        };
        found.push(Setting { key, value: value.to_owned(), heading: heading.to_owned() });
    }
    found
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && crate::text::is_plain(text, "-")
}

/// `core` for `[core]`, and `remote.*` for `[remote "origin"]`.
fn section_of(heading: &str) -> Option<String> {
    let inside = heading.strip_prefix('[')?.strip_suffix(']')?;
    let Some((name, subsection)) = inside.split_once(" \"") else {
        return is_name(inside).then(|| inside.to_ascii_lowercase());
    };
    let is_plain = !subsection.strip_suffix('"')?.contains(['"', '\\']);
    (is_name(name) && is_plain).then(|| format!("{}.*", name.to_ascii_lowercase()))
}

/// Whether `old` and `new` have the same settings in the same order, apart from those that `may_differ`.
pub fn differ_only_in(old: &str, new: &str, may_differ: impl Fn(&Setting) -> bool) -> bool {
    let others = |text| settings(text).into_iter().filter(|setting| !may_differ(setting));
    others(old).eq(others(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_passes_a_program_off_as_bookkeeping() {
        let old = "[core]\n\tbare = false\n[alias]\n\tlg = log \\\n\t--oneline\n";
        let passes = |added: &str| differ_only_in(old, &format!("{old}{added}"), Setting::is_bookkeeping);
        assert!(passes("[branch \"a/b\"]\r\n\tremote = origin\r\n\tMerge = refs/heads/a/b\r\n# note\n"));
        for added in [
            "x = !sh\n",
            "[CORE]\nHooksPath = x\n",
            "[core] fsmonitor = x\n",
            "[branch \"a\"] [core] pager = \"x\"]\n",
            "[branch \"a\"]\n# note \\\n[core]\nremote = x\n",
            "[branch \"a\"]\nmerge = x\\\n[branch \"b\"]\n",
            "[branch \"a\"]\n\r[core] pager = x\n",
            "[branch \"a\"]\nremote = ext:\":sh\"\n",
            "[include]\npath = x\n",
        ] {
            assert!(!passes(added), "{added:?}");
        }
        assert!(!differ_only_in(old, "", Setting::is_bookkeeping));
    }
}
