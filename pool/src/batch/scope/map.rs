//! A `map` whose function, items and results may borrow.

use std::any::type_name;
use std::collections::VecDeque;
use std::iter::{Fuse, FusedIterator};
use std::sync::Arc;
use std::{fmt, mem};

use super::Scope;
use super::failures::Failures;
use super::members::Release;
use crate::batch::results::Order;
use crate::batch::stream::Stream;
use crate::batch::work::Work;
use crate::sync::SpinLock;
use crate::task::{Context, JoinError, TypeLabel};

/// The results of [`Scope::map`], in the order of the input. It behaves as a [`Map`](crate::Map) does.
#[must_use = "nothing is submitted until it is iterated"]
pub struct ScopedMap<'scope, I: Iterator, R> {
    input: Fuse<I>,
    state: Arc<State<'scope, I::Item, R>>,
    /// The next outputs, taken out of `state` together to save locking it for each. Only those with no destructor
    /// come here, as the scope could not drop them if the map were forgotten.
    at_hand: VecDeque<R>,
}

/// Only the map takes this lock, unless the map has been forgotten. Then the scope's end does, to drop the stream.
struct State<'scope, A, R>(SpinLock<Option<Stream<'scope, A, R>>>);

impl<A: Send, R: Send> Release for State<'_, A, R> {
    fn release(&self) {
        let stream = self.0.lock().take();
        drop(stream);
    }
}

/// Calls a function that borrows on each item.
struct ApplyBorrowed<'scope, F>(F, &'scope Failures);

impl<A, R, F: Fn(A) -> R + Send + Sync> Work<A, R> for ApplyBorrowed<'_, F> {
    #[inline]
    fn run(&self, input: A, _: &Context) -> R {
        (self.0)(input)
    }

    fn label(&self) -> TypeLabel {
        type_name::<F>
    }

    /// An item that the end of its own map cancelled has not failed.
    fn discard(&self, _: u64, result: Result<R, JoinError>) {
        match result {
            Ok(_) | Err(JoinError::Cancelled) => self.1.catch(|| drop(result)),
            Err(error) => self.1.record(None, error),
        }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Calls `f` on each item, a window at a time, and yields the results in order.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("words").build()?;
    /// let lines = ["to be".to_owned(), "or not to be".to_owned()];
    /// let counts = pool.scope(|scope| {
    ///     scope.map(&lines, |line| line.split(' ').count()).collect::<Result<Vec<_>, _>>()
    /// })??;
    /// assert_eq!(counts, [2, 4]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn map<I, R, F>(&'scope self, items: I, f: F) -> ScopedMap<'scope, I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'scope>,
        R: Send + 'scope,
        F: Fn(I::Item) -> R + Send + Sync + 'scope,
    {
        let (input, pool) = (items.into_iter().fuse(), &self.batch.pool);
        let work = ApplyBorrowed(f, &self.failures);
        let stream = Stream::new(pool, work, Order::OfInput, |items| self.lender.lend(items));
        let batch = Arc::clone(stream.batch());
        let state = Arc::new(State(SpinLock::new(Some(stream))));
        self.members
            .lock()
            .add_map(Arc::clone(&batch), Arc::<State<'scope, I::Item, R>>::downgrade(&state));
        if self.is_cancelled() {
            batch.interrupt();
        }
        ScopedMap { input, state, at_hand: VecDeque::new() }
    }
}

impl<'scope, I: Iterator<Item: Send + 'scope>, R: Send + 'scope> ScopedMap<'scope, I, R> {
    /// As [`Map::window`](crate::Map::window).
    pub fn window(self, tasks: usize) -> Self {
        self.state.0.lock().iter_mut().for_each(|stream| stream.window = Some(tasks));
        self
    }
}

impl<'scope, I: Iterator<Item: Send + 'scope>, R: Send + 'scope> Iterator
    for ScopedMap<'scope, I, R>
{
    type Item = Result<R, JoinError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(output) = self.at_hand.pop_front() {
            return Some(Ok(output));
        }
        let mut state = self.state.0.lock();
        let stream = state.as_mut()?;
        let result = stream.next(&mut self.input);
        if !mem::needs_drop::<R>() {
            self.at_hand.extend(stream.outputs_at_hand());
        }
        result
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let hint = |stream: &Stream<_, _>| stream.size_hint(&self.input, self.at_hand.len());
        self.state.0.lock().as_ref().map_or((0, Some(0)), hint)
    }
}

impl<'scope, I: Iterator<Item: Send + 'scope>, R: Send + 'scope> FusedIterator
    for ScopedMap<'scope, I, R>
{
}

impl<I: Iterator, R> fmt::Debug for ScopedMap<'_, I, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedMap").finish_non_exhaustive()
    }
}
