//! What a batch does with each item.

use std::any::type_name;
use std::sync::Arc;

use crate::pool::PoolRef;
use crate::raw::cell::{Home, Kind};
use crate::task::{
    Context, Job, JoinError, ResultRef, Task, TaskMeta, TaskRef, Terms, TypeLabel, TypePath,
    label_of,
};

/// Stands for the type of a closure, which has no limits of its own.
pub(super) const NO_TASK_TYPE: TypePath = type_name::<()>;

/// An ordinary task, as the pool and as its handle refer to it.
pub(super) type Cell<O> = (TaskRef, ResultRef<O>);

/// Turns inputs of type `A` into outputs of type `O`. A batch has one, so an item carries no reference to it.
pub(super) trait Work<A, O>: Send + Sync {
    fn run(&self, input: A, cx: &Context) -> O;

    fn label(&self) -> TypeLabel;

    /// The task type whose limits apply to an item.
    fn type_path(&self) -> TypePath {
        NO_TASK_TYPE
    }

    /// An item's priority and terms, when it is submitted through this view.
    fn class(&self, pool: &PoolRef, _: &A) -> (i32, Terms) {
        class_of_view(pool)
    }

    /// See [`Task::is_failure`].
    fn is_failure(&self, _: &O) -> bool {
        false
    }

    /// Whether this output is all that the batch was for, so that its other items are cancelled.
    fn has_won(&self, _: &O) -> bool {
        false
    }

    /// Takes a result that no consumer will.
    fn discard(&self, _position: u64, _: Result<O, JoinError>) {}

    /// Makes an ordinary task of an item, for the pool's line, a report or a hook. An input that borrows comes back.
    fn to_task(&self, input: A, _: &TaskMeta) -> Result<Cell<O>, A> {
        Err(input)
    }
}

/// The priority and terms of an item that is no task type, and so has none of its own.
#[inline]
pub(super) fn class_of_view(pool: &PoolRef) -> (i32, Terms) {
    (pool.priority_or(|| 0), pool.terms_of_view())
}

fn cell_of<T: Task>(task: T, meta: &TaskMeta) -> Cell<T::Output> {
    Job::with_result(task, Some(meta.clone()), (Kind::Task, Home::Outside))
}

/// Runs items that are tasks, until one's output satisfies the function, if there is one.
pub(super) struct RunUntil<O>(pub(super) Option<fn(&O) -> bool>);

impl<O> RunUntil<O> {
    pub(super) const END: Self = Self(None);
}

impl<T: Task> Work<T, T::Output> for RunUntil<T::Output> {
    #[inline]
    fn run(&self, task: T, cx: &Context) -> T::Output {
        task.run(cx)
    }

    fn label(&self) -> TypeLabel {
        label_of::<T>
    }

    fn type_path(&self) -> TypePath {
        T::__type_path
    }

    fn class(&self, pool: &PoolRef, task: &T) -> (i32, Terms) {
        (pool.priority_or(|| task.priority()), pool.terms_of(task))
    }

    fn is_failure(&self, output: &T::Output) -> bool {
        T::is_failure(output)
    }

    fn has_won(&self, output: &T::Output) -> bool {
        self.0.is_some_and(|is_enough| is_enough(output))
    }

    fn to_task(&self, task: T, meta: &TaskMeta) -> Result<Cell<T::Output>, T> {
        Ok(cell_of(task, meta))
    }
}

/// Calls a function on each item.
pub(super) struct Apply<F>(pub(super) Arc<F>);

impl<A: Send + 'static, R: Send + 'static, F: Fn(A) -> R + Send + Sync + 'static> Work<A, R>
    for Apply<F>
{
    #[inline]
    fn run(&self, input: A, _: &Context) -> R {
        (self.0)(input)
    }

    fn label(&self) -> TypeLabel {
        type_name::<F>
    }

    fn to_task(&self, input: A, meta: &TaskMeta) -> Result<Cell<R>, A> {
        Ok(cell_of(Applied(input, Arc::clone(&self.0)), meta))
    }
}

/// One input and its batch's function, as an ordinary task.
struct Applied<A, F>(A, Arc<F>);

impl<A: Send + 'static, R: Send + 'static, F: Fn(A) -> R + Send + Sync + 'static> Task
    for Applied<A, F>
{
    type Output = R;

    fn run(self, _: &Context) -> R {
        (self.1)(self.0)
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}
