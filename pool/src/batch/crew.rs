//! The consumer's side of a batch's runners: hiring them, waiting for them, and standing in for them.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::engine::{Batch, Engine, JoinFrame, Need, Order, Watch};
use crate::pool::{Hire, Hiring, PoolRef};
use crate::sync::Moment;
use crate::task::{JoinError, Removal};

/// How long a reluctant worker leaves the items to runners that are on their way.
const HEAD_START: Duration = Duration::from_millis(1);

/// When the pool's own worker runs items of the batch that it waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Helping {
    Eager,
    /// Only if no other thread could, since an item may outlast the deadline or the winner.
    Reluctant,
}

pub(super) struct Crew {
    pool: PoolRef,
    batch: Arc<Batch>,
    hiring: Hiring,
    helping: Helping,
    /// When the runners' head start ends, once it has begun.
    helps_from: Option<Moment>,
    /// Whether the pool has refused a runner or its thread, so that only the threads that it has are worth filling.
    was_refused: bool,
    /// Whether there were items and no runner, at the last try to hire one.
    is_stranded: bool,
}

impl Crew {
    pub(super) fn new(pool: &PoolRef, order: Order, helping: Helping) -> Self {
        let batch = pool.engine().open_batch(order);
        let (pool, hiring) = (pool.clone(), Hiring::new(pool, &batch));
        Self {
            pool,
            batch,
            hiring,
            helping,
            helps_from: None,
            was_refused: false,
            is_stranded: false,
        }
    }

    #[inline]
    pub(super) fn pool(&self) -> &PoolRef {
        &self.pool
    }

    #[inline]
    pub(super) fn engine(&self) -> &Arc<Engine> {
        self.pool.engine()
    }

    #[inline]
    pub(super) fn batch(&self) -> &Batch {
        &self.batch
    }

    #[inline]
    pub(super) fn is_stranded(&self) -> bool {
        self.is_stranded
    }

    /// Hires the runners that the items call for, as far as there is room now. `threads` is the pool's `max`.
    #[inline]
    pub(super) fn top_up(&mut self, threads: usize) {
        if self.batch.runners() < threads || self.is_stranded {
            self.hire_what_fits();
        }
    }

    /// Returns whether another runner is wanted.
    fn hire_what_fits(&mut self) -> bool {
        while self.wants_runner() {
            let Some(hire) = self.hiring.try_hire() else {
                self.is_stranded = self.batch.runners() == 0;
                return true;
            };
            let is_refused = matches!(hire, Hire::Refused(_));
            self.settle(hire);
            if is_refused {
                break;
            }
        }
        self.is_stranded = false;
        false
    }

    fn wants_runner(&self) -> bool {
        let is_own = self.engine().id().owns_current_thread();
        let threads = match self.was_refused {
            true => self.engine().threads().max(1),
            false => self.engine().spec().limits().max(),
        };
        let most = threads - usize::from(is_own);
        self.batch.runners() < most && {
            let staff = self.batch.staff(most);
            staff.runners < staff.active + staff.unstarted && !staff.is_cancelled
        }
    }

    fn settle(&mut self, hire: Hire) {
        let engine = self.pool.engine();
        match hire {
            Hire::Made => {}
            Hire::MadeWithoutThread => self.was_refused = true,
            Hire::Lapsed => _ = engine.expire_items(&self.batch),
            Hire::Refused(refusal) => {
                self.was_refused = true;
                if self.batch.runners() == 0 && !engine.id().owns_current_thread() {
                    let why = Removal::Refused(refusal.reason());
                    engine.remove_listed(&self.batch, why, || why.error());
                }
            }
        }
    }

    /// Waits until `has_come`, or at most until `until`, and may return sooner. `deadline` is the batch's.
    pub(super) fn wait(
        &mut self,
        watch: Watch,
        (until, deadline): (Moment, Moment),
        has_come: impl Fn() -> bool,
    ) {
        let is_short_of_runners = self.hire_what_fits();
        let (engine, batch) = (Arc::clone(self.engine()), Arc::clone(&self.batch));
        let (mut until, mut need) = (until.min(engine.expire_items(&batch)), Need::Result);
        if engine.id().owns_current_thread() && batch.staff(1).unstarted > 0 {
            match (self.time_to_help(), JoinFrame::enter()) {
                (Some(later), _) => until = until.min(later),
                (None, Some(_frame)) => return self.help(deadline, has_come),
                (None, None) => need = Need::DeepResult,
            }
        }
        let max = engine.spec().limits().max();
        let mut has_news = |waker: Option<&Waker>| {
            waker.inspect(|waker| batch.watch(watch, waker));
            has_come() || engine.spec().limits().max() != max
        };
        if is_short_of_runners {
            if let Some(hire) = self.hiring.hire_unless(until, &mut has_news) {
                self.settle(hire);
                self.hire_what_fits();
            }
        } else if !engine.block_until(need, until, has_news) && !until.has_passed() {
            engine.remove_listed(&batch, Removal::Cancelled, || JoinError::WouldDeadlock);
        }
    }

    /// `None` if that is now.
    fn time_to_help(&mut self) -> Option<Moment> {
        let staff = self.batch.staff(0);
        if self.helping == Helping::Eager || staff.active == staff.runners {
            return None;
        }
        let has_had_head_start =
            self.helps_from.get_or_insert_with(|| Moment::after(HEAD_START)).has_passed();
        (!has_had_head_start || !self.engine().has_backlog()).then(|| Moment::after(HEAD_START))
    }

    fn help(&self, deadline: Moment, has_result: impl Fn() -> bool) {
        let canceller = || Arc::new(Canceller(Arc::clone(self.engine()), Arc::clone(&self.batch)));
        let _alarm =
            (deadline != Moment::NEVER).then(|| self.hiring.alarm(deadline, &canceller().into()));
        self.engine().help(&self.batch, || has_result() || deadline.has_passed());
    }

    /// Drops the items that have not started, and asks the others to stop.
    pub(super) fn dismiss(&self) {
        self.engine().end_batch(&self.batch, || JoinError::TimedOut);
    }

    /// For a batch with no item left. Its places are free afterwards, and no runner refers to its work.
    pub(super) fn await_departure(&self, deadline: Moment) {
        self.engine().block_until(Need::Result, deadline, |waker| {
            waker.inspect(|waker| self.batch.watch(Watch::NoRunners, waker));
            self.batch.seats() == 0
        });
    }
}

/// Stops a batch at its deadline, while its consumer is running an item.
struct Canceller(Arc<Engine>, Arc<Batch>);

impl Wake for Canceller {
    fn wake(self: Arc<Self>) {
        self.0.cancel_runners(&self.1);
    }
}
