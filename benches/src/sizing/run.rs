//! Keeping a pool under a backlog, and recording what it gets done.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use pooltask::{Context, Executor, Grow, Queue, Task, ThreadPool};
use tokio::runtime::{Builder, Handle, Runtime};

use super::workloads::Work;

pub(super) const MAX: usize = 256;
/// Each task submits the next as it ends, so this many are always unfinished. It is twice tokio's threads.
const CLIENTS: usize = 1024;
const POINT_EVERY: Duration = Duration::from_millis(10);
/// The points over which a pool must be at its target, to have reached it.
const POINTS_TO_REACH: usize = 10;

#[derive(Clone, Copy)]
pub(super) enum Contender {
    Auto,
    Fixed(usize),
    SpawnBlocking,
}

impl Contender {
    /// `spawn_blocking` is no pool of ours.
    pub(super) fn pool(self, queue: Queue) -> Result<Option<ThreadPool>> {
        let builder = ThreadPool::builder("bench").queue(queue).set("reject", "block");
        Ok(match self {
            Self::Auto => Some(builder.grow(Grow::Auto).max(MAX).build()?),
            Self::Fixed(size) => Some(builder.core(size).max(size).build()?),
            Self::SpawnBlocking => None,
        })
    }
}

/// A pool under load, from now until this is dropped.
pub(super) struct Run {
    load: Arc<Load>,
    pool: Option<ThreadPool>,
    _runtime: Option<Runtime>,
}

struct Load {
    target: Target,
    work: RwLock<Work>,
    succeeded: AtomicU64,
    is_over: AtomicBool,
}

enum Target {
    Ours(Executor<Client>),
    Tokio(Handle),
}

struct Client(Arc<Load>);

impl Client {
    fn submit(self) {
        let load = Arc::clone(&self.0);
        match &load.target {
            Target::Ours(pool) => drop(pool.submit(self)),
            Target::Tokio(runtime) => drop(runtime.spawn_blocking(|| self.call())),
        }
    }

    fn call(self) -> bool {
        let Load { work, succeeded, is_over, .. } = &*self.0;
        if is_over.load(Relaxed) {
            return true;
        }
        let work = Arc::clone(&work.read().unwrap());
        let has_succeeded = work(is_over);
        succeeded.fetch_add(has_succeeded.into(), Relaxed);
        self.submit();
        has_succeeded
    }
}

impl Task for Client {
    type Output = bool;

    fn run(self, _: &Context) -> bool {
        self.call()
    }

    fn is_failure(has_succeeded: &bool) -> bool {
        !has_succeeded
    }
}

impl Run {
    pub(super) fn start(contender: Contender, work: Work) -> Result<Self> {
        let pool = contender.pool(Queue::Unbounded)?;
        let (target, runtime) = match &pool {
            Some(pool) => (Target::Ours(pool.executor()), None),
            None => {
                let runtime = Builder::new_current_thread().build()?;
                (Target::Tokio(runtime.handle().clone()), Some(runtime))
            }
        };
        let (succeeded, is_over) = Default::default();
        let load = Arc::new(Load { target, work: RwLock::new(work), succeeded, is_over });
        (0..CLIENTS).for_each(|_| Client(Arc::clone(&load)).submit());
        Ok(Self { load, pool, _runtime: runtime })
    }

    pub(super) fn change_to(&self, work: Work) {
        *self.load.work.write().unwrap() = work;
    }

    pub(super) fn record(&self, length: Duration) -> Trace {
        let (start, mut points) = (Instant::now(), Vec::new());
        loop {
            points.push(Point {
                seconds: start.elapsed().as_secs_f64(),
                succeeded: self.load.succeeded.load(Relaxed),
                size: self.pool.as_ref().map_or(0, |pool| pool.sizing().size()),
            });
            if start.elapsed() >= length {
                return Trace(points);
            }
            thread::sleep(POINT_EVERY);
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.load.is_over.store(true, Relaxed);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) seconds: f64,
    succeeded: u64,
    pub(super) size: usize,
}

pub(super) struct Trace(pub(super) Vec<Point>);

/// Averages over a part of a trace.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub(super) throughput: f64,
    pub(super) size: f64,
}

impl Level {
    pub(super) fn of(points: &[Point]) -> Self {
        let (first, last) = (points[0], points[points.len() - 1]);
        Self {
            throughput: (last.succeeded - first.succeeded) as f64 / (last.seconds - first.seconds),
            size: points.iter().map(|point| point.size as f64).sum::<f64>() / points.len() as f64,
        }
    }
}

impl Trace {
    /// Leaves out the first quarter.
    pub(super) fn settled(&self) -> Level {
        let end = self.0[self.0.len() - 1].seconds;
        Level::of(&self.0[self.0.partition_point(|point| point.seconds < end / 4.0)..])
    }

    /// When the first tenth of a second began whose level `is_good`. Infinite if none did.
    pub(super) fn seconds_until(&self, is_good: impl Fn(Level) -> bool) -> f64 {
        let first = self.0.windows(POINTS_TO_REACH + 1).find(|points| is_good(Level::of(points)));
        first.map_or(f64::INFINITY, |points| points[0].seconds)
    }
}
