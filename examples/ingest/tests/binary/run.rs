//! One process of the binary.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Longer than any run takes on a loaded machine, unless it is stuck.
const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) struct Run {
    pub(crate) child: Child,
    /// Of stdout and stderr together.
    lines: Receiver<String>,
    seen: Vec<String>,
    give_up: Instant,
}

impl Run {
    pub(crate) fn start(mut command: Command) -> Self {
        let (output, writer) = io::pipe().unwrap();
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(output).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        Self { child, lines, seen: Vec::new(), give_up: Instant::now() + PATIENCE }
    }

    pub(crate) fn write(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    pub(crate) fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) fn await_line(&mut self, is_it: impl Fn(&str) -> bool) {
        while let Some(line) = self.next_line() {
            if is_it(line) {
                return;
            }
        }
        panic!("it ended first:\n{}", self.tail());
    }

    pub(crate) fn await_text(&mut self, text: &str) {
        self.await_line(|line| line.contains(text));
    }

    /// Waits for a figure of the progress line to reach `least`.
    pub(crate) fn await_count(&mut self, name: &str, least: u64) {
        self.await_line(|line| figure(line, name).is_some_and(|count| count >= least));
    }

    /// Waits for the table to show this many running tasks in a pool.
    pub(crate) fn await_running(&mut self, pool: &str, count: usize) {
        self.await_line(|line| {
            let cells = Vec::from_iter(line.split_whitespace());
            cells.len() == 10 && cells[0] == pool && cells[6] == count.to_string()
        });
    }

    /// Closes stdin, and waits for the process to end with this status.
    pub(crate) fn end_with(mut self, status: i32) -> Output {
        drop(self.child.stdin.take());
        while self.next_line().is_some() {}
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{}", self.tail());
        Output(self.seen.join("\n"))
    }

    pub(crate) fn end(self) -> Output {
        self.end_with(0)
    }

    fn next_line(&mut self) -> Option<&str> {
        let left = self.give_up.checked_duration_since(Instant::now());
        match left.map_or(Err(RecvTimeoutError::Timeout), |left| self.lines.recv_timeout(left)) {
            Ok(line) => self.seen.push(line),
            Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => panic!("it is stuck:\n{}", self.tail()),
        }
        self.seen.last().map(String::as_str)
    }

    fn tail(&self) -> String {
        self.seen[self.seen.len().saturating_sub(30)..].join("\n")
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub(crate) struct Output(String);

impl Output {
    /// A figure of the last progress line.
    pub(crate) fn count(&self, name: &str) -> u64 {
        self.0.lines().rev().find_map(|line| figure(line, name)).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_says(&self, text: &str) {
        assert!(self.0.contains(text), "no `{text}` in:\n{}", self.0);
    }
}

fn figure(line: &str, name: &str) -> Option<u64> {
    let mut figures = line.starts_with("read ").then(|| line.split(", "))?;
    figures.find_map(|figure| figure.strip_prefix(name)?.trim().parse().ok())
}
