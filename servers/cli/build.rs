//! Lays a release build out so that a start loads less of it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const ORDER: &str = "servers/cli/startup.ld";

fn main() {
    println!("cargo::rerun-if-changed={ORDER}");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_native_linux =
        variable("CARGO_CFG_TARGET_OS") == "linux" && variable("HOST") == variable("TARGET");
    if variable("PROFILE") != "release" || !is_native_linux {
        return;
    }
    let order = format!("-T{}/{ORDER}", variable("CARGO_MANIFEST_DIR"));
    for flag in [&order, "-Wl,-z,pack-relative-relocs"] {
        if works(flag, &PathBuf::from(variable("OUT_DIR"))).unwrap_or(false) {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
}

/// Not every linker takes the script, and packed relocations link but crash with a glibc before 2.36.
fn works(flag: &str, scratch: &Path) -> std::io::Result<bool> {
    let (source, program) = (scratch.join("probe.rs"), scratch.join("probe"));
    std::fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={flag}"));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.output()?.status.success() && Command::new(program).output()?.status.success())
}
