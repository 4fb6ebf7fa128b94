mod formats;
mod guards;
mod pages;
mod pointers;
mod real_pages;
mod requests;
mod search;
pub mod site;

use serde_json::json;
use site::{Reply, Site};

use crate::support::{Client, mini_a};

/// A server that may reach the sites on loopback.
fn serve(options: &[&str]) -> Client {
    Client::connect(&mut mini_a(&[&["web", "allowprivate=true"], options].concat()))
}

#[track_caller]
fn content(client: &mut Client, url: &str, style: &str) -> String {
    client
        .all_replies("get-url", json!({"url": url, "style": style}))
        .iter()
        .map(|reply| reply["content"].as_str().unwrap())
        .collect()
}
