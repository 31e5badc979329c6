//! Choosing where the declared pools' settings come from.

use std::fmt::Display;
use std::ptr;
#[cfg(feature = "config")]
use std::{ffi::OsString, path::PathBuf};

use pooltask_config::{ConfigError, Declared, Sources};
#[cfg(feature = "config")]
use pooltask_config::{Overrides, Variables, figment::Provider};

use super::{Declaration, Pool, Pools, Registry, ambient, declarations};
use crate::owner::PoolSet;
use crate::task::PoolSetId;
use crate::{Hooks, PoolRef};

/// The sources and hooks of a [`Pools`]. There are no sources until named, and later ones win.
///
/// ```
/// #[derive(pooltask::Pool)]
/// #[pool(core = 2)]
/// struct Mail;
///
/// let pools = pooltask::Pools::builder()
///     .toml("[pools.mail]\nmax = 8")
///     .env_from([("POOL_MAIL_MAX", "32")])
///     .build()?;
/// assert_eq!(pools.pool::<Mail>().spec().max(), 32);
/// # Ok::<(), pooltask::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PoolsBuilder {
    pub(crate) sources: Sources,
    /// For every pool.
    hooks: Hooks,
    hooks_for: Vec<(&'static Declaration, Hooks)>,
    /// Whether [`build`](Self::build) installs the pools, if no others are installed.
    installs: bool,
}

impl Pools {
    /// Sizes the pools from their attributes, then `pools.toml` in the working directory or the file
    /// that `POOL_CONFIG` names, then the environment. Starts no thread but those of `prestart`.
    ///
    /// If no pools are [installed](Self#pools-in-use), these are, until they are dropped.
    ///
    /// Without the feature `config` it reads only the attributes.
    ///
    /// # Errors
    ///
    /// With every mistake in those sources, and its place.
    #[track_caller]
    pub fn load() -> Result<Self, ConfigError> {
        PoolsBuilder::standard().build()
    }

    /// A builder with no sources, so that the pools are as declared until one is named.
    pub fn builder() -> PoolsBuilder {
        let (sources, hooks) = (Sources::new(), Hooks::new());
        PoolsBuilder { sources, hooks, hooks_for: Vec::new(), installs: false }
    }
}

/// Builder methods that pass their arguments, and their caller's place, to the same one of `Sources`.
macro_rules! forward_to_sources {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self, $($argument: $type),*) -> Self {
            Self { sources: self.sources.$name($($argument),*), ..self }
        }
    )*};
}

impl PoolsBuilder {
    /// The sources of [`Pools::load`], for a program that adds hooks or other sources to them, or
    /// [answers](Self::answer) queries. Like that function, it installs its pools if no others are installed.
    #[track_caller]
    pub fn standard() -> Self {
        Self { sources: Sources::standard(), installs: true, ..Pools::builder() }
    }

    forward_to_sources! {
        /// One setting, as from a command-line flag. The pool `*` is every pool.
        fn set(pool: impl AsRef<str>, key: impl AsRef<str>, text: impl Display);

        /// What `cpus` stands for in counts, in place of the measured number.
        fn cpus(cpus: usize);
    }

    #[cfg(feature = "config")]
    forward_to_sources! {
        /// A TOML file, which must exist.
        fn file(path: impl Into<PathBuf>);

        /// A TOML file that is read if it exists, unless `POOL_CONFIG` names another.
        /// `default_file("pools.toml").env()` are the sources of [`Pools::load`].
        fn default_file(path: impl Into<PathBuf>);

        /// TOML text, laid out as a file is.
        fn toml(text: impl Into<String>);

        /// The process's variables, over the file that `POOL_CONFIG` names if it is set.
        fn env();

        /// These variables, read as [`env`](Self::env) reads the process's.
        fn env_from(pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>);

        /// The `[pools]` table from the application's own configuration.
        fn overrides(overrides: Overrides);

        /// The `pools` and `profile.NAME.pools` tables of a figment provider, which each reload
        /// asks again. Its other keys are ignored. A nested provider's `[prod.pools]` belongs to
        /// the [profile](Self::profile) `prod`.
        ///
        /// Wrap a provider that is not `Send`, such as `Env`, in `Figment::from`, which reads it once.
        fn merge(provider: impl Provider + Send + Sync + 'static);

        /// Selects a profile, which must exist.
        fn profile(name: impl Into<String>);

        /// Replaces `POOL` in every variable's name.
        fn env_prefix(prefix: impl AsRef<str>);
    }

    /// Adds hooks to every pool.
    pub fn hooks(mut self, hooks: Hooks) -> Self {
        self.hooks.append(hooks);
        self
    }

    /// Adds hooks to one pool and its instances, after those that every pool has.
    pub fn hooks_for<P: Pool>(mut self, hooks: Hooks) -> Self {
        self.hooks_for.push((P::DECLARATION, hooks));
        self
    }

    /// Reads the sources and makes the pools. Starts no thread but those of `prestart`.
    ///
    /// # Errors
    ///
    /// With every mistake in the sources, and its place.
    pub fn build(self) -> Result<Pools, ConfigError> {
        let hooks = declarations().iter().map(|pool| self.hooks_of(pool)).collect();
        let id = PoolSetId::new();
        let set = PoolSet::load(self.sources, &declared(), hooks, Some(id))?;
        ambient::register(id, &set);
        set.pools.iter().for_each(PoolRef::converge);
        if self.installs {
            ambient::install_if_first(&set);
        }
        Ok(Pools(Registry(set)))
    }

    fn hooks_of(&self, pool: &Declaration) -> Hooks {
        let mut all = self.hooks.clone();
        let own = self.hooks_for.iter().filter(|(other, _)| ptr::eq(*other, pool));
        own.for_each(|(_, hooks)| all.append(hooks.clone()));
        all
    }
}

/// Every declaration, as the loader takes it.
pub(crate) fn declared() -> Vec<Declared> {
    declarations().iter().map(|declaration| declaration.describe()).collect()
}

/// The declared pools' variables among `pairs`, as a provider for an application's own `Figment`.
///
/// ```
/// let figment = pooltask::figment::Figment::from(pooltask::variables("POOL", std::env::vars_os()));
/// let pools = pooltask::Pools::builder().merge(figment).build()?;
/// # Ok::<(), pooltask::ConfigError>(())
/// ```
#[cfg(feature = "config")]
pub fn variables(
    prefix: &str,
    pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
) -> Variables {
    Variables::new(prefix, pairs, &declared())
}
