//! Reused memory for tasks' cells.
//!
//! One thread allocates a cell and another frees it, which is what allocators are slowest at. So each thread
//! keeps a few blocks of each size, and trades them in bulk with a depot that all pools share. Both are
//! capped. A thread's own blocks are freed when it exits, and the depot's when a pool falls idle or ends.

use std::cell::RefCell;
use std::mem::{self, MaybeUninit};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) type Word = MaybeUninit<u64>;
pub(crate) type Block = Box<[Word]>;

/// A class's blocks are one word short of a multiple of this, as allocators keep a word beside each.
const CLASS_WORDS: usize = 8;
/// A model, or a sanitizer of addresses, must see each cell freed.
const CLASSES: usize = if cfg!(any(pooltask_loom, pooltask_no_reuse)) { 0 } else { 8 };
/// How many blocks change hands at a time. A thread keeps at most twice as many of a class.
const TRADE: usize = 64;
/// Of each class. It is twice what a queue's ring holds, and 4.5 MiB if every class is full.
const DEPOT_BLOCKS: usize = 2048;

type Shelves = [Vec<Block>; CLASSES];

static DEPOT: Mutex<Shelves> = Mutex::new([const { Vec::new() }; CLASSES]);

thread_local! {
    static OWN: RefCell<Shelves> = const { RefCell::new([const { Vec::new() }; CLASSES]) };
}

/// The length of the block that [`take`] gives for so many bytes.
#[inline(always)]
pub(crate) const fn words_for(bytes: usize) -> usize {
    let words = bytes.div_ceil(size_of::<Word>());
    if words / CLASS_WORDS < CLASSES { words | (CLASS_WORDS - 1) } else { words }
}

#[inline(always)]
pub(crate) fn take(bytes: usize) -> Block {
    let words = words_for(bytes);
    let reused = with_shelf(words, |shelf| shelf.pop().or_else(|| restock(shelf, words)));
    reused.flatten().unwrap_or_else(|| Box::new_uninit_slice(words))
}

/// For a block from [`take`].
#[inline(always)]
pub(crate) fn give(block: Block) {
    with_shelf(block.len(), |shelf| {
        if shelf.len() == 2 * TRADE {
            unload(shelf, block.len());
        }
        shelf.push(block);
    });
}

/// Frees the current thread's blocks, and the depot's.
pub(crate) fn release() {
    let _own = OWN.try_with(|own| own.replace([const { Vec::new() }; CLASSES]));
    let _shared = depot().each_mut().map(mem::take);
}

/// `None` for a length that is not stocked, and on a thread that is exiting.
#[inline(always)]
fn with_shelf<R>(words: usize, using: impl FnOnce(&mut Vec<Block>) -> R) -> Option<R> {
    let class = Some(words / CLASS_WORDS).filter(|&class| class < CLASSES)?;
    OWN.try_with(|own| using(&mut own.borrow_mut()[class])).ok()
}

/// If the depot has none it allocates a few, so that a thread whose cells pile up does not ask for each.
#[inline(never)]
fn restock(shelf: &mut Vec<Block>, words: usize) -> Option<Block> {
    {
        let spare = &mut depot()[words / CLASS_WORDS];
        shelf.extend(spare.drain(spare.len().saturating_sub(TRADE)..));
    }
    if shelf.is_empty() {
        let count = (2 * shelf.capacity()).clamp(1, TRADE / 4);
        shelf.resize_with(count, || Box::new_uninit_slice(words));
        shelf.reverse();
    }
    shelf.pop()
}

#[inline(never)]
fn unload(shelf: &mut Vec<Block>, words: usize) {
    let surplus = shelf.drain(TRADE..);
    let spare = &mut depot()[words / CLASS_WORDS];
    if spare.len() < DEPOT_BLOCKS {
        spare.extend(surplus);
    }
}

fn depot() -> MutexGuard<'static, Shelves> {
    DEPOT.lock().unwrap_or_else(PoisonError::into_inner)
}
