//! What was wrong with a configuration.

use std::error::Error;
use std::fmt::{self, Debug, Display, Formatter};
use std::slice;

use crate::Origin;

/// How many problems an error prints, so that the wrong file does not flood a log.
pub(crate) const MAX_SHOWN: usize = 200;

/// Why some text is not a value. The key whose value it is turns this into an [`Invalid`].
pub(crate) enum Fault {
    /// It has none of the key's forms.
    Form,
    /// It is close to this word.
    Misspelt(&'static str),
    /// It has the form, and this is wrong with it.
    Because(String),
}

impl Fault {
    pub(crate) fn because(reason: impl Into<String>) -> Self {
        Self::Because(reason.into())
    }
}

/// Why a key, a value or a name was refused, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid(pub(crate) String);

impl Invalid {
    pub(crate) fn at(self, origin: &Origin) -> Problem {
        Problem::at(origin, self.0)
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Invalid {}

/// One mistake in a configuration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    origin: Option<Origin>,
    message: String,
}

impl Problem {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { origin: None, message: message.to_string() }
    }

    pub(crate) fn at(origin: &Origin, message: impl Display) -> Self {
        Self { origin: Some(origin.clone()), message: message.to_string() }
    }

    #[cfg(feature = "declare")]
    pub(crate) fn noting(self, context: impl Display) -> Self {
        Self { message: format!("{} (with {context})", self.message), ..self }
    }

    /// Where the mistake is, if it has a place.
    #[must_use]
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// What is wrong and what to write, without the place.
    #[must_use]
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "{origin}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Every mistake found in a configuration, none of which was applied.
///
/// `Debug` prints the same text as `Display`, so it reads well when `main` returns it.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError {
    problems: Vec<Problem>,
}

impl ConfigError {
    /// An error with one problem that has no place.
    pub fn new(message: impl Display) -> Self {
        Problem::new(message).into()
    }

    /// The problems, of which there is at least one.
    pub fn iter(&self) -> slice::Iter<'_, Problem> {
        self.problems.iter()
    }

    /// Adds the problems of another error to this one.
    pub fn append(&mut self, other: Self) {
        self.problems.extend(other.problems);
    }

    pub(crate) fn unless_empty(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self { problems }) }
    }
}

impl From<Problem> for ConfigError {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem] }
    }
}

impl IntoIterator for ConfigError {
    type Item = Problem;
    type IntoIter = std::vec::IntoIter<Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.problems.into_iter()
    }
}

impl<'a> IntoIterator for &'a ConfigError {
    type Item = &'a Problem;
    type IntoIter = slice::Iter<'a, Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Display for ConfigError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let [only] = self.problems.as_slice() {
            return Display::fmt(only, f);
        }
        write!(f, "{} problems in the pools' configuration:", self.problems.len())?;
        self.iter().take(MAX_SHOWN).try_for_each(|problem| write!(f, "\n  {problem}"))?;
        match self.problems.len().saturating_sub(MAX_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

impl Debug for ConfigError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Error for ConfigError {}
