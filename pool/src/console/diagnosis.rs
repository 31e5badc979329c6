//! What is wrong with a pool now, in words. A `Monitor` says so only once trouble has lasted.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::sample::{Millis, Sample, Samples};
use crate::{ActiveTask, Key, PoolRef, RunState};

/// Rates are taken over this time, so a pool is shown as healthy this long after it has recovered.
const RECENT: Millis = 5_000;
const STALLED_AFTER: Millis = 10_000;
const SLOW_AFTER: Duration = Duration::from_secs(60);
const MOST_HOLDERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Severity {
    /// Work is being lost, or is not being done.
    Critical,
    Warning,
    /// Somebody chose this.
    Notice,
}

#[derive(Serialize)]
struct Finding {
    severity: Severity,
    text: String,
}

/// The running tasks that have one label.
#[derive(Serialize)]
struct Holder {
    label: String,
    running: usize,
}

#[derive(Default, Serialize)]
pub(super) struct Diagnosis {
    /// The worst comes first.
    findings: Vec<Finding>,
    /// The labels that hold the most threads.
    holders: Vec<Holder>,
    running: usize,
    size: usize,
    queued: usize,
    queue_bound: Option<usize>,
    ended_per_second: f64,
    lost_per_second: f64,
}

impl Diagnosis {
    pub(super) fn of(pool: &PoolRef, samples: &Samples, time: Millis) -> Self {
        let [now, recent, earlier] =
            [0, RECENT, STALLED_AFTER].map(|ago| samples.at(time.saturating_sub(ago)));
        let seconds = (now.time - recent.time).max(1_000) as f64 / 1_000.0;
        let added = |total: fn(&Sample) -> u64| total(&now).saturating_sub(total(&recent));
        let (spec, active) = (pool.spec(), pool.active());

        let mut findings = Vec::new();
        let mut find = |severity, text: String| findings.push(Finding { severity, text });
        let losses = [
            ("Rejecting", added(|it| it.rejected)),
            ("Discarding", added(|it| it.discarded)),
            ("Expiring", added(|it| it.expired)),
        ];
        for (verb, count) in losses.into_iter().filter(|&(_, count)| count > 0) {
            find(Severity::Critical, format!("{verb} {}", per_second(count as f64 / seconds)));
        }
        // If a thread is free or none has started, a limit holds the queued tasks, as somebody meant it to.
        let is_backed_up =
            |it: Sample| it.queued > 0 && it.running >= it.size.min(it.threads).max(1);
        if is_backed_up(earlier)
            && is_backed_up(now)
            && now.time - earlier.time >= STALLED_AFTER
            && now.ended() == earlier.ended()
            && !spec.paused()
        {
            find(
                Severity::Critical,
                format!("No task has ended for over {} s", STALLED_AFTER / 1_000),
            );
        }
        if let count @ 1.. = added(|it| it.caller_ran) {
            find(Severity::Warning, format!("Callers run {}", per_second(count as f64 / seconds)));
        }
        if pool.is_saturated() {
            find(Severity::Warning, "No room for another task".to_owned());
        }
        if now.waiting > 0 {
            find(Severity::Warning, format!("{} waiting for room", now.waiting));
        }
        if let (failed @ 1.., ended) = (added(|it| it.failed), added(Sample::ended))
            && failed * 10 >= ended
        {
            find(Severity::Warning, format!("{}% of tasks fail", 100 * failed / ended.max(failed)));
        }
        if let Some(age) = active.first().map(ActiveTask::age).filter(|&age| age >= SLOW_AFTER) {
            find(Severity::Warning, format!("A task has run for {} min", age.as_secs() / 60));
        }
        if spec.paused() {
            find(Severity::Notice, "Paused".to_owned());
        }
        // An explanation costs too much to make every second for each of a thousand idle instances.
        if now.queued > 0 {
            paused_types(pool).for_each(|name| find(Severity::Notice, format!("Paused: {name}")));
        }
        if pool.state() != RunState::Running {
            find(Severity::Notice, "Shut down".to_owned());
        }

        Self {
            findings,
            holders: holders(&active),
            running: now.running,
            size: now.size,
            queued: now.queued,
            queue_bound: spec.queue().bound(),
            ended_per_second: added(Sample::ended) as f64 / seconds,
            lost_per_second: added(Sample::lost) as f64 / seconds,
        }
    }
}

fn per_second(rate: f64) -> String {
    format!("{rate:.*} tasks a second", usize::from(rate < 10.0))
}

fn paused_types(pool: &PoolRef) -> impl Iterator<Item = String> {
    let types = pool.explain().tasks.into_iter();
    let paused =
        types.filter(|it| it.keys.iter().any(|it| it.key == Key::Paused && it.value == "true"));
    paused.map(|it| it.name)
}

fn holders(active: &[ActiveTask]) -> Vec<Holder> {
    let mut counts = BTreeMap::new();
    active.iter().for_each(|task| *counts.entry(task.label()).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, running)| Reverse(running));
    let most = counts.into_iter().take(MOST_HOLDERS);
    most.map(|(label, running)| Holder { label: label.to_owned(), running }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ThreadPool;

    /// The findings after 20 seconds with these figures.
    fn findings(figures: impl Fn(u64) -> Sample) -> Vec<String> {
        let (pool, mut samples) = (ThreadPool::builder("db").build().unwrap(), Samples::default());
        for second in 0..=20 {
            samples.push(Sample { time: second * 1_000, size: 2, ..figures(second) });
        }
        Diagnosis::of(&pool, &samples, 20_000).findings.into_iter().map(|it| it.text).collect()
    }

    #[test]
    fn a_queue_that_stands_still_is_a_stall_only_if_tasks_hold_every_thread() {
        let with = |threads, running| {
            findings(|_| Sample { threads, running, queued: 1, ..Sample::default() })
        };
        assert_eq!(with(2, 2), ["No task has ended for over 10 s"]);
        assert!(with(2, 1).is_empty() && with(0, 0).is_empty());
    }

    #[test]
    fn expiry_and_tasks_that_callers_run_are_findings_though_the_pool_has_room() {
        let expiring = findings(|second| Sample { expired: 30 * second, ..Sample::default() });
        assert_eq!(expiring, ["Expiring 30 tasks a second"]);
        let overflowing = findings(|second| Sample { caller_ran: 3 * second, ..Sample::default() });
        assert_eq!(overflowing, ["Callers run 3.0 tasks a second"]);
    }
}
