//! A batch whose tasks borrow from their caller.
//!
//! Nothing here is `unsafe`. The items of the scope, and of each of its maps, reach other threads as a
//! [loan](Lender::lend), and the scope cannot end while one exists. What this module adds is that the wait for that
//! ends: it runs the tasks, and then drops all that a forgotten handle or map would keep.

mod failures;
mod handle;
mod map;
mod members;

use std::any::type_name;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, panic};

use self::failures::Failures;
pub use self::handle::ScopedHandle;
pub use self::map::ScopedMap;
use self::members::Members;
use super::feeder::{Route, Ticket};
use super::items::Items;
use super::signal::{Interest, News};
use super::source::Batch;
use super::wait::{LONGEST_DELAY, Wait};
use super::window;
use super::work::{NO_TASK_TYPE, Work, class_of_view};
use crate::pool::PoolRef;
use crate::raw::{InlineFn, Lender};
use crate::sync::{Moment, Mutex, SpinLock};
use crate::task::{Context, JoinError, TypeLabel};

/// A submitter checks whether too many tasks are waiting only once for this many tasks.
const STRIDE: u64 = 64;

/// Runs tasks that may borrow whatever outlives it. See [`PoolRef::scope`].
///
/// `'scope` is how long its tasks may run, and `'env` how long what they borrow from outside lives.
pub struct Scope<'scope, 'env: 'scope> {
    /// The batch of `execute` and `submit`. Each map has a batch of its own.
    batch: Arc<Batch>,
    lender: Lender<'scope>,
    failures: Failures,
    /// These two are emptied by [`Scope::end`]. A destructor here would forbid tasks to refer to the scope.
    tasks: SpinLock<ManuallyDrop<Option<Arc<Tasks<'scope>>>>>,
    members: Mutex<ManuallyDrop<Members<'scope>>>,
    env: PhantomData<&'env mut &'env ()>,
}

type Tasks<'scope> = Items<InlineFn<'scope>, (), RunClosures<'scope>>;

const IS_OPEN: &str = "no user code runs once the scope has ended";

/// Runs the tasks of `execute` and `submit`.
struct RunClosures<'scope> {
    failures: &'scope Failures,
    /// The type of the scope's body.
    label: TypeLabel,
}

impl<'scope> Work<InlineFn<'scope>, ()> for RunClosures<'scope> {
    #[inline]
    fn run(&self, task: InlineFn<'scope>, _: &Context) {
        task.call();
    }

    fn label(&self) -> TypeLabel {
        self.label
    }

    #[inline]
    fn discard(&self, position: u64, result: Result<(), JoinError>) {
        // Whoever cancelled the scope knows of that.
        if let Some(error) = result.err().filter(|error| !matches!(error, JoinError::Cancelled)) {
            self.failures.record(Some(position), error);
        }
    }
}

impl PoolRef {
    /// Calls `body` with a scope, whose tasks may borrow from the caller, and then waits for them all.
    ///
    /// When this returns or unwinds, each task and each result has been dropped, even if a handle or a map was
    /// forgotten. The tasks wait for room whatever the policy. They are never handed back, to a shutdown or to a
    /// hook. The pool's own worker runs them as it waits, so scopes nest even on one thread.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("image").build()?;
    /// let mut image = vec![10_u8; 4 * 3];
    /// pool.scope(|scope| {
    ///     for row in image.chunks_mut(4) {
    ///         scope.execute(|| row.iter_mut().for_each(|pixel| *pixel *= 2));
    ///     }
    /// })?;
    /// assert_eq!(image, [20; 12]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// With the first failure of a task that no handle or map received, or else with [`JoinError::Cancelled`] if the
    /// task that made the scope was cancelled or overran meanwhile.
    ///
    /// # Panics
    ///
    /// If `body` does, once the tasks have ended.
    pub fn scope<'env, R, F>(&self, body: F) -> Result<R, JoinError>
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    {
        let scope = Scope {
            batch: Batch::new(self),
            lender: Lender::default(),
            failures: Failures::default(),
            tasks: SpinLock::default(),
            members: Mutex::default(),
            env: PhantomData,
        };
        let result = scope.lender.open(|| {
            scope.begin(type_name::<F>);
            let _parent = scope.batch.follow_running_task();
            let result = panic::catch_unwind(panic::AssertUnwindSafe(|| body(&scope)));
            scope.end();
            result
        });
        let result = result.unwrap_or_else(|payload| panic::resume_unwind(payload));
        let interruption = scope.batch.is_interrupted().then_some(JoinError::Cancelled);
        scope.failures.take_first().or(interruption).map_or(Ok(result), Err)
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Runs a closure whose result nobody waits for. It blocks while more of the scope's tasks wait than the pool's
    /// queue would hold, and more than 64 and twice its `max`, unless this is one of the pool's workers.
    #[inline]
    pub fn execute(&'scope self, f: impl FnOnce() + Send + 'scope) {
        let (task, ticket) = (InlineFn::new(f), self.ticket(Route::Deque));
        let runners = self.batch.max_threads();
        let pushed = self.tasks.lock().as_ref().expect(IS_OPEN).push(task, ticket, runners);
        self.after_add(pushed.unwrap_or_else(|task| self.tasks().add(task, runners)));
    }

    /// Drops the scope's unstarted tasks and any later ones, and cancels those that run. Their handles and maps give
    /// [`JoinError::Cancelled`]. It is no failure of the scope.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("search").build()?;
    /// let found = std::sync::OnceLock::new();
    /// pool.scope(|scope| {
    ///     for word in ["hay", "needle", "hay"] {
    ///         let found = &found;
    ///         scope.execute(move || {
    ///             if word == "needle" && found.set(word).is_ok() {
    ///                 scope.cancel();
    ///             }
    ///         });
    ///     }
    /// })?;
    /// assert_eq!(found.get(), Some(&"needle"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel(&self) {
        // First, so that a map which is not yet a member sees the cancel.
        self.batch.cancel();
        let maps = self.members.lock().batches.clone();
        maps.iter().for_each(|map| map.interrupt());
    }

    /// Whether the scope has been [cancelled](Self::cancel), or the task that made it has. A long task asks this.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        self.batch.is_cancelled()
    }

    fn begin(&'scope self, label: TypeLabel) {
        let work = RunClosures { failures: &self.failures, label };
        let tasks =
            Items::open(Arc::clone(&self.batch), work, None, |items| self.lender.lend(items));
        **self.tasks.lock() = Some(tasks);
        self.batch.is_feeding.store(true, Relaxed);
    }

    /// For a call that may run user code, and so must not hold the lock of `tasks`.
    fn tasks(&self) -> Arc<Tasks<'scope>> {
        Arc::clone(self.tasks.lock().as_ref().expect(IS_OPEN))
    }

    #[inline]
    fn ticket(&self, route: Route) -> Ticket {
        let (batch, class) = (&self.batch, class_of_view(&self.batch.pool));
        Ticket::new(batch, &class, NO_TASK_TYPE, Ticket::needs_meta(batch), route)
    }

    #[inline]
    fn after_add(&self, position: u64) {
        self.batch.notify(News::Added);
        if position.is_multiple_of(STRIDE) && position > 0 && !self.batch.is_on_worker() {
            self.await_room(position);
        }
    }

    /// Blocks the submitter of the task at `position`, while too many wait.
    fn await_room(&self, position: u64) {
        let batch = &self.batch;
        let size = window::narrow(batch).max(batch.engine().spec().limits().bound() as usize);
        let has_room =
            || batch.lock().inspect(|it| it.unstarted().max(it.singles())).unwrap_or(0) <= size;
        // At first it sleeps until half of them have run, so as not to be woken for each.
        let mut news = News::Ended(position.saturating_sub(size as u64 / 2));
        let mut until = Moment::after(LONGEST_DELAY);
        while position >= size as u64 && !has_room() {
            let interest = Interest::AtLeast(news);
            batch.wait(Wait { interest, until, ..Wait::EAGER }, has_room, |_| false);
            (news, until) = (News::Ended(0), Moment::NEVER);
        }
    }

    /// Waits for every task, and drops what is left. A destructor may add tasks, so this goes on until none does.
    fn end(&self) {
        self.batch.is_feeding.store(false, Relaxed);
        loop {
            members::await_rest(&self.batch, &self.members);
            // No user code of the scope is running. So a map or a handle that is still alive has been forgotten.
            let Some(forgotten) = self.members.lock().pop_alive() else { break };
            self.failures.catch(|| forgotten.release());
        }
        self.batch.close();
        drop((self.tasks.lock().take(), std::mem::take(&mut **self.members.lock())));
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", &self.batch.pool.name()).finish_non_exhaustive()
    }
}
