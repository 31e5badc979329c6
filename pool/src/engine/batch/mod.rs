//! What a batch's consumer shares with its *runners*: the jobs that take its items from [chunks](Chunk).
//!
//! A runner holds a place in the pool, and an item does not. A runner leaves only when it finds no item,
//! under the lock that lists them. So an item that is listed while there is a runner will be run.
//!
//! An item with an order key or a weight is *pending* until it is admitted alone, with a *solo* runner.

mod chunk;
mod runner;
mod set;
mod watch;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;
use std::{mem, ptr};

use crossbeam_utils::CachePadded;

pub(crate) use self::chunk::{Chunk, ChunkPlan, Items, Sharing, Verdict};
pub(super) use self::runner::Runner;
pub(super) use self::set::BatchSet;
use self::watch::Watchers;
pub(crate) use self::watch::{Topic, Watch, Watcher};
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Moment, Mutex, MutexGuard, nanos};
use crate::task::TaskRef;

pub(crate) struct Batch {
    book: CachePadded<Mutex<Book>>,
    /// A copy of how many runners the book has, for the consumer to read with each item.
    runners: AtomicUsize,
    /// How many [`Runner`]s exist.
    seats: AtomicUsize,
    watchers: Watchers,
    changes: AtomicU64,
    /// Ranks the items as they end, if the consumer cares.
    ended: Option<CachePadded<AtomicUsize>>,
    /// Whether the consumer is adding items just now. It orders nothing.
    is_feeding: AtomicBool,
    /// How many items have been offered. One thread at a time writes it.
    offered: CachePadded<AtomicU64>,
    /// How many of those its set counts among the removed batches'. The set's lock orders it.
    tallied: AtomicU64,
    /// How long an item has lately taken to run, or `u64::MAX`. It orders nothing.
    item_nanos: CachePadded<AtomicU64>,
}

struct Book {
    /// Each chunk that has unclaimed items, in the order to run them. Some may have none any longer.
    listed: BTreeMap<(Reverse<i32>, u64), Arc<Chunk>>,
    /// The cell of each runner, with the priority that it was queued at.
    runners: Vec<(TaskRef, i32)>,
    /// How many of those are on a thread, and when one last was.
    active: usize,
    last_active: Moment,
    /// Whether the runners have been told to stop. The book keeps them, so that none is hired.
    is_cancelled: bool,
    /// Whether the items have been taken back, so that no more can be listed.
    is_closed: bool,
    /// In the order of their positions, as `solos` is.
    pending: VecDeque<Arc<Chunk>>,
    solos: BTreeMap<u64, TaskRef>,
    /// A pipe's.
    sender: Option<Weak<dyn Supplier>>,
    hirer: Option<Weak<dyn Supplier>>,
}

/// Gives a batch its items or its runners, where an item counts as accepted before it has a runner.
pub(crate) trait Supplier: Send + Sync {
    /// Afterwards, each item that was accepted before is listed, and has a runner or waits for room.
    fn flush(self: Arc<Self>);
}

/// The order in which a batch's consumer takes results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    OfInput,
    OfCompletion,
}

/// How a batch is staffed.
#[derive(Clone, Copy)]
pub(crate) struct Staff {
    pub(crate) runners: usize,
    /// Those of them that are on a thread.
    pub(crate) active: usize,
    /// How many items have not started, counted no further than was asked.
    pub(crate) unstarted: usize,
    /// The items with terms, which are in neither of those counts.
    pub(crate) pending: usize,
    pub(crate) solos: usize,
    pub(crate) is_cancelled: bool,
}

impl Staff {
    /// Whether every item has ended, or is being removed.
    pub(crate) fn is_at_rest(self) -> bool {
        self.active + self.unstarted + self.pending + self.solos == 0
    }
}

impl Batch {
    pub(super) fn new(order: Order) -> Self {
        let book = Book {
            listed: BTreeMap::new(),
            runners: Vec::new(),
            active: 0,
            last_active: Moment::START,
            is_cancelled: false,
            is_closed: false,
            pending: VecDeque::new(),
            solos: BTreeMap::new(),
            sender: None,
            hirer: None,
        };
        Self {
            book: Mutex::new(book).into(),
            runners: AtomicUsize::new(0),
            seats: AtomicUsize::new(0),
            watchers: Watchers::new(),
            changes: AtomicU64::new(0),
            ended: (order == Order::OfCompletion).then(CachePadded::default),
            is_feeding: AtomicBool::new(false),
            offered: CachePadded::default(),
            tallied: AtomicU64::new(0),
            item_nanos: AtomicU64::new(u64::MAX).into(),
        }
    }

    pub(crate) fn set_sender(&self, sender: Weak<dyn Supplier>) {
        self.book.lock().sender = Some(sender);
    }

    pub(super) fn set_hirer(&self, hirer: Weak<dyn Supplier>) {
        self.book.lock().hirer = Some(hirer);
    }

    /// In the order to flush them.
    pub(super) fn suppliers(&self) -> Vec<Arc<dyn Supplier>> {
        let Book { sender, hirer, .. } = &*self.book.lock();
        sender.iter().chain(hirer).filter_map(Weak::upgrade).collect()
    }

    /// Counts an item as submitted, before it is added. That is ordered by what shows the item.
    #[inline]
    pub(crate) fn count_item(&self) {
        self.offered.store(self.offered.load(Relaxed) + 1, Relaxed);
    }

    /// How many items there have been, as of a moment ago.
    pub(crate) fn items(&self) -> u64 {
        self.offered.load(Relaxed)
    }

    fn take_untallied(&self) -> u64 {
        let items = self.items();
        items - self.tallied.swap(items, Relaxed)
    }

    /// Shows a chunk to the runners. Returns `false` if the pool has taken the batch's items back.
    pub(crate) fn list(&self, chunk: &Arc<Chunk>) -> bool {
        let (mut book, ChunkPlan { first, meta, .. }) = (self.book.lock(), chunk.plan());
        match meta.terms.is_none() {
            _ if book.is_closed => {}
            true => _ = book.listed.insert((Reverse(meta.priority), *first), Arc::clone(chunk)),
            false => book.pending.push_back(Arc::clone(chunk)),
        }
        !book.is_closed
    }

    /// It can be too high only if every item has been claimed, and then the next one needs listing.
    #[inline]
    pub(crate) fn runners(&self) -> usize {
        self.runners.load(Relaxed)
    }

    pub(crate) fn staff(&self, enough_items: usize) -> Staff {
        let (book, mut unstarted) = (self.book.lock(), 0);
        let _ = book.listed.values().any(|chunk| {
            unstarted += chunk.unclaimed().len();
            unstarted >= enough_items
        });
        Staff {
            runners: book.runners.len(),
            active: book.active,
            unstarted,
            pending: book.pending.len(),
            solos: book.solos.len(),
            is_cancelled: book.is_cancelled,
        }
    }

    pub(crate) fn seats(&self) -> usize {
        self.seats.load(SeqCst)
    }

    pub(crate) fn set_feeding(&self, is_feeding: bool) {
        self.is_feeding.store(is_feeding, Relaxed);
    }

    pub(super) fn is_feeding(&self) -> bool {
        self.is_feeding.load(Relaxed)
    }

    pub(crate) fn item_time(&self) -> Duration {
        Duration::from_nanos(self.item_nanos.load(Relaxed))
    }

    pub(super) fn note_item_time(&self, sample: Duration) {
        self.item_nanos.store(nanos(estimate(self.item_time(), sample)), Relaxed);
    }

    pub(crate) fn watcher(&self, topic: Topic) -> Watcher {
        self.watchers.watcher(topic)
    }

    /// Has `waker` woken once. The watcher, which is of [`Topic::Items`], checks its condition afterwards.
    pub(crate) fn watch(&self, watcher: &mut Watcher, watch: Watch, waker: &Waker) {
        watcher.renew(waker);
        self.watchers.watch_for(watch);
    }

    #[inline]
    pub(super) fn is_watched_for(&self, news: Watch) -> bool {
        self.watchers.is_watched_for(news)
    }

    pub(super) fn take_watchers(&self) -> Vec<Waker> {
        self.watchers.take(Topic::Items)
    }

    #[inline]
    pub(super) fn take_senders(&self) -> Vec<Waker> {
        self.watchers.take(Topic::Window)
    }

    /// The rank of an item that is ending. Quick items need no exact one.
    #[inline]
    pub(super) fn next_rank(&self, sharing: Sharing) -> usize {
        match (&self.ended, sharing) {
            (None, _) => 0,
            (Some(ended), Sharing::Apart) => ended.load(Relaxed),
            (Some(ended), Sharing::InOrder) => ended.fetch_add(1, Relaxed),
        }
    }

    /// Enters a runner's cell, in place of its earlier one if it had one. Returns its priority, or `None`
    /// if the batch has been cancelled.
    pub(super) fn seat(&self, cell: &TaskRef, earlier: Option<&TaskRef>) -> Option<i32> {
        let mut book = self.book.lock();
        let priority = book.listed.keys().next().map_or(0, |(priority, _)| priority.0);
        (!book.is_cancelled).then(|| {
            book.runners.push((cell.clone(), priority));
            self.unseat(&mut book, earlier);
            priority
        })
    }

    /// The first item that waits to be admitted alone.
    pub(super) fn next_pending(&self) -> Option<Arc<Chunk>> {
        let book = self.book.lock();
        book.pending.front().filter(|_| !book.is_cancelled).cloned()
    }

    /// Returns `false` if the item has gone since it was [the next](Self::next_pending).
    pub(super) fn seat_solo(&self, chunk: &Chunk, cell: &TaskRef) -> bool {
        let Book { pending, solos, is_cancelled, .. } = &mut *self.book.lock();
        let is_next = !*is_cancelled && pending.front().is_some_and(|next| ptr::eq(&**next, chunk));
        if is_next {
            pending.pop_front();
            solos.insert(chunk.plan().first, cell.clone());
        }
        is_next
    }

    /// Returns the hirer, if another item waits to be admitted.
    pub(super) fn unseat_solo(&self, chunk: &Chunk) -> Option<Arc<dyn Supplier>> {
        let Book { solos, pending, hirer, .. } = &mut *self.book.lock();
        solos.remove(&chunk.plan().first);
        self.note_change();
        hirer.as_ref().filter(|_| !pending.is_empty())?.upgrade()
    }

    /// The first item that has been admitted alone, and has not started.
    pub(crate) fn waiting_solo(&self) -> Option<TaskRef> {
        self.book.lock().solos.values().find(|cell| !cell.is_claimed()).cloned()
    }

    /// Changes when a runner is hired or an item admitted alone has ended, which a watcher may have to act on.
    pub(crate) fn changes(&self) -> u64 {
        self.changes.load(SeqCst)
    }

    pub(super) fn note_change(&self) {
        self.changes.fetch_add(1, SeqCst);
    }

    fn unseat(&self, book: &mut MutexGuard<'_, Book>, cell: Option<&TaskRef>) {
        book.runners.retain(|(other, _)| Some(other.id()) != cell.map(TaskRef::id));
        self.runners.store(book.runners.len(), Relaxed);
    }

    /// A runner that is queued below this priority.
    pub(super) fn runner_below(&self, priority: i32) -> Option<TaskRef> {
        let book = self.book.lock();
        let found = book.runners.iter().find(|(cell, at)| *at < priority && !cell.is_claimed());
        found.map(|(cell, _)| cell.clone())
    }

    pub(super) fn begin_turn(&self) {
        self.book.lock().active += 1;
    }

    /// Ends a runner's turn. It leaves if `may_leave` says so, given how many runners there are and whether
    /// there are items. Returns whether it did.
    pub(super) fn end_turn(
        &self,
        cell: &TaskRef,
        now: Moment,
        may_leave: impl FnOnce(usize, bool) -> bool,
    ) -> bool {
        let mut book = self.book.lock();
        (book.active, book.last_active) = (book.active - 1, now);
        let has_items = book.listed.values().any(|chunk| !chunk.unclaimed().is_empty());
        let leaves = may_leave(book.runners.len(), has_items);
        if leaves {
            self.unseat(&mut book, Some(cell));
        }
        leaves
    }

    /// The first chunk that a runner can have to itself, or else the first. Chunks that are found empty
    /// go to `spent`, to be dropped outside the lock.
    pub(super) fn next_chunk(&self, spent: &mut Vec<Arc<Chunk>>) -> Option<Arc<Chunk>> {
        let Book { listed, .. } = &mut *self.book.lock();
        let free = loop {
            let is_empty = |chunk: &Chunk| chunk.unclaimed().is_empty();
            match listed.iter().find(|(_, chunk)| is_empty(chunk) || !chunk.is_taken()) {
                Some((&key, chunk)) if is_empty(chunk) => spent.extend(listed.remove(&key)),
                found => break found,
            }
        };
        let (_, chunk) = free.or(listed.first_key_value())?;
        chunk.set_visited(true);
        Some(Arc::clone(chunk))
    }

    /// Unlists the chunks whose `expiry` has passed, and says when to look again. That is a function of
    /// when they began to wait, which is not while the batch has been running.
    pub(super) fn take_overdue(
        &self,
        expiry: impl Fn(Option<Moment>) -> Moment,
    ) -> (Vec<Arc<Chunk>>, Moment) {
        let (mut book, now, mut overdue) = (self.book.lock(), Moment::now(), Vec::new());
        let progress = if book.active > 0 { now } else { book.last_active };
        let mut next = expiry(Some(now));
        if expiry(Some(progress)) > now {
            return (overdue, expiry(Some(progress)));
        }
        let mut stays = |chunk: &Arc<Chunk>| {
            let expiry = expiry(chunk.plan().meta.submitted);
            match expiry <= now {
                true => overdue.push(Arc::clone(chunk)),
                false => next = next.min(expiry),
            }
            expiry > now
        };
        book.listed.retain(|_, chunk| stays(chunk));
        book.pending.retain(stays);
        (overdue, next)
    }

    /// Unlists every chunk.
    pub(super) fn take_all(&self) -> impl Iterator<Item = Arc<Chunk>> + use<> {
        let Book { listed, pending, .. } = &mut *self.book.lock();
        mem::take(listed).into_values().chain(mem::take(pending))
    }

    pub(super) fn close(&self) {
        self.book.lock().is_closed = true;
    }

    /// Returns the runners for the caller to stop, the solos last first.
    pub(super) fn cancel(&self) -> Vec<TaskRef> {
        let mut book = self.book.lock();
        book.is_cancelled = true;
        book.runners
            .iter()
            .map(|(cell, _)| cell)
            .chain(book.solos.values().rev())
            .cloned()
            .collect()
    }
}

/// The next estimate of a time for each item. It takes two samples to rise far, as a thread that was
/// preempted gives one.
pub(crate) fn estimate(earlier: Duration, sample: Duration) -> Duration {
    sample.min(earlier.saturating_mul(8).saturating_add(Duration::from_nanos(500)))
}
