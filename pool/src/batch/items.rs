//! The part of a batch that knows its items' type, and may borrow: running an item, or removing it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::deques::{Deques, Victim};
use super::results::{Collector, Outboxes};
use super::signal::News;
use super::singles::{AnySingles, Aside};
use super::source::{Batch, ErasedItems, LentItems};
use super::window::run_length;
use super::work::Work;
use crate::engine::{Call, Runner};
use crate::raw::cell::Purpose;
use crate::stats::Event;
use crate::sync::backoff::Yields;
use crate::sync::{AtomicUsize, Moment, Mutex};
use crate::task::{Claimed, Job, JoinError, RejectReason, Removal, TaskMeta};

/// A runner steals from the other shares before the input once in this time, since their runners may be blocked while
/// the input never runs out. After a slower item it always does, so slow items start in the order of the input.
const RESCUE_PERIOD: Duration = Duration::from_millis(1);
/// How long a runner that has caught up lets the feeder get ahead, before it looks for the last time.
const LINGER: Duration = Duration::from_micros(5);

pub(super) const SPAWN_FAILED: Removal = Removal::Refused(RejectReason::SpawnFailed);

pub(super) struct Item<A> {
    pub(super) position: u64,
    /// `None` if the batch's own is all that the item needs.
    pub(super) meta: Option<Box<TaskMeta>>,
    /// `None` in a *marker*, which keeps the turn of an item that has been [set aside](Items::set_aside).
    pub(super) input: Option<A>,
}

/// A runner knows `W`, and calls it directly. A map or a pipe, whose public type lacks `W`, has [`DynItems`].
pub(super) struct Items<A, O, W: Work<A, O> + ?Sized> {
    pub(super) batch: Arc<Batch>,
    /// Has the label of the batch's view.
    pub(super) meta: TaskMeta,
    pub(super) deques: Deques<Item<A>>,
    outboxes: Option<Arc<Outboxes<O>>>,
    /// The singles and the joinable items, by position, until they have ended.
    pub(super) singles: Mutex<BTreeMap<u64, Aside<A, O>>>,
    /// How many markers in the deques are for items that a join has taken. Written under the lock of `singles`.
    pub(super) stale_markers: AtomicUsize,
    pub(super) work: W,
}

pub(super) type DynItems<'w, A, O> = Items<A, O, dyn Work<A, O> + 'w>;

/// Who takes a turn, and so when it ends. Any turn ends when no item is left.
pub(super) enum Turn<'a> {
    /// Also when other tasks need the thread.
    OfRunner,
    /// Also when the function says that the wait is over. It is asked after each steal's worth of items.
    OfWaiter(&'a mut dyn FnMut() -> bool),
}

/// [`Items`] of any type.
pub(super) trait AnyItems: AnySingles {
    /// Returns when the turn ended.
    fn run(&self, runner: &mut Runner<'_>, turn: Turn<'_>) -> Moment;

    /// How many items and markers the deques hold.
    fn entries(&self) -> usize;

    /// How many items wait for a runner.
    fn unstarted(&self) -> usize;

    /// Removes from the deques the items whose submit times `is_doomed`. Returns those that a shutdown hands back.
    fn remove(
        &self,
        is_doomed: &mut dyn FnMut(Option<Moment>) -> bool,
        why: Removal,
    ) -> Vec<Claimed>;
}

impl<A: Send, O: Send, W: Work<A, O>> AnyItems for Items<A, O, W> {
    fn run(&self, runner: &mut Runner<'_>, mut turn: Turn<'_>) -> Moment {
        let (batch, share) = (&*self.batch, runner.worker_index() % self.batch.shares);
        let (mut now, mut next_rescue) = (Moment::now(), Moment::START);
        while batch.may_start_items() {
            let limit = run_length::<Item<A>>(batch).unwrap_or(1);
            let stolen = self.deques.pop(share).or_else(|| {
                let mut first = Victim::Input;
                if now >= next_rescue {
                    (first, next_rescue) = (Victim::OtherShares, now + RESCUE_PERIOD);
                }
                self.deques.steal(share, limit, first).or_else(|| {
                    now = self.linger(&turn)?;
                    self.deques.steal(share, limit, first)
                })
            });
            if stolen.is_none() {
                break;
            }
            let (count, must_end) = self.run_share(runner, stolen, (share, limit), &turn);
            let start = std::mem::replace(&mut now, Moment::now());
            batch.note_item_time(now.since(start) / count as u32);
            let is_wait_over = if let Turn::OfWaiter(ask) = &mut turn { ask() } else { false };
            if must_end || is_wait_over {
                break;
            }
        }
        now
    }

    fn entries(&self) -> usize {
        self.deques.len()
    }

    fn unstarted(&self) -> usize {
        self.entries().saturating_sub(self.stale_markers.load(Relaxed))
    }

    fn remove(
        &self,
        is_doomed: &mut dyn FnMut(Option<Moment>) -> bool,
        why: Removal,
    ) -> Vec<Claimed> {
        let mut state = self.batch.lock();
        let mut doomed = self.deques.extract(|item| is_doomed(item.submitted()));
        self.batch.count(&mut state);
        drop(state);
        doomed.sort_unstable_by_key(|item| item.position);
        let claimed = doomed.into_iter().filter_map(|item| self.claim(item));
        claimed.filter_map(|item| self.remove_item(item, why)).collect()
    }
}

impl<A> Item<A> {
    pub(super) fn submitted(&self) -> Option<Moment> {
        self.meta.as_ref()?.submitted
    }
}

impl<A: Send, O: Send, W: Work<A, O>> Items<A, O, W> {
    /// Opens a batch. Without `outboxes`, every result goes to [`Work::discard`].
    pub(super) fn open<'w>(
        batch: Arc<Batch>,
        work: W,
        outboxes: Option<Arc<Outboxes<O>>>,
        lend: impl FnOnce(ErasedItems<'w>) -> LentItems,
    ) -> Arc<Self>
    where
        Self: 'w,
    {
        let deques = Deques::new(batch.shares);
        let meta = TaskMeta { label: batch.pool.label_of_view(), ..TaskMeta::default() };
        let (singles, stale_markers) = Default::default();
        let items = Arc::new(Self { batch, meta, deques, outboxes, singles, stale_markers, work });
        items.batch.lock().items = Some(Arc::new(lend(items.clone())));
        items
    }

    /// Runs `next`, and then items of the share, up to `limit` in all. Returns how many ran, and whether the turn must
    /// end.
    #[inline]
    fn run_share(
        &self,
        runner: &mut Runner<'_>,
        mut next: Option<Item<A>>,
        (share, limit): (usize, usize),
        turn: &Turn<'_>,
    ) -> (usize, bool) {
        let mut count = 0;
        // The item is run by reference, in `next`. Moving it again would make the processor wait for the last move.
        while let Some(item) = &mut next {
            count += 1;
            if item.input.is_some() && !self.is_limited() {
                self.run_item(runner, item, share);
            } else if let Some(item) = next.take().and_then(|entry| self.claim(entry)) {
                self.start_aside(runner, item, share);
            }
            if !self.batch.may_start_items()
                || matches!(turn, Turn::OfRunner) && runner.must_yield()
            {
                return (count, true);
            }
            next = if count < limit { self.deques.pop(share) } else { None };
        }
        (count, false)
    }

    /// Pauses a runner that has found no item, if more are likely to come. Returns the time afterwards.
    fn linger(&self, turn: &Turn<'_>) -> Option<Moment> {
        let is_worthwhile = matches!(turn, Turn::OfRunner) && self.batch.is_feeding.load(Relaxed);
        let end = (is_worthwhile && !cfg!(pooltask_loom)).then(|| Moment::after(LINGER))?;
        Yields::beside(|| 0).find(|&now| now >= end || !self.batch.is_feeding.load(Relaxed))
    }
}

impl<A, O, W: Work<A, O> + ?Sized> Items<A, O, W> {
    #[inline(always)]
    pub(super) fn run_item(&self, runner: &mut Runner<'_>, item: &mut Item<A>, share: usize) {
        let (submitted, own_meta, mut output) = (item.submitted(), item.meta.take(), None);
        let meta = Some(own_meta.as_deref().unwrap_or(&self.meta)).filter(|it| it.has_context());
        let (type_label, type_path) = (self.work.label(), self.work.type_path());
        let panic = runner.call(Call { type_label, type_path, submitted, meta }, |cx| {
            let input = item.input.take().expect("an item runs once");
            self.work.is_failure(output.insert(self.work.run(input, cx)))
        });
        if own_meta.is_some() {
            self.batch.engine().callbacks().dispose(own_meta);
        }
        match panic {
            None => self.deliver(share, item.position, Ok(output.expect("it returned"))),
            Some(panic) => {
                // There is an output if `is_failure` was what panicked.
                self.batch.engine().callbacks().dispose(output);
                self.deliver(share, item.position, Err(JoinError::Panicked(panic)));
            }
        }
    }

    /// What the engine does to a task that will never run. Returns the item if a shutdown's report should have it.
    pub(super) fn remove_item(&self, item: Item<A>, why: Removal) -> Option<Claimed> {
        let (engine, Item { position, meta, input }) = (self.batch.engine(), item);
        let (callbacks, meta) = (engine.callbacks(), meta.map_or(self.meta.clone(), |meta| *meta));
        engine.record(Event::Removed(why, 1));
        engine.counters.remove_of_type(engine.throttle.counted_class(self.work.type_path()), why);
        if let Some(reason) = why.reject_reason() {
            callbacks.task_refused(&meta.label_or(self.work.label()), reason);
        }
        let input = input.expect("the item has been claimed");
        let is_wanted = why == Removal::ShutDown || why.is_loss() || why == SPAWN_FAILED;
        let task = if is_wanted { self.work.to_task(input, &meta) } else { Err(input) };
        let task = task.map_err(|input| callbacks.dispose(input)).ok();
        let mut task = task.and_then(|(cell, _)| Job::Cell(cell).claim(Purpose::Remove));
        if let Some(task) = task.take_if(|_| why != Removal::ShutDown) {
            callbacks.task_dropped(task, &why.error());
        }
        callbacks.dispose(meta);
        self.deliver(0, position, Err(why.error()));
        self.forget_aside(position);
        task
    }

    /// Gives an item's result to the consumer, who may be woken.
    #[inline(always)]
    pub(super) fn deliver(&self, share: usize, position: u64, result: Result<O, JoinError>) {
        let has_won = result.as_ref().is_ok_and(|output| self.work.has_won(output));
        match &self.outboxes {
            Some(outboxes) if !self.batch.is_cancelled() => {
                let run_length = || run_length::<Result<O, JoinError>>(&self.batch).unwrap_or(1);
                outboxes.push((share, position), result, run_length);
            }
            _ => self.discard(position, result),
        }
        if has_won {
            self.batch.cancel();
        }
        self.batch.notify(News::Ended(position));
    }

    #[inline]
    pub(super) fn discard(&self, position: u64, result: Result<O, JoinError>) {
        let discard = || self.work.discard(position, result);
        self.batch.engine().callbacks().contain("a destructor", discard);
    }
}

impl<A, O, W: Work<A, O> + ?Sized> Drop for Items<A, O, W> {
    /// A result may have reached its outbox just after the consumer went.
    fn drop(&mut self) {
        if let Some(outboxes) = self.outboxes.take_if(|_| self.batch.is_cancelled()) {
            Collector::new(outboxes).drain().for_each(|(at, result)| self.discard(at, result));
        }
    }
}
