//! The metrics' names and meanings, which every exporter shares.

use super::snapshot::PoolSnapshot;
use crate::{Histogram, RunState, Stats};

pub(super) struct MetricFamily {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) kind: Kind,
}

/// What one series is read from: a pool, or one of its task types.
pub(super) struct Subject<'a> {
    pub(super) pool: &'a PoolSnapshot<'a>,
    pub(super) task: Option<&'a str>,
    stats: &'a Stats,
}

impl MetricFamily {
    /// The pool itself, or each of its task types. A task type's series are in families of their
    /// own, named `pooltask_task_*`, so that summing a family counts no task twice.
    pub(super) fn subjects<'a>(&self, pool: &'a PoolSnapshot<'_>) -> Vec<Subject<'a>> {
        if !self.name.starts_with("pooltask_task_") {
            return vec![Subject { pool, task: None, stats: &pool.stats }];
        }
        pool.task_stats
            .iter()
            .map(|(task, stats)| Subject { pool, task: Some(task), stats })
            .collect()
    }
}

/// A metric's type, with the function that reads its value.
pub(super) enum Kind {
    Gauge(fn(&Subject<'_>) -> f64),
    Counter(fn(&Subject<'_>) -> u64),
    Histogram(for<'a> fn(&Subject<'a>) -> Option<&'a Histogram>),
}

const fn family(name: &'static str, help: &'static str, kind: Kind) -> MetricFamily {
    MetricFamily { name, help, kind }
}

#[rustfmt::skip]
pub(super) const FAMILIES: &[MetricFamily] = &[
    family("pooltask_accepting", "1 until the pool begins to shut down.",
        Kind::Gauge(|it| (it.pool.state == RunState::Running).into())),
    family("pooltask_saturated", "1 while the threads and the queue are full.",
        Kind::Gauge(|it| it.pool.saturated.into())),
    family("pooltask_paused", "1 while the pool is paused.",
        Kind::Gauge(|it| it.pool.settings.paused().into())),
    family("pooltask_core_threads", "The core setting.",
        Kind::Gauge(|it| it.pool.settings.core() as f64)),
    family("pooltask_max_threads", "The max setting.",
        Kind::Gauge(|it| it.pool.settings.max() as f64)),
    family("pooltask_queue_capacity", "The bound of the queue, or infinity.",
        Kind::Gauge(|it| it.pool.settings.queue().bound().map_or(f64::INFINITY, |bound| bound as f64))),
    family("pooltask_threads", "Worker threads, busy or idle.",
        Kind::Gauge(|it| it.stats.threads as f64)),
    family("pooltask_size", "How many tasks may run at once: max, or what auto has chosen.",
        Kind::Gauge(|it| it.stats.size as f64)),
    family("pooltask_exiting_threads", "Retired threads that have yet to go.",
        Kind::Gauge(|it| it.stats.exiting as f64)),
    family("pooltask_largest_threads", "The most worker threads at once.",
        Kind::Gauge(|it| it.stats.largest as f64)),
    family("pooltask_running_tasks", "Tasks that have a thread.",
        Kind::Gauge(|it| it.stats.running as f64)),
    family("pooltask_queued_tasks", "Tasks that wait for a thread, for their key or for a limit.",
        Kind::Gauge(|it| it.stats.queued as f64)),
    family("pooltask_waiting_tasks", "Tasks that wait for room.",
        Kind::Gauge(|it| it.stats.waiting as f64)),
    family("pooltask_scheduled_tasks", "Tasks that wait for their time.",
        Kind::Gauge(|it| it.stats.scheduled as f64)),
    family("pooltask_weight", "The sum of the unfinished tasks' weights.",
        Kind::Gauge(|it| it.stats.weight as f64)),
    family("pooltask_max_weight", "The max_weight setting, or infinity.",
        Kind::Gauge(|it| it.pool.settings.max_weight().map_or(f64::INFINITY, |bound| bound as f64))),
    family("pooltask_submitted_total", "Tasks offered to the pool.",
        Kind::Counter(|it| it.stats.submitted)),
    family("pooltask_completed_total", "Tasks that ran and returned.",
        Kind::Counter(|it| it.stats.completed)),
    family("pooltask_failed_total", "Completed tasks whose output was a failure.",
        Kind::Counter(|it| it.stats.failed)),
    family("pooltask_overran_total", "Tasks that ran for the whole of the run timeout.",
        Kind::Counter(|it| it.stats.overran)),
    family("pooltask_panicked_total", "Tasks that ran and panicked.",
        Kind::Counter(|it| it.stats.panicked)),
    family("pooltask_cancelled_total", "Tasks cancelled before they started.",
        Kind::Counter(|it| it.stats.cancelled)),
    family("pooltask_discarded_total", "Tasks that a rejection policy dropped.",
        Kind::Counter(|it| it.stats.discarded)),
    family("pooltask_expired_total", "Tasks that waited longer than the queue timeout.",
        Kind::Counter(|it| it.stats.expired)),
    family("pooltask_rejected_total", "Tasks that the pool refused.",
        Kind::Counter(|it| it.stats.rejected)),
    family("pooltask_returned_total", "Tasks that a shutdown took out.",
        Kind::Counter(|it| it.stats.returned)),
    family("pooltask_caller_ran_total", "Tasks that their submitter ran.",
        Kind::Counter(|it| it.stats.caller_ran)),
    family("pooltask_skipped_total", "Ticks of periodic tasks that did not run.",
        Kind::Counter(|it| it.stats.skipped)),
    family("pooltask_other_panics_total", "Panics in hooks, handlers, wakers and destructors.",
        Kind::Counter(|it| it.stats.other_panics)),
    family("pooltask_wait_seconds", "The time from a task's submit to its start.",
        Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.wait))),
    family("pooltask_run_seconds", "The time from a task's start to its end.",
        Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.run))),
    family("pooltask_task_running", "Tasks of the type that have a thread.",
        Kind::Gauge(|it| it.stats.running as f64)),
    family("pooltask_task_queued", "Tasks of the type that wait, while a limit applies to it.",
        Kind::Gauge(|it| it.stats.queued as f64)),
    family("pooltask_task_completed_total", "Tasks of the type that ran and returned.",
        Kind::Counter(|it| it.stats.completed)),
    family("pooltask_task_failed_total", "Completed tasks of the type whose output was a failure.",
        Kind::Counter(|it| it.stats.failed)),
    family("pooltask_task_panicked_total", "Tasks of the type that ran and panicked.",
        Kind::Counter(|it| it.stats.panicked)),
    family("pooltask_task_rejected_total", "Tasks of the type that the pool refused.",
        Kind::Counter(|it| it.stats.rejected)),
    family("pooltask_task_discarded_total", "Tasks of the type that a rejection policy dropped.",
        Kind::Counter(|it| it.stats.discarded)),
    family("pooltask_task_expired_total", "Tasks of the type that outstayed the queue timeout.",
        Kind::Counter(|it| it.stats.expired)),
    family("pooltask_task_wait_seconds", "The time from the submit of a task of the type to its start.",
        Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.wait))),
    family("pooltask_task_run_seconds", "The time from the start of a task of the type to its end.",
        Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.run))),
];
