//! How the engine asks to be called later. It has no thread of its own, and borrows the timers'.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;
use std::time::Duration;

use crate::sync::{AtomicU64, Moment};

/// A search for expired tasks looks at every key and every priority, which can be slow. So the next
/// search waits this many times as long as the last one took, within the two bounds below. A steady
/// stream of expired tasks is then removed in batches.
const GAP_FACTOR: u32 = 16;
const SHORTEST_GAP: Duration = Duration::from_millis(1);
const LONGEST_GAP: Duration = Duration::from_millis(100);

/// Whoever keeps a pool's time. Both methods fail if the system refuses the timer a thread.
pub(crate) trait Timer: Send + Sync {
    /// Has the timer look at [`Clock::next_review`] by `moment`.
    fn wake_by(self: Arc<Self>, moment: Moment) -> bool;

    fn alarm(self: Arc<Self>, deadline: Moment, waker: &Waker) -> Option<Alarm>;
}

/// A wake-up at a deadline. Dropping the alarm calls the wake-up off.
pub(crate) type Alarm = Box<dyn Send + Sync>;

pub(crate) struct Clock {
    timer: OnceLock<Weak<dyn Timer>>,
    /// The timer sets this to `NEVER` and then reviews. Whoever adds something to review then reads
    /// this. Both are `SeqCst`, so either that review sees the addition, or another review is asked
    /// for.
    next_review: AtomicU64,
    /// No search for expired tasks begins before this. Only the timer uses it.
    next_search: AtomicU64,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self {
            timer: OnceLock::new(),
            next_review: AtomicU64::new(Moment::NEVER.to_bits()),
            next_search: AtomicU64::new(0),
        }
    }

    pub(crate) fn set_timer(&self, timer: Weak<dyn Timer>) {
        self.timer.get_or_init(|| timer);
    }

    fn timer(&self) -> Option<Arc<dyn Timer>> {
        self.timer.get()?.upgrade()
    }

    /// Has [`Engine::review`](super::Engine::review) called by `moment`. Returns `false` if there
    /// is no timer to do so.
    #[inline]
    pub(crate) fn review_by(&self, moment: Moment) -> bool {
        moment == Moment::NEVER || self.next_review() <= moment || self.review_sooner(moment)
    }

    #[cold]
    fn review_sooner(&self, moment: Moment) -> bool {
        self.next_review.fetch_min(moment.to_bits(), SeqCst);
        let is_woken = self.timer().is_some_and(|timer| timer.wake_by(moment));
        if !is_woken {
            // So that the next caller asks for a thread again.
            self.clear_review();
        }
        is_woken
    }

    #[inline]
    pub(crate) fn next_review(&self) -> Moment {
        Moment::from_bits(self.next_review.load(SeqCst))
    }

    pub(super) fn clear_review(&self) {
        self.next_review.store(Moment::NEVER.to_bits(), SeqCst);
    }

    /// Calls `search`, unless the last search was too recent. Either way, asks for the review in
    /// which to search next. `search` returns when that is needed.
    pub(super) fn search_when_allowed(&self, search: impl FnOnce() -> Moment) {
        let (start, mut next) = (Moment::now(), Moment::from_bits(self.next_search.load(SeqCst)));
        if next <= start {
            let needed = search();
            let allowed = Moment::after(
                (GAP_FACTOR * Moment::now().since(start)).clamp(SHORTEST_GAP, LONGEST_GAP),
            );
            self.next_search.store(allowed.to_bits(), SeqCst);
            next = needed.max(allowed);
        }
        self.review_by(next);
    }

    /// Has `waker` woken at `deadline`, if that ever comes and the system gives the timer a thread.
    pub(crate) fn alarm(&self, deadline: Moment, waker: &Waker) -> Option<Alarm> {
        (deadline != Moment::NEVER).then(|| self.timer())??.alarm(deadline, waker)
    }
}
