//! The counters behind [`Stats`]. No decision of the engine reads them.
//!
//! A task's counters are updated before it frees its place or resolves its handle. So after `join`
//! or `wait_idle` returns, the figures include the task.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::histogram::AtomicHistogram;
use super::{Stats, Timing};
use crate::sync::lock;
use crate::task::Removal;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// Tasks that count as `submitted` without being admitted: refused or scheduled tasks, copies
    /// of a broadcast, and items of a batch.
    Offered(u64),
    /// The admission of a task that was counted as `Offered` before, such as a due timer. It is
    /// subtracted, so that `submitted` has the task once.
    Readmitted,
    CallerRan,
    Completed,
    Failed,
    Overran,
    Panicked,
    /// The wait is unknown for a task that was queued before `timing` was turned on.
    Timed {
        waited: Option<Duration>,
        ran: Duration,
    },
    Removed(Removal, u64),
    Skipped(u64),
    OtherPanic,
}

/// One set of counters. Each worker has its own, so that a task's path needs no atomic addition.
#[derive(Default)]
pub(crate) struct Recorder {
    /// Whether several threads record here. They take `timing_lock` for the histograms.
    is_shared: bool,
    offered: AtomicU64,
    readmitted: AtomicU64,
    caller_ran: AtomicU64,
    completed: AtomicU64,
    failed: AtomicU64,
    overran: AtomicU64,
    panicked: AtomicU64,
    rejected: AtomicU64,
    cancelled: AtomicU64,
    discarded: AtomicU64,
    expired: AtomicU64,
    returned: AtomicU64,
    skipped: AtomicU64,
    other_panics: AtomicU64,
    timing_lock: Mutex<()>,
    wait: AtomicHistogram,
    run: AtomicHistogram,
    /// The same counters for each task type. In those, a task counts as `Offered` when it starts or
    /// is removed.
    types: OnceLock<Box<[CachePadded<Recorder>]>>,
}

impl Recorder {
    #[inline(always)]
    pub(crate) fn record_also(&self, of_type: Option<&Self>, event: Event) {
        self.record(event);
        of_type.inspect(|recorder| recorder.record(event));
    }

    /// The only place where a counter moves. `Release` pairs with the loads in `Counters::read`.
    #[inline(always)]
    pub(crate) fn record(&self, event: Event) {
        let (counter, count) = match event {
            Event::Offered(count) => (&self.offered, count),
            Event::Readmitted => (&self.readmitted, 1),
            Event::CallerRan => (&self.caller_ran, 1),
            Event::Completed => (&self.completed, 1),
            Event::Failed => (&self.failed, 1),
            Event::Overran => (&self.overran, 1),
            Event::Panicked => (&self.panicked, 1),
            Event::Removed(Removal::Cancelled | Removal::WouldDeadlock, count) => {
                (&self.cancelled, count)
            }
            Event::Removed(Removal::Discarded, count) => (&self.discarded, count),
            Event::Removed(Removal::Expired, count) => (&self.expired, count),
            Event::Removed(Removal::ShutDown, count) => (&self.returned, count),
            Event::Removed(Removal::Refused(_), count) => (&self.rejected, count),
            Event::Skipped(count) => (&self.skipped, count),
            Event::OtherPanic => (&self.other_panics, 1),
            Event::Timed { waited, ran } => {
                let _turn = self.is_shared.then(|| lock(&self.timing_lock));
                waited.inspect(|&waited| self.wait.record(waited));
                return self.run.record(ran);
            }
        };
        if self.is_shared {
            counter.fetch_add(count, Release);
        } else {
            counter.store(counter.load(Relaxed) + count, Release);
        }
    }
}

/// All of one pool's counters.
#[derive(Default)]
pub(crate) struct Counters {
    shared: CachePadded<Recorder>,
    /// Recorders that have one writer: the timers' at index 0, and then each worker's at its index.
    /// A worker that replaces another takes over its recorder.
    private: Mutex<Vec<Arc<CachePadded<Recorder>>>>,
    /// The highest `submitted` and `overran` that have been reported. A race can make either sum
    /// too low, and a counter must never be seen to fall.
    submitted: AtomicU64,
    overran: AtomicU64,
    task_types: usize,
}

impl Counters {
    pub(crate) fn new(task_types: usize) -> Self {
        let shared = Recorder { is_shared: true, ..Recorder::default() }.into();
        Self { shared, task_types, ..Self::default() }
    }

    #[inline]
    pub(crate) fn record(&self, event: Event) {
        self.shared.record(event);
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Recorder {
        &self.shared
    }

    /// The timers' recorder, to be written only under the timers' lock.
    pub(crate) fn of_timers(&self) -> Arc<CachePadded<Recorder>> {
        self.of_worker(0)
    }

    /// The recorder of the worker with this index, to be written only by that worker.
    pub(crate) fn of_worker(&self, index: usize) -> Arc<CachePadded<Recorder>> {
        let mut recorders = lock(&self.private);
        let count = recorders.len().max(index + 1);
        recorders.resize_with(count, Arc::default);
        Arc::clone(&recorders[index])
    }

    /// How many tasks the workers have run to an end, and how many of those failed or panicked.
    pub(crate) fn ended_on_workers(&self) -> (u64, u64) {
        lock(&self.private).iter().fold((0, 0), |(ended, failed), recorder| {
            let panicked = recorder.panicked.load(Acquire);
            let failed = failed + panicked + recorder.failed.load(Acquire);
            (ended + panicked + recorder.completed.load(Acquire), failed)
        })
    }

    /// The part of `recorder` that counts the task type at this position in the pool's settings.
    pub(crate) fn of_type<'a>(&self, recorder: &'a Recorder, position: usize) -> &'a Recorder {
        let new = |_| Recorder { is_shared: recorder.is_shared, ..Recorder::default() }.into();
        &recorder.types.get_or_init(|| (0..self.task_types).map(new).collect())[position]
    }

    /// Counts a task that never ran under its type, if it has one whose figures are kept.
    #[inline]
    pub(crate) fn remove_of_type(&self, position: Option<usize>, why: Removal) {
        if let Some(recorder) = position.map(|position| self.of_type(&self.shared, position)) {
            recorder.record(Event::Offered(1));
            recorder.record(Event::Removed(why, 1));
        }
    }

    /// Every figure but the gauges. `admitted` reads how many tasks have ever been admitted,
    /// and `overrunning` how many are running past their deadlines.
    pub(crate) fn read(
        &self,
        admitted: impl FnOnce() -> u64,
        overrunning: impl FnOnce() -> u64,
    ) -> Stats {
        let private = lock(&self.private).clone();
        let all = Vec::from_iter(private.iter().map(|it| &***it).chain([self.shared()]));
        // `readmitted` is read last, so a race can only make `submitted` too low. The `fetch_max`
        // below hides that.
        let arrivals =
            total(&all, |it| &it.offered) + total(&all, |it| &it.caller_ran) + admitted();
        let submitted = arrivals.saturating_sub(total(&all, |it| &it.readmitted));
        let overran = total(&all, |it| &it.overran) + overrunning();
        Stats {
            overran: self.overran.fetch_max(overran, Relaxed).max(overran),
            submitted: self.submitted.fetch_max(submitted, Relaxed).max(submitted),
            ..outcomes(&all)
        }
    }

    /// The figures of one task type, of whose tasks `queued` are waiting.
    pub(crate) fn read_type(&self, position: usize, queued: u64) -> Stats {
        let private = lock(&self.private).clone();
        let all = private.iter().map(|it| &***it).chain([self.shared()]);
        let all = Vec::from_iter(all.filter_map(|it| Some(&*it.types.get()?[position])));
        // A task is offered before it ends, so `offered` is read last and covers all that have ended.
        let (stats, offered) = (outcomes(&all), total(&all, |it| &it.offered));
        let Stats {
            completed, panicked, cancelled, discarded, expired, rejected, returned, ..
        } = stats;
        let ended = completed + panicked + cancelled + discarded + expired + rejected + returned;
        let running = (offered - ended) as usize;
        Stats { submitted: offered + queued, running, queued: queued as usize, ..stats }
    }
}

fn total(recorders: &[&Recorder], counter: fn(&Recorder) -> &AtomicU64) -> u64 {
    recorders.iter().map(|recorder| counter(recorder).load(Acquire)).sum()
}

/// The figures that are plain sums.
fn outcomes(recorders: &[&Recorder]) -> Stats {
    let mut timing = Timing::default();
    for recorder in recorders {
        recorder.wait.add_to(&mut timing.wait);
        recorder.run.add_to(&mut timing.run);
    }
    let total = |counter| total(recorders, counter);
    Stats {
        overran: total(|it| &it.overran),
        // Read before `completed`, which a task updates first, so that `failed` is never the
        // greater.
        failed: total(|it| &it.failed),
        completed: total(|it| &it.completed),
        panicked: total(|it| &it.panicked),
        cancelled: total(|it| &it.cancelled),
        discarded: total(|it| &it.discarded),
        expired: total(|it| &it.expired),
        rejected: total(|it| &it.rejected),
        returned: total(|it| &it.returned),
        caller_ran: total(|it| &it.caller_ran),
        skipped: total(|it| &it.skipped),
        other_panics: total(|it| &it.other_panics),
        timing: Some(timing),
        ..Stats::default()
    }
}
