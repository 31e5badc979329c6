//! Where settings come from, in order.

use std::ffi::OsString;
use std::fmt::{self, Debug, Display, Formatter};
use std::path::PathBuf;
use std::sync::Arc;

use figment::{Figment, Provider};

use super::environment::Prefix;
use super::reading::Reading;
use super::{Checked, Declared, Loaded, Overrides};
use crate::{ConfigError, Origin};

#[derive(Clone)]
pub(super) enum Source {
    File(PathBuf),
    DefaultFile(PathBuf),
    Toml(String),
    Environment,
    Variables(Vec<(OsString, OsString)>),
    Set { pool: String, key: String, text: String },
    Overrides(Overrides),
    Provider(Arc<dyn Fn() -> Figment + Send + Sync>),
    Profile(String),
    Cpus(usize),
}

/// Where the pools' settings come from. There are no sources until named, and later ones win.
///
/// Naming a source reads nothing. Each [`load`](Self::load) reads them all anew.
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
    pub(super) list: Vec<(Source, Origin)>,
    pub(super) prefix: Prefix,
    /// What paths are relative to, so that a later change of directory does not move the files.
    pub(super) directory: PathBuf,
}

impl Sources {
    /// No sources: the pools are as declared.
    pub fn new() -> Self {
        let directory = std::env::current_dir().unwrap_or_default();
        Self { list: Vec::new(), prefix: Prefix::new("POOL"), directory }
    }

    /// `pools.toml` if it is there, or the file that `POOL_CONFIG` names; then the environment.
    #[track_caller]
    pub fn standard() -> Self {
        Self::new().default_file("pools.toml").env()
    }

    /// A TOML file, which must exist.
    #[track_caller]
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        self.with(Source::File(path.into()))
    }

    /// A TOML file that is read if it exists, unless `POOL_CONFIG` names another.
    #[track_caller]
    pub fn default_file(self, path: impl Into<PathBuf>) -> Self {
        self.with(Source::DefaultFile(path.into()))
    }

    /// TOML text, laid out as a file is. Its origins read `<toml>:3`.
    #[track_caller]
    pub fn toml(self, text: impl Into<String>) -> Self {
        self.with(Source::Toml(text.into()))
    }

    /// The process's variables, over the file that `POOL_CONFIG` names if it is set.
    #[track_caller]
    pub fn env(self) -> Self {
        self.with(Source::Environment)
    }

    /// These variables, read as [`env`](Self::env) reads the process's.
    #[track_caller]
    pub fn env_from(
        self,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.with(Source::Variables(pairs.collect()))
    }

    /// One setting, as from a command-line flag. The pool `*` is every pool.
    #[track_caller]
    pub fn set(self, pool: impl AsRef<str>, key: impl AsRef<str>, text: impl Display) -> Self {
        let (pool, key) = (pool.as_ref().to_owned(), key.as_ref().to_owned());
        self.with(Source::Set { pool, key, text: text.to_string() })
    }

    /// The `[pools]` table from the application's own configuration.
    #[track_caller]
    pub fn overrides(self, overrides: Overrides) -> Self {
        self.with(Source::Overrides(overrides))
    }

    /// The `pools` and `profile.NAME.pools` tables of a figment provider. Other keys are ignored.
    ///
    /// Each load asks the provider again. A `Figment` is a provider that holds what it read when it
    /// was built, so wrap one that is not `Send` in `Figment::from`.
    #[track_caller]
    pub fn merge(self, provider: impl Provider + Send + Sync + 'static) -> Self {
        self.with(Source::Provider(Arc::new(move || Figment::from(&provider))))
    }

    /// Selects a profile, which must exist. `POOL_PROFILE` in a later source replaces it.
    #[track_caller]
    pub fn profile(self, name: impl Into<String>) -> Self {
        self.with(Source::Profile(name.into()))
    }

    /// Replaces the measured `cpus`. `POOL_CPUS` in a later source replaces it in turn.
    #[track_caller]
    pub fn cpus(self, cpus: usize) -> Self {
        self.with(Source::Cpus(cpus))
    }

    /// Replaces `POOL` in every variable's name, `POOL_CONFIG` included, wherever it is called.
    pub fn env_prefix(mut self, prefix: impl AsRef<str>) -> Self {
        self.prefix = Prefix::new(prefix.as_ref());
        self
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
        Reading::new(self, declared, None).into_loaded()
    }

    /// Loads the same pools again, with the same `cpus`.
    ///
    /// # Errors
    ///
    /// As [`load`](Self::load), and if a file is empty or has vanished since `previous`.
    pub fn reload(&self, previous: &Loaded) -> Result<Loaded, ConfigError> {
        Reading::new(self, previous.catalog.declared(), Some(previous)).into_loaded()
    }

    /// Validates the sources with no profile and with each profile in turn.
    ///
    /// # Errors
    ///
    /// With every mistake that [`load`](Self::load) would find under any of them.
    pub fn check(&self, declared: &[Declared]) -> Result<Checked, ConfigError> {
        Reading::new(self, declared, None).into_checked()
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
