//! Ending an input between two lines, even if it is a pipe that has gone quiet.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::OnceLock;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// How long a read waits for data before it looks for a stop again.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// Once a stop is requested, holds the time until which a line that has begun may be finished.
#[derive(Default)]
pub(crate) struct Stop(OnceLock<Instant>);

impl Stop {
    pub(crate) fn request(&self, finish_line_by: Instant) {
        _ = self.0.set(finish_line_by);
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.0.get().is_some()
    }

    /// After a stop, the reader ends at the next line break, or fails with `TimedOut` if that is late.
    pub(crate) fn guard(&self, file: File) -> impl Read {
        Stoppable { stop: self, file, is_between_lines: true }
    }
}

struct Stoppable<'a> {
    stop: &'a Stop,
    file: File,
    is_between_lines: bool,
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let wanted = match self.stop.0.get() {
                None => buffer.len(),
                Some(_) if self.is_between_lines => return Ok(0),
                Some(&limit) if Instant::now() >= limit => return Err(ErrorKind::TimedOut.into()),
                // What follows the line break stays in the pipe, for its next reader.
                Some(_) => buffer.len().min(1),
            };
            if poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&PATIENCE))? > 0 {
                let count = self.file.read(&mut buffer[..wanted])?;
                self.is_between_lines = buffer[..count].last().is_none_or(|&byte| byte == b'\n');
                return Ok(count);
            }
        }
    }
}
