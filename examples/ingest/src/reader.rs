//! Cuts the input into numbered lines, and sends them into the pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::sync::mpsc::Sender;

use pooltask::PipeInput;

use crate::Result;
use crate::backlog::Bookmark;
use crate::line::Line;
use crate::output;
use crate::parse::Parse;
use crate::service::Service;

/// With its line break. Of a longer line, no more than this is ever in memory.
const MAX_LINE_BYTES: u64 = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct Reader<'a> {
    service: &'a Service,
    pipe: PipeInput<Parse>,
    /// Gets each line whose text the pipe has taken.
    in_pipe: Sender<Line>,
    count: u64,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(service: &'a Service, pipe: PipeInput<Parse>, in_pipe: Sender<Line>) -> Self {
        Self { service, pipe, in_pipe, count: 0 }
    }

    /// Reads the oldest work first: the backlog's lines, then its files, then stdin.
    pub(crate) fn read_all(mut self, reads_stdin: bool) -> Result<()> {
        let (lines, files) = self.service.backlog.begin();
        lines.into_iter().for_each(|line| self.accept(line, None));
        for (index, mut bookmark) in files.into_iter().enumerate() {
            let outcome = self.read_file(&mut bookmark);
            self.service.backlog.move_bookmark(index, bookmark.clone());
            outcome.map_err(|error| format!("{}: {error}", bookmark.source))?;
        }
        if reads_stdin {
            self.read_stdin().map_err(|error| format!("stdin: {error}"))?;
        }
        Ok(())
    }

    fn read_file(&mut self, at: &mut Bookmark) -> io::Result<()> {
        let mut file = File::open(&*at.source)?;
        if file.metadata()?.len() < at.bytes {
            return Err(io::Error::other("it has shrunk since the last run"));
        }
        file.seek(SeekFrom::Start(at.bytes))?;
        // The next run reads a line that was cut off, since the bookmark is before it.
        self.read_lines(file, at).map(drop)
    }

    fn read_stdin(&mut self) -> io::Result<()> {
        // `Stdin` has a buffer of its own, which would take in more than a stop can account for.
        let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut at = Bookmark { source: "stdin".into(), bytes: 0, lines: 0 };
        if let Some(cut_off) = self.read_lines(file, &mut at)? {
            at.lines += 1;
            self.accept(line(&at, &cut_off), Some("the run stopped before the line ended"));
        }
        output::log(format_args!("took {} lines from stdin", at.lines));
        Ok(())
    }

    /// Returns the start of a line that a stop cut off, if there is one.
    fn read_lines(&mut self, file: File, at: &mut Bookmark) -> io::Result<Option<Vec<u8>>> {
        let mut input = BufReader::new(self.service.stop.guard(file));
        loop {
            let mut bytes = Vec::new();
            let length = match read_line(&mut input, &mut bytes) {
                Ok(0) => return Ok(None),
                Ok(length) => length,
                Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(Some(bytes)),
                Err(error) => return Err(error),
            };
            at.bytes += length;
            at.lines += 1;
            let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes).trim_ascii_end();
            if length > MAX_LINE_BYTES {
                let cause =
                    format!("the line has {length} bytes, and the limit is {MAX_LINE_BYTES}");
                self.accept(line(at, &text[..text.len().min(256)]), Some(&cause));
            } else if let Err(error) = str::from_utf8(text) {
                self.accept(line(at, text), Some(&error.to_string()));
            } else if !text.is_empty() {
                self.accept(line(at, text), None);
            }
        }
    }

    fn accept(&mut self, mut line: Line, flaw: Option<&str>) {
        self.service.progress.read.add();
        self.count += 1;
        line.order = self.count;
        if let Some(cause) = flaw {
            self.service.give_up(line, cause);
        } else if self.pipe.send(Parse(line.text.clone())).is_ok() {
            self.in_pipe.send(line).expect("the receiver outlives the reader");
        } else {
            self.service.backlog.keep(line);
        }
    }
}

fn line(at: &Bookmark, text: &[u8]) -> Line {
    let text = String::from_utf8_lossy(text).into();
    Line { source: at.source.clone(), number: at.lines, text, order: 0 }
}

/// Returns the line's whole length, and keeps no more of it than the limit.
fn read_line(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<u64> {
    let kept = input.take(MAX_LINE_BYTES).read_until(b'\n', bytes)? as u64;
    let has_more = kept == MAX_LINE_BYTES && !bytes.ends_with(b"\n");
    Ok(kept + if has_more { input.skip_until(b'\n')? as u64 } else { 0 })
}
