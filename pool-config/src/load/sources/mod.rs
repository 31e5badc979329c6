//! Where settings come from, in order.

#[cfg(feature = "load")]
mod external;
#[cfg(feature = "load")]
mod reader;

use std::fmt::{self, Debug, Display, Formatter};
use std::path::PathBuf;

use super::draft::Draft;
use super::environment::Prefix;
use super::{Checked, Declared, Loaded};
use crate::{ConfigError, Origin};

#[derive(Clone)]
enum Source {
    Set {
        pool: String,
        key: String,
        text: String,
    },
    Cpus(usize),
    #[cfg(feature = "load")]
    External(external::External),
}

/// Where the pools' settings come from. There are no sources until named, and later ones win.
///
/// Naming a source reads nothing. Each [`load`](Self::load) reads them all anew, except a pipe,
/// which is read once for these sources and their clones.
///
/// ```
/// use pooltask_config::{Declared, Sources};
///
/// let io = Declared { name: "io", attributes: vec![("core", "2 * cpus")], ..Declared::default() };
/// let loaded = Sources::new()
///     .toml("[pools.io]\nmax = 16")
///     .env_from([("POOL_IO_MAX", "32"), ("POOL_CPUS", "4")])
///     .load(&[io])?;
///
/// let spec = loaded.pools()[0].spec();
/// assert_eq!((spec.core(), spec.max()), (8, 32));
/// # Ok::<(), pooltask_config::ConfigError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Sources {
    /// Each with the call that named it.
    list: Vec<(Source, Origin)>,
    prefix: Prefix,
    /// What paths are relative to, so that a later change of directory does not move the files.
    directory: PathBuf,
    #[cfg(feature = "load")]
    pipes: super::pipes::Pipes,
}

impl Sources {
    /// No sources: the pools are as declared.
    pub fn new() -> Self {
        let directory = std::env::current_dir().unwrap_or_default();
        Self {
            list: Vec::new(),
            prefix: Prefix::new("POOL"),
            directory,
            #[cfg(feature = "load")]
            pipes: super::pipes::Pipes::default(),
        }
    }

    /// `pools.toml` if it is there, or the file that `POOL_CONFIG` names; then the environment.
    /// Without the feature `load` there are none.
    #[track_caller]
    pub fn standard() -> Self {
        let sources = Self::new();
        #[cfg(feature = "load")]
        let sources = sources.default_file("pools.toml").env();
        sources
    }

    /// One setting, as from a command-line flag. The pool `*` is every pool.
    #[track_caller]
    pub fn set(self, pool: impl AsRef<str>, key: impl AsRef<str>, text: impl Display) -> Self {
        let (pool, key) = (pool.as_ref().to_owned(), key.as_ref().to_owned());
        self.with(Source::Set { pool, key, text: text.to_string() })
    }

    /// Replaces the measured `cpus`. `POOL_CPUS` in a later source replaces it in turn.
    #[track_caller]
    pub fn cpus(self, cpus: usize) -> Self {
        self.with(Source::Cpus(cpus))
    }

    #[track_caller]
    fn with(mut self, source: Source) -> Self {
        self.list.push((source, Origin::caller()));
        self
    }

    /// Reads every source and resolves each declared pool's settings.
    ///
    /// # Errors
    ///
    /// With every mistake in every source.
    pub fn load(&self, declared: &[Declared]) -> Result<Loaded, ConfigError> {
        self.read(declared, None).into_loaded()
    }

    /// Loads the same pools again, with the same `cpus`.
    ///
    /// # Errors
    ///
    /// As [`load`](Self::load), and if a file is empty or has vanished since `previous`, or a
    /// provider that gave something then gives nothing.
    pub fn reload(&self, previous: &Loaded) -> Result<Loaded, ConfigError> {
        self.read(previous.catalog.declared(), Some(previous)).into_loaded()
    }

    /// Validates the sources with no profile and with each profile in turn.
    ///
    /// # Errors
    ///
    /// With every mistake that [`load`](Self::load) would find under any of them.
    pub fn check(&self, declared: &[Declared]) -> Result<Checked, ConfigError> {
        self.read(declared, None).into_checked()
    }

    /// `previous` is the load that this one replaces.
    fn read(&self, declared: &[Declared], previous: Option<&Loaded>) -> Draft {
        let mut draft = Draft::new(declared, self.prefix.clone());
        #[cfg(feature = "load")]
        let mut reader = reader::Reader::new(self, previous, &draft.catalog);
        for (source, call) in &self.list {
            match source {
                Source::Set { pool, key, text } => draft.set(pool, (key, text), call),
                Source::Cpus(cpus) => draft.set_cpus(&cpus.to_string(), call),
                #[cfg(feature = "load")]
                Source::External(source) => reader.read(&mut draft, source, call),
            }
        }
        if let Some(previous) = previous {
            draft.cpus = Some(previous.cpus().clone());
        }
        draft
    }
}

impl Default for Sources {
    fn default() -> Self {
        Self::new()
    }
}

/// Shows where each source was named and not its contents: variables may hold secrets.
impl Debug for Sources {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let calls: Vec<_> = self.list.iter().map(|(_, call)| call).collect();
        f.debug_struct("Sources").field("named_at", &calls).finish_non_exhaustive()
    }
}
