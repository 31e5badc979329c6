//! Room for the futures of `submit_async`.
//!
//! Dropping such a future must mean that its task never runs, so its job is admitted only while the future is being
//! polled. When the job's turn comes, the future is woken and *offered* the room, which the other jobs leave free.
//!
//! The future may never be polled again. So its offer lapses after a grace, and its entry is then *absent*: the entry
//! keeps its position, and holds up nobody until the next poll. If that poll comes, the runtime was only late, and
//! the grace doubles.

use std::time::Duration;

use super::{Bounds, Entries, List, Origin, Position};
use crate::sync::Moment;
use crate::task::Terms;

const FIRST_GRACE: Duration = Duration::from_millis(2);
const LONGEST_GRACE: Duration = Duration::from_millis(256);

#[derive(Default)]
pub(super) struct Offers {
    open: u64,
    /// How many of the open offers are for a task that has a weight.
    weighted: u64,
    /// How many are for a task that has a key, and so may need room among the held tasks.
    keyed: u64,
    /// The longest grace that a late future has asked for, since the line was last empty.
    grace: Duration,
}

impl Offers {
    /// Counts an entry into `list`, or out of it.
    pub(super) fn count(&mut self, list: List, terms: Terms, change: i64) {
        if let List::Offered(_) = list {
            self.open = self.open.wrapping_add_signed(change);
            self.weighted = self.weighted.wrapping_add_signed(change * i64::from(terms.weight > 0));
            self.keyed = self.keyed.wrapping_add_signed(change * i64::from(terms.key.is_some()));
        }
    }

    /// All free weight is kept for a future that has been offered some.
    pub(super) fn has_weight(&self) -> bool {
        self.weighted > 0
    }

    fn grace(&self) -> Duration {
        self.grace.clamp(FIRST_GRACE, LONGEST_GRACE)
    }
}

impl Entries {
    /// What is left of `bounds` beside the room that is kept for futures.
    pub(crate) fn leave_offers(&self, bounds: Bounds) -> Bounds {
        let Offers { open, keyed, .. } = self.offers;
        let (places, held) =
            (bounds.places.saturating_sub(open), bounds.held.saturating_sub(keyed));
        Bounds { places, held, ..bounds }
    }

    /// Keeps room for an entry. The caller wakes its future.
    pub(crate) fn offer(&mut self, id: usize) {
        self.relist(id, Some(List::Offered(Moment::after(self.offers.grace()))));
    }

    /// For an entry whose future is being polled. It takes its turn again, from its old position.
    pub(crate) fn answer(&mut self, id: usize) {
        match self.by_id.get(&id) {
            Some(&(.., List::Absent(grace))) => self.offers.grace = self.offers.grace.max(grace),
            Some((.., List::Offered(_))) => {}
            _ => return,
        }
        self.relist(id, None);
    }

    /// When the next offer lapses.
    pub(crate) fn next_lapse(&self) -> Moment {
        match self.by_list.range((List::Offered(Moment::START), Position::FIRST)..).next() {
            Some(&(List::Offered(lapse), _)) => lapse,
            _ => Moment::NEVER,
        }
    }

    /// Ends the offers that have lapsed. Returns the entries whose futures the caller must wake.
    ///
    /// Where one future is not polled there may be thousands, and a grace for each would take too long. So a lapse
    /// wakes every future that still waits, and marks it absent. Those that are polled come back at once.
    pub(crate) fn end_lapsed_offers(&mut self, now: Moment) -> Vec<usize> {
        let mut called = Vec::new();
        for id in self.select(|entry| entry.origin == Origin::PolledSubmitter) {
            let grace = match self.by_id[&id].2 {
                List::Offered(lapse) if lapse <= now => 2 * self.offers.grace(),
                List::Offered(_) | List::Absent(_) => continue,
                List::Lacking(_) | List::Own => Duration::ZERO,
            };
            called.extend(grace.is_zero().then_some(id));
            self.relist(id, Some(List::Absent(grace)));
            self.at(id).task.terms().key.inspect(|&key| self.retry_key(key));
        }
        called
    }
}
