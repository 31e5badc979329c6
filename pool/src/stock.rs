//! Free lists of memory for tasks' cells.
//!
//! One thread allocates a cell and another frees it, which is what allocators are slowest at. So each
//! thread keeps a free list for each size of block, and moves blocks in batches to and from lists that
//! all threads share. Every list is capped. A thread's own blocks are freed when it exits, and the
//! shared ones when a pool falls idle or ends.

use std::cell::RefCell;
use std::mem::{self, MaybeUninit};
use std::sync::Mutex;

use crate::sync::lock;

pub(crate) type Word = MaybeUninit<u64>;
pub(crate) type Block = Box<[Word]>;

/// Enough size classes for blocks of up to 8 KiB. Under loom or an address sanitizer nothing is
/// reused, since those must see each cell freed.
const CLASSES: usize = if cfg!(any(pooltask_loom, pooltask_no_reuse)) { 0 } else { 24 };
/// A shared list holds at most this many batches. For small blocks that is twice what a queue's
/// ring holds.
const SHARED_BATCHES: usize = 32;

type FreeLists = [Vec<Block>; CLASSES];

static SHARED: Mutex<FreeLists> = Mutex::new([const { Vec::new() }; CLASSES]);

thread_local! {
    static OWN: RefCell<FreeLists> = const { RefCell::new([const { Vec::new() }; CLASSES]) };
}

/// A size class: blocks of one length. Lengths are 64 bytes apart, and from 256 bytes on there are
/// four to each doubling. Each is one word short of a round number, as allocators keep a word
/// beside a block.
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

    /// How many blocks move between a thread's list and the shared one at a time. A thread keeps at
    /// most twice as many.
    #[inline(always)]
    fn batch_len(self) -> usize {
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
    let reused = with_own_list(words, |list, class| list.pop().or_else(|| refill(list, class)));
    reused.flatten().unwrap_or_else(|| Box::new_uninit_slice(words))
}

/// Puts a block that came from [`take`] on this thread's list.
#[inline(always)]
pub(crate) fn give(block: Block) {
    with_own_list(block.len(), |list, class| {
        if list.len() == 2 * class.batch_len() {
            spill(list, class);
        }
        list.push(block);
    });
}

/// Frees the current thread's blocks, and the shared ones.
pub(crate) fn release() {
    let _own = OWN.try_with(|own| own.replace([const { Vec::new() }; CLASSES]));
    let _shared = lock(&SHARED).each_mut().map(mem::take);
}

/// The capacity to shrink a collection to, so that it gives memory back after a burst.
#[inline]
pub(crate) fn capacity_for(len: usize, capacity: usize) -> usize {
    if capacity > 4 * len.max(32) { 2 * len } else { capacity }
}

/// `None` for a length that has no size class, and on a thread that is exiting.
#[inline(always)]
fn with_own_list<R>(words: usize, using: impl FnOnce(&mut Vec<Block>, Class) -> R) -> Option<R> {
    let class = Class::of(words)?;
    OWN.try_with(
        #[inline(always)]
        |own| using(&mut own.borrow_mut()[class.index], class),
    )
    .ok()
}

/// Takes a batch from the shared list. If that is empty, allocates a few blocks at once, so that a
/// thread whose cells pile up does not lock the shared list for each cell.
#[inline(never)]
fn refill(list: &mut Vec<Block>, class: Class) -> Option<Block> {
    {
        let shared = &mut lock(&SHARED)[class.index];
        list.extend(shared.drain(shared.len().saturating_sub(class.batch_len())..));
    }
    if list.is_empty() {
        let count = (2 * list.capacity()).clamp(1, class.batch_len() / 4);
        list.resize_with(count, || Box::new_uninit_slice(class.words));
        list.reverse();
    }
    list.pop()
}

#[inline(never)]
fn spill(list: &mut Vec<Block>, class: Class) {
    let surplus = list.drain(class.batch_len()..);
    let shared = &mut lock(&SHARED)[class.index];
    if shared.len() < SHARED_BATCHES * class.batch_len() {
        shared.extend(surplus);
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
