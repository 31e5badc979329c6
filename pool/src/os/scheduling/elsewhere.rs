//! A system on which threads have no niceness or affinity that a pool can read or set.

use std::io::{self, ErrorKind};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mask;

pub(super) fn mask(_: &[usize]) -> Mask {
    Mask
}

pub(super) fn nice() -> Option<i32> {
    None
}

pub(super) fn affinity() -> Option<Mask> {
    None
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
