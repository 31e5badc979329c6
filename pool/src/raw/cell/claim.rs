//! The pool's side of a cell: running or removing its task, and resolving it.

use std::any::TypeId;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::Waker;

use super::{
    DETACHED, HAS_META, HAS_WAKER, OBSERVED, PANICKED, Purpose, REASON_SHIFT, REF, RESOLVED,
    STORED, TaskRef,
};
use crate::raw::{Schema, VTable, destructor};

/// The sole right to run a task or to remove it.
pub(crate) struct Claim<S: Schema> {
    task: ManuallyDrop<TaskRef<S>>,
    /// How many references this holds, `task` included.
    refs: u32,
    holds: Holds,
    has_meta: bool,
}

/// What the stage holds that belongs to the claim.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Task,
    Output,
    Panic,
    Nothing,
}

/// Who waits for a task that has just resolved.
#[must_use]
pub(crate) struct Waiters {
    pub(crate) waker: Option<Waker>,
    /// The task's [id](TaskRef::id), if it is [observed](TaskRef::observe).
    pub(crate) observers_of: Option<usize>,
}

impl<S: Schema> Claim<S> {
    #[inline(always)]
    pub(super) fn new(task: TaskRef<S>, purpose: Purpose, state: u64) -> Self {
        let (refs, has_meta) = (1 + (purpose as u64 / REF) as u32, state & HAS_META != 0);
        Self { task: ManuallyDrop::new(task), refs, holds: Holds::Task, has_meta }
    }

    #[inline(always)]
    fn vtable(&self) -> &'static VTable<S> {
        &self.header().shape.vtable
    }

    #[inline(always)]
    pub(crate) fn label(&self) -> fn() -> &'static str {
        self.vtable().label
    }

    /// Another reference, at no cost if this has one to spare.
    #[inline(always)]
    pub(crate) fn lend(&mut self) -> TaskRef<S> {
        if self.refs == 1 {
            return TaskRef::clone(self);
        }
        self.refs -= 1;
        TaskRef(self.0)
    }

    /// Takes a lent reference back, to let go of both in one step.
    #[inline(always)]
    pub(crate) fn take_back(&mut self, lent: TaskRef<S>) {
        if lent.0 == self.0 && self.refs == 1 {
            mem::forget(lent);
            self.refs = 2;
        }
    }

    #[inline(always)]
    pub(crate) fn meta(&mut self) -> Option<&mut S::Meta> {
        // SAFETY: the meta is live, and belongs to this claim.
        self.has_meta.then(|| unsafe { &mut *self.part(|shape| shape.meta_offset).cast() })
    }

    #[inline(always)]
    pub(crate) fn take_meta(&mut self) -> Option<S::Meta> {
        // SAFETY: the meta is live, and clearing the flag gives it up.
        let meta = self.meta().map(|meta| unsafe { (&raw const *meta).read() });
        self.has_meta = false;
        meta
    }

    /// The caller becomes the owner of what the stage holds, if that is `expected`.
    #[inline(always)]
    fn give_up(&mut self, expected: Holds) -> Option<*mut u8> {
        (self.holds == expected).then(|| {
            self.holds = Holds::Nothing;
            self.stage()
        })
    }

    /// Does nothing the second time.
    #[inline(always)]
    pub(crate) fn run(&mut self, cx: &S::Context) {
        if let Some(task) = self.give_up(Holds::Task) {
            // SAFETY: `give_up` passed the task on, and the stage fits its output.
            unsafe { (self.vtable().run)(task, cx) };
            self.holds = Holds::Output;
        }
    }

    /// Takes the task out, if it is a `T`.
    pub(crate) fn take<T: 'static>(&mut self) -> Option<T> {
        let is_t = (self.vtable().type_id)() == TypeId::of::<T>();
        // SAFETY: `give_up` passes the task on, and it is a `T`.
        is_t.then(|| self.give_up(Holds::Task))?.map(|task| unsafe { task.cast::<T>().read() })
    }

    /// Drops whatever this still holds: the task or its result, and the meta.
    #[inline]
    pub(crate) fn drop_task(&mut self) {
        let _meta = self.take_meta();
        let holds = mem::replace(&mut self.holds, Holds::Nothing);
        if let Some(destructor) = self.destructor(holds) {
            // SAFETY: the stage held a live value of this kind, which was just given up.
            unsafe { destructor(self.stage()) }
        }
    }

    #[inline(always)]
    fn destructor(&self, of: Holds) -> Option<unsafe fn(*mut u8)> {
        match of {
            Holds::Task => self.vtable().drop_task,
            Holds::Output => self.vtable().drop_output,
            Holds::Panic => destructor::<S::Panic>(),
            Holds::Nothing => None,
        }
    }

    /// Offers the result to the handle: the output, or `panic` if the run unwound. If the handle has
    /// gone, this drops the result. No destructor of the result runs on this side afterwards.
    #[inline(always)]
    pub(crate) fn store(&mut self, panic: Option<S::Panic>) {
        if let Some(panic) = panic
            && self.holds == Holds::Nothing
            && self.state() & STORED == 0
        {
            // SAFETY: the stage is empty, has not been passed on, and fits a panic.
            unsafe { self.stage().cast::<S::Panic>().write(panic) };
            self.holds = Holds::Panic;
        }
        // An output with no destructor can wait for `finish`, which saves an atomic operation.
        if self.holds != Holds::Task && self.destructor(self.holds).is_some() {
            let stored = self.stored_flags();
            match self.update(|state| (state & DETACHED == 0).then_some(state | stored)) {
                Ok(_) => self.holds = Holds::Nothing,
                Err(_) => self.drop_task(),
            }
        }
    }

    #[inline(always)]
    fn stored_flags(&self) -> u64 {
        match self.holds {
            Holds::Output => STORED,
            Holds::Panic => STORED | PANICKED,
            Holds::Task | Holds::Nothing => 0,
        }
    }

    /// Resolves the handle. If no result was stored, it gets `reason`. The task stays here.
    pub(crate) fn resolve(&mut self, reason: u8) -> Waiters {
        let flags = RESOLVED | self.stored_flags() | u64::from(reason) << REASON_SHIFT;
        let resolved = self.update(|state| (state & RESOLVED == 0).then_some(state | flags));
        let state = resolved.unwrap_or(0);
        if resolved.is_ok() && flags & STORED != 0 {
            self.holds = Holds::Nothing;
        }
        // SAFETY: this set `RESOLVED` while `HAS_WAKER` was set.
        let waker = (state & HAS_WAKER != 0).then(|| unsafe { self.swap_waker(None) }).flatten();
        Waiters { waker, observers_of: (state & OBSERVED != 0).then(|| self.id()) }
    }

    /// Resolves the handle and lets go of the cell, in one step if nobody is waiting.
    #[inline(always)]
    pub(crate) fn finish(mut self, reason: u8) -> Waiters {
        let (state, refs) = (self.state(), u64::from(self.refs));
        let is_simple = state & (HAS_WAKER | OBSERVED | RESOLVED) == 0
            && !self.has_meta
            && self.destructor(self.holds).is_none();
        let flags = RESOLVED | self.stored_flags() | u64::from(reason) << REASON_SHIFT;
        let released = (state | flags) - refs * REF;
        if is_simple && released < REF {
            // The handle has gone, so there is nobody to tell.
            drop(self);
        } else if is_simple
            && self.header().state.compare_exchange(state, released, AcqRel, Relaxed).is_ok()
        {
            mem::forget(self);
        } else {
            return self.resolve(reason);
        }
        Waiters { waker: None, observers_of: None }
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
                unsafe { self.0.release(self.0.refs.into()) }
            }
        }

        Release(self).0.drop_task();
    }
}
