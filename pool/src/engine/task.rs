//! The unit of work.

use std::any::type_name;

use super::{Context, Panic};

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

    /// What hooks, alerts and reports call tasks of this type: its path, unless overridden.
    #[must_use]
    fn type_label() -> &'static str {
        type_name::<Self>()
    }
}

/// [`Task::type_label`], which the engine asks for where no panic may unwind.
#[inline]
pub(super) fn label_of<T: Task>() -> &'static str {
    Panic::catch(T::type_label).unwrap_or(type_name::<T>())
}
