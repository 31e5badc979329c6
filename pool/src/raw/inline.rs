//! A small task of any type, stored with no allocation.

use std::any::TypeId;
use std::mem::{self, MaybeUninit};

use super::{Runnable, Schema, Spent, VTable};

/// Three words hold a `PathBuf`, a `String` or a `Vec`.
type Words = MaybeUninit<[usize; 3]>;

/// `words` always holds a live value of the type that `vtable` was made for. That type is `Send`,
/// and no method reaches the value through `&self`, so the automatic `Send` and `Sync` are right.
pub(crate) struct InlineTask<S: Schema> {
    words: Words,
    vtable: &'static VTable<S>,
}

impl<S: Schema> InlineTask<S> {
    /// Hands back a task that does not fit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new<T: Runnable<S, Output = ()>>(task: T) -> Result<Self, T> {
        if size_of::<T>() > size_of::<Words>() || align_of::<T>() > align_of::<Words>() {
            return Err(task);
        }
        let mut words = Words::uninit();
        // SAFETY: the size and the alignment were just checked.
        unsafe { words.as_mut_ptr().cast::<T>().write(task) };
        Ok(Self { words, vtable: const { &VTable::of::<T>() } })
    }

    #[inline(always)]
    pub(crate) fn label(&self) -> fn() -> &'static str {
        self.vtable.label
    }

    /// Returns whether the task failed. Does nothing the second time.
    #[inline(always)]
    pub(crate) fn run(&mut self, cx: &S::Context) -> bool {
        let (vtable, task) = self.give_up();
        // SAFETY: `give_up` passed the task on, and its output takes no room.
        unsafe { (vtable.run)(task, cx) }
    }

    #[inline(always)]
    pub(crate) fn drop_task(&mut self) {
        if let (&VTable { drop_task: Some(drop_task), .. }, task) = self.give_up() {
            // SAFETY: `give_up` passed the task on.
            unsafe { drop_task(task) }
        }
    }

    /// Takes the task out, if it is a `T`.
    pub(crate) fn take<T: 'static>(&mut self) -> Option<T> {
        let is_t = (self.vtable.type_id)() == TypeId::of::<T>();
        // SAFETY: `give_up` passes the task on, and it is a `T`.
        is_t.then(|| unsafe { self.give_up().1.cast::<T>().read() })
    }

    /// The caller becomes the task's owner, before any of the task's code can panic.
    #[inline(always)]
    fn give_up(&mut self) -> (&'static VTable<S>, *mut u8) {
        let vtable = mem::replace(&mut self.vtable, const { &VTable::of::<Spent>() });
        (vtable, self.words.as_mut_ptr().cast())
    }
}

impl<S: Schema> Drop for InlineTask<S> {
    #[inline(always)]
    fn drop(&mut self) {
        self.drop_task();
    }
}
