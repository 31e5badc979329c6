//! Batches that block until they are done: every result, or the first success.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::results::Order;
use super::stream::Stream;
use super::wait::{Helping, Wait};
use super::window;
use super::work::RunUntil;
use crate::pool::PoolRef;
use crate::raw::Loan;
use crate::sync::Moment;
use crate::task::{JoinError, Task};

pub(super) fn all<T: Task>(
    pool: &PoolRef,
    tasks: impl Iterator<Item = T>,
    timeout: Duration,
) -> Vec<Result<T::Output, JoinError>> {
    let deadline = Moment::after(timeout);
    let helping = if deadline == Moment::NEVER { Helping::Eager } else { Helping::Reluctant };
    let mut results = Stream::new(pool, RunUntil::END, Order::OfInput, Loan::owning);
    (results.window, results.wait) = (Some(usize::MAX), Wait { deadline, helping, ..Wait::EAGER });
    results.finish(tasks)
}

pub(super) fn any<V: Send + 'static, E: Send + 'static>(
    pool: &PoolRef,
    tasks: impl Iterator<Item: Task<Output = Result<V, E>>>,
    timeout: Duration,
) -> Result<V, NoneSucceeded<E>> {
    let mut none = NoneSucceeded { errors: Vec::new(), unfinished: Vec::new(), timed_out: false };
    let (work, deadline) = (RunUntil(Some(Result::is_ok)), Moment::after(timeout));
    let mut tasks = tasks.fuse();
    let mut results = Stream::new(pool, work, Order::OfCompletion, Loan::owning);
    results.window = Some(window::narrow(results.batch()));
    results.wait = Wait { deadline, helping: Helping::Reluctant, ..Wait::EAGER };
    while let Some(result) = results.next(&mut tasks) {
        match result {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => none.errors.push(error),
            Err(error) => none.unfinished.push(error),
        }
    }
    none.timed_out = deadline.has_passed();
    Err(none)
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
