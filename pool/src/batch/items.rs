//! The part of a batch that knows its items' type, and may borrow: running an item, or removing it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::deques::{Deques, LARGEST_STEAL, Share, Victim};
use super::results::Outboxes;
use super::signal::News;
use super::singles::{AnySingles, Aside};
use super::source::Batch;
use super::window;
use super::work::Work;
use crate::engine::{Call, Runner};
use crate::raw::cell::Purpose;
use crate::stats::Event;
use crate::sync::backoff::Yields;
use crate::sync::{AtomicUsize, Moment, Mutex};
use crate::task::{Claimed, Job, JoinError, RejectReason, Removal, TaskMeta};

/// A runner steals about this much work at a time. So slow items start one by one, in the order of the input.
const WORK_PER_STEAL: Duration = Duration::from_micros(20);
/// How often a runner looks at the other shares first, in case their runners are stuck while the input never runs out.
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

/// A runner calls `W` directly, and a front sees it as [`DynItems`].
pub(super) struct Items<A, O, W: Work<A, O> + ?Sized> {
    pub(super) batch: Arc<Batch>,
    /// Has the label of the batch's view.
    pub(super) meta: TaskMeta,
    pub(super) deques: Deques<Item<A>>,
    outboxes: Option<Arc<Outboxes<O>>>,
    /// By position, until they have ended.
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
        let (batch, mut share) = (&*self.batch, self.deques.take_share());
        let (mut now, mut next_rescue) = (Moment::now(), Moment::START);
        while batch.may_start_items() {
            let mut first = Victim::Input;
            if now >= next_rescue {
                (first, next_rescue) = (Victim::OtherShares, now + RESCUE_PERIOD);
            }
            let limit = window::items_in(WORK_PER_STEAL, batch.item_time()).clamp(1, LARGEST_STEAL);
            let own = share.pop();
            let mut steal = || self.deques.steal(&mut share, limit, first);
            let stolen = own.or_else(&mut steal).or_else(|| {
                now = self.linger(&turn)?;
                steal()
            });
            let Some(item) = stolen else { break };
            let (count, must_end) = self.run_share(runner, item, &share, &turn);
            self.tick();
            let start = std::mem::replace(&mut now, Moment::now());
            batch.note_item_time(now.since(start) / count);
            let has_waited = match &mut turn {
                Turn::OfRunner => false,
                Turn::OfWaiter(is_over) => is_over(),
            };
            if must_end || has_waited {
                break;
            }
        }
        self.deques.return_share(share);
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
        let state = self.batch.lock_and_count();
        let mut doomed = self.deques.extract(|item| is_doomed(item.submitted()));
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

impl<A, O, W: Work<A, O>> Items<A, O, W> {
    pub(super) fn new(
        batch: Arc<Batch>,
        deques: Deques<Item<A>>,
        outboxes: Option<Arc<Outboxes<O>>>,
        work: W,
    ) -> Self {
        let meta = TaskMeta { label: batch.pool.label_of_view(), ..TaskMeta::default() };
        let (singles, stale_markers) = Default::default();
        Self { batch, meta, deques, outboxes, singles, stale_markers, work }
    }

    /// Runs `item`, and then those in the share. Returns how many that was, and whether the turn must end.
    #[inline]
    fn run_share(
        &self,
        runner: &mut Runner<'_>,
        mut item: Item<A>,
        share: &Share<Item<A>>,
        turn: &Turn<'_>,
    ) -> (u32, bool) {
        let mut count = 0;
        loop {
            count += 1;
            let (position, is_marker) = (item.position, item.input.is_none());
            let claimed = self.claim(item).and_then(|item| self.unless_limited(item));
            let result = claimed.map(|item| self.run_item(runner, item));
            let must_end = !self.batch.may_start_items()
                || matches!(turn, Turn::OfRunner) && runner.must_yield()
                || result.as_ref().is_some_and(|result| self.has_won(result));
            // Popped first, or the pop would wait for the result to reach a cache line that the consumer has read.
            let next = if must_end { None } else { share.pop() };
            if let Some(result) = result {
                self.deliver(share.index, position, result);
                is_marker.then(|| self.forget_aside(position));
            }
            match next {
                Some(next) => item = next,
                None => return (count, must_end),
            }
        }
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
    pub(super) fn run_item(&self, runner: &mut Runner<'_>, item: Item<A>) -> Result<O, JoinError> {
        let (submitted, Item { meta: own_meta, mut input, .. }) = (item.submitted(), item);
        let meta = Some(own_meta.as_deref().unwrap_or(&self.meta)).filter(|it| it.has_context());
        let mut output = None;
        let (type_label, type_path) = (self.work.label(), self.work.type_path());
        let panic = runner.call(Call { type_label, type_path, submitted, meta }, |cx| {
            let input = input.take().expect("an item runs once");
            self.work.is_failure(output.insert(self.work.run(input, cx)))
        });
        if own_meta.is_some() {
            self.batch.engine().callbacks().dispose(own_meta);
        }
        match panic {
            None => Ok(output.expect("it returned")),
            Some(panic) => {
                // There is an output if `is_failure` was what panicked.
                self.batch.engine().callbacks().dispose(output);
                Err(JoinError::Panicked(panic))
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
        self.tick();
        self.forget_aside(position);
        task
    }

    /// Gives an item's result to the consumer, who may be woken.
    #[inline(always)]
    pub(super) fn deliver(&self, share: usize, position: u64, result: Result<O, JoinError>) {
        let has_won = self.has_won(&result);
        match &self.outboxes {
            Some(outboxes) if !self.batch.is_cancelled() => outboxes.push(share, position, result),
            _ => self.discard(position, result),
        }
        if has_won {
            self.batch.cancel();
        }
        self.batch.notify(News::Ended(position));
    }

    #[inline(always)]
    fn has_won(&self, result: &Result<O, JoinError>) -> bool {
        result.as_ref().is_ok_and(|output| self.work.has_won(output))
    }

    #[inline]
    pub(super) fn discard(&self, position: u64, result: Result<O, JoinError>) {
        let discard = || self.work.discard(position, result);
        self.batch.engine().callbacks().contain("a destructor", discard);
    }

    pub(super) fn tick(&self) {
        self.outboxes.as_deref().map(Outboxes::tick);
    }
}

impl<A, O, W: Work<A, O> + ?Sized> Drop for Items<A, O, W> {
    /// A result may have reached its outbox just after the consumer went.
    fn drop(&mut self) {
        let mut late = Vec::new();
        self.outboxes.take_if(|_| self.batch.is_cancelled()).inspect(|it| it.take(&mut late));
        late.into_iter().for_each(|(position, result)| self.discard(position, result));
    }
}
