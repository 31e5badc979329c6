//! The user's side of a batch's runners: hiring them, waiting for them, and standing in for them.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::engine::local::Borrow;
use crate::engine::{
    Batch, BatchTopic, Chunk, Engine, Hirer, JoinFrame, Need, Order, STALL, Urgency, Watch,
};
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::{JoinError, Removal};

/// How long a reluctant worker leaves the items to runners that are on their way.
const HEAD_START: Duration = Duration::from_millis(1);
/// How often a worker that waits for an item's admission looks whether it has become the only busy one.
const REVIEW: Duration = Duration::from_millis(5);

/// When the pool's own worker runs items of the batch that it waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Helping {
    Eager,
    /// Only if no other thread could, and not before the runners' head start has ended, once that has begun. An
    /// item may outlast the deadline or the winner.
    Reluctant(Option<Moment>),
    Never,
}

/// One wait of a batch's user.
pub(super) struct Wait<'a> {
    pub(super) watch: Watch,
    /// When it ends at the latest.
    pub(super) until: Moment,
    /// The batch's, at which an item that the waiter is running is cancelled.
    pub(super) deadline: Moment,
    pub(super) need: Need,
    pub(super) helping: &'a mut Helping,
}

impl<'a> Wait<'a> {
    pub(super) fn for_results(watch: Watch, helping: &'a mut Helping) -> Self {
        Self { watch, until: Moment::NEVER, deadline: Moment::NEVER, need: Need::Result, helping }
    }
}

/// Whether a waiter is still spinning, or is about to sleep and so can afford a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Quick,
    Thorough,
}

pub(super) struct Crew {
    pool: PoolRef,
    batch: Arc<Batch>,
    hirer: Arc<Hirer>,
}

impl Crew {
    pub(super) fn new(pool: &PoolRef, order: Order) -> Self {
        let batch = pool.engine().open_batch(order);
        Self { pool: pool.clone(), hirer: Hirer::new(pool.engine(), &batch), batch }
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
    pub(super) fn is_on_worker(&self) -> bool {
        self.engine().id().owns_current_thread()
    }

    /// Hires one runner fewer while the batch's only user is a worker, who will wait for the items and help.
    pub(super) fn count_on_user(&self) {
        self.hirer.reserve_threads(usize::from(self.is_on_worker()));
    }

    /// Whether there are items that nobody will run until there is room.
    #[inline]
    pub(super) fn is_stranded(&self) -> bool {
        self.hirer.is_in_line() && {
            let staff = self.batch.staff(1);
            staff.pending > 0 || staff.runners == 0 && staff.unstarted > 0
        }
    }

    /// Hires a runner for an item that has been added, unless there are enough.
    #[inline]
    pub(super) fn top_up(&self) {
        let engine = self.engine();
        if self.batch.runners() < engine.spec().limits().max() || engine.was_refused_a_thread() {
            self.hire();
        }
    }

    pub(super) fn hire(&self) {
        if self.is_on_worker() {
            self.hirer.hire(Urgency::Runners);
        } else if !self.hirer.is_in_line() {
            self.hirer.hire(Urgency::None);
        }
    }

    /// Expires the items that are overdue, and says when to do so again.
    pub(super) fn expire_items(&self) -> Moment {
        let next = self.engine().expire_items(&self.batch);
        if next != Moment::NEVER && self.hirer.is_in_line() && self.batch.staff(1).is_at_rest() {
            self.hirer.hire(Urgency::None);
        }
        next
    }

    /// Waits until `has_come`, and may return sooner. Given a waker, that arranges for it to be woken by
    /// whatever it watches besides the items.
    pub(super) fn wait(
        &self,
        wait: Wait<'_>,
        mut has_come: impl FnMut(Look, Option<&Waker>) -> bool,
    ) {
        let Wait { mut watch, until, deadline, mut need, helping } = wait;
        let (engine, batch) = (self.engine(), &*self.batch);
        let (changes, max) = (batch.changes(), engine.spec().limits().max());
        self.top_up();
        let (mut until, mut awaits_items) = (until.min(self.expire_items()), false);
        if *helping != Helping::Never && self.is_on_worker() {
            let staff = batch.staff(1);
            let has_nothing_to_run = staff.unstarted == 0 && batch.waiting_solo().is_none();
            if has_nothing_to_run && staff.pending > 0 {
                return self.await_admission(changes, until, has_come);
            } else if has_nothing_to_run {
                // Nobody else may be free to run an item that another thread adds.
                (watch, awaits_items) = (Watch::Anything, true);
            } else if Borrow::is_active() {
                need = Need::ReluctantResult;
            } else if let Some(later) = self.time_to_help(helping) {
                until = until.min(later);
            } else if self.help(deadline, || has_come(Look::Thorough, None)) {
                return;
            } else {
                need = Need::DeepResult;
            }
        }
        // The wait graph finds that no other worker can run the items only among waits that have no deadline.
        let is_reluctant = need == Need::ReluctantResult;
        let (mut watcher, mut alarm) = (None, None);
        let has_news = |waker: Option<&Waker>| {
            let look = waker.map_or(Look::Quick, |waker| {
                batch.watch(
                    watcher.get_or_insert_with(|| batch.watcher(BatchTopic::Items)),
                    watch,
                    waker,
                );
                if is_reluctant && alarm.is_none() {
                    alarm = engine.alarm(until, waker);
                }
                Look::Thorough
            });
            has_come(look, waker)
                || is_reluctant && until.has_passed()
                || (batch.changes(), engine.spec().limits().max()) != (changes, max)
                || awaits_items && look == Look::Thorough && batch.staff(1).unstarted > 0
        };
        let goes_on =
            engine.block_until(need, if is_reluctant { Moment::NEVER } else { until }, has_news)
                || until.has_passed()
                || is_reluctant && self.help(deadline, || has_come(Look::Thorough, None));
        if !goes_on {
            engine.remove_listed(batch, Removal::Cancelled, || JoinError::WouldDeadlock);
        }
    }

    /// For the pool's own worker, while items wait to be admitted alone. The first passes the bounds where a submit
    /// by this worker would.
    fn await_admission(
        &self,
        changes: u64,
        until: Moment,
        mut has_come: impl FnMut(Look, Option<&Waker>) -> bool,
    ) {
        let (engine, batch) = (self.engine(), &*self.batch);
        let (ended, stall) = (engine.tasks_ended(), Moment::after(STALL));
        let mut watcher = batch.watcher(BatchTopic::Items);
        loop {
            let review = until.min(Moment::after(REVIEW));
            let has_news = engine.block_until(Need::Room, review, |waker| {
                waker.inspect(|waker| batch.watch(&mut watcher, Watch::Anything, waker));
                has_come(waker.map_or(Look::Quick, |_| Look::Thorough), waker)
                    || batch.changes() != changes
            });
            if has_news || until.has_passed() || engine.tasks_ended() != ended {
                return;
            } else if !review.has_passed() || stall.has_passed() && batch.staff(0).solos == 0 {
                return self.hirer.hire(Urgency::Everything { changes });
            }
        }
    }

    /// `None` if that is now.
    fn time_to_help(&self, helping: &mut Helping) -> Option<Moment> {
        let (Helping::Reluctant(head_start), staff) = (helping, self.batch.staff(0)) else {
            return None;
        };
        let has_had_head_start =
            head_start.get_or_insert_with(|| Moment::after(HEAD_START)).has_passed();
        let are_on_their_way = staff.runners + staff.solos > staff.active;
        (are_on_their_way && !(has_had_head_start && self.engine().has_backlog()))
            .then(|| Moment::after(HEAD_START))
    }

    /// Returns `false` if the stack has no room for that.
    fn help(&self, deadline: Moment, mut has_come: impl FnMut() -> bool) -> bool {
        let engine = self.engine();
        let canceller = || Arc::new(Canceller(Arc::clone(engine), Arc::clone(&self.batch))).into();
        let _alarm = (deadline != Moment::NEVER).then(|| engine.alarm(deadline, &canceller()));
        if let Some(solo) = self.batch.waiting_solo() {
            if !engine.see_started(&solo) {
                engine.abandon_solo(&solo);
            }
            return true;
        }
        let Some(_frame) = JoinFrame::enter() else { return false };
        engine
            .callbacks()
            .in_place(|| engine.help(&self.batch, None, || has_come() || deadline.has_passed()));
        true
    }

    /// Runs a chunk's first item on the pool's own worker, if it can do so at once.
    pub(super) fn help_with_first(&self, chunk: &Chunk) {
        let is_waiting = || chunk.unclaimed().contains(&0);
        if is_waiting()
            && chunk.plan().meta.terms.is_none()
            && self.is_on_worker()
            && !Borrow::is_active()
            && let Some(_frame) = JoinFrame::enter()
        {
            self.engine()
                .callbacks()
                .in_place(|| self.engine().help(&self.batch, Some(chunk), || !is_waiting()));
        }
    }

    /// Drops the items that have not started, and asks the others to stop.
    pub(super) fn dismiss(&self) {
        self.engine().end_batch(&self.batch, || JoinError::TimedOut);
        self.hirer.hire(Urgency::None);
    }

    pub(super) fn departure(&self) -> Departure {
        Departure(Arc::clone(self.engine()), Arc::clone(&self.batch))
    }
}

/// The leaving of a dismissed batch's runners.
pub(super) struct Departure(Arc<Engine>, Arc<Batch>);

impl Departure {
    /// The batch's places are free afterwards, and no runner refers to its work.
    pub(super) fn wait(&self, deadline: Moment) {
        let (Self(engine, batch), mut watcher) = (self, None);
        engine.block_until(Need::Result, deadline, |waker| {
            waker.map(|it| {
                watcher.get_or_insert_with(|| batch.watcher(BatchTopic::Departure)).renew(it)
            });
            batch.seats() == 0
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
