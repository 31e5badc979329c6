//! The result of one task of a scope.

use std::fmt;
use std::sync::{Arc, Weak};

use super::failures::Failures;
use super::members::Release;
use super::{Scope, Tasks};
use crate::batch::feeder::Route;
use crate::batch::items::AnyItems;
use crate::raw::InlineFn;
use crate::sync::SpinLock;
use crate::task::JoinError;

/// A scoped task's result. Dropping it lets the task run on, and leaves its failure to the scope.
pub struct ScopedHandle<'scope, R> {
    failures: &'scope Failures,
    output: Arc<Output<R>>,
    /// Weak, or a forgotten handle would leak the whole batch.
    items: Weak<dyn AnyItems + 'scope>,
    position: u64,
}

struct Output<R>(SpinLock<Option<R>>);

impl<R: Send> Release for Output<R> {
    fn release(&self) {
        let output = self.0.lock().take();
        drop(output);
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Like [`execute`](Self::execute), with a handle for the result.
    pub fn submit<R: Send + 'scope>(
        &'scope self,
        f: impl FnOnce() -> R + Send + 'scope,
    ) -> ScopedHandle<'scope, R> {
        let output = Arc::new(Output(SpinLock::new(None)));
        self.members.lock().add(Arc::<Output<R>>::downgrade(&output));
        let destination = Arc::clone(&output);
        let task = InlineFn::new(move || {
            let output = f();
            *destination.0.lock() = Some(output);
        });
        let (ticket, tasks) = (self.ticket(Route::Joinable), self.tasks());
        let position = tasks.add((task, ticket), self.batch.max_threads());
        self.after_add(position);
        let items = Arc::<Tasks<'scope>>::downgrade(&tasks);
        ScopedHandle { failures: &self.failures, output, items, position }
    }
}

impl<R> ScopedHandle<'_, R> {
    /// Blocks until the task has ended. The pool's own worker runs it, if it has not started.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran. The scope then does not report that.
    pub fn join(self) -> Result<R, JoinError> {
        self.items.upgrade().inspect(|items| items.join(self.position));
        let output = self.output.0.lock().take();
        output.ok_or_else(|| self.failures.take(self.position).unwrap_or(JoinError::Cancelled))
    }

    /// Whether [`join`](Self::join) would return at once.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.items.upgrade().is_none_or(|items| items.has_ended(self.position, None))
    }
}

impl<R> fmt::Debug for ScopedHandle<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedHandle")
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
