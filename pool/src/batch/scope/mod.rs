//! A batch whose tasks borrow from their caller.
//!
//! Nothing here is `unsafe`. A chunk reaches the runners as a [loan](Lender::lend), and the scope cannot end
//! while one exists. What this module adds is that the wait for that ends: it runs the tasks, and then drops all
//! that a forgotten handle or map would keep.

mod handle;
mod keepsakes;
mod map;
mod work;

use std::any::type_name;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, panic};

pub use self::handle::ScopedHandle;
use self::keepsakes::Keepsakes;
pub use self::map::ScopedMap;
use self::work::{Errand, Errands, Failures};
use super::crew::{Crew, Helping, Look, Wait};
use super::inlet::{Inlet, Ticket};
use super::slots::Slots;
use super::window::{Limit, Measures, Window};
use crate::engine::{Chunk, Order, Watch};
use crate::pool::PoolRef;
use crate::raw::Lender;
use crate::sync::{Moment, SpinLock};
use crate::task::{JoinError, Panic, TypeLabel};

/// A submitter looks at the window once in this many tasks.
const STRIDE: u64 = 64;
/// A submitter that has filled the window waits this long for half of it to start, before it takes what it can get.
const PATIENCE: Duration = Duration::from_millis(5);

/// Runs tasks that may borrow whatever outlives it. See [`PoolRef::scope`].
///
/// `'scope` is how long its tasks may run, and `'env` how long what they borrow from outside lives.
pub struct Scope<'scope, 'env: 'scope> {
    crew: Crew,
    lender: Lender<'scope>,
    failures: Failures,
    /// What its tasks are called, which is the type of its body.
    label: TypeLabel,
    /// Emptied by [`Scope::end`]. A destructor here would forbid tasks to refer to the scope.
    owned: SpinLock<ManuallyDrop<Owned<'scope>>>,
    env: PhantomData<&'env mut &'env ()>,
}

#[derive(Default)]
struct Owned<'scope> {
    /// Made for the first task.
    inlet: Option<Inlet<'scope, Errand<'scope>, ()>>,
    maps: Keepsakes<'scope>,
    outputs: Keepsakes<'scope>,
    has_ended: bool,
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
    /// With the first failure of a task that no handle or map received.
    ///
    /// # Panics
    ///
    /// If `body` does, once the tasks have ended.
    pub fn scope<'env, R, F>(&self, body: F) -> Result<R, JoinError>
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    {
        let scope = Scope {
            crew: Crew::new(self, Order::OfInput),
            lender: Lender::default(),
            failures: Failures::default(),
            label: type_name::<F>,
            owned: SpinLock::default(),
            env: PhantomData,
        };
        scope.crew.batch().set_feeding(true);
        let result = scope.lender.open(|| {
            let result = panic::catch_unwind(panic::AssertUnwindSafe(|| body(&scope)));
            scope.end();
            result
        });
        let result = result.unwrap_or_else(|payload| panic::resume_unwind(payload));
        scope.failures.take_first().map_or(Ok(result), Err)
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Runs a closure whose result nobody waits for. It blocks while more of the scope's tasks wait than the pool's
    /// queue would hold, and more than 64 and twice its `max`, unless this is one of the pool's workers.
    #[inline]
    pub fn execute(&'scope self, f: impl FnOnce() + Send + 'scope) {
        self.add(Errand::new(f), self.ticket(), |_| ());
    }

    #[inline]
    fn ticket(&self) -> Ticket {
        let pool = self.crew.pool();
        Ticket::new(pool, (pool.priority_or(|| 0), pool.terms_of_view()), false)
    }

    /// Returns the task's position, and what `read` makes of its chunk.
    #[inline]
    fn add<R>(
        &'scope self,
        errand: Errand<'scope>,
        ticket: Ticket,
        read: impl FnOnce(&Arc<Chunk>) -> R,
    ) -> (u64, R) {
        let mut owned = self.owned.lock();
        let work = || {
            Arc::new(Errands { lender: &self.lender, failures: &self.failures, label: self.label })
        };
        let inlet = owned.inlet.get_or_insert_with(|| Inlet::new(work()));
        let position = inlet.added();
        let added = inlet.add(errand, ticket, &self.crew, || (self.window(), usize::MAX), |_| ());
        let read = read(inlet.chunk().expect("the task is in it"));
        // Only the destructor of a task that another thread is removing comes so late. The batch refuses it.
        let _late = if owned.has_ended { owned.inlet.take() } else { None };
        drop(owned);
        added.publish(&self.crew);
        if position.is_multiple_of(STRIDE) && position > 0 && !self.crew.is_on_worker() {
            self.await_window(position);
        }
        (position, read)
    }

    fn window(&self) -> Window {
        let engine = self.crew.engine();
        let size = Window::narrow(engine).max(engine.spec().limits().bound() as usize);
        let bytes_each = Slots::<Errand<'_>, ()>::BYTES_EACH;
        Window::new(
            Limit::Exactly(size),
            &self.crew,
            Measures { making: Duration::ZERO, yielded: 0, bytes_each },
        )
    }

    /// For the submitter of the task at `position`.
    fn await_window(&self, position: u64) {
        let size = self.window().size;
        let waiting = || {
            let staff = self.crew.batch().staff(size + 1);
            staff.unstarted + staff.pending
        };
        let (mut helping, half) = (Helping::Never, size / 2);
        if position < size as u64 || waiting() <= size {
            return;
        }
        let watch = Watch::Item(position - half as u64);
        let wait =
            Wait { until: Moment::after(PATIENCE), ..Wait::for_results(watch, &mut helping) };
        // Chunks run side by side, so more than half may still wait when that item has ended.
        let mut has_slept = false;
        self.crew.wait(wait, |look, _| {
            look == Look::Thorough
                && (mem::replace(&mut has_slept, true) || waiting() <= half + half / 2)
        });
        while waiting() > size {
            self.crew.wait(Wait::for_results(Watch::Anything, &mut helping), |look, _| {
                look == Look::Thorough && waiting() <= size
            });
        }
    }

    /// Waits for every task, and drops what is left. A destructor may add tasks, so this goes on until none does.
    fn end(&self) {
        let (crew, batch) = (&self.crew, self.crew.batch());
        batch.set_feeding(false);
        let is_at_rest =
            |look| (look == Look::Thorough || batch.seats() == 0) && batch.staff(1).is_at_rest();
        let mut helping = Helping::Eager;
        loop {
            while !is_at_rest(Look::Thorough) {
                crew.wait(Wait::for_results(Watch::Rest, &mut helping), |look, _| is_at_rest(look));
            }
            // A map's items may still join a handle or add a task, so the outputs go only once no map is left.
            let keepsakes = {
                let Owned { maps, outputs, .. } = &mut **self.owned.lock();
                mem::take(if maps.is_empty() { outputs } else { maps })
            };
            if keepsakes.is_empty() {
                break;
            }
            keepsakes.release(&self.failures);
        }
        crew.dismiss();
        crew.departure().wait(Moment::NEVER);
        let ended = Owned { has_ended: true, ..Owned::default() };
        let owned = mem::replace(&mut **self.owned.lock(), ended);
        drop(Panic::catch(|| drop(owned)));
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", &self.crew.pool().name()).finish_non_exhaustive()
    }
}
