//! A bounded FIFO. The word that holds its tail has 20 spare bits, in which the engine keeps the
//! pool's phase and thread count. So one compare-and-swap both admits a task and claims its slot,
//! and filling the slot needs no further one.
//!
//! The `n`th claim gets slot `n % CAPACITY`. Each slot's `turn` says which claim it serves, and
//! whether that has filled it. A turn is stored with `Release` and loaded with `Acquire`, which passes
//! the slot from its producer to its consumer, and on to the producer of the next lap.

use std::mem::{self, MaybeUninit};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicU64, UnsafeCell};

/// A model's ring is tiny, so that a few tasks fill it.
const CAPACITY: usize = if cfg!(pooltask_loom) { 2 } else { 1024 };

/// The tail, the head and each turn keep their count in the bits from here up, where it wraps.
pub(crate) const COUNT_SHIFT: u32 = 20;
const STEP: u64 = 1 << COUNT_SHIFT;
const COUNT: u64 = !(STEP - 1);
/// Where the count begins: just short of wrapping, so that every test and model crosses that.
pub(crate) const FIRST: u64 = (CAPACITY as u64 / 2 * STEP).wrapping_neg();

/// In a turn: the slot holds an item, or its claim was given up.
const FULL: u64 = 1;
const SKIPPED: u64 = 2;
/// In the head: older items have been moved out of the ring and must be taken first, so `pop` gives
/// nothing.
const DIVERTED: u64 = 1;
/// In the head: a [`Drain`] is the only consumer.
const DRAINING: u64 = 2;

struct Ring<T> {
    tail: CachePadded<AtomicU64>,
    head: CachePadded<AtomicU64>,
    /// Allocated by the first use, so that an unused pool stays small.
    slots: OnceLock<Box<[Slot<T>; CAPACITY]>>,
}

struct Slot<T> {
    turn: AtomicU64,
    item: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: a slot's turn gives its item to one thread at a time.
unsafe impl<T: Send> Sync for Slot<T> {}

pub(crate) fn new<T>() -> (Tail<T>, Head<T>) {
    let count = || CachePadded::new(AtomicU64::new(FIRST));
    let ring = Arc::new(Ring { tail: count(), head: count(), slots: OnceLock::new() });
    if cfg!(pooltask_loom) {
        // loom cannot see that a `OnceLock` orders what it makes before its use.
        ring.slot(FIRST);
    }
    (Tail(Arc::clone(&ring)), Head(ring))
}

impl<T> Ring<T> {
    #[inline(always)]
    fn slot(&self, count: u64) -> &Slot<T> {
        &self.slots.get_or_init(Self::empty_slots)[(count / STEP) as usize % CAPACITY]
    }

    fn empty_slots() -> Box<[Slot<T>; CAPACITY]> {
        let mut slots = Vec::from_iter((0..CAPACITY as u64).map(|n| Slot {
            turn: AtomicU64::new(FIRST.wrapping_add(n * STEP)),
            item: UnsafeCell::new(MaybeUninit::uninit()),
        }));
        slots.rotate_right((FIRST / STEP) as usize % CAPACITY);
        slots.try_into().unwrap_or_else(|_| unreachable!("there are CAPACITY of them"))
    }

    /// The slot of claim `count` and its turn, if that claim has been filled or skipped.
    #[inline(always)]
    fn ready(&self, count: u64) -> Option<(&Slot<T>, u64)> {
        let slot = &self.slots.get()?[(count / STEP) as usize % CAPACITY];
        let turn = slot.turn.load(Acquire);
        (turn == count | FULL || turn == count | SKIPPED).then_some((slot, turn))
    }
}

impl<T> Slot<T> {
    /// # Safety
    ///
    /// `turn` came from [`Ring::ready`], and the caller alone moves the head past it.
    #[inline(always)]
    unsafe fn take(&self, turn: u64) -> Option<T> {
        let mut item = MaybeUninit::uninit();
        // SAFETY: the caller's promise is the same, and an item that was written is read once.
        unsafe { self.take_to(turn, item.as_mut_ptr()).then(|| item.assume_init()) }
    }

    /// Like [`take`](Self::take), but copies the item straight to `place`, which saves two copies.
    /// Returns whether there was an item.
    ///
    /// # Safety
    ///
    /// As for [`take`](Self::take), and `place` can be written.
    #[inline(always)]
    unsafe fn take_to(&self, turn: u64, place: *mut T) -> bool {
        if turn & FULL != 0 {
            // SAFETY: a full slot holds an item, and it is the caller's.
            self.item.with_mut(|at| unsafe { place.copy_from_nonoverlapping(at.cast(), 1) });
        }
        self.turn.store((turn & COUNT).wrapping_add(CAPACITY as u64 * STEP), Release);
        turn & FULL != 0
    }
}

impl<T> Drop for Slot<T> {
    fn drop(&mut self) {
        // SAFETY: nobody else is left to take the item.
        drop(unsafe { self.take(self.turn.load(Acquire)) });
    }
}

/// The producers' end. Every access to its word is `SeqCst`, for the owner's handshakes.
pub(crate) struct Tail<T>(Arc<Ring<T>>);

impl<T> Tail<T> {
    #[inline(always)]
    pub(crate) fn load(&self) -> u64 {
        self.0.tail.load(SeqCst)
    }

    /// Takes the owner's bits from `new`, if the word is still `current`.
    pub(crate) fn replace(&self, current: u64, new: u64) -> bool {
        let new = current & COUNT | new & !COUNT;
        self.0.tail.compare_exchange(current, new, SeqCst, SeqCst).is_ok()
    }

    /// Like [`replace`](Self::replace), and adds one to the count.
    #[inline(always)]
    pub(crate) fn claim(&self, current: u64, new: u64) -> Option<Vacancy<'_, T>> {
        let new = (current & COUNT | new & !COUNT).wrapping_add(STEP);
        let claimed = self.0.tail.compare_exchange(current, new, SeqCst, SeqCst).is_ok();
        claimed.then(|| Vacancy { ring: &self.0, count: current & COUNT })
    }
}

/// A claimed slot. Consumers cannot pass it until it is filled, so its holder must not block.
#[must_use]
pub(crate) struct Vacancy<'a, T> {
    ring: &'a Ring<T>,
    count: u64,
}

impl<'a, T> Vacancy<'a, T> {
    /// Waits for the slot to be free. While it still holds the item of the previous lap, this calls
    /// `make_room`.
    #[inline(always)]
    pub(crate) fn open(self, mut make_room: impl FnMut()) -> Opening<'a, T> {
        let slot = self.ring.slot(self.count);
        while slot.turn.load(Acquire) != self.count {
            make_room();
        }
        Opening { slot, count: self.count }
    }
}

/// A claimed slot whose turn has come.
#[must_use]
pub(crate) struct Opening<'a, T> {
    slot: &'a Slot<T>,
    count: u64,
}

impl<T> Opening<'_, T> {
    #[inline(always)]
    pub(crate) fn fill(self, item: T) {
        // SAFETY: it is this claim's turn. Another could have its count only with 2^44 claims
        // unfilled at once, as the head cannot pass this one.
        self.slot.item.with_mut(|at| unsafe { at.cast::<T>().write(item) });
        self.slot.turn.store(self.count | FULL, Release);
    }

    pub(crate) fn skip(self) {
        self.slot.turn.store(self.count | SKIPPED, Release);
    }
}

/// The consumers' end. Its word is `SeqCst`, which orders a diversion against every pop.
pub(crate) struct Head<T>(Arc<Ring<T>>);

pub(crate) enum Missed {
    Empty,
    /// Another consumer came first.
    Contended,
    Diverted,
}

impl<T> Head<T> {
    #[inline(always)]
    pub(crate) fn pop(&self) -> Result<T, Missed> {
        loop {
            let head = self.0.head.load(SeqCst);
            if head & DIVERTED != 0 {
                return Err(Missed::Diverted);
            }
            let Some((slot, turn)) = self.0.ready(head) else {
                let has_moved = self.0.head.load(SeqCst) != head;
                return Err(if has_moved { Missed::Contended } else { Missed::Empty });
            };
            if !self.pass(slot, turn) {
                return Err(Missed::Contended);
            }
            // SAFETY: this moved the head past the slot.
            if let Some(item) = unsafe { slot.take(turn) } {
                return Ok(item);
            }
        }
    }

    /// Moves the head past a slot whose `turn` came from [`Ring::ready`], unless another consumer comes first.
    #[inline(always)]
    fn pass(&self, slot: &Slot<T>, turn: u64) -> bool {
        let (head, next) = (turn & COUNT, (turn & COUNT).wrapping_add(STEP));
        let has_passed = self.0.head.compare_exchange(head, next, SeqCst, SeqCst).is_ok();
        // Only a thread that stood still for 2^44 claims could fail this.
        assert!(!has_passed || slot.turn.load(Acquire) == turn, "the ring's count came full circle");
        has_passed
    }

    /// Whether a pop would find nothing, here or outside the ring. It clears skipped slots away to find out.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        loop {
            let head = self.0.head.load(SeqCst);
            match self.0.ready(head) {
                Some((slot, turn)) if turn & SKIPPED != 0 => {
                    // SAFETY: `pass` moved the head past the slot.
                    self.pass(slot, turn).then(|| unsafe { slot.take(turn) });
                }
                ready => return head & DIVERTED == 0 && ready.is_none(),
            }
        }
    }

    /// Diverts the consumers, to move items out of the ring. `None` if another thread is doing so.
    pub(crate) fn drain(&self) -> Option<Drain<'_, T>> {
        let head = self.0.head.fetch_or(DIVERTED | DRAINING, SeqCst);
        let end = self.0.tail.load(SeqCst) & COUNT;
        (head & DRAINING == 0).then(|| Drain { ring: &self.0, next: head & COUNT, end })
    }
}

/// The sole right to move items out of the ring. It covers the claims that were made before it
/// began, up to the first that has not been filled.
pub(crate) struct Drain<'a, T> {
    ring: &'a Ring<T>,
    next: u64,
    end: u64,
}

impl<T> Drain<'_, T> {
    /// Ends the diversion, as no item is left outside the ring.
    pub(crate) fn resume(self) {
        self.ring.head.store(self.next, SeqCst);
        mem::forget(self);
    }

    /// How many claims are left.
    pub(crate) fn remaining(&self) -> usize {
        (self.end.wrapping_sub(self.next) / STEP) as usize
    }

    /// Moves items to the end of `items`, up to the first claim that has not been filled.
    pub(crate) fn move_to(&mut self, items: &mut Vec<T>) {
        items.reserve(self.remaining());
        let (mut next, mut len) = (self.next, items.len());
        while next != self.end
            && let Some((slot, turn)) = self.ring.ready(next)
        {
            // SAFETY: `DRAINING` keeps every other consumer from moving the head, and there is room for an
            // item of each claim.
            len += usize::from(unsafe { slot.take_to(turn, items.as_mut_ptr().add(len)) });
            next = next.wrapping_add(STEP);
        }
        self.next = next;
        // SAFETY: each place that was counted has been written.
        unsafe { items.set_len(len) };
    }
}

impl<T> Drop for Drain<'_, T> {
    fn drop(&mut self) {
        self.ring.head.store(self.next | DIVERTED, SeqCst);
    }
}
