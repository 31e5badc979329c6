//! Making pools from declarations: one of each at the start, and instances at any time.

use std::fmt;
use std::sync::Arc;

use pooltask_config::{Calls, ConfigError, Loaded, Settings};

use super::instances::{Instances, Membership, Stage};
use crate::engine::{Phase, current};
use crate::pool::{Hooks, PoolRef};
use crate::sync::{Mutex, MutexGuard};
use crate::task::PoolSetId;

/// What makes an instance and the position of its declaration there, or why nothing can.
pub(crate) type Place = Result<(Arc<Factory>, usize), ConfigError>;

/// What the pools of some declarations are made from.
pub(crate) struct Factory {
    /// `None` where instances stand alone.
    set: Option<PoolSetId>,
    /// In the order of the declarations.
    hooks: Vec<Hooks>,
    /// What the sources said when they last loaded. It is held while an instance is made and while a
    /// reload is applied, so that neither misses the other. The list of instances and the pools'
    /// settings are locked under it.
    loaded: Mutex<Arc<Loaded>>,
    /// One pool for each declaration. Where instances stand alone there are none.
    declared: Box<[PoolRef]>,
    instances: Arc<Instances>,
}

impl Factory {
    pub(crate) fn new(loaded: Loaded, hooks: Vec<Hooks>, set: Option<PoolSetId>) -> Arc<Self> {
        let instances = Arc::<Instances>::default();
        let declare = |(position, settings): (usize, &Settings)| {
            let pool = PoolRef::new(settings.clone(), hooks[position].clone(), set);
            let instances = Arc::clone(&instances);
            pool.set_instances(Box::new(move || instances.of(position)));
            pool
        };
        let declared = if set.is_some() { loaded.pools() } else { &[] };
        let declared = declared.iter().enumerate().map(declare).collect();
        Arc::new(Self { set, hooks, loaded: Mutex::new(loaded.into()), declared, instances })
    }

    /// Makes every later instance refuse work.
    pub(crate) fn close(&self) {
        self.instances.advance(Stage::Closed);
    }

    pub(crate) fn lock_loaded(&self) -> MutexGuard<'_, Arc<Loaded>> {
        self.loaded.lock()
    }

    pub(super) fn instances(&self) -> &Arc<Instances> {
        &self.instances
    }

    pub(super) fn declared_pools(&self) -> Box<[PoolRef]> {
        self.declared.clone()
    }

    pub(super) fn instance(
        &self,
        declaration: usize,
        name: &str,
        calls: &Calls,
        own_hooks: Hooks,
    ) -> Result<(PoolRef, Membership), ConfigError> {
        // Declared before the lock, so that after an error their destructors run outside it.
        let mut hooks = self.hooks[declaration].clone();
        hooks.append(own_hooks);
        let is_from_inside = self.set.is_some() && current::running_set() == self.set;

        let loaded = self.lock_loaded();
        let mut settings = loaded.instance(declaration, name, calls)?;
        // Held until the instance is listed, so that no `reconfigure` of the declared pool misses it.
        let declared = self.declared.get(declaration).map(PoolRef::lock_settings);
        if let Some(declared) = &declared {
            (settings, _) = settings.inheriting(declared.get())?;
        }
        let name = (declaration, settings.name().to_owned());
        let make = |listed| PoolRef::new(settings.listed_as(listed), hooks, self.set);
        let (pool, membership, stage) = self.instances.join(name, is_from_inside, make);
        drop((declared, loaded));

        match stage {
            Stage::Open => {}
            Stage::Draining => pool.close_and_drop_timers(Phase::Draining),
            Stage::Closed | Stage::CutShort => pool.shutdown(),
        }
        Ok((pool, membership))
    }
}

impl fmt::Debug for Factory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Factory").finish_non_exhaustive()
    }
}
