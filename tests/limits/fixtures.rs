//! A pool with two task types, and ways to see what it holds.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use pooltask::{Context, Handle, Pool, PoolRef, PoolTask, Pools, RejectReason, Rejected, Task};
use test_support::{Watchdog, balanced_stats, eventually_eq, watchdog};

#[derive(Pool)]
#[pool(core = 4, queue = "bounded(16)", reject = "abort")]
pub struct Db;

/// Runs a closure, under the limits of `tasks.report`.
#[derive(PoolTask)]
#[pool(on = Db)]
pub struct Report<O: Send + 'static = ()>(Box<dyn FnOnce(&Context) -> O + Send>);

impl<O: Send + 'static> Task for Report<O> {
    type Output = O;

    fn run(self, cx: &Context) -> O {
        (self.0)(cx)
    }
}

pub fn report<O: Send>(run: impl FnOnce() -> O + Send + 'static) -> Report<O> {
    report_with(|_| run())
}

pub fn report_with<O: Send>(run: impl FnOnce(&Context) -> O + Send + 'static) -> Report<O> {
    Report(Box::new(run))
}

/// Returns its number, under the limits of `tasks.login`.
#[derive(Clone, Debug, PartialEq, PoolTask)]
#[pool(on = Db)]
pub struct Login(pub u32);

impl Task for Login {
    type Output = u32;

    fn run(self, _: &Context) -> u32 {
        self.0
    }
}

/// One test's own [`Db`], under a watchdog.
pub struct Bench {
    pub pools: Pools,
    _watchdog: Watchdog,
}

/// `settings` are the lines of the pool's table.
pub fn db(settings: &str) -> Bench {
    let _watchdog = watchdog();
    let pools = Pools::builder().toml(format!("[pools.db]\n{settings}")).build().unwrap();
    Bench { pools, _watchdog }
}

impl Deref for Bench {
    type Target = PoolRef;

    fn deref(&self) -> &PoolRef {
        self.pools.pool::<Db>()
    }
}

/// What the tests do to any view of a pool.
pub trait Shorthand {
    /// Submits a task that must be accepted.
    fn start<T: Task>(&self, task: T) -> Handle<T::Output>;

    fn offer<T: Task>(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>>;

    fn set(&self, key: &str, value: &str);

    /// Waits until so many tasks are running and queued, and sees that this lasts.
    fn rests_at(&self, running: usize, queued: usize);
}

impl Shorthand for PoolRef {
    #[track_caller]
    fn start<T: Task>(&self, task: T) -> Handle<T::Output> {
        self.offer(task).unwrap()
    }

    fn offer<T: Task>(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>> {
        self.executor().submit(task)
    }

    #[track_caller]
    fn set(&self, key: &str, value: &str) {
        self.reconfigure([(key, value)]).unwrap();
    }

    #[track_caller]
    fn rests_at(&self, running: usize, queued: usize) {
        let load = || (self.stats().running, self.stats().queued);
        eventually_eq("the running and queued tasks", (running, queued), load);
        linger();
        eventually_eq("the running and queued tasks", (running, queued), load);
    }
}

/// Gives a task that should not start some time to. A slow machine can only make a test miss that fault.
pub fn linger() {
    thread::sleep(Duration::from_millis(20));
}

#[track_caller]
pub fn outputs<O>(handles: impl IntoIterator<Item = Handle<O>>) -> Vec<O> {
    handles.into_iter().map(|handle| handle.join().unwrap()).collect()
}

#[track_caller]
pub fn assert_saturated<R, T>(submitted: Result<R, Rejected<T>>) {
    assert_eq!(submitted.err().map(|it| it.reason()), Some(RejectReason::Saturated));
}

/// Waits for a pool to be idle, and sees that it holds nothing and has counted every task.
#[track_caller]
pub fn assert_empty(pool: &PoolRef) {
    pool.wait_idle();
    let stats = balanced_stats(pool);
    assert_eq!((stats.running, stats.queued, stats.weight), (0, 0, 0), "{stats:?}");
}

/// The most tasks that have been inside [`Overlap::during`] at once.
#[derive(Clone, Default)]
pub struct Overlap(Arc<(AtomicUsize, AtomicUsize)>);

impl Overlap {
    pub fn during(&self, work: impl FnOnce()) {
        let (now, most) = &*self.0;
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        work();
        now.fetch_sub(1, SeqCst);
    }

    /// A report that gives up its processor while it is counted.
    pub fn report(&self) -> Report {
        let overlap = self.clone();
        report(move || overlap.during(|| thread::sleep(Duration::from_micros(100))))
    }

    pub fn most(&self) -> usize {
        self.0.1.load(SeqCst)
    }
}
