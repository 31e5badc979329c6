//! The search for a pool's size. It has no clock and no thread: [`Search::next_size`] is a function of its samples.
//!
//! The search measures the size in force, runs a *trial* of another size, and keeps the better. A trial that wins is
//! followed by a longer step the same way, and one that loses by a shorter step the other way. Once the steps are as
//! short as they get, the search rests between trials. Processor time only sets a ceiling, because a task that waits
//! for a contended lock looks just like one that more threads would help.
//!
//! Samples are summed into *rounds*, and sizes are compared a round at a time. A *step*, a *gain* and a *slowdown*
//! are natural logarithms: of a ratio of sizes, of throughputs and of task times. By Little's law,
//! `gain = step - slowdown`.

use std::f64::consts::LN_2;
use std::mem::take;

use super::reason::{Finding, Findings, Sizing};
use super::sample::{Sample, Tally, Usage};

/// What threads must earn: `x` times as many must give `x.powf(PRICE)` times the throughput.
const PRICE: f64 = 0.15;
/// About 15%. The longest step up is `LN_2`, since a longer one can bring a fragile downstream to a halt.
const SHORTEST_STEP: f64 = 0.14;
/// The least seconds in a round of measurement. A round also waits for as many tasks to end as there are threads.
const ROUND: f64 = 0.018;
/// A trial ends when its gain is `SURE` standard errors above or below what `PRICE` asks, or after `MOST_ROUNDS`.
const SURE: f64 = 2.5;
const MOST_ROUNDS: u32 = 12;
/// The rounds of rest after a trial of the shortest step has lost. `turn_back` adds more if throughput fell.
const REST: f64 = 16.0;
/// A change in task time of about 35% means that the work has changed.
const SHIFT: f64 = 0.3;
/// The seconds without an ended task that make a stall. A pool that has been working gets `LONG_STALL`, since its
/// downstream may only have paused.
const STALL: f64 = 0.05;
const LONG_STALL: f64 = 0.25;
/// A task, or a round, is overdue after `OVERDUE` times the usual task time.
const OVERDUE: f64 = 8.0;

#[derive(Default)]
pub(super) struct Search {
    size: usize,
    findings: Findings,
    /// During a trial: the size to beat, and what was measured there.
    base: Option<(usize, Tally)>,
    /// The step of the trial in progress, or else of the next.
    step: f64,
    /// The rounds until the trial, or else the rest, is over.
    rounds_left: u32,
    /// The round in progress.
    round: Tally,
    /// Whether rounds count yet. The first at a size is thrown away, as its tasks began at the size before.
    is_settled: bool,
    /// The last round, and the sum of the rounds at this size.
    latest: Tally,
    measured: Tally,
    /// The variance of the slowdown from one round to the next, as a multiple of a Poisson process's variance.
    noise: f64,
    /// The seconds of backlog since a task ended, and how long tasks were taking then.
    stalled_for: f64,
    task_time: f64,
    usage: Usage,
}

impl Search {
    /// A machine's worth of threads could already be too many for a downstream, and doubling is quick.
    pub(super) fn first_size(cpus: usize) -> usize {
        cpus.min(4)
    }

    pub(super) fn new(size: usize) -> Self {
        Self { size, step: LN_2, noise: 0.5, ..Self::default() }
    }

    pub(super) fn sizing(&self) -> Sizing {
        Sizing { size: self.size, base: self.base.map(|base| base.0), findings: self.findings }
    }

    pub(super) fn next_size(&mut self, sample: &Sample) -> usize {
        self.record(sample);
        let (bounds, (ceiling, limit)) = (sample.least..=sample.most, self.usage.ceiling(sample));
        let sizes = [self.size, self.base.map_or(self.size, |base| base.0)];
        let is_round_full = self.round.ended >= self.size as f64;
        // Tasks have slowed so much that there is no need to wait for a whole round of them.
        let is_overdue = sample.ended > 0
            && self.latest.ended > 0.0
            && self.round.seconds > LONG_STALL.max(OVERDUE * self.latest.task_time());

        if self.size != sample.size || !sizes.iter().all(|size| bounds.contains(size)) {
            self.restart(sample.size.clamp(sample.least, sample.most), None);
        } else if self.size as f64 > ceiling as f64 * SHORTEST_STEP.exp() {
            self.restart(ceiling, limit);
        } else if self.is_stalled() || self.is_clogged(sample) {
            self.end_stall(ceiling);
        } else if is_overdue && (self.is_settled || self.base.is_none()) {
            self.end_round(sample);
        } else if is_round_full && !self.is_settled {
            (self.is_settled, self.round) = (sample.busy <= self.size, Tally::default());
        } else if is_round_full && self.round.seconds >= ROUND {
            self.end_round(sample);
        }
        self.size
    }

    fn record(&mut self, sample: &Sample) {
        let tick = Tally::of(sample);
        self.round.add(1.0, tick);
        sample.usage.inspect(|&usage| self.usage.add(0.8, usage));
        let is_waiting = sample.has_backlog && sample.ended == 0;
        self.stalled_for = if is_waiting { self.stalled_for + tick.seconds } else { 0.0 };
        if sample.ended > 0 {
            self.task_time = self.latest.task_time().max(self.round.task_time());
        }
    }

    /// Whether no task has ended for so long that the running tasks may be waiting for queued ones.
    fn is_stalled(&self) -> bool {
        let has_worked = self.latest.ended > 0.0 && self.base.is_none();
        let patience = if has_worked { LONG_STALL } else { STALL };
        self.stalled_for >= patience.max(4.0 * self.task_time)
    }

    /// Whether rare, long tasks have gathered until they hold every thread. Trials are too short to see that coming.
    /// Unlike in a stall, most of the running tasks were already overdue when the last task ended.
    fn is_clogged(&self, sample: &Sample) -> bool {
        let usual = if self.measured.ended > 0.0 { self.measured } else { self.latest };
        let overdue_at = ROUND.max(OVERDUE * usual.task_time()) + self.stalled_for;
        usual.ended > 0.0
            && self.stalled_for >= ROUND / 2.0
            && sample.age.as_secs_f64() > overdue_at
    }

    /// A trial may have caused the stall, so it is undone before the size is doubled.
    fn end_stall(&mut self, ceiling: usize) {
        self.stalled_for = 0.0;
        if let Some(base) = self.base {
            self.undo(base, f64::NEG_INFINITY);
        } else if self.size < ceiling {
            // `measured` stays, so that the next round shows a slowdown if the stall was a downstream collapsing.
            self.size = ceiling.min(2 * self.size);
            self.findings = Findings::only(Some(Finding::Stalled));
        }
    }

    fn end_round(&mut self, sample: &Sample) {
        let round = take(&mut self.round);
        if self.measured.ended > 0.0 {
            let (slowdown, variance) = round.slowdown_from(self.latest);
            // The cap keeps a change in the work from passing for noise.
            let seen = (slowdown * slowdown / variance).clamp(0.02, 0.5 + 6.0 * self.noise);
            self.noise += 0.1 * (seen - self.noise);
        }
        (self.latest, self.rounds_left) = (round, self.rounds_left.saturating_sub(1));
        match self.base {
            // Fewer threads do not make a task slower, so the work has changed since `at_base`.
            Some((base, at_base)) if self.size < base && self.shift_from(at_base) > 0.0 => {
                (self.base, self.measured) = (None, at_base);
                self.rest(sample);
            }
            Some(base) => self.judge(base, sample),
            None if round.backlog_seconds > 0.0 => self.rest(sample),
            None => {}
        }
    }

    /// Takes in a round between trials. A shift in task time ends the rest early.
    fn rest(&mut self, sample: &Sample) {
        let slowdown = self.shift_from(self.measured);
        if slowdown != 0.0 {
            // This step down would cure a downstream that slows as the square of its callers.
            self.step = if slowdown > 0.0 { -slowdown / 2.0 } else { LN_2 };
            (self.measured, self.rounds_left) = Default::default();
        }
        self.measured.add(0.95, self.latest);
        if self.rounds_left == 0 {
            self.begin_trial(sample);
        }
    }

    /// The slowdown of the latest round, if it is so far from zero that the work must have changed. Otherwise zero.
    fn shift_from(&self, before: Tally) -> f64 {
        let (slowdown, variance) = self.latest.slowdown_from(before);
        let is_shift = before.ended > 0.0 && slowdown.abs() > SHIFT.hypot(self.doubt(variance));
        if is_shift { slowdown } else { 0.0 }
    }

    /// The largest slowdown that chance could explain, given the `variance` from [`Tally::slowdown_from`].
    fn doubt(&self, variance: f64) -> f64 {
        SURE * (self.noise * variance).sqrt()
    }

    fn begin_trial(&mut self, sample: &Sample) {
        let (base, (ceiling, limit)) = (self.size, self.usage.ceiling(sample));
        let scaled = (base as f64 * self.step.exp()).round() as usize;
        let size = match self.step > 0.0 {
            true => scaled.max(base + 1).min(ceiling).max(base),
            false => scaled.min(base - 1).max(sample.least),
        };
        if size != base {
            (self.base, self.rounds_left) = (Some((base, self.measured)), MOST_ROUNDS);
            return self.resize(size);
        } else if self.step > 0.0 {
            self.findings.larger = limit;
        }
        self.turn_back(0.0);
    }

    /// Takes in a round of the trial, and ends the trial if its result is known.
    fn judge(&mut self, (base, at_base): (usize, Tally), sample: &Sample) {
        self.measured.add(1.0, self.latest);
        let (slowdown, variance) = self.measured.slowdown_from(at_base);
        let full_step = (self.size as f64 / base as f64).ln();
        // Threads that had no task give no throughput, so the step counts only as far as the number of busy workers
        // changed. Half always counts, or trials would be decided by chance where a backlog comes and goes.
        let busy_step = (self.measured.busy() / at_base.busy()).ln();
        let step = full_step * (busy_step / full_step).clamp(0.5, 1.0);
        let (gain, profit) = (step - slowdown, (1.0 - PRICE) * step - slowdown);
        // Once the trial has seen four times as many tasks as the base did, more would hardly reduce the error.
        let is_over = self.rounds_left == 0 || self.measured.succeeded > 4.0 * at_base.succeeded;
        let is_decided = is_over || profit.abs() > self.doubt(variance);
        if is_decided && profit > 0.0 {
            (self.base, self.findings, self.rounds_left) = Default::default();
            self.note(base, -gain);
            self.aim(2.0 * full_step);
            if self.latest.backlog_seconds > 0.0 {
                self.begin_trial(sample);
            }
        } else if is_decided {
            self.undo((base, at_base), gain);
        }
    }

    fn undo(&mut self, (base, at_base): (usize, Tally), gain: f64) {
        let tried = self.size;
        self.resize(base);
        (self.base, self.measured) = (None, at_base);
        self.note(tried, gain);
        self.turn_back(1.0 - gain.min(0.0).exp());
    }

    fn note(&mut self, other_size: usize, gain: f64) {
        let Findings { larger, smaller } = &mut self.findings;
        let side = if other_size > self.size { larger } else { smaller };
        *side = Some(Finding::Tried(other_size, 100.0 * gain.exp_m1()));
    }

    /// Aims the next trial the other way. The more throughput the last one lost, the longer the rest before it.
    fn turn_back(&mut self, loss: f64) {
        let is_shortest = self.step.abs() <= SHORTEST_STEP;
        self.rounds_left = if is_shortest { (REST * (1.0 + 3.0 * loss)) as u32 } else { 0 };
        self.aim(self.step / -2.0);
    }

    fn aim(&mut self, step: f64) {
        self.step = step.abs().clamp(SHORTEST_STEP, LN_2).copysign(step);
    }

    /// Drops the trial and the findings, when something other than a trial has set the size.
    fn restart(&mut self, size: usize, why: Option<Finding>) {
        (self.base, self.rounds_left, self.findings) = (None, 0, Findings::only(why));
        self.resize(size);
    }

    fn resize(&mut self, size: usize) {
        self.size = size;
        (self.round, self.is_settled, self.measured, self.stalled_for) = Default::default();
    }
}
