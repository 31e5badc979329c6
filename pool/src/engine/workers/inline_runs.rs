//! Tasks that run on a submitter's or a joiner's thread. Each is shown as a [`Worker`] of its own
//! while it lasts.

use std::sync::Arc;

use super::worker::Worker;
use crate::sync::SpinLock;

/// How many `Worker`s are kept for the next runs, once no run is going on.
const SPARES: usize = 16;

#[derive(Default)]
pub(crate) struct InlineRuns(SpinLock<List>);

#[derive(Default)]
struct List {
    /// With the spare ones, which show no task.
    all: Vec<Arc<Worker>>,
    spare: Vec<Arc<Worker>>,
}

impl InlineRuns {
    /// Calls `run`, which does not panic.
    pub(crate) fn show<R>(&self, run: impl FnOnce(&Worker) -> R) -> R {
        let spare = self.0.lock().spare.pop();
        let worker = spare.unwrap_or_else(|| {
            let new = Arc::new(Worker::new(0));
            self.0.lock().all.push(Arc::clone(&new));
            new
        });
        let result = run(&worker);
        let mut list = self.0.lock();
        list.spare.push(worker);
        if list.spare.len() == list.all.len() && list.all.len() > SPARES {
            *list = List::default();
        }
        result
    }

    pub(crate) fn all(&self) -> Vec<Arc<Worker>> {
        self.0.lock().all.clone()
    }
}
