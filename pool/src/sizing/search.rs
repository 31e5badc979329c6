//! The search for a pool's size. It has no clock and no thread: [`Search::next_size`] is a function of its samples.
//!
//! The search measures the size in force, runs a *trial* of another size, and keeps the better. A trial that wins is
//! followed by a longer step the same way, and one that loses by a shorter step the other way. Once the steps are as
//! short as they get, the search rests between trials. Processor time only sets a ceiling, because a task that waits
//! for a contended lock looks just like one that more threads would help.
//!
//! A *step*, a *gain* and a *slowdown* are natural logarithms: of a ratio of sizes, of throughputs and of task times.

use std::f64::consts::LN_2;
use std::mem::take;

use super::reason::{Finding, Sizing};
use super::sample::{Sample, Tally, Usage};

/// What threads must earn: `x` times as many must give `x.powf(PRICE)` times the throughput.
const PRICE: f64 = 0.15;
/// About 15%. The longest step up is `LN_2`, since a longer one can bring a fragile downstream to a halt.
const SHORTEST_STEP: f64 = 0.14;
/// The least seconds in a round of measurement. A round also waits for as many tasks to end as there are threads.
const ROUND: f64 = 0.018;
/// A trial ends when its result is `SURE` standard errors from `PRICE`, or after `MOST_ROUNDS`.
const SURE: f64 = 2.5;
const MOST_ROUNDS: u32 = 12;
/// The rounds of rest after a trial of the shortest step that cost nothing.
const REST: f64 = 16.0;
/// A change in task time of about 35% means that the work has changed.
const SHIFT: f64 = 0.3;
/// The seconds without an ended task that make a stall. A pool that has been working gets `LONG_STALL`, since its
/// downstream may only have paused.
const STALL: f64 = 0.05;
const LONG_STALL: f64 = 0.25;
/// A task, or a round, is overdue after so many times the usual task time.
const OVERDUE: f64 = 8.0;

pub(super) struct Search {
    /// The size in force, and what has been found out about its neighbours.
    sizing: Sizing,
    /// The step of the trial in progress, or else of the next.
    step: f64,
    stage: Stage,
    /// The round in progress. The first round at a size is not counted, as its tasks began at the size before.
    round: Tally,
    is_settled: bool,
    /// The last round, and the sum of the rounds at this size.
    latest: Tally,
    measured: Tally,
    /// The variance of a round's slowdown, over what it would be if tasks ended at random.
    noise: f64,
    /// The seconds of backlog since a task ended, and how long tasks were taking then.
    stalled_for: f64,
    task_time: f64,
    usage: Usage,
}

#[derive(Clone, Copy)]
enum Stage {
    Rest { rounds_left: u32 },
    Trial(Trial),
}

#[derive(Clone, Copy)]
struct Trial {
    /// The size to beat, and what was measured there.
    base: usize,
    at_base: Tally,
    rounds: u32,
}

impl Search {
    /// A machine's worth of threads could already be too many for a downstream, and doubling is quick.
    pub(super) fn first_size(cpus: usize) -> usize {
        cpus.min(4)
    }

    pub(super) fn new(size: usize) -> Self {
        let (round, is_settled, latest, measured, stalled_for, task_time, usage) =
            Default::default();
        let (sizing, stage) = (Sizing::untried(size), Stage::Rest { rounds_left: 0 });
        Self {
            sizing,
            step: LN_2,
            stage,
            round,
            is_settled,
            latest,
            measured,
            noise: 0.5,
            stalled_for,
            task_time,
            usage,
        }
    }

    pub(super) fn sizing(&self) -> Sizing {
        Sizing { base: self.trial().map(|trial| trial.base), ..self.sizing }
    }

    pub(super) fn next_size(&mut self, sample: &Sample) -> usize {
        let tick = Tally::of(sample);
        (self.round, self.usage) = (self.round + tick, self.usage.followed_by(sample.usage));
        let is_waiting = sample.has_backlog && sample.ended == 0;
        self.stalled_for = if is_waiting { self.stalled_for + tick.seconds } else { 0.0 };
        if sample.ended > 0 {
            self.task_time = self.latest.task_time().max(self.round.task_time());
        }

        let (size, (ceiling, limit)) = (self.sizing.size, self.usage.ceiling(sample));
        let (is_full, bounds) = (self.round.ended >= size as f64, sample.least..=sample.most);
        let base = self.trial().map_or(size, |trial| trial.base);
        if size != sample.size || !bounds.contains(&size) || !bounds.contains(&base) {
            self.restart(sample.size.clamp(sample.least, sample.most), None);
        } else if size as f64 > ceiling as f64 * SHORTEST_STEP.exp() {
            self.restart(ceiling, Some(limit));
        } else if self.is_stalled() || self.is_clogged(sample) {
            self.end_stall(ceiling);
        } else if !self.is_settled && !(self.trial().is_none() && self.is_round_overdue(sample)) {
            if is_full {
                (self.is_settled, self.round) = (sample.busy <= size, Tally::default());
            }
        } else if is_full && self.round.seconds >= ROUND || self.is_round_overdue(sample) {
            self.end_round(sample);
        }
        self.sizing.size
    }

    fn trial(&self) -> Option<Trial> {
        if let Stage::Trial(trial) = self.stage { Some(trial) } else { None }
    }

    /// Whether no task has ended for so long that the running tasks may be waiting for queued ones.
    fn is_stalled(&self) -> bool {
        let has_worked = self.latest.ended > 0.0 && self.trial().is_none();
        let patience = if has_worked { LONG_STALL } else { STALL };
        self.stalled_for >= patience.max(4.0 * self.task_time)
    }

    fn end_stall(&mut self, ceiling: usize) {
        self.stalled_for = 0.0;
        if let Some(trial) = self.trial() {
            self.undo(trial, f64::NEG_INFINITY);
        } else if self.sizing.size < ceiling {
            // `measured` stays, so that the next round shows a slowdown if the stall was a downstream collapsing.
            self.sizing = Sizing {
                larger: Some(Finding::Stalled),
                ..Sizing::untried(ceiling.min(2 * self.sizing.size))
            };
        }
    }

    /// Whether rare, long tasks have gathered until they hold every thread. Trials are too short to see that coming.
    /// Unlike in a stall, most of the running tasks were already overdue when the last task ended.
    fn is_clogged(&self, sample: &Sample) -> bool {
        let usual = if self.measured.ended > 0.0 { self.measured } else { self.latest };
        let age = sample.age.as_secs_f64() - self.stalled_for;
        self.stalled_for >= ROUND / 2.0
            && age > ROUND.max(OVERDUE * usual.task_time())
            && usual.ended > 0.0
    }

    /// Whether tasks have slowed so much that there is no need to wait for a whole round of them.
    fn is_round_overdue(&self, sample: &Sample) -> bool {
        let limit = LONG_STALL.max(OVERDUE * self.latest.task_time());
        sample.ended > 0 && self.latest.ended > 0.0 && self.round.seconds > limit
    }

    fn end_round(&mut self, sample: &Sample) {
        let round = take(&mut self.round);
        if self.measured.ended > 0.0 {
            let (slowdown, variance) = round.slowdown_from(self.latest);
            // The cap keeps a change in the work from passing for noise.
            let seen = (slowdown * slowdown / variance).clamp(0.02, 0.5 + 6.0 * self.noise);
            self.noise += 0.1 * (seen - self.noise);
        }
        self.latest = round;
        match self.stage {
            Stage::Trial(trial) => {
                self.measured = self.measured + round;
                self.judge(Trial { rounds: trial.rounds + 1, ..trial }, sample);
            }
            Stage::Rest { rounds_left } if round.had_backlog => self.rest(rounds_left, sample),
            Stage::Rest { .. } => {}
        }
    }

    fn rest(&mut self, rounds_left: u32, sample: &Sample) {
        let (slowdown, error) = self.compare(self.latest, self.measured);
        if self.measured.ended > 0.0 && slowdown.abs() > SHIFT + SURE * error {
            // This step down would cure a downstream that slows as the square of its callers.
            self.step = if slowdown > 0.0 { -slowdown / 2.0 } else { LN_2 };
            self.measured = self.latest;
            return self.begin_trial(sample);
        }
        self.measured = self.measured.faded() + self.latest;
        match rounds_left.checked_sub(1) {
            Some(rounds_left) => self.stage = Stage::Rest { rounds_left },
            None => self.begin_trial(sample),
        }
    }

    /// The slowdown from `before` to `after`, and its standard error.
    fn compare(&self, after: Tally, before: Tally) -> (f64, f64) {
        let (slowdown, variance) = after.slowdown_from(before);
        (slowdown, (self.noise * variance).sqrt())
    }

    fn begin_trial(&mut self, sample: &Sample) {
        let (base, (ceiling, limit)) = (self.sizing.size, self.usage.ceiling(sample));
        let scaled = |step: f64| (base as f64 * step.exp()).round() as usize;
        let size = match self.step > 0.0 {
            true => scaled(self.step.max(SHORTEST_STEP)).max(base + 1).min(ceiling).max(base),
            false => scaled(self.step.min(-SHORTEST_STEP)).min(base - 1).max(sample.least),
        };
        if size != base {
            return self
                .resize(size, Stage::Trial(Trial { base, at_base: self.measured, rounds: 0 }));
        } else if self.step > 0.0 {
            self.sizing.larger = Some(limit);
        }
        self.stage = self.turn_back(0.0);
    }

    fn judge(&mut self, trial: Trial, sample: &Sample) {
        let (slowdown, error) = self.compare(self.measured, trial.at_base);
        let step = (self.sizing.size as f64 / trial.base as f64).ln();
        let (gain, profit) = (step - slowdown, (1.0 - PRICE) * step - slowdown);
        // Past four times the base's tasks, the error is nearly all the base's.
        let is_over =
            trial.rounds == MOST_ROUNDS || self.measured.succeeded > 4.0 * trial.at_base.succeeded;
        if profit.abs() < SURE * error && !is_over {
            self.stage = Stage::Trial(trial);
        } else if profit > 0.0 {
            self.sizing = Sizing::untried(self.sizing.size);
            self.sizing.note(trial.base, -gain);
            self.step = (2.0 * step).clamp(-LN_2, LN_2);
            self.begin_trial(sample);
        } else {
            self.undo(trial, gain);
        }
    }

    fn undo(&mut self, trial: Trial, gain: f64) {
        let (tried, rest) = (self.sizing.size, self.turn_back(1.0 - gain.min(0.0).exp()));
        self.resize(trial.base, rest);
        self.measured = trial.at_base;
        self.sizing.note(tried, gain);
    }

    /// Aims the next trial the other way. Returns the rest that is due after one that lost this share of throughput.
    fn turn_back(&mut self, loss: f64) -> Stage {
        let rounds = if self.step.abs() <= SHORTEST_STEP { REST * (1.0 + 3.0 * loss) } else { 0.0 };
        self.step = (self.step / -2.0).clamp(-LN_2, LN_2);
        // Halved for ever, the step would reach zero and lose its direction.
        self.step = self.step.abs().max(SHORTEST_STEP).copysign(self.step);
        Stage::Rest { rounds_left: rounds as u32 }
    }

    fn restart(&mut self, size: usize, why: Option<Finding>) {
        self.sizing = Sizing { larger: why, ..Sizing::untried(size) };
        self.resize(size, Stage::Rest { rounds_left: 0 });
    }

    fn resize(&mut self, size: usize, stage: Stage) {
        (self.sizing.size, self.stage, self.is_settled) = (size, stage, false);
        (self.round, self.measured, self.stalled_for) = Default::default();
    }
}
