//! A small task or closure of any type, stored with no allocation.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};

use super::cell::{Shape, TaskRef};
use super::{Runnable, Schema, Spent, VTable};

/// Three words hold a `PathBuf`, a `String` or a `Vec`.
type Words = MaybeUninit<[usize; 3]>;

const fn fits<T>() -> bool {
    size_of::<T>() <= size_of::<Words>() && align_of::<T>() <= align_of::<Words>()
}

/// Hands back a value that does not fit.
#[cfg_attr(not(debug_assertions), inline(always))]
fn to_words<T>(value: T) -> Result<Words, T> {
    if !fits::<T>() {
        return Err(value);
    }
    let mut words = Words::uninit();
    // SAFETY: the size and the alignment were just checked.
    unsafe { words.as_mut_ptr().cast::<T>().write(value) };
    Ok(words)
}

/// `words` always holds a live value of the type that `shape` was made for. That type is `Send`,
/// and no method reaches the value through `&self`, so the automatic `Send` and `Sync` are right.
///
/// `words` comes first so that its loads line up with the stores that copied the value in. A load
/// that spans two recent stores stalls the processor.
#[repr(C)]
pub(crate) struct InlineTask<S: Schema> {
    words: Words,
    shape: &'static Shape<S>,
}

impl<S: Schema> InlineTask<S> {
    /// Hands back a task that does not fit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new<T: Runnable<S, Output = ()>>(task: T) -> Result<Self, T> {
        Ok(Self { words: to_words(task)?, shape: const { &Shape::of::<T>() } })
    }

    #[inline(always)]
    pub(crate) fn label(&self) -> fn() -> &'static str {
        self.shape.vtable.label
    }

    #[inline]
    pub(crate) fn type_path(&self) -> fn() -> &'static str {
        self.shape.vtable.type_path
    }

    pub(crate) fn into_cell(mut self) -> TaskRef<S> {
        let (shape, (_, task)) = (self.shape, self.give_up());
        // SAFETY: `give_up` passed the task on, and `shape` was made for it.
        unsafe { TaskRef::of_erased(shape, task) }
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
        let is_t = (self.shape.vtable.type_id)() == TypeId::of::<T>();
        // SAFETY: `give_up` passes the task on, and it is a `T`.
        is_t.then(|| unsafe { self.give_up().1.cast::<T>().read() })
    }

    /// The caller becomes the task's owner, before any of the task's code can panic.
    #[inline(always)]
    fn give_up(&mut self) -> (&'static VTable<S>, *mut u8) {
        let shape = mem::replace(&mut self.shape, const { &Shape::of::<Spent>() });
        (&shape.vtable, self.words.as_mut_ptr().cast())
    }
}

impl<S: Schema> Drop for InlineTask<S> {
    #[inline(always)]
    fn drop(&mut self) {
        self.drop_task();
    }
}

/// A `Box<dyn FnOnce() + Send + 'a>` that allocates only for a large closure. `words` holds a live one, of the type
/// that `end` was made for. It comes first for the reason that [`InlineTask`] gives.
#[repr(C)]
pub(crate) struct InlineFn<'a> {
    words: Words,
    end: unsafe fn(*mut u8, Ending),
    closure: PhantomData<Box<dyn FnOnce() + Send + 'a>>,
}

enum Ending {
    Call,
    Drop,
}

impl<'a> InlineFn<'a> {
    /// A large closure goes straight to its box, since a debug build copies it for each call that it passes through.
    #[inline]
    pub(crate) fn new<F: FnOnce() + Send + 'a>(f: F) -> Self {
        if const { fits::<F>() } { Self::small(f) } else { Self::small(Box::new(f)) }
    }

    #[inline]
    fn small<F: FnOnce() + Send + 'a>(f: F) -> Self {
        let end = |at: *mut u8, ending| {
            // SAFETY: the caller gives up a live `F`.
            let f = unsafe { at.cast::<F>().read() };
            if let Ending::Call = ending {
                f();
            }
        };
        Self { words: to_words(f).ok().expect("the closure fits"), end, closure: PhantomData }
    }

    #[inline]
    pub(crate) fn call(self) {
        let mut this = ManuallyDrop::new(self);
        // SAFETY: the closure is live, and nothing drops it afterwards.
        unsafe { (this.end)(this.words.as_mut_ptr().cast(), Ending::Call) }
    }
}

impl Drop for InlineFn<'_> {
    fn drop(&mut self) {
        // SAFETY: the closure is live, as `call` does not come here.
        unsafe { (self.end)(self.words.as_mut_ptr().cast(), Ending::Drop) }
    }
}
