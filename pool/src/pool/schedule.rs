//! Submitting a task for later. The pool's timers hold it until then.

use std::time::Duration;

use super::PoolRef;
use super::handle::Handle;
use super::rejected::{Cause, Rejected};
use crate::raw::cell::{Home, Kind};
use crate::sync::Moment;
use crate::task::{Job, Task, TaskMeta};
use crate::timer::{Appointment, Vacancy};

impl PoolRef {
    pub(crate) fn send_later<T: Task>(
        &self,
        task: T,
        delay: Duration,
    ) -> Result<Handle<T::Output>, Rejected<T>> {
        let (mut meta, now) = (self.meta_of(&task, self.terms_of(&task)), Moment::now());
        self.engine().callbacks().link_span(&mut meta);
        match self.shared.timers.vacancy(self.options.schedules_follow_ups) {
            Ok(vacancy) => Ok(self.set_timer(vacancy, task, meta, (now, now + delay), Kind::Task)),
            Err(refusal) => Err(self.refuse(task, &meta, Cause::of(refusal, self.engine(), 0))),
        }
    }

    /// Runs no user code.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn set_timer<T: Task>(
        &self,
        vacancy: Vacancy<'_>,
        task: T,
        mut meta: TaskMeta,
        (now, due): (Moment, Moment),
        kind: Kind,
    ) -> Handle<T::Output> {
        let priority = meta.priority;
        meta.submitted = Some(due);
        let (task, result) = Job::with_result(task, Some(meta), (kind, Home::Timer));
        vacancy.fill(task, Appointment { now, due, priority });
        Handle::new(result, self)
    }
}
