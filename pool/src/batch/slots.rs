//! Where a chunk's items, and then their results, are kept.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::work::Work;
use crate::engine::{Items, Verdict};
use crate::sync::SpinLock;
use crate::task::{Claimed, Context, JoinError, TaskMeta};

/// The chunk gives each item to one thread at a time, so no lock is ever waited for.
pub(super) struct Slots<'w, A, O> {
    work: Arc<dyn Work<'w, A, O> + 'w>,
    /// The position in the batch of the first.
    first: u64,
    slots: Box<[SpinLock<Slot<A, O>>]>,
}

#[derive(Default)]
enum Slot<A, O> {
    #[default]
    Empty,
    Item(A),
    Result(Result<O, JoinError>),
}

/// The slots as the batch's consumer sees them.
pub(super) trait Results<O>: Send + Sync {
    /// For an item that has ended.
    fn take(&self, index: usize) -> Result<O, JoinError>;

    /// The same for many, in one dynamic call.
    fn take_run(&self, indexes: Range<usize>, results: &mut VecDeque<Result<O, JoinError>>) {
        results.extend(indexes.map(|index| self.take(index)));
    }
}

impl<'w, A, O> Slots<'w, A, O> {
    pub(super) const BYTES_EACH: usize = size_of::<SpinLock<Slot<A, O>>>();

    pub(super) fn new(work: Arc<dyn Work<'w, A, O> + 'w>, first: u64, capacity: usize) -> Self {
        Self { work, first, slots: (0..capacity).map(|_| SpinLock::default()).collect() }
    }

    #[inline]
    pub(super) fn put(&self, index: usize, item: A) {
        *self.slots[index].lock() = Slot::Item(item);
    }
}

impl<A, O> Drop for Slots<'_, A, O> {
    /// An item may end after its consumer has gone.
    fn drop(&mut self) {
        for slot in &mut self.slots {
            if let Slot::Result(result) = mem::take(slot.get_mut()) {
                self.work.discard(result);
            }
        }
    }
}

impl<A, O> Slot<A, O> {
    #[inline]
    fn take_item(&mut self) -> A {
        match mem::take(self) {
            Self::Item(item) => item,
            _ => unreachable!("an item is claimed once"),
        }
    }
}

impl<A: Send, O: Send> Results<O> for Slots<'_, A, O> {
    #[inline]
    fn take(&self, index: usize) -> Result<O, JoinError> {
        match mem::take(&mut *self.slots[index].lock()) {
            Slot::Result(result) => result,
            _ => unreachable!("an item that has ended has a result"),
        }
    }
}

impl<'w, A: Send + 'w, O: Send + 'w> Items for Slots<'w, A, O> {
    fn run(&self, index: usize, cx: &Context) -> Verdict {
        let mut slot = self.slots[index].lock();
        let output = self.work.run(slot.take_item(), cx);
        let verdict = self.work.verdict(&output);
        *slot = Slot::Result(Ok(output));
        verdict
    }

    fn fail(&self, index: usize, error: JoinError) {
        let error = self.work.failure(self.first + index as u64, error);
        let replaced = mem::replace(&mut *self.slots[index].lock(), Slot::Result(Err(error)));
        drop(replaced);
    }

    fn take_task(&self, index: usize, meta: TaskMeta) -> Option<Claimed> {
        Arc::clone(&self.work).to_task(&mut || self.slots[index].lock().take_item(), meta)
    }
}
