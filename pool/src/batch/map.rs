//! The iterators that `map` and `map_unordered` return.

use std::fmt;
use std::iter::{Fuse, FusedIterator};

use super::results::Order;
use super::stream::Stream;
use super::work::Work;
use crate::pool::PoolRef;
use crate::raw::Loan;
use crate::task::{JoinError, Task};

macro_rules! results_iterator {
    ($(#[$doc:meta])* $name:ident, $order:expr) => {
        $(#[$doc])*
        ///
        /// Each call of `next` submits what fits in the window, so an endless input takes constant memory.
        /// Dropping it cancels the tasks in flight. So does a cancel or an overrun of the task that made it, and
        /// it then yields one [`JoinError::Cancelled`] and ends.
        #[must_use = "nothing is submitted until it is iterated"]
        pub struct $name<I: Iterator, O = <<I as Iterator>::Item as Task>::Output>(Stream<'static, I::Item, O>, Fuse<I>);

        impl<I: Iterator<Item: Send + 'static>, O: Send + 'static> $name<I, O> {
            pub(super) fn new(pool: &PoolRef, input: I, work: impl Work<I::Item, O> + 'static) -> Self {
                Self(Stream::new(pool, work, $order, Loan::owning), input.fuse())
            }

            /// How many tasks may be submitted and not yet yielded, at least 1. The default is twice the
            /// pool's `max`, and at least 64 unless the pool has a `queue_timeout`. For quick items it grows to about
            /// a millisecond of work for each thread, counting the time to make an item.
            ///
            /// The input is read on this thread, ahead of the results. If its next item may depend on a
            /// result, as a channel's may, use a window of 1.
            pub fn window(mut self, tasks: usize) -> Self {
                self.0.window = Some(tasks);
                self
            }
        }

        impl<I: Iterator<Item: Send + 'static>, O: Send + 'static> Iterator for $name<I, O> {
            type Item = Result<O, JoinError>;

            #[inline]
            fn next(&mut self) -> Option<Self::Item> {
                self.0.next(&mut self.1)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.0.size_hint(&self.1, 0)
            }
        }

        impl<I: Iterator<Item: Send + 'static>, O: Send + 'static> FusedIterator for $name<I, O> {}

        impl<I: Iterator, O> fmt::Debug for $name<I, O> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let in_flight = self.0.in_flight();
                f.debug_struct(stringify!($name)).field("in_flight", &in_flight).finish_non_exhaustive()
            }
        }
    };
}

results_iterator! {
    /// The results of [`Executor::map`](crate::Executor::map), in the order of the input.
    Map, Order::OfInput
}

results_iterator! {
    /// The results of [`Executor::map_unordered`](crate::Executor::map_unordered), as they come.
    MapUnordered, Order::OfCompletion
}
