//! End-to-end tests of the real executable. `fault_N` names cite the numbered faults that users reported
//! against other servers.

// Helpers outside `#[test]` functions fail a test by panicking, too.
#![allow(clippy::unwrap_used)]
// They use signals, links and pseudo-terminals.
#![cfg(unix)]

mod agent;
mod backends;
mod bounds;
mod client_caps;
mod command_line;
mod compatibility;
mod console;
mod curate;
mod files;
mod generated;
mod graph;
mod http;
mod mcptest;
mod meaning;
mod memory;
mod outside_clients;
mod project;
mod providers;
mod proxy;
mod release;
mod schemas;
mod secrets;
mod setup;
mod shell;
mod skills;
mod stdio;
mod support;
mod team;
mod time;
mod web;
mod webui;
mod wiki;
mod wiki_ops;
mod wiki_safe;
