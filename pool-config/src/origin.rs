//! Where a value came from.

use std::fmt::{self, Debug, Display, Formatter};
use std::panic::Location;
use std::sync::Arc;

use crate::escape::Escaped;

/// A name can be any text from the environment, and a message must stay readable.
const MAX_SHOWN: usize = 1024;

/// Where a value came from: `pools.toml:12`, `POOL_IO_MAX`, `src/main.rs:7` or `default`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin(Place);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
enum Place {
    #[default]
    Default,
    Line(Arc<str>, usize),
    Named(Arc<str>),
}

impl Origin {
    /// A place in the program's source.
    pub fn code(location: &'static Location<'static>) -> Self {
        Self::line(location.file(), location.line() as usize)
    }

    /// The place of the call, looking through `#[track_caller]` functions.
    #[track_caller]
    pub fn caller() -> Self {
        Self::code(Location::caller())
    }

    /// A source without lines, such as a variable or an admin endpoint.
    pub fn named(name: impl Into<Arc<str>>) -> Self {
        Self(Place::Named(name.into()))
    }

    /// A line of a file, counted from 1.
    pub fn line(file: impl Into<Arc<str>>, line: usize) -> Self {
        Self(Place::Line(file.into(), line))
    }

    /// Whether nothing set the value.
    #[must_use]
    pub fn is_default(&self) -> bool {
        self.0 == Place::Default
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Default => f.pad("default"),
            Place::Line(file, line) => f.pad(&format!("{}:{line}", Escaped(file))),
            Place::Named(name) => f.pad(&format!("{:.MAX_SHOWN$}", Escaped(name).to_string())),
        }
    }
}

impl Debug for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
