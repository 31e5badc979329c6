//! The spec in force, with atomic copies of what every task needs from it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;
use pooltask_config::{Reject, Settings, Spec};

use super::capacity::Limits;
use crate::hooks::Callbacks;
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Moment, Mutex, nanos};

/// A change is stored first, and then `Engine::converge` wakes those who wait. A waiter registers
/// first, and then reads the copies. All of that is `SeqCst`, so no waiter sleeps through a change.
pub(crate) struct LiveSpec {
    /// Writers of the copies hold this lock, and take no other lock under it.
    spec: CachePadded<Mutex<Arc<Spec>>>,
    /// Neither of these can change while the pool runs.
    is_prioritized: bool,
    hooks_need_times: bool,
    /// For a saturated pool, where the limits and the policy must be of one spec.
    limits_and_policy: AtomicCell<(Limits, Reject)>,
    copy: Copies,
}

#[derive(Default)]
struct Copies {
    limits: AtomicU64,
    timing: AtomicBool,
    needs_submit_time: AtomicBool,
    /// Whether any task is timed, or counted under its type.
    is_observed: AtomicBool,
    max_weight: AtomicU64,
    max_per_key: AtomicUsize,
    /// In nanoseconds, or zero for none.
    queue_timeout: AtomicU64,
    /// When `queue_timeout` was last turned on.
    timeouts_since: AtomicU64,
}

impl LiveSpec {
    pub(super) fn new(settings: &Settings, callbacks: &Callbacks) -> Self {
        let spec = settings.spec();
        let live = Self {
            spec: Mutex::new(Arc::new(spec.clone())).into(),
            is_prioritized: spec.queue().is_priority(),
            hooks_need_times: callbacks.needs_times(),
            limits_and_policy: AtomicCell::new((Limits::of(spec), spec.reject())),
            copy: Copies::default(),
        };
        live.replace(settings);
        live
    }

    pub(super) fn replace(&self, settings: &Settings) {
        let (mut in_force, spec, copy) = (self.spec.lock(), settings.spec(), &self.copy);
        *in_force = Arc::new(spec.clone());
        let timeout = spec.queue_timeout();
        if self.queue_timeout().is_none() && timeout.is_some() {
            copy.timeouts_since.store(Moment::now().to_bits(), SeqCst);
        }
        let needs_submit_time = spec.timing() || timeout.is_some() || self.hooks_need_times;
        copy.needs_submit_time.store(needs_submit_time, SeqCst);
        copy.queue_timeout.store(timeout.map_or(0, |timeout| nanos(timeout).max(1)), SeqCst);
        copy.max_weight.store(spec.max_weight().unwrap_or(u64::MAX), SeqCst);
        let has_keys = settings.tasks().iter().any(|it| it.limits().has_own_keys());
        copy.is_observed.store(spec.timing() || spec.run_timeout().is_some() || has_keys, SeqCst);
        copy.max_per_key.store(spec.max_per_key().unwrap_or(usize::MAX), SeqCst);
        copy.timing.store(spec.timing(), SeqCst);
        self.limits_and_policy.store((Limits::of(spec), spec.reject()));
        copy.limits.store(Limits::of(spec).0, SeqCst);
    }

    pub(crate) fn get(&self) -> Arc<Spec> {
        Arc::clone(&self.spec.lock())
    }

    pub(crate) fn limits_and_policy(&self) -> (Limits, Reject) {
        self.limits_and_policy.load()
    }

    #[inline]
    pub(crate) fn limits(&self) -> Limits {
        Limits(self.copy.limits.load(SeqCst))
    }

    #[inline]
    pub(crate) fn is_prioritized(&self) -> bool {
        self.is_prioritized
    }

    #[inline]
    pub(crate) fn timing(&self) -> bool {
        self.copy.timing.load(SeqCst)
    }

    /// Whether a task must bear the time of its submit.
    #[inline]
    pub(crate) fn needs_submit_time(&self) -> bool {
        self.copy.needs_submit_time.load(SeqCst)
    }

    #[inline]
    pub(crate) fn queue_timeout(&self) -> Option<Duration> {
        Some(self.copy.queue_timeout.load(SeqCst)).filter(|&it| it > 0).map(Duration::from_nanos)
    }

    #[inline]
    pub(super) fn is_observed(&self) -> bool {
        self.copy.is_observed.load(SeqCst)
    }

    #[inline]
    pub(crate) fn max_weight(&self) -> u64 {
        self.copy.max_weight.load(SeqCst)
    }

    #[inline]
    pub(crate) fn max_per_key(&self) -> usize {
        self.copy.max_per_key.load(SeqCst)
    }

    /// When a task has waited for half of `queue_timeout`. The pool may then start a thread for it.
    #[inline]
    pub(crate) fn half_life(&self, submitted: Option<Moment>) -> Moment {
        let Some(timeout) = self.queue_timeout() else { return Moment::NEVER };
        Moment::from_bits(self.expiry(|| submitted).to_bits() - nanos(timeout / 2))
    }

    /// When a task expires. A task that bears no time was queued before `queue_timeout` was turned
    /// on, and has waited at least since then.
    #[inline]
    pub(crate) fn expiry(&self, submitted: impl FnOnce() -> Option<Moment>) -> Moment {
        let Some(timeout) = self.queue_timeout() else { return Moment::NEVER };
        let since = || Moment::from_bits(self.copy.timeouts_since.load(SeqCst));
        submitted().unwrap_or_else(since) + timeout
    }
}
