//! What a pipe's two ends share: how many items are between them, and the senders who wait for there to be fewer.
//!
//! A sender registers and then reads these atomics. The output writes them and then looks for senders. Both are
//! `SeqCst`, so one sees the other.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::batch::signal::News;
use crate::batch::source::Batch;
use crate::batch::window::narrow;
use crate::engine::{Alarm, Topic};
use crate::sync::{
    AtomicBool, AtomicU64, AtomicUsize, Moment, Mutex, Registration, Subscription, WaitList,
};

/// A future that has been woken for a free place may never be polled. The other senders wait this long for it.
const OFFER_LIFETIME: Duration = Duration::from_millis(10);

pub(super) struct Window {
    pub(super) batch: Arc<Batch>,
    /// Zero for the default.
    size: AtomicUsize,
    has_input: AtomicBool,
    sending: CachePadded<Sending>,
    received: CachePadded<AtomicU64>,
    senders: WaitList<()>,
    /// Whether a future has ever waited to send. Until then `lapse` is not needed, as a woken thread always tries again.
    has_futures: AtomicBool,
    /// Wakes every sender, if the place that was last offered to one of them has not been taken.
    lapse: Mutex<Option<Alarm>>,
}

/// What only the senders use.
#[derive(Default)]
struct Sending {
    /// How many places they have taken. A sender takes one before it adds its item to the batch.
    places: AtomicU64,
    /// A copy of `Window::received` that may lag, so that a send need not take that cache line from the output.
    received: AtomicU64,
}

/// A sender's wait for a free place, or for the pipe to close.
pub(super) struct Sender<'a> {
    registration: Option<Registration<(), &'a WaitList<()>>>,
    phase: Option<Subscription<Topic>>,
    window: &'a Arc<Window>,
}

impl Window {
    pub(super) fn new(batch: Arc<Batch>) -> Self {
        Self {
            batch,
            size: AtomicUsize::new(0),
            has_input: AtomicBool::new(true),
            sending: CachePadded::default(),
            received: CachePadded::default(),
            senders: WaitList::default(),
            has_futures: AtomicBool::new(false),
            lapse: Mutex::default(),
        }
    }

    #[inline]
    fn size(&self) -> u64 {
        match self.size.load(SeqCst) {
            0 => narrow(&self.batch) as u64,
            items => items as u64,
        }
    }

    pub(super) fn set_size(&self, items: usize) {
        self.size.store(items.max(1), SeqCst);
        self.wake_all_senders();
    }

    /// Returns `false` if the window is full.
    #[inline]
    pub(super) fn take_place(&self) -> bool {
        let (Sending { places, received }, size) = (&*self.sending, self.size());
        let take = |taken: u64| {
            let mut seen = received.load(Relaxed);
            if taken.saturating_sub(seen) >= size {
                seen = self.received.load(SeqCst);
                received.store(seen, Relaxed);
            }
            (taken.saturating_sub(seen) < size).then_some(taken + 1)
        };
        places.fetch_update(SeqCst, SeqCst, take).is_ok()
    }

    /// For an item that the pool refused. A draining pool still takes items from its own tasks, which may be waiting.
    pub(super) fn return_place(&self) {
        self.sending.places.fetch_sub(1, SeqCst);
        self.wake_all_senders();
    }

    /// One free place wakes one sender.
    #[inline]
    pub(super) fn set_received(self: &Arc<Self>, count: u64) {
        self.received.store(count, SeqCst);
        if self.senders.is_occupied() {
            self.offer_place();
        }
    }

    /// How many items have been sent and not received, as of a moment ago.
    pub(super) fn in_flight(&self) -> usize {
        let received = self.received.load(SeqCst);
        self.batch.added().saturating_sub(received) as usize
    }

    pub(super) fn has_input(&self) -> bool {
        self.has_input.load(SeqCst)
    }

    pub(super) fn close_input(&self) {
        self.has_input.store(false, SeqCst);
        self.batch.is_feeding.store(false, Relaxed);
        self.batch.notify(News::Change);
    }

    /// Whether every result has been received. The count of items is final once the input has gone.
    pub(super) fn has_ended(&self) -> bool {
        !self.has_input() && self.in_flight() == 0
    }

    /// Whether a send would not find the window full.
    pub(super) fn is_worth_a_send(&self) -> bool {
        let taken = self.sending.places.load(SeqCst);
        taken.saturating_sub(self.received.load(SeqCst)) < self.size()
            || !self.batch.accepts_items()
    }

    pub(super) fn wake_all_senders(&self) {
        self.batch.engine().callbacks().wake(self.senders.take_all());
    }

    /// Wakes the sender who has waited longest.
    fn offer_place(self: &Arc<Self>) {
        let (engine, first) = (self.batch.engine(), self.senders.take_first());
        if self.has_futures.load(SeqCst) {
            let lapse = Waker::from(Arc::new(Lapse(Arc::downgrade(self))));
            let alarm = engine.clock.alarm(Moment::after(OFFER_LIFETIME), &lapse);
            let _replaced = std::mem::replace(&mut *self.lapse.lock(), alarm);
        }
        engine.callbacks().wake(first);
    }
}

impl<'a> Sender<'a> {
    pub(super) fn thread(window: &'a Arc<Window>) -> Self {
        Self { registration: None, phase: None, window }
    }

    pub(super) fn future(window: &'a Arc<Window>) -> Self {
        window.has_futures.store(true, SeqCst);
        Self::thread(window)
    }

    /// If a send is not worth trying, `waker` is woken when that may have changed.
    pub(super) fn is_ready(&mut self, waker: Option<&Waker>) -> bool {
        let Self { registration, phase, window } = self;
        if let Some(waker) = waker {
            registration.get_or_insert_with(|| window.senders.registration(())).renew(waker);
            phase
                .get_or_insert_with(|| window.batch.engine().waiters.subscription(Topic::Phase))
                .renew(waker);
        }
        window.is_worth_a_send()
    }
}

impl Drop for Sender<'_> {
    /// This sender may have been woken for a place that it has not taken.
    fn drop(&mut self) {
        let was_listed = self.registration.take().is_some();
        if was_listed && self.window.senders.is_occupied() && self.window.is_worth_a_send() {
            self.window.offer_place();
        }
    }
}

struct Lapse(Weak<Window>);

impl Wake for Lapse {
    fn wake(self: Arc<Self>) {
        self.0.upgrade().filter(|it| it.is_worth_a_send()).inspect(|it| it.wake_all_senders());
    }
}
