//! A line of threads and futures that wait for a condition kept elsewhere.
//!
//! A waiter enlists and then checks the condition. A notifier changes the condition and then looks
//! for waiters. All four accesses are `SeqCst`, so at least one side sees the other.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::clock::Moment;
use super::panics::Faults;
use super::parker::Parker;
use super::sync::{AtomicBool, Mutex};

pub(crate) struct Waiters {
    /// Whether `line` has anyone in it. Every finishing task reads this, so it lives apart.
    occupied: CachePadded<AtomicBool>,
    line: Mutex<Line>,
    faults: Arc<Faults>,
}

#[derive(Default)]
struct Line {
    wakers: BTreeMap<u64, Waker>,
    next_number: u64,
}

impl Waiters {
    pub(crate) fn new(faults: &Arc<Faults>) -> Arc<Self> {
        let occupied = CachePadded::new(AtomicBool::new(false));
        Arc::new(Self { occupied, line: Mutex::default(), faults: Arc::clone(faults) })
    }

    pub(crate) fn place(self: &Arc<Self>) -> Place {
        Place { waiters: Arc::clone(self), number: None }
    }

    /// Blocks until `condition` holds or the deadline passes, and returns whether it held.
    pub(crate) fn wait(self: &Arc<Self>, deadline: Moment, condition: impl Fn() -> bool) -> bool {
        let mut place = self.place();
        condition()
            || Parker::current().wait(deadline, |waker| {
                place.enlist(waker);
                condition()
            })
    }

    #[inline]
    pub(super) fn is_occupied(&self) -> bool {
        self.occupied.load(SeqCst)
    }

    #[inline]
    pub(crate) fn wake_first(&self) {
        if self.is_occupied()
            && let Some((_, waker)) = self.edit(|line| line.wakers.pop_first())
        {
            self.faults.wake(waker);
        }
    }

    pub(super) fn wake_all(&self) {
        if self.is_occupied() {
            for waker in self.edit(|line| mem::take(&mut line.wakers)).into_values() {
                self.faults.wake(waker);
            }
        }
    }

    /// Whatever `change` takes out of the line it returns, to be woken or dropped unlocked.
    fn edit<R>(&self, change: impl FnOnce(&mut Line) -> R) -> R {
        let mut line = self.line.lock();
        let removed = change(&mut line);
        self.occupied.store(!line.wakers.is_empty(), SeqCst);
        removed
    }
}

/// One waiter's position in a line, which it keeps however often it is woken in vain.
pub(crate) struct Place {
    waiters: Arc<Waiters>,
    number: Option<u64>,
}

impl Place {
    /// Asks for one wake-up. The caller checks its condition afterwards.
    pub(crate) fn enlist(&mut self, waker: &Waker) {
        let waker = waker.clone();
        self.waiters.edit(|line| {
            let number = *self.number.get_or_insert_with(|| {
                line.next_number += 1;
                line.next_number
            });
            line.wakers.insert(number, waker)
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        // A wake-up that came after the last `enlist` went unused, so it goes to the next in line.
        if self.waiters.edit(|line| line.wakers.remove(&number)).is_none() {
            self.waiters.wake_first();
        }
    }
}
