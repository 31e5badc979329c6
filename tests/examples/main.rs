//! The examples, run as their users run them.
#![cfg(unix)]

mod checksum;
mod demonstration;
mod incident;
mod server;
mod service;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

/// Cargo rebuilds no example for `cargo test --test examples`, so ask it for a current build.
static EXECUTABLES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--examples", "--bin=checksum", "--bin=demo"]);
    let output = cargo.arg("--message-format=json-render-diagnostics");
    let messages = stdout(output.output().unwrap());
    let messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from)).collect()
});

/// Runs in `directory`, with no variable that could change its pools. Call it before a watchdog
/// starts, since it may build.
fn example(name: &str, directory: impl AsRef<Path>) -> Command {
    let mut command = Command::new(EXECUTABLES.iter().find(|path| path.ends_with(name)).unwrap());
    command.current_dir(directory).env_clear();
    command
}

/// For the service's tasks, which `incident` compiles into this crate.
fn log(message: impl std::fmt::Display) {
    println!("{message}");
}

#[track_caller]
fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn make_fifo(path: &Path) {
    stdout(Command::new("mkfifo").arg(path).output().unwrap());
}

#[test]
fn both_examples_answer_every_query() {
    for (name, pool) in [("checksum", "hash"), ("service", "cpu")] {
        let directory = TempDir::new().unwrap();
        let ask = |query| example(name, &directory).args(["--pools", query]).output().unwrap();
        for query in ["list", "explain", "schema"] {
            assert!(stdout(ask(query)).contains(pool), "{name} {query}");
        }
        let file = directory.path().join("pools.toml");
        fs::write(&file, stdout(ask("template"))).unwrap();
        assert!(stdout(ask("check")).contains("files: pools.toml"));

        fs::write(&file, format!("[profile.prod.pools.{pool}]\nmxa = 1")).unwrap();
        let refusal = ask("check");
        assert_eq!(refusal.status.code(), Some(2));
        assert!(String::from_utf8(refusal.stderr).unwrap().contains("pools.toml:2: unknown key"));
    }
}
