//! Room for the futures of `submit_async`.
//!
//! Dropping such a future must mean that its task never runs, so its job is admitted only while the
//! future is being polled. When the job's turn comes, the future is woken and *offered* the room,
//! which the other jobs leave free.
//!
//! The future may never be polled again. So its offer lapses after a *grace*, and its entry is then
//! *absent*: the entry keeps its position, and holds up nobody until the next poll. The runtime may
//! only be late, so each lapse doubles the grace, until the line is next empty.

use std::time::Duration;

use super::{Bounds, Entries, List, Origin, Position, UNTRIED};
use crate::sync::Moment;
use crate::task::Terms;

const FIRST_GRACE: Duration = Duration::from_millis(2);
/// So the longest grace is 256 ms.
const MOST_DOUBLINGS: u32 = 7;

#[derive(Default)]
pub(super) struct Offers {
    open: u64,
    /// How many of the open offers are for a task that has a weight. All free weight is kept for
    /// those.
    pub(super) weighted: u64,
    /// How many times offers have lapsed since the line was last empty.
    lapses: u32,
}

impl Offers {
    /// Counts an entry into `list`, or out of it.
    pub(super) fn count(&mut self, list: List, terms: Terms, change: i64) {
        if let List::Offered(_) = list {
            self.open = self.open.wrapping_add_signed(change);
            self.weighted = self.weighted.wrapping_add_signed(change * i64::from(terms.weight > 0));
        }
    }
}

impl Entries {
    /// What is left of `bounds` beside the room that is kept for futures. Any of their tasks may
    /// turn out to be held, or to be of the newcomer's type, so each keeps room under every bound.
    pub(crate) fn leave_offers(&self, bounds: Bounds) -> Bounds {
        let open = self.offers.open;
        let [places, held] = [bounds.places, bounds.held].map(|bound| bound.saturating_sub(open));
        Bounds { places, held, type_queue: Some(open), ..bounds }
    }

    /// Keeps room for an entry. The caller wakes its future.
    pub(crate) fn offer(&mut self, id: usize) {
        let grace = FIRST_GRACE * (1 << self.offers.lapses.min(MOST_DOUBLINGS));
        self.relist(id, List::Offered(Moment::after(grace)));
    }

    /// For an entry whose future is being polled. It takes its turn again, from its old position.
    pub(crate) fn answer(&mut self, id: usize) {
        if let Some((.., List::Offered(_) | List::Absent)) = self.by_id.get(&id) {
            self.relist(id, UNTRIED);
        }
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
    /// Where one future is not polled there may be thousands, and a grace for each would take too
    /// long. So a lapse wakes every future that still waits, and marks it absent. Those that are
    /// polled come back at once.
    pub(crate) fn end_lapsed_offers(&mut self, now: Moment) -> Vec<usize> {
        self.offers.lapses += 1;
        let mut called = Vec::new();
        for id in self.select(|entry| entry.origin == Origin::PolledSubmitter) {
            match self.by_id[&id].2 {
                List::Offered(lapse) if lapse <= now => {}
                List::Offered(_) | List::Absent => continue,
                List::Lacking(_) => called.push(id),
            }
            self.relist(id, List::Absent);
            self.at(id).task.terms().key.inspect(|&key| self.retry_key(key));
        }
        called
    }
}
