//! Where a value came from.

use std::fmt::{self, Debug, Display, Formatter};
use std::panic::Location;
use std::sync::Arc;

use crate::escape::Escaped;

/// A name can be any text from the environment, and a message must stay readable.
const MAX_SHOWN: usize = 1024;

/// Where a value came from: `pools.toml:12`, `POOL_IO_MAX`, `src/main.rs:7` or `default`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin(Option<Arc<str>>);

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
        Self::verbatim(format!("{:.MAX_SHOWN$}", Escaped(&name.into()).to_string()))
    }

    /// A line of a file, counted from 1.
    pub fn line(file: impl Into<Arc<str>>, line: usize) -> Self {
        Self::verbatim(format!("{}:{line}", Escaped(&file.into())))
    }

    /// The origin that prints as `text`, which is already escaped.
    pub(crate) fn verbatim(text: String) -> Self {
        Self(Some(text.into()))
    }

    /// Whether nothing set the value.
    #[must_use]
    pub fn is_default(&self) -> bool {
        self.0.is_none()
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(self.0.as_deref().unwrap_or("default"))
    }
}

impl Debug for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
