//! The context of the innermost task that this thread is running, for code that is not passed one.
//!
//! This is what `scoped-tls` does, on a thread-local that loom can model.

use std::cell::Cell;
use std::ptr;

use crate::sync::thread_local;
use crate::task::Context;

thread_local! {
    /// Null, or else the `cx` of a call of [`with_context`] that is on this thread's stack.
    static CONTEXT: Cell<*const Context> = const { Cell::new(ptr::null()) };
}

/// Has [`inspect_context`] see `cx` until `run` returns or unwinds.
#[inline(always)]
pub(crate) fn with_context<R>(cx: &Context, run: impl FnOnce() -> R) -> R {
    struct Restore(*const Context);

    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            CONTEXT.with(|context| context.set(self.0));
        }
    }

    let _outer = Restore(CONTEXT.with(|context| context.replace(cx)));
    run()
}

/// `None` outside any task.
pub(crate) fn inspect_context<R>(inspect: impl FnOnce(&Context) -> R) -> Option<R> {
    // SAFETY: the call of `with_context` that stored the pointer borrows the context, and cannot end before this call,
    // which is nested in it. The reference cannot outlive `inspect`.
    unsafe { CONTEXT.with(Cell::get).as_ref() }.map(inspect)
}
