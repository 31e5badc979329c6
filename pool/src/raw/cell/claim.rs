//! The pool's side of a cell: running or removing its task, and resolving it.

use std::any::TypeId;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::Waker;

use super::{
    DETACHED, HAS_META, HAS_WAKER, OBSERVED, PANICKED, Purpose, REASON_SHIFT, REF, RESOLVED,
    STARTED, STORED, TaskRef,
};
use crate::raw::{Schema, VTable, destructor};

/// The sole right to run a task or to remove it.
pub(crate) struct Claim<S: Schema> {
    task: ManuallyDrop<TaskRef<S>>,
    /// What this claim owns, in the same bits as the state word uses: `TASK` or a `RESULT` in the
    /// stage, `HAS_META`, and one or two references. It is one word so that a claim stays in
    /// registers.
    holds: u64,
}

const TASK: u64 = STARTED;
const RESULT: u64 = STORED | PANICKED;

/// Who waits for a task that has just resolved.
#[derive(Default)]
#[must_use]
pub(crate) struct Waiters {
    pub(crate) waker: Option<Waker>,
    /// The task's [id](TaskRef::id), if it is [observed](TaskRef::observe).
    pub(crate) observers_of: Option<usize>,
}

impl<S: Schema> Claim<S> {
    #[inline(always)]
    pub(super) fn new(task: TaskRef<S>, purpose: Purpose, state: u64) -> Self {
        let holds = (REF + (purpose as u64 & REF)) | TASK | state & HAS_META;
        Self { task: ManuallyDrop::new(task), holds }
    }

    #[inline(always)]
    fn refs(&self) -> u64 {
        self.holds / REF
    }

    #[inline(always)]
    fn vtable(&self) -> &'static VTable<S> {
        &self.header().shape.vtable
    }

    #[inline(always)]
    pub(crate) fn label(&self) -> fn() -> &'static str {
        self.vtable().label
    }

    /// Another reference to the cell. A claim made with `Purpose::Run` has one to spare, and then
    /// this costs no atomic operation.
    #[inline(always)]
    pub(crate) fn lend(&mut self) -> TaskRef<S> {
        if self.refs() == 1 {
            return TaskRef::clone(self);
        }
        self.holds -= REF;
        TaskRef(self.0)
    }

    /// Takes a lent reference back, to let go of both in one step.
    #[inline(always)]
    pub(crate) fn take_back(&mut self, lent: TaskRef<S>) {
        if lent.0 == self.0 && self.refs() == 1 {
            mem::forget(lent);
            self.holds += REF;
        }
    }

    #[inline(always)]
    pub(crate) fn meta(&mut self) -> Option<&mut S::Meta> {
        // SAFETY: the meta is live, and belongs to this claim.
        (self.holds & HAS_META != 0)
            .then(|| unsafe { &mut *self.part(|shape| shape.meta_offset).cast() })
    }

    #[inline(always)]
    pub(crate) fn take_meta(&mut self) -> Option<S::Meta> {
        // SAFETY: the meta is live, and clearing the flag gives it up.
        let meta = self.meta().map(|meta| unsafe { (&raw const *meta).read() });
        self.holds &= !HAS_META;
        meta
    }

    /// The caller becomes the owner of the task, if it is still here.
    #[inline(always)]
    fn give_up_task(&mut self) -> Option<*mut u8> {
        (self.holds & TASK != 0).then(|| {
            self.holds &= !TASK;
            self.stage()
        })
    }

    /// Returns whether the task failed. Does nothing the second time.
    #[inline(always)]
    pub(crate) fn run(&mut self, cx: &S::Context) -> bool {
        let Some(task) = self.give_up_task() else { return false };
        // SAFETY: the task was passed on, and the stage fits its output.
        let is_failure = unsafe { (self.vtable().run)(task, cx) };
        self.holds |= STORED;
        is_failure
    }

    /// Takes the task out, if it is a `T`.
    pub(crate) fn take<T: 'static>(&mut self) -> Option<T> {
        let is_t = (self.vtable().type_id)() == TypeId::of::<T>();
        // SAFETY: the task is passed on, and it is a `T`.
        is_t.then(|| self.give_up_task())?.map(|task| unsafe { task.cast::<T>().read() })
    }

    /// Drops whatever this still holds: the task or its result, and the meta.
    #[inline]
    pub(crate) fn drop_task(&mut self) {
        let (_meta, destructor) = (self.take_meta(), self.destructor());
        self.holds &= !(TASK | RESULT);
        if let Some(destructor) = destructor {
            // SAFETY: the stage held a live value of this kind, which was just given up.
            unsafe { destructor(self.stage()) }
        }
    }

    /// The destructor of whatever this claim owns in the stage.
    #[inline(always)]
    fn destructor(&self) -> Option<unsafe fn(*mut u8)> {
        match self.holds & (TASK | RESULT) {
            STORED => self.vtable().drop_output,
            TASK => self.vtable().drop_task,
            0 => None,
            _ => destructor::<S::Panic>(),
        }
    }

    /// Makes `panic` the result of a run that unwound.
    #[cold]
    pub(crate) fn fail(&mut self, panic: S::Panic) {
        if self.holds & (TASK | RESULT) == 0 && self.state() & STORED == 0 {
            // SAFETY: the stage is empty, has not been passed on, and fits a panic.
            unsafe { self.stage().cast::<S::Panic>().write(panic) };
            self.holds |= RESULT;
        }
    }

    /// Whether the result must be passed on with [`store`](Self::store), because it has a
    /// destructor. Any other can wait for [`try_finish`](Self::try_finish), which saves an atomic
    /// operation.
    #[inline(always)]
    pub(crate) fn needs_store(&self) -> bool {
        self.holds & STORED != 0 && self.destructor().is_some()
    }

    /// Passes the result to the handle, or drops it if the handle has gone. Either way the worker
    /// runs no destructor of the result afterwards.
    #[inline]
    pub(crate) fn store(&mut self) {
        let result = self.holds & RESULT;
        match self.update(|state| (state & DETACHED == 0).then_some(state | result)) {
            Ok(_) => self.holds &= !RESULT,
            Err(_) => self.drop_task(),
        }
    }

    /// Resolves the handle. If no result was stored, it gets `reason`.
    pub(crate) fn finish(mut self, reason: u8) -> Waiters {
        // SAFETY: a result that this holds is its own, and is given up below.
        let waiters =
            unsafe { self.resolve_with(self.holds & RESULT | u64::from(reason) << REASON_SHIFT) };
        waiters.inspect(|_| self.holds &= !RESULT).unwrap_or_default()
    }

    /// Resolves the handle and lets go of the cell in one step, unless somebody is waiting or there is
    /// something left to drop.
    #[inline(always)]
    pub(crate) fn try_finish(self, reason: u8) -> Result<(), Self> {
        let state = self.state();
        if state & (HAS_WAKER | OBSERVED | RESOLVED) != 0
            || self.holds & HAS_META != 0
            || self.destructor().is_some()
        {
            return Err(self);
        }
        let flags = RESOLVED | self.holds & RESULT | u64::from(reason) << REASON_SHIFT;
        let released = (state | flags) - self.refs() * REF;
        if released < REF {
            // SAFETY: the handle has gone, so these were the last references.
            unsafe { TaskRef::free(self.0, state) }
        } else if self.header().state.compare_exchange(state, released, AcqRel, Relaxed).is_err() {
            return Err(self);
        }
        mem::forget(self);
        Ok(())
    }

    #[cold]
    pub(super) fn forget_after(self, last: fn(&mut Self)) {
        last(&mut ManuallyDrop::new(self));
    }
}

impl<S: Schema> Deref for Claim<S> {
    type Target = TaskRef<S>;

    #[inline(always)]
    fn deref(&self) -> &TaskRef<S> {
        &self.task
    }
}

impl<S: Schema> Drop for Claim<S> {
    #[inline]
    fn drop(&mut self) {
        /// Lets go of the cell even if a destructor panics.
        struct Release<'a, S: Schema>(&'a mut Claim<S>);

        impl<S: Schema> Drop for Release<'_, S> {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the claim holds this many references, and it ends here.
                unsafe { self.0.release(self.0.refs()) }
            }
        }

        Release(self).0.drop_task();
    }
}
