//! A task, what travels with it, and how it can end. Nothing here knows of threads or queues.

mod cancel;
mod context;
mod error;
mod host;
mod job;
mod meta;
mod panic;
mod retry;
#[cfg_attr(feature = "tracing", path = "span/traced.rs")]
#[cfg_attr(not(feature = "tracing"), path = "span/untraced.rs")]
pub(crate) mod span;
mod terms;
mod unstarted;

use std::any::type_name;

pub(crate) use self::cancel::Sources;
pub use self::cancel::{CancelToken, OnCancel};
pub use self::context::Context;
pub(crate) use self::error::Removal;
pub use self::error::{JoinError, RejectReason};
pub(crate) use self::host::{Host, PoolSetId, RunId};
pub(crate) use self::job::{Claimed, Job};
pub(crate) use self::meta::{Captured, Label, TaskMeta, TypeLabel, TypePath};
pub use self::panic::Panic;
pub(crate) use self::retry::{Retry, RetrySlot};
pub(crate) use self::span::Span;
pub use self::terms::OrderKey;
pub(crate) use self::terms::Terms;
pub use self::unstarted::Unstarted;
use crate::raw::cell::Outcome;
use crate::raw::{self, Runnable, Schema};

/// Work that a pool runs once.
///
/// A task owns what it needs, and reaches shared state through its own fields.
///
/// ```
/// use pooltask::{Context, Task};
///
/// struct WordCount(String);
///
/// impl Task for WordCount {
///     type Output = usize;
///
///     fn run(self, _: &Context) -> usize {
///         self.0.split_whitespace().count()
///     }
/// }
///
/// assert_eq!(WordCount("two words".into()).run(&Context::detached()), 2);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a task",
    label = "no `impl Task` for this type",
    note = "write `impl pooltask::Task for {Self}`, with `type Output` and `fn run`",
    note = "for a type that only names a pool, write `#[derive(Pool)]`"
)]
pub trait Task: Send + 'static {
    /// What the task's [`Handle`](crate::Handle) yields.
    type Output: Send + 'static;

    /// Does the work. A long task checks [`Context::is_cancelled`] now and then.
    fn run(self, cx: &Context) -> Self::Output;

    /// In a `priority` queue, higher runs first and equals run in order. Other queues ignore it.
    fn priority(&self) -> i32 {
        0
    }

    /// Tasks of one key run one at a time, in the order of their admission, whatever their priorities. Those
    /// that wait for their turn count as queued, hold no thread, and delay no other key.
    ///
    /// ```
    /// use pooltask::{Context, OrderKey, Task};
    ///
    /// struct Deposit { account: u64, cents: u64 }
    ///
    /// impl Task for Deposit {
    ///     type Output = ();
    ///
    ///     fn run(self, _: &Context) {
    ///         println!("{} gets {}", self.account, self.cents);
    ///     }
    ///
    ///     fn order_key(&self) -> Option<OrderKey> {
    ///         Some(OrderKey::of(self.account))
    ///     }
    /// }
    /// ```
    fn order_key(&self) -> Option<OrderKey> {
        None
    }

    /// What the task counts for against the pool's `max_weight` until it has ended, usually in bytes.
    fn weight(&self) -> u64 {
        0
    }

    /// Whether a task that returned this counts as [`failed`](crate::Stats::failed). For a `Result`, that is
    /// usually `output.is_err()`.
    #[must_use]
    fn is_failure(output: &Self::Output) -> bool {
        let _ = output;
        false
    }

    /// What hooks, alerts and reports call tasks of this type: its path, unless overridden.
    #[must_use]
    fn type_label() -> &'static str {
        type_name::<Self>()
    }

    /// The type whose limits apply to this task. Not part of the API.
    #[doc(hidden)]
    #[must_use]
    fn __type_path() -> &'static str {
        type_name::<Self>()
    }
}

/// Names this module's types to the storage in `raw`.
pub(crate) enum Types {}

impl Schema for Types {
    type Context = Context;
    type Meta = TaskMeta;
    type Terms = Terms;
    type Panic = Panic;
}

pub(crate) type TaskRef = raw::cell::TaskRef<Types>;
pub(crate) type ResultRef<O> = raw::cell::ResultRef<Types, O>;

/// The result of a task that has resolved.
#[inline(always)]
pub(crate) fn result_of<O>(task: ResultRef<O>) -> Result<O, JoinError> {
    match task.into_outcome() {
        Outcome::Returned(output) => Ok(output),
        Outcome::Panicked(panic) => Err(JoinError::Panicked(panic)),
        Outcome::Removed(why) => Err(Removal::from_byte(why).error()),
    }
}

impl<T: Task> Runnable<Types> for T {
    type Output = T::Output;

    #[inline]
    fn run(self, cx: &Context) -> T::Output {
        Task::run(self, cx)
    }

    #[inline]
    fn is_failure(output: &T::Output) -> bool {
        <T as Task>::is_failure(output)
    }

    /// [`Task::type_label`], for where no panic may unwind.
    fn label() -> &'static str {
        label_of::<T>()
    }

    fn type_path() -> &'static str {
        T::__type_path()
    }
}

pub(crate) fn label_of<T: Task>() -> &'static str {
    Panic::catch(T::type_label).unwrap_or(type_name::<T>())
}
