//! The work that a stopped run leaves for the next.
//!
//! It holds the lines that were in flight, and only a bookmark for the rest of a file. So saving it
//! takes no longer for a large input.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::line::Line;

/// How far a source has been read. It is always at the start of a line.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Bookmark {
    pub(crate) source: Arc<str>,
    pub(crate) bytes: u64,
    pub(crate) lines: u64,
}

#[derive(Default, Deserialize, Serialize)]
struct Work {
    lines: Vec<Line>,
    files: Vec<Bookmark>,
}

pub(crate) struct Backlog {
    path: PathBuf,
    work: Mutex<Work>,
}

impl Backlog {
    /// The file stays until this run ends, so that a crash does not lose it.
    pub(crate) fn load(path: PathBuf) -> Result<Self> {
        let work = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(io::Error::from),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Work::default()),
            Err(error) => Err(error),
        };
        let work = work.map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Self { path, work: Mutex::new(work) })
    }

    pub(crate) fn is_empty(&self) -> bool {
        let work = self.work.lock().unwrap();
        work.lines.is_empty() && work.files.is_empty()
    }

    /// A file that has a bookmark keeps it, so a restart may repeat the command line.
    pub(crate) fn add_file(&self, path: &Path) -> Result<()> {
        let full = path.canonicalize().map_err(|error| format!("{}: {error}", path.display()))?;
        let Some(source) = full.to_str().filter(|_| full.is_file()) else {
            return Err(
                format!("{} is not a regular file with a UTF-8 path", path.display()).into()
            );
        };
        let files = &mut self.work.lock().unwrap().files;
        if files.iter().all(|file| *file.source != *source) {
            files.push(Bookmark { source: source.into(), bytes: 0, lines: 0 });
        }
        Ok(())
    }

    /// Takes out the lines, and copies the bookmarks.
    pub(crate) fn begin(&self) -> (Vec<Line>, Vec<Bookmark>) {
        let mut work = self.work.lock().unwrap();
        (mem::take(&mut work.lines), work.files.clone())
    }

    pub(crate) fn move_bookmark(&self, index: usize, bookmark: Bookmark) {
        self.work.lock().unwrap().files[index] = bookmark;
    }

    pub(crate) fn keep(&self, line: Line) {
        self.work.lock().unwrap().lines.push(line);
    }

    /// Replaces the file in one step, and describes it.
    pub(crate) fn save(&self) -> Result<String> {
        let mut work = self.work.lock().unwrap();
        // They came back from every stage at once.
        work.lines.sort_by_key(|line| line.order);
        let (draft, path) = (self.path.with_extension("tmp"), self.path.display());
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(&*work)?)?;
            file.sync_all()?;
            fs::rename(&draft, &self.path)?;
            self.sync_directory()
        };
        write().map_err(|error| format!("cannot write {path}: {error}"))?;
        Ok(format!("{} lines and {} bookmarks, in {path}", work.lines.len(), work.files.len()))
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        if self.path.exists() {
            fs::remove_file(&self.path)?;
        }
        self.sync_directory()
    }

    /// A file's name is part of its directory, so a rename or a removal is not on disk before this.
    fn sync_directory(&self) -> io::Result<()> {
        File::open(self.path.with_file_name("."))?.sync_all()
    }
}
