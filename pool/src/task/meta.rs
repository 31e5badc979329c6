//! What travels with a task from its submitter.

use std::any::Any;
use std::sync::Arc;

use super::span::Span;
use super::terms::Terms;
use crate::sync::Moment;

/// Enters a context that was captured earlier, until the value that it returns is dropped.
pub(crate) type Captured = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

/// Gathering this runs user code. So it is done before the task is admitted, as no user code may
/// run between admission and queueing.
#[derive(Clone, Default)]
pub(crate) struct TaskMeta {
    /// 0 unless the pool's queue goes by priority.
    pub(crate) priority: i32,
    /// When the task's wait began. `None` if the pool had no use for that at the submit, and so did
    /// not read the clock.
    pub(crate) submitted: Option<Moment>,
    pub(crate) terms: Terms,
    pub(crate) label: Option<Label>,
    pub(crate) span: Option<Span>,
    pub(crate) captured: Vec<Captured>,
}

impl TaskMeta {
    /// Whether a cell must store the whole `TaskMeta`. The priority, the time and the terms are
    /// stored elsewhere.
    #[inline]
    pub(crate) fn has_context(&self) -> bool {
        self.label.is_some() || self.span.is_some() || !self.captured.is_empty()
    }

    /// Whether anything but the priority must be kept until the task runs.
    #[inline]
    pub(crate) fn needs_cell(&self) -> bool {
        self.submitted.is_some() || !self.terms.is_none() || self.has_context()
    }

    pub(crate) fn label_or(&self, type_label: impl FnOnce() -> &'static str) -> Label {
        self.label.clone().unwrap_or_else(|| Label::new_static(type_label()))
    }
}

/// What a task is called. Cloning a short label copies it, so a submitter and a worker do not
/// contend for a reference count.
pub(crate) type Label = smol_str::SmolStr;

/// Gives the label of a task's type. It calls user code, but catches any panic.
pub(crate) type TypeLabel = fn() -> &'static str;

/// Gives the compiler's name for a task's type, by which a pool finds that type's limits.
pub(crate) type TypePath = fn() -> &'static str;
