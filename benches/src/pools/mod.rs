//! Every pool under test, behind one trait.

pub(crate) mod ours;
mod peer;
mod semaphore;
mod spawners;

use anyhow::Result;

use self::ours::{Closures, Derived};
use self::peer::{Peer, Waiting};
use self::spawners::{Channel, ExecutorsChannel, ExecutorsStealing, Spawner};
use crate::case::{Contender, Side};
use crate::job::{Job, Payload};
use crate::workload::Workload;

pub(crate) use self::spawners::{rayon_pool, tokio_runtime};

pub(crate) trait Pool: Sync {
    type Handle;

    fn execute(&self, job: Job);
    fn submit(&self, job: Job) -> Self::Handle;
    fn join(&self, handle: Self::Handle) -> u64;
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) queue: Queue,
}

#[derive(Clone, Copy)]
pub(crate) enum Queue {
    Unbounded,
    Bounded(usize, WhenFull),
    /// Unbounded. No Rust peer has one.
    Priority,
}

#[derive(Clone, Copy)]
pub(crate) enum WhenFull {
    Block,
    CallerRuns,
}

impl Shape {
    pub(crate) const TWO_WORKERS: Self = Self::fixed(2);

    pub(crate) const fn fixed(workers: usize) -> Self {
        Self { core: workers, max: workers, queue: Queue::Unbounded }
    }
}

/// Enters the pool that `start` builds.
pub(crate) fn contender<P: Pool>(
    side: Side,
    name: &'static str,
    (shape, workload): (Shape, Workload),
    start: impl Fn(Shape) -> Result<P> + 'static,
) -> Contender {
    side.enter(name, move |method| workload.run(&start(shape)?, shape, method))
}

/// Both of our interfaces and every Rust peer, on tasks that carry a `W`.
pub(crate) fn field<W: Payload>(load: (Shape, Workload)) -> Vec<Contender> {
    let waiting = Waiting::SpinFirst;
    vec![
        contender(Side::Ours, "closure", load, Closures::<W>::start),
        contender(Side::Ours, "derived", load, Derived::<W>::start),
        peer::<rayon::ThreadPool, W>("rayon", load, waiting),
        peer::<tokio::runtime::Runtime, W>("tokio", load, waiting),
        peer::<threadpool::ThreadPool, W>("threadpool", load, waiting),
        peer::<rusty_pool::ThreadPool, W>("rusty_pool", load, waiting),
        peer::<futures_executor::ThreadPool, W>("futures", load, waiting),
        peer::<ExecutorsStealing, W>("executors-stealing", load, waiting),
        peer::<ExecutorsChannel, W>("executors-channel", load, waiting),
        peer::<Channel, W>("crossbeam", load, waiting),
    ]
}

/// Peers whose callers neither spin nor yield, which can be the better usage when CPUs are short.
pub(crate) fn sleepers(load: (Shape, Workload)) -> Vec<Contender> {
    let waiting = Waiting::SleepAtOnce;
    vec![
        peer::<futures_executor::ThreadPool, Job>("futures-sleep", load, waiting),
        peer::<Channel, Job>("crossbeam-sleep", load, waiting),
    ]
}

fn peer<S: Spawner, W: Payload>(
    name: &'static str,
    load: (Shape, Workload),
    waiting: Waiting,
) -> Contender {
    contender(Side::Rival, name, load, move |shape| Peer::<S, W>::start(shape, waiting))
}
