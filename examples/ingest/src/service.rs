//! What every thread and task shares.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Sender;

use crate::backlog::Backlog;
use crate::dead_letters::DeadLetters;
use crate::line::Line;
use crate::progress::Progress;
use crate::stop::Stop;
use crate::tenants::Tenants;
use crate::{Result, database, output};

/// What the main thread waits for.
pub(crate) enum Notice {
    Stop,
    /// Every line that was read is stored, dead or in the backlog. The tenants come along so that
    /// their pools are in the last table.
    Finished(Tenants),
}

pub(crate) struct Service {
    pub(crate) directory: PathBuf,
    pub(crate) backlog: Backlog,
    pub(crate) progress: Progress,
    pub(crate) stop: Stop,
    dead_letters: DeadLetters,
    failure: OnceLock<String>,
    is_abandoned: AtomicBool,
    notify: Sender<Notice>,
    /// Keeps a second run out of the directory.
    _lock: File,
}

impl Service {
    pub(crate) fn open(directory: &Path, notify: Sender<Notice>) -> Result<Self> {
        let unusable = |error: &dyn Display| format!("cannot use {}: {error}", directory.display());
        fs::create_dir_all(directory.join("tenants")).map_err(|error| unusable(&error))?;
        let lock = File::create(directory.join("lock")).map_err(|error| unusable(&error))?;
        lock.try_lock().map_err(|error| unusable(&format!("is another run using it? {error}")))?;
        Ok(Self {
            directory: directory.canonicalize()?,
            backlog: Backlog::load(directory.join("backlog.json"))?,
            progress: Progress::default(),
            stop: Stop::default(),
            dead_letters: DeadLetters::open(&directory.join("dead-letters.jsonl"))?,
            failure: OnceLock::new(),
            is_abandoned: AtomicBool::new(false),
            notify,
            _lock: lock,
        })
    }

    /// Makes the line a dead letter.
    pub(crate) fn give_up(&self, line: Line, cause: impl Display) {
        match self.dead_letters.write(&line, &cause.to_string()) {
            Ok(()) => self.progress.dead.add(),
            Err(error) => {
                self.backlog.keep(line);
                self.fail(format_args!("cannot write a dead letter: {error}"));
            }
        }
    }

    /// Stops the run as a signal does, but with an error.
    pub(crate) fn fail(&self, error: impl Display) {
        if self.failure.set(error.to_string()).is_ok() {
            _ = self.notify.send(Notice::Stop);
        }
    }

    /// For when a line cannot be accounted for. The backlog stays as this run found it, as after a
    /// crash, since a later bookmark would skip that line.
    pub(crate) fn abandon(&self, reason: &str) {
        self.is_abandoned.store(true, SeqCst);
        self.fail(format_args!("{reason}, so the next run must read this run's input again"));
    }

    /// Saves what is left, and says how the run went.
    pub(crate) fn close(&self) -> Result<()> {
        // First, since the backlog may forget only the lines that are on disk.
        let synced = database::sync_all(&self.directory.join("tenants"));
        if let Err(error) = synced.and_then(|()| self.dead_letters.sync()) {
            self.abandon(&format!("cannot sync {}: {error}", self.directory.display()));
        }
        output::print(&self.progress);
        if !self.stop.is_requested() && self.failure.get().is_none() {
            self.backlog.remove()?;
        } else if !self.is_abandoned.load(SeqCst) {
            output::print(format_args!("left for the next run: {}", self.backlog.save()?));
        }
        self.failure.get().map_or(Ok(()), |error| Err(error.as_str().into()))
    }
}
