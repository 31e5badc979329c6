//! A pool's live batches, whose items are in no queue.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::{Batch, Order};
use crate::sync::{AtomicU64, Mutex};

#[derive(Default)]
pub(in crate::engine) struct BatchSet {
    entries: Mutex<Entries>,
    /// How many entries lend a place, written under their lock.
    lent_room: AtomicU64,
}

#[derive(Default)]
struct Entries {
    by_address: BTreeMap<usize, Entry>,
    opened: u64,
    /// The items of the batches that have been removed.
    earlier_items: u64,
}

struct Entry {
    batch: Arc<Batch>,
    serial: u64,
    is_lending: bool,
}

impl BatchSet {
    pub(in crate::engine) fn open(&self, order: Order) -> Arc<Batch> {
        let (batch, mut entries) = (Arc::new(Batch::new(order)), self.entries.lock());
        entries.opened += 1;
        let entry = Entry { batch: Arc::clone(&batch), serial: entries.opened, is_lending: false };
        entries.by_address.insert(Arc::as_ptr(&batch).addr(), entry);
        batch
    }

    pub(in crate::engine) fn remove(&self, batch: &Arc<Batch>) {
        let mut entries = self.entries.lock();
        let Some(entry) = entries.by_address.remove(&Arc::as_ptr(batch).addr()) else { return };
        entries.earlier_items += batch.take_untallied();
        if entry.is_lending {
            self.lent_room.fetch_sub(1, SeqCst);
        }
    }

    /// Counts the items that were added to a batch just as it was removed.
    pub(in crate::engine) fn tally_late_items(&self, batch: &Batch) {
        let mut entries = self.entries.lock();
        if !entries.by_address.contains_key(&ptr::from_ref(batch).addr()) {
            entries.earlier_items += batch.take_untallied();
        }
    }

    /// How many items have ever been offered.
    pub(in crate::engine) fn items(&self) -> u64 {
        let entries = self.entries.lock();
        let live = entries.by_address.values().map(|entry| entry.batch.items());
        entries.earlier_items + live.sum::<u64>()
    }

    /// Oldest first.
    pub(in crate::engine) fn all(&self) -> Vec<Arc<Batch>> {
        let entries = self.entries.lock();
        let by_age = entries.by_address.values().map(|it| (it.serial, Arc::clone(&it.batch)));
        BTreeMap::from_iter(by_age).into_values().collect()
    }

    /// How many places past the bound those in line may take.
    #[inline]
    pub(in crate::engine) fn lent_room(&self) -> u64 {
        self.lent_room.load(SeqCst)
    }

    /// Has one of a batch's places count as free for the line, or no longer.
    pub(in crate::engine) fn set_lending(&self, batch: &Arc<Batch>, is_lending: bool) {
        if !is_lending && self.lent_room() == 0 {
            return;
        }
        let mut entries = self.entries.lock();
        let entry = entries.by_address.get_mut(&Arc::as_ptr(batch).addr());
        if let Some(entry) = entry.filter(|entry| entry.is_lending != is_lending) {
            entry.is_lending = is_lending;
            let lent = self.lent_room();
            self.lent_room.store(if is_lending { lent + 1 } else { lent - 1 }, SeqCst);
        }
    }
}
