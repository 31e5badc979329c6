//! The one allocation that a task shares with its handle. It holds the task, then the result.

use std::mem;
use std::sync::Arc;

use super::envelope::Envelope;
use super::job::Unrun;
use super::runner::Runner;
use super::status::Status;
use super::sync::Mutex;
use super::{JoinError, Task};

pub(crate) struct Cell<C: ?Sized> {
    pub(crate) status: Status,
    contents: C,
}

/// The pool's share of a cell.
pub(crate) type Ticket = Arc<Cell<dyn Contents>>;

/// The handle's share of a cell.
pub(crate) type Receipt<O> = Arc<Cell<dyn Yields<O>>>;

/// What whoever has claimed a cell may do with it, once.
pub(crate) trait Contents: Send + Sync {
    fn run(&self, status: &Status, runner: &Runner<'_>);

    /// Takes the task out, and leaves `fate` as its result.
    fn take_task(&self, fate: JoinError) -> Unrun;
}

pub(crate) trait Yields<O>: Contents {
    fn take_result(&self) -> Option<Result<O, JoinError>>;
}

enum Stage<T: Task> {
    Waiting(T, Option<Arc<Envelope>>),
    Finished(Result<T::Output, JoinError>),
    Empty,
}

/// A cell that holds a task.
#[inline]
pub(crate) fn holding<T: Task>(task: T, envelope: Option<Arc<Envelope>>) -> Receipt<T::Output> {
    Arc::new(Cell { status: Status::new(), contents: Mutex::new(Stage::Waiting(task, envelope)) })
}

/// A cell for a task that never entered a pool.
pub(crate) fn failed<T: Task>(fate: JoinError, engine: &super::Engine) -> Receipt<T::Output> {
    let status = Status::new();
    status.claim_to_remove();
    status.resolve(&engine.faults);
    Arc::new(Cell { status, contents: Mutex::new(Stage::<T>::Finished(Err(fate))) })
}

impl Cell<dyn Contents> {
    #[inline]
    pub(super) fn run(&self, runner: &Runner<'_>) {
        self.contents.run(&self.status, runner);
    }

    pub(super) fn take_task(&self, fate: JoinError) -> Unrun {
        self.contents.take_task(fate)
    }
}

impl<O> Cell<dyn Yields<O>> {
    /// The result of a resolved task, the first time that it is asked for.
    #[inline]
    pub(crate) fn take_result(&self) -> Option<Result<O, JoinError>> {
        self.contents.take_result()
    }

    /// Gives up the result. If it is there already it is dropped here, so that a worker never runs
    /// its destructor after the task has counted as finished.
    pub(crate) fn detach(&self) {
        self.status.detach();
        drop(self.contents.take_result());
    }
}

impl<T: Task> Mutex<Stage<T>> {
    fn replace_task(&self, next: Stage<T>) -> (T, Option<Arc<Envelope>>) {
        let stage = mem::replace(&mut *self.lock(), next);
        let Stage::Waiting(task, envelope) = stage else { unreachable!("a cell has one claimant") };
        (task, envelope)
    }
}

impl<T: Task> Contents for Mutex<Stage<T>> {
    fn run(&self, status: &Status, runner: &Runner<'_>) {
        let (task, envelope) = self.replace_task(Stage::Empty);
        let result = runner.perform(task, envelope, status.queued_at());

        // `detach` sets its flag and then takes this lock, so one of the two drops the result.
        let mut stage = self.lock();
        if status.is_detached() {
            drop(stage);
            runner.faults().dispose(result);
        } else {
            *stage = Stage::Finished(result.map_err(JoinError::Panicked));
        }
    }

    fn take_task(&self, fate: JoinError) -> Unrun {
        let (task, envelope) = self.replace_task(Stage::Finished(Err(fate)));
        Unrun::new(task, envelope)
    }
}

impl<T: Task> Yields<T::Output> for Mutex<Stage<T>> {
    fn take_result(&self) -> Option<Result<T::Output, JoinError>> {
        let mut stage = self.lock();
        match mem::replace(&mut *stage, Stage::Empty) {
            Stage::Finished(result) => Some(result),
            unfinished => {
                *stage = unfinished;
                None
            }
        }
    }
}
