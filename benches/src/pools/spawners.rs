//! The other pools, each through its own cheapest calls.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use executors::parker::DynParker;
use executors::{Executor, crossbeam_channel_pool, crossbeam_workstealing_pool};
use tokio::runtime::Runtime;

use super::{Queue, Shape, WhenFull};

pub(super) type ExecutorsStealing = crossbeam_workstealing_pool::ThreadPool<DynParker>;
pub(super) type ExecutorsChannel = crossbeam_channel_pool::ThreadPool;

/// A pool that cannot grow takes the shape's `core`.
pub(crate) trait Spawner: Sized + Sync + 'static {
    /// Whether it enforces the shape's bound itself.
    const HAS_BOUND: bool = false;
    type Receipt: Receipt;

    fn start(shape: Shape) -> Result<Self>;
    fn spawn(&self, task: impl FnOnce() + Send + 'static);
    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Receipt;
}

/// A result to come.
pub(crate) trait Receipt {
    fn try_take(&mut self) -> Option<u64>;
    fn wait(self) -> u64;
}

/// Completes a [`Spawner`] that has no handle of its own.
macro_rules! call_through_oneshot {
    () => {
        type Receipt = oneshot::Receiver<u64>;

        fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Receipt {
            let (sender, receiver) = oneshot::channel();
            Spawner::spawn(self, move || _ = sender.send(task()));
            receiver
        }
    };
}
pub(super) use call_through_oneshot;

impl Receipt for oneshot::Receiver<u64> {
    fn try_take(&mut self) -> Option<u64> {
        self.try_recv().ok()
    }

    fn wait(self) -> u64 {
        self.recv().unwrap()
    }
}

pub(crate) fn rayon_pool(shape: Shape) -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(shape.core).build()?)
}

impl Spawner for rayon::ThreadPool {
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        rayon_pool(shape)
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

/// One thread for futures, and the shape's for `spawn_blocking`.
pub(crate) fn tokio_runtime(shape: Shape) -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().max_blocking_threads(shape.max).build()?)
}

impl Spawner for Runtime {
    type Receipt = tokio::task::JoinHandle<u64>;

    fn start(shape: Shape) -> Result<Self> {
        tokio_runtime(shape)
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }

    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Receipt {
        self.spawn_blocking(task)
    }
}

impl Receipt for tokio::task::JoinHandle<u64> {
    fn try_take(&mut self) -> Option<u64> {
        let mut context = Context::from_waker(Waker::noop());
        match self.is_finished().then(|| Pin::new(self).poll(&mut context))? {
            Poll::Ready(result) => Some(result.unwrap()),
            Poll::Pending => None,
        }
    }

    fn wait(self) -> u64 {
        futures_executor::block_on(self).unwrap()
    }
}

impl Spawner for threadpool::ThreadPool {
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        Ok(Self::new(shape.core))
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Spawner for rusty_pool::ThreadPool {
    // Its own handle is a heavier oneshot channel.
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        Ok(Self::new(shape.core, shape.max, Duration::from_secs(60)))
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Spawner for futures_executor::ThreadPool {
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        Ok(Self::builder().pool_size(shape.core).create()?)
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_ok(async move { task() });
    }
}

impl Spawner for ExecutorsStealing {
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        Ok(crossbeam_workstealing_pool::pool_with_auto_parker(shape.core))
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Spawner for ExecutorsChannel {
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        Ok(Self::new(shape.core))
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

/// Boxed closures on a crossbeam channel: the pool that people write for themselves.
pub(crate) struct Channel {
    sender: crossbeam_channel::Sender<Box<dyn FnOnce() + Send>>,
    queue: Queue,
}

impl Spawner for Channel {
    const HAS_BOUND: bool = true;
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        let (sender, receiver) = match shape.queue {
            Queue::Bounded(bound, _) => crossbeam_channel::bounded(bound),
            _ => crossbeam_channel::unbounded::<Box<dyn FnOnce() + Send>>(),
        };
        for receiver in std::iter::repeat_n(receiver, shape.core) {
            thread::spawn(move || receiver.iter().for_each(|task| task()));
        }
        Ok(Self { sender, queue: shape.queue })
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        if let Queue::Bounded(_, WhenFull::CallerRuns) = self.queue {
            self.sender.try_send(Box::new(task)).unwrap_or_else(|full| full.into_inner()());
        } else {
            self.sender.send(Box::new(task)).unwrap();
        }
    }
}
