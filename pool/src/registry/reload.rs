//! Reading the sources again while the pools run.

use std::sync::Arc;

use pooltask_config::{Changes, ConfigError, Loaded, Settings};

use super::Registry;
use crate::pool::PoolRef;

impl Registry {
    /// Reads every source again, and applies the result to all pools and instances, or to none.
    ///
    /// What [`reconfigure`](crate::PoolRef::reconfigure) set stays in force, and the [`Changes`] say
    /// where that hides a source's value.
    ///
    /// # Errors
    ///
    /// With every mistake, as a load would. Also if a file has vanished or has no bytes, a provider
    /// has become empty, a fixed key would change, or a queue would change to or from `priority`.
    /// Nothing has changed then.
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
            let loaded = Arc::new(self.0.factory().sources.reload(&previous)?);
            if !accept(&loaded) {
                return Ok(None);
            }

            let mut current = self.0.factory().loaded.lock();
            if !Arc::ptr_eq(&previous, &current) {
                // Another reload finished meanwhile, and may have read a newer file than this one did.
                continue;
            }
            let members = self.0.members();
            let outcome = PoolRef::change_all(&members, |old| loaded.rebase(old));
            if outcome.is_ok() {
                *current = loaded;
            }
            // Unlocked before any return. `members` may hold the last view of an instance, and
            // dropping that runs the destructors of its hooks.
            drop(current);
            let changes = outcome?;
            members.iter().for_each(PoolRef::converge);
            return Ok(Some(changes));
        }
    }

    /// The last load and the settings of each pool and instance, all from the same reload.
    pub(crate) fn in_force(&self) -> (Arc<Loaded>, Vec<Settings>) {
        let current = self.0.factory().loaded.lock();
        let (loaded, members) = (Arc::clone(&current), self.0.members());
        let settings = members.iter().map(|pool| pool.lock_settings().clone()).collect();
        drop(current);
        (loaded, settings)
    }
}
