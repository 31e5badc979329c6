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

const NO_TIMEOUT: u64 = u64::MAX;

/// A change is stored and then brought to those who wait, and a waiter registers and then reads the copies. All of
/// that is `SeqCst`, so no waiter sleeps through a change.
pub(crate) struct LiveSpec {
    /// Writers of the copies hold this lock, and take no other lock under it.
    spec: CachePadded<Mutex<Arc<Spec>>>,
    /// Neither of these can change while the pool runs.
    is_prioritized: bool,
    hooks_need_times: bool,
    limits: AtomicU64,
    /// For a saturated pool, where the limits and the policy must be of one spec.
    limits_and_policy: AtomicCell<(Limits, Reject)>,
    timing: AtomicBool,
    needs_submit_time: AtomicBool,
    /// Whether `timing` or any `run_timeout` is on.
    is_clocked: AtomicBool,
    /// Whether the pool is clocked, or keeps any task type's figures.
    is_observed: AtomicBool,
    max_weight: AtomicU64,
    max_per_key: AtomicUsize,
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
            limits: AtomicU64::new(0),
            limits_and_policy: AtomicCell::new((Limits::of(spec), spec.reject())),
            timing: AtomicBool::new(false),
            needs_submit_time: AtomicBool::new(false),
            is_clocked: AtomicBool::new(false),
            is_observed: AtomicBool::new(false),
            max_weight: AtomicU64::new(u64::MAX),
            max_per_key: AtomicUsize::new(usize::MAX),
            queue_timeout: AtomicU64::new(NO_TIMEOUT),
            timeouts_since: AtomicU64::new(0),
        };
        live.copy(settings);
        live
    }

    pub(super) fn replace(&self, settings: &Settings) {
        let mut in_force = self.spec.lock();
        *in_force = Arc::new(settings.spec().clone());
        self.copy(settings);
    }

    fn copy(&self, settings: &Settings) {
        let (spec, mut types) = (settings.spec(), settings.tasks().iter());
        if self.queue_timeout().is_none() && spec.queue_timeout().is_some() {
            self.timeouts_since.store(Moment::now().to_bits(), SeqCst);
        }
        let needs_submit_time =
            spec.timing() || spec.queue_timeout().is_some() || self.hooks_need_times;
        self.needs_submit_time.store(needs_submit_time, SeqCst);
        self.queue_timeout.store(spec.queue_timeout().map_or(NO_TIMEOUT, nanos), SeqCst);
        self.max_weight.store(spec.max_weight().unwrap_or(u64::MAX), SeqCst);
        let has_timeout =
            spec.run_timeout().is_some() || types.any(|it| it.limits().run_timeout().is_some());
        self.is_clocked.store(spec.timing() || has_timeout, SeqCst);
        let has_keys = settings.tasks().iter().any(|it| it.limits().has_own_keys());
        self.is_observed.store(self.is_clocked() || has_keys, SeqCst);
        self.max_per_key.store(spec.max_per_key().unwrap_or(usize::MAX), SeqCst);
        self.timing.store(spec.timing(), SeqCst);
        self.limits_and_policy.store((Limits::of(spec), spec.reject()));
        self.limits.store(Limits::of(spec).to_bits(), SeqCst);
    }

    pub(crate) fn get(&self) -> Arc<Spec> {
        Arc::clone(&self.spec.lock())
    }

    pub(crate) fn limits_and_policy(&self) -> (Limits, Reject) {
        self.limits_and_policy.load()
    }

    #[inline]
    pub(crate) fn limits(&self) -> Limits {
        Limits::from_bits(self.limits.load(SeqCst))
    }

    #[inline]
    pub(crate) fn is_prioritized(&self) -> bool {
        self.is_prioritized
    }

    #[inline]
    pub(crate) fn timing(&self) -> bool {
        self.timing.load(SeqCst)
    }

    /// Whether a task must bear the time of its submit.
    #[inline]
    pub(crate) fn needs_submit_time(&self) -> bool {
        self.needs_submit_time.load(SeqCst)
    }

    #[inline]
    pub(crate) fn queue_timeout(&self) -> Option<Duration> {
        Some(self.queue_timeout.load(SeqCst))
            .filter(|&it| it != NO_TIMEOUT)
            .map(Duration::from_nanos)
    }

    #[inline]
    pub(super) fn is_clocked(&self) -> bool {
        self.is_clocked.load(SeqCst)
    }

    #[inline]
    pub(super) fn is_observed(&self) -> bool {
        self.is_observed.load(SeqCst)
    }

    #[inline]
    pub(crate) fn max_weight(&self) -> u64 {
        self.max_weight.load(SeqCst)
    }

    #[inline]
    pub(crate) fn max_per_key(&self) -> usize {
        self.max_per_key.load(SeqCst)
    }

    /// When to look at a task again: half way to its expiry, when the pool may start a thread for it.
    #[inline]
    pub(crate) fn half_life(&self, submitted: Option<Moment>) -> Moment {
        let Some(timeout) = self.queue_timeout() else { return Moment::NEVER };
        Moment::from_bits(self.expiry(|| submitted).to_bits() - nanos(timeout / 2))
    }

    /// When a task expires. A task that bears no time was queued before `queue_timeout` was turned on, and has
    /// waited at least since then.
    #[inline]
    pub(crate) fn expiry(&self, submitted: impl FnOnce() -> Option<Moment>) -> Moment {
        let Some(timeout) = self.queue_timeout() else { return Moment::NEVER };
        let since = || Moment::from_bits(self.timeouts_since.load(SeqCst));
        submitted().unwrap_or_else(since) + timeout
    }
}
