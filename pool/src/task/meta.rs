//! What travels with a task from its submitter.

use std::any::Any;
use std::sync::Arc;

pub(crate) use self::span::Span;
use super::terms::Terms;
use crate::sync::Moment;

/// Enters a context that was captured earlier, until the value that it returns is dropped.
pub(crate) type Captured = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

/// Read before the task is admitted, since no user code may run between that and queueing it.
#[derive(Clone, Default)]
pub(crate) struct TaskMeta {
    /// 0 unless the pool's queue goes by priority.
    pub(crate) priority: i32,
    /// What its wait counts from. `None` if the pool had no use for that when it was submitted.
    pub(crate) submitted: Option<Moment>,
    pub(crate) terms: Terms,
    pub(crate) label: Option<Label>,
    pub(crate) span: Option<Span>,
    pub(crate) captured: Vec<Captured>,
}

impl TaskMeta {
    /// Whether there is anything to keep besides the priority, the time and the terms, which have other places.
    #[inline]
    pub(crate) fn has_context(&self) -> bool {
        self.label.is_some() || self.span.is_some() || !self.captured.is_empty()
    }

    pub(crate) fn label_or(&self, type_label: impl FnOnce() -> &'static str) -> Label {
        self.label.clone().unwrap_or_else(|| Label::new_static(type_label()))
    }
}

/// What a task is called. A short one is copied, so that a submitter and a worker share no count.
pub(crate) type Label = smol_str::SmolStr;

/// Gives the label of a task's type. It is user code, and does not panic.
pub(crate) type TypeLabel = fn() -> &'static str;

#[cfg(feature = "tracing")]
mod span {
    use std::fmt::{self, Write};

    use tracing::Dispatch;
    use tracing::dispatcher::{self, DefaultGuard};

    /// A span, with its subscriber.
    #[derive(Clone)]
    pub(crate) struct Span(tracing::Span, Dispatch);

    impl Span {
        #[inline]
        pub(crate) fn current() -> Option<Self> {
            let span = tracing::Span::current();
            let dispatch = span.with_subscriber(|(_, dispatch)| dispatch.clone())?;
            Some(Self(span, dispatch))
        }

        pub(crate) fn enter(&self) -> impl Sized {
            let subscriber = self.switch_subscriber();
            (self.0.enter(), subscriber)
        }

        /// Only where a thread has set a subscriber of its own. Setting one panics inside a subscriber's
        /// callback, which is where a layer that submits tasks may drop or run them.
        fn switch_subscriber(&self) -> Option<DefaultGuard> {
            let is_needed = !is_global(&self.1) || !dispatcher::get_default(is_global);
            is_needed.then(|| dispatcher::set_default(&self.1))
        }
    }

    impl Drop for Span {
        /// A span that closes releases its parent through the thread's default subscriber.
        fn drop(&mut self) {
            let _subscriber = self.switch_subscriber();
            self.0 = tracing::Span::none();
        }
    }

    /// `tracing` tells this only through `Debug`, whose first words are the kind's name.
    fn is_global(dispatch: &Dispatch) -> bool {
        struct FirstWords(bool);

        impl Write for FirstWords {
            fn write_str(&mut self, words: &str) -> fmt::Result {
                self.0 = words == "Dispatch::Global";
                Err(fmt::Error)
            }
        }

        let mut is_global = FirstWords(false);
        let _ = write!(is_global, "{dispatch:?}");
        is_global.0
    }
}

#[cfg(not(feature = "tracing"))]
mod span {
    #[derive(Clone)]
    pub(crate) enum Span {}

    impl Span {
        #[inline]
        pub(crate) fn current() -> Option<Self> {
            None
        }

        pub(crate) fn enter(&self) -> impl Sized {}
    }
}
