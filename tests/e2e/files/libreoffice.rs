//! Word, Excel and PowerPoint files read as LibreOffice draws them. `tests/office` has the files and the checks.

use std::process::Command;

use crate::support::{installed, project, run};

const LEAST_FILES: usize = 40;

#[test]
#[ignore = "needs LibreOffice"]
fn office_files_have_each_word_and_number_that_libreoffice_draws() {
    let mut python = Command::new(installed("venv/bin/python"));
    python.arg("-B").arg(project().join("tests/office/compare.py"));
    let ran = run(python.args(["--executable", env!("CARGO_BIN_EXE_mini-a")]));
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    let agreeing: usize = ran.stdout.split(' ').next().unwrap().parse().unwrap();
    assert!(agreeing >= LEAST_FILES, "{}", ran.stdout);
}
