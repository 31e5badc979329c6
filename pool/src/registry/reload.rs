//! Reading the sources again while the pools run.

use std::sync::Arc;

use pooltask_config::{Changes, ConfigError, Loaded, Settings};

use super::Registry;
use crate::pool::{LockedSettings, PoolRef};

impl Registry {
    /// Reads every source again, and applies the result to all pools or to none.
    ///
    /// What [`reconfigure`](crate::PoolRef::reconfigure) set stays in force, and the [`Changes`] say
    /// where that hides a source's value.
    ///
    /// # Errors
    ///
    /// With every mistake, as a load would. Also if a file has vanished or has no bytes, a provider
    /// has become empty, or a queue would change to or from `priority`. Nothing has changed then.
    pub fn reload(&self) -> Result<Changes, ConfigError> {
        self.reload_if(|_| true).map(Option::unwrap_or_default)
    }

    /// Reloads unless `accept` refuses what was read, which gives `None` and changes nothing.
    pub(crate) fn reload_if(
        &self,
        accept: impl Fn(&Loaded) -> bool,
    ) -> Result<Option<Changes>, ConfigError> {
        loop {
            // Read with no lock held, since a figment provider is user code.
            let previous = self.loaded();
            let loaded = Arc::new(self.0.sources.reload(&previous)?);
            if !accept(&loaded) {
                return Ok(None);
            }

            let mut in_force = self.lock_settings();
            if !Arc::ptr_eq(&previous, &self.loaded()) {
                // Another reload finished meanwhile, and may have read a newer file than this one did.
                continue;
            }
            let rebased = in_force
                .iter()
                .zip(loaded.pools())
                .map(|(old, new)| old.get().rebased(new.clone()));
            let (settings, changes): (Vec<_>, Changes) = all_valid(rebased)?.into_iter().unzip();

            in_force.iter_mut().zip(settings).for_each(|(old, new)| old.set(new));
            *self.0.loaded.lock() = loaded;
            drop(in_force);
            self.iter().for_each(PoolRef::converge);
            return Ok(Some(changes));
        }
    }

    /// The last load and each pool's settings, both from the same reload.
    pub(crate) fn in_force(&self) -> (Arc<Loaded>, Vec<Settings>) {
        let locked = self.lock_settings();
        (self.loaded(), locked.iter().map(|settings| settings.get().clone()).collect())
    }

    /// Locks every pool, always in the same order, so that two callers cannot deadlock.
    fn lock_settings(&self) -> Vec<LockedSettings<'_>> {
        self.iter().map(PoolRef::lock_settings).collect()
    }
}

/// Every value, or else every problem in one error.
fn all_valid<T>(
    results: impl Iterator<Item = Result<T, ConfigError>>,
) -> Result<Vec<T>, ConfigError> {
    let (mut values, mut failure) = (Vec::new(), None);
    for result in results {
        match (result, &mut failure) {
            (Ok(value), _) => values.push(value),
            (Err(first), None) => failure = Some(first),
            (Err(more), Some(first)) => first.append(more),
        }
    }
    failure.map_or(Ok(values), Err)
}
