//! How far a task with a handle has come, and who waits to hear.

use std::mem;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::Waker;

use super::clock::Moment;
use super::panics::Faults;
use super::sync::{AtomicBool, AtomicU8, AtomicU64, BriefLock};

/// Claimed to run, unless `REMOVED` came first.
const STARTED: u8 = 1 << 0;
/// Claimed never to run.
const REMOVED: u8 = 1 << 1;
/// The result may be taken.
const RESOLVED: u8 = 1 << 2;
const CANCEL_REQUESTED: u8 = 1 << 3;
/// Someone has left a waker.
const WATCHED: u8 = 1 << 4;
/// The handle is gone.
const DETACHED: u8 = 1 << 5;

/// Worker, joiner, canceller and evictor race to claim a task here, so a queue needs no removal.
///
/// Flags are set by `AcqRel` read-modify-writes of one byte. Of any two, the later sees the
/// earlier and all that came before it.
pub(crate) struct Status {
    flags: AtomicU8,
    /// Whether a timer holds the task, and no seat in the pool does. The timers' lock guards it.
    is_scheduled: AtomicBool,
    /// Written before the task is queued, which publishes it.
    queued_at: AtomicU64,
    watchers: BriefLock<Watchers>,
}

#[derive(Default)]
pub(super) struct Watchers {
    owner: Option<Waker>,
    /// Threads in `wait_timeout` or `Context::sleep`. Rare, so it takes one word of each cell.
    #[expect(clippy::box_collection)]
    bystanders: Option<Box<Vec<Waker>>>,
}

impl Status {
    #[inline]
    pub(super) fn new() -> Self {
        Self::with(0)
    }

    #[inline]
    pub(super) fn detached() -> Self {
        Self::with(DETACHED)
    }

    pub(super) fn never_started() -> Self {
        Self::with(REMOVED | RESOLVED)
    }

    #[inline]
    fn with(flags: u8) -> Self {
        let queued_at = AtomicU64::new(Moment::NEVER.to_bits());
        Self {
            flags: AtomicU8::new(flags),
            is_scheduled: AtomicBool::new(false),
            queued_at,
            watchers: BriefLock::default(),
        }
    }

    #[inline]
    fn set(&self, flag: u8) -> u8 {
        self.flags.fetch_or(flag, AcqRel)
    }

    #[inline]
    fn has(&self, flags: u8) -> bool {
        self.flags.load(Acquire) & flags != 0
    }

    #[inline]
    pub(super) fn claim_to_run(&self) -> bool {
        self.set(STARTED) & (STARTED | REMOVED) == 0
    }

    pub(super) fn claim_to_remove(&self) -> bool {
        let remove = |flags| (flags & (STARTED | REMOVED) == 0).then_some(flags | REMOVED);
        self.flags.fetch_update(AcqRel, Acquire, remove).is_ok()
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.has(STARTED | REMOVED)
    }

    #[inline]
    pub(crate) fn is_resolved(&self) -> bool {
        self.has(RESOLVED)
    }

    pub(super) fn is_cancel_requested(&self) -> bool {
        self.has(CANCEL_REQUESTED)
    }

    #[inline]
    pub(super) fn is_detached(&self) -> bool {
        self.has(DETACHED)
    }

    pub(crate) fn enter_timer(&self) {
        self.is_scheduled.store(true, Relaxed);
    }

    /// Returns whether a timer held the task.
    pub(crate) fn leave_timer(&self) -> bool {
        let was_scheduled = self.is_scheduled.load(Relaxed);
        self.is_scheduled.store(false, Relaxed);
        was_scheduled
    }

    pub(super) fn stamp(&self, now: Moment) {
        self.queued_at.store(now.to_bits(), Relaxed);
    }

    pub(super) fn queued_at(&self) -> Option<Moment> {
        Some(Moment::from_bits(self.queued_at.load(Relaxed))).filter(|&at| at != Moment::NEVER)
    }

    /// Asks a claimed task to stop, and returns whether it is running to hear it.
    pub(crate) fn request_cancel(&self, faults: &Faults) -> bool {
        let flags = self.set(CANCEL_REQUESTED);
        let bystanders = self.watchers.lock().bystanders.take();
        Watchers { owner: None, bystanders }.wake(faults);
        flags & (REMOVED | RESOLVED) == 0
    }

    /// Returns whom the caller must wake.
    #[inline]
    pub(super) fn resolve(&self) -> Option<Watchers> {
        (self.set(RESOLVED) & WATCHED != 0).then(|| self.take_watchers())
    }

    /// Returns whether the task has started. If not, it will find that nobody wants its result.
    pub(super) fn detach(&self) -> bool {
        let flags = self.flags.load(Acquire);
        let flags = if flags & RESOLVED == 0 { self.set(DETACHED) } else { flags };
        if flags & WATCHED != 0 {
            drop(self.take_watchers());
        }
        flags & (STARTED | REMOVED) == STARTED
    }

    /// Replaces the waker of the handle's owner, and returns whether the task has resolved.
    pub(crate) fn set_owner(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let replaced = self.watchers.lock().owner.replace(waker);
        drop(replaced);
        let resolved = self.set(WATCHED) & RESOLVED != 0;
        if resolved {
            // The task's last owner may be a queue, which must not drop a waker under its lock.
            drop(self.take_watchers());
        }
        resolved
    }

    /// Has a thread woken on a cancel request or a result, and returns whether there is a result.
    pub(crate) fn add_bystander(&self, thread: &Waker) -> bool {
        let mut watchers = self.watchers.lock();
        let bystanders = watchers.bystanders.get_or_insert_default();
        if !bystanders.iter().any(|known| known.will_wake(thread)) {
            bystanders.push(thread.clone());
        }
        self.set(WATCHED) & RESOLVED != 0
    }

    fn take_watchers(&self) -> Watchers {
        mem::take(&mut self.watchers.lock())
    }
}

impl Watchers {
    pub(super) fn wake(self, faults: &Faults) {
        let bystanders = self.bystanders.into_iter().flat_map(|wakers| *wakers);
        self.owner.into_iter().chain(bystanders).for_each(|waker| faults.wake(waker));
    }
}
