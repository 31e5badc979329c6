//! Reading files within a bound, and noticing when they change.

use std::fmt::{self, Debug, Formatter};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

/// The largest that a file, or TOML given as text, may be.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// Reads a regular file, and so never waits for a writer.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Before opening, because opening a pipe waits for a writer.
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Err(io::Error::new(ErrorKind::IsADirectory, "it is a directory; name a TOML file"));
    }
    if !metadata.is_file() {
        let message = "it is not a regular file; name one, or a pipe that is there from the start";
        return Err(io::Error::other(message));
    }
    read_to_limit(path)
}

pub(super) fn read_to_limit(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    within_limit(bytes)
}

pub(super) fn within_limit(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// The contents of the configuration's files at one moment, for a watcher to compare.
///
/// It includes a default file that is absent, so that its creation shows as a change. Paths are
/// followed anew each time, so a file that was replaced or relinked is seen. A pipe never changes.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    files: Vec<(PathBuf, Result<Vec<u8>, ErrorKind>)>,
    pipes: Vec<PathBuf>,
}

impl Snapshot {
    /// The files' paths.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| path).chain(&self.pipes).map(PathBuf::as_path)
    }

    /// The same files as they are now. It reads at most [`MAX_FILE_BYTES`] of each.
    #[must_use]
    pub fn reread(&self) -> Self {
        let mut now = Self { files: Vec::new(), pipes: self.pipes.clone() };
        self.files.iter().for_each(|(path, _)| now.record(path, &read(path)));
        now
    }

    /// Whether each file that both have is the same in both.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.files.iter().all(|(path, contents)| {
            other.files.iter().all(|(same, theirs)| path != same || contents == theirs)
        })
    }

    pub(super) fn record(&mut self, path: &Path, contents: &io::Result<Vec<u8>>) {
        self.files.push((path.to_owned(), contents.as_ref().cloned().map_err(io::Error::kind)));
    }

    pub(super) fn record_pipe(&mut self, path: &Path) {
        self.pipes.push(path.to_owned());
    }

    pub(super) fn has_contents(&self, path: &Path) -> bool {
        self.pipes.iter().any(|pipe| pipe == path)
            || self.files.iter().any(|(known, contents)| known == path && contents.is_ok())
    }
}

impl Debug for Snapshot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let sizes = self.files.iter().map(|(path, bytes)| (path, bytes.as_ref().map(Vec::len)));
        f.debug_map().entries(sizes).entries(self.pipes.iter().map(|path| (path, "pipe"))).finish()
    }
}
