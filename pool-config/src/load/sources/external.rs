//! Naming the sources that lie outside the program's code.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use figment::{Figment, Provider};

use super::{Source, Sources};
use crate::Overrides;
use crate::load::environment::Prefix;

#[derive(Clone)]
pub(super) enum External {
    File(PathBuf),
    DefaultFile(PathBuf),
    Toml(String),
    Environment,
    Variables(Vec<(OsString, OsString)>),
    Overrides(Overrides),
    Provider(Arc<dyn Fn() -> Figment + Send + Sync>),
    Profile(String),
}

impl Sources {
    /// A TOML file, which must exist.
    #[track_caller]
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        self.with(Source::External(External::File(path.into())))
    }

    /// A TOML file that is read if it exists, unless `POOL_CONFIG` names another.
    #[track_caller]
    pub fn default_file(self, path: impl Into<PathBuf>) -> Self {
        self.with(Source::External(External::DefaultFile(path.into())))
    }

    /// TOML text, laid out as a file is. Its origins read `<toml>:3`.
    #[track_caller]
    pub fn toml(self, text: impl Into<String>) -> Self {
        self.with(Source::External(External::Toml(text.into())))
    }

    /// The process's variables, over the file that `POOL_CONFIG` names if it is set.
    #[track_caller]
    pub fn env(self) -> Self {
        self.with(Source::External(External::Environment))
    }

    /// These variables, read as [`env`](Self::env) reads the process's.
    #[track_caller]
    pub fn env_from(
        self,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.with(Source::External(External::Variables(pairs.collect())))
    }

    /// The `[pools]` table from the application's own configuration.
    #[track_caller]
    pub fn overrides(self, overrides: Overrides) -> Self {
        self.with(Source::External(External::Overrides(overrides)))
    }

    /// The `pools` and `profile.NAME.pools` tables of a figment provider. Other keys are ignored.
    /// The `pools` table of one of figment's own profiles belongs to our profile of that name.
    ///
    /// Each load asks the provider again. A `Figment` is a provider that holds what it read when it
    /// was built, so wrap one that is not `Send` in `Figment::from`.
    #[track_caller]
    pub fn merge(self, provider: impl Provider + Send + Sync + 'static) -> Self {
        self.with(Source::External(External::Provider(Arc::new(move || Figment::from(&provider)))))
    }

    /// Selects a profile, which must exist. `POOL_PROFILE` in a later source replaces it.
    #[track_caller]
    pub fn profile(self, name: impl Into<String>) -> Self {
        self.with(Source::External(External::Profile(name.into())))
    }

    /// Replaces `POOL` in every variable's name, `POOL_CONFIG` included, wherever it is called.
    pub fn env_prefix(mut self, prefix: impl AsRef<str>) -> Self {
        self.prefix = Prefix::new(prefix.as_ref());
        self
    }
}
