//! Channel pools with what a user adds by hand to get one of pooltask's features.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::sync::Semaphore;

use super::spawners::{Channel, Spawner, call_through_oneshot};
use super::{Queue, Shape, WhenFull};

/// Records how long each task waited and how long it ran.
pub(super) struct Timed(Channel);

thread_local! {
    /// Each worker has its own, so recording takes no lock and no atomic operation.
    static WAITS_AND_RUNS: RefCell<[Histogram; 2]> =
        const { RefCell::new([Histogram::EMPTY; 2]) };
}

/// A count for each power of two of nanoseconds.
struct Histogram([u64; 65]);

impl Histogram {
    const EMPTY: Self = Self([0; 65]);

    fn record(&mut self, time: Duration) {
        self.0[(time.as_nanos() as u64).leading_zeros() as usize] += 1;
        // Nothing reads the counts, so the compiler could otherwise leave them out.
        black_box(self);
    }
}

impl Spawner for Timed {
    const HAS_BOUND: bool = Channel::HAS_BOUND;
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        Channel::start(shape).map(Self)
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        let submitted = Instant::now();
        self.0.spawn(move || {
            let started = Instant::now();
            task();
            WAITS_AND_RUNS.with_borrow_mut(|[waits, runs]| {
                runs.record(started.elapsed());
                waits.record(started - submitted);
            });
        });
    }
}

/// An unbounded channel behind tokio's semaphore, which serves its waiters in order.
pub(super) struct FairlyBounded(Channel);

/// A static, so that a task need not capture it.
static ROOM: Semaphore = Semaphore::const_new(0);

impl Spawner for FairlyBounded {
    const HAS_BOUND: bool = true;
    call_through_oneshot!();

    fn start(shape: Shape) -> Result<Self> {
        let Queue::Bounded(bound, WhenFull::Block) = shape.queue else {
            bail!("this pool needs a bound that blocks");
        };
        ROOM.add_permits(shape.max + bound);
        Channel::start(Shape { queue: Queue::Unbounded, ..shape }).map(Self)
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        futures_executor::block_on(ROOM.acquire()).unwrap().forget();
        self.0.spawn(move || {
            task();
            ROOM.add_permits(1);
        });
    }
}

/// An unbounded channel, which leaves the bound to the semaphore that every such peer gets.
pub(super) struct Gated(Channel);

impl Spawner for Gated {
    type Receipt = <Channel as Spawner>::Receipt;

    fn start(shape: Shape) -> Result<Self> {
        Channel::start(Shape { queue: Queue::Unbounded, ..shape }).map(Self)
    }

    fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(task);
    }

    fn call(&self, task: impl FnOnce() -> u64 + Send + 'static) -> Self::Receipt {
        self.0.call(task)
    }
}
