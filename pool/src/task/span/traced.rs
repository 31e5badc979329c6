//! The span and the subscriber that a task runs under, with the feature `tracing`.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr, thread};

use tracing::dispatcher::{self, DefaultGuard, get_default};
use tracing::span::Id;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, info_span};

/// How many tasks in a row may each submit the next from a new span inside its own. A span keeps its
/// parent open, and the registry closes such a chain by recursion, so the next task starts a new chain.
const LONGEST_CHAIN: u32 = 100;

thread_local! {
    /// The span of the task that this thread is running, and that span's [`Span::chain`].
    static RUNNING: Cell<(Option<u64>, u32)> = const { Cell::new((None, 0)) };
    /// The subscriber and the current span that this worker's start hooks left it with. Unset if there was
    /// no subscriber then, since a global one may be installed later.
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

    /// Becomes a new root span that follows from this one, and so lets this one close.
    pub(crate) fn link(&mut self) {
        if Subscribers::now() != Subscribers::Hidden {
            let _subscriber = self.switch_subscriber();
            (self.span, self.chain) = (linked_to(&self.span), 0);
        }
    }

    pub(crate) fn enter(&self) -> impl Sized {
        let subscriber = self.switch_subscriber();
        self.has_run.store(true, Relaxed);
        // The registry would ignore `span` if a joiner had entered it, and then another.
        let others = Suspended::above(self.subscriber.clone(), self.span.id());
        let (span, chain) = match self.chain {
            ..=LONGEST_CHAIN => (self.span.clone(), self.chain),
            _ => (linked_to(&self.span), 0),
        };
        let outer = OuterTask(RUNNING.replace((id_of(&span), chain)));
        (span.entered(), others, subscriber, outer)
    }

    /// Skipped while all threads use the global subscriber, since a switch slows every thread's events.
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

/// A span that closes releases its parent through the thread's default subscriber.
impl Drop for Span {
    fn drop(&mut self) {
        let span = mem::replace(&mut self.span, tracing::Span::none());
        if *self.has_run.get_mut() || Subscribers::now() != Subscribers::Hidden {
            let _subscriber = self.switch_subscriber();
            return drop(span);
        }
        // A layer may have evicted the task. It may hold a lock that `on_close` takes, so nothing joins this.
        let subscriber = self.subscriber.clone();
        drop(helper().spawn(move || dispatcher::with_default(&subscriber, || drop(span))));
    }
}

/// Notes how a worker's start hooks have left it for tasks that have no span.
pub(crate) fn note_idle_worker() {
    if Subscribers::now() != Subscribers::Hidden {
        let subscriber = Dispatch::default();
        let span = subscriber.current_span().id().cloned();
        BETWEEN_TASKS.with(|state| _ = state.set((subscriber, span)));
    }
}

/// Puts this worker back as it is between tasks, until the value that is returned is dropped.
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
    /// This thread has none, or else is inside a subscriber's callback, where `set_default` would panic.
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
