//! Warnings that must not go unseen: work that is dropped, and a wait that hangs.

use std::io::{self, Write};

use crate::task::Panic;

/// Logs the message, and writes it to stderr. A logger cannot be relied on alone: one that says it is
/// enabled may still filter the message out.
pub(crate) fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "pooltask: {message}");
    // The logger is user code, and this may run in a destructor during a panic.
    drop(Panic::catch(|| log::warn!("{message}")));
}
