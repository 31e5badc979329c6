//! What a shutdown left undone.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use pooltask_config::Escaped;

use crate::engine::{Phase, threads_at_work};
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::{Label, Task, Unstarted};

/// What [`Pools::shutdown`](crate::Pools::shutdown) left undone. It prints a line for each pool
/// that has something to report.
///
/// Tasks that are still in it when it is dropped go to their pool's [`on_dropped`](crate::Hooks::on_dropped)
/// hook, or else are dropped with a warning.
#[must_use = "it holds the tasks that never ran"]
pub struct ShutdownReport(pub(super) Vec<Leftovers>);

impl ShutdownReport {
    /// Whether every accepted task ran to its end. Ending a periodic task does not count against
    /// that; a one-shot timer that never fired does.
    #[must_use]
    pub fn is_clean(&self) -> bool {
        self.0.iter().all(Leftovers::is_clean)
    }

    /// Takes out the queued and scheduled tasks of one type, to store or to submit elsewhere.
    pub fn take<T: Task>(&mut self) -> Vec<T> {
        self.0
            .iter_mut()
            .flat_map(|pool| [&mut pool.queued, &mut pool.scheduled])
            .flat_map(Returned::take)
            .collect()
    }
}

impl Display for ShutdownReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_clean() { "every task finished" } else { "work was left" })?;
        for pool in self.0.iter().filter(|pool| !pool.is_clean() || pool.periodic > 0) {
            let parts = [
                pool.running.describe("running when cancelled"),
                pool.queued.labels().describe("queued"),
                pool.scheduled.labels().describe("scheduled"),
                (pool.periodic > 0).then(|| format!("{} periodic, now ended", pool.periodic)),
            ];
            let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
            write!(f, "\n  {}: {parts}", Escaped(pool.pool.name()))?;
        }
        Ok(())
    }
}

impl fmt::Debug for ShutdownReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "ShutdownReport({self})")
    }
}

/// One pool's part of a report.
pub(super) struct Leftovers {
    pub(super) pool: PoolRef,
    running: LabelCounts,
    queued: Returned,
    scheduled: Returned,
    periodic: usize,
}

impl Leftovers {
    pub(super) fn new(pool: PoolRef) -> Self {
        let (running, queued, scheduled) =
            (LabelCounts::default(), Returned::none(&pool), Returned::none(&pool));
        Self { pool, running, queued, scheduled, periodic: 0 }
    }

    /// [Closes](PoolRef::close) the pool, and keeps the timers that it gives up.
    pub(super) fn close(&mut self, phase: Phase, until: Moment) {
        let (one_shots, series) = self.pool.close(phase, until);
        self.scheduled.add(one_shots);
        self.periodic += series;
    }

    pub(super) fn note_running(&mut self) {
        self.running = LabelCounts::running_in(&self.pool);
    }

    pub(super) fn take_back_paused(&mut self) {
        self.queued.add(self.pool.engine().take_back_paused());
    }

    pub(super) fn take_back_queued(&mut self) {
        self.queued.add(self.pool.engine().take_back_queued());
    }

    fn is_clean(&self) -> bool {
        self.running.count + self.queued.count + self.scheduled.count == 0
    }
}

/// Tasks that were handed back. Reading millions of labels takes long, so that waits until it is asked for.
struct Returned {
    count: usize,
    tasks: RefCell<Unstarted>,
    labels: OnceCell<LabelCounts>,
}

impl Returned {
    fn none(pool: &PoolRef) -> Self {
        Self { count: 0, tasks: pool.hand_out(Unstarted::none()).into(), labels: OnceCell::new() }
    }

    fn add(&mut self, tasks: Unstarted) {
        self.count += tasks.len();
        self.tasks.get_mut().append(tasks);
    }

    fn labels(&self) -> &LabelCounts {
        self.labels.get_or_init(|| LabelCounts::of(self.tasks.borrow_mut().labels()))
    }

    fn take<T: Task>(&mut self) -> Vec<T> {
        // Counted first, since the report still prints the tasks that have been taken.
        self.labels();
        self.tasks.get_mut().take()
    }
}

/// Says what keeps a draining pool from terminating, if anything does.
pub(super) fn describe_workload(pool: &PoolRef) -> Option<String> {
    let (running, queued) = (LabelCounts::running_in(pool), pool.stats().queued);
    let is_stopping = (Phase::Shutdown..Phase::Terminated).contains(&pool.engine().phase());
    let mut text = match running.describe("running") {
        Some(running) => format!("has {running} and {queued} queued"),
        None if queued > 0 => format!("has {queued} queued"),
        None if is_stopping => {
            "is in its thread-locals' destructors, or its thread or termination hooks".to_owned()
        }
        None => return None,
    };
    // A rate may be why the drain is slow.
    let settings = pool.lock_settings();
    text.extend(settings.spec().rate().map(|rate| format!(", under rate = {rate}")));
    for task in settings.tasks() {
        let (name, rate) = (task.name(), task.limits().rate());
        text.extend(rate.map(|rate| format!(", under tasks.{name}.rate = {rate}")));
    }
    Some(format!("pool `{}` {text}", Escaped(pool.name())))
}

/// Some tasks, counted by label.
#[derive(Default)]
struct LabelCounts {
    /// May be more than the sum of `labels`, as a task counts as running just before its worker
    /// shows its label.
    count: usize,
    labels: BTreeMap<Label, usize>,
}

impl LabelCounts {
    /// There may be as many labels as tasks, so a line shows only this many.
    const SHOWN: usize = 5;

    fn of(labels: impl Iterator<Item = Label>) -> Self {
        let mut counts = Self::default();
        for label in labels {
            counts.count += 1;
            *counts.labels.entry(label).or_default() += 1;
        }
        counts
    }

    fn running_in(pool: &PoolRef) -> Self {
        let counts =
            Self::of(threads_at_work(pool.engine()).filter_map(|it| Some(it.running()?.label)));
        Self { count: counts.count.max(pool.stats().running), ..counts }
    }

    fn describe(&self, state: &str) -> Option<String> {
        let shown = self.labels.iter().take(Self::SHOWN);
        let mut labels =
            Vec::from_iter(shown.map(|(label, count)| format!("{count} x {}", Escaped(label))));
        if self.labels.len() > Self::SHOWN {
            labels.push("...".to_owned());
        }
        let labels =
            if labels.is_empty() { String::new() } else { format!(" ({})", labels.join(", ")) };
        (self.count > 0).then(|| format!("{} {state}{labels}", self.count))
    }
}
