//! Reused memory for tasks' cells.
//!
//! One thread allocates a cell and another frees it, which is what allocators are slowest at. So each thread
//! keeps a few blocks of each size, and trades them in bulk with a depot that all pools share. Both are
//! capped. A thread's own blocks are freed when it exits, and the depot's when a pool falls idle or ends.

use std::cell::RefCell;
use std::mem::{self, MaybeUninit};
use std::sync::Mutex;

use crate::sync::lock;

pub(crate) type Word = MaybeUninit<u64>;
pub(crate) type Block = Box<[Word]>;

/// Enough for blocks of 8 KiB. A model, or a sanitizer of addresses, must see each cell freed.
const CLASSES: usize = if cfg!(any(pooltask_loom, pooltask_no_reuse)) { 0 } else { 24 };
/// The depot keeps this many trades of a class, which for small blocks is twice what a queue's ring holds.
const DEPOT_TRADES: usize = 32;

type Shelves = [Vec<Block>; CLASSES];

static DEPOT: Mutex<Shelves> = Mutex::new([const { Vec::new() }; CLASSES]);

thread_local! {
    static OWN: RefCell<Shelves> = const { RefCell::new([const { Vec::new() }; CLASSES]) };
}

/// Blocks of one length. Lengths are 64 bytes apart, and from 256 bytes on there are four to each doubling.
/// Each is a word short of round, as allocators keep a word beside a block.
#[derive(Clone, Copy)]
struct Class {
    index: usize,
    words: usize,
}

impl Class {
    #[inline(always)]
    const fn of(words: usize) -> Option<Self> {
        let doublings = (words | 32).ilog2() - 5;
        let index = 4 * doublings as usize + (words >> (3 + doublings));
        if index < CLASSES {
            Some(Self { index, words: words | ((8 << doublings) - 1) })
        } else {
            None
        }
    }

    /// How many blocks change hands at a time. A thread keeps at most twice as many.
    #[inline(always)]
    fn trade(self) -> usize {
        (64 >> (self.index / 4).saturating_sub(1)).max(8)
    }
}

/// The length of the block that [`take`] gives for so many bytes.
#[inline(always)]
pub(crate) const fn words_for(bytes: usize) -> usize {
    let words = bytes.div_ceil(size_of::<Word>());
    if let Some(class) = Class::of(words) { class.words } else { words }
}

#[inline(always)]
pub(crate) fn take(bytes: usize) -> Block {
    let words = words_for(bytes);
    let reused = with_shelf(words, |shelf, class| shelf.pop().or_else(|| restock(shelf, class)));
    reused.flatten().unwrap_or_else(|| Box::new_uninit_slice(words))
}

/// For a block from [`take`].
#[inline(always)]
pub(crate) fn give(block: Block) {
    with_shelf(block.len(), |shelf, class| {
        if shelf.len() == 2 * class.trade() {
            unload(shelf, class);
        }
        shelf.push(block);
    });
}

/// Frees the current thread's blocks, and the depot's.
pub(crate) fn release() {
    let _own = OWN.try_with(|own| own.replace([const { Vec::new() }; CLASSES]));
    let _shared = lock(&DEPOT).each_mut().map(mem::take);
}

/// What a list should keep of its capacity, so that its memory follows its length.
#[inline]
pub(crate) fn capacity_for(len: usize, capacity: usize) -> usize {
    if capacity > 4 * len.max(32) { 2 * len } else { capacity }
}

/// `None` for a length that is not stocked, and on a thread that is exiting.
#[inline(always)]
fn with_shelf<R>(words: usize, using: impl FnOnce(&mut Vec<Block>, Class) -> R) -> Option<R> {
    let class = Class::of(words)?;
    OWN.try_with(
        #[inline(always)]
        |own| using(&mut own.borrow_mut()[class.index], class),
    )
    .ok()
}

/// If the depot has none it allocates a few, so that a thread whose cells pile up does not ask for each.
#[inline(never)]
fn restock(shelf: &mut Vec<Block>, class: Class) -> Option<Block> {
    {
        let spare = &mut lock(&DEPOT)[class.index];
        shelf.extend(spare.drain(spare.len().saturating_sub(class.trade())..));
    }
    if shelf.is_empty() {
        let count = (2 * shelf.capacity()).clamp(1, class.trade() / 4);
        shelf.resize_with(count, || Box::new_uninit_slice(class.words));
        shelf.reverse();
    }
    shelf.pop()
}

#[inline(never)]
fn unload(shelf: &mut Vec<Block>, class: Class) {
    let surplus = shelf.drain(class.trade()..);
    let spare = &mut lock(&DEPOT)[class.index];
    if spare.len() < DEPOT_TRADES * class.trade() {
        spare.extend(surplus);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_length_has_one_class_that_fits_it() {
        let mut lengths = [None; CLASSES];
        for words in 1..2_000 {
            let Some(class) = Class::of(words) else { continue };
            assert!((words..words + 8.max(words / 4)).contains(&class.words), "{words}");
            assert_eq!(*lengths[class.index].get_or_insert(class.words), class.words);
            assert_eq!(Class::of(class.words).unwrap().index, class.index);
        }
        assert!(lengths.iter().all(Option::is_some));
    }
}
