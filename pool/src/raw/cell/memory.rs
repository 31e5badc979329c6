//! How a cell is laid out, and where its memory comes from.

use std::alloc::{self, Layout};
use std::mem::{ManuallyDrop, offset_of};
use std::ptr::NonNull;
use std::task::Waker;

use super::{HAS_META, HAS_TERMS};
use crate::raw::cache::CACHE_LINE;
use crate::raw::{Runnable, Schema, VTable};
use crate::stock::{self, Word};
use crate::sync::{AtomicU64, Moment, UnsafeCell};

/// The layout of a cell. No reference to the whole struct is ever made, since the allocation leaves
/// off `meta`, and then `terms`, if the task has none. The *stage* holds first the task, and then
/// its output or its panic.
#[repr(C)]
struct Cell<S: Schema, T: Runnable<S>> {
    header: Header<S>,
    stage: Stage<T, T::Output, S::Panic>,
    terms: S::Terms,
    meta: S::Meta,
}

#[repr(C)]
union Stage<T, O, P> {
    task: ManuallyDrop<T>,
    output: ManuallyDrop<O>,
    panic: ManuallyDrop<P>,
}

pub(super) struct Header<S: Schema> {
    pub(super) state: AtomicU64,
    pub(super) shape: &'static Shape<S>,
    pub(super) submitted: Option<Moment>,
    pub(super) waker: UnsafeCell<Option<Waker>>,
    /// Stands for the stage and the meta, so that loom checks who touches them.
    pub(super) contents: UnsafeCell<()>,
}

/// What differs between the cells of two task types.
pub(in crate::raw) struct Shape<S: Schema> {
    pub(in crate::raw) vtable: VTable<S>,
    pub(super) task_size: usize,
    pub(super) stage_offset: usize,
    pub(super) terms_offset: usize,
    pub(super) meta_offset: usize,
    layout: Layout,
}

impl<S: Schema> Shape<S> {
    pub(in crate::raw) const fn of<T: Runnable<S>>() -> Self {
        Self {
            vtable: VTable::of::<T>(),
            task_size: size_of::<T>(),
            stage_offset: offset_of!(Cell<S, T>, stage),
            terms_offset: offset_of!(Cell<S, T>, terms),
            meta_offset: offset_of!(Cell<S, T>, meta),
            layout: Layout::new::<Cell<S, T>>(),
        }
    }

    #[inline(always)]
    pub(super) fn layout(&self, state: u64) -> Layout {
        let size = match state & (HAS_TERMS | HAS_META) {
            0 => self.terms_offset,
            HAS_TERMS => self.meta_offset,
            _ => self.layout.size(),
        };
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
pub(super) unsafe fn allocate(layout: Layout) -> (NonNull<u8>, usize) {
    if layout.align() > align_of::<Word>() {
        // SAFETY: as the caller promises.
        let at = NonNull::new(unsafe { alloc::alloc(layout) });
        return (at.unwrap_or_else(|| alloc::handle_alloc_error(layout)), 0);
    }
    // `stock` is safe code, so nothing here depends on its being right. `deallocate` relies on `words_for` giving the
    // same length again, as a `const fn` must.
    let (block, needed) = (stock::take(layout.size()), layout.size().div_ceil(size_of::<Word>()));
    assert!(
        block.len() == stock::words_for(layout.size()) && block.len() >= needed,
        "a block of the wrong length"
    );
    let spare = block.len() - needed;
    let block = NonNull::from(Box::leak(block)).cast::<Word>();
    let to_line = block.addr().get().wrapping_neg() % CACHE_LINE / size_of::<Word>();
    let skipped = if to_line <= spare { to_line } else { 0 };
    // SAFETY: the block has that many words to spare.
    (unsafe { block.add(skipped) }.cast(), skipped)
}

/// # Safety
///
/// The memory is the caller's, and the two came from [`allocate`] for this layout.
#[inline(always)]
pub(super) unsafe fn deallocate((at, skipped): (NonNull<u8>, usize), layout: Layout) {
    // SAFETY: this undoes whichever of its two ways `allocate` took.
    unsafe {
        if layout.align() > align_of::<Word>() {
            return alloc::dealloc(at.as_ptr(), layout);
        }
        let (block, words) = (at.cast::<Word>().sub(skipped), stock::words_for(layout.size()));
        stock::give(Box::from_raw(NonNull::slice_from_raw_parts(block, words).as_ptr()));
    }
}
