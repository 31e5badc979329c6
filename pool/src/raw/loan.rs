//! Lending a value that borrows to threads that only take what is `'static`.
//!
//! Why that is sound:
//!
//! - A [`Loan`] only shows its value to a function that must work for any lifetime. So nothing borrowed gets out of
//!   the value, and nothing short-lived gets in.
//! - A loan is made only while the count is above zero, and keeps it there until its value has been
//!   dropped, even by a destructor that panics.
//! - The count leaves zero only in [`Lender::open`], which neither returns nor unwinds until it has itself read zero
//!   again. `'scope` outlasts that call, as it is in the type of `self`, and that type is invariant.
//! - A loan that is forgotten never counts itself out, so `open` waits for ever.
//! - The count is in an `Arc`, so the last loan touches nothing of the lender's after counting itself out.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::{mem, process};

use crate::sync::{AtomicUsize, Moment, WaitList};

/// Names a type for each lifetime, so that a [`Loan`] can leave the lifetime out.
pub(crate) trait Lendable: 'static {
    type Borrowing<'a>: Send + Sync + 'a;
}

#[derive(Default)]
pub(crate) struct Lender<'scope> {
    ledger: Arc<Ledger>,
    scope: PhantomData<&'scope mut &'scope ()>,
}

#[derive(Default)]
struct Ledger {
    /// The loans, and the calls of `open` that are still in their bodies. Every access is `SeqCst`, as `WaitList`
    /// asks, so a thread that reads zero also sees all that each loan's holder did.
    count: AtomicUsize,
    waiters: WaitList<()>,
}

/// One of the count.
struct Entry(Arc<Ledger>);

impl Drop for Entry {
    fn drop(&mut self) {
        if self.0.count.fetch_sub(1, SeqCst) == 1 {
            self.0.waiters.take_all().into_iter().for_each(Waker::wake);
        }
    }
}

/// Waits for the count to be zero when it is dropped.
struct Settlement<'a>(&'a Ledger);

impl Drop for Settlement<'_> {
    /// Trusts nothing about `WaitList`, which is safe code: not what it returns, nor that it returns at all.
    fn drop(&mut self) {
        struct AbortOnUnwind;

        impl Drop for AbortOnUnwind {
            fn drop(&mut self) {
                process::abort();
            }
        }

        let (guard, is_settled) = (AbortOnUnwind, || self.0.count.load(SeqCst) == 0);
        while !is_settled() {
            self.0.waiters.wait((), Moment::NEVER, is_settled);
        }
        mem::forget(guard);
    }
}

impl<'scope> Lender<'scope> {
    /// Allows loans while `body` runs, and then waits until every one has been dropped.
    pub(crate) fn open<R>(&self, body: impl FnOnce() -> R) -> R {
        self.ledger.count.fetch_add(1, SeqCst);
        let _settlement = Settlement(&self.ledger);
        let _entry = Entry(Arc::clone(&self.ledger));
        body()
    }

    /// # Panics
    ///
    /// If the lender is not open.
    pub(crate) fn lend<L: Lendable>(&self, value: L::Borrowing<'scope>) -> Loan<L> {
        let (ledger, value) = (Arc::clone(&self.ledger), Box::new(value));
        let add_one = |count: usize| count.checked_add(1).filter(|_| count > 0);
        assert!(ledger.count.fetch_update(SeqCst, SeqCst, add_one).is_ok(), "the scope has ended");
        // SAFETY: this changes only a lifetime, which the module's comment justifies.
        let value = unsafe {
            mem::transmute::<Box<L::Borrowing<'scope>>, Box<L::Borrowing<'static>>>(value)
        };
        Loan { value, _entry: Some(Entry(ledger)) }
    }
}

/// The fields are dropped in this order.
pub(crate) struct Loan<L: Lendable> {
    /// Boxed, so that no function has the borrows among its arguments when `_entry` lets `open` return.
    value: Box<L::Borrowing<'static>>,
    _entry: Option<Entry>,
}

impl<L: Lendable> Loan<L> {
    /// For a value that borrows nothing, and so needs no lender.
    pub(crate) fn owning(value: L::Borrowing<'static>) -> Self {
        Self { value: Box::new(value), _entry: None }
    }

    pub(crate) fn with<R>(&self, access: impl for<'a> FnOnce(&L::Borrowing<'a>) -> R) -> R {
        access(&self.value)
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{self, AssertUnwindSafe};
    use std::sync::atomic::AtomicBool;
    use std::thread;
    use std::time::Duration;

    use super::*;

    struct Flag;

    impl Lendable for Flag {
        type Borrowing<'a> = &'a AtomicBool;
    }

    #[test]
    fn open_outlasts_a_loan_that_another_thread_holds_even_if_its_body_panics() {
        for panics in [false, true] {
            let (was_set, lender) = (AtomicBool::new(false), Lender::default());
            let body = || {
                let loan = lender.lend::<Flag>(&was_set);
                thread::spawn(move || {
                    thread::sleep(Duration::from_millis(20));
                    loan.with(|flag| flag.store(true, SeqCst));
                });
                assert!(!panics);
            };
            let ended = panic::catch_unwind(AssertUnwindSafe(|| lender.open(body)));
            assert_eq!((ended.is_err(), was_set.load(SeqCst)), (panics, true));
        }
    }

    #[test]
    #[should_panic = "the scope has ended"]
    fn nothing_is_lent_once_open_has_returned() {
        let (flag, lender) = (AtomicBool::new(false), Lender::default());
        lender.open(|| ());
        lender.lend::<Flag>(&flag);
    }
}
