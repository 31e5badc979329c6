//! What a batch does with each item.

use std::any::type_name;
use std::sync::Arc;

use crate::engine::{Items, Verdict};
use crate::pool::PoolRef;
use crate::task::{Claimed, Context, JoinError, Task, TaskMeta, Terms, TypeLabel, label_of};

/// One for the whole batch, so that an item carries no reference to it. It and its items may borrow for `'w`.
pub(super) trait Work<'w, A, O>: Send + Sync {
    fn run(&self, item: A, cx: &Context) -> O;

    fn label(&self) -> TypeLabel;

    /// An item's priority and terms, when it is submitted through this view.
    fn class(&self, pool: &PoolRef, _: &A) -> (i32, Terms) {
        (pool.priority_or(|| 0), pool.terms_of_view())
    }

    fn verdict(&self, _: &O) -> Verdict {
        Verdict::default()
    }

    /// What becomes the result of the item at this position, which has failed.
    fn failure(&self, _position: u64, error: JoinError) -> JoinError {
        error
    }

    /// Takes a result that the batch's consumer never will.
    fn discard(&self, _: Result<O, JoinError>) {}

    /// Makes a chunk's items fit for any thread.
    fn share(&self, items: Arc<dyn Items + 'w>) -> Arc<dyn Items>;

    /// The task that a shutdown hands back for an item, unless that borrows.
    fn to_task(self: Arc<Self>, _item: &mut dyn FnMut() -> A, _: TaskMeta) -> Option<Claimed> {
        None
    }
}

/// Runs items that are tasks, until one's output satisfies the function.
pub(super) struct RunUntil<O>(pub(super) fn(&O) -> bool);

impl<O> RunUntil<O> {
    pub(super) const END: Self = Self(|_| false);
}

impl<T: Task> Work<'static, T, T::Output> for RunUntil<T::Output> {
    fn run(&self, task: T, cx: &Context) -> T::Output {
        task.run(cx)
    }

    fn label(&self) -> TypeLabel {
        label_of::<T>
    }

    fn class(&self, pool: &PoolRef, task: &T) -> (i32, Terms) {
        (pool.priority_or(|| task.priority()), pool.terms_of(task))
    }

    fn verdict(&self, output: &T::Output) -> Verdict {
        Verdict { is_failure: T::is_failure(output), has_won: (self.0)(output) }
    }

    fn share(&self, items: Arc<dyn Items>) -> Arc<dyn Items> {
        items
    }

    fn to_task(self: Arc<Self>, task: &mut dyn FnMut() -> T, meta: TaskMeta) -> Option<Claimed> {
        Some(Claimed::of(task(), meta))
    }
}

/// Calls a function on each item.
pub(super) struct Apply<F>(pub(super) F);

impl<A: Send + 'static, R: Send + 'static, F: Fn(A) -> R + Send + Sync + 'static>
    Work<'static, A, R> for Apply<F>
{
    fn run(&self, item: A, _: &Context) -> R {
        (self.0)(item)
    }

    fn label(&self) -> TypeLabel {
        type_name::<F>
    }

    fn share(&self, items: Arc<dyn Items>) -> Arc<dyn Items> {
        items
    }

    fn to_task(self: Arc<Self>, item: &mut dyn FnMut() -> A, meta: TaskMeta) -> Option<Claimed> {
        Some(Claimed::of(Call(item(), self), meta))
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
