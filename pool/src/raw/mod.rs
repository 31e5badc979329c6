//! All of the crate's `unsafe`, behind interfaces that safe code cannot misuse.
//!
//! `tests/models` runs it under loom, which checks each access to a task, a result, a waker or a
//! slot against the atomics that guard it.

#![allow(unsafe_code)]

mod cache;
pub(crate) mod cell;
mod inline;
mod loan;
#[cfg(all(target_os = "linux", not(pooltask_loom)))]
pub(crate) mod policy;
pub(crate) mod ring;
mod running;

use std::any::TypeId;
use std::mem::needs_drop;

pub(crate) use self::cache::prefetch;
pub(crate) use self::inline::{InlineFn, InlineTask};
pub(crate) use self::loan::{Lendable, Lender, Loan};
pub(crate) use self::running::{inspect_context, with_context};

/// The types that the layers above keep with a task.
pub(crate) trait Schema: 'static {
    type Context;
    type Meta: Send;
    /// Anyone who refers to a cell can read these.
    type Terms: Copy + Default + Send + Sync;
    type Panic: Send;
}

/// A task, as far as its storage needs to know it.
pub(crate) trait Runnable<S: Schema>: Send + 'static {
    type Output: Send + 'static;

    fn run(self, cx: &S::Context) -> Self::Output;

    fn is_failure(_: &Self::Output) -> bool {
        false
    }

    fn label() -> &'static str;

    /// Tells the task's type from others, whatever its label. It does not panic.
    fn type_path() -> &'static str {
        std::any::type_name::<Self>()
    }
}

/// What can be done with a task whose type has been erased. Each `unsafe fn` takes a pointer to a
/// live value that the caller owns, and ends that value's life.
struct VTable<S: Schema> {
    /// Writes the output where the task was, which must have room for it. Returns whether it is a failure.
    run: unsafe fn(*mut u8, &S::Context) -> bool,
    drop_task: Option<unsafe fn(*mut u8)>,
    drop_output: Option<unsafe fn(*mut u8)>,
    label: fn() -> &'static str,
    type_path: fn() -> &'static str,
    type_id: fn() -> TypeId,
}

impl<S: Schema> VTable<S> {
    const fn of<T: Runnable<S>>() -> Self {
        Self {
            // SAFETY: the caller gives up a live `T`, in a place that also fits its output.
            run: |at, cx| unsafe {
                let output = at.cast::<T>().read().run(cx);
                let is_failure = T::is_failure(&output);
                at.cast::<T::Output>().write(output);
                is_failure
            },
            drop_task: destructor::<T>(),
            drop_output: destructor::<T::Output>(),
            label: T::label,
            type_path: T::type_path,
            type_id: TypeId::of::<T>,
        }
    }
}

const fn destructor<T>() -> Option<unsafe fn(*mut u8)> {
    // SAFETY: the caller gives up a live `T`.
    if needs_drop::<T>() { Some(|at| unsafe { at.cast::<T>().drop_in_place() }) } else { None }
}

/// A task that does nothing. It takes the place of one that has been run or dropped, or that never
/// existed.
struct Spent;

impl<S: Schema> Runnable<S> for Spent {
    type Output = ();

    fn run(self, _: &S::Context) {}

    fn label() -> &'static str {
        ""
    }
}
