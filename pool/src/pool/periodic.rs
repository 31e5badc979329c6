//! Periodic tasks. Each run, or *tick*, is an ordinary timer that owns the task, and schedules the
//! next tick when it is dropped. So ticks cannot overlap, and the series goes on whether a tick
//! ran, panicked or expired.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, ptr};

use super::PoolRef;
use super::handle::{Cancel, Handle};
use super::rejected::{Cause, Rejected};
use crate::engine::Phase;
use crate::hooks::Outcome;
use crate::raw::cell::Kind;
use crate::stats::Event;
use crate::sync::{Moment, Mutex};
use crate::task::{Context, Label, Task, TaskMeta};
use crate::timer::KeepThread;

/// A task that runs again and again, until it is cancelled or its pool is shut down.
///
/// A run that panics is reported, and the series goes on. Dropping this lets it go on too, unless
/// [`cancel_on_drop`](Self::cancel_on_drop) was called.
pub struct Periodic {
    series: Arc<Series>,
    cancels_on_drop: bool,
}

impl Periodic {
    /// Ends the series. A run that has started is asked to stop, and no other starts.
    pub fn cancel(&self) -> Cancel {
        let tick = self.series.state.lock().tick.take();
        tick.map_or(Cancel::TooLate, |tick| tick.cancel())
    }

    /// Makes dropping this cancel the series.
    #[must_use = "dropping it cancels the series"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    /// Whether the series has ended, by a cancel or a shutdown. A last run may still be going.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.series.listing().is_none()
    }

    /// How many ticks did not run: they fell due while an earlier one was waiting or running, or
    /// the pool dropped them.
    #[must_use]
    pub fn skipped(&self) -> u64 {
        self.series.state.lock().skipped
    }
}

impl Drop for Periodic {
    fn drop(&mut self) {
        if self.cancels_on_drop {
            self.cancel();
        }
    }
}

impl fmt::Debug for Periodic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Periodic").field(&self.series.pool).field(&self.series.listing()).finish()
    }
}

/// How a periodic task stood when [`PoolRef::periodic`] listed it.
#[derive(Clone, Debug)]
pub struct PeriodicTask {
    label: Label,
    period: Period,
    due: Moment,
    last_outcome: Option<Outcome>,
}

impl PeriodicTask {
    /// The task's [label](PoolRef::with_label). Without one, a closure is labelled with the file
    /// and line that scheduled it, and a task type with its path.
    #[must_use]
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The period of a fixed rate, or the fixed delay.
    #[must_use]
    pub fn period(&self) -> Duration {
        self.period.length()
    }

    /// When the next run is due. During a run this is when that run was due, and so is in the past.
    /// `None` if the delay is too long ever to pass.
    #[must_use]
    pub fn next_run(&self) -> Option<Instant> {
        self.due.to_instant()
    }

    /// How the latest run ended, if any has.
    #[must_use]
    pub fn last_outcome(&self) -> Option<Outcome> {
        self.last_outcome
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Period {
    /// From one due time to the next.
    FixedRate(Duration),
    /// From the end of one run to the start of the next.
    FixedDelay(Duration),
}

impl Period {
    fn length(self) -> Duration {
        let (Self::FixedRate(period) | Self::FixedDelay(period)) = self;
        period
    }

    /// For a tick that was `due` and has ended `now`: when the next is due, and how many were
    /// missed in between.
    fn next(self, due: Moment, now: Moment) -> (Moment, u64) {
        let Self::FixedRate(period) = self else { return (now + self.length(), 0) };
        let (late, length) = (now.since(due).as_nanos(), period.as_nanos());
        // Neither is more than `late`, which fits a `u64`.
        let (missed, into_period) = ((late / length) as u64, (late % length) as u64);
        (now + (period - Duration::from_nanos(into_period)), missed)
    }
}

/// Runs a task without using it up: it runs a clone of a task type, or calls a `FnMut`.
type RunOnce<T> = fn(&mut T, &Context) -> <T as Task>::Output;

/// What the ticks of one periodic task share with its [`Periodic`].
struct Series {
    pool: PoolRef,
    /// The timers' lock may be taken under this one.
    state: Mutex<State>,
}

struct State {
    /// The latest tick, or `None` once the series has ended.
    tick: Option<Handle<Outcome>>,
    skipped: u64,
    listing: PeriodicTask,
}

/// A pool's series, by their addresses. Each takes itself out as it is dropped.
#[derive(Default)]
pub(super) struct LiveSeries(Mutex<BTreeMap<usize, Weak<Series>>>);

impl Drop for Series {
    fn drop(&mut self) {
        self.pool.shared.periodic.0.lock().remove(&ptr::from_ref(self).addr());
    }
}

impl Series {
    /// `None` once the series has finished.
    fn listing(&self) -> Option<PeriodicTask> {
        let (state, phase) = (self.state.lock(), self.pool.engine().phase());
        (state.tick.is_some() && phase == Phase::Running).then(|| state.listing.clone())
    }
}

/// What each tick passes on to the next.
struct Body<T: Task> {
    task: T,
    run: RunOnce<T>,
    meta: TaskMeta,
    series: Arc<Series>,
    _keep_thread: KeepThread,
}

struct Tick<T: Task> {
    /// `None` once it has been passed on to the next tick.
    body: Option<Body<T>>,
    due: Moment,
    /// `None` unless the tick has started.
    outcome: Option<Outcome>,
}

impl PoolRef {
    /// The periodic tasks that have not finished, in order of their labels.
    #[must_use]
    pub fn periodic(&self) -> Vec<PeriodicTask> {
        // The lock is released first, because dropping a series takes it.
        let all = Vec::from_iter(self.shared.periodic.0.lock().values().filter_map(Weak::upgrade));
        let mut tasks = Vec::from_iter(all.iter().filter_map(|series| series.listing()));
        tasks.sort_by(|a, b| a.label.cmp(&b.label));
        tasks
    }

    pub(super) fn send_periodic<T: Task>(
        &self,
        task: T,
        run: RunOnce<T>,
        first_delay: Duration,
        period: Period,
    ) -> Result<Periodic, Rejected<T>> {
        let mut meta = self.meta_of(&task, self.terms_of(&task));
        self.engine().callbacks().link_span(&mut meta);
        if period.length().is_zero() {
            return Err(self.refuse(task, &meta, Cause::ZeroPeriod));
        }
        let (label, now) = (meta.label_or(T::type_label), Moment::now());
        let due = now + first_delay;
        let listing = PeriodicTask { label, period, due, last_outcome: None };
        let state = Mutex::new(State { tick: None, skipped: 0, listing });
        let series = Arc::new(Series { pool: self.clone(), state });
        self.shared.periodic.0.lock().insert(Arc::as_ptr(&series).addr(), Arc::downgrade(&series));

        let _keep_thread = self.shared.timers.keep_thread();
        let body = Body { task, run, meta: meta.clone(), series: series.clone(), _keep_thread };
        // Held until the first tick's handle is stored, since that tick may end at once and replace it.
        let mut state = series.state.lock();
        match self.shared.timers.vacancy(false) {
            Ok(vacancy) => {
                let tick = Tick { body: Some(body), due, outcome: None };
                state.tick = Some(self.set_timer(vacancy, tick, meta, (now, due), Kind::Tick));
            }
            Err(refusal) => {
                drop(state);
                return Err(self.refuse(body.task, &meta, Cause::of(refusal, self.engine(), 0)));
            }
        }
        drop(state);
        Ok(Periodic { series, cancels_on_drop: false })
    }
}

impl<T: Task> Task for Tick<T> {
    type Output = Outcome;

    fn run(mut self, cx: &Context) -> Outcome {
        self.outcome = Some(Outcome::Panicked); // Unless the run returns.
        let output = self.body.as_mut().map(|body| (body.run)(&mut body.task, cx));
        let has_failed = output.as_ref().is_some_and(T::is_failure);
        *self.outcome.insert(if has_failed { Outcome::Failed } else { Outcome::Completed })
    }

    fn is_failure(outcome: &Outcome) -> bool {
        *outcome == Outcome::Failed
    }

    fn type_label() -> &'static str {
        T::type_label()
    }

    fn __type_path() -> &'static str {
        T::__type_path()
    }
}

impl<T: Task> Drop for Tick<T> {
    fn drop(&mut self) {
        let Some(mut body) = self.body.take() else { return };
        body.series.pool.engine().callbacks().link_span(&mut body.meta);
        let (series, meta) = (Arc::clone(&body.series), body.meta.clone());
        let (pool, now) = (&series.pool, Moment::now());

        let mut state = series.state.lock();
        let (due, missed) = state.listing.period.next(self.due, now);
        state.listing.due = due;
        state.listing.last_outcome = self.outcome.or(state.listing.last_outcome);
        // With no tick the series has been cancelled, and with no vacancy its pool is shut down.
        let ended = state.tick.take();
        let unscheduled = match ended.as_ref().map(|_| pool.shared.timers.vacancy(false)) {
            Some(Ok(vacancy)) => {
                let skipped = missed + u64::from(self.outcome.is_none());
                state.skipped += skipped;
                pool.engine().record(Event::Skipped(skipped));
                let tick = Self { body: Some(body), due, outcome: None };
                state.tick = Some(pool.set_timer(vacancy, tick, meta, (now, due), Kind::Tick));
                None
            }
            _ => Some((body, meta)),
        };
        drop(state);
        // `dispose` catches a destructor's panic, which would abort if this tick is unwinding from
        // a run that panicked.
        pool.engine().callbacks().dispose((ended, unscheduled));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_rate_keeps_its_phase_and_skips_what_it_missed() {
        let at = |millis| Moment::START + Duration::from_millis(millis);
        let period = Duration::from_millis(50);
        for (now, next, missed) in [(100, 150, 0), (149, 150, 0), (150, 200, 1), (1_110, 1_150, 20)]
        {
            assert_eq!(Period::FixedRate(period).next(at(100), at(now)), (at(next), missed));
            assert_eq!(Period::FixedDelay(period).next(at(100), at(now)), (at(now + 50), 0));
        }
        assert_eq!(Period::FixedRate(Duration::MAX).next(at(1), at(2)), (Moment::NEVER, 0));
    }
}
