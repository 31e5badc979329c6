//! Changing the settings of several pools in one step: a declared pool with its instances, or all of a reload's.

use pooltask_config::{Changes, ConfigError, Settings};

use super::PoolRef;

/// Lists the live instances of a declared pool.
pub(super) type ListInstances = Box<dyn Fn() -> Vec<PoolRef> + Send + Sync>;

/// A pool's next settings, and how they differ from those in force.
type Next = Result<(Settings, Changes), ConfigError>;

impl PoolRef {
    /// Marks this as a declared pool, whose instances `list` gives. Whoever adds an instance to the
    /// list holds this pool's settings locked meanwhile, so that the instance misses no change.
    #[cfg(feature = "derive")]
    pub(crate) fn set_instances(&self, list: ListInstances) {
        self.shared.instances.get_or_init(|| list);
    }

    /// The live instances of a declared pool, in order of name. Any other pool has none.
    pub(crate) fn instances(&self) -> Vec<PoolRef> {
        self.shared.instances.get().map_or_else(Vec::new, |list| list())
    }

    /// This pool, followed by its [instances](Self::instances).
    pub(crate) fn and_instances(&self) -> impl Iterator<Item = PoolRef> + use<> {
        [self.clone()].into_iter().chain(self.instances())
    }

    /// Applies `next` to this pool and passes the result on to its instances, or changes none of them.
    pub(super) fn change(
        &self,
        next: impl FnOnce(&Settings) -> Next,
    ) -> Result<Changes, ConfigError> {
        let mut locked = self.lock_settings();
        let (settings, mut changes) = next(&locked)?;
        let instances = self.instances();
        let of_instances = Self::change_all(&instances, |it| it.clone().inheriting(&settings));
        if of_instances.is_ok() {
            self.engine().set_spec(&settings);
            *locked = settings;
        }
        // Unlocked before any return. `instances` may hold the last view of a pool, and dropping
        // that runs the destructors of its hooks.
        drop(locked);
        changes.append(of_instances?);
        [self].into_iter().chain(&instances).for_each(Self::converge);
        Ok(changes)
    }

    /// Applies `next` to every pool. If it fails for any, no pool changes and the error has the
    /// problems of all. Settings are locked in the order of `pools`, so a declared pool must come
    /// before its instances. Afterwards the caller calls [`converge`](Self::converge) on each,
    /// under no lock.
    pub(crate) fn change_all(
        pools: &[Self],
        next: impl Fn(&Settings) -> Next,
    ) -> Result<Changes, ConfigError> {
        let mut locked = Vec::from_iter(pools.iter().map(Self::lock_settings));
        let (mut valid, mut failure) = (Vec::new(), None);
        for settings in &locked {
            match (next(settings), &mut failure) {
                (Ok(next), _) => valid.push(next),
                (Err(first), None) => failure = Some(first),
                (Err(more), Some(first)) => first.append(more),
            }
        }
        let (settings, changes): (Vec<_>, Changes) = valid.into_iter().unzip();
        failure.map_or(Ok(()), Err)?;
        for ((pool, locked), settings) in pools.iter().zip(&mut locked).zip(settings) {
            pool.engine().set_spec(&settings);
            **locked = settings;
        }
        Ok(changes)
    }
}
