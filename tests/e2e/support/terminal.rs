//! A pseudo-terminal, and what a person would see on it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::PATIENCE;

/// Tall, so that nothing scrolls away.
const ROWS: u16 = 400;
const COLUMNS: u16 = 100;

pub struct Terminal {
    pub child: Child,
    keys: File,
    screen: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    /// Runs `command` in a session of its own, which this terminal controls.
    pub fn run(command: &Command) -> Terminal {
        Terminal::sized(command, COLUMNS)
    }

    pub fn sized(command: &Command, columns: u16) -> Terminal {
        let near = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&near).and_then(|()| unlockpt(&near)).unwrap();
        tcsetwinsize(&near, Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let far = || {
            File::options()
                .read(true)
                .write(true)
                .open(ptsname(&near, []).unwrap().to_str().unwrap())
                .unwrap()
        };
        let mut session = Command::new("setsid");
        session.arg("--ctty").arg(command.get_program()).args(command.get_args()).env_clear();
        session.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.get_current_dir().inspect(|folder| _ = session.current_dir(folder));
        let child = session.stdin(far()).stdout(far()).stderr(far()).spawn().unwrap();
        let (keys, screen) = (
            File::from(near),
            Arc::new(Mutex::new(vt100::Parser::new(
                ROWS.try_into().unwrap(),
                columns.try_into().unwrap(),
                0,
            ))),
        );
        let (mut output, shown, mut buffer) = (keys.try_clone().unwrap(), screen.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(size @ 1..) = output.read(&mut buffer) {
                shown.lock().unwrap().process(&buffer[..size]);
            }
        });
        Terminal { child, keys, screen }
    }

    pub fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    pub fn has_colour(&self, text: &str) -> bool {
        let parser = self.screen.lock().unwrap();
        let rows = parser.screen().rows(0, COLUMNS).enumerate();
        let (row, column) = rows
            .filter_map(|(row, line)| Some((row, line[..line.find(text)?].chars().count())))
            .last()
            .unwrap();
        parser.screen().cell(row as u16, column as u16).unwrap().fgcolor() != vt100::Color::Default
    }

    #[track_caller]
    fn wait(&self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.screen.lock().unwrap().screen()) {
            assert!(Instant::now() < deadline, "{what:?} never showed:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    pub fn sees(&self, text: &str) {
        self.wait(text, |screen| screen.contents().contains(text));
    }

    pub fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until the cursor's line is `prompt` alone, and types `keys`.
    #[track_caller]
    pub fn reply(&mut self, prompt: &str, keys: &str) {
        let row = |screen: &vt100::Screen| screen.cursor_position().0;
        self.wait(prompt, |screen| {
            screen.rows(0, COLUMNS).nth(row(screen).into()).unwrap().trim_end() == prompt
        });
        let before = row(self.screen.lock().unwrap().screen());
        self.press(keys);
        self.wait(keys, |screen| row(screen) != before);
    }

    /// A line for the console. Ctrl-C and Ctrl-D need no Enter.
    #[track_caller]
    pub fn enter(&mut self, line: &str) {
        self.reply(
            "›",
            &if line.ends_with(['\x03', '\x04']) { line.to_owned() } else { format!("{line}\r") },
        );
    }

    /// Waits until the open prompt starts with `question`, types `keys`, and waits for it to close if they end it.
    #[track_caller]
    pub fn answer(&mut self, question: &str, keys: &str) {
        let line =
            |screen: &vt100::Screen| screen.rows(0, COLUMNS).nth(screen.cursor_position().0.into()).unwrap();
        self.wait(question, |screen| line(screen).starts_with(&format!("? {question}")));
        let answered = |screen: &vt100::Screen| {
            let above = screen.rows(0, COLUMNS).take(screen.cursor_position().0.into());
            above.filter(|row| row.starts_with(['>', '?'])).count()
        };
        let before = answered(self.screen.lock().unwrap().screen());
        self.press(keys);
        self.wait(keys, |screen| !keys.ends_with(['\r', '\x1b']) || answered(screen) > before);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
