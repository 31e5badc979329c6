//! Making a task's job, and what its submitter gets back.
//!
//! Functions that take a task by value are inlined only in optimised builds. In a debug build each
//! inlined copy of the task would have its own space in the frame, and a large task would overflow
//! the stack.

use super::PoolRef;
use super::handle::Handle;
use crate::engine::{InlineRun, Permit};
use crate::raw::cell::{Home, Kind};
use crate::sync::Moment;
use crate::task::{Job, ResultRef, Task, TaskMeta};

/// What a submitter gets for an accepted task: a [`Handle`], or nothing.
pub(crate) trait Reply<T: Task>: Sized {
    /// For a task that has been given a cell.
    fn of(result: ResultRef<T::Output>, pool: &PoolRef) -> Self;

    /// Makes the task's job, and gives it to `take`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pack(task: T, meta: Option<TaskMeta>, pool: &PoolRef, take: impl JobTaker) -> Self {
        let (task, result) = Job::with_result(task, meta, (Kind::Task, Home::Queue));
        take.take(|| Job::Cell(task));
        Self::of(result, pool)
    }
}

impl<T: Task<Output = ()>> Reply<T> for () {
    fn of(_: ResultRef<()>, _: &PoolRef) {}

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pack(task: T, meta: Option<TaskMeta>, _: &PoolRef, take: impl JobTaker) {
        // Only a small task can stay in its slot. Moving a large one into the closure would copy it.
        if size_of::<T>() > size_of::<Job>() || meta.as_ref().is_some_and(TaskMeta::needs_cell) {
            let task = Job::unwatched(task, meta, Kind::Task);
            return take.take(|| Job::Cell(task));
        }
        pack_bare(task, take);
    }
}

/// The job is made only once its slot in the queue is ready, so the task goes there straight from
/// registers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn pack_bare(task: impl Task<Output = ()>, take: impl JobTaker) {
    take.take(
        #[cfg_attr(not(debug_assertions), inline(always))]
        || Job::bare(task),
    );
}

impl<T: Task> Reply<T> for ResultRef<T::Output> {
    #[inline(always)]
    fn of(result: Self, _: &PoolRef) -> Self {
        result
    }
}

impl<T: Task> Reply<T> for Handle<T::Output> {
    #[inline(always)]
    fn of(result: ResultRef<T::Output>, pool: &PoolRef) -> Self {
        Self::new(result, pool)
    }
}

/// Where a new job goes.
pub(crate) trait JobTaker {
    fn take(self, job: impl FnOnce() -> Job);
}

/// A permit, with the priority of its task and when that was submitted.
impl JobTaker for (Permit<'_>, i32, Option<Moment>) {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take(self, job: impl FnOnce() -> Job) {
        self.0.fill(job, self.1, self.2);
    }
}

impl JobTaker for InlineRun<'_> {
    fn take(self, job: impl FnOnce() -> Job) {
        self.run_for_caller(job());
    }
}
