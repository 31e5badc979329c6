//! Every pool under test, behind one trait.

pub(crate) mod ours;
mod peer;
mod semaphore;
mod spawners;
mod wrappers;

use anyhow::Result;

use self::ours::{Closures, Derived};
use self::peer::{Peer, Waiting};
use self::spawners::{ExecutorsChannel, ExecutorsStealing};
use self::wrappers::{FairlyBounded, Gated, Timed};
use crate::case::{Contender, Side};
use crate::job::{Job, Payload};
use crate::workload::Workload;

pub(crate) use self::semaphore::Semaphore;
pub(crate) use self::spawners::{Channel, Spawner, rayon_pool, tokio_runtime};

pub(crate) trait Pool: Sync {
    type Handle;

    /// A function that executes each job as a task that captures a `W`.
    fn executor<W: Payload>(&self) -> impl Fn(Job) + Sync;
    fn submit(&self, job: Job) -> Self::Handle;
    fn join(&self, handle: Self::Handle) -> u64;
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) queue: Queue,
    /// Whether pooltask records wait and run times.
    pub(crate) timing: bool,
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
        Self { core: workers, max: workers, queue: Queue::Unbounded, timing: false }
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

/// Both of our interfaces.
fn interfaces(load: (Shape, Workload)) -> Vec<Contender> {
    vec![
        contender(Side::Ours, "closure", load, Closures::start),
        contender(Side::Ours, "derived", load, Derived::start),
    ]
}

/// Both of our interfaces and every Rust peer.
pub(crate) fn field(load: (Shape, Workload)) -> Vec<Contender> {
    let waiting = Waiting::SpinFirst;
    let mut contenders = interfaces(load);
    contenders.extend([
        peer::<rayon::ThreadPool>("rayon", load, waiting),
        peer::<tokio::runtime::Runtime>("tokio", load, waiting),
        peer::<threadpool::ThreadPool>("threadpool", load, waiting),
        peer::<rusty_pool::ThreadPool>("rusty_pool", load, waiting),
        peer::<futures_executor::ThreadPool>("futures", load, waiting),
        peer::<ExecutorsStealing>("executors-stealing", load, waiting),
        peer::<ExecutorsChannel>("executors-channel", load, waiting),
        peer::<Channel>("crossbeam", load, waiting),
    ]);
    contenders
}

/// Both of our interfaces, a fair way to wait for room, and an unfair one.
pub(crate) fn blockers(load: (Shape, Workload)) -> Vec<Contender> {
    let mut contenders = interfaces(load);
    contenders.extend([
        peer::<FairlyBounded>("tokio-semaphore", load, Waiting::SleepAtOnce),
        peer::<Channel>("crossbeam", load, Waiting::SleepAtOnce),
    ]);
    contenders
}

/// Both of our interfaces, and a channel that times its tasks by hand.
pub(crate) fn timekeepers((shape, workload): (Shape, Workload)) -> Vec<Contender> {
    let load = (Shape { timing: true, ..shape }, workload);
    let mut contenders = interfaces(load);
    contenders.push(peer::<Timed>("crossbeam-timed", load, Waiting::SpinFirst));
    contenders
}

/// A channel behind a counting semaphore, with either way to wait for a permit.
pub(crate) fn gated(load: (Shape, Workload)) -> Vec<Contender> {
    vec![
        peer::<Gated>("semaphore", load, Waiting::SpinFirst),
        peer::<Gated>("semaphore-sleep", load, Waiting::SleepAtOnce),
    ]
}

/// Peers whose callers neither spin nor yield, which can be the better usage when CPUs are short.
pub(crate) fn sleepers(load: (Shape, Workload)) -> Vec<Contender> {
    let waiting = Waiting::SleepAtOnce;
    vec![
        peer::<futures_executor::ThreadPool>("futures-sleep", load, waiting),
        peer::<Channel>("crossbeam-sleep", load, waiting),
    ]
}

fn peer<S: Spawner>(name: &'static str, load: (Shape, Workload), waiting: Waiting) -> Contender {
    contender(Side::Rival, name, load, move |shape| Peer::<S>::start(shape, waiting))
}
