//! The one allocation that a task shares with its handle. It holds the task, then the result.

use std::mem;
use std::sync::Arc;

use super::envelope::Envelope;
use super::job::Unrun;
use super::runner::Runner;
use super::status::Status;
use super::sync::BriefLock;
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

/// A whole word of tag keeps the task aligned, so that moving it does not stall.
#[repr(usize)]
enum Stage<T: Task> {
    Waiting(T, Option<Arc<Envelope>>),
    Finished(Result<T::Output, JoinError>),
    Empty,
}

/// A cell that holds a task.
#[inline]
pub(crate) fn holding<T: Task>(task: T, envelope: Option<Arc<Envelope>>) -> Receipt<T::Output> {
    Arc::new(Cell {
        status: Status::new(),
        contents: BriefLock::new(Stage::Waiting(task, envelope)),
    })
}

/// A cell for a task that has no handle, and is not bare.
pub(crate) fn detached<T: Task>(task: T, envelope: Option<Arc<Envelope>>) -> Ticket {
    let contents = BriefLock::new(Stage::Waiting(task, envelope));
    Arc::new(Cell { status: Status::detached(), contents })
}

/// A cell for a task that never entered a pool.
pub(crate) fn failed<T: Task>(fate: JoinError) -> Receipt<T::Output> {
    let contents = BriefLock::new(Stage::<T>::Finished(Err(fate)));
    Arc::new(Cell { status: Status::never_started(), contents })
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
        // A task that never runs leaves nothing with a destructor to speak of.
        if self.status.detach() {
            drop(self.contents.take_result());
        }
    }
}

impl<T: Task> Stage<T> {
    #[inline]
    fn replace_task(&mut self, next: Self) -> (T, Option<Arc<Envelope>>) {
        let stage = mem::replace(self, next);
        let Self::Waiting(task, envelope) = stage else { unreachable!("a cell has one claimant") };
        (task, envelope)
    }
}

impl<T: Task> Contents for BriefLock<Stage<T>> {
    fn run(&self, status: &Status, runner: &Runner<'_>) {
        let (task, envelope) = self.lock().replace_task(Stage::Empty);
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
        let (task, envelope) = self.lock().replace_task(Stage::Finished(Err(fate)));
        Unrun::new(task, envelope)
    }
}

impl<T: Task> Yields<T::Output> for BriefLock<Stage<T>> {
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
