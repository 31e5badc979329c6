//! What a batch does with each item, and where the items and their results are kept.

use std::any::type_name;
use std::mem;
use std::sync::Arc;

use crate::engine::Items;
use crate::sync::SpinLock;
use crate::task::{Context, Job, JoinError, Task, TaskMeta, TaskRef, label_of};

/// One for the whole batch, so that an item carries no reference to it.
pub(super) trait Work<A, O>: Send + Sync {
    fn run(&self, item: A, cx: &Context) -> O;

    fn label(&self) -> fn() -> &'static str;

    fn priority(&self, _: &A) -> i32 {
        0
    }

    /// Whether this output is all that the batch is for.
    fn wins(&self, _: &O) -> bool {
        false
    }

    /// The task that a shutdown hands back for an item.
    fn to_task(self: Arc<Self>, item: A, meta: TaskMeta) -> TaskRef;
}

/// Runs items that are tasks, until one's output satisfies the function.
pub(super) struct RunUntil<O>(pub(super) fn(&O) -> bool);

impl<O> RunUntil<O> {
    pub(super) const END: Self = Self(|_| false);
}

impl<T: Task> Work<T, T::Output> for RunUntil<T::Output> {
    fn run(&self, task: T, cx: &Context) -> T::Output {
        task.run(cx)
    }

    fn label(&self) -> fn() -> &'static str {
        label_of::<T>
    }

    fn priority(&self, task: &T) -> i32 {
        task.priority()
    }

    fn wins(&self, output: &T::Output) -> bool {
        (self.0)(output)
    }

    fn to_task(self: Arc<Self>, task: T, meta: TaskMeta) -> TaskRef {
        Job::unwatched(task, meta)
    }
}

/// Calls a function on each item.
pub(super) struct Apply<F>(pub(super) F);

impl<A: Send + 'static, R: Send + 'static, F: Fn(A) -> R + Send + Sync + 'static> Work<A, R>
    for Apply<F>
{
    fn run(&self, item: A, _: &Context) -> R {
        (self.0)(item)
    }

    fn label(&self) -> fn() -> &'static str {
        type_name::<F>
    }

    fn to_task(self: Arc<Self>, item: A, meta: TaskMeta) -> TaskRef {
        Job::unwatched(Call(item, self), meta)
    }
}

struct Call<A, F>(A, Arc<Apply<F>>);

impl<A: Send + 'static, R: Send + 'static, F: Fn(A) -> R + Send + Sync + 'static> Task
    for Call<A, F>
{
    type Output = R;

    fn run(self, cx: &Context) -> R {
        self.1.run(self.0, cx)
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}

/// A chunk's items. The chunk gives each to one thread at a time, so no lock is ever waited for.
pub(super) struct Slots<A, O> {
    work: Arc<dyn Work<A, O>>,
    slots: Box<[SpinLock<Slot<A, O>>]>,
}

#[derive(Default)]
enum Slot<A, O> {
    #[default]
    Empty,
    Item(A),
    Result(Result<O, JoinError>),
}

impl<A, O> Slots<A, O> {
    pub(super) const BYTES_EACH: usize = size_of::<SpinLock<Slot<A, O>>>();

    pub(super) fn new(work: Arc<dyn Work<A, O>>, capacity: usize) -> Self {
        Self { work, slots: (0..capacity).map(|_| SpinLock::default()).collect() }
    }

    #[inline]
    pub(super) fn put(&self, index: usize, item: A) {
        *self.slots[index].lock() = Slot::Item(item);
    }

    /// For an item that has ended.
    #[inline]
    pub(super) fn take_result(&self, index: usize) -> Result<O, JoinError> {
        match mem::take(&mut *self.slots[index].lock()) {
            Slot::Result(result) => result,
            _ => unreachable!("an item that has ended has a result"),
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

impl<A: Send, O: Send> Items for Slots<A, O> {
    fn run(&self, index: usize, cx: &Context) -> bool {
        let mut slot = self.slots[index].lock();
        let output = self.work.run(slot.take_item(), cx);
        let wins = self.work.wins(&output);
        *slot = Slot::Result(Ok(output));
        wins
    }

    fn fail(&self, index: usize, error: JoinError) {
        let replaced = mem::replace(&mut *self.slots[index].lock(), Slot::Result(Err(error)));
        drop(replaced);
    }

    fn take_task(&self, index: usize, meta: TaskMeta) -> TaskRef {
        Arc::clone(&self.work).to_task(self.slots[index].lock().take_item(), meta)
    }
}
