//! One connection to a tenant's database.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use pooltask::CancelToken;
use rusqlite::{Connection, Result};

use crate::parse::Event;

/// Nothing can cancel SQLite's own wait for a lock, so it is short and the task retries.
const LOCK_WAIT: Duration = Duration::from_millis(10);
/// How many of its instructions SQLite runs between two looks for a cancel.
const STEPS_BETWEEN_CHECKS: i32 = 1000;

const SETUP: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -256;
    CREATE TABLE IF NOT EXISTS events (
        position INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        account TEXT NOT NULL,
        cents INTEGER NOT NULL,
        balance INTEGER NOT NULL,
        note TEXT
    ) STRICT;
    CREATE INDEX IF NOT EXISTS by_account ON events (account);";

/// Each row has the balance after it, which is why an account's events must come in order. An overflow
/// is an error to `sum`, where `+` would round.
const INSERT: &str = "
    INSERT INTO events (id, account, cents, note, balance)
    SELECT ?1, ?2, ?3, ?4, (SELECT sum(column1) FROM (VALUES
        (?3), ((SELECT balance FROM events WHERE account = ?2 ORDER BY position DESC LIMIT 1))))
    WHERE NOT EXISTS (SELECT 1 FROM events WHERE id = ?1)";

pub(crate) enum Insert {
    Stored,
    Duplicate,
}

pub(crate) struct Database(Connection);

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.execute_batch(SETUP)?;
        Ok(Self(connection))
    }

    /// A cancel interrupts the statement. After any error, nothing has been stored.
    pub(crate) fn insert(&mut self, event: &Event, cancel: CancelToken) -> Result<Insert> {
        // Left to commit by itself, a statement could be stored and then report an interrupt.
        self.0.execute_batch("BEGIN IMMEDIATE")?;
        let outcome = self.insert_unless_cancelled(event, cancel).and_then(|outcome| {
            self.0.execute_batch("COMMIT")?;
            Ok(outcome)
        });
        if !self.0.is_autocommit() {
            self.0.execute_batch("ROLLBACK")?;
        }
        outcome
    }

    /// SQLite asks the token, since it would forget an `interrupt` that came just before the statement.
    fn insert_unless_cancelled(&mut self, event: &Event, cancel: CancelToken) -> Result<Insert> {
        let Event { id, account, cents, note, .. } = event;
        self.0.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || cancel.is_cancelled()))?;
        let insert = self.0.prepare_cached(INSERT);
        let rows = insert.and_then(|mut insert| insert.execute((id, account, cents, note)));
        self.0.progress_handler(0, None::<fn() -> bool>)?;
        Ok(if rows? == 0 { Insert::Duplicate } else { Insert::Stored })
    }
}

/// Puts on disk every commit to the databases in `directory`.
///
/// A commit only writes to the database's log. SQLite syncs and removes the log when the last connection
/// closes, but two that close at once may each leave that to the other, and another program may have one.
pub(crate) fn sync_all(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let log = entry?.path();
        if log.extension().is_some_and(|extension| extension == "db-wal") {
            match File::open(&log) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                file => file?.sync_all()?,
            }
            // The commits are safe now, so it does no harm if another program prevents this.
            _ = Connection::open(log.with_extension("db"))
                .and_then(|connection| connection.execute_batch("PRAGMA wal_checkpoint"));
        }
    }
    File::open(directory)?.sync_all()
}

/// A name that stays in its directory, and is no other tenant's even where case is ignored.
pub(crate) fn file_name(tenant: &str) -> String {
    let escaped = tenant.bytes().map(|byte| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    escaped.collect::<String>() + ".db"
}
