//! Finding the regular files. Like `find`, it follows no symbolic link.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, mem};

use pooltask::{Context, PoolTask, Task};

use crate::delegate;
use crate::hash::HashFiles;
use crate::report::Report;

/// Small files go in batches, so that one wake-up and one write serve many.
const BATCH: usize = 64;

/// Lists directories, and waits whenever hashing falls behind.
#[derive(PoolTask)]
#[pool(core = "min(cpus / 2, 8)", queue = "bounded(256)", reject = "caller_runs")]
pub(crate) enum Walk {
    /// A path from the command line, which may be of any kind.
    Root(PathBuf, Arc<Report>),
    Directory(PathBuf, Arc<Report>),
}

impl Task for Walk {
    type Output = ();

    fn run(self, cx: &Context) {
        let (Self::Root(path, report) | Self::Directory(path, report)) = &self;
        let mut finds = Finds { files: Vec::new(), report, cx };
        let outcome = match self {
            Self::Root(..) => {
                path.symlink_metadata().map(|it| finds.add(path.clone(), it.file_type()))
            }
            Self::Directory(..) => finds.list(path),
        };
        if let Err(error) = outcome {
            report.unreadable(path, &error);
        }
        finds.flush();
    }
}

struct Finds<'a> {
    files: Vec<PathBuf>,
    report: &'a Arc<Report>,
    cx: &'a Context,
}

impl Finds<'_> {
    fn list(&mut self, directory: &Path) -> io::Result<()> {
        for entry in fs::read_dir(directory)? {
            if self.report.is_closed() {
                break;
            }
            let entry = entry?;
            match entry.file_type() {
                Ok(kind) => self.add(entry.path(), kind),
                Err(error) => self.report.unreadable(&entry.path(), &error),
            }
        }
        Ok(())
    }

    fn add(&mut self, path: PathBuf, kind: fs::FileType) {
        if kind.is_dir() {
            delegate(Walk::Directory(path, Arc::clone(self.report)), self.cx);
        } else if kind.is_file() {
            self.files.push(path);
            if self.files.len() == BATCH {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        if !self.files.is_empty() {
            self.report.found(self.files.len());
            let paths = mem::take(&mut self.files);
            delegate(HashFiles { paths, report: Arc::clone(self.report) }, self.cx);
        }
    }
}
