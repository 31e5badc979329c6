//! Warnings that must not go unseen: work that is dropped, and an exit that hangs.

use std::io::{self, Write};

use crate::task::Panic;

/// Logs the message, or writes it to stderr if no logger would show it.
pub(crate) fn warn(message: &str) {
    // The logger is user code, and this may run in a destructor during a panic.
    drop(Panic::catch(|| {
        if log::log_enabled!(log::Level::Warn) {
            log::warn!("{message}");
        } else {
            let _ = writeln!(io::stderr(), "pooltask: {message}");
        }
    }));
}
