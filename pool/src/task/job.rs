//! A task of any type, in the four words that a queue's slot holds.

use super::context::Context;
use super::meta::{Label, TaskMeta, TypePath};
use super::{ResultRef, Task, TaskRef, Types};
use crate::raw::InlineTask;
use crate::raw::cell::{Claim, Extras, Home, Kind, Purpose};
use crate::sync::Moment;

/// A task that waits for a worker.
pub(crate) enum Job {
    /// A small task with no handle, and nothing else to keep.
    Inline(InlineTask<Types>),
    Cell(TaskRef),
}

/// A task that has been claimed: the owner of this value is the only one who may run or remove it.
pub(crate) enum Claimed {
    Inline(InlineTask<Types>),
    Cell(Claim<Types>),
}

const _: () = assert!(size_of::<Job>() == 4 * size_of::<usize>());

/// The parts of `meta` that a cell keeps.
#[inline(always)]
fn extras(meta: Option<TaskMeta>, kind: Kind, home: Home) -> Extras<Types> {
    let submitted = meta.as_ref().and_then(|meta| meta.submitted);
    let terms = meta.as_ref().map(|meta| meta.terms).filter(|terms| !terms.is_none());
    Extras { kind, home, submitted, terms, meta: meta.filter(TaskMeta::has_context) }
}

impl Job {
    /// A job with no handle and no meta.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn bare<T: Task<Output = ()>>(task: T) -> Self {
        match InlineTask::new(task) {
            Ok(task) => Self::Inline(task),
            Err(task) => Self::Cell(Self::unwatched(task, None, Kind::Task)),
        }
    }

    /// A cell with no handle.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn unwatched(task: impl Task, meta: Option<TaskMeta>, kind: Kind) -> TaskRef {
        TaskRef::detached(task, extras(meta, kind, Home::Queue))
    }

    /// A cell for a task that has a handle. Returns the pool's reference to the cell, and the
    /// handle's.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn with_result<T: Task>(
        task: T,
        meta: Option<TaskMeta>,
        (kind, home): (Kind, Home),
    ) -> (TaskRef, ResultRef<T::Output>) {
        ResultRef::new(task, extras(meta, kind, home))
    }

    pub(crate) fn into_cell(self) -> TaskRef {
        match self {
            Self::Inline(task) => task.into_cell(),
            Self::Cell(task) => task,
        }
    }

    pub(crate) fn type_path(&self) -> TypePath {
        match self {
            Self::Inline(task) => task.type_path(),
            Self::Cell(task) => task.type_path(),
        }
    }

    pub(crate) fn cell(&self) -> Option<&TaskRef> {
        if let Self::Cell(task) = self { Some(task) } else { None }
    }

    /// Whether a canceller or a joiner has claimed the task, and left this behind in the queue.
    pub(crate) fn is_stale(&self) -> bool {
        matches!(self, Self::Cell(task) if task.is_claimed())
    }

    pub(crate) fn submitted(&self) -> Option<Moment> {
        match self {
            Self::Inline(_) => None,
            Self::Cell(task) => task.submitted(),
        }
    }

    /// `None` if the job is stale.
    #[inline(always)]
    pub(crate) fn claim(self, purpose: Purpose) -> Option<Claimed> {
        match self {
            Self::Inline(task) => Some(Claimed::Inline(task)),
            Self::Cell(task) => task.into_claim(purpose).map(Claimed::Cell),
        }
    }
}

impl Claimed {
    /// Wraps a task that never entered a pool, so that it can be given to `on_dropped`.
    pub(crate) fn of(task: impl Task, meta: TaskMeta) -> Self {
        Job::Cell(Job::unwatched(task, Some(meta), Kind::Task))
            .claim(Purpose::Remove)
            .expect("it is new")
    }

    #[inline]
    pub(crate) fn cell(&self) -> Option<&TaskRef> {
        if let Self::Cell(claim) = self { Some(claim) } else { None }
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        self.cell().map_or(Kind::Task, TaskRef::kind)
    }

    #[inline(always)]
    pub(crate) fn type_label(&self) -> fn() -> &'static str {
        match self {
            Self::Inline(task) => task.label(),
            Self::Cell(claim) => claim.label(),
        }
    }

    pub(crate) fn type_path(&self) -> TypePath {
        match self {
            Self::Inline(task) => task.type_path(),
            Self::Cell(claim) => claim.type_path(),
        }
    }

    pub(crate) fn label(&mut self) -> Label {
        let type_label = self.type_label();
        match self {
            Self::Cell(claim) => claim.meta().map(|meta| meta.label_or(type_label)),
            Self::Inline(_) => None,
        }
        .unwrap_or_else(|| Label::new_static(type_label()))
    }

    /// Runs the task and nothing else: no hook, and no context is entered.
    pub(crate) fn run(&mut self, cx: &Context) {
        match self {
            Self::Inline(task) => task.run(cx),
            Self::Cell(claim) => claim.run(cx),
        };
    }

    #[inline]
    pub(crate) fn drop_task(&mut self) {
        match self {
            Self::Inline(task) => task.drop_task(),
            Self::Cell(claim) => claim.drop_task(),
        }
    }

    /// Takes the task out, if it is a `T`.
    pub(crate) fn take<T: Task>(&mut self) -> Option<T> {
        match self {
            Self::Inline(task) => task.take(),
            Self::Cell(claim) => claim.take(),
        }
    }
}
