//! Printing that outlives its reader. `println!` would panic once that has gone, and the backlog would not be saved.

use std::fmt::Display;
use std::io::{self, Write};

pub(crate) fn print(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

pub(crate) fn log(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
