//! A batch whose items are pushed, by any number of threads or futures.

mod input;
mod output;
mod window;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use self::input::PipeInput;
pub use self::output::PipeOutput;
#[cfg(feature = "stream")]
pub use self::output::PipeStream;
use self::window::Window;
use super::items::Items;
use super::results::{Collector, Order, Outboxes};
use super::source::Batch;
use super::work::{Apply, RunUntil, Work};
use crate::pool::{Executor, PoolRef};
use crate::raw::Loan;
use crate::task::Task;

fn open<A: Send + 'static, O: Send + 'static>(
    pool: &PoolRef,
    work: impl Work<A, O> + 'static,
    order: Order,
) -> (PipeInput<A>, PipeOutput<O>) {
    let batch = Batch::new(pool);
    batch.is_feeding.store(true, Relaxed);
    let outboxes = Outboxes::new(order, batch.shares);
    let window = Arc::new(Window::new(Arc::clone(&batch)));
    let items = Items::open(batch, work, Some(Arc::clone(&outboxes)), Loan::owning);
    (PipeInput::new(Arc::clone(&window), items), PipeOutput::new(window, Collector::new(outboxes)))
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
        open(self, Apply(Arc::new(f)), Order::OfInput)
    }

    /// Like [`pipe`](Self::pipe), but gives each result as soon as it comes.
    pub fn pipe_unordered<A: Send + 'static, R: Send + 'static>(
        &self,
        f: impl Fn(A) -> R + Send + Sync + 'static,
    ) -> (PipeInput<A>, PipeOutput<R>) {
        open(self, Apply(Arc::new(f)), Order::OfCompletion)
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
