//! A real Redis or Valkey on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use super::{eventually, installed, run};

pub const PASSWORD: &str = "hunter2";

pub struct Redis {
    child: Child,
    command: Command,
    pub port: String,
    _data: tempfile::TempDir,
}

pub fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

impl Redis {
    /// `flavour` is `redis` or `valkey`. Every write is on disk before it is answered.
    pub fn start(flavour: &str, flags: &[&str]) -> Redis {
        let (data, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut command = Command::new(installed(&format!("{flavour}/bin/{flavour}-server")));
        command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port,
            "--requirepass",
            PASSWORD,
            "--appendonly",
            "yes",
            "--appendfsync",
            "always",
        ]);
        command.args(flags).current_dir(data.path()).stdout(Stdio::null());
        let redis = Redis { child: command.spawn().unwrap(), command, port, _data: data };
        redis.wait();
        redis
    }

    fn wait(&self) {
        eventually("Redis answers", || self.ask(&["ping"]).trim() == "PONG");
    }

    pub fn ask(&self, words: &[&str]) -> String {
        run(Command::new(installed("redis/bin/redis-cli"))
            .args(["-p", &self.port])
            .args(words)
            .env("REDISCLI_AUTH", PASSWORD))
        .stdout
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn restart(&mut self) {
        self.child = self.command.spawn().unwrap();
        self.wait();
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
