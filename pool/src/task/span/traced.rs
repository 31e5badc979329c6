//! The span and the subscriber that a task runs under, with the feature `tracing`.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr, thread};

use tracing::dispatcher::{self, DefaultGuard, get_default};
use tracing::span::Id;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, info_span};

/// A task may open a span and submit the next task from inside it, and so on for ever. Each span
/// keeps its parent open, and `tracing-subscriber` closes such a chain by recursion, which would
/// overflow the stack. So after this many links, the next task gets a new root span.
const LONGEST_CHAIN: u32 = 100;

thread_local! {
    /// The span of the task that this thread is running, and that span's [`Span::chain`].
    static RUNNING: Cell<(Option<u64>, u32)> = const { Cell::new((None, 0)) };
    /// The subscriber and the current span that this worker had after its start hooks. Unset if it
    /// had no subscriber then, since a global one may be installed later.
    static BETWEEN_TASKS: OnceCell<(Dispatch, Option<Id>)> = const { OnceCell::new() };
}

/// A span, with its subscriber.
pub(crate) struct Span {
    span: tracing::Span,
    subscriber: Dispatch,
    captured_under: Subscribers,
    /// How many tasks have passed on a new span to reach this one.
    chain: u32,
    /// `Relaxed`, since only the drop reads it.
    has_run: AtomicBool,
}

impl Span {
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        let span = tracing::Span::current();
        let subscriber = span.with_subscriber(|(_, subscriber)| subscriber.clone())?;
        let (running, chain) = RUNNING.get();
        let chain = chain + u32::from(id_of(&span) != running);
        let captured_under = Subscribers::now();
        Some(Self { span, subscriber, captured_under, chain, has_run: false.into() })
    }

    /// Replaces the span with a new root span that follows from it, so that the old one can close.
    pub(crate) fn link(&mut self) {
        if Subscribers::now() != Subscribers::Hidden {
            let _subscriber = self.switch_subscriber();
            (self.span, self.chain) = (linked_to(&self.span), 0);
        }
    }

    pub(crate) fn enter(&self) -> impl Sized {
        let subscriber = self.switch_subscriber();
        self.has_run.store(true, Relaxed);
        // A joiner may have entered this span and then another. The subscriber ignores a second
        // entry into a span, so the spans above it are exited first.
        let others = Suspended::above(self.subscriber.clone(), self.span.id());
        let (span, chain) = match self.chain {
            ..=LONGEST_CHAIN => (self.span.clone(), self.chain),
            _ => (linked_to(&self.span), 0),
        };
        let outer = OuterTask(RUNNING.replace((id_of(&span), chain)));
        (span.entered(), others, subscriber, outer)
    }

    /// Makes the span's subscriber this thread's default. That is skipped while all threads use the
    /// global subscriber, since any scoped default slows every thread's events.
    fn switch_subscriber(&self) -> Option<DefaultGuard> {
        let is_needed = [self.captured_under, Subscribers::now()].contains(&Subscribers::Scoped);
        is_needed.then(|| dispatcher::set_default(&self.subscriber))
    }
}

impl Clone for Span {
    fn clone(&self) -> Self {
        let (span, subscriber) = (self.span.clone(), self.subscriber.clone());
        Self { span, subscriber, has_run: false.into(), ..*self }
    }
}

/// A span that closes releases its parent through the thread's default subscriber, so that must be
/// the span's own during the drop.
impl Drop for Span {
    fn drop(&mut self) {
        let span = mem::replace(&mut self.span, tracing::Span::none());
        if *self.has_run.get_mut() || Subscribers::now() != Subscribers::Hidden {
            let _subscriber = self.switch_subscriber();
            return drop(span);
        }
        // This may be inside a layer's callback, whose submit has evicted the task. The subscriber
        // cannot be switched there, so another thread closes the span. Nothing joins that thread,
        // as the layer may hold a lock that its `on_close` takes.
        let subscriber = self.subscriber.clone();
        drop(helper().spawn(move || dispatcher::with_default(&subscriber, || drop(span))));
    }
}

/// Remembers the worker's subscriber and span after its start hooks, for [`leave_task`].
pub(crate) fn note_idle_worker() {
    if Subscribers::now() != Subscribers::Hidden {
        let subscriber = Dispatch::default();
        let span = subscriber.current_span().id().cloned();
        BETWEEN_TASKS.with(|state| _ = state.set((subscriber, span)));
    }
}

/// Puts this worker's subscriber and spans back as they are between tasks, until the returned value
/// is dropped.
pub(crate) fn leave_task() -> impl Sized {
    let is_scoped = Subscribers::now() == Subscribers::Scoped;
    let noted = BETWEEN_TASKS.try_with(|state| state.get().cloned()).ok().flatten();
    let global = if is_scoped { global_subscriber } else { Dispatch::default };
    let (subscriber, span) = noted.unwrap_or_else(|| (global(), None));
    let switch = is_scoped.then(|| dispatcher::set_default(&subscriber));
    (Suspended::above(subscriber, span), switch)
}

/// `tracing` shows the global subscriber only to a thread that has none of its own.
fn global_subscriber() -> Dispatch {
    let asked = helper().spawn(Dispatch::default).ok();
    asked.and_then(|thread| thread.join().ok()).unwrap_or_else(Dispatch::none)
}

fn helper() -> thread::Builder {
    thread::Builder::new().name("pooltask-trace".into())
}

fn linked_to(cause: &tracing::Span) -> tracing::Span {
    let span = info_span!(target: "pooltask", parent: None, "task");
    span.follows_from(cause);
    span
}

fn id_of(span: &tracing::Span) -> Option<u64> {
    span.id().as_ref().map(Id::into_u64)
}

/// Which subscribers are in use, as far as this thread can tell.
#[derive(Clone, Copy, PartialEq)]
enum Subscribers {
    OnlyGlobal,
    /// Some thread, perhaps this one, has a subscriber of its own.
    Scoped,
    /// This thread has no subscriber, or is inside a subscriber's callback, where `set_default`
    /// would panic.
    Hidden,
}

impl Subscribers {
    /// While any thread has a subscriber of its own, a nested `get_default` gives `Dispatch::none`.
    fn now() -> Self {
        get_default(|outer| {
            get_default(|nested| match nested.is::<NoSubscriber>() {
                false => Self::OnlyGlobal,
                true if ptr::eq(outer, nested) => Self::Hidden,
                true => Self::Scoped,
            })
        })
    }
}

/// Spans that this thread has exited, innermost first, and enters again when this is dropped.
struct Suspended(Dispatch, Vec<Id>);

impl Suspended {
    /// Exits spans until `floor` is the current one, or none is.
    fn above(subscriber: Dispatch, floor: Option<Id>) -> Self {
        let mut exited = Self(subscriber, Vec::new());
        while let Some(id) = exited.0.current_span().id().filter(|&id| Some(id) != floor.as_ref()) {
            exited.0.exit(id);
            exited.1.push(id.clone());
        }
        exited
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        self.1.iter().rev().for_each(|id| self.0.enter(id));
    }
}

/// Restores [`RUNNING`].
struct OuterTask((Option<u64>, u32));

impl Drop for OuterTask {
    fn drop(&mut self) {
        RUNNING.set(self.0);
    }
}
