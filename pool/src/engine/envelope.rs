//! What travels with a task from its submitter: a label, a span and captured thread-locals.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

use super::callbacks::{Callbacks, Captured};
use super::panics::Faults;

/// Made only when there is something to carry, so that these features are free when off.
pub(crate) struct Envelope {
    label: Option<Arc<str>>,
    span: Option<span::Carried>,
    captured: Vec<Captured>,
}

impl Envelope {
    /// Takes in the current thread's context.
    #[inline]
    pub(super) fn seal(
        label: Option<&Arc<str>>,
        callbacks: &Callbacks,
        faults: &Faults,
    ) -> Option<Arc<Self>> {
        let span = span::current();
        (label.is_some() || span.is_some() || !callbacks.capture.is_empty())
            .then(|| Self::new(label.cloned(), span, callbacks, faults))
    }

    fn new(
        label: Option<Arc<str>>,
        span: Option<span::Carried>,
        callbacks: &Callbacks,
        faults: &Faults,
    ) -> Arc<Self> {
        let captured = (callbacks.capture.iter())
            .filter_map(|capture| faults.contain("capturing a context", &**capture))
            .collect();
        Arc::new(Self { label, span, captured })
    }

    /// Runs `body`, which does not panic, in the submitter's context.
    pub(super) fn open(&self, faults: &Faults, body: &mut dyn FnMut()) {
        const WHAT: &str = "entering a context";
        let span = self.span.as_ref().and_then(|span| faults.contain(WHAT, || span.enter()));
        let guards: Vec<Box<dyn Any>> =
            self.captured.iter().filter_map(|enter| faults.contain(WHAT, enter)).collect();
        body();
        guards.into_iter().rev().for_each(|guard| faults.dispose(guard));
        faults.dispose(span);
    }
}

/// What a task is called.
#[derive(Clone, Debug)]
pub(crate) enum Label {
    OfType(&'static str),
    Given(Arc<str>),
}

impl Label {
    pub(crate) fn of(envelope: Option<&Envelope>, type_label: &'static str) -> Self {
        let given = envelope.and_then(|envelope| envelope.label.clone());
        given.map_or(Self::OfType(type_label), Self::Given)
    }
}

impl Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::OfType(text) => text,
            Self::Given(text) => text,
        }
    }
}

#[cfg(feature = "tracing")]
mod span {
    use tracing::{Dispatch, Span, dispatcher};

    /// The span with its subscriber, which may be one that only the submitting thread has set.
    pub(super) struct Carried(Span, Dispatch);

    #[inline]
    pub(super) fn current() -> Option<Carried> {
        let span = Span::current();
        let dispatch = span.with_subscriber(|(_, dispatch)| dispatch.clone())?;
        Some(Carried(span, dispatch))
    }

    impl Carried {
        pub(super) fn enter(&self) -> impl Sized {
            let subscriber = dispatcher::set_default(&self.1);
            (self.0.enter(), subscriber)
        }
    }

    impl Drop for Carried {
        /// A span that closes releases its parent through the thread's default subscriber.
        fn drop(&mut self) {
            dispatcher::with_default(&self.1, || self.0 = Span::none());
        }
    }
}

#[cfg(not(feature = "tracing"))]
mod span {
    pub(super) enum Carried {}

    #[inline]
    pub(super) fn current() -> Option<Carried> {
        None
    }

    impl Carried {
        pub(super) fn enter(&self) -> impl Sized {}
    }
}
