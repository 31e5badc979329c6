//! A task of any type, in the four words that a queue slot holds.

use std::any::Any;
use std::borrow::BorrowMut;
use std::sync::Arc;

use stack_dst::ValueU;

use super::cell::Ticket;
use super::clock::Moment;
use super::envelope::{Envelope, Label};
use super::runner::Runner;
use super::task::label_of;
use super::{Context, Task};

/// Three words hold a `PathBuf`, a `String` or a `Vec` without an allocation.
const INLINE_WORDS: usize = 3;

/// A bare task, or the ticket of a task that has a cell.
pub(crate) struct Job(ValueU<dyn Payload, { INLINE_WORDS + 1 }>);

/// A job that its holder alone may run or remove. A worker borrows a bare one where the queue left
/// it, since each move of it costs as much as running it.
pub(crate) enum Claimed<J = Job> {
    Bare(J),
    Cell(Ticket),
}

impl Job {
    /// A job with no handle and no envelope.
    #[inline(always)]
    pub(crate) fn bare<T: Task<Output = ()>>(task: T) -> Self {
        let fits = size_of::<Bare<T>>() <= size_of::<[usize; INLINE_WORDS]>()
            && align_of::<Bare<T>>() <= align_of::<usize>();
        if fits {
            Self::new(Bare(Some(task)))
        } else {
            Self::new(Bare(Some(Boxed(Box::new(task)))))
        }
    }

    #[inline]
    pub(crate) fn of(ticket: Ticket) -> Self {
        Self::new(Some(ticket))
    }

    #[inline(always)]
    fn new<P: Payload + 'static>(payload: P) -> Self {
        let value = ValueU::new_stable(payload, |payload| payload as &dyn Payload);
        Self(value.unwrap_or_else(|_| unreachable!("a large task is boxed")))
    }

    pub(super) fn ticket(&self) -> Option<&Ticket> {
        self.0.ticket()
    }

    /// Whether someone else has claimed the task, leaving only its shell in the queue.
    pub(super) fn is_dead(&self) -> bool {
        self.ticket().is_some_and(|ticket| ticket.status.is_claimed())
    }

    pub(super) fn queued_at(&self) -> Option<Moment> {
        self.ticket()?.status.queued_at()
    }

    #[inline(always)]
    pub(super) fn claim_to_run<J: BorrowMut<Self>>(mut job: J) -> Option<Claimed<J>> {
        match job.borrow_mut().0.take_ticket() {
            Some(ticket) => ticket.status.claim_to_run().then_some(Claimed::Cell(ticket)),
            None => Some(Claimed::Bare(job)),
        }
    }

    pub(super) fn claim_to_remove(mut self) -> Option<Claimed> {
        match self.0.take_ticket() {
            Some(ticket) => Claimed::to_remove(ticket),
            None => Some(Claimed::Bare(self)),
        }
    }

    #[inline]
    pub(super) fn run_bare(&mut self, runner: &Runner<'_>) {
        self.0.run(runner);
    }

    pub(super) fn take_bare(&mut self) -> Unrun {
        self.0.take_task().expect("a bare job holds its task until it is claimed")
    }
}

impl Claimed {
    #[inline]
    pub(crate) fn to_run(ticket: Ticket) -> Option<Self> {
        ticket.status.claim_to_run().then_some(Self::Cell(ticket))
    }

    pub(crate) fn to_remove(ticket: Ticket) -> Option<Self> {
        ticket.status.claim_to_remove().then_some(Self::Cell(ticket))
    }
}

impl<J> Claimed<J> {
    pub(super) fn queued_at(&self) -> Option<Moment> {
        match self {
            Self::Bare(_) => None,
            Self::Cell(ticket) => ticket.status.queued_at(),
        }
    }
}

/// The two kinds of job. Each implements its own half.
trait Payload: Send {
    fn ticket(&self) -> Option<&Ticket> {
        None
    }

    fn take_ticket(&mut self) -> Option<Ticket> {
        None
    }

    fn run(&mut self, _: &Runner<'_>) {}

    fn take_task(&mut self) -> Option<Unrun> {
        None
    }
}

impl Payload for Option<Ticket> {
    fn ticket(&self) -> Option<&Ticket> {
        self.as_ref()
    }

    fn take_ticket(&mut self) -> Option<Ticket> {
        self.take()
    }
}

struct Bare<T>(Option<T>);

impl<T: Task> Payload for Bare<T> {
    fn run(&mut self, runner: &Runner<'_>) {
        if let Some(task) = self.0.take() {
            drop(runner.perform(task, None, None));
        }
    }

    fn take_task(&mut self) -> Option<Unrun> {
        Some(Unrun::new(self.0.take()?, None))
    }
}

/// A task too large for a slot. It runs where it lies, since copying it out would pull all of it
/// across from the submitter's core.
struct Boxed<T>(Box<T>);

impl<T: Task> Task for Boxed<T> {
    type Output = T::Output;

    fn run(self, cx: &Context) -> T::Output {
        Task::run(*self.0, cx)
    }

    fn type_label() -> &'static str {
        <T as Task>::type_label()
    }
}

/// A task that its pool will never run.
pub(crate) struct Unrun {
    task: Box<dyn AnyTask>,
    envelope: Option<Arc<Envelope>>,
}

trait AnyTask: Any + Send {
    fn run(self: Box<Self>, cx: &Context);

    fn type_label(&self) -> &'static str;
}

impl<T: Task> AnyTask for T {
    fn run(self: Box<Self>, cx: &Context) {
        Task::run(*self, cx);
    }

    fn type_label(&self) -> &'static str {
        label_of::<T>()
    }
}

impl Unrun {
    pub(crate) fn new<T: Task>(task: T, envelope: Option<Arc<Envelope>>) -> Self {
        Self { task: Box::new(task), envelope }
    }

    pub(crate) fn label(&self) -> Label {
        Label::of(self.envelope.as_deref(), self.task.type_label())
    }

    pub(crate) fn downcast<T: Task>(self) -> Result<T, Self> {
        let task: &dyn Any = &*self.task;
        if !task.is::<T>() && !task.is::<Boxed<T>>() {
            return Err(self);
        }
        let task = (self.task as Box<dyn Any>).downcast::<T>();
        let task = task.or_else(|task| task.downcast::<Boxed<T>>().map(|boxed| boxed.0));
        Ok(*task.expect("the type was checked"))
    }

    pub(crate) fn run(self) {
        self.task.run(&Context::detached());
    }
}
