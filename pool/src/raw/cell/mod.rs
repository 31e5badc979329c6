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
//! | the waker | the `ResultRef`, but to the `Claim` that sets `RESOLVED` while `HAS_WAKER` is set |
//! | the memory | whoever lets go of the last reference |
//!
//! Every change of owner is an `AcqRel` read-modify-write of the state word, so the new owner sees all
//! that the old one did.

mod claim;
mod result;

use std::alloc::{self, Layout};
use std::mem::{ManuallyDrop, offset_of};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::Waker;

pub(crate) use self::claim::{Claim, Waiters};
pub(crate) use self::result::{Home, Outcome, ResultRef};
use super::{Runnable, Schema, VTable};
use crate::stock::{self, Word};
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
/// Dropping the handle cancels the task.
const CANCELS_ON_DROP: u64 = 1 << 12;
/// Three bits say how many words of its block come before the cell. They never change.
const SKIPPED_SHIFT: u32 = 13;
const SKIPPED: u64 = 0b111 << SKIPPED_SHIFT;
/// A byte that says why a removed task never ran.
const REASON_SHIFT: u32 = 16;
/// The rest counts references. The crate makes a few for each cell, and 2^40 fit.
const REF: u64 = 1 << 24;

const CACHE_LINE: usize = 64;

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

/// Returns a cell's memory, and how many words into its block that is. A cell starts on a cache line if
/// the block has room for that, as each further line is another crossing between two cores.
///
/// # Safety
///
/// The layout is not empty.
#[inline(always)]
unsafe fn allocate(layout: Layout) -> (NonNull<u8>, usize) {
    if layout.align() > align_of::<Word>() {
        // SAFETY: as the caller promises.
        let at = NonNull::new(unsafe { alloc::alloc(layout) });
        return (at.unwrap_or_else(|| alloc::handle_alloc_error(layout)), 0);
    }
    let block = NonNull::from(Box::leak(stock::take(layout.size()))).cast::<Word>();
    let spare = stock::words_for(layout.size()) - layout.size().div_ceil(size_of::<Word>());
    let to_line = block.addr().get().wrapping_neg() % CACHE_LINE / size_of::<Word>();
    let skipped = if to_line <= spare { to_line } else { 0 };
    // SAFETY: the block has that many words to spare.
    (unsafe { block.add(skipped) }.cast(), skipped)
}

/// # Safety
///
/// The memory is the caller's, and the two came from [`allocate`] for this layout.
#[inline(always)]
unsafe fn deallocate((at, skipped): (NonNull<u8>, usize), layout: Layout) {
    // SAFETY: this undoes whichever of its two ways `allocate` took.
    unsafe {
        if layout.align() > align_of::<Word>() {
            return alloc::dealloc(at.as_ptr(), layout);
        }
        let (block, words) = (at.cast::<Word>().sub(skipped), stock::words_for(layout.size()));
        stock::give(Box::from_raw(NonNull::slice_from_raw_parts(block, words).as_ptr()));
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
        let (waker, contents) = (UnsafeCell::new(None), UnsafeCell::new(()));
        // SAFETY: the layout is not empty, and has room for each part that is written.
        unsafe {
            let (cell, skipped) = allocate(shape.layout(state));
            let state = AtomicU64::new(state | (skipped as u64) << SKIPPED_SHIFT);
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

    /// # Safety
    ///
    /// The waker belongs to the caller.
    unsafe fn swap_waker(&self, waker: Option<Waker>) -> Option<Waker> {
        // SAFETY: so nobody else is touching it.
        self.header().waker.with_mut(|slot| unsafe { slot.replace(waker) })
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
        if state & !(HAS_META | SKIPPED) == DETACHED | REF {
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
    #[inline(always)]
    unsafe fn free(cell: NonNull<Header<S>>, state: u64) {
        // SAFETY: the caller owns the whole cell, which was allocated with this layout.
        unsafe {
            if state & (STARTED | REMOVED) == 0 {
                Claim::new(Self(cell), Purpose::Remove, state).forget_after(Claim::drop_task);
            }
            let layout = cell.read().shape.layout(state);
            deallocate((cell.cast(), ((state & SKIPPED) >> SKIPPED_SHIFT) as usize), layout);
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
