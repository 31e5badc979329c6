//! A rayon pool that takes its size and its threads' settings from one of ours.

use std::sync::Arc;
use std::{io, panic};

use pooltask_config::Spec;
use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::rejected::{Cause, Rejected};
use super::{Hooks, PoolRef, RunState};
use crate::os::ThreadPlan;
use crate::sync::Mutex;

/// Where a pool keeps its rayon pool.
pub(super) struct RayonSlot {
    /// The rayon pool, with the spec that it was built from. No user code runs under this lock.
    current: Mutex<Option<(Arc<Spec>, Arc<ThreadPool>)>>,
    /// Held throughout each call of `rayon`, so that concurrent callers start one set of threads. A
    /// custom spawner runs under this lock, which is safe because a spawner must not use its pool.
    building: Mutex<()>,
}

impl RayonSlot {
    /// An empty slot, and `hooks` with one more that empties it when the pool has terminated.
    pub(super) fn new(hooks: Hooks) -> (Arc<Self>, Hooks) {
        let slot = Arc::new(Self { current: Mutex::new(None), building: Mutex::new(()) });
        (Arc::clone(&slot), hooks.on_terminated(move |_| *slot.current.lock() = None))
    }
}

impl PoolRef {
    /// A rayon pool for `install` and `par_iter`, which operators size as they do this pool. It needs the
    /// feature `rayon`.
    ///
    /// The first call starts `max` threads, which are separate from the pool's workers but have its
    /// `thread_name`, `stack_size`, `nice`, `affinity` and thread hooks. After a change to those
    /// keys the next call gives a new rayon pool, so call this for each piece of work. A rayon
    /// pool's threads exit once this pool has terminated or replaced it, and every `Arc` of it is
    /// dropped.
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let pool = pooltask::ThreadPool::builder("sums").max(2).build()?;
    /// assert_eq!(pool.rayon()?.install(|| (1..=100).into_par_iter().sum::<u32>()), 5050);
    /// assert!(pool.to_string().ends_with("sums: 2 rayon threads"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool has terminated, or the system refuses a thread. The next call then tries again.
    pub fn rayon(&self) -> Result<Arc<ThreadPool>, Rejected<()>> {
        let RayonSlot { current, building } = &*self.shared.rayon;
        let refuse = |cause| Rejected::new((), self.name(), cause);
        let check_alive =
            || if self.state() < RunState::Tidying { Ok(()) } else { Err(refuse(Cause::ShutDown)) };

        let _building = building.lock();
        let spec = self.engine().spec().get();
        if let Some((built_from, rayon)) = &*current.lock()
            && thread_settings(built_from) == thread_settings(&spec)
        {
            return Ok(Arc::clone(rayon));
        }
        check_alive()?;
        let rayon = self.build_rayon(&spec).map_err(|error| refuse(Cause::SpawnFailed(error)))?;
        // Checked again under the lock: the hook that empties the slot may have run meanwhile.
        let mut current = current.lock();
        check_alive()?;
        Ok(Arc::clone(&current.insert((spec, Arc::new(rayon))).1))
    }

    /// The size of the rayon pool that this pool holds.
    pub(crate) fn rayon_threads(&self) -> Option<usize> {
        self.shared.rayon.current.lock().as_ref().map(|(_, rayon)| rayon.current_num_threads())
    }

    fn build_rayon(&self, spec: &Arc<Spec>) -> io::Result<ThreadPool> {
        let engine = Arc::clone(self.engine());
        let builder = ThreadPoolBuilder::new()
            .num_threads(spec.max())
            // Without a handler, rayon aborts the process when a job from its `spawn` panics.
            .panic_handler(move |payload| {
                engine.callbacks().contain("a rayon job", || panic::resume_unwind(payload));
            })
            .spawn_handler(|thread| self.spawn_for_rayon(spec, thread));
        builder.build().map_err(io::Error::other)
    }

    fn spawn_for_rayon(&self, spec: &Arc<Spec>, thread: ThreadBuilder) -> io::Result<()> {
        let (engine, index) = (Arc::clone(self.engine()), thread.index() + 1);
        let (plan, has_spawner) =
            (ThreadPlan::worker(spec, index), engine.callbacks().has_spawner());
        let spawned =
            self.engine().scheduling.spawn(Arc::clone(spec), has_spawner, move |placement| {
                Arc::clone(&engine).callbacks().spawn(plan.builder(), move || {
                    plan.apply();
                    let _placement = placement.apply();
                    engine.callbacks().thread_start(index);
                    thread.run();
                    engine.callbacks().thread_stop(index);
                })
            });
        spawned.map(drop)
    }
}

/// The settings that a rayon pool is built from, and cannot change afterwards.
fn thread_settings(spec: &Spec) -> impl PartialEq {
    (spec.max(), spec.thread_name(), spec.stack_size(), spec.nice(), spec.affinity())
}
