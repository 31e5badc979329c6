//! The one allocation that a task shares with its handle. It holds the task, and then the result.
//!
//! Workers, joiners and cancellers race to *claim* the task, so a queue never has to find it.
//!
//! ```text
//!               claim(Run)           store             finish
//!             .-----------> STARTED -------> STORED --------------> RESOLVED
//!   unclaimed                                                          ^
//!             '-----------> REMOVED -----------------------------------'
//!               claim(Remove)               resolve(reason)
//! ```
//!
//! | Part | Belongs to |
//! |---|---|
//! | the task and its meta | nobody until a [`Claim`] is made, and then to that |
//! | the result | the `Claim` until it sets `STORED`, and then to the [`ResultRef`] |
//! | the waker | the `ResultRef`, but to the `Claim` that sets `RESOLVED` while `HAS_WAKER` is set |
//! | the memory | whoever lets go of the last reference |
//!
//! Every change of owner is an `AcqRel` read-modify-write of the state word, so the new owner sees all
//! that the old one did.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, offset_of};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::Waker;

use super::{Runnable, Schema, Spent, VTable};
use crate::sync::{AtomicU64, Moment, UnsafeCell};

const STARTED: u64 = 1 << 0;
const REMOVED: u64 = 1 << 1;
/// The stage holds the task's output, or with `PANICKED` its panic.
const STORED: u64 = 1 << 2;
const PANICKED: u64 = 1 << 3;
/// The handle may take the result.
const RESOLVED: u64 = 1 << 4;
/// The handle is gone.
const DETACHED: u64 = 1 << 5;
const HAS_WAKER: u64 = 1 << 6;
/// A thread waits for a result or a cancel, in a list of the pool's.
const OBSERVED: u64 = 1 << 7;
const CANCEL_REQUESTED: u64 = 1 << 8;
/// A timer holds the task, which has no place in the pool.
const SCHEDULED: u64 = 1 << 9;
/// The allocation includes `Cell::meta`. This never changes.
const HAS_META: u64 = 1 << 10;
/// The cell is a batch's runner. This never changes.
const RUNNER: u64 = 1 << 11;
/// A byte that says why a removed task never ran.
const REASON_SHIFT: u32 = 16;
/// The rest counts references. The crate makes a few for each cell, and 2^40 fit.
const REF: u64 = 1 << 24;

/// Never referred to as a whole, since `meta` is allocated only if there is one.
#[repr(C)]
struct Cell<S: Schema, T: Runnable<S>> {
    header: Header<S>,
    stage: Stage<T, T::Output, S::Panic>,
    meta: S::Meta,
}

#[repr(C)]
union Stage<T, O, P> {
    task: ManuallyDrop<T>,
    output: ManuallyDrop<O>,
    panic: ManuallyDrop<P>,
}

struct Header<S: Schema> {
    state: AtomicU64,
    shape: &'static Shape<S>,
    submitted: Option<Moment>,
    waker: UnsafeCell<Option<Waker>>,
    /// Stands for the stage and the meta, so that loom checks who touches them.
    contents: UnsafeCell<()>,
}

/// What differs between the cells of two task types.
struct Shape<S: Schema> {
    vtable: VTable<S>,
    stage_offset: usize,
    meta_offset: usize,
    layout: Layout,
}

impl<S: Schema> Shape<S> {
    const fn of<T: Runnable<S>>() -> Self {
        Self {
            vtable: VTable::of::<T>(),
            stage_offset: offset_of!(Cell<S, T>, stage),
            meta_offset: offset_of!(Cell<S, T>, meta),
            layout: Layout::new::<Cell<S, T>>(),
        }
    }

    #[inline(always)]
    fn layout(&self, state: u64) -> Layout {
        let size = if state & HAS_META == 0 { self.meta_offset } else { self.layout.size() };
        // SAFETY: the alignment is that of a valid layout, whose size is no smaller.
        unsafe { Layout::from_size_align_unchecked(size, self.layout.align()) }
    }
}

/// A counted reference to a cell.
pub(crate) struct TaskRef<S: Schema>(NonNull<Header<S>>);

// SAFETY: the task, its meta and its result are `Send`, and each has one owner at a time.
unsafe impl<S: Schema> Send for TaskRef<S> {}
// SAFETY: through `&self` only the state word changes, and nothing else that changes is read.
unsafe impl<S: Schema> Sync for TaskRef<S> {}

/// Why a task is claimed.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Purpose {
    /// With a second reference, to [lend](Claim::lend) to the running task.
    Run = STARTED | REF,
    Remove = REMOVED,
}

impl<S: Schema> TaskRef<S> {
    /// A cell for a task with no handle.
    #[inline(always)]
    pub(crate) fn detached(
        task: impl Runnable<S>,
        submitted: Option<Moment>,
        meta: Option<S::Meta>,
    ) -> Self {
        Self::allocate(task, submitted, meta, DETACHED | REF)
    }

    #[inline(always)]
    fn allocate<T: Runnable<S>>(
        task: T,
        submitted: Option<Moment>,
        meta: Option<S::Meta>,
        state: u64,
    ) -> Self {
        let shape = const { &Shape::<S>::of::<T>() };
        let state = if meta.is_some() { state | HAS_META } else { state };
        let (layout, state) = (shape.layout(state), AtomicU64::new(state));
        let (waker, contents) = (UnsafeCell::new(None), UnsafeCell::new(()));
        // SAFETY: the layout is not empty, and has room for each part that is written.
        unsafe {
            let Some(cell) = NonNull::new(alloc::alloc(layout)) else {
                alloc::handle_alloc_error(layout)
            };
            cell.cast().write(Header { state, shape, submitted, waker, contents });
            cell.add(shape.stage_offset).cast().write(task);
            if let Some(meta) = meta {
                cell.add(shape.meta_offset).cast().write(meta);
            }
            Self(cell.cast())
        }
    }

    #[inline(always)]
    fn header(&self) -> &Header<S> {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    fn state(&self) -> u64 {
        self.header().state.load(Acquire)
    }

    /// Applies `change` unless it gives `None`, and returns the earlier state either way.
    #[inline(always)]
    fn update(&self, change: impl FnMut(u64) -> Option<u64>) -> Result<u64, u64> {
        self.header().state.fetch_update(AcqRel, Acquire, change)
    }

    /// A part of the cell, for its owner to use at once.
    #[inline(always)]
    fn part(&self, offset: fn(&Shape<S>) -> usize) -> *mut u8 {
        let at = self.0.as_ptr().cast::<u8>().wrapping_add(offset(self.header().shape));
        self.header().contents.with_mut(|_| at)
    }

    #[inline(always)]
    fn stage(&self) -> *mut u8 {
        self.part(|shape| shape.stage_offset)
    }

    /// Tells this task from every other that is alive.
    pub(crate) fn id(&self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(crate) fn submitted(&self) -> Option<Moment> {
        self.header().submitted
    }

    #[inline]
    pub(crate) fn is_claimed(&self) -> bool {
        self.state() & (STARTED | REMOVED) != 0
    }

    #[inline]
    pub(crate) fn is_resolved(&self) -> bool {
        self.state() & RESOLVED != 0
    }

    #[inline]
    pub(crate) fn is_cancel_requested(&self) -> bool {
        self.state() & CANCEL_REQUESTED != 0
    }

    #[inline(always)]
    pub(crate) fn is_runner(&self) -> bool {
        self.state() & RUNNER != 0
    }

    pub(crate) fn is_scheduled(&self) -> bool {
        self.state() & SCHEDULED != 0
    }

    /// Records that the task's timer has given it to the pool, unless it has been claimed.
    pub(crate) fn leave_timer(&self) -> bool {
        self.update(|state| (state & (STARTED | REMOVED) == 0).then_some(state & !SCHEDULED))
            .is_ok()
    }

    /// Has whoever resolves the task tell the pool's list. The caller then checks its condition.
    pub(crate) fn observe(&self) {
        self.header().state.fetch_or(OBSERVED, AcqRel);
    }

    /// Asks a claimed task to stop, and returns whether it is running to hear that.
    pub(crate) fn request_cancel(&self) -> bool {
        self.header().state.fetch_or(CANCEL_REQUESTED, AcqRel) & (REMOVED | RESOLVED) == 0
    }

    /// Claims the task, which at most one caller ever does.
    #[inline]
    pub(crate) fn claim(&self, purpose: Purpose) -> Option<Claim<S>> {
        let state = self.try_claim(purpose as u64 + REF)?;
        Some(Claim::new(Self(self.0), purpose, state))
    }

    /// Like [`claim`](Self::claim), with this reference in place of a new one.
    #[inline(always)]
    pub(crate) fn into_claim(self, purpose: Purpose) -> Option<Claim<S>> {
        let mut state = self.state();
        if state & !HAS_META == DETACHED | REF {
            // This is the only reference, so nobody can race the store.
            self.header().state.store(state + purpose as u64, Relaxed);
        } else {
            state = self.try_claim(purpose as u64)?;
        }
        Some(Claim::new(self, purpose, state))
    }

    #[inline(always)]
    fn try_claim(&self, claim: u64) -> Option<u64> {
        self.update(|state| (state & (STARTED | REMOVED) == 0).then(|| state + claim)).ok()
    }

    /// # Safety
    ///
    /// The caller holds `count` references, and uses none of them afterwards.
    #[inline(always)]
    unsafe fn release(&self, count: u64) {
        let mut state = self.state();
        if state / REF != count {
            state = self.header().state.fetch_sub(count * REF, AcqRel);
        }
        if state / REF == count {
            // SAFETY: those were the last references.
            unsafe { Self::free(self.0, state) }
        }
    }

    /// # Safety
    ///
    /// No reference is left, and `state` is the last one.
    #[inline]
    unsafe fn free(cell: NonNull<Header<S>>, state: u64) {
        // SAFETY: the caller owns the whole cell, which was allocated with this layout.
        unsafe {
            if state & (STARTED | REMOVED) == 0 {
                Claim::new(Self(cell), Purpose::Remove, state).forget_after(Claim::drop_task);
            }
            let layout = cell.read().shape.layout(state);
            alloc::dealloc(cell.as_ptr().cast(), layout);
        }
    }
}

impl<S: Schema> Clone for TaskRef<S> {
    fn clone(&self) -> Self {
        // `Relaxed`, as this reference keeps the cell alive meanwhile.
        self.header().state.fetch_add(REF, Relaxed);
        Self(self.0)
    }
}

impl<S: Schema> Drop for TaskRef<S> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is one reference, and it ends here.
        unsafe { self.release(1) }
    }
}

/// The sole right to run a task or to remove it.
pub(crate) struct Claim<S: Schema> {
    task: ManuallyDrop<TaskRef<S>>,
    /// How many references this holds, `task` included.
    refs: u32,
    holds: Holds,
    has_meta: bool,
}

/// What the stage holds that belongs to the claim.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Task,
    Output,
    Panic,
    Nothing,
}

/// Who waits for a task that has just resolved.
#[must_use]
pub(crate) struct Waiters {
    pub(crate) waker: Option<Waker>,
    /// The task's [id](TaskRef::id), if it is [observed](TaskRef::observe).
    pub(crate) observers_of: Option<usize>,
}

impl<S: Schema> Claim<S> {
    #[inline(always)]
    fn new(task: TaskRef<S>, purpose: Purpose, state: u64) -> Self {
        let (refs, has_meta) = (1 + (purpose as u64 / REF) as u32, state & HAS_META != 0);
        Self { task: ManuallyDrop::new(task), refs, holds: Holds::Task, has_meta }
    }

    #[inline(always)]
    fn vtable(&self) -> &'static VTable<S> {
        &self.header().shape.vtable
    }

    #[inline(always)]
    pub(crate) fn label(&self) -> fn() -> &'static str {
        self.vtable().label
    }

    /// Another reference, at no cost if this has one to spare.
    #[inline(always)]
    pub(crate) fn lend(&mut self) -> TaskRef<S> {
        if self.refs == 1 {
            return TaskRef::clone(self);
        }
        self.refs -= 1;
        TaskRef(self.0)
    }

    /// Takes a lent reference back, to let go of both in one step.
    #[inline(always)]
    pub(crate) fn take_back(&mut self, lent: TaskRef<S>) {
        if lent.0 == self.0 && self.refs == 1 {
            mem::forget(lent);
            self.refs = 2;
        }
    }

    #[inline(always)]
    pub(crate) fn meta(&mut self) -> Option<&mut S::Meta> {
        // SAFETY: the meta is live, and belongs to this claim.
        self.has_meta.then(|| unsafe { &mut *self.part(|shape| shape.meta_offset).cast() })
    }

    #[inline(always)]
    pub(crate) fn take_meta(&mut self) -> Option<S::Meta> {
        // SAFETY: the meta is live, and clearing the flag gives it up.
        let meta = self.meta().map(|meta| unsafe { (&raw const *meta).read() });
        self.has_meta = false;
        meta
    }

    /// The caller becomes the owner of what the stage holds, if that is `expected`.
    #[inline(always)]
    fn give_up(&mut self, expected: Holds) -> Option<*mut u8> {
        (self.holds == expected).then(|| {
            self.holds = Holds::Nothing;
            self.stage()
        })
    }

    /// Does nothing the second time.
    #[inline(always)]
    pub(crate) fn run(&mut self, cx: &S::Context) {
        if let Some(task) = self.give_up(Holds::Task) {
            // SAFETY: `give_up` passed the task on, and the stage fits its output.
            unsafe { (self.vtable().run)(task, cx) };
            self.holds = Holds::Output;
        }
    }

    /// Takes the task out, if it is a `T`.
    pub(crate) fn take<T: 'static>(&mut self) -> Option<T> {
        let is_t = (self.vtable().type_id)() == TypeId::of::<T>();
        // SAFETY: `give_up` passes the task on, and it is a `T`.
        is_t.then(|| self.give_up(Holds::Task))?.map(|task| unsafe { task.cast::<T>().read() })
    }

    /// Drops whatever this still holds: the task or its result, and the meta.
    #[inline]
    pub(crate) fn drop_task(&mut self) {
        let _meta = self.take_meta();
        let holds = mem::replace(&mut self.holds, Holds::Nothing);
        if let Some(destructor) = self.destructor(holds) {
            // SAFETY: the stage held a live value of this kind, which was just given up.
            unsafe { destructor(self.stage()) }
        }
    }

    #[inline(always)]
    fn destructor(&self, of: Holds) -> Option<unsafe fn(*mut u8)> {
        match of {
            Holds::Task => self.vtable().drop_task,
            Holds::Output => self.vtable().drop_output,
            Holds::Panic => super::destructor::<S::Panic>(),
            Holds::Nothing => None,
        }
    }

    /// Offers the result to the handle: the output, or `panic` if the run unwound. If the handle has
    /// gone, this drops the result. No destructor of the result runs on this side afterwards.
    #[inline(always)]
    pub(crate) fn store(&mut self, panic: Option<S::Panic>) {
        if let Some(panic) = panic
            && self.holds == Holds::Nothing
            && self.state() & STORED == 0
        {
            // SAFETY: the stage is empty, has not been passed on, and fits a panic.
            unsafe { self.stage().cast::<S::Panic>().write(panic) };
            self.holds = Holds::Panic;
        }
        // An output with no destructor can wait for `finish`, which saves an atomic operation.
        if self.holds != Holds::Task && self.destructor(self.holds).is_some() {
            let stored = self.stored_flags();
            match self.update(|state| (state & DETACHED == 0).then_some(state | stored)) {
                Ok(_) => self.holds = Holds::Nothing,
                Err(_) => self.drop_task(),
            }
        }
    }

    #[inline(always)]
    fn stored_flags(&self) -> u64 {
        match self.holds {
            Holds::Output => STORED,
            Holds::Panic => STORED | PANICKED,
            Holds::Task | Holds::Nothing => 0,
        }
    }

    /// Resolves the handle. If no result was stored, it gets `reason`. The task stays here.
    pub(crate) fn resolve(&mut self, reason: u8) -> Waiters {
        let flags = RESOLVED | self.stored_flags() | u64::from(reason) << REASON_SHIFT;
        let resolved = self.update(|state| (state & RESOLVED == 0).then_some(state | flags));
        let state = resolved.unwrap_or(0);
        if resolved.is_ok() && flags & STORED != 0 {
            self.holds = Holds::Nothing;
        }
        // SAFETY: this set `RESOLVED` while `HAS_WAKER` was set.
        let waker = (state & HAS_WAKER != 0).then(|| unsafe { self.swap_waker(None) }).flatten();
        Waiters { waker, observers_of: (state & OBSERVED != 0).then(|| self.id()) }
    }

    /// Resolves the handle and lets go of the cell, in one step if nobody is waiting.
    #[inline(always)]
    pub(crate) fn finish(mut self, reason: u8) -> Waiters {
        let (state, refs) = (self.state(), u64::from(self.refs));
        let is_simple = state & (HAS_WAKER | OBSERVED | RESOLVED) == 0
            && !self.has_meta
            && self.destructor(self.holds).is_none();
        let flags = RESOLVED | self.stored_flags() | u64::from(reason) << REASON_SHIFT;
        let released = (state | flags) - refs * REF;
        if is_simple && released < REF {
            // The handle has gone, so there is nobody to tell.
            drop(self);
        } else if is_simple
            && self.header().state.compare_exchange(state, released, AcqRel, Relaxed).is_ok()
        {
            mem::forget(self);
        } else {
            return self.resolve(reason);
        }
        Waiters { waker: None, observers_of: None }
    }

    #[cold]
    fn forget_after(self, last: fn(&mut Self)) {
        last(&mut ManuallyDrop::new(self));
    }
}

impl<S: Schema> Deref for Claim<S> {
    type Target = TaskRef<S>;

    #[inline(always)]
    fn deref(&self) -> &TaskRef<S> {
        &self.task
    }
}

impl<S: Schema> Drop for Claim<S> {
    #[inline]
    fn drop(&mut self) {
        /// Lets go of the cell even if a destructor panics.
        struct Release<'a, S: Schema>(&'a mut Claim<S>);

        impl<S: Schema> Drop for Release<'_, S> {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the claim holds this many references, and it ends here.
                unsafe { self.0.release(self.0.refs.into()) }
            }
        }

        Release(self).0.drop_task();
    }
}

impl<S: Schema> TaskRef<S> {
    /// # Safety
    ///
    /// The waker belongs to the caller.
    unsafe fn swap_waker(&self, waker: Option<Waker>) -> Option<Waker> {
        // SAFETY: so nobody else is touching it.
        self.header().waker.with_mut(|slot| unsafe { slot.replace(waker) })
    }
}

/// The handle's reference to a cell whose task returns an `O`.
pub(crate) struct ResultRef<S: Schema, O>(ManuallyDrop<TaskRef<S>>, PhantomData<fn(O) -> O>);

/// How a task ended.
pub(crate) enum Outcome<O, P> {
    Returned(O),
    Panicked(P),
    /// With the reason that it was resolved with.
    Removed(u8),
}

/// Where a new task waits.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Home {
    Pool = 0,
    Timer = SCHEDULED,
    Batch = RUNNER,
}

impl<S: Schema, O> ResultRef<S, O> {
    /// A cell that holds a task, as the pool and as the handle refer to it.
    #[inline(always)]
    pub(crate) fn new(
        task: impl Runnable<S, Output = O>,
        submitted: Option<Moment>,
        meta: Option<S::Meta>,
        home: Home,
    ) -> (TaskRef<S>, Self) {
        let task = TaskRef::allocate(task, submitted, meta, home as u64 + 2 * REF);
        (TaskRef(task.0), Self(ManuallyDrop::new(task), PhantomData))
    }

    /// For a task that never entered a pool. No `O` is ever read, as nothing can set `STORED`.
    pub(crate) fn removed(reason: u8) -> Self {
        let state = REMOVED | RESOLVED | u64::from(reason) << REASON_SHIFT | REF;
        Self(ManuallyDrop::new(TaskRef::allocate(Spent, None, None, state)), PhantomData)
    }

    /// Has `waker`, and no earlier one, woken when the task resolves. Returns whether it has already.
    pub(crate) fn register(&mut self, waker: &Waker) -> bool {
        if !self.reclaim_waker() {
            return true;
        }
        // SAFETY: `HAS_WAKER` is clear, and only this sets it.
        let _replaced = unsafe { self.swap_waker(Some(waker.clone())) };
        let registered = self.update(|state| (state & RESOLVED == 0).then_some(state | HAS_WAKER));
        // SAFETY: `HAS_WAKER` is still clear.
        registered.inspect_err(|_| drop(unsafe { self.swap_waker(None) })).is_err()
    }

    /// Clears `HAS_WAKER` if it is set. Returns `false` if the task has resolved.
    fn reclaim_waker(&mut self) -> bool {
        let clear =
            |state| (state & (RESOLVED | HAS_WAKER) == HAS_WAKER).then(|| state - HAS_WAKER);
        self.update(clear).unwrap_or_else(|state| state) & RESOLVED == 0
    }

    /// # Panics
    ///
    /// If the task has not resolved.
    #[inline(always)]
    pub(crate) fn into_outcome(self) -> Outcome<O, S::Panic> {
        let state = self.state();
        assert!(state & RESOLVED != 0, "the task has not resolved");
        let task = TaskRef(ManuallyDrop::new(self).0.0);
        // SAFETY: this was the `ResultRef`, and it is gone.
        unsafe { Self::read_outcome(&task, state) }
    }

    /// # Safety
    ///
    /// The `ResultRef` calls this at most once, with a state that it has read.
    #[inline(always)]
    unsafe fn read_outcome(task: &TaskRef<S>, state: u64) -> Outcome<O, S::Panic> {
        // SAFETY: `STORED` gave the result to the `ResultRef`, whose `O` is the task's output.
        unsafe {
            match state & (STORED | PANICKED) {
                STORED => Outcome::Returned(task.stage().cast::<O>().read()),
                0 => Outcome::Removed((state >> REASON_SHIFT) as u8),
                _ => Outcome::Panicked(task.stage().cast::<S::Panic>().read()),
            }
        }
    }
}

impl<S: Schema, O> Deref for ResultRef<S, O> {
    type Target = TaskRef<S>;

    #[inline(always)]
    fn deref(&self) -> &TaskRef<S> {
        &self.0
    }
}

/// Drops a result that is there already, so that no worker does after its task counts as finished.
impl<S: Schema, O> Drop for ResultRef<S, O> {
    fn drop(&mut self) {
        let task = TaskRef(self.0.0);
        let detach = |state| (state & RESOLVED == 0).then_some(state & !HAS_WAKER | DETACHED);
        let detached = task.update(detach);
        // SAFETY: `HAS_WAKER` was cleared before the task resolved.
        let _waker = detached.is_ok().then(|| unsafe { task.swap_waker(None) });
        // SAFETY: this is the `ResultRef`, and it ends here.
        drop(unsafe { Self::read_outcome(&task, detached.unwrap_or_else(|state| state)) });
    }
}
