//! The handle's side of a cell: waiting for the result, and taking it.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::{
    CANCELS_ON_DROP, DETACHED, Extras, HAS_WAKER, PANICKED, REASON_SHIFT, REF, REMOVED, RESOLVED,
    STORED, TaskRef,
};
use crate::raw::{Runnable, Schema, Spent};

/// The handle's reference to a cell whose task returns an `O`.
pub(crate) struct ResultRef<S: Schema, O>(ManuallyDrop<TaskRef<S>>, PhantomData<fn(O) -> O>);

/// How a task ended.
pub(crate) enum Outcome<O, P> {
    Returned(O),
    Panicked(P),
    /// With the reason that it was resolved with.
    Removed(u8),
}

impl<S: Schema, O> ResultRef<S, O> {
    /// A new cell that holds `task`. Returns the pool's reference to the cell, and the handle's.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(task: impl Runnable<S, Output = O>, extras: Extras<S>) -> (TaskRef<S>, Self) {
        let task = TaskRef::allocate(task, extras, 2 * REF);
        (TaskRef(task.0), Self(ManuallyDrop::new(task), PhantomData))
    }

    /// For a task that never entered a pool. No `O` is ever read, as nothing can set `STORED`.
    pub(crate) fn removed(reason: u8) -> Self {
        let state = REMOVED | RESOLVED | u64::from(reason) << REASON_SHIFT | REF;
        Self(ManuallyDrop::new(TaskRef::allocate(Spent, Extras::NONE, state)), PhantomData)
    }

    /// The handle keeps this flag in the cell, so that a handle is only two words. It orders
    /// nothing.
    pub(crate) fn set_cancels_on_drop(&self) {
        self.header().state.fetch_or(CANCELS_ON_DROP, Relaxed);
    }

    #[inline]
    pub(crate) fn cancels_on_drop(&self) -> bool {
        self.header().state.load(Relaxed) & CANCELS_ON_DROP != 0
    }

    /// Registers `waker` in place of any earlier one, to be woken when the task resolves. Returns
    /// whether the task has resolved already.
    pub(crate) fn register(&mut self, waker: &Waker) -> bool {
        if !self.reclaim_waker() {
            return true;
        }
        // SAFETY: `HAS_WAKER` is clear, and only this sets it.
        let _replaced = unsafe { self.swap_waker(Some(waker.clone())) };
        let registered = self.update(|state| (state & RESOLVED == 0).then_some(state | HAS_WAKER));
        // SAFETY: `HAS_WAKER` is still clear.
        registered.inspect_err(|_| drop(unsafe { self.swap_waker(None) })).is_err()
    }

    /// Clears `HAS_WAKER` if it is set. Returns `false` if the task has resolved.
    fn reclaim_waker(&mut self) -> bool {
        let clear =
            |state| (state & (RESOLVED | HAS_WAKER) == HAS_WAKER).then(|| state - HAS_WAKER);
        self.update(clear).unwrap_or_else(|state| state) & RESOLVED == 0
    }

    /// # Panics
    ///
    /// If the task has not resolved.
    #[inline(always)]
    pub(crate) fn into_outcome(self) -> Outcome<O, S::Panic> {
        let state = self.state();
        assert!(state & RESOLVED != 0, "the task has not resolved");
        let task = ManuallyDrop::new(self);
        // SAFETY: this was the `ResultRef`, with one reference, and it is gone.
        unsafe {
            let outcome = Self::read_outcome(&task, state);
            task.release(1);
            outcome
        }
    }

    /// # Safety
    ///
    /// The `ResultRef` calls this at most once, with a state that it has read.
    #[inline(always)]
    unsafe fn read_outcome(task: &TaskRef<S>, state: u64) -> Outcome<O, S::Panic> {
        // SAFETY: `STORED` gave the result to the `ResultRef`, whose `O` is the task's output.
        unsafe {
            match state & (STORED | PANICKED) {
                STORED => Outcome::Returned(task.stage().cast::<O>().read()),
                0 => Outcome::Removed((state >> REASON_SHIFT) as u8),
                _ => Outcome::Panicked(task.stage().cast::<S::Panic>().read()),
            }
        }
    }
}

impl<S: Schema, O> Deref for ResultRef<S, O> {
    type Target = TaskRef<S>;

    #[inline(always)]
    fn deref(&self) -> &TaskRef<S> {
        &self.0
    }
}

/// If the result has been stored, the handle drops it here. Otherwise a worker could run the
/// result's destructor after its task counts as finished.
impl<S: Schema, O> Drop for ResultRef<S, O> {
    fn drop(&mut self) {
        let task = TaskRef(self.0.0);
        let detach = |state| (state & RESOLVED == 0).then_some(state & !HAS_WAKER | DETACHED);
        let detached = task.update(detach);
        // SAFETY: `HAS_WAKER` was cleared before the task resolved.
        let _waker = detached.is_ok().then(|| unsafe { task.swap_waker(None) });
        // SAFETY: this is the `ResultRef`, and it ends here.
        drop(unsafe { Self::read_outcome(&task, detached.unwrap_or_else(|state| state)) });
    }
}
