//! The process between this program and a server that it starts.
//!
//! It hands its streams to the server. Once the server has ended, or nobody reads its stdout, as after `kill -9` of
//! this program, it ends all that the server started.

use std::process::ExitCode;

use crate::child::Helper;

pub const HELPER: Helper = Helper { name: "keep", main };

#[cfg(not(unix))]
fn main(_: &[String]) -> ExitCode {
    ExitCode::FAILURE
}

#[cfg(unix)]
fn main(words: &[String]) -> ExitCode {
    use std::io::{self, Write};
    use std::process::Command;
    use std::time::Duration;

    use crate::family::{self, Terms};

    /// A server first gets the chance to end by itself, at the end of its input.
    const TERMS: Terms =
        Terms { notice: Duration::from_secs(1), grace: Duration::from_secs(1), is_lasting: false };
    /// As a shell has it.
    const NOT_FOUND: u8 = 127;

    let Some((program, arguments)) = words.split_first() else { return ExitCode::FAILURE };
    let mut command = Command::new(program);
    command.args(arguments);
    family::raise(&mut command, TERMS, Command::spawn).map(ExitCode::from).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "`{program}` cannot be started: {error}");
        NOT_FOUND.into()
    })
}
