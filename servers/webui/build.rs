//! Compresses the page's files, and lists them for `assets.rs`.

use std::error::Error;
use std::fmt::Write as _;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;

fn files_in(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => files_in(&path, found)?,
            path => found.push(path),
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (out, mut files) = (PathBuf::from(env::var("OUT_DIR")?), Vec::new());
    for folder in ["page", "vendor"] {
        println!("cargo::rerun-if-changed={folder}");
        files_in(Path::new(folder), &mut files)?;
    }
    files.sort();
    let (mut list, mut packed) = (String::new(), Vec::new());
    for file in files {
        let (bytes, start) = (fs::read(&file)?, packed.len());
        let mut encoder = GzEncoder::new(&mut packed, Compression::best());
        encoder.write_all(&bytes)?;
        encoder.finish()?;
        let path = file.strip_prefix("page").unwrap_or(&file).to_string_lossy().replace('\\', "/");
        let tag = BuildHasherDefault::<DefaultHasher>::new().hash_one(&bytes);
        writeln!(list, "Asset {{ path: {path:?}, tag: {tag}, place: {start}..{} }},", packed.len())?;
    }
    fs::write(out.join("assets.bin"), packed)?;
    Ok(fs::write(out.join("assets.rs"), format!("&[{list}]"))?)
}
