//! Choosing the size of a pool whose `grow` is `auto`.
//!
//! A backlog wakes the pool's [`Sizer`], which hands the pool to the process's one `sampler` thread. Every few
//! milliseconds that thread makes a `sample` of the pool, and gives the engine the size that the `search` answers
//! with. Once the backlog has gone, the sampler lets the pool go, and with no pool left the thread ends.

mod probe;
mod reason;
mod sample;
mod sampler;
mod search;
#[cfg(test)]
#[path = "../../tests/sizing/mod.rs"]
mod tests;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use pooltask_config::Grow;

use self::reason::Finding;
pub use self::reason::Sizing;
use self::search::Search;
use crate::engine::Engine;
use crate::sync::Mutex;

/// One pool's search. At any time either the engine holds this as a waker, or the sampler has it.
pub(crate) struct Sizer {
    engine: Weak<Engine>,
    search: Mutex<Search>,
    /// A figure on its own, which orders nothing.
    cpus: AtomicUsize,
    /// Lists the pools that this one shares the processors with, and this one.
    all_pools: fn() -> Vec<Arc<Engine>>,
}

impl Sizer {
    /// The caller has the engine converge afterwards, which notices a backlog that is there already.
    pub(crate) fn new(
        engine: &Arc<Engine>,
        cpus: usize,
        all_pools: fn() -> Vec<Arc<Engine>>,
    ) -> Arc<Self> {
        engine.workers.resize(&engine.capacity, Search::first_size(cpus));
        let search = Mutex::new(Search::new(engine.workers.size()));
        let sizer =
            Arc::new(Self { engine: Arc::downgrade(engine), search, cpus: cpus.into(), all_pools });
        sizer.await_backlog(engine);
        sizer
    }

    pub(crate) fn set_cpus(&self, cpus: usize) {
        self.cpus.store(cpus, Relaxed);
    }

    /// For any pool, also one that has never had a sizer.
    pub(crate) fn explain(sizer: Option<&Arc<Self>>, engine: &Engine) -> Sizing {
        let (found, spec) = (sizer.map(|sizer| sizer.search.lock().sizing()), engine.spec().get());
        // The settings or a join may have changed the size since the last sample.
        let size = engine.workers.size();
        let sizing = found.filter(|found| found.size == size).unwrap_or(Sizing::untried(size));
        match spec.grow() {
            Grow::Auto if size < spec.max() || sizing.base.is_some() => sizing,
            Grow::Auto => Sizing { larger: Some(Finding::AtMax), ..sizing },
            _ => Sizing { larger: Some(Finding::NotAuto), ..Sizing::untried(size) },
        }
    }

    fn await_backlog(self: &Arc<Self>, engine: &Engine) {
        engine.workers.wake_on_backlog(&engine.capacity, Arc::clone(self).into());
    }
}
