//! Items that are kept by position, since something other than a runner may start them.
//!
//! - A *single* goes through the pool's line as an ordinary task. If it borrows, it stays here, and a [`Proxy`] goes.
//! - A scoped task that has a handle stays here while a marker keeps its turn in the deques. A runner that reaches
//!   the marker runs the task, unless a join has already.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use super::items::{Item, Items};
use super::signal::News;
use super::source::{Batch, Visit};
use super::wait::Help;
use super::work::Work;
use crate::engine::{Need, Runner};
use crate::raw::cell::{Home, Kind};
use crate::stats::Event;
use crate::sync::Moment;
use crate::task::{Context, Job, Removal, ResultRef, Task, TaskMeta, TaskRef, result_of};

/// Stale markers are swept out once there are this many, and they are most of what the deques hold. Otherwise a worker
/// that submits and joins in a loop, on a pool with no other thread, would pile them up.
const SWEEP_AT: usize = 256;

/// An item that has not ended.
pub(super) struct Aside<A, O> {
    /// `None` once a runner, a join or a removal has taken the item, and for a single whose task owns the input.
    item: Option<Item<A>>,
    /// The handle of a single's task. `None` for a joinable item that is not a single.
    handle: Option<Handle<O>>,
    joiner: Option<Waker>,
}

enum Handle<O> {
    OfItem(ResultRef<O>),
    /// With the item's output, once the proxy has run it.
    OfProxy(ResultRef<()>, Option<O>),
}

impl<A, O> Aside<A, O> {
    /// Whether the item's marker still stands for it. Once the item has become a single, only its proxy may take it.
    fn is_marked(&self) -> bool {
        self.item.is_some() && self.handle.is_none()
    }

    fn cell(&self) -> Option<&TaskRef> {
        Some(match self.handle.as_ref()? {
            Handle::OfItem(handle) => handle,
            Handle::OfProxy(handle, _) => handle,
        })
    }
}

/// A single's way back to its batch. It is the waker of the single's handle, so it lasts until the single has ended.
struct Link {
    visit: Visit<Arc<Batch>>,
    position: u64,
}

impl Wake for Link {
    fn wake(self: Arc<Self>) {
        self.visit.items(|items| items.end_single(self.position));
    }
}

/// Stands in the pool for a single that borrows.
struct Proxy(Weak<Link>);

impl Task for Proxy {
    type Output = ();

    fn run(self, cx: &Context) {
        self.0.upgrade().inspect(|it| it.visit.items(|items| items.run_single(it.position, cx)));
    }
}

/// The singles of [`Items`] of any type.
pub(super) trait AnySingles: Send + Sync {
    fn run_single(&self, position: u64, cx: &Context);

    /// Delivers the result of a single whose task has resolved.
    fn end_single(&self, position: u64);

    fn cancel_singles(&self);

    /// How many items are kept here, whether or not they have started.
    fn singles(&self) -> usize;

    /// The first single that has not started.
    fn waiting_single(&self) -> Option<TaskRef>;

    /// Whether a joinable item has ended. If not, `waker` is woken when it does.
    fn has_ended(&self, position: u64, waker: Option<&Waker>) -> bool;

    /// Blocks until a joinable item has ended. A worker runs that item if it can, and no other of the batch's but
    /// those that are ahead of it in its key.
    fn join(&self, position: u64);
}

impl<A: Send, O: Send, W: Work<A, O>> AnySingles for Items<A, O, W> {
    fn run_single(&self, position: u64, cx: &Context) {
        let item = self.singles.lock().get_mut(&position).and_then(|it| it.item.take());
        let input = item.and_then(|item| item.input).expect("a proxy runs once");
        let output = self.work.run(input, cx);
        if let Some(Aside { handle: Some(Handle::OfProxy(_, slot)), .. }) =
            self.singles.lock().get_mut(&position)
        {
            *slot = Some(output);
        }
    }

    fn end_single(&self, position: u64) {
        let take = |aside: &mut Aside<A, O>| (aside.item.take(), aside.handle.take());
        let taken = self.singles.lock().get_mut(&position).map(take);
        let (unstarted, handle) = taken.expect("a single ends once");
        self.batch.engine().callbacks().dispose(unstarted);
        let result = match handle.expect("a single has a handle") {
            Handle::OfItem(handle) => result_of(handle),
            Handle::OfProxy(handle, output) => result_of(handle).map(|()| output.expect("it ran")),
        };
        self.deliver(0, position, result);
        self.forget_aside(position);
    }

    fn cancel_singles(&self) {
        let cells = Vec::from_iter(self.singles.lock().values().filter_map(Aside::cell).cloned());
        // Last first, or removing a key's first task would let its next one start.
        cells.iter().rev().for_each(|cell| _ = self.batch.pool.cancel(cell));
    }

    fn singles(&self) -> usize {
        self.singles.lock().len()
    }

    fn waiting_single(&self) -> Option<TaskRef> {
        let singles = self.singles.lock();
        singles.values().map_while(Aside::cell).find(|cell| !cell.is_claimed()).cloned()
    }

    fn has_ended(&self, position: u64, waker: Option<&Waker>) -> bool {
        let (waker, mut singles) = (waker.cloned(), self.singles.lock());
        singles.get_mut(&position).map(|aside| aside.joiner = waker).is_none()
    }

    fn join(&self, position: u64) {
        let (batch, has_ended) = (&self.batch, |waker: Option<&_>| self.has_ended(position, waker));
        let look = |aside: &Aside<A, O>| (aside.cell().cloned(), aside.item.is_some());
        let found = batch.is_on_worker().then(|| self.singles.lock().get(&position).map(look));
        match found.flatten() {
            Some((Some(cell), _)) => batch.see_started(&cell),
            Some((None, true)) if batch.may_start_items() => match batch.may_help(has_ended) {
                Help::Now(_frame) => {
                    if let Some(item) = self.take_out_of_turn(position) {
                        batch.engine().run_in_place(|runner| self.start_aside(runner, item, 0));
                        // The item may have become a single.
                        return self.join(position);
                    }
                }
                Help::Needless => {}
                Help::Impossible => {
                    let item = self.take_out_of_turn(position);
                    item.map(|item| self.remove_item(item, Removal::WouldDeadlock));
                }
            },
            _ => {}
        }
        while !has_ended(None) {
            batch.engine().wait(Need::Result, Moment::NEVER, has_ended);
        }
    }
}

impl<A, O, W: Work<A, O> + ?Sized> Items<A, O, W> {
    /// Puts an item into the pool's line.
    pub(super) fn submit_single(&self, item: Item<A>) {
        let (batch, engine, position) = (&self.batch, self.batch.engine(), item.position);
        let Some(visit) = Visit::begin(Arc::clone(batch)) else {
            engine.record(Event::Offered(1));
            self.remove_item(item, batch.refusal());
            return;
        };
        let (link, meta) = (Arc::new(Link { visit, position }), item.meta.expect("it has terms"));
        let (proxy, waker) = (Proxy(Arc::downgrade(&link)), Waker::from(link));
        let (cell, handle, item) = match self.work.to_task(item.input.expect("it is new"), &meta) {
            Ok((cell, mut handle)) => {
                handle.register(&waker);
                (cell, Handle::OfItem(handle), None)
            }
            Err(input) => {
                let label = Some(meta.label_or(self.work.label()));
                let meta = Some(TaskMeta { label, ..TaskMeta::clone(&meta) });
                let (cell, mut handle) =
                    Job::with_result(proxy, meta, (Kind::Scoped, Home::Outside));
                handle.register(&waker);
                let item = Item { position, meta: None, input: Some(input) };
                (cell, Handle::OfProxy(handle, None), Some(item))
            }
        };
        let mut singles = self.singles.lock();
        let joiner = singles.remove(&position).and_then(|aside| aside.joiner);
        singles.insert(position, Aside { item, handle: Some(handle), joiner });
        drop(singles);
        if engine.accept(cell.clone(), meta.priority).is_err() {
            engine.record(Event::Offered(1));
            batch.remove_single(&cell, batch.refusal());
        } else if batch.is_cancelled() {
            batch.pool.cancel(&cell);
        }
    }

    #[inline(always)]
    pub(super) fn is_limited(&self) -> bool {
        self.batch.engine().throttle.limits_starts_of(self.work.type_path())
    }

    /// Runs an item that may have been set aside. If a limit has been set since it was added, it becomes a single.
    #[inline(never)]
    pub(super) fn start_aside(&self, runner: &mut Runner<'_>, mut item: Item<A>, share: usize) {
        let batch = &self.batch;
        if !self.is_limited() {
            self.run_item(runner, &mut item, share);
            return self.forget_aside(item.position);
        }
        // The line counts the item as submitted for a second time.
        batch.count(&mut batch.lock());
        batch.engine().record(Event::Readmitted);
        let own = || Box::new(TaskMeta { priority: batch.priority, ..self.meta.clone() });
        self.submit_single(Item { meta: Some(item.meta.unwrap_or_else(own)), ..item });
        batch.notify(News::Added);
    }

    /// Keeps an item where a join can find it, and returns its marker.
    pub(super) fn set_aside(&self, item: Item<A>) -> Item<A> {
        let (position, submitted) = (item.position, item.submitted());
        self.singles
            .lock()
            .insert(position, Aside { item: Some(item), handle: None, joiner: None });
        let meta = submitted.map(|_| Box::new(TaskMeta { submitted, ..TaskMeta::default() }));
        Item { position, meta, input: None }
    }

    /// The item that an entry of the deques stands for. `None` for a marker whose item a join has taken.
    pub(super) fn claim(&self, entry: Item<A>) -> Option<Item<A>> {
        if entry.input.is_some() {
            return Some(entry);
        }
        let mut singles = self.singles.lock();
        let item = singles
            .get_mut(&entry.position)
            .filter(|it| it.is_marked())
            .and_then(|it| it.item.take());
        self.stale_markers.fetch_sub(item.is_none().into(), Relaxed);
        item
    }

    /// Claims an item for its joiner, and leaves the marker behind.
    fn take_out_of_turn(&self, position: u64) -> Option<Item<A>> {
        let mut singles = self.singles.lock();
        let item = singles.get_mut(&position).filter(|it| it.is_marked())?.item.take()?;
        let stale = self.stale_markers.fetch_add(1, Relaxed) + 1;
        drop(singles);
        if stale.is_multiple_of(SWEEP_AT) && 2 * stale > self.deques.len() {
            let is_aside = |at| self.singles.lock().get(&at).is_some_and(Aside::is_marked);
            let swept = self.deques.extract(|it| it.input.is_none() && !is_aside(it.position));
            self.stale_markers.fetch_sub(swept.len(), Relaxed);
        }
        Some(item)
    }

    /// For an item whose result has been delivered. Wakes its joiner, if it was set aside and has one.
    pub(super) fn forget_aside(&self, position: u64) {
        let aside = self.singles.lock().remove(&position);
        self.batch.engine().callbacks().wake(aside.and_then(|aside| aside.joiner));
    }
}
