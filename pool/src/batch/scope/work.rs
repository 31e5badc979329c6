//! What a scope's batches do with their items, and the failures that nobody has received.

use std::any::type_name;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::batch::crew::Departure;
use crate::batch::work::Work;
use crate::engine::{Items, Verdict};
use crate::raw::{InlineFn, Lender, Loan};
use crate::sync::Mutex;
use crate::task::{Claimed, Context, JoinError, Panic, TaskMeta, TypeLabel};

/// A task of `execute` or `submit`.
pub(super) type Errand<'scope> = InlineFn<'scope>;

pub(super) struct Errands<'scope> {
    pub(super) lender: &'scope Lender<'scope>,
    pub(super) failures: &'scope Failures,
    pub(super) label: TypeLabel,
}

impl<'scope> Work<'scope, Errand<'scope>, ()> for Errands<'scope> {
    fn run(&self, errand: Errand<'scope>, _: &Context) {
        errand.call();
    }

    fn label(&self) -> TypeLabel {
        self.label
    }

    /// Nobody reads these slots, so the error goes where a handle or the scope will look.
    fn failure(&self, position: u64, error: JoinError) -> JoinError {
        self.failures.record(position, error);
        JoinError::Cancelled
    }

    fn share(&self, items: Arc<dyn Items + 'scope>) -> Arc<dyn Items> {
        Lent::new(self.lender, items)
    }
}

/// Calls a function that borrows on each item.
pub(super) struct ApplyBorrowed<'scope, F> {
    pub(super) f: F,
    pub(super) lender: &'scope Lender<'scope>,
    pub(super) failures: &'scope Failures,
    /// So the scope can wait for the items that still run after their map has gone. It is dropped after `f`.
    pub(super) _departure: Arc<Departure>,
}

impl<'scope, A, R, F: Fn(A) -> R + Send + Sync + 'scope> Work<'scope, A, R>
    for ApplyBorrowed<'scope, F>
{
    fn run(&self, item: A, _: &Context) -> R {
        (self.f)(item)
    }

    fn label(&self) -> TypeLabel {
        type_name::<F>
    }

    /// An item that its own map's end cancelled has not failed.
    fn discard(&self, result: Result<R, JoinError>) {
        match result {
            Ok(_) | Err(JoinError::TimedOut) => self.failures.catch(|| drop(result)),
            Err(error) => self.failures.record_other(error),
        }
    }

    fn share(&self, items: Arc<dyn Items + 'scope>) -> Arc<dyn Items> {
        Lent::new(self.lender, items)
    }
}

struct Lent(Loan<Context, JoinError>);

impl Lent {
    fn new<'scope>(lender: &Lender<'scope>, items: Arc<dyn Items + 'scope>) -> Arc<Self> {
        Arc::new(Self(lender.lend(move |index, outcome| match outcome {
            Ok(cx) => _ = items.run(index, cx),
            Err(error) => items.fail(index, error),
        })))
    }
}

impl Items for Lent {
    fn run(&self, index: usize, cx: &Context) -> Verdict {
        self.0.call(index, Ok(cx));
        Verdict::default()
    }

    fn fail(&self, index: usize, error: JoinError) {
        self.0.call(index, Err(error));
    }

    fn take_task(&self, _: usize, _: TaskMeta) -> Option<Claimed> {
        None
    }
}

#[derive(Default)]
pub(super) struct Failures(Mutex<Unreceived>);

#[derive(Default)]
struct Unreceived {
    in_order: Vec<Option<JoinError>>,
    /// Where in that each failed task's is, by its position.
    of_tasks: BTreeMap<u64, usize>,
}

impl Failures {
    fn record(&self, position: u64, error: JoinError) {
        let Unreceived { in_order, of_tasks } = &mut *self.0.lock();
        of_tasks.insert(position, in_order.len());
        in_order.push(Some(error));
    }

    /// For one that no handle can receive.
    fn record_other(&self, error: JoinError) {
        self.0.lock().in_order.push(Some(error));
    }

    /// Runs a destructor, whose panic is a failure.
    pub(super) fn catch(&self, destructor: impl FnOnce()) {
        if let Err(panic) = Panic::catch(destructor) {
            self.record_other(JoinError::Panicked(panic));
        }
    }

    pub(super) fn take(&self, position: u64) -> Option<JoinError> {
        let Unreceived { in_order, of_tasks } = &mut *self.0.lock();
        in_order[of_tasks.remove(&position)?].take()
    }

    pub(super) fn take_first(&self) -> Option<JoinError> {
        self.0.lock().in_order.iter_mut().find_map(Option::take)
    }
}
