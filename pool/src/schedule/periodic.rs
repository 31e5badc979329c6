//! Periodic tasks. Each tick is a one-shot that owns the task, and schedules the next tick when it
//! is dropped. So ticks cannot overlap, and the series goes on whatever becomes of one.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::engine::sync::Mutex;
use crate::engine::{Context, Envelope, Moment, Phase, Refusal, Task};
use crate::rejected::Cause;
use crate::shared::Shared;
use crate::submit::Parcel;
use crate::timer::Kind;
use crate::{Cancel, Handle, PoolRef, Rejected};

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
        self.series.end().map_or(Cancel::TooLate, |tick| tick.cancel())
    }

    /// Has the series cancelled when this is dropped.
    #[must_use = "dropping it cancels the series"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    /// Whether the series has ended, by a cancel or a shutdown. A last run may still be going.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.series.current.lock().is_none() || self.series.pool.engine.phase() > Phase::Running
    }

    /// How many ticks were missed because a run was late or long, or found no room in the pool.
    #[must_use]
    pub fn skipped(&self) -> u64 {
        self.series.skipped.load(Relaxed)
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
        f.debug_struct("Periodic")
            .field("pool", &self.series.pool.engine.name())
            .field("rhythm", &self.series.rhythm)
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rhythm {
    /// From one due time to the next.
    FixedRate(Duration),
    /// From the end of one run to the start of the next.
    FixedDelay(Duration),
}

impl Rhythm {
    fn period(self) -> Duration {
        let (Self::FixedRate(period) | Self::FixedDelay(period)) = self;
        period
    }

    /// When the tick after the one that was `due` is due, and how many between them were missed.
    fn next(self, due: Moment, now: Moment) -> (Moment, u64) {
        let Self::FixedRate(period) = self else { return (now + self.period(), 0) };
        let (late, length) = (now.since(due).as_nanos(), period.as_nanos());
        // Both fit, as `late` does.
        let (missed, into_period) = ((late / length) as u64, (late % length) as u64);
        (now + (period - Duration::from_nanos(into_period)), missed)
    }
}

/// A task, with a way to run it that does not use it up.
pub(crate) struct Recurring<T> {
    pub(crate) task: T,
    pub(crate) run: fn(&mut T, &Context),
    pub(crate) rhythm: Rhythm,
}

struct Series {
    pool: Arc<Shared>,
    rhythm: Rhythm,
    priority: i32,
    /// The latest tick, or `None` once the series has ended. The timers' lock may be taken under it.
    current: Mutex<Option<Handle<()>>>,
    skipped: AtomicU64,
}

impl Series {
    fn end(&self) -> Option<Handle<()>> {
        self.current.lock().take()
    }
}

struct Tick<T: Task> {
    /// `None` once it has moved on.
    baton: Option<Baton<T>>,
    due: Moment,
    has_run: bool,
}

/// What each tick passes to the next.
struct Baton<T> {
    task: T,
    run: fn(&mut T, &Context),
    envelope: Option<Arc<Envelope>>,
    series: Arc<Series>,
}

impl PoolRef {
    pub(crate) fn send_periodic<T: Task>(
        &self,
        Recurring { task, run, rhythm }: Recurring<T>,
        first_delay: Duration,
    ) -> Result<Periodic, Rejected<T>> {
        let parcel = self.wrap(task);
        if rhythm.period().is_zero() {
            return Err(self.refuse(parcel, Cause::ZeroPeriod));
        }
        let Parcel { task, priority, envelope } = parcel;
        let (pool, skipped) = (Arc::clone(&self.shared), AtomicU64::new(0));
        let series =
            Arc::new(Series { pool, rhythm, priority, current: Mutex::new(None), skipped });

        let baton = Baton { task, run, envelope, series: Arc::clone(&series) };
        let mut current = series.current.lock();
        let first = baton.schedule(Moment::after(first_delay)).map(|tick| *current = Some(tick));
        drop(current);
        first.map(|()| Periodic { series, cancels_on_drop: false }).map_err(|(baton, refusal)| {
            let parcel = Parcel { task: baton.task, priority, envelope: baton.envelope };
            self.refuse(parcel, Cause::of(refusal, self.engine()))
        })
    }
}

impl<T: Task> Baton<T> {
    /// The caller holds the series' lock until it has stored the handle, which the next tick replaces.
    fn schedule(self, due: Moment) -> Result<Handle<()>, (Self, Refusal)> {
        let (series, envelope) = (Arc::clone(&self.series), self.envelope.clone());
        let task = Tick { baton: Some(self), due, has_run: false };
        let parcel = Parcel { task, priority: series.priority, envelope };
        series.pool.schedule(parcel, due, Kind::Tick).map_err(|(mut parcel, refusal)| {
            (parcel.task.baton.take().expect("a new tick has the baton"), refusal)
        })
    }
}

impl<T: Task> Task for Tick<T> {
    type Output = ();

    fn run(mut self, cx: &Context) {
        self.has_run = true;
        if let Some(Baton { task, run, .. }) = &mut self.baton {
            run(task, cx);
        }
    }

    fn type_label() -> &'static str {
        T::type_label()
    }
}

impl<T: Task> Drop for Tick<T> {
    fn drop(&mut self) {
        let Some(baton) = self.baton.take() else { return };
        let series = Arc::clone(&baton.series);
        let engine = &series.pool.engine;
        let (due, missed) = series.rhythm.next(self.due, Moment::now());

        let mut current = series.current.lock();
        let ended = current.take();
        let next = match ended {
            Some(_) => baton.schedule(due).map_err(|(baton, _)| baton),
            None => Err(baton),
        };
        let unscheduled = next.map(|tick| {
            *current = Some(tick);
            let skipped = missed + u64::from(!self.has_run);
            series.skipped.fetch_add(skipped, Relaxed);
            engine.counters.skipped.fetch_add(skipped, Relaxed);
        });
        drop(current);
        // Contained, since a run that panicked is still unwinding.
        engine.faults.dispose((ended, unscheduled));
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
            assert_eq!(Rhythm::FixedRate(period).next(at(100), at(now)), (at(next), missed));
            assert_eq!(Rhythm::FixedDelay(period).next(at(100), at(now)), (at(now + 50), 0));
        }
        assert_eq!(Rhythm::FixedRate(Duration::MAX).next(at(1), at(2)), (Moment::NEVER, 0));
    }
}
