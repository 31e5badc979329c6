//! Tasks that a pool hands back.

use std::{fmt, mem};

use super::{Claimed, Context, Label, Panic, Task};

/// Tasks that a pool accepted and will never run, in the order in which they would have run. They
/// come from [`shutdown_now`](crate::PoolRef::shutdown_now) or through
/// [`on_dropped`](crate::Hooks::on_dropped).
///
/// Those that are still in the result of `shutdown_now` when it is dropped go to the pool's `on_dropped` hook,
/// or else are dropped with a warning.
pub struct Unstarted {
    /// Kept in the segments that the queue had, since copying a deep queue into one list would take
    /// long.
    segments: Vec<Vec<Claimed>>,
    /// Called at the drop with the tasks that are left, if there are any.
    fallback: Option<Box<dyn FnOnce(Self) + Send + Sync>>,
}

impl Unstarted {
    /// How many tasks are left.
    #[must_use]
    pub fn len(&self) -> usize {
        self.segments.iter().map(Vec::len).sum()
    }

    /// Whether no task is left.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes out the tasks of one type, to store or to submit elsewhere.
    pub fn take<T: Task>(&mut self) -> Vec<T> {
        let mut taken = Vec::new();
        for segment in &mut self.segments {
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
        Self { segments: Vec::new(), fallback: None }
    }

    pub(crate) fn of(tasks: Vec<Claimed>) -> Self {
        Self { segments: vec![tasks], fallback: None }
    }

    /// Has `fallback` called with the tasks that nobody takes or runs.
    pub(crate) fn or_else(mut self, fallback: impl FnOnce(Self) + Send + Sync + 'static) -> Self {
        self.fallback = Some(Box::new(fallback));
        self
    }

    pub(crate) fn push(&mut self, segment: Vec<Claimed>) {
        self.segments.push(segment);
    }

    pub(crate) fn append(&mut self, mut later: Self) {
        self.segments.append(&mut later.segments);
    }

    pub(crate) fn into_tasks(mut self) -> impl Iterator<Item = Claimed> {
        mem::take(&mut self.segments).into_iter().flatten()
    }

    pub(crate) fn labels(&mut self) -> impl Iterator<Item = Label> {
        self.segments.iter_mut().flatten().map(Claimed::label)
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        if let Some(fallback) = self.fallback.take().filter(|_| !self.is_empty()) {
            fallback(Self { segments: mem::take(&mut self.segments), fallback: None });
        }
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unstarted").field("len", &self.len()).finish_non_exhaustive()
    }
}
