//! A `map` whose function, items and results may borrow.

use std::fmt;
use std::iter::{Fuse, FusedIterator};
use std::sync::Arc;

use super::Scope;
use super::keepsakes::Keepsake;
use super::work::ApplyBorrowed;
use crate::batch::crew::{Crew, Departure};
use crate::batch::stream::{Manner, Stream};
use crate::engine::Order;
use crate::sync::{Moment, SpinLock};
use crate::task::JoinError;

/// The results of [`Scope::map`], in the order of the input. It behaves as a [`Map`](crate::Map) does.
#[must_use = "nothing is submitted until it is iterated"]
pub struct ScopedMap<'scope, I: Iterator, R> {
    input: Fuse<I>,
    state: Arc<State<'scope, I::Item, R>>,
}

/// Only the map locks it, until the scope's end finds that forgotten.
struct State<'scope, A, R>(SpinLock<Option<Stream<'scope, A, R>>>);

impl<A: Send, R: Send> Keepsake for State<'_, A, R> {
    fn release(&self) {
        let stream = self.0.lock().take();
        drop(stream);
    }
}

impl Keepsake for Departure {
    fn release(&self) {
        self.wait(Moment::NEVER);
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
        let (input, crew) = (items.into_iter().fuse(), Crew::new(self.crew.pool(), Order::OfInput));
        let departure = Arc::new(crew.departure());
        let (lender, failures, _departure) = (&self.lender, &self.failures, Arc::clone(&departure));
        let work = ApplyBorrowed { f, lender, failures, _departure };
        let stream = Stream::with_crew(crew, work, Manner::streaming(Order::OfInput));
        let state = Arc::new(State(SpinLock::new(Some(stream))));
        let maps = &mut self.owned.lock().maps;
        maps.keep(Arc::<State<'scope, I::Item, R>>::downgrade(&state));
        maps.keep(Arc::<Departure>::downgrade(&departure));
        ScopedMap { input, state }
    }
}

impl<'scope, I: Iterator<Item: Send + 'scope>, R: Send + 'scope> ScopedMap<'scope, I, R> {
    /// As [`Map::window`](crate::Map::window).
    pub fn window(self, tasks: usize) -> Self {
        self.state.0.lock().iter_mut().for_each(|stream| stream.set_window(tasks));
        self
    }
}

impl<'scope, I: Iterator<Item: Send + 'scope>, R: Send + 'scope> Iterator
    for ScopedMap<'scope, I, R>
{
    type Item = Result<R, JoinError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.state.0.lock().as_mut()?.next(&mut self.input)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.state.0.lock().as_ref().map_or((0, Some(0)), |stream| stream.size_hint(&self.input))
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
