//! A system on which threads have no policy, niceness or affinity that a pool can read or set.

use std::io::{self, ErrorKind};

pub(super) use {unsupported as set_affinity, unsupported as set_nice, unsupported as set_policy};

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

pub(super) fn unsupported<T>(_: &T) -> io::Result<()> {
    Err(io::Error::new(ErrorKind::Unsupported, "it applies only on Linux"))
}
