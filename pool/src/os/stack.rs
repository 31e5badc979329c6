//! How much of the current thread's stack is left, so that a chain of joins never overflows it.

use std::cell::Cell;
use std::{fs, ptr};

use crate::sync::thread_local;

/// What a panic needs to print its backtrace, in a debug build.
pub(super) const PANIC_STACK: usize = 128 << 10;

thread_local! {
    /// An address in this thread's stack, and how far the stack can grow below it.
    static STACK: Cell<(usize, usize)> = const { Cell::new((0, usize::MAX)) };
    /// Whether `STACK` still has the size that was asked for, and not a measured one. The real
    /// stack is smaller by the program's static thread-locals, and a custom spawner may have chosen
    /// another size.
    static IS_UNMEASURED: Cell<bool> = const { Cell::new(false) };
    /// The stack address of the innermost [`JoinFrame`].
    static LAST_JOIN: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Called first on a new thread, with the size that was asked for.
pub(super) fn assume_size(bytes: usize) {
    STACK.with(|stack| stack.set((stack_position(), bytes)));
    IS_UNMEASURED.with(|it| it.set(!cfg!(pooltask_loom)));
}

#[inline(always)]
fn stack_position() -> usize {
    let local = 0_u8;
    ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// How far the stack can grow below `position`, if Linux shows it as a mapping with a guard below it.
#[cold]
fn measure_stack(position: usize) -> Option<usize> {
    let maps = cfg!(target_os = "linux").then(|| fs::read("/proc/self/maps").ok())??;
    let mut guard_end = None;
    for line in String::from_utf8_lossy(&maps).lines() {
        let (range, access) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
        if (start?..end?).contains(&position) {
            return (guard_end == start).then_some(position - start?);
        }
        guard_end = end.filter(|_| access.starts_with("---"));
    }
    None
}

/// Marks a join that is running the joined task on this stack.
pub(crate) struct JoinFrame {
    outer: Option<usize>,
}

impl JoinFrame {
    /// `None` if the stack is too full for one more nested join. The next is taken to need as much
    /// as the last did, plus room for a panic. The outermost join always succeeds.
    pub(crate) fn enter() -> Option<Self> {
        let (here, outer) = (stack_position(), LAST_JOIN.with(Cell::get));
        if outer.is_some()
            && IS_UNMEASURED.with(Cell::take)
            && let Some(left) = measure_stack(here)
        {
            STACK.with(|stack| stack.set((here, left)));
        }
        let (base, size) = STACK.with(Cell::get);
        let left = size.saturating_sub(base.saturating_sub(here));
        outer.is_none_or(|outer| left > outer.abs_diff(here) + PANIC_STACK).then(|| {
            LAST_JOIN.with(|last| last.set(Some(here)));
            Self { outer }
        })
    }
}

impl Drop for JoinFrame {
    fn drop(&mut self) {
        LAST_JOIN.with(|last| last.set(self.outer));
    }
}
