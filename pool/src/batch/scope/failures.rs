//! The failures in a scope that no handle or map has received.

use std::collections::BTreeMap;

use crate::sync::Mutex;
use crate::task::{JoinError, Panic};

#[derive(Default)]
pub(super) struct Failures(Mutex<Unreceived>);

#[derive(Default)]
struct Unreceived {
    in_order: Vec<Option<JoinError>>,
    /// The index in `in_order` of each failed task's error, by the task's position.
    of_tasks: BTreeMap<u64, usize>,
}

impl Failures {
    /// With a position, the handle of the task there may still receive the error.
    #[cold]
    pub(super) fn record(&self, position: Option<u64>, error: JoinError) {
        let Unreceived { in_order, of_tasks } = &mut *self.0.lock();
        of_tasks.extend(position.map(|position| (position, in_order.len())));
        in_order.push(Some(error));
    }

    /// Runs a destructor, whose panic is a failure.
    pub(super) fn catch(&self, destructor: impl FnOnce()) {
        if let Err(panic) = Panic::catch(destructor) {
            self.record(None, JoinError::Panicked(panic));
        }
    }

    pub(super) fn take(&self, position: u64) -> Option<JoinError> {
        let Unreceived { in_order, of_tasks } = &mut *self.0.lock();
        in_order[of_tasks.remove(&position)?].take()
    }

    pub(super) fn take_first(&self) -> Option<JoinError> {
        self.0.lock().in_order.iter_mut().find_map(Option::take)
    }
}
