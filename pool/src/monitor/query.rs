//! Questions about the configuration: of running pools, and of a program that starts none.

use std::str::FromStr;

use pooltask_config::{Checked, ConfigError, Escaped, Explanation, Settings, Sources};

use super::listing::table;
use crate::registry::declared;
use crate::{Hooks, PoolRef, PoolsBuilder, Registry};

/// What an operator can ask a program about its pools, from its command line.
///
/// It parses from its name in lower case, and [`PoolsBuilder::answer`] answers it.
///
/// ```
/// use pooltask::PoolsBuilder;
///
/// # let argument = Some("check".to_owned());
/// let builder = PoolsBuilder::standard();
/// if let Some(query) = argument {
///     println!("{}", builder.answer(query.parse()?)?);
///     return Ok(());
/// }
/// let pools = builder.build()?;
/// # Ok::<(), pooltask::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Query {
    /// The table of pools.
    List,
    /// What [`Registry::explain`] says.
    Explain,
    /// What [`Registry::template`] writes.
    Template,
    /// What [`Registry::schema`] writes. It reads no source, so it works while the file is broken.
    Schema,
    /// What [`PoolsBuilder::check`] finds.
    Check,
}

impl FromStr for Query {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        match name.trim().to_lowercase().as_str() {
            "list" => Ok(Self::List),
            "explain" => Ok(Self::Explain),
            "template" => Ok(Self::Template),
            "schema" => Ok(Self::Schema),
            "check" => Ok(Self::Check),
            _ => Err(ConfigError::new(format_args!(
                "unknown query `{}`; write `list`, `explain`, `template`, `schema` or `check`",
                Escaped(name)
            ))),
        }
    }
}

impl PoolsBuilder {
    /// Validates the sources against the declared pools, with no profile and under each profile in
    /// turn. It starts no thread, whatever `prestart` says.
    ///
    /// # Errors
    ///
    /// With every mistake that [`build`](Self::build) would find under any of them.
    pub fn check(&self) -> Result<Checked, ConfigError> {
        self.sources.check(&declared())
    }

    /// The text that answers a query, without a final newline. It starts no thread and runs no hook.
    ///
    /// # Errors
    ///
    /// With every mistake in the sources.
    pub fn answer(&self, query: Query) -> Result<String, ConfigError> {
        let load = || self.sources.load(&declared());
        let unstarted = |pool: &Settings| PoolRef::new(pool.clone(), Hooks::new(), None);
        let text = match query {
            Query::List => table(&Vec::from_iter(load()?.pools().iter().map(unstarted))),
            Query::Explain => load().map(|loaded| loaded.explain(loaded.pools()))?.to_string(),
            Query::Template => load().map(|loaded| loaded.template(loaded.pools()))?,
            Query::Schema => Sources::new().load(&declared())?.schema(),
            Query::Check => self.check()?.to_string(),
        };
        Ok(text.trim_end().to_owned())
    }
}

impl Registry {
    /// Each key's value in force, its origin and what it overrode; and the files, the profile,
    /// `cpus` and the variables that were ignored. It prints as text, and is `Serialize`.
    #[must_use]
    pub fn explain(&self) -> Explanation {
        let (loaded, settings) = self.in_force();
        loaded.explain(settings)
    }

    /// A commented `pools.toml` that, with no other source, gives every pool and live instance its
    /// present settings.
    #[must_use]
    pub fn template(&self) -> String {
        let (loaded, settings) = self.in_force();
        loaded.template(settings)
    }

    /// A JSON Schema for this program's `pools.toml`, for an editor to complete and check it with.
    #[must_use]
    pub fn schema(&self) -> String {
        self.loaded().schema()
    }
}
