//! Tasks that run on a submitter's or a joiner's thread. Each is shown as a [`Worker`] of its own while it lasts.

use std::sync::Arc;

use super::worker::Worker;
use crate::sync::SpinLock;

/// How many `Worker`s are kept for the next runs.
const SPARES: usize = 4;

#[derive(Default)]
pub(crate) struct InlineRuns(SpinLock<List>);

#[derive(Default)]
struct List {
    busy: Vec<Arc<Worker>>,
    spare: Vec<Arc<Worker>>,
    made: u64,
}

impl InlineRuns {
    /// Calls `run`, which does not panic.
    pub(crate) fn show<R>(&self, run: impl FnOnce(&Worker) -> R) -> R {
        let worker = {
            let List { busy, spare, made } = &mut *self.0.lock();
            let worker = spare.pop().unwrap_or_else(|| {
                // The real workers' serials count up from the other end.
                *made += 1;
                Arc::new(Worker::new(0, made.wrapping_neg()))
            });
            busy.push(Arc::clone(&worker));
            worker
        };
        let result = run(&worker);
        let List { busy, spare, .. } = &mut *self.0.lock();
        busy.iter().rposition(|other| Arc::ptr_eq(other, &worker)).map(|at| busy.swap_remove(at));
        spare.extend((spare.len() < SPARES).then_some(worker));
        result
    }

    pub(crate) fn busy(&self) -> Vec<Arc<Worker>> {
        self.0.lock().busy.clone()
    }
}
