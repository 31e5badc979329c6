//! Inline runs, each shown as a worker of its own for as long as it lasts.

use std::sync::Arc;

use super::worker::Worker;
use crate::sync::SpinLock;

/// How many are kept for the next runs.
const SPARES: usize = 4;

#[derive(Default)]
pub(in crate::engine) struct Guests(SpinLock<List>);

#[derive(Default)]
struct List {
    busy: Vec<Arc<Worker>>,
    spare: Vec<Arc<Worker>>,
    made: u64,
}

impl Guests {
    /// Calls `run`, which does not panic.
    pub(in crate::engine) fn host<R>(&self, run: impl FnOnce(&Worker) -> R) -> R {
        let guest = {
            let List { busy, spare, made } = &mut *self.0.lock();
            let guest = spare.pop().unwrap_or_else(|| {
                // The workers' serials count up from the other end.
                *made += 1;
                Arc::new(Worker::new(0, made.wrapping_neg()))
            });
            busy.push(Arc::clone(&guest));
            guest
        };
        let result = run(&guest);
        let List { busy, spare, .. } = &mut *self.0.lock();
        busy.iter().rposition(|other| Arc::ptr_eq(other, &guest)).map(|at| busy.swap_remove(at));
        spare.extend((spare.len() < SPARES).then_some(guest));
        result
    }

    pub(in crate::engine) fn busy(&self) -> Vec<Arc<Worker>> {
        self.0.lock().busy.clone()
    }
}
