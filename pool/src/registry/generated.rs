//! What the code that the macros write calls, so that it stays thin.

use std::convert::identity;
use std::future::ready;

use super::ambient::InUse;
use super::derived::{PoolTask, TaskFuture};
use crate::{Rejected, RunError, Task};

/// What `task.await` gives.
pub type RunResult<T> = Result<<T as Task>::Output, RunError<T>>;

/// The body of `IntoFuture::into_future`.
pub fn run<T: PoolTask>(task: T) -> TaskFuture<T> {
    match InUse::find().pool(T::DECLARATION) {
        Ok(pool) => Box::pin(pool.run_async(task, identity)),
        Err(cause) => {
            Box::pin(ready(Err(Rejected::new(task, T::DECLARATION.name(), cause).into())))
        }
    }
}

/// Lets generated code ask whether a value is `Copy` or a `Result`, which a macro cannot tell from
/// the type's name. A method call picks the inherent method if the type fits that method's `impl`,
/// and otherwise the method of [`Fallback`].
#[derive(Debug)]
pub struct Probe<'a, T>(pub &'a T);

impl<T: Copy> Probe<'_, T> {
    /// A copy of the parameter, for an expression in `#[task]` such as `order_key = account`.
    pub fn variable(self) -> T {
        *self.0
    }
}

impl<T, E> Probe<'_, Result<T, E>> {
    /// The body of [`Task::is_failure`].
    pub fn failed(self) -> bool {
        self.0.is_err()
    }
}

/// [`Probe`]'s answers for every other type.
pub trait Fallback<'a, T> {
    /// A reference, since the parameter cannot be moved out of its task.
    fn variable(self) -> &'a T;

    /// Only a `Result` can be a failure.
    fn failed(self) -> bool;
}

impl<'a, T> Fallback<'a, T> for Probe<'a, T> {
    fn variable(self) -> &'a T {
        self.0
    }

    fn failed(self) -> bool {
        false
    }
}

/// What `weight` and `priority` take in `#[task]`.
#[diagnostic::on_unimplemented(message = "a weight or a priority is an integer, and not `{Self}`")]
pub trait Integer {
    /// Only a `u128` can be too large.
    fn saturating_i128(self) -> i128;
}

#[diagnostic::do_not_recommend]
impl<N: TryInto<i128>> Integer for N {
    fn saturating_i128(self) -> i128 {
        self.try_into().unwrap_or(i128::MAX)
    }
}

/// The nearest value that [`Task::weight`] can return.
pub fn weight(value: impl Integer) -> u64 {
    value.saturating_i128().clamp(0, u64::MAX.into()) as u64
}

/// The nearest value that [`Task::priority`] can return.
pub fn priority(value: impl Integer) -> i32 {
    value.saturating_i128().clamp(i32::MIN.into(), i32::MAX.into()) as i32
}
