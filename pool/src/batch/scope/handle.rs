//! The result of one task of a scope.

use std::fmt;
use std::sync::{Arc, Weak};

use super::Scope;
use super::keepsakes::Keepsake;
use super::work::{Errand, Failures};
use crate::batch::crew::{Crew, Helping, Wait};
use crate::engine::{Chunk, Watch};
use crate::sync::SpinLock;
use crate::task::JoinError;

/// A scoped task's result. Dropping it lets the task run on, and leaves its failure to the scope.
pub struct ScopedHandle<'scope, R> {
    crew: &'scope Crew,
    failures: &'scope Failures,
    output: Arc<Output<R>>,
    /// The task is its first item. Weak, or a forgotten handle would keep the scope from ending. It goes only once its tasks have ended.
    chunk: Weak<Chunk>,
    position: u64,
}

struct Output<R>(SpinLock<Option<R>>);

impl<R: Send> Keepsake for Output<R> {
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
        self.owned.lock().outputs.keep(Arc::<Output<R>>::downgrade(&output));
        let destination = Arc::clone(&output);
        let errand = Errand::new(move || {
            let output = f();
            *destination.0.lock() = Some(output);
        });
        // A worker that joins a task must not run any ahead of it in its chunk, which may wait for that worker.
        let ticket = self.ticket().alone(self.crew.pool());
        let (position, chunk) = self.add(errand, ticket, Arc::downgrade);
        ScopedHandle { crew: &self.crew, failures: &self.failures, output, chunk, position }
    }
}

impl<R> ScopedHandle<'_, R> {
    /// Blocks until the task has ended. The pool's own worker runs it, if it has not started.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran. The scope then does not report that.
    pub fn join(self) -> Result<R, JoinError> {
        if let Some(chunk) = self.unfinished() {
            self.crew.help_with_first(&chunk);
            let mut helping = Helping::Eager;
            while !chunk.has_ended(0) {
                if !chunk.unclaimed().contains(&0) {
                    helping = Helping::Never;
                }
                let wait = Wait::for_results(Watch::Item(self.position), &mut helping);
                self.crew.wait(wait, |_, _| chunk.has_ended(0));
            }
        }
        let output = self.output.0.lock().take();
        output.ok_or_else(|| self.failures.take(self.position).unwrap_or(JoinError::Cancelled))
    }

    /// Whether [`join`](Self::join) would return at once.
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.unfinished().is_none()
    }

    fn unfinished(&self) -> Option<Arc<Chunk>> {
        self.chunk.upgrade().filter(|chunk| !chunk.has_ended(0))
    }
}

impl<R> fmt::Debug for ScopedHandle<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedHandle")
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
