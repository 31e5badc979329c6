//! Choosing where the declared pools' settings come from.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use pooltask_config::figment::Provider;
use pooltask_config::{ConfigError, Declared, Overrides, Sources};

use super::declaration::DeclarationId;
use super::view::Contents;
use super::{Pool, Pools, Registry, declarations};
use crate::engine::sync::Mutex;
use crate::owner::Owner;
use crate::shared::Shared;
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
    /// For one pool, or for all.
    hooks: Vec<(Option<DeclarationId>, Hooks)>,
}

impl PoolsBuilder {
    pub(super) fn new(sources: Sources) -> Self {
        Self { sources, hooks: Vec::new() }
    }

    /// The sources of [`Pools::load`], for a program that adds hooks or other sources to them, or
    /// [answers](Self::answer) queries.
    #[track_caller]
    pub fn standard() -> Self {
        Self::new(Sources::standard())
    }

    /// A TOML file, which must exist.
    #[track_caller]
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        Self { sources: self.sources.file(path), ..self }
    }

    /// A TOML file that is read if it exists, unless `POOL_CONFIG` names another.
    /// `default_file("pools.toml").env()` are the sources of [`Pools::load`].
    #[track_caller]
    pub fn default_file(self, path: impl Into<PathBuf>) -> Self {
        Self { sources: self.sources.default_file(path), ..self }
    }

    /// TOML text, laid out as a file is.
    #[track_caller]
    pub fn toml(self, text: impl Into<String>) -> Self {
        Self { sources: self.sources.toml(text), ..self }
    }

    /// The process's variables, over the file that `POOL_CONFIG` names if it is set.
    #[track_caller]
    pub fn env(self) -> Self {
        Self { sources: self.sources.env(), ..self }
    }

    /// These variables, read as [`env`](Self::env) reads the process's.
    #[track_caller]
    pub fn env_from(
        self,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        Self { sources: self.sources.env_from(pairs), ..self }
    }

    /// One setting, as from a command-line flag. The pool `*` is every pool.
    #[track_caller]
    pub fn set(self, pool: impl AsRef<str>, key: impl AsRef<str>, text: impl Display) -> Self {
        Self { sources: self.sources.set(pool, key, text), ..self }
    }

    /// The `[pools]` table from the application's own configuration.
    #[track_caller]
    pub fn overrides(self, overrides: Overrides) -> Self {
        Self { sources: self.sources.overrides(overrides), ..self }
    }

    /// The `pools` and `profile.NAME.pools` tables of a figment provider, which each reload asks
    /// again. Its other keys are ignored.
    ///
    /// Wrap a provider that is not `Send`, such as `Env`, in `Figment::from`, which reads it once.
    #[track_caller]
    pub fn merge(self, provider: impl Provider + Send + Sync + 'static) -> Self {
        Self { sources: self.sources.merge(provider), ..self }
    }

    /// Selects a profile, which must exist.
    #[track_caller]
    pub fn profile(self, name: impl Into<String>) -> Self {
        Self { sources: self.sources.profile(name), ..self }
    }

    /// Replaces `POOL` in every variable's name.
    pub fn env_prefix(self, prefix: impl AsRef<str>) -> Self {
        Self { sources: self.sources.env_prefix(prefix), ..self }
    }

    /// What `cpus` stands for in counts, in place of the measured number.
    #[track_caller]
    pub fn cpus(self, cpus: usize) -> Self {
        Self { sources: self.sources.cpus(cpus), ..self }
    }

    /// Adds hooks to every pool.
    pub fn hooks(mut self, hooks: Hooks) -> Self {
        self.hooks.push((None, hooks));
        self
    }

    /// Adds hooks to one pool, after those that every pool has.
    pub fn hooks_for<P: Pool>(mut self, hooks: Hooks) -> Self {
        self.hooks.push((Some(P::DECLARATION.id()), hooks));
        self
    }

    /// Reads the sources and makes the pools. Starts no thread but those of `prestart`.
    ///
    /// # Errors
    ///
    /// With every mistake in the sources, and its place.
    pub fn build(self) -> Result<Pools, ConfigError> {
        let Self { sources, hooks } = self;
        let loaded = Arc::new(sources.load(&declared())?);
        let contents = Arc::new_cyclic(|family: &Weak<Contents>| {
            let pools = declarations().iter().zip(loaded.pools()).map(|(declaration, settings)| {
                let hooks = hooks_of(declaration.id(), &hooks);
                PoolRef::new(Shared::new(settings.clone(), hooks, Some(family.clone())))
            });
            Contents { pools: pools.collect(), sources, loaded: Mutex::new(loaded) }
        });
        let owner = Owner::new(contents.pools.clone(), Some(contents.clone()));
        Ok(Pools { owner, registry: Registry(contents) })
    }
}

fn hooks_of(pool: DeclarationId, given: &[(Option<DeclarationId>, Hooks)]) -> Hooks {
    let given_for = |target| given.iter().filter(move |(given, _)| *given == target);
    let mut all = Hooks::new();
    given_for(None).chain(given_for(Some(pool))).for_each(|(_, hooks)| all.append(hooks.clone()));
    all
}

pub(crate) fn declared() -> Vec<Declared> {
    declarations().iter().map(|declaration| declaration.describe()).collect()
}
