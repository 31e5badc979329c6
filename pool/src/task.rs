//! The work that a pool runs.

use crate::Context;

/// A unit of work, and what it returns.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a task",
    label = "no `impl Task` for this type",
    note = "write `impl pooltask::Task for {Self}`, with `type Output` and `fn run`",
    note = "for a type that only names a pool, write `#[derive(Pool)]`"
)]
pub trait Task: Send + 'static {
    /// What [`run`](Task::run) returns.
    type Output: Send + 'static;

    /// Does the work.
    fn run(self, cx: &Context) -> Self::Output;

    /// The task's place in a priority queue: higher runs first.
    fn priority(&self) -> i32 {
        0
    }
}
