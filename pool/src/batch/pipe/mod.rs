//! A batch whose items are pushed, by any number of threads or futures.

mod input;
mod output;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crossbeam_utils::CachePadded;

pub use self::input::PipeInput;
pub use self::output::PipeOutput;
#[cfg(feature = "stream")]
pub use self::output::PipeStream;
use super::crew::Crew;
use super::outlet::Part;
use super::slots::Slots;
use super::window::{Limit, Measures, Window};
use super::work::{Apply, RunUntil, Work};
use crate::engine::Order;
use crate::pool::{Executor, PoolRef};
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, SpinLock};
use crate::task::Task;

/// What the two ends share. An end that waits registers with the batch and then reads these, and the other
/// writes them and then looks for waiters, all `SeqCst`.
struct Channel {
    crew: Crew,
    bytes_each: usize,
    /// Zero for the default.
    window: AtomicUsize,
    has_input: AtomicBool,
    has_output: AtomicBool,
    received: CachePadded<AtomicU64>,
}

impl Channel {
    fn window(&self) -> Window {
        let limit = match self.window.load(SeqCst) {
            0 => Limit::Narrow,
            items => Limit::Exactly(items),
        };
        Window::new(
            limit,
            &self.crew,
            Measures { making: Duration::ZERO, yielded: 0, bytes_each: self.bytes_each },
        )
    }

    /// The window's.
    #[inline]
    fn size(&self) -> usize {
        match self.window.load(SeqCst) {
            0 => Window::narrow(self.crew.engine()),
            items => items,
        }
    }

    /// How many items have been sent and not received, as of a moment ago.
    fn in_flight(&self) -> usize {
        let received = self.received.load(Relaxed);
        self.crew.batch().items().saturating_sub(received) as usize
    }
}

/// The chunks that the output has yet to hear of.
struct Arrivals<O> {
    /// Written under the lock.
    has_parts: AtomicBool,
    parts: SpinLock<Vec<Part<'static, O>>>,
}

impl<O> Arrivals<O> {
    fn push(&self, part: Part<'static, O>) {
        let mut parts = self.parts.lock();
        parts.push(part);
        self.has_parts.store(true, SeqCst);
    }

    #[inline]
    fn take(&self) -> Vec<Part<'static, O>> {
        if !self.has_parts.load(SeqCst) {
            return Vec::new();
        }
        let mut parts = self.parts.lock();
        self.has_parts.store(false, SeqCst);
        std::mem::take(&mut parts)
    }
}

fn open<A: Send + 'static, O: Send + 'static>(
    pool: &PoolRef,
    work: impl Work<'static, A, O> + 'static,
    order: Order,
) -> (PipeInput<A>, PipeOutput<O>) {
    let channel = Arc::new(Channel {
        crew: Crew::new(pool, order),
        bytes_each: Slots::<A, O>::BYTES_EACH,
        window: AtomicUsize::new(0),
        has_input: AtomicBool::new(true),
        has_output: AtomicBool::new(true),
        received: CachePadded::default(),
    });
    channel.crew.batch().set_feeding(true);
    let arrivals =
        Arc::new(Arrivals { has_parts: AtomicBool::new(false), parts: SpinLock::new(Vec::new()) });
    (PipeInput::new(&channel, &arrivals, Arc::new(work)), PipeOutput::new(channel, arrivals, order))
}

/// Pipes.
impl PoolRef {
    /// Calls `f` on each item that is sent to the input, and gives the results to the output in the order sent.
    ///
    /// An item starts without waiting for another to be sent, and waits for room whatever the policy. A send
    /// waits while the [window](PipeOutput::window) is full, so one thread that does both must receive in time.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("shout").build()?;
    /// let (input, output) = pool.pipe(|line: String| line.to_uppercase());
    /// std::thread::spawn(move || ["a", "b"].map(|line| input.send(line.into())));
    /// assert_eq!(output.collect::<Result<Vec<_>, _>>()?, ["A", "B"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pipe<A: Send + 'static, R: Send + 'static>(
        &self,
        f: impl Fn(A) -> R + Send + Sync + 'static,
    ) -> (PipeInput<A>, PipeOutput<R>) {
        open(self, Apply(f), Order::OfInput)
    }

    /// Like [`pipe`](Self::pipe), but gives each result as soon as it comes.
    pub fn pipe_unordered<A: Send + 'static, R: Send + 'static>(
        &self,
        f: impl Fn(A) -> R + Send + Sync + 'static,
    ) -> (PipeInput<A>, PipeOutput<R>) {
        open(self, Apply(f), Order::OfCompletion)
    }
}

/// Pipes.
impl<T: Task> Executor<T> {
    /// Runs each task that is sent to the input, as [`PoolRef::pipe`] does items.
    pub fn pipe(&self) -> (PipeInput<T>, PipeOutput<T::Output>) {
        open(self.pool(), RunUntil::END, Order::OfInput)
    }

    /// Like [`pipe`](Self::pipe), but gives each result as soon as it comes.
    pub fn pipe_unordered(&self) -> (PipeInput<T>, PipeOutput<T::Output>) {
        open(self.pool(), RunUntil::END, Order::OfCompletion)
    }
}
