//! Pipes, such as a shell's `<(envsubst < pools.tmpl)`, which give their contents only once.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::file;

/// What each pipe gave, shared among clones, so that a check, a load and its reloads all agree.
#[derive(Clone, Default)]
pub(super) struct Pipes(Arc<Mutex<HashMap<PathBuf, Contents>>>);

/// A failure is kept too: a second read would take the rest of the text for the whole.
type Contents = Result<Vec<u8>, Arc<io::Error>>;

impl Pipes {
    /// The contents of the pipe at `path`, or `None` if it is not a pipe. The first call waits for
    /// the writer.
    pub(super) fn read(&self, path: &Path) -> Option<io::Result<Vec<u8>>> {
        if is_pipe(path) {
            // Under the lock, or two threads would each get a part.
            self.lock().entry(path.to_owned()).or_insert_with(|| drain(path).map_err(Arc::new));
        }
        self.kept(path)
    }

    /// What the pipe at `path` gave, if one was read there.
    pub(super) fn kept(&self, path: &Path) -> Option<io::Result<Vec<u8>>> {
        Some(self.lock().get(path)?.clone().map_err(io::Error::other))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<PathBuf, Contents>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn drain(pipe: &Path) -> io::Result<Vec<u8>> {
    let bytes = file::read_to_limit(pipe)?;
    if bytes.is_empty() {
        let reason = "the pipe gave nothing, as if its writer failed or it was read before; to set \
            nothing, write a comment to it";
        return Err(io::Error::other(reason));
    }
    Ok(bytes)
}

#[cfg(unix)]
fn is_pipe(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;

    path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo())
}

#[cfg(not(unix))]
fn is_pipe(_: &Path) -> bool {
    false
}
