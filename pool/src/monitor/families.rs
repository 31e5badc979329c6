//! The metrics' names and meanings, which every exporter shares.

use super::listing::Row;
use crate::{Histogram, RunState};

pub(super) struct Family {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) reading: Reading,
}

pub(super) enum Reading {
    Gauge(fn(&Row<'_>) -> f64),
    Counter(fn(&Row<'_>) -> u64),
    Histogram(for<'a> fn(&'a Row<'_>) -> Option<&'a Histogram>),
}

const fn gauge(name: &'static str, help: &'static str, read: fn(&Row<'_>) -> f64) -> Family {
    Family { name, help, reading: Reading::Gauge(read) }
}

const fn counter(name: &'static str, help: &'static str, read: fn(&Row<'_>) -> u64) -> Family {
    Family { name, help, reading: Reading::Counter(read) }
}

#[rustfmt::skip]
pub(super) const FAMILIES: &[Family] = &[
    gauge("pooltask_accepting", "1 until the pool begins to shut down.",
        |row| (row.state == RunState::Running).into()),
    gauge("pooltask_saturated", "1 while the threads and the queue are full.",
        |row| row.saturated.into()),
    gauge("pooltask_core_threads", "The core setting.",
        |row| row.settings.core() as f64),
    gauge("pooltask_max_threads", "The max setting.",
        |row| row.settings.max() as f64),
    gauge("pooltask_queue_capacity", "The bound of the queue, or infinity.",
        |row| row.settings.queue().bound().map_or(f64::INFINITY, |bound| bound as f64)),
    gauge("pooltask_threads", "Worker threads, busy or idle.",
        |row| row.stats.threads as f64),
    gauge("pooltask_largest_threads", "The most worker threads at once.",
        |row| row.stats.largest as f64),
    gauge("pooltask_running_tasks", "Tasks that have a thread.",
        |row| row.stats.running as f64),
    gauge("pooltask_queued_tasks", "Tasks that wait for a thread.",
        |row| row.stats.queued as f64),
    gauge("pooltask_scheduled_tasks", "Tasks that wait for their time.",
        |row| row.stats.scheduled as f64),
    counter("pooltask_submitted_total", "Tasks offered to the pool.",
        |row| row.stats.submitted),
    counter("pooltask_completed_total", "Tasks that ran and returned.",
        |row| row.stats.completed),
    counter("pooltask_panicked_total", "Tasks that ran and panicked.",
        |row| row.stats.panicked),
    counter("pooltask_cancelled_total", "Tasks cancelled before they started.",
        |row| row.stats.cancelled),
    counter("pooltask_discarded_total", "Tasks that a rejection policy dropped.",
        |row| row.stats.discarded),
    counter("pooltask_expired_total", "Tasks that waited longer than the queue timeout.",
        |row| row.stats.expired),
    counter("pooltask_rejected_total", "Tasks that the pool refused.",
        |row| row.stats.rejected),
    counter("pooltask_returned_total", "Tasks that a shutdown took out.",
        |row| row.stats.returned),
    counter("pooltask_caller_ran_total", "Tasks that their submitter ran.",
        |row| row.stats.caller_ran),
    counter("pooltask_skipped_total", "Ticks of periodic tasks that did not run.",
        |row| row.stats.skipped),
    counter("pooltask_other_panics_total", "Panics in hooks, handlers, wakers and destructors.",
        |row| row.stats.other_panics),
    Family {
        name: "pooltask_wait_seconds",
        help: "The time from a task's admission to its start.",
        reading: Reading::Histogram(|row| Some(&row.stats.timing.as_ref()?.wait)),
    },
    Family {
        name: "pooltask_run_seconds",
        help: "The time from a task's start to its end.",
        reading: Reading::Histogram(|row| Some(&row.stats.timing.as_ref()?.run)),
    },
];

/// Each `le` label with its cumulative count.
pub(super) fn buckets(histogram: &Histogram) -> impl Iterator<Item = (String, u64)> {
    let bounded =
        histogram.buckets().map(|(bound, count)| (bound.as_secs_f64().to_string(), count));
    bounded.chain([("+Inf".to_owned(), histogram.count())])
}
