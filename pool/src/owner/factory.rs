//! Making pools from declarations: one of each at the start, and instances at any time.

use std::sync::Arc;

use pooltask_config::{Calls, ConfigError, Declared, Loaded, Settings, Sources};

use super::instances::{Instances, Membership, Stage};
use super::set::PoolSet;
use crate::engine::{Phase, current};
use crate::pool::{Hooks, PoolRef};
use crate::sync::Mutex;
use crate::task::PoolSetId;

/// The set that an instance is to join, and the position of its declaration in that set. The error
/// is from loading the set.
pub(crate) type Parent = Result<(Arc<PoolSet>, usize), ConfigError>;

/// What a set's pools and instances are made from.
pub(crate) struct Factory {
    #[cfg_attr(not(feature = "config"), expect(dead_code, reason = "only a reload reads them"))]
    pub(crate) sources: Sources,
    /// What the sources said when they last loaded. The lock is held while an instance is made and
    /// while a reload is applied, so that neither misses the other. The list of instances and the
    /// pools' settings are locked under it.
    pub(crate) loaded: Mutex<Arc<Loaded>>,
    /// In the order of the declarations.
    hooks: Vec<Hooks>,
    id: Option<PoolSetId>,
}

impl PoolSet {
    /// With an `id`, the set of a `Pools`, which has a pool for each declaration. Without one, a set
    /// that has no pools and no owner, for instances that are made while no `Pools` is in use.
    pub(crate) fn load(
        sources: Sources,
        declared: &[Declared],
        hooks: Vec<Hooks>,
        id: Option<PoolSetId>,
    ) -> Result<Arc<Self>, ConfigError> {
        let (loaded, instances) = (sources.load(declared)?, Arc::<Instances>::default());
        let declare = |(position, settings): (usize, &Settings)| {
            let pool = PoolRef::new(settings.clone(), hooks[position].clone(), id);
            let instances = Arc::clone(&instances);
            pool.set_instances(Box::new(move || instances.of(position)));
            pool
        };
        let settings = if id.is_some() { loaded.pools() } else { &[] };
        let pools = settings.iter().enumerate().map(declare).collect();
        let factory = Some(Factory { sources, loaded: Mutex::new(loaded.into()), hooks, id });
        Ok(Arc::new(Self { pools, instances, factory, ..Self::default() }))
    }

    pub(crate) fn factory(&self) -> &Factory {
        self.factory.as_ref().expect("only a set that was loaded is asked for its factory")
    }

    /// Makes and lists an instance of the declaration at `position`. If this set has begun to drain,
    /// the instance is closed as the set's other pools are.
    pub(super) fn add_instance(
        &self,
        position: usize,
        name: &str,
        calls: &Calls,
        own_hooks: Hooks,
    ) -> Result<(PoolRef, Membership), ConfigError> {
        let factory = self.factory();
        // Declared before the lock, so that after an error the hooks are dropped outside it.
        let mut hooks = factory.hooks[position].clone();
        hooks.append(own_hooks);
        let is_from_inside = factory.id.is_some() && current::running_set() == factory.id;

        let loaded = factory.loaded.lock();
        let mut settings = loaded.instance(position, name, calls)?;
        // Held until the instance is listed, so that no `reconfigure` of the declared pool misses it.
        let declared = self.pools.get(position).map(PoolRef::lock_settings);
        if let Some(declared) = &declared {
            (settings, _) = settings.inheriting(declared)?;
        }
        let name = (position, settings.name().to_owned());
        let make = |listed| PoolRef::new(settings.listed_as(listed), hooks, factory.id);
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
