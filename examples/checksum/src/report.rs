//! All that the user sees: the lines, the errors, the progress bar and the exit status.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use indicatif::style::TemplateError;
use indicatif::{BinaryBytes, ProgressBar, ProgressState, ProgressStyle};

pub(crate) struct Report {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    bytes_read: Arc<AtomicU64>,
    lines_share_the_screen: bool,
    has_failed: AtomicBool,
    is_closed: AtomicBool,
}

impl Report {
    pub(crate) fn new() -> Result<Self, TemplateError> {
        let bytes_read = Arc::new(AtomicU64::new(0));
        let bytes = Arc::clone(&bytes_read);
        let show_bytes = move |_: &ProgressState, out: &mut dyn fmt::Write| {
            let _ = write!(out, "{}", BinaryBytes(bytes.load(Relaxed)));
        };
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {read}")?;
        let bar = ProgressBar::new(0).with_style(style.with_key("read", show_bytes));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Ok(Self {
            bar,
            bytes_read,
            lines_share_the_screen: io::stdout().is_terminal(),
            has_failed: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        })
    }

    pub(crate) fn found(&self, files: usize) {
        self.bar.inc_length(files as u64);
    }

    pub(crate) fn read(&self, bytes: u64) {
        self.bytes_read.fetch_add(bytes, Relaxed);
    }

    /// Prints the lines for some files that are done with.
    pub(crate) fn print(&self, lines: &[u8], files: u64) {
        self.bar.inc(files);
        let write = || io::stdout().write_all(lines);
        let written = if self.lines_share_the_screen { self.bar.suspend(write) } else { write() };
        if let Err(error) = written {
            let is_first = !self.is_closed.swap(true, Relaxed);
            // A reader such as `head` leaves on purpose.
            if is_first && error.kind() != ErrorKind::BrokenPipe {
                self.fail(format_args!("cannot write the output: {error}"));
            }
        }
    }

    /// Whether stdout takes no more lines, so that further work would be wasted.
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub(crate) fn unreadable(&self, path: &Path, error: &io::Error) {
        self.fail(format_args!("{path:?}: {error}"));
    }

    pub(crate) fn fail(&self, message: impl Display) {
        self.has_failed.store(true, Relaxed);
        let line = format!("checksum: {message}\n");
        let _ = self.bar.suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    pub(crate) fn finish(&self) -> ExitCode {
        self.bar.finish_and_clear();
        let is_complete = !self.has_failed.load(Relaxed) && !self.is_closed();
        if is_complete { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
