//! `mini-a doctor`: starts a server without serving, and says what works and how to mend the rest.

use std::process::ExitCode;

use common::checkup::{Finding, Verdict};
use common::console::style::{Ink, say};
use common::launch::{self, Entry};
use common::{Error, Result};

/// These depend on the machine and its variables, and need no option.
const USUAL: [&str; 3] = ["shell", "memory", "agent"];

const USAGE: &str = "mini-a doctor [<server> key=value ...]: Check a server's options, and all that it depends on.

Without a server, it checks the sandbox, the memory's store and the model. It exits with 1 if it finds a fault.
A model is asked for one word, and a local one is downloaded if it is missing.

Examples:
  mini-a doctor
  mini-a doctor wiki wikibackend=s3 wikibucket=team embedding=local
  mini-a doctor proxy mcpconfig=~/.cursor/mcp.json";

pub fn run(entries: &[Entry], words: &[String]) -> Result<ExitCode> {
    let (names, options) = match words {
        _ if words.iter().any(|word| launch::asks_for_help(word)) => return launch::print(USAGE),
        [] => (USUAL.to_vec(), words),
        [first, ..] if first.contains('=') => {
            return Err(Error::option(
                "Name the server before its options, as in `doctor wiki wikiroot=docs`.",
            ));
        }
        [name, options @ ..] => (vec![name.as_str()], options),
    };
    let mut has_fault = false;
    for name in names {
        let server = crate::server(entries, name)?;
        say(Ink::Bold.on(server.about.name));
        for Finding { subject, verdict, text } in server.examine(options) {
            let mark = match verdict {
                Verdict::Fine => Ink::Green.on("ok     "),
                Verdict::Doubtful => Ink::Yellow.on("warning"),
                Verdict::Faulty => Ink::Red.on("fault  "),
            };
            say(format!("  {mark} {}", Ink::Plain.on(format!("{subject}: {text}"))));
            has_fault |= verdict == Verdict::Faulty;
        }
    }
    Ok(ExitCode::from(u8::from(has_fault)))
}
