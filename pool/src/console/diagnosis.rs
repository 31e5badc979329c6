//! What is wrong with a pool now, in words. A `Monitor` says so only once trouble has lasted.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::sample::{Millis, Sample, Samples};
use crate::{ActiveTask, PoolRef, RunState};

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
        let is_backed_up = |it: Sample| it.queued > 0 && it.running >= it.size.min(it.threads);
        if is_backed_up(earlier)
            && is_backed_up(now)
            && now.time - earlier.time >= STALLED_AFTER
            && now.ended() == earlier.ended()
            && !spec.paused()
        {
            find(Severity::Critical, format!("No task has ended for {} s", STALLED_AFTER / 1_000));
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

fn holders(active: &[ActiveTask]) -> Vec<Holder> {
    let mut counts = BTreeMap::new();
    active.iter().for_each(|task| *counts.entry(task.label()).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, running)| Reverse(running));
    let most = counts.into_iter().take(MOST_HOLDERS);
    most.map(|(label, running)| Holder { label: label.to_owned(), running }).collect()
}
