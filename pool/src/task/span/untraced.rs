//! Without the feature `tracing`, no task has a span.

#[derive(Clone)]
pub(crate) enum Span {}

impl Span {
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn link(&mut self) {}

    pub(crate) fn enter(&self) -> impl Sized {}
}

pub(crate) fn note_idle_worker() {}

pub(crate) fn leave_task() -> impl Sized {}
