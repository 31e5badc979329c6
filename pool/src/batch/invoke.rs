//! Batches that block until they are done: every result, or the first success.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::race::Entrant;
use super::{Map, MapUnordered};
use crate::PoolRef;
use crate::engine::{JoinError, Moment, Task};

impl PoolRef {
    pub(crate) fn send_all<T: Task>(
        &self,
        tasks: impl Iterator<Item = T>,
        timeout: Duration,
    ) -> Vec<Result<T::Output, JoinError>> {
        Map::new(self, tasks, Moment::after(timeout)).window(usize::MAX).finish()
    }

    pub(crate) fn send_for_any<V: Send + 'static, E: Send + 'static>(
        &self,
        tasks: impl Iterator<Item: Task<Output = Result<V, E>>>,
        timeout: Duration,
    ) -> Result<V, NoneSucceeded<E>> {
        if self.engine().owns_current_thread() {
            self.first_success(Entrant::all(tasks), timeout)
        } else {
            self.first_success(tasks, timeout)
        }
    }

    fn first_success<V, E>(
        &self,
        tasks: impl Iterator<Item: Task<Output = Result<V, E>>>,
        timeout: Duration,
    ) -> Result<V, NoneSucceeded<E>> {
        let mut none =
            NoneSucceeded { errors: Vec::new(), unfinished: Vec::new(), timed_out: false };
        let mut results = MapUnordered::new(self, tasks, Moment::after(timeout));
        for result in &mut results {
            match result {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error)) => none.errors.push(error),
                Err(error) => none.unfinished.push(error),
            }
        }
        none.timed_out = results.has_run_out_of_time();
        Err(none)
    }
}

/// No task of an [`invoke_any`](crate::Executor::invoke_any) returned `Ok`.
#[derive(Debug)]
#[non_exhaustive]
pub struct NoneSucceeded<E> {
    /// What the tasks that failed returned, in the order that they finished.
    pub errors: Vec<E>,
    /// Why the others returned nothing.
    pub unfinished: Vec<JoinError>,
    /// Whether the time ran out, and the remaining tasks were cancelled.
    pub timed_out: bool,
}

impl<E: fmt::Display> fmt::Display for NoneSucceeded<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.timed_out {
            "no task succeeded in time"
        } else {
            "no task succeeded"
        })?;
        let failed = self.errors.len() + self.unfinished.len();
        match (self.errors.first(), self.unfinished.first()) {
            (Some(error), _) => write!(f, "; {failed} failed, one with: {error}"),
            (None, Some(error)) => write!(f, "; {failed} failed, one with: {error}"),
            (None, None) if self.timed_out => Ok(()),
            (None, None) => f.write_str("; none was given"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> Error for NoneSucceeded<E> {}
