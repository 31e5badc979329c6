//! Reading the sources again while the pools run.

use std::sync::Arc;

use pooltask_config::{Changes, ConfigError, Loaded};

use super::Registry;

impl Registry {
    /// Reads every source again, and applies the result to all pools or to none.
    ///
    /// What [`reconfigure`](crate::PoolRef::reconfigure) set stays in force, and the [`Changes`] say
    /// where that hides a source's value.
    ///
    /// # Errors
    ///
    /// With every mistake, as a load would. Also if a file has vanished or has no bytes, or a queue
    /// would change to or from `priority`. Nothing has changed then.
    pub fn reload(&self) -> Result<Changes, ConfigError> {
        self.reload_if(|_| true).map(Option::unwrap_or_default)
    }

    /// Gives `None`, and changes nothing, if what was read is not `wanted`.
    pub(crate) fn reload_if(
        &self,
        wanted: impl Fn(&Loaded) -> bool,
    ) -> Result<Option<Changes>, ConfigError> {
        loop {
            // Read with no lock held, since a figment provider is user code.
            let previous = self.loaded();
            let loaded = Arc::new(self.0.sources.reload(&previous)?);
            if !wanted(&loaded) {
                return Ok(None);
            }

            let mut in_force = Vec::from_iter(self.iter().map(|pool| pool.shared.settings.lock()));
            if !Arc::ptr_eq(&previous, &self.loaded()) {
                // Another reload came between, and may have read a newer file than this one did.
                continue;
            }
            let rebased =
                in_force.iter().zip(loaded.pools()).map(|(old, new)| old.rebased(new.clone()));
            let (valid, errors): (Vec<_>, Vec<_>) = rebased.partition(Result::is_ok);
            if let Some(error) = errors.into_iter().filter_map(Result::err).reduce(joined) {
                return Err(error);
            }

            let mut changes = Changes::default();
            for ((pool, settings), (new, changed)) in
                self.iter().zip(&mut in_force).zip(valid.into_iter().flatten())
            {
                pool.engine().set_spec(new.spec());
                **settings = new;
                changes.append(changed);
            }
            *self.0.loaded.lock() = loaded;
            drop(in_force);
            self.iter().for_each(|pool| pool.shared.converge());
            return Ok(Some(changes));
        }
    }
}

fn joined(mut errors: ConfigError, more: ConfigError) -> ConfigError {
    errors.append(more);
    errors
}
