//! A working directory for one test's runs.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::run::Run;

pub(crate) fn event(tenant: &str, account: &str, id: &str) -> String {
    format!("{}\n", json!({"tenant": tenant, "account": account, "id": id, "cents": 1}))
}

#[derive(Debug, Deserialize)]
pub(crate) struct Letter {
    pub(crate) source: String,
    pub(crate) line: usize,
    pub(crate) cause: String,
    pub(crate) text: String,
}

pub(crate) struct Site(TempDir);

impl Site {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Replaces a file in one step, so that a run never sees a part of it.
    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path("draft"), contents).unwrap();
        fs::rename(self.path("draft"), self.path(name)).unwrap();
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ingest"));
        command.current_dir(self.0.path()).env_clear().stdin(Stdio::piped());
        command.args(["--data", "data", "--progress", "50ms"]).args(arguments);
        command
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Run {
        Run::start(self.command(arguments))
    }

    /// The database of this file name, which must exist.
    pub(crate) fn database(&self, name: &str) -> Connection {
        let path = self.path(&format!("data/tenants/{name}.db"));
        assert!(path.exists(), "no {}", path.display());
        Connection::open(path).unwrap()
    }

    /// Has a run make the tenant's database, and empties that.
    pub(crate) fn create(&self, tenant: &str) -> Connection {
        let mut run = self.start(&["-"]);
        run.write(&event(tenant, "setup", "setup"));
        run.end();
        let database = self.database(tenant);
        database.execute_batch("DELETE FROM events").unwrap();
        database
    }

    /// Keeps every other writer out until the connection is dropped.
    pub(crate) fn create_locked(&self, tenant: &str) -> Connection {
        let database = self.create(tenant);
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        database
    }

    /// Inserting the event `endless` then runs until it is interrupted.
    pub(crate) fn create_with_endless_trigger(&self, tenant: &str) {
        let trigger = "CREATE TRIGGER spin AFTER INSERT ON events WHEN new.id = 'endless' BEGIN
            SELECT (WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i FROM n) SELECT count(*) FROM n);
        END";
        self.create(tenant).execute_batch(trigger).unwrap();
    }

    /// The account's ids, in the order in which they were stored.
    pub(crate) fn ids(&self, database: &str, account: &str) -> Vec<String> {
        let database = self.database(database);
        let select = "SELECT id FROM events WHERE account = ? ORDER BY position";
        let mut select = database.prepare(select).unwrap();
        select.query_map([account], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// By line number.
    pub(crate) fn dead_letters(&self) -> Vec<Letter> {
        let text = fs::read_to_string(self.path("data/dead-letters.jsonl")).unwrap();
        let mut letters: Vec<Letter> =
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        letters.sort_by_key(|letter| letter.line);
        letters
    }

    pub(crate) fn backlog(&self) -> Option<Value> {
        let bytes = fs::read(self.path("data/backlog.json")).ok()?;
        Some(serde_json::from_slice(&bytes).unwrap())
    }
}
