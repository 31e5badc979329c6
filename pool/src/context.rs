//! What a running task can ask of its pool.

/// A running task's link to its pool.
#[derive(Debug)]
#[non_exhaustive]
pub struct Context {}

impl Context {
    /// A context that belongs to no pool, for calling a task's `run` in a unit test.
    #[must_use]
    pub fn detached() -> Self {
        Self {}
    }
}
