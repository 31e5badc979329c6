//! Tasks that a pool hands back.

use std::fmt;

use super::{Claimed, Context, Label, Panic, Task};

/// Tasks that a pool accepted and will never run, in the order that they would have. They come from
/// [`shutdown_now`](crate::PoolRef::shutdown_now) or through [`on_dropped`](crate::Hooks::on_dropped).
pub struct Unstarted(
    // In the queue's own segments, since joining those of a deep queue would take long.
    Vec<Vec<Claimed>>,
);

impl Unstarted {
    /// How many tasks are left.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// Whether no task is left.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes out the tasks of one type, to store or to submit elsewhere.
    pub fn take<T: Task>(&mut self) -> Vec<T> {
        let mut taken = Vec::new();
        for segment in &mut self.0 {
            segment.retain_mut(|task| task.take().map(|task| taken.push(task)).is_none());
        }
        taken
    }

    /// Runs every task on this thread, with a [detached](Context::detached) context, and drops their
    /// outputs.
    ///
    /// # Panics
    ///
    /// With the first panic of a task, once all have run.
    pub fn run_all(self) {
        let run = |mut task: Claimed| Panic::catch(move || task.run(&Context::detached())).err();
        if let Some(first) = self.into_tasks().filter_map(run).reduce(|first, _| first) {
            first.resume();
        }
    }

    pub(crate) fn none() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn of(tasks: Vec<Claimed>) -> Self {
        Self(vec![tasks])
    }

    pub(crate) fn push(&mut self, segment: Vec<Claimed>) {
        self.0.push(segment);
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub(crate) fn into_tasks(self) -> impl Iterator<Item = Claimed> {
        self.0.into_iter().flatten()
    }

    pub(crate) fn labels(&mut self) -> impl Iterator<Item = Label> {
        self.0.iter_mut().flatten().map(Claimed::label)
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unstarted").field("len", &self.len()).finish_non_exhaustive()
    }
}
