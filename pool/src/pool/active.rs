//! The tasks that a pool is running now.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Cancel, PoolRef};
use crate::engine::{Running, Topic, Worker, threads_at_work};
use crate::sync::Moment;

/// One run of a task, from [`PoolRef::active`]. The task may have ended since.
#[derive(Clone)]
pub struct ActiveTask {
    pool: PoolRef,
    worker: Arc<Worker>,
    run: Running,
    id: u64,
    age: Duration,
}

impl PoolRef {
    /// The running tasks, oldest first. Those that a submitter or a joiner is running are among them.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = pooltask::ThreadPool::builder("db").build()?;
    /// let (started, start) = std::sync::mpsc::channel();
    /// pool.with_label("report").execute_with(move |cx| _ = (started.send(()), cx.sleep(Duration::MAX)))?;
    /// start.recv()?;
    /// for task in pool.active() {
    ///     assert_eq!((task.label(), task.thread()), ("report", "db-1"));
    ///     task.cancel();
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn active(&self) -> Vec<ActiveTask> {
        let describe = |worker: Arc<Worker>| {
            let run = worker.running()?;
            let (id, first_seen) = worker.sighting.of(run.id)?;
            let age = Moment::now().since(first_seen.min(run.started));
            Some(ActiveTask { pool: self.clone(), worker, run, id, age })
        };
        let mut tasks = Vec::from_iter(threads_at_work(self.engine()).filter_map(describe));
        tasks.sort_by_key(|task| std::cmp::Reverse(task.age));
        tasks
    }
}

impl ActiveTask {
    /// The same in every listing of this run, and different for every other run in the process.
    #[must_use]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The task's [label](PoolRef::with_label), or else its type's.
    #[must_use]
    pub fn label(&self) -> &str {
        &self.run.label
    }

    /// The name of the worker's thread, or `(caller)` where a submitter or a joiner runs the task.
    #[must_use]
    pub fn thread(&self) -> &str {
        self.worker.thread.get().map_or("(caller)", |thread| thread.name().unwrap_or("(unnamed)"))
    }

    /// How long the task had run when it was listed.
    ///
    /// It is exact while the pool has `timing` or a `run_timeout`. Otherwise it counts from the first listing that
    /// had the task, and a [`Monitor`](crate::Monitor) or a console makes one every second.
    #[must_use]
    pub fn age(&self) -> Duration {
        self.age
    }

    /// Asks this run to stop, through its [`Context`](crate::Context). No later task on its thread hears of that,
    /// and neither does the rest of its batch or of its periodic series.
    pub fn cancel(&self) -> Cancel {
        let engine = self.pool.engine();
        let is_running = self.worker.cancel(self.run.id);
        engine.callbacks().wake(engine.waiters.take(Topic::Run(self.run.id)));
        if is_running { Cancel::Requested } else { Cancel::TooLate }
    }
}

impl fmt::Debug for ActiveTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActiveTask")
            .field("id", &self.id)
            .field("label", &self.label())
            .field("thread", &self.thread())
            .field("age", &self.age)
            .finish()
    }
}
