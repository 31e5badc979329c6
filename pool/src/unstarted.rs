//! The tasks that a stopped pool hands back.

use std::{fmt, mem};

use crate::engine::{Panic, Task, Unrun};

/// The tasks that [`shutdown_now`](crate::PoolRef::shutdown_now) took out, in the order that they
/// would have run. Their handles have resolved as [`ShutDown`](crate::JoinError::ShutDown).
pub struct Unstarted(pub(crate) Vec<Unrun>);

impl Unstarted {
    /// How many tasks are left.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether no task is left.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes out the tasks of one type, to store or to submit elsewhere.
    pub fn take<T: Task>(&mut self) -> Vec<T> {
        let tasks = mem::take(&mut self.0).into_iter();
        tasks.filter_map(|task| task.downcast().map_err(|other| self.0.push(other)).ok()).collect()
    }

    /// Runs every task on this thread, with a [detached](crate::Context::detached) context, and
    /// drops their outputs.
    ///
    /// # Panics
    ///
    /// With the first panic of a task, once all have run.
    pub fn run_all(self) {
        let panics = self.0.into_iter().filter_map(|task| Panic::catch(|| task.run()).err());
        if let Some(first) = panics.reduce(|first, _| first) {
            first.resume();
        }
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unstarted").field("len", &self.len()).finish_non_exhaustive()
    }
}
