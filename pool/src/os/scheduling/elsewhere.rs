//! A system on which threads have no policy, niceness or affinity that a pool can read or set.

use std::io::{self, ErrorKind};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mask;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {}

#[derive(Clone, Copy)]
pub(super) struct ThreadId;

pub(super) fn current_thread() -> ThreadId {
    ThreadId
}

pub(super) fn main_thread() -> ThreadId {
    ThreadId
}

pub(super) fn mask(_: &[usize], _: [Option<Mask>; 2]) -> Mask {
    Mask
}

pub(super) fn values(_: ThreadId) -> (Option<Policy>, Option<i32>, Option<Mask>) {
    (None, None, None)
}

pub(super) fn set_policy(_: &Policy) -> io::Result<()> {
    Err(unsupported())
}

pub(super) fn set_nice(_: &i32) -> io::Result<()> {
    Err(unsupported())
}

pub(super) fn set_affinity(_: &Mask) -> io::Result<()> {
    Err(unsupported())
}

fn unsupported() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "it applies only on Linux")
}
