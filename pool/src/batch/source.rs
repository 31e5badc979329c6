//! A batch as the engine sees it: a [`Source`] of work, which knows nothing of its items' type.
//!
//! While the deques have an item, the batch has a runner. That is what makes `wait_idle`, a drain and a shutdown take
//! the item into account. The feeder reads `runners` under the lock of the deques' input, and a runner that leaves looks
//! at the deques after it has lowered `runners`. So the feeder adds a runner, or the runner stays.

use std::mem;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::deques::Input;
use super::items::{AnyItems, Turn};
use super::signal::{News, Signal};
use super::window;
use crate::engine::{Engine, Phase, Runner, Source, TurnEnd};
use crate::pool::{Plain, PoolRef};
use crate::raw::cell::Kind;
use crate::raw::{Lendable, Loan, inspect_context};
use crate::stats::Event;
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Moment, SpinLock, SpinLockGuard, nanos};
use crate::task::{Claimed, Context, Job, OnCancel, RejectReason, Removal, TaskRef};

/// More shares would cost too much to search: an idle runner looks in each, and the consumer in each one's outbox.
const MOST_SHARES: usize = 32;

pub(super) type ErasedItems<'w> = Arc<dyn AnyItems + 'w>;
pub(super) type LentItems = Loan<Erased>;

pub(super) struct Erased;

impl Lendable for Erased {
    type Borrowing<'w> = ErasedItems<'w>;
}

pub(super) struct Batch {
    pub(super) pool: PoolRef,
    /// The priority of its runners, and of each item that is not a single.
    pub(super) priority: i32,
    /// A task that never runs. Every item's `Context` refers to it, so a request to cancel it reaches them all.
    cancel: TaskRef,
    /// Whether the cancel came from [outside](Self::interrupt). `SeqCst`, as a condition of `signal`.
    is_interrupted: AtomicBool,
    state: CachePadded<SpinLock<State>>,
    /// How many items there have been. Written under the lock of the deques' input. A reader on another thread may see
    /// an older count, unless something else orders the read after the add, such as the item's result.
    added: CachePadded<AtomicU64>,
    /// The runners that are on a thread, and those that wait for one. Written under the lock of `state`.
    runners: AtomicUsize,
    /// Into how many shares the items are divided. Workers whose indices are equal modulo this number use one share.
    pub(super) shares: usize,
    /// How long an item has lately taken to run, or `u64::MAX`. It orders nothing.
    item_nanos: CachePadded<AtomicU64>,
    /// Whether more items are likely to come at once. It orders nothing.
    pub(super) is_feeding: AtomicBool,
    pub(super) signal: Signal,
}

#[derive(Default)]
pub(super) struct State {
    /// `None` once the batch is closed.
    pub(super) items: Option<Arc<LentItems>>,
    /// How many of the `added` items the pool's `submitted` counts.
    pub(super) counted: u64,
    /// How many [`Visit`]s there are now, and how many there have been.
    visitors: usize,
    visits: u64,
    /// How many runners are running items, how many waiting workers are, and when the last turn of either ended.
    running: usize,
    helping: usize,
    last_turn: Option<Moment>,
    /// Until when a [reluctant](super::wait::Helping::Reluctant) worker leaves the items to other threads.
    pub(super) head_start: Option<Moment>,
}

impl State {
    /// Asks the items a question that runs no user code, and so needs no [`Visit`]. `None` if the batch is closed.
    pub(super) fn inspect<R>(&self, ask: impl FnOnce(&dyn AnyItems) -> R) -> Option<R> {
        Some(self.items.as_ref()?.with(|items| ask(&**items)))
    }

    /// Whether a runner would find anything in the deques.
    pub(super) fn has_entries(&self) -> bool {
        self.inspect(|items| items.entries()) > Some(0)
    }

    /// How many visits there have been, if no item waits and no user code is running for the batch.
    pub(super) fn visits_at_rest(&self) -> Option<u64> {
        (self.visitors == 0 && !self.has_entries()).then_some(self.visits)
    }
}

/// The right to call a batch's items, and so to run user code. A scope cannot end during a visit to one of its batches.
pub(super) struct Visit<B: Deref<Target = Batch>> {
    batch: B,
    /// `None` only while the visit is being dropped.
    items: Option<Arc<LentItems>>,
}

impl<B: Deref<Target = Batch>> Visit<B> {
    /// `None` if the batch is closed.
    pub(super) fn begin(batch: B) -> Option<Self> {
        let mut state = batch.lock();
        let items = Some(state.items.clone()?);
        (state.visitors, state.visits) = (state.visitors + 1, state.visits + 1);
        drop(state);
        Some(Self { batch, items })
    }

    pub(super) fn items<R>(&self, access: impl FnOnce(&dyn AnyItems) -> R) -> R {
        self.items.as_ref().expect("the visit has not ended").with(|items| access(&**items))
    }
}

impl<B: Deref<Target = Batch>> Drop for Visit<B> {
    fn drop(&mut self) {
        // This may drop the batch's function, which is part of the visit.
        self.batch.engine().callbacks().dispose(self.items.take());
        self.batch.lock().visitors -= 1;
        self.batch.notify(News::Change);
    }
}

impl Batch {
    /// The batch is closed until [`Items::open`](super::items::Items::open) gives it items.
    pub(super) fn new(pool: &PoolRef) -> Arc<Self> {
        Arc::new(Self {
            pool: pool.clone(),
            priority: pool.priority_or(|| 0),
            cancel: Job::unwatched(Plain(|| ()), None, Kind::Task),
            is_interrupted: AtomicBool::new(false),
            state: CachePadded::default(),
            added: CachePadded::default(),
            runners: AtomicUsize::new(0),
            shares: pool.engine().spec().limits().max().min(MOST_SHARES),
            item_nanos: AtomicU64::new(u64::MAX).into(),
            is_feeding: AtomicBool::new(false),
            signal: Signal::new(),
        })
    }

    /// Cancels the batch, and lets go of its items. Whoever opened the batch must call this.
    pub(super) fn close(&self) {
        self.cancel();
        self.count(&mut self.lock());
        let items = self.lock().items.take();
        self.engine().callbacks().dispose(items);
    }

    /// Drops the items that have not started and any later ones, and asks those that are running to stop. No more
    /// results reach the consumer.
    pub(super) fn cancel(&self) {
        self.engine().request_cancel(&self.cancel);
        let mut state = self.lock();
        let is_at_rest = state.visits_at_rest().is_some();
        // A waiting worker may have run every item, and a runner that is withdrawn below will not count them.
        self.count(&mut state);
        drop(state);
        if !is_at_rest {
            self.with_items(|items| {
                items.remove(&mut |_| true, Removal::Cancelled);
                items.cancel_singles();
            });
        }
        self.notify(News::Change);
        if self.runners() > 0 {
            let withdrawn = self.engine().withdraw_runners(self);
            let _state = self.lock();
            self.runners.fetch_sub(withdrawn, Relaxed);
        }
    }

    /// Cancels the batch from outside, so that its consumer gets `JoinError::Cancelled`.
    pub(super) fn interrupt(&self) {
        self.is_interrupted.store(true, SeqCst);
        self.cancel();
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(SeqCst)
    }

    /// Until the guard is dropped, the batch is interrupted if the task that this thread is running is cancelled or
    /// overruns. A task that has been cancelled already is cleaning up, so its batch is left alone.
    pub(super) fn follow_running_task(self: &Arc<Self>) -> Option<OnCancel<'static>> {
        let token = inspect_context(Context::token).filter(|token| !token.is_cancelled())?;
        let (batch, task) = (Arc::clone(self), token.clone());
        let interrupt = move || {
            // A shutdown that ends the batch's pool too must find the items, for its report.
            if !task.is_stopped() || batch.engine().phase() < Phase::Shutdown {
                batch.interrupt();
            }
        };
        Some(OnCancel::new(token, Box::new(interrupt)))
    }

    #[inline]
    pub(super) fn engine(&self) -> &Arc<Engine> {
        self.pool.engine()
    }

    #[inline]
    pub(super) fn max_threads(&self) -> usize {
        self.engine().spec().limits().max()
    }

    #[inline]
    pub(super) fn is_on_worker(&self) -> bool {
        self.engine().id().owns_current_thread()
    }

    #[inline]
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_cancel_requested()
    }

    #[inline]
    pub(super) fn may_start_items(&self) -> bool {
        !self.is_cancelled() && !self.engine().capacity.is_stopped()
    }

    #[inline]
    pub(super) fn accepts_items(&self) -> bool {
        self.engine().accepts_tasks() && !self.is_cancelled()
    }

    /// Why a batch that [accepts no items](Self::accepts_items) does not.
    pub(super) fn refusal(&self) -> Removal {
        if self.is_cancelled() {
            Removal::Cancelled
        } else {
            Removal::Refused(RejectReason::ShutDown)
        }
    }

    #[inline]
    pub(super) fn notify(&self, news: News) {
        self.signal.notify(news, |wakers| self.engine().callbacks().wake(wakers));
    }

    pub(super) fn item_time(&self) -> Duration {
        Duration::from_nanos(self.item_nanos.load(Relaxed))
    }

    pub(super) fn note_item_time(&self, sample: Duration) {
        self.item_nanos.store(nanos(window::estimate(self.item_time(), sample)), Relaxed);
    }

    #[inline]
    pub(super) fn lock(&self) -> SpinLockGuard<'_, State> {
        self.state.lock_ahead()
    }

    #[inline]
    pub(super) fn added(&self) -> u64 {
        self.added.load(Relaxed)
    }

    #[inline]
    pub(super) fn next_position<T>(&self, _: &mut Input<T>) -> u64 {
        let position = self.added();
        self.added.store(position + 1, Relaxed);
        position
    }

    #[inline]
    pub(super) fn runners(&self) -> usize {
        self.runners.load(Relaxed)
    }

    /// Queues one more runner, and returns `false` if the pool has stopped. Either way, the caller must call
    /// [`Engine::announce_runner`] after unlocking.
    pub(super) fn add_runner(self: &Arc<Self>, _: &mut State) -> bool {
        let is_added = self.engine().add_runner(self.clone(), self.priority);
        self.runners.store(self.runners() + usize::from(is_added), Relaxed);
        is_added
    }

    /// `None` if the batch is closed.
    pub(super) fn with_items<R>(&self, access: impl FnOnce(&dyn AnyItems) -> R) -> Option<R> {
        Some(Visit::begin(self)?.items(access))
    }

    /// Runs items on this thread, which is one of the pool's workers.
    pub(super) fn take_turn(&self, runner: &mut Runner<'_>, turn: Turn<'_>) {
        let Some(visit) = Visit::begin(self) else { return };
        let count: fn(&mut State) -> &mut usize = match turn {
            Turn::OfRunner => |state| &mut state.running,
            Turn::OfWaiter(_) => |state| &mut state.helping,
        };
        let outer = runner.lend_context(Some(self.cancel.clone()));
        *count(&mut self.lock()) += 1;
        let end = visit.items(|items| items.run(runner, turn));
        runner.lend_context(outer);
        let mut state = self.lock();
        *count(&mut state) -= 1;
        state.last_turn = Some(end);
        self.count(&mut state);
    }

    /// Brings the pool's `submitted` up to date. That counter is on a cache line that all threads share, so an add
    /// does not touch it.
    pub(super) fn count(&self, state: &mut State) {
        let added = self.added();
        if added > state.counted {
            self.engine().record(Event::Offered(added - mem::replace(&mut state.counted, added)));
        }
    }
}

impl Source for Batch {
    fn run(&self, runner: &mut Runner<'_>) -> TurnEnd {
        self.expire();
        self.take_turn(runner, Turn::OfRunner);
        let mut state = self.lock();
        let others = self.runners() - 1;
        // Lowered before the deques are looked at, for the reason at the top of this file.
        self.runners.store(others, Relaxed);
        let stays = state.has_entries() && others < self.max_threads();
        self.runners.store(others + usize::from(stays), Relaxed);
        self.count(&mut state);
        if stays { TurnEnd::Yielded } else { TurnEnd::Finished }
    }

    fn load(&self) -> (usize, usize) {
        let mut state = self.lock();
        let unstarted = state.inspect(|items| items.unstarted()).unwrap_or(0);
        self.count(&mut state);
        (unstarted, state.running)
    }

    /// An item is overdue only if other tasks have kept its batch from every thread for the whole of `queue_timeout`.
    /// Time spent waiting for the batch's earlier items does not count.
    fn expire(&self) -> Moment {
        let spec = self.engine().spec();
        if spec.queue_timeout().is_none() {
            return Moment::NEVER;
        }
        let (state, now) = (self.lock(), Moment::now());
        let last_turn = if state.running + state.helping > 0 { Some(now) } else { state.last_turn };
        drop(state);
        let expiry = |since| spec.expiry(|| since);
        if last_turn.is_some() && expiry(last_turn) > now {
            return expiry(last_turn);
        }
        let mut next = expiry(Some(now));
        let mut is_overdue = |submitted| {
            next = if expiry(submitted) > now { next.min(expiry(submitted)) } else { next };
            expiry(submitted) <= now
        };
        self.with_items(|items| items.remove(&mut is_overdue, Removal::Expired));
        next
    }

    fn take_all(&self) -> Vec<Claimed> {
        self.with_items(|items| items.remove(&mut |_| true, Removal::ShutDown)).unwrap_or_default()
    }

    /// A higher `max` allows more runners.
    fn converge(self: Arc<Self>) {
        let (unstarted, mut state) = (self.load().0, self.lock());
        for _ in 0..unstarted.min(self.max_threads().saturating_sub(self.runners())) {
            self.add_runner(&mut state);
        }
        drop(state);
        self.engine().announce_runner();
    }
}
