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

use std::sync::{Arc, Weak};

use pooltask_config::Grow;

pub use self::reason::Sizing;
use self::reason::{Finding, Findings};
use self::search::Search;
use crate::engine::Engine;
use crate::sync::Mutex;

/// One pool's search. Either the engine holds the `Sizer`, as the waker for its next backlog, or the sampler does.
pub(crate) struct Sizer {
    engine: Weak<Engine>,
    search: Mutex<Search>,
    cpus: usize,
    all_pools: AllPools,
}

/// Lists the process's pools, which share its processors.
type AllPools = fn() -> Vec<Arc<Engine>>;

impl Sizer {
    /// The caller must then call `Engine::converge`, which wakes the sizer if the pool already has a backlog.
    pub(crate) fn new(engine: &Arc<Engine>, cpus: usize, all_pools: AllPools) -> Arc<Self> {
        engine.workers.resize(&engine.capacity, Search::first_size(cpus));
        let search = Mutex::new(Search::new(engine.workers.size()));
        let sizer = Arc::new(Self { engine: Arc::downgrade(engine), search, cpus, all_pools });
        sizer.await_backlog(engine);
        sizer
    }

    /// `sizer` is `None` for a pool whose `grow` has never been `auto`.
    pub(crate) fn explain(sizer: Option<&Arc<Self>>, engine: &Engine) -> Sizing {
        let (size, spec) = (engine.workers.size(), engine.spec().get());
        let only = |larger| Sizing { size, base: None, findings: Findings::only(larger) };
        match sizer.map(|sizer| sizer.search.lock().sizing()) {
            _ if spec.grow() != Grow::Auto => only(Some(Finding::NotAuto)),
            _ if size == spec.max() => only(Some(Finding::AtMax)),
            // The settings or a join may have changed the size since the last sample.
            found => found.filter(|found| found.size == size).unwrap_or(only(None)),
        }
    }

    fn await_backlog(self: &Arc<Self>, engine: &Engine) {
        engine.workers.wake_on_backlog(&engine.capacity, Arc::clone(self).into());
    }
}
