mod confinement;
mod credentials;
pub mod documents;
mod finding;
pub mod formats;
mod libreoffice;
mod poppler;
#[cfg(target_os = "linux")]
mod preserving;
mod reading;
pub mod scans;
mod writing;

use serde_json::json;

use crate::support::{Client, Folder};

fn serve(folder: &Folder, options: &[&str]) -> Client {
    Client::connect(&mut folder.command(&[&["files", "root=wiki", "readwrite=true"], options].concat()))
}

fn start<P: AsRef<str>, T: AsRef<[u8]>>(files: impl IntoIterator<Item = (P, T)>) -> (Folder, Client) {
    let folder = Folder::with(files);
    let client = serve(&folder, &[]);
    (folder, client)
}

/// All of a file's content, over as many replies as it takes.
#[track_caller]
fn read(client: &mut Client, path: &str) -> String {
    client
        .all_replies("read-file", json!({"path": path}))
        .iter()
        .map(|reply| reply["content"].as_str().unwrap())
        .collect()
}
