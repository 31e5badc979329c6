//! How a running task finds its pool.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use super::{PoolRef, Shared, ViewOptions};
use crate::engine::Engine;
use crate::sync::lock;
use crate::task::Context;

/// Every pool, by its serial number. A `Context` cannot refer to a `PoolRef`, which is in a later
/// module, so it keeps only that number.
static POOLS: Mutex<BTreeMap<u64, Weak<Shared>>> = Mutex::new(BTreeMap::new());

pub(super) fn register(pool: &Arc<Shared>) {
    lock(&POOLS).insert(pool.engine.id().serial, Arc::downgrade(pool));
}

/// The engine of every pool in the process.
pub(super) fn engines() -> Vec<Arc<Engine>> {
    // The lock is released first, because dropping a pool takes it.
    let pools = Vec::from_iter(lock(&POOLS).values().filter_map(Weak::upgrade));
    pools.into_iter().map(|pool| Arc::clone(&pool.engine)).collect()
}

impl Drop for Shared {
    fn drop(&mut self) {
        lock(&POOLS).remove(&self.engine.id().serial);
    }
}

#[cfg(feature = "derive")]
impl PoolRef {
    /// A view for a running task to schedule follow-ups through. A drain still accepts those.
    pub(crate) fn for_follow_ups(&self) -> Self {
        self.with(|options| options.schedules_follow_ups = true)
    }
}

impl Context {
    /// The running task's pool, for follow-up work. The view accepts tasks and timers even while
    /// the pool drains. A shutdown with a timeout runs those timers that fall due before the
    /// timeout.
    ///
    /// `None` for a [detached](Self::detached) context, and for a task that has outlived every view of its pool.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = pooltask::ThreadPool::builder("retries").build()?;
    /// let first_try = pool.submit_with(|cx| {
    ///     cx.pool().unwrap().schedule(|| "second try", Duration::from_millis(10)).unwrap()
    /// })?;
    /// assert!(pool.shutdown_timeout(Duration::from_secs(60)).is_clean());
    /// assert_eq!(first_try.join()?.join()?, "second try");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn pool(&self) -> Option<PoolRef> {
        let shared = lock(&POOLS).get(&self.host()?.serial())?.upgrade()?;
        Some(PoolRef {
            shared,
            options: ViewOptions { schedules_follow_ups: true, ..ViewOptions::default() },
        })
    }
}
