//! The metrics' names and meanings, which every exporter shares.

use super::snapshot::PoolSnapshot;
use crate::{Histogram, RunState};

pub(super) struct MetricFamily {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) kind: Kind,
}

/// A metric's type, with the function that reads its value.
pub(super) enum Kind {
    Gauge(fn(&PoolSnapshot<'_>) -> f64),
    Counter(fn(&PoolSnapshot<'_>) -> u64),
    Histogram(for<'a> fn(&'a PoolSnapshot<'_>) -> Option<&'a Histogram>),
}

const fn gauge(
    name: &'static str,
    help: &'static str,
    read: fn(&PoolSnapshot<'_>) -> f64,
) -> MetricFamily {
    MetricFamily { name, help, kind: Kind::Gauge(read) }
}

const fn counter(
    name: &'static str,
    help: &'static str,
    read: fn(&PoolSnapshot<'_>) -> u64,
) -> MetricFamily {
    MetricFamily { name, help, kind: Kind::Counter(read) }
}

#[rustfmt::skip]
pub(super) const FAMILIES: &[MetricFamily] = &[
    gauge("pooltask_accepting", "1 until the pool begins to shut down.",
        |pool| (pool.state == RunState::Running).into()),
    gauge("pooltask_saturated", "1 while the threads and the queue are full.",
        |pool| pool.saturated.into()),
    gauge("pooltask_paused", "1 while the pool is paused.",
        |pool| pool.settings.paused().into()),
    gauge("pooltask_core_threads", "The core setting.",
        |pool| pool.settings.core() as f64),
    gauge("pooltask_max_threads", "The max setting.",
        |pool| pool.settings.max() as f64),
    gauge("pooltask_queue_capacity", "The bound of the queue, or infinity.",
        |pool| pool.settings.queue().bound().map_or(f64::INFINITY, |bound| bound as f64)),
    gauge("pooltask_threads", "Worker threads, busy or idle.",
        |pool| pool.stats.threads as f64),
    gauge("pooltask_exiting_threads", "Retired threads that have yet to go.",
        |pool| pool.stats.exiting as f64),
    gauge("pooltask_largest_threads", "The most worker threads at once.",
        |pool| pool.stats.largest as f64),
    gauge("pooltask_running_tasks", "Tasks that have a thread.",
        |pool| pool.stats.running as f64),
    gauge("pooltask_queued_tasks", "Tasks that wait for a thread, for their key or for a limit.",
        |pool| pool.stats.queued as f64),
    gauge("pooltask_waiting_tasks", "Tasks that wait for room.",
        |pool| pool.stats.waiting as f64),
    gauge("pooltask_scheduled_tasks", "Tasks that wait for their time.",
        |pool| pool.stats.scheduled as f64),
    gauge("pooltask_weight", "The sum of the unfinished tasks' weights.",
        |pool| pool.stats.weight as f64),
    gauge("pooltask_max_weight", "The max_weight setting, or infinity.",
        |pool| pool.settings.max_weight().map_or(f64::INFINITY, |bound| bound as f64)),
    counter("pooltask_submitted_total", "Tasks offered to the pool.",
        |pool| pool.stats.submitted),
    counter("pooltask_completed_total", "Tasks that ran and returned.",
        |pool| pool.stats.completed),
    counter("pooltask_failed_total", "Completed tasks whose output was a failure.",
        |pool| pool.stats.failed),
    counter("pooltask_overran_total", "Tasks that ran for the whole of the run timeout.",
        |pool| pool.stats.overran),
    counter("pooltask_panicked_total", "Tasks that ran and panicked.",
        |pool| pool.stats.panicked),
    counter("pooltask_cancelled_total", "Tasks cancelled before they started.",
        |pool| pool.stats.cancelled),
    counter("pooltask_discarded_total", "Tasks that a rejection policy dropped.",
        |pool| pool.stats.discarded),
    counter("pooltask_expired_total", "Tasks that waited longer than the queue timeout.",
        |pool| pool.stats.expired),
    counter("pooltask_rejected_total", "Tasks that the pool refused.",
        |pool| pool.stats.rejected),
    counter("pooltask_returned_total", "Tasks that a shutdown took out.",
        |pool| pool.stats.returned),
    counter("pooltask_caller_ran_total", "Tasks that their submitter ran.",
        |pool| pool.stats.caller_ran),
    counter("pooltask_skipped_total", "Ticks of periodic tasks that did not run.",
        |pool| pool.stats.skipped),
    counter("pooltask_other_panics_total", "Panics in hooks, handlers, wakers and destructors.",
        |pool| pool.stats.other_panics),
    MetricFamily {
        name: "pooltask_wait_seconds",
        help: "The time from a task's submit to its start.",
        kind: Kind::Histogram(|pool| Some(&pool.stats.timing.as_ref()?.wait)),
    },
    MetricFamily {
        name: "pooltask_run_seconds",
        help: "The time from a task's start to its end.",
        kind: Kind::Histogram(|pool| Some(&pool.stats.timing.as_ref()?.run)),
    },
];
