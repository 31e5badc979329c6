//! State of which each worker has its own.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, mem};

use super::PoolRef;
use crate::engine::local::{self, Borrow, StateKey};
use crate::engine::{Engine, PoolId};
use crate::sync::Mutex;

/// A value of which each of a pool's workers has its own, such as a connection. See [`PoolRef::per_worker`].
///
/// A state need not be `Send`, and survives a task's panic. It is dropped on its own worker, when
/// that worker exits or after the last clone of the `PerWorker` is dropped. So no more than `max`
/// states are ever open.
pub struct PerWorker<S, E>(Arc<Inner<S, E>>);

struct Inner<S, E> {
    pool: PoolId,
    key: StateKey,
    engine: Arc<Engine>,
    /// A clone of the pool's `worker_states`, which tells the pool that it has per-worker state.
    _in_use: Arc<()>,
    open: Box<dyn Fn() -> Result<S, E> + Send + Sync>,
    /// What `configure` was given, in order. The list only grows.
    steps: Mutex<Vec<Step<S>>>,
    /// The length of `steps`, so that `with` takes no lock. It is `Relaxed`, as the lock publishes the steps.
    step_count: AtomicUsize,
}

type Step<S> = Arc<dyn Fn(&mut S) + Send + Sync>;

/// One worker's state.
struct Open<S> {
    state: S,
    /// How many of [`Inner::steps`] have run on `state`.
    steps_done: usize,
}

impl PoolRef {
    /// State that each worker opens for itself, the first time that a task there asks for it.
    ///
    /// While a pool has such state, `caller_runs` waits for room as `block` does, since the caller has none.
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// let pool = pooltask::ThreadPool::builder("scratch").build()?;
    /// let files = pool.per_worker(tempfile::tempfile);
    /// let written = pool.submit(move || files.with(|file| file.write(b"four")))?;
    /// assert_eq!(written.join()???, 4); // the task's, the opening's and the writing's errors
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn per_worker<S: 'static, E>(
        &self,
        open: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> PerWorker<S, E> {
        let (engine, key) = (Arc::clone(self.engine()), StateKey::default());
        let _in_use = Arc::clone(&self.shared.worker_states);
        let (pool, open) = (engine.id(), Box::new(open));
        let (steps, step_count) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
        PerWorker(Arc::new(Inner { pool, key, engine, _in_use, open, steps, step_count }))
    }
}

impl<S: 'static, E> PerWorker<S, E> {
    /// Calls `f` with this worker's state, which it opens if need be.
    ///
    /// If `f` joins a task of this pool, that task would find the state busy on this worker. So the
    /// join leaves it to another worker, and starts one if `max` allows. It runs the task here only
    /// if no other thread could.
    ///
    /// # Errors
    ///
    /// If the state cannot be opened, which the next call tries again. Also if this thread is not one of the
    /// pool's workers, or is already inside `with` for this state.
    #[inline]
    pub fn with<R>(&self, f: impl FnOnce(&mut S) -> R) -> Result<R, StateError<E>> {
        let slot = local::slot(self.0.pool, &self.0.key).ok_or(StateError::NotOnWorker)?;
        let mut state = slot.try_borrow_mut().map_err(|_| StateError::Busy)?;
        let _borrow = Borrow::begin();
        let Open { state, steps_done } = match &mut *state {
            Some(open) => open,
            closed => {
                let state = (self.0.open)().map_err(StateError::Open)?;
                closed.insert(Open { state, steps_done: 0 })
            }
        };
        while *steps_done < self.0.step_count.load(Relaxed) {
            // Cloned, so that the step runs under no lock.
            let step = Arc::clone(&self.0.steps.lock()[*steps_done]);
            step(state);
            *steps_done += 1;
        }
        Ok(f(state))
    }

    /// Runs `f` on every state: on each open one before its next [`with`](Self::with), and on each
    /// that is opened later. Each state gets each such function once, in the order of the calls to
    /// `configure`.
    ///
    /// If `f` panics, so does that `with`, and the next `with` runs `f` again. Every `f` is kept
    /// for later states, so put a value that changes often in something that the tasks share.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("database").build()?;
    /// let attached = pool.per_worker(|| std::io::Result::Ok(vec!["main"]));
    /// attached.configure(|databases| databases.push("archive"));
    /// let seen = pool.submit(move || attached.with(|databases| databases.join(", ")))?;
    /// assert_eq!(seen.join()??, "main, archive");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn configure(&self, f: impl Fn(&mut S) + Send + Sync + 'static) {
        let mut steps = self.0.steps.lock();
        steps.push(Arc::new(f));
        self.0.step_count.store(steps.len(), Relaxed);
    }

    /// Removes this worker's state, so that the next [`with`](Self::with) opens another. Returns
    /// `None` if no state is open, if this is called inside `with`, or if this thread is not one of
    /// the pool's workers.
    pub fn take(&self) -> Option<S> {
        let open: Open<S> = local::slot(self.0.pool, &self.0.key)?.try_borrow_mut().ok()?.take()?;
        Some(open.state)
    }
}

impl<S, E> Drop for Inner<S, E> {
    fn drop(&mut self) {
        drop(mem::take(&mut self.key));
        // An empty broadcast wakes each worker, which then drops the states whose keys have gone.
        self.engine.workers.post(|| None);
    }
}

impl<S, E> Clone for PerWorker<S, E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S, E> fmt::Debug for PerWorker<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerWorker").field("pool", &self.0.engine.name()).finish_non_exhaustive()
    }
}

/// Why [`PerWorker::with`] has no state to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateError<E> {
    /// Opening it failed.
    Open(E),
    /// This thread is not one of the pool's workers.
    NotOnWorker,
    /// This thread is already inside `with` for this state.
    Busy,
}

impl<E: fmt::Display> fmt::Display for StateError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(error) => write!(f, "cannot open the worker's state: {error}"),
            Self::NotOnWorker => {
                f.write_str("per-worker state is only for the workers of its own pool")
            }
            Self::Busy => f.write_str("this worker is already inside `with` for this state"),
        }
    }
}

/// The error of `Open` is part of the message, and not a `source`. So `E` need not be an `Error`,
/// as `Box<dyn Error>` is not.
impl<E: fmt::Debug + fmt::Display> Error for StateError<E> {}
