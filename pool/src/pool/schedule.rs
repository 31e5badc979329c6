//! Submitting a task for later. The pool's timers hold it until then.

use std::time::Duration;

use super::PoolRef;
use super::handle::Handle;
use super::rejected::{Cause, Rejected};
use crate::raw::cell::Home;
use crate::sync::Moment;
use crate::task::{Job, Task, TaskMeta};
use crate::timer::{TickTimes, Vacancy};

impl PoolRef {
    pub(super) fn send_later<T: Task>(
        &self,
        task: T,
        delay: Duration,
    ) -> Result<Handle<T::Output>, Rejected<T>> {
        let (meta, now) = (self.meta_of(&task), Moment::now());
        match self.shared.timers.vacancy() {
            Ok(vacancy) => Ok(self.set_timer(vacancy, task, meta, (now, now + delay), None)),
            Err(refusal) => Err(self.refuse(task, &meta, Cause::of(refusal, self.engine()))),
        }
    }

    /// Runs no user code.
    #[inline(always)]
    pub(super) fn set_timer<T: Task>(
        &self,
        vacancy: Vacancy<'_>,
        task: T,
        mut meta: TaskMeta,
        (now, due): (Moment, Moment),
        tick: Option<TickTimes>,
    ) -> Handle<T::Output> {
        let priority = meta.priority;
        meta.submitted = Some(due);
        let (task, result) = Job::with_result(task, Some(meta), Home::Timer);
        vacancy.fill(task, (now, due), priority, tick);
        Handle::new(result, self)
    }
}
