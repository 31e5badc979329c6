//! Lending a function that borrows to threads that only take what is `'static`.
//!
//! Why that is sound:
//!
//! - A [`Loan`] only lets its function be called, with arguments that have no part in
//!   `'scope`. So nothing borrowed gets out of it.
//! - A loan is made only while the count is above zero, and keeps it there until its function has been
//!   dropped, even by a destructor that panics.
//! - The count leaves zero only in [`Lender::open`], which neither returns nor unwinds until it has seen zero
//!   again. `'scope` outlasts that call, as it is in the type of `self`, and that type is invariant.
//! - A loan that is forgotten never counts itself out, so `open` waits for ever.
//! - The count is in an `Arc`, so the last loan touches nothing of the lender's after counting itself out.

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crate::sync::backoff::spin_until;
use crate::sync::{AtomicUsize, Moment, WaitList};

type Function<'a, C, E> = Box<dyn Fn(usize, Result<&C, E>) + Send + Sync + 'a>;

#[derive(Default)]
pub(crate) struct Lender<'scope> {
    ledger: Arc<Ledger>,
    scope: PhantomData<&'scope mut &'scope ()>,
}

#[derive(Default)]
struct Ledger {
    /// The loans, and the calls of `open` that are still in their bodies.
    count: AtomicUsize,
    waiters: WaitList<()>,
}

/// One of the count.
struct Entry(Arc<Ledger>);

impl Drop for Entry {
    fn drop(&mut self) {
        if self.0.count.fetch_sub(1, SeqCst) == 1 {
            self.0.waiters.take_all().into_iter().for_each(std::task::Waker::wake);
        }
    }
}

/// Waits for the count to be zero when it is dropped.
struct Settlement<'a>(&'a Ledger);

impl Drop for Settlement<'_> {
    fn drop(&mut self) {
        let is_settled = || self.0.count.load(SeqCst) == 0;
        while !spin_until(Moment::NEVER, is_settled) {
            self.0.waiters.wait((), Moment::NEVER, is_settled);
        }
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
    pub(crate) fn lend<C: 'static, E: 'static>(
        &self,
        function: impl Fn(usize, Result<&C, E>) + Send + Sync + 'scope,
    ) -> Loan<C, E> {
        let counted = self.ledger.count.fetch_update(SeqCst, SeqCst, |n| (n > 0).then(|| n + 1));
        assert!(counted.is_ok(), "the scope has ended");
        let entry = Entry(Arc::clone(&self.ledger));
        // SAFETY: this changes only a lifetime, which the module's comment justifies.
        let function = unsafe {
            mem::transmute::<Function<'scope, C, E>, Function<'static, C, E>>(Box::new(function))
        };
        Loan { function, _entry: entry }
    }
}

/// The fields are dropped in this order.
pub(crate) struct Loan<C: 'static, E: 'static> {
    function: Function<'static, C, E>,
    _entry: Entry,
}

impl<C, E> Loan<C, E> {
    #[inline]
    pub(crate) fn call(&self, index: usize, argument: Result<&C, E>) {
        (self.function)(index, argument);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn open_outlasts_a_loan_that_another_thread_holds() {
        let (was_called, lender) = (AtomicBool::new(false), Lender::default());
        lender.open(|| {
            let loan = lender.lend::<(), ()>(|_, _| was_called.store(true, SeqCst));
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(20));
                loan.call(0, Ok(&()));
            });
        });
        assert!(was_called.load(SeqCst));
    }

    #[test]
    #[should_panic = "the scope has ended"]
    fn nothing_is_lent_once_open_has_returned() {
        let lender = Lender::default();
        lender.open(|| ());
        lender.lend::<(), ()>(|_, _| ());
    }
}
