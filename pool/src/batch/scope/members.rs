//! A scope's maps and handles. Its end waits for the maps' items, and drops what a forgotten map or handle holds.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use crate::batch::source::Batch;
use crate::sync::{Moment, Mutex};

/// What a map or a handle holds.
pub(super) trait Release: Send + Sync {
    /// Drops all of it that may borrow.
    fn release(&self);
}

#[derive(Default)]
pub(super) struct Members<'scope> {
    /// Oldest first. Those that have been dropped are pruned whenever this would otherwise grow.
    holdings: VecDeque<Weak<dyn Release + 'scope>>,
    /// The maps' batches. An item may still be running after its map has gone.
    pub(super) batches: Vec<Arc<Batch>>,
    /// How many maps there have been.
    maps: u64,
}

impl<'scope> Members<'scope> {
    pub(super) fn add(&mut self, holding: Weak<dyn Release + 'scope>) {
        if self.holdings.len() == self.holdings.capacity() {
            self.holdings.retain(|holding| holding.strong_count() > 0);
            self.holdings.reserve(self.holdings.len());
        }
        self.holdings.push_back(holding);
    }

    pub(super) fn add_map(&mut self, batch: Arc<Batch>, holding: Weak<dyn Release + 'scope>) {
        if self.batches.len() == self.batches.capacity() {
            self.batches
                .retain(|batch| !batch.is_cancelled() || batch.lock().visits_at_rest().is_none());
            self.batches.reserve(self.batches.len());
        }
        self.batches.push(batch);
        self.maps += 1;
        self.add(holding);
    }

    /// Takes out the oldest that has not been dropped.
    pub(super) fn pop_alive(&mut self) -> Option<Arc<dyn Release + 'scope>> {
        std::iter::from_fn(|| self.holdings.pop_front()).find_map(|holding| holding.upgrade())
    }
}

/// Waits for a moment when the scope's own batch and all of its maps' are at rest together.
///
/// An item of one batch may add to another that has just been seen at rest. But that item runs during a visit, so
/// this is over when two passes in a row count the same visits and maps, or after one if there has been no map.
pub(super) fn await_rest(own: &Arc<Batch>, members: &Mutex<ManuallyDrop<Members<'_>>>) {
    let pass = || {
        let members = members.lock();
        let (batches, maps) = (members.batches.clone(), members.maps);
        drop(members);
        (batches.iter().chain([own]).flat_map(|it| it.await_rest(Moment::NEVER)).sum::<u64>(), maps)
    };
    let mut earlier = pass();
    while members.lock().maps > 0 && std::mem::replace(&mut earlier, pass()) != earlier {}
}
