//! The one allocation that a task shares with its handle. It holds the task, and then the result.
//!
//! Workers, joiners and cancellers race to *claim* the task, so a queue never has to find it.
//!
//! ```text
//!               claim(Run)           store             resolve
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
//! | the waker | the `ResultRef`, but to whoever sets `RESOLVED` while `HAS_WAKER` is set |
//! | the terms | nobody: they never change |
//! | the memory | whoever lets go of the last reference |
//!
//! Every change of owner is an `AcqRel` read-modify-write of the state word, so the new owner sees all
//! that the old one did.

mod claim;
mod memory;
mod result;

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::Waker;

pub(crate) use self::claim::{Claim, Waiters};
use self::memory::Header;
pub(super) use self::memory::Shape;
pub(crate) use self::result::{Outcome, ResultRef};
use super::{Runnable, Schema};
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
const HOME_SHIFT: u32 = 9;
const HOME: u64 = 0b111 << HOME_SHIFT;
/// Dropping the handle cancels the task.
const CANCELS_ON_DROP: u64 = 1 << 12;
/// A byte that says why a removed task never ran.
const REASON_SHIFT: u32 = 13;
/// These never change: the optional parts that the cell has, its [`Kind`], and how many words of its block
/// come before it.
const FIXED: u64 = HAS_META | HAS_TERMS | KIND | SKIPPED;
const HAS_META: u64 = 1 << 21;
const HAS_TERMS: u64 = 1 << 22;
const KIND_SHIFT: u32 = 23;
const KIND: u64 = 0b11 << KIND_SHIFT;
const SKIPPED_SHIFT: u32 = 25;
const SKIPPED: u64 = 0b111 << SKIPPED_SHIFT;
const TURN_SHIFT: u32 = 28;
const TURN: u64 = 0b11 << TURN_SHIFT;
/// The rest counts references.
const REF: u64 = 1 << 30;
/// A clone past this aborts, as an `Arc`'s does. The count cannot wrap before each thread has seen that.
const TOO_MANY_REFS: u64 = 1 << 63;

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

/// What a cell stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Task,
    /// One run of a periodic task.
    Tick,
    /// One worker's copy of a broadcast.
    Copy,
    /// A task that borrows from a scope, and so is never handed to a report or a hook.
    Scoped,
}

/// Where an unclaimed task waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Home {
    Queue,
    /// With the timers, until it is due.
    Timer,
    /// Until there is room. The task cannot be claimed here, so it is the line's alone to move.
    Line,
    /// Admitted, and held behind an earlier task of its key.
    Gate,
    /// Admitted, and held by a pause, a rate, its type's `max` or the delay of a retry.
    Throttle,
    /// With the one worker that may run it.
    Worker,
    /// In no part of the pool.
    Outside,
}

/// What the throttle of a task's pool counts the task as, until it starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    Uncounted,
    Waiting,
    /// It is queued, and the throttle has kept a start for it.
    Granted,
}

impl Home {
    #[inline(always)]
    const fn bits(self) -> u64 {
        (self as u64) << HOME_SHIFT
    }
}

/// What a cell holds besides its task.
pub(crate) struct Extras<S: Schema> {
    pub(crate) kind: Kind,
    pub(crate) home: Home,
    pub(crate) submitted: Option<Moment>,
    pub(crate) terms: Option<S::Terms>,
    pub(crate) meta: Option<S::Meta>,
}

impl<S: Schema> Extras<S> {
    pub(crate) const NONE: Self =
        Self { kind: Kind::Task, home: Home::Queue, submitted: None, terms: None, meta: None };
}

impl<S: Schema> TaskRef<S> {
    /// A cell for a task with no handle.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn detached(task: impl Runnable<S>, extras: Extras<S>) -> Self {
        Self::allocate(task, extras, DETACHED | REF)
    }

    /// A cell with no handle, for a task whose type has been erased.
    ///
    /// # Safety
    ///
    /// The caller gives up the live task at `task`, which `shape` was made for.
    pub(super) unsafe fn of_erased(shape: &'static Shape<S>, task: *const u8) -> Self {
        // SAFETY: the stage fits the task, and the caller no longer uses the original.
        unsafe {
            Self::allocate_with(shape, Extras::NONE, DETACHED | REF, |stage| {
                stage.copy_from_nonoverlapping(task, shape.task_size);
            })
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn allocate<T: Runnable<S>>(task: T, extras: Extras<S>, state: u64) -> Self {
        let (shape, task) = (const { &Shape::<S>::of::<T>() }, ManuallyDrop::new(task));
        // SAFETY: the stage fits a `T`, and the original is never dropped.
        unsafe {
            Self::allocate_with(shape, extras, state, |stage| {
                stage.cast::<T>().copy_from_nonoverlapping(&raw const *task, 1)
            })
        }
    }

    /// # Safety
    ///
    /// `write_task` puts a live task of the type that `shape` was made for in the stage that it is given.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn allocate_with(
        shape: &'static Shape<S>,
        extras: Extras<S>,
        state: u64,
        write_task: impl FnOnce(*mut u8),
    ) -> Self {
        let Extras { kind, home, submitted, terms, meta } = extras;
        let parts =
            (u64::from(terms.is_some()) * HAS_TERMS) | (u64::from(meta.is_some()) * HAS_META);
        let state = state | parts | (kind as u64) << KIND_SHIFT | home.bits();
        let (waker, contents) = (UnsafeCell::new(None), UnsafeCell::new(()));
        // SAFETY: the layout is not empty, and has room for each part that is written.
        unsafe {
            let (cell, skipped) = memory::allocate(shape.layout(state));
            let state = AtomicU64::new(state | (skipped as u64) << SKIPPED_SHIFT);
            cell.cast().write(Header { state, shape, submitted, waker, contents });
            write_task(cell.add(shape.stage_offset).as_ptr());
            if let Some(terms) = terms {
                cell.add(shape.terms_offset).cast().write(terms);
            }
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

    /// # Safety
    ///
    /// The waker belongs to the caller.
    unsafe fn swap_waker(&self, waker: Option<Waker>) -> Option<Waker> {
        // SAFETY: so nobody else is touching it.
        self.header().waker.with_mut(|slot| unsafe { slot.replace(waker) })
    }

    /// An id that no other live cell has.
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
    pub(crate) fn has_terms(&self) -> bool {
        self.state() & HAS_TERMS != 0
    }

    /// The default, for a cell that was made with none.
    #[inline]
    pub(crate) fn terms(&self) -> S::Terms {
        let at = self.0.as_ptr().wrapping_byte_add(self.header().shape.terms_offset);
        // SAFETY: the terms were written with the cell, and never change.
        if self.has_terms() { unsafe { at.cast::<S::Terms>().read() } } else { Default::default() }
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        [Kind::Task, Kind::Tick, Kind::Copy, Kind::Scoped]
            [((self.state() & KIND) >> KIND_SHIFT) as usize]
    }

    /// Where the task waits. Once it has been claimed, where it last waited.
    #[inline]
    pub(crate) fn home(&self) -> Home {
        let homes = [
            Home::Queue,
            Home::Timer,
            Home::Line,
            Home::Gate,
            Home::Throttle,
            Home::Worker,
            Home::Outside,
        ];
        homes[((self.state() & HOME) >> HOME_SHIFT) as usize]
    }

    #[inline]
    pub(crate) fn turn(&self) -> Turn {
        [Turn::Uncounted, Turn::Waiting, Turn::Granted]
            [((self.state() & TURN) >> TURN_SHIFT) as usize]
    }

    #[inline]
    pub(crate) fn type_path(&self) -> fn() -> &'static str {
        self.header().shape.vtable.type_path
    }

    /// Like [`relocate`](Self::relocate), and sets the task's turn in the same step.
    pub(crate) fn relocate_as(&self, from: Home, to: Home, turn: Turn) -> bool {
        let moved = |state| state & !(HOME | TURN) | to.bits() | (turn as u64) << TURN_SHIFT;
        self.update(|state| waits_in(state, from).then(|| moved(state))).is_ok()
    }

    #[inline]
    pub(crate) fn waits_in(&self, home: Home) -> bool {
        waits_in(self.state(), home)
    }

    /// Returns `false` if the task has been claimed, or is elsewhere.
    #[inline]
    pub(crate) fn relocate(&mut self, from: Home, to: Home) -> bool {
        let moved = |state| waits_in(state, from).then(|| state - from.bits() + to.bits());
        match self.state() {
            state if from == to => waits_in(state, from),
            // This is the only reference, so nobody can race the store.
            state if state / REF == 1 => {
                moved(state).map(|state| self.header().state.store(state, Relaxed)).is_some()
            }
            _ => self.update(moved).is_ok(),
        }
    }

    /// Has the processor fetch the cell, for a thread that will soon need it. This changes only speed.
    #[inline]
    pub(crate) fn prefetch(&self) {
        super::prefetch(self.0.as_ptr(), 2 * super::cache::CACHE_LINE);
    }

    /// A clone, which costs no atomic operation if this is the only reference.
    #[inline]
    pub(crate) fn duplicate(&mut self) -> Self {
        let state = self.state();
        if state / REF != 1 {
            return self.clone();
        }
        // Nobody can race the store, as nobody else can reach the cell.
        self.header().state.store(state + REF, Relaxed);
        Self(self.0)
    }

    /// Resolves the handle with `reason`, unless it has a result.
    pub(crate) fn resolve(&self, reason: u8) -> Waiters {
        // SAFETY: this passes on no result.
        unsafe { self.resolve_with(u64::from(reason) << REASON_SHIFT) }.unwrap_or_default()
    }

    /// `None` if it has been resolved already.
    ///
    /// # Safety
    ///
    /// If `flags` say that there is a result, it is the caller's, who gives it up unless this returns `None`.
    unsafe fn resolve_with(&self, flags: u64) -> Option<Waiters> {
        let resolve = |state| (state & RESOLVED == 0).then_some(state | RESOLVED | flags);
        let state = self.update(resolve).ok()?;
        // SAFETY: this set `RESOLVED` while `HAS_WAKER` was set.
        let waker = (state & HAS_WAKER != 0).then(|| unsafe { self.swap_waker(None) }).flatten();
        Some(Waiters { waker, observers_of: (state & OBSERVED != 0).then(|| self.id()) })
    }

    /// Marks the task as observed, so that whoever resolves it also wakes those who wait for it in
    /// the pool's list. The caller must then check its condition again.
    pub(crate) fn observe(&self) {
        self.header().state.fetch_or(OBSERVED, AcqRel);
    }

    /// Asks a claimed task to stop, and returns whether it is running to hear that.
    pub(crate) fn request_cancel(&self) -> bool {
        self.header().state.fetch_or(CANCEL_REQUESTED, AcqRel) & (REMOVED | RESOLVED) == 0
    }

    /// Claims the task, which at most one caller ever does. It also fails while the task is in the line.
    #[inline]
    pub(crate) fn claim(&self, purpose: Purpose) -> Option<Claim<S>> {
        let state = self.try_claim(purpose as u64 + REF)?;
        Some(Claim::new(Self(self.0), purpose, state))
    }

    /// Claims the task to remove it, if it still waits in `home`.
    pub(crate) fn remove_from(self, home: Home) -> Option<Claim<S>> {
        let state = self.update(|state| waits_in(state, home).then_some(state | REMOVED)).ok()?;
        Some(Claim::new(self, Purpose::Remove, state))
    }

    /// Like [`claim`](Self::claim), with this reference in place of a new one.
    #[inline(always)]
    pub(crate) fn into_claim(self, purpose: Purpose) -> Option<Claim<S>> {
        let mut state = self.state();
        if state & !FIXED == DETACHED | REF {
            // This is the only reference, so nobody can race the store.
            self.header().state.store(state + purpose as u64, Relaxed);
        } else {
            state = self.try_claim(purpose as u64)?;
        }
        Some(Claim::new(self, purpose, state))
    }

    #[inline(always)]
    fn try_claim(&self, claim: u64) -> Option<u64> {
        let is_free = |state| state & (STARTED | REMOVED) == 0 && state & HOME != Home::Line.bits();
        self.update(|state| is_free(state).then(|| state + claim)).ok()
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
    #[inline(always)]
    unsafe fn free(cell: NonNull<Header<S>>, state: u64) {
        // SAFETY: the caller owns the whole cell, which was allocated with this layout.
        unsafe {
            if state & (STARTED | REMOVED) == 0 {
                Claim::new(Self(cell), Purpose::Remove, state).forget_after(Claim::drop_task);
            }
            let layout = cell.read().shape.layout(state);
            memory::deallocate(
                (cell.cast(), ((state & SKIPPED) >> SKIPPED_SHIFT) as usize),
                layout,
            );
        }
    }
}

#[inline(always)]
fn waits_in(state: u64, home: Home) -> bool {
    state & (STARTED | REMOVED | HOME) == home.bits()
}

impl<S: Schema> Clone for TaskRef<S> {
    fn clone(&self) -> Self {
        // `Relaxed`, as this reference keeps the cell alive meanwhile.
        if self.header().state.fetch_add(REF, Relaxed) >= TOO_MANY_REFS {
            std::process::abort();
        }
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
