//! Hashing files, and writing each result as `sha256sum` does.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pooltask::{Context, PoolTask, Task};
use sha2::{Digest, Sha256};

use crate::delegate;
use crate::report::Report;

const BUFFER_BYTES: usize = 64 << 10;
/// After this much reading, a task offers the files that it has not begun to other threads.
const SHARE_AFTER_BYTES: u64 = 1 << 20;

/// Reads and hashes files.
#[derive(PoolTask)]
#[pool(name = "hash", core = "cpus", queue = "bounded(4096)", reject = "block")]
pub(crate) struct HashFiles {
    pub paths: Vec<PathBuf>,
    pub report: Arc<Report>,
}

impl Task for HashFiles {
    type Output = ();

    fn run(self, cx: &Context) {
        let Self { mut paths, report } = self;
        let mut buffer = vec![0; BUFFER_BYTES];
        let mut lines = Vec::new();
        let (mut files, mut bytes) = (0, 0);
        while let Some(path) = paths.pop() {
            let on_read = |count| {
                report.read(count);
                bytes += count;
                if bytes > SHARE_AFTER_BYTES && !paths.is_empty() {
                    delegate(
                        Self { paths: mem::take(&mut paths), report: Arc::clone(&report) },
                        cx,
                    );
                }
                !report.is_closed()
            };
            match sha256(&path, &mut buffer, on_read) {
                Ok(Some(digest)) => push_line(&mut lines, digest, &path),
                Ok(None) => return,
                Err(error) => report.unreadable(&path, &error),
            }
            files += 1;
        }
        report.print(&lines, files);
    }
}

/// Tells `proceed` the size of each read, and gives `None` as soon as it returns false.
fn sha256(
    path: &Path,
    buffer: &mut [u8],
    mut proceed: impl FnMut(u64) -> bool,
) -> io::Result<Option<[u8; 32]>> {
    let mut file = File::open(path)?;
    let mut hasher = Sha256::new();
    loop {
        match file.read(buffer) {
            Ok(0) => return Ok(Some(hasher.finalize().into())),
            Ok(count) if proceed(count as u64) => hasher.update(&buffer[..count]),
            Ok(_) => return Ok(None),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// A line begins with a backslash if its name has escapes. Other bytes stay as they are.
fn push_line(lines: &mut Vec<u8>, digest: [u8; 32], path: &Path) {
    let name = path.as_os_str().as_encoded_bytes();
    if name.iter().any(|&byte| escape(byte).is_some()) {
        lines.push(b'\\');
    }
    lines.extend(base16ct::lower::encode(&digest, &mut [0; 64]).expect("two digits a byte"));
    lines.extend(b"  ");
    for &byte in name {
        match escape(byte) {
            Some(letter) => lines.extend([b'\\', letter]),
            None => lines.push(byte),
        }
    }
    lines.push(b'\n');
}

fn escape(byte: u8) -> Option<u8> {
    match byte {
        b'\\' => Some(b'\\'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        _ => None,
    }
}
