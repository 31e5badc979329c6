//! The results of loading and of checking.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use super::Snapshot;
use super::catalog::Catalog;
use super::environment::Prefix;
use crate::escape::{Escaped, Quoted, listed};
use crate::setting::{KeyPath, Setting};
use crate::{Calls, Changes, ConfigError, Key, Origin, Settings};

/// A value and where it came from. It prints as `prod (POOL_PROFILE)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "load", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Sourced<T> {
    /// The value.
    pub value: T,
    /// Where it came from.
    pub origin: Origin,
}

impl<T: Display> Display for Sourced<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", Escaped(&self.value.to_string()), self.origin)
    }
}

/// What a figment provider gave, which the next reload compares with what it gives then.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Provided {
    Something,
    Nothing,
}

/// The stack of each instance of one pool that a source names, by the name of its table.
pub(super) type InstanceTables = BTreeMap<String, Vec<Setting>>;

/// Every declared pool's settings, and what they were loaded from.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub(super) catalog: Catalog,
    pub(super) prefix: Prefix,
    pub(super) pools: Vec<Settings>,
    /// In the order of the pools.
    pub(super) tables: Vec<InstanceTables>,
    pub(super) files: Vec<PathBuf>,
    pub(super) snapshot: Snapshot,
    /// In the order of the providers.
    pub(super) provided: Vec<Provided>,
    pub(super) profile: Option<Sourced<String>>,
    pub(super) cpus: Sourced<usize>,
    pub(super) ignored: Vec<String>,
}

impl Loaded {
    /// Each pool's settings, in the order of the declarations.
    ///
    /// Their [names](Settings::name) are distinct. Pools that share a name are listed as
    /// `module::name`, and those that share a module too as `module::name::1` and so on.
    pub fn pools(&self) -> &[Settings] {
        &self.pools
    }

    /// The settings of the instance `name` of the pool at `position`, with its builder's calls.
    ///
    /// # Errors
    ///
    /// If a call is invalid, alone or with what the sources say.
    ///
    /// # Panics
    ///
    /// If there is no pool at that position.
    pub fn instance(
        &self,
        position: usize,
        name: &str,
        calls: &Calls,
    ) -> Result<Settings, ConfigError> {
        let pool = &self.pools[position];
        let table = self.table(position, &format!("{}/{name}", pool.name()));
        pool.instance((position, name), table, calls)
    }

    /// What this load makes of a pool or an instance from an earlier load of the same declarations.
    /// What its builder and [`reconfigured`](Settings::reconfigured) gave it stays.
    ///
    /// # Errors
    ///
    /// As [`Settings::rebased`], and if the pool is not of these declarations.
    pub fn rebase(&self, pool: &Settings) -> Result<(Settings, Changes), ConfigError> {
        match (pool.table(), self.position(pool.name())) {
            (Some((position, table)), _) if position < self.pools.len() => {
                pool.rebased_instance(&self.pools[position], self.table(position, table))
            }
            (None, Some(position)) => pool.rebased(self.pools[position].clone()),
            _ => Err(ConfigError::new(format_args!("unknown pool {}", Quoted(pool.name())))),
        }
    }

    fn table(&self, position: usize, name: &str) -> Option<&[Setting]> {
        self.tables[position].get(name).map(Vec::as_slice)
    }

    /// The position of the one pool that a name means, under any spelling.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.catalog.pools.find(name).ok()
    }

    /// The files that were read, as they were named, from the weakest to the strongest.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What the files held when they were read.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// The selected profile.
    pub fn profile(&self) -> Option<&Sourced<String>> {
        self.profile.as_ref()
    }

    /// What `cpus` stands for in counts.
    pub fn cpus(&self) -> &Sourced<usize> {
        &self.cpus
    }

    /// The names of variables that have the prefix and mean nothing here.
    pub fn ignored_variables(&self) -> &[String] {
        &self.ignored
    }

    /// The name of the variable that sets a key of the pool listed as `pool`.
    pub fn variable(&self, pool: &str, key: Key) -> String {
        self.prefix.variable(pool, KeyPath { task: None, key })
    }
}

/// What a successful check covered. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checked {
    /// How many pools are declared.
    pub pools: usize,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// The profiles that were validated, besides having none.
    pub profiles: Vec<String>,
    /// The names of variables that have the prefix and mean nothing here.
    pub ignored_variables: Vec<String>,
}

impl Display for Checked {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (files, profiles) = (listed(&names(&self.files)), listed(&self.profiles));
        write!(f, "ok (pools: {}; files: {files}; profiles: {profiles}", self.pools)?;
        if !self.ignored_variables.is_empty() {
            write!(f, "; ignored: {}", listed(&self.ignored_variables))?;
        }
        f.write_str(")")
    }
}

pub(super) fn names(files: &[PathBuf]) -> Vec<String> {
    files.iter().map(|path| path.display().to_string()).collect()
}
