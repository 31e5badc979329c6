//! A retry that keeps its turn.

use std::time::Duration;

use super::handle::Handle;
use super::rejected::{Cause, Rejected};
use crate::raw::cell::{Home, Kind, Purpose};
use crate::sync::Moment;
use crate::task::{Context, Job, Retry, Task, TaskMeta, TaskRef, Terms};

impl Context {
    /// Runs `task` after `delay`, in place of the running task. It takes over that task's pool or
    /// instance, its place, weight, order key and label, and takes no thread while it waits. So
    /// retries push back on submitters, and the key's later tasks wait.
    ///
    /// The retry starts no sooner than the end of this run, and its `queue_timeout` counts from
    /// when it is due. A drop waits for it, so a task that retries for ever must check
    /// [`is_shutting_down`](Self::is_shutting_down). A task that has no place, such as a plain item
    /// of a batch, gets an ordinary timer.
    ///
    /// ```
    /// use std::time::Duration;
    /// use pooltask::task_fn;
    ///
    /// let pool = pooltask::ThreadPool::builder("mail").build()?;
    /// let first = pool.submit_with(|cx| cx.retry(task_fn(|_| "sent"), Duration::from_millis(5)))?;
    /// assert_eq!(first.join()??.join()?, "sent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// On the second call in one run, and after a cancel or `shutdown_now`. A task that has only
    /// overrun may retry.
    pub fn retry<T: Task>(
        &self,
        task: T,
        delay: Duration,
    ) -> Result<Handle<T::Output>, Rejected<T>> {
        let Some(mut pool) = self.pool() else {
            return Err(match self.host() {
                Some(host) => Rejected::new(task, host.name(), Cause::ShutDown),
                None => Rejected::new(task, "(none)", Cause::NoPools),
            });
        };
        pool.options.label = self.retry.has_label.then(|| self.retry.label.clone());
        let mut meta = pool.meta_of(&task, self.task().map_or(Terms::NONE, TaskRef::terms));
        pool.engine().callbacks().link_span(&mut meta);
        if self.is_cancel_requested() {
            return Err(pool.refuse(task, &meta, Cause::Cancelled));
        } else if !self.retry.has_place {
            return match self.retry.asked.set(None) {
                Ok(()) => pool.send_later(task, delay),
                Err(_) => Err(pool.refuse(task, &meta, Cause::AlreadyRetried)),
            };
        }

        let (priority, due) = (meta.priority, Moment::after(delay));
        let kept = Some(TaskMeta { submitted: Some(due), ..meta.clone() });
        let (cell, result) = Job::with_result(task, kept, (Kind::Task, Home::Outside));
        let retry = || Retry { task: cell.clone(), priority, due };
        let cause = match self.retry.asked.set(Some(retry())) {
            Ok(()) if retry().announce(pool.engine()) => return Ok(Handle::new(result, &pool)),
            Ok(()) => Cause::ShutDown,
            Err(_) => Cause::AlreadyRetried,
        };
        let task = cell.claim(Purpose::Remove).and_then(|mut claim| claim.take());
        Err(pool.refuse(task.expect("nobody else can have claimed it"), &meta, cause))
    }
}
