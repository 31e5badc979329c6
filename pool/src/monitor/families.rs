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
    /// A task type's series are in families of their own, so that a sum over a pool's counts no task twice.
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

const fn gauge(
    name: &'static str,
    help: &'static str,
    read: fn(&Subject<'_>) -> f64,
) -> MetricFamily {
    MetricFamily { name, help, kind: Kind::Gauge(read) }
}

const fn counter(
    name: &'static str,
    help: &'static str,
    read: fn(&Subject<'_>) -> u64,
) -> MetricFamily {
    MetricFamily { name, help, kind: Kind::Counter(read) }
}

#[rustfmt::skip]
pub(super) const FAMILIES: &[MetricFamily] = &[
    gauge("pooltask_accepting", "1 until the pool begins to shut down.",
        |it| (it.pool.state == RunState::Running).into()),
    gauge("pooltask_saturated", "1 while the threads and the queue are full.",
        |it| it.pool.saturated.into()),
    gauge("pooltask_paused", "1 while the pool is paused.",
        |it| it.pool.settings.paused().into()),
    gauge("pooltask_core_threads", "The core setting.",
        |it| it.pool.settings.core() as f64),
    gauge("pooltask_max_threads", "The max setting.",
        |it| it.pool.settings.max() as f64),
    gauge("pooltask_queue_capacity", "The bound of the queue, or infinity.",
        |it| it.pool.settings.queue().bound().map_or(f64::INFINITY, |bound| bound as f64)),
    gauge("pooltask_threads", "Worker threads, busy or idle.",
        |it| it.stats.threads as f64),
    gauge("pooltask_size", "How many tasks may run at once: max, or what auto has chosen.",
        |it| it.stats.size as f64),
    gauge("pooltask_exiting_threads", "Retired threads that have yet to go.",
        |it| it.stats.exiting as f64),
    gauge("pooltask_largest_threads", "The most worker threads at once.",
        |it| it.stats.largest as f64),
    gauge("pooltask_running_tasks", "Tasks that have a thread.",
        |it| it.stats.running as f64),
    gauge("pooltask_queued_tasks", "Tasks that wait for a thread, for their key or for a limit.",
        |it| it.stats.queued as f64),
    gauge("pooltask_waiting_tasks", "Tasks that wait for room.",
        |it| it.stats.waiting as f64),
    gauge("pooltask_scheduled_tasks", "Tasks that wait for their time.",
        |it| it.stats.scheduled as f64),
    gauge("pooltask_weight", "The sum of the unfinished tasks' weights.",
        |it| it.stats.weight as f64),
    gauge("pooltask_max_weight", "The max_weight setting, or infinity.",
        |it| it.pool.settings.max_weight().map_or(f64::INFINITY, |bound| bound as f64)),
    counter("pooltask_submitted_total", "Tasks offered to the pool.",
        |it| it.stats.submitted),
    counter("pooltask_completed_total", "Tasks that ran and returned.",
        |it| it.stats.completed),
    counter("pooltask_failed_total", "Completed tasks whose output was a failure.",
        |it| it.stats.failed),
    counter("pooltask_overran_total", "Tasks that ran for the whole of the run timeout.",
        |it| it.stats.overran),
    counter("pooltask_panicked_total", "Tasks that ran and panicked.",
        |it| it.stats.panicked),
    counter("pooltask_cancelled_total", "Tasks cancelled before they started.",
        |it| it.stats.cancelled),
    counter("pooltask_discarded_total", "Tasks that a rejection policy dropped.",
        |it| it.stats.discarded),
    counter("pooltask_expired_total", "Tasks that waited longer than the queue timeout.",
        |it| it.stats.expired),
    counter("pooltask_rejected_total", "Tasks that the pool refused.",
        |it| it.stats.rejected),
    counter("pooltask_returned_total", "Tasks that a shutdown took out.",
        |it| it.stats.returned),
    counter("pooltask_caller_ran_total", "Tasks that their submitter ran.",
        |it| it.stats.caller_ran),
    counter("pooltask_skipped_total", "Ticks of periodic tasks that did not run.",
        |it| it.stats.skipped),
    counter("pooltask_other_panics_total", "Panics in hooks, handlers, wakers and destructors.",
        |it| it.stats.other_panics),
    MetricFamily {
        name: "pooltask_wait_seconds",
        help: "The time from a task's submit to its start.",
        kind: Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.wait)),
    },
    MetricFamily {
        name: "pooltask_run_seconds",
        help: "The time from a task's start to its end.",
        kind: Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.run)),
    },
    gauge("pooltask_task_running", "Tasks of the type that have a thread.",
        |it| it.stats.running as f64),
    gauge("pooltask_task_queued", "Tasks of the type that wait, while a limit applies to it.",
        |it| it.stats.queued as f64),
    counter("pooltask_task_completed_total", "Tasks of the type that ran and returned.",
        |it| it.stats.completed),
    counter("pooltask_task_failed_total", "Completed tasks of the type whose output was a failure.",
        |it| it.stats.failed),
    counter("pooltask_task_panicked_total", "Tasks of the type that ran and panicked.",
        |it| it.stats.panicked),
    counter("pooltask_task_rejected_total", "Tasks of the type that the pool refused.",
        |it| it.stats.rejected),
    counter("pooltask_task_discarded_total", "Tasks of the type that a rejection policy dropped.",
        |it| it.stats.discarded),
    counter("pooltask_task_expired_total", "Tasks of the type that outstayed the queue timeout.",
        |it| it.stats.expired),
    MetricFamily {
        name: "pooltask_task_wait_seconds",
        help: "The time from the submit of a task of the type to its start.",
        kind: Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.wait)),
    },
    MetricFamily {
        name: "pooltask_task_run_seconds",
        help: "The time from the start of a task of the type to its end.",
        kind: Kind::Histogram(|it| Some(&it.stats.timing.as_ref()?.run)),
    },
];
