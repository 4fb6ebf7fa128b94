//! Programs that run other programs.

use super::name_of;
use super::syntax::{Findings, Word};
use crate::launch::is_reserved;

const SHELLS: [&str; 8] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh"];

/// A wrapper's name; its short and its long options that take a value; and how many words precede the command.
const WRAPPERS: &[(&str, &str, &str, usize)] = &[
    ("builtin", "", "", 0),
    ("busybox", "", "", 0),
    ("caffeinate", "tw", "", 0),
    ("chroot", "", "userspec groups", 1),
    ("chrt", "TPD", "sched-runtime sched-period sched-deadline", 1),
    ("command", "", "", 0),
    ("doas", "uC", "", 0),
    ("env", "uCaP", "unset chdir argv0", 0),
    ("exec", "a", "", 0),
    ("flock", "wE", "wait timeout conflict-exit-code", 1),
    ("ionice", "cn", "class classdata", 0),
    ("nice", "n", "adjustment", 0),
    ("nohup", "", "", 0),
    ("prlimit", "o", "output", 0),
    ("setarch", "", "", 1),
    ("setsid", "", "", 0),
    ("stdbuf", "ioe", "input output error", 0),
    ("strace", "abeEIoOpPsSuUX", "output", 0),
    ("sudo", "CDghpRrTtUu", "user group chdir host prompt", 0),
    ("taskset", "", "", 1),
    ("time", "fo", "format output", 0),
    ("timeout", "sk", "signal kill-after", 1),
    ("unshare", "RwSG", "root wd setuid setgid propagation", 0),
    ("watch", "nq", "interval equexit", 0),
    ("xargs", "adEILnPsJRS", "arg-file delimiter max-args max-procs max-chars process-slot-var", 0),
];

impl Findings {
    /// Notes the program that `words` start, and whatever that would run.
    pub(super) fn invocation(&mut self, words: &[Word]) {
        let Some((program, arguments)) = words.split_first() else { return };
        if !program.has_known_name() {
            return self.cannot_tell(&program.text);
        }
        let name = name_of(&program.text);
        self.programs.push(name.clone());
        let has_flag = |flag| arguments.iter().any(|word| is_flag(&word.text, flag));
        match name.as_str() {
            "sed" | "perl" | "awk" | "gawk" => {
                self.edits_in_place |= arguments.iter().any(|word| is_in_place(&word.text))
            }
            "eval" => self.text_as_script(arguments),
            "trap" => self.text_as_script(
                arguments.iter().find(|word| !word.text.starts_with('-')).map_or(&[], std::slice::from_ref),
            ),
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                arguments.iter().for_each(|word| self.assignment(&word.text))
            }
            "source" | "." => self.script_file(&name, arguments.first()),
            "alias" | "hash" | "enable" | "parallel" | "script" | "su" if !arguments.is_empty() => {
                self.cannot_tell(&name)
            }
            "command"
                if arguments
                    .first()
                    .is_some_and(|word| is_flag(&word.text, 'v') || is_flag(&word.text, 'V')) => {}
            "find" => self.find(arguments),
            shell if SHELLS.contains(&shell) => {
                let (_, rest) = split_options(arguments, "oO", "rcfile init-file");
                match rest.first() {
                    Some(script) if has_flag('c') => self.text_as_script(std::slice::from_ref(script)),
                    _ if arguments.iter().any(|word| word.text == "--version") => {}
                    file => self.script_file(shell, file.filter(|_| !has_flag('s'))),
                }
            }
            _ => self.wrapper(&name, arguments),
        }
    }

    pub(super) fn assignment(&mut self, text: &str) {
        let name =
            text.split_once('=').map(|(name, _)| name.trim_end_matches('+')).filter(|name| is_reserved(name));
        self.reserved = self.reserved.take().or(name.map(str::to_owned));
    }

    fn cannot_tell(&mut self, what: &str) {
        self.unknown.get_or_insert_with(|| what.to_owned());
    }

    fn text_as_script(&mut self, words: &[Word]) {
        match words.iter().find(|word| !word.is_literal) {
            Some(word) => self.cannot_tell(&word.text),
            None => self.script(&words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")),
        }
    }

    /// A script in a file is a program like any other, while one from a pipe could be anything.
    fn script_file(&mut self, reader: &str, file: Option<&Word>) {
        let is_stream = |path: &str| path == "-" || path.contains("dev/") || path.contains("proc/");
        if file.is_none_or(|file| !file.is_literal || is_stream(&file.text)) {
            self.cannot_tell(reader);
        }
    }

    fn find(&mut self, arguments: &[Word]) {
        for action in
            arguments.split(|word| matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir")).skip(1)
        {
            let command = action.split(|word| matches!(&*word.text, ";" | "+")).next().unwrap_or_default();
            self.nested(|findings| findings.invocation(&filled_in(command, "{}")));
        }
    }

    fn wrapper(&mut self, name: &str, arguments: &[Word]) {
        let Some(&(_, short, long, operands)) = WRAPPERS.iter().find(|(own, ..)| *own == name) else {
            return;
        };
        let (options, rest) = split_options(arguments, short, long);
        let (operands, mut command) = rest.split_at(operands.min(rest.len()));
        // An expansion may become several words, and so the program.
        if let Some(word) = options.iter().chain(operands).find(|word| !word.is_literal) {
            return self.cannot_tell(&word.text);
        }
        while let Some((first, rest)) =
            command.split_first().filter(|(first, _)| matches!(name, "env" | "sudo") && is_assignment(first))
        {
            self.assignment(&first.text);
            command = rest;
        }
        let has_flag = |flag| options.iter().any(|word| is_flag(&word.text, flag));
        match name {
            "env" if has_flag('S') || options.iter().any(|word| word.text.starts_with("--s")) => {
                self.cannot_tell("env -S")
            }
            "watch" => self.text_as_script(command),
            "flock" if command.first().is_some_and(|word| matches!(&*word.text, "-c" | "--command")) => {
                self.text_as_script(&command[1..])
            }
            "chroot" | "unshare" | "sudo" | "doas" if command.is_empty() => self.cannot_tell(name),
            "xargs" if !command.is_empty() => {
                let mut command = filled_in(command, placeholder(options).unwrap_or("{}"));
                command.push(Word::unknown("xargs"));
                self.nested(|findings| findings.invocation(&command));
            }
            _ => self.nested(|findings| findings.invocation(command)),
        }
    }
}

fn is_flag(word: &str, flag: char) -> bool {
    word.strip_prefix('-').is_some_and(|flags| !flags.starts_with('-') && flags.contains(flag))
}

fn is_in_place(word: &str) -> bool {
    let after_switches = word
        .strip_prefix('-')
        .map(|flags| flags.trim_start_matches(['n', 'p', 'r', 's', 'u', 'w', 'z', 'E']));
    word.starts_with("--in-place") || after_switches.is_some_and(|rest| rest.starts_with('i'))
}

fn is_assignment(word: &Word) -> bool {
    word.text.split_once('=').is_some_and(|(name, _)| {
        word.is_literal || name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

/// The options, with their values, and what follows them.
fn split_options<'w>(words: &'w [Word], short: &str, long: &str) -> (&'w [Word], &'w [Word]) {
    let mut at = 0;
    while let Some(option) = words.get(at).and_then(|word| word.text.strip_prefix(['-', '+'])) {
        let takes_next = match option.strip_prefix('-') {
            Some("") => return words.split_at(at + 1),
            Some(name) => long.split(' ').any(|known| known.starts_with(name)),
            None => option.find(|c| short.contains(c)).is_some_and(|flag| flag + 1 == option.len()),
        };
        at += 1 + usize::from(takes_next);
    }
    words.split_at(at.min(words.len()))
}

/// What `xargs` replaces with each line.
fn placeholder(options: &[Word]) -> Option<&str> {
    options.iter().enumerate().rev().find_map(|(at, word)| match word.text.strip_prefix("--") {
        Some(long) => {
            long.split_once('=').filter(|(name, _)| "replace".starts_with(name)).map(|(_, text)| text)
        }
        None => match word.text.strip_prefix('-')?.split_once(['I', 'i', 'J'])? {
            (_, "") if !word.text.ends_with('i') => options.get(at + 1).map(|next| next.text.as_str()),
            (_, text) => Some(text).filter(|text| !text.is_empty()),
        },
    })
}

fn filled_in(words: &[Word], placeholder: &str) -> Vec<Word> {
    words
        .iter()
        .map(|word| if word.text.contains(placeholder) { Word::unknown(&word.text) } else { word.clone() })
        .collect()
}
