//! A new thread's name and stack, and how much of that stack is left.

use std::cell::Cell;
use std::fmt::Display;
use std::sync::LazyLock;
use std::{env, fs, ptr};

use pooltask_config::Spec;

use crate::sync::thread::{self, Builder};
use crate::sync::thread_local;

/// Linux cuts a thread's name to this many bytes.
const KERNEL_NAME_BYTES: usize = 15;
/// What a panic needs to print its backtrace, in a debug build.
const PANIC_STACK: usize = 128 << 10;
/// Smaller stacks are raised to this, or a task's panic would abort the process.
const LEAST_STACK: usize = 2 * PANIC_STACK;

/// What the standard library documents as its default.
static DEFAULT_STACK: LazyLock<usize> = LazyLock::new(|| {
    env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(2 << 20)
});

thread_local! {
    /// An address in this thread's stack, and how far the stack can grow below it.
    static STACK: Cell<(usize, usize)> = const { Cell::new((0, usize::MAX)) };
    /// Whether a custom spawner may have given the stack another size.
    static IS_UNMEASURED: Cell<bool> = const { Cell::new(false) };
    /// Where the innermost join that is running its task began.
    static LAST_JOIN: Cell<Option<usize>> = const { Cell::new(None) };
}

/// What one of a pool's threads is to be like.
pub(crate) struct ThreadPlan {
    name: String,
    /// How long the end of the name is that tells the pool's threads apart.
    suffix_bytes: usize,
    stack_size: usize,
    has_custom_spawner: bool,
}

impl ThreadPlan {
    pub(super) fn worker(spec: &Spec, index: usize, has_custom_spawner: bool) -> Self {
        Self { has_custom_spawner, ..Self::new(spec, index, spec.stack_size()) }
    }

    pub(crate) fn timer(spec: &Spec) -> Self {
        Self::new(spec, "timer", None)
    }

    fn new(spec: &Spec, suffix: impl Display, stack_size: Option<usize>) -> Self {
        let name = format!("{}-{suffix}", spec.thread_name());
        let stack_size = stack_size.unwrap_or(*DEFAULT_STACK).max(LEAST_STACK);
        let suffix_bytes = name.len() - spec.thread_name().len();
        Self { name, suffix_bytes, stack_size, has_custom_spawner: false }
    }

    pub(crate) fn builder(&self) -> Builder {
        let builder = Builder::new().name(self.name.clone());
        // A model's threads are coroutines, whose stacks loom sizes.
        if cfg!(pooltask_loom) { builder } else { builder.stack_size(self.stack_size) }
    }

    /// Called first on the new thread.
    pub(crate) fn apply(self) {
        STACK.with(|stack| stack.set((stack_position(), self.stack_size)));
        IS_UNMEASURED.with(|it| it.set(self.has_custom_spawner && !cfg!(pooltask_loom)));
        // The kernel has been given the beginning of the name, without the suffix.
        let is_cut = cfg!(target_os = "linux") && self.name.len() > KERNEL_NAME_BYTES;
        if is_cut && thread::current().name() == Some(&self.name) {
            let (prefix, suffix) = self.name.split_at(self.name.len() - self.suffix_bytes);
            let fits = |&end: &usize| prefix.is_char_boundary(end);
            let end = (0..=KERNEL_NAME_BYTES - suffix.len()).rfind(fits).unwrap_or(0);
            let _ = fs::write("/proc/thread-self/comm", format!("{}{suffix}", &prefix[..end]));
        }
    }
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

/// A join that is running its task on this stack.
pub(crate) struct JoinFrame {
    outer: Option<usize>,
}

impl JoinFrame {
    /// `None` inside another such join, if the stack has no room for as much again and for a panic.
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
